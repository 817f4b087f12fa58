"""Discrete columns, analogue grippers and their events, on simulated and real demonstrations."""

import json
import pickle

import numpy as np
import pytest

import kinema

NAMES = ["x", "y", "z", "gripper"]
PHASE = np.linspace(0, 1, 200)


def smoothstep(phase):
    phase = np.clip(phase, 0, 1)
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


def simulate_transfers(count=6, levels=(0.0, 1.0), names=NAMES, rise_time=0.0, seed=0):
    """Return demonstrations that dwell at z = 0 around both switches, and the switches' times."""
    rng = np.random.default_rng(seed)
    waypoints = np.array(
        [[0, 0, 3], [2, 1, 0], [2, 1, 0], [1, 3, 2], [0, 4, 0], [0, 4, 0], [0, 3, 3]]
    )
    demos, switch_times = [], []
    for _ in range(count):
        durations = np.array([2, 0.8, 1.5, 1.5, 0.8, 1.5]) * rng.uniform(0.75, 1.25, 6)
        starts = np.cumsum(durations) - durations
        times = np.arange(0, durations.sum(), 0.025)
        path = smoothstep((times[:, None] - starts) / durations) @ np.diff(waypoints, axis=0)
        switches = (starts + durations / 2)[[1, 4]]
        closure = smoothstep(0.5 + (times[:, None] - switches) / (rise_time + 1e-12)) @ [1, -1]
        path = waypoints[0] + path + rng.normal(0, 1e-3, path.shape)
        demos.append(
            kinema.Trajectory(times, np.c_[path, np.interp(closure, [0, 1], levels)], names)
        )
        switch_times.append(switches)
    return demos, np.array(switch_times)


def replace_last_column(demo, rows, value):
    values = demo.values.copy()
    values[rows, -1] = value
    return kinema.Trajectory(demo.times, values, demo.names)


def make_grid(model):
    return np.linspace(0, model.duration, 1000)


@pytest.fixture(scope="module")
def model():
    return kinema.ProMP.fit(simulate_transfers()[0])


@pytest.mark.parametrize("levels", [(0, 1), (0.08, 0), (-1, 1), (0, 5), (0, 360), (2000, 1000)])
@pytest.mark.parametrize("names", [NAMES, []])
def test_levels_and_mean_switch_times_are_kept(levels, names):
    demos, switch_times = simulate_transfers(levels=levels, names=names)
    model = kinema.ProMP.fit(demos)
    assert model.discrete_columns == [3] and not model.rotations and not model.summary.glitches
    assert [(event.column, event.value) for event in model.events] == [
        (3, levels[1]),
        (3, levels[0]),
    ]
    event_times = [event.time for event in model.events]
    np.testing.assert_allclose(event_times, switch_times.mean(axis=0), atol=0.0125)
    times = make_grid(model)
    expected = np.where((times >= event_times[0]) & (times < event_times[1]), *levels[::-1])
    for motion in model.mean(times), *model.sample(times, 2), kinema.DMP.fit(demos).rollout(times):
        np.testing.assert_array_equal(motion[:, 3], expected)
    assert not model.mean(times, "velocity")[:, 3].any()
    assert model.std(times)[:, 3].max() < 1e-6 * np.ptp(levels)


def test_alignment_keeps_the_dwell(model):
    unaligned = kinema.ProMP.fit(simulate_transfers()[0], align_events=False)
    assert model.preprocessing.align_events and not unaligned.preprocessing.align_events
    times = np.add.outer([event.time for event in model.events], [-0.25, 0, 0.25]).ravel()
    assert np.abs(model.mean(times)[:, 2]).max() < 0.003 < np.abs(unaligned.mean(times)[:, 2]).max()


def test_alignment_rescales_recorded_velocities():
    times = 4 * PHASE
    demos = [np.c_[times**2, times > start, 2 * times, 0 * times] for start in (1.6, 2.0, 2.4)]
    model = kinema.ProMP.fit(demos, times, with_velocities=True)
    assert model.mean(model.events[0].time)[0] == pytest.approx(12.32 / 3, abs=0.05)
    assert np.sqrt(model.position_noise[0]) < 0.01


@pytest.mark.parametrize(
    "make_column",
    [
        lambda rng: np.ones(200),
        lambda rng: np.round(5 * smoothstep(PHASE)),
        lambda rng: np.round(2047.2 + 0.6 * PHASE),
        lambda rng: np.round(rng.normal(0.3, 0.2, 200)),
        lambda rng: 0.0015 * (rng.uniform(0.4, 0.6) < PHASE),
        lambda rng: np.where(rng.uniform(0.4, 0.6) < PHASE, 180.0, -180.0),
    ],
    ids=["constant", "staircase", "one count", "flicker", "one count in radians", "branch cut"],
)
def test_encoders_and_constants_are_not_discrete(make_column):
    rng = np.random.default_rng(1)
    model = kinema.ProMP.fit([np.c_[smoothstep(PHASE), make_column(rng)] for _ in range(4)])
    assert model.discrete_columns == [] and model.events == []


def test_a_glitch_in_a_discrete_column_is_removed():
    demos, _ = simulate_transfers()
    demos[2] = replace_last_column(demos[2], 30, -9999)
    model = kinema.ProMP.fit(demos)
    assert model.summary.glitches == (kinema.Glitch(2, 30, 3, -9999),)
    assert [event.value for event in model.events] == [1, 0]


def test_trimming_keeps_a_pulse_at_rest():
    trigger = np.where((PHASE > 0.1) & (PHASE < 0.105), 5.0, 0.0)
    model = kinema.ProMP.fit([np.c_[smoothstep(2 * PHASE - 0.6), trigger]], trim=True)
    assert [event.value for event in model.events] == [5, 0] and model.duration < 0.75


def test_declared_columns_replace_detection():
    demos, _ = simulate_transfers()
    assert kinema.ProMP.fit(demos, discrete=[]).events == []
    noise = np.random.default_rng(2).normal(0, 0.01, 1000)
    noisy = [
        replace_last_column(d, slice(None), d.values[:, 3] + noise[: len(d.times)]) for d in demos
    ]
    assert kinema.ProMP.fit(noisy).discrete_columns == []
    declared = kinema.ProMP.fit(noisy, discrete="gripper")
    np.testing.assert_allclose(
        np.unique(declared.mean(make_grid(declared))[:, 3]), [0, 1], atol=0.01
    )
    with pytest.raises(kinema.InvalidInput, match='discrete lists "valve"'):
        kinema.ProMP.fit(demos, discrete="valve")


@pytest.mark.parametrize("names", [NAMES, []])
def test_a_demonstration_with_other_switches_is_named(names):
    demos, _ = simulate_transfers(names=names)
    demos[4] = replace_last_column(demos[4], slice(10, 30), 1)
    with pytest.raises(kinema.InvalidInput, match="demonstration 4 has 4 .*align_events=False"):
        kinema.ProMP.fit(demos)
    model = kinema.ProMP.fit(demos, align_events=False)
    assert model.summary.event_mismatches == (4,) and len(model.events) == 2


@pytest.mark.parametrize("names", [NAMES, []])
def test_an_analogue_gripper_has_events_and_may_regrasp(names):
    demos, switch_times = simulate_transfers(levels=(80, 20), names=names, rise_time=0.3)
    demos[1] = replace_last_column(demos[1], slice(10, 25), 30)
    model = kinema.ProMP.fit(demos)
    assert model.discrete_columns == [] and model.summary.event_mismatches == (1,)
    np.testing.assert_allclose([event.value for event in model.events], [20, 80], atol=0.5)
    expected_times = np.delete(switch_times, 1, axis=0).mean(axis=0)
    np.testing.assert_allclose([event.time for event in model.events], expected_times, atol=0.1)
    assert model.mean(model.events[0].time + 0.25)[3] == pytest.approx(20, abs=4)
    assert kinema.ProMP.fit(demos, grippers=[], average_routes=True).events == []


def test_a_dmp_and_a_library_name_a_regrasp(tmp_path, command):
    demos = simulate_transfers(levels=(80, 20), rise_time=0.3)[0]
    demos[3] = replace_last_column(demos[3], slice(10, 25), 30)
    with pytest.warns(UserWarning, match="events of demonstration 3 differ"):
        kinema.DMP.fit(demos)
    others = [kinema.Trajectory(d.times, d.values * [-1, 1, 1, 1], NAMES) for d in demos[:3]]
    with pytest.warns(UserWarning, match="events of demonstration 6 differ"):
        kinema.SkillLibrary.fit(others + demos, ["left"] * 3 + ["right"] * len(demos))
    for label, motions in ("left", others), ("right", demos):
        (tmp_path / "data" / label).mkdir(parents=True)
        for index, motion in enumerate(motions):
            motion.save(tmp_path / "data" / label / f"{index}.csv")
    for kind, directory in ("dmp", "data/right"), ("library", "data"):
        result = command("learn", tmp_path / directory, "--model", kind, "-o", tmp_path / "m.json")
        assert b"3.csv differ in number or direction" in result.stderr


def test_via_points_may_repeat_the_level_only(model):
    time = model.events[0].time
    for level in np.nan, 0, 1:
        conditioned = model.condition(time, [2.01, 1, 0, level], velocity=[0, 0, 0, 0])
        np.testing.assert_allclose(conditioned.mean(time), [2.01, 1, 0, 1], atol=1e-8)
        assert {constraint.coordinate for constraint in conditioned.constraints} == {0, 1, 2}
    with pytest.raises(kinema.InvalidInput, match=r"\(gripper\) to 1, but that column is discrete"):
        model.condition(0.5, {"gripper": 1})
    dmp = kinema.DMP.fit(simulate_transfers()[0])
    assert dmp.with_goal([1, 1, 1, 0]).goal.tolist() == [1, 1, 1, 0]
    with pytest.raises(kinema.InvalidInput, match="is discrete"):
        dmp.with_goal([1, 1, 1, 0.5])


def test_events_follow_the_path_when_it_is_retimed(model):
    retimed = model.with_duration(3).with_phase(kinema.Phase.exponential(2))
    for before, after in zip(model.events, retimed.events, strict=True):
        np.testing.assert_allclose(retimed.mean(after.time), model.mean(before.time), atol=1e-9)
    dmp = kinema.DMP.fit(simulate_transfers()[0])
    assert dmp.with_duration(2 * dmp.duration).events[1].time == 2 * dmp.events[1].time


def test_events_are_saved_and_pickled(model, tmp_path):
    for original in model, kinema.DMP.fit(simulate_transfers()[0]):
        original.save(tmp_path / "model.json")
        for copy in kinema.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(original)):
            assert copy.events == original.events and copy.discrete_columns == [3]
            assert copy.preprocessing.align_events


def test_a_discrete_column_after_a_quaternion():
    demos = [
        np.c_[np.cos(half * PHASE), np.sin(half * PHASE), 0 * PHASE, 0 * PHASE, half / 2 < PHASE]
        for half in (0.8, 0.9, 1.0)
    ]
    model = kinema.ProMP.fit(demos, quaternions="0:wxyz")
    assert model.events == [(4, pytest.approx(0.45, abs=0.005), 1)]
    assert model.condition(1, [0.6, 0.8, 0, 0, 1]).mean([0, 1])[:, 4].tolist() == [0, 1]


def test_events_repeat_in_each_cycle():
    times = np.arange(0, 12, 0.02)
    values = np.c_[np.sin(np.pi * times), np.cos(np.pi * times), np.sin(np.pi * times) > 0.5]
    model = kinema.ProMP.fit([kinema.Trajectory(times, values)], cyclic=True)
    rows = model.mean(np.linspace(-3, 7, 2000))
    is_clear = np.abs(rows[:, 0] - 0.5) > 0.08
    np.testing.assert_array_equal(rows[is_clear, 2], rows[is_clear, 0] > 0.5)


def test_log_likelihood_aligns_and_compares_levels(model):
    demo = simulate_transfers(seed=5)[0][0]
    never_closed = replace_last_column(demo, slice(None), 0)
    assert model.log_likelihood(demo) > max(model.log_likelihood(never_closed), 0)


def test_a_library_completes_a_motion_with_a_gripper():
    demos, _ = simulate_transfers(8)
    demos[4:] = [kinema.Trajectory(d.times, d.values * [-1, 1, 1, 1], NAMES) for d in demos[4:]]
    library = kinema.SkillLibrary.fit(demos, ["right"] * 4 + ["left"] * 4)
    prefix = simulate_transfers(seed=5)[0][0]
    completion = library.complete(kinema.Trajectory(prefix.times[:150], prefix.values[:150], NAMES))
    assert completion.label == "right" and set(completion.rest.values[:, 3]) == {0, 1}


def test_the_command_line(command, tmp_path):
    def write_demonstration(index, demo):
        table = np.c_[demo.times, demo.values]
        header = ",".join(["time", *NAMES])
        np.savetxt(directory / f"demo{index}.csv", table, delimiter=",", header=header, comments="")

    directory, path = tmp_path / "demos", tmp_path / "model.json"
    directory.mkdir()
    demos, _ = simulate_transfers()
    for index, demo in enumerate(demos):
        write_demonstration(index, demo)
    assert json.loads(command("inspect", directory, "--json").stdout)["discrete"] == [3]
    assert b"event1 to 0" in command("learn", directory, "-o", path).stderr
    for timing in (
        ["--duration", 4, "--phase", "exponential:1"],
        ["--duration", "shortest", "--max-velocity", 1],
    ):
        output = command("generate", path, "--via", "event0:x=2.05", "--rate", 500, *timing).stdout
        rows = np.loadtxt(output.splitlines()[1:], delimiter=",")
        assert rows[rows[:, 4].argmax(), 1] == pytest.approx(2.05, abs=1e-3)
    assert (
        b"event0 to event1" in command("generate", path, "--via", "event2:x=2", check=False).stderr
    )
    assert kinema.report(kinema.load(path), demos).count('class="event"') == 2 * len(NAMES)
    write_demonstration(2, replace_last_column(demos[2], slice(None), 0))
    assert (
        b"demo2.csv has 0" in command("learn", directory, "-o", tmp_path / "m", check=False).stderr
    )
    assert b"differ in " in command("inspect", directory).stdout


def test_real_episodes_whose_events_differ(real_data):
    pandas = pytest.importorskip("pandas")
    files = sorted(real_data.glob("lerobot/so101-pick-place/data/*/*.parquet"))[:12]
    frames = map(pandas.read_parquet, files)
    demos = [
        kinema.Trajectory(frame.timestamp.to_numpy(), np.stack(frame["observation.state"]))
        for frame in frames
    ]
    model = kinema.ProMP.fit(demos)
    assert [(event.column, event.value > 30) for event in model.events] == [
        (5, True),
        (5, False),
    ] * 2
    assert model.summary.event_mismatches == (4, 6, 8)


def test_goodness_of_fit_counts_the_timing_of_an_analogue_gripper():
    demos, _ = simulate_transfers(16, rise_time=0.3)
    model = kinema.ProMP.fit(demos[:8])
    assert not kinema.two_sample_test(model, demos[:8]).different
    assert not kinema.two_sample_test(model, demos[8:]).different
    times, rng = make_grid(model), np.random.default_rng(0)
    copies = rng.normal(model.mean(times), 0.02 * model.std(times), (8, 1000, 4))
    result = kinema.two_sample_test(model, [kinema.Trajectory(times, c, NAMES) for c in copies])
    assert result.aspects["spread"] < 0.05
