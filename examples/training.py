"""The options and the training loop that the experiments share."""

import argparse
import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

# A model's inputs and then its targets, each with a row for an example.
Examples = Sequence[Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]

BATCH = 32


def options(description: str | None, epochs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="a small trial, in seconds")
    return parser


def rows(examples: Examples, chosen: Tensor | slice) -> Examples:
    return [part[chosen] for part in examples]


@torch.no_grad()
def predict(model: torch.nn.Module, examples: Examples) -> Tensor:
    prediction: Tensor = model(*examples[:-1])
    return prediction


def fit(model: torch.nn.Module, examples: Examples, loss: Loss, epochs: int) -> None:
    """Trains on seven eighths of the examples, and keeps the epoch that does best on the rest."""
    order = torch.randperm(len(examples[0]), generator=torch.Generator().manual_seed(0))
    held_out, training = rows(examples, order[: len(order) // 8]), order[len(order) // 8 :]
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    steps = epochs * len(training.split(BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)

    least, best = torch.inf, copy.deepcopy(model.state_dict())
    for _ in range(epochs):
        for batch in training[torch.randperm(len(training))].split(BATCH):
            *inputs, targets = rows(examples, batch)
            optimiser.zero_grad()
            torch.autograd.backward(loss(model(*inputs), targets))
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        error = loss(predict(model, held_out), held_out[-1]).item()
        if error < least:
            least, best = error, copy.deepcopy(model.state_dict())
    model.load_state_dict(best)


def size(model: torch.nn.Module) -> int:
    return sum(weights.numel() for weights in model.parameters())
