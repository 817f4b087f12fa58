"""Trains a policy with a ProDMP head on a LeRobot dataset, beside one that predicts raw actions.

Both see the recent joint states and actions, and no images. Held-out episodes are replayed in open
loop: each recorded observation gives a chunk, which a ChunkPlayer receives after a latency.

Needs `pip install torch pyarrow matplotlib`.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import training
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor

import kinema
import kinema.torch

Floats = NDArray[np.float64]

HISTORY_LENGTH = 4  # Frames in one observation.
CHUNK_DURATION = 1.5
N_BASIS = 5
LATENCY = 0.1
CONTROL_PERIOD = 1e-3
BATCH_SIZE = 256


class Episode(NamedTuple):
    actions: Floats
    states: Floats


class Policy(torch.nn.Module):
    """Maps (batch, history, actions and states) to a chunk, (batch, time, dimension)."""

    def __init__(
        self, observations: Tensor, chunks: Tensor, frame_period: float, use_prodmp: bool
    ) -> None:
        super().__init__()
        _, length, self.dimension = chunks.shape
        self.frame_period = frame_period
        self.times = frame_period * torch.arange(1, length + 1)
        features = self.compute_features(observations)
        self.feature_mean, self.feature_std = features.mean(0), features.std(0) + 1e-6
        self.scale = (chunks - observations[:, -1:, : self.dimension]).std((0, 1)) + 1e-6
        self.head = None
        if use_prodmp:
            self.head = kinema.torch.ProDMP(
                self.dimension, N_BASIS, length * frame_period, scale=self.scale, relative_goal=True
            )
        self.network = torch.nn.Sequential(
            torch.nn.Linear(features.shape[1], 128),
            torch.nn.GELU(),
            torch.nn.Linear(128, 128),
            torch.nn.GELU(),
            torch.nn.Linear(128, self.dimension * (N_BASIS + 1 if use_prodmp else length)),
        )

    @staticmethod
    def compute_features(observations: Tensor) -> Tensor:
        return torch.cat([observations[:, -1], observations.diff(dim=1).flatten(1)], 1)

    def forward(self, observations: Tensor) -> Tensor:
        features = (self.compute_features(observations) - self.feature_mean) / self.feature_std
        outputs: Tensor = self.network(features).unflatten(1, (self.dimension, -1))
        previous, latest = observations[:, -2:, : self.dimension].unbind(1)
        if self.head is None:
            return latest[:, None] + self.scale * outputs.mT
        chunks: Tensor = self.head(
            outputs, self.times, latest, (latest - previous) / self.frame_period
        )
        return chunks


def read_episodes(directory: Path) -> tuple[list[Episode], list[str], float]:
    """The episodes, the names of the actions' columns, and the seconds between frames."""
    actions = kinema.read_demonstrations(directory, columns="action*")
    states = kinema.read_demonstrations(directory, columns="observation.state*")
    episodes = [
        Episode(*(part.values for part in pair)) for pair in zip(actions, states, strict=True)
    ]
    return episodes, list(actions[0].names), float(np.median(np.diff(actions[0].times)))


def make_examples(episodes: list[Episode], chunk_length: int) -> tuple[Tensor, Tensor]:
    """Each frame's observation and the next actions. An episode is padded with its end rows."""
    observations, chunks = [], []
    for actions, states in episodes:
        frames = np.arange(len(actions))[:, None]
        history = np.maximum(frames + np.arange(1 - HISTORY_LENGTH, 1), 0)
        observations.append(np.hstack([actions, states])[history])
        chunks.append(actions[np.minimum(frames + np.arange(1, chunk_length + 1), frames[-1])])
    return torch.tensor(np.vstack(observations)).float(), torch.tensor(np.vstack(chunks)).float()


def train_policy(policy: Policy, observations: Tensor, chunks: Tensor, epoch_count: int) -> None:
    optimizer = torch.optim.AdamW(policy.parameters(), weight_decay=0.1, fused=True)
    step_count = epoch_count * len(chunks.split(BATCH_SIZE))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=step_count)
    for _ in range(epoch_count):
        for batch in torch.randperm(len(chunks)).split(BATCH_SIZE):
            optimizer.zero_grad()
            errors = (policy(observations[batch]) - chunks[batch]) / policy.scale
            errors.square().mean().backward()
            optimizer.step()
            schedule.step()


def estimate_limits(episodes: list[Episode], frame_period: float) -> kinema.Limits:
    """The extremes of the recorded actions, since a dataset does not state the robot's limits."""
    positions, velocities, accelerations = (
        np.vstack([np.diff(episode.actions, order, axis=0) for episode in episodes])
        / frame_period**order
        for order in range(3)
    )
    peaks = (np.abs(values).max(0) + 1e-6 for values in (velocities, accelerations))
    return kinema.Limits(positions.min(0) - 1e-6, positions.max(0) + 1e-6, *peaks)


def play_chunks(
    chunks: Floats, start: Floats, limits: kinema.Limits, frame_period: float
) -> Floats:
    """The commands at the control rate from time 0, given the chunk predicted at each frame."""
    start = np.clip(start, np.asarray(limits.min_position), np.asarray(limits.max_position))
    player = kinema.ChunkPlayer(limits, start, period=CONTROL_PERIOD)
    commands = [player.state.position]
    for frame, chunk in enumerate(chunks):
        while player.time < frame * frame_period + LATENCY:
            commands.append(player.step().position)
        player.add_chunk(frame_period * (frame + np.arange(1, len(chunk) + 1)), chunk)
    return np.array(commands)


def compute_rms(arrays: list[Floats]) -> float:
    return float(np.sqrt(np.mean(np.concatenate([array.ravel() for array in arrays]) ** 2)))


def compute_rms_jerk(motions: list[Floats], period: float) -> float:
    return compute_rms([np.diff(motion, 3, axis=-2) for motion in motions]) / period**3


def evaluate_policy(
    policy: Policy, episodes: list[Episode], limits: kinema.Limits
) -> tuple[dict[str, float], Floats, Floats]:
    """The scores, and the first episode's chunks and commands."""
    period = policy.frame_period
    predictions, chunk_errors, commands, command_errors = [], [], [], []
    for episode in episodes:
        observations, targets = make_examples([episode], len(policy.times))
        predictions.append(policy(observations).detach().double().numpy())
        chunk_errors.append(predictions[-1] - targets.numpy())
        commands.append(play_chunks(predictions[-1], episode.actions[0], limits, period))
        steps = np.rint(np.arange(len(targets)) * period / CONTROL_PERIOD).astype(int)
        command_errors.append(commands[-1][steps] - episode.actions)
    scores = {
        "chunk error": compute_rms(chunk_errors),
        "chunk jerk": compute_rms_jerk(predictions, period),
        "played error": compute_rms(command_errors),
        "played jerk": compute_rms_jerk(commands, CONTROL_PERIOD),
    }
    return scores, predictions[0], commands[0]


def plot_episode(
    actions: Floats,
    outputs: dict[str, tuple[Floats, Floats]],
    names: list[str],
    frame_period: float,
    path: Path,
) -> None:
    """Eight seconds of the column that moves most, with every sixth chunk."""
    column = int(np.argmax(actions.std(0)))
    times = frame_period * np.arange(len(actions))
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(outputs), sharex=True, sharey=True)
    for axes, (title, (chunks, commands)) in zip(panels, outputs.items(), strict=True):
        axes.plot(times, actions[:, column], ".", color="0.5", markersize=4, label="recorded")
        chunk_times = times[::6] + frame_period * np.arange(1, chunks.shape[1] + 1)[:, None]
        lines = axes.plot(chunk_times, chunks[::6, :, column].T, color="C1", linewidth=0.8)
        lines[0].set_label("predicted chunks")
        axes.plot(CONTROL_PERIOD * np.arange(len(commands)), commands[:, column], label="played")
        axes.set(title=title, xlabel="time (s)", xlim=(0, min(8, times[-1])))
    panels[0].set_ylabel(names[column])
    panels[0].legend()
    figure.savefig(path, dpi=80)


def run_experiment(arguments: argparse.Namespace) -> dict[str, dict[str, float]]:
    episodes, names, frame_period = read_episodes(arguments.dataset)
    if len(episodes) < 2:
        raise SystemExit(f"{arguments.dataset} has one episode, and at least two are needed")
    episodes = episodes[:5] if arguments.quick else episodes
    held_out = episodes[::5]
    training_episodes = [episode for index, episode in enumerate(episodes) if index % 5]
    chunk_length = max(4, round(CHUNK_DURATION / frame_period))
    examples = make_examples(training_episodes, chunk_length)
    limits = estimate_limits(training_episodes, frame_period)

    observations, chunks = make_examples(held_out, chunk_length)
    hold_error = compute_rms([(chunks - observations[:, -1:, : len(names)]).double().numpy()])
    recorded_jerk = compute_rms_jerk([episode.actions for episode in held_out], frame_period)
    print(f"{len(training_episodes)} episodes for training and {len(held_out)} held out")
    print(f"RMS error of holding the last action: {hold_error:.2f}")
    print(f"RMS jerk of the recorded actions: {recorded_jerk:.0f}")

    scores, outputs = {"hold": {"chunk error": hold_error}}, {}
    for title, use_prodmp in (("raw actions", False), ("ProDMP head", True)):
        torch.manual_seed(arguments.seed)
        policy = Policy(*examples, frame_period, use_prodmp)
        train_policy(policy, *examples, arguments.epochs)
        scores[title], predictions, commands = evaluate_policy(policy, held_out, limits)
        outputs[title] = (predictions, commands)
        print(f"{title}:", ", ".join(f"{key} {value:.4g}" for key, value in scores[title].items()))
    plot_episode(held_out[0].actions, outputs, names, frame_period, arguments.picture)
    print(f"wrote {arguments.picture}")
    return scores


if __name__ == "__main__":
    parser = training.options(__doc__, epochs=30)
    parser.add_argument("dataset", type=Path, help="a LeRobot dataset's directory")
    parser.add_argument("--picture", type=Path, default="policy.png", help="the plot's file")
    results = run_experiment(parser.parse_args())
