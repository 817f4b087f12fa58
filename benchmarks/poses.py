"""Draws the figures of docs/poses.md and prints its tables. Needs KINEMA_DATA and matplotlib."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import kinema

DATA = Path(os.environ["KINEMA_DATA"]) / "demos"
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def held_out(
    demos: Sequence[kinema.Trajectory], rotation_of: Callable[[Any], Rotation], **options: Any
) -> str:
    """RMS degrees from each left-out demonstration, before and after via-points, and coverage."""
    squares, covered = [], []
    for index, demo in enumerate(demos):
        model = kinema.ProMP.fit([*demos[:index], *demos[index + 1 :]], **options)
        model = model.with_duration(demo.times[-1])
        rows = 0, len(demo.times) // 2, -1
        met = model.condition_on(kinema.ViaPoint(demo.times[row], demo.values[row]) for row in rows)
        truth = rotation_of(demo.values).inv()
        misses = [(truth * rotation_of(each.mean(demo.times))).magnitude() for each in (model, met)]
        squares.append(np.mean(np.square(misses), axis=1))
        inside = abs(demo.values - met.mean(demo.times)) <= 1.96 * met.std(demo.times)
        covered.append(inside[:, 3:].mean())
    before, after = np.degrees(np.sqrt(np.mean(squares, axis=0)))
    return f"{before:.1f}° | {after:.1f}° | {np.mean(covered):.0%}"


def draw(axis: Any, demos: Sequence[kinema.Trajectory], model: kinema.ProMP, column: int) -> None:
    color, shares = f"C{column - 3}", np.linspace(0, 1, 200)
    mean, std = (moment(shares * model.duration)[:, column] for moment in (model.mean, model.std))
    for demo in demos:
        axis.plot(demo.times / demo.times[-1], demo.values[:, column], ".", c=color, ms=0.8)
    axis.fill_between(shares, mean - 1.96 * std, mean + 1.96 * std, color=color, alpha=0.15, lw=0)
    axis.plot(shares, mean, color=color, label=model.names[column])


def show_quaternions() -> None:
    figure, axes = plt.subplots(3, 3, figsize=(10, 7), sharex=True, layout="constrained")
    names = ["x", "y", "z", "qw", "qx", "qy", "qz"]
    for axis, task in zip(axes.flat, sorted(DATA.glob("robotasks9/*.npy")), strict=True):
        times = np.linspace(0, 1, 200)
        demos = [kinema.Trajectory(times, demo[::5], names) for demo in np.load(task)]
        scores = held_out(demos, lambda values: Rotation.from_quat(values[:, [4, 5, 6, 3]]))
        print(f"| {task.stem} | {scores} |")
        model = kinema.ProMP.fit(demos)
        for column in range(3, 7):
            draw(axis, demos, model, column)
        axis.set_title(task.stem)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center")
    figure.supxlabel("share of the motion")
    figure.savefig(IMAGES / "poses_quaternions.png", dpi=80)


def show_angles() -> None:
    paths = sorted(DATA.glob("xarm-pouring/*.csv"))
    demos = [kinema.read(path, columns=["x", "y", "z", "roll", "pitch", "yaw"]) for path in paths]
    figure, axes = plt.subplots(2, 3, figsize=(10, 5), sharex=True, layout="constrained")
    for row, (title, plain) in zip(
        axes, (("default", []), ("as plain numbers", ["*"])), strict=True
    ):
        scores = held_out(
            demos, lambda values: Rotation.from_euler("xyz", values[:, 3:], True), plain=plain
        )
        print(f"| {title} | {scores.rsplit(' | ', 1)[0]} |")
        model = kinema.ProMP.fit(demos, plain=plain)
        for column, axis in enumerate(row, 3):
            draw(axis, demos, model, column)
            axis.set_title(f"{model.names[column]} (degrees), {title}")
    figure.supxlabel("share of the motion")
    figure.savefig(IMAGES / "poses_angles.png", dpi=80)

    poses = []
    for demo in demos:
        quaternions = Rotation.from_euler("xyz", demo.values[:, 3:], True).as_quat()
        poses.append(kinema.Trajectory(demo.times, np.c_[demo.values[:, :3], quaternions]))
    scores = held_out(poses, lambda values: Rotation.from_quat(values[:, 3:]))
    print(f"| converted to quaternions | {scores.rsplit(' | ', 1)[0]} |")


if __name__ == "__main__":
    show_quaternions()
    show_angles()
