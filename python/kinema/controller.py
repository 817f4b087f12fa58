"""The feedback controller under which a linear system reproduces a ProMP's distribution."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema.errors import InvalidInput
from kinema.promp import ProMP


class LinearSystem(NamedTuple):
    """y' = a y + b u + c, where y holds the positions and then the velocities.

    A field that is None defaults to that of a double integrator, whose input is the acceleration.
    """

    a: ArrayLike | None = None
    b: ArrayLike | None = None
    c: ArrayLike | None = None


class Gains(NamedTuple):
    """u = feedback @ y + feedforward + noise, with independent noise at each step."""

    feedback: Floats
    feedforward: Floats
    noise_covariance: Floats


class Controller:
    """Gains under which `system`, at a time step of `period`, has the model's mean and covariance.

    For a model with quaternions, the state is in the coordinates of its weights.
    """

    __slots__ = ("_native",)

    def __init__(
        self, model: ProMP, period: float = 1e-3, system: LinearSystem | None = None
    ) -> None:
        self._native = _kinema.Controller(model._native, period, LinearSystem(*system or ()))

    def gains(self, time: float) -> Gains:
        """The gains for the step that starts at `time`, which is clamped to the motion."""
        if not math.isfinite(time):
            raise InvalidInput(f"time must be finite, got {time}")
        return Gains(*self._native.gains(time))

    def state_mean(self, time: float) -> Floats:
        """The mean of the positions and then the velocities."""
        return self._native.state_mean(time)

    def state_covariance(self, time: float) -> Floats:
        """The covariance of the state, including the observation noise as in `ProMP.std`."""
        return self._native.state_covariance(time)
