"""Prints how well `kinema.group` finds known skills. KINEMA_DATA names the recordings."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import kinema

# The motions of each true group.
Heap = list[list[Any]]


def span(values: Iterable[int]) -> str:
    distinct = sorted(set(values))
    return f"{distinct[0]} to {distinct[-1]}" if distinct[1:] else str(distinct[0])


def print_row(name: str, heaps: list[Heap]) -> None:
    truths = [np.repeat(range(len(heap)), [len(own) for own in heap]) for heap in heaps]
    found = [kinema.group([motion for own in heap for motion in own]) for heap in heaps]
    index = np.mean(list(map(adjusted_rand_score, truths, found)))
    counts = span(int(groups.max()) + 1 for groups in found)
    print(f"| {name} | {len(truths[0])} | {len(heaps[0])} | {counts} | {index:.2f} |")


def draws(heap: Heap, groups: int, count: int, most: int) -> list[Heap]:
    random = np.random.default_rng(0)
    chosen = [random.choice(len(heap), groups, replace=False) for _ in range(count)]
    return [[heap[group][:most] for group in some] for some in chosen]


def main() -> None:
    data = Path(os.environ["KINEMA_DATA"])
    poses = [list(np.load(file)) for file in sorted((data / "demos/robotasks9").glob("*.npy"))]
    positions = [[pose[:, :3] for pose in task] for task in poses]
    reaches = [
        kinema.read_demonstrations(sorted(skill.glob("*.log")), columns="2-4", time=1)
        for skill in sorted((data / "demos/icub-reaching").iterdir())
    ]
    velocities, labels = kinema.read_labelled(
        data / "labelled/CharacterTrajectories/CharacterTrajectories_TRAIN.ts"
    )
    letters = [
        [velocities[index][:, :2].cumsum(axis=0) for index in np.flatnonzero(labels == label)]
        for label in np.unique(labels)
    ]
    print("| heap | motions | true groups | found | adjusted Rand index |\n|---|---|---|---|---|")
    print_row("nine Franka tasks, positions or poses", [positions, poses])
    print_row("three of those tasks, 16 draws", draws(poses, 3, 16, 9))
    print_row("each task alone", [[task] for task in poses])
    print_row("iCub reaching, positions", [reaches])
    print_row("pen positions: each letter alone", [[letter[:20]] for letter in letters])
    print_row("four letters, 50 draws", draws(letters, 4, 50, 10))
    print_row("all letters", [[letter[:10] for letter in letters]])
    print_row("all letters", [letters])


if __name__ == "__main__":
    main()
