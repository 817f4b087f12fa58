"""Windows and prefixes, against the whole-path transforms of each window's samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

LENGTHS = [61, 1, 23, 61, 2]
SLIDING = [
    (2, 1),
    (7, 1),
    (14, 3),
    (17, 1),
    (9, 8),
    (21, 10),
    (26, 9),
    (4, 11),
    (60, 1),
    (37, 6),
    (40, 4),
]
RULES = [("sliding", *rule) for rule in SLIDING] + [("dyadic", 1), ("dyadic", 3), ("dyadic", 7)]
PREFIXES = ("prefixes",)


def draw_paths(*shape, seed=0):
    return np.random.default_rng(seed).normal(scale=0.15, size=shape).cumsum(-2)


def list_ranges(rule, padded_length, length):
    """Each window's first and last sample."""
    kind, *sizes = rule
    steps = length - 1
    if kind == "dyadic":
        counts = [2**level for level in range(sizes[0])]
        return [(steps * i // n, steps * (i + 1) // n) for n in counts for i in range(n)]
    if kind == "prefixes":
        return [(0, min(last, steps)) for last in range(padded_length)]
    width, stride = sizes
    starts = range(0, padded_length - width + 1, stride)
    return [(min(first, steps), min(first + width - 1, steps)) for first in starts]


def list_windows(paths, lengths, rule):
    """Each window's path index and slice."""
    return [
        (index, slice(first, last + 1))
        for index, length in enumerate(lengths)
        for first, last in list_ranges(rule, paths.shape[1], length)
    ]


def call_windows(name, rule, *arguments, suffix="", **options):
    kind, *sizes = rule
    if kind == "prefixes":
        return getattr(kinema, name + suffix)(*arguments, sequence=True, **options)
    depth_name = "depth" if name == "develop" else "window_depth"
    keywords = ["width", "stride"] if kind == "sliding" else [depth_name]
    options |= dict(zip(keywords, sizes, strict=True))
    return getattr(kinema, f"{name}_{kind}{suffix}")(*arguments, **options)


def sum_window_gradients(paths, windows, gradients):
    total = np.zeros(paths.shape)
    for window, gradient in zip(windows, gradients, strict=True):
        total[window] += gradient[: len(total[window])]
    return total


def assert_close(actual, expected, tolerance):
    expected = expected.reshape(actual.shape)
    assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max(), equal_nan=False)


def pad_with_nan(paths, lengths):
    return np.where(np.arange(paths.shape[1])[:, None] < np.c_[lengths][..., None], paths, np.nan)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("name", ["signature", "log_signature"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 1e-5)])
@pytest.mark.parametrize(
    ("path_count", "dimension", "depth"), [(5, 2, 5), (1, 3, 4), (5, 6, 3), (5, 1, 2), (2, 9, 1)]
)
def test_signature_windows_and_gradients(name, dtype, tolerance, path_count, dimension, depth):
    lengths = LENGTHS[:path_count]
    paths = pad_with_nan(draw_paths(path_count, 61, dimension), lengths).astype(dtype)
    for rule in [*RULES, PREFIXES]:
        windows = list_windows(paths, lengths, rule)
        samples = [paths[window].astype(float) for window in windows]
        actual = call_windows(name, rule, paths, depth, lengths)
        assert actual.dtype == dtype
        assert_close(actual, getattr(kinema, name)(samples, depth), tolerance)

        weights = np.cos(np.arange(actual.size)).reshape(actual.shape).astype(dtype)
        expected = getattr(kinema, f"{name}_backward")(samples, depth, np.vstack(weights))
        gradient = call_windows(name, rule, paths, depth, weights, lengths, suffix="_backward")
        assert_close(gradient, sum_window_gradients(paths, windows, expected), tolerance)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 3e-5)])
@pytest.mark.parametrize(
    ("group", "size", "channels"),
    [
        ("gl", 1, 2),
        ("so", 2, 1),
        ("so", 3, 3),
        ("se", 4, 1),
        ("sl", 7, 2),
        ("su", 2, 2),
        ("u", 5, 1),
    ],
)
def test_development_windows_and_gradients(dtype, tolerance, group, size, channels):
    paths = pad_with_nan(draw_paths(5, 61, 3), LENGTHS).astype(dtype)
    generators = kinema.random_generators(3, size, group, channels)
    if dtype == "float32":
        generators = generators.astype("complex64" if np.iscomplexobj(generators) else dtype)
    for rule in RULES:
        windows = list_windows(paths, LENGTHS, rule)
        samples = [paths[window].astype(float) for window in windows]
        expected = kinema.develop(samples, generators, group)
        actual = call_windows("develop", rule, paths, generators, group, LENGTHS)
        assert actual.dtype == generators.dtype
        assert_close(actual, expected, tolerance)

        phases = np.exp(1j * np.arange(actual.size)).reshape(actual.shape)
        weights = phases if np.iscomplexobj(actual) else phases.real
        path_gradients, generator_gradient = kinema.develop_backward(
            samples, generators, expected, np.vstack(weights), group
        )
        gradients = call_windows(
            "develop", rule, paths, generators, weights, group, LENGTHS, suffix="_backward"
        )
        assert_close(gradients[0], sum_window_gradients(paths, windows, path_gradients), tolerance)
        assert_close(gradients[1], generator_gradient, 10 * tolerance)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("name", ["develop", "signature", "log_signature"])
# The segments are single steps, whole strides, split strides and leaves.
@pytest.mark.parametrize(
    "rule", [("sliding", 14, 1), ("sliding", 161, 20), ("sliding", 250, 30), ("dyadic", 4)]
)
def test_gradients_across_blocks_match_finite_differences(name, rule):
    paths, direction = draw_paths(2, 9000, 3) / 4, draw_paths(2, 9000, 3, seed=1) / 100
    parameter = kinema.random_generators(3, 4, "gl", 2, 0.3) if name == "develop" else 4
    lengths = [9000, 4321]
    values = call_windows(name, rule, paths, parameter, lengths=lengths)
    samples = [paths[window] for window in list_windows(paths, lengths, rule)]
    assert_close(values, getattr(kinema, name)(samples, parameter), 1e-11)

    weights = np.cos(np.arange(values.size)).reshape(values.shape)
    gradients = call_windows(
        name, rule, paths, parameter, weights, lengths=lengths, suffix="_backward"
    )
    if name == "develop":
        change = np.sin(np.arange(parameter.size)).reshape(parameter.shape)
        slope = np.vdot(gradients[0], direction) + np.vdot(gradients[1], change)
    else:
        change, slope = None, np.vdot(gradients, direction)

    def compute_loss(step):
        moved = parameter if change is None else parameter + step * change
        result = call_windows(name, rule, paths + step * direction, moved, lengths=lengths)
        return np.vdot(result, weights)

    assert slope == pytest.approx((compute_loss(1e-6) - compute_loss(-1e-6)) / 2e-6, rel=1e-5)


@pytest.mark.usefixtures("instruction_set")
def test_windows_obey_chens_identity_and_reversal():
    paths = draw_paths(4, 40, 3)
    prefixes = kinema.signature(paths, 4, sequence=True)
    windows = kinema.signature_sliding(paths, 4, width=10)
    assert not prefixes[:, 0].any()
    assert_close(kinema.chen_product(prefixes[:, :-9], windows, 3, 4), prefixes[:, 9:], 1e-12)
    logarithms = kinema.log_signature_sliding(paths, 4, width=10)
    reversed_logarithms = kinema.log_signature_sliding(paths[:, ::-1], 4, width=10)
    assert_close(reversed_logarithms[:, ::-1], -logarithms, 1e-12)
    assert_close(kinema.exponentiate_log_signature(logarithms, 3, 4), windows, 1e-12)

    generators = kinema.random_generators(3, 4, "sp", 2)
    states = kinema.develop(paths, generators, "sp", sequence=True)
    sliding = kinema.develop_sliding(paths, generators, "sp", width=10)
    assert_close(states[:, :-9] @ sliding, states[:, 9:], 1e-12)
    dyadic = kinema.develop_dyadic(paths, generators, "sp", depth=4)
    assert_close(dyadic[:, 1::2] @ dyadic[:, 2::2], dyadic[:, :7], 1e-12)


@pytest.mark.parametrize("group", ["gl", "hyperbolic", "sp"])
def test_late_windows_are_accurate_when_the_whole_development_overflows(group):
    paths = (draw_paths(1, 30_000, 2) + 0.05 * np.arange(30_000)[:, None]).astype("float32")
    generators = np.abs(kinema.random_generators(2, 4)).astype("float32")
    with pytest.raises(kinema.Overflow):
        kinema.develop(paths, generators, group)
    expected = kinema.develop(paths[:, -50:].astype(float), generators, group)
    assert_close(kinema.develop_sliding(paths, generators, group, width=50)[:, -1], expected, 3e-6)


@pytest.mark.parametrize("name", ["develop", "signature", "log_signature"])
@pytest.mark.parametrize("rule", [("sliding", 6, 1), ("sliding", 25, 9), ("dyadic", 4)])
def test_non_finite_samples_and_overflow(name, rule):
    parameter = kinema.random_generators(2, 3, "gl") if name == "develop" else 3
    paths = draw_paths(4, 90, 2)
    expected = call_windows(name, rule, paths, parameter)
    paths[2, 40, 1] = np.nan
    expected[2, [first <= 40 <= last for first, last in list_ranges(rule, 90, 90)]] = np.nan
    assert_allclose(call_windows(name, rule, paths, parameter), expected, atol=1e-13)

    weights = np.ones_like(expected)
    weights[2] = 0
    gradients = call_windows(name, rule, paths, parameter, weights, suffix="_backward")
    assert all(np.isfinite(gradient).all() for gradient in gradients)

    paths[3, 50:] *= 1e200
    with pytest.raises(kinema.Overflow, match=r"path 3 overflows float64 between samples \d+ and"):
        call_windows(name, rule, paths, parameter)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        (name, rule)
        for name in ("develop", "signature", "log_signature")
        for rule in (("sliding", 6, 1), ("sliding", 25, 9), ("dyadic", 4), PREFIXES)
        if (name, rule) != ("develop", PREFIXES)  # test_torch_plain.py covers it.
    ],
)
def test_windows_outside_the_loss_add_no_nan_to_their_path(name, rule):
    parameter = kinema.random_generators(2, 3, "gl") if name == "develop" else 3
    clean = draw_paths(4, 90, 2)
    paths = clean.copy()
    paths[0, :3], paths[1, 40:44, 1], paths[2, -1], paths[3] = np.nan, np.inf, np.nan, np.nan
    result = call_windows(name, rule, paths, parameter)
    weights = np.where(np.isnan(result), 0, np.random.default_rng(1).normal(size=result.shape))

    def differentiate(samples):
        gradients = call_windows(name, rule, samples, parameter, weights, suffix="_backward")
        return np.concatenate([gradient.ravel() for gradient in gradients])

    assert_close(differentiate(paths), differentiate(clean), 1e-12)
    weights[1] = 1
    assert np.isnan(differentiate(paths)).any()


def test_empty_batches_and_invalid_arguments():
    paths = draw_paths(3, 8, 2)
    assert kinema.signature_sliding(paths[:0], 2, width=3).shape == (0, 6, 6)
    assert_array_equal(kinema.log_signature(paths[0, :1], 2, sequence=True), [[0, 0, 0]])
    assert not kinema.signature_backward(paths[:, :1], 2, np.ones((3, 1, 6)), sequence=True).any()
    with pytest.raises(kinema.InvalidInput, match="9 samples do not fit in paths of 8"):
        kinema.signature_sliding(paths, 2, width=9)
    with pytest.raises(kinema.InvalidInput, match="GB"):
        kinema.signature_dyadic(paths, 20, window_depth=24)
    with pytest.raises(kinema.InvalidInput, match="cotangents"):
        kinema.log_signature_dyadic_backward(paths, 2, np.ones((3, 3)), window_depth=2)
    with pytest.raises(kinema.InvalidInput, match="2 dimensions"):
        kinema.develop_sliding(paths, kinema.random_generators(3, 2), width=3)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("path_count", "dimension", "depth"), [(1, 2, 7), (11, 3, 5), (9, 6, 2), (5, 1, 3), (4, 3, 1)]
)
def test_exponential_inverts_the_logarithm(path_count, dimension, depth):
    paths = draw_paths(path_count, 30, dimension)
    logarithms, signatures = kinema.log_signature(paths, depth), kinema.signature(paths, depth)
    assert_close(kinema.exponentiate_log_signature(logarithms, dimension, depth), signatures, 1e-12)
    single = kinema.exponentiate_log_signature(logarithms.astype("float32"), dimension, depth)
    assert single.dtype == "float32"
    assert_close(single, signatures, 1e-6)

    weights = np.cos(np.arange(signatures.size)).reshape(signatures.shape)
    direction = np.sin(1 + np.arange(logarithms.size)).reshape(logarithms.shape)
    gradient = kinema.exponentiate_log_signature_backward(logarithms, dimension, depth, weights)
    ahead, behind = (
        kinema.exponentiate_log_signature(logarithms + step * direction, dimension, depth)
        for step in (1e-6, -1e-6)
    )
    assert np.vdot(gradient, direction) == pytest.approx(np.vdot(ahead - behind, weights) / 2e-6)


def test_exponential_checks_its_input():
    logarithms = np.ones((2, 3, 5), "float32")
    logarithms[1, 0, 4] = np.nan
    signatures = kinema.exponentiate_log_signature(logarithms, 2, 3)
    assert_array_equal(np.isnan(signatures).sum(-1), [[0, 0, 0], [14, 0, 0]])
    with pytest.raises(kinema.Overflow):
        kinema.exponentiate_log_signature(1e20 * logarithms, 2, 3)
    with pytest.raises(kinema.InvalidInput, match=r"\(\.\.\., 8\) at depth 4"):
        kinema.exponentiate_log_signature(logarithms, 2, 4)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("sequence", [False, True])
@pytest.mark.parametrize("depth", [2, 3, 4])
def test_single_precision_log_signature_of_a_trend(depth, sequence):
    paths = (draw_paths(6, 200, 2) / 10 + np.linspace(0, 30, 200)[:, None]).astype("float32")
    expected = kinema.log_signature(paths.astype(float), depth, sequence=sequence)
    assert_allclose(kinema.log_signature(paths, depth, sequence=sequence), expected, 1e-6, 1e-9)
    weights = np.zeros_like(expected)
    weights[..., -1] = 1
    gradients = (
        kinema.log_signature_backward(x, depth, weights, sequence=sequence)
        for x in (paths, paths.astype(float))
    )
    assert_close(*gradients, 1e-6)
