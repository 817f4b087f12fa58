"""Argument handling that the kernels and the plain operations share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kinema.errors import InvalidInput, Overflow
from kinema.torch._native import read_host_values

Lengths = Tensor | ArrayLike | None
_Parameters = ParamSpec("_Parameters")

_COMPLEX_DTYPES = {torch.float32: torch.complex64, torch.float64: torch.complex128}
_SINGLE_PRECISION_DTYPES = (torch.float32, torch.complex64, torch.float16, torch.bfloat16)


def require_tensor(value: object, name: str) -> None:
    if not isinstance(value, Tensor):
        raise InvalidInput(f"{name} must be a torch.Tensor, not {type(value).__name__}")


def is_complex(group: str) -> bool:
    return group.lower() in ("u", "su")


def choose_dtype(*tensors: Tensor) -> torch.dtype:
    """float32 if no tensor is wider, and otherwise float64. Half precision is too inaccurate."""
    for tensor in tensors:
        if tensor.dtype not in _SINGLE_PRECISION_DTYPES and (
            tensor.is_floating_point() or tensor.is_complex()
        ):
            return torch.float64
    return torch.float32


def as_lengths(lengths: Lengths) -> Tensor | None:
    """Integers become int64: comparisons wrap around in narrower types, or are not implemented."""
    if lengths is None:
        return None
    # PyTorch refuses arrays with negative strides, such as `np.sort(lengths)[::-1]`.
    tensor = torch.as_tensor(lengths.copy() if isinstance(lengths, np.ndarray) else lengths)
    is_integer = not (
        tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool
    )
    return _as_type(tensor, torch.int64) if is_integer else tensor


def _as_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)  # Faster than `to` alone.


def as_real(tensor: Tensor, name: str) -> Tensor:
    """Paths or signatures, in the type that they are computed in."""
    require_tensor(tensor, name)
    if tensor.dtype in _COMPLEX_DTYPES:
        return tensor
    if tensor.is_complex():
        raise InvalidInput(f"{name} must be real, and is complex")
    # Far from zero, float32 would round away the steps of time stamps or encoder counts.
    return tensor.float() if tensor.is_floating_point() else tensor.double()


def promote_factors(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The two factors in one type."""
    first, second = as_real(first, "first"), as_real(second, "second")
    return (first, second) if first.dtype == second.dtype else (first.double(), second.double())


def promote_development_inputs(
    paths: Tensor, generators: Tensor, group: str, increments: bool = False
) -> tuple[Tensor, Tensor]:
    """The paths and the generators, in the types that their development is computed in."""
    require_tensor(paths, "paths")
    require_tensor(generators, "generators")
    if paths.is_complex():
        raise InvalidInput("paths must be real, and these are complex")
    if paths.device != generators.device:
        raise InvalidInput(f"paths are on {paths.device}, but generators on {generators.device}")
    if not paths.is_floating_point() and paths.ndim >= 2 and not increments:
        # The generators set the precision, so integer paths are translated to start at zero.
        paths = paths.long() - paths[..., :1, :].long()
    real = choose_dtype(paths, generators)
    scalar = _COMPLEX_DTYPES[real] if generators.is_complex() or is_complex(group) else real
    return _as_type(paths, real), _as_type(generators, scalar)


def disable_autocast(tensor: Tensor) -> torch.autocast:
    """A context without autocast on the tensor's device. The meta device has none."""
    return torch.autocast("cpu" if tensor.is_meta else tensor.device.type, enabled=False)


def restore_half_precision(result: Tensor, source: Tensor) -> Tensor:
    """A real `result` in the type of `source` if that is float16 or bfloat16, except in autocast.

    The next layer of a model that was cast to that type then accepts it.
    """
    if source.dtype not in (torch.float16, torch.bfloat16) or result.is_complex():
        return result
    device = result.device.type
    is_autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return result if is_autocast else result.to(source.dtype)


def preserve_half_precision(
    function: Callable[_Parameters, Tensor],
) -> Callable[_Parameters, Tensor]:
    """Applies `restore_half_precision` to a function's result and its first argument."""
    first_name = function.__code__.co_varnames[0]

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Tensor:
        result = function(*arguments, **keywords)
        return restore_half_precision(result, arguments[0] if arguments else keywords[first_name])

    return call


def check_paths(paths: Tensor, increments: bool = False) -> None:
    if paths.ndim < 2 or 0 in paths.shape[-1 if increments else -2 :]:
        raise InvalidInput(
            "paths must be (..., time, dimension), with at least one "
            f"sample and one dimension, but have shape {tuple(paths.shape)}"
        )


def check_lengths(paths: Tensor, lengths: Tensor, min_length: int = 1) -> None:
    """The values are checked only where that needs no device synchronisation."""
    if lengths.numel() > 0 and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise InvalidInput(f"lengths must be integers, and these are {lengths.dtype}")
    values = read_host_values(lengths)
    is_valid = values is None or ((values >= min_length) & (values <= paths.shape[-2])).all()
    if lengths.shape != paths.shape[:-2] or not is_valid:
        raise InvalidInput(
            f"lengths must be one number from {min_length} to {paths.shape[-2]} a path"
        )


def compute_increments(paths: Tensor, lengths: Lengths, increments: bool = False) -> Tensor:
    """(..., steps, d), with zeros in the padding. With `increments`, `paths` already holds them."""
    steps, lengths = paths if increments else paths.diff(dim=-2), as_lengths(lengths)
    if lengths is None:
        return steps
    min_length = 0 if increments else 1
    check_lengths(paths, lengths, min_length)
    ends = torch.arange(min_length, paths.shape[-2], device=paths.device)
    return torch.where((ends < lengths.to(paths.device)[..., None])[..., None], steps, 0)


def set_nan(values: Tensor, is_finite: Tensor) -> Tensor:
    """`values`, with NaN where `is_finite` is false.

    The transforms compute with zero in place of a non-finite step, and mark the result afterwards.
    A result that is left out of the loss then adds 0 to the gradient, and not 0·NaN.
    """
    return values + torch.where(is_finite, 0, torch.nan).to(values.dtype)


def is_known_finite(values: Tensor) -> bool:
    """Whether the values are finite, and can be read without device synchronisation."""
    total = read_host_values(values.detach().sum()) if values.is_cpu else None
    return total is not None and bool(total.isfinite().all())


def check_overflow(values: Tensor, has_finite_inputs: Tensor, name: str) -> None:
    """The values are checked only where that needs no device synchronisation."""
    if not values.is_cpu or is_known_finite(values):
        return
    is_overflow = read_host_values(has_finite_inputs & ~values.isfinite())
    if is_overflow is not None and is_overflow.any():
        precision = str(values.real.dtype).removeprefix("torch.")
        raise Overflow(f"the {name} overflows {precision}: scale the input down")
