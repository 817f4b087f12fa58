"""The clock of a motion, and the cycles of a rhythmic one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema.errors import InvalidInput
from kinema.trajectory import Motions, Times, Trajectory, unpack_motions


class Phase:
    """How the phase z rises from 0 to 1 with s, the elapsed fraction of a motion's duration.

    `linear`, `exponential`, `through` or `from_function` makes one.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _kinema.Phase) -> None:
        self._native = native

    @classmethod
    def linear(cls) -> "Phase":
        """z = s"""
        return cls(_kinema.Phase())

    @classmethod
    def exponential(cls, decay: float = _kinema.Phase.default_decay) -> "Phase":
        """z = (1 - exp(-decay s)) / (1 - exp(-decay)). A negative decay speeds up."""
        return cls(_kinema.Phase.exponential(decay))

    @classmethod
    def through(cls, shares: ArrayLike, phases: ArrayLike) -> "Phase":
        """A curve through knots (s, z) that never falls and has a continuous acceleration.

        Both run from 0 to 1. Equal phases make a pause.
        """
        return cls(_kinema.Phase.through(shares, phases))

    @classmethod
    def from_function(cls, function: Callable[[float], float], knots: int = 257) -> "Phase":
        """The curve through evenly spaced samples of z = function(s)."""
        fractions = np.linspace(0, 1, knots)
        return cls.through(fractions, [function(fraction) for fraction in fractions.tolist()])

    def states(self, times: ArrayLike) -> Floats:
        """(time, 3): z and its two derivatives. Times are s, or seconds for `model.phase`."""
        return self._native.states_at(times)


PhaseLike = Phase | Callable[[float], float]


def native_phase(phase: PhaseLike | None) -> _kinema.Phase:
    """A phase for the bindings, where None is the linear one."""
    if phase is None:
        phase = Phase.linear()
    elif callable(phase):
        phase = Phase.from_function(phase)
    if not isinstance(phase, Phase):
        raise InvalidInput(f"the phase must be a kinema.Phase or a function, and is {phase!r}")
    return phase._native


class Cycles(NamedTuple):
    """Rhythmic recordings, cut into cycles.

    Attributes:
        period: The mean duration of a cycle, in seconds.
        cycles: Each on its recording's clock, and all starting at the same phase. A cut falls
            between samples, so the first and last rows hold its time and NaN.
        recordings: For each cycle, the index of its recording.
    """

    period: float
    cycles: list[Trajectory]
    recordings: list[int]


def find_cycles(
    recordings: Motions,
    times: Times = None,
    rough_period: float | None = None,
    *,
    remove_glitches: bool = True,
) -> Cycles:
    """Find the period of rhythmic recordings and cut them into cycles, whose lengths may vary.

    Idle intervals and those that do not match the mean cycle are excluded.

    Args:
        recordings: As the demonstrations of `ProMP.fit`.
        times: Likewise.
        rough_period: Seconds, accurate to 25%. It selects one period among several.
        remove_glitches: Keep glitches from affecting the boundaries. They remain in the result.

    Raises:
        InvalidInput: Nothing repeats in a recording.
    """
    parts = unpack_motions(recordings, times, "recordings")
    period, cycles, sources = _kinema.find_cycles(parts, rough_period, bool(remove_glitches))
    return Cycles(period, [Trajectory._adopt(cycle) for cycle in cycles], sources)
