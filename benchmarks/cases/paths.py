"""Developments, signatures and augmentations, through NumPy."""

import itertools
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from plain import paths as plain
from plain.paths import pysiglib

import kinema
from cases import Case, Draw, close

MATRIX_EXP = "PyTorch `matrix_exp`"
# The float32 peers are the less accurate side.
agree = close(2e-3)


def drawn_paths(draw: Draw, batch: int, length: int, dimension: int) -> tuple[Any, str]:
    """Paths in either precision, and their description."""
    dtype = draw.random.choice(["float32", "float64"])
    paths = draw.walks(batch, length, dimension).astype(dtype)
    return paths, f"{batch} x {length} x {dimension}, {dtype}"


def development_inputs(draw: Draw, groups: str) -> tuple[Any, Any, str, str]:
    """Paths, generators, one of the groups, and their description."""
    group = str(draw.random.choice(groups.split()))
    size, channels = draw.size((2, 5), (6, 14)), draw.size((1, 2), (1, 2))
    size += size % 2 if group == "sp" else 0
    dimension = draw.size((2, 4), (3, 10))
    paths, shape = drawn_paths(
        draw, draw.size((1, 4), (16, 40)), draw.size((10, 40), (80, 200)), dimension
    )
    generators = kinema.random_generators(dimension, size, group, channels, scale=0.5)
    dtype = np.result_type(paths, "F" if np.iscomplexobj(generators) else "f")
    return paths, generators.astype(dtype), group, f"{channels} x {group}({size}), {shape}"


def signature_inputs(draw: Draw) -> tuple[Any, int, str]:
    """Paths, a depth, and their description."""
    dimension = draw.size((2, 5), (2, 12))
    deepest = int(np.log(20_000 if draw.large else 300) / np.log(dimension))
    depth = draw.size((2, deepest), (2, min(deepest, 10)))
    paths, shape = drawn_paths(
        draw, draw.size((1, 4), (16, 128)), draw.size((5, 50), (50, 300)), dimension
    )
    return paths, depth, f"depth {depth}, {shape}"


def weights_like(draw: Draw, result: Any) -> Any:
    return draw.random.normal(size=result.shape).astype(result.dtype)


def development_cases(draw: Draw) -> Iterator[Case]:
    paths, generators, group, shape = development_inputs(draw, "so u su sp se hyperbolic sl gl")
    tensors = torch.from_numpy(paths), torch.from_numpy(generators)

    def develop() -> Any:
        return kinema.develop(paths, generators, group)

    yield Case("develop", shape, develop, lambda: plain.develop(*tensors), MATRIX_EXP, check=agree)
    yield Case(
        "develop, sequence",
        shape,
        lambda: kinema.develop(paths, generators, group, sequence=True),
        lambda: plain.states(*tensors),
        MATRIX_EXP,
        check=agree,
    )
    yield Case(
        "develop, increments",
        shape,
        partial(kinema.develop, np.diff(paths, axis=1), generators, group, increments=True),
        lambda: plain.develop(*tensors),
        MATRIX_EXP,
        check=agree,
    )
    weights = weights_like(draw, develop())
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    yield Case(
        "develop and develop_backward",
        shape,
        lambda: kinema.develop_backward(paths, generators, develop(), weights, group)[0],
        lambda: torch.autograd.grad(plain.develop(*leaves), leaves, torch.from_numpy(weights))[0],
        MATRIX_EXP,
        check=agree,
    )


def draw_scan_inputs(draw: Draw) -> tuple[Any, Any, str]:
    """Skew-symmetric elements and inputs in float32, and their description."""
    shape = draw.size((1, 4), (8, 16)), draw.size((10, 40), (100, 200))
    channels, size = draw.size((1, 3), (4, 8)), draw.size((2, 4), (3, 8))
    elements = plain.skew(draw.random.normal(0, 0.1, (*shape, channels, size, size)))
    inputs = draw.random.normal(size=elements.shape[:-1])
    return elements.astype("f"), inputs.astype("f"), " x ".join(map(str, elements.shape))


def make_scan_cases(draw: Draw) -> Iterator[Case]:
    elements, inputs, shape = draw_scan_inputs(draw)
    yield Case(
        "scan_exponentials",
        shape,
        partial(kinema.scan_exponentials, elements, inputs),
        partial(plain.scan_exponentials, torch.from_numpy(elements), torch.from_numpy(inputs)),
        MATRIX_EXP,
        check=agree,
    )


def generator_cases(draw: Draw) -> Iterator[Case]:
    channels, dimension = draw.size((1, 2), (4, 16)), draw.size((2, 4), (4, 12))
    size = draw.size((2, 6), (8, 32))
    shape = f"{channels} x so({size}), {dimension} dimensions"
    matrices = draw.random.normal(size=(channels, dimension, size, size))
    yield Case(
        "project_generators",
        shape,
        lambda: kinema.project_generators(matrices, "so"),
        lambda: plain.skew(matrices),
        check=close(),
    )
    yield Case(
        "random_generators",
        shape,
        lambda: kinema.random_generators(dimension, size, "so", channels),
        lambda: plain.skew(np.random.default_rng(0).normal(0, (2 / size) ** 0.5, matrices.shape)),
    )
    path, generators = draw.walks(1, 50, dimension)[0], plain.skew(matrices) / size**0.5

    def stream() -> Any:
        development = kinema.DevelopmentStream(generators, "so")
        for sample in path:
            development.push(sample)
        return development.state

    yield Case(
        "DevelopmentStream",
        f"{shape}, 50 samples",
        stream,
        lambda: plain.stream(path, generators),
        "SciPy `expm`",
        check=close(),
    )


def signature_cases(draw: Draw) -> Iterator[Case]:
    paths, depth, shape = signature_inputs(draw)
    dimension = paths.shape[-1]
    pysiglib.prepare_log_sig(dimension, depth, method=2, device="cpu")

    def case(operation: str, ours: Any, theirs: Any) -> Case:
        return Case(operation, shape, ours, theirs, "pysiglib", check=agree)

    yield case(
        "signature", lambda: kinema.signature(paths, depth), lambda: pysiglib.sig(paths, depth)
    )
    yield case(
        "log_signature",
        lambda: kinema.log_signature(paths, depth),
        lambda: pysiglib.log_sig(paths, depth, method=2),
    )
    # The peer is handed the signatures, which Kinema's backward passes work out for themselves.
    signatures = kinema.signature(paths, depth)
    weights = weights_like(draw, signatures)
    yield case(
        "signature_backward",
        lambda: kinema.signature_backward(paths, depth, weights),
        lambda: pysiglib.sig_backprop(paths, signatures, weights, depth),
    )
    log_weights = weights_like(draw, kinema.log_signature(paths, depth))

    def their_log_gradient() -> Any:
        inner = pysiglib.sig_to_log_sig_backprop(
            signatures, log_weights, dimension, depth, method=2
        )
        return pysiglib.sig_backprop(paths, signatures, inner, depth)

    yield case(
        "log_signature_backward",
        lambda: kinema.log_signature_backward(paths, depth, log_weights),
        their_log_gradient,
    )
    later = signatures[::-1].copy()
    yield case(
        "chen_product",
        lambda: kinema.chen_product(signatures, later, dimension, depth),
        lambda: pysiglib.sig_combine(signatures, later, dimension, depth),
    )


def extreme_signature_cases(draw: Draw) -> Iterator[Case]:
    """Where there is hardly any arithmetic, and the time goes to moving numbers."""
    paths, depth, _ = signature_inputs(draw)
    short = paths[:, : draw.size((2, 5), (2, 10))].copy()
    for name, given, top in (("short paths", short, depth), ("depth 1", paths, 1)):
        yield Case(
            f"signature, {name}",
            f"depth {top}, {' x '.join(map(str, given.shape))}, {given.dtype}",
            partial(kinema.signature, given, top),
            partial(pysiglib.sig, given, top),
            "pysiglib",
            check=agree,
        )


def word_cases(draw: Draw) -> Iterator[Case]:
    dimension, depth = draw.size((2, 3), (4, 6)), draw.size((2, 4), (5, 6))
    shape = f"depth {depth}, {dimension} dimensions"
    letters, lengths = range(dimension), range(1, depth + 1)

    def same(ours: Any, theirs: Any) -> None:
        assert ours == theirs

    def all_words() -> Any:
        levels = (itertools.product(letters, repeat=length) for length in lengths)
        return list(itertools.chain.from_iterable(levels))

    def their_lyndon_words() -> Any:
        # It keeps its lists, so a later call only copies one.
        module = sys.modules["pysiglib.words"]
        module._lyndon_words.cache_clear()
        module._lyndon_words_of_length.cache_clear()
        return pysiglib.lyndon_words(dimension, depth)

    yield Case(
        "signature_words",
        shape,
        lambda: kinema.signature_words(dimension, depth),
        all_words,
        "itertools",
        check=same,
    )
    yield Case(
        "lyndon_words",
        shape,
        lambda: kinema.lyndon_words(dimension, depth),
        their_lyndon_words,
        "pysiglib, first call",
        check=same,
    )


def augmentation_cases(draw: Draw) -> Iterator[Case]:
    paths, shape = drawn_paths(
        draw,
        draw.size((1, 4), (32, 128)),
        draw.size((10, 50), (100, 400)),
        draw.size((1, 4), (2, 10)),
    )
    yield Case(
        "augment, lead-lag and time",
        shape,
        lambda: kinema.augment(paths, lead_lag=True, time=True),
        lambda: pysiglib.transform_path(paths, lead_lag=True, time_aug=True),
        "pysiglib",
        check=lambda ours, theirs: agree(ours, plain.in_our_order(theirs)),
    )
    yield Case(
        "augment, running sum",
        shape,
        lambda: kinema.augment(paths, running_sum=True),
        lambda: plain.running_sum(paths),
        check=agree,
    )


def cases(draw: Draw) -> Iterator[Case]:
    for family in (
        development_cases,
        make_scan_cases,
        generator_cases,
        signature_cases,
        extreme_signature_cases,
        word_cases,
        augmentation_cases,
    ):
        yield from family(draw)
