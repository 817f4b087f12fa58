"""The player and the feedback controller."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from action_lipo import ActionLiPo
from plain import control as plain
from plain.promp import DenseProMP, bumps

import kinema
from cases import Case, Draw, close
from cases.primitives.promp import learned

TICK = 1e-8  # So short that repeated steps stay inside the motion.


def play(player: Any, steps: int) -> Any:
    return [player.step(1e-3) for _ in range(steps)][-1]


def players(draw: Draw, model: kinema.ProMP, shape: str) -> Iterator[Case]:
    dense = DenseProMP.of(model)
    goals, stops = cycle(model.sample(1.0, 5)), cycle(model.sample(0.7, 5))
    ours, theirs = kinema.Player(model, start_time=0.3), plain.Player(dense, 0.3)
    spare, steps = kinema.Player(model, start_time=0.3), draw.size((100, 300), (600, 1000))
    plan, state = ours.plan(), model.mean(0.3) + 1e-3
    limits = kinema.Limits(-100, 100, *(3 * dense.peaks()))
    limited = kinema.Player(model, start_time=0.3, limits=limits)

    def set_goal_and_find_peaks() -> Any:
        theirs.set_goal(next(goals))
        return theirs.model.peaks()

    def slow_down() -> Any:
        ours.set_speed(0.5)
        return ours.step(TICK)

    def slow_down_peer() -> Any:
        theirs.target = 0.5
        return theirs.step(TICK)

    yield Case(
        f"Player, {steps} steps",
        shape,
        lambda: play(kinema.Player(model), steps),
        lambda: play(plain.Player(dense, 0), steps),
        check=close(),
    )
    for name, own, peers in (
        ("step", lambda: ours.step(TICK), lambda: theirs.step(TICK)),
        ("set_speed, step", slow_down, slow_down_peer),
        ("gains", ours.gains, lambda: plain.gains(dense, 0.3, 1e-3)),
        ("plan", ours.plan, theirs.plan),
        ("follow", lambda: ours.follow(plan), lambda: theirs.follow(dense)),
        ("switch_to", lambda: ours.switch_to(spare), lambda: theirs.follow(dense)),
        ("set_goal", lambda: ours.set_goal(next(goals)), lambda: theirs.set_goal(next(goals))),
        (
            "set_goal, limits",
            lambda: limited.set_goal(next(goals)),
            set_goal_and_find_peaks,
        ),
        ("step, limits", lambda: limited.step(TICK), lambda: theirs.step(TICK)),
        ("reset_state", lambda: limited.reset_state(state), lambda: theirs.follow(dense)),
        (
            "add_via_point",
            lambda: spare.add_via_point(0.7, next(stops)),
            lambda: theirs.add_via_point(0.7, next(stops)),
        ),
    ):
        yield Case(f"Player.{name}", shape, own, peers)


def controllers(model: kinema.ProMP, shape: str) -> Iterator[Case]:
    dense, controller = DenseProMP.of(model), kinema.Controller(model)
    times = np.linspace(0, 0.99, 50).tolist()

    def rows() -> Any:
        return np.array(bumps(0.3, model.n_basis, 1))

    yield Case(
        "Controller, 50 gains",
        shape,
        lambda: list(map(kinema.Controller(model).gains, times)),
        lambda: [plain.gains(dense, time, 1e-3) for time in times],
    )
    yield Case(
        "Controller.gains",
        shape,
        lambda: controller.gains(0.3),
        lambda: plain.gains(dense, 0.3, 1e-3),
    )
    yield Case(
        "Controller.state_mean",
        shape,
        lambda: controller.state_mean(0.3),
        lambda: (rows() @ dense.weights.T).ravel(),
        check=close(),
    )
    yield Case(
        "Controller.state_covariance",
        shape,
        lambda: controller.state_covariance(0.3),
        lambda: dense.moments(rows()) + np.diag(np.tile(dense.noise, 2)),
        check=close(0.1),  # The floors differ.
    )


def make_chunk_cases(draw: Draw, dimension: int) -> Iterator[Case]:
    """Chunks of a 30 Hz policy arrive every three actions, and are played at 900 Hz."""
    length, chunk_count = draw.size((16, 30), (50, 100)), 5
    times, limits = np.arange(2 * length) / 30, kinema.Limits(-10, 10, 10, 100, 5000)
    actions = 0.1 * draw.motions(1, len(times), dimension)[0]
    solver = ActionLiPo("OSQP", length, 5, dimension, 0, 1.0)

    def play_chunks() -> Any:
        player = kinema.ChunkPlayer(limits, actions[0], 1 / 900)
        for first in range(0, 3 * chunk_count, 3):
            player.add_chunk(times[first:][:length], actions[first:][:length])
            state = [player.step() for _ in range(90)][-1]
        return state.position

    def play_ensemble() -> Any:
        player = plain.TemporalEnsemble(times, dimension, 10)
        for first in range(0, 3 * chunk_count, 3):
            player.add_chunk(first, actions[first:][:length])
            position = [player.step(1 / 900) for _ in range(90)][-1]
        return position

    def solve_chunk() -> None:
        solver.solve(actions[:length], actions[:8], 5)
        solver.reset_log()

    shape = f"{length} x {dimension}"
    calls = play_chunks, play_ensemble
    yield Case(f"ChunkPlayer, {90 * chunk_count} steps", shape, *calls, check=close(0.2))
    player = kinema.ChunkPlayer(limits, actions[0])
    add_chunk = partial(player.add_chunk, times[:length], actions[:length])
    yield Case("ChunkPlayer.add_chunk", shape, add_chunk, solve_chunk, "action-lipo")


def cases(draw: Draw) -> Iterator[Case]:
    joints, bases = draw.size((2, 7), (12, 30)), draw.size((15, 20), (20, 30))
    model, shape = learned(draw, joints, bases), f"{joints} x {bases} weights"
    yield from players(draw, model, shape)
    yield from controllers(model, shape)
    yield from make_chunk_cases(draw, joints)
