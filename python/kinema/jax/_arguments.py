"""Converts arguments to the JAX arrays that the kernels read."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from kinema.errors import InvalidInput


def as_real(values: ArrayLike, name: str) -> Array:
    array = jnp.asarray(values)
    if jnp.iscomplexobj(array):
        raise InvalidInput(f"{name} must be real, got {array.dtype}")
    return array


def as_paths(values: ArrayLike, increments: bool = False) -> Array:
    """Integer samples are translated to start at zero, so that float32 keeps their steps."""
    paths = as_real(values, "paths")
    if jnp.issubdtype(paths.dtype, jnp.inexact) or increments or paths.ndim < 2:
        return paths
    return paths.astype(int) - paths[..., :1, :].astype(int)


def as_lengths(values: ArrayLike | None) -> Array | None:
    if values is None:
        return None
    lengths = jnp.asarray(values)
    if lengths.size > 0 and not jnp.issubdtype(lengths.dtype, jnp.integer):
        raise InvalidInput(f"lengths must be integers, got {lengths.dtype}")
    return lengths


def choose_dtype(*arrays: Array) -> Any:
    """The real type of a computation: float64 if the arrays promote to it, or else float32."""
    return jnp.finfo(jnp.result_type(*arrays, jnp.float32)).dtype


def restore_half_precision(result: Array, source: Array) -> Array:
    """A real `result` in the type of `source` if that is float16 or bfloat16."""
    is_half = source.dtype in (jnp.float16, jnp.bfloat16)
    return result.astype(source.dtype) if is_half and not jnp.iscomplexobj(result) else result
