"""The default features: their definition, their views and the weighting of the views."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema


def compute_accuracy(series, labels):
    """Train on the first half, and test on the second."""
    series, half = list(series), len(labels) // 2
    model = kinema.train_classifier(series[:half], labels[:half])
    return model.classify(series[half:]).accuracy(labels[half:])


def make_path(values, samples, bank):
    """The bank's path for a standardised, untimed series."""
    if not bank["keeps_rate"]:
        grid, knots = np.linspace(0, 1, samples), np.linspace(0, 1, len(values))
        values = np.transpose([np.interp(grid, knots, column) for column in values.T])
    if bank["is_differenced"]:
        values = np.diff(values, axis=0) / np.sqrt(values.var(0).mean())
    values = values[:, np.array(bank["dimensions"], int)]
    steps = [values[i : i + bank["stride"]] for i in range(0, len(values), bank["stride"])]
    means = np.array([step.mean(0) for step in steps])
    changes = np.diff(means, axis=0, prepend=means[:1])
    kinds = {
        "value": changes,
        "integral": np.array([step.sum(0) for step in steps]),
        "compressed_value": np.sign(changes) * np.sqrt(np.abs(changes)),
    }
    columns = np.stack([kinds[name] for name in bank["coordinates"]], -1).reshape(len(steps), -1)
    count = max(bank["padding"], (bank["width"] - len(steps) + 1) // 2)
    padding = np.tile(np.r_[bank["stride"], 0 * columns[0]], (count, 1))
    increments = np.r_[padding, np.c_[list(map(len, steps)), columns], padding]
    return np.r_[0 * increments[:1], increments.cumsum(0)]


def pool_windows(path, bank):
    """(pooling, entry, channel)."""
    axes = np.reshape(bank["generators"], (-1, 3, 16)).transpose(2, 0, 1)
    generators = np.cross(np.eye(3), axes[:, :, None, :])
    windows = kinema.develop_sliding(path, generators, "so", width=bank["width"] + 1)
    gains, offsets, thresholds = np.reshape(bank["calibration"], (3, 9, 16))
    responses = windows.reshape(-1, 16, 9).swapaxes(1, 2) * gains + offsets
    is_above = responses > thresholds
    return [
        responses.max(0),
        np.maximum(responses - thresholds, 0).mean(0),
        (is_above[1:] != is_above[:-1]).sum(0) / len(responses),
        (responses >= responses.max(1, keepdims=True)).mean(0),
    ]


@pytest.mark.parametrize("lengths", [[71] * 4, [71, 90, 85, 9], [1500] * 2])
def test_features_are_pooled_developments_of_sliding_windows(lengths, instruction_set, tmp_path):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(length, 2)).cumsum(0) for length in lengths]
    encoder = kinema.Encoder.fit(series, channels=128)
    encoder.save(tmp_path / "encoder.json")
    model = json.loads((tmp_path / "encoder.json").read_text())["model"]
    preparation, fields = model["preparation"], model["features"]
    assert fields["poolings"] == ["max", "excess", "crossing_rate", "argmax_rate"]
    assert any(bank["keeps_rate"] for bank in fields["banks"]) == (len(set(lengths)) > 1)
    for one in series[0], series[-1], 4 * series[0]:  # The last needs scaling and squaring.
        values = (one - preparation["means"]) / preparation["deviations"]
        features = encoder.encode([one]).reshape(8, 4, 9, 16)
        features[:, [1, 3]] **= 2
        for actual, bank in zip(features, fields["banks"], strict=True):
            expected = pool_windows(make_path(values, fields["samples"], bank), bank)
            assert_allclose(actual[:2], expected[:2], atol=2e-3)
            # A count changes where float32 rounding decides a comparison.
            assert np.isclose(actual[2:], expected[2:], atol=1e-5).mean() > 0.95
            assert np.abs(actual[2:] - expected[2:]).mean() < 1e-4


def test_counts_over_a_constant_stretch_do_not_depend_on_rounding():
    series = np.zeros((8, 300, 1))
    series[:, 100:130] = np.random.default_rng(0).normal(size=(8, 30, 1))
    first, second = (kinema.Encoder.fit(x).encode(x) for x in (series, 7.3 * series + 11))
    assert np.mean(np.abs(first - second) > 0.02) < 1e-3


def test_gains_may_differ_by_decades():
    rng, labels = np.random.default_rng(0), np.arange(120) % 4
    angles = np.linspace(0, 25, 150) + rng.uniform(0, 7, (120, 1))
    shapes = np.sin(angles) + 0.15 * labels[:, None] * np.sin(3 * angles)
    series = (2 + shapes + rng.normal(0, 0.05, shapes.shape)) * 10 ** rng.uniform(-3, 3, (120, 1))
    assert compute_accuracy(series, labels) >= 0.95


def test_gain_and_offset_can_still_be_the_class():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    series = rng.normal(size=(90, 100))
    series[labels == 1] *= 1.6
    series[labels == 2] += 0.7
    assert compute_accuracy(series, labels) >= 0.95


def test_a_long_series_keeps_detail_of_a_few_samples():
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    noise = rng.normal(size=(24, 12_001))
    series = noise[:, 1:] + np.where(labels, 0.1, -0.1)[:, None] * noise[:, :-1]
    assert compute_accuracy(series, labels) == 1


@pytest.mark.parametrize("is_timed", [False, True])
def test_a_period_counts_in_series_of_unequal_length(is_timed):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    series = []
    for label in labels:
        times = np.arange(rng.integers(60, 600))
        values = np.sin((1.0 + 0.3 * label) * times + rng.uniform(0, 7))[:, None]
        values += rng.normal(0, 0.5, values.shape)
        series.append(kinema.Trajectory(times / 50, values) if is_timed else values)
    assert compute_accuracy(series, labels) >= 0.95


@pytest.mark.parametrize("mode", ["random", "signature"])
@pytest.mark.parametrize("jitter", [0, 2])
def test_a_duration_far_from_the_training_set_is_refused(mode, jitter):
    rng = np.random.default_rng(0)

    def simulate(length, rate=20):
        return kinema.Trajectory(np.arange(length) / rate, rng.normal(size=(length, 1)))

    series = [simulate(100 + jitter * (index % 3)) for index in range(8)]
    model = kinema.train_classifier(series, [0, 1] * 4, mode=mode)
    for copy in model, pickle.loads(pickle.dumps(model)):
        copy.classify([simulate(90), simulate(110), simulate(500, rate=100)])
        for other in simulate(50), simulate(21), simulate(200), simulate(100, rate=0.02):
            with pytest.raises(kinema.InvalidInput, match="series 1 has a duration .* last 4.95 "):
                copy.classify([series[0], other])
    if jitter == 0:
        untimed = model.classify([series[0].values]).probabilities
        assert_allclose(untimed, model.classify(series[:1]).probabilities, atol=1e-3)


def test_an_untimed_training_set_accepts_any_duration():
    series = np.random.default_rng(0).normal(size=(6, 33, 1))
    encoder = kinema.Encoder.fit(series, channels=16)
    timed = kinema.Trajectory(np.arange(33) * 4, series[0])
    assert_array_equal(encoder.encode([timed]), encoder.encode(series[:1]))
