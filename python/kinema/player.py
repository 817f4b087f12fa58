"""Playing a ProMP or a DMP in a control loop."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, NoReturn, cast

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema.controller import Gains, LinearSystem
from kinema.dmp import DMP
from kinema.errors import InvalidInput
from kinema.limits import Limits, unpack_limits
from kinema.model import Primitive, Target
from kinema.obstacles import Obstacles, to_obstacle_pairs
from kinema.promp import ProMP, ViaPoint


class MotionState(NamedTuple):
    """The position, velocity and acceleration at one time."""

    position: Floats
    velocity: Floats
    acceleration: Floats


class Refused(InvalidInput):
    """A player rejected a request, and its plan is unchanged.

    `reason` is "invalid", "in_the_past", "beyond_the_end", "too_close", "too_many", "mismatch",
    "outside_limits" or "collision".
    """

    reason: str


# `MotionState._make` without its Python frame, which takes as long as a step.
_make_state = cast(Callable[[Iterable[Floats]], MotionState], partial(tuple.__new__, MotionState))


class _BasePlayer:
    __slots__ = ("_native",)
    _native: _kinema.Player | _kinema.DMPPlayer | _kinema.ChunkPlayer

    @property
    def state(self) -> MotionState:
        """The state after the last step, or the initial state."""
        return _make_state(self._native.state())

    @property
    def time(self) -> float:
        """Seconds on the player's clock. A model's waits while the player travels to its path."""
        return self._native.time()

    @property
    def finished(self) -> bool:
        """Whether the model or the last action has ended, at rest. False for a cyclic model.

        The response to a DMP's coupling may persist.
        """
        return self._native.finished()

    def _raise_refusal(self, status: _kinema.Replan, cause: str, request: str) -> NoReturn:
        error = Refused(f"{request} was refused at {self.time:.6g} s: {cause}")
        error.reason = status.name
        raise error


class _ModelPlayer(_BasePlayer):
    __slots__ = ("_model",)
    _model: Primitive
    _native: _kinema.Player | _kinema.DMPPlayer

    def reset_state(self, position: Target, velocity: Target | None = None) -> None:
        """Continue from a measured state, which becomes the command. By default it is at rest.

        After a `Refused` for a "collision", a `Player` brakes from that state and holds, until
        `reset_state` or `switch_to` is accepted.
        """
        dense = self._model._to_dense
        self._check_status(self._native.reset_state(dense(position), dense(velocity)), "the state")

    def _check_status(self, status: _kinema.Replan, request: str) -> None:
        if status is not _kinema.Replan.accepted:
            self._raise_refusal(status, self._native.explain(status), request)


class Player(_ModelPlayer):
    """Plays a ProMP's mean. No sequence of calls gives commands that exceed the limits.

    A request is met, if necessary at a lower speed or with a detour around the model's obstacles,
    or raises `Refused`. Times, and the velocities of via-points, are on the model's clock, whose
    rate is `speed`.

    Args:
        model: The ProMP.
        period: The time step, in seconds.
        limits: The robot's limits. Where one is absent, the model's stored limit applies, or else a
            generous bound from its path.
        initial_position: Where the robot is at rest. By default, at the model's start.
        start_time: The initial time on the model's clock.
        ramp: Seconds to change speed and to settle after the end, if the limits allow.
        system: The system that `gains` controls; by default a double integrator.
        spare_acceleration: The maximum acceleration that a goal in the last 15% of the motion may
            add: one number, or one for each coordinate.
    """

    __slots__ = ()
    _model: ProMP
    _native: _kinema.Player

    def __init__(
        self,
        model: ProMP,
        period: float = 1e-3,
        *,
        limits: Limits | None = None,
        initial_position: Target | None = None,
        start_time: float = 0.0,
        ramp: float = 0.2,
        system: LinearSystem | None = None,
        spare_acceleration: ArrayLike | None = None,
    ) -> None:
        self._model = model
        self._native = _kinema.Player(
            model._native,
            period,
            start_time,
            ramp,
            LinearSystem(*system or ()),
            spare_acceleration,
            unpack_limits(Limits() if limits is None else limits, model),
            model._to_dense(initial_position),
        )

    def step(self, elapsed: float | None = None) -> MotionState:
        """Advance by one period, or by `elapsed` seconds. After the end, come to rest there."""
        if elapsed is None:
            return _make_state(self._native.step())
        if not 0 <= elapsed < math.inf:
            raise InvalidInput(f"elapsed must be finite and >= 0, got {elapsed}")
        return _make_state(self._native.step(elapsed))

    @property
    def coordinates(self) -> MotionState:
        """The state that the gains apply to, in which a quaternion has three coordinates."""
        return _make_state(self._native.coordinates())

    def gains(self) -> Gains:
        """The model's feedback controller, about the current plan."""
        return Gains(*self._native.gains())

    @property
    def speed(self) -> float:
        """The current rate of the model's clock."""
        return self._native.speed()

    def add_via_point(
        self,
        time: float | ViaPoint,
        position: Target | None = None,
        velocity: Target | None = None,
        position_variance: ArrayLike | None = None,
        velocity_variance: ArrayLike | None = None,
    ) -> None:
        """Pass through a via-point, given as a `ViaPoint` or as for `ProMP.condition`.

        The motion changes only near it. The goal, the events and pending via-points are kept,
        except their values for the same time and coordinate.
        """
        if isinstance(time, ViaPoint):
            return self.add_via_point(*time)
        dense = self._model._to_dense
        fields = (dense(position), dense(velocity), position_variance, velocity_variance)
        self._check_status(self._native.add_via_point(time, fields), f"the via-point at {time} s")

    def set_goal(self, position: Target) -> None:
        """Set the final position. The motion changes after its last event or via-point."""
        self._check_status(self._native.set_goal(self._model._to_dense(position)), "the goal")

    def set_speed(self, factor: float) -> None:
        """Ramp the model's clock to the rate `factor`, in [0, 100], as far as the limits allow.

        0 brakes along the path.
        """
        self._check_status(self._native.set_speed(factor), f"the speed {factor}")

    def plan(self) -> ProMP:
        """The plan on the model's clock, conditioned on the state and the pending via-points."""
        return ProMP(self._native.plan(), self._model.summary)

    def follow(self, plan: ProMP) -> None:
        """Adopt the mean and obstacles of a model derived from `plan()`, and join it smoothly."""
        self._check_status(self._native.follow(plan._native), "the plan")

    def switch_to(self, prepared: "Player") -> None:
        """Continue with the model, time, via-points and options of another player.

        It travels to the start of a stroke that has not begun. The state and speed stay this
        player's, and the limits of both apply. `prepared` receives the previous model.
        """
        self._check_status(self._native.switch_to(prepared._native), "the other player")
        self._model, prepared._model = prepared._model, self._model


class DMPPlayer(_ModelPlayer):
    """Plays a DMP. No sequence of calls or couplings gives commands that exceed the limits.

    `period`, `limits` and `initial_position` are as for `Player`.
    """

    __slots__ = ("_period",)
    _model: DMP
    _native: _kinema.DMPPlayer

    def __init__(
        self,
        model: DMP,
        period: float = 1e-3,
        *,
        limits: Limits | None = None,
        initial_position: Target | None = None,
    ) -> None:
        if not isinstance(model, DMP):
            raise InvalidInput(f"model must be a DMP, got {model!r}")
        self._model, self._period = model, period
        bounds = unpack_limits(Limits() if limits is None else limits, model)
        self._native = _kinema.DMPPlayer(
            model._native, period, bounds, model._to_dense(initial_position)
        )

    def step(
        self,
        dt: float | None = None,
        coupling: ArrayLike | None = None,
        *,
        obstacles: Obstacles = (),
    ) -> MotionState:
        """Advance by one period, or by `dt` seconds.

        Args:
            coupling: An acceleration that is constant over the step: a number for each column
                outside quaternions, then three for each quaternion.
            obstacles: Their avoidance terms are added to `coupling`. They may move between steps.
                With limits, the command also keeps the room to stop before each.
        """
        seconds = self._period if dt is None else dt
        return _make_state(self._native.step(seconds, coupling, to_obstacle_pairs(obstacles)))

    def set_goal(self, goal: Target) -> None:
        """Reach `goal` at the stroke's end, or a quarter of the duration from now if later."""
        status = self._native.set_goal(self._model._to_dense(goal))
        if status is _kinema.Replan.invalid:
            self._model.with_goal(goal)  # Its error names the cause.
        self._check_status(status, "the goal")

    def set_speed(self, speed: float) -> None:
        """Ramp the rate of the model's clock to `speed`, as far as the limits allow; 0 pauses."""
        self._native.set_speed(speed)

    def set_duration(self, seconds: float) -> None:
        """Set the speed at which the whole stroke, or one cycle, takes `seconds`."""
        self._native.set_duration(seconds)

    @property
    def position(self) -> Floats:
        """(dimension,)"""
        return self._native.position()

    @property
    def velocity(self) -> Floats:
        """(dimension,)"""
        return self._native.velocity()

    @property
    def acceleration(self) -> Floats:
        """(dimension,)"""
        return self._native.acceleration()
