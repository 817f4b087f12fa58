"""Replays SO-101 episodes as a simulated policy's action chunks, through four players.

The others are linear interpolation of the newest chunk, ACT's temporal ensembling and action-lipo.
Each method's parameters are swept, and its RMS jerk is read off its Pareto front at given tracking
errors. The jerk is the third difference at the episode's own sample times, which does not charge a
method for the corners of its interpolation. It needs pyarrow and action-lipo.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from action_lipo import ActionLiPo
from scipy.ndimage import gaussian_filter1d
from timing import best_time, shown

import kinema

CHUNK_LENGTH = 50
# Actions are in percent of each joint's half range, and the gripper's in percent of its range.
MIN_POSITION, MAX_POSITION = np.array([-100] * 5 + [0]), 100
# Assumed limits of velocity, acceleration and jerk, which the fastest recorded motions exceed.
MAX_DERIVATIVES = (200, 2000, 50_000)
LIMITS = kinema.Limits(MIN_POSITION, MAX_POSITION, *MAX_DERIVATIVES)
# Standard deviations of a chunk's errors: of each action, of a constant offset, and of a drift
# per second since its observation.
NOISE, OFFSET, DRIFT = 0.5, 1.0, 1.0
MIN_LATENCY, MAX_LATENCY = 0.05, 0.2
STEPS_PER_SAMPLE = 8
# The defaults were chosen on the episodes before this one in so101-pick-place.
FIRST_TEST_EPISODE = 20


class Chunk(NamedTuple):
    arrival: float  # In samples.
    start: int
    actions: Any


class Replay(NamedTuple):
    sample_period: float
    stride: int  # Samples from one chunk to the next.
    actions: Any
    chunks: list[Chunk]  # In order of arrival.


class Score(NamedTuple):
    error: float
    jerk: float
    violation_count: int  # Of episodes.
    label: str


Method = Callable[[Replay], Any]


def simulate_policy(episode: kinema.Trajectory, stride: int, rng: np.random.Generator) -> Replay:
    """A chunk for every `stride` samples. The first is there at the start."""
    period = float(np.mean(np.diff(episode.times)))
    padded = np.pad(episode.values, ((0, CHUNK_LENGTH), (0, 0)), mode="edge")
    ages = period * np.arange(CHUNK_LENGTH)[:, None]
    chunks = []
    for start in range(0, len(episode.times), stride):
        offset, drift = rng.normal(size=(2, padded.shape[1]))
        actions = padded[start : start + CHUNK_LENGTH] + OFFSET * offset + DRIFT * drift * ages
        actions += NOISE * rng.normal(size=actions.shape)
        latency = rng.uniform(MIN_LATENCY, MAX_LATENCY) if start else 0
        chunks.append(Chunk(start + latency / period, start, actions))
    return Replay(period, stride, episode.values, sorted(chunks, key=lambda chunk: chunk.arrival))


def play_kinema(replay: Replay, **options: Any) -> Any:
    """The command at every step. The other methods give one for each sample."""
    start = np.clip(replay.actions[0], MIN_POSITION, MAX_POSITION)
    player = kinema.ChunkPlayer(LIMITS, start, replay.sample_period / STEPS_PER_SAMPLE, **options)
    pending = replay.chunks[::-1]
    commands = [start]
    for step in range((len(replay.actions) - 1) * STEPS_PER_SAMPLE):
        while pending and pending[-1].arrival * STEPS_PER_SAMPLE <= step:
            chunk = pending.pop()
            times = replay.sample_period * (chunk.start + np.arange(CHUNK_LENGTH))
            player.add_chunk(times, chunk.actions)
        commands.append(player.step().position)
    return np.array(commands)


def list_usable_chunks(replay: Replay) -> Iterator[tuple[int, Chunk]]:
    """Each chunk with the first sample that it can change: the end of the next interval."""
    for chunk in replay.chunks:
        yield int(np.ceil(chunk.arrival)) + (chunk.start > 0), chunk


def play_ensemble(replay: Replay, decay: float, width: float = 0) -> Any:
    """ACT's weights exp(-decay * i), where i = 0 is the oldest chunk.

    An infinite negative `decay` selects the newest chunk. `width` is that of a Gaussian filter on
    each chunk, in seconds, which gives the method a smoothing parameter that it otherwise lacks.
    """
    length = len(replay.actions) + CHUNK_LENGTH
    sums = np.zeros((length, replay.actions.shape[1]))
    log_totals = np.full((length, 1), -np.inf)
    for first, chunk in list_usable_chunks(replay):
        actions = chunk.actions
        if width > 0:
            actions = gaussian_filter1d(actions, width / replay.sample_period, 0, mode="nearest")
        rows = slice(first, chunk.start + CHUNK_LENGTH)
        log_weight = -max(decay, -1e3) * chunk.start / replay.stride
        log_totals[rows] = np.logaddexp(log_totals[rows], log_weight)
        sums[rows] += np.exp(log_weight - log_totals[rows]) * (
            actions[first - chunk.start :] - sums[rows]
        )
    return sums[: len(replay.actions)]


def play_lipo(replay: Replay, epsilon: float, blending: float) -> Any:
    """action-lipo's solver on each chunk that is the newest, blended over `blending` seconds."""
    dimension = replay.actions.shape[1]
    margin = 3  # The commands before a chunk that set its initial derivatives.
    commands = np.tile(replay.actions[0], (margin + len(replay.actions) + CHUNK_LENGTH, 1))
    solvers: dict[int, Any] = {}
    newest_start = -1
    for first, chunk in list_usable_chunks(replay):
        if chunk.start < newest_start:
            continue
        newest_start, delay = chunk.start, first - chunk.start
        horizon = delay + max(2, round(blending / replay.sample_period))
        if delay not in solvers:
            # With dt = 1 the cost is only rescaled, and OSQP converges. The ratio of the two
            # tolerances is that of the defaults.
            solvers[delay] = ActionLiPo(
                "OSQP", CHUNK_LENGTH, horizon, dimension, delay, 1.0, epsilon * 20 / 3, epsilon
            )
        past = commands[chunk.start : margin + chunk.start + horizon]
        solved, _ = solvers[delay].solve(chunk.actions, past, horizon if chunk.start else 0)
        solvers[delay].reset_log()
        if solved is not None:
            commands[margin + first : margin + chunk.start + CHUNK_LENGTH] = solved[delay:]
    return commands[margin : margin + len(replay.actions)]


def exceeds_limits(commands: Any, period: float) -> bool:
    return bool(np.any((commands < MIN_POSITION) | (commands > MAX_POSITION))) or any(
        np.abs(np.diff(commands, order, axis=0)).max() / period**order > limit * (1 + 1e-6)
        for order, limit in enumerate(MAX_DERIVATIVES, 1)
    )


def score_method(method: Method, replays: Sequence[Replay], label: str) -> Score:
    errors, jerks, violation_count = [], [], 0
    for replay in replays:
        commands = method(replay)
        ratio = (len(commands) - 1) // (len(replay.actions) - 1)
        # Any user would clip to the position limits, so all methods are scored after that.
        if ratio == 1:
            commands = np.clip(commands, MIN_POSITION, MAX_POSITION)
        violation_count += exceeds_limits(commands, replay.sample_period / ratio)
        errors.append(commands[::ratio] - replay.actions)
        jerks.append(np.diff(commands[::ratio], 3, axis=0) / replay.sample_period**3)
    error, jerk = (np.sqrt(np.mean(np.concatenate(part) ** 2)) for part in (errors, jerks))
    return Score(float(error), float(jerk), violation_count, label)


def sweep_parameters(
    play: Callable[..., Any], replays: Sequence[Replay], **grid: Sequence[float]
) -> list[Score]:
    settings = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    return [score_method(partial(play, **setting), replays, str(setting)) for setting in settings]


def interpolate_front(scores: Sequence[Score], error: float) -> float:
    """The least jerk at up to `error`, along the Pareto front; NaN if no setting is as accurate."""
    front: list[Score] = []
    for score in sorted(scores):
        if not front or score.jerk < front[-1].jerk:
            front.append(score)
    errors, jerks = zip(*((score.error, score.jerk) for score in front), strict=True)
    return float(np.interp(error, errors, jerks, left=np.nan))


def compare_methods(replays: Sequence[Replay], verbose: bool) -> None:
    decays = (-3, -1, -0.3, -0.1, -0.03, 0.01)
    widths = (0.02, 0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 0.28)
    smoothings = (0.02, 0.04, 0.06, 0.08, 0.11, 0.15, 0.2, 0.27)
    epsilons = (0.1, 0.3, 0.6, 1, 1.5, 2.5, 4)
    sweeps = {
        "ChunkPlayer": sweep_parameters(
            play_kinema, replays, smoothing=smoothings, memory=(0.5, 2)
        ),
        "linear interpolation": sweep_parameters(play_ensemble, replays, decay=[-np.inf]),
        "temporal ensembling": sweep_parameters(play_ensemble, replays, decay=decays),
        "  with a Gaussian filter": sweep_parameters(
            play_ensemble, replays, decay=decays, width=widths
        ),
        "action-lipo": sweep_parameters(
            play_lipo, replays, epsilon=epsilons, blending=(0.15, 0.33, 0.7)
        ),
    }
    default = score_method(play_kinema, replays, "defaults")
    print(f"ChunkPlayer's defaults: RMS error {default.error:.2f}, RMS jerk {default.jerk:.0f}")
    errors = (0.5, 0.75, 1.0, 1.25, 1.5)
    print(f"{'RMS jerk at an RMS error of':28}", *(f"{error:7}" for error in errors), end="")
    print("   least error (its jerk)   episodes over a limit")
    for name, scores in sweeps.items():
        counts = [score.violation_count for score in scores]
        jerks = (f"{interpolate_front(scores, error):7.0f}" for error in errors)
        best = f"{min(scores).error:.2f} ({min(scores).jerk:.0f})"
        print(
            f"{name:28}", *jerks, f"{best:>24}   {min(counts)} to {max(counts)} of {len(replays)}"
        )
        if verbose:
            print(*(f"    {score}" for score in scores), sep="\n")


def compare_times() -> None:
    rng = np.random.default_rng(0)
    times = np.arange(CHUNK_LENGTH) / 30
    slow_times = 3 * times
    motion = np.sin(2 * times[:, None] + np.arange(7))
    chunks = itertools.cycle(motion + 0.01 * rng.normal(size=(64, CHUNK_LENGTH, 7)))
    player = kinema.ChunkPlayer(kinema.Limits(-3, 3, 3, 15, 1000), motion[0])
    lipo = ActionLiPo(chunk_size=CHUNK_LENGTH, action_dim=7)
    past = np.vstack([motion[[0, 0, 0]], motion[:10]])
    calls: dict[str, Callable[[], Any]] = {
        "add_chunk, 30 Hz actions": lambda: player.add_chunk(times, next(chunks)),
        "add_chunk, 10 Hz actions": lambda: player.add_chunk(slow_times, next(chunks)),
        "action-lipo's solve": lambda: lipo.solve(next(chunks), past, 10),
        "step": partial(player.step, 1e-6),
    }
    for name, call in calls.items():
        print(f"{name:28}{shown(best_time(call, 0.3))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?", help="has the two SO-101 datasets")
    parser.add_argument("--episodes", type=int, default=10, help="at most, from each dataset")
    parser.add_argument("--verbose", action="store_true", help="print each setting's score")
    arguments = parser.parse_args()
    compare_times()
    if arguments.directory is None:
        return
    # The last has the chunk rate that action-lipo is designed for.
    for name, first, stride in (
        ("so101-pick-place", FIRST_TEST_EPISODE, 1),
        ("so101-record-test", 0, 3),
        ("so101-record-test", 0, 15),
    ):
        episodes = list(kinema.read_demonstrations(arguments.directory / name))
        rng = np.random.default_rng(0)
        replays = [
            simulate_policy(episode, stride, rng)
            for episode in episodes[first : first + arguments.episodes]
        ]
        rate = 1 / replays[0].sample_period
        print(f"\n{name}: actions at {rate:.0f} Hz, chunks at {rate / stride:.0f} Hz")
        compare_methods(replays, arguments.verbose)


if __name__ == "__main__":
    main()
