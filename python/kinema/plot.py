"""Draws on matplotlib axes. It needs the `plot` extra of `kinema-motion`.

Each function draws on `axes`, or on a new figure without them, and returns the axes. Names and
labels are drawn as they are, and never read as mathematics.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kinema.dmp import DMP
from kinema.errors import InvalidInput
from kinema.promp import ProMP
from kinema.trajectory import Motions, Times, Trajectory, describe_dimensions, unpack_motions

try:
    import matplotlib.pyplot as plt
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("kinema.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["confusion_matrix", "model", "trajectories"]

Dimensions = Iterable[int | str] | int | str | None


def _create_panels(
    axes: Any, dimensions: Dimensions, count: int, names: Sequence[str]
) -> list[tuple[Any, int]]:
    """Titled axes, each with the column that it is to show."""
    if dimensions is None:
        dimensions = range(count)
    if isinstance(dimensions, str) or not isinstance(dimensions, Iterable):
        dimensions = [dimensions]
    keys: list[Any] = list(dimensions)
    if not keys or any(key not in names and key not in range(count) for key in keys):
        known = describe_dimensions(count, names)
        raise InvalidInput(f"dimensions must be among the {known}, and are {keys}")
    if axes is None:
        width = min(len(keys), 3 if len(keys) <= 12 else 6)
        height = math.ceil(len(keys) / width)
        figure = plt.figure(figsize=(3.2 * width, 2.4 * height), layout="constrained")
        axes = [figure.add_subplot(height, width, index + 1) for index in range(len(keys))]
    axes = list(np.ravel(axes))
    if len(axes) < len(keys):
        raise InvalidInput(f"{len(keys)} dimensions need as many axes, and there are {len(axes)}")
    panels = []
    for panel, key in zip(axes, keys, strict=False):
        column = names.index(key) if key in names else int(key)
        panel.set_title(names[column] if names else f"x{column}", parse_math=False)
        panel.set_xlabel("time (s)")
        panels.append((panel, column))
    return panels


def model(
    primitive: ProMP | DMP,
    axes: Any = None,
    *,
    dimensions: Dimensions = None,
    samples: int = 0,
    seed: int = 0,
    **style: Any,
) -> list[Any]:
    """A primitive's motion against time, with its events and a ProMP's 95% band.

    Args:
        primitive: A ProMP or a DMP.
        axes: One for each dimension drawn.
        dimensions: Their names or numbers; all by default.
        samples: How many of a ProMP's random motions to add.
        seed: Of the samples.
        style: For the mean's line, as `Axes.plot` takes it.
    """
    if not isinstance(primitive, ProMP | DMP):
        raise InvalidInput(f"a ProMP or a DMP is needed, not {type(primitive).__name__}")
    times = np.linspace(0, primitive.duration, 300)
    if isinstance(primitive, ProMP):
        mean, margin = primitive.mean(times), 1.96 * primitive.std(times)
        drawn = list(primitive.sample(times, samples, seed)) if samples else []
    elif samples:
        raise InvalidInput("samples need a ProMP, and this model is a DMP")
    else:
        mean, margin, drawn = primitive.rollout(times), None, []
    panels = _create_panels(axes, dimensions, primitive.dimension, primitive.names)
    for panel, column in panels:
        (line,) = panel.plot(times, mean[:, column], **{"zorder": 3, **style})
        if margin is not None:
            edges = (mean - margin)[:, column], (mean + margin)[:, column]
            panel.fill_between(times, *edges, color=line.get_color(), alpha=0.2, linewidth=0)
        for event in primitive.events:
            panel.axvline(event.time, color=line.get_color(), linestyle=":", linewidth=0.8)
        for sample in drawn:
            panel.plot(times, sample[:, column], color=line.get_color(), linewidth=0.6)
    return [panel for panel, _ in panels]


def trajectories(
    motions: Motions,
    axes: Any = None,
    *,
    times: Times = None,
    dimensions: Dimensions = None,
    duration: float | None = None,
    **style: Any,
) -> list[Any]:
    """Motions against the time from their starts.

    Args:
        motions: A Trajectory, or several motions as `ProMP.fit` takes them.
        axes: One for each dimension drawn.
        times: Seconds: one array for all motions, or one for each.
        dimensions: Their names or numbers; all by default.
        duration: Stretch each motion to so many seconds, to lay it over a model.
        style: For the lines, as `Axes.plot` takes it.
    """
    series = [Trajectory(*parts[:3]) for parts in unpack_motions(motions, times, "motions")]
    if len({(motion.dimension, *motion.names) for motion in series}) != 1:
        raise InvalidInput("there must be one motion or more, all with the same columns")
    panels = _create_panels(axes, dimensions, series[0].dimension, series[0].names)
    for motion in series:
        elapsed = motion.times - motion.times[0]
        if duration is not None and motion.duration > 0:
            elapsed = elapsed * (duration / motion.duration)
        for panel, column in panels:
            observed = ~np.isnan(motion.values[:, column])
            panel.plot(elapsed[observed], motion.values[observed, column], **style)
    return [panel for panel, _ in panels]


def confusion_matrix(truth: Iterable[object], answers: Iterable[object], axes: Any = None) -> Any:
    """How often each true label (a row) got each answer (a column). Labels are compared as text."""
    rows, columns = [str(label) for label in truth], [str(label) for label in answers]
    if not rows or len(rows) != len(columns):
        raise InvalidInput(f"there are {len(rows)} true labels and {len(columns)} answers")
    classes, codes = np.unique(rows + columns, return_inverse=True)
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (codes[: len(rows)], codes[len(rows) :]), 1)
    if axes is None:
        axes = plt.figure(layout="constrained").add_subplot()
    axes.imshow(counts, cmap="Blues", vmin=0)
    axes.set_xticks(range(len(classes)), classes, rotation=90, parse_math=False)
    axes.set_yticks(range(len(classes)), classes, parse_math=False)
    axes.set(xlabel="answer", ylabel="true label")
    for row, column in np.argwhere(counts):
        count = counts[row, column]
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    return axes
