"""Trimming, aligning and cutting into cycles, in NumPy and SciPy, for recordings without gaps."""

from typing import Any

import numpy as np
from scipy import ndimage, signal


def trim(values: Any) -> Any:
    levels = np.array([ndimage.median_filter(column, 5) for column in values.T])
    noise = np.median(np.abs(np.diff(values, 2, axis=0)), axis=0) / 1.65
    bar = np.maximum(0.02 * np.ptp(levels, axis=1), 4 * noise)[:, None]
    first = (np.abs(levels - levels[:, :1]) > bar).any(0).argmax()
    last = (np.abs(levels - levels[:, -1:]) > bar).any(0)[::-1].argmax()
    return values[first : len(values) - last].copy()


def resampled(values: Any, count: int) -> Any:
    places, rows = np.linspace(0, len(values) - 1, count), np.arange(len(values))
    return np.transpose([np.interp(places, rows, column) for column in values.T])


def align(demos: list[Any], grid: int = 400) -> list[Any]:
    """New phases by dynamic time warping with slopes from 1/2 to 2, for all of them at once."""
    outlines = np.array([resampled(demo, grid) for demo in demos])
    outlines = (outlines - outlines.mean(1, keepdims=True)) / np.ptp(
        outlines, axis=1, keepdims=True
    )
    typical = outlines[((outlines - outlines.mean(0)) ** 2).sum((1, 2)).argmin()]
    count = len(demos)
    totals = np.full((grid + 1, count, grid + 1), np.inf)
    totals[1, :, 1] = 0
    squares = (outlines**2).sum(2).T[..., None]
    costs = squares + (typical**2).sum(1) - 2 * outlines.transpose(1, 0, 2) @ typical.T
    for row in range(1, grid):
        here = costs[row, :, 1:]
        best = np.minimum(totals[row, :, 1:-1], totals[row, :, :-2] + costs[row, :, :-1])
        np.minimum(best, totals[row - 1, :, 1:-1] + costs[row - 1, :, 1:], out=best)
        totals[row + 1, :, 2:] = best + here
    phases = []
    for index, demo in enumerate(demos):
        own, path = totals[:, index], [(grid, grid)]
        while min(path[-1]) > 1:
            row, column = path[-1]
            steps = (row - 1, column - 1), (row - 1, column - 2), (row - 2, column - 1)
            path.append(min(steps, key=own.item))
        rows, columns = (np.transpose(path[::-1]) - 1) / (grid - 1)
        phases.append(np.interp(np.linspace(0, 1, len(demo)), rows, columns))
    return phases


def find_cycles(values: Any) -> list[Any]:
    """The period from the autocorrelation, and cuts where the mean cycle matches best.

    Unlike Kinema, it needs even times and a nearly steady tempo, and cuts at whole samples.
    """
    scaled = signal.detrend(values, axis=0)
    scaled /= scaled.std(0)

    def likeness(pattern: Any) -> Any:
        return signal.fftconvolve(scaled, pattern[::-1], axes=0).sum(1)[len(pattern) - 1 :]

    echoes = likeness(scaled)
    period = signal.find_peaks(echoes, height=0.4 * echoes[0])[0][0]
    cuts = np.array([0])
    for _ in range(2):
        pattern = np.mean([scaled[cut : cut + period] for cut in cuts], axis=0)
        scores = likeness(pattern)[: len(values) - period]
        cuts = signal.find_peaks(scores, height=scores.max() / 2, distance=2 * period / 3)[0]
    return np.split(values, cuts)[1:-1]
