"""The pieces that learners are built from. Each improves on the score of those before it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit

from whymake.stats.glm import ridge
from whymake.stats.learners.training import Training, with_arm

Score = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""From covariates and treatment to a prediction, in log odds for a yes/no target.

The treatment has one value per row, or is `BOTH_ARMS` for a row of predictions under each.
"""
Stage = Callable[[Training, np.ndarray], Score]
"""Fits a score, given the score so far on the training rows."""
Recipe = tuple[Stage, ...]
FittedCandidates = Callable[[np.ndarray, np.ndarray | None], dict[str, np.ndarray]]
"""From covariates and treatment to each candidate's prediction of the target's mean."""
BOTH_ARMS = np.array([[0.0], [1.0]])

RIDGE_ROWS = 100_000
"""A ridge stage is fitted on at most this many rows, by which its noise is negligible."""
_CHUNK = 2048


def ridge_stage(basis: Callable[[np.ndarray], np.ndarray]) -> Stage:
    """A penalised regression on this expansion. The constant and the arm are not penalised."""

    def fit(data: Training, offset: np.ndarray) -> Score:
        if len(offset) > RIDGE_ROWS:
            data, rows = data.thinned(RIDGE_ROWS)
            offset = offset[rows]
        free = [np.ones(len(offset))] + ([] if data.t is None else [data.t])
        x = np.empty((len(offset), len(free) + basis(data.z[:1]).shape[1]), np.float32, "F")
        x[:, : len(free)] = np.transpose(free)
        for start in range(0, len(x), _CHUNK):
            x[start : start + _CHUNK, len(free) :] = basis(data.z[start : start + _CHUNK])
        coefficients = ridge(x, data.y, data.weights, offset, len(free), data.binary)
        slopes, by_arm = coefficients[len(free) :].astype(x.dtype), data.t is not None

        def score(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
            total = np.full(len(z), coefficients[0])
            for start in range(0, len(z) if slopes.any() else 0, _CHUNK):
                total[start : start + _CHUNK] += basis(z[start : start + _CHUNK]) @ slopes
            return total + coefficients[1] * t if by_arm else total

        return score

    return fit


INTERCEPT = ridge_stage(lambda z: z[:, :0])
"""A constant, and a constant effect."""
LINEAR = ridge_stage(lambda z: z)


def by_arm(stage: Stage) -> Stage:
    """The same stage within each arm, which lets the effect vary."""

    def fit(data: Training, offset: np.ndarray) -> Score:
        arms = [np.asarray(data.t) == arm for arm in (0, 1)]
        untreated, treated = (stage(replace(data.take(a), t=None), offset[a]) for a in arms)

        def score(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
            assert t is not None
            if t.shape != (len(z),):
                return np.where(t == 1, treated(z, None), untreated(z, None))
            total = np.empty(len(z))
            for own, rows in ((treated, t == 1), (untreated, t != 1)):
                if rows.any():
                    total[rows] = own(z[rows], None)
            return total

        return score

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


def learn(candidates: Mapping[str, Recipe], data: Training) -> FittedCandidates:
    """Fit the candidates. Stages that they begin with in common are fitted once."""
    fitted: dict[Recipe, Score] = {}
    offsets: dict[Recipe, np.ndarray] = {(): np.zeros(len(data.y))}
    for recipe in candidates.values():
        for end in range(1, len(recipe) + 1):
            done, before = recipe[:end], recipe[: end - 1]
            if done in fitted:
                continue
            if before not in offsets:
                offsets[before] = offsets[before[:-1]] + fitted[before](data.z, data.t)
            fitted[done] = done[-1](data, offsets[before])
    binary = data.binary

    def predict(z: np.ndarray, t: np.ndarray | None = None) -> dict[str, np.ndarray]:
        arms = () if t is None else t.shape[:-1]
        scores: dict[Recipe, np.ndarray] = {(): np.zeros((*arms, len(z)))}
        for done, score in fitted.items():
            scores[done] = scores[done[:-1]] + score(z, t)
        return {n: expit(scores[r]) if binary else scores[r] for n, r in candidates.items()}

    return predict


def learn_one(recipe: Recipe, data: Training) -> Score:
    """A single candidate's prediction of the target's mean."""
    predict = learn({"": recipe}, data)
    return lambda z, t: predict(z, t)[""]
