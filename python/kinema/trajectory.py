"""One recorded or generated motion."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kinema import _kinema
from kinema._arrays import Floats, as_array
from kinema._frames import is_frame, is_table
from kinema._layout import check_layout
from kinema._sources import FilePath, call_reader
from kinema.errors import InvalidInput, escape_control_characters

Times = ArrayLike | Sequence[ArrayLike] | None
# A motion as the bindings take it: times, values, names, is_timed.
MotionTuple = tuple[ArrayLike | None, ArrayLike, Sequence[str], bool]
_Fields = tuple[Floats, Floats, tuple[str, ...], bool]


class Trajectory:
    """A motion: values at times, and the names of its dimensions. It keeps its own copy of them.

    Args:
        times: Seconds, never decreasing. With None, the samples are spread over one second.
        values: (time, dimension), or (time,) for one dimension. NaN marks a missing value.
        names: One for each dimension, or none.
    """

    __slots__ = ("_parts", "_timed")
    _parts: tuple[Floats, Floats, tuple[str, ...]]
    _timed: bool

    def __init__(
        self, times: ArrayLike | None, values: ArrayLike, names: Iterable[str] = ()
    ) -> None:
        names = [names] if isinstance(names, str) else names
        fields = _kinema.validate_trajectory((times, values, names, times is not None))
        self._parts, self._timed = fields[:3], fields[3]

    @classmethod
    def _adopt(cls, fields: _Fields) -> "Trajectory":
        """Wrap arrays that the library returned, with no copy or check."""
        trajectory = cls.__new__(cls)
        trajectory._parts, trajectory._timed = fields[:3], fields[3]
        return trajectory

    @property
    def times(self) -> Floats:
        """Seconds, one for each sample."""
        return self._parts[0]

    @property
    def is_timed(self) -> bool:
        """False if the motion was made or read without times, so `times` is a placeholder."""
        return self._timed

    @property
    def values(self) -> Floats:
        """(time, dimension)"""
        return self._parts[1]

    @property
    def names(self) -> list[str]:
        """One for each dimension, or none."""
        return list(self._parts[2])

    @property
    def dimension(self) -> int:
        """The number of values in each sample."""
        return int(self.values.shape[1])

    @property
    def duration(self) -> float:
        """Seconds from the first sample to the last."""
        return float(self.times[-1] - self.times[0])

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write time and values as CSV, or as .tsv, .npy or .json if that is the extension.

        An untimed motion gets no time column. Without `overwrite`, it replaces only a file that
        this method wrote. A failure leaves any old file as it was.
        """
        _kinema.save_trajectory(unpack_motion(self), os.fspath(path), bool(overwrite))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: Any) -> Any:
        """A slice is that part of the motion, with its times. Other indices pick values."""
        if isinstance(index, slice):
            part = Trajectory(self.times[index], self.values[index], self.names)
            part._timed = self._timed
            return part
        return self.values[index]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Trajectory, self._parts, (None, {"_timed": self._timed})

    def __repr__(self) -> str:
        dimensions = describe_dimensions(self.dimension, self.names)
        return f"<Trajectory: {len(self)} samples, {dimensions}, {self.duration:.6g} s>"


Motion = Trajectory | ArrayLike
Motions = Motion | Iterable[Motion]


def describe_dimensions(count: int, names: Sequence[str]) -> str:
    """Such as "2 dimensions (x, y)"."""
    listed = names if len(names) <= 6 else [*names[:3], "...", names[-1]]
    listing = escape_control_characters(f" ({', '.join(listed)})" if names else "")
    return f"{count} dimension{'s' * (count != 1)}{listing}"


def _read_frame(frame: Any, *, timed: bool) -> list[MotionTuple]:
    """The motions of a frame, as the readers interpret it."""
    motions = call_reader(_kinema.read_motions, [frame], {} if timed else {"time": "none"})
    return list(motions)


def _reorder_columns(parts: MotionTuple, expected: Sequence[str]) -> MotionTuple:
    """The columns in the `expected` order. The library refuses those with other names."""
    times, values, names, is_timed = parts
    if tuple(names) == tuple(expected) or sorted(names) != sorted(expected):
        return parts
    columns = [names.index(name) for name in expected]
    return times, np.asarray(values)[:, columns], expected, is_timed


def unpack_motion(motion: Any, times: Any = None) -> MotionTuple:
    """A Trajectory, array or data frame for the bindings. `times` replaces any of its own."""
    if isinstance(motion, Trajectory):
        if times is None:
            return (*motion._parts, motion._timed)
        return times, motion.values, motion.names, True
    if is_table(motion):
        frame_motions = _read_frame(motion, timed=times is None)
        if len(frame_motions) != 1:
            raise InvalidInput(f"the frame holds {len(frame_motions)} motions, where one is needed")
        return frame_motions[0] if times is None else (times, *frame_motions[0][1:3], True)
    names = list(getattr(motion, "columns", ()))
    has_names = all(isinstance(name, str) for name in names)
    return times, motion, names if has_names else (), times is not None


def _is_bare_array(motion: Any) -> bool:
    return isinstance(motion, np.ndarray) or not (
        isinstance(motion, Trajectory) or is_frame(motion)
    )


def _apply_layout(
    motions: list[Any], times: Any, name: str, channels_first: bool | None, dimension: int | None
) -> list[Any]:
    """Arrays as (time, dimension). Trajectories, frames and matching times state their layout."""
    if channels_first is None:
        arrays = [motion for motion in motions if _is_bare_array(motion)]
        if arrays and (times[0] is None or np.shape(times[0]) != np.shape(motions[0])[:1]):
            check_layout(arrays, name, dimension)
    elif not isinstance(channels_first, bool | np.bool_):
        raise InvalidInput(f"channels_first must be True, False or None, got {channels_first!r}")
    elif channels_first:
        return [
            as_array(motion, np.float64, f"each of {name}").T if _is_bare_array(motion) else motion
            for motion in motions
        ]
    return motions


def unpack_motions(
    motions: Any,
    times: Any,
    name: str,
    *,
    channels_first: bool | None = False,
    dimension: int | None = None,
) -> list[MotionTuple]:
    """The same for several motions, with one array of times for all of them or one for each.

    `channels_first` says whether arrays are (channel, time). With None, those that look so are
    refused, judging by a model's `dimension` if it is given.
    """
    if isinstance(motions, Trajectory):
        motions = [motions]
    if is_table(motions):
        frame_motions = _read_frame(motions, timed=times is None)
        if times is None:
            return frame_motions
        motions = [Trajectory(*parts[:3]) for parts in frame_motions]
    if isinstance(motions, str | os.PathLike) or not isinstance(motions, Iterable):
        raise InvalidInput(f"{name} must hold arrays or Trajectory objects, and is {motions!r}")
    if getattr(motions, "ndim", 3) < 3 and getattr(motions, "dtype", None) != np.dtype(object):
        raise InvalidInput(
            f"{name} is one array with fewer than three axes, which is ambiguous: "
            "pass [array] if it is one motion, or list(array) if each row is one"
        )
    motions = list(motions)
    if times is not None and not isinstance(times, Iterable):
        raise InvalidInput(f"times must be an array or a list of arrays, and is {times!r}")
    if times is None or np.ndim(next(iter(times), 0)) == 0:
        times = [times] * len(motions)
    if len(times) != len(motions):
        raise InvalidInput(f"there are {len(motions)} motions but {len(times)} arrays of times")
    motions = _apply_layout(motions, times, name, channels_first, dimension)
    parts = [
        unpack_motion(motion, motion_times)
        for motion, motion_times in zip(motions, times, strict=True)
    ]
    return [
        _reorder_columns(fields, parts[0][2]) if is_frame(motion) else fields
        for motion, fields in zip(motions, parts, strict=True)
    ]
