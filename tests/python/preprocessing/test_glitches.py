import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinema
from kinema import DMP, Glitch, ProMP

TIMES = np.linspace(0, 1, 120)


def demos(count=6):
    random = np.random.default_rng(0)
    waves = np.cos(np.pi * np.outer(TIMES, np.arange(3)))
    return random.normal(waves @ random.normal(np.eye(3), 0.1, (count, 3, 3)), 0.003)


def assert_left_out(values, places, value, **options):
    missing, spoiled = values.copy(), values.copy()
    for place in places:
        missing[place], spoiled[place] = np.nan, value
    model, expected = ProMP.fit(spoiled, **options), ProMP.fit(missing, **options)
    assert model.summary.glitches == tuple(Glitch(*place, value) for place in places)
    assert model.rotations == expected.rotations
    np.testing.assert_array_equal(model.weight_mean, expected.weight_mean)
    np.testing.assert_array_equal(model.std(TIMES / 2), expected.std(TIMES / 2))


@pytest.mark.parametrize("value", [1e6, -9999, 25, 3.4e38, -1e300])
@pytest.mark.parametrize("row", [0, 57, 119])
@pytest.mark.parametrize("count", [1, 6])
def test_a_spike_is_taken_as_missing_and_named(value, row, count):
    assert_left_out(demos(count), [(count - 1, row, 1)], value)


def test_a_dropout_and_a_mark_at_every_start_are_left_out():
    assert_left_out(demos(), [(2, row, 1) for row in range(40, 60)], -9999)
    assert_left_out(demos(), [(index, 0, 2) for index in range(6)], -9999)


@pytest.mark.parametrize("count", [1, 6])
def test_a_leap_and_return_within_the_range_is_left_out(count):
    assert_left_out(demos(count), [(count - 1, 10, 1)], -0.5)


def test_small_impacts_and_heavy_tailed_noise_are_no_leaps():
    values = demos()
    values[:, 10, 1] -= 1
    assert ProMP.fit(values).summary.glitches == ()
    assert DMP.fit(np.random.default_rng(0).laplace(size=(300, 100))).glitches == ()


def test_rows_are_counted_before_trimming():
    waiting = np.pad(demos(), ((0, 0), (30, 0), (0, 0)), "edge")
    assert_left_out(waiting, [(1, 80, 2)], 1e6, trim=True, align=True)


@pytest.mark.parametrize("first", [60, 117, 120])
def test_a_gripper_is_no_glitch_but_may_have_one(first):
    values = demos()
    values[:, :, 0] = 0
    values[:2, first:, 0] = 255
    assert ProMP.fit(values).summary.glitches == ()
    assert_left_out(values, [(1, 118, 0)], 1e6)


def test_an_impact_in_every_demonstration_is_motion():
    values = demos()
    values[range(6), [50, 51, 50, 49, 52, 50], 2] += 40
    assert ProMP.fit(values).summary.glitches == ()


def test_rotations_that_jump_for_one_sample_are_no_glitches():
    turns = Rotation.from_rotvec(0.02 * demos().reshape(-1, 3)).as_quat().reshape(6, -1, 4)
    turns[3, 20] *= -1
    yaw = np.tile(170 + 10.001 * np.sin(np.pi * TIMES[:, None] * 119 / 120), (6, 1, 1))
    values = np.concatenate([turns, (yaw + 180) % 360 - 180], axis=2)
    assert (values[0, :, 4] < 0).sum() == 1
    model = ProMP.fit(values)
    assert (len(model.rotations), model.summary.glitches) == (2, ())
    assert_left_out(values, [(4, 33, 1)], 1e6)


def test_a_spike_does_not_hide_that_an_angle_wraps():
    values = (150 + 60 * demos() + 180) % 360 - 180
    assert ProMP.fit(values).rotations
    assert_left_out(values, [(0, 7, 1)], 1e6)


def test_a_dmp_and_the_command_line_name_them(command, tmp_path):
    values = demos(1)[0]
    clean = DMP.fit(values).rollout(TIMES)
    values[40, 1] = -9999
    model = DMP.fit(values)
    assert model.glitches == (Glitch(0, 40, 1, -9999),)
    np.testing.assert_allclose(model.rollout(TIMES), clean, atol=0.01)
    kinema.Trajectory(TIMES, values, ["x", "y", "z"]).save(tmp_path / "log.csv")
    for kind in ("promp", "dmp"):
        run = command("learn", tmp_path / "log.csv", "--model", kind, "-o", tmp_path / "model.json")
        assert b"log.csv: sample 40 is -9999 in dimension 1 (y)" in run.stderr


def test_a_spike_does_not_hide_a_rhythm():
    times = np.linspace(0, 10, 1001)
    values = np.sin(5 * times)
    values[333] = 1e6
    assert kinema.find_cycles([values], times).period == pytest.approx(2 * np.pi / 5, rel=0.01)


def test_real_recordings_have_none_but_one_misread_row(real_data):
    folder, read = real_data / "demos", kinema.read_demonstrations
    sets = [list(np.load(file)) for file in (folder / "robotasks9").glob("*.npy")]
    sets += [
        read(sorted(one.glob("*.log")), time=1) for one in (folder / "icub-reaching").iterdir()
    ]
    sets += [read(folder / "whole-body")]
    for recordings in sets:
        for shown in (recordings, *recordings):
            assert DMP.fit(shown, n_basis=10).glitches == ()
    found = DMP.fit(read(folder / "xarm-pouring"), n_basis=10).glitches
    assert [(one.row, one.column) for one in found] == [(36, index) for index in (0, 1, 2, 4, 5)]


def gestures(examples):
    train, test = (examples / f"gestures_{part}.ts" for part in ("train", "test"))
    return *kinema.read_labelled(train), *kinema.read_labelled(test)


@pytest.mark.parametrize("mode", ["random", "signature"])
@pytest.mark.parametrize("spike", [-9999, 1e12])
def test_a_spike_leaves_a_classifier_as_good(examples, mode, spike):
    series, labels, unseen, truth = gestures(examples)
    series[3][10] = spike
    classifier = kinema.train_classifier(series, labels, mode=mode)
    assert classifier.classify(unseen).accuracy(truth) == 1


@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_spike_can_still_be_what_tells_a_class(noise):
    random = np.random.default_rng(0)
    series = random.normal(0, noise, (60, 50, 1))
    series[np.arange(0, 60, 2), random.integers(5, 45, 30)] = 50
    labels = ["knock", "quiet"] * 30
    classifier = kinema.train_classifier(series[:40], labels[:40])
    assert classifier.classify(series[40:]).accuracy(labels[40:]) == 1


def test_a_library_names_a_glitch_and_learns_as_if_it_were_missing(examples):
    series, labels, unseen, _ = gestures(examples)
    found = []
    for value in np.nan, 1e6:
        series[4][10, 1] = value
        library = kinema.SkillLibrary.fit(series, labels)
        found.append(library.complete(unseen[0][:12]).rest.values)
    assert library.glitches == ((4, 10, 1, 1e6),)
    np.testing.assert_array_equal(*found)


def test_a_report_draws_a_glitch_as_a_gap(examples, tmp_path):
    demos = [np.array(demo) for demo in kinema.read_demonstrations(examples / "reach")]
    model = kinema.ProMP.fit(demos)
    for name, value in ("gap", np.nan), ("glitch", -9999):
        demos[2][7, 0] = value
        kinema.report(model, demos, path=tmp_path / f"{name}.html")
    assert (tmp_path / "gap.html").read_text() == (tmp_path / "glitch.html").read_text()


@pytest.mark.parametrize("value", [-9999, 65535, -500])
@pytest.mark.parametrize(("demo_count", "row_count"), [(6, 12), (3, 40), (4, 90)])
def test_frequent_sentinel_is_missing(value, demo_count, row_count):
    indices = [
        (demo, 5 * demo + row, 1) for demo in range(demo_count) for row in range(2, 2 + row_count)
    ]
    assert_left_out(demos(), indices, value)


@pytest.mark.parametrize("scale", [[1, 400, 1], [1, 0, 1]])
def test_conventional_sentinel_is_missing_in_wide_or_noisy_column(scale):
    values = np.random.default_rng(1).normal(scale * demos(), 0.001)
    assert_left_out(values, [(demo, row, 1) for demo in (0, 3) for row in range(30, 70)], -9999)


def test_saturation_is_not_a_sentinel():
    assert ProMP.fit(demos().clip(-0.8, 0.8)).summary.glitches == ()
    assert ProMP.fit((1500 * demos()).clip(-999, 999)).summary.glitches == ()


def make_named_demos(values, names):
    return [kinema.Trajectory(TIMES, rows, list(names)) for rows in values]


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("rows", [range(3), range(50, 52), range(30, 70), range(112, 120)])
def test_tracking_dropout_to_zero_is_missing(count, rows):
    """Column 1 crosses zero, so the zeros are within its range."""
    values = demos(count) + [0.5, 0, 2]
    indices = [(0, row, column) for row in rows for column in range(3)]
    if count > 1:
        assert_left_out(values, indices, 0)
    values[0, rows] = 0
    glitches = ProMP.fit(make_named_demos(values, "xyz")).summary.glitches
    assert glitches == tuple(Glitch(*index, 0) for index in indices)


def test_position_dropouts_at_different_phases_are_missing():
    values = demos() + 3
    for index in range(6):
        values[index, 18 * index : 18 * index + 10] = 0
    assert len(ProMP.fit(make_named_demos(values, "xyz")).summary.glitches) == 6 * 10 * 3


@pytest.mark.parametrize("offset", [2, 500])
@pytest.mark.parametrize("length", [4, 40])
@pytest.mark.parametrize(
    ("names", "count", "stop_count", "shift"),
    [
        ([], 6, 6, 0),
        ([], 6, 4, 15),
        ("xyz", 6, 6, 0),
        (["linear.x", "linear.y", "angular.z"], 1, 1, 0),
        (["vx", "vy", "wz"], 6, 1, 0),
        (["Fx", "Fy", "Fz"], 6, 2, 15),
    ],
)
def test_commanded_stop_is_kept(names, count, stop_count, shift, length, offset):
    values = demos(count) + offset
    for index in range(stop_count):
        first = 20 + shift * index
        values[index, first : first + length] = 0
    assert ProMP.fit(make_named_demos(values, names), average_routes=True).summary.glitches == ()


@pytest.mark.parametrize(("offset", "value"), [(3, 0), (500, -1)])
def test_frequent_sentinel_nearer_to_zero_than_the_readings_is_missing(offset, value):
    indices = [(demo, 9 * demo + row, 1) for demo in range(3) for row in range(5, 25)]
    assert_left_out(demos() + offset, indices, value)


def test_zeros_of_the_task_are_kept():
    forces, signal = demos() + 3, demos() + 3
    for demo in range(6):
        forces[demo, : 30 + demo] = 0
        signal[demo, 40 + 4 * demo : 46 + 4 * demo, 1] = 0
    for values in (forces, signal, demos().clip(0), demos().round(1)):
        assert ProMP.fit(values).summary.glitches == ()
