import copy
import pickle
import warnings

import numpy as np
import pytest

import kinema

torch = pytest.importorskip("torch")
from kinema.torch import Development, develop, plain  # noqa: E402

GROUPS = ["so", "u", "su", "sp", "se", "hyperbolic", "sl", "gl"]
LENGTHS = torch.tensor([6, 1, 4])


def inputs(group="so", dtype=torch.float64):
    torch.manual_seed(0)
    paths = (0.3 * torch.randn(3, 6, 2, dtype=dtype)).requires_grad_()
    scalar = dtype.to_complex() if group in ("u", "su") else dtype
    return paths, torch.randn(2, 2, 4, 4, dtype=scalar, requires_grad=True)


def value_and_gradients(function, *tensors):
    value = function(*tensors)
    weights = torch.linspace(-1, 2, value.numel()).reshape(value.shape).to(value.dtype)
    return value, *torch.autograd.grad((value * weights).real.sum(), tensors)


@pytest.mark.parametrize("sequence", [False, True])
@pytest.mark.parametrize("group", GROUPS)
def test_gradcheck_and_agreement_with_plain_operations(group, sequence):
    def native(paths, generators):
        return develop(paths, generators, group, LENGTHS, sequence)

    def by_plain_operations(paths, generators):
        return plain.develop(paths, generators, group, LENGTHS, sequence)

    assert torch.autograd.gradcheck(native, inputs(group), fast_mode=True)
    torch.testing.assert_close(
        value_and_gradients(native, *inputs(group)),
        value_and_gradients(by_plain_operations, *inputs(group)),
    )


@pytest.mark.parametrize("group", ["so", "u"])
def test_opcheck(group):
    paths, generators = inputs(group, torch.float32)
    for arguments in ((LENGTHS, group, True, True), (None, group, False, False)):
        torch.library.opcheck(torch.ops.kinema.develop.default, (paths, generators, *arguments))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiles_as_one_graph(backend):
    layer, paths = Development(2, 3, "so", sequence=True), inputs(dtype=torch.float32)[0]
    compiled = torch.compile(layer, fullgraph=True, backend=backend)
    torch.testing.assert_close(
        value_and_gradients(lambda x, _: compiled(x, LENGTHS), paths, layer.weight),
        value_and_gradients(lambda x, _: layer(x, LENGTHS), paths, layer.weight),
    )


def test_chunks_go_on_from_their_start():
    layer, paths = Development(2, 4, "su", sequence=True).double(), inputs()[0]

    def in_chunks(x, _):
        first = layer(x[:, :3])
        return torch.cat([first, layer(x[:, 2:], start=first[:, -1])[:, 1:]], dim=1)

    torch.testing.assert_close(
        value_and_gradients(in_chunks, paths, layer.weight),
        value_and_gradients(lambda x, _: layer(x), paths, layer.weight),
    )
    with pytest.raises(kinema.InvalidInput, match="start must have shape"):
        layer(paths, start=torch.eye(4))


def test_autocast_keeps_float32():
    layer, paths = Development(2, 4), inputs(dtype=torch.bfloat16)[0]
    start = torch.eye(4)[None] / 3
    with torch.autocast("cpu"):
        cast = layer(paths, start=start)
    torch.testing.assert_close(cast, layer(paths.float()) / 3)
    cast.sum().backward()
    assert paths.grad.dtype == torch.bfloat16


def test_forward_mode_compiles():
    paths, generators = (x.detach() for x in inputs())

    def differentiate(theta):
        return torch.func.jvp(lambda x: develop(paths, x, "so"), (theta,), (theta,))

    compiled = torch.compile(differentiate, backend="eager")
    torch.testing.assert_close(compiled(generators), differentiate(generators))


@pytest.mark.filterwarnings("error:.*batching rule")
def test_per_sample_gradients_and_jacobians():
    paths, generators = (x.detach() for x in inputs())

    def derivatives(transform):
        gradient = torch.func.grad(lambda theta, x: transform(x, theta, "so").sum())
        jacobian = torch.func.jacrev(lambda x: transform(x, generators, "se", LENGTHS))
        return torch.func.vmap(gradient, (None, 0))(generators, paths), jacobian(paths)

    native = derivatives(develop)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.testing.assert_close(native, derivatives(plain.develop))


@pytest.mark.parametrize("transform", [develop, plain.develop])
def test_integer_paths_far_from_zero_keep_their_steps(transform):
    counts, generators = torch.tensor([[0, 3], [1, 1], [2, 2]]), inputs(dtype=torch.float32)[1]
    expected = develop(counts.float(), generators, "so")
    torch.testing.assert_close(transform(counts + 10**9, generators, "so"), expected)


def test_plain_operations_take_the_same_arguments():
    paths, generators = inputs()
    arguments = (paths, generators.float(), "u", [6, 1, 4])
    torch.testing.assert_close(plain.develop(*arguments), develop(*arguments))


@pytest.mark.parametrize("transform", [develop, plain.develop])
def test_arguments_of_the_wrong_type_are_named(transform):
    paths, generators = (x.detach() for x in inputs())
    with pytest.raises(kinema.InvalidInput, match="generators must be a torch"):
        transform(paths, generators.numpy())
    with pytest.raises(kinema.InvalidInput, match="paths must be real"):
        transform(paths * 1j, generators)
    with pytest.raises(kinema.InvalidInput, match=r"lengths must be .*integers"):
        transform(paths, generators, lengths=LENGTHS * 0.5 + 1)


def test_vmap_maps_over_generators():
    paths, generators = inputs()
    mapped = torch.func.vmap(lambda theta: develop(paths, theta[None])[:, 0], out_dims=1)
    torch.testing.assert_close(mapped(generators), develop(paths, generators))


@pytest.mark.parametrize("group", GROUPS)
def test_a_new_layer_is_seeded_saved_and_neither_flat_nor_overflowing(group):
    torch.manual_seed(1)
    layer = Development(8, 6, group, channels=2)
    torch.manual_seed(1)
    assert torch.equal(Development(8, 6, group, channels=2).weight, layer.weight)

    paths = torch.randn(16, 300, 8)
    output = layer(paths)
    assert 0.02 < output.std(0).mean() < 1e3
    other = Development(8, 6, group, channels=2)
    other.load_state_dict(layer.state_dict())
    for same in (other, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert torch.equal(same(paths), output)
    generators = layer.generators.detach().numpy()
    np.testing.assert_allclose(kinema.project_generators(generators, group), generators, atol=1e-6)
    torch.testing.assert_close(develop(paths, layer.generators), output, rtol=1e-3, atol=1e-3)


def test_a_layer_learns_which_way_a_loop_turns():
    torch.manual_seed(0)
    turns = torch.tensor([1.0, -1.0]).repeat(16)
    angles = turns[:, None] * torch.linspace(0, 2 * torch.pi, 30) + 6 * torch.rand(32, 1)
    loops = torch.stack([angles.cos(), angles.sin()], -1)
    model = torch.nn.Sequential(Development(2, 3), torch.nn.Flatten(), torch.nn.Linear(9, 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(100):
        optimiser.zero_grad()
        (model(loops)[:, 0] - turns).square().mean().backward()
        optimiser.step()
    assert torch.equal(model(loops)[:, 0].sign(), turns)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_data_loaders_work_after_threads_have_run():
    layer, paths = Development(3, 8), torch.randn(4, 64, 200, 3)

    def collate(batch):
        torch.set_num_threads(2)
        return layer(batch[0]).detach()

    expected = [collate([batch]) for batch in paths]
    loader = torch.utils.data.DataLoader(
        list(paths), num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=60
    )
    for actual, wanted in zip(loader, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_a_packed_batch_gives_what_each_path_gives_alone():
    layer = Development(2, 4)
    paths = [torch.randn(length, 2, requires_grad=True) for length in (3, 7, 1, 5)]
    packed = layer(torch.nn.utils.rnn.pack_sequence(paths, enforce_sorted=False))
    alone = torch.stack([layer(path) for path in paths])
    torch.testing.assert_close(packed, alone)
    gradients = (torch.autograd.grad(output.sum(), paths) for output in (packed, alone))
    torch.testing.assert_close(*gradients)


def test_a_layer_refuses_another_groups_state_and_a_transposed_batch(tmp_path):
    torch.save(Development(3, 4, "so").state_dict(), tmp_path / "layer.pt")
    state = torch.load(tmp_path / "layer.pt", weights_only=True)
    Development(3, 4, "so").load_state_dict(state)
    with pytest.raises(kinema.InvalidInput, match="of the group so, but the layer's is se"):
        Development(3, 4, "se").load_state_dict(state)
    with pytest.raises(kinema.InvalidInput, match=r"\(batch, time, 3\), not \(2, 3, 30\)"):
        Development(3, 4)(torch.zeros(2, 3, 30))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_cast_to_half_precision_trains(dtype):
    layer, paths = Development(2, 3, increments=True), inputs(dtype=dtype)[0]
    model = torch.nn.Sequential(layer, torch.nn.Flatten(), torch.nn.Linear(9, 1)).to(dtype)
    model(paths).sum().backward()
    assert layer.weight.grad.dtype == dtype and layer.weight.grad.any()
    expected = develop(paths.float(), layer.weight.float(), "so", increments=True)
    torch.testing.assert_close(layer(paths), expected.to(dtype))


@pytest.mark.parametrize("group", GROUPS)
def test_generators_can_be_assigned(group):
    layer, (paths, generators) = Development(2, 4, group, 2).double(), inputs(group)
    weight = layer.weight
    for convert in (torch.clone, torch.nn.Parameter, torch.Tensor.numpy):
        layer.reset_parameters()
        layer.generators = convert(generators.detach())
        torch.testing.assert_close(layer(paths), develop(paths, generators, group))
    assert [id(x) for x in layer.parameters()] == [id(weight)]
    with pytest.raises(kinema.InvalidInput, match=r"must have shape \(2, 2, 4, 4\), got \(2, 4"):
        layer.generators = generators[0]


def test_averaged_and_older_checkpoints_load():
    states = [Development(2, 3, "se").state_dict() for _ in range(7)]
    mean = {key: torch.stack([state[key] for state in states]).mean(0) for key in states[0]}
    codes = torch.tensor(list(b"se"), dtype=torch.uint8)
    wrapped_sum = sum([codes] * 7)
    for extra_state in (mean["_extra_state"], codes, wrapped_sum / 7, None):
        state = {"weight": mean["weight"], "_extra_state": extra_state}
        layer = Development(2, 3, "se")
        layer.load_state_dict({key: x for key, x in state.items() if x is not None})
        assert torch.equal(layer.weight, mean["weight"])
    for state in (mean, {**mean, "_extra_state": codes}):
        with pytest.raises(kinema.InvalidInput, match="of the group se"):
            Development(2, 3, "so").load_state_dict(state)


@pytest.mark.parametrize("group", ["so", "u", "gl"])
def test_a_gradient_penalty_equals_finite_differences(group):
    layer, paths = Development(2, 3, group).double(), inputs()[0]

    def compute_penalty(weight):
        output = torch.func.functional_call(layer, {"weight": weight}, (paths, LENGTHS))
        (gradient,) = torch.autograd.grad(output.real.sin().sum(), paths, create_graph=True)
        return gradient.square().sum()

    assert torch.autograd.gradcheck(compute_penalty, layer.weight, fast_mode=True)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", [(21, 1, 30), (3, 1, 1500), (4, 11, 200)])
def test_per_sample_gradients_equal_the_loop_for_every_schedule(shape, threads, instruction_set):
    torch.manual_seed(0)
    paths, generators = 0.2 * torch.randn(*shape, 2, dtype=torch.float64), inputs()[1].detach()
    lengths = torch.randint(1, shape[-1] + 1, shape[:-1])
    gradient = torch.func.grad(lambda theta, x, n: develop(x, theta, "so", n).sin().sum())
    expected = torch.stack([gradient(generators, *x) for x in zip(paths, lengths, strict=True)])
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        actual = torch.func.vmap(gradient, (None, 0, 0))(generators, paths, lengths)
    finally:
        torch.set_num_threads(previous)
    torch.testing.assert_close(actual, expected)
