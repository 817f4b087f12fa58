"""scan_exponentials against SciPy's exponential, its algebraic laws and finite differences."""

import numpy as np
import pytest
from scipy.linalg import expm

import kinema
from kinema import _kinema

BLOCK_SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 17, 32]


def draw_arguments(batch, length, channels, m, scale=0.5, seed=0):
    rng = np.random.default_rng(seed)
    elements = rng.normal(0, scale / m**0.5, (*batch, length, channels, m, m))
    return elements, rng.normal(size=elements.shape[:-1]), rng.normal(size=(*batch, channels, m))


def solve_with_scipy(elements, inputs, state, lengths=None):
    states = []
    for step in range(elements.shape[-4]):
        moved = (expm(elements[..., step, :, :, :]) @ state[..., None])[..., 0]
        is_step = True if lengths is None else (step < np.asarray(lengths))[..., None, None]
        state = np.where(is_step, moved + inputs[..., step, :, :], state)
        states.append(state)
    return np.stack(states, -3)


def assert_close(actual, expected, tolerance):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize("m", BLOCK_SIZES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f", 2e-5), ("d", 1e-12)])
def test_states_agree_with_scipy(m, dtype, tolerance, instruction_set):
    lengths = [7, 0, 3]
    for channels, scale in (1, 1e-3), (3, 0.4), (9 if m < 12 else 2, 3):
        arguments = [x.astype(dtype) for x in draw_arguments([3], 7, channels, m, scale)]
        expected = solve_with_scipy(*(x.astype("d") for x in arguments), lengths)
        arguments[0][2, 3:] = arguments[1][2, 3:] = np.nan
        states = kinema.scan_exponentials(*arguments, lengths)
        assert states.dtype == dtype
        assert_close(states, expected, tolerance)


@pytest.mark.parametrize("m", BLOCK_SIZES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f", 2e-4), ("d", 1e-7)])
def test_gradients_agree_with_finite_differences(m, dtype, tolerance, instruction_set):
    # 140 steps cross the boundary between two tiles.
    length = 140 if m < 6 else 5
    lengths = [length, 2, 0]
    arguments = list(draw_arguments([3], length, 3, m, 0.2 if m < 6 else 2))
    cotangents = draw_arguments([3], length, 3, m, seed=1)[1]
    cast = [x.astype(dtype) for x in (cotangents, *arguments)]
    states = kinema.scan_exponentials(*cast[1:], lengths)
    gradients = _kinema.scan_exponentials_backward([True] * 3, states, *cast, lengths)
    for index, direction in enumerate(draw_arguments([3], length, 3, m, seed=2)):
        losses = []
        for shift in 1e-6, -1e-6:
            shifted = [x + shift * direction if i == index else x for i, x in enumerate(arguments)]
            losses.append(np.vdot(cotangents, kinema.scan_exponentials(*shifted, lengths)))
        terms = gradients[index] * direction
        assert abs(terms.sum() - (losses[0] - losses[1]) / 2e-6) < tolerance * np.abs(terms).sum()


def test_a_sequence_can_be_scanned_in_parts(instruction_set):
    elements, inputs, state = draw_arguments([2], 300, 5, 4, 0.05)
    whole = kinema.scan_exponentials(elements, inputs, state)
    rest = kinema.scan_exponentials(elements[:, 77:], inputs[:, 77:], whole[:, 76])
    assert_close(rest, whole[:, 77:], 1e-13)


def test_the_reversed_negated_steps_restore_the_state(instruction_set):
    elements, _, state = draw_arguments([2], 20, 5, 6, 0.3)
    there_and_back = np.concatenate([elements, -elements[:, ::-1]], 1)
    assert_close(kinema.scan_exponentials(there_and_back, None, state)[:, -1], state, 1e-12)


def test_it_is_the_development_acting_on_a_vector(instruction_set):
    rng = np.random.default_rng(0)
    path, generators = rng.normal(size=(30, 2)), kinema.random_generators(2, 5, "so", 3)
    state = rng.normal(size=(3, 5))
    elements = np.einsum("td,cdij->tcji", np.diff(path, axis=0), generators)
    expected = np.einsum("ci,tcij->tcj", state, kinema.develop(path, generators, sequence=True))
    assert_close(kinema.scan_exponentials(elements, None, state), expected[1:], 1e-12)


def test_float32_keeps_its_accuracy_over_16000_steps(instruction_set):
    elements, _, state = draw_arguments([], 16_000, 8, 4, 0.2)
    elements, state = (elements - elements.mT).astype("f"), state.astype("f")
    expected = kinema.scan_exponentials(elements.astype("d"), None, state)
    assert_close(kinema.scan_exponentials(elements, None, state), expected, 3e-5)


def test_batch_dimensions_broadcast():
    elements, inputs, state = draw_arguments([2, 3], 4, 2, 3)
    expected = solve_with_scipy(elements[0], inputs, np.broadcast_to(state[0, 0], state.shape))
    assert_close(kinema.scan_exponentials(elements[0], inputs, state[0, 0]), expected, 1e-13)
    assert kinema.scan_exponentials(elements[:0], inputs[:0]).shape == (0, 3, 4, 2, 3)
    assert kinema.scan_exponentials(elements[:, :, :0], None, state).shape == (2, 3, 0, 2, 3)


def test_threads_do_not_change_the_result():
    arguments = draw_arguments([5], 400, 7, 4, 0.05)
    kinema.set_num_threads(1)
    expected = kinema.scan_exponentials(*arguments)
    kinema.set_num_threads(3)
    assert_close(kinema.scan_exponentials(*arguments), expected, 1e-13)


def test_nan_stays_in_its_channel_and_overflow_is_reported():
    elements, inputs, state = draw_arguments([2], 6, 3, 4)
    expected = kinema.scan_exponentials(elements, inputs, state)
    elements[1, 2, 0, 0, 0] = expected[1, 2:, 0] = np.nan
    np.testing.assert_allclose(kinema.scan_exponentials(elements, inputs, state), expected, 1e-12)
    elements[0, 4, 1] = 1e3 * np.eye(4)
    with pytest.raises(kinema.Overflow, match="sequence 0 overflows float64 at step 4"):
        kinema.scan_exponentials(elements, inputs, state)


@pytest.mark.parametrize(
    ("shapes", "lengths", "message"),
    [
        ([(5, 2, 3, 4), (5, 2, 3), None], None, "elements must be"),
        ([(5, 2, 3, 3), None, None], None, "give inputs or initial_state"),
        ([(5, 2, 3, 3), (4, 2, 3), None], None, r"inputs must be \(5, 2, 3\)"),
        ([(2, 5, 2, 3, 3), None, (3, 2, 3)], None, "initial_state .* does not broadcast"),
        ([(2, 5, 2, 3, 3), None, (2, 3)], [5, 6], "sequence 1 must be from 0 to 5, got 6"),
        ([(2, 5, 2, 3, 3), None, (2, 3)], [5], "one number for each sequence"),
        ([(5, 0, 3, 3), None, (0, 3)], None, "at least one channel"),
    ],
)
def test_bad_arguments_are_named(shapes, lengths, message):
    arguments = [None if shape is None else np.zeros(shape) for shape in shapes]
    with pytest.raises(kinema.InvalidInput, match=message):
        kinema.scan_exponentials(*arguments, lengths)


def test_jax_agrees_with_numpy_under_jit_grad_and_vmap():
    jax = pytest.importorskip("jax")
    from kinema.jax import scan_exponentials

    elements, inputs, state = (x.astype("f") for x in draw_arguments([3], 6, 2, 4))
    states = kinema.scan_exponentials(elements, inputs, state)
    expected = _kinema.scan_exponentials_backward(
        [True] * 3, states, 2 * states, elements, inputs, state, None
    )
    compute_gradients = jax.grad(lambda *x: (scan_exponentials(*x) ** 2).sum(), (0, 1, 2))
    for function in compute_gradients, jax.vmap(compute_gradients):
        for actual, gradient in zip(
            jax.jit(function)(elements, inputs, state), expected, strict=True
        ):
            assert_close(np.asarray(actual), gradient, 1e-5)
