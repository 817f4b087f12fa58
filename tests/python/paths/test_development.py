import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import kinema

GROUPS = ["so", "u", "su", "sp", "se", "hyperbolic", "sl", "gl"]


def walk(shape, step=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, step, shape).cumsum(-2)


def with_scipy(path, generators):
    z = np.broadcast_to(np.eye(generators.shape[-1]), generators[:, 0].shape)
    for factor in expm(np.einsum("td,cdij->tcij", np.diff(path, axis=0), generators)):
        z = z @ factor
    return z


def assert_close(actual, expected, tolerance):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize("group", GROUPS)
def test_float64_agrees_with_scipy_over_a_thousand_steps(group, instruction_set):
    path, generators = walk((1001, 3)), kinema.random_generators(3, 6, group, 2, scale=0.7)
    assert_close(kinema.develop(path, generators, group), with_scipy(path, generators), 1e-12)


@given(
    group=st.sampled_from(GROUPS),
    size=st.integers(1, 25),
    dimension=st.integers(1, 5),
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=20),
)
def test_any_ragged_batch_agrees_with_scipy(group, size, dimension, lengths):
    generators = kinema.random_generators(dimension, 2 * size, group)
    paths = [walk((length, dimension), seed=seed) for seed, length in enumerate(lengths)]
    developments = kinema.develop(paths, generators, group)
    for index in (0, -1):
        assert_close(developments[index], with_scipy(paths[index], generators), 1e-12)


def distance_from_group(z, group):
    m = len(z)
    if group == "sl":
        return abs(np.linalg.det(z) - 1)
    if group == "se":
        return distance_from_group(z[:-1, :-1], "so")
    form = {
        "sp": np.kron([[0, 1], [-1, 0]], np.eye(m // 2)),
        "hyperbolic": np.diag([1.0] * (m - 1) + [-1.0]),
    }.get(group, np.eye(m))
    determinant_error = abs(np.linalg.det(z) - 1) if group == "su" else 0
    return max(np.abs(z.conj().T @ form @ z - form).max(), determinant_error)


@pytest.mark.parametrize("group", GROUPS[:-1])
def test_float32_stays_in_the_group_for_a_million_steps(group):
    step = 0.3 if group in ("so", "u", "su", "se") else 5e-4
    generators = kinema.random_generators(3, 4, group)
    single = generators.astype(np.complex64 if np.iscomplexobj(generators) else np.float32)
    z = kinema.develop(walk((1_000_001, 3), step).astype(np.float32), single, group)[0]
    assert z.dtype == single.dtype
    assert distance_from_group(z.astype(complex), group) < 1e-4


def test_layouts_types_and_padding_do_not_matter():
    paths, generators = walk((3, 12, 2), 9).round(), kinema.random_generators(2, 3, scale=0.05)
    expected = kinema.develop(paths, generators)
    padded = np.concatenate([paths, np.full((3, 4, 2), np.nan)], axis=1)
    for same in (
        np.asfortranarray(paths),
        np.repeat(paths, 2, axis=1)[:, ::2],
        paths.astype(">f8"),
        paths.astype(int),
        paths.astype(np.float32),
        paths.tolist(),
    ):
        assert_close(kinema.develop(same, generators), expected, 1e-14)
    assert_close(kinema.develop(padded, generators, lengths=[12] * 3), expected, 1e-14)


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    path, generators = walk((9, 2)), rng.normal(size=(1, 2, 3, 3))
    cotangents = rng.normal(size=(1, 3, 3))
    gradients = kinema.develop_backward(
        path, generators, kinema.develop(path, generators), cotangents
    )
    shifts = [1e-6 * rng.normal(size=x.shape) for x in (path, generators)]
    change = with_scipy(path + shifts[0], generators + shifts[1]) - with_scipy(
        path - shifts[0], generators - shifts[1]
    )
    predicted = sum(2 * np.sum(g * s) for g, s in zip(gradients, shifts, strict=True))
    assert predicted == pytest.approx(np.sum(change * cotangents), rel=1e-7)


def test_streams_and_windows_agree_with_scipy():
    path, generators = walk((17, 2)), kinema.random_generators(2, 3, "su", channels=2)
    stream = kinema.DevelopmentStream(generators, "su")
    for sample in path:
        stream.push(sample)
    assert stream.samples == 17
    assert_close(stream.state, with_scipy(path, generators), 1e-13)

    def stretches(*ends):
        return np.array([with_scipy(path[a : b + 1], generators) for a, b in ends])

    sliding = kinema.develop_sliding(path, generators, "su", width=8, stride=4)
    assert_close(sliding, stretches((0, 7), (4, 11), (8, 15)), 1e-13)
    dyadic = kinema.develop_dyadic(path, generators, "su", depth=2)
    assert_close(dyadic, stretches((0, 16), (0, 8), (8, 16)), 1e-13)


@pytest.mark.parametrize(
    ("paths", "generators", "options", "words"),
    [
        ((5,), (1, 2, 3, 3), {}, "paths must be"),
        ((1, 5, 2), (2, 3, 3), {}, r"\(channels, dimension, m, m\)"),
        ((1, 5, 3), (1, 2, 3, 3), {}, "3 dimensions, but a channel has 2"),
        ((1, 0, 2), (1, 2, 3, 3), {}, "at least one sample"),
        ((1, 5, 2), (1, 2, 3, 3), {"group": "sp"}, "even matrix size"),
        ((2, 5, 2), (1, 2, 3, 3), {"lengths": [5, 6]}, "path 1 must be from 1 to 5"),
        ((2, 5, 2), (1, 2, 3, 3), {"lengths": []}, "one number for each path"),
    ],
)
def test_bad_arguments_are_named(paths, generators, options, words):
    with pytest.raises(kinema.InvalidInput, match=words):
        kinema.develop(np.zeros(paths), np.zeros(generators), **options)


def test_masked_generators_are_refused():
    generators = np.ma.masked_greater(kinema.random_generators(2, 3), 0)
    with pytest.raises(kinema.InvalidInput, match="not finite"):
        kinema.develop(walk((5, 2)), generators)


def test_the_backward_pass_refuses_developments_with_swapped_axes():
    paths, generators = walk((4, 5, 2)), kinema.random_generators(2, 3)
    z = kinema.develop(paths, generators, sequence=np.True_).swapaxes(0, 1)
    with pytest.raises(kinema.InvalidInput, match="developments must be shaped as develop returns"):
        kinema.develop_backward(paths, generators, z, z, sequence=True)


def test_overflow_is_reported():
    with pytest.raises(kinema.Overflow, match="path 0 overflows float64 at sample 2"):
        kinema.develop([[0.0], [500.0], [1000.0]], np.ones((1, 1, 1, 1)))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_call_that_has_released_the_gil(threads):
    kinema.set_num_threads(threads)
    path, generators = walk((4_000_000, 1)), kinema.random_generators(1, 400)  # Hours of work.
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kinema.develop(path, generators, "so")


@pytest.mark.parametrize("group", ["so", "sl"])
def test_the_backward_pass_does_not_store_every_state(group):
    # The states would take 600 MB.
    program = f"""
import numpy as np, kinema
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
path = np.sin(np.arange(300_000)[:, None] * [0.01, 0.013])
generators = kinema.random_generators(2, 16, "{group}", scale=0.01)
z = kinema.develop(path, generators, "{group}")
before = peak()
kinema.develop_backward(path, generators, z, z, "{group}")
print(peak() - before)
"""
    kilobytes = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert int(kilobytes.stdout) < 40_000
