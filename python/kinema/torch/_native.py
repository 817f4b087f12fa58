"""Registers a function on NumPy arrays, and its gradient, as a PyTorch operator."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

from kinema import _kinema
from kinema.torch._batching import (
    CoreDims,
    VmapRules,
    flatten_batch,
    get_batched_indices,
    map_cotangents,
    map_groups,
)

_LIBRARY = torch.library.Library("kinema", "FRAGMENT")
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def _is_tracing() -> bool:
    """Whether PyTorch is recording calls, and so has to see the operator."""
    return (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch.jit.is_tracing()  # type: ignore[attr-defined]
    )


def _is_plain_tensor(tensor: Tensor | None) -> bool:
    """Whether it is plain memory, with no subclass or mode to intercept its use."""
    return tensor is None or (
        type(tensor) in _PLAIN_TYPES and not tensor.is_meta and not has_torch_function((tensor,))
    )


def is_eager(*tensors: Tensor | None) -> bool:
    """Whether a kernel can be called directly, with no tracer or transform that would miss it."""
    return (
        not _is_tracing()
        and not torch._C._are_functorch_transforms_active()
        and all(map(_is_plain_tensor, tensors))
    )


def read_host_values(tensor: Tensor) -> Tensor | None:
    """The values for use in control flow, or None if they are on a device or being traced.

    Under `vmap` they are those of all the mapped items, in an unspecified shape.
    """
    if not tensor.is_cpu or _is_tracing():
        return None
    functorch = torch._C._functorch
    while functorch.is_batchedtensor(tensor) or functorch.is_gradtrackingtensor(tensor):
        tensor = functorch.get_unwrapped(tensor)
    return (
        tensor if _is_plain_tensor(tensor) and not functorch.is_functionaltensor(tensor) else None
    )


def is_forward_mode() -> bool:
    """Whether any tensor may have a tangent, at any level of nested transforms."""
    return forward_ad._current_level >= 0


def _is_single_jvp() -> bool:
    """Whether the innermost `torch.func` transform is `jvp`, and no outer one is."""
    if _is_tracing():
        return False
    functorch = torch._C._functorch
    kinds = [level.key() for level in functorch.get_interpreter_stack() or ()]
    return (
        kinds.count(functorch.TransformType.Jvp) == 1 and kinds[-1] == functorch.TransformType.Jvp
    )


class _Export:
    """A tensor for `numpy.from_dlpack`. `Tensor.numpy` would make its storage non-resizable."""

    def __init__(self, tensor: Tensor) -> None:
        is_lazy = tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor()
        if is_lazy or not tensor.is_cpu:
            tensor = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)
        self.tensor = tensor

    def __dlpack__(self, **_options: Any) -> Any:
        return torch.to_dlpack(self.tensor)  # type: ignore[attr-defined]


def call_with_arrays(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Calls `function` with read-only arrays in place of the tensors."""
    arrays = [np.from_dlpack(_Export(x)) if isinstance(x, Tensor) else x for x in arguments]
    _kinema.cap_threads(torch.get_num_threads())
    try:
        return function(*arrays)
    finally:
        _kinema.cap_threads(0)


def _compute_vjp(
    function: Callable[..., Any], arguments: Sequence[Any], indices: Sequence[int], cotangents: Any
) -> tuple[Tensor, ...]:
    """The differentiable gradients of `function` with respect to the arguments at `indices`."""

    def evaluate(*variables: Tensor) -> Any:
        replaced = dict(zip(indices, variables, strict=True))
        return function(*(replaced.get(index, x) for index, x in enumerate(arguments)))

    pull_back = torch.func.vjp(evaluate, *(arguments[index] for index in indices))[1]
    return tuple(pull_back(cotangents))


def _get_needed_indices(needs_gradient: Sequence[bool]) -> list[int]:
    return [index for index, needed in enumerate(needs_gradient) if needed]


def _spread_gradients(ctx: Any, gradients: Sequence[Tensor]) -> tuple[Tensor | None, ...]:
    """What `backward` returns, from the gradients of only the inputs that need one."""
    remaining = iter(gradients)
    return tuple(next(remaining) if needed else None for needed in ctx.needs_input_grad)


def _refuse_derivative(*_arguments: Any) -> NoReturn:
    raise NotImplementedError("this operator has reverse-mode first derivatives only")


def register_operator(
    name: str,
    tensors: str,
    settings: str,
    forward: Callable[..., NDArray[Any]],
    backward: Callable[..., Sequence[NDArray[Any]]],
    allocate_result: Callable[..., Tensor],
    keeps_result: bool = False,
    on_gpu: tuple[Callable[..., Tensor], Callable[..., list[Tensor]]] | None = None,
    *,
    core_dims: CoreDims,
    plain: Callable[..., Tensor] = _refuse_derivative,
    channel_dim: int | None = None,
    grouped_backward: Callable[..., Sequence[NDArray[Any]]] | None = None,
    compute_tangent: Callable[..., Tensor] | None = None,
) -> Callable[..., Tensor]:
    """Registers `torch.ops.kinema.<name>`, and returns a differentiable call to it.

    The call takes any leading batch dimensions. Every function given here sees exactly one, in its
    arguments and in the result, and must itself check that the arguments' shapes agree.

    Args:
        name: The operator's name.
        tensors: The schema of the first arguments, which are tensors. The required ones come first,
            and have gradients.
        settings: The schema of the arguments after those.
        forward: The result, from the arguments with read-only arrays in place of tensors.
        backward: From `(needs_gradient, result, cotangent, *arguments)`, the gradient of each
            required tensor, or an array of shape (0,) where it is not needed.
        allocate_result: From the arguments, a tensor of the result's shape and type.
        keeps_result: Whether `backward` needs the result. Otherwise it is given None, and the
            caller may change the result in place.
        on_gpu: `forward` and `backward` for CUDA tensors.
        core_dims: For each tensor, its number of trailing non-batch dimensions, or None for a
            parameter that the batch shares. The first tensor sets the batch shape. The others are
            not broadcast to it.
        plain: The result, from the same arguments, in differentiable PyTorch operations. Forward
            mode and derivatives past the first go through it.
        channel_dim: The result's dimension, counted from the end, that corresponds to the shared
            parameters' first. With it, `vmap` over those parameters is one call.
        grouped_backward: `backward` with a last argument `group_count`. It splits the batch into
            that many equal ranges, and concatenates their gradients of each shared parameter. With
            it, per-sample gradients of shared parameters are one call.
        compute_tangent: From `(the operator, tangents, *arguments)`, the result's tangent. A
            required tensor's tangent may be None. First-order `jvp` on the CPU uses it.
    """
    names = [declaration.split()[-1] for declaration in tensors.split(",")]
    tensor_count, gradient_count = len(names), tensors.count("Tensor ")
    schema = ", ".join(filter(None, (tensors, settings)))
    _LIBRARY.define(f"{name}({schema}) -> Tensor")
    _LIBRARY.define(
        f"{name}_backward(int group_count, bool[] needs_gradient, Tensor? result, "
        f"Tensor cotangent, {schema}) -> Tensor[]"
    )
    operator = getattr(torch.ops.kinema, name).default
    backward_operator = getattr(torch.ops.kinema, f"{name}_backward").default

    def run_forward(*arguments: Any) -> Tensor:
        if on_gpu and arguments[0].is_cuda:
            return on_gpu[0](*arguments)
        return torch.from_numpy(call_with_arrays(forward, arguments))

    def run_backward(group_count: int, *arguments: Any) -> list[Tensor]:
        needs_gradient, _, cotangent, *inputs = arguments
        if group_count == 1 or all(
            core_dims[i] is not None for i in _get_needed_indices(needs_gradient)
        ):
            if on_gpu and cotangent.is_cuda:
                return on_gpu[1](*arguments)
            return list(map(torch.from_numpy, call_with_arrays(backward, arguments)))
        if group_count == 0:
            return allocate_gradients(group_count, *arguments)
        if grouped_backward and cotangent.is_cpu:
            arrays = call_with_arrays(grouped_backward, (*arguments, group_count))
            return list(map(torch.from_numpy, arrays))
        indices = get_batched_indices((None, 0, 0, *core_dims), arguments)
        size, groups = len(cotangent) // group_count, []
        for group in range(group_count):
            rows = slice(group * size, (group + 1) * size)
            groups.append(
                run_backward(1, *(x[rows] if i in indices else x for i, x in enumerate(arguments)))
            )
        return [torch.cat(gradients) for gradients in zip(*groups, strict=True)]

    def allocate_gradients(
        group_count: int, needs_gradient: list[bool], *rest: Any
    ) -> list[Tensor]:
        return [
            x.new_empty(
                ((group_count if dims is None else 1) * x.shape[0], *x.shape[1:])
                if needed
                else (0,)
            )
            for needed, x, dims in zip(needs_gradient, rest[2:], core_dims, strict=False)
        ]

    def call_backward(*arguments: Any) -> tuple[Tensor, ...]:
        run = run_backward if is_eager(*arguments[2 : 4 + tensor_count]) else backward_operator
        return tuple(run(*arguments))

    class Gradient(torch.autograd.Function):
        """`call_backward` where a graph of it is built. Only that graph's use needs `plain`."""

        @staticmethod
        def vmap(info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
            return rules.map_backward(Gradient.apply, info, dims, *arguments)

        @staticmethod
        def forward(*arguments: Any) -> tuple[Tensor, ...]:
            return call_backward(*arguments)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            ctx.group_count, ctx.indices = inputs[0], _get_needed_indices(inputs[1])
            ctx.settings = inputs[4 + tensor_count :]
            ctx.save_for_backward(*inputs[3 : 4 + tensor_count])

        @staticmethod
        def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
            def differentiate(cotangent: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
                return _compute_vjp(plain, arguments, ctx.indices, cotangent)

            function = partial(map_groups, differentiate, ctx.group_count, (0, *core_dims))
            saved = (*ctx.saved_tensors, *ctx.settings)
            indices = _get_needed_indices(ctx.needs_input_grad[3:])
            gradients = map_cotangents(
                lambda *values: _compute_vjp(function, saved, indices, values),
                *(cotangents[index] for index in ctx.indices),
            )
            return _spread_gradients(ctx, gradients)

    class Function(torch.autograd.Function):
        """Unlike the bare operator, this works under `torch.func`."""

        @staticmethod
        def vmap(info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Tensor, int]:
            return rules.map_forward(Function.apply, info, dims, *arguments)

        @staticmethod
        def forward(*arguments: Any) -> Any:
            return operator(*arguments)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
            ctx.save_for_backward(output if keeps_result else None, *inputs[:tensor_count])
            ctx.settings = inputs[tensor_count:]

        @staticmethod
        def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
            result, *inputs = ctx.saved_tensors
            arguments = (*inputs, *ctx.settings)
            needs_gradient = list(ctx.needs_input_grad[:gradient_count])
            indices = _get_needed_indices(needs_gradient)

            def differentiate(value: Tensor) -> Any:
                if is_forward_mode():
                    return _compute_vjp(plain, arguments, indices, value)
                if torch.is_grad_enabled():
                    constant = None if result is None else result.detach()
                    gradients = Gradient.apply(1, needs_gradient, constant, value, *arguments)
                else:
                    gradients = call_backward(1, needs_gradient, result, value, *arguments)
                return [gradients[index] for index in indices]

            return _spread_gradients(ctx, map_cotangents(differentiate, cotangent))

    class DirectFunction(torch.autograd.Function):
        """Bypasses the dispatcher, which takes longer than a small call does."""

        @staticmethod
        def forward(ctx: Any, *arguments: Any) -> Tensor:
            result = run_forward(*arguments)
            Function.setup_context(ctx, arguments, result)
            return result

        backward = staticmethod(Function.backward)

    # `apply` would otherwise compute this on every call.
    for method in (Function.forward, Gradient.forward):
        vars(method)["__signature__"] = inspect.signature(method)
    devices = ("cpu", "cuda") if on_gpu else ("cpu",)
    rules = VmapRules(core_dims, channel_dim)
    torch.library.impl(f"kinema::{name}", devices, run_forward, lib=_LIBRARY)
    torch.library.impl(f"kinema::{name}_backward", devices, run_backward, lib=_LIBRARY)
    torch.library.register_fake(operator, allocate_result, lib=_LIBRARY)
    torch.library.register_fake(backward_operator, allocate_gradients, lib=_LIBRARY)
    torch.library.register_vmap(operator, partial(rules.map_forward, operator), lib=_LIBRARY)
    torch.library.register_vmap(
        backward_operator, partial(rules.map_backward, backward_operator), lib=_LIBRARY
    )
    torch.library.register_autograd(
        operator, Function.backward, setup_context=Function.setup_context, lib=_LIBRARY
    )

    def call_in_forward_mode(*arguments: Any) -> Any:
        if not (compute_tangent and arguments[0].is_cpu and _is_single_jvp()):
            return plain(*arguments)
        primals, tangents = zip(
            *map(forward_ad.unpack_dual, arguments[:gradient_count]), strict=True
        )
        arguments = (*primals, *arguments[gradient_count:])
        result = Function.apply(*arguments)
        if all(tangent is None for tangent in tangents):
            return result
        return forward_ad.make_dual(result, compute_tangent(Function.apply, tangents, *arguments))

    def call_with_flat_batch(*arguments: Any) -> Any:
        if is_forward_mode():
            return call_in_forward_mode(*arguments)
        if not is_eager(*arguments[:tensor_count]):
            return (operator if torch.compiler.is_compiling() else Function.apply)(*arguments)
        if torch.is_grad_enabled() and any(x.requires_grad for x in arguments[:gradient_count]):
            return DirectFunction.apply(*arguments)
        return run_forward(*arguments)

    def call(*arguments: Any) -> Any:
        if arguments[0].ndim - 1 == core_dims[0]:
            return call_with_flat_batch(*arguments)
        batch_shape, flattened = flatten_batch(names, core_dims, arguments)
        result = call_with_flat_batch(*flattened)
        return result.reshape((*batch_shape, *result.shape[1:]))

    return call
