from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinema
from kinema import InvalidInput, ProMP, Trajectory, two_sample_test

TIMES = np.linspace(0, 1, 40)
ARCH = np.column_stack([TIMES, np.sin(np.pi * TIMES)])


def arches(seed, count, spread=0.03):
    random = np.random.default_rng(seed)
    modes = np.cos(np.pi * TIMES[:, None] * np.arange(4)) / np.arange(1, 5)
    noise = random.normal(0, 0.002, (count, 40, 2))
    return ARCH + spread * modes @ random.normal(size=(count, 4, 2)) + noise


def degrade_sampling(paths, seed=0):
    """Unequal lengths, non-uniform times and missing values."""
    random = np.random.default_rng(seed)
    result = []
    for path in paths:
        keep = np.r_[True, random.random(38) < 0.8, True]
        values = np.where(random.random(path.shape) < 0.05, np.nan, path)
        result.append(Trajectory(10 + TIMES[keep] * random.uniform(1, 2), values[keep]))
    return result


def test_p_values_are_uniform_over_all_relabellings():
    pool = [*arches(0, 8)]
    for series in pool:
        series[5:9, 0] = np.nan
    p_values = [
        two_sample_test(
            [pool[i] for i in chosen], [pool[i] for i in range(8) if i not in chosen]
        ).p_value
        for chosen in combinations(range(8), 3)
    ]
    np.testing.assert_allclose(np.sort(p_values), np.arange(1, 57) / 56)


def test_random_permutations_keep_the_level():
    p_values = np.array(
        [
            two_sample_test(arches(2 * i, 9), arches(2 * i + 1, 14), i, permutations=99).p_value
            for i in range(200)
        ]
    )
    assert (p_values <= 0.05).sum() <= 18
    assert abs(p_values.mean() - 0.5) < 0.06


def test_units_and_the_order_of_named_columns_do_not_matter():
    a, b = degrade_sampling(arches(0, 10)), degrade_sampling(arches(1, 12), 1)
    expected = two_sample_test(a, b)
    gains = np.array([1e150, 1e-3])
    result = two_sample_test(
        [Trajectory(60 * one.times, (one.values + 7) * gains, ["x", "y"]) for one in a],
        [Trajectory(60 * one.times, ((one.values + 7) * gains)[:, ::-1], ["y", "x"]) for one in b],
    )
    assert result.aspects == expected.aspects
    assert result.distance == pytest.approx(expected.distance)


@pytest.mark.parametrize(
    ("aspect", "other"),
    [
        ("position", arches(1, 20) + [0, 0.08]),
        ("position", arches(1, 20) + 0.03 * np.sin(5 * np.pi * TIMES)[:, None]),
        ("spread", arches(1, 20, spread=0.1)),
        ("roughness", arches(1, 20) + np.random.default_rng(2).normal(0, 0.004, (20, 40, 2))),
    ],
)
def test_names_the_difference(aspect, other):
    result = two_sample_test(arches(0, 20), other)
    assert result.different
    assert result.aspects[aspect] <= 0.02


@pytest.mark.parametrize("step", [1, 2])
def test_sees_another_duration_at_any_rate(step):
    first = [Trajectory(TIMES, path) for path in arches(0, 20)]
    second = [Trajectory(1.1 * TIMES, path)[::step] for path in arches(1, 20)]
    assert two_sample_test(first, second).aspects["duration"] <= 0.02


def simulate_recordings(random, count, process, rate=60, missing=None, noise=0.02):
    """One distribution of signals, observed for 1.005 s at `rate`."""
    times = np.arange(0, 1.005, 1 / rate)
    shape = count, len(times), 2
    values = np.sin(np.outer(times, [3, 5])) + random.normal(0, 0.1, (count, 1, 2))
    if process == "white noise":
        values = values + random.normal(0, noise, shape)
    else:
        steps = random.normal(0, rate**-0.5, shape) * (times > 0)[:, None]
        values = values + steps.cumsum(1)
    if missing == "cells":
        values[random.random(shape) < 0.25] = np.nan
    elif missing == "start":
        values[:, :12] = np.nan
    keep = np.ones(shape[:2], bool)
    if missing == "rows":
        keep[:, 1:-1] = random.random((count, len(times) - 2)) > 0.25
    return [Trajectory(times[rows], one[rows]) for one, rows in zip(values, keep, strict=True)]


SAMPLING_CHANGES = [
    {"missing": "cells"},
    {"missing": "rows"},
    {"missing": "start"},
    {"rate": 30},
    {"rate": 83},
]


@pytest.mark.parametrize("process", ["white noise", "Brownian motion"])
@pytest.mark.parametrize("change", SAMPLING_CHANGES, ids=str)
def test_other_sampling_keeps_the_level(process, change):
    random, rejection_count = np.random.default_rng(0), 0
    for seed in range(30):
        first = simulate_recordings(random, 25, process)
        second = simulate_recordings(random, 15, process, **change)
        rejection_count += two_sample_test(first, second, seed, permutations=39).different
    assert rejection_count <= 4


@pytest.mark.parametrize("change", SAMPLING_CHANGES, ids=str)
def test_other_sampling_does_not_hide_other_noise(change):
    random = np.random.default_rng(0)
    first = simulate_recordings(random, 25, "white noise")
    second = simulate_recordings(random, 15, "white noise", noise=0.03, **change)
    assert two_sample_test(first, second).aspects["roughness"] <= 0.02


def test_timed_and_untimed_series_are_not_compared(command, tmp_path):
    untimed = arches(0, 5)[..., 1:]
    timed = [Trajectory(3 * TIMES, path) for path in untimed]
    for other in untimed, [Trajectory(None, path) for path in untimed]:
        with pytest.raises(InvalidInput, match="series 0 of the second set has no times"):
            two_sample_test(timed, other)
    with pytest.raises(InvalidInput, match="series 5 of the first set has no times"):
        two_sample_test([*timed, untimed[0]], timed)

    (tmp_path / "timed").mkdir()
    for index, motion in enumerate(timed):
        motion.save(tmp_path / f"timed/{index}.csv")
    np.save(tmp_path / "untimed.npy", untimed)
    arguments = "compare", tmp_path / "timed", tmp_path / "untimed.npy"
    assert b"second set has no times" in command(*arguments, check=False).stderr
    assert command(*arguments, "--rate", 13).stdout.startswith(b"no difference")


def test_sees_the_direction_of_loops_that_start_anywhere():
    angles = np.random.default_rng(0).uniform(0, 7, (16, 1)) + 2 * np.pi * TIMES
    loops = np.stack([np.cos(angles), np.sin(angles)], -1)
    assert two_sample_test(loops[:8], loops[8:, ::-1]).aspects["shape"] <= 0.02


def test_sees_correlated_steps_of_equal_size():
    draws = np.random.default_rng(0).normal(size=(400, 51, 3))
    correlated = (draws[200:, 1:] + 0.07 * draws[200:, :-1]) / np.hypot(1, 0.07)
    assert two_sample_test(draws[:200, 1:].cumsum(1), correlated.cumsum(1)).different


def test_four_a_side_can_reach_the_minimum_p_value():
    assert two_sample_test(arches(0, 4), arches(1, 4) + 1).p_value == pytest.approx(2 / 70)


def test_equal_sets_still_joints_and_single_samples():
    assert two_sample_test([ARCH] * 5, [ARCH] * 6).p_value == 1
    still = np.pad(arches(0, 6), ((0, 0), (0, 0), (0, 1)), constant_values=0.1)
    assert two_sample_test(still, still).p_value == 1
    assert two_sample_test(still[:, :1], still[:, :1] + [1, 0, 0]).different


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (arches(0, 3), arches(1, 3), {}, "cannot fall below 0.1"),
        (arches(0, 4), arches(1, 4), {"level": 0.01}, "too few series"),
        ([], arches(1, 30), {}, "too few series"),
        (arches(0, 5), arches(1, 5)[..., :1], {}, "series 0 of the second set has 1 dimensions"),
        ([*arches(0, 5), np.empty((0, 2))], arches(1, 5), {}, "series 5"),
        (arches(0, 5) * [1, np.nan], arches(1, 5), {}, "only missing values in dimension 1"),
        (arches(0, 5), arches(1, 5), {"level": 5}, "between 0 and 1"),
        (arches(0, 5), arches(1, 5), {"permutations": 10}, "permutations must be from 19"),
    ],
)
def test_bad_input_is_named(a, b, options, message):
    with pytest.raises(InvalidInput, match=message):
        two_sample_test(a, b, **options)


@pytest.mark.parametrize("count", [3, 8, 25])
def test_a_model_passes_on_the_demonstrations_it_was_fitted_on(count):
    sets = [degrade_sampling(arches(seed, count), seed) for seed in range(30)]
    assert sum(two_sample_test(ProMP.fit(demos), demos).different for demos in sets) <= 3


def test_a_model_fails_on_two_ways_round_an_obstacle():
    demos = degrade_sampling([*arches(0, 5), *(arches(1, 5) * [1, -1])])
    result = two_sample_test(demos, ProMP.fit(demos, average_routes=True))
    assert result.aspects["groups"] <= 0.01
    assert result.distance is None


def test_a_model_fails_on_other_motions():
    model = ProMP.fit(arches(0, 20))
    assert two_sample_test(model, arches(1, 20) + 0.1).aspects["position"] <= 0.01
    for spread in (0.002, 0.15):
        assert two_sample_test(model, arches(1, 20, spread)).aspects["spread"] <= 0.01


def test_a_quaternions_sign_is_no_difference():
    turns = [Rotation.from_rotvec(np.c_[path, path[:, 0] ** 2]).as_quat() for path in arches(0, 10)]
    model = ProMP.fit(turns, quaternions="0:xyzw")
    flipped = [turn * (-1) ** number for number, turn in enumerate(turns)]
    assert two_sample_test(model, flipped).aspects == two_sample_test(model, turns).aspects
    assert not two_sample_test(model, flipped).different
    assert two_sample_test(turns, [-turn for turn in turns]).p_value == 1


def test_a_model_needs_motions_that_fit_it():
    demos = arches(0, 5)
    model = ProMP.fit(demos)
    for other, message in (
        (model, "must hold motions"),
        (demos[:2], "at least 3"),
        (demos[..., :1], "the model has 2"),
    ):
        with pytest.raises(InvalidInput, match=message):
            two_sample_test(model, other)
    with pytest.raises(InvalidInput, match="may be a ProMP"):
        two_sample_test(kinema.DMP.fit(demos[0]), demos)


def test_models_of_identical_cyclic_and_velocity_demonstrations_pass():
    assert not two_sample_test(ProMP.fit([ARCH] * 5), [ARCH] * 5).different
    demos = arches(0, 8)
    both = np.concatenate([demos, np.gradient(demos, TIMES, axis=1)], -1)
    assert not two_sample_test(ProMP.fit(both, with_velocities=True), both).different
    cycles = np.random.default_rng(0).normal(1, 0.1, (8, 1, 1)) * np.sin(2 * np.pi * TIMES)[:, None]
    model = ProMP.fit(cycles, cyclic=True, already_cut=True)
    assert not two_sample_test(model, cycles).different
    with pytest.raises(InvalidInput, match="cut it into cycles"):
        two_sample_test(model, [Trajectory(5 * TIMES, cycle) for cycle in cycles])


def test_a_glitch_that_the_fit_left_out_is_no_difference():
    demos = arches(0, 10)
    demos[3, 20, 0] = -9999
    model = ProMP.fit(demos)
    assert len(model.summary.glitches) == 1
    assert not two_sample_test(model, demos).different


def test_a_mixture_tests_each_demonstration_against_its_own_component(command, tmp_path):
    def simulate_routes(seed, count, other_count):
        return np.concatenate([arches(seed, count), arches(seed + 1, other_count) * [1, -1]])

    mixture = kinema.ProMPMixture.fit(simulate_routes(0, 14, 10))
    assert len(mixture.components) == 2
    for other_count in 0, 1, 2, 8:
        assert not two_sample_test(mixture, simulate_routes(2, 8, other_count)).different
    shifted = simulate_routes(2, 8, 8)
    shifted[8:, :, 0] += 0.2  # Only the less probable route.
    assert two_sample_test(mixture, shifted).aspects["position"] <= 0.05

    mixture.save(tmp_path / "model.json")
    np.save(tmp_path / "new.npy", simulate_routes(2, 8, 8))
    result = command("compare", tmp_path / "model.json", tmp_path / "new.npy", "--time", "none")
    assert result.stdout.startswith(b"no difference")
