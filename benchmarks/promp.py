"""Times Kinema's ProMP beside movement-primitives, on one thread, and prints the tables.

Both get the same simulated demonstrations and take turns. A figure is the best of its repeats.
"""

import argparse
import os
import resource
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from timing import Call, best_time, shown

import kinema

DIMENSION, BASES = 7, 20


def simulate(count: int, length: int, uneven: bool = False) -> tuple[list[Any], list[Any]]:
    """Times and values of noisy, smooth motions that last one second."""
    random = np.random.default_rng(0)
    shape = random.normal(size=(4, DIMENSION))
    times, demos = [], []
    for _ in range(count):
        clock = (random.uniform(0.5, 1.5, length) if uneven else np.ones(length)).cumsum()
        times.append((clock - clock[0]) / (clock[-1] - clock[0]))
        waves = np.cos(np.pi * np.outer(times[-1], np.arange(4)))
        motion = waves @ random.normal(shape, 0.1)
        demos.append(random.normal(motion, 0.005))
    return times, demos


def print_row(name: str, ours: Call, theirs: Call, turns: int = 2) -> None:
    mine, peers = np.min([(best_time(ours), best_time(theirs)) for _ in range(turns)], axis=0)
    print(f"| {name} | {shown(mine)} | {shown(peers)} | {peers / mine:,.1f}x |", flush=True)


def fit_peer(times: Any, demos: Any, iterations: int) -> Any:
    from movement_primitives.promp import ProMP  # Late, so that it adds nothing to the peak memory.

    peer = ProMP(DIMENSION, BASES)
    peer.imitate(np.array(times), np.array(demos), n_iter=iterations, min_delta=0)
    return peer


def print_fit(name: str, uneven: bool) -> None:
    times, demos = simulate(20, 200, uneven)
    print_row(
        name, lambda: kinema.ProMP.fit(demos, times, BASES), lambda: fit_peer(times, demos, 10), 1
    )
    ours = best_time(lambda: kinema.ProMP.fit(demos, times))
    print(f"| {name}, also choosing the number of bases | {shown(ours)} | | |")


def print_queries(model: kinema.ProMP, peer: Any, goal: Any, suffix: str) -> None:
    many, few = np.linspace(0, 1, 1000), np.linspace(0, 1, 200)
    random = np.random.default_rng(0)
    rows: dict[str, tuple[Call, Call]] = {
        "condition": (
            lambda: model.condition(0.75, goal),
            lambda: peer.condition_position(goal, t=0.75),
        ),
        "mean at 1,000 times": (lambda: model.mean(many), lambda: peer.mean_trajectory(many)),
        "standard deviation at 1,000 times": (
            lambda: model.std(many),
            lambda: np.sqrt(peer.var_trajectory(many)),
        ),
        "1,000 samples at 200 times": (
            lambda: model.sample(few, 1000),
            lambda: peer.sample_trajectories(few, 1000, random),
        ),
    }
    for name, (ours, theirs) in rows.items():
        print_row(name + suffix, ours, theirs)


def print_large_fits() -> None:
    times, demos = simulate(100, 10_000)
    seconds = best_time(lambda: kinema.ProMP.fit(demos, times))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # Linux counts KiB.
    print(f"100 demonstrations of 10,000 x 7: {shown(seconds)}, {peak:.0f} MB for the process")
    if data := os.environ.get("KINEMA_DATA"):
        body = kinema.read_demonstrations(Path(data, "demos", "whole-body"))
        print(f"whole-body: {shown(best_time(lambda: kinema.ProMP.fit(body)))}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-fits", action="store_true", help="time only the use of a model")
    options = parser.parse_args()
    kinema.set_num_threads(1)
    if not options.no_fits:
        print_large_fits()
    print("| operation | Kinema | movement-primitives | ratio |\n|---|---|---|---|")
    if not options.no_fits:
        print_fit("fit", uneven=False)
        print_fit("fit on uneven times", uneven=True)

    times, demos = simulate(20, 200)
    model, peer = kinema.ProMP.fit(demos, times, BASES), fit_peer(times, demos, 1)
    print_queries(model, peer, demos[0][150], "")
    for row in (0, 100, 199):
        model = model.condition(times[0][row], demos[0][row])
        peer = peer.condition_position(demos[0][row], t=times[0][row])
    print_queries(model, peer, demos[0][150], ", after three via-points")


if __name__ == "__main__":
    main()
