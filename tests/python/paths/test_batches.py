"""Batch dimensions, increments and NaN paths in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

import kinema

GENERATORS = kinema.random_generators(2, 3, "so", channels=2)


def draw_normals(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.3, shape)


@pytest.mark.parametrize(
    "transform",
    [
        lambda x, lengths: kinema.develop(x, GENERATORS, "so", lengths, sequence=True),
        lambda x, lengths: kinema.develop_dyadic(x, GENERATORS, "so", lengths, depth=2),
        lambda x, lengths: kinema.signature(x, 3, lengths),
        lambda x, lengths: kinema.log_signature(x, 3, lengths),
        lambda x, lengths: kinema.signature_backward(x, 1, x[..., 0, :], lengths),
        lambda x, lengths: kinema.augment(x, lengths, time=True),
    ],
)
def test_batch_dimensions_equal_single_paths(transform):
    paths, lengths = draw_normals(2, 3, 5, 2), np.array([[5, 1, 3], [2, 5, 4]])
    expected = np.array([list(map(transform, *row)) for row in zip(paths, lengths, strict=True)])
    assert_allclose(transform(paths, lengths), expected, atol=1e-14, strict=True)
    assert transform(paths[:, :0], None).shape == expected[:, :0].shape
    with pytest.raises(kinema.InvalidInput, match=r"one number for each path.*\(3, 2\)"):
        transform(paths, lengths.T)


@pytest.mark.parametrize("sequence", [False, True])
@pytest.mark.parametrize(("group", "size"), [("so", 3), ("su", 2), ("gl", 4), ("se", 19)])
@pytest.mark.parametrize(("batch", "length"), [(1, 150), (19, 40)])
def test_increments_equal_their_running_sum(batch, length, group, size, sequence, instruction_set):
    steps, generators = draw_normals(batch, length, 3), kinema.random_generators(3, size, group, 2)
    lengths = np.r_[np.full(batch, length)[:16], 0, 1, 17][:batch]
    paths = np.pad(steps.cumsum(1), [(0, 0), (1, 0), (0, 0)])
    steps[np.arange(length) >= lengths[:, None]] = np.nan

    def differentiate(rows, *settings, **options):
        z = kinema.develop(rows, generators, group, *settings, **options)
        return z, *kinema.develop_backward(
            rows, generators, z, draw_normals(*z.shape), group, *settings, **options
        )

    z, path_gradient, generator_gradient = differentiate(paths, lengths + 1, sequence)
    expected = z, path_gradient[:, :0:-1].cumsum(1)[:, ::-1], generator_gradient
    actual = differentiate(steps, lengths, sequence, increments=True)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_allclose(ours, theirs, rtol=0, atol=1e-10 * np.abs(theirs).max(), strict=True)


def test_float32_increments_keep_their_accuracy_on_a_path_with_a_trend():
    steps = (draw_normals(16_000, 2) + 1).astype(np.float32)
    generators = GENERATORS[:1].astype(np.float32) / 2
    expected = np.eye(3)
    for factor in expm(np.einsum("td,dij->tij", steps.astype(float), generators[0].astype(float))):
        expected = expected @ factor
    assert np.abs(kinema.develop(steps, generators, "so", increments=True) - expected).max() < 3e-4


def test_no_increments_give_the_identity():
    z = kinema.develop([np.empty((0, 2)), np.ones((1, 2))], GENERATORS, "so", increments=True)
    assert_array_equal(z[0], [np.eye(3)] * 2)
    z = kinema.develop(np.empty((4, 0, 2)), GENERATORS, "so", sequence=True, increments=True)
    assert_array_equal(z, np.broadcast_to(np.eye(3), (4, 1, 2, 3, 3)), strict=True)
    gradients = kinema.develop_backward(
        np.empty((4, 0, 2)), GENERATORS, z, z, "so", sequence=True, increments=True
    )
    assert gradients[0].shape == (4, 0, 2) and not gradients[1].any()


def test_an_overflow_of_increments_names_the_state():
    with pytest.raises(kinema.Overflow, match="path 0 overflows float64 at sample 2"):
        kinema.develop([[500.0], [500.0], [1.0]], np.ones((1, 1, 1, 1)), increments=True)


@pytest.mark.parametrize("sequence", [False, True])
@pytest.mark.parametrize(("group", "size"), [("so", 3), ("u", 3), ("sl", 4), ("so", 19)])
@pytest.mark.parametrize("batch", [2, 19])
def test_unused_nan_states_add_nothing_to_gradients(batch, group, size, sequence, instruction_set):
    paths, generators = draw_normals(batch, 90, 2) / 3, kinema.random_generators(2, size, group, 2)
    settings = group, None, sequence
    z = kinema.develop(paths, generators, *settings)
    cotangents = draw_normals(*z.shape)
    cotangents[1, 50 if sequence else 0 :] = 0
    expected = kinema.develop_backward(paths, generators, z, cotangents, *settings)

    paths[1, 50, 0] = np.nan
    z = kinema.develop(paths, generators, *settings)
    actual = kinema.develop_backward(paths, generators, z, cotangents, *settings)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-10)
    cotangents[1, -1] = 1
    assert np.isnan(kinema.develop_backward(paths, generators, z, cotangents, *settings)[1]).any()
