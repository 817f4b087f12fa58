"""ChunkPlayer, against dense least squares and the finite differences of its commands."""

import copy
import pickle
import threading

import numpy as np
import pytest
from scipy.interpolate import BSpline

import kinema

LIMITS = kinema.Limits(-2, 2, max_velocity=3, max_acceleration=30, max_jerk=2000)
WIDE_LIMITS = kinema.Limits(max_velocity=1e3, max_acceleration=1e5, max_jerk=1e8)
TIMES = np.arange(50) / 30
PERIOD = 2e-3


def play(player, duration):
    return np.array([player.step().position for _ in range(round(duration / PERIOD))])


def make_constant_chunk(value, start=0.0):
    return start + TIMES, np.tile(value, (len(TIMES), 1))


def compute_peaks(positions):
    return np.array([np.abs(np.diff(positions, n, axis=0)).max() / PERIOD**n for n in (1, 2, 3)])


def assert_within_limits(positions):
    np.testing.assert_array_less(compute_peaks(positions), (1 + 1e-9) * np.array(LIMITS[2:5]))


def stream(player, policy, duration, chunk_period=0.1, latency=0.1):
    """Plays `policy(times)`, for chunks that start `latency` before they arrive."""
    parts = []
    for _ in range(round(duration / chunk_period)):
        times = player.time - latency + TIMES
        player.add_chunk(times, policy(times))
        parts.append(play(player, chunk_period))
    return np.concatenate(parts)


def test_commands_are_the_posterior_mean_of_a_spline():
    smoothing, memory = 0.06, 0.5
    spacing = smoothing / 2
    signals = (lambda t: 0.2 + t**2 + 0.1 * np.sin(3 * t), lambda t: 0.3 + t + 0.1 * np.cos(5 * t))
    player = kinema.ChunkPlayer(WIDE_LIMITS, [0.2], PERIOD, smoothing=smoothing, memory=memory)
    for start, signal in zip((-0.1, -0.4), signals, strict=True):  # The older one arrives last.
        times = np.linspace(start, 4, 2000)
        player.add_chunk(times, signal(times))

    knots = spacing * np.arange(130)
    basis = BSpline(spacing * np.arange(-3, 133), np.eye(132), 3)
    # Each target is a mean over its cell.
    cells = knots[:, None] + spacing * (np.arange(50) - 24.5) / 50
    targets = [signal(cells).mean(axis=1) for signal in signals]
    target = np.average(targets, axis=0, weights=[1, np.exp(-0.3 / memory)])
    initial_state = 1e6 * np.array([spacing**order * basis(0, order) for order in range(3)])
    design = np.vstack(
        [initial_state, basis(knots), smoothing**3 * basis(knots[:-1] + spacing / 2, 3)]
    )
    weights = np.linalg.lstsq(design, np.r_[0.2e6, 0, 0, target, np.zeros(129)], rcond=None)[0]
    expected = basis(PERIOD * np.arange(1, 1001)) @ weights
    np.testing.assert_allclose(play(player, 2)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("chunk_period", [0.02, 0.1, 0.5])
def test_late_chunks_are_tracked_without_lag(chunk_period):
    player = kinema.ChunkPlayer(LIMITS, [0], PERIOD)
    positions = stream(player, lambda t: np.sin(2 * t), 3, chunk_period, latency=0.2)
    expected = np.sin(2 * PERIOD * np.arange(1, len(positions) + 1))
    np.testing.assert_allclose(positions[750:, 0], expected[750:], atol=2e-4)


def test_commands_scale_with_the_unit():
    def play_in_unit(unit):
        rng = np.random.default_rng(0)
        player = kinema.ChunkPlayer(kinema.Limits(max_velocity=3 * unit), [0], PERIOD)
        return stream(player, lambda t: unit * (np.sin(t) + 0.02 * rng.normal(size=50)), 1) / unit

    np.testing.assert_allclose(play_in_unit(1e-4), play_in_unit(1e4), atol=1e-9)


def test_the_later_of_two_chunks_with_equal_times_has_more_weight():
    player = kinema.ChunkPlayer(LIMITS, [0], PERIOD)
    player.add_chunk(*make_constant_chunk([0.0]))
    player.add_chunk(*make_constant_chunk([1.0]))
    assert play(player, 1.5)[-1, 0] == pytest.approx(1 / (1 + np.exp(-1)), abs=1e-5)


@pytest.mark.parametrize(
    "limits",
    [
        kinema.Limits(max_velocity=3, max_acceleration=30),
        kinema.Limits(max_velocity=1.2),
        kinema.Limits(-0.024, 0.024),
    ],
)
def test_acceleration_is_continuous_without_a_jerk_limit(limits):
    rng = np.random.default_rng(1)
    player = kinema.ChunkPlayer(limits, [0], PERIOD)
    positions = stream(player, lambda t: rng.normal(size=1) * np.ones(50), 2)
    assert compute_peaks(positions)[2] <= 30 / 0.04


@pytest.mark.parametrize("max_jerk", [30, 300, 1000, 1300, 1500, 1800, 2500, 1e6])
@pytest.mark.parametrize("step_time", [-1, 0.5])
def test_a_step_does_not_overshoot(max_jerk, step_time):
    player = kinema.ChunkPlayer(kinema.Limits(max_jerk=max_jerk), [0], PERIOD)
    times = np.arange(90) / 30
    player.add_chunk(times, 1.0 * (times > step_time))
    positions = play(player, 3)
    assert np.abs(positions - 0.5).max() < 0.5 + 1e-9
    assert positions[-1, 0] == pytest.approx(1, abs=1e-3)
    assert compute_peaks(positions)[2] <= max_jerk


def test_no_level_of_a_staircase_is_overshot():
    player = kinema.ChunkPlayer(LIMITS, [0], PERIOD)
    positions = stream(player, lambda t: 0.3 * np.floor(np.maximum(t, 0)), 3.8)[:, 0]
    assert (np.maximum.accumulate(positions) - positions).max() < 1e-3
    assert positions[-1] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("max_acceleration", [4, 300])
def test_the_last_action_is_not_overshot(max_acceleration):
    player = kinema.ChunkPlayer(LIMITS._replace(max_acceleration=max_acceleration), [-1.9], PERIOD)
    player.add_chunk(TIMES, 1.5 * TIMES - 1.9)
    positions = play(player, 4)
    assert positions.max() == pytest.approx(1.5 * TIMES[-1] - 1.9, abs=1e-9)
    assert player.finished


@pytest.mark.parametrize("row", [0, 1, 20, 48, 49])
@pytest.mark.parametrize("outlier", [-1.5, 1e300])
def test_an_isolated_outlier_does_not_move_the_robot(row, outlier):
    players = [kinema.ChunkPlayer(LIMITS, [0], PERIOD) for _ in range(2)]
    actions = 0.1 * np.sin(TIMES)
    players[0].add_chunk(TIMES, actions)
    actions[row] = outlier
    players[1].add_chunk(TIMES, actions)
    np.testing.assert_allclose(*(play(player, 2.5) for player in players), atol=2e-3)


def test_a_sparse_waypoint_is_not_an_outlier():
    player = kinema.ChunkPlayer(LIMITS, [0], PERIOD)
    player.add_chunk(np.arange(5) / 2, [0, 0, 0.5, 0, 0])
    assert play(player, 2).max() == pytest.approx(0.5, abs=0.02)


def test_a_lagging_column_converges_to_a_plan_within_the_jerk_limit():
    player = kinema.ChunkPlayer(kinema.Limits(max_jerk=100), [0], PERIOD)
    times = np.arange(200) / 30
    player.add_chunk(times, 1 + np.sin(3 * times))
    expected = 1 + np.sin(3 * PERIOD * np.arange(1, 1501))
    np.testing.assert_allclose(play(player, 3)[1000:, 0], expected[1000:], atol=2e-3)


def test_it_rests_at_the_last_action_and_resumes():
    player = kinema.ChunkPlayer(LIMITS, [0], PERIOD)
    assert player.finished
    player.add_chunk(TIMES, TIMES)
    assert not player.finished
    first = play(player, 3)
    assert player.finished
    assert tuple(np.ravel(player.state)) == (TIMES[-1], 0, 0)
    second = stream(player, lambda t: TIMES[-1] - 0.5 * (t - 3), 2)
    assert second[-1, 0] == pytest.approx(TIMES[-1] - 1, abs=1e-4)
    assert_within_limits(np.vstack([first, second]))


def test_it_brakes_after_the_timeout_if_the_last_action_is_out_of_reach():
    limits = kinema.Limits(max_velocity=1, max_acceleration=10)
    player = kinema.ChunkPlayer(limits, [0], PERIOD, timeout=0.2)
    player.add_chunk([0, 0.5], [1e300, 1e300])
    positions = play(player, 2)
    assert 0.6 < positions[-1, 0] < 0.8
    assert np.ptp(positions[500:]) < 1e-5
    assert player.finished


def test_a_single_action_is_reached_by_its_time():
    player = kinema.ChunkPlayer(LIMITS, [0, 1], PERIOD)
    player.add_chunk(1.0, [0.5, 0])
    positions = play(player, 2.5)
    np.testing.assert_allclose(positions[249], [0.25, 0.5], atol=0.01)
    np.testing.assert_allclose(positions[499], [0.5, 0], atol=0.02)
    np.testing.assert_allclose(positions[-1], [0.5, 0], atol=1e-12)


def test_later_chunks_outweigh_a_huge_one():
    player = kinema.ChunkPlayer(kinema.Limits(max_velocity=3, max_acceleration=30), [0], PERIOD)
    player.add_chunk([0, 10], [1e308, -1e308])
    assert abs(stream(player, np.zeros_like, 6)[-1, 0]) < 1e-3


@pytest.mark.parametrize(
    ("times", "actions", "reason", "message"),
    [
        ([0, 1], [[0, 0], [0, np.nan]], "invalid", r"dimension 1 \(b\) is nan in row 1"),
        ([0, 1], [[np.inf, 0], [0, 0]], "invalid", r"dimension 0 \(a\) is inf in row 0"),
        ([0, np.nan], np.ones((2, 2)), "invalid", r"times\[1\] is nan"),
        ([1, 1], np.ones((2, 2)), "invalid", "times must increase"),
        ([], np.ones((0, 2)), "invalid", "times is empty"),
        ([0, 1, 2], np.ones((2, 3)), "invalid", r"shape \(2, 3\), expected \(3, 2\)"),
        ([-9, -8], np.ones((2, 2)), "in_the_past", "timeout"),
        ([0, 1.8e9], np.ones((2, 2)), "beyond_the_end", "horizon"),
    ],
)
def test_a_refused_chunk_changes_nothing(times, actions, reason, message):
    players = [kinema.ChunkPlayer(LIMITS, [0, 0], PERIOD, names=["a", "b"]) for _ in range(2)]
    for player in players:
        player.add_chunk(*make_constant_chunk([0.5, -0.5]))
        play(player, 0.1)
    with pytest.raises(kinema.Refused, match=message) as caught:
        players[0].add_chunk(times, actions)
    assert caught.value.reason == reason
    for player in players:
        player.add_chunk(*make_constant_chunk([0.4, 0], start=0.05))
    np.testing.assert_array_equal(*(play(player, 0.2) for player in players))


@pytest.mark.parametrize(
    ("limits", "options"),
    [
        (LIMITS, {"discrete": [-1]}),
        (LIMITS, {"discrete": "gripper", "names": ["arm", "gripper"]}),
        (kinema.Limits(max_velocity={0: 3}), {}),
    ],
)
def test_a_discrete_column_switches_once_although_chunks_disagree(limits, options):
    rng = np.random.default_rng(2)
    player = kinema.ChunkPlayer(limits, [0, 0], PERIOD, **options)

    def predict(times):
        return np.c_[np.sin(times), times > rng.uniform(0.9, 1.1)]

    gripper = stream(player, predict, 2, chunk_period=0.02)[:, 1]
    (switch,) = np.flatnonzero(np.diff(gripper))
    assert set(gripper) == {0, 1}
    assert 0.9 <= switch * PERIOD <= 1.14
    assert player.discrete_columns == [1]
    assert player.state.velocity[1] == 0


def test_a_discrete_column_switches_at_its_action_time_within_its_position_limits():
    player = kinema.ChunkPlayer(LIMITS, [0], PERIOD, discrete=[0])
    player.add_chunk([0.1, 0.206, 0.3, 0.5], [1, -1, 7, 0.5])
    expected = np.repeat([0, 1, -1, 2, 0.5], [49, 53, 47, 100, 751])
    np.testing.assert_array_equal(play(player, 2)[:, 0], expected)


def test_two_levels_do_not_lift_a_derivative_limit():
    player = kinema.ChunkPlayer(LIMITS, [0, 0], PERIOD)
    player.add_chunk(TIMES, np.c_[TIMES, TIMES > 0.5])
    positions = play(player, 1.5)
    assert_within_limits(positions)
    assert positions[:, 1].min() == 0
    assert positions[:, 1].max() == pytest.approx(1, abs=1e-6)
    assert player.discrete_columns == []


def test_a_third_value_makes_an_inferred_column_continuous():
    player = kinema.ChunkPlayer(kinema.Limits(max_velocity=[3, np.inf]), [0, 0], PERIOD)
    stream(player, lambda t: np.c_[t, t > 0.3], 0.5)
    positions = stream(player, lambda t: np.c_[t, np.cos(t)], 0.5)
    assert player.discrete_columns == []
    assert np.abs(np.diff(positions[:, 1], prepend=1)).max() < 0.01


def test_reset_state_continues_from_the_measurement():
    player = kinema.ChunkPlayer(LIMITS, [0, 1], PERIOD, discrete=[1])
    player.add_chunk(*make_constant_chunk([0.5, 1]))
    play(player, 0.301)
    player.reset_state([-0.5, 0.93], [-1, 0])
    np.testing.assert_array_equal(player.state[:2], [[-0.5, 1], [-1, 0]])
    with pytest.raises(kinema.Refused, match="dimension 0 cannot brake"):
        player.reset_state([1.99, 1], [3, 0])
    with pytest.raises(kinema.Refused, match="position nan"):
        player.reset_state([np.nan, 1])
    positions = np.vstack([[-0.5, 1], play(player, 1.5)])
    assert_within_limits(positions)
    assert positions[-1, 0] == pytest.approx(0.5, abs=1e-4)
    player.reset_state([1, np.nan])  # No action is pending, so it stays there.
    np.testing.assert_array_equal(play(player, 1), np.ones((500, 2)))


def test_any_time_steps_follow_one_spline():
    players = [kinema.ChunkPlayer(WIDE_LIMITS, [0], PERIOD) for _ in range(2)]
    for player in players:
        player.add_chunk(TIMES, np.sin(3 * TIMES))
    play(players[0], 1)
    for elapsed in (0.3, 0, 1e-9, 0.7 - 1e-9):
        players[1].step(elapsed)
    np.testing.assert_allclose(players[1].state, players[0].state, atol=1e-9)
    players[1].step(1e6)
    assert players[1].time == pytest.approx(1e6 + 1, abs=1e-3)
    assert players[1].finished
    with pytest.raises(kinema.InvalidInput, match="elapsed"):
        players[1].step(-1)


def test_joint_limits_are_matched_by_name():
    limits = kinema.Limits(joints={"elbow": kinema.JointLimits(-1, 0.5, 2)})
    player = kinema.ChunkPlayer(limits, {"elbow.pos": 0}, PERIOD, names=["elbow.pos"])
    player.add_chunk(*make_constant_chunk([1.0]))
    assert play(player, 1.5).max() == pytest.approx(0.5)
    with pytest.raises(kinema.InvalidInput, match="give names"):
        kinema.ChunkPlayer(limits, [0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"period": 0}, "period must be in"),
        ({"smoothing": np.nan}, "smoothing must be in"),
        ({"horizon": 1e6}, "reduce horizon"),
        ({"discrete": [2]}, "discrete has 2"),
        ({"discrete": [1, -1]}, "twice"),
        ({"names": ["a"]}, "names has 1"),
        ({"initial_position": []}, "initial_position is empty"),
        ({"initial_position": [0, 3]}, "initial_position is 3 in dimension 1"),
        ({"limits": kinema.Limits(min_position=0)}, "one position limit"),
        ({"limits": kinema.Limits(max_velocity=[1, 2, 3])}, "max_velocity has 3 values"),
    ],
)
def test_invalid_arguments_are_named(arguments, message):
    with pytest.raises(kinema.InvalidInput, match=message):
        kinema.ChunkPlayer(**{"limits": LIMITS, "initial_position": [0, 0], **arguments})


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_copying_is_refused(duplicate):
    with pytest.raises(TypeError, match="ChunkPlayer cannot be copied or pickled"):
        duplicate(kinema.ChunkPlayer(LIMITS, [0]))


def test_another_thread_adds_chunks():
    player = kinema.ChunkPlayer(LIMITS, [0, 0], PERIOD, timeout=1e3)
    times = np.linspace(0, 5, 5000)  # So many that the call releases the GIL.

    def produce():
        for value in np.linspace(-1, 1, 50):
            player.add_chunk(player.time + times, np.tile([value, -value], (len(times), 1)))

    producer = threading.Thread(target=produce)
    producer.start()
    parts = []
    while producer.is_alive():
        parts.append(play(player, 0.1))
    positions = np.vstack([*parts, play(player, 1)])
    assert positions[-1, 0] > -1
    np.testing.assert_array_equal(positions[:, 0], -positions[:, 1])
    assert_within_limits(positions)
