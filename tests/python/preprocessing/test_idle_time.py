"""Simulated arcs of two seconds, with waits of varying length before and after them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinema
from kinema import DMP, ProMP, Trajectory


def evaluate_arc(times):
    phase = np.clip(times / 2, 0, 1)
    x = phase**3 * (10 - 15 * phase + 6 * phase**2)
    return np.c_[x, 0.3 * np.sin(np.pi * x)]


def simulate_waits(seed=0, *, count=6, max_waits=(3, 3), noise=1e-3):
    """Return the demonstrations, and their mean wait before the motion."""
    rng = np.random.default_rng(seed)
    waits = np.c_[[rng.permutation(np.linspace(0, wait, count)) for wait in max_waits]].T
    demos = []
    for before, after in waits:
        times = np.arange(0, before + 2 + after, 0.02)
        values = rng.normal(1, 0.02) * evaluate_arc(times - before)
        demos.append(Trajectory(times, rng.normal(values, noise)))
    return demos, max_waits[0] / 2


@pytest.mark.parametrize("model_type", [ProMP, DMP, kinema.ProMPMixture])
@pytest.mark.parametrize(
    "options",
    [{}, {"count": 2}, {"max_waits": (2, 0)}, {"max_waits": (0, 5)}, {"noise": 0}, {"noise": 4e-3}],
)
def test_mean_keeps_the_shape_the_speed_and_the_duration(model_type, options):
    demos, wait = simulate_waits(**options)
    model = model_type.fit(demos)
    assert model.duration == pytest.approx(np.mean([demo.duration for demo in demos]))
    times = np.linspace(0, model.duration, 200)
    mean = model.rollout(times) if model_type is DMP else model.mean(times)
    assert_allclose(mean, evaluate_arc(times - wait), atol=0.035)


def test_consistent_or_declared_timing_is_kept():
    assert ProMP.fit(simulate_waits(max_waits=(0.2, 0.2))[0]).preprocessing.motion_interval is None
    model = ProMP.fit(simulate_waits()[0], trim=False)
    assert model.preprocessing.motion_interval is None
    assert model.mean(np.linspace(0, model.duration, 99))[:, 1].max() < 0.2


def test_ramp_is_motion_but_counter_and_drift_are_not():
    demos, _ = simulate_waits()
    rng = np.random.default_rng(0)
    ramps = [np.c_[demo.values, np.linspace(0, 1, len(demo))] for demo in demos]
    assert ProMP.fit(ramps).preprocessing.motion_interval is None
    extended = [
        Trajectory(d.times, np.c_[d.values, np.arange(len(d)), rng.normal(d.times, 0.01)])
        for d in demos
    ]
    assert ProMP.fit(extended).preprocessing.motion_interval == pytest.approx(
        ProMP.fit(demos).preprocessing.motion_interval
    )
    for demo, other in zip(demos, extended, strict=True):
        assert len(kinema.trim(other)) == len(kinema.trim(demo))


def test_velocities_and_events_follow():
    demos, wait = simulate_waits(noise=0)
    moving = [
        Trajectory(d.times, np.c_[d.values, np.gradient(d.values, d.times, axis=0)]) for d in demos
    ]
    model = ProMP.fit(moving, with_velocities=True)
    assert model.mean(wait + 1, "velocity")[0] == pytest.approx(15 / 16, rel=0.05)
    model = ProMP.fit([Trajectory(d.times, np.c_[d.values, d.values[:, 0] > 0.5]) for d in demos])
    assert model.events[0].time == pytest.approx(wait + 1, abs=0.05)
    assert model.mean(wait + 0.6)[:2] == pytest.approx(evaluate_arc(0.6)[0], abs=0.02)


@pytest.mark.parametrize("trim", [None, True])
@pytest.mark.parametrize("rise_time", [1e-9, 0.2])
@pytest.mark.parametrize("event_times", [[0.4], [8.6], [0.4, 8.6]])
def test_event_during_a_wait_keeps_the_shape(event_times, rise_time, trim):
    times, demos = np.linspace(0, 9, 451), []
    steps = [np.clip((times - time + 0.01) / rise_time + 0.5, 0, 1) for time in event_times]
    gripper = steps[0] - sum(steps[1:])
    for wait in (1, 3.5, 6):
        values = np.c_[evaluate_arc(times - wait), gripper]
        demos.append(Trajectory(times, values, ["x", "y", "gripper"]))
    model = ProMP.fit(demos, trim=trim)
    grid = np.linspace(0, model.duration, 500)
    mean = model.mean(grid)[:, :2]
    midpoint = grid[np.argmax(mean[:, 0] > 0.5)]
    assert_allclose(mean, evaluate_arc(grid - midpoint + 1), atol=0.035)
    assert min(model.log_likelihood(demo) for demo in demos) > 0
    if trim is None:
        assert midpoint == pytest.approx(4.5, abs=0.05)
        assert [event.time for event in model.events] == pytest.approx(event_times, abs=0.03)


def test_new_recordings_are_aligned_for_scoring_and_learning(tmp_path):
    demos, others = simulate_waits()[0], simulate_waits(1)[0]
    ProMP.fit(demos).save(tmp_path / "model.json")
    model = kinema.load(tmp_path / "model.json")
    # White noise of 1e-3 in two columns has a log density of 11 for each sample.
    assert min(model.log_likelihood(demo) / len(demo) for demo in others) > 8
    assert not kinema.two_sample_test(model, others).different
    continued, refitted = model.add_demonstrations(others), ProMP.fit(demos + others)
    times = np.linspace(0, 4.9, 50)
    assert_allclose(continued.mean(times), refitted.mean(times), atol=2e-3)


def test_command_line_reports_and_overrides(command, tmp_path):
    for index, demo in enumerate(simulate_waits()[0]):
        demo.save(tmp_path / f"{index}.csv")
    arguments = ["learn", *sorted(tmp_path.glob("*.csv")), "-o", tmp_path / "model.json"]
    assert b"the idle times differ" in command(*arguments).stderr
    assert b"the idle times differ" not in command(*arguments, "--no-trim").stderr
