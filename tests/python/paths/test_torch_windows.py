import functools

import pytest

import kinema

torch = pytest.importorskip("torch")
pytest.importorskip("kinema.torch")

LENGTHS = torch.tensor([[9, 1, 4], [2, 9, 7]])
SLIDING = {"width": 4, "stride": 2}
CALLS = [
    ("develop_sliding", {"group": "su", **SLIDING}),
    ("develop_dyadic", {"group": "gl", "depth": 3}),
    ("signature", {"depth": 3, "sequence": True}),
    ("signature_sliding", {"depth": 3, **SLIDING}),
    ("signature_dyadic", {"depth": 3, "window_depth": 2}),
    ("log_signature", {"depth": 3, "sequence": True}),
    ("log_signature_sliding", {"depth": 3, **SLIDING}),
    ("log_signature_dyadic", {"depth": 3, "window_depth": 4}),
    ("exponentiate_log_signature", {"dimension": 2, "depth": 4}),
]


def draw_tensor(*shape):
    generator = torch.Generator().manual_seed(len(shape))
    return (torch.randn(shape, dtype=torch.float64, generator=generator) / 3).requires_grad_()


def make_call(name, options):
    """The PyTorch function with its options bound, and its differentiable arguments."""
    if name == "exponentiate_log_signature":
        tensors = [draw_tensor(2, 3, 8)]
    else:
        options = {**options, "lengths": LENGTHS}
        tensors = [draw_tensor(2, 3, 9, 2)]
    if name.startswith("develop"):
        tensors.append(draw_tensor(2, 2, 3, 3))
    return functools.partial(getattr(kinema.torch, name), **options), tuple(tensors)


@pytest.mark.parametrize(("name", "options"), CALLS)
def test_values_and_derivatives(name, options):
    function, tensors = make_call(name, options)
    values = function(*tensors)
    arrays = [tensor.detach().numpy() for tensor in tensors]
    expected = getattr(kinema, name)(*arrays, **function.keywords)
    torch.testing.assert_close(values, torch.from_numpy(expected))
    # Forward mode runs the plain operations, as other devices do.
    torch.testing.assert_close(torch.func.jvp(function, tensors, tensors)[0], values)
    assert torch.autograd.gradcheck(function, tensors, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, tensors, fast_mode=True)


@pytest.mark.parametrize(("name", "options"), [CALLS[index] for index in (1, 2, 6, 8)])
def test_compiled_call_has_the_same_gradients(name, options):
    function, tensors = make_call(name, options)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(
        *(torch.autograd.grad(f(*tensors).square().sum(), tensors) for f in (function, compiled))
    )


def test_per_sample_gradients_of_the_generators():
    paths, generators = draw_tensor(3, 9, 2).detach(), draw_tensor(2, 2, 3, 3)

    def compute_loss(matrices, path):
        return kinema.torch.develop_sliding(path, matrices, "so", width=4).sin().sum()

    gradient = torch.func.grad(compute_loss)
    expected = torch.stack([gradient(generators, path) for path in paths])
    torch.testing.assert_close(torch.vmap(gradient, (None, 0))(generators, paths), expected)
