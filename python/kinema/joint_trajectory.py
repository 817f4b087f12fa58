"""Motions as ROS 2 messages."""

import os
from typing import Any

from kinema import _kinema
from kinema._sources import Columns, FilePath, list_columns
from kinema.dmp import DMP
from kinema.errors import InvalidInput
from kinema.limits import Limits, unpack_limits
from kinema.promp import ProMP


def make_joint_trajectory(
    model: ProMP | DMP,
    path: FilePath | None = None,
    *,
    duration: float | None = None,
    rate: float = 100,
    joints: Columns = (),
    limits: Limits | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """A ProMP's mean or a DMP's rollout as the fields of a `trajectory_msgs/msg/JointTrajectory`.

    Args:
        model: Its columns must be named joints, and it must end at rest.
        path: A file to write the message to, as text that is both YAML and JSON.
        duration: Seconds, as for `with_duration`. A model that is not `is_timed` needs it.
        rate: Minimum points each second. More are added where quintic interpolation would deviate
            from the motion. The last point is at the model's duration.
        joints: The names of the controller's joints. By default all columns are written.
        limits: The robot's limits, which the motion is brought within. Their `joint_units` convert
            it to radians and metres.
        overwrite: Replace a file that this function did not write.

    Raises:
        InvalidInput: ros2_control's `joint_trajectory_controller` would reject the message.
    """
    if not isinstance(model, ProMP | DMP):
        raise InvalidInput(f"model must be a kinema.ProMP or DMP, got {type(model).__name__}")
    output = None if path is None else os.fspath(path)
    timed = model if duration is None else model.with_duration(duration)
    if limits is not None:
        timed = timed.within(limits)
    bounds = unpack_limits(limits or Limits(), model)
    names, points = _kinema.make_joint_trajectory(
        timed._native, rate, list_columns(joints), bounds, output, bool(overwrite)
    )
    header = {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""}
    return {"header": header, "joint_names": list(names), "points": points}
