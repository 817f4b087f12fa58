"""Novelty, segmentation and dimension importance, on simulated activities with known labels."""

import csv
import io
import json
import pickle
import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from model_kinds import SAVED

import kinema
from kinema.sklearn import DevelopmentClassifier

RATE, CLIP_LENGTH = 20, 64
FREQUENCIES = {"slow": 0.7, "medium": 1.5, "fast": 3.0, "untrained": 6.5}
CLASSES = ["slow", "medium", "fast"]
SESSION = [("slow", 200), ("rest", 130), ("fast", 90), ("medium", 310), ("noise", 150)]
SESSION += [("fast", 170), ("untrained", 180), ("slow", 100)]


def simulate(activity, length, rng, rate=RATE):
    """Only dimension 0 depends on the activity."""
    times = np.arange(length) / rate
    if activity in ("rest", "noise"):
        return rng.normal(0, 0.002 if activity == "rest" else 0.7, (length, 2))
    frequencies = np.array([FREQUENCIES[activity], 1.0]) * rng.normal(1, 0.05, 2)
    waves = np.sin(2 * np.pi * times[:, None] * frequencies + rng.uniform(0, 7, 2))
    return rng.normal(1, 0.1, 2) * waves + rng.normal(0, 0.1, (length, 2))


def make_clips(seed, count=15):
    rng, labels = np.random.default_rng(seed), np.array(CLASSES * count)
    return np.stack([simulate(label, CLIP_LENGTH, rng) for label in labels]), labels


def make_session(rate=RATE):
    rng = np.random.default_rng(1)
    lengths = [length * rate // RATE for _, length in SESSION]
    names = [name for name, _ in SESSION]
    values = [simulate(*part, rng, rate) for part in zip(names, lengths, strict=True)]
    labels = [name if name in CLASSES else "none" for name in names]
    return np.concatenate(values), np.repeat(labels, lengths)


def assert_familiar(model, clips, labels):
    """Novelty is relative to the predicted class, so it may lower the confidence of a mistake."""
    result = model.classify(clips)
    assert np.mean(result.novelty[result.labels == labels] > 1) < 0.05


@pytest.fixture(scope="module")
def model():
    return kinema.train_classifier(*make_clips(0), channels=96)


@pytest.fixture(scope="module")
def timed_model():
    return kinema.train_classifier(*make_clips(0), np.arange(CLIP_LENGTH) / RATE, channels=96)


@pytest.mark.parametrize("options", [{"channels": 96}, {"depth": 3}, {"max_epochs": 10}], ids=str)
def test_unfamiliar_input_gets_uniform_probabilities(options):
    estimator = DevelopmentClassifier(random_state=0, **options).fit(*make_clips(0))
    clips, labels = make_clips(1)
    assert_familiar(estimator.model_, clips, labels)
    noise = np.random.default_rng(0).normal(0, clips.std(), clips.shape)
    missing = clips * [1, np.nan]
    for unfamiliar in 1000 * clips, clips / 10, clips + 5, clips * [1, 0], missing, noise:
        probabilities = estimator.predict_proba(unfamiliar)
        np.testing.assert_allclose(probabilities, 1 / 3, atol=0.01)
        np.testing.assert_allclose(probabilities.sum(1), 1)
        labels = estimator.model_.classify(unfamiliar).labels
        np.testing.assert_array_equal(estimator.predict(unfamiliar), labels)


@pytest.mark.parametrize("variation", ["gain", "dead channel"])
def test_variation_in_training_is_familiar(variation):
    rng = np.random.default_rng(0)

    def vary(clips):
        if variation == "gain":
            return clips * 10 ** rng.uniform(0, 3, (len(clips), 1, 1))
        clips[rng.random(len(clips)) < 0.15, :, 1] = 0
        return clips

    clips, labels = make_clips(0, count=60)
    model = kinema.train_classifier(vary(clips), labels, channels=16)
    clips, labels = make_clips(1, count=30)
    assert_familiar(model, vary(clips), labels)


def test_confidence_is_lost_just_above_a_novelty_of_one(model):
    result = model.classify(make_clips(1)[0][0] * np.geomspace(0.1, 1, 200)[:, None, None])
    is_selected = (result.novelty > 1.1) & (result.novelty < 1.2)
    assert is_selected.any()
    np.testing.assert_allclose(result.probabilities[is_selected], 1 / 3, atol=0.01)


def test_dimensions_that_lose_their_correlation_are_unfamiliar():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    gains = (1 + labels)[:, None, None]
    correlated = gains * (rng.normal(size=(2, 40, 100, 1)) + rng.normal(0, 0.3, (2, 40, 100, 6)))
    model = kinema.train_classifier(correlated[0], labels, channels=16)
    assert_familiar(model, correlated[1], labels.astype(str))
    independent = gains * rng.normal(0, np.hypot(1, 0.3), (40, 100, 6))
    assert model.classify(independent).novelty.min() > 1.25


def test_classify_command_writes_the_novelty(model, command, tmp_path):
    clips = make_clips(1, count=1)[0] * np.array([1, 1, 1000])[:, None, None]
    model.save(tmp_path / "model.json")
    np.save(tmp_path / "clips.npy", clips)
    result = command("classify", tmp_path / "model.json", tmp_path / "clips.npy")
    novelty = [float(row["novelty"]) for row in csv.DictReader(io.StringIO(result.stdout.decode()))]
    np.testing.assert_allclose(novelty, model.classify(clips).novelty)
    assert b"warning: 1 of 3 series" in result.stderr


def test_a_timed_recording_needs_a_window_if_the_clips_had_no_times(
    model, timed_model, command, tmp_path
):
    values = simulate("fast", 100, np.random.default_rng(0))
    times = np.arange(100) / RATE
    with pytest.raises(kinema.InvalidInput, match="window=SECONDS"):
        kinema.Segmenter(model).push(values, times)
    paths = tmp_path / "model.json", tmp_path / "session.npy"
    np.save(paths[1], values)
    model.save(paths[0])
    assert b"--window SECONDS" in command("segment", *paths, "--rate", RATE, check=False).stderr
    assert b",fast," in command("segment", *paths, "--rate", RATE, "--window", 3.2).stdout
    timed_model.save(paths[0])
    assert b"is assumed" in command("segment", *paths).stderr
    assert b"is assumed" not in command("segment", *paths, "--rate", RATE).stderr


def test_classify_warns_only_of_significant_novelty(model, command, tmp_path):
    clips, _ = make_clips(0)
    with pytest.warns(UserWarning, match="1 of 2 series .* series 1 has the highest novelty"):
        model.classify([clips[0], 1000 * clips[1]])
    scaled = clips[0] * np.geomspace(0.1, 1, 200)[:, None, None]
    with pytest.warns(UserWarning, match="of 200 series"):
        outlier = scaled[np.abs(model.classify(scaled).novelty - 1.3).argmin()]
    model.save(tmp_path / "model.json")
    for outlier_count, expects_warning in (1, False), (8, True):
        batch = np.stack([outlier] * outlier_count + [*clips[outlier_count:8]])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert np.sum(model.classify(batch).novelty > 1) == outlier_count
        np.save(tmp_path / "batch.npy", batch)
        stderr = command("classify", tmp_path / "model.json", tmp_path / "batch.npy").stderr
        assert bool(caught) == (b"unlike the training" in stderr) == expects_warning


def test_clips_of_one_second_keep_their_duration():
    model = kinema.train_classifier(*make_clips(0), np.linspace(0, 1, CLIP_LENGTH), channels=96)
    values, expected = make_session(2 * RATE)
    result = kinema.segment(model, values, np.arange(len(values)) / (2 * (CLIP_LENGTH - 1)))
    assert np.mean(result.labels == expected) > 0.9


def test_one_series_per_class_leaves_ordinary_input_familiar():
    model = kinema.train_classifier(*make_clips(0, count=1), channels=96)
    clips, _ = make_clips(1)
    assert np.mean(model.classify(clips).novelty > 1) < 0.1
    assert model.classify(1000 * clips).novelty.min() > 1


def test_saved_model_keeps_its_profile(model, tmp_path):
    values, _ = make_session()
    model.save(tmp_path / "model.json")
    for copy in kinema.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert copy.classify([values[:64]]).novelty == model.classify([values[:64]]).novelty
        assert kinema.segment(copy, values).intervals == kinema.segment(model, values).intervals


def test_intervals_match_the_session(model):
    values, expected = make_session()
    result = kinema.segment(model, values)
    starts, ends, labels, first_samples, counts = zip(*result.intervals, strict=True)
    assert list(labels) == [name if name in CLASSES else "none" for name, _ in SESSION]
    np.testing.assert_allclose(ends, np.cumsum([length for _, length in SESSION]), atol=20)
    assert starts == first_samples == (0, *ends[:-1])
    np.testing.assert_array_equal(np.repeat(labels, counts), result.labels)
    np.testing.assert_array_equal(result.class_indices == -1, result.labels == "none")
    assert np.mean(result.labels == expected) > 0.94


@pytest.mark.parametrize("rate", [15, 20, 50])
def test_recording_may_have_another_rate(model, timed_model, rate):
    values, expected = make_session(rate)
    jitter = np.random.default_rng(0).uniform(0, 0.1, len(values))
    times = 1.7e9 + (np.arange(len(values)) + jitter) / rate
    for result in (
        kinema.segment(timed_model, values, times),
        kinema.segment(model, values, times, window=CLIP_LENGTH / RATE),
    ):
        assert np.mean(result.labels == expected) > 0.9
        assert (result.intervals[0].start, result.intervals[-1].end) == (times[0], times[-1])


def make_interrupted_session():
    rng = np.random.default_rng(2)
    values, times = simulate("fast", 900, rng), np.arange(900) / RATE
    values[rng.random(values.shape) < 0.03] = np.nan
    values[:7] = values[200:300] = values[400:403] = values[-5:] = np.nan
    values[[7, 199, 300, 599, 600, -6]] = 0
    times[600:] += 1e12
    return values, times


def test_gaps_are_none(timed_model):
    intervals = kinema.segment(timed_model, *make_interrupted_session()).intervals
    assert [interval.label for interval in intervals] == ["none", "fast"] * 3 + ["none"]
    assert [interval.sample_count for interval in intervals] == [7, 193, 100, 300, 0, 295, 5]


def test_values_beyond_the_encoders_range_are_none(model):
    values = simulate("fast", 600, np.random.default_rng(0))
    values[200:400] = 1e300
    labels = kinema.segment(model, values).labels
    assert set(labels[210:390]) == {"none"}
    assert set(labels[:180]) == set(labels[420:]) == {"fast"}


@pytest.mark.parametrize("block_size", [1, 37])
def test_streaming_equals_offline(timed_model, block_size):
    segmenter = kinema.Segmenter(timed_model)
    for values, times in (make_session()[0], None), make_interrupted_session():
        labels = []
        for first in range(0, len(values), block_size):
            block = slice(first, first + block_size)
            labels.extend(segmenter.push(values[block], None if times is None else times[block]))
            # Two windows of lag, and a quarter of one until a gap is known to be long.
            assert first - len(labels) <= (2 + 1 / 4 + 1 / 16) * CLIP_LENGTH
        labels.extend(segmenter.finish())
        assert labels == list(kinema.segment(timed_model, values, times).labels)


def test_rejected_sample_leaves_the_segmenter_unchanged(timed_model):
    values, times = simulate("fast", 200, np.random.default_rng(0)), np.arange(200) / RATE
    segmenter = kinema.Segmenter(timed_model)
    assert segmenter.current_label == "none"
    labels = list(segmenter.push(values[:70], times[:70]))
    assert segmenter.current_label == "fast"
    for sample, time, cause in [
        ([0, 0], 1, "backwards at sample 70"),
        ([0, 0], None, "sample 70 has no time"),
        ([0, 0], np.nan, "finite"),
        ([0, np.inf], 9, "infinite"),
        ([0, 0, 0], 9, "3 dimensions"),
        ([0, 0], [9, 10], "2 times"),
    ]:
        with pytest.raises(kinema.InvalidInput, match=cause):
            segmenter.push(sample, time)
    labels += [*segmenter.push([]), *segmenter.push(values[70:], times[70:]), *segmenter.finish()]
    assert labels == ["fast"] * 200


def test_invalid_arguments_are_refused(timed_model):
    values, _ = make_session()
    for arguments, options, cause in [
        ([values[:40]], {}, "40 samples, which is less than the window"),
        ([values.T], {}, "dimensions"),
        ([values, 50.0 * np.arange(len(values))], {}, "must be in seconds"),
        ([values], {"window": 0.5}, "window.* 2 samples"),
        ([values], {"window": np.nan}, "window"),
        ([values], {"window": 1e300}, "window"),
        ([values], {"threshold": 0}, "threshold"),
    ]:
        with pytest.raises(kinema.InvalidInput, match=cause):
            kinema.segment(timed_model, *arguments, **options)


def test_earlier_model_needs_a_window():
    model = kinema.load(SAVED / "classifier_random.json")
    values = np.random.default_rng(0).normal(size=(200, model.dimension))
    times = np.arange(200) / 10
    with pytest.raises(kinema.InvalidInput, match="window=LENGTH"):
        kinema.segment(model, values, times)
    assert len(kinema.segment(model, values, times, window=2).labels) == 200


def test_importance_finds_the_informative_dimension(model):
    clips, _ = make_clips(1)
    importance = model.compute_dimension_importance(clips)
    # A donor has another class two times in three.
    assert importance == pytest.approx([2 / 3, 0], abs=0.15)
    with pytest.raises(kinema.InvalidInput, match="at least 2 series"):
        model.compute_dimension_importance(clips[:1])
    assert f"{100 * importance[0]:.1f}%" in kinema.report(model, clips)


def test_command_line_and_report_keep_labels_as_text(command, tmp_path):
    renamed = {"slow": "none", "medium": "=1+1", "fast": '<b>"a,b"</b>'}
    clips, labels = make_clips(0)
    times = np.arange(CLIP_LENGTH) / RATE
    model = kinema.train_classifier(clips, [renamed[label] for label in labels], times, channels=96)
    values, _ = make_session()
    recording = kinema.Trajectory(np.arange(len(values)) / RATE, values, ["x", "y"])
    paths = tmp_path / "model.json", tmp_path / "session.csv"
    model.save(paths[0])
    recording.save(paths[1])
    expected = kinema.segment(model, recording)
    assert set(expected.labels) == {"(none)", *renamed.values()}

    document = json.loads(command("segment", *paths, "--json").stdout)
    assert document["intervals"] == [interval._asdict() for interval in expected.intervals]
    for flags, texts in [
        ([], [interval.label for interval in expected.intervals]),
        (["--per-sample"], expected.labels),
    ]:
        rows = csv.DictReader(io.StringIO(command("segment", *paths, *flags).stdout.decode()))
        assert [row["label"] for row in rows] == [text.replace("=", "'=") for text in texts]

    for page in (
        command("report", *paths, "-o", "-").stdout.decode(),
        kinema.report(model, recording),
    ):
        root = ElementTree.fromstring(re.sub(r"<meta [^>]*>", "", page))
        assert root.find(".//b") is None
        assert "Permutation importance" in page
        lanes = {svg.get("aria-label"): svg[0].get("d") for svg in root.iter("svg")}
        for label in set(expected.labels):
            pixels = np.array(re.findall(r"M(\d+) 0H(\d+)", lanes[label]), dtype=float)
            spans = [interval[:2] for interval in expected.intervals if interval.label == label]
            np.testing.assert_allclose(pixels / 2000 * recording.duration, spans, atol=0.1)
    with pytest.raises(kinema.InvalidInput, match="cut the recording"):
        kinema.report(model, recording, timeline=False)
