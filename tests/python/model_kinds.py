"""A small model of each kind, from simulated motions.

Run as a program, it saves the kinds that its arguments name in saved_models/version_N/, for the
current format version N. The files there and in saved_models/ (version 1) stand for users' files,
and are never written again.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import kinema

SAVED = Path(__file__).parent / "saved_models"
TIMES = np.linspace(0, 2, 41)
LABELS = ["arc", "wave"] * 6


def motion(number, names=("x", "y")):
    rise = (1 - np.cos(np.pi * TIMES / 2)) / 2
    bend = np.sin(np.pi * (1 + number % 2) * rise) * (1 + 0.1 * np.sin(3 * number))
    values = np.column_stack([rise * (1 + 0.1 * np.cos(5 * number)), bend])
    return kinema.Trajectory(TIMES, values, names)


def pose(number):
    angle = motion(number).values[:, 0]
    turn = np.column_stack([np.cos(angle), *np.outer([0.6, 0.8, 0], np.sin(angle))])
    return kinema.Trajectory(TIMES, turn, ["qw", "qx", "qy", "qz"])


def rhythm():
    times = np.arange(300) / 50
    return kinema.Trajectory(times, np.sin(np.outer(times, [5, 10])), ["x", "y"])


SERIES = [motion(number) for number in range(12)]
ARCS = SERIES[:8:2]


def promp(**options):
    return kinema.ProMP.fit(ARCS, n_basis=8, **options)


def grasp(number):
    """A stroke from rest to rest, with a binary gripper that closes and opens."""
    gripper = (0.6 + 0.02 * number < TIMES) & (TIMES < 1.5)
    return kinema.Trajectory(TIMES, np.c_[motion(number).values[:, 0], gripper], ["x", "gripper"])


def make_frames(number):
    """The planar frames of the base and of the goal."""
    x, y = motion(number).values[-1]
    return [np.eye(3), np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])]


def fit_mixture():
    demos = [arc.values * [1, sign] for arc in ARCS[:3] for sign in (1, -1)]
    return kinema.ProMPMixture.fit([kinema.Trajectory(TIMES, d) for d in demos[:5]], n_basis=6)


def classifier(**options):
    return kinema.train_classifier(SERIES, LABELS, **options)


KINDS = {
    "promp": promp,
    "promp_pose": lambda: kinema.ProMP.fit([pose(number) for number in range(4)], n_basis=6),
    "promp_cyclic": lambda: kinema.ProMP.fit([rhythm()], n_basis=8, cyclic=True),
    "promp_context": lambda: promp(context=[[arc.values[-1, 0]] for arc in ARCS]),
    "promp_phase": lambda: promp(phase=kinema.Phase.through([0, 0.5, 1], [0, 0.3, 1])),
    "promp_via_point": lambda: promp().condition(1, [0.5, 1.05]),
    "promp_events": lambda: kinema.ProMP.fit(
        [grasp(number) for number in (0, 2, 4)], n_basis=10, rest="both"
    ),
    "promp_frames": lambda: promp(frames=[make_frames(number) for number in range(0, 8, 2)]),
    "promp_obstacle": lambda: promp().avoid_obstacles([([0.5, 0.95], 0.08)]),
    "mixture": fit_mixture,
    "dmp_events": lambda: kinema.DMP.fit(grasp(0), n_basis=10),
    "dmp": lambda: kinema.DMP.fit(SERIES[0], n_basis=10),
    "classifier_random": lambda: classifier(channels=16),
    "classifier_signature": lambda: classifier(depth=2),
    "classifier_trained": lambda: classifier(mode="trained", channels=1, max_epochs=3),
    "regressor": lambda: kinema.Regressor.fit(SERIES, np.arange(12) % 2, channels=16),
    "encoder": lambda: kinema.Encoder.fit(SERIES, channels=16),
    "library": lambda: kinema.SkillLibrary.fit(SERIES, LABELS, n_basis=6),
}


def outputs(model):
    """What a model makes of fixed inputs, as one row of numbers."""
    times, unseen = TIMES[::8], [motion(20), motion(21)]
    match model:
        case kinema.ProMPMixture():
            parts = [model.weights, model.assignments, *map(outputs, model.components)]
        case kinema.ProMP():
            given = model.with_context([1.02]) if model.context_size else model
            parts = [model.mean(times), model.std(times), given.mean(times, "velocity")]
            parts += model.events
        case kinema.DMP():
            parts = [model.rollout(times), *model.events]
        case kinema.Classifier():
            parts = [model.classify(unseen).probabilities]
        case kinema.Regressor():
            parts = [model.predict(unseen)]
        case kinema.Encoder():
            parts = [model.encode(unseen[:1])]
        case _:
            found = model.complete(unseen[0].values[:20], TIMES[:20], samples=5)
            parts = [found.probabilities, found.progress, found.rest.values]
    return np.concatenate([np.ravel(part) for part in parts])


def get_format_version():
    """The version that this build writes."""
    with tempfile.TemporaryDirectory() as directory:
        KINDS["dmp"]().save(path := Path(directory, "model.json"))
        return json.loads(path.read_text())["version"]


if __name__ == "__main__":
    (output_directory := SAVED / f"version_{get_format_version()}").mkdir(exist_ok=True)
    for kind in sys.argv[1:]:
        if not (path := output_directory / f"{kind}.json").exists():
            KINDS[kind]().save(path)
            expected = outputs(kinema.load(path)).tolist()
            path.with_suffix(".expected").write_text(json.dumps(expected) + "\n")
