import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

pytest.importorskip("sklearn")
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from kinema.sklearn import (
    EXPECTED_FAILED_CHECKS,
    DevelopmentClassifier,
    DevelopmentRegressor,
    DevelopmentTransformer,
)


def simulate_loops(count, seed, length=None, noise=0.1):
    """Simulated series with a small loop at a random time. The label is its direction."""
    rng = np.random.default_rng(seed)
    series, labels = [], np.array([2, 10] * (count // 2))
    for label in labels:
        offset = 12 * (np.linspace(0, 1, length or rng.integers(60, 120)) - rng.uniform(0.2, 0.8))
        loop = np.exp(-(offset**2) + 3j * offset * (1 if label == 2 else -1))
        series.append(np.c_[loop.real, loop.imag] + rng.normal(0, noise, (len(loop), 2)))
    return series, labels


@pytest.mark.parametrize("mode", [None, "signature"])
def test_finds_a_pattern_wherever_it_lies(mode):
    model = DevelopmentClassifier(mode, random_state=0).fit(*simulate_loops(30, 0, noise=0.03))
    series, labels = simulate_loops(40, 1, noise=0.03)
    assert model.score(series, labels) >= 0.95
    assert_array_equal(model.classes_, [2, 10])
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(series), model.predict_proba(series))


def test_takes_non_uniform_series_with_gaps_in_any_units():
    rng = np.random.default_rng(0)

    def degrade_sampling(series):
        for values in series:
            kept = np.flatnonzero(rng.random(len(values)) < 0.6)
            values = np.where(rng.random(values.shape) < 0.1, np.nan, values)[kept]
            yield kinema.Trajectory(kept / 100, values * [1e4, 1e-4] + [1e6, 0])

    (series, labels), (new, truth) = simulate_loops(30, 0), simulate_loops(40, 1)
    model = DevelopmentClassifier(random_state=0).fit(list(degrade_sampling(series)), labels)
    assert model.score(list(degrade_sampling(new)), truth) >= 0.95


def test_probabilities_are_calibrated():
    model = DevelopmentClassifier(channels=64, random_state=0).fit(
        *simulate_loops(200, 0, 40, noise=0.7)
    )
    series, labels = simulate_loops(600, 1, 40, noise=0.7)
    accuracy = model.score(series, labels)
    assert 0.6 < accuracy < 0.97
    assert model.predict_proba(series).max(1).mean() == pytest.approx(accuracy, abs=0.06)


def test_one_example_of_each_class_is_enough():
    t = np.linspace(0, 6, 30)
    waves = np.array([np.sin(t), np.sin(3 * t), t / 3])
    model = DevelopmentClassifier(random_state=0).fit(waves, ["slow", "quick", "ramp"])
    assert_array_equal(model.predict(1.05 * waves), ["slow", "quick", "ramp"])


def test_a_parameter_at_its_default_value_implies_the_mode_after_cloning():
    series, labels = simulate_loops(6, 0)
    for parameters, expected in [({}, "random"), ({"matrix_size": 6}, "trained")]:
        model = clone(DevelopmentClassifier(channels=1, random_state=0).set_params(**parameters))
        assert model.fit(series, labels).model_.summary.mode == expected
        assert model.get_params()["matrix_size"] == parameters.get("matrix_size")


def test_follows_the_conventions():
    series, labels = simulate_loops(24, 0)
    model = DevelopmentClassifier(channels=32, random_state=3)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(series)
    search = GridSearchCV(model, {"channels": [32, 64]}, cv=3).fit(series, labels)
    assert search.best_score_ > 0.9
    transformer = DevelopmentTransformer(channels=64, random_state=0)
    pipeline = make_pipeline(transformer, StandardScaler(), RidgeClassifier())
    assert cross_val_score(pipeline, series, labels, cv=3).mean() > 0.9
    features = pickle.loads(pickle.dumps(transformer.fit(series))).transform(series)
    assert features.shape == (24, len(transformer.get_feature_names_out()))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [DevelopmentClassifier, DevelopmentRegressor, DevelopmentTransformer]
)
def test_fails_only_the_checks_that_expect_a_fixed_length(estimator):
    for result in check_estimator(estimator(channels=128), on_fail=None):
        if result["status"] == "failed":
            assert result["check_name"] in EXPECTED_FAILED_CHECKS, result["exception"]
            message = str(result["exception"])
            assert "number of features" in message or "n_features_in_" in message


@pytest.mark.parametrize("class_count", [2, 3])
def test_decision_function_gives_the_logits(class_count):
    series = simulate_loops(12, 0)[0]
    model = DevelopmentClassifier(channels=16, random_state=0)
    logits = model.fit(series, 5 * (np.arange(12) % class_count)).decision_function(series)
    odds = np.exp(np.c_[np.zeros(12), logits] if class_count == 2 else logits)
    assert_allclose(odds / odds.sum(1, keepdims=True), model.predict_proba(series))


@pytest.mark.parametrize("count", [60, 4100])
def test_regression_is_scikit_learns_ridge_on_the_weighted_features(count, tmp_path):
    rng = np.random.default_rng(0)
    targets = rng.uniform([1, -1], [3, 1], (count + 20, 2))
    t = np.linspace(0, 3, 12)
    series = np.sin(targets[:, :1] * t) + targets[:, 1:] + rng.normal(0, 0.02, (count + 20, 12))
    model = DevelopmentRegressor(channels=32, random_state=0).fit(series[20:], targets[20:])
    predicted = pickle.loads(pickle.dumps(model)).predict(series[:20])
    assert model.score(series[:20], targets[:20]) > 0.98

    transformer = DevelopmentTransformer(channels=32, random_state=0).fit(series[20:])
    features = transformer.transform(series)
    scales = (features[20:].std(0) + 1e-3) * np.sqrt(features.shape[1])
    features = (features - features[20:].mean(0)) / scales
    blocks = features[20:].reshape(count, 2, -1, 144)  # (series, bank, pooling, entry)
    if count == 60:
        # Each bank has its own view, and is its own band of widths.
        errors = np.array(
            [
                [
                    20 * compute_leave_one_out_error(block, targets[20:])
                    + 10 * compute_leave_one_out_error(bank.reshape(count, -1), targets[20:])
                    for block in bank.swapaxes(0, 1)
                ]
                for bank in blocks.swapaxes(0, 1)
            ]
        )
        weights = np.exp(-errors).ravel()
    else:
        # The weights come from a random subset, so they are recovered from the normal equations.
        model.model_.save(tmp_path / "model.json")
        head = json.loads((tmp_path / "model.json").read_text())["model"]["head"]["weights"]
        gradient = (targets[20:] - model.predict(series[20:])).T @ features[20:]
        pair = np.reshape([head * scales, gradient], (2, 2, -1, 144))
        weights = (pair[0] * pair[1]).sum((0, 2)) / (pair[1] ** 2).sum((0, 2))
    features *= np.sqrt(np.repeat(weights / weights.mean(), 144))
    by_penalty = [
        Ridge(penalty).fit(features[20:], targets[20:]).predict(features[:20])
        for penalty in (1e-3, 1e-2, 3e-2, 0.1, 0.5, 5)
    ]
    assert np.abs(by_penalty - predicted).max((1, 2)).min() < (1e-5 if count == 60 else 2e-3)


def compute_leave_one_out_error(features, targets):
    """1 - R², for some of the 1,152 features, whose rows together have a norm of about 1."""
    features = features * np.sqrt(1152 / features.shape[1])
    targets = (targets - targets.mean(0)) / targets.std(0)
    errors = RidgeCV([0.1], store_cv_results=True).fit(features, targets).cv_results_
    return min(errors.mean(), 1)


def test_many_series_do_not_hold_their_features():
    # The features would take 920 MB. Unlike ru_maxrss, VmHWM is not inherited from pytest.
    program = """
import numpy as np, kinema
rng = np.random.default_rng(0)
labels = rng.integers(2, size=100_000)
series = rng.normal(size=(100_000, 8, 1)) + 2 * labels[:, None, None]
model = kinema.train_classifier(series, labels, channels=64)
assert model.classify(series).accuracy(labels) > 0.99
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""
    kilobytes = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert int(kilobytes.stdout) < 500_000


def test_bad_input_is_named():
    series, labels = simulate_loops(6, 0)
    model = DevelopmentClassifier().fit(series, labels)
    for call, words in [
        (lambda: model.predict([np.zeros((9, 3))]), "series 0 has 3 dimensions"),
        (lambda: model.predict([series[0], np.zeros((0, 2))]), "series 1 is empty"),
        (lambda: model.predict([1e12 * series[0]]), "same units"),
        (lambda: clone(model).fit(series, [1] * 6), "two classes or more"),
        (lambda: DevelopmentClassifier("random", group="u").fit(series, labels), "mode=.?trained"),
        (lambda: DevelopmentTransformer("random", depth=2).fit(series), 'depth .* mode="random"'),
        (lambda: DevelopmentTransformer(channels=1, depth=2).fit(series), "channels .* depth"),
        (lambda: DevelopmentRegressor().fit(series, [1, 2, np.nan, 4, 5, 6]), "series 2 is not"),
    ]:
        with pytest.raises(kinema.Error, match=words):
            call()


@pytest.mark.parametrize("dimension", [1, 3])
def test_a_multi_index_frame_gives_the_same_result_as_its_array(dimension):
    pd = pytest.importorskip("pandas")
    values, labels = np.random.default_rng(0).normal(size=(8, 30, dimension)), [0, 1] * 4
    frames = [pd.DataFrame(one, columns=list("xyz")[:dimension]) for one in values]
    long_frame = pd.concat(frames, keys=range(8), names=["case", "step"])
    wide_frame = pd.DataFrame(values[..., 0], pd.MultiIndex.from_product([range(2), range(4)]))
    for frame, array in (long_frame, values), (wide_frame, values[..., 0]):
        for estimator, method in (
            (DevelopmentClassifier(channels=16, random_state=0), "predict_proba"),
            (DevelopmentRegressor(channels=16, random_state=0), "predict"),
            (DevelopmentTransformer(channels=16, random_state=0), "transform"),
        ):
            expected = getattr(estimator.fit(array, labels), method)(array)
            np.testing.assert_allclose(getattr(estimator, method)(frame), expected, atol=1e-4)
            actual = getattr(estimator.fit(frame, labels), method)(frame)
            np.testing.assert_allclose(actual, expected, atol=1e-4)
    with pytest.raises(ValueError, match="extra columns: temperature"):
        estimator.fit(long_frame).transform(long_frame.assign(temperature=long_frame.x))
