"""A column that is constant but for float32 rounding is no signal, in any unit."""

import numpy as np
import pytest

import kinema

TIMES = np.linspace(0, 1, 30)
HALVES = np.repeat([0, 1], 8)
HEIGHT = np.float32(0.3)
ABOVE = np.nextafter(HEIGHT, np.float32(1))

# Each gives a column whose rounding alone tells the halves apart.
ROUNDINGS = {
    "one half saved as float32": lambda random: np.where(HALVES, float(HEIGHT), 0.3)[:, None],
    "a step of float32": lambda random: np.where(HALVES, ABOVE, HEIGHT)[:, None],
    "flicker in one half": lambda random: np.where(
        random.random((16, 30)) < 0.6 * HALVES[:, None], ABOVE, HEIGHT
    ),
}
rounded = pytest.mark.parametrize("rounding", ROUNDINGS)
in_any_unit = pytest.mark.parametrize("unit", [1, 1000, 1 / 0.0254])


def beside(column, unit=1):
    """Simulated reaches of one kind, with one more column."""
    random = np.random.default_rng(2)
    reaches = np.outer(random.normal(1, 0.03, 16), TIMES) + random.normal(0, 0.002, (16, 30))
    return unit * np.stack([reaches, np.broadcast_to(column, reaches.shape)], axis=-1)


def with_rounding(rounding, unit):
    return beside(ROUNDINGS[rounding](np.random.default_rng(1)), unit)


@rounded
@in_any_unit
def test_the_classifier_ignores_it(rounding, unit):
    found, expected = (
        kinema.train_classifier(series, HALVES, channels=32).classify(series).probabilities
        for series in (with_rounding(rounding, unit), beside(0.3))
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


@rounded
@in_any_unit
def test_comparisons_ignore_it(rounding, unit):
    series, exact = with_rounding(rounding, unit), beside(0.3)
    expected = kinema.two_sample_test(exact[:8], exact[8:])
    assert kinema.two_sample_test(series[:8], series[8:]).aspects == expected.aspects
    for demos in series, series[:8]:
        model = kinema.ProMP.fit(demos)
        assert not kinema.two_sample_test(model, series).different


def test_a_shared_course_saved_as_float32_is_no_difference():
    series = beside(np.sin(1 + TIMES))
    assert not kinema.two_sample_test(series[:8], series[8:].astype(np.float32)).different


@rounded
def test_groups_libraries_and_reports_ignore_it(rounding):
    series = with_rounding(rounding, 1000)
    assert not kinema.group(series).any()
    assert kinema.SkillLibrary.fit(series, HALVES).recognise(series[0]).probabilities.max() < 0.9
    assert "furthest from it in x0" in kinema.report(kinema.ProMP.fit(series), series)


@in_any_unit
@pytest.mark.parametrize(
    "signal",
    [
        np.outer(HALVES, np.sin(3 * TIMES)),
        np.outer(HALVES, TIMES > 0.5),
        (HALVES + np.linspace(0, 0.2, 16))[:, None],
    ],
    ids=["a wave", "a switch", "a level for each series"],
)
def test_a_smaller_signal_in_float64_counts(signal, unit):
    series = beside(1e6 + 1e-3 * signal, unit)
    assert kinema.two_sample_test(series[:8], series[8:]).different
    classifier = kinema.train_classifier(series[::2], HALVES[::2], channels=32)
    assert classifier.classify(series[1::2]).accuracy(HALVES[1::2]) == 1
