"""The two regressions that imputation rests on: for a number, and for a choice among values."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize


@dataclass(frozen=True)
class LinearConditional:
    intercept: np.ndarray
    slopes: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes


def ridge(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: np.ndarray
) -> tuple[LinearConditional, np.ndarray]:
    """The fit, and its residuals scaled up for the degrees of freedom that it used."""
    centre, mean, gram = _moments(x, weights)
    inverse = np.linalg.inv(gram + np.diag(penalty))
    slopes = inverse @ ((weights * y) @ centre)
    line = LinearConditional(np.average(y, weights=weights) - mean @ slopes, slopes)
    used = 1 + len(penalty) - np.diag(inverse) @ penalty
    return line, (y - line(x)) * np.sqrt(len(y) / max(len(y) - used, 1))


def softmax_regression(
    x: np.ndarray, codes: np.ndarray, classes: int, weights: np.ndarray, penalty: np.ndarray
) -> LinearConditional:
    """A line of log-odds for each class, kept finite by the penalty where classes separate."""
    centre, mean, gram = _moments(x, weights)
    # In these coordinates the loss is nearly round, and a few steps find its floor.
    whiten = np.linalg.inv(np.linalg.cholesky(gram / 4 + np.diag(penalty))).T
    z = np.column_stack([np.full(len(x), 2 / np.sqrt(weights.sum())), centre @ whiten])
    prior = np.zeros((z.shape[1], z.shape[1]))
    prior[1:, 1:] = whiten.T @ (penalty[:, None] * whiten)
    # Classes run down and rows across, since NumPy is slow to sum along a short last axis.
    observed = (codes == np.arange(classes)[:, None]) * weights @ z

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        beta = flat.reshape(classes, -1)
        scores, pull = beta @ z.T, beta @ prior
        top = scores.max(axis=0)
        odds = np.exp(scores - top)
        total = odds.sum(axis=0)
        value = weights @ (top + np.log(total)) + (beta * (pull / 2 - observed)).sum()
        return value, (odds * (weights / total) @ z - observed + pull).ravel()

    start = np.zeros((classes, z.shape[1]))
    start[:, 0] = np.log(np.bincount(codes, weights, classes) + 1e-3) / z[0, 0]
    options = {"maxiter": 50, "gtol": 0.02, "ftol": 0}
    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    beta = found.x.reshape(classes, -1).T
    slopes = whiten @ beta[1:]
    return LinearConditional(beta[0] * z[0, 0] - mean @ slopes, slopes)


def _moments(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centred regressors, their means and their weighted cross-products."""
    mean = weights @ x / weights.sum()
    centre = x - mean
    rooted = centre * np.sqrt(weights)[:, None]
    return centre, mean, rooted.T @ rooted
