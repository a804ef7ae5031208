"""Ridge regressions with a given penalty for each column. The first is a constant, and has none."""

import numpy as np
from scipy.optimize import minimize

from whymake.stats.products import gram


def linear_ridge(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients, and residuals scaled up for the degrees of freedom that the fit used."""
    inverse, mean = np.linalg.inv(gram(x, weights) + np.diag(penalty)), weights @ y / weights.sum()
    coefficients = inverse @ ((weights * (y - mean)) @ x)
    coefficients[0] += mean
    used = len(penalty) - np.diag(inverse) @ penalty
    return coefficients, (y - x @ coefficients) * np.sqrt(len(y) / max(len(y) - used, 1))


def multinomial_ridge(
    x: np.ndarray, codes: np.ndarray, classes: int, weights: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """A column of coefficients for each class, kept finite by the penalty where classes separate.

    It is fitted by L-BFGS, since the matrix of Newton's method in `glm` grows with the square of
    classes times columns.
    """
    # In these coordinates the loss is nearly round, and a few steps find its floor.
    whiten = np.linalg.inv(np.linalg.cholesky(gram(x, weights) / 4 + np.diag(penalty))).T
    z, prior = x @ whiten, whiten.T @ (penalty[:, None] * whiten)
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
    return whiten @ found.x.reshape(classes, -1).T
