"""Generalised linear models: fits by Newton's method, and a ridge penalty that the data choose."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from whymake.stats.families import Bernoulli, Family
from whymake.stats.normal_equations import inverse
from whymake.stats.products import crossed, gram, times

_PENALTIES = 10.0 ** np.arange(-3, 7.1, 0.25)
_STILL = 0.01
"""A step in the linear predictor so short that the curvature need not be worked out again."""
_LAST = 0.4
"""A last step of up to this length is taken without a look at the loss."""
UNPENALISED = 1e-9
"""Keeps the fit finite when a column separates the classes, and changes nothing otherwise."""


def fit_glm(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    family: Family,
    *,
    offset: np.ndarray | float = 0.0,
    penalty: np.ndarray | float = UNPENALISED,
    start: np.ndarray | None = None,
    tolerance: float = 1e-13,
) -> np.ndarray:
    """Coefficients by Fisher scoring, halving any step that overshoots.

    `penalty` is a ridge penalty, for all columns or for each. A multinomial needs a `start`, with
    a row for each level but the first. It stops at a gain of less than `tolerance` of the loss.
    """

    def loss_at(coefficients: np.ndarray, eta: np.ndarray) -> float:
        return weights @ family.loss(y, eta) + np.vdot(penalty * coefficients, coefficients) / 2

    coefficients = np.zeros(x.shape[1]) if start is None else start
    eta, hessian, moved = offset + times(x, coefficients.T).T, None, np.inf
    quadratic = np.isinf(family.safe_step)
    loss = 0.0 if quadratic else loss_at(coefficients, eta)
    for _ in range(50):
        score, curvature = family.derivatives(y, eta)
        gradient = crossed(x, weights * score) - penalty * coefficients
        if hessian is None or (moved > _STILL and not family.fixed_curvature):
            hessian = family.information(x, weights, curvature)
            hessian.flat[:: len(hessian) + 1] += (penalty * np.ones(gradient.shape)).ravel()
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(gradient.shape)
        if quadratic:
            return coefficients + step
        change = times(x, step.T).T
        size, moved = 1.0, np.abs(change).max()
        gain = np.vdot(gradient, step)
        if moved > (_LAST if gain < tolerance * (1 + loss) else family.safe_step):
            before = loss * (1 + 1e-12)
            for size in 0.5 ** np.arange(30):
                if (loss := loss_at(coefficients + size * step, eta + size * change)) <= before:
                    break
        coefficients, eta = coefficients + size * step, eta + size * change
        if gain < tolerance * (1 + loss):
            break
    return coefficients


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
    penalties = np.where(np.arange(x.shape[1]) < 1, UNPENALISED, penalty)
    return fit_glm(x, y, weights, Bernoulli(), penalty=penalties, start=start)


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
    fit = partial(fit_glm, y=y, weights=weights, family=Bernoulli(), offset=offset)
    # The penalty is chosen on a quadratic approximation, which improves once the fit is close.
    for _ in range(2):
        step = times(x, coefficients)
        fitted = expit(offset + step).clip(1e-6, 1 - 1e-6)
        variance = fitted * (1 - fitted)
        guess, penalty = _best_step(x, step + (y - fitted) / variance, weights * variance, free)
        if np.isinf(penalty):
            return np.pad(fit(x[:, :free], tolerance=1e-6), (0, x.shape[1] - free))
        close = np.abs(times(x, guess) - step).mean() < Bernoulli.safe_step
        start = guess if close else coefficients
        penalties = np.where(np.arange(x.shape[1]) < free, UNPENALISED, penalty)
        coefficients = fit(x, penalty=penalties, start=start, tolerance=1e-4)
        if close:
            break
    return coefficients


def _best_step(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, free: int, total: float | None = None
) -> tuple[np.ndarray, float]:
    """Ridge coefficients and their penalty. `total` is y's sum of squares, if its scale is free."""
    cross, score = gram(x, weights), crossed(x, weights * y)
    unpenalised = inverse(cross[:free, :free])
    spill = unpenalised @ cross[:free, free:]
    noise = None
    if total is not None:
        noise = max(total - score[:free] @ unpenalised @ score[:free], 1e-300), len(y) - free
    slopes, penalty = best_ridge(
        cross[free:, free:] - cross[free:, :free] @ spill,
        score[free:] - spill.T @ score[:free],
        noise,
    )
    return np.concatenate([unpenalised @ score[:free] - spill @ slopes, slopes]), penalty


def best_ridge(
    information: np.ndarray, score: np.ndarray, noise: tuple[float, int] | None = None
) -> tuple[np.ndarray, float]:
    """The coefficients and penalty of highest marginal likelihood, for a quadratic loss.

    `noise` is the sum of squares to explain and its degrees of freedom, if the scale is free.
    """
    sizes, axes = np.linalg.eigh(information)
    sizes, signal = sizes.clip(min=0), axes.T @ score
    gain = (signal**2 / (sizes + _PENALTIES[:, None])).sum(axis=1)
    if noise:
        gain = -noise[1] * np.log((1 - gain / noise[0]).clip(min=1e-12))
    evidence = gain - np.log1p(sizes / _PENALTIES[:, None]).sum(axis=1)
    penalty = _PENALTIES[evidence.argmax()] if evidence.max() > 0.1 else np.inf
    return axes @ (signal / (sizes + penalty)), penalty
