"""Times `develop_sliding` beside the sequence output of the same paths, and prints the table.

The paths are simulated Brownian motions, in float32 on one thread. A figure is the best of its
repeats, and a ratio is the windows' time over the sequence's.
"""

from functools import partial

import numpy as np
from timing import side_by_side

import kinema

# Group, matrix size, channels, batch, length.
SHAPES = [
    ("so", 2, 8, 32, 500),
    ("so", 3, 1, 1, 50_000),
    ("so", 3, 8, 32, 500),
    ("so", 4, 4, 32, 500),
    ("gl", 4, 4, 32, 500),
    ("se", 4, 1, 32, 500),
    ("u", 4, 2, 32, 500),
    ("so", 8, 2, 32, 500),
    ("sp", 8, 1, 1, 5000),
    ("so", 16, 1, 16, 500),
    ("so", 32, 1, 4, 500),
]
WIDTHS = [3, 20, 100]
GRADIENT_WIDTH = 20


def time_shape(group: str, size: int, channels: int, batch: int, length: int) -> list[str]:
    steps = np.random.default_rng(0).normal(scale=length**-0.5, size=(batch, length, 3))
    paths = steps.cumsum(1).astype(np.float32)
    generators = kinema.random_generators(3, size, group, channels)
    generators = generators.astype(np.complex64 if np.iscomplexobj(generators) else np.float32)
    sequence = partial(kinema.develop, paths, generators, group, sequence=True)
    sliding = partial(kinema.develop_sliding, paths, generators, group)
    times = [side_by_side(partial(sliding, width=width), sequence) for width in WIDTHS]
    states, windows = sequence(), sliding(width=GRADIENT_WIDTH)
    backward_times = side_by_side(
        partial(
            kinema.develop_sliding_backward, paths, generators, windows, group, width=GRADIENT_WIDTH
        ),
        partial(kinema.develop_backward, paths, generators, states, states, group, sequence=True),
    )
    ratios = [f"{ours / baseline:.1f}" for ours, baseline in [*times, backward_times]]
    return [f"{min(baseline for _, baseline in times) * 1e3:.2f}", *ratios]


def main() -> None:
    kinema.set_num_threads(1)
    titles = ["group", "m", "channels", "batch", "length", "sequence, ms"]
    titles += [*(f"width {width}" for width in WIDTHS), f"backward, width {GRADIENT_WIDTH}"]
    print(f"| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|")
    for shape in SHAPES:
        print(f"| {' | '.join([*map(str, shape), *time_shape(*shape)])} |", flush=True)


if __name__ == "__main__":
    main()
