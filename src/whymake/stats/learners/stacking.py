"""Stacking (Wolpert 1992): scoring candidates on held-out rows, and their best blend."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from whymake.stats.intervals import covariance
from whymake.stats.learners.training import Training

SIMPLE = ("linear", "spline", "boosted")
"""The candidates that a user can name, the simplest first."""
_EDGE = 1e-6


@dataclass(frozen=True)
class CrossFit:
    """Predictions are indexed by repetition, then by arm for an outcome, then by row."""

    predictions: np.ndarray
    """The stack's."""
    best: str
    """The simplest candidate that predicts as well as any, to within one standard error."""
    best_predictions: np.ndarray
    table: pd.DataFrame
    """Each candidate's held-out `loss` and its `weight` in the stack."""
    offset: np.ndarray | float = 0.0
    """What absorbed levels add to each row's outcome, which the predictions leave out."""

    @property
    def mean(self) -> np.ndarray:
        """The stack's predictions, averaged over the repetitions."""
        return self.predictions[0] if len(self.predictions) == 1 else self.predictions.mean(axis=0)

    def take(self, rows: np.ndarray) -> Self:
        """The first repetition's predictions of these rows."""
        return replace(
            self,
            predictions=self.predictions[:1, ..., rows],
            best_predictions=self.best_predictions[:1, ..., rows],
            offset=self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset,
        )

    @property
    def held_out(self) -> np.ndarray:
        """The same with the offset, for any use that does not balance the levels."""
        whole = self.mean + self.offset
        return whole.clip(0, 1) if self.table["binary"].any() else whole


def stack(
    data: Training,
    names: list[str],
    predictions: np.ndarray,
    cluster: np.ndarray | None,
    rows: np.ndarray | slice = slice(None),
) -> CrossFit:
    """Score and blend held-out predictions, which are indexed by candidate first.

    `data` holds these `rows` of those that were predicted.
    """
    factual = _factual(data, predictions[..., rows])
    cluster = None if cluster is None else cluster[rows]
    losses = np.array([_loss(data, each)[0].mean(axis=0) * data.weights for each in factual])
    weights = blend(data, factual)
    simple = [i for i, name in enumerate(names) if name in SIMPLE] or list(range(len(names)))
    least = min(simple, key=lambda i: losses[i].mean())
    best = next(i for i in simple if _within_error(losses[i] - losses[least], cluster))
    table = pd.DataFrame({"model": names, "loss": losses.mean(axis=1), "weight": weights})
    table["measure"] = "log loss" if data.binary else "mean squared error"
    table["binary"] = data.binary
    if len(names) == 1:
        return CrossFit(predictions[0], names[0], predictions[0], table)
    del factual
    stacked = np.tensordot(weights, predictions, axes=1)
    return CrossFit(stacked, names[best], predictions[best].copy(), table)


def blended_loss(data: Training, predictions: np.ndarray) -> float:
    """That of these candidates' best blend."""
    factual = _factual(data, predictions)
    blended = np.tensordot(blend(data, factual), factual, axes=1)
    return float(np.mean(_loss(data, blended)[0] * data.weights))


def _factual(data: Training, predictions: np.ndarray) -> np.ndarray:
    if data.t is None:
        return predictions
    return np.where(data.t == 1, predictions[:, :, 1], predictions[:, :, 0])


def _within_error(gap: np.ndarray, cluster: np.ndarray | None) -> bool:
    return bool(gap.mean() ** 2 <= covariance(gap - gap.mean(), cluster)[0])


def _loss(data: Training, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's loss, and its derivative with respect to the prediction."""
    if not data.binary:
        return (predicted - data.y) ** 2, 2 * (predicted - data.y)
    chance = np.where(data.y == 1, predicted, 1 - predicted).clip(min=_EDGE)
    return -np.log(chance), (1 - 2 * data.y) / chance


def blend(data: Training, factual: np.ndarray) -> np.ndarray:
    """The convex combination of the candidates with the least held-out loss."""
    even = np.full(len(factual), 1 / len(factual))

    def objective(weights: np.ndarray, scale: float) -> tuple[float, np.ndarray]:
        loss, slope = _loss(data, np.tensordot(weights, factual, axes=1))
        # Measured from the last candidate, so that an outcome's large mean costs no precision.
        gradient = np.tensordot(factual - factual[-1], slope * data.weights, axes=2) / loss.size
        return np.mean(loss * data.weights) / scale, gradient / scale

    scale = objective(even, 1.0)[0]
    if len(factual) == 1 or scale == 0:
        return even
    result = minimize(
        objective,
        even,
        args=(scale,),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(even),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-8},
    )
    # Rounding keeps the optimiser's last digits out of the results.
    weights = result.x.clip(min=0).round(3)
    return weights / weights.sum()
