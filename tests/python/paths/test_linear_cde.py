"""LinearCDE and the PyTorch scan, against a loop over torch.linalg.matrix_exp."""

import math
from functools import partial
from itertools import pairwise

import pytest

import kinema

torch = pytest.importorskip("torch")
from kinema.torch import LinearCDE, develop, scan, scan_exponentials  # noqa: E402

GROUPS = ["so", "sp", "se", "hyperbolic", "sl", "gl"]


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def make_layer(*sizes, scale=0.2, **options):
    """In float64, with every parameter random."""
    layer = LinearCDE(*sizes, dtype=torch.float64, **options)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=scale / layer.weight_scale)
    return layer


def solve_with_loop(layer, inputs, lengths=None):
    rows = torch.nn.functional.pad(inputs, (0, int(layer.bias)), value=1)
    state, states = layer.initial_state.view(-1, layer.block_size, 1), []
    for step, row in enumerate(rows.unbind(-2)):
        element = torch.einsum("...d,cdij->...cij", row, layer.generators).contiguous()
        moved = torch.linalg.matrix_exp(element) @ state
        if layer.input_weight is not None:
            vectors = layer.weight_scale * layer.input_weight
            moved = moved + torch.einsum("...d,cdi->...ci", row, vectors)[..., None]
        is_step = torch.tensor(True) if lengths is None else step < lengths
        state = torch.where(is_step[..., None, None, None], moved, state)
        states.append(state.flatten(-3))
    return torch.stack(states, -2)


def differentiate(states, layer, inputs):
    return states, *torch.autograd.grad(states.sin().sum(), (inputs, *layer.parameters()))


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("block_size", [1, 2, 3, 4, 6, 8, 32])
def test_states_and_gradients_agree_with_the_loop(group, block_size, instruction_set):
    block_size += (group == "sp" and block_size % 2) or (group != "gl" and block_size == 1)
    layer = make_layer(3, 3 * block_size, block_size, group, scale=0.3 / block_size**0.5)
    inputs = torch.randn(2, 2, 5, 3, dtype=torch.float64, requires_grad=True)
    lengths = torch.tensor([[5, 0], [2, 4]])
    torch.testing.assert_close(
        differentiate(layer(inputs, lengths), layer, inputs),
        differentiate(solve_with_loop(layer, inputs, lengths), layer, inputs),
        rtol=1e-10,
        atol=1e-11,
    )


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("options", [{}, {"bias": False, "input_term": False}])
def test_many_tiles_and_threads_agree_with_the_loop(thread_count, options):
    layer = make_layer(5, 36, 4, scale=0.05, **options)
    inputs = torch.randn(11, 150, 5, dtype=torch.float64, requires_grad=True)
    lengths = torch.randint(151, (11,))
    expected = differentiate(solve_with_loop(layer, inputs, lengths), layer, inputs)
    previous_count = torch.get_num_threads()
    kinema.set_num_threads(thread_count)
    torch.set_num_threads(thread_count)
    try:
        torch.testing.assert_close(differentiate(layer(inputs, lengths), layer, inputs), expected)
    finally:
        torch.set_num_threads(previous_count)


@pytest.mark.parametrize("length", [1, 2, 7, 8])
def test_the_plain_operations_agree_with_the_kernels(length):
    layer = make_layer(3, 6, 3, "gl")
    inputs = torch.randn(2, length, 3, dtype=torch.float64, requires_grad=True)
    lengths = torch.tensor([length, length // 2])
    state = layer.initial_state.view(2, 3).expand(2, 2, 3)
    expected = differentiate(layer(inputs, lengths), layer, inputs)
    for run_scan in scan._scan_plain, scan._scan:
        vectors = layer.weight_scale * layer.input_weight
        arguments = inputs, state, layer.generators, vectors, lengths, "gl", True
        states = scan._solve_by_scan(run_scan, *arguments).flatten(-2)
        torch.testing.assert_close(differentiate(states, layer, inputs), expected)


def test_the_scan_has_first_and_second_derivatives():
    shapes = (2, 3, 1, 2, 2), (2, 3, 1, 2), (1, 2)
    arguments = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(
        scan_exponentials, (*arguments, [3, 2]), check_batched_grad=True
    )
    assert torch.autograd.gradgradcheck(scan_exponentials, (*arguments, [3, 2]), fast_mode=True)


def test_a_gradient_penalty_agrees_with_the_loop():
    layer = make_layer(2, 6, 3)
    inputs = torch.randn(2, 4, 2, dtype=torch.float64, requires_grad=True)

    def differentiate_penalty(states):
        (gradient,) = torch.autograd.grad(states.sin().sum(), inputs, create_graph=True)
        return torch.autograd.grad(gradient.square().sum(), list(layer.parameters()))

    torch.testing.assert_close(
        differentiate_penalty(layer(inputs)), differentiate_penalty(solve_with_loop(layer, inputs))
    )


def test_steps_and_parts_agree_with_the_whole():
    layer, inputs = make_layer(3, 8), torch.randn(2, 9, 3, dtype=torch.float64)
    expected, state = layer(inputs), None
    torch.testing.assert_close(layer(inputs[:, 4:], initial_state=expected[:, 3]), expected[:, 4:])
    for step in range(9):
        state = layer.step(inputs[:, step], state)
        torch.testing.assert_close(state, expected[:, step])
    torch.testing.assert_close(layer.step(inputs[0, 0]), expected[0, 0])


@pytest.mark.parametrize("is_plain", [False, True])
def test_nan_outside_the_loss_does_not_reach_the_gradients(is_plain, monkeypatch):
    if is_plain:
        monkeypatch.setattr(scan, "_solve", partial(scan._solve_by_scan, scan._scan_plain))
    layer, inputs = make_layer(3, 8), torch.randn(3, 6, 3, dtype=torch.float64)
    expected = torch.autograd.grad(layer(inputs[:2, :4]).sum(), list(layer.parameters()))
    inputs[2], inputs[1, 4] = torch.nan, torch.inf
    actual = torch.autograd.grad(layer(inputs)[:2, :4].sum(), list(layer.parameters()))
    torch.testing.assert_close(actual, expected)
    assert layer(inputs)[1, 4:].isnan().all()


def test_a_stack_learns_parity_from_its_default_initialisation():
    model = torch.nn.Sequential(LinearCDE(2, 32), LinearCDE(32, 32), torch.nn.Linear(32, 2))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(400):
        bits = torch.randint(2, (32, 8))
        logits, labels = model(torch.eye(2)[bits]), bits.cumsum(1) % 2
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, labels).backward()
        optimiser.step()
    assert (logits.argmax(-1) == labels).float().mean() > 0.95


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("block_size", [4, 8])
def test_a_stack_keeps_its_scale_on_long_sequences(group, block_size):
    stack = torch.nn.Sequential(*(LinearCDE(32, 32, block_size, group) for _ in range(4)))
    states = stack(torch.randn(2, 2000, 32))
    assert 0.3 < states[:, -100:].square().mean().sqrt() < 2
    states.square().mean().add(states[:, -1, 0].sum()).backward()
    assert all(x.grad.isfinite().all() and x.grad.any() for x in stack.parameters())


@pytest.mark.parametrize("input_term", [False, True])
def test_the_log_ode_error_falls_with_the_depth(input_term):
    reference = make_layer(2, 6, 3, "gl", scale=0.02, input_term=input_term)
    inputs, lengths = torch.randn(2, 43, 2, dtype=torch.float64), torch.tensor([43, 18])
    expected = solve_with_loop(reference, inputs, lengths)[:, [*range(4, 40, 5), 42]]
    errors = []
    for depth in 1, 2, 3, 4:
        layer = make_layer(2, 6, 3, "gl", input_term=input_term, window=5, depth=depth)
        layer.max_angle = math.inf
        layer.load_state_dict(reference.state_dict())
        errors.append((layer(inputs, lengths) - expected).norm() / expected.norm())
    assert errors[0] < 0.1
    assert all(later < earlier / 5 for earlier, later in pairwise(errors))


def test_the_development_has_the_log_ode_option():
    path = (0.03 * torch.randn(2, 41, 3, dtype=torch.float64)).cumsum(1)
    generators = torch.randn(2, 3, 4, 4, dtype=torch.float64)
    lengths = [41, 20]
    expected = develop(path, generators, "so", lengths, sequence=True)[:, ::8]
    approximate = partial(
        develop, path, generators, "so", lengths, True, window=8, max_angle=math.inf
    )
    errors = [(approximate(depth=depth) - expected).norm() for depth in (1, 2, 3, 4)]
    assert errors[0] < 0.5
    assert all(later < earlier / 5 for earlier, later in pairwise(errors))


@pytest.mark.parametrize("group", ["so", "gl"])
def test_a_window_with_a_large_angle_takes_exact_steps(group):
    inputs, lengths = torch.randn(2, 43, 3, dtype=torch.float64), torch.tensor([43, 18])
    layer = LinearCDE(3, 8, group=group, window=10, dtype=torch.float64)
    expected = solve_with_loop(layer, inputs.requires_grad_(), lengths)[:, [9, 19, 29, 39, 42]]
    torch.testing.assert_close(
        differentiate(layer(inputs, lengths), layer, inputs), differentiate(expected, layer, inputs)
    )
    layer.max_angle = math.inf
    assert (layer(inputs, lengths) - expected).abs().max() > 0.3

    run = partial(develop, inputs, layer.generators[:, :3], group, lengths, increments=True)
    torch.testing.assert_close(run(window=10), run())
    torch.testing.assert_close(run(True, window=10), run(True)[:, [0, 10, 20, 30, 40, 43]])


@pytest.mark.parametrize("depth", [2, 3])
@pytest.mark.parametrize("period", [25, 47, 50])
def test_the_error_of_periodic_input_does_not_accumulate(period, depth):
    phases = torch.arange(2001, dtype=torch.float64)[:, None] * (2 * math.pi / period)
    amplitudes = torch.tensor([0.05, 0.15, 0.25, 0.5])[:, None, None]
    inputs = (amplitudes * (phases * torch.arange(1, 4)).sin()).diff(dim=-2)
    layer = LinearCDE(3, 16, bias=False, window=50, depth=depth, dtype=torch.float64)
    run = partial(develop, inputs, layer.generators, "so", sequence=True, increments=True)
    assert (run(window=50, depth=depth) - run()[:, ::50]).abs().max() < 0.1
    reference = LinearCDE(3, 16, bias=False, dtype=torch.float64)
    reference.load_state_dict(layer.state_dict())
    expected = reference(inputs)[:, 49::50]
    assert ((layer(inputs) - expected).norm(dim=-1) < 0.06 * expected.norm(dim=-1)).all()


def test_each_sequence_falls_back_independently():
    inputs = 0.02 * torch.randn(2, 10_000, 3, dtype=torch.float64)
    inputs[1, 5] = 10
    layer = LinearCDE(3, 8, bias=False, window=50, dtype=torch.float64)
    inputs.requires_grad_()
    separate = torch.stack([layer(sequence) for sequence in inputs])
    expected = differentiate(separate, layer, inputs)
    for function in layer, torch.vmap(layer):
        torch.testing.assert_close(differentiate(function(inputs), layer, inputs), expected)
    layer.max_angle = math.inf  # The noise was approximated, and the spike was not.
    torch.testing.assert_close(layer(inputs[0]), separate[0])
    assert not torch.allclose(layer(inputs[1]), separate[1])


def test_the_log_ode_guard_accepts_empty_and_missing_input():
    layer = LinearCDE(3, 8, bias=False, window=5)
    assert layer(torch.zeros(0, 20, 3)).shape == (0, 4, 8)
    assert layer(torch.zeros(2, 0, 3)).shape == (2, 0, 8)
    inputs = 0.01 * torch.randn(20, 3)
    inputs[12] = math.nan
    assert layer(inputs).isfinite().all(-1).tolist() == [True, True, False, False]


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("rate", [-1e7, -1e12, -3e38, -math.inf])
@pytest.mark.parametrize("m", [2, 4, 20])
def test_a_large_decay_resets_only_its_own_coordinates(m, rate, dtype, is_plain, monkeypatch):
    if is_plain:
        monkeypatch.setattr(scan, "_scan", scan._scan_plain)
    elements = torch.randn(3, 1, 2, m, m, dtype=dtype) / m**0.5
    inputs, state = torch.randn(3, 1, 2, m, dtype=dtype), torch.randn(3, 2, m, dtype=dtype)
    elements[0, 0, 0, 0, 0] = rate
    elements[1, 0, 0].diagonal().fill_(rate)

    def solve_with_submatrices(elements, state):
        matrices = torch.zeros_like(elements)
        matrices[0, 0, 0, 1:, 1:] = elements[0, 0, 0, 1:, 1:].contiguous().matrix_exp()
        matrices[2, 0, 0] = elements[2, 0, 0].matrix_exp()
        matrices[:, 0, 1] = elements[:, 0, 1].contiguous().matrix_exp()
        return (matrices @ state[:, None, ..., None])[..., 0] + inputs

    variables = elements.requires_grad_(), state.requires_grad_()
    results = scan_exponentials(elements, inputs, state), solve_with_submatrices(*variables)
    actual, expected = ((x, *torch.autograd.grad(x.sin().sum(), variables)) for x in results)
    tolerance = 2000 * torch.finfo(dtype).eps - 50 / rate
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("options", [{}, {"window": 3}, {"window": 3, "max_angle": math.inf}])
def test_the_layer_can_be_compiled_and_mapped(options):
    layer, inputs = make_layer(2, 8, **options), torch.randn(3, 2, 6, 2, dtype=torch.float64)
    expected = differentiate(layer(inputs.requires_grad_()), layer, inputs)
    for function in torch.compile(layer, backend="aot_eager", fullgraph=True), torch.vmap(layer):
        torch.testing.assert_close(differentiate(function(inputs), layer, inputs), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_model_in_half_precision_runs(dtype):
    model = torch.nn.Sequential(LinearCDE(3, 8), torch.nn.Linear(8, 2)).to(dtype)
    inputs = torch.randn(2, 20, 3).to(dtype)
    outputs = model(inputs)
    assert outputs.dtype == dtype
    torch.testing.assert_close(outputs.float(), model.float()(inputs.float()), rtol=0, atol=0.03)


def test_a_packed_sequence_brings_its_lengths():
    layer, inputs = LinearCDE(3, 8), torch.randn(2, 5, 3)
    packed = torch.nn.utils.rnn.pack_padded_sequence(inputs, [2, 5], True, enforce_sorted=False)
    torch.testing.assert_close(layer(packed), layer(inputs, [2, 5]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinearCDE(3, 10), "hidden_size=10 must be a multiple of block_size=4"),
        (lambda: LinearCDE(3, 8, 0), "block_size must be an integer >= 1"),
        (lambda: LinearCDE(3, 8, max_angle=0), "max_angle must be a number > 0"),
        (lambda: LinearCDE(3, 8, depth=3), "needs window > 1"),
        (lambda: develop(torch.ones(5, 1), torch.ones(1, 1, 2, 2), max_angle=2), "needs window"),
        (lambda: LinearCDE(3, 8, group="su"), "group must be one of so"),
        (lambda: LinearCDE(3, 9, 3, "sp"), "even block_size"),
        (lambda: LinearCDE(3, 8)(torch.zeros(5, 4)), "input_size is 3"),
        (lambda: LinearCDE(3, 8)(torch.zeros(2, 5, 3), [5, 6]), "from 0 to 5"),
        (lambda: LinearCDE(3, 8).step(torch.zeros(2, 3), torch.zeros(3, 8)), r"shape \(2, 8\)"),
        (lambda: LinearCDE(3, 8, window=4).step(torch.zeros(3)), "whole windows"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(kinema.InvalidInput, match=message):
        call()
