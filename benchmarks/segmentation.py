"""Accuracy and speed of `kinema.segment` on shuffled concatenations of labelled series.

KINEMA_DATA names the directory of recordings. With the argument `training`, a quarter of each
training file is held out and concatenated in place of the test file, as for choosing the defaults.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np

import kinema

SAMPLE_RATES = {"BasicMotions": 10, "Epilepsy": 16}  # Hz
SHUFFLE_COUNT = 3


def read_split(name: str, split: str) -> tuple[Any, Any]:
    path = Path(os.environ["KINEMA_DATA"]) / "labelled" / name / f"{name}_{split}.ts"
    series, labels = kinema.read_labelled(path)
    return np.stack(series), np.array(labels)


def insert_pauses(clips: Any, labels: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """After each clip, one to two clip lengths of simulated rest or white noise."""
    mean, deviation = clips.mean((0, 1)), clips.std((0, 1))
    parts, expected = [], []
    for clip, label in zip(clips, labels, strict=True):
        noise = deviation * rng.normal(size=(rng.integers(len(clip), 2 * len(clip)), len(mean)))
        parts += [clip, clip[-1] + 1e-3 * noise if rng.random() < 0.5 else mean + noise]
        expected += [label] * len(clip) + ["none"] * len(noise)
    return np.concatenate(parts), np.array(expected)


def measure_shuffle(name: str, seed: int, uses_training_file: bool) -> list[float]:
    rng = np.random.default_rng(seed)
    training_clips, training_labels = read_split(name, "TRAIN")
    if uses_training_file:
        is_held_out = np.arange(len(training_labels)) % 4 == seed
        clips, labels = training_clips[is_held_out], training_labels[is_held_out]
        training_clips = training_clips[~is_held_out]
        training_labels = training_labels[~is_held_out]
    else:
        clips, labels = read_split(name, "TEST")
    order = rng.permutation(len(labels))
    clips, labels = clips[order], labels[order]
    # The first clip is cut, so that the boundaries do not lie on the window grid.
    offset = rng.integers(1, clips.shape[1] // 8)
    recording = np.concatenate(clips)[offset:]
    expected = np.repeat(labels, clips.shape[1])[offset:]

    model = kinema.train_classifier(training_clips, training_labels, seed=seed)
    start = time.process_time()
    predicted = kinema.segment(model, recording).labels
    speed = len(recording) / SAMPLE_RATES[name] / (time.process_time() - start)

    paused, paused_expected = insert_pauses(clips, labels, rng)
    paused_accuracy = np.mean(kinema.segment(model, paused).labels == paused_expected)

    rejected, retained = [], []
    for omitted in model.classes:
        is_kept = training_labels != omitted
        partial = kinema.train_classifier(training_clips[is_kept], training_labels[is_kept])
        partial_labels = kinema.segment(partial, recording).labels
        rejected.append(np.mean(partial_labels[expected == omitted] == "none"))
        retained.append(np.mean((partial_labels == expected)[expected != omitted]))
    fractions = np.mean(predicted == expected), paused_accuracy, *np.mean([rejected, retained], 1)
    return [*(100 * float(fraction) for fraction in fractions), speed]


def main() -> None:
    print(
        "| data set | concatenated | with pauses | omitted class is `none` | the other classes "
        "| times real time |\n|---|---|---|---|---|---|"
    )
    for name in SAMPLE_RATES:
        rows = [
            measure_shuffle(name, seed, "training" in sys.argv[1:]) for seed in range(SHUFFLE_COUNT)
        ]
        *percentages, speed = np.mean(rows, axis=0)
        print(f"| {name} |", *(f"{value:.1f}% |" for value in percentages), f"{speed:,.0f} |")


if __name__ == "__main__":
    main()
