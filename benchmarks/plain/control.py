"""Playing a ProMP, and its feedback controller, in NumPy."""

from dataclasses import replace
from typing import Any

import numpy as np

from plain.promp import DenseProMP, bumps


def gains(model: DenseProMP, time: float, period: float) -> tuple[Any, Any, Any]:
    """For a double integrator, with the observation noise as a floor under the variances."""
    size, count = model.weights.shape[1], len(model.weights)
    rows = np.stack(bumps(np.array([time, time + period]), size, 1), axis=1)
    rows = np.vstack([rows[0], (rows[1, 1] - rows[0, 1]) / period])
    moments, means = model.moments(rows), (rows @ model.weights.T).ravel()
    state, rate = slice(0, 2 * count), slice(2 * count, None)
    spread = moments[state, state] + np.diag(np.tile(model.noise, 2))
    feedback = np.linalg.solve(spread, moments[state, rate]).T
    noise = moments[rate, rate] - feedback @ moments[state, rate]
    return feedback, means[rate] - feedback @ means[state], noise


class Player:
    """For a model of one second. It re-plans by a Kalman update that holds the present state."""

    def __init__(self, model: DenseProMP, time: float, period: float = 1e-3) -> None:
        self.model, self.time, self.period = model, time, period
        self.speed, self.target = 1.0, 1.0
        self.end = np.array(bumps(1.0, model.weights.shape[1], 1))

    def rows(self) -> Any:
        return np.array(bumps(self.time, self.model.weights.shape[1], 2))

    def step(self, elapsed: float) -> Any:
        change = 30 * (self.target - self.speed)
        self.speed += change * elapsed
        self.time += self.speed * elapsed
        position, velocity, acceleration = self.rows() @ self.model.weights.T
        return position, self.speed * velocity, self.speed**2 * acceleration + change * velocity

    def held(self) -> tuple[Any, Any]:
        """The rows and values of the present state and of the end."""
        rows = np.vstack([self.rows(), self.end])
        return rows, rows @ self.model.weights.T

    def set_goal(self, goal: Any) -> None:
        rows, targets = self.held()
        targets[3] = goal
        self.model = replace(self.model, weights=self.model.moved(rows, targets))

    def add_via_point(self, time: float, position: Any) -> None:
        rows, targets = self.held()
        rows[3], targets[3] = self.model.rows(time), position
        self.model = replace(self.model, weights=self.model.moved(rows, targets))

    def follow(self, other: DenseProMP) -> None:
        rows, targets = (each[[0, 1, 2, 4]] for each in self.held())
        self.model = replace(other, weights=other.moved(rows, targets))

    def plan(self) -> DenseProMP:
        return self.model.condition(*(each[[0, 1, 2, 4]] for each in self.held()))


class TemporalEnsemble:
    """ACT's running weighted mean of chunks on one time grid. It clips positions only."""

    def __init__(self, times: Any, dimension: int, bound: float) -> None:
        self.times, self.bound, self.time = times, bound, 0.0
        self.means, self.totals = np.zeros((len(times), dimension)), np.zeros((len(times), 1))

    def add_chunk(self, first: int, actions: Any) -> None:
        rows, weight = slice(first, first + len(actions)), np.exp(-0.01 * first)
        self.totals[rows] += weight
        self.means[rows] += weight / self.totals[rows] * (actions - self.means[rows])

    def step(self, elapsed: float) -> Any:
        self.time += elapsed
        index, fraction = divmod(self.time / self.times[1], 1)
        before, after = self.means[int(index) : int(index) + 2]
        return (before + fraction * (after - before)).clip(-self.bound, self.bound)
