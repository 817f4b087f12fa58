"""Signatures, log-signatures, and the augmentations that they share with the development."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from kinema import _kinema
from kinema._arrays import Paths
from kinema.errors import InvalidInput
from kinema.trajectory import Trajectory, unpack_motion

_PREFIXES = _kinema.Windows.prefixes()


def signature(
    paths: Paths, depth: int, lengths: ArrayLike | None = None, sequence: bool = False
) -> NDArray[Any]:
    """The signature exp(x₁ - x₀) ⊗ exp(x₂ - x₁) ⊗ ..., from level 1 to `depth`.

    Args:
        paths: (..., time, d) with any batch axes, or a list of arrays (time, d) of any lengths.
        depth: The length of the longest words.
        lengths: The samples in each padded path. The padding is never read.
        sequence: Whether to return the signature up to every sample, from the zeros of the first
            on. Past a path's end, its last signature is repeated.

    Returns:
        (..., terms) or (..., time, terms), with d + d² + ... + d^depth terms in the order of
        `signature_words`. It is in single precision if the paths are. A path with a NaN gives NaN.

    Raises:
        InvalidInput: If the result would not fit in memory.
        Overflow: If a finite path's signature leaves the range of floating point.
    """
    if sequence:
        return _kinema.signature_windows(paths, lengths, depth, _PREFIXES)
    return _kinema.signature(paths, lengths, depth)


def signature_backward(
    paths: Paths,
    depth: int,
    cotangents: ArrayLike,
    lengths: ArrayLike | None = None,
    sequence: bool = False,
) -> NDArray[Any]:
    """A loss's exact gradient with respect to the paths, from that with respect to `signature`.

    It is padded with zeros to (..., time, d).
    """
    if sequence:
        return _kinema.signature_windows_backward(cotangents, paths, lengths, depth, _PREFIXES)
    return _kinema.signature_backward(cotangents, paths, lengths, depth)


def log_signature(
    paths: Paths, depth: int, lengths: ArrayLike | None = None, sequence: bool = False
) -> NDArray[Any]:
    """The logarithm of `signature`, which holds the same information in fewer numbers.

    It has a coefficient for the standard bracketing of each of `lyndon_words`. Single-precision
    paths give a single-precision result, which is computed in double precision.
    """
    if sequence:
        return _kinema.log_signature_windows(paths, lengths, depth, _PREFIXES)
    return _kinema.log_signature(paths, lengths, depth)


def log_signature_backward(
    paths: Paths,
    depth: int,
    cotangents: ArrayLike,
    lengths: ArrayLike | None = None,
    sequence: bool = False,
) -> NDArray[Any]:
    """As `signature_backward`, for `log_signature`."""
    if sequence:
        return _kinema.log_signature_windows_backward(cotangents, paths, lengths, depth, _PREFIXES)
    return _kinema.log_signature_backward(cotangents, paths, lengths, depth)


def exponentiate_log_signature(
    log_signatures: ArrayLike, dimension: int, depth: int
) -> NDArray[Any]:
    """The signatures (..., terms) whose logarithms are `log_signatures` (..., coefficients)."""
    return _kinema.exponentiate_log_signature(log_signatures, dimension, depth)


def exponentiate_log_signature_backward(
    log_signatures: ArrayLike, dimension: int, depth: int, cotangents: ArrayLike
) -> NDArray[Any]:
    """A loss's exact gradient with respect to `log_signatures`, from that of their signatures."""
    return _kinema.exponentiate_log_signature_backward(cotangents, log_signatures, dimension, depth)


def chen_product(first: ArrayLike, second: ArrayLike, dimension: int, depth: int) -> NDArray[Any]:
    """The signature of one path followed by another, from their signatures (..., terms)."""
    return _kinema.chen_product(first, second, dimension, depth)


def signature_size(dimension: int, depth: int) -> int:
    """The number of terms in a signature."""
    return _kinema.signature_size(dimension, depth, 1, 4)


def log_signature_size(dimension: int, depth: int) -> int:
    """The number of coefficients in a log-signature."""
    return _kinema.log_signature_size(dimension, depth)


def signature_words(dimension: int, depth: int) -> list[tuple[int, ...]]:
    """The word of each term of a signature: (0,), (1,), (0, 0), (0, 1), ..."""
    return _kinema.signature_words(dimension, depth)


def lyndon_words(dimension: int, depth: int) -> list[tuple[int, ...]]:
    """The word of each coefficient of a log-signature: (0,), (1,), (0, 1), (0, 0, 1), ..."""
    return _kinema.lyndon_words(dimension, depth)


def _augment_trajectories(paths: Any, lengths: ArrayLike | None, *steps: bool) -> NDArray[Any]:
    if lengths is not None:
        raise InvalidInput("lengths go with a padded array, not with Trajectory objects")
    if isinstance(paths, Trajectory):
        return _kinema.augment_trajectory(unpack_motion(paths), *steps)
    augmented = [_kinema.augment_trajectory(unpack_motion(path), *steps) for path in paths]
    return _kinema.augment(augmented, None, False, False, False, False)  # Only pads them.


def augment(
    paths: Paths,
    lengths: ArrayLike | None = None,
    *,
    running_sum: bool = False,
    lead_lag: bool = False,
    time: bool = False,
    base_point: bool = False,
) -> NDArray[Any]:
    """Augment paths for a signature or a development. The steps are applied in this order.

    Args:
        paths: As for `signature`. The time of a `Trajectory` is in seconds from its first sample,
            and that of an array runs evenly from 0 to 1.
        lengths: The samples in each padded path.
        running_sum: Replace the values by their integral over time, by the trapezoid rule.
        lead_lag: Append a copy that lags by half a step. n samples become 2n - 1.
        time: Add the time as the first coordinate.
        base_point: Add the origin as the first sample.

    Returns:
        One array. Shorter paths repeat their last sample, which changes neither transform, so the
        result needs no `lengths`.
    """
    items = paths if isinstance(paths, list | tuple) else [paths]
    if (time or running_sum) and Trajectory in map(type, items):
        return _augment_trajectories(paths, lengths, running_sum, lead_lag, time, base_point)
    return _kinema.augment(paths, lengths, running_sum, lead_lag, time, base_point)
