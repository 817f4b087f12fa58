"""The band against the demonstrations' own pointwise spread. All data here is simulated."""

import numpy as np
import pytest

import kinema
from kinema import ProMP

PHASES = np.linspace(0, 1, 331)


def simulate_picks(count, seed=0):
    """Motions that rest at one pose at both ends, and differ by a smooth or a sharp excursion."""
    rng = np.random.default_rng(seed)
    demos = []
    for _ in range(count):
        progress = np.clip((PHASES - rng.normal(0.2, 0.02)) / 0.6, 0, 1)
        smooth = rng.normal(1, 0.2) * np.sin(np.pi * progress) ** 2
        sharp = rng.normal(1, 0.2) * np.clip(15 * np.sin(np.pi * progress) - 9, 0, 1)
        demos.append(np.c_[smooth, 40 * sharp] + rng.normal(0, 5e-4, (len(PHASES), 2)))
    return np.array(demos)


def fit_continuous(demos, **options):
    return ProMP.fit(demos, discrete="none", **options)


def compute_band_ratios(model, demos):
    spread = np.maximum(demos.std(axis=0, ddof=1), 0.005 * np.ptp(demos, axis=(0, 1)))
    return model.std(PHASES * model.duration) / spread


@pytest.mark.parametrize("count", [4, 10, 60])
@pytest.mark.parametrize("options", [{}, {"n_basis": 20}, {"phase": kinema.Phase.exponential(1)}])
def test_band_is_at_most_four_times_the_spread(count, options):
    demos = simulate_picks(count, seed=count)
    ratios = compute_band_ratios(fit_continuous(demos, **options), demos)
    assert ratios.max() < 4
    assert ratios[len(PHASES) // 2].min() > 0.7


def test_samples_start_where_the_demonstrations_do():
    starts = fit_continuous(simulate_picks(10)).sample(0.0, 500)
    assert np.all(starts.std(axis=0) < 0.02 * np.array([1, 40]))


def test_band_covers_new_demonstrations():
    """A step beside an interval of agreement is covered less: the basis cannot resolve both."""
    demos, unseen = simulate_picks(20), simulate_picks(200, seed=1)
    model, is_moving = fit_continuous(demos), np.abs(PHASES - 0.5) < 0.25
    is_in_spread = np.abs(unseen - demos.mean(axis=0)) <= 1.96 * demos.std(axis=0, ddof=1)
    is_covered = np.abs(unseen - model.mean(PHASES)) <= 1.96 * model.std(PHASES)
    smooth, sharp = is_covered[:, is_moving].mean(axis=(0, 1))
    assert is_in_spread[:, is_moving, 0].mean() - 0.02 < smooth < 0.995
    assert sharp > 0.75


def test_deviation_where_demonstrations_agree_is_not_amplified():
    model = fit_continuous(simulate_picks(10))
    shift = 2 * model.std(0.0)
    change = model.condition(0.0, model.mean(0.0) + shift).mean(PHASES) - model.mean(PHASES)
    assert np.all(np.abs(change).max(axis=0) < 2 * shift)


def test_noise_profile_is_saved_and_follows_retiming(tmp_path):
    model = fit_continuous(simulate_picks(10), n_basis=20)
    assert model.std(0.0)[1] ** 2 < model.position_noise[1]
    model.save(tmp_path / "model.json")
    slow = kinema.load(tmp_path / "model.json").with_duration(3)
    np.testing.assert_allclose(slow.std(3 * PHASES), model.std(PHASES), rtol=1e-9)
    np.testing.assert_allclose(np.diag(model.covariance(0.1)), model.std(0.1) ** 2, rtol=1e-9)


def test_equal_sampling_gives_the_result_of_almost_equal_sampling():
    """Demonstrations with equal times share one posterior covariance."""
    demos = simulate_picks(6)
    demos[2:4, 40:60, 0] = np.nan
    jittered = [PHASES + 1e-8 * index * np.sin(9 * PHASES) for index in range(len(demos))]
    shared, separate = fit_continuous(demos), fit_continuous(demos, times=jittered)
    times = PHASES * min(shared.duration, separate.duration)
    np.testing.assert_allclose(shared.mean(times), separate.mean(times), atol=1e-3)
    np.testing.assert_allclose(shared.std(times), separate.std(times), rtol=1e-2)


def test_abrupt_agreement_does_not_narrow_the_band_beside_it():
    """The excursions differ in height, and all end exactly at phase 0.7."""
    shape = np.sqrt(np.clip(np.sin(np.pi * (PHASES - 0.3) / 0.4), 0, 1)) * (abs(PHASES - 0.5) < 0.2)
    demos = np.array([np.c_[PHASES, height * shape] for height in (0.7, 0.9, 1.1, 1.3)])
    model = fit_continuous(demos, n_basis=20)
    assert compute_band_ratios(model, demos).max() < 4
    assert model.std(0.6)[1] > 0.7 * demos[:, 198, 1].std(ddof=1)


def simulate_analogue_grasps(count, seed=0):
    """The arm moves to an object and back. The gripper closes there, at a time that varies."""
    rng = np.random.default_rng(seed)
    demos = []
    for lead, depth in rng.normal([0, 1], 0.05, (count, 2)):
        z = PHASES + lead * np.sin(np.pi * PHASES)
        arm = depth * np.clip(1.2 * np.sin(np.pi * z), 0, 1) ** 2
        gripper = np.clip((0.5 - z) / 0.06 + 0.5, 0, 1)
        demos.append(kinema.Trajectory(PHASES, np.c_[arm, gripper], ["z", "gripper"]))
    return demos


def test_band_covers_the_timing_of_an_analogue_gripper():
    demos, unseen = simulate_analogue_grasps(12), simulate_analogue_grasps(100, seed=1)
    model = ProMP.fit(demos, grippers=["gripper"])
    assert model.mean(0.44)[1] - model.mean(0.56)[1] > 0.9  # The mean is aligned.
    assert compute_band_ratios(model, np.array([demo.values for demo in demos])).max() < 4
    errors = np.array([demo.values for demo in unseen]) - model.mean(PHASES)
    is_covered = np.abs(errors) <= 1.96 * model.std(PHASES)
    assert is_covered[:, abs(PHASES - 0.5) < 0.06, 1].mean() > 0.8
    assert is_covered[:, abs(PHASES - 0.2) < 0.1, 0].mean() > 0.9


@pytest.mark.parametrize("is_in_task_space", [False, True])
def test_via_point_at_an_event_leaves_the_analogue_gripper(is_in_task_space):
    model = ProMP.fit(simulate_analogue_grasps(12), grippers=["gripper"])
    time = model.events[0].time
    if is_in_task_space:
        kinematics = (lambda joints: joints[:1]), (lambda _: np.array([[1.0, 0]]))
        moved = kinema.condition_in_task_space(model, [(time, [0.9])], *kinematics)
    else:
        moved = model.adapt([kinema.ViaPoint(time, {"z": 0.9})])
    np.testing.assert_allclose(moved.mean(time), [0.9, model.mean(time)[1]], atol=2e-3)
