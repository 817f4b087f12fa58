"""The path development: a trainable map from a time series into a matrix Lie group."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from kinema import _kinema
from kinema._arrays import Paths


def develop(
    paths: Paths,
    generators: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    sequence: bool = False,
    *,
    increments: bool = False,
) -> NDArray[Any]:
    """Develop paths: z₀ = I and zₙ₊₁ = zₙ · exp(Σⱼ (xₙ₊₁ - xₙ)ⱼ θⱼ).

    Args:
        paths: (..., time, d) with any batch axes, or a list of arrays (time, d) of any lengths.
        generators: θ, as (channels, d, m, m). They are projected onto the group's algebra.
        group: "so", "u", "su", "sp", "se", "hyperbolic", "sl" or "gl".
        lengths: The rows in each padded path, shaped as the batch. The padding is never read.
        sequence: Whether to return every z, from the identity on, and not only the last. Past a
            path's end, its last z is repeated.
        increments: Whether the rows of `paths` are xₙ₊₁ - xₙ. They are read as they are, with no
            running sum. A sequence then has time + 1 states, and a length may be 0.

    Returns:
        (..., channels, m, m), or (..., time, channels, m, m). It is in single precision if both
        inputs are, and complex for "u", "su" or complex generators. A path with a NaN gives NaN.

    Raises:
        Overflow: If a finite path's development leaves the range of floating point.
    """
    return _kinema.develop(paths, generators, lengths, group, bool(sequence), bool(increments))


def develop_backward(
    paths: Paths,
    generators: ArrayLike,
    developments: ArrayLike,
    cotangents: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    sequence: bool = False,
    *,
    increments: bool = False,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The exact gradients of a real loss with respect to the paths and the generators.

    `developments` is what `develop` returned for the same arguments, and `cotangents` is the loss's
    gradient with respect to that. A complex gradient is ∂L/∂Re + i ∂L/∂Im. The paths' gradient is
    padded with zeros to (..., time, d). NaN states whose cotangents are zero add nothing.
    """
    arguments = paths, generators, lengths, group, bool(sequence), bool(increments)
    return _kinema.develop_backward((True, True), developments, cotangents, *arguments, 1)


def project_generators(generators: ArrayLike, group: str) -> NDArray[Any]:
    """The nearest generators, (channels, d, m, m), in the group's algebra."""
    return _kinema.project_generators(generators, group)


def random_generators(
    dimension: int,
    matrix_size: int,
    group: str = "so",
    channels: int = 1,
    scale: float = 1.0,
    seed: int = 0,
) -> NDArray[Any]:
    """Gaussian generators, (channels, dimension, m, m), in double precision.

    A step of unit length rotates a vector by about `scale` radians, whatever the matrix size.
    """
    return _kinema.random_generators(group, channels, dimension, matrix_size, scale, seed)


class DevelopmentStream:
    """The development of a path that arrives one sample at a time, in double precision."""

    def __init__(self, generators: ArrayLike, group: str = "gl") -> None:
        """`generators` and `group` are as in `develop`."""
        self._stream = _kinema.create_stream(generators, group)

    def push(self, sample: ArrayLike) -> None:
        """Append the next sample, (d,). An invalid one raises and leaves the stream unchanged."""
        self._stream.push(sample)

    def reset(self) -> None:
        """Discard all samples."""
        self._stream.reset()

    @property
    def state(self) -> NDArray[Any]:
        """A copy of the development so far, (channels, m, m)."""
        return self._stream.state()

    @property
    def samples(self) -> int:
        """How many samples have been pushed."""
        return self._stream.samples()
