"""The cases of `breadth.py`. Each module has a function `cases(draw)` that yields them."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from timing import Call

Interface = Literal["NumPy", "PyTorch", "JAX", "scikit-learn", "CLI"]


@dataclass(frozen=True)
class Case:
    """One operation beside a peer's. `check` raises unless their two results agree."""

    operation: str
    shape: str
    ours: Call
    theirs: Call
    peer: str = "NumPy"
    interface: Interface = "NumPy"
    check: Callable[[Any, Any], object] | None = None


@dataclass(frozen=True)
class Draw:
    """Simulated inputs, small or large, whose shapes follow from the seed."""

    random: np.random.Generator
    large: bool
    folder: Path  # For files; it is removed afterwards.

    def size(self, small: tuple[int, int], large: tuple[int, int]) -> int:
        return int(self.random.integers(*(large if self.large else small), endpoint=True))

    def walks(self, batch: int, length: int, dimension: int) -> Any:
        """Brownian paths that end at about unit distance in each dimension."""
        return self.random.normal(scale=length**-0.5, size=(batch, length, dimension)).cumsum(1)

    def motions(self, count: int, length: int, dimension: int) -> Any:
        """Smooth, noisy repetitions of one new motion."""
        waves = np.cos(np.pi * np.outer(np.linspace(0, 1, length), np.arange(4)))
        weights = self.random.normal(
            self.random.normal(size=(4, dimension)), 0.1, size=(count, 4, dimension)
        )
        return self.random.normal(waves @ weights, 0.005)


def close(tolerance: float = 1e-8) -> Callable[[Any, Any], None]:
    """A check that two arrays agree, relative to the largest entry."""

    def check(ours: Any, theirs: Any) -> None:
        expected = np.asarray(theirs)
        np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance * np.abs(expected).max())

    return check


def command(*words: object) -> Call:
    """A run of the `kinema` that is on the path, from its start to its exit."""
    line = ["kinema", *map(str, words)]
    return lambda: subprocess.run(line, check=True, capture_output=True).stdout
