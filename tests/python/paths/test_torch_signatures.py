import itertools

import pytest

import kinema

torch = pytest.importorskip("torch")
pytest.importorskip("kinema.torch")  # Registers the operators.

NAMES = ["signature", "log_signature", "chen_product"]
LENGTHS = [5, 1, 3]


def normals(*shape):
    generator = torch.Generator().manual_seed(shape[-1])
    return (torch.randn(shape, dtype=torch.float64, generator=generator) / 2).requires_grad_()


def arguments(name):
    """The differentiable ones, and the rest."""
    if name == "chen_product":
        return (normals(3, 14), normals(3, 14).detach().flip(0).requires_grad_()), (2, 3)
    return (normals(3, 5, 3),), (4, torch.tensor(LENGTHS))


@pytest.mark.parametrize("name", NAMES)
def test_gradients_and_plain_operations(name):
    tensors, rest = arguments(name)
    native, plain = getattr(kinema.torch, name), getattr(kinema.torch.plain, name)
    assert torch.autograd.gradcheck(lambda *x: native(*x, *rest), tensors, fast_mode=True)
    torch.testing.assert_close(native(*tensors, *rest), plain(*tensors, *rest))


@pytest.mark.parametrize("name", NAMES)
def test_operator_checks_and_compiles(name):
    tensors, rest = arguments(name)
    in_schema_order = rest if name == "chen_product" else rest[::-1]
    torch.library.opcheck(getattr(torch.ops.kinema, name).default, (*tensors, *in_schema_order))
    eager = getattr(kinema.torch, name)
    compiled = torch.compile(eager, fullgraph=True, backend="aot_eager")
    gradients = (
        torch.autograd.grad(f(*tensors, *rest).square().sum(), tensors) for f in (eager, compiled)
    )
    torch.testing.assert_close(*gradients)


def test_augment_checks_and_compiles():
    paths, lengths = normals(3, 5, 2), torch.tensor(LENGTHS)
    torch.library.opcheck(torch.ops.kinema.augment.default, (paths, lengths, *[True] * 4))
    compiled = torch.compile(kinema.torch.augment, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(paths, time=True), kinema.torch.augment(paths, time=True))


@pytest.mark.parametrize("name", NAMES)
def test_a_result_may_be_changed_in_place(name):
    tensors, rest = arguments(name)
    gradients = (
        torch.autograd.grad(relu(getattr(kinema.torch, name)(*tensors, *rest)).sum(), tensors)
        for relu in (torch.relu_, torch.relu)
    )
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", NAMES)
def test_an_array_is_refused_by_name(name):
    tensors, rest = arguments(name)
    with pytest.raises(kinema.InvalidInput, match=r"(paths|first) must be a torch\.Tensor"):
        getattr(kinema.torch, name)(*(x.detach().numpy() for x in tensors), *rest)


@pytest.mark.filterwarnings("ignore:.*jit")
def test_tracers_record_the_call_and_not_its_result():
    from torch.fx.experimental.proxy_tensor import make_fx

    def transform(paths):
        return kinema.torch.signature(paths, 2)

    example = normals(2, 5, 3).detach()
    graphs = (make_fx(transform, pre_dispatch=early)(example) for early in (False, True))
    # PyTorch 2.16 has no such tracer.
    scripts = [torch.jit.trace(transform, example)] if hasattr(torch.jit, "trace") else []
    for traced in (*graphs, *scripts):
        torch.testing.assert_close(traced(2 * example), transform(2 * example))


@pytest.mark.parametrize("name", NAMES)
def test_half_precision_is_preserved(name):
    tensors, rest = arguments(name)
    function, halves = getattr(kinema.torch, name), [x.bfloat16() for x in tensors]
    expected = function(*(x.float() for x in halves), *rest).bfloat16()
    torch.testing.assert_close(function(*halves, *rest), expected)


def test_autocast_keeps_single_precision():
    paths = normals(2, 5, 3).bfloat16()
    with torch.autocast("cpu"):
        values = kinema.torch.signature(paths, 3)
    torch.testing.assert_close(values, kinema.torch.signature(paths.float(), 3))


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=4)))
def test_augmentations_agree_with_the_library(flags):
    options = dict(zip(["running_sum", "lead_lag", "time", "base_point"], flags, strict=True))
    paths = normals(3, 5, 2)
    with torch.no_grad():
        paths[2, 3:] = torch.nan
    for given in ((paths, LENGTHS), (paths[0],)):
        expected = kinema.augment(given[0].detach().numpy(), *given[1:], **options)
        for augment in (kinema.torch.augment, kinema.torch.plain.augment):
            torch.testing.assert_close(augment(*given, **options), torch.from_numpy(expected))
    assert torch.autograd.gradcheck(
        lambda x: kinema.torch.augment(x, LENGTHS, **options), paths, fast_mode=True
    )
