"""Reads topics of a ROS 1 bag, a ROS 2 bag or an MCAP file, with rosbags."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from kinema._formats import ros_clocks, ros_messages
from kinema._formats.protocol import Block, Note, Reply, Request, Table, format_names
from kinema._formats.ros_messages import JOINT_STATE, POSE_STAMPED, TF_MESSAGE, Stream
from kinema.errors import InvalidInput

_ROS1_TF_MESSAGE = "tf/msg/tfMessage"  # It has the layout of TF_MESSAGE.


@cache
def _get_deserializer(*, is_ros1: bool) -> Callable[..., Any]:
    """Cached, because a typestore generates the code for each message type on first use."""
    if not is_ros1:
        return get_typestore(Stores.LATEST).deserialize_cdr
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))
    return store.deserialize_ros1


def _select_topics(types: dict[str, str], request: Request) -> list[str]:
    """Return the requested topics, as `TOPIC` or `TOPIC:FRAME`, or else the only candidate."""
    supported = [name for name in types if types[name] in ros_messages.SUPPORTED_TYPES]
    listing = ", ".join(f"{name} ({types[name]})" for name in supported or types) or "no messages"
    by_name = {name.strip("/"): name for name in supported}
    topics = []
    for topic in request.topics:
        name, colon, frame = topic.partition(":")
        if (match := by_name.get(name.strip("/"))) is None or (
            colon and types[match] != TF_MESSAGE
        ):
            raise InvalidInput(f"{request.source_name} has no motion on {topic}; it has {listing}")
        topics.append(match + colon + frame)
    candidates = (
        [name for name in supported if types[name] in (JOINT_STATE, POSE_STAMPED)]
        or [name for name in supported if types[name] != TF_MESSAGE]
        or [name for name in supported if not name.endswith("_static")]
    )
    if topics or len(candidates) == 1:
        return list(dict.fromkeys(topics or candidates))
    if candidates:
        raise InvalidInput(
            f"{request.source_name} has several motions; select one or more with "
            f"{request.spell('topic')}: {listing}"
        )
    raise InvalidInput(f"{request.source_name} has no joints, poses or the like; it has {listing}")


def _select_transforms(
    messages: Sequence[Any], arrival_times: Any, topic: str, request: Request
) -> tuple[list[Any], Any]:
    """Return the transforms of the child frame in `topic`, or of the only one."""
    children = defaultdict(list)
    for message, arrival_time in zip(messages, arrival_times, strict=True):
        for transform in message.transforms:
            children[transform.child_frame_id.strip("/")].append((transform, arrival_time))
    name, _, frame = topic.partition(":")
    matches = [child for child in children if frame.strip("/") in ("", child)]
    if len(matches) != 1:
        listing = format_names([f"{name}:{child}" for child in children]) or "it has none"
        raise InvalidInput(
            f"{request.source_name}: select a frame of {name} with "
            f"{request.spell('topic')}: {listing}"
        )
    transforms, times = zip(*children[matches[0]], strict=True)
    return list(transforms), np.array(times)


def _extract_motions(
    payloads: Sequence[bytes],
    deserialize: Callable[[bytes | memoryview], Any],
    arrival_times: Any,
    topic: str,
    request: Request,
) -> list[list[Stream]]:
    """Return a topic's motions, each as a stream for each publisher."""
    first = deserialize(memoryview(payloads[0]))  # Its arrays are then views of the payload.
    message_type = first.__msgtype__
    source_name, all_fields = f"{request.source_name}, {topic}", bool(request.value_columns)
    if message_type == JOINT_STATE and (
        streams := ros_messages.extract_uniform_joint_states(
            first, payloads, arrival_times, source_name, all_fields=all_fields
        )
    ):
        return [streams]
    messages = list(map(deserialize, payloads))
    if message_type == TF_MESSAGE:
        messages, arrival_times = _select_transforms(messages, arrival_times, topic, request)
    arguments = messages, arrival_times, source_name
    if message_type == ros_messages.JOINT_TRAJECTORY:
        return ros_messages.extract_joint_trajectories(*arguments, all_fields=all_fields)
    if message_type == JOINT_STATE:
        return [ros_messages.extract_joint_states(*arguments, all_fields=all_fields)]
    return [[ros_messages.extract_fixed_layout(*arguments, all_fields=all_fields)]]


def _read_topics(request: Request, notes: list[Note]) -> dict[str, list[list[Stream]]]:
    is_ros1 = request.path.suffix == ".bag" and not request.path.is_dir()
    deserialize = _get_deserializer(is_ros1=is_ros1)
    motions = {}
    with rosbag1.Reader(request.path) if is_ros1 else rosbag2.Reader(request.path) as reader:
        infos = {name: info for name, info in reader.topics.items() if info.msgcount > 0}
        types = {
            name: str(info.msgtype).replace(_ROS1_TF_MESSAGE, TF_MESSAGE)
            for name, info in infos.items()
        }
        topics = _select_topics(types, request)
        for topic in topics:
            name = topic.partition(":")[0]
            _, times, payloads = zip(*reader.messages(infos[name].connections), strict=True)
            decode = partial(deserialize, typename=types[name])
            motions[topic] = _extract_motions(payloads, decode, np.array(times), topic, request)
    others = [name for name in types if types[name] in ros_messages.SUPPORTED_TYPES]
    if not request.topics and (others := [name for name in others if name not in topics]):
        notes.append(
            Note(f"Topics left out (see {request.spell('topic')}): {format_names(others)}")
        )
    return motions


def _check_clock(stream: Stream, description: str, request: Request) -> None:
    if (index := ros_clocks.find_clock_jump(stream)) is not None:
        step = (stream.stamps[index] - stream.stamps[index - 1]) / 1e9
        raise InvalidInput(
            f"{description} has a clock that jumps by {step:.6g} s at message {index}, so it was "
            f"reset or is not one clock; split the bag, or set {request.spell('time')} to arrival"
        )
    if (index := ros_clocks.find_interleaved_runs(stream)) is not None:
        raise InvalidInput(
            f"{description} alternates between two motions from message {index}, so the clock was "
            "reset or two publishers use the same names; record them separately"
        )


def _align_clock(stream: Stream, reference: Stream, description: str, notes: list[Note]) -> Stream:
    if offset := ros_clocks.measure_clock_offset(stream, reference):
        stream = stream._replace(stamps=stream.stamps - offset)
        text = (
            f"{description} has a clock {offset / 1e9:+.6g} s from that of {reference.names[0]}; "
            "the arrival times were used to align them"
        )
        notes.append(Note(text, is_warning=True))
    return stream


def _synchronize(
    topics: dict[str, list[Stream]], request: Request, notes: list[Note]
) -> dict[str, Stream]:
    """Return each topic's messages, on the clock of the first topic's longest stream."""
    uses_arrival = "arrival" in request.key_columns
    reference = max(next(iter(topics.values())), key=lambda stream: len(stream.stamps))
    clock = reference._replace(stamps=reference.arrival_times) if uses_arrival else reference
    merged: dict[str, Stream] = {}
    for topic, publishers in topics.items():
        streams = []
        for stream in publishers:
            description = f"{request.source_name}: {topic} ({stream.names[0]})"
            if uses_arrival:
                stream = stream._replace(stamps=stream.arrival_times)
            else:
                _check_clock(stream, description, request)
            if not uses_arrival and stream is not reference:
                stream = _align_clock(stream, clock, description, notes)
            is_separate = merged or set(stream.names).isdisjoint(clock.names)
            if is_separate and ros_clocks.are_disjoint_in_time(stream, clock):
                raise InvalidInput(
                    f"{description} does not overlap in time with {clock.names[0]}, so their "
                    "clocks differ or they are separate motions"
                )
            streams.append(stream)
        merged[topic] = ros_clocks.merge_publishers(streams)
    return merged


def _join_topics(
    streams: dict[str, Stream], source_name: str, time_name: str, notes: list[Note]
) -> Table:
    """Resample every topic at the stamps of the first. The time is the last column."""
    reference = next(iter(streams.values()))
    name_counts = Counter(name for stream in streams.values() for name in stream.names)
    blocks = []
    for topic, stream in streams.items():
        if stream is not reference:
            stream = ros_clocks.resample(stream, reference)
            is_missing = np.isnan(stream.values)
            if count := is_missing[:, ~is_missing.all(axis=0)].any(axis=1).sum():
                text = (
                    f"{source_name}: {topic} starts later or ends earlier than "
                    f"{next(iter(streams))}, so it is missing in {count} of {len(is_missing)} rows"
                )
                notes.append(Note(text, is_warning=True))
        names = stream.names
        is_generic = names[0] in ("x", "qx", "vx", "wx", "fx")  # Joints have their own names.
        if len(streams) > 1 and (is_generic or any(name_counts[name] > 1 for name in names)):
            names = [f"{topic.rpartition(':')[2].strip('/')}.{name}" for name in names]
        blocks.append(Block(names, stream.values))
    time = Block([time_name], reference.stamps, "integers", unit="ns")
    return Table(source_name, "ROS bag", [*blocks, time])


def read_bag(request: Request) -> Iterator[Reply]:
    notes: list[Note] = []
    motions = _read_topics(request, notes)
    motion_count = max(map(len, motions.values()))
    if motion_count > 1 and len(motions) > 1:
        topic = max(motions, key=lambda name: len(motions[name]))
        raise InvalidInput(
            f"{request.source_name}: {topic} holds {motion_count} trajectories, so it cannot be "
            "joined with other topics"
        )
    time_name = "arrival" if "arrival" in request.key_columns else "time"
    for index in range(motion_count):
        streams = _synchronize({topic: motions[topic][index] for topic in motions}, request, notes)
        suffix = f", trajectory {index}" if motion_count > 1 else ""
        yield _join_topics(streams, request.source_name + suffix, time_name, notes)
    yield from notes
