"""Batch dimensions, vmap and higher derivatives, for every registered operator."""

import itertools

import pytest

import kinema

torch = pytest.importorskip("torch")
from torch.autograd import functional  # noqa: E402
from torch.func import grad, hessian, jacfwd, jacrev, vmap  # noqa: E402
from torch.testing import assert_close  # noqa: E402

import kinema.torch as kt  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:.*batching rule")


def draw_normals(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator) / 2


GENERATORS = draw_normals(2, 2, 3, 3)
TRANSFORMS = {
    "develop": lambda x, lengths=None: kt.develop(x, GENERATORS, "se", lengths),
    "sequence": lambda x, lengths=None: kt.develop(x, GENERATORS, "u", lengths, True).imag,
    "signature": lambda x, lengths=None: kt.signature(x, 3, lengths),
    "log_signature": lambda x, lengths=None: kt.log_signature(x, 3, lengths),
    "augment": lambda x, lengths=None: kt.augment(x, lengths, running_sum=True).square(),
    "chen_product": lambda x, lengths=None: kt.chen_product(x[..., 0, :], x[..., 1, :], 1, 2),
}
each_transform = pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=list(TRANSFORMS))


@each_transform
def test_batch_dimensions_and_vmap_equal_single_paths(transform):
    paths, lengths = draw_normals(2, 3, 4, 2), torch.tensor([[4, 1, 3], [2, 4, 4]])
    rows = zip(paths, lengths, strict=True)
    expected = torch.stack([torch.stack(list(map(transform, *row))) for row in rows])
    assert_close(transform(paths, lengths), expected)
    assert_close(vmap(transform)(paths, lengths), expected)
    assert_close(vmap(vmap(transform), in_dims=1, out_dims=1)(paths, lengths), expected)
    assert transform(paths[:, :0]).shape == expected[:, :0].shape


def test_lengths_of_another_batch_shape_are_refused():
    with pytest.raises(kinema.InvalidInput, match=r"lengths must have the batch shape.*\(2, 3\)"):
        kt.signature(draw_normals(2, 3, 4, 2), 2, torch.ones(3, 2, dtype=torch.long))


@each_transform
def test_every_jacobian_and_hessian_equals_the_loop(transform):
    paths = draw_normals(2, 3, 2)
    expected = functional.jacobian(transform, paths)
    assert_close(functional.jacobian(transform, paths, vectorize=True), expected)
    assert_close(jacrev(transform)(paths), expected)
    assert_close(jacfwd(transform)(paths), expected)

    def compute_loss(x):
        return transform(x).sin().sum()

    expected = functional.hessian(compute_loss, paths)
    assert_close(functional.hessian(compute_loss, paths, vectorize=True), expected)
    assert_close(hessian(compute_loss)(paths), expected)
    assert_close(jacrev(grad(compute_loss))(paths), expected)


@each_transform
def test_higher_derivatives_equal_finite_differences(transform):
    paths = draw_normals(2, 3, 2).requires_grad_()
    assert torch.autograd.gradcheck(transform, paths, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(transform, paths, check_fwd_over_rev=True, fast_mode=True)


def test_a_vectorized_jacobian_is_differentiable():
    paths, generators = draw_normals(3, 2), GENERATORS.clone().requires_grad_()

    def differentiate(vectorize):
        jacobian = functional.jacobian(
            lambda x: kt.develop(x, generators), paths, create_graph=True, vectorize=vectorize
        )
        return torch.autograd.grad(jacobian.square().sum(), generators)

    assert_close(differentiate(True), differentiate(False))


@pytest.mark.parametrize("argnums", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("dims", [(0, None), (None, 0), (0, 0)])
def test_mapped_gradients_equal_the_loop(dims, argnums):
    stacks = draw_normals(3, 2, 5, 2), draw_normals(3, 2, 2, 3, 3)

    def compute_loss(paths, generators):
        return kt.develop(paths, generators, "su", [5, 3], sequence=True).real.sin().sum()

    function = torch.func.grad_and_value(compute_loss, argnums)
    arguments = [x[0] if dim is None else x for x, dim in zip(stacks, dims, strict=True)]
    gradients, values = vmap(function, dims)(*arguments)
    for index in range(3):
        item = (x if dim is None else x[index] for x, dim in zip(arguments, dims, strict=True))
        assert_close((tuple(x[index] for x in gradients), values[index]), function(*item))


@pytest.mark.parametrize("dims", [(0, None), (None, 0), (0, 0)])
def test_mapped_gradients_are_differentiable(dims):
    stacks = draw_normals(3, 2, 4, 2).requires_grad_(), draw_normals(3, 2, 2, 3, 3).requires_grad_()
    function = grad(lambda x, theta: kt.develop(x, theta, "so", [4, 2]).sin().sum(), 1)

    def select(index):
        return [x[0] if dim is None else x[index] for x, dim in zip(stacks, dims, strict=True)]

    mapped = vmap(function, dims)(*select(slice(None)))
    looped = torch.stack([function(*select(index)) for index in range(3)])
    assert_close(*(torch.autograd.grad(x.sin().sum(), stacks) for x in (mapped, looped)))


def test_nested_maps_of_gradients_equal_the_loop():
    paths, generators = draw_normals(3, 5, 2), draw_normals(2, 2, 2, 3, 3)
    function = grad(lambda theta, x: kt.develop(x, theta, "so").sin().sum())
    expected = torch.stack(list(itertools.starmap(function, itertools.product(generators, paths))))
    actual = vmap(vmap(function, (None, 0)), (0, None))(generators, paths)
    assert_close(actual.flatten(0, 1), expected)
    actual = vmap(vmap(function, (0, None)), (None, 0), out_dims=1)(generators, paths)
    assert_close(actual.flatten(0, 1), expected)


@each_transform
def test_the_storage_of_inputs_stays_resizable(transform):
    paths = draw_normals(2, 4, 2).requires_grad_()
    result = transform(paths)
    cotangent = torch.ones_like(result)
    result.backward(cotangent)
    assert all(x.untyped_storage().resizable() for x in (paths, cotangent, GENERATORS))


def test_lazily_conjugated_and_zero_tensors_are_read_by_value():
    paths, generators = draw_normals(4, 2).requires_grad_(), GENERATORS * (1 + 2j)
    assert_close(kt.develop(paths, generators.conj()), kt.develop(paths, GENERATORS * (1 - 2j)))
    assert_close(kt.develop(paths, generators.conj().imag), kt.develop(paths, -2 * GENERATORS))
    kt.signature(paths, 2).sgn().sum().backward()
    assert not paths.grad.any()
