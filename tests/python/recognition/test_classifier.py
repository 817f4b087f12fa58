import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema


@pytest.fixture(scope="module")
def training(examples):
    return kinema.read_labelled(examples / "gestures_train.ts")


@pytest.fixture(scope="module")
def classifier(training):
    return kinema.train_classifier(*training)


def test_new_series_are_classified(classifier, examples):
    series, labels = kinema.read_labelled(examples / "gestures_test.ts")
    result = classifier.classify(series)
    assert result.accuracy(labels) == np.mean(result.labels == labels) >= 0.9
    assert_allclose(result.probabilities.sum(axis=1), 1)
    assert_array_equal(np.take(classifier.classes, result.probabilities.argmax(1)), result.labels)
    assert classifier.classes == sorted(set(labels))


def test_pickles_and_files_give_the_same_classifier(classifier, training, tmp_path):
    classifier.save(tmp_path / "model.json")
    expected = classifier.classify(training[0]).probabilities
    for other in (pickle.loads(pickle.dumps(classifier)), kinema.load(tmp_path / "model.json")):
        assert_array_equal(other.classify(training[0]).probabilities, expected)


@pytest.mark.parametrize("group", ["so", "u", "su", "sp", "se", "hyperbolic", "sl", "gl"])
def test_trained_generators_of_every_group_load_exactly(training, group, tmp_path):
    model = kinema.train_classifier(*training, group=group, matrix_size=4, channels=2, max_epochs=1)
    model.save(tmp_path / "model.json")
    actual = kinema.load(tmp_path / "model.json").classify(training[0]).probabilities
    assert_array_equal(actual, model.classify(training[0]).probabilities)


@pytest.mark.parametrize(
    ("keyword", "flag", "default"),
    [
        ("group", "--group", "so"),
        ("matrix_size", "--matrix-size", 6),
        ("learning_rate", "--learning-rate", 0.004),
        ("held_out_share", "--held-out", 0.2),
        ("patience", "--patience", 10),
        ("max_epochs", "--max-epochs", 200),
    ],
)
def test_an_option_at_its_default_value_counts_as_given(keyword, flag, default, command, tmp_path):
    data, output = tmp_path / "data.ts", tmp_path / "model.json"
    data.write_text("@classLabel true a b\n@data\n0,1,2,3:a\n3,1,0,2:b\n")
    training = kinema.read_labelled(data)
    implied = kinema.train_classifier(*training, **{keyword: default})
    assert implied.summary == kinema.train_classifier(*training, mode="trained").summary
    assert b"mode 'trained'" in command("train", data, flag, default, "-o", output).stderr

    with pytest.raises(kinema.InvalidInput, match=f'{keyword} .* with mode="random"') as caught:
        kinema.train_classifier(*training, mode="random", **{keyword: default})
    assert set(caught.value.options) == {keyword, "mode"}
    result = command("train", data, "--mode", "random", flag, default, "-o", output, check=False)
    expected = f"{flag} requires --mode trained, so it conflicts with --mode random"
    assert expected in result.stderr.decode()


def test_progress_is_reported_and_may_stop_the_training(training):
    seen = []
    trained = kinema.train_classifier(*training, max_epochs=2, on_progress=seen.append)
    assert [progress.step for progress in seen] == [*range(1, trained.summary.epochs + 1)]
    with pytest.raises(ZeroDivisionError):
        kinema.train_classifier(*training, on_progress=lambda _: 1 / 0)


def test_a_classifier_that_learned_from_durations_asks_for_times():
    series = np.tile(np.linspace(0, 1, 10), (20, 1))[..., None]
    times = [np.linspace(0, duration, 10) for duration in [1, 3] * 10]
    trained = kinema.train_classifier(series, [0, 1] * 10, times)
    assert trained.classify(series[:2], times[:2]).labels.tolist() == ["0", "1"]
    with pytest.raises(kinema.InvalidInput, match="needs times"):
        trained.classify(series)


@pytest.fixture
def duration_model(tmp_path, monkeypatch, command):
    """A model of ramps that differ only in duration, and a slow one in a file without time."""
    monkeypatch.chdir(tmp_path)
    ramp = np.linspace(0.5, 1.5, 11)
    for label, duration in ("fast", 1), ("slow", 4):
        (tmp_path / "lab/train" / label).mkdir(parents=True)
        for number in range(5):
            kinema.Trajectory((ramp - 0.5) * duration, ramp).save(f"lab/train/{label}/{number}.csv")
    (tmp_path / "lab/test/slow").mkdir(parents=True)
    np.savetxt("lab/test/slow/0.csv", ramp, header="x0", comments="")
    return command("train", "lab/train", "-o", "model.json")


def test_the_commands_ask_for_a_rate_where_duration_counts(duration_model, command):
    for line, name in (["classify"], b"slow/0.csv"), (["report", "-o", "page.html"], b"series 0"):
        refused = command(*line, "model.json", "lab/test", check=False)
        assert refused.returncode == 1
        assert name + b" has none: give them, or read it with --rate HZ" in refused.stderr
    for rate, label in (2.5, b",slow,"), (10, b",fast,"):  # The second truly lasts one second.
        assert label in command("classify", "model.json", "lab/test", "--rate", rate).stdout


def test_trajectories_that_were_given_no_time_are_refused_too(duration_model):
    model, file = kinema.load("model.json"), "lab/test/slow/0.csv"
    motion = kinema.read(file)
    for untimed in (
        motion,
        motion[2:],
        pickle.loads(pickle.dumps(motion)),
        kinema.Trajectory(None, motion.values),
        kinema.inspect(file)[0].trajectory,
        kinema.read_labelled_trajectories("lab/test")[0][0],
        kinema.read_demonstrations(["lab/train/fast/0.csv", file])[1],
    ):
        with pytest.raises(kinema.InvalidInput, match="series 1 has none.*rate="):
            model.classify([kinema.read(file, rate=10), untimed])
    assert model.classify(kinema.read(file, rate=2.5)).labels.tolist() == ["slow"]
    assert model.classify(motion, 4 * motion.times).labels.tolist() == ["slow"]


def test_trajectories_train_the_commands_model(duration_model, tmp_path):
    kinema.train_classifier(*kinema.read_labelled_trajectories("lab/train")).save("python.json")
    assert (tmp_path / "python.json").read_bytes() == (tmp_path / "model.json").read_bytes()


def test_train_says_how_it_tested_and_where_the_recordings_lie(duration_model, command):
    assert b"when each series was left out in turn" in duration_model.stderr
    trained = command("train", "lab/train", "--max-epochs", 2, "-o", "model.json")
    assert b"on 2 of them, while they were held out" in trained.stderr
    refused = command("train", "lab", "-o", "model.json", check=False)
    assert b"one level deeper; select a directory such as lab/train\n" in refused.stderr


def test_bad_input_is_refused_with_the_cause(classifier, training):
    with pytest.raises(kinema.InvalidInput, match="series but 1 labels"):
        kinema.train_classifier(training[0], ["a"])
    with pytest.raises(kinema.InvalidInput, match="hyperbolic"):
        kinema.train_classifier(*training, group="circle")
    with pytest.raises(kinema.InvalidInput, match="series 0 has 9"):
        classifier.classify([np.ones((5, 9))])
    with pytest.raises(OverflowError, match="same units") as caught:
        classifier.classify([training[0][0] * 1e12])
    assert isinstance(caught.value, kinema.Overflow)
