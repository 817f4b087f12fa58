"""Conversion and validation of the heads' arguments. None of it synchronises a device."""

import math
import operator
from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kinema.errors import InvalidInput
from kinema.torch._arguments import choose_dtype, require_tensor
from kinema.torch._native import read_host_values

Values = Tensor | ArrayLike
BatchShapes = dict[str, Sequence[int]]


def validate_count(value: int, name: str) -> int:
    if not hasattr(value, "__index__") or value < 1:
        raise InvalidInput(f"{name} must be an integer >= 1, got {value!r}")
    return operator.index(value)


def convert_values(values: Values, name: str, reference: Tensor) -> Tensor:
    """`values` with the dtype and the device of `reference`."""
    if isinstance(values, Tensor):
        if values.is_complex():
            raise InvalidInput(f"{name} must be real, got {values.dtype}")
        return values.to(reference)
    if isinstance(values, (int, float)):
        return reference.new_ones(()) * values  # A kernel argument, and not a copy from the host.
    try:
        return torch.as_tensor(values, dtype=reference.dtype, device=reference.device)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{name} must be a tensor or an array of numbers: {error}") from None


def reject_elements(values: Tensor, is_invalid: Tensor, name: str, requirement: str) -> Tensor:
    """Raises for an invalid element. On a device or under a tracer, it becomes NaN instead."""
    flags = read_host_values(is_invalid)
    if flags is None:
        return torch.where(is_invalid, torch.nan, values)
    if flags.any():
        invalid = read_host_values(torch.where(is_invalid, values.detach(), torch.nan))
        assert invalid is not None
        raise InvalidInput(f"{name} must be {requirement}, got {invalid[~invalid.isnan()][0]:g}")
    return values


def convert_positive(
    values: Values, name: str, reference: Tensor, allow_zero: bool = False
) -> Tensor:
    """As `convert_values`, for values that must be positive."""
    tensor = convert_values(values, name, reference)
    bound = ">= 0" if allow_zero else "> 0"
    if not isinstance(values, (int, float)):
        return reject_elements(tensor, tensor < 0 if allow_zero else tensor <= 0, name, bound)
    if not (0 < values < math.inf or (allow_zero and values == 0)):
        raise InvalidInput(f"{name} must be finite and {bound}, got {values}")
    return tensor


def promote_tensor(tensor: Tensor, name: str) -> Tensor:
    """The argument that selects the precision: float64 if it has that, and otherwise float32."""
    require_tensor(tensor, name)
    if tensor.is_complex():
        raise InvalidInput(f"{name} must be real, got {tensor.dtype}")
    return tensor.to(choose_dtype(tensor))


def get_batch_shape(tensor: Tensor, name: str, trailing_shape: tuple[int, ...]) -> Sequence[int]:
    """The shape of `tensor` before `trailing_shape`, which it must end in."""
    batch_rank = tensor.ndim - len(trailing_shape)
    if batch_rank < 0 or tensor.shape[batch_rank:] != trailing_shape:
        expected = ", ".join(map(str, trailing_shape))
        raise InvalidInput(f"{name} must have shape (..., {expected}), got {tuple(tensor.shape)}")
    return tensor.shape[:batch_rank]


def broadcast_batch_shapes(shapes: BatchShapes) -> list[int]:
    """The common batch shape of the arguments, whose names are the keys."""
    result: list[int] = []
    for shape in filter(None, shapes.values()):
        result = [1] * (len(shape) - len(result)) + result
        for axis in range(-len(shape), 0):
            if result[axis] == 1:
                result[axis] = shape[axis]
            elif shape[axis] != 1 and shape[axis] != result[axis]:
                listed = ", ".join(
                    f"{key} {tuple(value)}" for key, value in shapes.items() if value
                )
                raise InvalidInput(f"the batch shapes do not broadcast: {listed}")
    return result
