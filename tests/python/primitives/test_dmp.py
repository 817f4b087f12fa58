import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.interpolate import BPoly, make_interp_spline
from scipy.spatial.transform import Rotation

import kinema
from kinema import DMP, DMPPlayer, InvalidInput

TIMES = np.linspace(0, 2, 401)


def progress(times):
    share = times / 2
    return share**3 * (10 - 15 * share + 6 * share**2)


def reach(times=TIMES):
    """Over two seconds: one unit along, and a bump of 0.2 that ends where it starts."""
    return np.column_stack([progress(times), 0.2 * np.sin(np.pi * progress(times)) ** 2])


def play(player, steps, dt=1e-3, **options):
    """(derivative, step, dimension)"""
    states = []
    for _ in range(steps):
        player.step(dt, **options)
        states.append([player.position, player.velocity, player.acceleration])
    return np.swapaxes(states, 0, 1)


def assert_smooth(states, dt=1e-3, tolerance=0.01):
    for value, slope in zip(states[:-1], states[1:], strict=True):
        between = (slope[1:] + slope[:-1]) / 2
        assert_allclose(np.diff(value, axis=0) / dt, between, atol=tolerance * abs(slope).max())


@pytest.fixture(scope="module")
def model():
    return DMP.fit(reach(), TIMES)


def documented_path(fields):
    """r(t, order) of docs/dmp.md, from a model file alone."""
    size, end = fields["basis"]["size"], fields["phase"]["duration"]
    shares = np.linspace(0, 1, 1001)
    bumps = np.exp(-0.5 * (shares[:, None] * (size - 3) + 1 - np.arange(size)) ** 2)
    values = bumps / bumps.sum(axis=1, keepdims=True) @ np.transpose(fields["weights"])
    shape = make_interp_spline(shares * end, values, k=7)
    none = np.zeros(len(fields["goal"]))
    ends = [[fields["start"] - shape(0), none, none], [fields["goal"] - shape(end), none, none]]
    shift = BPoly.from_derivatives([0, end], ends)
    first, last = ([none, -shape(time, 1), -shape(time, 2)] for time in (0, end))
    rest = BPoly.from_derivatives(
        np.array([0, 0.05, 0.95, 1]) * end, [first, [none] * 3, [none] * 3, last]
    )
    return lambda time, order=0: shape(time, order) + shift(time, order) + rest(time, order)


@pytest.mark.parametrize("coupling", [[0.0, 0.0], [3.0, -5.0]])
def test_rollout_and_player_solve_the_equation_as_scipy_does(tmp_path, coupling):
    moving = np.column_stack([np.sin(2 * TIMES), TIMES**2])
    model = DMP.fit(moving, TIMES).with_start([0.3, -1]).with_goal([2, 4]).with_duration(1.5)
    model.save(tmp_path / "dmp.json")
    document = json.loads((tmp_path / "dmp.json").read_text())
    path, goal, omega = documented_path(document.get("model", document)), model.goal, 12.5 / 1.5

    def slope(time, state):
        forcing = path(time, 2) + 2 * omega * path(time, 1) + omega**2 * (path(time) - goal)
        spring = omega**2 * (goal - state[:2]) - 2 * omega * state[2:]
        return np.append(state[2:], spring + forcing + coupling)

    times = np.linspace(0, 1.5, 31)[1:]
    solved = solve_ivp(slope, (0, 1.5), [0.3, -1, 0, 0], t_eval=times, rtol=1e-9, atol=1e-10).y.T
    accelerations = [slope(time, state)[2:] for time, state in zip(times, solved, strict=True)]
    expected = np.array([solved[:, :2], solved[:, 2:], accelerations])
    assert_allclose(play(DMPPlayer(model), 30, 0.05, coupling=coupling), expected, atol=1e-4)
    if not any(coupling):
        names = ["position", "velocity", "acceleration"]
        assert_allclose([model.rollout(times, name) for name in names], expected, atol=1e-4)


def test_it_repeats_the_demonstration(model):
    assert_allclose(model.rollout(TIMES), reach(), atol=2e-3)
    assert_array_equal([model.start, model.goal], reach()[[0, -1]])


@pytest.mark.parametrize("obstacles", [[], [([0.5, 0.2], 0.05)]])
def test_a_rollout_does_not_depend_on_the_times_asked_for(model, obstacles):
    moved = model.with_goal([1.2, -0.1])
    whole = moved.rollout(TIMES, obstacles=obstacles)
    rows = [400, 3, 250, 250, 17]
    assert_allclose(moved.rollout(TIMES[rows], obstacles=obstacles), whole[rows], atol=1e-12)
    assert_allclose(moved.rollout(TIMES[250], obstacles=obstacles), whole[250], atol=1e-12)
    assert_array_equal(moved.rollout([2, 2.1, 1e9], obstacles=obstacles), [[1.2, -0.1]] * 3)
    assert_allclose(moved.rollout(2 - 1e-4, obstacles=obstacles), [1.2, -0.1], atol=1e-8)


def test_units_offsets_and_the_clock_make_no_difference():
    demo = reach() + np.random.default_rng(0).normal(0, 0.003, (401, 2))
    scale, offset = np.array([1000, 1e-3]), np.array([5e4, -2])
    plain = DMP.fit(demo, TIMES).with_goal([2, 1]).rollout(TIMES)
    other = DMP.fit(demo * scale + offset, TIMES + 1.7e9).with_goal([2, 1] * scale + offset)
    assert_allclose((other.rollout(TIMES) - offset) / scale, plain, atol=1e-5)


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-3, -1e-3])
def test_a_start_at_or_near_the_goal_keeps_the_bump(gap):
    bump = reach()[:, 1] + gap * progress(TIMES)
    moved = DMP.fit(bump, TIMES).with_goal(gap + 0.05).rollout(TIMES)[:, 0]
    assert_allclose(moved, bump + 0.05 * progress(TIMES), atol=2e-3)


@pytest.mark.parametrize("goal", [0.01, 0, -0.01, -1])
def test_a_goal_towards_or_past_the_start_neither_blows_up_nor_mirrors(goal):
    arch = reach() @ [1, 5]  # It is not monotonic, so it is not scaled down.
    moved = DMP.fit(arch, TIMES).with_goal(goal).rollout(TIMES)[:, 0]
    assert_allclose(moved - goal * progress(TIMES), 5 * reach()[:, 1], atol=5e-3)


def test_a_new_duration_keeps_the_path(model):
    slow = model.with_duration(7)
    assert_allclose(slow.rollout(3.5 * TIMES), model.rollout(TIMES), atol=1e-12)
    assert_allclose(
        3.5 * slow.rollout(3.5 * TIMES, "velocity"), model.rollout(TIMES, "velocity"), atol=1e-11
    )


def test_acceleration_does_not_jump_at_either_end():
    moved = DMP.fit(np.sin(2 * TIMES), TIMES).with_start(3).with_goal(-4)
    for derivative in ("velocity", "acceleration"):
        assert_allclose(moved.rollout([0, 1e-9, 2 - 1e-9, 2], derivative), 0, atol=1e-4)


def test_noise_gaps_uneven_times_and_a_still_joint():
    random = np.random.default_rng(1)
    times = np.sort(np.append([0, 2], random.uniform(0, 2, 400)))
    demo = np.column_stack([random.normal(reach(times), 0.005), np.full(402, 7.0)])
    demo[0, 0] = demo[150:190] = demo[::7, 1] = np.nan
    motion = DMP.fit(demo, times).rollout(TIMES)
    assert_allclose(motion[:, :2], reach(), atol=0.015)
    assert_array_equal(motion[:, 2], 7)


def test_position_and_orientation_stay_in_phase():
    along = progress(TIMES)
    turn = Rotation.from_rotvec(np.outer(along, [0, 0, 2.0])).as_quat()
    turn[100:300] *= -1
    model = DMP.fit(np.column_stack([along, turn]), TIMES, quaternions="1:xyzw")
    goal = [3, *-Rotation.from_rotvec([0, 0, 2.8]).as_quat()]
    player = DMPPlayer(model)
    player.set_goal(goal)
    early = play(player, 700)
    player.set_duration(3)
    states = np.concatenate([early, play(player, 2200)], axis=1)
    assert_smooth(states)
    for poses in (states[0], model.with_goal(goal).with_duration(5).rollout(2.5 * TIMES)):
        assert_allclose(np.linalg.norm(poses[:, 1:], axis=1), 1)
        angles = Rotation.from_quat(poses[:, 1:]).as_rotvec()[:, 2]
        assert_allclose(angles / 2.8, poses[:, 0] / 3, atol=1e-4)
        assert_allclose(angles[-1], 2.8)
    with pytest.raises(InvalidInput, match="complete unit quaternion"):
        model.with_goal([1, 0, 0, np.nan, 1])


def test_a_rhythm_repeats_about_its_goal_and_can_start_from_rest():
    times = np.arange(0, 12, 0.01)
    angle = 2 * np.pi * times / 1.3
    circle = DMP.fit(np.column_stack([2 + np.cos(angle), np.sin(angle)]), times, cyclic=True)
    assert circle.duration == pytest.approx(1.3, rel=2e-3)
    assert_allclose(circle.goal, [2, 0], atol=5e-3)
    moved = circle.with_goal([5, 5]).with_duration(2)
    assert_allclose(np.linalg.norm(moved.rollout(times) - 5, axis=1), 1, atol=0.01)
    from_rest = moved.with_start([5, 5])
    assert_allclose(from_rest.rollout(1e-6, "velocity"), 0, atol=1e-6)
    assert_allclose(from_rest.rollout(TIMES + 200), moved.rollout(TIMES), atol=1e-9)
    around = moved.rollout(times, obstacles=[(moved.rollout(1.0), 0.1)])
    assert np.linalg.norm(around - moved.rollout(1.0), axis=1).min() > 0.1
    player = DMPPlayer(moved)
    player.set_goal([0, 0])
    assert_allclose(np.linalg.norm(play(player, 100, 0.1)[0, 20:], axis=1), 1, atol=0.01)


@pytest.mark.parametrize("steps", [800, 1990, 2300])
def test_a_goal_that_moves_mid_motion_is_reached_smoothly(model, steps):
    player, parts = DMPPlayer(model), []
    parts.append(play(player, steps))
    for _ in range(max(2000 - steps, 500)):
        player.set_goal([1.3, -0.2])
        assert not player.finished
        parts.append(play(player, 1))
    assert player.finished
    assert_allclose(player.position, [1.3, -0.2], atol=1e-12)
    assert_smooth(np.concatenate(parts, axis=1))


def test_a_new_pace_keeps_to_the_path_at_any_step(model):
    fine, coarse = DMPPlayer(model), DMPPlayer(model)
    parts = []
    for speed in (1, 0, 2):
        fine.set_speed(speed)
        coarse.set_speed(speed)
        parts.append(play(fine, 500))
        coarse.step(0.5)
        assert_allclose(coarse.position, fine.position, atol=1e-10)
        assert_allclose(fine.position, model.rollout(fine.time), atol=1e-12)
    assert_smooth(np.concatenate(parts, axis=1))


@pytest.mark.parametrize("radius", [0.01, 0.05, 0.15])
@pytest.mark.parametrize("centre", [[0.5, 0], [0.25, 0.004], [0.75, -0.004]])
def test_it_steers_round_an_obstacle_even_head_on(centre, radius):
    line = DMP.fit(reach() * [1, 0], TIMES)
    obstacles, times = [kinema.Obstacle(centre, radius)], np.arange(0, 2.001, 1e-3)
    rolled = [line.rollout(times, name, obstacles=obstacles) for name in ("position", "velocity")]
    assert_smooth(rolled)
    halfway = line.rollout(times[1:] - 5e-4, "acceleration", obstacles=obstacles)
    assert_allclose(np.diff(rolled[1], axis=0) / 1e-3, halfway, atol=1e-3 * abs(halfway).max())
    for path in (rolled[0], play(DMPPlayer(line), 4000, obstacles=obstacles)[0]):
        assert np.linalg.norm(path - centre, axis=1).min() > radius
        assert abs(path[:, 1]).max() < 2.5 * radius
        assert_allclose(path[-1], [1, 0], atol=1e-3)


def test_it_clears_small_obstacles_on_a_quick_curving_path():
    angle = 6 * np.pi * progress(TIMES)
    spiral = DMP.fit(np.column_stack([np.cos(angle), np.sin(angle), angle / 6]), TIMES)
    times, random = np.linspace(0, 2, 4001), np.random.default_rng(0)
    for centre in random.normal(spiral.rollout(np.linspace(0.5, 1.5, 9)), 0.02):
        path = spiral.rollout(times, obstacles=[(centre, 0.08)])
        assert np.linalg.norm(path - centre, axis=1).min() > 0.08


def test_long_gaps_and_missing_ends_are_crossed_without_a_swing():
    demo = np.random.default_rng(0).normal(reach(), 0.002)
    demo[:50] = demo[130:220] = demo[350:] = np.nan
    assert_allclose(DMP.fit(demo, TIMES).rollout(TIMES), reach(), atol=0.05)


def test_two_samples_make_an_even_stroke():
    assert_allclose(DMP.fit([0, 1]).rollout([0.25, 0.5, 0.75])[:, 0], [0.25, 0.5, 0.75], atol=0.02)


def test_it_saves_and_pickles_exactly(tmp_path, examples):
    model = DMP.fit(kinema.read_demonstrations(examples / "reach")).with_goal({"z": 0.5})
    model.save(tmp_path / "dmp.json")
    for copy in (kinema.load(tmp_path / "dmp.json"), pickle.loads(pickle.dumps(model))):
        assert copy.names == model.names
        assert_array_equal(copy.rollout(TIMES), model.rollout(TIMES))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.rollout([-1]), "from the motion's start"),
        (lambda model: model.rollout([np.nan]), "finite"),
        (lambda model: model.with_goal([1]), "has 1 values"),
        (lambda model: model.with_goal([1, np.inf]), "inf in dimension 1"),
        (lambda model: model.with_duration(0), "positive"),
        (lambda model: model.rollout(0.1, obstacles=[([1, 0], 0.1)]), "collides with obstacle 0"),
        (lambda model: model.rollout(0.1, obstacles=[([1, np.nan], 0.1)]), "two or more"),
        (lambda model: model.rollout(0.1, obstacles=[([5, 5], -1)]), "radius"),
        (lambda model: DMPPlayer(model).step(-1), "not negative"),
        (lambda model: DMPPlayer(model).step(0.1, [1]), "2 finite numbers"),
        (lambda _: DMP.fit([[1, np.nan], [2, np.nan]]), "dimension 1 has no value"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, call, words):
    with pytest.raises(InvalidInput, match=words):
        call(model)


@pytest.mark.parametrize(
    "limits",
    [
        kinema.Limits(max_acceleration=[6, 0.05]),
        kinema.Limits(max_velocity=[1, 0.05]),
        kinema.Limits(max_velocity=1, max_acceleration=2, max_jerk=50),
    ],
)
def test_a_player_with_limits_brakes_for_an_obstacle_and_passes_it(limits):
    line, centre = DMP.fit(reach() * [1, 0], TIMES), [0.5, 0.001]
    player = DMPPlayer(line, limits=limits)
    positions = play(player, 3500, 4e-3, obstacles=[(centre, 0.05)])[0]
    assert np.linalg.norm(positions - centre, axis=1).min() > 0.05
    assert player.finished
    assert_allclose(positions[-1], [1, 0], atol=1e-3)
    for order, limit in enumerate(limits[2:5], 1):
        peaks = np.abs(np.diff(positions, order, axis=0)).max(axis=0) / 4e-3**order
        assert limit is None or np.all(peaks <= np.multiply(limit, 1 + 1e-6))


def test_a_player_waits_before_an_obstacle_that_it_cannot_pass():
    line, obstacles = DMP.fit(reach() * [1, 0], TIMES), [([0.5, 0], 0.05)]
    player = DMPPlayer(line, limits=kinema.Limits([-1, -0.02], [2, 0.02], max_acceleration=5))
    assert 0.4 < play(player, 1500, 4e-3, obstacles=obstacles)[0, :, 0].max() < 0.455
    assert not player.finished
    with pytest.raises(InvalidInput, match=r"obstacle of radius 0\.05, which moved"):
        player.step(obstacles=[(player.position, 0.05)])
    assert_allclose(play(player, 1000, 4e-3)[0, -1], [1, 0], atol=1e-3)
    assert player.finished
