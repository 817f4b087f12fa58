"""Accuracy and time of the classifier with its defaults, beside published results and aeon.

KINEMA_DATA names the directory of recordings. Arguments choose what runs: accuracy and speed for
the UEA sets, ucr_accuracy and ucr_speed for the univariate ones.
"""

import csv
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

THREADS = os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np  # noqa: E402

import kinema  # noqa: E402
from kinema.sklearn import DevelopmentClassifier  # noqa: E402

SETS = [
    "BasicMotions",
    "Epilepsy",
    "Handwriting",
    "Libras",
    "RacketSports",
    "JapaneseVowels",
    "CharacterTrajectories",
]

# Mean test accuracy in % on the first six of SETS, from aeon-toolkit/multiverse.
PUBLISHED_MEANS = {"LITETime-MV": 90.6, "RDST": 90.1, "HIVE-COTE 2": 89.7}
UCR_PEERS = ["MiniRocket", "MR-Hydra", "HIVE-COTE 2"]  # Columns of ucr/accuracy.csv.
SEED_COUNT = int(os.environ.get("SEED_COUNT", "1"))  # Of the default mode.

Split = tuple[Any, Any]  # The series and their labels.
Dataset = tuple[str, Split, Split]  # The name, the training split and the test split.


def read_uea_sets() -> Iterator[Dataset]:
    """The series keep their lengths, which are unequal in the last two sets."""
    for name in SETS:
        directory = Path(os.environ["KINEMA_DATA"]) / "labelled" / name
        training, test = (
            kinema.read_labelled(directory / f"{name}_{part}.ts") for part in ("TRAIN", "TEST")
        )
        yield name, training, test


def read_ucr_sets() -> Iterator[Dataset]:
    for path in sorted(Path(os.environ["KINEMA_DATA"]).glob("ucr/*.npz")):
        with np.load(path) as arrays:
            training, test = (
                (arrays[f"x_{part}"][..., None], arrays[f"y_{part}"]) for part in ("train", "test")
            )
        yield path.stem, training, test


def print_row(name: str, cells: Any, template: str = "{:.1f}") -> None:
    print(f"| {name} |", " | ".join(template.format(cell) for cell in cells), "|", flush=True)


def print_header(columns: list[str]) -> None:
    print_row("data set", columns, "{}")
    print("|---" * (len(columns) + 1) + "|")


def measure_accuracy(mode: str, training: Split, test: Split) -> float:
    seeds = range(SEED_COUNT if mode == "random" else 1)
    models = (DevelopmentClassifier(mode, random_state=seed) for seed in seeds)
    return 100 * float(np.mean([model.fit(*training).score(*test) for model in models]))


def report_uea_accuracy() -> None:
    modes = ["random", "signature", "trained"]
    print_header(modes)
    rows = []
    for name, training, test in read_uea_sets():
        rows.append([measure_accuracy(mode, training, test) for mode in modes])
        print_row(name, rows[-1])
    print_row("mean of the first six", np.mean(rows[:6], 0), "{:.2f}")
    print("Published means of those six:", PUBLISHED_MEANS)


def report_ucr_accuracy() -> None:
    with (Path(os.environ["KINEMA_DATA"]) / "ucr/accuracy.csv").open() as file:
        published = {row["set"]: row for row in csv.DictReader(file)}
    print_header(["Kinema", *UCR_PEERS])
    rows = []
    for name, training, test in read_ucr_sets():
        peer_results = [100 * float(published[name][peer]) for peer in UCR_PEERS]
        rows.append([measure_accuracy("random", training, test), *peer_results])
        print_row(name, rows[-1])
    print_row(f"mean of {len(rows)}", np.mean(rows, 0), "{:.2f}")


def convert_for_aeon(series: Any, length: int) -> Any:
    """(series, dimension, time). The peers need equal lengths, and this is not timed."""
    return np.array(
        [
            [np.interp(np.linspace(0, 1, length), np.linspace(0, 1, len(x)), c) for c in x.T]
            for x in series
        ]
    )


def time_fit_and_predict(model: Any, series: Any, labels: Any, new_series: Any) -> float:
    start = time.perf_counter()
    model.fit(series, labels).predict(new_series)
    return time.perf_counter() - start


def report_speed(datasets: Iterator[Dataset]) -> None:
    from aeon.classification import convolution_based

    peers = (convolution_based.MiniRocketClassifier, convolution_based.MultiRocketHydraClassifier)
    print_header(["Kinema", "MiniRocket", "MultiRocket + Hydra"])
    total = np.zeros(3)
    for index, (name, (series, labels), (new_series, _)) in enumerate(datasets):
        length = round(np.mean([len(x) for x in series]))
        equal, new_equal = convert_for_aeon(series, length), convert_for_aeon(new_series, length)
        runs = [(DevelopmentClassifier(random_state=0), series, new_series)]
        runs += [(peer(n_jobs=int(THREADS), random_state=0), equal, new_equal) for peer in peers]
        seconds = []
        for model, old, new in runs:
            if index == 0:
                time_fit_and_predict(model, old, labels, new)  # The peers compile on first use.
            seconds.append(time_fit_and_predict(model, old, labels, new))
        total += seconds
        print_row(name, seconds, "{:.2f} s")
    print_row("all", [f"{value:.2f} s ({value / total[0]:.1f}x)" for value in total], "{}")


SECTIONS = {
    "accuracy": report_uea_accuracy,
    "ucr_accuracy": report_ucr_accuracy,
    "speed": lambda: report_speed(read_uea_sets()),
    "ucr_speed": lambda: report_speed(read_ucr_sets()),
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
