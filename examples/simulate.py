"""Writes the simulated recordings in examples/data."""

import math
import random
from collections.abc import Callable
from pathlib import Path

DATA = Path(__file__).parent / "data"

GESTURES: dict[str, Callable[[float], tuple[float, float]]] = {
    "clockwise": lambda angle: (math.cos(angle), -math.sin(angle)),
    "anticlockwise": lambda angle: (math.cos(angle), math.sin(angle)),
    "eight": lambda angle: (math.cos(angle), math.sin(2 * angle)),
}


def reach(noise: random.Random) -> str:
    """A hand that lifts over an obstacle to a goal, logged at about 20 Hz with jitter."""
    duration = noise.uniform(1.8, 2.2)
    goal = [noise.gauss(centre, 0.03) for centre in (0.5, 0.2, 0.1)]
    lift = noise.gauss(0.2, 0.02)
    rows = ["time,x,y,z"]
    for step in range(int(20 * duration) + 1):
        time = (step + noise.uniform(0, 0.3)) / 20
        phase = min(time / duration, 1)
        progress = phase**3 * (10 - 15 * phase + 6 * phase**2)  # Minimum jerk.
        position = [progress * end + noise.gauss(0, 0.001) for end in goal]
        position[2] += lift * math.sin(math.pi * progress)
        rows.append(",".join(f"{value:.4f}" for value in (time, *position)))
    return "\n".join(rows) + "\n"


def gesture(name: str, noise: random.Random) -> str:
    """One line of a .ts file: a shape drawn at some size and pace."""
    length, size, pace = noise.randint(18, 30), noise.uniform(0.7, 1.3), noise.uniform(0.8, 1.25)
    points = [GESTURES[name](math.tau * (step / length) ** pace) for step in range(length + 1)]
    axes = [
        ",".join(f"{size * value + noise.gauss(0, 0.08):.2f}" for value in axis)
        for axis in zip(*points, strict=True)
    ]
    return ":".join([*axes, name])


def gesture_file(each: int, noise: random.Random) -> str:
    header = [
        "# Simulated by examples/simulate.py",
        "@problemName Gestures",
        "@timeStamps false",
        "@missing false",
        "@univariate false",
        "@dimensions 2",
        "@equalLength false",
        "@classLabel true " + " ".join(GESTURES),
        "@data",
    ]
    return "\n".join(header + [gesture(name, noise) for name in list(GESTURES) * each]) + "\n"


def begun_gesture(noise: random.Random) -> str:
    """The first half of a figure of eight."""
    points = [GESTURES["eight"](math.tau * step / 24) for step in range(13)]
    return "".join(f"{noise.gauss(x, 0.08):.2f},{noise.gauss(y, 0.08):.2f}\n" for x, y in points)


def simulate_session(noise: random.Random) -> str:
    """Each gesture twice at 20 Hz, with a rest at its last point after each."""
    points = []
    for name in list(GESTURES) * 2:
        length = noise.randint(21, 27)
        shape = [GESTURES[name](math.tau * step / length) for step in range(length + 1)]
        points += [(noise.gauss(x, 0.08), noise.gauss(y, 0.08)) for x, y in shape]
        points += [
            (noise.gauss(1, 0.08), noise.gauss(0, 0.08)) for _ in range(noise.randint(20, 40))
        ]
    rows = [f"{step / 20:.2f},{x:.2f},{y:.2f}" for step, (x, y) in enumerate(points)]
    return "\n".join(["time,x,y", *rows]) + "\n"


def main() -> None:
    noise = random.Random(0)
    (DATA / "reach").mkdir(parents=True, exist_ok=True)
    for number in range(1, 7):
        (DATA / "reach" / f"demo{number}.csv").write_text(reach(noise))
    (DATA / "gestures_train.ts").write_text(gesture_file(10, noise))
    (DATA / "gestures_test.ts").write_text(gesture_file(2, noise))
    (DATA / "begun.csv").write_text(begun_gesture(noise))
    (DATA / "session.csv").write_text(simulate_session(noise))


if __name__ == "__main__":
    main()
