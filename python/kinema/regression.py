"""Feature extraction and regression for series."""

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema.model import SeriesModel, set_options
from kinema.trajectory import Motions, Times, unpack_motions


class Encoder(SeriesModel):
    """Maps each series, of any length and timing, to a feature vector."""

    __slots__ = ()
    _native: _kinema.Encoder

    @classmethod
    def fit(
        cls,
        series: Motions,
        times: Times = None,
        *,
        channels_first: bool | None = None,
        signature: bool = False,
        channels: int | None = None,
        depth: int | None = None,
        seed: int = 0,
    ) -> "Encoder":
        """Sample random developments scaled to the series, given as to `train_classifier`.

        Args:
            series: The series whose units and length the features are scaled to.
            times: Seconds: one array for all series, or one for each.
            channels_first: As in `train_classifier`.
            signature: Use the signature instead of random developments.
            channels: The number of random developments, each of which gives 18 features.
            depth: The signature's depth. Requires signature=True.
            seed: Seeds the generators.
        """
        options = set_options(_kinema.EncoderOptions(), locals())
        parts = unpack_motions(series, times, "series", channels_first=channels_first)
        return cls(_kinema.Encoder.fit(parts, options))

    @property
    def n_features(self) -> int:
        """The length of a feature vector."""
        return self._native.feature_count()

    def encode(
        self, series: Motions, times: Times = None, *, channels_first: bool | None = None
    ) -> Floats:
        """(series, feature)"""
        return self._native.encode(self._unpack_series(series, times, channels_first))

    def __repr__(self) -> str:
        return f"<Encoder: {self.n_features} features of {self.dimension}-dimensional series>"


class Regressor(SeriesModel):
    """A linear regression model on an `Encoder`'s features."""

    __slots__ = ()
    _native: _kinema.Regressor

    @classmethod
    def fit(
        cls,
        series: Motions,
        targets: ArrayLike,
        times: Times = None,
        *,
        channels_first: bool | None = None,
        sample_weight: ArrayLike | None = None,
        signature: bool = False,
        channels: int | None = None,
        depth: int | None = None,
        seed: int = 0,
    ) -> "Regressor":
        """Ridge regression on an `Encoder`'s features, with a cross-validated penalty.

        `targets` is (series,) or (series, output). `sample_weight` multiplies each series' squared
        error, and only its ratios matter. The other arguments are `Encoder.fit`'s.
        """
        options = set_options(_kinema.EncoderOptions(), locals())
        parts = unpack_motions(series, times, "series", channels_first=channels_first)
        return cls(_kinema.Regressor.fit(parts, targets, options, sample_weight))

    def predict(
        self, series: Motions, times: Times = None, *, channels_first: bool | None = None
    ) -> Floats:
        """(series,) for one output, and otherwise (series, output)."""
        predicted = self._native.predict(self._unpack_series(series, times, channels_first))
        return predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def __repr__(self) -> str:
        return f"<Regressor: {self.dimension}-dimensional series>"
