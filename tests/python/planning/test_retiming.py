"""Time-optimal path parameterisation, against toppra, closed forms and finite differences."""

import numpy as np
import pytest

import kinema
from kinema import DMP, InvalidInput, Limits, ProMP


def fit_path(seed, segment_count, *, at_rest=True, joint_count=6):
    """Simulated minimum-jerk moves between random waypoints, or a stretch from their middle."""
    rng = np.random.default_rng(seed)
    phases = np.linspace(*((0, 1) if at_rest else (0.1, 0.9)), 300)
    steps = np.clip(segment_count * phases[:, None] - np.arange(segment_count), 0, 1)
    moves = rng.normal(0, 0.6, (segment_count, joint_count)) + rng.normal(
        0, 0.02, (4, segment_count, joint_count)
    )
    return ProMP.fit(steps**3 * (10 - 15 * steps + 6 * steps**2) @ moves, plain="*")


def make_limits(seed, jerk_ratio=None):
    rng = np.random.default_rng(seed)
    accelerations = rng.uniform(5, 20, 6)
    return Limits(
        None, None, rng.uniform(1, 3, 6), accelerations, jerk_ratio and jerk_ratio * accelerations
    )


def measure_limit_use(model, limits):
    """The largest finite difference, from rest and to rest, over its limit."""
    times, period = np.linspace(0, model.duration, 10_001, retstep=True)
    positions = np.pad(model.mean(times), ((3, 3), (0, 0)), mode="edge")
    return max(
        (np.abs(np.diff(positions, order, axis=0)) / period**order / bound).max()
        for order, bound in enumerate(limits[2:5], 1)
        if bound is not None
    )


@pytest.mark.parametrize("jerk_ratio", [None, 500])
@pytest.mark.parametrize(
    ("seed", "segment_count", "at_rest"), [(0, 1, True), (1, 3, False), (2, 6, True)]
)
def test_the_duration_is_within_five_percent_of_toppra(seed, segment_count, at_rest, jerk_ratio):
    toppra = pytest.importorskip("toppra")
    model, limits = fit_path(seed, segment_count, at_rest=at_rest), make_limits(seed, jerk_ratio)
    phases = np.linspace(0, 1, 1000)
    expected = toppra.algorithm.TOPPRA(
        [
            toppra.constraint.JointVelocityConstraint(limits.max_velocity),
            toppra.constraint.JointAccelerationConstraint(limits.max_acceleration),
        ],
        toppra.SplineInterpolator(phases, model.mean(phases)),
        gridpoints=phases,
        parametrizer="ParametrizeConstAccel",
    ).compute_trajectory(0, 0)
    fastest = model.retime(limits, vary_pace=True)
    assert 0.98 < fastest.duration / expected.duration < 1.05
    assert fastest.duration == model.shortest_duration(limits, vary_pace=True)
    assert fastest.violations(limits) == []
    assert 0.99 < measure_limit_use(fastest, limits) < 1 + 1e-5
    assert np.array_equal(fastest.weight_mean, model.weight_mean)


@pytest.mark.parametrize(("max_jerk", "tolerance"), [(None, 1.03), (100, 1.05), (10, 1.1)])
def test_a_straight_line_comes_close_to_the_s_curve(max_jerk, tolerance):
    times = np.linspace(0, 1, 100)
    model = ProMP.fit([scale * times for scale in (1.99, 2, 2.01)], times)
    limits = Limits(max_velocity=1, max_acceleration=2, max_jerk=max_jerk)
    distance = (model.mean(1.0) - model.mean(0.0))[0]
    expected = distance / 1 + 1 / 2 + (2 / max_jerk if max_jerk else 0)
    fastest = model.retime(limits, vary_pace=True)
    assert expected < fastest.duration < tolerance * expected
    assert measure_limit_use(fastest, limits) < 1 + 1e-4


def test_a_tight_jerk_limit_is_met_sooner_than_by_uniform_scaling():
    model, limits = fit_path(3, 3), make_limits(3, jerk_ratio=3)
    fastest = model.retime(limits, vary_pace=True)
    assert measure_limit_use(fastest, limits) < 1 + 1e-4
    assert fastest.duration < 0.9 * model.shortest_duration(limits)


@pytest.mark.parametrize("max_velocity", [2, [2] + 5 * [np.inf]])
def test_acceleration_is_bounded_without_a_limit(max_velocity):
    model, limits = fit_path(1, 3), Limits(max_velocity=max_velocity)
    uniform, fastest = (model.retime(limits, vary_pace=vary_pace) for vary_pace in (False, True))
    uniform_peak, peak = (
        abs(motion.mean(np.linspace(0, motion.duration, 20_000), "acceleration")).max()
        for motion in (uniform, fastest)
    )
    assert peak < 1.05 * uniform_peak
    assert fastest.duration < uniform.duration


def test_samples_of_a_time_optimal_motion_are_within_the_limits():
    times = np.linspace(0, 1, 100)
    profile = times**3 * (10 - 15 * times + 6 * times**2)
    model = ProMP.fit([scale * profile for scale in (0.2, 0.6, 1, 1.4, 1.8)], times)
    limits = Limits(max_velocity=1, max_acceleration=4)
    fastest = model.retime(limits, vary_pace=True)
    for derivative, bound in (("velocity", 1), ("acceleration", 4)):
        samples = fastest.sample(fastest.duration * np.linspace(0, 1, 2001), 20, 0, derivative)
        assert abs(samples).max() <= bound * (1 + 1e-6)
    assert len(np.unique(fastest.sample(fastest.duration, 20))) > 15
    assert len(np.unique(model.with_duration(6).sample([3], 20, limits=limits))) == 20


def test_via_points_and_position_limits_carry_over(tmp_path, command):
    model = fit_path(4, 3)
    target = model.mean(0.5) + 0.01
    ceiling = model.mean(np.linspace(0, 1, 200)).max() - 0.01
    limits = Limits(None, ceiling, 2, 10, 2000)
    plan = kinema.plan_motion(
        model, [(0.5, target)], duration="shortest", limits=limits, vary_pace=True
    )
    assert plan.model.violations(limits) == []
    assert "position" in [found.derivative for found in plan.corrected_violations]
    times = {row.time for row in plan.model.constraints} - {0, plan.model.duration}
    assert plan.model.mean(times.pop()) == pytest.approx(target, abs=1e-8)

    model.save(tmp_path / "model.json")
    flags = f"--max-position={ceiling} --max-velocity 2 --max-acceleration 10 --max-jerk 2000"
    via = "50%:" + ",".join(map(str, target))
    output = command(
        "generate",
        tmp_path / "model.json",
        "--via",
        via,
        "--duration",
        "shortest",
        "--vary-pace",
        *flags.split(),
    )
    assert float(output.stdout.splitlines()[-1].split(b",")[0]) == pytest.approx(
        plan.model.duration
    )


def test_unsupported_requests_are_refused():
    model, limits = fit_path(0, 1), make_limits(0)
    with pytest.raises(InvalidInput, match="cannot go with reshape"):
        model.retime(limits, vary_pace=True, reshape=True)
    with pytest.raises(InvalidInput, match="needs a velocity, acceleration or jerk limit"):
        model.retime(Limits(), vary_pace=True)
    with pytest.raises(InvalidInput, match='requires duration="shortest"'):
        kinema.plan_motion(model, limits=limits, vary_pace=True)
    with pytest.raises(InvalidInput, match="needs a ProMP"):
        DMP.fit(model.mean(np.linspace(0, 1, 50))).retime(limits, vary_pace=True)


def test_the_pause_after_an_event_keeps_its_length():
    times = np.linspace(0, 9, 451)
    strokes = np.clip([times / 4, (times - 5) / 4], 0, 1)
    path = (strokes**3 * (10 - 15 * strokes + 6 * strokes**2)).sum(axis=0)
    model = ProMP.fit([np.c_[scale * path, times > 4.2] for scale in (0.99, 1, 1.01)], times)
    fastest = model.retime(Limits(max_velocity=2, max_acceleration=8), vary_pace=True)
    assert fastest.duration < 4
    assert np.ptp(fastest.mean(fastest.events[0].time + np.linspace(0, 0.8))[:, 0]) < 0.005
