"""Recognise handwritten characters when samples are missing, with four models.

    python examples/05_characters.py TRAIN.ts TEST.ts

Every model sees the same series: the samples that are left, with their times. Nothing is filled in.
"""

from collections.abc import Callable

import numpy as np
import torch
import training
from numpy.typing import NDArray
from torch import Tensor, nn

import kinema
from kinema.torch import Development, signature

HIDDEN, MATRIX, DEPTH = 40, 16, 4
Series = list[NDArray[np.float64]]


class DevelopmentAlone(nn.Module):
    def __init__(self, dimension: int, classes: int) -> None:
        super().__init__()
        self.development = Development(dimension, MATRIX, "so")
        self.head = nn.Linear(MATRIX**2, classes)

    def forward(self, paths: Tensor, lengths: Tensor) -> Tensor:
        scores: Tensor = self.head(self.development(paths / 2, lengths).flatten(1))
        return scores


class LstmDevelopment(nn.Module):
    """The LSTM's states are the path that is developed."""

    def __init__(self, dimension: int, classes: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(dimension, HIDDEN, batch_first=True)
        self.rest = DevelopmentAlone(HIDDEN, classes)

    def forward(self, paths: Tensor, lengths: Tensor) -> Tensor:
        scores: Tensor = self.rest(self.lstm(paths[:, : lengths.max()])[0], lengths)
        return scores


class LstmAlone(nn.Module):
    """It is twice as wide, to have about as many weights as `LstmDevelopment`."""

    def __init__(self, dimension: int, classes: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(dimension, 2 * HIDDEN, batch_first=True)
        self.head = nn.Linear(2 * HIDDEN, classes)

    def forward(self, paths: Tensor, lengths: Tensor) -> Tensor:
        states = self.lstm(paths[:, : lengths.max()])[0]
        scores: Tensor = self.head(states[torch.arange(len(paths)), lengths - 1])
        return scores


class Signature(nn.Module):
    def __init__(self, dimension: int, classes: int) -> None:
        super().__init__()
        self.head = nn.Linear(kinema.signature_size(dimension, DEPTH), classes)

    def forward(self, paths: Tensor, lengths: Tensor) -> Tensor:
        scores: Tensor = self.head(signature(paths, DEPTH, lengths))
        return scores


MODELS: dict[str, Callable[[int, int], nn.Module]] = {
    "development": DevelopmentAlone,
    "LSTM + development": LstmDevelopment,
    "LSTM": LstmAlone,
    "signature": Signature,
}


def timed(series: Series) -> Series:
    """Every second sample, which halves the LSTMs' work, after a column of times."""
    return [np.column_stack([np.arange(len(values)), values])[::2] for values in series]


def dropped(series: Series, share: float, random: np.random.Generator) -> Series:
    """Each series without that share of its rows, drawn at random."""
    return [
        np.delete(rows, random.choice(len(rows), int(share * len(rows)), replace=False), axis=0)
        for rows in series
    ]


def halved(series: Series) -> Series:
    return [rows[::2] for rows in series]


def examples(series: Series, classes: NDArray[np.intp], scale: NDArray[np.float64]) -> list[Tensor]:
    """Padded paths that start at the origin, their lengths and their classes."""
    paths = [torch.tensor(np.vstack([0 * scale, rows / scale])).float() for rows in series]
    lengths = torch.tensor([len(path) for path in paths])
    return [nn.utils.rnn.pad_sequence(paths, batch_first=True), lengths, torch.tensor(classes)]


def accuracy(model: nn.Module, test: training.Examples) -> float:
    return 100 * (training.predict(model, test).argmax(1) == test[-1]).float().mean().item()


def main() -> dict[str, dict[str, float]]:
    parser = training.options(__doc__, epochs=30)
    parser.add_argument("train")
    parser.add_argument("test")
    arguments = parser.parse_args()
    epochs = 20 if arguments.quick else arguments.epochs

    train, train_labels = kinema.read_labelled(arguments.train)
    test, test_labels = kinema.read_labelled(arguments.test)
    train, test = timed(train), timed(test)
    letters = sorted({*train_labels, *test_labels})
    train_classes, test_classes = (np.searchsorted(letters, x) for x in (train_labels, test_labels))
    scale = np.concatenate(train).std(axis=0)

    random = np.random.default_rng(arguments.seed)
    conditions = {
        f"{share:.0%} dropped": (dropped(train, share, random), dropped(test, share, random))
        for share in ((0, 0.5) if arguments.quick else (0, 0.3, 0.5, 0.7))
    }
    conditions["half the rate"] = halved(train), halved(test)

    table: dict[str, dict[str, float]] = {}
    for name, make in MODELS.items():
        row = table[name] = {}
        for condition, (seen, unseen) in conditions.items():
            torch.manual_seed(arguments.seed)
            model = make(len(scale), len(letters))
            training.fit(model, examples(seen, train_classes, scale), nn.CrossEntropyLoss(), epochs)
            row[condition] = accuracy(model, examples(unseen, test_classes, scale))
            if condition == "0% dropped":
                slower = examples(halved(test), test_classes, scale)
                row["half the rate in the test only"] = accuracy(model, slower)
        print(f"{name}, {training.size(model)} weights")
        for condition, percent in row.items():
            print(f"  {condition:32}{percent:5.1f}%", flush=True)
    return table


if __name__ == "__main__":
    results = main()
