"""Puts the streams of a bag on one clock."""

import re
from collections.abc import Sequence

import numpy as np

from kinema._formats.ros_messages import Stream, scatter_blocks

# In nanoseconds. Transport delays or reorders a message by less than this.
_MAX_LATENCY = 250_000_000
_NON_POSITION = re.compile(r"[afmqvw][wxyz]|.*\.(velocity|acceleration|effort)")


def find_clock_jump(stream: Stream) -> int | None:
    """Return the index of the first message whose clock was reset or stepped, if there is one."""
    steps = np.diff(stream.stamps)
    if steps.size == 0:
        return None
    period = np.median(np.abs(steps))
    # A message that is only late is followed by later ones, which continue from before it.
    following = stream.stamps[np.minimum(np.arange(len(steps)) + 5, len(steps))]
    is_reset = (steps < -5 * period) & (following < stream.stamps[:-1])
    elapsed = np.maximum(np.diff(stream.arrival_times), period)
    is_jump = is_reset | (steps < -_MAX_LATENCY) | (steps > 10 * elapsed + 4 * _MAX_LATENCY)
    return int(is_jump.argmax()) + 1 if is_jump.any() else None


def find_interleaved_runs(stream: Stream) -> int | None:
    """Return the index of a message from which the positions zigzag between two curves, if any.

    A bag is read in the order of the recorder's clock. If that was reset too, the runs before and
    after the reset alternate, and the stamps show nothing. Two publishers of a joint do the same.
    """
    run_length = 10
    columns = [
        index for index, name in enumerate(stream.names) if not _NON_POSITION.fullmatch(name)
    ]
    positions = stream.values[:, columns]
    if not columns or len(positions) < run_length + 2:
        return None
    jumps = np.abs(positions[1:-1] - positions[:-2]).sum(axis=1)
    drifts = np.abs(positions[2:] - positions[:-2]).sum(axis=1)
    # An encoder at rest also alternates, but by a small part of the range.
    is_zigzag = (4 * drifts < jumps) & (20 * jumps > np.ptp(positions, axis=0).max())
    is_run = np.convolve(is_zigzag, np.ones(run_length, int), "valid") == run_length
    return int(is_run.argmax()) if is_run.any() and drifts[is_zigzag].any() else None


def are_disjoint_in_time(first: Stream, second: Stream) -> bool:
    """A single message is a constant, so it overlaps with everything."""
    return min(len(first.stamps), len(second.stamps)) > 1 and bool(
        first.stamps.min() > second.stamps.max() or second.stamps.min() > first.stamps.max()
    )


def measure_clock_offset(stream: Stream, reference: Stream) -> int:
    """Return by how much the clock of `stream` leads, or 0 if latency can explain it.

    The recorder's clock is common to both, and it may run at another speed than a simulation's.
    """
    origin = reference.arrival_times[0]
    if np.ptp(reference.arrival_times) == 0:
        return 0
    leads = reference.stamps - reference.arrival_times
    drift = np.interp(
        stream.arrival_times - origin, reference.arrival_times - origin, leads - leads[0]
    )
    offsets = stream.stamps - stream.arrival_times - leads[0] - drift.astype(np.int64)
    offset = int(np.sort(offsets)[len(offsets) // 2])  # The median, exact in 64 bits.
    return offset if abs(offset) > _MAX_LATENCY else 0


def merge_publishers(streams: Sequence[Stream]) -> Stream:
    """Return all the messages in the order of their stamps, with NaN for absent joints."""
    stamps = np.concatenate([stream.stamps for stream in streams])
    arrival_times = np.concatenate([stream.arrival_times for stream in streams])
    ends = np.cumsum([len(stream.stamps) for stream in streams])
    _, names, values = scatter_blocks(
        [
            (np.arange(end - len(stream.stamps), end), stream.names, stream.values)
            for end, stream in zip(ends, streams, strict=True)
        ]
    )
    order = np.lexsort((arrival_times, stamps))
    return Stream(stamps[order], arrival_times[order], names, values[order])


def resample(stream: Stream, reference: Stream) -> Stream:
    """Interpolate linearly at the stamps of `reference`.

    The first and last values are held for two sample periods, and beyond that the result is NaN.
    A single message is a constant.
    """
    times, targets = stream.stamps - reference.stamps[0], reference.stamps - reference.stamps[0]
    values = stream.values.copy()
    quaternion = [
        index for index, name in enumerate(stream.names) if name in ("qx", "qy", "qz", "qw")
    ]
    if len(quaternion) == 4:  # q and -q are the same rotation.
        is_flipped = np.sum(values[1:, quaternion] * values[:-1, quaternion], axis=1) < 0
        values[1:, quaternion] *= np.cumprod(np.where(is_flipped, -1, 1))[:, None]
    result = np.full((len(targets), len(stream.names)), np.nan)
    for index, column in enumerate(values.T):
        if (is_known := ~np.isnan(column)).any():
            known_times, known = times[is_known], column[is_known]
            result[:, index] = np.interp(targets, known_times, known)
            # Between the two sides of an angle's wrap, the earlier sample is held.
            previous = np.maximum(known_times.searchsorted(targets, "right") - 1, 0)
            is_wrap = np.abs(np.abs(np.diff(known, append=known[-1])) - 2 * np.pi) < 1
            np.copyto(result[:, index], known[previous], where=is_wrap[previous])
            margin = 2 * np.median(np.diff(known_times)) if len(known) > 1 else np.inf
            is_outside = (targets < known_times[0] - margin) | (targets > known_times[-1] + margin)
            result[is_outside, index] = np.nan
    if len(quaternion) == 4:
        result[:, quaternion] /= np.linalg.norm(result[:, quaternion], axis=1, keepdims=True)
    return reference._replace(names=stream.names, values=result)
