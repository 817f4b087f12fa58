import itertools
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

TRANSFORMS = [
    (kinema.signature, kinema.signature_backward),
    (kinema.log_signature, kinema.log_signature_backward),
]


def walks(*shape):
    return np.random.default_rng(0).normal(scale=shape[-2] ** -0.5, size=shape).cumsum(-2)


@pytest.mark.parametrize(("dimension", "depth"), [(2, 1), (2, 8), (3, 5), (5, 4), (13, 3)])
def test_agrees_with_pysiglib(dimension, depth):
    pytest.importorskip("torch")
    peer = pytest.importorskip("pysiglib")
    paths = walks(3, 40, dimension)
    signatures = kinema.signature(paths, depth)
    assert_allclose(signatures, peer.sig(paths, depth), atol=1e-12)
    peer.prepare_log_sig(dimension, depth, method=2, device="cpu")
    assert_allclose(
        kinema.log_signature(paths, depth), peer.log_sig(paths, depth, method=2), atol=1e-11
    )
    weights = np.cos(np.arange(signatures.size)).reshape(signatures.shape)
    expected = peer.sig_backprop(paths, signatures, weights, depth)
    assert_allclose(kinema.signature_backward(paths, depth, weights), expected, atol=1e-10)
    assert kinema.lyndon_words(dimension, depth) == peer.lyndon_words(dimension, depth)
    assert kinema.signature_words(dimension, depth) == peer.words(dimension, depth)


@pytest.fixture(params=kinema.supported_instruction_sets())
def each_instruction_set(request):
    kinema.set_instruction_set(request.param)
    yield
    kinema.set_instruction_set(kinema.supported_instruction_sets()[-1])


# Lone paths and full lanes, several blocks, and either precision.
@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 3e-5)])
@pytest.mark.parametrize(
    ("batch", "length", "dimension", "depth"),
    [
        (2, 70, 3, 5),
        (35, 60, 2, 9),
        (21, 20, 3, 6),
        (70, 9, 7, 4),
        (9, 3, 5, 5),
        (19, 4, 3, 1),
        (32, 25, 14, 3),
        (32, 25, 6, 4),
        (32, 25, 5, 5),
    ],
)
def test_logarithms_and_products_agree_with_pysiglib(
    batch, length, dimension, depth, dtype, tolerance
):
    pytest.importorskip("torch")
    peer = pytest.importorskip("pysiglib")

    def check(ours, theirs):
        assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())

    paths = walks(batch, length, dimension).astype(dtype)
    wide = paths.astype(float)
    peer.prepare_log_sig(dimension, depth, method=2, device="cpu")
    logarithms, signatures = peer.log_sig(wide, depth, method=2), peer.sig(wide, depth)
    check(kinema.log_signature(paths, depth), logarithms)
    weights = np.cos(np.arange(logarithms.size)).reshape(logarithms.shape).copy()
    inner = peer.sig_to_log_sig_backprop(signatures, weights, dimension, depth, method=2)
    check(
        kinema.log_signature_backward(paths, depth, weights),
        peer.sig_backprop(wide, signatures, inner, depth),
    )
    factors = signatures, signatures[::-1].copy()
    check(
        kinema.chen_product(*(x.astype(dtype) for x in factors), dimension, depth),
        peer.sig_combine(*factors, dimension, depth),
    )


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("transform", [kinema.signature, kinema.log_signature])
@pytest.mark.parametrize(("length", "depth"), [(1, 3), (3, 4), (30, 1), (30, 5)])
def test_a_bad_sample_anywhere_spoils_only_its_path(transform, length, depth):
    clean = walks(20, length, 5)
    expected = transform(clean, depth)
    for sample, bad in zip(range(length), itertools.cycle([np.nan, np.inf])):
        paths = clean.copy()
        paths[17, sample, sample % 5] = bad
        values = transform(paths, depth)
        assert np.isnan(values[17]).all()
        assert_array_equal(np.delete(values, 17, 0), np.delete(expected, 17, 0))


@pytest.mark.parametrize("transform", [kinema.signature, kinema.log_signature])
@pytest.mark.parametrize("depth", [1, 4])
def test_an_overflow_names_its_path(transform, depth):
    paths = walks(300, 2, 6).astype(np.float32)
    paths[299, :, 0] = -3e38, 3e38
    with pytest.raises(kinema.Overflow, match="path 299"):
        transform(paths, depth)


@pytest.mark.parametrize(("transform", "backward"), TRANSFORMS)
def test_ragged_batches_and_their_gradients(transform, backward):
    lengths = [9, 1, 4]
    paths, direction = walks(3, 9, 3), np.sin(np.arange(81)).reshape(3, 9, 3)
    paths[2, 4:] = np.nan
    listed = [path[:length] for path, length in zip(paths, lengths, strict=True)]
    values = transform(paths, 5, lengths)
    assert_allclose(values, [transform(path, 5) for path in listed], atol=1e-13, equal_nan=False)
    assert_array_equal(values, transform(listed, 5))
    assert not values[1].any()

    weights = np.cos(np.arange(values.size)).reshape(values.shape)
    gradient = backward(paths, 5, weights, lengths)
    ahead, behind = (transform(paths + h * direction, 5, lengths) for h in (1e-6, -1e-6))
    assert np.vdot(gradient, direction) == pytest.approx(np.vdot(ahead - behind, weights) / 2e-6)
    assert not gradient[2, 4:].any()


@pytest.mark.parametrize(("transform", "backward"), TRANSFORMS)
def test_edges(transform, backward):
    paths = walks(3, 20, 2).astype(np.float32)
    paths[1, 7, 0] = np.nan
    values = transform(paths, 4)
    assert values.dtype == np.float32
    assert np.isnan(values[1]).all()
    assert np.isfinite(values[::2]).all()
    assert np.isfinite(backward(paths, 4, np.ones_like(values))[::2]).all()
    assert transform(paths[:0], 4).shape == (0, values.shape[1])
    assert backward(paths[:0], 4, values[:0]).shape == (0, 20, 2)
    with pytest.raises(kinema.InvalidInput, match="GB"):
        transform(walks(5, 12), 12)
    with pytest.raises(kinema.InvalidInput, match="cotangents"):
        backward(paths, 4, values.T)
    with pytest.raises(kinema.InvalidInput, match="dimension"):
        transform(paths[0, :, 0], 4)
    with pytest.raises(kinema.Overflow, match="path 0"):
        transform(paths * 1e13, 4)


def test_single_precision_log_signature_keeps_its_digits():
    paths = walks(8, 100, 2).astype(np.float32)
    expected = kinema.log_signature(paths.astype(float), 10)
    assert_allclose(kinema.log_signature(paths, 10), expected, rtol=1e-6, atol=1e-9)


def test_chen_product_joins_paths():
    paths = walks(4, 12, 3)
    halves = kinema.signature(paths[:, :6], 4), kinema.signature(paths[:, 5:], 4)
    assert_allclose(kinema.chen_product(*halves, 3, 4), kinema.signature(paths, 4), atol=1e-13)
    with pytest.raises(kinema.Overflow, match="product 0"):
        kinema.chen_product(*(1e200 * half for half in halves), 3, 4)
    with pytest.raises(kinema.InvalidInput, match="39"):
        kinema.chen_product(*halves, 3, 3)


def test_development_is_its_signature_series():
    path = walks(20, 2) / 3
    generators = np.random.default_rng(1).normal(scale=0.4, size=(1, 2, 3, 3))
    products = {(): np.eye(3)}
    series = np.eye(3)
    for word, term in zip(kinema.signature_words(2, 12), kinema.signature(path, 12), strict=True):
        products[word] = products[word[:-1]] @ generators[0, word[-1]]
        series += term * products[word]
    assert_allclose(kinema.develop(path, generators)[0], series, atol=1e-11)


def test_augmentations():
    paths = np.array([[1.0, 3, 7], [2, 4, np.nan]])[..., None]
    assert_array_equal(
        kinema.augment(paths, [3, 2], running_sum=True)[..., 0], [[0, 1, 3.5], [0, 3, 3]]
    )
    assert_array_equal(
        kinema.augment(paths, [3, 2], lead_lag=True, time=True, base_point=True)[1],
        [[0, 0, 0], [0, 2, 2], [0.5, 4, 2], [1, 4, 4], [1, 4, 4], [1, 4, 4]],
    )
    area = kinema.log_signature(kinema.augment(paths[0], lead_lag=True), 2)[2]
    assert area == (2**2 + 4**2) / 2


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("dimension", [1, 3, 8, 19])
def test_lead_lag_of_long_and_wide_paths(dimension, dtype):
    paths = walks(2, 41, dimension).astype(dtype)
    twice = paths.repeat(2, axis=1)
    times = np.broadcast_to(np.linspace(0, 1, 81)[:, None], (2, 81, 1))
    expected = np.concatenate([times, twice[:, 1:], twice[:, :-1]], -1)
    assert_allclose(kinema.augment(paths, lead_lag=True, time=True), expected, atol=1e-7)


def test_example_tells_equal_signatures_apart(examples):
    result = runpy.run_path(examples.parent / "01_equal_signatures.py")
    assert result["signature_gap"] < 1e-14
    assert result["development_gap"] > 0.5
