import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema
from kinema import ProMP

TIMES = np.linspace(0, 4, 401)
PHASES = np.linspace(0, 1, 150)


def path(phases):
    return np.stack([np.sin(5 * phases), np.cos(8 * phases), phases], axis=1)


def warp(phases, bend):
    return phases + bend * np.sin(np.pi * phases) / np.pi


def reach(noise):
    """Rests for a second at either end. The last column is noise alone."""
    values = np.c_[path(np.clip((TIMES - 1) / 2, 0, 1)), np.zeros(len(TIMES))]
    return np.random.default_rng(0).normal(values, noise)


@pytest.mark.parametrize("noise", [0, 1e-4, 0.01])
def test_trim_finds_the_motion_in_any_units_despite_spikes_and_gaps(noise):
    values = reach(noise)
    values[[0, 40], 0] += 5
    values[20:30] = values[::7, 1] = np.nan
    trimmed = kinema.trim(values, TIMES)
    assert_allclose(trimmed.times[[0, -1]], [1, 3], atol=0.05)
    assert_array_equal(trimmed.values, values[np.isin(TIMES, trimmed.times)])
    assert_array_equal(kinema.trim(values * [1e3, -1, 1e-6, 1e9] + 7, TIMES).times, trimmed.times)


def test_trim_keeps_slow_motion_and_a_gripper_that_acts_alone():
    values = reach(1e-4)
    values[:, 2] += 0.03 * TIMES
    assert kinema.trim(values, TIMES).duration > 3.85
    values = np.c_[reach(1e-4), TIMES > 3.5]
    assert kinema.trim(values, TIMES).times[-1] == pytest.approx(3.51)


def test_trim_ignores_the_flicker_of_a_coarse_encoder():
    values = reach(0)
    values[:, 2] += 0.015 * (np.arange(len(TIMES)) % 10 < 3)
    assert_allclose(kinema.trim(values, TIMES).times[[0, -1]], [1, 3], atol=0.1)


@pytest.mark.parametrize("values", [np.ones(50), [1], [1, 2], np.full(9, np.nan), path(PHASES)])
def test_trim_leaves_whole_what_never_moves_or_never_rests(values):
    assert len(kinema.trim(values)) == len(values)


@pytest.mark.parametrize("length", [60, 50_000])
def test_align_recovers_known_warps_whatever_the_size_of_the_motion(length):
    random = np.random.default_rng(0)
    truths = [warp(np.linspace(0, 1, length + 9 * n), 0.3 * (n - 2)) for n in range(5)]
    demos = [random.normal(path(truth) * random.uniform(0.8, 1.2), 0.003) for truth in truths]
    demos = [np.c_[demo, random.normal(size=len(demo)), np.ones(len(demo))] for demo in demos]
    demos[0][10:13] = demos[1][:, 2] = np.nan
    times = [1.7e9 + np.linspace(0, n + 1, len(demo)) for n, demo in enumerate(demos)]
    for aligned, demo, truth in zip(kinema.align(demos, times), demos, truths, strict=True):
        assert_array_equal(aligned.values, demo)
        assert_allclose(aligned.times / 3, truth, atol=0.02)
        assert (aligned.times[0], aligned.duration) == (0, 3)


def textbook_warp(series, reference):
    """For each sample, the mean phase of those that plain dynamic time warping pairs it with."""
    costs = ((series[:, None] - reference) ** 2).sum(axis=2)
    totals = np.full(np.add(costs.shape, 1), np.inf)
    totals[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        totals[i + 1, j + 1] = costs[i, j] + min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    pairs = [[] for _ in series]
    i, j = costs.shape
    while i > 0:
        pairs[i - 1].append(j - 1)
        i, j = min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=lambda cell: totals[cell])
    return np.array([np.mean(paired) for paired in pairs]) / (len(reference) - 1)


def test_align_agrees_with_textbook_warping_in_any_units():
    demos = np.array([path(PHASES), path(PHASES + 0.05 * np.sin(4 * np.pi * PHASES))])
    first, second = kinema.align(demos)
    assert_allclose(first.times, PHASES, atol=1e-12)
    assert_allclose(second.times, textbook_warp(demos[1], demos[0]), atol=0.01)
    assert_allclose(kinema.align(demos * [1e3, -1, 1e-6] + 5)[1].times, second.times, atol=1e-3)


def test_warps_are_smooth_and_have_no_plateau_even_across_a_pause():
    paused = path(np.interp(PHASES, [0, 0.3, 0.7, 1], [0, 0.5, 0.5, 1]))
    slopes = np.diff(kinema.align([path(PHASES), paused])[1].times) / np.diff(PHASES)
    assert 0.2499 < slopes.min() < 0.3 and slopes.max() < 4.001
    assert np.abs(np.diff(slopes)).max() < 0.5


def test_the_fit_options_are_the_free_functions_and_narrow_the_model():
    moving = np.clip((TIMES - 1) / 2, 0, 1)
    demos = [path(warp(moving, bend)) for bend in (-0.5, -0.2, 0, 0.3, 0.5)]
    model = ProMP.fit(demos, TIMES, trim=True, align=True)
    by_steps = ProMP.fit(kinema.align([kinema.trim(demo, TIMES) for demo in demos]))
    times = PHASES * model.duration
    assert model.duration == pytest.approx(2, abs=0.03)
    assert_allclose(model.mean(times), by_steps.mean(times))
    plain = ProMP.fit(demos, TIMES, trim=True)
    assert model.std(times).mean() < 0.2 * plain.std(times).mean()


def test_the_fit_options_do_not_take_a_quaternions_flipped_sign_for_motion():
    angles = np.array([warp(np.clip((TIMES - 1) / 2, 0, 1), bend) for bend in (-0.4, 0, 0.4)])
    turns = np.stack([np.cos(angles), 0.6 * np.sin(angles), 0.8 * np.sin(angles), 0 * angles], 2)
    signs = np.random.default_rng(0).choice([-1, 1], (3, len(TIMES), 1))
    signs[0, 0] = 1
    clean, flipped = (
        ProMP.fit(
            [kinema.Trajectory(TIMES, demo, ["qw", "qx", "qy", "qz"]) for demo in demos],
            trim=True,
            align=True,
        )
        for demos in (turns, signs * turns)
    )
    assert flipped.duration == pytest.approx(2, abs=0.03)
    assert_allclose(flipped.mean(PHASES), clean.mean(PHASES), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kinema.trim([1, np.inf]), "sample 1 is infinite"),
        (lambda: kinema.align([]), "no demonstrations"),
        (lambda: kinema.align([path(PHASES), PHASES]), "demonstration 1 has 1 dimensions"),
        (lambda: kinema.align([[1, 2]], [0, 0]), "zero duration"),
        (lambda: ProMP.fit([reach(0)], align=True, with_velocities=True), "positions alone"),
    ],
)
def test_bad_input_is_refused_with_the_cause(call, cause):
    with pytest.raises(kinema.InvalidInput, match=cause):
        call()


@pytest.mark.parametrize("align", [False, True])
def test_log_likelihood_repeats_trimming_and_alignment(align):
    rng, demos = np.random.default_rng(0), []
    for start, bend in zip(rng.uniform(0.3, 1.7, 6), rng.uniform(-0.4, 0.4, 6), strict=True):
        values = path(warp(np.clip((TIMES - start) / 2, 0, 1), bend)) * rng.normal(1, 0.02, 3)
        demos.append(kinema.Trajectory(TIMES, rng.normal(values, 1e-3)))
    model = ProMP.fit(demos, trim=True, align=align)
    prepared = [kinema.trim(demo) for demo in demos]
    prepared = kinema.align(prepared) if align else prepared
    reference = ProMP.fit(prepared)
    expected = [reference.log_likelihood(demo) for demo in prepared]
    actual = [model.log_likelihood(demo) for demo in demos]
    assert_allclose(actual, expected, rtol=0.15 if align else 1e-6)
    assert model.log_likelihood(demos[0].values[::-1], TIMES) < 0
