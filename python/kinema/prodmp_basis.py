"""The basis of probabilistic dynamic movement primitives, for NumPy."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats

StateDerivative = Literal["position", "velocity", "acceleration"]
DEFAULT_ALPHA: float = _kinema.ProDMPBasis.default_alpha


class ProDMPBasis:
    """The linear map from a ProDMP's weights and initial state to its motion (Li et al. 2023).

    With primes for derivatives in time / duration, and k = alpha / 2, each dimension obeys

        y'' + 2 k y' + k² y = k² (goal + compute_forcing(t) @ w)

    Times are seconds, and may exceed the duration. `kinema.torch.ProDMP` has the same basis.

    Args:
        n_basis: The number of forcing functions, from 1 to 200.
        duration: Seconds.
        alpha: The damping, from 10 to 200. A larger one converges to the goal faster.
    """

    __slots__ = ("_arguments", "_native")

    def __init__(self, n_basis: int, duration: float, alpha: float = DEFAULT_ALPHA) -> None:
        self._arguments = (n_basis, duration, alpha)
        self._native = _kinema.ProDMPBasis(n_basis, duration, alpha)

    def compute_forcing(self, times: ArrayLike) -> Floats:
        """(time, n_basis): the forcing functions."""
        return self._native.compute_forcing(times)

    def compute_basis_matrix(
        self, times: ArrayLike, derivative: StateDerivative = "position"
    ) -> Floats:
        """(time, n_basis + 1): the response to each weight, from rest at 0. The goal's is last."""
        return self._native.compute_basis_matrix(times, derivative)

    def compute_motion(
        self,
        weights: ArrayLike,
        times: ArrayLike,
        initial_position: ArrayLike,
        initial_velocity: ArrayLike | None = None,
        *,
        initial_time: float = 0.0,
        derivative: StateDerivative = "position",
    ) -> Floats:
        """(time, dimension), for `weights` as (dimension, n_basis + 1) with the goal last.

        The default `initial_velocity` is zero. Times before `initial_time` are clamped to it.
        """
        velocity = () if initial_velocity is None else initial_velocity
        return self._native.compute_motion(
            weights, times, initial_position, velocity, initial_time, derivative
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return "ProDMPBasis(n_basis={}, duration={}, alpha={})".format(*self._arguments)
