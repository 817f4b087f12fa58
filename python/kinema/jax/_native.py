"""Makes a function on NumPy arrays, and its gradient, a differentiable JAX function."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, ShapeDtypeStruct
from jax.custom_derivatives import SymbolicZero
from numpy.typing import NDArray

from kinema.errors import InvalidInput
from kinema.jax._callback import HostFunction, call_on_host


def _flatten_batch(
    core_dims: Mapping[str, int | None], arrays: Sequence[Any]
) -> tuple[tuple[int, ...], list[Any]]:
    """The first array's batch shape, and the arrays with one batch dimension."""
    first_name, first_rank = next(iter(core_dims.items()))
    batch_rank = arrays[0].ndim - first_rank
    if batch_rank < 0:
        raise InvalidInput(
            f"{first_name} must have at least {first_rank} dimensions, "
            f"but has shape {arrays[0].shape}"
        )
    batch_shape, flattened = arrays[0].shape[:batch_rank], list(arrays)
    for index, ((name, rank), array) in enumerate(zip(core_dims.items(), arrays, strict=True)):
        if rank is None or array is None:
            continue
        if array.ndim != batch_rank + rank or array.shape[:batch_rank] != batch_shape:
            raise InvalidInput(
                f"{name} must have the batch shape of {first_name}, {batch_shape}, and {rank} more "
                f"dimensions, but has shape {array.shape}"
            )
        flattened[index] = array.reshape(math.prod(batch_shape), *array.shape[batch_rank:])
    return batch_shape, flattened


def register_operator(
    core_dims: Mapping[str, int | None],
    forward: Callable[..., NDArray[Any]],
    backward: HostFunction,
    *,
    gradient_count: int,
    keeps_result: bool = False,
    grouped_backward: HostFunction | None = None,
) -> Callable[..., Array]:
    """Returns a function of the arrays and then the settings, which are hashable and static.

    `forward`, `backward`, `keeps_result` and `grouped_backward` are as in the function of this name
    in `kinema.torch._native`. `forward` must accept an empty batch: while JAX traces, that call
    gives the result's shape and type, and raises for invalid shapes and settings.

    Args:
        core_dims: For each array by name, its number of trailing non-batch dimensions, or None for
            a parameter that the batch shares. The first sets the batch shape.
        gradient_count: How many of the first arrays have gradients. The later ones may be None.
    """
    is_shared = [rank is None for rank in core_dims.values()]

    def run_forward(settings: tuple[Any, ...], *arrays: Any) -> Array:
        placeholders = (
            None if x is None else np.zeros(x.shape if shared else (0, *x.shape[1:]), x.dtype)
            for x, shared in zip(arrays, is_shared, strict=True)
        )
        empty = forward(*placeholders, *settings)
        result_type = ShapeDtypeStruct((len(arrays[0]), *empty.shape[1:]), empty.dtype)
        return call_on_host(
            lambda _item_count, *values: [forward(*values, *settings)],
            [result_type],
            arrays,
            is_shared,
        )[0]

    def save_residuals(settings: tuple[Any, ...], *primals: Any) -> tuple[Array, Any]:
        arrays = [None if x is None else x.value for x in primals]
        result = run_forward(settings, *arrays)
        # As dictionary keys, the indices of the needed gradients stay static.
        needed = {index: None for index in range(gradient_count) if primals[index].perturbed}
        return result, (needed, result if keeps_result else None, arrays)

    def run_backward(settings: tuple[Any, ...], residuals: Any, cotangent: Any) -> tuple[Any, ...]:
        needed, result, arrays = residuals
        if isinstance(cotangent, SymbolicZero) or not needed:
            return (None,) * len(arrays)
        needs_gradient = [index in needed for index in range(gradient_count)]

        def compute_gradients(item_count: int, *values: Any) -> list[NDArray[Any]]:
            if grouped_backward:
                gradients = grouped_backward(needs_gradient, *values, *settings, item_count)
            else:
                gradients = backward(needs_gradient, *values, *settings)
            return [gradients[index] for index in needed]

        # JAX's complex cotangents are the conjugates of the library's.
        gradients = call_on_host(
            compute_gradients,
            [ShapeDtypeStruct(arrays[index].shape, arrays[index].dtype) for index in needed],
            (result, jnp.conj(cotangent), *arrays),
            (False, False, *is_shared),
            can_merge=bool(grouped_backward) or not any(is_shared[index] for index in needed),
        )
        by_index = dict(zip(needed, map(jnp.conj, gradients), strict=True))
        return tuple(by_index.get(index) for index in range(len(arrays)))

    operator = jax.custom_vjp(run_forward, nondiff_argnums=(0,))
    operator.defvjp(save_residuals, run_backward, symbolic_zeros=True)

    # Without `jit`, each eager call would compile its callback again.
    @partial(jax.jit, static_argnums=0)
    def call_with_batch(settings: tuple[Any, ...], *arrays: Any) -> Array:
        batch_shape, flattened = _flatten_batch(core_dims, arrays)
        result = operator(settings, *flattened)
        return result.reshape(*batch_shape, *result.shape[1:])

    count = len(core_dims)
    return lambda *arguments: call_with_batch(arguments[count:], *arguments[:count])
