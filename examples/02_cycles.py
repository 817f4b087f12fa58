"""Cut a rhythmic recording into cycles, learn one, and draw both.

Usage: python examples/02_cycles.py PICTURE [RECORDING [COLUMN]]

Without a recording, a simulated one is used. COLUMN counts from 0 and picks what is drawn.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import kinema


def simulate() -> kinema.Trajectory:
    """Strokes of about 1.2 s, whose pace and size wander."""
    times = np.arange(0, 20, 0.01)
    angle = 2 * np.pi * times / 1.2 + 0.8 * np.sin(0.7 * times)
    size = 1 + 0.1 * np.sin(1.9 * times)
    return kinema.Trajectory(times, size * np.sin(angle) + 0.4 * np.cos(2 * angle))


def draw(recording: kinema.Trajectory, column: int, picture: str) -> None:
    found = kinema.find_cycles(recording)
    model = kinema.ProMP.fit(recording, cyclic=True)

    figure, axes = plt.subplot_mosaic("aaa;bcc", figsize=(9, 4.5), layout="constrained")
    axes["a"].plot(recording.times, recording.values[:, column], color="0.75", linewidth=1)
    for index, cycle in enumerate(found.cycles):
        values = cycle.values[:, column]
        axes["a"].plot(cycle.times, values, color=f"C{index % 2}", linewidth=1)
        phases = (cycle.times - cycle.times[0]) / cycle.duration
        axes["b"].plot(phases, values, color="C0", alpha=0.3, linewidth=1)
    times = np.linspace(0, 3 * model.duration, 600)
    mean, band = model.mean(times)[:, column], 1.96 * model.std(times)[:, column]
    axes["c"].fill_between(times, mean - band, mean + band, alpha=0.25)
    axes["c"].plot(times, mean)
    axes["c"].sharey(axes["b"])

    axes["a"].set(title=f"{len(found.cycles)} cycles of {found.period:.3g} s", xlabel="seconds")
    axes["b"].set(title="the cycles", xlabel="phase")
    axes["c"].set(title="the model over three cycles, with its 95% band", xlabel="seconds")
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    source = kinema.read(sys.argv[2]) if len(sys.argv) > 2 else simulate()
    draw(source, int(sys.argv[3]) if len(sys.argv) > 3 else 0, sys.argv[1])
