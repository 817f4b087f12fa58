"""How the benchmarks time a call, and write a time."""

import time
from collections.abc import Callable
from typing import Any

Call = Callable[[], Any]


def best_time(call: Call, budget: float = 0.05, at_least: int = 1) -> float:
    """The shortest of as many calls as begin within the budget, in seconds."""
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < at_least or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def side_by_side(ours: Call, theirs: Call, budget: float = 0.05) -> tuple[float, float]:
    """The best time of each. They take two turns, so that a slow spell cannot favour either."""
    turns = [(best_time(ours, budget), best_time(theirs, budget)) for _ in range(2)]
    return min(turn[0] for turn in turns), min(turn[1] for turn in turns)


def shown(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"
