"""Estimators that follow scikit-learn's conventions.

`X` is an array (series, time, dimension), an array (series, time) of series with one dimension, or
a list of arrays or `Trajectory` objects of any lengths. A frame with a MultiIndex (series, time)
has one sample per row. NaN marks a missing value. With `channels_first=True`, arrays are
(series, channel, time), as in aeon and sktime.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kinema import _kinema
from kinema._arrays import Floats, as_array
from kinema._labels import format_labels
from kinema.classifier import ClassWeight, train_classifier
from kinema.errors import InvalidInput
from kinema.model import SeriesModel, set_options
from kinema.regression import Encoder, Regressor
from kinema.trajectory import Motions, Trajectory, unpack_motions

RandomState = int | np.random.RandomState | None

EXPECTED_FAILED_CHECKS = dict.fromkeys(
    [
        "check_n_features_in_after_fitting",
        "check_classifiers_train",
        "check_transformer_general",
    ],
    "It expects an error for another number of columns, but a row is a series of any length.",
)
"""The checks that cannot apply to series, for `check_estimator`'s `expected_failed_checks`."""


def _has_multi_index(X: Any) -> bool:
    return getattr(getattr(X, "index", None), "nlevels", 1) > 1 and X.ndim == 2


def _to_series(X: Any, is_long_format: bool) -> Any:
    """In scikit-learn, a row of a table is a sample, so here it is a series of one dimension.

    If `is_long_format`, a frame with a MultiIndex is left to the library's reader instead.
    """
    if is_long_format and _has_multi_index(X):
        return X
    if isinstance(X, Iterator):
        return list(X)
    if not isinstance(X, Trajectory) and not hasattr(X, "ndim") and hasattr(X, "__array__"):
        X = np.asarray(X)
    is_list_of_series = getattr(X, "ndim", 3) == 1 and X.dtype == object
    if getattr(X, "ndim", 3) > 2 or is_list_of_series:
        return X
    if hasattr(X, "iloc"):
        X = X.to_numpy(float, na_value=np.nan)
    elif np.ma.isMaskedArray(X):
        X = as_array(X, np.float64, "X")
    return list(check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X"))


def _merge_duplicates(series: Any, targets: Sequence[Any], sample_weight: Any) -> Floats | None:
    """Move the weight of each repeated example to its first copy.

    A copy that stayed in the training set would leak into the cross-validation. So an integer
    weight equals repetition, as scikit-learn requires. Invalid weights are left to the library.
    """
    motions = unpack_motions(series, None, "X")
    weights = np.ones(len(motions))
    if sample_weight is not None:
        weights = as_array(sample_weight, np.float64, "sample_weight")
    if weights.shape != (len(motions),) or len(targets) != len(motions) or not (weights >= 0).all():
        return weights
    first_index_by_key: dict[object, int] = {}
    first_indices = []
    for index, ((times, values, names, _), target) in enumerate(zip(motions, targets, strict=True)):
        array = as_array(values, np.float64, f"series {index}")
        digest = blake2b(array.data)
        digest.update(b"" if times is None else np.asarray(times).tobytes())
        key = digest.digest(), array.shape, tuple(names), target
        first_indices.append(first_index_by_key.setdefault(key, index))
    return np.bincount(np.array(first_indices, int), weights, len(motions)).astype(float)


class _SeriesEstimator(BaseEstimator):
    _has_wide_multi_index = False  # Whether fit got a MultiIndex frame with one series per row.

    def __init__(
        self,
        mode: str | None = None,
        channels: int | None = None,
        depth: int | None = None,
        random_state: RandomState = None,
        *,
        channels_first: bool | None = None,
    ) -> None:
        self.mode = mode
        self.channels = channels
        self.depth = depth
        self.random_state = random_state
        self.channels_first = channels_first

    def _read_training_series(self, X: Any, y: Any) -> Any:
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise InvalidInput("fit requires y to be passed, but the target y is None")
        self._has_wide_multi_index = _has_multi_index(X) and (
            X.columns.dtype.kind in "iuf" if y is None else np.shape(y)[:1] == (len(X),)
        )
        series = _to_series(X, not self._has_wide_multi_index)
        shape: Sequence[int] = getattr(X, "shape", ())
        if len(shape) >= 2:
            self.n_features_in_ = shape[1]
        elif hasattr(self, "n_features_in_"):
            del self.n_features_in_
        return series

    def _read_series(self, X: Any) -> Any:
        model: SeriesModel = self.model_
        # A model of unnamed univariate series also takes a table with one series per row.
        has_series_rows = self._has_wide_multi_index or (
            _has_multi_index(X) and X.shape[1] > 1 and model.dimension == 1 and not model.names
        )
        return _to_series(X, not has_series_rows)

    def _make_options(self) -> dict[str, Any]:
        state = self.random_state
        seed = state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        return {
            "channels": self.channels,
            "depth": self.depth,
            "seed": int(seed),
            "channels_first": self.channels_first,
        }

    def _make_encoder_options(self) -> dict[str, Any]:
        if self.mode not in (None, "random", "signature"):
            raise InvalidInput(f"mode must be 'random' or 'signature', got {self.mode!r}")
        options = self._make_options()
        mode = set_options(_kinema.TrainingOptions(), {"mode": self.mode, **options}).resolve_mode()
        return {**options, "signature": mode == "signature"}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An estimator that was pickled before a parameter existed gets its default.
        super().__setstate__({**vars(type(self)()), **state})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


class DevelopmentClassifier(ClassifierMixin, _SeriesEstimator):
    """A time series classifier. The parameters are `kinema.train_classifier`'s.

    A parameter that is not None counts as given, and implies its mode even at its default value.

    Attributes:
        classes_: The distinct labels of positive weight, sorted, in their original type.
        model_: The `kinema.Classifier`, which the command line can use once saved.
    """

    def __init__(
        self,
        mode: str | None = None,
        channels: int | None = None,
        depth: int | None = None,
        group: str | None = None,
        matrix_size: int | None = None,
        learning_rate: float | None = None,
        max_epochs: int | None = None,
        random_state: RandomState = None,
        *,
        channels_first: bool | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        super().__init__(mode, channels, depth, random_state, channels_first=channels_first)
        self.group = group
        self.matrix_size = matrix_size
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.class_weight = class_weight

    def fit(
        self, X: Motions, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "DevelopmentClassifier":
        """Fit to series and their labels. An integer weight is equivalent to repetition."""
        series = self._read_training_series(X, y)
        labels = column_or_1d(y, warn=True)
        texts = _kinema.unify_labels(format_labels(y if np.ma.isMaskedArray(y) else labels))
        if labels.dtype == object and not all(isinstance(label, str) for label in labels):
            labels = np.array(labels.tolist())
        check_classification_targets(labels)
        self.model_ = train_classifier(
            series,
            texts,
            mode=self.mode,
            group=self.group,
            matrix_size=self.matrix_size,
            learning_rate=self.learning_rate,
            max_epochs=self.max_epochs,
            class_weight=self.class_weight,
            sample_weight=_merge_duplicates(series, texts, sample_weight),
            **self._make_options(),
        )
        # The library sorts classes as text, in which 10 comes before 2.
        classes = labels[[texts.index(text) for text in self.model_.classes]]
        self._columns = np.argsort(classes)
        self.classes_ = classes[self._columns]
        return self

    def predict_proba(self, X: Motions) -> Floats:
        """(series, class), in the order of `classes_`."""
        check_is_fitted(self)
        result = self.model_.classify(self._read_series(X), channels_first=self.channels_first)
        return result.probabilities[:, self._columns]

    def decision_function(self, X: Motions) -> Floats:
        """The logits (series, class), or for two classes the log-odds of `classes_[1]`."""
        logits: Floats = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))
        if logits.shape[1] == 2:
            return logits[:, 1] - logits[:, 0]
        logits -= logits.mean(axis=1, keepdims=True)
        return logits

    def predict(self, X: Motions) -> NDArray[Any]:
        """The most probable class of each series."""
        indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[indices])

    def score(self, X: Motions, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy. Equal labels of any type match, and missing labels are excluded."""
        predicted = np.array(format_labels(self.predict(X)))
        classes = format_labels(self.classes_)
        truth = np.array(_kinema.match_labels(format_labels(y), classes), str)
        if len(truth) != len(predicted):
            raise InvalidInput(f"there are {len(predicted)} series but {len(truth)} labels")
        weights = (truth != "") * np.asarray(1 if sample_weight is None else sample_weight)
        return float(accuracy_score(truth, predicted, sample_weight=weights))


class DevelopmentRegressor(RegressorMixin, _SeriesEstimator):
    """Predicts one or more targets from each series. `mode` is "random" or "signature".

    Attributes:
        model_: The `kinema.Regressor`.
    """

    def fit(
        self, X: Motions, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "DevelopmentRegressor":
        """Fit to targets (series,) or (series, output). An integer weight is like repetition."""
        series = self._read_training_series(X, y)
        targets = as_array(y, np.float64, "y")
        rows = [row.tobytes() for row in np.atleast_1d(targets)]
        if len(rows) == 1:
            raise InvalidInput("regression requires at least 2 series, but y has 1 sample")
        self.model_ = Regressor.fit(
            series,
            targets,
            sample_weight=_merge_duplicates(series, rows, sample_weight),
            **self._make_encoder_options(),
        )
        self._target_shape = targets.shape[1:]
        return self

    def predict(self, X: Motions) -> Floats:
        """Shaped as the targets were."""
        check_is_fitted(self)
        predicted = self.model_.predict(self._read_series(X), channels_first=self.channels_first)
        return predicted.reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class DevelopmentTransformer(TransformerMixin, _SeriesEstimator):
    """Maps each series to a feature vector. `mode` is "random" or "signature".

    The features differ in scale, so put a `StandardScaler` before a linear model.

    Attributes:
        model_: The `kinema.Encoder`.
    """

    def fit(self, X: Motions, y: object = None) -> "DevelopmentTransformer":
        """Scale the features to these series. `y` is ignored."""
        self.model_ = Encoder.fit(self._read_training_series(X, y), **self._make_encoder_options())
        return self

    def transform(self, X: Motions) -> Floats:
        """(series, feature)"""
        check_is_fitted(self)
        return self.model_.encode(self._read_series(X), channels_first=self.channels_first)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The names "development0", "development1" and so on."""
        check_is_fitted(self)
        return np.array([f"development{index}" for index in range(self.model_.n_features)], object)
