"""Times Kinema's DMP beside movement-primitives, on one thread, and prints the tables.

With --quality, it compares errors on the real demonstrations in KINEMA_DATA instead.
"""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from movement_primitives.dmp import DMP as PEER_DMP
from movement_primitives.dmp._dmp import DEFAULT_DMP_STEP_FUNCTION
from promp import BASES, DIMENSION, print_row
from promp_quality import Task, phases_of, read_sets

import kinema


def fit_peer(times: Any, demo: Any, n_basis: int = BASES) -> Any:
    """For even times from 0 to 1. It integrates with one Runge-Kutta step for each sample."""
    peer = PEER_DMP(demo.shape[1], 1.0, times[1], n_basis, int_dt=times[1])
    peer.imitate(times, demo)
    return peer


def distance(motion: Any, demo: Any) -> float:
    return float(np.sqrt(np.mean(np.sum((motion - demo) ** 2, axis=1))))


def peer_distance(peer: Any, times: Any, demo: Any) -> float:
    own_times, motion = peer.open_loop()
    return distance(np.transpose([np.interp(times, own_times, axis) for axis in motion.T]), demo)


def print_speed(length: int) -> None:
    times = np.linspace(0, 1, length)
    progress = times**3 * (10 - 15 * times + 6 * times**2)
    demo = np.sin(np.outer(progress, np.arange(1, DIMENSION + 1)))
    model, peer = kinema.DMP.fit(demo, times, BASES), fit_peer(times, demo)
    for name, n_basis in (("fit", BASES), ("fit, also choosing the number of bases", None)):
        print_row(
            f"{name}, {length:,} samples",
            partial(kinema.DMP.fit, demo, times, n_basis),
            lambda: fit_peer(times, demo),
        )
    print_row(
        f"rollout to a new goal, {length:,} times",
        lambda: model.with_goal(demo[-2]).rollout(times),
        peer.open_loop,
    )
    errors = distance(model.rollout(times), demo), peer_distance(peer, times, demo)
    print(f"| RMS error, {length:,} samples | {errors[0]:.2g} | {errors[1]:.2g} | |")


def errors_on(task: Task, index: int) -> list[float]:
    """In repeating one demonstration, and in predicting it from its ends and the others.

    The last number is its own spread.
    """
    demo, others = task[index], task[:index] + task[index + 1 :]
    phases, values = phases_of(demo), demo.values
    even = np.linspace(0, 1, len(demo))
    resampled = np.transpose([np.interp(even, phases, axis) for axis in values.T])
    models = [kinema.DMP.fit(resampled, even, n_basis) for n_basis in (None, BASES)]
    errors = [distance(model.rollout(even), resampled) for model in models]
    errors.append(peer_distance(fit_peer(even, resampled), even, resampled))
    for shown in (task[index - 1], others):
        model = kinema.DMP.fit(shown).with_start(values[0]).with_goal(values[-1])
        errors.append(distance(model.with_duration(1).rollout(phases), values))
    promp = kinema.ProMP.fit(others).with_duration(1)
    promp = promp.condition_on([kinema.ViaPoint(0, values[0]), kinema.ViaPoint(1, values[-1])])
    errors.append(distance(promp.mean(phases), values))
    return [*errors, distance(values.mean(axis=0), values)]


def print_quality() -> None:
    print("| set | repeat | 20 bases | peer | DMP from one | DMP from all | ProMP from all |")
    for name, tasks in read_sets(Path(os.environ["KINEMA_DATA"], "demos")).items():
        rows = [errors_on(task, index) for task in tasks.values() for index in range(len(task))]
        *errors, spread = np.linalg.norm(rows, axis=0)
        print(f"| {name} | " + " | ".join(f"{error / spread:.1%}" for error in errors) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", action="store_true", help="compare errors on real data")
    options = parser.parse_args()
    if DEFAULT_DMP_STEP_FUNCTION != "rk4-cython":
        raise SystemExit("movement-primitives is installed without its compiled extension")
    kinema.set_num_threads(1)
    if options.quality:
        print_quality()
        return
    print("| operation | Kinema | movement-primitives | ratio |\n|---|---|---|---|")
    for length in (200, 1000):
        print_speed(length)


if __name__ == "__main__":
    main()
