"""Dynamic movement primitives."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema._frames import is_table
from kinema._sources import Columns
from kinema.fit_summary import Glitch, to_glitches, warn_of_event_mismatches
from kinema.limits import LimitablePrimitive
from kinema.model import Target
from kinema.obstacles import Obstacles, to_obstacle_pairs
from kinema.promp import Derivative, Periods, make_fit_options
from kinema.timing import PhaseLike
from kinema.trajectory import Motions, Times, Trajectory, unpack_motion, unpack_motions


def _is_motion_batch(demo: Any) -> bool:
    if isinstance(demo, list | tuple) and demo:
        return isinstance(demo[0], Trajectory) or np.ndim(demo[0]) == 2
    return getattr(demo, "ndim", 0) == 3 or is_table(demo)


class DMP(LimitablePrimitive):
    """A dynamic movement primitive: a spring to a goal, driven along a learned shape.

    `DMP.fit` or `kinema.load` makes one. A stroke starts and ends at rest, and reaches its goal
    exactly at its duration. A cyclic one repeats about its goal.
    """

    __slots__ = ()
    _native: _kinema.DMP
    _summary: tuple[Glitch, ...] | None

    @classmethod
    def fit(
        cls,
        demo: Motions,
        times: Times = None,
        n_basis: int | None = None,
        *,
        cyclic: bool = False,
        rough_period: float | None = None,
        already_cut: bool = False,
        phase: PhaseLike | None = None,
        remove_glitches: bool = True,
        trim: bool | None = None,
        align: bool = False,
        quaternions: Columns = (),
        degrees: Columns = (),
        radians: Columns = (),
        plain: Columns = (),
        rotation_vectors: Columns = (),
        periods: Periods = (),
        discrete: Columns | None = None,
        grippers: Columns | None = None,
        align_events: bool = True,
        average_routes: bool = False,
    ) -> "DMP":
        """Learn from a demonstration. The options are those of `ProMP.fit`.

        Args:
            demo: A Trajectory or an array, (time, dimension) or (time,), in which NaN marks a
                missing value. Several Trajectory objects or 2-D arrays give their mean motion.
            times: Seconds. Without them, a Trajectory has its own and an array lasts one second.
        """
        options = make_fit_options(locals())
        is_batch = _is_motion_batch(demo)
        motions = unpack_motions(demo, times, "demo") if is_batch else [unpack_motion(demo, times)]
        native, glitches = _kinema.DMP.fit(motions, options)
        warn_of_event_mismatches(native.find_event_mismatches(motions))
        return cls(native, to_glitches(glitches))

    @property
    def glitches(self) -> tuple[Glitch, ...] | None:
        """The outliers that the fit excluded; None if the model was loaded from a file."""
        return self._summary

    @property
    def start(self) -> Floats:
        """The position at time 0."""
        return self._native.start()

    @property
    def goal(self) -> Floats:
        """The final position of a stroke, or the centre of a cycle."""
        return self._native.goal()

    def with_start(self, start: Target) -> "DMP":
        """A new model that starts at rest at `start`, which has the form of `with_goal`'s goal."""
        return DMP(self._native.with_start(self._to_dense(start)), self._summary)

    def with_goal(self, goal: Target) -> "DMP":
        """A new model with another goal. The shape is translated, and never scaled.

        Args:
            goal: A value for each dimension, where NaN or None keeps the current one; or a dict of
                values by the dimensions' names or indices.
        """
        return DMP(self._native.with_goal(self._to_dense(goal)), self._summary)

    def with_duration(self, seconds: float) -> "DMP":
        """A new model with the same path, scaled in time."""
        return DMP(self._native.with_duration(seconds), self._summary)

    def rollout(
        self, times: ArrayLike, derivative: Derivative = "position", *, obstacles: Obstacles = ()
    ) -> Floats:
        """(time, dimension) at any seconds from the start, or (dimension,) for one number.

        Raises:
            InvalidInput: A time is negative, or the motion collides with an obstacle.
        """
        return self._native.rollout(times, derivative, to_obstacle_pairs(obstacles))

    def __repr__(self) -> str:
        timing = f"{'cycles of ' * self.cyclic}{self.duration:.6g} s"
        return f"<DMP: {self._describe_dimensions()}, {self.n_basis} basis functions, {timing}>"
