import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinema

jax = pytest.importorskip("jax")
import jax.numpy as jnp  # noqa: E402
from jax.test_util import check_grads  # noqa: E402

import kinema.jax as kj  # noqa: E402

LENGTHS = np.array([[4, 1, 3], [2, 4, 4]])


@pytest.fixture(autouse=True)
def enable_float64():
    with jax.enable_x64():
        yield


def draw_normals(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.5, shape)


PATHS, GENERATORS = draw_normals(2, 3, 4, 2), draw_normals(2, 2, 3, 3)


@pytest.mark.parametrize(
    ("group", "options"),
    [("so", {}), ("su", {"sequence": True}), ("gl", {"sequence": True, "increments": True})],
)
def test_developments_equal_numpy_and_finite_differences(group, options):
    generators = GENERATORS + 1j * GENERATORS[::-1] if group == "su" else GENERATORS
    function = jax.jit(lambda x, theta: kj.develop(x, theta, group, LENGTHS, **options))
    expected = kinema.develop(PATHS, generators, group, LENGTHS, **options)
    assert_allclose(function(PATHS, generators), expected, strict=True)
    check_grads(function, (PATHS, generators), 1, modes=["rev"])


@pytest.mark.parametrize("name", ["signature", "log_signature"])
@pytest.mark.parametrize("sequence", [False, True])
def test_signatures_equal_numpy_and_finite_differences(name, sequence):
    def function(paths, lengths=LENGTHS):
        return getattr(kj, name)(paths, 3, lengths, sequence)

    expected = getattr(kinema, name)(PATHS, 3, LENGTHS, sequence)
    assert_allclose(function(PATHS), expected, strict=True)
    assert_allclose(jax.vmap(jax.vmap(function), 1, 1)(PATHS, LENGTHS), expected, atol=1e-14)
    check_grads(lambda x: jax.vmap(function)(x, LENGTHS), (PATHS,), 1, modes=["rev"])


@pytest.mark.parametrize("platform", ["cpu", "default"])
@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_mapped_gradients_equal_the_loop(axes, platform, monkeypatch):
    # "default" is the branch that other devices take.
    monkeypatch.setattr(
        jax.lax, "platform_dependent", lambda *arguments, **branches: branches[platform](*arguments)
    )
    jax.clear_caches()
    stacks = PATHS, draw_normals(2, 1, 2, 3, 3)
    function = jax.value_and_grad(lambda x, y: jnp.sin(kj.develop(x, y, "se")).sum(), (0, 1))
    arguments = [x[0] if axis is None else x for x, axis in zip(stacks, axes, strict=True)]
    actual = jax.tree.leaves(jax.jit(jax.vmap(function, axes))(*arguments))
    for index in range(2):
        x, y = (x if axis is None else x[index] for x, axis in zip(arguments, axes, strict=True))
        z = kinema.develop(x, y, "se")
        expected = np.sin(z).sum(), *kinema.develop_backward(x, y, z, np.cos(z), "se")
        for ours, theirs in zip(actual, expected, strict=True):
            assert_allclose(ours[index], theirs, atol=1e-12)


def test_vmap_is_one_kernel_call_with_no_copy(monkeypatch):
    calls, call_with_outputs = [], kinema._kinema.call_with_outputs

    def record(outputs, function):
        expected = list(outputs)
        results = call_with_outputs(outputs, function)
        calls.append(all(x is y for x, y in zip(results, expected, strict=True)))
        return results

    monkeypatch.setattr(kinema._kinema, "call_with_outputs", record)
    gradient = jax.grad(lambda theta, x: kj.develop(x, theta, "so").sum())
    jax.vmap(jax.vmap(gradient, (None, 0)), (None, 0))(GENERATORS, PATHS).block_until_ready()
    assert calls == [True, True]


def test_jacobians_scans_and_checkpoints_work():
    def develop(path):
        return kj.develop(path, GENERATORS, "so")

    path, direction = PATHS[0, 0], PATHS[0, 1]
    difference = (develop(path + 1e-6 * direction) - develop(path - 1e-6 * direction)) / 2e-6
    assert_allclose(jnp.tensordot(jax.jacrev(develop)(path), direction), difference, atol=1e-8)
    looped = jax.grad(lambda x: jax.lax.map(jax.checkpoint(develop), x).sum())(PATHS)
    assert_allclose(looped, jax.grad(lambda x: develop(x).sum())(PATHS), atol=1e-12)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_results_keep_their_precision(dtype):
    paths, generators = jnp.asarray(PATHS, dtype), jnp.asarray(GENERATORS, dtype)
    assert kj.develop(paths, generators).dtype == kj.signature(paths, 2).dtype == dtype
    assert kj.develop(paths, generators, "u").dtype == jnp.complex64


def test_empty_batches_and_integer_paths_work():
    assert kj.develop(PATHS[:, :0], GENERATORS).shape == (2, 0, 2, 3, 3)
    assert not jax.grad(lambda theta: kj.develop(PATHS[:0], theta).sum())(GENERATORS).any()
    assert_allclose(kj.signature(np.array([[0, 3], [1, 1]]) + 10**9, 1), [1, -2])


def test_invalid_arguments_raise_while_tracing():
    for arguments, message in [
        ((PATHS[..., :1], GENERATORS), "1 dimensions, but a channel has 2"),
        ((PATHS, GENERATORS, "so3"), "choose so, u"),
        ((PATHS * 1j, GENERATORS), "paths must be real"),
        ((PATHS, GENERATORS, "so", LENGTHS.T), "lengths must have the batch shape"),
        ((PATHS, GENERATORS, "so", LENGTHS / 2), "lengths must be integers"),
    ]:
        with pytest.raises(kinema.InvalidInput, match=message):
            kj.develop(*arguments)


def test_invalid_values_raise_while_running():
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="must be from 1 to 4"):
        kj.develop(PATHS, GENERATORS, "so", LENGTHS + 1).block_until_ready()
