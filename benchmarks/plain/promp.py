"""A ProMP and what is done with one, in NumPy and SciPy, with a dense weight covariance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh, null_space, solve_triangular
from scipy.optimize import nnls

import kinema


def bumps(phases: Any, size: int, order: int = 0) -> list[Any]:
    """Kinema's normalised Gaussians, as (phase, function), and their derivatives up to `order`."""
    margin = 3 if size > 80 else 1
    intervals = size - 1 - 2 * margin
    gaps = np.arange(-margin, size - margin) - intervals * np.asarray(phases)[..., None]
    values = np.exp(-0.5 * gaps * gaps)
    values /= values.sum(-1, keepdims=True)
    if order == 0:
        return [values]
    slopes = intervals * (gaps - (values * gaps).sum(-1, keepdims=True))
    first = values * slopes
    if order == 1:
        return [values, first]
    second = first * slopes
    return [values, first, second - values * second.sum(-1, keepdims=True)]


def regularize(covariance: Any) -> Any:
    """In place. The velocity at an end at rest has no variance, so `covariance` can be singular."""
    covariance.flat[:: len(covariance) + 1] += 1e-12
    return covariance


@dataclass(frozen=True)
class DenseProMP:
    weights: Any  # (dimension, function)
    spread: Any
    noise: Any
    duration: float = 1.0

    @classmethod
    def of(cls, model: kinema.ProMP) -> "DenseProMP":
        return cls(model.weight_mean, model.weight_covariance, model.position_noise, model.duration)

    @cached_property
    def root(self) -> Any:
        """(weight, latent). Like `blocks`, it is kept, so timings leave it out."""
        values, vectors = eigh(self.spread)
        return vectors * np.sqrt(values.clip(0))

    @cached_property
    def blocks(self) -> Any:
        return np.einsum("dkdl->dkl", self.spread.reshape(2 * self.weights.shape)).copy()

    def rows(self, times: Any, order: int = 0) -> Any:
        return bumps(times / self.duration, self.weights.shape[1], order)[-1] / self.duration**order

    def mean(self, times: Any, order: int = 0) -> Any:
        return self.rows(times, order) @ self.weights.T

    def std(self, times: Any) -> Any:
        rows = self.rows(times)
        return np.sqrt(np.einsum("dtk,tk->td", rows @ self.blocks, rows) + self.noise)

    def project(self, rows: Any, matrix: Any) -> Any:
        """Ψ times a matrix with a row for each weight: (row · dimension, column)."""
        each = rows @ matrix.reshape(*self.weights.shape, -1)
        return each.transpose(1, 0, 2).reshape(-1, each.shape[2])

    def moments(self, rows: Any) -> Any:
        return self.project(rows, self.project(rows, self.spread).T)

    def sample(self, times: Any, count: int, random: np.random.Generator) -> Any:
        moves = random.standard_normal((count, len(self.root))) @ self.root.T
        weights = self.weights + moves.reshape(count, *self.weights.shape)
        return self.rows(times) @ weights.transpose(0, 2, 1)

    def log_likelihood(self, times: Any, demo: Any) -> float:
        rows = self.rows(times)
        scaled = (demo - rows @ self.weights.T) / np.sqrt(self.noise)
        root = self.root.reshape(*self.weights.shape, -1) / np.sqrt(self.noise)[:, None, None]
        white = (np.linalg.cholesky(rows.T @ rows).T @ root).reshape(self.root.shape)
        lower, _ = cho_factor(np.eye(len(white)) + white.T @ white, lower=True, check_finite=False)
        pull = (scaled.T @ rows).ravel() @ root.reshape(white.shape)
        explained = solve_triangular(lower, pull, lower=True, check_finite=False)
        volume = len(demo) * np.log(2 * np.pi * self.noise).sum() + 2 * np.log(np.diag(lower)).sum()
        return float(explained @ explained - (scaled * scaled).sum() - volume) / 2

    def update(self, rows: Any, targets: Any) -> tuple[Any, Any, Any]:
        """The Kalman update's new weights, and the two factors of what Σw loses."""
        cross = self.project(rows, self.spread)
        factor = cho_factor(regularize(self.project(rows, cross.T)), check_finite=False)
        gain = cho_solve(factor, cross, check_finite=False)
        change = (targets - rows @ self.weights.T).ravel() @ gain
        return self.weights + change.reshape(self.weights.shape), gain, cross

    def moved(self, rows: Any, targets: Any) -> Any:
        """The new weights alone."""
        cross = self.project(rows, self.spread)
        pulls = np.linalg.solve(
            regularize(self.project(rows, cross.T)), (targets - rows @ self.weights.T).ravel()
        )
        return self.weights + (pulls @ cross).reshape(self.weights.shape)

    def condition(self, rows: Any, targets: Any) -> "DenseProMP":
        weights, gain, cross = self.update(rows, targets)
        return replace(self, weights=weights, spread=self.spread - gain.T @ cross)

    def in_task_space(self, time: float, target: Any, forward: Any, jacobian: Any) -> "DenseProMP":
        """The iterated Kalman update."""
        row = self.rows(np.array([time]))
        cross = self.project(row, self.spread)
        spread, start = self.project(row, cross.T), self.mean(time)
        joints = start
        for _ in range(100):
            slopes = jacobian(joints)
            inverse = np.linalg.inv(slopes @ spread @ slopes.T)
            pull = slopes.T @ inverse @ (target - forward(joints) + slopes @ (joints - start))
            joints, before = start + spread @ pull, joints
            if np.abs(joints - before).max() < 1e-7:
                break
        seen = slopes @ cross
        weights = self.weights + (pull @ cross).reshape(self.weights.shape)
        return replace(self, weights=weights, spread=self.spread - seen.T @ inverse @ seen)

    def avoid_sphere(self, centre: Any, radius: float) -> "DenseProMP":
        """Conditions the deepest point on the surface, until the mean is outside."""
        model, rows = self, self.rows(np.linspace(0, self.duration, 200))
        for _ in range(20):
            offsets = rows @ model.weights.T - centre
            distances = np.linalg.norm(offsets, axis=1)
            if distances[index := distances.argmin()] >= radius:
                break
            target = centre + 1.1 * radius * offsets[index] / distances[index]
            model = model.condition(rows[index : index + 1], target)
        return model

    def peaks(self) -> Any:
        """(2, dimension): of velocity and acceleration, to about 1e-4."""
        _, *rates = bumps(np.linspace(0, 1, 40 * self.weights.shape[1]), self.weights.shape[1], 2)
        peaks = [np.abs(self.weights @ rows.T).max(1) for rows in rates]
        return np.array([peaks[0] / self.duration, peaks[1] / self.duration**2])

    @cached_property
    def correction_root(self) -> Any:
        """A root of a Matérn kernel in each dimension, given both ends' position and velocity."""
        count, size = self.weights.shape
        centres = np.arange(size) / (size - (7 if size > 80 else 3))
        scaled = np.sqrt(3) * np.abs(centres[:, None] - centres) / 0.04
        root = np.linalg.cholesky((1 + scaled) * np.exp(-scaled))
        return np.kron(np.eye(count), root @ null_space(np.vstack(bumps([0, 1], size, 1)) @ root))

    def within(self, bounds: Any) -> Any:
        """Weights that keep limits like `peaks` on a grid, or None: Lawson and Hanson's (1974) LDP.

        Only the constraints that a round's motion breaks are added.
        """
        times = np.linspace(0, self.duration, 12 * self.weights.shape[1])
        rows = np.stack([self.rows(times, order) for order in (1, 2)])
        root = self.correction_root.reshape(*self.weights.shape, -1)
        start = rows @ self.weights.T
        weights, system = self.weights, np.empty((0, root.shape[-1] + 1))
        for _ in range(30):
            values = rows @ weights.T
            excess = np.abs(values) / bounds[:, None] - 1
            padded = np.pad(excess, ((0, 0), (1, 1), (0, 0)))
            found = np.nonzero(
                (excess > 1e-6) & (excess >= padded[:, 2:]) & (excess >= padded[:, :-2])
            )
            if len(found[0]) == 0:
                return weights
            order, time, joint = found
            signs = np.sign(values[found])
            normals = -signs[:, None] * (rows[order, time, None] @ root[joint])[:, 0]
            new = np.c_[normals, signs * start[found] - bounds[order, joint]]
            system = np.vstack([system, new / np.linalg.norm(new, axis=1, keepdims=True)])
            last = np.eye(system.shape[1])[-1]
            miss = nnls(system.T, last, maxiter=50 * len(system))[0] @ system - last
            if miss[-1] > -1e-9:
                return None
            weights = self.weights - root @ (miss[:-1] / miss[-1])
        return None

    def shortest_duration(self, bounds: Any, reshape: bool = False) -> float:
        ratios = (self.peaks() / bounds).max(1)
        enough = self.duration * max(ratios[0], np.sqrt(ratios[1]))
        short = enough / 4
        while reshape and enough > 1.001 * short:
            middle = np.sqrt(enough * short)
            speedup = self.duration / middle
            if self.within(bounds / [[speedup], [speedup**2]]) is None:
                short = middle
            else:
                enough = middle
        return float(enough)


def fitter(phases: Any, size: int) -> Any:
    """From values at the phases to weights."""
    rows = bumps(phases, size)[0]
    return np.linalg.solve(rows.T @ rows + 1e-12 * np.eye(size), rows.T)


def blend(parts: list[DenseProMP], activations: Any, size: int) -> tuple[Any, Any]:
    """The weights' mean and root for the product at each time. `activations` is (part, time)."""
    times = np.linspace(0, 1, activations.shape[1])
    loadings = [
        part.project(part.rows(times), part.root).reshape(len(times), len(part.weights), -1)
        for part in parts
    ]
    inverses = [np.linalg.inv(each @ each.transpose(0, 2, 1)) for each in loadings]
    levels = activations[:, :, None, None]
    spread = np.linalg.inv((levels * inverses).sum(0))
    gains = np.sqrt(levels) * (spread @ inverses)
    means = np.array([part.mean(times) for part in parts])[..., None]
    fit = fitter(times, size)
    roots = [
        fit @ (g @ each).reshape(len(times), -1) for g, each in zip(gains, loadings, strict=True)
    ]
    return (fit @ (np.sqrt(levels) * gains @ means).sum(0)[..., 0]).T, roots


def chain(parts: list[DenseProMP], size: int) -> tuple[Any, Any]:
    """The weights' mean and root for parts of one second that fade into each other."""
    times = np.linspace(0, len(parts), 3 * size + 1)
    done = (2 * (times - np.arange(len(parts) + 1)[:, None])).clip(0, 1)
    reached = done**3 * (10 - 15 * done + 6 * done**2)
    reached[0] = 1
    fit = fitter(times / len(parts), size)
    mean, roots = 0, []
    for index, (part, share) in enumerate(zip(parts, -np.diff(reached, axis=0), strict=True)):
        transfer = fit * share @ part.rows((times - index).clip(0, 1))
        mean += part.weights @ transfer.T
        roots.append(transfer @ part.root.reshape(*part.weights.shape, -1))
    return mean, roots


def multiply_frames(parts: list[DenseProMP], frames: Any) -> DenseProMP:
    """The product of each frame's Gaussian over weights, after its rigid transform."""
    precision, shift = np.zeros_like(parts[0].spread), np.zeros(len(parts[0].spread))
    for part, frame in zip(parts, frames, strict=True):
        rotation = np.kron(frame[:3, :3], np.eye(part.weights.shape[1]))
        inverse = np.linalg.inv(regularize(rotation @ part.spread @ rotation.T))
        precision += inverse
        shift += inverse @ (frame[:3, :3] @ part.weights + frame[:3, 3:]).ravel()
    spread = np.linalg.inv(precision)
    return replace(part, weights=(spread @ shift).reshape(part.weights.shape), spread=spread)
