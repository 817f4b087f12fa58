"""Classifying series by their developments."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinema import _kinema
from kinema._arrays import Floats, as_array
from kinema._labels import format_label, format_labels
from kinema.errors import InvalidInput
from kinema.model import SeriesModel, set_options
from kinema.trajectory import Motions, Times, unpack_motions

Labels = NDArray[np.str_]
ClassWeight = Mapping[Any, float] | str | None


class TrainingProgress(NamedTuple):
    """The state after a step of training.

    Attributes:
        step: Counted from 1. In the mode "trained", a step is an epoch.
        planned_steps: The last step, unless the held-out loss improves again.
        loss: The mean cross-entropy of an epoch's examples; None in the other modes.
    """

    step: int
    planned_steps: int
    loss: float | None


@dataclass(frozen=True)
class TrainingSummary:
    """Statistics of a training run.

    Attributes:
        mode: "random", "trained" or "signature".
        epochs: Including the fine-tuning epochs; 0 except in the mode "trained".
        best_epoch: The epoch with the lowest held-out loss.
        stopped_early: False if training reached `max_epochs`.
        held_out: The number of held-out series; all of them for leave-one-out.
        held_out_accuracy: The weighted accuracy on those series; None if there were none.
    """

    mode: str
    epochs: int
    best_epoch: int
    stopped_early: bool
    held_out: int
    held_out_accuracy: float | None


@dataclass(frozen=True, eq=False)
class Classification:
    """A classifier's predictions for some series.

    Attributes:
        labels: The most probable class of each series.
        probabilities: (series, class), in the order of `Classifier.classes`.
        novelty: Each series' distance from the training series of its predicted class. Above 1,
            its probabilities are mixed with the uniform distribution.
    """

    labels: Labels
    probabilities: Floats
    novelty: Floats

    def accuracy(self, truth: Iterable[object]) -> float:
        """The fraction of `labels` that equal `truth`, of any type, where that is not missing."""
        return _kinema.accuracy(self.labels, format_labels(truth))


class Classifier(SeriesModel):
    """A linear classifier on a series' developments, from `train_classifier` or `load`."""

    __slots__ = ()
    _native: _kinema.Classifier
    _summary: TrainingSummary | None

    @property
    def classes(self) -> list[str]:
        """The distinct labels of the training series, sorted."""
        return list(self._native.classes())

    @property
    def summary(self) -> TrainingSummary | None:
        """The training statistics; None if the classifier came from a file."""
        return self._summary

    def classify(
        self, series: Motions, times: Times = None, *, channels_first: bool | None = None
    ) -> Classification:
        """Classify series, given as to `train_classifier`.

        If the training series differed in duration, these need times too. It warns if their novelty
        is significantly higher than expected of series like the training set.
        """
        parts = self._unpack_series(series, times, channels_first)
        labels, probabilities, novelty, warning = self._native.classify(parts)
        if warning:
            warnings.warn(warning, stacklevel=2)
        return Classification(np.array(labels, dtype=str), probabilities, novelty)

    def compute_dimension_importance(
        self, series: Motions, times: Times = None, *, channels_first: bool | None = None
    ) -> Floats:
        """The permutation importance of each dimension, on series that cover the classes.

        It is the mean probability that moves to other classes when the dimension is taken from
        another of the series: 0 for a dimension that is ignored, and at most 1.
        """
        parts = self._unpack_series(series, times, channels_first)
        return _kinema.compute_dimension_importance(self._native, parts)

    def __repr__(self) -> str:
        return f"<Classifier: {len(self.classes)} classes, {self._describe_dimensions()}>"


def _list_class_weights(class_weight: ClassWeight) -> list[tuple[str, float]]:
    if isinstance(class_weight, Mapping):
        weights = as_array(list(class_weight.values()), np.float64, "class_weight's values")
        if weights.ndim == 1:
            return list(zip(map(format_label, class_weight), weights.tolist(), strict=True))
    elif class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return []
    raise InvalidInput(
        f'class_weight must be "balanced" or map labels to numbers, got {class_weight!r}'
    )


def train_classifier(
    series: Motions,
    labels: Iterable[object],
    times: Times = None,
    *,
    channels_first: bool | None = None,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    mode: str | None = None,
    channels: int | None = None,
    depth: int | None = None,
    group: str | None = None,
    matrix_size: int | None = None,
    learning_rate: float | None = None,
    held_out_share: float | None = None,
    patience: int | None = None,
    max_epochs: int | None = None,
    seed: int = 0,
    on_progress: Callable[[TrainingProgress], object] | None = None,
) -> Classifier:
    """Train a classifier on labelled series.

    Args:
        series: Trajectory objects or arrays, (time, dimension) or (time,), of any lengths; or one
            array (series, time, dimension). NaN marks a missing value.
        labels: The class of each series. Classes are text, and equal labels of any type, such
            as 1, 1.0 and True, are one class. A missing label is refused.
        times: Seconds: one array for all series, or one for each. Without them, a Trajectory has
            its own, and an array lasts one second.
        channels_first: Whether arrays are (channel, time), as in aeon and sktime. With None, they
            are (time, dimension), and those that look transposed are refused.
        sample_weight: Each series' relative weight in the loss. Zero excludes the series.
        class_weight: A further factor by label, or "balanced" for equal totals in all classes.
        mode: "random" for random developments over sliding windows and a ridge regression;
            "trained" to train generators by Adam; "signature" for the baseline. With None, the
            options that are given (not None) imply the mode, and otherwise it is "random".
        channels: Developments per series. The default is 384 random or 16 trained.
        depth: The signature's depth. Implies mode="signature".
        group: The generators' matrix group (default "so"). This and the next five options imply
            mode="trained", even at their default values.
        matrix_size: The size of the group's matrices (default 6).
        learning_rate: Adam's step size (default 0.004).
        held_out_share: The fraction of each class used for early stopping (default 0.2).
        patience: Epochs without a lower held-out loss before stopping (default 10).
        max_epochs: The epoch limit before fine-tuning on all series (default 200).
        seed: Seeds the initial generators, the held-out split and the shuffling.
        on_progress: Called after each step. It may raise to cancel the training.
    """
    options = set_options(_kinema.TrainingOptions(), locals())
    class_weights = _list_class_weights(class_weight)
    options.balance_classes = class_weight == "balanced"
    report = (lambda *fields: on_progress(TrainingProgress(*fields))) if on_progress else None
    parts = unpack_motions(series, times, "series", channels_first=channels_first)
    native, summary = _kinema.train_classifier(
        parts, format_labels(labels), options, sample_weight, class_weights, report
    )
    return Classifier(native, TrainingSummary(*summary))
