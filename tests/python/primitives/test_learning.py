"""What the default fit chooses and reports."""

import pickle

import numpy as np
import pytest

import kinema
from kinema import ProMP

T = np.linspace(0, 1, 120)


def reach(z):
    return np.stack([z**2 * (3 - 2 * z), np.sin(np.pi * z) ** 4], axis=1)


def varied(count, seed=0, spread=0.05):
    """Simulated reaches with a random offset, slope and bend in each dimension."""
    rng = np.random.default_rng(seed)
    shapes = np.stack([T**0, T, np.sin(np.pi * T)], axis=1)
    return [reach(T) + shapes @ rng.normal(0, spread, (3, 2)) for _ in range(count)]


def leave_one_out(demos, others_kept=None):
    """Error relative to the plain mean's, and coverage, given the first, middle and last sample."""
    ours, plain, coverage = [], [], []
    phases = [(demo.times - demo.times[0]) / np.ptp(demo.times) for demo in demos]
    for index, (demo, z) in enumerate(zip(demos, phases, strict=True)):
        others = np.roll(range(len(demos)), -index)[1:][:others_kept]
        model = ProMP.fit([demos[other] for other in others]).with_duration(1)
        model = model.condition_on((z[row], demo.values[row]) for row in (0, len(z) // 2, -1))
        resampled = [[np.interp(z, phases[o], x) for x in demos[o].values.T] for o in others]
        errors = model.mean(z) - demo.values
        ours.append(np.mean(errors**2))
        plain.append(np.mean((np.mean(resampled, axis=0).T - demo.values) ** 2))
        coverage.append(np.mean(np.abs(errors) <= 1.96 * model.std(z)))
    return np.sqrt(sum(ours) / sum(plain)), np.mean(coverage)


def real_tasks(name, folder):
    if name == "robotasks9":
        stacks = [np.load(file)[:, ::5, :3] for file in sorted(folder.glob("*.npy"))]
        return [[kinema.Trajectory(np.arange(200.0), x) for x in stack] for stack in stacks]
    if name == "icub-reaching":
        return [kinema.read_demonstrations(task, columns="2-4") for task in folder.iterdir()]
    return [kinema.read_demonstrations(folder, columns="joint*" if "xarm" in name else None)]


@pytest.mark.parametrize(
    ("name", "most_error", "least_coverage"),
    [
        ("robotasks9", 0.56, 0.92),
        ("icub-reaching", 0.8, 0.9),
        ("xarm-pouring", 0.8, 0.9),
        ("whole-body", 0.8, 0.9),
    ],
)
def test_real_recordings_are_predicted_and_covered(real_data, name, most_error, least_coverage):
    tasks = real_tasks(name, real_data / "demos" / name)
    error, coverage = np.mean([leave_one_out(task) for task in tasks], axis=0)
    assert error <= most_error
    assert least_coverage <= coverage <= 0.98
    assert np.mean([leave_one_out(task, others_kept=3)[0] for task in tasks]) < 1


def test_a_via_point_further_along_makes_the_motion_earlier():
    def early_by(lead):
        z = T + lead * np.sin(np.pi * T)
        return np.stack([np.tanh(8 * (z - 0.5)), np.exp(-((8 * (z - 0.62)) ** 2))], axis=1)

    rng = np.random.default_rng(0)
    demos = [early_by(lead) + rng.normal(0, 0.02, 2) for lead in (-0.03, 0.0, 0.03)]
    model, truth = ProMP.fit(demos), early_by(0.02)
    predicted = model.condition(T[60], position={0: truth[60, 0]}).mean(T)
    assert np.std((predicted - truth)[:, 1]) < 0.3 * np.std((model.mean(T) - truth)[:, 1])


def test_many_demonstrations_give_the_true_spread():
    truth = 0.05 * np.sqrt(1 + T**2 + np.sin(np.pi * T) ** 2)
    np.testing.assert_allclose(ProMP.fit(varied(400)).std(T)[:, 0], truth, rtol=0.12)


def test_the_basis_grows_with_detail_but_not_with_noise():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 600)
    noisy = [reach(times) + rng.normal(0, 0.05, (600, 2)) for _ in range(5)]
    assert ProMP.fit(noisy).n_basis == 20

    wiggle = np.sin(2 * np.pi * 14 * times)
    model = ProMP.fit([gain * wiggle for gain in (0.95, 1, 1.05)])
    assert model.n_basis > 28
    assert np.abs(model.mean(times)[:, 0] - wiggle).max() < 0.08
    assert ProMP.fit([wiggle], n_basis=9).n_basis == 9


@pytest.mark.parametrize("cycles", [6, 9, 20])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_quick_oscillation_is_not_taken_for_noise(cycles, noise):
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 300)
    wiggle = np.sin(2 * np.pi * cycles * times)
    model = ProMP.fit([wiggle + noise * rng.normal(size=300) for _ in range(4)])
    assert np.std(model.mean(times)[:, 0] - wiggle) < 0.01 + noise / 2


def test_choices_do_not_depend_on_units():
    demos, scale, offset = varied(6), np.array([1e3, 1e-3]), np.array([-5e3, 7.0])
    plain, scaled = ProMP.fit(demos), ProMP.fit([x * scale + offset for x in demos])
    np.testing.assert_allclose(scaled.summary.prior, plain.summary.prior, rtol=1e-6)
    np.testing.assert_allclose(scaled.std(T) / scale, plain.std(T), rtol=1e-5)


@pytest.mark.parametrize("count", [4, 8, 40])
def test_a_demonstration_that_does_not_belong_is_named(count):
    for seed in range(5):
        demos = varied(count, seed, spread=0.03)
        assert ProMP.fit(demos).summary.outliers == ()
        demos[2] = demos[2][::-1]
        assert ProMP.fit(demos).summary.outliers == (2,)


@pytest.mark.parametrize("variance", [None, 1e-14])
def test_moving_a_joint_that_only_flickered_leaves_the_others(variance):
    rng = np.random.default_rng(0)
    demos = [np.c_[x, 0.5 + 1e-5 * (rng.normal(size=120) + rng.normal())] for x in varied(5)]
    model = ProMP.fit(demos)
    moved = model.condition(0.5, {2: 0.6}, position_variance=variance)
    assert moved.mean(0.5)[2] == pytest.approx(0.6, abs=1e-4 if variance else 1e-12)
    assert np.abs(moved.mean(T) - model.mean(T))[:, :2].max() < 0.01


def test_fit_errors_measure_each_demonstration():
    demos = varied(5)
    demos[3] = demos[3] + np.random.default_rng(1).normal(0, 0.05, demos[3].shape)
    errors = ProMP.fit(demos).summary.fit_errors
    ranges = np.ptp(np.concatenate(demos), axis=0)
    assert errors[3] == pytest.approx(np.sqrt(np.mean((0.05 / ranges) ** 2)), rel=0.2)
    assert max(np.delete(errors, 3)) < errors[3] / 4


def toward(place):
    return reach(T) + np.outer(T**2, place[:2] * [1, -0.5])


@pytest.mark.parametrize("maximum_likelihood", [False, True])
def test_a_new_context_gives_its_motion(maximum_likelihood):
    rng = np.random.default_rng(0)
    places = rng.normal(0, 0.3, (8, 3))  # The third number has no effect.
    demos = [toward(place) + rng.normal(0, 0.003, 2) for place in places]
    in_units = [1e3, 1, 1e-3]
    model = ProMP.fit(demos, context=places * in_units + 5, maximum_likelihood=maximum_likelihood)
    model = pickle.loads(pickle.dumps(model))
    assert model.context_size == 3
    np.testing.assert_allclose(model.std(1.0), np.std(demos, axis=0, ddof=1)[-1], rtol=0.05)

    new = np.array([0.4, -0.3, 0.1])
    placed = model.with_context(new * in_units + 5)
    assert np.abs(placed.mean(T) - toward(new)).max() < 0.015
    assert placed.std(T).max() < 0.02
    np.testing.assert_allclose(
        placed.condition(0, position=[0, 0.01]).mean(0), [0, 0.01], atol=1e-9
    )


def test_an_irrelevant_context_changes_little():
    demos = varied(10)
    model = ProMP.fit(demos, context=np.random.default_rng(3).normal(size=10))
    assert np.abs(model.with_context(1.0).mean(T) - np.mean(demos, axis=0)).max() < 0.03


def test_bad_contexts_are_refused():
    demos = varied(4)
    model = ProMP.fit(demos, context=[1, 2, 4, 3])
    for call, words in [
        (lambda: ProMP.fit(demos, context=[1, 2, 3]), "4 demonstrations, got 3 rows"),
        (lambda: ProMP.fit(demos, context=[1, np.nan, 3, 4]), "demonstration 1 is not finite"),
        (lambda: ProMP.fit(demos, context=[0.1] * 4), "is 0.1 in every demonstration"),
        (lambda: model.with_context([1, 2]), "2 values, but the model takes 1"),
        (lambda: model.condition(0, [0, 0]).with_context(1), "a context or a via-point"),
    ]:
        with pytest.raises(kinema.InvalidInput, match=words):
            call()


def test_cut_cycles_that_go_right_round_are_refused():
    angle = (2 * np.pi * T + 1) % (2 * np.pi)
    quaternion = np.c_[np.cos(np.pi * T), 0 * T, 0 * T, np.sin(np.pi * T)]
    for cycle in (angle, quaternion):
        with pytest.raises(kinema.InvalidInput, match="advances by 1 turns"):
            ProMP.fit([cycle] * 3, cyclic=True, already_cut=True)


@pytest.mark.parametrize(("cycles", "samples"), [(4.5, 10), (5, 25), (8, 40), (12, 40), (45, 2000)])
def test_a_shared_oscillation_is_kept_however_it_is_sampled(cycles, samples):
    rng, times = np.random.default_rng(0), np.linspace(0, 1, samples)
    wiggle = np.cos(2 * np.pi * cycles * times)
    model = ProMP.fit([wiggle + rng.normal(0, 0.01, samples) for _ in range(4)])
    assert np.std(model.mean(times)[:, 0] - wiggle) < 0.08


@pytest.mark.parametrize("missing", [slice(None), slice(20, 100)])
def test_what_most_demonstrations_lack_is_learned_from_the_rest(missing):
    demos = varied(10, spread=0.01)
    for demo in demos[2:]:
        demo[missing, 1] = np.nan
    model = ProMP.fit(demos)
    assert np.abs(model.mean(T) - np.mean(demos[:2], axis=0))[:, 1].max() < 0.04
    assert model.std(T)[:, 1].max() < 0.08


def test_joints_at_rest_do_not_hide_an_outlier():
    rng = np.random.default_rng(0)
    demos = [np.c_[x, np.tile(rng.normal(0, 1e-5, 3), (120, 1))] for x in varied(6, spread=0.03)]
    assert ProMP.fit(demos).summary.outliers == ()
    demos[2] = demos[2][::-1]
    assert ProMP.fit(demos).summary.outliers == (2,)


def test_a_sparse_oscillation_is_kept_where_demonstrations_differ():
    times = np.linspace(0, 1, 25)
    demos = [np.sin(10 * np.pi * times + lead) + lead / 3 for lead in (-0.8, -0.3, 0, 0.4, 0.7)]
    assert np.std(ProMP.fit(demos).mean(times)[:, 0] - np.mean(demos, axis=0)) < 0.03


def test_dimensions_of_noise_alone_do_not_count_as_misfit():
    resting = np.random.default_rng(0).normal(2, 1e-5, (len(T), 5))
    errors = ProMP.fit([np.column_stack([np.sin(3 * T), resting])]).summary.fit_errors
    assert errors[0] < 0.01
    assert ProMP.fit([resting]).summary.fit_errors[0] > 0.1


def test_learn_names_the_columns(command, tmp_path):
    for count in 3, 30:
        names = [f"q{column}" for column in range(count)]
        kinema.Trajectory(T, np.sin(T[:, None] + range(count)), names).save(tmp_path / "log.csv")
        said = command("learn", tmp_path / "log.csv", "-o", tmp_path / "model.json").stderr
        assert b"columns: q0, q1, q2" in said
        assert (b"--columns" in said) == (count == 30)


@pytest.mark.parametrize("fit", [ProMP.fit, kinema.DMP.fit])
def test_a_transposed_array_is_not_learned(fit):
    values = np.sin(np.linspace(0, 3, 359)[:, None] + np.arange(7))
    with pytest.raises(ValueError, match="7 samples of 359 dimensions"):
        fit([values.T])
    wide, names = values[:66].T, map(str, range(66))
    assert fit([wide], np.linspace(0, 1, 7)).dimension == 66
    assert fit([kinema.Trajectory(None, wide, names)]).dimension == 66


def test_a_demonstration_in_other_units_is_named_in_a_warning():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 50)[:, None]
    demos = [np.sin(times * [2, 3]) * rng.normal(1, 0.05) for _ in range(6)]
    model = kinema.ProMP.fit(demos)
    with pytest.warns(UserWarning, match="demonstration 0 is far from the others"):
        model.add_demonstrations([1000 * demos[0]])


def test_two_near_copies_do_not_make_the_third_an_outlier():
    times = np.linspace(0, 1, 50)
    demos = [np.sin(3 * times) * scale for scale in (1, 1.001, 1.4)]
    assert ProMP.fit(demos).summary.outliers == ()
    with pytest.warns(UserWarning, match="demonstration 2 is far from the others"):
        ProMP.fit([*demos[:2], 1000 * demos[2]])
