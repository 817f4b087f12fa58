"""The log-ODE method: one step of a linear differential equation for each window of its path."""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral, Real

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kinema.errors import InvalidInput
from kinema.signatures import lyndon_words
from kinema.torch._arguments import disable_autocast
from kinema.torch._native import read_host_values
from kinema.torch.signatures import log_signature

# The largest estimated relative error of a sequence, for each radian of `max_angle`.
_ERROR_PER_RADIAN = 0.05


def check_positive_integers(**values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or value < 1:
            raise InvalidInput(f"{name} must be an integer >= 1, got {value!r}")


def check_options(window: int, depth: int, max_angle: float) -> None:
    check_positive_integers(window=window, depth=depth)
    if not isinstance(max_angle, Real) or not max_angle > 0:
        raise InvalidInput(f"max_angle must be a number > 0, got {max_angle!r}")
    if window == 1 and (depth, max_angle) != (2, 1):
        raise InvalidInput(
            f"depth={depth} and max_angle={max_angle:g} configure the log-ODE method, which needs "
            "window > 1; set window, or omit them"
        )


@lru_cache(maxsize=8)
def _factorize_lyndon_words(dimension: int, depth: int) -> list[tuple[list[int], list[int]]]:
    """For each length from 2, the indices of u and of v in each word's standard bracket [u, v]."""
    indices = {tuple(word): index for index, word in enumerate(lyndon_words(dimension, depth))}
    levels: list[tuple[list[int], list[int]]] = [([], []) for _ in range(depth - 1)]
    for word in list(indices)[dimension:]:
        split = next(i for i in range(1, len(word)) if word[i:] in indices)
        levels[len(word) - 2][0].append(indices[word[:split]])
        levels[len(word) - 2][1].append(indices[word[split:]])
    return levels


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _get_bracket_indices(dimension: int, depth: int) -> list[tuple[list[int], list[int]]]:
    return _factorize_lyndon_words(dimension, depth)


def extend_generators(generators: Tensor, depth: int) -> Tensor:
    """Generators (channels, d, m, m) and their commutators: one for each log-signature term."""
    with disable_autocast(generators):
        for left_indices, right_indices in _get_bracket_indices(int(generators.shape[1]), depth):
            left, right = generators[:, left_indices], generators[:, right_indices]
            generators = torch.cat([generators, left @ right - right @ left], 1)
    return generators


def split_windows(increments: Tensor, window: int) -> Tensor:
    """A path from the origin for each `window` rows of (..., time, d). The last one is padded."""
    length = increments.shape[-2]
    window = max(min(window, length), 1)
    padded = torch.nn.functional.pad(increments, (0, 0, 0, -length % window))
    windows = padded.unflatten(-2, (padded.shape[-2] // window, window))
    return torch.nn.functional.pad(windows.cumsum(-2), (0, 0, 1, 0))


def list_window_boundaries(length: int, window: int, device: torch.device) -> Tensor:
    """The number of steps before each window, and after the last."""
    return torch.arange(0, length + window, window, device=device).clamp(max=length)


def _estimate_squared_rates(generators: Tensor) -> Tensor:
    """Σσ⁴ / Σσ² over each generator's singular values, which estimates the largest σ²."""
    gram = generators @ generators.mH
    rates: Tensor = gram.abs().square().sum((-2, -1)) / gram.real.diagonal(0, -2, -1).sum(-1)
    return rates.nan_to_num(0.0)


@lru_cache(maxsize=8)
def _draw_probe_generators(dimension: int) -> NDArray[np.float64]:
    """Fixed generic elements of so(4) with spectral norm 1, as (1, dimension, 4, 4)."""
    draws = np.random.default_rng(0).standard_normal((1, dimension, 4, 4))
    generators: NDArray[np.float64] = draws - draws.swapaxes(-1, -2)
    generators /= np.linalg.norm(generators, 2, axis=(-2, -1), keepdims=True)
    return generators


def _estimate_error(windows: Tensor, depth: int) -> Tensor:
    """The method's largest relative error over each sequence, for generators of norm 1.

    The errors of periodic input add up over the windows, whereas those of noise mostly cancel. So
    this measures them on one small development, whatever the size of the caller's.
    """
    from kinema.torch.development import develop  # That module imports this one.

    generators = torch.tensor(_draw_probe_generators(int(windows.shape[-1]))).to(windows)
    summaries, commutators = log_signature(windows, depth), extend_generators(generators, depth)
    states = develop(summaries, commutators, "so", sequence=True, increments=True).squeeze(-3)
    exact_steps = develop(windows, generators, "so").squeeze(-3)
    # Each window's error, in the frame of the initial state. To first order, they add.
    before, after = states[..., :-1, :, :], states[..., 1:, :, :]
    errors = ((before @ exact_steps - after) @ after.mT).cumsum(-3)
    return errors.square().sum((-2, -1)).nan_to_num(0.0).amax(-1).sqrt() / 2


def _find_inaccurate_sequences(
    windows: Tensor, generators: Tensor, depth: int, max_angle: float
) -> Tensor:
    """A mask (...) of the sequences of `split_windows` that exceed `max_angle` or its error."""
    windows, squared_rates = windows.detach(), _estimate_squared_rates(generators.detach())
    squared_angles = windows.square().amax(-2) @ squared_rates.mT
    is_large = (squared_angles > max_angle**2).flatten(-2).any(-1)
    if squared_angles.numel() == 0:
        return is_large
    # Angles are bounded, so single precision suffices. Those of `is_large` could overflow.
    scales = torch.where(is_large[..., None, None, None], 0, squared_rates.amax(0).sqrt())
    errors = _estimate_error((windows * scales).float(), depth)
    return is_large | (errors > _ERROR_PER_RADIAN * max_angle)


def solve_with_fallback(
    increments: Tensor,
    generators: Tensor,
    options: tuple[int, int, float],
    approximate: Callable[[Tensor], Tensor],
    solve_exactly: Callable[[], Tensor],
) -> Tensor:
    """`approximate(windows)` for each sequence where it is accurate, or else `solve_exactly()`.

    `options` are the window, the depth and the largest angle. Under a tracer the angles are
    unknown, so all steps are exact.
    """
    window, depth, max_angle = options
    if max_angle == math.inf:
        return approximate(split_windows(increments, window))
    if increments.is_meta or torch.compiler.is_compiling():
        return solve_exactly()
    windows = split_windows(increments, window)
    with disable_autocast(windows):
        is_inaccurate = _find_inaccurate_sequences(windows, generators, depth, max_angle)
    host_mask = read_host_values(is_inaccurate.cpu())
    if host_mask is None or host_mask.all():
        return solve_exactly()
    if not host_mask.any():
        return approximate(windows)
    states = approximate(windows.masked_fill(is_inaccurate[..., None, None, None], 0))
    mask = is_inaccurate.reshape(*is_inaccurate.shape, *[1] * (states.ndim - is_inaccurate.ndim))
    return torch.where(mask, solve_exactly(), states)
