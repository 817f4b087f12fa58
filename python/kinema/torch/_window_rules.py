"""`Windows` as the last three arguments of an operator, and in plain PyTorch operations."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kinema._kinema import Windows
from kinema.torch._arguments import check_lengths, check_paths

Rule = tuple[str, int, int]
"""The kind of windows, their width or their dyadic depth, and their stride."""

RULE_SCHEMA = "str kind, int size, int stride"
PREFIXES: Rule = ("prefixes", 1, 1)


def _make_windows(kind: str, size: int, stride: int) -> Windows:
    if kind == "sliding":
        return Windows.sliding(size, stride)
    return Windows.dyadic(size) if kind == "dyadic" else Windows.prefixes()


def bind_rule(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with a rule's three values in place of its last argument, a `Windows`."""
    return lambda *arguments: function(*arguments[:-3], _make_windows(*arguments[-3:]))


def count_windows(length: int, kind: str, size: int, stride: int) -> int:
    """`Windows.count`, for a `length` that may be symbolic."""
    windows = _make_windows(kind, size, stride)
    if isinstance(length, int) or kind == "dyadic":
        return windows.count(int(length))
    return (length - size) // stride + 1


def map_windows(
    transform: Callable[[Tensor], Tensor],
    paths: Tensor,
    lengths: Tensor | None,
    kind: str,
    size: int,
    stride: int,
) -> Tensor:
    """Applies `transform` to copies (..., window, time, d) of the sliding or dyadic windows.

    A window that is shorter than the others repeats its last sample, which no transform depends on.
    """
    check_paths(paths)
    length, device = paths.shape[-2], paths.device
    if not torch.compiler.is_compiling():
        count_windows(length, kind, size, stride)  # Checks the rule.
    if lengths is None:
        lengths = torch.full(paths.shape[:-2], length, device=device)
    else:
        check_lengths(paths, lengths)
    steps = lengths.to(device, torch.int64)[..., None, None] - 1

    def transform_ranges(first: Tensor, last: Tensor, width: int) -> Tensor:
        indices = torch.minimum(first + torch.arange(width, device=device), last)
        samples = paths.take_along_dim(indices.flatten(-2)[..., None], -2)
        return transform(samples.unflatten(-2, indices.shape[-2:]))

    if kind == "sliding":
        starts = torch.arange(0, length - size + 1, stride, device=device)
        return transform_ranges(starts[:, None], steps, size)
    levels = []
    for parts in (2**level for level in range(size)):
        boundaries = steps * torch.arange(parts + 1, device=device)[:, None] // parts
        width = (length + parts - 2) // parts + 1
        levels.append(transform_ranges(boundaries[..., :-1, :], boundaries[..., 1:, :], width))
    return torch.cat(levels, paths.ndim - 2)
