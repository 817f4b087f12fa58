"""What is done with a ProMP, beside a dense one in NumPy, which is quicker than the peer's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from plain import promp as plain
from plain.promp import DenseProMP
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from timing import Call

import kinema
from cases import Case, Draw, close
from cases.primitives.learning import poses_of


def learned(draw: Draw, dimension: int, bases: int, **options: Any) -> kinema.ProMP:
    demos = draw.motions(10, 100, dimension)
    return kinema.ProMP.fit(demos, None, bases, plain="*", **options)


def same_weights(ours: kinema.ProMP, theirs: Any, tolerance: float = 1e-6) -> None:
    close(tolerance)(ours.weight_mean, getattr(theirs, "weights", theirs))


def queries(draw: Draw) -> Iterator[Case]:
    dimension, bases = draw.size((1, 7), (15, 40)), draw.size((10, 20), (20, 30))
    model = learned(draw, dimension, bases)
    dense = DenseProMP.of(model)
    times = np.linspace(0, 1, draw.size((30, 200), (1000, 4000)))
    few, count = times[:: 1 + len(times) // 200], draw.size((1, 20), (100, 300))
    size, shape = f"{dimension} x {bases} weights", f"{len(times)} x {dimension}, {bases} bases"
    stops, demo = np.array([0, 0.45, 1]), model.sample(times, 1)[0]
    targets = model.sample(stops, 1)[0]
    points = [kinema.ViaPoint(*point) for point in zip(stops, targets, strict=True)]
    pinned, dense_pinned = model.condition_on(points), dense.condition(dense.rows(stops), targets)
    shaped, random = kinema.Phase.exponential(2), np.random.default_rng(0)
    own, shared = draw.walks(dimension, bases, bases), draw.walks(1, 17, dimension * bases)[0]
    other_weights = 2 * dense.weights
    agreeing = {
        "mean": (lambda: model.mean(times), lambda: dense.mean(times)),
        "mean, acceleration": (
            lambda: model.mean(times, "acceleration"),
            lambda: dense.mean(times, 2),
        ),
        "compute_basis_matrix": (
            lambda: model.compute_basis_matrix(times),
            lambda: dense.rows(times),
        ),
        "with_weights, mean": (
            lambda: model.with_weights(other_weights).mean(times),
            lambda: replace(dense, weights=other_weights).mean(times),
        ),
        "from_weights, mean": (
            lambda: kinema.ProMP.from_weights(other_weights, 1.0).mean(times),
            lambda: replace(dense, weights=other_weights).mean(times),
        ),
        "std": (lambda: model.std(times), lambda: dense.std(times)),
        "std, after via-points": (lambda: pinned.std(times), lambda: dense_pinned.std(times)),
        "log_likelihood": (
            lambda: model.log_likelihood(demo),
            lambda: dense.log_likelihood(times, demo),
        ),
        "log_likelihood, after via-points": (
            lambda: pinned.log_likelihood(demo),
            lambda: dense_pinned.log_likelihood(times, demo),
        ),
        "with_duration, mean": (
            lambda: model.with_duration(2).mean(times),
            lambda: replace(dense, duration=2).mean(times),
        ),
        "with_phase, mean": (
            lambda: model.with_phase(shaped).mean(times),
            lambda: dense.mean(np.expm1(-2 * times) / np.expm1(-2)),
        ),
    }
    for name, (ours, theirs) in agreeing.items():
        yield Case(f"ProMP.{name}", shape, ours, theirs, check=close(1e-6))
    yield Case(
        "ProMP.mean, one time",
        size,
        lambda: model.mean(0.3),
        lambda: dense.mean(0.3),
        check=close(),
    )
    yield Case(
        "ProMP.covariance",
        size,
        lambda: model.covariance(0.45),
        lambda: dense.moments(dense.rows(stops[1:2])) + np.diag(dense.noise),
        check=close(),
    )
    yield Case(
        "ProMP.weight_covariance",
        size,
        lambda: model.weight_covariance,
        lambda: shared.T @ shared + block_diag(*own.transpose(0, 2, 1) @ own),
    )
    yield Case(
        "ProMP.sample",
        f"{count} x {len(few)} x {dimension}, {bases} bases",
        lambda: model.sample(few, count),
        lambda: dense.sample(few, count, random),
    )
    yield Case(
        "ProMP.condition",
        size,
        lambda: model.condition(1.0, targets[2]),
        lambda: dense.condition(dense.rows(stops[2:]), targets[2]),
        check=same_weights,
    )
    yield Case(
        "ProMP.condition_on",
        f"{size}, 3 via-points",
        lambda: model.condition_on(points),
        lambda: dense.condition(dense.rows(stops), targets),
        check=same_weights,
    )

    def with_ends_kept() -> Any:
        ends = np.array([0.0, 1.0])
        rows = np.r_[dense.rows(ends), dense.rows(ends, 1)]
        return dense.condition(rows, np.r_[dense.mean(ends[:1]), targets[2:], dense.mean(ends, 1)])

    goal = [kinema.ViaPoint(1.0, targets[2])]
    yield Case("ProMP.adapt", size, lambda: model.adapt(goal), with_ends_kept)

    told = learned(draw, dimension, bases, context=draw.random.normal(size=(10, 2)))
    context, cross = np.array([0.3, -0.2]), dense.spread[:2].copy()

    def given_context() -> Any:
        gain = np.linalg.solve(cross[:, :2], cross)
        return dense.weights.ravel() + context @ gain, dense.spread - cross.T @ gain

    yield Case("ProMP.with_context", size, lambda: told.with_context(context), given_context)


def task_space(draw: Draw) -> Iterator[Case]:
    joints = draw.size((3, 7), (15, 30))
    model = learned(draw, joints, 20)
    dense = DenseProMP.of(model)

    def hand(angles: Any) -> Any:
        headings = angles.cumsum()
        return np.array([np.cos(headings).sum(), np.sin(headings).sum()])

    def jacobian(angles: Any) -> Any:
        headings = angles.cumsum()[::-1]
        return np.array([-np.sin(headings), np.cos(headings)]).cumsum(1)[:, ::-1]

    target = hand((3 * model.mean(1.0) + model.sample(1.0, 1)[0]) / 4)
    points = [kinema.TaskViaPoint(1, target)]
    yield Case(
        "condition_in_task_space",
        f"{joints} joints",
        lambda: kinema.condition_in_task_space(model, points, hand, jacobian),
        lambda: dense.in_task_space(1, target, hand, jacobian),
        check=lambda ours, theirs: same_weights(ours, theirs, 1e-3),
    )


def poses(draw: Draw) -> Iterator[Case]:
    model = kinema.ProMP.fit(poses_of(draw.motions(8, 100, 6)), quaternions="xyzw")
    dense, centre = DenseProMP.of(model), Rotation.from_quat(model.mean(0.5)[3:])
    times = np.linspace(0, 1, draw.size((30, 200), (1000, 4000)))
    goal, end = model.sample(1.0, 1)[0], np.ones(1)

    def to_poses(values: Any) -> Any:
        return np.c_[values[:, :3], (centre * Rotation.from_rotvec(values[:, 3:])).as_quat()]

    def spin() -> Any:
        early, late = (Rotation.from_rotvec(dense.mean(times + step)[:, 3:]) for step in (0, 1e-6))
        return centre.apply((late * early.inv()).as_rotvec() / 1e-6)

    def spreads() -> Any:
        """Of the components, to first order."""
        deviations, turns = dense.std(times), to_poses(dense.mean(times))[:, 3:] ** 2
        others = turns[:, [[3, 2, 1], [2, 3, 0], [1, 0, 3], [0, 1, 2]]]
        return np.c_[deviations[:, :3], np.sqrt(others @ deviations[:, 3:, None] ** 2)[..., 0] / 2]

    def turned() -> Any:
        target = np.r_[goal[:3], (centre.inv() * Rotation.from_quat(goal[3:])).as_rotvec()]
        return dense.condition(dense.rows(end), target)

    for name, ours, theirs in (
        ("mean", lambda: model.mean(times), lambda: to_poses(dense.mean(times))),
        ("std", lambda: model.std(times), spreads),
        ("angular_velocity", lambda: model.angular_velocity(times), spin),
        ("condition", lambda: model.condition(1.0, goal), turned),
    ):
        yield Case(f"ProMP.{name}, poses", f"{len(times)} x 7", ours, theirs, "SciPy")


def combinations(draw: Draw) -> Iterator[Case]:
    dimension = draw.size((1, 7), (15, 30))
    demos = draw.motions(20, 100, dimension)
    parts = [kinema.ProMP.fit(half, None, 20, plain="*") for half in (demos[:10], demos[10:])]
    dense, shape = [DenseProMP.of(part) for part in parts], f"2 x {dimension} x 20 weights"
    rise = np.linspace(0, 1, 244)
    fade = [{0.0: 1.0, 1.0: 0.0}, {0.0: 0.0, 1.0: 1.0}]
    size = kinema.chain(parts).n_basis

    def same_path(ours: kinema.ProMP, theirs: Any) -> None:
        close(0.01)(ours.mean(rise), plain.bumps(rise, 81)[0] @ theirs[0].T)

    yield Case(
        "blend",
        shape,
        lambda: kinema.blend(parts),
        lambda: plain.blend(dense, np.ones((2, len(rise))), 81),
        check=same_path,
    )
    yield Case(
        "blend, fading",
        shape,
        lambda: kinema.blend(parts, fade),
        lambda: plain.blend(dense, np.array([1 - rise, rise]), 81),
    )
    yield Case("chain", shape, lambda: kinema.chain(parts), lambda: plain.chain(dense, size))


def phases(draw: Draw) -> Iterator[Case]:
    times = np.linspace(0, 1, draw.size((30, 200), (5000, 50_000)))
    shares = np.linspace(0, 1, draw.size((4, 10), (100, 300)))
    knots, shape = (shares + shares**2) / 2, f"{len(times)} times"

    def spline(at: Any, values: Any) -> Any:
        curve = CubicSpline(at, values)
        return np.stack([curve(times, order) for order in range(3)], axis=1)

    def decaying() -> Any:
        left = np.exp(-3 * times) / -np.expm1(-3)
        return np.stack([1 / -np.expm1(-3) - left, 3 * left, -9 * left], axis=1)

    def states(make: Call) -> Any:
        return make().states(times)

    def ease(share: Any) -> Any:
        return (share + share * share) / 2

    samples = np.linspace(0, 1, 257)
    for name, ours, theirs in (
        (
            "linear",
            kinema.Phase.linear,
            lambda: np.stack([times, np.ones_like(times), np.zeros_like(times)], axis=1),
        ),
        ("exponential", kinema.Phase.exponential, decaying),
        ("through", lambda: kinema.Phase.through(shares, knots), lambda: spline(shares, knots)),
        (
            "from_function",
            lambda: kinema.Phase.from_function(ease),
            lambda: spline(samples, [ease(share) for share in samples.tolist()]),
        ),
    ):
        yield Case(
            f"Phase.{name}, states",
            shape,
            partial(states, ours),
            theirs,
            check=close(1e-6),
        )


def cases(draw: Draw) -> Iterator[Case]:
    for part in (queries, task_space, poses, combinations, phases):
        yield from part(draw)
