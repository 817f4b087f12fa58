"""State tracking: one LinearCDE layer learns the word problem of the group A5.

A sequence is random even permutations of five things, and the label of each step is their product
so far. Training sequences have at most 40 steps, and test sequences up to 100,000.
"""

import argparse
import itertools
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from kinema.torch import LinearCDE

ORDER = 60
CHANNELS, BLOCK_SIZE = 24, 3
# Sequence length, batch size and optimiser steps of each stage.
CURRICULUM = ((2, 256, 1500), (4, 128, 500), (10, 64, 500), (40, 32, 4000))
LEARNING_RATE, BASELINE_LEARNING_RATE, FINAL_LEARNING_RATE = 0.03, 0.003, 1e-6
LASSO_WEIGHT = 0.01
SCORED_STEPS = 40


def make_product_table() -> np.ndarray:
    """table[a, b] is the index of permutation b followed by permutation a."""
    elements = [
        permutation
        for permutation in itertools.permutations(range(5))
        if sum(a > b for a, b in itertools.combinations(permutation, 2)) % 2 == 0
    ]
    return np.array([[elements.index(tuple(a[i] for i in b)) for b in elements] for a in elements])


PRODUCTS = make_product_table()


def draw_words(rng: np.random.Generator, batch: int, length: int) -> tuple[Tensor, Tensor]:
    """One-hot letters of unit RMS (batch, length, 60), and each prefix's product."""
    letters = rng.integers(ORDER, size=(length, batch))
    labels = np.array(list(itertools.accumulate(letters, lambda word, x: PRODUCTS[x, word])))
    return ORDER**0.5 * torch.eye(ORDER)[letters.T], torch.from_numpy(labels.T)


class LSTMLayer(nn.LSTM):
    def forward(self, inputs: Tensor) -> Tensor:  # type: ignore[override]
        states: Tensor = super().forward(inputs)[0]
        return states


def make_layer(name: str) -> nn.Module:
    hidden_size = CHANNELS * BLOCK_SIZE
    if name == "kinema":
        return LinearCDE(ORDER, hidden_size, BLOCK_SIZE, "so", bias=False, input_term=False)
    if name == "lstm":
        return LSTMLayer(ORDER, hidden_size, batch_first=True)
    from slices.slices import SLiCE

    layer: nn.Module = SLiCE(ORDER, hidden_size, False, BLOCK_SIZE, path_mode="increments")
    return layer


def train(layer: nn.Module, readout: nn.Linear, rng: np.random.Generator) -> None:
    # The baselines learn nothing with the lasso and these rates, so they train without them.
    is_baseline = not isinstance(layer, LinearCDE)
    parameters = [*layer.parameters(), *readout.parameters()]
    optimiser = torch.optim.Adam(parameters, fused=True)
    for length, batch, step_count in CURRICULUM:
        rate = BASELINE_LEARNING_RATE if is_baseline else LEARNING_RATE * 2 / length
        # Only the last stage anneals: the rotations' errors add up over a long sequence.
        is_last = length == CURRICULUM[-1][0]
        for lr in np.geomspace(rate, FINAL_LEARNING_RATE if is_last else rate, step_count):
            inputs, labels = draw_words(rng, batch, length)
            logits = readout(layer(inputs))
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
            if not is_baseline:
                # The group lasso removes the channels that do not track the product.
                weights = readout.weight.view(ORDER, CHANNELS, BLOCK_SIZE)
                loss = loss + LASSO_WEIGHT * weights.norm(dim=(0, 2)).sum()
            optimiser.param_groups[0]["lr"] = lr
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            if is_baseline:
                nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()


@torch.no_grad()
def score(model: Callable[[Tensor], Tensor], rng: np.random.Generator, length: int) -> float:
    """The accuracy on the last steps of new sequences."""
    hits = []
    for _ in range(4):
        inputs, labels = draw_words(rng, 4, length)
        hits.append(model(inputs).argmax(-1) == labels[:, -SCORED_STEPS:])
    return torch.cat(hits).float().mean().item()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", choices=("kinema", "lstm", "slices"), default="kinema")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--lengths", type=int, nargs="+", default=(4, 40, 1000, 100_000))
options = parser.parse_args()

torch.set_num_threads(1)
torch.manual_seed(options.seed)
rng = np.random.default_rng(options.seed)
layer, readout = make_layer(options.model), nn.Linear(CHANNELS * BLOCK_SIZE, ORDER)
start = time.process_time()
train(layer, readout, rng)
print(f"trained in {time.process_time() - start:.0f} s")
results = {
    length: score(lambda inputs: readout(layer(inputs)[:, -SCORED_STEPS:]), rng, length)
    for length in options.lengths
}
for length, accuracy in results.items():
    print(f"length {length}: {accuracy:.1%}")
