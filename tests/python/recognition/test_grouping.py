import numpy as np
import pytest

import kinema


def simulate_arcs(count, height, seed=0, spread=0.04, noise=0.005):
    """Simulated reaches from 0 to 1 that bow sideways, each at its own non-uniform speed."""
    random = np.random.default_rng(seed)
    motions = []
    for _ in range(count):
        phase = np.linspace(0, 1, random.integers(60, 200)) ** random.uniform(0.6, 1.6)
        weights = spread * random.normal(size=(4, 2)) / np.arange(1, 5)[:, None]
        motion = np.column_stack([phase, height * np.sin(np.pi * phase)])
        motion += np.cos(np.pi * np.outer(phase, range(4))) @ weights
        motions.append(motion + noise * random.normal(size=motion.shape))
    return motions


def simulate_two_modes(seed=0):
    return simulate_arcs(6, 0.3, seed) + simulate_arcs(6, -0.3, seed + 100)


TWO_GROUPS = [0] * 6 + [1] * 6


@pytest.mark.parametrize("seed", range(5))
def test_two_ways_round_an_obstacle_are_two_groups(seed):
    assert kinema.group(simulate_two_modes(seed)).tolist() == TWO_GROUPS


def test_a_narrow_obstacle_on_a_slant_divides_precise_motions():
    motions = simulate_arcs(6, 0.05, 0, 0.004, 0.001) + simulate_arcs(6, -0.05, 1, 0.004, 0.001)
    assert kinema.group([motion @ [[1, 1], [-1, 1]] for motion in motions]).tolist() == TWO_GROUPS


@pytest.mark.parametrize("count", [1, 2, 4, 10, 50, 400])
@pytest.mark.parametrize("height", [0, 0.3])
def test_one_noisy_skill_is_one_group(count, height):
    assert not kinema.group(simulate_arcs(count, height, count, noise=0.02)).any()


def test_a_uniform_family_of_paths_is_one_group():
    assert not kinema.group(
        [simulate_arcs(1, h, spread=0)[0] for h in np.linspace(-0.4, 0.4, 40)]
    ).any()


def test_position_and_direction_count_but_speed_does_not():
    first, second = simulate_arcs(6, 0.3), simulate_arcs(6, 0.3, 1)
    assert kinema.group(first + [motion + 0.5 for motion in second]).tolist() == TWO_GROUPS
    assert kinema.group(first + [motion[::-1] for motion in second]).tolist() == TWO_GROUPS
    random = np.random.default_rng(0)
    idle = [np.vstack([m[0] + 0.005 * random.normal(size=(500, 2)), m]) for m in second]
    assert not kinema.group(first + idle).any()


def test_units_and_order_change_nothing():
    motions = simulate_arcs(7, 0.4) + simulate_arcs(4, 0, 1) + simulate_arcs(9, -0.4, 2)
    groups = kinema.group(motions)
    assert groups.tolist() == [0] * 7 + [1] * 4 + [2] * 9
    order = np.random.default_rng(0).permutation(len(motions))
    again = kinema.group([motions[index] * [1e6, -1e-6] + [1e9, 3] for index in order])
    assert np.array_equal(again[:, None] == again, groups[order, None] == groups[order])


def test_gaps_spikes_and_idle_columns_are_ignored():
    random = np.random.default_rng(0)
    motions = []
    for motion in simulate_two_modes():
        idle = random.normal(size=(len(motion), 5)) * [0, 1, 1, 1, 1] + 7
        corrupted = np.column_stack([motion, idle])
        corrupted[random.random(corrupted.shape) < 0.1] = np.nan
        corrupted[20, 0] = 30
        motions.append(corrupted)
    assert kinema.group(motions).tolist() == TWO_GROUPS


def test_copies_and_motions_of_a_few_samples():
    up, down = [[0, 0], [1, 1], [2, 0]], [[0, 0], [1, -1], [2, 0]]
    assert kinema.group([up] * 6 + [down] * 6).tolist() == TWO_GROUPS
    assert not kinema.group(np.ones((5, 10, 2))).any()


def test_orientation_counts_but_its_sign_and_branch_do_not():
    random = np.random.default_rng(0)
    poses, headings = [], []
    for index, motion in enumerate(simulate_arcs(12, 0.3)):
        angle = np.pi + (1.5 if index < 6 else -1.5) * motion[:, :1] + random.normal(0, 0.05)
        quaternion = np.hstack([np.cos(angle / 2), np.sin(angle / 2) * [0.6, 0, 0.8]])
        poses.append(np.hstack([motion, quaternion * random.choice([-1, 1], angle.shape)]))
        headings.append(np.hstack([motion, np.degrees(angle) + 360 * (index % 2)]))
    assert kinema.group(poses).tolist() == TWO_GROUPS
    assert kinema.group(headings, degrees=2).tolist() == TWO_GROUPS


@pytest.mark.parametrize(
    ("motions", "message"),
    [
        ([], "no motions"),
        ([np.eye(3), np.eye(2)], "demonstration 1 has 2 dimensions"),
        ([np.eye(2), np.ones((1, 2))], "demonstration 1 has one sample"),
        ([np.eye(2), [[0, np.nan], [1, np.nan]]], "demonstration 1 has no value in column 1"),
        (np.zeros((5001, 2, 1)), "at most 5000"),
    ],
)
def test_invalid_motions_are_refused(motions, message):
    with pytest.raises(kinema.InvalidInput, match=message):
        kinema.group(motions)


@pytest.mark.parametrize("columns", [3, 7])
def test_nine_real_tasks_are_found(real_data, columns):
    metrics = pytest.importorskip("sklearn.metrics")
    tasks = [np.load(file) for file in sorted((real_data / "demos/robotasks9").glob("*.npy"))]
    groups = kinema.group(np.concatenate(tasks)[..., :columns])
    assert metrics.adjusted_rand_score(np.repeat(range(9), 9), groups) >= 0.9
