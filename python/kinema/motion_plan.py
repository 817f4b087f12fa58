"""From a learned primitive to the motion that a robot executes."""

from collections.abc import Iterable
from numbers import Real
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema.errors import InvalidInput
from kinema.limits import Limits, LimitViolation, unpack_limits
from kinema.obstacles import Obstacles, to_obstacle_pairs
from kinema.promp import ProMP, ViaPoint
from kinema.timing import PhaseLike, native_phase


class MotionPlan(NamedTuple):
    """The result of `plan_motion`.

    Attributes:
        model: Its mean is the planned motion.
        corrected_violations: The limit violations that the plan removed by changing the path.
        warnings: The messages that `ProMP.adapt` would issue as warnings.
    """

    model: ProMP
    corrected_violations: list[LimitViolation]
    warnings: list[str]


def plan_motion(
    model: ProMP,
    via_points: Iterable[ViaPoint] = (),
    *,
    context: ArrayLike | None = None,
    frames: ArrayLike | None = None,
    duration: float | Literal["shortest"] | None = None,
    phase: PhaseLike | None = None,
    free_ends: bool = False,
    obstacles: Obstacles = (),
    limits: Limits | None = None,
    reshape: bool = False,
    vary_pace: bool = False,
) -> MotionPlan:
    """Apply the context, duration, phase, via-points, obstacles and limits, as `generate` does.

    Args:
        model: The learned primitive. A mixture gives the plan of its most probable component.
        via_points: Their times are within `duration`. With "shortest" they are within the model's
            own duration and are scaled with it, and their velocities must be zero.
        context: As for `ProMP.with_context`.
        frames: As for `ProMP.with_frames`.
        duration: Seconds, or "shortest" for the shortest that `limits` allow.
        phase: As for `ProMP.with_phase`.
        free_ends: Use `ProMP.condition_on` instead of `ProMP.adapt`.
        obstacles: As for `ProMP.avoid_obstacles`, in addition to the model's own.
        limits: As for `ProMP.within`.
        reshape: As for `ProMP.retime`.
        vary_pace: Likewise.

    Raises:
        InvalidInput: The request is invalid or infeasible.
    """
    if not isinstance(model, ProMP):
        raise InvalidInput(f"model must be a kinema.ProMP, got {type(model).__name__}")
    is_shortest = isinstance(duration, str) and duration == "shortest"
    if not (duration is None or is_shortest or isinstance(duration, Real)):
        raise InvalidInput(f"duration must be a number of seconds or 'shortest', got {duration!r}")
    native, violations, warnings = _kinema.plan_motion(
        model._native,
        context,
        frames,
        None if duration is None or is_shortest else float(duration),
        is_shortest,
        None if phase is None else native_phase(phase),
        model._unpack_via_points(via_points),
        bool(free_ends),
        unpack_limits(Limits() if limits is None else limits, model),
        bool(reshape),
        bool(vary_pace),
        to_obstacle_pairs(obstacles),
    )
    return MotionPlan(
        ProMP(native, model.summary), [LimitViolation(*row) for row in violations], list(warnings)
    )
