"""Dynamic movement primitives, beside those of movement-primitives."""

from collections.abc import Callable, Iterator
from itertools import cycle, repeat
from typing import Any

import numpy as np
from movement_primitives.dmp import DMP as PeerDMP  # noqa: N811
from movement_primitives.dmp import CouplingTermObstacleAvoidance3D
from timing import Call

import kinema
from cases import Case, Draw

PEER = "movement-primitives"
TICK = 1e-7  # So short that repeated steps stay inside the motion.


def fit_peer(times: Any, demo: Any, bases: int) -> Any:
    peer = PeerDMP(demo.shape[1], 1.0, times[1], bases, int_dt=times[1])
    peer.imitate(times, demo)
    peer.configure(start_y=demo[0], goal_y=demo[-1])
    return peer


def models(draw: Draw) -> Iterator[Case]:
    length, dimension = draw.size((50, 200), (1000, 3000)), draw.size((1, 4), (7, 20))
    times, demo = np.linspace(0, 1, length), draw.motions(1, length, dimension)[0]
    model, shape = kinema.DMP.fit(demo), f"{length} x {dimension}"
    peer, place = fit_peer(times, demo, model.n_basis), demo[length // 2]

    def moved(**ends: Any) -> Any:
        peer.configure(**ends)
        return peer.open_loop()

    def retimed() -> Any:
        peer.execution_time_ = 1.0
        return peer.open_loop()

    for name, ours, theirs in (
        ("fit", lambda: kinema.DMP.fit(demo), lambda: fit_peer(times, demo, model.n_basis)),
        ("rollout", lambda: model.rollout(times), peer.open_loop),
        (
            "with_goal, rollout",
            lambda: model.with_goal(place).rollout(times),
            lambda: moved(goal_y=place),
        ),
        (
            "with_start, rollout",
            lambda: model.with_start(place).rollout(times),
            lambda: moved(start_y=place),
        ),
        ("with_duration, rollout", lambda: model.with_duration(1.0).rollout(times), retimed),
    ):
        yield Case(f"DMP.{name}", shape, ours, theirs, PEER)

    player, goals = kinema.DMPPlayer(model), cycle(demo[-5:])
    stepper = fit_peer(np.linspace(0, 1, 1001), draw.motions(1, 1001, dimension)[0], model.n_basis)

    def step() -> Any:
        player.step(TICK)
        return player.position, player.velocity

    def peer_step(**changes: Any) -> Any:
        stepper.configure(t=0.3, **changes)
        return stepper.step(place, 0 * place)

    def peer_retimed_step() -> Any:
        stepper.execution_time_ = 1.0
        return peer_step()

    def after(change: Callable[[Any], None], values: Iterator[Any]) -> Call:
        def change_and_step() -> Any:
            change(next(values))
            return step()

        return change_and_step

    steps: dict[str, tuple[Call, Call]] = {
        "step": (step, peer_step),
        "set_goal, step": (after(player.set_goal, goals), lambda: peer_step(goal_y=next(goals))),
        "set_speed, step": (after(player.set_speed, repeat(0.9)), peer_retimed_step),
        "set_duration, step": (after(player.set_duration, repeat(1.1)), peer_retimed_step),
    }
    for name, calls in steps.items():
        yield Case(f"DMPPlayer.{name}", f"{dimension} dimensions", *calls, PEER)


def obstacles(draw: Draw) -> Iterator[Case]:
    times = np.linspace(0, 1, draw.size((50, 200), (500, 1000)))
    demo = np.outer(times**2 * (3 - 2 * times), draw.random.uniform(0.5, 1, 3))
    model, peer = kinema.DMP.fit(demo), fit_peer(times, demo, 20)
    centre = demo[len(demo) // 2] + 0.01
    term = CouplingTermObstacleAvoidance3D(centre)
    yield Case(
        "DMP.rollout, obstacle",
        f"{len(times)} x 3",
        lambda: model.rollout(times, obstacles=[(centre, 0.05)]),
        lambda: peer.open_loop(coupling_term=term),
        PEER,
    )


def cases(draw: Draw) -> Iterator[Case]:
    yield from models(draw)
    yield from obstacles(draw)
