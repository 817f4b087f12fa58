"""Labelling continuous recordings with a classifier that was trained on clips."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinema import _kinema
from kinema._arrays import as_array
from kinema.classifier import Classifier, Labels
from kinema.errors import InvalidInput
from kinema.model import set_options
from kinema.trajectory import Motion, unpack_motion


class LabelledInterval(NamedTuple):
    """A maximal run of samples with one label.

    Attributes:
        start: The time of the first sample, or its index in a recording without times.
        end: The next interval's `start`. The last interval ends with the recording.
        label: A class of the model, or `Segmentation.none_label`.
        first_sample: The index of the first sample.
        sample_count: 0 for a gap in the time stamps.
    """

    start: float
    end: float
    label: str
    first_sample: int
    sample_count: int


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The labels of a continuous recording.

    Attributes:
        intervals: In time order. They cover the recording.
        labels: The label of each sample.
        class_indices: For each sample, an index into `Classifier.classes`, or -1 for no class.
        none_label: The label for no class: "none", or "(none)" if a class has that name.
    """

    intervals: list[LabelledInterval]
    labels: Labels
    class_indices: NDArray[np.int64]
    none_label: str


def _list_labels(model: Classifier) -> Labels:
    """The classes and then the label for no class, which thus has the index -1."""
    if not isinstance(model, Classifier):
        raise InvalidInput(f"model must be a Classifier, got {type(model).__name__}")
    return np.array([*model.classes, _kinema.choose_none_label(model._native)], dtype=str)


def segment(
    model: Classifier,
    recording: Motion,
    times: ArrayLike | None = None,
    *,
    window: float | None = None,
    threshold: float = 1.0,
) -> Segmentation:
    """Label a continuous recording as intervals, with "none" for what matches no class.

    Args:
        model: A classifier that was trained on clips.
        recording: A Trajectory, a data frame, or an array (time, dimension) or (time,).
        times: Seconds, one for each sample. Without them, a Trajectory has its own, and an array
            is taken to have the sample rate of the training series.
        window: The sliding window's length in seconds, or in samples if there are no times. The
            default is the median length of the training series. A timed recording requires it if
            they had no times.
        threshold: The cost of "none". A higher value labels fewer samples as "none".
    """
    labels = _list_labels(model)
    options = set_options(_kinema.SegmentationOptions(), {"window": window, "threshold": threshold})
    intervals, class_indices = _kinema.segment(
        model._native, unpack_motion(recording, times), options
    )
    return Segmentation(
        [
            LabelledInterval(start, end, str(labels[index]), first, count)
            for start, end, index, first, count in intervals
        ],
        labels[class_indices],
        class_indices,
        str(labels[-1]),
    )


class Segmenter:
    """Labels samples as they arrive, in bounded memory. The arguments are those of `segment`.

    The concatenated results of `push` and `finish` equal `Segmentation.labels`.
    """

    __slots__ = ("_dimension", "_labels", "_native")

    def __init__(
        self, model: Classifier, *, window: float | None = None, threshold: float = 1.0
    ) -> None:
        self._labels = _list_labels(model)
        self._dimension = model.dimension
        options = set_options(_kinema.SegmentationOptions(), locals())
        self._native = _kinema.Segmenter(model._native, options)

    @property
    def none_label(self) -> str:
        """The label for no class: "none", or "(none)" if a class has that name."""
        return str(self._labels[-1])

    @property
    def current_label(self) -> str:
        """The provisional label of the latest window, which later samples may revise."""
        return str(self._labels[self._native.get_current_class()])

    def push(self, samples: ArrayLike, times: ArrayLike | None = None) -> Labels:
        """Append samples, and return the next labels that are final, about two windows behind.

        Args:
            samples: One sample (dimension,) or a block (time, dimension), with the columns in the
                model's order. For a model of one dimension, a 1-D array is a block.
            times: Seconds, one for each sample. Give them in every call or in none.
        """
        values: NDArray[Any] = as_array(samples, np.float64, "samples")
        if values.ndim < 2:
            is_block = self._dimension == 1 or values.size == 0
            values = values.reshape((-1, self._dimension) if is_block else (1, -1))
        return self._decode_labels(self._native.push(values, times))

    def finish(self) -> Labels:
        """Return the remaining labels. The next `push` starts a new recording."""
        return self._decode_labels(self._native.finish())

    def _decode_labels(self, class_indices: NDArray[np.int64]) -> Labels:
        return self._labels[class_indices]
