"""Extracts the values of ROS messages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from kinema.errors import InvalidInput

JOINT_STATE = "sensor_msgs/msg/JointState"
JOINT_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
POSE_STAMPED = "geometry_msgs/msg/PoseStamped"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
TRANSFORM_STAMPED = "geometry_msgs/msg/TransformStamped"
_IMU = "sensor_msgs/msg/Imu"
_ODOMETRY = "nav_msgs/msg/Odometry"


class Stream(NamedTuple):
    """Samples in the order of their arrival. Both clocks are in nanoseconds."""

    stamps: Any
    arrival_times: Any
    names: list[str]
    values: Any  # (sample, column)


def _list_components(prefix: str, path: str, axes: str = "xyz") -> dict[str, str]:
    return {prefix + axis: f"{path}.{axis}" for axis in axes}


def _list_pose_components(position: str, orientation: str) -> dict[str, str]:
    return _list_components("", position) | _list_components("q", orientation, "xyzw")


def _list_twist_components(path: str) -> dict[str, str]:
    return _list_components("v", f"{path}.linear") | _list_components("w", f"{path}.angular")


# For each type with a fixed layout, the attribute that each column holds.
_COVARIANCE_POSE = _list_pose_components("pose.pose.position", "pose.pose.orientation")
_LAYOUTS = {
    POSE_STAMPED: _list_pose_components("pose.position", "pose.orientation"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _COVARIANCE_POSE,
    _ODOMETRY: _COVARIANCE_POSE,
    TRANSFORM_STAMPED: _list_pose_components("transform.translation", "transform.rotation"),
    _IMU: _list_components("q", "orientation", "xyzw")
    | _list_components("w", "angular_velocity")
    | _list_components("a", "linear_acceleration"),
    "geometry_msgs/msg/PointStamped": _list_components("", "point"),
    "geometry_msgs/msg/TwistStamped": _list_twist_components("twist"),
    "geometry_msgs/msg/WrenchStamped": _list_components("f", "wrench.force")
    | _list_components("m", "wrench.torque"),
}
SUPPORTED_TYPES = (JOINT_STATE, JOINT_TRAJECTORY, TF_MESSAGE, *_LAYOUTS)

# The attribute of a JointState or of a trajectory's point, for each suffix of a joint's name.
_STATE_FIELDS = {"": "position", ".velocity": "velocity", ".effort": "effort"}
_POINT_FIELDS = {
    "": "positions",
    ".velocity": "velocities",
    ".acceleration": "accelerations",
    ".effort": "effort",
}


def _to_nanoseconds(messages: Sequence[Any], path: str = "header.stamp") -> Any:
    return np.array([time.sec * 10**9 + time.nanosec for time in map(attrgetter(path), messages)])


def _choose_stamps(stamps: Any, arrival_times: Any) -> Any:
    """Return `stamps`, or `arrival_times` if those are unset."""
    # A timestamp of 0 is unset, unless it is the start of a simulation's clock.
    is_constant = np.ptp(stamps) == 0 and (len(stamps) > 1 or stamps[0] == 0)
    is_set = not is_constant and (stamps.all() or stamps[stamps != 0].min() < 10**9)
    return stamps if is_set else arrival_times


def extract_fixed_layout(
    messages: Sequence[Any], arrival_times: Any, source_name: str, *, all_fields: bool
) -> Stream:
    message_type = messages[0].__msgtype__
    for path in "header.frame_id", "child_frame_id":
        has_frame = hasattr(messages[0], path.partition(".")[0])
        if has_frame and len(frames := set(map(attrgetter(path), messages))) > 1:
            listing = ", ".join(sorted(frames))
            raise InvalidInput(f"{source_name}: the messages are in different frames: {listing}")
    layout = _LAYOUTS[message_type]
    if message_type == _ODOMETRY and all_fields:
        layout = layout | _list_twist_components("twist.twist")
    names, values = list(layout), np.array([*map(attrgetter(*layout.values()), messages)], float)
    # By the message's definition, a covariance of -1 means that there is no orientation.
    if message_type == _IMU and (
        messages[0].orientation_covariance[0] == -1 or not values[:, :4].any()
    ):
        names, values = names[4:], values[:, 4:]
    stamps = _choose_stamps(_to_nanoseconds(messages), arrival_times)
    return Stream(stamps, arrival_times, names, values)


def _extract_joints(
    samples: Sequence[Any], joint_names: Sequence[Any], fields: dict[str, str], source_name: str
) -> Iterator[tuple[Any, list[str], Any]]:
    """Yield the rows, names and values of each set of joints, which stands for a publisher."""
    layouts = defaultdict(list)
    sizes = zip(
        *(map(len, map(attrgetter(field), samples)) for field in fields.values()), strict=True
    )
    for row, (size, names) in enumerate(zip(sizes, joint_names, strict=True)):
        layouts[size, tuple(names)].append(row)
    if len({max(size) for size, names in layouts if not names} - {0}) > 1:
        raise InvalidInput(f"{source_name}: the messages have no joint names and differ in length")
    publishers: dict[frozenset[str], list[Any]] = defaultdict(list)
    for (size, given_names), rows in layouts.items():
        names = given_names or tuple(f"joint{index}" for index in range(max(size)))
        for (suffix, field), count in zip(fields.items(), size, strict=True):
            if count == 0:
                continue
            if not count == len(names) == len(set(names)):
                raise InvalidInput(
                    f"{source_name}: a message has {count} of {field} for joints {list(names)}"
                )
            values = np.array([getattr(samples[row], field) for row in rows])
            publishers[frozenset(names)].append((rows, [name + suffix for name in names], values))
    if not publishers:
        raise InvalidInput(f"{source_name}: the messages hold no {' or '.join(fields.values())}")
    yield from map(scatter_blocks, publishers.values())


def scatter_blocks(blocks: Sequence[tuple[Any, list[str], Any]]) -> tuple[Any, list[str], Any]:
    """Combine blocks of rows, names and values into one, with NaN where none has a value."""
    if len(blocks) == 1:
        return np.asarray(blocks[0][0]), *blocks[0][1:]
    all_rows = np.unique(np.concatenate([rows for rows, _, _ in blocks]))
    all_names = list(dict.fromkeys(name for _, names, _ in blocks for name in names))
    cells = np.full((len(all_rows), len(all_names)), np.nan)
    for rows, names, values in blocks:
        cells[np.ix_(all_rows.searchsorted(rows), list(map(all_names.index, names)))] = values
    return all_rows, all_names, cells


def _select_fields(fields: dict[str, str], *, all_fields: bool) -> dict[str, str]:
    return fields if all_fields else {"": fields[""]}


def extract_joint_states(
    messages: Sequence[Any], arrival_times: Any, source_name: str, *, all_fields: bool
) -> list[Stream]:
    """Return a stream for each set of joints."""
    stamps, joint_names = _to_nanoseconds(messages), [message.name for message in messages]
    fields = _select_fields(_STATE_FIELDS, all_fields=all_fields)
    return [
        Stream(_choose_stamps(stamps[rows], arrival_times[rows]), arrival_times[rows], *columns)
        for rows, *columns in _extract_joints(messages, joint_names, fields, source_name)
    ]


def extract_uniform_joint_states(
    first: Any, payloads: Sequence[bytes], arrival_times: Any, source_name: str, *, all_fields: bool
) -> list[Stream] | None:
    """As `extract_joint_states`, but without deserialising more than the `first` message.

    Return None unless the `payloads` differ only in their stamps and numbers.
    """
    if len(set(map(len, payloads))) > 1:
        return None
    rows = np.frombuffer(b"".join(payloads), np.uint8).reshape(len(payloads), -1)
    # In both ROS versions the stamp is bytes 4 to 12. Before it, ROS 1 has a sequence number.
    is_layout = np.arange(rows.shape[1]) >= (12 if hasattr(first.header, "seq") else 0)
    is_layout[4:12] = False
    origin = np.frombuffer(payloads[0], np.uint8).ctypes.data
    spans = {}
    for field in _STATE_FIELDS.values():
        if (array := getattr(first, field)).size > 0:
            # rosbags returns views of the payload, unless it has to swap their bytes.
            offset = array.ctypes.data - origin
            if not (12 <= offset < rows.shape[1] and array.dtype == np.dtype("<f8")):
                return None
            spans[field] = slice(offset, offset + array.nbytes)
            is_layout[spans[field]] = False
    if (rows[:, is_layout] != rows[0, is_layout]).any():
        return None
    fields = _select_fields(_STATE_FIELDS, all_fields=all_fields)
    [(_, names, _)] = _extract_joints([first], [first.name], fields, source_name)
    parts = [rows[:, spans[field]] for field in fields.values() if field in spans]
    values = np.concatenate(parts, axis=1).view("<f8")
    stamps = rows[:, 4:12].copy().view("<i4") @ np.array([10**9, 1])
    return [Stream(_choose_stamps(stamps, arrival_times), arrival_times, names, values)]


def extract_joint_trajectories(
    messages: Sequence[Any], arrival_times: Any, source_name: str, *, all_fields: bool
) -> list[list[Stream]]:
    """Return the streams of each motion, which is one message or all those of one point."""
    starts = _to_nanoseconds(messages)
    starts = np.where(starts == 0, arrival_times, starts)  # A stamp of 0 means "on arrival".
    counts = np.array([len(message.points) for message in messages])
    if not counts.any():
        raise InvalidInput(f"{source_name}: the trajectories have no points")
    fields = _select_fields(_POINT_FIELDS, all_fields=all_fields)
    single_points = np.flatnonzero(counts == 1)
    groups = [[index] for index in np.flatnonzero(counts > 1).tolist()]
    groups += [single_points.tolist()] * (len(single_points) > (1 if groups else 0))
    motions = []
    for indices in groups:
        points = [point for index in indices for point in messages[index].points]
        owners = np.repeat(indices, counts[indices])
        offsets = _to_nanoseconds(points, "time_from_start")
        stamps, arrivals = starts[owners] + offsets, arrival_times[owners] + offsets
        joint_names = [messages[index].joint_names for index in owners.tolist()]
        publishers = _extract_joints(points, joint_names, fields, source_name)
        motions.append([Stream(stamps[rows], arrivals[rows], *rest) for rows, *rest in publishers])
    return motions
