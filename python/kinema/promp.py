"""Probabilistic movement primitives."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any, Literal, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema._sources import Columns, list_columns
from kinema.errors import InvalidInput
from kinema.fit_summary import FitSummary, HeldOut, PriorSettings, to_glitches
from kinema.limits import LimitablePrimitive, Limits, unpack_limits
from kinema.model import Target, set_options
from kinema.obstacles import Obstacle, Obstacles, to_obstacle_pairs
from kinema.timing import Phase, PhaseLike, native_phase
from kinema.trajectory import Motion, Motions, Times, unpack_motion, unpack_motions

Derivative = Literal["position", "velocity", "acceleration", "jerk"]
RestEnds = Literal["none", "start", "end", "both"]

# The period of each column by its name or index, or texts of the form "COLUMNS:PERIOD".
Periods = Mapping[str, float] | Mapping[int, float] | Columns

_Self = TypeVar("_Self", bound="ProMP")
_DEFAULTS = _kinema.FitOptions()
_FLAG_NAMES = [name for name in dir(_DEFAULTS) if isinstance(getattr(_DEFAULTS, name), bool)]
_FLAG_NAMES += ["trim"]  # Its default is None.


def _list_declared_columns(columns: Columns | None) -> list[str]:
    """None selects detection, and an empty list declares that there is no such column."""
    return [] if columns is None else list_columns(columns) or ["none"]


def _to_optional_bound(value: float) -> float | None:
    return value if math.isfinite(value) else None


def make_fit_options(arguments: dict[str, Any]) -> _kinema.FitOptions:
    """Convert the `locals()` of a function that has some of the parameters of `ProMP.fit`."""
    columns = [arguments.get(name, ()) for name in ("quaternions", "degrees", "radians", "plain")]
    periods = arguments.get("periods", ())
    if isinstance(periods, Mapping):
        periods = [f"{column}:{period}" for column, period in periods.items()]
    columns += [arguments.get("rotation_vectors", ()), periods]
    flags = {name: bool(arguments[name]) for name in _FLAG_NAMES if arguments.get(name) is not None}
    converted = flags | {
        "rotations": _kinema.RotationOptions(*map(list_columns, columns)),
        "events": _kinema.EventOptions(
            _list_declared_columns(arguments.get("discrete")),
            _list_declared_columns(arguments.get("grippers")),
            bool(arguments.get("align_events", True)),
        ),
        "phase": native_phase(arguments.get("phase")),
    }
    for name in ("position_columns", "orientation_columns"):
        converted[name] = list_columns(arguments.get(name, ()))
    return set_options(_kinema.FitOptions(), arguments | converted)


class ViaPoint(NamedTuple):
    """A target state at one time. The fields are `ProMP.condition`'s arguments."""

    time: float
    position: Target | None = None
    velocity: Target | None = None
    position_variance: ArrayLike | None = None
    velocity_variance: ArrayLike | None = None


class Constraint(NamedTuple):
    """A scalar observation that a model is conditioned on.

    At `time`, the `derivative` of one coordinate equals `target`, up to noise of this `variance`.
    `coordinate` is a row of `ProMP.weight_mean`, and without quaternions equals the column.
    """

    time: float
    derivative: str
    coordinate: int
    target: float
    variance: float


class ProMP(LimitablePrimitive):
    """A probabilistic movement primitive: a Gaussian distribution over smooth motions.

    `ProMP.fit` or `kinema.load` makes one. Times are seconds from the motion's start, and one
    outside the motion is refused. Where `times` is one number, results have no time axis.
    `derivative` is "position", "velocity", "acceleration" or "jerk".
    """

    __slots__ = ()
    _native: _kinema.ProMP
    _summary: FitSummary | None

    @classmethod
    def fit(
        cls,
        demos: Motions,
        times: Times = None,
        n_basis: int | None = None,
        *,
        context: ArrayLike | None = None,
        frames: ArrayLike | None = None,
        position_columns: Columns = (),
        orientation_columns: Columns = (),
        average_routes: bool = _DEFAULTS.average_routes,
        with_velocities: bool = _DEFAULTS.with_velocities,
        remove_glitches: bool = _DEFAULTS.remove_glitches,
        trim: bool | None = None,
        align: bool = _DEFAULTS.align,
        quaternions: Columns = (),
        degrees: Columns = (),
        radians: Columns = (),
        plain: Columns = (),
        rotation_vectors: Columns = (),
        periods: Periods = (),
        discrete: Columns | None = None,
        grippers: Columns | None = None,
        align_events: bool = True,
        phase: PhaseLike | None = None,
        rest: RestEnds | None = None,
        cyclic: bool = _DEFAULTS.cyclic,
        rough_period: float | None = None,
        already_cut: bool = _DEFAULTS.already_cut,
        maximum_likelihood: bool = _DEFAULTS.maximum_likelihood,
        max_iterations: int = _DEFAULTS.max_iterations,
        tolerance: float = _DEFAULTS.tolerance,
    ) -> "ProMP":
        """Learn from demonstrations. The model lasts as long as they do on average.

        Args:
            demos: Trajectory objects or arrays, (time, dimension) or (time,), of any lengths; or
                one array (demonstration, time, dimension). NaN marks a missing value.
            times: Seconds: one array for all demonstrations, or one for each. Without them, a
                Trajectory has its own, and an array lasts one second.
            n_basis: Basis functions in each dimension. None chooses it from the demonstrations.
            context: (demonstration, value): a few numbers that each depended on, such as an
                object's position. `with_context` then gives the motions for new ones.
            frames: (demonstration, frame, 4, 4): the poses of the objects in each, as homogeneous
                matrices (3 x 3 in the plane). `with_frames` then gives the motions for new ones.
            position_columns: The x, y and, unless the motion is planar, z that `frames` transform.
                The default is the columns named so or, without names, the first ones.
            orientation_columns: Likewise a quaternion's w, x, y and z, a rotation vector, an angle
                about z, or "none".
            average_routes: Accept demonstrations that take different routes between the same
                ends. They are otherwise refused, as they need a `ProMPMixture`.
            with_velocities: The second half of the columns holds the first half's velocities.
            remove_glitches: Treat sensor spikes and sentinel values, such as -9999, as missing.
            trim: True removes the idle rows at both ends of each one, as `kinema.trim` does, and
                False keeps their timing. None equalises idle times that would distort the mean.
            align: Then align them in time, as `kinema.align` does.
            quaternions: The first of each one's four columns, with the order if known, as in
                "3:xyzw"; or only "wxyz" or "xyzw". Those not stated are recognised.
            degrees: Columns of angles that wrap every 360. Those seen to wrap are recognised.
            radians: Likewise, every 2 pi.
            plain: Columns never to take for rotations, or "*" for all.
            rotation_vectors: The first of each one's three columns. Those that near half a turn
                are recognised.
            periods: Columns that wrap at another period, as in {"servo": 4096}. Integer counts that
                are seen to wrap are recognised.
            discrete: The columns that hold a few levels, such as a binary gripper or a valve. None
                detects them. An empty list declares none, and disables the detection of `grippers`.
            grippers: Likewise, the analogue grippers. They stay continuous, and have events too.
            align_events: Warp each demonstration's time so that the events coincide.
            phase: A `Phase`, or a function from the fraction of the duration to the phase. The
                basis follows finer detail where the phase runs fast. None is the linear one.
            rest: The ends with zero velocity and acceleration. None infers each from the data.
            cyclic: Learn one cycle of a rhythmic motion, from recordings that `find_cycles` cuts.
            rough_period: For `find_cycles`.
            already_cut: Each demonstration is one cycle already, and all start at the same phase.
            maximum_likelihood: Leave out the prior. That needs more demonstrations than weights.
            max_iterations: Of expectation maximisation.
            tolerance: Stop when the log-likelihood changes by less than this for each value.
        """
        return cls._fit(_kinema.ProMP.fit, locals())

    @staticmethod
    def from_weights(
        weights: ArrayLike, duration: float, *, cyclic: bool = False, names: Sequence[str] = ()
    ) -> "ProMP":
        """A model without demonstrations, whose mean has these (dimension, basis function) weights.

        Its covariance is a smooth prior, with a standard deviation of about a tenth of each range.
        """
        return ProMP(_kinema.ProMP.from_weights(weights, duration, bool(cyclic), names))

    def add_demonstrations(
        self: _Self,
        demos: Motions,
        times: Times = None,
        *,
        context: ArrayLike | None = None,
        frames: ArrayLike | None = None,
    ) -> _Self:
        """A new model of the earlier demonstrations and these. It needs no earlier recording.

        It is `fit` with the same arguments, on the model's compressed copy of the earlier ones
        followed by these. Its `summary` describes the new demonstrations.

        Args:
            demos: As for `fit`. Named columns are matched to the model's.
            times: As for `fit`.
            context: A row for each new demonstration, if the model takes a context.
            frames: Those of each new demonstration, if the model takes frames.

        Raises:
            InvalidInput: The model was modified after learning, or its file is of an older format.
        """
        return self._fit(self._native.add_demonstrations, locals())

    @classmethod
    def _fit(cls: type[_Self], learn: Callable[..., Any], arguments: dict[str, Any]) -> _Self:
        motions = unpack_motions(arguments["demos"], arguments["times"], "demos")
        native, fields = learn(motions, make_fit_options(arguments))
        converged, likelihoods, prior, held_out = fields[:4]
        settings, score = prior and PriorSettings(*prior), held_out and HeldOut(*held_out)
        summary = FitSummary(
            converged,
            likelihoods,
            settings,
            score,
            fields[4],
            fields[5],
            fields[6],
            to_glitches(fields[7]),
            fields[8],
        )
        for index in summary.outliers:
            warnings.warn(
                f"demonstration {index} is far from the others and was used all the same; check "
                "its units, and remove it if it does not belong",
                stacklevel=3,
            )
        return cls(native, summary)

    def _derive(
        self: _Self,
        operation: Callable[[_kinema.ProMP], _kinema.ProMP],
        via_points: Sequence[tuple[Any, ...]] = (),
    ) -> _Self:
        """The result of `operation`, which imposes `via_points`. A mixture overrides this."""
        return type(self)(operation(self._native), self._summary)

    @property
    def summary(self) -> FitSummary | None:
        """How the fit behind this model went; None if it came from a file."""
        return self._summary

    @property
    def phase(self) -> Phase:
        """The phase as a function of time."""
        return Phase(self._native.phase())

    @property
    def rest(self) -> str:
        """The ends with zero velocity and acceleration: "none", "start", "end" or "both".

        A later via-point's velocity there replaces the zero.
        """
        return self._native.rest()

    @property
    def weight_mean(self) -> Floats:
        """(dimension, basis function). Quaternions come last, with three rows each."""
        return self._native.weight_mean()

    @property
    def weight_covariance(self) -> Floats:
        """The covariance of the weights, in the order of `weight_mean.ravel()`."""
        return self._native.weight_covariance()

    @property
    def position_noise(self) -> Floats:
        """The variance of the observation noise in each dimension."""
        return self._native.position_noise()

    @property
    def constraints(self) -> list[Constraint]:
        """What the model is conditioned on, in order: one for each value of each via-point."""
        return [Constraint(*row) for row in self._native.constraints()]

    def mean(self, times: ArrayLike, derivative: Derivative = "position") -> Floats:
        """The mean motion, as (time, dimension)."""
        return self._native.mean(times, derivative)

    def std(self, times: ArrayLike, derivative: Derivative = "position") -> Floats:
        """The standard deviation, as (time, dimension), including the observation noise."""
        return self._native.std(times, derivative)

    def covariance(self, time: float, derivative: Derivative = "position") -> Floats:
        """(dimension, dimension) at one time, including the observation noise."""
        return self._native.covariance(time, derivative)

    def sample(
        self,
        times: ArrayLike,
        n: int,
        seed: int = 0,
        derivative: Derivative = "position",
        *,
        limits: Limits | None = None,
    ) -> Floats:
        """`n` smooth motions, without observation noise, as (n, time, dimension).

        One seed gives the same motions at any times and for any derivative. Each is corrected
        to meet the model's `obstacles` and `limits`, which the argument overrides as in `within`.
        One that cannot be is first moved towards the mean.
        """
        if not 0 <= seed < 2**64:
            raise InvalidInput(f"the seed must be from 0 to 2**64 - 1, got {seed}")
        bounds = unpack_limits(Limits() if limits is None else limits, self)
        return self._native.sample(times, n, seed, derivative, bounds)

    def compute_basis_matrix(
        self, times: ArrayLike, derivative: Derivative = "position", *, strict: bool = True
    ) -> Floats:
        """(time, basis function): the matrix whose product with `weight_mean.T` is `mean`.

        Raises:
            InvalidInput: `strict` is true, and the model has a quaternion or a discrete column,
                which is not linear in the weights. With `strict=False`, the product gives the
                continuous coordinates of such a model.
        """
        return self._native.compute_basis_matrix(times, derivative, bool(strict))

    def with_weights(self, weights: ArrayLike) -> "ProMP":
        """A new model with this `weight_mean`, which may be flattened, and the same covariance.

        Discrete columns ignore their weights and keep their events. The targets of `constraints`
        move with the mean, and an end that is no longer at rest is removed from `rest`. The
        weights are then corrected to meet `obstacles` and `limits`. A mixture gives its most
        probable component.
        """
        return ProMP(self._native.with_weights(weights), self._summary)

    def angular_velocity(self, times: ArrayLike) -> Floats:
        """Of the mean motion, in rad/s about the fixed axes, as (time, 3 for each quaternion)."""
        return self._native.angular_velocity(times)

    def log_likelihood(self, demo: Motion, times: ArrayLike | None = None) -> float:
        """The log density of one whole demonstration, trimmed and aligned as in the model's fit."""
        return self._native.log_likelihood(unpack_motion(demo, times))

    def condition(
        self: _Self,
        time: float,
        position: Target | None = None,
        velocity: Target | None = None,
        position_variance: ArrayLike | None = None,
        velocity_variance: ArrayLike | None = None,
    ) -> _Self:
        """A new model, whose motions pass through a via-point.

        A via-point is evidence, and may move the whole motion. To command a robot, see `adapt`.

        Args:
            time: Seconds from the start.
            position: A value for each dimension, where NaN or None leaves it free; or a dict of
                values by the dimensions' names or numbers.
            velocity: Likewise.
            position_variance: One number or one for each dimension. Without it, the position is
                met exactly.
            velocity_variance: Likewise.

        Raises:
            InvalidInput: It contradicts an earlier via-point, or nearly does.
        """
        position, velocity = self._to_dense(position), self._to_dense(velocity)
        points = ((time, position, velocity, position_variance, velocity_variance),)
        return self._derive(lambda native: native.condition(points), points)

    def condition_on(self: _Self, via_points: Iterable[ViaPoint]) -> _Self:
        """A new model, whose motions pass through all the via-points."""
        points = self._unpack_via_points(via_points)
        return self._derive(lambda native: native.condition(points), points)

    def adapt(self, via_points: Iterable[ViaPoint]) -> "ProMP":
        """As `condition_on`, for a motion that a robot will execute; `kinema generate` does this.

        The mean keeps both ends and the positions at events, unless a via-point sets them. A new
        start changes only the beginning. Warns of a target far outside the demonstrations, and of a
        peak speed far above theirs.
        """
        native, messages = _kinema.adapt(self._native, self._unpack_via_points(via_points))
        for message in messages:
            warnings.warn(message, stacklevel=2)
        return ProMP(native, self._summary)

    def avoid_obstacles(self: _Self, obstacles: Obstacles) -> _Self:
        """A new model, whose mean is the most probable motion that clears the spheres at all times.

        The ends, exact via-points and events are kept. The spheres are added to `obstacles`. The
        motion touches them, so a radius must include the tool's size and the tracking error.

        Raises:
            InvalidInput: No detour is found. The message has the obstacle's index and a time.
        """
        pairs = to_obstacle_pairs(obstacles)
        return self._derive(lambda native: _kinema.avoid_obstacles(native, pairs))

    @property
    def obstacles(self) -> list[Obstacle]:
        """The spheres that the mean, the samples and the results of later operations clear."""
        return [Obstacle(*pair) for pair in _kinema.get_stored_obstacles(self._native)]

    def without_obstacles(self: _Self) -> _Self:
        """A new model with the same mean, including any detour, and no stored `obstacles`."""
        return type(self)(_kinema.without_obstacles(self._native), self._summary)

    @property
    def limits(self) -> Limits:
        """The limits that the mean, the samples and the results of later operations are within.

        `within` and `retime` set them. Each field is None or has a value for each column.
        """
        fields = _kinema.get_stored_limits(self._native)
        by_column = [tuple(map(_to_optional_bound, values)) or None for values in fields[:5]]
        angular = map(_to_optional_bound, fields[5:])
        return Limits._make([*by_column, *angular, None])

    def without_limits(self: _Self) -> _Self:
        """A new model with the same mean and no stored `limits`."""
        return type(self)(_kinema.without_limits(self._native), self._summary)

    def _unpack_via_points(self, via_points: Iterable[ViaPoint]) -> list[tuple[Any, ...]]:
        return [
            (point.time, self._to_dense(point.position), self._to_dense(point.velocity), *point[3:])
            for point in starmap(ViaPoint, via_points)
        ]

    @property
    def context_size(self) -> int:
        """How many numbers `with_context` takes; 0 if it does not apply."""
        return self._native.context_size()

    def with_context(self, context: ArrayLike) -> "ProMP":
        """A new model, for a new value of `fit`'s context. Call it before any `condition`.

        Raises:
            InvalidInput: It would move the mean by over five demonstrated ranges.
        """
        return ProMP(self._native.with_context(context), self._summary)

    @property
    def frame_count(self) -> int:
        """How many frames `with_frames` takes; 0 if it does not apply."""
        return self._native.frame_count()

    def with_frames(self, frames: ArrayLike) -> "ProMP":
        """A new model, for new values of `fit`'s frames. Call it before any via-point or limit.

        Args:
            frames: (frame, 4, 4), in the order and the unit of the demonstrated ones.
        """
        return ProMP(self._native.with_frames(frames), self._summary)

    def with_duration(self: _Self, seconds: float) -> _Self:
        """A new model with the same paths, scaled uniformly in time.

        If that exceeds the stored `limits`, the mean is corrected as by `within`, or refused.
        """
        return self._derive(lambda native: native.with_duration(seconds))

    def with_phase(self: _Self, phase: PhaseLike) -> _Self:
        """A new model with the same paths and duration, timed by another phase, as in `fit`."""
        shape = native_phase(phase)
        return self._derive(lambda native: native.with_phase(shape))

    def __repr__(self) -> str:
        timing = "; ".join([f"{self.duration:.6g} s", *self.rotations])
        return f"<ProMP: {self._describe_dimensions()}, {self.n_basis} basis functions, {timing}>"
