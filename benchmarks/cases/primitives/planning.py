"""Limits, retiming, obstacles and ROS messages."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import toppra
import yaml
from plain.promp import DenseProMP, bumps

import kinema
from cases import Case, Draw, close
from cases.primitives.promp import learned

TIMES = np.linspace(0, 1, 101)


def retime_with_toppra(model: DenseProMP, bounds: Any) -> Any:
    constraints = [
        toppra.constraint.JointVelocityConstraint(bounds[0]),
        toppra.constraint.JointAccelerationConstraint(bounds[1]),
    ]
    path = toppra.SplineInterpolator(TIMES, model.mean(model.duration * TIMES))
    solver = toppra.algorithm.TOPPRA(constraints, path, parametrizer="ParametrizeConstAccel")
    return solver.compute_trajectory(0, 0)


def make_message(times: Any, states: list[Any]) -> dict[str, Any]:
    """A JointTrajectory from positions, velocities and accelerations."""
    stamps = np.transpose(np.divmod((times * 1e9).astype(int), 10**9)).tolist()
    rows = zip(stamps, *(values.tolist() for values in states), strict=True)
    points = [
        {
            "positions": position,
            "velocities": velocity,
            "accelerations": acceleration,
            "time_from_start": {"sec": seconds, "nanosec": nanoseconds},
        }
        for (seconds, nanoseconds), position, velocity, acceleration in rows
    ]
    return {"points": points}


def make_obstacle(model: kinema.ProMP) -> tuple[Any, float]:
    """The centre and radius of a sphere that the mean crosses at its greatest speed."""
    time = model.duration * (0.3 + 0.4 * TIMES)
    velocities = model.mean(time, "velocity")
    index = np.linalg.norm(velocities, axis=1).argmax()
    radius = 0.03 * float(np.linalg.norm(velocities[index])) * model.duration
    return model.mean(time[index]) + 0.3 * radius, radius


def make_limit_cases(draw: Draw) -> Iterator[Case]:
    joints, bases = draw.size((1, 3), (6, 9)), draw.size((12, 20), (18, 24))
    model = learned(draw, joints, bases, rest="both")
    dense, shape = DenseProMP.of(model), f"{joints} x {bases} weights"
    bounds = dense.peaks() * [[0.95], [0.9]]
    limits, random = kinema.Limits(None, None, *bounds), np.random.default_rng(0)
    loose_limits, goal = kinema.Limits(None, None, *(1.1 * bounds)), model.mean(1.0) + 0.01

    def check_paths(ours: kinema.ProMP, weights: Any) -> None:
        close(0.03)(ours.mean(TIMES), dense.rows(TIMES) @ weights.T)

    def check_durations(ours: Any, theirs: Any) -> None:
        close(0.1)(ours.duration, theirs.duration)

    def sample_within() -> Any:
        moves = random.standard_normal((5, len(dense.root))) @ dense.root.T
        samples = dense.weights + moves.reshape(5, *dense.weights.shape)
        return [replace(dense, weights=weights).within(1.1 * bounds) for weights in samples]

    def plan_motion() -> Any:
        moved = dense.condition(dense.rows(np.array([0.0, 1.0])), np.array([dense.mean(0), goal]))
        return replace(moved, duration=moved.shortest_duration(bounds))

    via_points = [kinema.ViaPoint(1.0, goal)]
    rows: dict[str, tuple[Any, ...]] = {
        "ProMP.within": (partial(model.within, limits), partial(dense.within, bounds), check_paths),
        "ProMP.violations": (
            partial(model.violations, limits),
            lambda: np.nonzero(dense.peaks() > bounds),
            lambda ours, theirs: close()(len(ours) >= len(theirs[0]), 1),
        ),
        "ProMP.shortest_duration": (
            partial(model.shortest_duration, limits),
            partial(dense.shortest_duration, bounds),
            close(2e-3),
        ),
        "ProMP.shortest_duration, reshape": (
            partial(model.shortest_duration, limits, reshape=True),
            partial(dense.shortest_duration, bounds, reshape=True),
            None,
        ),
        "ProMP.retime": (
            partial(model.retime, limits),
            lambda: replace(dense, duration=dense.shortest_duration(bounds)),
            check_durations,
        ),
        "ProMP.sample, limits": (
            partial(model.sample, TIMES, 5, limits=loose_limits),
            sample_within,
            None,
        ),
        "plan_motion": (
            partial(kinema.plan_motion, model, via_points, duration="shortest", limits=limits),
            plan_motion,
            None,
        ),
    }
    for name, (ours, theirs, check) in rows.items():
        yield Case(name, shape, ours, theirs, "SciPy", check=check)
    ours = partial(model.retime, limits, vary_pace=True)
    theirs = partial(retime_with_toppra, dense, bounds)
    yield Case("ProMP.retime, vary_pace", shape, ours, theirs, "toppra", check=check_durations)


def make_message_cases(draw: Draw) -> Iterator[Case]:
    joints, bases = draw.size((2, 4), (6, 9)), 20
    names = [f"joint{index}" for index in range(joints)]
    demos = [kinema.Trajectory(None, values, names) for values in draw.motions(10, 100, joints)]
    model = kinema.ProMP.fit(demos, None, bases, plain="*", rest="both").with_duration(1)
    dense, times = DenseProMP.of(model), np.linspace(0, 1, draw.size((50, 100), (500, 1000)) + 1)
    yield Case(
        "make_joint_trajectory",
        f"{len(times)} x {joints}",
        partial(kinema.make_joint_trajectory, model, rate=len(times) - 1),
        lambda: make_message(times, [rows @ dense.weights.T for rows in bumps(times, bases, 2)]),
        check=lambda *messages: close(1e-6)(*(one["points"][-1]["positions"] for one in messages)),
    )


def make_obstacle_cases(draw: Draw) -> Iterator[Case]:
    model = learned(draw, 3, draw.size((12, 20), (30, 60)))
    obstacle = make_obstacle(model)
    ours = partial(model.avoid_obstacles, [obstacle])
    theirs = partial(DenseProMP.of(model).avoid_sphere, *obstacle)
    yield Case("ProMP.avoid_obstacles", f"3 x {model.n_basis} weights", ours, theirs)


def read_limits(urdf_path: Path, yaml_path: Path) -> dict[str, Any]:
    limits = yaml.load(yaml_path.read_bytes(), yaml.CSafeLoader)["joint_limits"]
    for joint in ElementTree.parse(urdf_path).iter("joint"):
        for limit in joint.iter("limit"):
            limits[joint.get("name")] |= {key: float(text) for key, text in limit.items()}
    return dict(limits)


def make_file_cases(draw: Draw) -> Iterator[Case]:
    names = [f"joint{index}" for index in range(draw.size((3, 7), (30, 60)))]
    paths = draw.folder / "robot.urdf", draw.folder / "joint_limits.yaml"
    limit = '<limit lower="-2.5" upper="2.5" velocity="2.2" effort="80"/>'
    joints = "".join(f'<joint name="{name}" type="revolute">{limit}</joint>' for name in names)
    paths[0].write_text(f'<robot name="arm">{joints}</robot>')
    fields = {name: {"has_acceleration_limits": True, "max_acceleration": 15} for name in names}
    paths[1].write_text(yaml.safe_dump({"joint_limits": fields}))
    calls = partial(kinema.read_limits, *paths), partial(read_limits, *paths)
    yield Case("read_limits", f"{len(names)} joints", *calls, "PyYAML, ElementTree")


def cases(draw: Draw) -> Iterator[Case]:
    for make_cases in make_limit_cases, make_message_cases, make_obstacle_cases, make_file_cases:
        yield from make_cases(draw)
