"""A robot's limits, for `within`, `shortest_duration`, `violations` and the players."""

import math
import os
import warnings
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from kinema import _kinema
from kinema._sources import FilePath
from kinema.errors import InvalidInput
from kinema.model import Model, Primitive, Target

_Self = TypeVar("_Self", bound="LimitablePrimitive")


class JointLimits(NamedTuple):
    """The limits of one joint, in the units of its column. None means unbounded.

    For the joint position q in radians or metres, the column holds `scale * (q - origin)`.
    """

    min_position: float | None = None
    max_position: float | None = None
    max_velocity: float | None = None
    max_acceleration: float | None = None
    max_jerk: float | None = None
    scale: float = 1.0
    origin: float = 0.0


class Limits(NamedTuple):
    """A robot's kinematic limits. Derivatives are bounded in magnitude.

    Each of the first five is None, one number for all columns outside quaternions, a value for each
    dimension, or a dict of values by the dimensions' names or numbers. Infinity leaves a dimension
    unbounded, and None or NaN leaves it to `joints`.

    Attributes:
        max_angular_velocity: Bounds the norm of each quaternion's angular velocity, in rad/s. The
            next two bound its derivatives.
        joints: Limits by joint name, as `read_limits` gives them. They are matched to a model's
            columns, and joints that the model lacks are ignored.
    """

    min_position: Target | None = None
    max_position: Target | None = None
    max_velocity: Target | None = None
    max_acceleration: Target | None = None
    max_jerk: Target | None = None
    max_angular_velocity: float | None = None
    max_angular_acceleration: float | None = None
    max_angular_jerk: float | None = None
    joints: Mapping[str, JointLimits] | None = None


class LimitViolation(NamedTuple):
    """The point at which a motion exceeds one bound by the most. `limit` is that bound, signed.

    For an angular limit, `dimension` is the quaternion's first column and `value` is a norm.
    """

    dimension: int
    derivative: str
    time: float
    value: float
    limit: float


def unpack_limits(limits: Limits, model: Model) -> tuple[Any, ...]:
    """The argument of the bindings' `to_limits`. `model` resolves the keys of dicts."""
    if not isinstance(limits, Limits):
        raise InvalidInput(f"limits must be a kinema.Limits, got {type(limits).__name__}")
    joints = [(name, *JointLimits(*bounds)) for name, bounds in (limits.joints or {}).items()]
    fields = (*map(model._to_dense, limits[:5]), *limits[5:8], joints)
    if joints and (names := _list_unbounded_columns(fields, model)):
        warnings.warn(
            f"the limits have no joint for the columns {names}, so they are unbounded; give "
            "max_velocity or another limit for them, which may be inf",
            stacklevel=3,
        )
    return fields


def _list_unbounded_columns(fields: tuple[Any, ...], model: Model) -> list[str]:
    """The names of the columns that neither a joint nor another of the `fields` applies to."""
    native = getattr(model, "_native", None)
    if not isinstance(native, (_kinema.ProMP, _kinema.ProMPMixture, _kinema.DMP)):
        return []
    columns = _kinema.list_unmatched_columns(native, fields)
    if len(columns) == model.dimension:  # That is an error, which the operation raises.
        return []
    is_unspecified = np.ones(model.dimension, bool)
    is_unspecified[list(native.discrete_columns())] = False  # They hold demonstrated levels.
    for values in fields[:5]:
        is_nan = np.isnan(np.asarray(values, float)).ravel()
        is_unspecified &= is_nan if is_nan.size == model.dimension else is_nan.all()
    return [model.names[column] for column in columns if is_unspecified[column]]


def read_limits(
    *paths: FilePath,
    joint_units: Literal["radians", "degrees", "lerobot", "lerobot-degrees"] = "radians",
) -> Limits:
    """Read the joints' limits from URDFs and MoveIt's `joint_limits.yaml`.

    A YAML file overrides a URDF. To override the files, set other fields of the result, as in
    `limits._replace(max_jerk=1000)`.

    Args:
        paths: The files.
        joint_units: The recordings' units, to which the limits are converted. "lerobot" is -100 to
            100 over each joint's range, and "lerobot-degrees" is degrees from its middle. In both,
            a gripper goes from 0 to 100.

    Raises:
        FileError: A file cannot be read.
        InvalidInput: Its content is invalid. The message has the line.
    """
    rows = _kinema.read_limits([os.fspath(path) for path in paths], str(joint_units))
    joints = {}
    for name, bounds, scale, origin in rows:
        finite_bounds = [None if math.isnan(bound) else bound for bound in bounds]
        joints[name] = JointLimits._make([*finite_bounds, scale, origin])
    return Limits(joints=joints)


class LimitablePrimitive(Primitive):
    """The operations with `Limits`, on a ProMP's mean or a DMP's rollout, in continuous time."""

    __slots__ = ()

    def violations(self, limits: Limits) -> list[LimitViolation]:
        """The largest violation of each bound that the motion exceeds; empty if there is none."""
        rows = _kinema.violations(self._native, unpack_limits(limits, self))
        return [LimitViolation(*row) for row in rows]

    def within(self: _Self, limits: Limits) -> _Self:
        """A new model, with a smooth and local correction to each column that violates a limit.

        It keeps the ends, rest at the ends, exact via-points and the positions at events. A ProMP
        stores the limits: they replace the stored bounds that they state, and leave the others.

        Raises:
            InvalidInput: The limits are infeasible, or nearly so. The message has a dimension, a
                time and any duration that would be sufficient.
        """
        return type(self)(_kinema.within(self._native, unpack_limits(limits, self)), self._summary)

    def retime(
        self: _Self, limits: Limits, *, reshape: bool = False, vary_pace: bool = False
    ) -> _Self:
        """A new model within the limits, in the shortest duration. Time is scaled uniformly.

        Args:
            limits: The position limits correct the path first, as in `within`.
            reshape: Also change the path, wherever `within` may.
            vary_pace: Follow the path at the time-optimal pace, from rest to rest, instead of a
                uniform one. It needs a ProMP that is not cyclic.
        """
        bounds = unpack_limits(limits, self)
        native = _kinema.retime(self._native, bounds, bool(reshape), bool(vary_pace))
        return type(self)(native, self._summary)

    def shortest_duration(
        self, limits: Limits, *, reshape: bool = False, vary_pace: bool = False
    ) -> float:
        """The duration of `retime`'s result, in seconds.

        Without `vary_pace`, `with_duration(seconds).within(limits)` is that result.
        """
        bounds = unpack_limits(limits, self)
        return _kinema.shortest_duration(self._native, bounds, bool(reshape), bool(vary_pace))
