"""The heads against the C++ library, which test_weights.py checks against SciPy."""

import copy
import functools
import pickle

import numpy as np
import pytest
from model_kinds import KINDS
from scipy.integrate import solve_ivp
from scipy.stats import multivariate_normal

import kinema

torch = pytest.importorskip("torch")

DERIVATIVES = ("position", "velocity", "acceleration")
HEADS = {
    "prodmp": lambda: kinema.torch.ProDMP(2, 5, 2.0),
    "relative": lambda: kinema.torch.ProDMP(2, 5, 2.0, scale=[0.5, 3], relative_goal=True),
    "promp": lambda: kinema.torch.ProMP(2, 6, 2.0, scale=[0.5, 3]),
    "cyclic": lambda: kinema.torch.ProMP(2, 6, 2.0, cyclic=True),
    "residual": lambda: kinema.torch.ProMP.from_model(KINDS["promp"](), residual=True),
}
TIMES = torch.linspace(0, 2, 21, dtype=torch.float64)


@functools.cache
def get_head(kind):
    return HEADS[kind]()


@pytest.fixture(params=HEADS)
def head(request):
    return get_head(request.param)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def draw_normal(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def draw_inputs(head, *batch):
    return draw_normal(*batch, *head.weight_shape), draw_normal(*batch, 2), draw_normal(*batch, 2)


def assert_close(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, torch.as_tensor(expected), atol=tolerance, rtol=0)


@pytest.mark.parametrize("initial_time", [0.0, 0.7])
def test_the_prodmp_agrees_with_direct_integration(initial_time):
    head, basis = kinema.torch.ProDMP(2, 10, 2.0), kinema.ProDMPBasis(10, 2.0)
    weights, position, velocity = draw_inputs(head)

    def compute_slope(time, state):
        error = weights.numpy() @ np.append(basis.compute_forcing(time), 1) - state[:2]
        return np.append(state[2:], 6.25**2 * error - 12.5 * state[2:])

    times = initial_time + np.linspace(0, 7, 53)
    options = {"rtol": 1e-13, "atol": 1e-13, "max_step": 0.02}
    start = np.append(position, velocity)
    states = solve_ivp(compute_slope, times[[0, -1]], start, "DOP853", times, **options).y.T
    slopes = np.array(list(map(compute_slope, times, states)))
    for derivative, expected in zip(
        DERIVATIVES, np.hsplit(np.c_[states, slopes[:, 2:]], 3), strict=True
    ):
        arguments = {"initial_time": initial_time, "derivative": derivative}
        assert_close(head(weights, times, position, velocity, **arguments), expected)
        single = head(weights.float(), times, position, velocity, **arguments)
        assert_close(single.double(), expected, 1e-5 * np.abs(expected).max())
    assert_close(head(weights, 200.0, position, velocity), weights[:, -1])


@pytest.mark.parametrize(
    ("kind", "tolerance"),
    [("promp", 1e-9), ("promp_cyclic", 1e-9), ("promp_via_point", 1e-9), ("promp_phase", 1e-6)],
)
def test_a_head_reproduces_its_model(kind, tolerance):
    model = KINDS[kind]()
    times = np.linspace(-2 if model.cyclic else 0, 3 if model.cyclic else model.duration, 37)
    for residual in (False, True):
        head = kinema.torch.ProMP.from_model(model, residual=residual)
        mean, root = head.compute_prior()
        assert_close(mean, 0 * model.weight_mean if residual else model.weight_mean)
        for derivative in DERIVATIVES:
            assert_close(
                head(mean, times, derivative=derivative), model.mean(times, derivative), tolerance
            )
        std = head.compute_std(mean, times, scale_tril=root, derivative="velocity")
        assert_close(std, model.std(times, "velocity"), 1e-2 * std.max().item())


def test_a_nonlinear_model_needs_strict_false():
    model = KINDS["promp_pose"]()
    with pytest.raises(kinema.InvalidInput, match="strict=False"):
        kinema.torch.ProMP.from_model(model)
    head = kinema.torch.ProMP.from_model(model, residual=True, strict=False)
    assert head.to_model(torch.zeros(3, 6)).mean(TIMES) == pytest.approx(model.mean(TIMES))


def test_a_promp_holds_its_ends():
    head = get_head("promp")
    weights = draw_normal(2, 6)
    assert_close(head(weights, [-1, 5]), head(weights, [0, 2]))
    assert not head(weights, [-1, 5], derivative="velocity").any()


def test_batch_axes_broadcast(head):
    weights, position, velocity = (
        draw_normal(3, 1, *head.weight_shape),
        draw_normal(4, 2),
        draw_normal(2),
    )
    times, duration, start = 3 * torch.rand(3, 4, 5).double(), 1 + torch.rand(4), torch.rand(3, 1)
    result = head(weights, times, position, velocity, duration=duration, initial_time=start)
    for row, column in np.ndindex(3, 4):
        timing = {"duration": duration[column].item(), "initial_time": start[row].item()}
        expected = head(weights[row, 0], times[row, column], position[column], velocity, **timing)
        assert_close(result[row, column], expected)
    assert head(weights[:0], TIMES, position).shape == (0, 4, 21, 2)
    assert head(weights, TIMES[:0], position).shape == (3, 4, 0, 2)
    assert head(weights, 0.5, position).shape == (3, 4, 2)


def test_derivatives_and_gradients_match_finite_differences(head):
    weights, position, velocity = draw_inputs(head, 2)
    times = torch.tensor([0.4, 1.1, 2.9], dtype=torch.float64)
    timing = torch.tensor([[1.7, 2.2], [0.1, 0.3]], dtype=torch.float64)

    def evaluate(weights, times, position, velocity, timing, derivative="velocity"):
        options = {"duration": timing[0], "initial_time": timing[1], "derivative": derivative}
        return head(weights, times, position, velocity, **options)

    for lower, higher in zip(DERIVATIVES, DERIVATIVES[1:], strict=False):
        before, after = (
            evaluate(weights, times + step, position, velocity, timing, lower)
            for step in (-1e-5, 1e-5)
        )
        assert_close(
            (after - before) / 2e-5,
            evaluate(weights, times, position, velocity, timing, higher),
            1e-5,
        )
    inputs = [tensor.requires_grad_() for tensor in (weights, times, position, velocity, timing)]
    assert torch.autograd.gradcheck(evaluate, inputs, fast_mode=True)


def test_every_sample_starts_from_the_initial_state(head):
    mean, position, velocity = draw_inputs(head, 3)
    start = torch.rand(3, dtype=torch.float64)
    for derivative, expected in (("position", position), ("velocity", velocity)):
        options = {"std": 5.0, "count": 4, "initial_time": start, "derivative": derivative}
        samples = head.sample(mean, start[:, None] + TIMES, position, velocity, **options)
        assert_close(samples[:, :, 0], expected.expand(4, 3, 2))
        assert samples[:, :, 5].std(0).min() > 1e-3


@pytest.mark.parametrize("is_diagonal", [True, False])
@pytest.mark.parametrize("length", [2, 21])
def test_the_gaussian_matches_its_dense_form(head, is_diagonal, length):
    mean, position, velocity = draw_inputs(head)
    times, size, noise = TIMES[-length:], mean.numel(), torch.tensor([0.05, 0.2]).double()
    root = torch.diag(draw_normal(size).exp()) if is_diagonal else draw_normal(size, size).tril()
    spread = {"std": root.diag().view_as(mean)} if is_diagonal else {"scale_tril": root}
    arguments = (times, position, velocity)
    centre = head(mean, *arguments)
    loadings = (head(mean + root.T.reshape(size, *mean.shape), *arguments) - centre).flatten(1)
    covariance = loadings.T @ loadings
    std = head.compute_std(mean, *arguments, **spread)
    assert_close(std.flatten(), covariance.diag().sqrt())
    samples = head.sample(mean, *arguments, **spread, count=4000)
    assert_close(samples.flatten(1).T.cov(), covariance, 0.1 * covariance.max().item())

    observed = samples[:3] + noise * draw_normal(3, length, 2)
    covariance += torch.diag(noise.repeat(length) ** 2)
    expected = multivariate_normal(centre.flatten(), covariance).logpdf(observed.flatten(1))
    actual = head.log_likelihood(observed, mean, *arguments, **spread, noise_std=noise)
    assert_close(actual, expected, 1e-7)
    single = head.log_likelihood(observed, mean.float(), *arguments, **spread, noise_std=noise)
    assert_close(single.double(), expected, 1e-2)

    observed[:, -1] = torch.nan
    marginal = multivariate_normal(centre[:-1].flatten(), covariance[:-2, :-2])
    options = {"noise_std": noise, "mask": times < 2, **spread}
    masked = head.log_likelihood(observed, mean.requires_grad_(), *arguments, **options)
    assert_close(masked, marginal.logpdf(observed[:, :-1].flatten(1)), 1e-7)
    assert torch.autograd.grad(masked.sum(), mean)[0].isfinite().all()


@pytest.mark.parametrize("has_shared_times", [True, False])
def test_fit_is_least_squares(head, has_shared_times):
    weights, position, velocity = draw_inputs(head, 3)
    arguments = (TIMES if has_shared_times else 2 * torch.rand(3, 21).double(), position, velocity)
    exact = head(weights, *arguments)
    assert_close(head(head.fit(exact, *arguments), *arguments), exact, 1e-5)
    assert_close(head(head.fit(exact.float(), *arguments), *arguments), exact.float(), 1e-4)

    noisy, mask = exact + 0.1 * draw_normal(3, 21, 2), torch.rand(3, 21) > 0.2
    fitted = head.fit(noisy.where(mask[..., None], torch.nan), *arguments, mask=mask)
    errors = (head(fitted.requires_grad_(), *arguments) - noisy)[mask]
    assert torch.autograd.grad(errors.square().sum(), fitted)[0].abs().max() < 1e-5


@pytest.mark.parametrize("n_basis", [5, 10, 40])
def test_a_reach_has_small_weights_and_ends_at_its_goal(n_basis):
    head, times = kinema.torch.ProDMP(1, n_basis, 1.0), torch.linspace(0, 1, 200)
    reach = (10 * times**3 - 15 * times**4 + 6 * times**5)[:, None]
    weights = head.fit(reach, times, [0.0])
    assert weights.abs().max() < 1.5
    assert weights[0, -1].item() == pytest.approx(1, abs=0.1)
    assert 0.2 < head.compute_std(weights, times, [0.0], std=1.0)[100] < 2


def test_a_player_runs_the_output_within_limits(head):
    weights, position, velocity = draw_inputs(head)
    model = head.to_model(weights.requires_grad_(), position, velocity, duration=1.5)
    for derivative, tolerance in zip(DERIVATIVES, (1e-5, 1e-3, 1e-1), strict=True):
        expected = head(
            weights, 0.75 * TIMES, position, velocity, duration=1.5, derivative=derivative
        )
        assert_close(
            expected, model.mean(0.75 * TIMES, derivative), tolerance * expected.abs().max().item()
        )
    limits = kinema.Limits(max_velocity=2, max_acceleration=10)
    player = kinema.Player(model, 0.01, limits=limits, initial_position=position.numpy())
    commands = np.array([player.step().position for _ in range(3000)])
    assert np.abs(np.diff(commands, axis=0)).max() <= 2 * 0.01 * (1 + 1e-9)
    assert np.abs(np.diff(commands, 2, axis=0)).max() <= 10 * 0.01**2 * (1 + 1e-9)
    assert model.cyclic or commands[-1] == pytest.approx(model.mean(1.5))


def test_casts_and_autocast_keep_the_tables(head):
    weights, position, _ = draw_inputs(head)
    expected = head(weights, TIMES, position)
    cast = torch.nn.Sequential(copy.deepcopy(head)).half().bfloat16().to("meta")
    cast = pickle.loads(pickle.dumps(cast.to_empty(device="cpu")))[0]
    assert torch.equal(cast(weights, TIMES, position), expected)
    with torch.autocast("cpu"):
        actual = cast(weights.bfloat16(), TIMES, position)
    assert torch.equal(actual, head(weights.bfloat16().float(), TIMES, position))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_input_gives_the_rounded_float32_result(head, dtype):
    weights, position, _ = draw_inputs(head)
    motion = head(weights, TIMES, position)
    for method, source in (
        (head, weights),
        (functools.partial(head.fit, regularization=1e-3), motion),
        (functools.partial(head.sample, std=0.0), weights),
        (functools.partial(head.compute_std, std=0.5), weights),
    ):
        expected = method(source.to(dtype).float(), TIMES, position).to(dtype)
        torch.testing.assert_close(method(source.to(dtype), TIMES, position), expected)


def test_a_negative_std_is_invalid(head):
    weights, position, _ = draw_inputs(head)
    with pytest.raises(kinema.InvalidInput, match="std must be finite and >= 0"):
        head.sample(weights, TIMES, position, std=-1.0)
    log_std = torch.full(head.weight_shape, -1.0)
    with pytest.raises(kinema.InvalidInput, match="std must be >= 0, got -1"):
        head.sample(weights, TIMES, position, std=log_std)


@pytest.mark.parametrize("kind", ["prodmp", "promp"])
@pytest.mark.parametrize("times", [TIMES + 1.7e9, (TIMES + 1.7e9).float(), 1000 * TIMES, -1e4])
def test_time_stamps_and_milliseconds_are_refused(kind, times):
    head = get_head(kind)
    weights, position, _ = draw_inputs(head)
    with pytest.raises(kinema.InvalidInput, match="times must be seconds from the start"):
        head(weights, times, position)
    with pytest.raises(kinema.InvalidInput, match="initial_time must be seconds from the start"):
        head(weights, TIMES, position, initial_time=1.7e9)
    assert torch.compile(head, backend="eager")(weights, times, position).isnan().any()
    assert head(weights, TIMES, position, duration=torch.tensor(1e-3)).isfinite().all()
    assert_close(
        head(weights, 1000 * TIMES, position, duration=2000), head(weights, TIMES, position)
    )


def test_masked_samples_may_have_any_time(head):
    weights, position, _ = draw_inputs(head)
    motion, mask = head(weights, TIMES, position), TIMES < 1.8
    actual = head.fit(motion, TIMES.where(mask, -1e9), position, mask=mask)
    assert_close(actual, head.fit(motion, TIMES, position, mask=mask))


def test_a_cyclic_head_keeps_the_phase_of_float64_time_stamps():
    head, start = kinema.torch.ProMP(2, 6, 0.7, cyclic=True), 0.7 * 2.4e9
    weights, position = torch.randn(2, 6), torch.randn(2)
    expected = head(weights, TIMES, position, initial_time=0.2)
    assert_close(head(weights, TIMES + start, position, initial_time=start + 0.2), expected, 1e-4)
    with pytest.raises(kinema.InvalidInput, match="times must be float64"):
        head(weights, (TIMES + start).float())


def test_results_are_contiguous_and_do_not_depend_on_the_gradient_mode(head):
    weights, position, _ = draw_inputs(head, 3)
    times = TIMES * (0.5 + torch.rand(3, 1))
    for method in head, functools.partial(head.compute_std, std=1.0):
        result = method(weights, times, position)
        assert result.is_contiguous()
        assert_close(method(weights, times.clone().requires_grad_(), position), result, 1e-12)


def run_all_methods(head, weights, times, position, duration):
    arguments, size = (times, position, position), weights.shape[-2] * weights.shape[-1]
    motion = head(weights, *arguments, duration=duration, initial_time=0.1, derivative="velocity")
    root = torch.eye(size, device=weights.device)
    return (
        motion,
        head.fit(motion, *arguments, regularization=1e-3),
        head.sample(weights, *arguments, std=0.0),
        head.log_likelihood(motion, weights, *arguments, std=weights.exp(), noise_std=1.0),
        head.log_likelihood(motion, weights, *arguments, scale_tril=root, noise_std=1.0),
    )


@pytest.mark.parametrize("kind", ["relative", "promp"])
def test_meta_tensors_and_full_graph_compilation(kind):
    head = get_head(kind)
    weights, position, _ = draw_inputs(head, 3)
    inputs = (weights.requires_grad_(), TIMES, position, 1 + torch.rand(3))
    expected = run_all_methods(head, *inputs)
    on_meta = run_all_methods(copy.deepcopy(head).to("meta"), *(part.to("meta") for part in inputs))
    assert [(part.shape, part.is_meta) for part in on_meta] == [
        (part.shape, True) for part in expected
    ]
    compiled = torch.compile(run_all_methods, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(head, *inputs), expected)


def test_invalid_arguments_are_refused():
    head = get_head("prodmp")
    weights, position, _ = draw_inputs(head, 3)
    for call, message in [
        (lambda: head(weights.mT, TIMES, position), r"weights must have shape \(..., 2, 6\)"),
        (lambda: head(weights.numpy(), TIMES, position), "weights must be a torch.Tensor"),
        (lambda: head(weights, TIMES), "needs initial_position"),
        (lambda: head(weights, TIMES, position[:2]), r"weights \(3,\), initial_position \(2,\)"),
        (lambda: head(weights, TIMES, position, duration=0), "duration must be finite and > 0"),
        (lambda: head(weights, TIMES, position, duration=[1, -1, 1]), "duration must be > 0"),
        (lambda: head(weights, TIMES, position, derivative="jerk"), "derivative must be"),
        (lambda: head.sample(weights, TIMES, position), "one of std and scale_tril"),
        (lambda: head.fit(draw_normal(2, 21), TIMES, position), r"\(..., 21, 2\)"),
        (lambda: head.to_model(weights, position), r"weights must have shape \(2, 6\)"),
        (lambda: kinema.torch.ProMP(2, 5, 1.0, scale=[1, 0]), "scale must be"),
        (lambda: kinema.torch.ProDMP(0, 5, 1.0), "dimension must be"),
    ]:
        with pytest.raises(kinema.InvalidInput, match=message):
            call()
    result = head(weights, [1, np.nan], position, duration=torch.tensor([1, np.nan, 1]))
    assert result.isnan().all(-1).tolist() == [[False, True], [True, True], [False, True]]
