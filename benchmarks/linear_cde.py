"""Times LinearCDE's forward and backward pass beside torch-slices and a GRU, and finds its memory.

python benchmarks/linear_cde.py [cpu|cuda]
"""

import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import torch
from timing import best_time, shown

from kinema.torch import LinearCDE, use_cuda_kernels

# Batch, steps, input size, hidden size and block sizes.
CASES = {"cpu": (16, 500, 32, 128, (2, 3, 4, 6, 8)), "cuda": (32, 1000, 64, 256, (4,))}


def time_pass(layer: Callable[..., torch.Tensor], inputs: torch.Tensor) -> float:
    weights = torch.randn_like(layer(inputs))

    def run_pass() -> None:
        layer(inputs).backward(weights)
        if inputs.is_cuda:
            torch.cuda.synchronize()

    return best_time(run_pass, budget=0.5, at_least=2)


def compare_times(device: str) -> None:
    from slices.slices import SLiCE

    batch, length, input_size, nominal_size, block_sizes = CASES[device]
    inputs = torch.randn(batch, length, input_size, device=device, requires_grad=True)
    print("| block | Kinema | torch-slices, `matrix_exp` | torch-slices, Euler | GRU |")
    print("|---|---|---|---|---|")
    for block_size in block_sizes:
        hidden_size = nominal_size // block_size * block_size
        make_peer = partial(
            SLiCE, input_size, hidden_size, True, block_size, path_mode="increments"
        )
        gru = torch.nn.GRU(input_size, hidden_size, batch_first=True, device=device)
        layers = (
            LinearCDE(input_size, hidden_size, block_size, device=device),
            make_peer(transition_mode="matrix_exp").to(device),
            make_peer(transition_mode="euler").to(device),
            partial(lambda module, x: module(x)[0], gru),
        )
        ours, *others = (time_pass(layer, inputs) for layer in layers)
        cells = (f"{shown(seconds)} ({seconds / ours:.1f}x)" for seconds in others)
        print(f"| {block_size} | {shown(ours)} |", " | ".join(cells), "|", flush=True)


def print_memory(block_size: int) -> None:
    """The growth of this process's peak memory in one pass, over the size of the states."""
    layer, inputs = LinearCDE(32, 128, block_size), torch.randn(16, 4000, 32, requires_grad=True)
    layer(inputs[:1, :2].detach()).sum().backward()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    states = layer(inputs)
    states.backward(torch.ones_like(states))
    growth = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    print(f"block {block_size}: peak memory {growth / states.nbytes:.1f} times the states")


if __name__ == "__main__":
    torch.set_num_threads(1)
    argument = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    if argument.isdigit():
        print_memory(int(argument))
    else:
        # A child inherits its parent's peak memory, so these run while that is still low.
        for size in (4, 32) if argument == "cpu" else ():
            subprocess.run([sys.executable, __file__, str(size)], check=True)
        use_cuda_kernels(argument == "cuda")
        compare_times(argument)
