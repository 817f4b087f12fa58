"""Reduces leading batch dimensions, and `vmap`, to the one batch dimension of an operator."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from kinema.errors import InvalidInput

CoreDims = Sequence[int | None]
"""For each argument, its number of trailing non-batch dimensions, or None if it has no batch."""


def get_batched_indices(core_dims: CoreDims, arguments: Sequence[Any]) -> list[int]:
    """The indices of the arguments that have batch dimensions and are not None."""
    return [i for i, dims in enumerate(core_dims) if dims is not None and arguments[i] is not None]


def flatten_batch(
    names: Sequence[str], core_dims: CoreDims, arguments: Sequence[Any]
) -> tuple[tuple[int, ...], list[Any]]:
    """The first argument's batch shape, and the arguments with one batch dimension."""
    core_rank = core_dims[0] or 0
    batch_rank = arguments[0].ndim - core_rank
    if batch_rank < 0:
        raise InvalidInput(
            f"{names[0]} must have at least {core_rank} dimensions, "
            f"but has shape {tuple(arguments[0].shape)}"
        )
    batch_shape, flattened = tuple(arguments[0].shape[:batch_rank]), list(arguments)
    for index in get_batched_indices(core_dims, arguments):
        shape = tuple(arguments[index].shape)
        if shape[:batch_rank] != batch_shape:
            raise InvalidInput(
                f"{names[index]} must have the batch shape of {names[0]}, {batch_shape}, "
                f"but has shape {shape}"
            )
        # A single item's argument may already have a batch dimension, as `lengths=[5]` does.
        if batch_rank > 1 or (batch_rank == 0 and len(shape) == core_dims[index]):
            flattened[index] = arguments[index].reshape(math.prod(batch_shape), *shape[batch_rank:])
    return batch_shape, flattened


def _merge_dim(tensor: Tensor, mapped_dim: int | None, size: int, target_dim: int = 0) -> Tensor:
    """Merges the mapped dimension into `target_dim`. Without one, the tensor is repeated."""
    if mapped_dim is None:
        tensor, mapped_dim = tensor.expand(size, *tensor.shape), 0
    target_dim %= tensor.ndim - 1
    return tensor.movedim(mapped_dim, target_dim).flatten(target_dim, target_dim + 1)


def _get_mapped_shape(tensor: Tensor, mapped_dim: int | None) -> list[int]:
    """The shape that the mapped function sees."""
    return [size for dim, size in enumerate(tensor.shape) if dim != mapped_dim]


class VmapRules:
    """The `vmap` rules of an operator and its backward operator.

    The mapped dimension joins the batch if no shared parameter is mapped, and the channels if only
    those are. With both mapped, each item has its own parameters, and needs its own call.
    """

    def __init__(self, core_dims: CoreDims, channel_dim: int | None) -> None:
        self.core_dims, self.channel_dim = core_dims, channel_dim
        self.shared_indices = [index for index, dims in enumerate(core_dims) if dims is None]

    def map_forward(
        self, forward: Any, info: Any, dims: Sequence[Any], *arguments: Any
    ) -> tuple[Tensor, int]:
        size = info.batch_size
        indices = self._select_merged_indices(dims, arguments)
        if not indices:
            return torch.stack(_call_each(forward, size, dims, arguments)), 0
        result = forward(*_merge_arguments(indices, size, dims, arguments))
        dim = self._get_result_dim(indices) % result.ndim
        item_size = _get_mapped_shape(arguments[indices[0]], dims[indices[0]])[0]
        return result.unflatten(dim, (size, item_size)), dim

    def map_backward(
        self, backward: Any, info: Any, dims: Sequence[Any], *arguments: Any
    ) -> tuple[Any, Any]:
        size = info.batch_size
        group_count, needs_gradient, *outputs = arguments[:4]
        inputs, input_dims = arguments[4:], dims[4:]
        indices = self._select_merged_indices(input_dims, inputs)
        if indices == self.shared_indices:
            # The gradient of a batched argument would be summed over the merged channels.
            pairs = zip(needs_gradient, self.core_dims, strict=False)
            if group_count > 1 or any(needed and rank is not None for needed, rank in pairs):
                indices = []
        if not indices:
            results = _call_each(backward, size, dims, arguments)
            return tuple(map(torch.stack, zip(*results, strict=True))), 0
        gradients = backward(
            group_count if indices == self.shared_indices else size * group_count,
            needs_gradient,
            *(
                None
                if tensor is None
                else _merge_dim(tensor, dim, size, self._get_result_dim(indices))
                for tensor, dim in zip(outputs, dims[2:4], strict=True)
            ),
            *_merge_arguments(indices, size, input_dims, inputs),
        )
        return tuple(x.unflatten(0, (size, len(x) // max(size, 1))) for x in gradients), 0

    def _select_merged_indices(self, dims: Sequence[Any], arguments: Sequence[Any]) -> list[int]:
        """The arguments whose first dimension takes the mapped one. Empty if a loop is needed."""
        batched_indices = get_batched_indices(self.core_dims, arguments)
        if all(dims[index] is None for index in self.shared_indices):
            return batched_indices
        if self.channel_dim is not None and all(dims[index] is None for index in batched_indices):
            return self.shared_indices
        return []

    def _get_result_dim(self, merged_indices: list[int]) -> int:
        return (self.channel_dim or 0) if merged_indices == self.shared_indices else 0


def _merge_arguments(
    indices: list[int], size: int, dims: Sequence[Any], arguments: Sequence[Any]
) -> list[Any]:
    return [_merge_dim(x, dims[i], size) if i in indices else x for i, x in enumerate(arguments)]


def _call_each(
    operator: Any, size: int, dims: Sequence[Any], arguments: Sequence[Any]
) -> list[Any]:
    pairs = list(zip(arguments, dims, strict=True))
    return [
        operator(*(x.select(dim, index) if isinstance(dim, int) else x for x, dim in pairs))
        for index in range(size)
    ]


def map_groups(
    function: Callable[..., tuple[Tensor, ...]],
    group_count: int,
    core_dims: CoreDims,
    *arguments: Any,
) -> tuple[Tensor, ...]:
    """The concatenated results of `function` for `group_count` equal ranges of the batch."""
    if group_count == 1:
        return function(*arguments)
    indices = get_batched_indices(core_dims, arguments)
    grouped = (
        x.unflatten(0, (group_count, -1)) if i in indices else x for i, x in enumerate(arguments)
    )
    dims = tuple(0 if index in indices else None for index in range(len(arguments)))
    return tuple(x.flatten(0, 1) for x in torch.vmap(function, dims)(*grouped))


def map_cotangents(
    function: Callable[..., Sequence[Tensor]], *cotangents: Tensor
) -> Sequence[Tensor]:
    """`function(*cotangents)`, also under `is_grads_batched=True` and `vectorize=True`.

    Those use PyTorch's legacy vmap, which takes no custom rules, so `torch.vmap` takes its batch.
    """
    is_batched = torch._C._functorch.is_legacy_batchedtensor
    if not any(map(is_batched, cotangents)):
        return function(*cotangents)
    level = 1  # Autograd does not nest them.
    dims = tuple(0 if is_batched(x) else None for x in cotangents)
    unwrapped = (
        torch._remove_batch_dim(x, level, 0, 0) if is_batched(x) else x for x in cotangents
    )
    return [torch._add_batch_dim(x, 0, level) for x in torch.vmap(function, dims)(*unwrapped)]
