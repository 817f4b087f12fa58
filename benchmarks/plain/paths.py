"""Developments and augmentations as a user would write them, and the peer for signatures."""

from typing import Any

import numpy as np
import torch  # Loads the C++ runtime that it needs, before pysiglib loads an older one.

# isort: split
import pysiglib
import pysiglib.torch_api
from scipy.linalg import expm
from torch import Tensor

__all__ = ["pysiglib"]

torch.set_num_threads(1)


def exponentials(paths: Tensor, generators: Tensor) -> Tensor:
    """(step, batch, channels, m, m)"""
    steps = paths.diff(dim=1).to(generators.dtype)
    exponentials: Tensor = torch.linalg.matrix_exp(
        torch.einsum("btd,cdij->tbcij", steps, generators).contiguous()
    )
    return exponentials


def develop(paths: Tensor, generators: Tensor) -> Tensor:
    factors = exponentials(paths, generators)
    while len(factors) > 1:
        paired = len(factors) // 2 * 2
        factors = torch.cat([factors[0:paired:2] @ factors[1:paired:2], factors[paired:]])
    return factors[0]


def states(paths: Tensor, generators: Tensor) -> Tensor:
    factors = exponentials(paths, generators)
    found = [torch.eye(factors.shape[-1], dtype=factors.dtype).expand_as(factors[0])]
    for factor in factors:
        found.append(found[-1] @ factor)
    return torch.stack(found, 1)


def windows(paths: Tensor, generators: Tensor, first: Any, last: Any) -> Tensor:
    """For rotations only, whose inverse is their transpose."""
    z = states(paths, generators)
    return z[:, first].mT @ z[:, last]


def develop_log_ode(paths: Tensor, generators: Tensor, window: int) -> Tensor:
    """At depth 2. `window` must divide the number of steps."""
    dimension = paths.shape[-1]
    windows = paths.unfold(1, window + 1, window).mT.contiguous()
    coefficients = pysiglib.torch_api.log_sig(windows, 2, method=2)
    first, second = (generators[:, indices] for indices in np.triu_indices(dimension, 1))
    brackets = torch.cat([generators, first @ second - second @ first], 1)
    return develop(torch.nn.functional.pad(coefficients.cumsum(1), (0, 0, 1, 0)), brackets)


def scan_exponentials(elements: Tensor, inputs: Tensor) -> Tensor:
    factors, terms = torch.linalg.matrix_exp(elements).unbind(1), inputs[..., None].unbind(1)
    states = [terms[0]]
    for factor, term in zip(factors[1:], terms[1:], strict=True):
        states.append(factor @ states[-1] + term)
    return torch.stack(states, 1)[..., 0]


def compute_window_signatures(paths: Tensor, depth: int, bounds: list[Any]) -> Tensor:
    """Each (first, last) of `bounds` has the sample indices of windows of about equal width."""
    batches = [
        paths[:, np.minimum(first[:, None] + np.arange(max(last - first) + 1), last[:, None])]
        for first, last in bounds
    ]
    return torch.cat([pysiglib.torch_api.sig(batch, depth) for batch in batches], 1)


def compute_prefix_signatures(paths: Tensor, depth: int) -> Tensor:
    peer = pysiglib.torch_api
    steps = peer.sig(paths.transpose(0, 1).unfold(0, 2, 1).mT.contiguous(), depth)
    prefixes = [torch.zeros_like(steps[0])]
    for step in steps:
        prefixes.append(peer.sig_combine(prefixes[-1], step.clone(), paths.shape[-1], depth))
    return torch.stack(prefixes, 1)


def stream(path: Any, generators: Any) -> Any:
    by_coordinate = np.moveaxis(generators, 1, -1).copy()
    z, previous = np.eye(generators.shape[-1]), path[0]
    for sample in path[1:]:
        z, previous = z @ expm(by_coordinate @ (sample - previous)), sample
    return z


def skew(matrices: Any) -> Any:
    return (matrices - matrices.swapaxes(-1, -2)) / 2


def with_time_and_origin(paths: Tensor) -> Tensor:
    times = torch.linspace(0, 1, paths.shape[1], dtype=paths.dtype).expand(paths.shape[:2])
    return torch.nn.functional.pad(torch.cat([times[..., None], paths], -1), (0, 0, 1, 0))


def characteristic_distance(a: Tensor, b: Tensor, generators: Tensor) -> Tensor:
    first, second = (torch.view_as_real(develop(paths, generators)) for paths in (a, b))
    variance = first.var(0).sum() / len(a) + second.var(0).sum() / len(b)
    return ((first.mean(0) - second.mean(0)).square().sum() - variance) / len(generators)


def running_sum(paths: Any) -> Any:
    sums = np.zeros_like(paths)
    areas = (paths[:, 1:] + paths[:, :-1]) * (0.5 / (paths.shape[1] - 1))
    np.cumsum(areas, axis=1, out=sums[:, 1:])
    return sums


def in_our_order(augmented: Any) -> Any:
    """pysiglib's columns are (lag, lead, time), and Kinema's (time, lead, lag)."""
    d = augmented.shape[-1] // 2
    return augmented[..., [2 * d, *range(d, 2 * d), *range(d)]]
