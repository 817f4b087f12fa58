"""A primitive as a linear function of its weights, without PyTorch."""

import pickle

import numpy as np
import pytest
from model_kinds import ARCS, KINDS, TIMES
from scipy.integrate import solve_ivp

import kinema

DERIVATIVES = ("position", "velocity", "acceleration")
LINEAR_MODELS = {
    **{kind: KINDS[kind] for kind in ("promp", "promp_cyclic", "promp_phase", "promp_via_point")},
    "context": lambda: KINDS["promp_context"]().with_context([1.02]),
    "deformed": lambda: KINDS["promp"]().adapt([kinema.ViaPoint(0, [0.02, 0.0])]),
    "exponential": lambda: KINDS["promp"]().with_phase(kinema.Phase.exponential()),
    "mixture": lambda: kinema.ProMPMixture.fit(ARCS, n_basis=8),
}


def perturb_weights(model):
    return model.weight_mean + 0.1 * np.random.default_rng(0).normal(size=model.weight_mean.shape)


@pytest.mark.parametrize("kind", LINEAR_MODELS)
def test_the_mean_is_the_basis_times_the_weights(kind):
    model = LINEAR_MODELS[kind]()
    weights, times = perturb_weights(model), np.linspace(0, model.duration, 17)
    changed = model.with_weights(weights)
    for derivative in (*DERIVATIVES, "jerk"):
        basis = model.compute_basis_matrix(times, derivative)
        assert basis @ model.weight_mean.T == pytest.approx(model.mean(times, derivative), abs=1e-9)
        assert basis @ weights.T == pytest.approx(changed.mean(times, derivative), abs=1e-9)
    assert np.array_equal(changed.weight_covariance, model.weight_covariance)
    assert np.array_equal(model.with_weights(weights.ravel()).weight_mean, weights)
    assert model.compute_basis_matrix(0.1).shape == (model.n_basis,)


def test_quaternions_are_refused_unless_coordinates_are_requested():
    model = KINDS["promp_pose"]()
    with pytest.raises(kinema.InvalidInput, match="quaternion in .*qw.*strict=False"):
        model.compute_basis_matrix(TIMES)
    weights = perturb_weights(model)
    angles = np.linalg.norm(model.compute_basis_matrix(TIMES, strict=False) @ weights.T, axis=1)
    origin = model.with_weights(0 * weights).mean(0.0)
    assert model.with_weights(weights).mean(TIMES) @ origin == pytest.approx(np.cos(angles / 2))


def test_discrete_columns_keep_their_events():
    demos = [np.column_stack([arc.values, TIMES > 1]) for arc in ARCS]
    model = kinema.ProMP.fit(demos, TIMES, n_basis=8, discrete=[2])
    with pytest.raises(kinema.InvalidInput, match="discrete dimension 2"):
        model.compute_basis_matrix(TIMES)
    weights = perturb_weights(model)
    changed = model.with_weights(weights)
    expected = model.compute_basis_matrix(TIMES, strict=False) @ weights.T
    expected[:, 2] = model.mean(TIMES)[:, 2]
    assert changed.mean(TIMES) == pytest.approx(expected)
    assert changed.events == model.events != []


def test_constraints_and_rest_describe_the_new_mean():
    model = kinema.ProMP.fit(ARCS, n_basis=20, rest="both").condition(1, [0.5, 1.05])
    translated = model.with_weights(model.weight_mean + 3)
    assert translated.rest == "both"
    assert [constraint.target for constraint in translated.constraints] == pytest.approx(
        [3.5, 4.05]
    )
    weights = model.weight_mean
    weights[0, 1] += 0.1
    moving = model.with_weights(weights)
    assert moving.rest == "end"
    assert moving.condition(0, velocity=[0, 0]).mean(0.0, "velocity") == pytest.approx(0, abs=1e-7)
    with pytest.raises(kinema.InvalidInput):
        kinema.ProMP.fit(ARCS, n_basis=20).with_weights(weights).add_demonstrations(ARCS)


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_model_from_weights_can_be_conditioned_and_saved(cyclic, tmp_path):
    weights = np.array([np.sin(np.arange(12) / 2), np.zeros(12), np.full(12, 1e3)])
    model = kinema.ProMP.from_weights(weights, 2, cyclic=cyclic, names=["a", "b", "c"])
    model.condition(1, [0.2, 0.1, 990]).save(tmp_path / "model.json")
    assert kinema.load(tmp_path / "model.json").mean(1.0) == pytest.approx([0.2, 0.1, 990])
    assert np.array_equal(model.weight_mean, weights)
    assert (model.cyclic, model.duration, model.names) == (cyclic, 2, ["a", "b", "c"])


def test_invalid_weights_are_refused():
    model = KINDS["promp"]()
    with pytest.raises(kinema.InvalidInput, match="shape 8 x 2, expected .* 2 x 8"):
        model.with_weights(model.weight_mean.T)
    weights = model.weight_mean
    weights[1, 3] = np.nan
    for call in (model.with_weights, lambda values: kinema.ProMP.from_weights(values, 1)):
        with pytest.raises(kinema.InvalidInput, match=r"weights\[1, 3\] must be finite"):
            call(weights)


@pytest.mark.parametrize(
    ("n_basis", "alpha", "initial_time"), [(1, 10, 0), (10, 25, 0.7), (30, 60, 0), (5, 25, 2.5)]
)
def test_the_prodmp_agrees_with_direct_integration(n_basis, alpha, initial_time):
    duration, random = 2.0, np.random.default_rng(n_basis)
    weights, state = random.normal(size=(2, n_basis + 1)), random.normal(size=(2, 2))
    frequency, centres = alpha / 2 / duration, np.arange(n_basis + 1) / n_basis

    def compute_slope(time, values):
        phase = time / duration
        gaussians = np.exp(-(((min(phase, 1) - centres) * n_basis) ** 2))
        forcing = (np.exp(-3 * (phase - centres)) * gaussians / gaussians.sum())[:-1]
        error = weights @ np.append(forcing, 1) - values[:2]
        return np.append(values[2:], frequency**2 * error - 2 * frequency * values[2:])

    times = initial_time + np.linspace(0, 5, 40)
    tolerances = {"rtol": 1e-13, "atol": 1e-13, "max_step": 0.02}
    states = solve_ivp(
        compute_slope, times[[0, -1]], state.ravel(), "DOP853", times, **tolerances
    ).y.T
    slopes = np.array(list(map(compute_slope, times, states)))
    basis = pickle.loads(pickle.dumps(kinema.ProDMPBasis(n_basis, duration, alpha)))
    for order, expected in enumerate([states[:, :2], slopes[:, :2], slopes[:, 2:]]):
        motion = basis.compute_motion(
            weights, times, *state, initial_time=initial_time, derivative=DERIVATIVES[order]
        )
        assert motion == pytest.approx(expected, abs=1e-10 * frequency**order, rel=0)


def test_the_prodmp_refuses_invalid_arguments():
    basis, weights = kinema.ProDMPBasis(3, 1), np.zeros((2, 4))
    for call, message in [
        (lambda: kinema.ProDMPBasis(0, 1), "n_basis"),
        (lambda: kinema.ProDMPBasis(3, 1, 6), "alpha"),
        (lambda: kinema.ProDMPBasis(3, -1), "duration"),
        (lambda: basis.compute_basis_matrix([-1]), "time must be finite and >= 0"),
        (lambda: basis.compute_basis_matrix([1], "jerk"), "got jerk"),
        (lambda: basis.compute_motion(weights, [np.nan], [0, 0]), "time must be finite"),
        (lambda: basis.compute_motion(weights.T, [1], [0, 0]), "a row of 4"),
        (lambda: basis.compute_motion(weights, [1], [0]), "must have 2 values"),
    ]:
        with pytest.raises(kinema.InvalidInput, match=message):
            call()
