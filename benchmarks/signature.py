"""Times Kinema's signatures beside pysiglib's, through NumPy, and prints the table.

Both get the same simulated Brownian paths and the same threads, and take turns. A figure is the
best of its repeats. Kinema's results are checked against pysiglib's in float64.

`--windows` times prefixes, windows and the exponential. pysiglib is given the batched calls that
its streams are made of, without their overhead: `sig_join` for each step of the prefixes,
one `sig` of all the sliding windows, and one of the finest dyadic level followed by `sig_combine`.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch  # noqa: F401  Loads the C++ runtime that it needs, before pysiglib loads an older one.

# isort: split
import pysiglib
from numpy.lib.stride_tricks import sliding_window_view
from timing import side_by_side

import kinema

# Dimension, depth, batch, length.
SHAPES = [
    (2, 4, 256, 100),
    (2, 6, 1, 1000),
    (2, 10, 64, 100),
    (3, 3, 1, 100_000),
    (3, 6, 32, 100),
    (4, 4, 1000, 20),
    (4, 7, 1, 200),
    (5, 5, 32, 100),
    (6, 4, 8, 500),
    (7, 3, 1, 100),
    (8, 4, 32, 100),
    (8, 5, 1, 100),
    (10, 4, 64, 30),
    (12, 2, 64, 500),
    (12, 3, 64, 100),
    (12, 5, 1, 100),
]

# Their steps are a multiple of the dyadic leaves, so that pysiglib can take those as one array.
WINDOW_SHAPES = [
    (2, 4, 256, 129),
    (2, 8, 32, 129),
    (3, 3, 1, 4097),
    (3, 4, 32, 513),
    (3, 6, 32, 129),
    (4, 4, 64, 129),
    (5, 5, 8, 129),
    (8, 4, 1, 257),
    (12, 2, 64, 257),
    (12, 3, 16, 129),
]
WIDTH, DYADIC_DEPTH = 20, 4


def compare(ours: Callable[[], Any], theirs: Callable[[], Any], expected: Any) -> str:
    """Two cells: Kinema's time, and how many times longer pysiglib takes."""
    np.testing.assert_allclose(ours(), expected, atol=1e-4 * np.abs(expected).max())
    mine, peers = side_by_side(ours, theirs, budget=0.01)
    return f"{mine * 1e3:.3f} | {peers / mine:.1f}x"


def draw_paths(batch: int, length: int, dimension: int, dtype: str) -> Any:
    steps = np.random.default_rng(0).normal(scale=length**-0.5, size=(batch, length, dimension))
    return steps.cumsum(1).astype(dtype)


def time_whole_paths(shape: tuple[int, int, int, int], dtype: str, threads: int) -> list[str]:
    dimension, depth, batch, length = shape
    paths, random = draw_paths(batch, length, dimension, dtype), np.random.default_rng(1)
    weights = random.normal(size=(batch, kinema.signature_size(dimension, depth))).astype(dtype)
    pysiglib.prepare_log_sig(dimension, depth, method=2, device="cpu")

    def our_gradient() -> Any:
        kinema.signature(paths, depth)
        return kinema.signature_backward(paths, depth, weights)

    def their_signature(x: Any = paths) -> Any:
        return pysiglib.sig(x, depth, n_jobs=threads)

    def their_gradient(x: Any = paths, cotangents: Any = weights) -> Any:
        return pysiglib.sig_backprop(x, their_signature(x), cotangents, depth, n_jobs=threads)

    def their_logarithm(x: Any = paths) -> Any:
        return pysiglib.log_sig(x, depth, method=2, n_jobs=threads)

    wide = paths.astype(float)
    return [
        compare(lambda: kinema.signature(paths, depth), their_signature, their_signature(wide)),
        compare(our_gradient, their_gradient, their_gradient(wide, weights.astype(float))),
        compare(lambda: kinema.log_signature(paths, depth), their_logarithm, their_logarithm(wide)),
    ]


def time_windows(shape: tuple[int, int, int, int], dtype: str, threads: int) -> list[str]:
    dimension, depth, batch, length = shape
    paths = draw_paths(batch, length, dimension, dtype)
    pysiglib.prepare_log_sig(dimension, depth, method=2, device="cpu")
    sizes = (dimension, depth)

    def join_prefixes(x: Any) -> Any:
        prefixes = [np.zeros((batch, kinema.signature_size(*sizes)), x.dtype)]
        for step in range(length - 1):
            increment = x[:, step + 1] - x[:, step]
            prefixes.append(pysiglib.sig_join(prefixes[-1], increment, *sizes, n_jobs=threads))
        return np.stack(prefixes, 1)

    def transform_windows(x: Any, width: int = WIDTH, stride: int = 1) -> Any:
        windows = sliding_window_view(x, width, axis=1)[:, ::stride].swapaxes(2, 3)
        return pysiglib.sig(windows.copy(), depth, n_jobs=threads)

    def combine_leaves(x: Any) -> Any:
        steps = (length - 1) // 2 ** (DYADIC_DEPTH - 1)
        levels = [transform_windows(x, steps + 1, steps)]
        while levels[0].shape[1] > 1:
            halves = levels[0][:, ::2].copy(), levels[0][:, 1::2].copy()
            levels.insert(0, pysiglib.sig_combine(*halves, *sizes, n_jobs=threads))
        return np.concatenate(levels, 1)

    def compute_logarithms(transform: Callable[[Any], Any], x: Any) -> Any:
        return pysiglib.sig_to_log_sig(transform(x), *sizes, method=2, n_jobs=threads)

    def exponentiate(x: Any) -> Any:
        return pysiglib.logsig_to_sig(x, *sizes, method=2, n_jobs=threads)

    cells = []
    kinds: list[tuple[str, dict[str, int], Callable[[Any], Any]]] = [
        ("", {"sequence": True}, join_prefixes),
        ("_sliding", {"width": WIDTH}, transform_windows),
        ("_dyadic", {"window_depth": DYADIC_DEPTH}, combine_leaves),
    ]
    for suffix, options, transform in kinds:
        peers: dict[str, Callable[[Any], Any]] = {
            "signature": transform,
            "log_signature": partial(compute_logarithms, transform),
        }
        for name, theirs in peers.items():
            ours = partial(getattr(kinema, name + suffix), paths, depth, **options)
            cells.append(compare(ours, partial(theirs, paths), theirs(paths.astype(float))))
    logarithms = kinema.log_signature(paths, depth)
    ours = partial(kinema.exponentiate_log_signature, logarithms, *sizes)
    expected = exponentiate(logarithms.astype(float))
    return [*cells, compare(ours, partial(exponentiate, logarithms), expected)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--windows", action="store_true")
    options = parser.parse_args()
    kinema.set_num_threads(options.threads)
    print(f"pysiglib {pysiglib.__version__}, {options.dtype}, threads: {options.threads}\n")
    titles = ["forward", "with gradient", "log-signature"]
    if options.windows:
        titles = ["prefixes", "log", "sliding", "log", "dyadic", "log", "exponential"]
    print("| d | depth | batch | length |" + "".join(f" {title}, ms | ratio |" for title in titles))
    print("|---" * (4 + 2 * len(titles)) + "|")
    time_shape = time_windows if options.windows else time_whole_paths
    for shape in WINDOW_SHAPES if options.windows else SHAPES:
        cells = [*map(str, shape), *time_shape(shape, options.dtype, options.threads)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
