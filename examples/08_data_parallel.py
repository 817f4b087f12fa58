"""The layer under DistributedDataParallel: two processes give the gradients of one.

Each process takes half of a batch of simulated paths. They talk through gloo, on loopback.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, distributed, nn
from torch.multiprocessing.spawn import spawn
from torch.nn.parallel import DistributedDataParallel

import kinema
from kinema.torch import Development

PROCESSES = 2


def make_problem() -> tuple[nn.Module, Tensor, Tensor]:
    torch.manual_seed(0)
    model = nn.Sequential(Development(3, 6, channels=2), nn.Flatten(), nn.Linear(2 * 6 * 6, 4))
    return model, torch.randn(32, 50, 3).cumsum(1) / 10, torch.randint(4, (32,))


def gradients(model: nn.Module, paths: Tensor, labels: Tensor) -> list[Tensor]:
    nn.functional.cross_entropy(model(paths), labels).backward()
    return [weight.grad for weight in model.parameters() if weight.grad is not None]


def work(rank: int, folder: Path) -> None:
    # The layer keeps to PyTorch's thread limit, so this shares the cores among the processes.
    torch.set_num_threads(max(1, kinema.num_threads() // PROCESSES))
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    store = (folder / "store").as_uri()
    distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=PROCESSES)

    model, paths, labels = make_problem()
    share = slice(rank, None, PROCESSES)
    result = gradients(DistributedDataParallel(model), paths[share], labels[share])
    torch.save((result, torch.get_num_threads()), folder / f"{rank}.pt")
    distributed.barrier()
    distributed.destroy_process_group()


def run_processes() -> list[tuple[list[Tensor], int]]:
    """Each process's gradients, and its number of threads."""
    with TemporaryDirectory() as folder:
        spawn(work, (Path(folder),), nprocs=PROCESSES)
        return [torch.load(Path(folder, f"{rank}.pt")) for rank in range(PROCESSES)]


if __name__ == "__main__":
    alone = gradients(*make_problem())
    for rank, (shared, threads) in enumerate(run_processes()):
        gap = max(float((a - b).abs().max()) for a, b in zip(shared, alone, strict=True))
        print(f"process {rank} (threads: {threads}): gradients within {gap:.1e} of one process")
