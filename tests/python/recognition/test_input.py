"""Array layouts and labels, in every call that takes them."""

import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema
from kinema import InvalidInput

LABELS = np.arange(12) % 2
SERIES = np.random.default_rng(0).normal(size=(12, 20, 3)) + 3 * LABELS[:, None, None]


@pytest.fixture(scope="module")
def classifier():
    return kinema.train_classifier(SERIES, LABELS, channels=16)


def import_estimator(name):
    pytest.importorskip("sklearn")
    return getattr(pytest.importorskip("kinema.sklearn"), name)


def run_estimator(name, method):
    def run(series, **options):
        model = import_estimator(name)(channels=16, random_state=0, **options)
        return getattr(model.fit(series, LABELS), method)(series)

    return run


def run_model(fit, method):
    def run(series, **options):
        result = getattr(fit(series, channels=16, **options), method)(series, **options)
        return getattr(result, "probabilities", result)

    return run


CALLS = {
    "classifier": run_model(lambda x, **kw: kinema.train_classifier(x, LABELS, **kw), "classify"),
    "regressor": run_model(lambda x, **kw: kinema.Regressor.fit(x, LABELS, **kw), "predict"),
    "encoder": run_model(kinema.Encoder.fit, "encode"),
    "two sets": lambda x, **kw: kinema.two_sample_test(x[:6], x[6:], **kw).distance,
    "model": lambda x, **kw: kinema.two_sample_test(kinema.ProMP.fit(SERIES[::2]), x, **kw).p_value,
    "group": kinema.group,
    "sklearn classifier": run_estimator("DevelopmentClassifier", "predict_proba"),
    "sklearn regressor": run_estimator("DevelopmentRegressor", "predict"),
    "sklearn transformer": run_estimator("DevelopmentTransformer", "transform"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("is_ragged", [False, True])
def test_channels_first_arrays_are_refused_unless_declared(call, is_ragged):
    series = [one[index:] for index, one in enumerate(SERIES)] if is_ragged else SERIES
    transposed = [one.T for one in series] if is_ragged else series.swapaxes(1, 2)
    with pytest.raises(InvalidInput, match="channels_first=True") as caught:
        call(transposed)
    assert caught.value.options == ("channels_first",)
    assert_array_equal(call(transposed, channels_first=True), call(series))


def test_a_model_recognises_the_layout_by_its_dimension(classifier):
    with pytest.raises(InvalidInput, match="channels_first=True.*3 dimensions"):
        classifier.classify(SERIES[:, :2].swapaxes(1, 2))
    assert "100.0%" in kinema.report(classifier, SERIES.swapaxes(1, 2), LABELS, channels_first=True)


def test_more_dimensions_than_samples_remain_usable():
    wide = SERIES.swapaxes(1, 2)
    model = kinema.train_classifier(wide, LABELS, channels=16, channels_first=False)
    assert model.dimension == 20
    assert model.classify(wide).accuracy(LABELS) == 1
    assert kinema.Encoder.fit(wide, [0, 1, 2], channels=16).dimension == 20
    trajectories = [kinema.Trajectory(None, one) for one in wide]
    assert kinema.Encoder.fit(trajectories, channels=16).dimension == 20
    smooth_in_time = wide[:, :1] + 0.1 * wide
    assert kinema.Encoder.fit(smooth_in_time, channels=16).dimension == 20


@pytest.mark.parametrize(
    "convert", [float, bool, np.float32, np.array, "{:.3e}".format, lambda label: b"%d" % label]
)
def test_equal_labels_match(classifier, convert):
    converted = [convert(label) for label in LABELS]
    assert classifier.classify(SERIES).accuracy(converted) == 1
    assert "12 of 12" in kinema.report(classifier, SERIES, converted)
    mixed = [*converted[:6], *LABELS[6:]]
    assert kinema.train_classifier(SERIES, mixed, channels=16).classes == ["0", "1"]
    library = kinema.SkillLibrary.fit(SERIES, mixed)
    assert library.labels == ["0", "1"]
    assert_allclose(library[converted[1]].mean([0.5]), library["1"].mean([0.5]))


def test_estimators_keep_the_type_of_labels_and_score_any():
    model = import_estimator("DevelopmentClassifier")(channels=16, random_state=0)
    assert model.fit(SERIES, LABELS == 1).predict(SERIES).dtype == bool
    assert model.score(SERIES, [None, *LABELS[1:].astype(float).astype(str)]) == 1


def test_distinct_labels_stay_distinct():
    for pair in [2**53, 2**53 + 1], ["None", "none"], [0.1, 0.25]:
        model = kinema.train_classifier(SERIES, pair * 6, channels=16)
        assert model.classes == [str(label) for label in pair]
    with pytest.raises(InvalidInput, match='"1.1" and "1.10"'):
        kinema.train_classifier(SERIES, ["1.1", "1.10"] * 6)


def test_a_missing_label_is_no_class(classifier):
    pandas = pytest.importorskip("pandas")
    for missing in None, np.nan, np.float32("nan"), pandas.NA, pandas.NaT, np.ma.masked, "", " ":
        labels = [*LABELS[:3], missing, *LABELS[4:]]
        for fit in kinema.train_classifier, kinema.SkillLibrary.fit:
            with pytest.raises(InvalidInput, match="label of series 3 is missing"):
                fit(SERIES, labels)
        assert classifier.classify(SERIES).accuracy(labels) == 1
    assert "11 of 11" in kinema.report(classifier, SERIES, labels)
    with pytest.raises(InvalidInput, match="all 12 true labels are missing"):
        classifier.classify(SERIES).accuracy([None] * 12)


def write_ts(path, labels, declared=""):
    rows = [":".join(",".join(map(str, channel)) for channel in one.T) for one in SERIES]
    lines = [f"{row}:{label}\n" for row, label in zip(rows, labels, strict=True)]
    path.write_text(f"@classLabel true {declared}\n@data\n{''.join(lines)}")
    return path


def test_files_match_equal_labels(command, tmp_path):
    model = tmp_path / "model.json"
    command("train", write_ts(tmp_path / "a.ts", LABELS * 1.0, "0 1"), "-o", model)
    assert kinema.load(model).classes == ["0", "1"]
    partly_labelled = write_ts(tmp_path / "b.ts", [np.nan, *LABELS[1:] * 1.0])
    result = command("classify", model, partly_labelled, "--json")
    assert json.loads(result.stdout)["accuracy"] == 1
    assert b"of 11 series" in result.stderr
    assert b"no class" not in result.stderr
    refused = command("train", partly_labelled, "-o", model, check=False)
    assert b"b.ts, line 3 is missing" in refused.stderr


def test_the_command_takes_class_weights(command, tmp_path):
    data, path = write_ts(tmp_path / "a.ts", [0] * 9 + [1] * 3), tmp_path / "model.json"
    for text, weights in ("balanced", "balanced"), ("1.0=5", {1: 5}):
        command("train", data, "--channels", 16, "--class-weight", text, "-o", path)
        model = kinema.train_classifier(
            *kinema.read_labelled(data), channels=16, class_weight=weights
        )
        assert_array_equal(
            kinema.load(path).classify(SERIES).probabilities, model.classify(SERIES).probabilities
        )
    assert (
        b"LABEL=WEIGHT"
        in command("train", data, "--class-weight", 5, "-o", path, check=False).stderr
    )


@pytest.mark.parametrize("start", [0, 5])
def test_a_duration_of_one_second_is_checked(start):
    times = start + np.linspace(0, 1, 20)
    for apply in (
        kinema.train_classifier(SERIES, LABELS, times, channels=16).classify,
        kinema.Regressor.fit(SERIES, LABELS, times, channels=16).predict,
        kinema.Encoder.fit(SERIES, times, channels=16).encode,
    ):
        apply(SERIES[:, ::2], np.linspace(0, 1, 10))
        apply(SERIES)
        with pytest.raises(InvalidInput, match="duration"):
            apply(SERIES[:, :8], times[:8])


def test_the_command_checks_a_duration_of_one_second(command, tmp_path):
    data, path = write_ts(tmp_path / "a.ts", LABELS), tmp_path / "model.json"
    command("train", data, "--rate", 19, "--channels", 16, "-o", path)
    assert b"duration" in command("classify", path, data, "--rate", 5, check=False).stderr


def test_a_single_sample_does_not_make_untimed_series_timed():
    series = [one[: 20 - index] for index, one in enumerate(SERIES)]
    series[-1] = series[-1][:1]
    model = kinema.train_classifier(series, LABELS, channels=16)
    assert model.classify(series).accuracy(LABELS) == 1


def test_read_labelled_warns_only_if_it_drops_times(tmp_path):
    path = write_ts(tmp_path / "a.ts", LABELS)
    with pytest.warns(UserWarning, match="read_labelled_trajectories") as caught:
        kinema.read_labelled(path, rate=10)
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kinema.read_labelled(path)


def test_augment_uses_the_times_of_trajectories():
    times, values = np.array([10, 10.5, 13]), np.array([1.0, 3, 2])
    motion = kinema.Trajectory(times, values)
    expected = np.c_[times - 10, [0, 1, 7.25]]
    assert_allclose(kinema.augment(motion, time=True, running_sum=True), expected)
    batch = kinema.augment([motion[:2], motion, values[:, None]], time=True, running_sum=True)
    assert_allclose(batch[:2], [expected[[0, 1, 1]], expected])
    assert_allclose(batch[2, :, 0], [0, 0.5, 1])


def test_long_gaps_form_no_cluster():
    random, times = np.random.default_rng(0), np.linspace(0, 1, 80)
    routes = np.arange(24) % 2
    arches = np.outer(2 * routes - 1, np.sin(np.pi * times))
    motions = np.stack([np.tile(times, (24, 1)), arches], -1) + random.normal(0, 0.01, (24, 1, 2))
    motions[:8, :20] = motions[8:16, 30:55] = np.nan
    assert_array_equal(kinema.group(motions), routes)
