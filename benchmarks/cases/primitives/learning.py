"""From recordings to a ProMP."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from movement_primitives.promp import ProMP as PeerProMP
from plain import preparation
from plain.promp import DenseProMP, fitter, multiply_frames
from scipy.spatial.transform import Rotation
from sklearn.cluster import KMeans

import kinema
from cases import Case, Draw, close

PEER = "movement-primitives"
ITERATIONS = 5  # The peer's default is 1,000.


def fit_peer(demos: Any) -> Any:
    peer = PeerProMP(demos[0].shape[1], 20)
    times = [np.linspace(0, 1, len(demo)) for demo in demos]
    peer.imitate(times, demos, n_iter=ITERATIONS, min_delta=0)
    return peer


def poses_of(motions: Any) -> Any:
    """A position and a quaternion from six columns."""
    turns = Rotation.from_rotvec(0.3 * motions[..., 3:].reshape(-1, 3)).as_quat()
    return np.concatenate([motions[..., :3], turns.reshape(*motions.shape[:2], 4)], axis=-1)


def rhythm(draw: Draw, count: int, samples: int, dimension: int) -> Any:
    """Cycles whose tempo wanders by a few per cent."""
    turns = np.arange(count * samples) / samples
    angles = 2 * np.pi * (turns + 0.1 * np.sin(turns / 2))[:, None] + np.arange(dimension)
    return draw.random.normal(np.sin(angles) + 0.3 * np.cos(2 * angles + 1), 0.02)


def fits(draw: Draw) -> Iterator[Case]:
    count, length = draw.size((3, 6), (8, 12)), draw.size((40, 80), (120, 160))
    dimension = draw.size((1, 3), (6, 8))
    demos = draw.motions(count, length, dimension)
    ragged = [preparation.resampled(demo, length - 3 * index) for index, demo in enumerate(demos)]
    poses, context = poses_of(draw.motions(count, length, 6)), demos[:, -1, :2]
    shape = f"{count} x {length} x {dimension}"
    fit = kinema.ProMP.fit
    yield Case("ProMP.fit", shape, lambda: fit(demos), lambda: fit_peer(demos), PEER)
    yield Case("ProMP.fit, ragged", shape, lambda: fit(ragged), lambda: fit_peer(ragged), PEER)
    yield Case(
        "ProMP.fit, maximum likelihood",
        shape,
        lambda: fit(
            demos, None, 20, maximum_likelihood=True, max_iterations=ITERATIONS, tolerance=0
        ),
        lambda: fit_peer(demos),
        PEER,
    )
    yield Case(
        "ProMP.fit, context",
        shape,
        lambda: fit(demos, context=context),
        lambda: fit_peer(demos),
        f"{PEER}, no context",
    )
    yield Case(
        "ProMP.fit, poses",
        f"{count} x {length} x 7",
        lambda: fit(poses),
        lambda: fit_peer(poses),
        f"{PEER}, as numbers",
    )
    levels = np.arange(length) > draw.random.uniform(0.4, 0.6, (count, 1)) * length
    grasps = np.dstack([demos, levels])
    yield Case("ProMP.fit, events", shape, partial(fit, grasps), partial(fit_peer, grasps), PEER)
    add = partial(fit(demos[1:]).add_demonstrations, demos[:1])
    yield Case("ProMP.add_demonstrations", shape, add, partial(fit_peer, demos), f"{PEER}, refit")
    cycles = rhythm(draw, count + 2, length, dimension)
    yield Case(
        "ProMP.fit, cyclic",
        f"{len(cycles)} x {dimension}",
        lambda: fit([cycles], cyclic=True),
        lambda: fit_peer(preparation.find_cycles(cycles)),
        f"SciPy, {PEER}",
    )


def draw_frames(draw: Draw, count: int) -> Any:
    """(count, 2, 4, 4): the identity and an object's pose."""
    frames = np.tile(np.eye(4), (count, 2, 1, 1))
    frames[:, 1, :3, :3] = Rotation.from_rotvec(draw.random.normal(0, 0.2, (count, 3))).as_matrix()
    frames[:, 1, :3, 3] = draw.random.normal(1, 0.2, (count, 3))
    return frames


def fit_peer_in_frames(demos: Any, frames: Any) -> list[Any]:
    return [
        fit_peer((demos - frame[:, None, :3, 3]) @ frame[:, :3, :3])
        for frame in frames.swapaxes(0, 1)
    ]


def make_frame_cases(draw: Draw) -> Iterator[Case]:
    count, length = draw.size((3, 6), (8, 12)), draw.size((40, 80), (120, 160))
    frames, phases = draw_frames(draw, count), np.linspace(0, 1, length)[:, None]
    demos = 0.1 * draw.motions(count, length, 3) + phases**2 * frames[:, 1, None, :3, 3]
    fit, shape = partial(kinema.ProMP.fit, demos, None, 20), f"{count} x {length} x 3"
    theirs = partial(fit_peer_in_frames, demos, frames)
    yield Case("ProMP.fit, frames", shape, partial(fit, frames=frames), theirs, PEER)
    ours = partial(fit(frames=frames).with_frames, frames[0])
    product = partial(multiply_frames, [DenseProMP.of(fit())] * 2, frames[0])
    yield Case("ProMP.with_frames", "2 frames, 3 x 20 weights", ours, product)


def draw_routes(draw: Draw) -> Any:
    """Demonstrations that alternate between two routes with the same ends."""
    count, length = 2 * draw.size((3, 4), (6, 8)), draw.size((40, 80), (120, 160))
    demos = 0.1 * draw.motions(count, length, draw.size((2, 3), (6, 8)))
    demos[..., 0] += np.outer((-1) ** np.arange(count), np.sin(np.linspace(0, np.pi, length)) ** 2)
    return demos


def fit_peer_mixture(demos: Any) -> list[Any]:
    weights = fitter(np.linspace(0, 1, demos.shape[1]), 20) @ demos
    labels = KMeans(2, random_state=0).fit_predict(weights.reshape(len(demos), -1))
    return [fit_peer(demos[labels == label]) for label in range(2)]


def make_mixture_cases(draw: Draw) -> Iterator[Case]:
    demos = draw_routes(draw)
    fit, shape = partial(kinema.ProMPMixture.fit, demos), " x ".join(map(str, demos.shape))
    yield Case("ProMPMixture.fit", shape, fit, partial(fit_peer_mixture, demos), f"{PEER}, k-means")
    mixture, time = fit(), np.array([0.5])
    parts, target = list(map(DenseProMP.of, mixture.components)), mixture.sample(0.5, 1)[0]

    def condition_parts() -> Any:
        conditioned = [part.condition(part.rows(time), target) for part in parts]
        energies = []
        for part in parts:
            covariance, residual = part.moments(part.rows(time)), target - part.mean(0.5)
            distance = residual @ np.linalg.solve(covariance, residual)
            energies.append(distance + np.linalg.slogdet(covariance)[1])
        return conditioned[np.argmin(energies)]

    yield Case(
        "ProMPMixture.condition",
        shape,
        partial(mixture.condition, 0.5, target),
        condition_parts,
        check=lambda ours, theirs: close(1e-4)(ours.weight_mean, theirs.weights),
    )


def same_count(ours: kinema.Cycles, theirs: list[Any]) -> None:
    assert abs(len(ours.cycles) - len(theirs)) <= 3


def preparations(draw: Draw) -> Iterator[Case]:
    count, length = draw.size((3, 6), (15, 30)), draw.size((80, 300), (3000, 8000))
    dimension = draw.size((1, 4), (6, 14))
    demos = list(draw.motions(count, length, dimension))
    idle = draw.random.normal(np.pad(demos[0], ((length // 4,), (0,)), "edge"), 0.005)
    shape = f"{len(idle)} x {dimension}"
    yield Case("trim", shape, lambda: kinema.trim(idle), lambda: preparation.trim(idle), "SciPy")
    shape = f"{count} x {length} x {dimension}"
    yield Case("align", shape, lambda: kinema.align(demos), lambda: preparation.align(demos))
    cycles = rhythm(draw, draw.size((6, 12), (40, 80)), draw.size((30, 80), (100, 400)), dimension)
    yield Case(
        "find_cycles",
        f"{len(cycles)} x {dimension}",
        lambda: kinema.find_cycles([cycles]),
        lambda: preparation.find_cycles(cycles),
        "SciPy",
        check=same_count,
    )


def cases(draw: Draw) -> Iterator[Case]:
    yield from fits(draw)
    yield from make_frame_cases(draw)
    yield from make_mixture_cases(draw)
    yield from preparations(draw)
