"""The players' commands, checked by their finite differences."""

import contextlib

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import kinema

PERIOD = 1e-3
MAX_DERIVATIVES = (1.5, 6.0, 400.0)
LIMITS = kinema.Limits(-3, 3, *MAX_DERIVATIVES)


def compute_progress(phase):
    phase = np.clip(phase, 0, 1)
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


@pytest.fixture(scope="module")
def demos():
    """A simulated arc to a grasp at 2 s, and a retreat. The last column is a gripper."""
    random, times = np.random.default_rng(0), np.linspace(0, 4, 401)
    approach, retreat = compute_progress(times / 1.7), compute_progress((times - 2.3) / 1.7)
    shapes = np.c_[approach, np.sin(np.pi * approach), retreat]
    return [
        kinema.Trajectory(
            times,
            np.c_[
                shapes @ random.normal([[1, 0.2], [0, 0.3], [-0.4, 0.6]], 0.02)
                + random.normal(0, 1e-4, (401, 2)),
                times > 2,
            ],
            ["x", "y", "gripper"],
        )
        for _ in range(6)
    ]


@pytest.fixture(scope="module")
def task(demos):
    return kinema.ProMP.fit(demos)


@pytest.fixture(scope="module", params=["promp", "dmp"])
def make_player(request, demos, task):
    if request.param == "promp":
        return lambda **options: kinema.Player(task, **options)
    model = kinema.DMP.fit(demos)
    return lambda **options: kinema.DMPPlayer(model, **options)


def play(player, step_count=None):
    rows = [player.state.position]
    while len(rows) <= step_count if step_count else not player.finished:
        rows.append(player.step().position)
        assert len(rows) < 60_000
    return np.array(rows)


def join(*parts):
    return np.vstack([parts[0], *(part[1:] for part in parts[1:])])


def compute_limit_ratio(rows, limits=MAX_DERIVATIVES):
    padded = np.pad(rows[:, :2], ((3, 3), (0, 0)), mode="edge")
    return max(
        np.abs(np.diff(padded, order, axis=0)).max() / PERIOD**order / limit
        for order, limit in enumerate(limits, 1)
    )


def find_grasp(rows):
    return rows[np.flatnonzero(np.diff(rows[:, 2]) > 0)[-1] + 1, :2]


def compute_path_distance(rows, path):
    distances, indices = cKDTree(path[:, :2]).query(rows[:, :2], 2)
    first, second = path[indices[:, 0], :2], path[indices[:, 1], :2]
    chord, offset = second - first, rows[:, :2] - first
    cross = np.abs(chord[:, 0] * offset[:, 1] - chord[:, 1] * offset[:, 0])
    return np.minimum(distances[:, 0], cross / (np.linalg.norm(chord, axis=1) + 1e-12)).max()


def test_a_model_within_the_limits_plays_unchanged(task):
    fastest = task.with_duration(task.shortest_duration(LIMITS))
    rows = play(kinema.Player(fastest, limits=LIMITS))
    times = np.minimum(PERIOD * np.arange(len(rows)), fastest.duration)
    np.testing.assert_allclose(rows, fastest.mean(times), atol=1e-6)


@pytest.mark.parametrize("step_count", [300, 900, 1400])
def test_speed_changes_and_pauses_stay_on_the_path(make_player, step_count):
    player = make_player(limits=LIMITS)
    player.set_speed(10)
    first = play(player, step_count)
    player.set_speed(0)
    second = play(player, 2000)
    assert not player.state.velocity.any()
    player.set_speed(10)
    rows = join(first, second, play(player))
    assert 0.8 < compute_limit_ratio(rows) <= 1 + 1e-6
    assert compute_path_distance(rows, play(make_player())) < 1e-5


def test_a_model_that_is_too_fast_is_slowed_down(task):
    rows = play(kinema.Player(task.with_duration(0.5), limits=LIMITS))
    assert 0.9 < compute_limit_ratio(rows) <= 1 + 1e-6
    assert compute_path_distance(rows, task.mean(np.linspace(0, 4, 4000))) < 1e-5


@pytest.mark.parametrize("start", [[0.02, -0.01, 0], [-2, 2.5, 0]])
def test_the_start_and_the_goal_leave_the_grasp(make_player, start):
    player = make_player(limits=LIMITS, initial_position=start)
    player.set_goal([1.5, -1, 1])
    rows = play(player)
    np.testing.assert_allclose(rows[[0, -1]], [start, [1.5, -1, 1]], atol=1e-9)
    np.testing.assert_allclose(find_grasp(rows), find_grasp(play(make_player())), atol=1e-4)
    assert set(rows[:, 2]) == {0, 1}
    assert compute_limit_ratio(rows) <= 1 + 1e-6


@pytest.mark.parametrize("limits", [None, LIMITS])
def test_other_units_are_refused_by_column(make_player, limits):
    player = make_player(limits=limits)
    with pytest.raises(kinema.Refused, match=r"dimension 1 \(y\)") as refusal:
        player.set_goal([0.5, 45, np.nan])
    assert refusal.value.reason == "outside_limits"
    np.testing.assert_array_equal(play(player, 100), play(make_player(limits=limits), 100))
    with pytest.raises(kinema.InvalidInput, match="initial_position"):
        make_player(limits=limits, initial_position=[45, 0, 0])


@pytest.mark.parametrize("velocity", [None, [-1, 1, 0]])
def test_it_continues_from_a_measured_state(make_player, velocity):
    player = make_player(limits=LIMITS)
    play(player, 1500)
    player.reset_state([0.3, -0.5, 0], velocity)
    rows = play(player)
    np.testing.assert_allclose((rows[1] - rows[0]) / PERIOD, velocity or 0, atol=0.01)
    np.testing.assert_allclose(find_grasp(rows), find_grasp(play(make_player())), atol=1e-4)
    for order, limit in enumerate(MAX_DERIVATIVES, 1):
        assert np.abs(np.diff(rows[:, :2], order, axis=0)).max() <= limit * PERIOD**order * 1.000001


def test_a_noisy_state_at_every_step_does_not_stall(make_player):
    player, random = make_player(limits=LIMITS), np.random.default_rng(1)
    for _ in range(4600):
        position, velocity, _ = player.step()
        if player.finished:
            break
        noise = np.pad(random.normal(0, 1e-5, (2, 2)), ((0, 0), (0, 1)))
        player.reset_state(position + noise[0], velocity + 10 * noise[1])
    assert player.finished
    np.testing.assert_allclose(position, play(make_player())[-1], atol=3e-3)


@pytest.mark.parametrize("step_count", [900, 5000])
def test_a_switch_travels_to_the_start_and_keeps_the_first_limits(task, step_count):
    player = kinema.Player(task, limits=LIMITS)
    first = play(player, step_count)
    player.switch_to(kinema.Player(task.with_duration(1)))
    while player.time == 0:
        first = join(first, play(player, 1))
    second = play(player)
    assert compute_path_distance(task.mean(np.linspace(0, 4, 400)), second) < 1e-5
    assert compute_limit_ratio(join(first, second)) <= 1 + 1e-6


@pytest.mark.parametrize(("interval", "lead"), [(100, 0.1), (20, 0.05), (20, 0.3), (5, 0.06)])
def test_streamed_via_points_stay_local(task, interval, lead):
    player, rows = kinema.Player(task, limits=LIMITS), []
    for index in range(4000):
        if index % interval == 0 and index < 1200:
            time = player.time + lead
            player.add_via_point(kinema.ViaPoint(time, task.mean(time) + [1e-3, 1e-3, np.nan]))
        rows.append(player.step().position[:2] - task.mean(min(player.time, 4))[:2])
    assert np.abs(rows).max() < 2e-3
    assert np.abs(rows[2000:]).max() < 1e-9


@pytest.mark.parametrize("is_switched", [False, True])
def test_a_closed_gripper_stays_closed_until_its_first_event(is_switched):
    times = np.linspace(0, 1, 200)
    values = np.c_[compute_progress(times), (times > 0.4) & (times < 0.7)]
    model = kinema.ProMP.fit([kinema.Trajectory(times, values, ["x", "gripper"])])
    player = kinema.Player(model, initial_position=[0, 0.97])
    if is_switched:
        player.switch_to(kinema.Player(model))
    gripper = play(player)[:, 1]
    assert gripper[0] == 1
    (release,) = np.flatnonzero(np.diff(gripper))
    assert release == pytest.approx(700, abs=10)
    assert play(kinema.Player(model, initial_position=[0, np.nan]))[0, 1] == 0


def test_a_model_without_gripper_events_does_not_drop_the_object(demos, task):
    carry = kinema.ProMP.fit(
        [kinema.Trajectory(demo.times, demo.values * [1, 1, 0], demo.names) for demo in demos]
    )
    player = kinema.Player(task)
    player.step(5)
    for _ in range(2):
        player.switch_to(kinema.Player(carry.with_duration(0.5)))
        assert set(play(player)[:, 2]) == {1}


def test_a_via_point_cannot_change_a_discrete_level(task):
    with pytest.raises(kinema.Refused, match="discrete"):
        kinema.Player(task).add_via_point(1.0, {"gripper": 1})


@pytest.mark.parametrize("step_count", [1, 300])
def test_a_nearer_goal_does_not_overshoot(step_count):
    times = np.linspace(0, 1, 200)
    stroke = compute_progress((times - 0.1) / 0.5)[:, None]
    model = kinema.ProMP.fit([scale * stroke for scale in (0.99, 1, 1.01)], times)
    for player in kinema.Player(model), kinema.DMPPlayer(kinema.DMP.fit(stroke, times)):
        play(player, step_count)
        player.set_goal([0.6])
        rows = play(player)
        assert rows.max() < 0.61
        assert rows[-1] == pytest.approx(0.6)


def test_a_coupling_cannot_exceed_the_limits(demos):
    player = kinema.DMPPlayer(kinema.DMP.fit(demos), limits=LIMITS)
    rows = [player.position]
    for index in range(6000):
        rows.append(player.step(coupling=[500, -500 * (-1) ** (index // 300), 0]).position)
    assert rows[-1][0] == pytest.approx(3)
    rows = join(np.array(rows), play(player, 12_000))
    assert np.abs(rows).max() <= 3
    assert compute_limit_ratio(rows) <= 1 + 1e-6


def test_angular_limits_bound_the_norms():
    times = np.linspace(0, 1, 200)
    progress = compute_progress(times)[:, None]
    vectors = progress * [2, -1, 0.5] + np.sin(np.pi * progress) * [0, 1, 1]
    demos = [Rotation.from_rotvec(scale * vectors).as_quat() for scale in (0.98, 1, 1.02)]
    model = kinema.ProMP.fit(demos, times, quaternions="0:xyzw")
    bounds = (1.0, 3.0, 50.0)
    start = -Rotation.from_rotvec([0, 0.5, 0]).as_quat()
    limits = kinema.Limits(*[None] * 5, *bounds)
    rows = play(kinema.Player(model, limits=limits, initial_position=start))
    assert np.abs(np.diff(np.vstack([start, rows]), axis=0)).max() < 1e-3
    rotations = Rotation.from_quat(rows)
    velocities = (rotations[1:] * rotations[:-1].inv()).as_rotvec() / PERIOD
    for order, bound in enumerate(bounds):
        assert (
            np.linalg.norm(np.diff(velocities, order, axis=0), axis=1).max()
            <= bound * PERIOD**order
        )


def test_the_commands_stay_on_the_branch_of_the_initial_position():
    times = np.linspace(0, 2, 200)
    angles = [start + 20 * compute_progress(times / 2)[:, None] for start in (170, 171, 172)]
    model = kinema.ProMP.fit(angles, times, degrees=[0])
    rows = play(kinema.Player(model, initial_position=[-188]))
    np.testing.assert_allclose(rows[[0, -1], 0], [-188, -169], atol=0.1)


def test_a_large_model_plays_and_refuses_only_its_gains():
    random, times = np.random.default_rng(0), np.linspace(0, 1, 40)
    demos = [np.outer(compute_progress(times), random.normal(1, 0.1, 700)) for _ in range(3)]
    player = kinema.Player(kinema.ProMP.fit(demos, times, n_basis=15))
    player.set_goal(np.ones(700))
    np.testing.assert_allclose(player.step(2).position, 1)
    with pytest.raises(kinema.InvalidInput, match="at most 10000 weights"):
        player.gains()


def test_close_via_points_are_not_amplified(task):
    player = kinema.Player(task, limits=LIMITS)
    for time, offset in (1.0, 2e-3), (1.03, 0), (1.06, 1e-3):
        player.add_via_point(time, task.mean(time) + np.array([offset, 0, np.nan]))
    offsets = [player.step().position[0] - task.mean(player.time)[0] for _ in range(2000)]
    assert min(offsets) > -1e-5
    assert max(offsets) == pytest.approx(2e-3, rel=0.01)


def test_the_branch_is_selected_before_the_position_limits_apply():
    times = np.linspace(0, 2, 200)
    angles = [start + 90 * compute_progress(times / 2)[:, None] for start in (140, 141, 142)]
    for kind, player_type in (kinema.ProMP, kinema.Player), (kinema.DMP, kinema.DMPPlayer):
        player = player_type(
            kind.fit(angles, times, degrees=[0]),
            limits=kinema.Limits(-230, 200),
            initial_position=[-219],
        )
        assert play(player)[-1, 0] == pytest.approx(-129, abs=0.1)


def test_a_switch_refuses_permuted_columns(demos, task):
    permuted = [kinema.Trajectory(demo.times, demo.values, ["y", "x", "gripper"]) for demo in demos]
    with pytest.raises(kinema.Refused, match="columns"):
        kinema.Player(task).switch_to(kinema.Player(kinema.ProMP.fit(permuted)))


def test_a_column_in_another_unit_has_its_own_default_bounds(demos):
    mixed = [demo.values[:, :2] * [1000, 1] for demo in demos]
    with pytest.raises(kinema.Refused, match="dimension 1"):
        kinema.Player(kinema.ProMP.fit(mixed)).set_goal([600, 45])


def test_the_approach_to_a_small_motion_uses_the_limits(demos):
    small = kinema.ProMP.fit([0.01 * demo.values[:, :2] for demo in demos])
    player = kinema.Player(small, limits=kinema.Limits(-3, 3, 1.5), initial_position=[0.5, 0])
    assert len(play(player)) < 5000


def test_a_position_limit_deforms_the_path_but_not_the_goal(task):
    limit = task.mean(4.0)[1] - 0.002
    rows = play(kinema.Player(task, limits=kinema.Limits(max_position={"y": limit})))
    assert rows[:, 1].max() <= limit
    with pytest.raises(kinema.InvalidInput, match=r"cannot be played.*\(y\)"):
        kinema.Player(task, limits=kinema.Limits(max_position={"y": 0.6}))


def test_a_noisy_stream_of_via_points_stays_near_the_path(task):
    player, random = kinema.Player(task, limits=LIMITS), np.random.default_rng(0)
    for _ in range(1000):
        time = player.time + 0.05
        with contextlib.suppress(kinema.Refused):
            player.add_via_point(time, task.mean(min(time, 4)) + random.normal(0, 1e-3, 3))
        offset = play(player, 10)[-1] - task.mean(min(player.time, 4))
        assert np.abs(offset[:2]).max() < 6e-3
