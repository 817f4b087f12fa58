"""Limits, against very fine grids and finite differences."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinema
from kinema import DMP, InvalidInput, Limits, Phase, ProMP

DERIVATIVES = ("position", "velocity", "acceleration", "jerk")


def reaches(dimensions=3, seed=0):
    """Simulated reaches of two seconds, with a bulge on the way."""
    rng = np.random.default_rng(seed)
    s = np.linspace(0, 1, 120)[:, None]
    goal, bulge = rng.uniform(0.6, 1.2, (2, dimensions))
    demos = []
    for _ in range(8):
        warped = s ** rng.uniform(0.9, 1.1)
        step = warped**3 * (10 - 15 * warped + 6 * warped**2)
        start, end, arc = rng.normal(0, 0.05, (3, dimensions))
        demos.append(start + (goal + end) * step + (bulge + arc) * np.sin(np.pi * step) ** 2)
    return np.array(demos), 2 * s[:, 0]


def resting(model):
    """The model, held still at its own start and end."""
    still = np.zeros(model.dimension)
    return model.condition_on([(t, model.mean(t), still) for t in (0.0, model.duration)])


def fine(model, derivative="position"):
    evaluate = model.rollout if isinstance(model, DMP) else model.mean
    return evaluate(np.linspace(0, model.duration, 100_001), derivative)


def peak(model, derivative):
    return np.abs(fine(model, derivative)).max(axis=0)


def tighter(model):
    """Limits that the mean passes in position, velocity and acceleration."""
    top = np.maximum(0.95 * fine(model).max(axis=0), model.mean(model.duration) + 0.01)
    return Limits(None, top, 0.8 * peak(model, "velocity"), 0.7 * peak(model, "acceleration"))


def assert_kept(model, limits, slack=0.0):
    assert model.violations(limits) == []
    if limits.min_position is not None:
        assert (fine(model) >= limits.min_position - slack).all()
    if limits.max_position is not None:
        assert (fine(model) <= limits.max_position + slack).all()
    for derivative, bound in zip(DERIVATIVES[1:], limits[2:5], strict=True):
        if bound is not None:
            assert (peak(model, derivative) <= bound + slack).all()


@pytest.fixture(scope="module")
def free():
    demos, times = reaches()
    return ProMP.fit([kinema.Trajectory(times=times, values=d, names=list("abc")) for d in demos])


@pytest.fixture(scope="module")
def model(free):
    return resting(free)


@pytest.mark.parametrize(("dimensions", "n_basis"), [(1, 8), (7, 20), (66, 20), (2, 200)])
def test_limits_hold_between_grid_points_and_via_points_stay(dimensions, n_basis):
    model = resting(ProMP.fit(*reaches(dimensions), n_basis=n_basis))
    limits = tighter(model)
    limited = model.within(limits)
    assert_kept(limited, limits)
    ends = [0, model.duration]
    for derivative in DERIVATIVES[:2]:
        assert limited.mean(ends, derivative) == pytest.approx(
            model.mean(ends, derivative), abs=1e-8
        )


def test_a_correction_is_confined_to_its_column_and_time():
    model = ProMP.fit(*reaches(), n_basis=40)
    original = fine(model)
    limits = Limits(max_position={1: original[:, 1].max() - 0.02})
    limited = model.within(limits)
    assert np.array_equal(limited.weight_mean[[0, 2]], model.weight_mean[[0, 2]])
    change = np.abs(fine(limited) - original)[:, 1]
    assert 0.02 <= change.max() < 0.0201
    is_far = np.abs(np.arange(len(change)) - original[:, 1].argmax()) > 0.3 * len(change)
    assert change[is_far].max() < 1e-4


def test_the_ends_are_kept_without_via_points(free):
    limited = free.within(Limits(max_velocity=0.6 * peak(free, "velocity")))
    assert limited.mean([0, 2]) == pytest.approx(free.mean([0, 2]), abs=1e-9)


def test_an_end_outside_a_position_limit_moves_inside(free):
    limits = Limits(min_position=np.array([free.mean(0.0)[0] + 0.05, -np.inf, -np.inf]))
    limited = free.within(limits)
    assert_kept(limited, limits)
    assert limited.mean(0.0)[0] < limits.min_position[0] + 0.01
    assert limited.mean(2.0) == pytest.approx(free.mean(2.0), abs=1e-9)


def test_a_refusal_gives_a_sufficient_duration(model):
    limits = Limits(max_velocity=0.1, max_jerk=1)
    with pytest.raises(InvalidInput, match="allow a duration of") as error:
        model.within(limits)
    seconds = float(re.search(r"allow a duration of (\S+) s", str(error.value))[1])
    assert model.with_duration(seconds).violations(limits) == []
    assert model.with_duration(0.99 * seconds).violations(limits) != []


def fit_grasps(kind):
    """Reaches with a gripper that closes at 0.7 s and opens at 1.3 s."""
    demos, times = reaches()
    gripper = np.broadcast_to(np.abs(times - 1)[:, None] < 0.3, (8, 120, 1))
    return kind.fit(np.concatenate([demos, gripper], -1), times, n_basis=40, discrete=3)


@pytest.mark.parametrize("kind", [ProMP, DMP])
def test_events_stay_and_a_discrete_column_has_only_position_limits(kind):
    model = fit_grasps(kind)
    limits = Limits(max_velocity=0.85 * peak(model, "velocity").max())
    limited = model.within(limits)
    assert_kept(limited, limits)
    assert limited.events == model.events
    rows = [round(event.time / 2e-5) for event in model.events]
    assert fine(limited)[rows] == pytest.approx(fine(model)[rows], abs=2e-5)
    assert np.array_equal(fine(limited)[:, 3], fine(model)[:, 3])
    assert model.violations(Limits(max_velocity=[limits.max_velocity] * 3)) == model.violations(
        limits
    )
    too_low = Limits(max_position={3: 0.5}, max_velocity={3: 1e-3})
    assert model.violations(too_low) == [(3, "position", model.events[0].time, 1, 0.5)]
    with pytest.raises(InvalidInput, match="takes the value 1, outside its position limits"):
        model.within(too_low)


def test_a_task_via_point_of_a_redundant_arm_stays(model):
    jacobian = np.array([[1.0, 0.5, -1.0]])
    target = jacobian @ model.mean(0.6) + 0.02
    moved = kinema.condition_in_task_space(model, [(0.6, target)], jacobian.dot, lambda _: jacobian)
    limited = moved.within(Limits(max_velocity=0.8 * peak(moved, "velocity")))
    assert jacobian @ limited.mean(0.6) == pytest.approx(target, abs=1e-8)


def fit_poses(kind=ProMP):
    """A position, and a rotation about a moving axis."""
    demos, times = reaches(4)
    quaternions = Rotation.from_rotvec(demos[..., 1:].reshape(-1, 3)).as_quat().reshape(8, -1, 4)
    return kind.fit(np.concatenate([demos[..., :1], quaternions], -1), times, quaternions="1:xyzw")


@pytest.mark.parametrize(
    "make_model",
    [
        lambda: ProMP.fit(*reaches(), n_basis=30),
        lambda: ProMP.fit(*reaches(), phase=Phase.exponential(2)),
        lambda: ProMP.fit(*reaches()).with_phase(Phase.through([0, 0.3, 1], [0, 0.5, 1])),
        lambda: DMP.fit(*reaches()).with_goal([1, 2, 3]),
        lambda: fit_cycle(),
        lambda: fit_poses(),
        lambda: fit_poses(DMP),
    ],
)
def test_jerk_is_the_derivative_of_acceleration(make_model, instruction_set):
    model = make_model()
    evaluate = model.rollout if isinstance(model, DMP) else model.mean
    times = model.duration * np.linspace(0.011, 0.987, 50)
    expected = (
        evaluate(times + 1e-6, "acceleration") - evaluate(times - 1e-6, "acceleration")
    ) / 2e-6
    assert evaluate(times, "jerk") == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


def test_the_spread_of_jerk_is_that_of_the_samples(free):
    samples = free.sample([0.5, 1.2], 4000, derivative="jerk")
    assert free.std([0.5, 1.2], "jerk") == pytest.approx(samples.std(axis=0), rel=0.06)
    with pytest.raises(InvalidInput, match="quaternion's jerk"):
        fit_poses().std(1.0, "jerk")


def test_a_jerk_limit_is_reported_enforced_and_retimed(model):
    peaks = peak(model, "jerk")
    limits = Limits(max_jerk=0.5 * peaks)
    assert max(abs(found.value) for found in model.violations(limits)) == pytest.approx(peaks.max())
    assert_kept(model.within(limits), limits)
    assert model.shortest_duration(limits) == pytest.approx(2 * 2 ** (1 / 3), rel=1e-6)


def measure_angular_peaks(model):
    """The largest angular speed, acceleration and jerk, by finite differences."""
    rotations = Rotation.from_quat(fine(model)[::25, 1:])
    period = model.duration / 4000
    velocities = (rotations[1:] * rotations[:-1].inv()).as_rotvec() / period
    return np.array(
        [
            np.linalg.norm(np.diff(velocities, order, axis=0), axis=1).max() / period**order
            for order in range(3)
        ]
    )


@pytest.mark.parametrize("order", range(3))
def test_angular_limits(order):
    model = fit_poses()
    bound = 0.8 * measure_angular_peaks(model)[order]
    limits = Limits(**{f"max_angular_{DERIVATIVES[order + 1]}": bound})
    (found,) = model.violations(limits)
    assert (found.dimension, found.derivative) == (1, DERIVATIVES[order + 1])
    assert found.value == pytest.approx(bound / 0.8, rel=0.02)
    limited = model.within(limits)
    assert np.array_equal(limited.weight_mean[0], model.weight_mean[0])
    assert limited.mean([0, 2]) == pytest.approx(model.mean([0, 2]), abs=1e-9)
    for result in (limited, model.retime(limits), model.retime(limits, vary_pace=True)):
        assert result.violations(limits) == []
        assert 0.95 * bound < measure_angular_peaks(result)[order] < 1.0001 * bound


@pytest.mark.parametrize("goal", [None, [1.5, 0.4, 2.0]])
@pytest.mark.parametrize("derivative", DERIVATIVES[1:])
def test_a_dmp_keeps_limits_and_its_ends(goal, derivative):
    model = DMP.fit(*reaches())
    model = model.with_goal(goal) if goal else model
    limits = Limits(**{f"max_{derivative}": 0.8 * peak(model, derivative)})
    assert {found.dimension for found in model.violations(limits)} == {0, 1, 2}
    for limited in (model.within(limits), model.retime(limits), model.retime(limits, reshape=True)):
        assert_kept(limited, limits)
        assert (peak(limited, derivative) / getattr(limits, f"max_{derivative}")).max() > 0.98
        assert fine(limited)[[1, -2]] == pytest.approx(
            np.array([model.start, model.goal]), abs=1e-7
        )


def test_jerk_is_limited_on_both_sides_of_a_dmps_discontinuities():
    model = DMP.fit(*reaches(), n_basis=8).with_goal([1, 2, 0.5])
    limits = Limits(max_jerk=peak(model, "jerk"))
    assert_kept(model.retime(limits, reshape=True), limits)


def test_a_shortened_dmp_stroke_keeps_limits():
    times = np.linspace(0, 1, 100)
    model = DMP.fit(times**3 * (10 - 15 * times + 6 * times**2), times).with_goal([0.4])
    limits = Limits(max_velocity=0.8 * peak(model, "velocity"))
    assert_kept(model.within(limits), limits)
    assert_kept(model.retime(limits, reshape=True), limits)


def test_a_dmps_position_limits():
    model = DMP.fit(*reaches())
    limits = Limits(max_position=np.maximum(0.95 * fine(model).max(axis=0), model.goal + 0.01))
    assert model.violations(limits) != []
    assert_kept(model.within(limits), limits)
    with pytest.raises(InvalidInput, match="position limit"):
        model.within(Limits(max_position=model.goal - 0.01))


def test_a_cyclic_dmp_keeps_limits_from_its_start():
    model = fit_cycle(DMP).with_start([1.1, 0.3])
    limits = Limits(max_velocity=5.5)
    speeds = np.abs(model.within(limits).rollout(np.linspace(0, 3, 30_001), "velocity"))
    assert 5.49 < speeds.max() <= 5.5


@pytest.mark.parametrize("fraction", [0.35, 1.05])
def test_samples_keep_limits(free, fraction):
    times = np.linspace(0, 2, 2001)
    limits = Limits(max_velocity=fraction * peak(free, "velocity"))
    original = free.sample(times, 40, 3, "velocity")
    limited = free.sample(times, 40, 3, "velocity", limits=limits)
    assert (np.abs(original) > limits.max_velocity).any()
    assert (np.abs(limited) <= limits.max_velocity).all()
    is_unchanged = (np.abs(original) < 0.999 * limits.max_velocity).all(axis=(1, 2))
    assert np.array_equal(limited[is_unchanged], original[is_unchanged])
    assert free.sample(2.0, 40, 3, limits=limits).std(axis=0).min() > 0.01


def test_limits_that_hold_already_change_nothing(model):
    for limits in (Limits(), Limits(-10, 10, 100, [np.inf, None, 1e3])):
        assert np.array_equal(model.within(limits).weight_mean, model.weight_mean)


def test_violations_are_the_extremes(model):
    (found,) = model.violations(Limits(max_position={"b": 1.0}))
    positions = fine(model)[:, 1]
    assert (found.dimension, found.derivative, found.limit) == (1, "position", 1.0)
    assert found.value == pytest.approx(positions.max(), abs=1e-8)
    assert found.time == pytest.approx(positions.argmax() * 2e-5, abs=1e-4)


@pytest.mark.parametrize("time", [0.7, 1.0, 1.234, 2.0])
@pytest.mark.parametrize("velocity", [None, 0.0])
def test_a_via_point_may_lie_on_a_position_limit(free, time, velocity):
    through = free.condition(time, {"a": 1.0}, velocity if velocity is None else {"a": velocity})
    limits = Limits(max_position=np.array([1.0, np.inf, np.inf]))
    limited = through.within(limits)
    assert_kept(limited, limits, slack=3e-9)
    assert limited.mean(time)[0] == pytest.approx(1.0, abs=3e-9)


def test_a_via_point_may_lie_on_a_velocity_limit(model):
    limits = Limits(max_velocity=2.0)
    limited = model.condition(0.6, velocity={"a": 2.0}).within(limits)
    assert_kept(limited, limits, slack=3e-9)
    assert limited.mean(0.6, "velocity")[0] == pytest.approx(2.0, abs=3e-9)


def test_units_do_not_matter(model):
    demos, times = reaches()
    units, offsets = np.array([1e-4, 1, 1e5]), np.array([0, 1e3, -1e6])
    other = resting(ProMP.fit(demos * units + offsets, times * 1e3))
    limits = tighter(model)
    converted = Limits(
        None, limits[1] * units + offsets, limits[2] * units / 1e3, limits[3] * units / 1e6
    )
    motion = (fine(other.within(converted)) - offsets) / units
    assert np.abs(motion - fine(model.within(limits))).max() < 1e-4
    assert other.shortest_duration(converted) == pytest.approx(
        1e3 * model.shortest_duration(limits), rel=1e-4
    )


def test_what_cannot_be_met_is_refused_with_the_joint_and_time(model):
    with pytest.raises(InvalidInput, match=r"position limit 1.2 of dimension 1 \(b\) at (1|0.99)"):
        model.condition(1.0, {"b": 1.3}).within(Limits(max_position={"b": 1.2}))
    with pytest.raises(InvalidInput, match=r"velocity limit 0.1 of dimension 2 \(c\) at \S+ s"):
        model.within(Limits(max_velocity={"c": 0.1}))


def test_a_large_overshoot_is_refused():
    # To reach this speed with so little acceleration, the motion must leave its range by far.
    model = ProMP.fit(*reaches(), n_basis=60)
    thrown = model.condition(1.0, None, {0: 20.0}).within(Limits({0: -0.1}, {0: 2.0}))
    with pytest.raises(InvalidInput, match=r"acceleration limit.*would make .* overshoot"):
        thrown.without_limits().within(Limits(max_acceleration={0: 55.0}))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (Limits(max_velocity=[1, 2]), "max_velocity has 2 values, expected 1 or 3"),
        (Limits(max_velocity=0), r"velocity of dimension 0 \(a\) must be positive"),
        (Limits(max_acceleration=np.nan), "is NaN"),
        (Limits(max_jerk=-1), r"max_jerk of dimension 0 \(a\) must be positive"),
        (Limits(max_angular_velocity=1), "the model has none: use max_velocity"),
        (Limits(1, [2, 0, 2]), r"dimension 1 \(b\) must be below"),
        (Limits(max_position={"d": 1}), "none of them is 'd'"),
        ({"max_velocity": 1}, "must be a kinema.Limits"),
    ],
)
def test_bad_limits_are_refused(model, limits, message):
    with pytest.raises(InvalidInput, match=message):
        model.within(limits)


@pytest.mark.parametrize("limits", [Limits(None, 1.2, 1.0, 50.0), Limits(None, 1.2, 50.0, 40.0)])
def test_the_shortest_duration_keeps_the_path_and_touches_a_limit(model, limits):
    quickest = model.with_duration(model.shortest_duration(limits)).within(limits)
    assert_kept(quickest, limits)
    assert np.abs(fine(quickest) - fine(model.within(Limits(*limits[:2])))).max() < 1e-3
    used = [peak(quickest, d).max() / b for d, b in zip(DERIVATIVES[1:3], limits[2:4], strict=True)]
    assert max(used) == pytest.approx(1, abs=1e-3)


def test_reshaping_comes_close_to_the_trapezoid():
    # The acceleration rises from rest over about one basis function.
    model = ProMP.fit(*reaches(), n_basis=45)
    limits = Limits(max_velocity=1.0, max_acceleration=2.0)
    seconds = model.shortest_duration(limits, reshape=True)
    trapezoid = np.abs(model.mean(2.0) - model.mean(0.0)).max() / 1.0 + 1.0 / 2.0
    assert trapezoid < seconds < 1.05 * trapezoid
    assert_kept(model.with_duration(seconds).within(limits), limits)
    with pytest.raises(InvalidInput):
        model.with_duration(0.998 * seconds).within(limits)


def test_a_shortest_duration_needs_something_to_hold_it(free):
    with pytest.raises(InvalidInput, match="needs a velocity, acceleration or jerk limit"):
        free.shortest_duration(Limits(max_position=5))
    with pytest.raises(InvalidInput, match="shrink to a point"):
        fit_cycle().shortest_duration(Limits(max_velocity=1), reshape=True)


def test_poses_take_limits_on_their_plain_columns():
    demos, times = reaches(2)
    half = demos[..., :1] / 2
    poses = np.concatenate([np.cos(half), np.sin(half), 0 * half, 0 * half, demos[..., 1:]], -1)
    model = ProMP.fit(poses, times, quaternions="0:wxyz")
    bound = 0.8 * peak(model, "velocity")[4]
    assert {found.dimension for found in model.violations(Limits(max_velocity={4: bound}))} == {4}
    limited = model.within(Limits(max_velocity={4: bound}))
    assert 0.999 * bound < peak(limited, "velocity")[4] <= bound
    assert np.array_equal(model.within(Limits(max_velocity=bound)).weight_mean, limited.weight_mean)
    with pytest.raises(InvalidInput, match=r"quaternion, which takes no limits.*max_angular_vel"):
        model.within(Limits(max_velocity=[bound] * 5))


@pytest.mark.parametrize(
    "phase", [Phase.exponential(), Phase.through([0, 0.3, 0.4, 1], [0, 0.5, 0.5, 1])]
)
def test_shaped_phases(model, phase):
    shaped = model.with_phase(phase)
    limits = Limits(None, 1.2, 0.9 * peak(shaped, "velocity"), 0.9 * peak(shaped, "acceleration"))
    assert_kept(shaped.within(limits), limits)
    assert_kept(shaped.with_duration(shaped.shortest_duration(limits)).within(limits), limits)


def fit_cycle(kind=ProMP):
    times = np.linspace(0, 8, 801)
    swell = 1 + 0.05 * np.sin(times)
    angle = 2 * np.pi * times
    recording = swell[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return kind.fit([recording], times, cyclic=True)


def test_a_cycle_keeps_limits_across_its_seam():
    model = fit_cycle()
    limits = Limits(-0.9, 0.9, 5.0, 35.0)
    limited = model.within(limits)
    assert_kept(limited, limits)
    assert 0.8 < np.abs(limited.mean(np.linspace(-0.7, 2.3, 30_001))).max() <= 0.9


@pytest.mark.parametrize("flicker", [0, 1e-4])
def test_a_dimension_that_stood_still_moves_into_its_limits_alone(flicker):
    demos, times = reaches()
    rng = np.random.default_rng(0)
    demos[..., 2] = 0.5 + rng.normal(0, flicker, (8, 120)) + rng.normal(0, flicker, (8, 1))
    model = ProMP.fit(demos, times)
    limits = Limits(min_position=np.array([-np.inf, -np.inf, 0.6]))
    limited = model.within(limits)
    assert_kept(limited, limits, slack=1e-12)
    assert np.abs(fine(limited) - fine(model))[:, :2].max() == 0


def test_earlier_velocity_via_points_scale_with_the_shortest_duration(model):
    through = model.condition(0.6, velocity={"a": 3.0})
    limits = Limits(max_velocity=1.0)
    for reshape in (False, True):
        seconds = through.shortest_duration(limits, reshape=reshape)
        quickest = through.with_duration(seconds).within(limits)
        assert_kept(quickest, limits, slack=3e-9)
        assert quickest.mean(0.3 * seconds, "velocity")[0] == pytest.approx(3.0 * 2 / seconds)
