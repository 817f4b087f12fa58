"""Comparing, grouping and recognising motions with NumPy and SciPy.

They take clean arrays of one length, without gaps or rotations. NumPy has no quick way to develop
a path, so signatures stand in for developments.
"""

from dataclasses import dataclass
from typing import Any

import torch  # noqa: F401  Loads the C++ runtime that it needs, before pysiglib loads an older one.

# isort: split
import numpy as np
import pysiglib
from scipy import linalg, ndimage, special, stats
from scipy.cluster import hierarchy

PERMUTATIONS = 999
STAGES = np.arange(1, 25) / 24


def resampled(motions: Any, shares: Any) -> Any:
    """(motion, *shares.shape, dimension), at those shares of each one's duration."""
    places = shares * (motions.shape[1] - 1)
    before = np.minimum(places.astype(int), motions.shape[1] - 2)
    part = (places - before)[..., None]
    return (1 - part) * motions[:, before] + part * motions[:, before + 1]


def signatures(paths: Any, most_terms: int) -> Any:
    """Of the paths with time, to the largest depth whose last level has so many terms at most."""
    depth = int(np.clip(np.log(most_terms) / np.log(paths.shape[2] + 1), 2, 6))
    return pysiglib.sig(np.array(paths, order="C"), depth, time_aug=True)


def classify_windows(model: Any, recording: Any, length: int) -> Any:
    """Each sample's label from the nearest window, at Kinema's stride and with no decoding."""
    stride = length // 16
    windows = np.lib.stride_tricks.sliding_window_view(recording, length, axis=0)[::stride]
    indices = (np.arange(len(recording)) - length // 2) // stride
    return model.predict(windows.copy())[indices.clip(0, len(windows) - 1)]


def group(motions: Any) -> Any:
    """Ward's tree of the despiked routes, evenly along their lengths, cut at its widest gap."""
    routes = ndimage.median_filter(motions, size=(1, 5, 1))
    routes = (routes - routes.mean((0, 1))) / routes.std((0, 1))
    lengths = np.linalg.norm(np.diff(routes, axis=1, prepend=routes[:, :1]), axis=2).cumsum(1)
    points = [
        [np.interp(np.linspace(0, length[-1], 32), length, column) for column in route.T]
        for route, length in zip(routes, lengths, strict=True)
    ]
    tree = hierarchy.ward(np.reshape(points, (len(motions), -1)))
    heights = tree[len(tree) // 2 :, 2]
    return hierarchy.fcluster(tree, heights[np.argmax(heights[1:] / heights[:-1])], "distance")


def two_sample_test(first: Any, second: Any) -> float:
    """The least p-value over views of position, spread, shape and roughness, by permutation."""

    def unit(paths: Any) -> Any:
        return paths / np.sqrt((paths**2).mean((0, 1)))

    def step_products(steps: Any, lag: int) -> Any:
        """The mean second level of the signature of two successive steps."""
        return (steps[:, :-lag].mT @ steps[:, lag:]).reshape(len(steps), -1)

    pool = np.concatenate([first, second])
    paths = unit(pool - pool.mean(0))
    count, length, _ = paths.shape
    lag = length // 8
    steps = unit(np.diff(paths, axis=1))
    views = [
        paths.mean(1),
        np.hstack([part.mean(1) for part in np.array_split(paths, 12, axis=1)]),
        np.log((paths**2).mean(1)),
        signatures(np.pad(paths, ((0, 0), (1, 0), (0, 0))), 256),
        step_products(unit(paths[:, lag:] - paths[:, :-lag]), lag),
        np.log((steps**2).mean(1)),
        step_products(steps, 1),
    ]
    splits = np.tile(np.arange(count) < len(first), (PERMUTATIONS + 1, 1)).astype(float)
    np.random.default_rng(0).permuted(splits[1:], axis=1, out=splits[1:])
    statistics = []
    for view in views:
        centred = view - view.mean(0)
        centred *= np.sqrt(count) / np.linalg.norm(centred)
        root = np.linalg.cholesky(centred.T @ centred + 0.5 * np.eye(centred.shape[1]))
        whitened = linalg.solve_triangular(root, centred.T, lower=True).T
        statistics += [((splits @ features) ** 2).sum(1) for features in (centred, whitened)]
    best = stats.rankdata(-np.array(statistics), "max", axis=1).min(0)
    return float(np.mean(best <= best[0]))


def bumps(shares: Any, count: int = 15) -> Any:
    """Normalised Gaussian basis functions."""
    return special.softmax(-((count * (shares[:, None] - np.linspace(0, 1, count))) ** 2), axis=1)


@dataclass
class Primitive:
    """The textbook ProMP: the moments of weights (basis, dimension) fitted by least squares."""

    mean: Any
    root: Any  # (latent, basis, dimension)
    noise: Any

    @classmethod
    def fit(cls, motions: Any) -> "Primitive":
        basis = bumps(np.linspace(0, 1, motions.shape[1]))
        weights = np.linalg.pinv(basis) @ motions
        covariance = np.cov(weights.reshape(len(motions), -1).T)
        root = np.linalg.cholesky(covariance + 0.05 * np.diag(covariance.diagonal())).T
        noise = (basis @ weights - motions).std((0, 1))
        return cls(weights.mean(0), root.reshape(-1, *weights.shape[1:]), noise)

    def departures(self, shares: Any, count: int, random: Any) -> Any:
        latents = random.normal(size=(count, len(self.root)))
        return bumps(shares) @ np.tensordot(latents, self.root, 1)

    def std(self, shares: Any) -> Any:
        return np.sqrt(((bumps(shares) @ self.root) ** 2).sum(0) + self.noise**2)


def separations(scores: Any) -> Any:
    """The largest share of each row's variance that lies between a lower and an upper group."""
    count = scores.shape[1]
    centred = np.sort(scores - scores.mean(1, keepdims=True))
    lower = np.arange(1, count)
    between = centred.cumsum(1)[:, :-1] ** 2 * count / (lower * (count - lower))
    return between.max(1) / (centred**2).sum(1)


def check_model(model: Primitive, motions: Any) -> float:
    """Monte Carlo tests of the residuals' mean, their spread and their falling into groups."""
    random, count = np.random.default_rng(0), len(motions)
    shares = np.linspace(0, 1, min(motions.shape[1], 64))
    std = model.std(shares)
    residuals = (resampled(motions, shares) - bumps(shares) @ model.mean) / std
    drawn = model.departures(shares, PERMUTATIONS, random) / std
    noise = random.normal(size=drawn.shape) * (model.noise / std)
    offsets = ((np.sqrt(2 / count) * drawn + noise) ** 2).mean(1).max(1)
    squares = ((drawn + noise) ** 2).mean(1)
    spreads = squares[random.integers(PERMUTATIONS, size=(PERMUTATIONS, count))].mean(1).max(1)
    centred = residuals - residuals.mean(0)
    widest = [centred[..., column] for column in np.argsort(-centred.var((0, 1)))[:3]]
    scores = [np.linalg.eigh(alone @ alone.T)[1][:, -1:] for alone in widest]
    joint = centred.reshape(count, -1)
    found = separations(np.hstack([*scores, np.linalg.eigh(joint @ joint.T)[1][:, -2:]]).T)
    gaussian = separations(random.normal(size=(len(found) * PERMUTATIONS, count)))
    return 3 * float(
        min(
            np.mean(offsets >= (residuals.mean(0) ** 2).mean(0).max()),
            2 * np.mean(spreads >= (residuals**2).mean((0, 1)).max() / 2),
            len(found) * np.mean(gaussian >= found.max()),
        )
    )


class Recogniser:
    """Each skill's likelihood of an outline at each stage, and a ridge readout of its signature."""

    def __init__(self, examples: list[Any]) -> None:
        random = np.random.default_rng(0)
        self.skills = [Primitive.fit(motions) for motions in examples]
        pool = np.concatenate(examples)
        self.centre, self.scale = pool.mean((0, 1)), pool.std((0, 1))
        self.points = np.linspace(0, 1, min(12, 48 // pool.shape[2]))
        shares = np.outer(STAGES, self.points).ravel()
        drawn = np.array(
            [bumps(shares) @ one.mean + one.departures(shares, 256, random) for one in self.skills]
        )
        outlines = (drawn / self.scale).reshape(len(examples), 256, len(STAGES), -1).swapaxes(1, 2)
        self.means = outlines.mean(2)
        centred = outlines - self.means[:, :, None]
        own = centred.mT @ centred / 256
        roots = np.linalg.cholesky(0.88 * own + 0.12 * own.mean(0) + 1e-3 * np.eye(own.shape[-1]))
        self.whitening = np.linalg.inv(roots)
        self.log_volumes = np.log(roots.diagonal(axis1=2, axis2=3)).sum(2)

        # As many distorted prefixes of each skill.
        rounds = np.clip(max(map(len, examples)), 20, 100)
        chosen = np.concatenate([one[np.arange(rounds) % len(one)] for one in examples])
        prefixes = resampled(chosen, np.outer(STAGES, np.linspace(0, 1, 16)))
        prefixes = prefixes.reshape(-1, *prefixes.shape[2:])
        maps = random.normal(np.eye(pool.shape[2]), 0.04, (len(prefixes), *[pool.shape[2]] * 2))
        features = self.features((prefixes - self.centre) @ maps + self.centre)
        gram = features.T @ features
        gram += 0.02 * gram.diagonal().mean() * np.eye(len(gram))
        sums = features.reshape(len(examples), -1, len(gram)).sum(1).T
        self.readout = linalg.cho_solve(linalg.cho_factor(gram), sums)

    def features(self, outlines: Any) -> Any:
        return signatures((outlines - self.centre) / self.scale, 864)

    def examine(self, motions: Any, share: float = 1) -> tuple[Any, Any]:
        """Log-likelihoods (motion, skill, stage), and the readout (motion, skill)."""
        outlines = resampled(motions, share * self.points) / self.scale
        residuals = outlines.reshape(len(motions), 1, 1, -1) - self.means
        distances = ((self.whitening @ residuals[..., None]) ** 2).sum((3, 4))
        logs = -self.log_volumes - (4 + residuals.shape[3]) / 2 * np.log1p(distances / 4)
        return logs, self.features(resampled(motions, np.linspace(0, share, 16))) @ self.readout


class SkillLibrary:
    """A recogniser whose two kinds of evidence are weighed by three-fold cross-validation."""

    def __init__(self, motions: Any, labels: Any) -> None:
        examples = [motions[labels == label] for label in np.unique(labels)]
        self.recogniser = Recogniser(examples)
        scores, truth = [], []
        for fold in range(3):
            trial = Recogniser([np.delete(one, np.s_[fold::3], axis=0) for one in examples])
            left = [one[fold::3][:8] for one in examples]
            for share in np.arange(1, 9) / 8:
                logs, readout = trial.examine(np.concatenate(left), share)
                scores.append(np.stack([special.logsumexp(logs, 2), readout], 2))
                truth += [skill for skill, one in enumerate(left) for _ in one]
        steps = np.exp(np.linspace(-2, 2, 17))
        grid = np.reshape(np.meshgrid(0.3 * steps, 8 * steps), (2, -1))
        held = special.log_softmax(np.concatenate(scores) @ grid, 1)[np.arange(len(truth)), truth]
        self.weights = grid[:, held.sum(0).argmax()]

    def recognise(self, prefix: Any) -> tuple[int, float]:
        """The skill's number, and the progress."""
        (logs,), (readout,) = self.recogniser.examine(prefix[None])
        likelihoods = np.exp(logs - logs.max())
        evidence = self.weights @ [np.log(likelihoods.sum(1) + 1e-300), readout]
        skill = int(evidence.argmax())
        return skill, STAGES[logs[skill].argmax()]

    def complete(self, prefix: Any, samples: int) -> tuple[Any, Any]:
        """The mean and the standard deviation of the rest, given eight points of the prefix."""
        number, progress = self.recognise(prefix)
        skill, seen = self.recogniser.skills[number], np.linspace(0, 1, 8)
        basis, rest = bumps(progress * seen), bumps(np.linspace(progress, 1, samples))
        slopes = (basis @ skill.root / skill.noise).reshape(len(skill.root), -1)
        misses = (resampled(prefix[None], seen)[0] - basis @ skill.mean) / skill.noise
        factor = np.linalg.cholesky(slopes @ slopes.T + np.eye(len(slopes)))
        root = linalg.solve_triangular(factor, skill.root.reshape(len(slopes), -1), lower=True)
        shift = linalg.solve_triangular(factor, slopes @ misses.ravel(), lower=True) @ root
        variances = ((rest @ root.reshape(skill.root.shape)) ** 2).sum(0) + skill.noise**2
        return rest @ (skill.mean + shift.reshape(skill.mean.shape)), np.sqrt(variances)
