"""`kinema.torch`: each function and layer, forward alone and with its gradient."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from plain import paths as plain
from plain.paths import pysiglib
from slices.slices import SLiCE
from torch import Tensor

import kinema
import kinema.torch
from cases import Case, Draw
from cases.paths import (
    MATRIX_EXP,
    agree,
    development_inputs,
    draw_scan_inputs,
    drawn_paths,
    signature_inputs,
)

Forward = Callable[[], Tensor]


def leaf(array: Any) -> Tensor:
    return torch.from_numpy(array).requires_grad_()


def both_passes(
    operation: str,
    shape: str,
    leaves: Sequence[Tensor],
    ours: Forward,
    theirs: Forward,
    peer: str,
    in_our_order: Callable[[Tensor], Tensor] = lambda result: result,
    is_comparable: bool = True,
) -> Iterator[Case]:
    """The gradients of all the leaves are timed, and the first is checked."""
    with torch.no_grad():
        weights = ours().cos()
        their_weights = theirs().cos()

    def forward(call: Forward) -> Forward:
        return torch.no_grad()(call)

    def gradient(call: Forward, cotangent: Tensor) -> Forward:
        return lambda: torch.autograd.grad(call(), leaves, cotangent, allow_unused=True)[0]

    def same_values(mine: Tensor, peers: Tensor) -> None:
        agree(mine, in_our_order(peers))

    checks = (same_values, agree) if is_comparable else (None, None)
    yield Case(operation, shape, forward(ours), forward(theirs), peer, "PyTorch", checks[0])
    gradients = gradient(ours, weights), gradient(theirs, their_weights)
    yield Case(f"{operation}, with gradient", shape, *gradients, peer, "PyTorch", checks[1])


def development_cases(draw: Draw) -> Iterator[Case]:
    arrays = development_inputs(draw, "so u su sp se hyperbolic sl gl")
    paths, generators, group, shape = leaf(arrays[0]), leaf(arrays[1]), *arrays[2:]
    yield from both_passes(
        "develop",
        shape,
        [paths, generators],
        lambda: kinema.torch.develop(paths, generators, group),
        lambda: plain.develop(paths, generators),
        MATRIX_EXP,
    )


def make_transform_cases(draw: Draw) -> Iterator[Case]:
    """Each `torch.func` transform of one loss of the generators and a batch of paths."""
    samples, matrices, _, shape = development_inputs(draw, "so")
    paths, generators = torch.from_numpy(samples[:8]), torch.from_numpy(matrices)
    shape = shape.replace(f", {len(samples)} x", f", {len(paths)} x")
    grad, jvp, vmap = torch.func.grad, torch.func.jvp, torch.func.vmap

    def compute_loss(develop: Any, weights: Tensor, batch: Tensor) -> Any:
        return develop(batch, plain.skew(weights))[..., 0, :].sum()

    def compute_penalty(loss: Any, weights: Tensor) -> Any:
        return grad(loss)(weights, paths).square().sum()

    transforms: dict[str, Callable[[Any], Any]] = {
        "per-sample gradients": lambda loss: vmap(grad(loss), (None, 0))(
            generators, paths[:, None]
        ),
        "forward mode": lambda loss: jvp(partial(loss, batch=paths), (generators,), (generators,))[
            1
        ],
        "second derivative": lambda loss: grad(partial(compute_penalty, loss))(generators),
    }
    develops = partial(kinema.torch.develop, group="so"), plain.develop
    for name, transform in transforms.items():
        ours, theirs = (partial(transform, partial(compute_loss, each)) for each in develops)
        yield Case(f"develop, {name}", shape, ours, theirs, MATRIX_EXP, "PyTorch", agree)


def make_log_ode_cases(draw: Draw) -> Iterator[Case]:
    window, dimension = draw.size((3, 6), (10, 50)), draw.size((2, 3), (3, 5))
    length, size = 1 + window * draw.size((4, 10), (30, 80)), draw.size((2, 5), (6, 12))
    samples, shape = drawn_paths(draw, draw.size((1, 4), (8, 32)), length, dimension)
    paths = leaf(samples)
    generators = leaf(kinema.random_generators(dimension, size, "so").astype(samples.dtype))
    pysiglib.prepare_log_sig(dimension, 2, method=2, device="cpu")
    yield from both_passes(
        "develop, log-ODE",
        f"window {window}, so({size}), {shape}",
        [paths, generators],
        # As the peer does, it approximates at every drawn angle. The check of them is timed.
        lambda: kinema.torch.develop(paths, generators, "so", window=window, max_angle=100),
        lambda: plain.develop_log_ode(paths, generators, window),
        f"{MATRIX_EXP}, pysiglib",
    )


def make_recurrent_cases(draw: Draw) -> Iterator[Case]:
    *arrays, shape = draw_scan_inputs(draw)
    leaves = list(map(leaf, arrays))
    ours = partial(kinema.torch.scan_exponentials, *leaves)
    theirs = partial(plain.scan_exponentials, *leaves)
    yield from both_passes("scan_exponentials", shape, leaves, ours, theirs, MATRIX_EXP)

    batch, length, block_count, block_size = arrays[1].shape
    input_size, hidden_size = draw.size((2, 6), (8, 32)), 2 * block_count * block_size
    inputs = leaf(draw.random.normal(0, 0.3, (batch, length, input_size)).astype("f"))
    layer = kinema.torch.LinearCDE(input_size, hidden_size, block_size)
    options = {"path_mode": "increments", "transition_mode": "matrix_exp"}
    peer = SLiCE(input_size, hidden_size, True, block_size, **options)
    leaves = [inputs, *layer.parameters(), *peer.parameters()]
    shape = f"{batch} x {length} x {input_size}, {2 * block_count} x so({block_size})"
    calls = partial(layer, inputs), partial(peer, inputs)
    yield from both_passes("LinearCDE", shape, leaves, *calls, "torch-slices", is_comparable=False)
    row, state = inputs.detach()[:, :1], torch.ones(batch, hidden_size)
    steps = map(torch.no_grad(), (partial(layer.step, row[:, 0], state), partial(peer, row)))
    yield Case("LinearCDE.step", shape, next(steps), next(steps), "torch-slices", "PyTorch")


def layer_cases(draw: Draw) -> Iterator[Case]:
    samples, generators, _, shape = development_inputs(draw, "so")
    paths = torch.from_numpy(samples)
    channels, dimension, size, _ = generators.shape
    layer = kinema.torch.Development(dimension, size, "so", channels, True, dtype=paths.dtype)
    yield from both_passes(
        "Development, sequence",
        shape,
        [layer.weight],
        lambda: layer(paths),
        lambda: plain.states(paths, plain.skew(layer.weight)),
        MATRIX_EXP,
    )


def distance_cases(draw: Draw) -> Iterator[Case]:
    dimension = draw.size((1, 3), (2, 6))
    samples, shape = drawn_paths(
        draw, draw.size((2, 6), (16, 32)), draw.size((5, 20), (30, 60)), dimension
    )
    a, b = leaf(samples), torch.from_numpy(2 * samples[::-1])
    loss = kinema.torch.CharacteristicDistance(dimension, dtype=a.dtype)
    generators = loss.development.generators
    yield from both_passes(
        "CharacteristicDistance",
        shape,
        [a],
        lambda: loss(a, b),
        lambda: plain.characteristic_distance(
            plain.with_time_and_origin(a), plain.with_time_and_origin(b), generators
        ),
        MATRIX_EXP,
    )
    without_time = generators[:, 1:].contiguous()
    yield from both_passes(
        "characteristic_distance",
        shape,
        [a],
        lambda: kinema.torch.characteristic_distance(a, b, without_time),
        lambda: plain.characteristic_distance(a, b, without_time),
        MATRIX_EXP,
    )


def signature_cases(draw: Draw) -> Iterator[Case]:
    samples, depth, shape = signature_inputs(draw)
    paths, dimension, peer = leaf(samples), samples.shape[-1], pysiglib.torch_api
    pysiglib.prepare_log_sig(dimension, depth, method=2, device="cpu")
    yield from both_passes(
        "signature",
        shape,
        [paths],
        lambda: kinema.torch.signature(paths, depth),
        lambda: peer.sig(paths, depth),
        "pysiglib",
    )
    yield from both_passes(
        "log_signature",
        shape,
        [paths],
        lambda: kinema.torch.log_signature(paths, depth),
        lambda: peer.log_sig(paths, depth, method=2),
        "pysiglib",
    )
    signatures = kinema.signature(samples, depth)
    factors = leaf(signatures), leaf(signatures[::-1].copy())
    yield from both_passes(
        "chen_product",
        shape,
        factors,
        lambda: kinema.torch.chen_product(*factors, dimension, depth),
        lambda: peer.sig_combine(*factors, dimension, depth),
        "pysiglib",
    )
    yield from both_passes(
        "augment, lead-lag and time",
        shape.partition(", ")[2],
        [paths],
        lambda: kinema.torch.augment(paths, lead_lag=True, time=True),
        lambda: peer.transform_path(paths, lead_lag=True, time_aug=True),
        "pysiglib",
        plain.in_our_order,
    )


def cases(draw: Draw) -> Iterator[Case]:
    for family in (
        development_cases,
        make_transform_cases,
        make_log_ode_cases,
        make_recurrent_cases,
        layer_cases,
        distance_cases,
        signature_cases,
    ):
        yield from family(draw)
