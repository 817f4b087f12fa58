"""Diagnostics of a movement primitive's fit."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class PriorSettings(NamedTuple):
    """Hyperparameters of the smooth prior on the weight covariance.

    Attributes:
        strength: The prior's weight, in demonstrations.
        length_scale: Of its correlation, as a fraction of the duration.
        variance_factor: Inflates the learned covariance for its estimation error.
    """

    strength: float
    length_scale: float
    variance_factor: float


class HeldOut(NamedTuple):
    """Leave-one-out prediction of each demonstration from its start, middle and end.

    The same predictions selected the prior, so both metrics are slightly optimistic.

    Attributes:
        error: RMS, relative to that of the other demonstrations' mean.
        coverage: The fraction of values within 1.96 standard deviations.
    """

    error: float
    coverage: float


class Glitch(NamedTuple):
    """A sensor spike or sentinel value that was treated as missing. Indices refer to the input."""

    demonstration: int
    row: int
    column: int
    value: float


@dataclass(frozen=True)
class FitSummary:
    """Diagnostics of a fit.

    Attributes:
        converged: False if the iteration limit was reached.
        log_likelihoods: Of all demonstrations at each iteration; penalised under the prior.
        prior: Selected from the demonstrations; None under maximum likelihood.
        held_out: None under maximum likelihood, or with fewer than three demonstrations.
        fit_errors: Each one's RMS distance to its fitted motion, as a fraction of the range.
            Dimensions that hold only noise do not count.
        distances: Each one's median RMS distance to the others, as a fraction of the range.
        outliers: The indices of demonstrations far from the others. The fit still uses them.
        glitches: The values that preprocessing treated as missing.
        event_mismatches: The indices of demonstrations whose events differ in number or direction
            from the model's. The fit uses them, aligned on the events that they share with it.
    """

    converged: bool
    log_likelihoods: tuple[float, ...]
    prior: PriorSettings | None
    held_out: HeldOut | None
    fit_errors: tuple[float, ...]
    distances: tuple[float, ...]
    outliers: tuple[int, ...]
    glitches: tuple[Glitch, ...]
    event_mismatches: tuple[int, ...] = ()


def to_glitches(rows: list[tuple[int, int, int, float]]) -> tuple[Glitch, ...]:
    """From what the bindings return."""
    return tuple(Glitch(*row) for row in rows)


def warn_of_event_mismatches(indices: Iterable[int]) -> None:
    """For a `fit` that has no `FitSummary`. The warnings point at its caller."""
    for index in indices:
        warnings.warn(
            f"the events of demonstration {index} differ in number or direction from the model's; "
            "it was used all the same, so remove it if it is a failed attempt",
            stacklevel=3,
        )
