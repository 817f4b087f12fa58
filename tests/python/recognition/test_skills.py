"""The skill library, on simulated strokes whose skill, progress and rest are known."""

import pickle

import numpy as np
import pytest

import kinema
from kinema import InvalidInput, SkillLibrary

SHAPES = {
    "arc": lambda s: (1 - np.cos(np.pi * s), np.sin(np.pi * s)),
    "dip": lambda s: (2 * s, -np.sin(np.pi * s)),
    "wave": lambda s: (-2 * s, 0.5 * np.sin(2 * np.pi * s)),
}


def stroke(name, size=1.0, until=1.0, samples=100):
    return size * np.column_stack(SHAPES[name](np.linspace(0, until, samples)))


def demonstrations(count=6, transform=lambda values: values):
    rng = np.random.default_rng(0)
    labels = [name for name in SHAPES for _ in range(count)]
    demos = [stroke(name, rng.normal(1, 0.1), samples=rng.integers(60, 140)) for name in labels]
    return [transform(demo + rng.normal(0, 0.002, demo.shape)) for demo in demos], labels


@pytest.fixture(scope="module")
def library():
    return SkillLibrary.fit(*demonstrations())


@pytest.mark.parametrize("evidence", ["both", "developments", "likelihood"])
@pytest.mark.parametrize("until", [0.3, 0.6, 1.0])
def test_finds_the_skill_and_the_progress(library, evidence, until):
    for name in SHAPES:
        result = library.recognise(stroke(name, 1.05, until), evidence=evidence)
        assert result.label == name
        assert result.progress == pytest.approx(until, abs=0.05)
        assert result.probabilities.sum() == pytest.approx(1)
        assert result.probabilities[library.labels.index(name)] > 0.9


def test_a_shared_start_leaves_the_skill_open():
    rng = np.random.default_rng(1)
    fraction = np.linspace(0, 1, 80)

    def fork(side):
        bend = side * 4 * np.maximum(fraction - 0.5, 0) ** 2 + rng.normal(0, 0.02) * fraction
        return np.column_stack([rng.normal(1, 0.05) * fraction, bend])

    sides = [-1, 1] * 9
    forks = SkillLibrary.fit([fork(side) for side in sides], sides)
    assert np.mean([forks.recognise(fork(1)[:25]).probabilities.max() for _ in range(9)]) < 0.8
    assert forks.recognise(fork(1)[:65]).probabilities[1] > 0.95


def test_other_motions_are_none_of_these(library):
    turn = np.linspace(0, 6 * np.pi, 100)
    for motion in np.column_stack([np.sin(turn), 1 - np.cos(turn)]), stroke("arc") + 3:
        assert library.recognise(motion).label is None


@pytest.mark.parametrize(("seconds", "samples"), [(0.1, 20), (40.0, 3000)])
def test_the_completion_is_continuous_and_keeps_the_speed(library, seconds, samples):
    prefix = stroke("arc", 1.15, 0.5, samples)
    completion = library.complete(prefix, 1e9 + np.linspace(0, seconds, samples), samples=50)
    truth = stroke("arc", 1.15, samples=99)[49:]
    np.testing.assert_allclose(completion.rest.values[0], prefix[-1], atol=1e-8)
    assert completion.rest.times[0] == 1e9 + seconds
    assert completion.rest.duration == pytest.approx(seconds, rel=0.15)
    plain = library["arc"].mean(np.linspace(0.5, 1, 50))
    assert np.abs(completion.rest.values - truth).mean() < 0.5 * np.abs(plain - truth).mean()
    assert (np.abs(completion.rest.values - truth) < 3 * completion.std).mean() > 0.9


def test_a_skill_can_be_chosen(library):
    completion = library.complete(stroke("arc", until=0.5), skill="dip")
    assert (completion.skill, completion.known) == ("dip", False)


def test_waiting_changes_little(library):
    prefix = stroke("wave", until=0.6)
    waits = np.ones(100, int)
    waits[[0, 40]] = 5000
    noise = np.random.default_rng(0).normal(0, 0.001, (waits.sum(), 2))
    result = library.recognise(np.repeat(prefix, waits, axis=0) + noise)
    assert result.label == "wave"
    assert result.progress == pytest.approx(0.6, abs=0.05)


def test_a_wait_at_the_goal_counts_if_the_skill_has_one(library):
    def append_dwell(values, fraction=1.0):
        return np.pad(values, [(0, round(fraction * len(values))), (0, 0)], mode="edge")

    waiting = SkillLibrary.fit(*demonstrations(transform=append_dwell))
    for name in SHAPES:
        for fraction in 0.5, 1.0:
            result = waiting.recognise(append_dwell(stroke(name), fraction))
            assert result.progress == pytest.approx((1 + fraction) / 2, abs=0.1)
        paused = waiting.recognise(append_dwell(stroke(name, until=0.5)))
        assert paused.progress == pytest.approx(0.25, abs=0.05)
        paused = library.recognise(append_dwell(stroke(name, until=0.88)))
        assert paused.progress == pytest.approx(0.88, abs=0.05)


@pytest.mark.parametrize("seconds", [0.1, 30.0])
def test_the_completion_follows_the_last_velocity(library, seconds):
    prefix = stroke("arc", until=0.5, samples=80)
    prefix[:, 1] += 0.05 * np.linspace(0, 1, 80) ** 12  # It veers off at the last moment.
    times = np.linspace(0, seconds, 80)
    rest = library.complete(prefix, times, samples=500).rest
    before = (prefix[-1, 1] - prefix[-2, 1]) / times[1]
    after = (rest.values[1, 1] - rest.values[0, 1]) / (rest.times[1] - rest.times[0])
    assert 0.3 < after / before < 1.1  # Positions alone give a tenth.


def test_units_do_not_matter(library):
    def transform(values):
        return values * [1000, 1e-3] + [5e4, -7]

    prefix = stroke("dip", 0.9, 0.1)
    result = SkillLibrary.fit(*demonstrations(transform=transform)).complete(transform(prefix))
    expected = library.complete(prefix)
    np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=1e-4)
    np.testing.assert_allclose(result.rest.values, transform(expected.rest.values), rtol=1e-5)


def test_gaps_and_idle_columns():
    rng = np.random.default_rng(2)

    def transform(values):
        noise = rng.normal(3, 1e-4, len(values))
        values = np.column_stack([values, noise, np.full(len(values), 0.1)])
        values[rng.random(values.shape) < 0.2] = np.nan
        values[20:28] = np.nan
        return values

    incomplete = SkillLibrary.fit(*demonstrations(transform=transform))
    for name in SHAPES:
        completion = incomplete.complete(transform(stroke(name, until=0.5)))
        assert completion.label == name
        np.testing.assert_allclose(completion.rest.values[-1, :2], stroke(name)[-1], atol=0.2)


def test_rotations_keep_their_sign_and_branch():
    rng = np.random.default_rng(3)

    def transform(values):
        half = values / 2
        turn = np.column_stack([np.ones(len(values)), half, half.prod(axis=1)])
        turn *= rng.choice([-1, 1], (len(values), 1)) / np.linalg.norm(turn, axis=1, keepdims=True)
        return np.column_stack([turn, (350 + 40 * values[:, 0]) % 360])

    poses = SkillLibrary.fit(*demonstrations(transform=transform), quaternions="0:wxyz", degrees=4)
    poses = pickle.loads(pickle.dumps(poses))
    for name in [*SHAPES, *SHAPES]:
        prefix = transform(stroke(name, until=0.5))
        completion = poses.complete(prefix)
        assert completion.label == name
        np.testing.assert_allclose(completion.rest.values[0], prefix[-1], atol=1e-6)
        goal = transform(stroke(name))[-1]
        assert abs(completion.rest.values[-1, :4] @ goal[:4]) > 0.99
        assert abs((completion.rest.values[-1, 4] - goal[4] + 180) % 360 - 180) < 10


def test_one_example_of_each():
    sparse = SkillLibrary.fit(*demonstrations(count=1))
    for name in SHAPES:
        assert sparse.complete(stroke(name, until=0.5)).label == name


def test_finds_the_skills_without_labels():
    demos, _ = demonstrations()
    result = SkillLibrary.fit(demos)
    assert [result.recognise(stroke(name, until=0.5)).label for name in SHAPES] == ["0", "1", "2"]
    assert SkillLibrary.fit(demos[:6]).labels == ["0"]


def test_the_tracker_agrees_with_the_library(library):
    prefix = stroke("dip", until=0.4, samples=300)
    tracker = library.tracker()
    tracker.update([5, 5])
    tracker.reset()
    assert tracker.update([np.nan, np.nan]) is None
    for sample in prefix:
        result = tracker.update(sample)
    with pytest.raises(InvalidInput, match="backwards"):
        tracker.update([0, 0], time=3)
    expected = library.complete(prefix)
    np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=1e-9)
    np.testing.assert_allclose(tracker.complete().rest.values, expected.rest.values, atol=1e-6)


def test_one_sample_and_a_finished_motion_complete(library):
    for prefix in np.zeros((1, 2)), np.zeros((9, 2)), stroke("arc"):
        completion = library.complete(prefix)
        np.testing.assert_allclose(completion.rest.values[0], prefix[-1], atol=1e-8)
        assert np.isfinite([completion.rest.values, completion.std]).all()


def test_files_and_pickles_are_exact(library, tmp_path):
    library.save(tmp_path / "library.json")
    prefix = stroke("arc", until=0.1)
    expected = library.complete(prefix)
    for copy in kinema.load(tmp_path / "library.json"), pickle.loads(pickle.dumps(library)):
        completion = copy.complete(prefix)
        np.testing.assert_array_equal(completion.probabilities, expected.probabilities)
        np.testing.assert_array_equal(completion.rest.values, expected.rest.values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda library: library.recognise(np.ones((5, 3))), "3 dimensions, but the library has 2"),
        (lambda library: library.recognise(np.ones((0, 2))), "the motion"),
        (lambda library: library.recognise([[0, np.nan], [1, np.nan]]), "only missing values"),
        (lambda library: library.recognise(stroke("arc"), evidence="luck"), "luck"),
        (lambda library: library.complete(stroke("arc"), skill="loop"), 'no skill "loop"'),
        (lambda library: library.complete(stroke("arc"), samples=1), "from 2"),
        (lambda library: library.tracker().update([1]), "1 values"),
        (lambda library: library.tracker().complete(), "no values yet"),
        (lambda _: SkillLibrary.fit([stroke("arc")] * 2, "aa"), "two skills or more"),
        (lambda _: SkillLibrary.fit([stroke("arc")] * 3, "ab"), "3 demonstrations but 2 labels"),
        (lambda _: SkillLibrary.fit([], []), "demonstration"),
    ],
)
def test_bad_input_is_named(library, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(library)


def test_the_first_samples_of_a_shared_start_decide_nothing():
    rng, s = np.random.default_rng(0), np.linspace(0, 1, 200)[:, None]

    def reaches(goal, count):
        rise = 3 * s**2 - 2 * s**3
        ends = rng.normal([[0, 0, 0], goal], 0.02, (count, 2, 3))
        return [a + (b - a) * rise + rng.normal(0, 0.001, (200, 3)) for a, b in ends]

    demos = [x for goal in ([1, 0, 0], [0, 1, 0], [1, 1, 0.5]) for x in reaches(goal, 8)]
    library = kinema.SkillLibrary.fit(demos, np.repeat(list("abc"), 8))
    confidence = [library.recognise(x[:3]).probabilities.max() for x in reaches([0, 1, 0], 20)]
    assert np.mean(confidence) < 0.6


def test_finished_recordings_that_idle_for_various_times_read_as_finished():
    rng = np.random.default_rng(0)

    def transform(values):
        idle = round(rng.uniform(0.2, 1.5) * len(values))
        waiting = np.pad(values, [(0, idle), (0, 0)], mode="edge")
        return waiting + rng.normal(0, 0.002, waiting.shape)

    library = SkillLibrary.fit(*demonstrations(count=8, transform=transform))
    for name in SHAPES:
        for size in 0.9, 1.0, 1.1:
            finished = np.pad(stroke(name, size), [(0, 130), (0, 0)], mode="edge")
            assert library.recognise(finished).progress > 0.95
            assert library.recognise(finished[:50]).progress < 0.45


def test_a_pause_at_the_start_of_a_loop_is_not_its_final_wait():
    def loop(size, way, before=0, after=100):
        turn = np.pad(np.linspace(0, 2 * np.pi, 100), (before, after), mode="edge")
        return size * np.column_stack([way * np.sin(turn), 1 - np.cos(turn)])

    sizes, ways = np.linspace(0.9, 1.1, 8), [-1, 1] * 4
    loops = SkillLibrary.fit([loop(*pair) for pair in zip(sizes, ways, strict=True)], ways)
    assert loops.recognise(loop(1, 1)).progress > 0.95
    assert loops.recognise(np.pad(loop(1, 1)[:3], [(0, 200), (0, 0)], mode="edge")).progress < 0.2


def test_trimming_drops_the_wait_from_the_progress():
    def append_dwell(values):
        return np.pad(values, [(0, len(values)), (0, 0)], mode="edge")

    trimmed = SkillLibrary.fit(*demonstrations(transform=append_dwell), trim=True)
    assert trimmed.recognise(stroke("arc")).progress > 0.95
    assert trimmed.recognise(append_dwell(stroke("arc", until=0.88))).progress < 0.95


def test_large_library_is_calibrated_on_subsets():
    """It has more skills than one calibration fold takes."""
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 40)
    shapes = np.cos(np.pi * np.outer(times, np.arange(4))) @ rng.normal(size=(45, 4, 3))
    demos = rng.normal(shapes.repeat(2, axis=0), 0.01)
    large = SkillLibrary.fit(demos, [str(index // 2) for index in range(len(demos))])
    labels = [large.recognise(rng.normal(shape, 0.01)).label for shape in shapes]
    assert labels == [str(index) for index in range(len(shapes))]


def test_std_covers_a_skill_that_the_prefix_cannot_tell_from_another():
    random, phase = np.random.default_rng(0), np.linspace(0, 1, 60)
    branch = np.clip(2 * phase - 1, 0, 1) ** 2
    demos = [np.c_[phase, sign * branch] + random.normal(0, 0.02, 2) for sign in [1, -1] * 10]
    library = kinema.SkillLibrary.fit(demos, ["up", "down"] * 10)
    completion = library.complete(demos[0][:15], samples=20)
    # The other skill ends 2 away, so the RMS error at the end is 2 sqrt(p).
    expected = 2 * np.sqrt(completion.probabilities.min())
    assert completion.std[-1, 1] == pytest.approx(expected, rel=0.05)
    assert expected > 0.5 > 5 * library.complete(demos[0][:15], skill="up").std[-1, 1]
