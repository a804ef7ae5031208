"""Linear and logistic regression with an offset, and a ridge penalty that the data choose."""

import numpy as np
from scipy.special import expit, logit

from whymake.stats.products import crossed, gram, times

_PENALTIES = 10.0 ** np.arange(-3, 7.1, 0.25)
_CLOSE = 0.4
"""A step in log odds over which a quadratic approximation holds."""
_STILL = 0.01
"""A step in log odds so short that the curvature need not be worked out again."""
UNPENALISED = 1e-9
"""Keeps the fit finite when a column separates the classes, and changes nothing otherwise."""


def logistic(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    penalty: float = UNPENALISED,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Maximum-likelihood coefficients. `x` is standardised and starts with a constant."""
    if start is None:
        start = np.zeros(x.shape[1])
        start[0] = logit(np.clip(np.average(y, weights=weights), 1e-6, 1 - 1e-6)) / x[0, 0]
    return _newton(x, y, weights, np.zeros(len(y)), 1, penalty, start, 1e-13)


def logistic_influence(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, fitted: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    """What fitting a logistic model adds to the influence values of a statistic.

    `gradient` is the statistic's derivative with respect to the coefficients. Given a row of
    them for each of several statistics, the result has a row for each.
    """
    hessian = gram(x, weights * fitted * (1 - fitted)) + UNPENALISED * np.eye(x.shape[1])
    return len(x) * weights * (y - fitted) * (np.linalg.solve(hessian, gradient.T).T @ x.T)


def ridge(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, offset: np.ndarray, free: int, binary: bool
) -> np.ndarray:
    """Coefficients under the penalty of highest marginal likelihood.

    The first `free` columns are not penalised. Where the other columns explain no more than
    chance would, their coefficients are exactly zero.
    """
    if not binary:
        residual = y - offset
        return _best_step(x, residual, weights, free, (weights * residual) @ residual)[0]
    coefficients = np.zeros(x.shape[1])
    # The penalty is chosen on a quadratic approximation, which improves once the fit is close.
    for _ in range(2):
        step = times(x, coefficients)
        fitted = expit(offset + step).clip(1e-6, 1 - 1e-6)
        variance = fitted * (1 - fitted)
        guess, penalty = _best_step(x, step + (y - fitted) / variance, weights * variance, free)
        if np.isinf(penalty):
            plain = _newton(x[:, :free], y, weights, offset, free, 0.0, np.zeros(free), 1e-6)
            return np.pad(plain, (0, x.shape[1] - free))
        close = np.abs(times(x, guess) - step).mean() < _CLOSE
        start = guess if close else coefficients
        coefficients = _newton(x, y, weights, offset, free, penalty, start, 1e-4)
        if close:
            break
    return coefficients


def _best_step(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, free: int, total: float | None = None
) -> tuple[np.ndarray, float]:
    """Ridge coefficients and their penalty. `total` is y's sum of squares, if its scale is free."""
    cross, score = gram(x, weights), crossed(x, weights * y)
    inverse = np.linalg.pinv(cross[:free, :free], hermitian=True)
    spill = inverse @ cross[:free, free:]
    sizes, axes = np.linalg.eigh(cross[free:, free:] - cross[free:, :free] @ spill)
    sizes = sizes.clip(min=0)
    signal = axes.T @ (score[free:] - spill.T @ score[:free])
    explained = (signal**2 / (sizes + _PENALTIES[:, None])).sum(axis=1)
    if total is None:
        gain = explained
    else:
        left = max(total - score[:free] @ inverse @ score[:free], 1e-300)
        gain = -(len(y) - free) * np.log((1 - explained / left).clip(min=1e-12))
    evidence = gain - np.log1p(sizes / _PENALTIES[:, None]).sum(axis=1)
    penalty = _PENALTIES[evidence.argmax()] if evidence.max() > 0.1 else np.inf
    slopes = axes @ (signal / (sizes + penalty))
    return np.concatenate([inverse @ score[:free] - spill @ slopes, slopes]), penalty


def _newton(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    offset: np.ndarray,
    free: int,
    penalty: float,
    start: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Minimise the penalised log loss, halving any step that overshoots."""
    penalties = np.where(np.arange(x.shape[1]) < free, UNPENALISED, penalty)

    def loss_at(coefficients: np.ndarray, score: np.ndarray) -> float:
        softplus = np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score)))
        return weights @ (softplus - y * score) + penalties @ coefficients**2 / 2

    coefficients, score, moved = start, offset + times(x, start), np.inf
    loss = loss_at(coefficients, score)
    for _ in range(50):
        fitted = expit(score)
        gradient = crossed(x, weights * (y - fitted)) - penalties * coefficients
        if moved > _STILL:
            hessian = gram(x, weights * fitted * (1 - fitted)) + np.diag(penalties)
        step = np.linalg.solve(hessian, gradient)
        change = times(x, step)
        size, moved = 1.0, np.abs(change).max()
        # A short step cannot overshoot, since no row's curvature changes by much along it.
        if moved > _CLOSE:
            before = loss * (1 + 1e-12)
            for size in 0.5 ** np.arange(30):
                if (loss := loss_at(coefficients + size * step, score + size * change)) <= before:
                    break
        coefficients, score = coefficients + size * step, score + size * change
        if gradient @ step < tolerance * (1 + loss):
            break
    return coefficients
