"""The development and the signatures."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from kinema import _kinema, signatures
from kinema.jax._arguments import as_lengths, as_paths, choose_dtype, restore_half_precision
from kinema.jax._native import register_operator

_develop_backward: Callable[..., Any] = _kinema.develop_backward
_develop = register_operator(
    {"paths": 2, "generators": None, "lengths": 0},
    _kinema.develop,
    lambda *arguments: _develop_backward(*arguments, 1),
    gradient_count=2,
    keeps_result=True,
    grouped_backward=_develop_backward,
)


def _register_signature(
    forward: Callable[..., NDArray[Any]], backward: Callable[..., NDArray[Any]]
) -> Callable[..., Array]:
    operator = register_operator(
        {"paths": 2, "lengths": 0},
        lambda paths, lengths, depth, sequence: forward(paths, depth, lengths, sequence),
        lambda _needs_gradient, _result, cotangent, paths, lengths, depth, sequence: [
            backward(paths, depth, cotangent, lengths, sequence)
        ],
        gradient_count=1,
    )

    def call(source: ArrayLike, lengths: ArrayLike | None, *settings: Any) -> Array:
        paths = as_paths(source)
        result = operator(paths.astype(choose_dtype(paths)), as_lengths(lengths), *settings)
        return restore_half_precision(result, paths)

    return call


_signature = _register_signature(signatures.signature, signatures.signature_backward)
_log_signature = _register_signature(signatures.log_signature, signatures.log_signature_backward)


def develop(
    paths: ArrayLike,
    generators: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    sequence: bool = False,
    *,
    increments: bool = False,
) -> Array:
    """`kinema.develop` of paths (..., time, d), differentiable in the paths and the generators.

    It works in float64 if either input is, and otherwise in float32. Under `jit`, `group`,
    `sequence` and `increments` must be static.
    """
    paths, generators = as_paths(paths, increments), jnp.asarray(generators)
    real = choose_dtype(paths, generators)
    is_complex = jnp.iscomplexobj(generators) or group.lower() in ("u", "su")
    result = _develop(
        paths.astype(real),
        generators.astype(jnp.result_type(real, 1j) if is_complex else real),
        as_lengths(lengths),
        group,
        bool(sequence),
        bool(increments),
    )
    return restore_half_precision(result, generators)


def signature(
    paths: ArrayLike, depth: int, lengths: ArrayLike | None = None, sequence: bool = False
) -> Array:
    """`kinema.signature` of paths (..., time, d), differentiable in the paths.

    It works in float64 if the paths are, and otherwise in float32. `depth` and `sequence` must be
    static.
    """
    return _signature(paths, lengths, depth, bool(sequence))


def log_signature(
    paths: ArrayLike, depth: int, lengths: ArrayLike | None = None, sequence: bool = False
) -> Array:
    """`kinema.log_signature`, as `signature` is."""
    return _log_signature(paths, lengths, depth, bool(sequence))
