"""The plain path's exponential, and what the plain path and the kernels must both do."""

import numpy as np
import pytest
from scipy.linalg import expm

import kinema

torch = pytest.importorskip("torch")
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.testing import assert_close  # noqa: E402

import kinema.torch as kt  # noqa: E402
from kinema.torch.plain import exponentiate  # noqa: E402

each_backend = pytest.mark.parametrize("backend", [kt, kt.plain], ids=["kernels", "plain"])


def draw_normals(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("size", [1, 3, 8])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128])
def test_exponentials_equal_scipy_for_norms_mixed_in_one_batch(dtype, size, is_traced):
    norms = torch.tensor([0, 1e-6, 0.04, 0.5, 2, 9, 25])[:, None, None, None]
    matrices = draw_normals(7, 5, size, size, dtype=dtype) * norms / size**0.5
    # The trace is of zeros, so it must not depend on the values.
    function = make_fx(exponentiate)(torch.zeros_like(matrices)) if is_traced else exponentiate
    expected = expm(matrices.numpy().astype(complex))
    errors = np.abs(function(matrices).numpy() - expected).max((-2, -1))
    bounds = 15 * torch.finfo(dtype).eps * (1 + norms[..., 0, 0].numpy())
    assert (errors <= bounds * np.abs(expected).max((-2, -1))).all()


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize("scale", [0, 0.01, 2])
def test_the_exponential_has_higher_derivatives(size, scale):
    matrices = (scale * draw_normals(2, size, size, dtype=torch.complex128)).requires_grad_()
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(exponentiate, matrices, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(exponentiate, matrices, **options)


def test_a_matrix_past_the_traced_limit_or_not_finite_gives_nan_alone():
    rotation = torch.tensor([[0, 1], [-1, 0]], dtype=torch.float64)
    matrices = torch.stack([angle * rotation for angle in (3e4, 1e7, torch.nan, torch.inf)])
    traced, eager = make_fx(exponentiate)(matrices)(matrices), exponentiate(matrices)
    assert_close(eager[:2], torch.linalg.matrix_exp(matrices[:2]))
    assert_close(traced[0], eager[0])
    assert traced[1:].isnan().all() and eager[2:].isnan().all()


def test_the_exponential_checks_shapes():
    assert exponentiate(torch.zeros(2, 0, 3, 3)).shape == (2, 0, 3, 3)
    with pytest.raises(kinema.InvalidInput, match=r"\(\.\.\., m, m\), but have shape \(2, 3\)"):
        exponentiate(torch.zeros(2, 3))


def test_the_plain_development_compiles_and_reads_no_device_values():
    arguments = draw_normals(2, 4, 2), draw_normals(1, 2, 3, 3), "so", torch.tensor([4, 2]), True
    compiled = torch.compile(kt.plain.develop, fullgraph=True, backend="eager")
    assert_close(compiled(*arguments), kt.develop(*arguments))
    on_meta = [x.to("meta") if isinstance(x, torch.Tensor) else x for x in arguments]
    assert kt.plain.develop(*on_meta).shape == (2, 4, 1, 3, 3)


@each_backend
@pytest.mark.parametrize("sequence", [False, True])
def test_increments_equal_their_running_sum(backend, sequence):
    steps = torch.arange(24).reshape(3, 4, 2) % 3
    paths, lengths = torch.nn.functional.pad(steps.cumsum(1), (0, 0, 1, 0)), torch.tensor([4, 0, 2])
    generators = draw_normals(2, 2, 3, 3).requires_grad_()

    def develop(rows, theta):
        return backend.develop(rows, theta, "su", lengths, sequence, increments=True)

    assert_close(
        develop(steps, generators), kt.develop(paths, generators, "su", lengths + 1, sequence)
    )
    variables = steps.double().requires_grad_(), generators
    assert torch.autograd.gradcheck(develop, variables, fast_mode=True)
    assert torch.autograd.gradgradcheck(develop, variables, fast_mode=True)


@each_backend
@pytest.mark.parametrize("name", ["last", "sequence", "signature", "log_signature"])
def test_a_nan_path_outside_the_loss_adds_nothing_to_gradients(backend, name):
    def differentiate(value):
        paths, generators = draw_normals(3, 6, 2), draw_normals(1, 2, 3, 3).requires_grad_()
        paths[1, 3, 0] = value
        paths.requires_grad_()
        if name.endswith("signature"):
            result = getattr(backend, name)(paths, 3)
        else:
            result = backend.develop(paths, generators, "se", sequence=name == "sequence")
        loss = result[::2].sin().sum() + (result[1, :3].sin().sum() if name == "sequence" else 0)
        return result[1, -1], torch.autograd.grad(loss, (paths, generators), allow_unused=True)

    last, gradients = differentiate(torch.nan)
    assert last.isnan().any()
    assert_close(gradients, differentiate(0)[1])


def test_a_nan_path_outside_the_loss_adds_nothing_through_chunks():
    def differentiate(value):
        paths, generators = draw_normals(3, 6, 2), draw_normals(1, 2, 3, 3).requires_grad_()
        paths[1, 1], paths[2, 4] = value, value
        start = kt.develop(paths[:, :3], generators, "so")
        result = kt.develop(paths[:, 2:], generators, "so", start=start)
        return result[1:], torch.autograd.grad(result[0].sum(), generators)

    result, gradient = differentiate(torch.nan)
    assert result.isnan().all()
    assert_close(gradient, differentiate(0)[1])


@each_backend
def test_overflow_is_reported(backend):
    paths = draw_normals(2, 5, 2, dtype=torch.float32)
    paths[0, 0] = torch.nan
    generators = draw_normals(1, 2, 3, 3, dtype=torch.float32)
    for call in (
        lambda: backend.develop(1e3 * paths, generators, "gl"),
        lambda: backend.signature(1e20 * paths, 3, sequence=True),
        lambda: backend.log_signature(1e20 * paths, 3),
        lambda: backend.exponentiate_log_signature(torch.full((3,), 1e30), 2, 2),
        lambda: kt.scan._scan_plain(
            torch.full((1, 1, 1, 1, 1), 99.0), torch.ones(1, 1, 1, 1), torch.ones(1, 1, 1), None
        ),
    ):
        with pytest.raises(kinema.Overflow, match="float32"):
            call()


@pytest.mark.parametrize("group", ["so", "su", "se", "gl"])
@pytest.mark.parametrize("options", [{}, {"sequence": True, "increments": True}])
def test_forward_mode_in_the_kernels_equals_the_plain_path(group, options):
    arguments = 0.3 * draw_normals(2, 4, 2), draw_normals(2, 2, 3, 3)
    tangents = draw_normals(8, 2).view(2, 4, 2), draw_normals(4, 9).view(2, 2, 3, 3)

    def differentiate(backend):
        def develop(paths, generators):
            states = backend.develop(paths, generators, group, [4, 2], **options)
            return torch.view_as_real(states) if states.is_complex() else states

        def push_forward(*values):
            return torch.func.jvp(develop, values, tangents)[1]

        return (
            torch.func.jvp(develop, arguments, tangents),
            torch.func.jacfwd(develop, 1)(*arguments),
            torch.func.jvp(push_forward, arguments, tangents),
            torch.func.grad(lambda *values: push_forward(*values).sin().sum(), (0, 1))(*arguments),
        )

    assert_close(differentiate(kt), differentiate(kt.plain))
