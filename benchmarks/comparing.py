"""False alarms, power and speed of `kinema.two_sample_test`, on simulated motions.

python benchmarks/comparing.py [--repetitions N] [--only rough|ordinary|model|time]
"""

import argparse
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import kinema

Floats = NDArray[np.float64]


@cache
def fractional_root(hurst: float, steps: int) -> Any:
    """The Cholesky factor of fractional Brownian motion's covariance over one second."""
    times = np.arange(1, steps + 1) / steps
    powers = times ** (2 * hurst)
    lags = abs(times[:, None] - times) ** (2 * hurst)
    return np.linalg.cholesky((powers[:, None] + powers - lags) / 2)


def fractional(random: Generator, hurst: float, count: int = 200, steps: int = 50) -> Floats:
    """Paths in three dimensions, from the origin."""
    paths = fractional_root(hurst, steps) @ random.normal(size=(count, steps, 3))
    return np.pad(paths, ((0, 0), (1, 0), (0, 0)))


def reaches(
    random: Generator,
    count: int,
    offset: float = 0,
    scale: float = 1,
    bump: float = 0,
    warp: float = 1,
    seconds: float = 2,
    detour: float = 0,
    samples: int = 60,
) -> list[kinema.Trajectory]:
    """Noisy, ragged, unevenly sampled and gappy reaches of one metre that vary by about 3 cm."""
    result = []
    for number in range(count):
        shares = np.linspace(0, 1, random.integers(samples, 2 * samples))
        shares[1:-1] += random.uniform(-0.3, 0.3, len(shares) - 2) / len(shares)
        phase = shares**warp
        arch = np.sin(np.pi * phase)
        sideways = (0.2 + detour * (-1) ** number) * arch + bump * np.sin(3 * np.pi * phase)
        values = np.column_stack([phase**2 * (3 - 2 * phase), sideways + offset])
        modes = np.cos(np.pi * phase[:, None] * np.arange(4)) / np.arange(1, 5)
        values += 0.03 * scale * modes @ random.normal(size=(4, 2))
        values += random.normal(0, 0.002, values.shape)
        values[random.random(values.shape) < 0.05] = np.nan
        result.append(kinema.Trajectory(shares * seconds * random.lognormal(0, 0.1), values))
    return result


def loops(random: Generator, count: int, direction: int) -> Floats:
    """Circles that start anywhere, so that only their order tells the directions apart."""
    angles = random.uniform(0, 2 * np.pi, (count, 1)) + direction * np.linspace(0, 2 * np.pi, 50)
    return np.asarray(
        np.stack([np.cos(angles), np.sin(angles)], -1) + random.normal(0, 0.05, (count, 50, 2))
    )


def fitted(demonstrations: list[kinema.Trajectory], **options: Any) -> tuple[Any, Any]:
    """A model beside the demonstrations that it was fitted on."""
    return kinema.ProMP.fit(demonstrations, **options), demonstrations


def degrade_sampling(
    step: int = 1, missing: float = 0
) -> Callable[[Generator, int], tuple[Any, Any]]:
    """Two sets of one distribution, of which the second has a lower rate or missing samples."""

    def make_sets(random: Generator, count: int) -> tuple[Any, Any]:
        times = np.linspace(0, 1, 100)
        modes = np.c_[np.ones(100), times, np.sin(6 * times)]
        series = np.c_[times, np.sin(3 * times)] + modes @ random.normal(0, 0.1, (2 * count, 3, 2))
        series += random.normal(0, 0.01, series.shape)
        series[count:][random.random((count, 100)) < missing] = np.nan
        motions = [kinema.Trajectory(times, values) for values in series]
        return motions[:count], [motion[::step] for motion in motions[count:]]

    return make_sets


Cases = dict[str, Callable[[Generator, int], tuple[Any, Any]]]


def changed(**change: Any) -> Callable[[Generator, int], tuple[Any, Any]]:
    """Plain reaches beside changed ones."""
    return lambda random, n: (reaches(random, n), reaches(random, n, **change))


def against_brownian(hurst: float) -> Callable[[Generator, int], tuple[Any, Any]]:
    """Brownian paths beside fractional ones."""
    return lambda random, n: (fractional(random, 0.5, n), fractional(random, hurst, n))


ROUGH: Cases = {f"H = {hurst}": against_brownian(hurst) for hurst in (0.4, 0.45, 0.5, 0.55, 0.6)}
ORDINARY: Cases = {
    "none": changed(),
    "offset by 5 cm": changed(offset=0.05),
    "twice the variation": changed(scale=2),
    "a 2 cm wave": changed(bump=0.02),
    "phase to the power 1.2": changed(warp=1.2),
    "20% slower": changed(seconds=2.4),
    "twice the sampling rate": changed(samples=120),
    "half the rate, same noise": degrade_sampling(step=2),
    "10% of the samples missing": degrade_sampling(missing=0.1),
    "direction of a loop": lambda random, n: (loops(random, n, 1), loops(random, n, -1)),
}
MODEL: Cases = {
    "its own demonstrations": lambda random, n: fitted(reaches(random, n)),
    "its own, sparsely sampled": lambda random, n: fitted(reaches(random, n, samples=12)),
    "its own, by maximum likelihood": lambda random, n: fitted(
        reaches(random, n), maximum_likelihood=True
    ),
    "new ones of the same kind": lambda random, n: (
        kinema.ProMP.fit(reaches(random, n)),
        reaches(random, n),
    ),
    "new ones, offset by 10 cm": lambda random, n: (
        kinema.ProMP.fit(reaches(random, n)),
        reaches(random, n, offset=0.1),
    ),
    "its own, two ways round": lambda random, n: fitted(reaches(random, n, detour=0.3)),
}


def print_rejections(title: str, cases: Cases, counts: list[int], repetitions: int) -> None:
    """A table of how often each case is rejected at the level of 5%."""
    print(f"\n| {title} | " + " | ".join(f"{count} series" for count in counts) + " |")
    print("|---" * (len(counts) + 1) + "|")
    for name, make in cases.items():
        shares = [
            np.mean(
                [
                    kinema.two_sample_test(*make(np.random.default_rng(seed), n), seed).different
                    for seed in range(repetitions)
                ]
            )
            for n in counts
        ]
        print(f"| {name} | " + " | ".join(f"{share:.3f}" for share in shares) + " |", flush=True)


def print_times() -> None:
    """The median of five tests."""
    random = np.random.default_rng(0)
    for count in (200, 2000):
        a, b = fractional(random, 0.5, count), fractional(random, 0.45, count)
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            kinema.two_sample_test(a, b)
            seconds.append(time.perf_counter() - start)
        print(f"{count} paths a side: {1000 * np.median(seconds):.0f} ms")


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=200)
    parser.add_argument("--only", choices=["rough", "ordinary", "model", "time"])
    arguments = parser.parse_args()
    for key, title, cases, counts in (
        ("rough", "Brownian motion against", ROUGH, [200]),
        ("ordinary", "difference", ORDINARY, [5, 20]),
        ("model", "a ProMP against", MODEL, [6, 10, 30]),
    ):
        if arguments.only in (None, key):
            print_rejections(title, cases, counts, arguments.repetitions)
    if arguments.only in (None, "time"):
        print_times()


if __name__ == "__main__":
    main()
