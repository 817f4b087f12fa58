"""Series without times, whose placeholder durations must never count as seconds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kinema
from kinema import InvalidInput, Trajectory

VALUES = np.random.default_rng(0).normal(size=(8, 41, 2))
TIMED = [Trajectory(np.arange(41) / 10, values) for values in VALUES]


def fit_encoder(series):
    return pickle.loads(pickle.dumps(kinema.Encoder.fit(series, channels=16)))


@pytest.mark.parametrize("is_timed", [False, True])
def test_every_operation_keeps_the_flag(is_timed, tmp_path):
    phase = np.linspace(0, 1, 200)

    def make_motion(values):
        return Trajectory(phase if is_timed else None, np.c_[values, values**2], ["a", "b"])

    motion = make_motion(np.clip(3 * phase - 1, 0, 1))
    results = [motion[5:], pickle.loads(pickle.dumps(motion)), kinema.trim(motion)]
    results += kinema.align([motion, motion])
    results += kinema.find_cycles([make_motion(np.sin(30 * phase))]).cycles
    for name in "motion.csv", "motion.npy":
        motion.save(tmp_path / name)
        results.append(kinema.read(tmp_path / name))
        assert_array_equal(results[-1].values, motion.values)
    assert [result.is_timed for result in results] == [is_timed] * len(results)


def test_training_refuses_a_mix_of_timed_and_untimed_series():
    with pytest.raises(InvalidInput, match="series 7 has no times, but other"):
        fit_encoder([*TIMED[:7], VALUES[7]])


def test_times_from_0_to_1_are_seconds():
    encoder = fit_encoder([Trajectory(np.linspace(0, 1, 41), values) for values in VALUES])
    with pytest.raises(InvalidInput, match="duration of 4 s"):
        encoder.encode(TIMED)
    with pytest.raises(InvalidInput, match="duration of 1 s, but"):
        fit_encoder(TIMED).encode([Trajectory(np.linspace(0, 1, 41), VALUES[0])])


def test_a_single_sample_leaves_the_duration_check_in_force():
    series = [*TIMED, TIMED[0][:1]]
    encoder = fit_encoder(series)
    encoder.encode(series)
    for factor in 0.25, 4:
        with pytest.raises(InvalidInput, match="last 4 s and"):
            encoder.encode(TIMED[0], factor * TIMED[0].times)


def test_a_wide_range_of_durations_still_detects_milliseconds():
    with pytest.raises(InvalidInput, match="unit of time"):
        fit_encoder([*TIMED, TIMED[0][:2]]).encode(TIMED[0], 1000 * TIMED[0].times)


def test_an_untimed_model_refuses_a_very_different_length_unless_it_has_times():
    encoder = fit_encoder(VALUES)
    encoder.encode([VALUES[0, :25], np.tile(VALUES[0], (2, 1))[:70]])
    for values in VALUES[0, :12], np.concatenate(VALUES):
        with pytest.raises(InvalidInput, match=f"has {len(values)} samples, but .* have 41;"):
            encoder.encode([values])
        encoder.encode([values], np.arange(len(values)))


def test_a_saved_column_without_times_keeps_its_missing_values(tmp_path):
    motion = Trajectory(None, [1, np.nan, 3, 2.5])
    motion.save(tmp_path / "motion.csv")
    assert_array_equal(kinema.read(tmp_path / "motion.csv").values, motion.values)


def simulate_tones(lengths, rate=1):
    """Tones of alternating frequency, with `rate` samples for each unit of `lengths`."""
    rng = np.random.default_rng(0)
    return [
        np.sin((0.2 + 0.2 * (index % 2)) * np.arange(length * rate) / rate + rng.uniform(0, 7))
        for index, length in enumerate(lengths)
    ]


UNEQUAL = simulate_tones(range(60, 140, 4))
LABELS = [0, 1] * 10


def test_uniform_times_give_the_same_features_as_no_times():
    timed = [Trajectory(5 + np.arange(len(values)) / 100, values) for values in UNEQUAL]
    actual, expected = (
        pickle.loads(pickle.dumps(kinema.Encoder.fit(series, channels=128))).encode(series)
        for series in (timed, UNEQUAL)
    )
    assert np.isclose(actual, expected, atol=1e-3).mean() > 0.999


def test_a_model_that_depends_on_an_unknown_rate_refuses_timed_series():
    model = pickle.loads(pickle.dumps(kinema.train_classifier(UNEQUAL, LABELS, channels=64)))
    with pytest.raises(InvalidInput, match="series 1 has times, .* unknown sample rate"):
        model.classify([UNEQUAL[0], Trajectory(np.arange(64) / 50, UNEQUAL[1])])


@pytest.mark.parametrize("rate", [1, 2])
def test_the_window_gives_the_rate_of_a_timed_recording(rate):
    model = kinema.train_classifier(UNEQUAL, LABELS)
    values = np.concatenate(simulate_tones([600, 600], rate))
    result = kinema.segment(model, values, np.arange(len(values)) / rate, window=98)
    assert np.mean(result.labels == np.repeat(["0", "1"], 600 * rate)) > 0.9


def test_a_single_sample_is_refused_unless_the_training_set_had_one():
    for series in VALUES, TIMED:
        with pytest.raises(InvalidInput, match="series 1 has 1 sample"):
            fit_encoder(series).encode([series[0], series[1][:1]])


def test_the_commands_name_the_file_in_an_error(command, tmp_path):
    data, model = tmp_path / "data", tmp_path / "model.json"
    for index, values in enumerate(VALUES):
        (data / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Trajectory(None, values, ["x", "y"]).save(data / "ab"[index % 2] / f"{index}.csv")
    command("train", data, "--channels", 16, "-o", model)
    Trajectory(None, VALUES[0, :9], ["x", "y"]).save(data / "b" / "short.csv")
    stderr = command("classify", model, data, check=False).stderr
    assert b"short.csv has 9 samples, but the training series have 41;" in stderr
