"""Sample and class weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema
from kinema import InvalidInput, train_classifier

MODES = [{"channels": 32}, {"depth": 2}, {"channels": 2, "matrix_size": 3, "max_epochs": 30}]


def simulate_overlapping_classes(seed, counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    series = np.random.default_rng(seed).normal(size=(len(labels), 8, 1))
    return series + 0.6 * labels[:, None, None], labels


@pytest.mark.parametrize("count", [40, 4100])
def test_regression_solves_the_weighted_normal_equations(count):
    random = np.random.default_rng(0)
    series = random.normal(size=(count, 5, 1))
    weights = random.lognormal(0, 1, count)
    targets = series[:, -1, 0] * np.sign(np.log(weights)) + random.normal(0, 0.1, count)
    model = kinema.Regressor.fit(series, targets, signature=True, depth=2, sample_weight=weights)
    features = kinema.Encoder.fit(series, signature=True, depth=2).encode(series)
    features = (features - features.mean(0)) / (features.std(0) + 1e-3) / features.shape[1] ** 0.5
    design = np.c_[features, np.ones(count)]
    weighted = design.T * weights / weights.mean()
    penalised = np.diag([1] * features.shape[1] + [0])
    candidates = [
        design @ np.linalg.solve(weighted @ design + penalty * penalised, weighted @ targets)
        for penalty in (1e-3, 1e-2, 3e-2, 0.1, 0.5, 5)
    ]
    assert np.abs(candidates - model.predict(series)).max(1).min() < 5e-3


@pytest.mark.parametrize("options", MODES, ids=str)
def test_zero_weight_excludes_a_series_and_scale_has_no_effect(options):
    series, labels = simulate_overlapping_classes(0, [10, 10, 4])
    is_included = (labels < 2) & (np.arange(24) % 5 > 0)
    model = train_classifier(series, labels, sample_weight=1e6 * is_included, **options)
    expected = train_classifier(series[is_included], labels[is_included], **options)
    assert model.classes == ["0", "1"]
    assert_array_equal(
        model.classify(series).probabilities, expected.classify(series).probabilities
    )


@pytest.mark.parametrize("options", MODES, ids=str)
def test_balanced_weights_raise_the_recall_of_a_rare_class(options):
    series, labels = simulate_overlapping_classes(0, [270, 30])
    rare = simulate_overlapping_classes(1, [0, 200])
    plain, balanced = (
        train_classifier(series, labels, class_weight=weight, **options).classify(rare[0])
        for weight in (None, "balanced")
    )
    assert balanced.accuracy(rare[1]) > plain.accuracy(rare[1]) + 0.2
    for weights in {"class_weight": {1.0: 9}}, {"sample_weight": 1 + 8 * labels}:
        actual = train_classifier(series, labels, **weights, **options).classify(rare[0])
        assert_allclose(actual.probabilities, balanced.probabilities, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1, 2]}, "6 series but sample_weight has 2"),
        ({"sample_weight": [1, 1, -1, 1, 1, 1]}, "got -1 for series 2"),
        ({"sample_weight": [np.nan] * 6}, "must be finite"),
        ({"sample_weight": [0] * 6}, "zero for every series"),
        ({"class_weight": {0: 0}}, "one class"),
        ({"class_weight": {0: -1}}, "class_weight must be finite"),
        ({"class_weight": {7: 2}}, "labels 7, which no series has"),
        ({"class_weight": "auto"}, '"balanced"'),
    ],
)
def test_invalid_weights_are_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        train_classifier(*simulate_overlapping_classes(0, [3, 3]), **options)


def test_errors_count_the_series_as_given():
    series, labels = simulate_overlapping_classes(0, [3, 3])
    series[4, 2] = np.inf
    with pytest.raises(InvalidInput, match="series 4"):
        train_classifier(series, labels, sample_weight=[0, 0, 1, 2, 3, 4])
