"""Sliding, dyadic and prefix windows, through NumPy and PyTorch, and the exponential map."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from plain import paths as plain
from plain.paths import pysiglib

import kinema
import kinema.torch
from cases import Case, Draw
from cases.layers import both_passes, leaf
from cases.paths import MATRIX_EXP, agree, development_inputs, drawn_paths


def make_function_cases(
    name: str,
    arguments: dict[str, Any],
    shape: str,
    compute_expected: Callable[..., torch.Tensor],
    peer: str,
) -> Iterator[Case]:
    """The function `name` in both interfaces. `compute_expected` takes its arrays, as tensors."""
    arrays = {key: value for key, value in arguments.items() if isinstance(value, np.ndarray)}
    options = {key: value for key, value in arguments.items() if key not in arrays}
    leaves, title = list(map(leaf, arrays.values())), name + ", sequence" * ("sequence" in options)
    shape = ", ".join([*(f"{key}={value}" for key, value in options.items()), shape])
    forward, theirs = (
        partial(getattr(kinema, name), **arguments),
        partial(compute_expected, *leaves),
    )
    yield Case(title, shape, forward, torch.no_grad()(theirs), peer, check=agree)
    cotangents = np.cos(forward())

    def compute_gradient() -> Any:
        forward()  # Autograd cannot skip the forward pass.
        gradient = getattr(kinema, f"{name}_backward")(cotangents=cotangents, **arguments)
        return gradient[0] if isinstance(gradient, tuple) else gradient

    def compute_peer_gradient() -> Any:
        return torch.autograd.grad(theirs(), leaves, torch.from_numpy(cotangents))[0]

    calls = compute_gradient, compute_peer_gradient
    yield Case(f"{title}, with gradient", shape, *calls, peer, check=agree)
    ours = partial(getattr(kinema.torch, name), *leaves, **options)
    yield from both_passes(title, shape, leaves, ours, theirs, peer)


def draw_windows(draw: Draw, length: int, depth_name: str) -> Iterator[tuple[str, Any, list[Any]]]:
    """A function's suffix and options, and the first and last samples of its windows, by width."""
    width, stride = draw.size((3, 8), (10, 40)), draw.size((1, 3), (1, 5))
    starts = np.arange(0, length - width + 1, stride)
    yield "sliding", {"width": width, "stride": stride}, [(starts, starts + width - 1)]
    depth = draw.size((2, 3), (3, 6))
    cuts = [(length - 1) * np.arange(2**level + 1) // 2**level for level in range(depth)]
    yield "dyadic", {depth_name: depth}, [(cut[:-1], cut[1:]) for cut in cuts]


def make_development_cases(draw: Draw) -> Iterator[Case]:
    paths, generators, _, shape = development_inputs(draw, "so")
    for suffix, options, bounds in draw_windows(draw, paths.shape[1], "depth"):
        first, last = np.hstack(bounds)
        arguments = {"paths": paths, "generators": generators, "group": "so", **options}
        theirs = partial(plain.windows, first=first, last=last)
        yield from make_function_cases(f"develop_{suffix}", arguments, shape, theirs, MATRIX_EXP)


def make_signature_cases(draw: Draw) -> Iterator[Case]:
    dimension, depth = draw.size((2, 3), (3, 5)), draw.size((2, 3), (3, 4))
    batch, length = draw.size((1, 4), (8, 32)), draw.size((10, 50), (100, 200))
    paths, shape = drawn_paths(draw, batch, length, dimension)
    pysiglib.prepare_log_sig(dimension, depth, method=2, device="cpu")
    case = partial(make_function_cases, shape=shape, peer="pysiglib")

    def compute_logarithm(compute_signatures: Any, samples: torch.Tensor) -> Any:
        signatures = compute_signatures(samples)
        return pysiglib.torch_api.sig_to_log_sig(signatures, dimension, depth, method=2)

    variants = [("", {"sequence": True}, partial(plain.compute_prefix_signatures, depth=depth))]
    for suffix, options, bounds in draw_windows(draw, length, "window_depth"):
        theirs = partial(plain.compute_window_signatures, depth=depth, bounds=bounds)
        variants.append((f"_{suffix}", options, theirs))
    for suffix, options, theirs in variants:
        arguments = {"paths": paths, "depth": depth, **options}
        yield from case(f"signature{suffix}", arguments, compute_expected=theirs)
        logarithm = partial(compute_logarithm, theirs)
        yield from case(f"log_signature{suffix}", arguments, compute_expected=logarithm)

    logarithms = kinema.log_signature(paths, depth)
    yield from case(
        "exponentiate_log_signature",
        {"log_signatures": logarithms, "dimension": dimension, "depth": depth},
        compute_expected=lambda x: pysiglib.torch_api.logsig_to_sig(x, dimension, depth, method=2),
    )


def cases(draw: Draw) -> Iterator[Case]:
    yield from make_development_cases(draw)
    yield from make_signature_cases(draw)
