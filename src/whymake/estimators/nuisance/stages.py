"""The pieces that learners are built from. Each improves on the score of those before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whymake.estimators.nuisance.bins import Bins, with_arm
from whymake.stats.glm import ridge

Score = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""From covariates and treatment to a prediction, in log odds for a yes/no target.

The treatment has one value per row, or is `BOTH_ARMS` for a row of predictions under each.
"""
BOTH_ARMS = np.array([[0.0], [1.0]])

RIDGE_ROWS = 100_000
"""A ridge stage is fitted on at most this many rows, by which its noise is negligible."""
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a learner is fitted on."""

    z: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    binary: bool
    held_out: np.ndarray
    """Marks the rows on which boosting decides when to stop. Clusters are kept whole."""
    bins: Bins
    """The same rows of `z` and `t`, as trees take them."""
    t: np.ndarray | None = None
    """The arm, in a model of the outcome."""
    threads: int = 0
    """For boosting on many rows. 0 stands for OpenMP's current limit."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            z=self.z[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            held_out=self.held_out[rows],
            bins=self.bins.take(rows),
            t=None if self.t is None else self.t[rows],
        )


Stage = Callable[[Training, np.ndarray], Score]
"""Fits a score, given the score so far on the training rows."""


def ridge_stage(basis: Callable[[np.ndarray], np.ndarray]) -> Stage:
    """A penalised regression on this expansion. The constant and the arm are not penalised."""

    def fit(data: Training, offset: np.ndarray) -> Score:
        if len(offset) > RIDGE_ROWS:
            data, offset = _thin(data, offset)
        free = [np.ones(len(offset))] + ([] if data.t is None else [data.t])
        x = np.empty((len(offset), len(free) + basis(data.z[:1]).shape[1]), np.float32, "F")
        x[:, : len(free)] = np.transpose(free)
        for start in range(0, len(x), _CHUNK):
            x[start : start + _CHUNK, len(free) :] = basis(data.z[start : start + _CHUNK])
        coefficients = ridge(x, data.y, data.weights, offset, len(free), data.binary)
        slopes, by_arm = coefficients[len(free) :], data.t is not None

        def score(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
            total = np.full(len(z), coefficients[0])
            for start in range(0, len(z) if slopes.any() else 0, _CHUNK):
                total[start : start + _CHUNK] += basis(z[start : start + _CHUNK]) @ slopes
            return total + coefficients[1] * t if by_arm else total

        return score

    return fit


def _thin(data: Training, offset: np.ndarray) -> tuple[Training, np.ndarray]:
    """A weighted random subset that keeps every row of a rare arm or a rare outcome."""
    cell = (2 * (0 if data.t is None else data.t) + data.binary * data.y).astype(int)
    counts = np.bincount(cell)
    chance = np.minimum(RIDGE_ROWS / np.count_nonzero(counts) / counts[cell], 1.0)
    rows = np.flatnonzero(np.random.default_rng(len(cell)).random(len(cell)) < chance)
    thinned = data.take(rows)
    weights = thinned.weights / chance[rows]
    return replace(thinned, weights=weights / weights.mean()), offset[rows]


def by_arm(stage: Stage) -> Stage:
    """The same stage within each arm, which lets the effect vary."""

    def fit(data: Training, offset: np.ndarray) -> Score:
        arms = [np.asarray(data.t) == arm for arm in (0, 1)]
        untreated, treated = (stage(replace(data.take(a), t=None), offset[a]) for a in arms)
        return lambda z, t: np.where(t == 1, treated(z, None), untreated(z, None))

    return fit


def arm_last(predict: Callable[[np.ndarray], np.ndarray], data: Training) -> Score:
    """The score of a model that was fitted on `with_arm` of these rows."""
    if data.t is None:
        return lambda z, t: predict(z)

    def score(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
        assert t is not None
        arms = np.broadcast_to(t, (*t.shape[:-1], len(z)))
        return np.reshape([predict(with_arm(z, arm)) for arm in np.atleast_2d(arms)], arms.shape)

    return score
