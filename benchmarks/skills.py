"""Prints how well a skill library recognises and completes real motions, and how fast.

The library is given bare values, so neither the clock nor the number of samples tells it anything.
The completion error is the RMS distance to the true rest, at equal shares of both. It is given as a
share of the motion's extent, as the median over all motions, whether recognised rightly or not. The
plain mean is that of the same skill from the same progress on. KINEMA_DATA names the recordings.
"""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import kinema
from kinema import SkillLibrary, Trajectory

STAGES = (0.25, 0.5, 0.75, 1.0)
EVIDENCE: tuple[Any, ...] = ("developments", "likelihood", "both")
REST_SAMPLES = 50

# A library, and motions that it has not seen with their labels.
Trial = tuple[SkillLibrary, list[tuple[Any, str]]]


def pen_trial(folder: Path) -> Trial:
    """The first ten training examples of each letter, against the whole test file."""

    def positions(part: str) -> tuple[list[Any], Any]:
        series, labels = kinema.read_labelled(folder / f"CharacterTrajectories_{part}.ts")
        return [velocities[:, :2].cumsum(axis=0) for velocities in series], labels

    series, labels = positions("TRAIN")
    first = np.concatenate([np.flatnonzero(labels == label)[:10] for label in np.unique(labels)])
    library = SkillLibrary.fit([series[index] for index in first], labels[first])
    return library, list(zip(*positions("TEST"), strict=True))


def icub_trials(folder: Path, folds: int = 4) -> Iterator[Trial]:
    motions = [
        (demo.values, skill.name)
        for skill in sorted(folder.iterdir())
        for demo in kinema.read_demonstrations(sorted(skill.glob("*.log")), columns="2-4", time=1)
    ]
    for fold in range(folds):
        kept = [motion for index, motion in enumerate(motions) if index % folds != fold]
        demos, labels = zip(*kept, strict=True)
        yield SkillLibrary.fit(demos, labels), motions[fold::folds]


def measure(library: SkillLibrary, motion: Any, label: str, stage: float) -> dict[str, float]:
    seen = round(stage * len(motion))
    done = library.complete(motion[:seen], samples=REST_SAMPLES)
    row = {
        f"right, by {evidence}": library.recognise(motion[:seen], evidence=evidence).skill == label
        for evidence in EVIDENCE
    } | {
        "mean probability given": done.probabilities.max(),
        "taken for none of these": not done.known,
        "median error of progress": abs(done.progress - stage),
    }
    if stage == 1:
        return row
    rest = Trajectory(None, motion[seen - 1 :])
    shares = np.linspace(0, 1, REST_SAMPLES)
    truth = np.column_stack([np.interp(shares, rest.times, column) for column in rest.values.T])
    skill = library[done.skill]
    plain = skill.mean(np.linspace(done.progress, 1, REST_SAMPLES) * skill.duration)
    unit = np.linalg.norm(np.ptp(motion, axis=0)) * np.sqrt(REST_SAMPLES)
    return row | {
        "median error of the completion": np.linalg.norm(done.rest.values - truth) / unit,
        "median error of the plain mean": np.linalg.norm(plain - truth) / unit,
        "within 1.96 std": np.mean(abs(done.rest.values - truth) < 1.96 * done.std),
    }


def print_table(title: str, trials: Iterable[Trial]) -> None:
    cases = [(library, *motion) for library, motions in trials for motion in motions]
    stages = [[measure(*case, stage) for case in cases] for stage in STAGES]
    print(f"\n| {title}, % | a quarter | half | three quarters | all |\n|---|---|---|---|---|")
    for key in stages[0][0]:
        average: Any = np.median if key.startswith("median") else np.mean
        cells = [
            f"{100 * average([row[key] for row in rows]):.1f}" if key in rows[0] else ""
            for rows in stages
        ]
        print(f"| {key} | {' | '.join(cells)} |")


def print_update_time(library: SkillLibrary, motion: Any) -> None:
    tracker = library.tracker()
    seconds = []
    for sample in np.resize(motion, (5000, library.dimension)):
        start = time.perf_counter()
        tracker.update(sample)
        seconds.append(time.perf_counter() - start)
    early, late = 1e3 * np.median(seconds[:100]), 1e3 * np.median(seconds[-100:])
    print(f"\nAn update for {len(library)} skills: {early:.2f} ms at first, {late:.2f} ms at 5000")


def main() -> None:
    data = Path(os.environ["KINEMA_DATA"])
    pen = pen_trial(data / "labelled" / "CharacterTrajectories")
    print_table("pen", [pen])
    print_table("iCub", icub_trials(data / "demos" / "icub-reaching"))
    print_update_time(pen[0], pen[1][0][0])


if __name__ == "__main__":
    main()
