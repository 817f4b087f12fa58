"""Prints how well left-out real demonstrations are predicted, and draws one of them.

One demonstration is left out and the rest are fitted. The model is conditioned on the left-out
one's first, middle and last positions, and predicts all of it. Error is the RMS distance over a
task's folds, divided by that of the plain mean of the fitted demonstrations. Coverage is the share
of values within 1.96 standard deviations. Both are averaged over the tasks of a set. With three
demonstrations, those fitted are the three that follow the left-out one.

The second table scores the band without via-points, at 200 even phases. The CRPS ratio is the
model's continuous ranked probability score over that of the fitted demonstrations' pointwise mean
and standard deviation, floored at 0.2% of the range and times sqrt(1 + 1/N). The band ratio is the
largest ratio of the model's standard deviation to theirs, floored at 0.5% of the range. Motions are
compared at equal fractions of their durations: the left-out one is not aligned on any event.

The third table adds the second half of each task to a model of the first half. It gives the largest
distance from the mean of one fit to all, in that fit's standard deviations.

movement-primitives is slow. It gets 20 bases, up to 30 iterations of EM and at most 200 evenly
chosen samples of each demonstration, and is judged on all samples. Its band has no observation
noise of its own, so the variance of its residuals is added, and given to its via-points too, which
helps it on most sets. Its predictions are cached in the user's cache folder. It and maximum
likelihood are not run on 66 dimensions, where each works with 1,320 x 1,320 matrices.
KINEMA_DATA names the folder of recordings.
"""

import argparse
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The peer's small matrices are slower on more.

import numpy as np
import pandas as pd
from scipy.stats import norm

import kinema
from kinema import Trajectory

PEER_BASES, PEER_ITERATIONS, PEER_SAMPLES = 20, 30, 200
MOST_DENSE_DIMENSIONS = 20
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "kinema-benchmarks")

Task = list[Trajectory]
# From the demonstrations to fit and the left-out one: its predicted mean and standard deviation.
Method = Callable[[Task, Trajectory], Any]


def read_so101_tasks(directory: Path) -> dict[str, Task]:
    """The episodes in groups of ten."""
    episodes = [
        Trajectory(frame.timestamp.to_numpy(float), np.stack(frame.action))
        for frame in map(pd.read_parquet, sorted(directory.glob("data/*/*.parquet")))
    ]
    return {str(first): episodes[first : first + 10] for first in range(0, len(episodes) - 9, 10)}


def read_sets(folder: Path) -> dict[str, dict[str, Task]]:
    read = kinema.read_demonstrations
    return {
        "robotasks9": {
            file.stem: [Trajectory(None, demo[::5, :3]) for demo in np.load(file)]
            for file in sorted((folder / "robotasks9").glob("*.npy"))
        },
        "icub-reaching": {
            motion.name: read(sorted(motion.glob("*.log")), columns="2-4", time=1)
            for motion in sorted((folder / "icub-reaching").iterdir())
        },
        "xarm-pouring": {"pouring": read(folder / "xarm-pouring", columns="joint*")},
        "whole-body": {"box": read(folder / "whole-body")},
        "so101": read_so101_tasks(folder.parent / "lerobot" / "so101-pick-place"),
    }


def phases_of(demo: Trajectory) -> Any:
    return (demo.times - demo.times[0]) / demo.duration


def known_rows(demo: Trajectory) -> list[int]:
    return [0, len(demo) // 2, len(demo) - 1]


def predict(shown: Task, unseen: Trajectory, **options: Any) -> Any:
    model = kinema.ProMP.fit(shown, **options)
    times = phases_of(unseen) * model.duration
    model = model.condition_on(
        kinema.ViaPoint(times[row], unseen.values[row]) for row in known_rows(unseen)
    )
    return model.mean(times), model.std(times)


def run_peer(shown: Task, unseen: Trajectory) -> Any:
    from movement_primitives.promp import ProMP as PeerProMP  # Only this method needs it.

    picks = [np.linspace(0, len(d) - 1, min(len(d), PEER_SAMPLES)).astype(int) for d in shown]
    peer = PeerProMP(unseen.dimension, PEER_BASES)
    thinned = [(phases_of(d)[rows], d.values[rows]) for d, rows in zip(shown, picks, strict=True)]
    peer.imitate(*zip(*thinned, strict=True), n_iter=PEER_ITERATIONS)
    residuals = [y - peer.trajectory_from_weights(t, peer.weights(t, y)) for t, y in thinned]
    noise = np.mean(np.concatenate(residuals) ** 2, axis=0)
    phases = phases_of(unseen)
    for row in known_rows(unseen):
        peer = peer.condition_position(unseen.values[row], np.diag(noise), t=phases[row])
    # Its memory grows with the square of the times, and it takes the last one for the end.
    pieces = np.array_split(phases, 1 + len(phases) // 100)
    variances = [peer.var_trajectory(np.append(piece, 1.0))[:-1] for piece in pieces]
    return peer.mean_trajectory(phases), np.sqrt(np.concatenate(variances) + noise)


def predict_by_peer(shown: Task, unseen: Trajectory) -> Any:
    settings = (version("movement-primitives"), PEER_BASES, PEER_ITERATIONS, PEER_SAMPLES)
    key = hashlib.sha256(repr(settings).encode())
    for demo in [*shown, unseen]:
        key.update(demo.times.tobytes() + demo.values.tobytes())
    file = CACHE / f"{key.hexdigest()}.npy"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(file, run_peer(shown, unseen))
    return np.load(file)


METHODS: dict[str, Method] = {
    "Kinema": predict,
    "maximum likelihood": partial(predict, maximum_likelihood=True),
    "movement-primitives": predict_by_peer,
}


def folds(task: Task, count: int | None) -> Iterator[tuple[Task, Trajectory]]:
    for index, unseen in enumerate(task):
        yield (task[index + 1 :] + task[:index])[:count], unseen


def resample_task(shown: Task, phases: Any) -> Any:
    resampled = [[np.interp(phases, phases_of(d), column) for column in d.values.T] for d in shown]
    return np.transpose(resampled, (0, 2, 1))


def plain_mean(shown: Task, phases: Any) -> Any:
    return resample_task(shown, phases).mean(axis=0)


def compute_crps(errors: Any, std: Any) -> float:
    """The mean score of Gaussian forecasts."""
    z = errors / std
    return float(np.mean(std * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)))


def score_band(task: Task, count: int | None) -> tuple[float, float]:
    """The CRPS ratio over the folds, and their largest band ratio."""
    phases = np.linspace(0, 1, 200)
    scores, baseline_scores, band_ratios = [], [], []
    for shown, unseen in folds(task, count):
        model = kinema.ProMP.fit(shown).with_duration(1)
        values, expected = resample_task(shown, phases), resample_task([unseen], phases)[0]
        spread, ranges = values.std(axis=0, ddof=1), np.maximum(np.ptp(values, axis=(0, 1)), 1e-6)
        baseline_std = np.maximum(spread, 0.002 * ranges) * np.sqrt(1 + 1 / len(shown))
        scores.append(compute_crps(expected - model.mean(phases), model.std(phases)))
        baseline_scores.append(compute_crps(expected - values.mean(axis=0), baseline_std))
        band_ratios.append(np.max(model.std(phases) / np.maximum(spread, 0.005 * ranges)))
    return sum(scores) / sum(baseline_scores), max(band_ratios)


def score_continuation(task: Task) -> float:
    split = len(task) // 2
    model = kinema.ProMP.fit(task[:split]).add_demonstrations(task[split:]).with_duration(1)
    refit, phases = kinema.ProMP.fit(task).with_duration(1), np.linspace(0, 1, 200)
    return float(np.max(np.abs(model.mean(phases) - refit.mean(phases)) / refit.std(phases)))


def score(method: Method, task: Task, count: int | None) -> tuple[float, float]:
    errors, plain_errors, coverages = [], [], []
    for shown, unseen in folds(task, count):
        mean, std = method(shown, unseen)
        errors.append(np.mean((mean - unseen.values) ** 2))
        plain_errors.append(np.mean((plain_mean(shown, phases_of(unseen)) - unseen.values) ** 2))
        coverages.append(np.mean(np.abs(mean - unseen.values) <= 1.96 * std))
    return np.sqrt(np.sum(errors) / np.sum(plain_errors)), float(np.mean(coverages))


def cell(name: str, tasks: list[Task], count: int | None) -> str:
    if name != "Kinema" and tasks[0][0].dimension > MOST_DENSE_DIMENSIONS:
        return "not run"
    try:
        error, coverage = np.mean([score(METHODS[name], task, count) for task in tasks], axis=0)
    except kinema.Error as refusal:
        print(f"{name}: {refusal}", file=sys.stderr)
        return "a fold is refused"
    return f"{error:.2f}, {coverage:.1%}"


def draw(tasks: dict[str, Task], path: Path) -> None:
    """The fold with Kinema's median error, so that the picture is a typical one."""
    import matplotlib.pyplot as plt

    def relative_error(fold: tuple[str, Task, Trajectory]) -> Any:
        _, shown, unseen = fold
        guesses = predict(shown, unseen)[0], plain_mean(shown, phases_of(unseen))
        return np.divide(*(np.linalg.norm(guess - unseen.values) for guess in guesses))

    every = [(name, *fold) for name, task in tasks.items() for fold in folds(task, None)]
    task, shown, unseen = sorted(every, key=relative_error)[len(every) // 2]
    phases, rows = phases_of(unseen), known_rows(unseen)
    figure, grid = plt.subplots(3, 2, figsize=(8, 5), sharex=True, sharey="row", layout="tight")
    for axes, name in zip(grid.T, ("Kinema", "movement-primitives"), strict=True):
        means, stds = METHODS[name](shown, unseen)
        for axis, truth, mean, std in zip(axes, unseen.values.T, means.T, stds.T, strict=True):
            axis.fill_between(phases, mean - 1.96 * std, mean + 1.96 * std, alpha=0.3, label="95%")
            axis.plot(phases, mean, label="predicted")
            axis.plot(phases, truth, "k--", linewidth=1, label="left out")
            axis.plot(phases[rows], truth[rows], "ko", markersize=4, label="via-points")
        axes[0].set_title(name)
        axes[-1].set_xlabel("phase")
    for axis, label in zip(grid[:, 0], "xyz", strict=True):
        axis.set_ylabel(label)
    grid[0, 0].legend(fontsize=7, ncols=2, frameon=False)
    credit = "Auddy, Hollenstein, Saveriano, Rodríguez-Sánchez and Piater"
    figure.supxlabel(f"Franka task '{task}'. Data: {credit}", fontsize=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--picture", type=Path, help="where to draw a left-out demonstration")
    options = parser.parse_args()
    if "KINEMA_DATA" not in os.environ:
        parser.error("set KINEMA_DATA to the folder of recordings")
    sets = read_sets(Path(os.environ["KINEMA_DATA"], "demos"))
    if options.picture:
        draw(sets["robotasks9"], options.picture)
    print("Each cell is error, coverage.\n")
    print(f"| recordings | fitted | {' | '.join(options.methods)} |")
    print("|---" * (2 + len(options.methods)) + "|")
    for count in (None, 3):
        for name, tasks in sets.items():
            cells = [cell(method, list(tasks.values()), count) for method in options.methods]
            print(f"| {name} | {count or 'all others'} | {' | '.join(cells)} |", flush=True)
    print("\n| recordings | CRPS ratio | band ratio |\n|---|---|---|")
    for name, tasks in sets.items():
        scores = np.array([score_band(task, None) for task in tasks.values()])
        print(f"| {name} | {scores[:, 0].mean():.3f} | {scores[:, 1].max():.1f} |", flush=True)
    print("\n| recordings | tasks | distance after adding demonstrations |\n|---|---|---|")
    for name, tasks in sets.items():
        print(f"| {name} | {len(tasks)} | {max(map(score_continuation, tasks.values())):.3f} |")


if __name__ == "__main__":
    main()
