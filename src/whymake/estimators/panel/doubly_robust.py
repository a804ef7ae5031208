"""One cohort's effect in one period, given covariates (Sant'Anna and Zhao 2020)."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from whymake.stats.glm import logistic, logistic_influence
from whymake.stats.intervals import effective_size
from whymake.stats.normal_equations import inverse, whitener
from whymake.stats.products import gram

ROWS_PER_TERM = 5
"""With fewer units than this in either arm, a propensity model would only fit noise."""
FEWEST = 5
"""Weights that leave fewer effective controls than this are avoided."""
CLEAR = 11.0
"""A chi-squared that chance reaches about once in a thousand."""


class _Model(NamedTuple):
    """Least squares on the controls."""

    residual: np.ndarray
    fitting: np.ndarray
    """What the fit adds to each control's share of the estimate."""
    leverage: np.ndarray
    misfit: float
    terms: int


def compare(
    change: np.ndarray, treated: np.ndarray, w: np.ndarray, x: np.ndarray, logged: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, bool] | None:
    """The effect, each unit's part of its error, each unit's share of its arm, and whether a
    propensity model backed the outcome model up. None if the controls are too few to fit it.

    `logged` is `x` with its skewed columns on a log scale. Odds that are exponential in a skewed
    column would rest on its largest value, so the propensity sees these alone. The outcome
    model sees both, since a trend may follow either.
    """
    controls, skewed = int((~treated).sum()), not np.array_equal(x, logged)
    z, covered = _basis(logged, ~treated)
    if controls <= z.shape[1]:
        return None
    w1, w0 = w * treated, w * ~treated
    enough = min(treated.sum(), controls) >= ROWS_PER_TERM * z.shape[1]
    weighting = _propensity(z, treated, w) if enough and covered else None
    share1, share0 = w1 / w1.sum(), w0 / w0.sum() if weighting is None else weighting[1]
    model = logs = _regress(change, z, w0, share1 - share0)
    if skewed:
        both = _basis(np.hstack([x, logged]), ~treated)[0]
        x = both if controls >= ROWS_PER_TERM * both.shape[1] else _basis(x, ~treated)[0]
        if controls > x.shape[1]:
            model = _regress(change, x, w0, share1 - share0)
        # The treated may hold giants far beyond any control. Reaching them by a straight line
        # would drown the estimate in noise, so that is done only if the controls call for it.
        gain = controls * (logs.misfit - model.misfit)
        drowned = weighting is not None and effective_size(share0 + model.fitting) < FEWEST
        if drowned and gain <= CLEAR * logs.misfit:
            model = logs
    residual, fitting, terms = model.residual, model.fitting, model.terms
    mean1, mean0 = share1 @ residual, share0 @ residual
    influence = share1 * (residual - mean1) - share0 * (residual - mean0) - fitting * residual
    if weighting is not None:
        gradient = (share0 * (residual - mean0)) @ z
        influence -= logistic_influence(z, treated, w, weighting[0], gradient) / len(z)
    if skewed:  # The fit passes close to the largest controls, and hides their noise.
        influence /= np.sqrt(np.maximum(1 - model.leverage, 1e-7))
    elif controls < 4 * ROWS_PER_TERM * terms:  # The fit has used up part of their noise.
        influence[~treated] *= np.sqrt((controls - 1) / (controls - terms))
    return mean1 - mean0, influence, share1 + abs(share0 + fitting), weighting is not None


def _regress(change: np.ndarray, x: np.ndarray, w: np.ndarray, imbalance: np.ndarray) -> _Model:
    solved = x @ inverse(gram(x, w))
    residual = change - solved @ (x.T @ (w * change))
    fitting, leverage = w * (solved @ (x.T @ imbalance)), w * np.einsum("ij,ij->i", solved, x)
    return _Model(residual, fitting, leverage, w @ residual**2, x.shape[1])


def _basis(x: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, bool]:
    """A constant, and uncorrelated columns for all that varies among the controls. Also whether
    that covers the treated, who may have a level that no control has."""
    x = x[:, np.ptp(x, axis=0) > 0]
    x = x - x[controls][0]  # What no control differs in becomes exactly zero for them.
    x = (x - x[controls].mean(axis=0)) / x.std(axis=0)
    products = x[controls].T @ x[controls] / controls.sum()
    root = whitener(products, rescale=False)
    outside = x - x @ root @ root.T @ products
    return np.column_stack([np.ones(len(x)), x @ root]), bool(abs(outside).max(initial=0) < 0.01)


def _propensity(
    x: np.ndarray, treated: np.ndarray, w: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each unit's propensity, and each control's share when weighted by its odds. None if the
    covariates separate the arms, or nearly so."""
    score = x @ logistic(x, treated, w)
    p, shares = expit(score), softmax(np.where(treated, -np.inf, score + np.log(w)))
    # Newton's next step, which is nil unless the likelihood has no maximum.
    step = logistic_influence(x, treated, w, p, np.eye(x.shape[1])).mean(axis=1)
    if abs(x @ step).max() > 0.1:
        return None
    separated = score[~treated].max() < score[treated].min() or p[~treated].max() >= 0.995
    return None if separated or effective_size(shares) < FEWEST else (p, shares)
