"""Reading recordings and model files.

The readers log what they inferred or excluded to the logger "kinema", at level INFO. They warn
if they drop data: an incomplete last line, or a recording in a directory.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinema import _kinema
from kinema._arrays import Floats
from kinema._frames import is_frame
from kinema._sources import Columns, FilePath, call_reader
from kinema.classifier import Classifier
from kinema.dmp import DMP
from kinema.promp import ProMP
from kinema.promp_mixture import ProMPMixture
from kinema.regression import Encoder, Regressor
from kinema.skills import SkillLibrary
from kinema.trajectory import Trajectory

if TYPE_CHECKING:
    from pandas import DataFrame


class _ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Source: TypeAlias = "FilePath | DataFrame | _ArrowTable"
Topics: TypeAlias = str | Iterable[str]


class ColumnReport(NamedTuple):
    """How one column of a file was used.

    Attributes:
        name: Empty if the file has no header.
        role: "value", "time", or the reason for its exclusion: "text", "counter", ...
        missing: The number of missing cells.
    """

    name: str
    role: str
    missing: int


class Gap(NamedTuple):
    """An unusually long sampling interval, which starts at `time`."""

    time: float
    duration: float


@dataclass(frozen=True, eq=False)
class Recording:
    """A motion, and how its source was interpreted.

    Attributes:
        trajectory: The motion.
        source: The path, and the line, index or id if it holds several motions.
        format: A description of the file format.
        time_source: A description; empty if the motion has no time, and so lasts one second.
        columns: Every column of the file, used or not.
        label: The motion's class, if it has one.
        target: The regression target, if the file has one.
        rate: The sample rate in Hz, excluding the gaps.
        repeated_times: The number of samples with the same time as the previous one.
        missing_values: The number of NaN values.
        gaps: Sampling intervals of more than five times their upper quartile.
    """

    trajectory: Trajectory
    source: str
    format: str
    time_source: str
    columns: list[ColumnReport]
    label: str | None
    target: float | None
    rate: float
    repeated_times: int
    missing_values: int
    gaps: list[Gap]


def read(
    path: Source,
    columns: Columns | None = None,
    time: str | int | None = None,
    rate: float | None = None,
    topic: Topics | None = None,
    *,
    id: str | int | None = None,
    label: str | int | None = None,
    pivot: str | int | None = None,
    encoding: str | None = None,
) -> Trajectory:
    """Read one motion from a file in any supported format or from a frame, with time from 0.

    A recording with no time and no rate lasts one second.

    Args:
        path: The file, the directory of a ROS 2 bag, a pandas or polars frame, or an Arrow table.
        columns: Names, globs ("q_*"), zero-based indices and ranges ("2-4"), in output order.
        time: The time column's name or index, optionally with its unit ("t:ms"), or "none".
        rate: The sample rate in Hz. It spaces the rows uniformly, and overrides any time column.
        topic: A bag's topic, or several to join on the clock of the first.
        id: The columns that identify a long table's motions ("subject,trial"), "rows" if each row
            is one series, or "none".
        label: The column of a long table with each motion's class, or "none".
        pivot: The columns that name the joint or source of each row, or "none".
        encoding: The encoding of a text file, by its iconv name ("UTF-16"). The default is UTF-8.
    """
    return Trajectory._adopt(call_reader(_kinema.read, [path], locals()))


def read_demonstrations(
    paths: "Source | Iterable[Source]",
    columns: Columns | None = None,
    time: str | int | None = None,
    rate: float | None = None,
    topic: Topics | None = None,
    *,
    id: str | int | None = None,
    label: str | int | None = None,
    pivot: str | int | None = None,
    encoding: str | None = None,
) -> list[Trajectory]:
    """Read all the motions in files, directories, datasets and frames, with the options of `read`.

    Their columns are put in the order of the first.
    """
    sources: Any = [paths] if isinstance(paths, str | os.PathLike) or is_frame(paths) else paths
    motions = call_reader(_kinema.read_demonstrations, list(sources), locals())
    return [Trajectory._adopt(fields) for fields in motions]


def _to_label_array(labels: Iterable[str], targets: list[float]) -> NDArray[Any]:
    return np.array(targets) if targets else np.array(labels, dtype=str)


def read_labelled_trajectories(
    path: Source,
    columns: Columns | None = None,
    time: str | int | None = None,
    rate: float | None = None,
    topic: Topics | None = None,
    *,
    id: str | int | None = None,
    label: str | int | None = None,
    pivot: str | int | None = None,
    encoding: str | None = None,
) -> tuple[list[Trajectory], NDArray[Any]]:
    """Read series and their labels from .ts, .arff, a long table or a subdirectory for each class.

    The labels are text, or floats where the file holds regression targets.
    Any other input of `read_demonstrations` gives no labels. The options are those of `read`.
    """
    motions, labels, targets = call_reader(_kinema.read_labelled, [path], locals())
    trajectories = [Trajectory._adopt(fields) for fields in motions]
    return trajectories, _to_label_array(labels, targets)


def read_labelled(
    path: Source,
    columns: Columns | None = None,
    time: str | int | None = None,
    rate: float | None = None,
    topic: Topics | None = None,
    *,
    id: str | int | None = None,
    label: str | int | None = None,
    pivot: str | int | None = None,
    encoding: str | None = None,
) -> tuple[list[Floats], NDArray[Any]]:
    """As `read_labelled_trajectories`, but each series is a bare array (time, dimension).

    The times and the columns' names are dropped. Timed recordings give a warning: use
    `read_labelled_trajectories` for them, since arrays train another model than `kinema train`
    does, and a model that learned from durations refuses them.
    """
    series, labels, targets = call_reader(_kinema.read_values, [path], locals())
    return series, _to_label_array(labels, targets)


def inspect(
    path: Source,
    columns: Columns | None = None,
    time: str | int | None = None,
    rate: float | None = None,
    topic: Topics | None = None,
    *,
    id: str | int | None = None,
    label: str | int | None = None,
    pivot: str | int | None = None,
    encoding: str | None = None,
) -> list[Recording]:
    """Read each motion in a file or directory with its interpretation. See `read` for options."""
    recordings = call_reader(_kinema.inspect, [path], locals())
    for fields in recordings:
        fields["trajectory"] = Trajectory._adopt(fields["trajectory"])
        fields["columns"] = list(map(ColumnReport._make, fields["columns"]))
        fields["gaps"] = [Gap(*gap) for gap in fields["gaps"]]
    return [Recording(**fields) for fields in recordings]


def load(path: FilePath) -> Any:
    """Read a model that `save` or the command line wrote, of any kind."""
    native = _kinema.load(os.fspath(path))
    wrappers = (ProMP, ProMPMixture, DMP, Classifier, Regressor, Encoder, SkillLibrary)
    wrapper_by_name = {wrapper.__name__: wrapper for wrapper in wrappers}
    return wrapper_by_name[type(native).__name__](native)
