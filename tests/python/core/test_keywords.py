"""Keywords reach the library by name, so each must be a field of its options struct."""

import inspect

import pytest

import kinema
from kinema import _kinema

DATA = {"demo", "demos", "series", "times", "labels", "targets", "a", "b", "on_progress"}
DATA |= {"channels_first", "sample_weight", "class_weight"}
ROTATIONS = {"quaternions", "degrees", "radians", "plain", "rotation_vectors", "periods"}
EVENTS = {"discrete", "grippers", "align_events"}


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (kinema.ProMP.fit, _kinema.FitOptions),
        (kinema.DMP.fit, _kinema.FitOptions),
        (kinema.SkillLibrary.fit, _kinema.FitOptions),
        (kinema.train_classifier, _kinema.TrainingOptions),
        (kinema.Encoder.fit, _kinema.EncoderOptions),
        (kinema.Regressor.fit, _kinema.EncoderOptions),
        (kinema.two_sample_test, _kinema.ComparisonOptions),
    ],
)
def test_no_keyword_is_dropped(function, options):
    keywords = set(inspect.signature(function).parameters) - DATA - ROTATIONS - EVENTS
    assert keywords
    assert keywords <= set(dir(options))
