"""Honest intervals for a yes/no outcome when an arm has few events, or few rows without one."""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.base import Fit
from whymake.stats.intervals import critical

_FEW = 50


def allow_for_rarity(fit: Fit, sample: Sample) -> Fit:
    """Widen each side by what Wilson's interval adds to Wald's in each arm.

    An arm with no events has no variance to show, but its rate is not known to be zero. For a
    difference in means, this is Newcombe's (1998) interval wherever that is the wider.
    """
    if fit.posterior or sample.dose or not sample.binary:
        return fit
    cells = np.bincount((2 * sample.t + sample.y).astype(int), minlength=4)
    if cells.min() >= _FEW:
        return fit
    weights = sample.w if fit.weights is None else np.abs(fit.weights)
    arms = [(sample.y[sample.t == arm], weights[sample.t == arm]) for arm in (0, 1)]
    rate = np.array([np.average(y, weights=w) for y, w in arms])
    rows = np.array([w.sum() ** 2 / (w @ w) for _, w in arms])
    z = critical()
    plain = z**2 * rate * (1 - rate) / rows
    centre = (rows * rate + z**2 / 2) / (rows + z**2)
    half = np.sqrt(plain + (z**2 / (2 * rows)) ** 2) * rows / (rows + z**2)
    below, above = (rate - centre + half) ** 2 - plain, (centre + half - rate) ** 2 - plain

    result = fit.estimate
    down = (result.estimate - result.ci_low) ** 2 + max(below[1] + above[0], 0)
    up = (result.ci_high - result.estimate) ** 2 + max(above[1] + below[0], 0)
    widened = replace(
        result,
        ci_low=result.estimate - float(np.sqrt(down)),
        ci_high=result.estimate + float(np.sqrt(up)),
        interval=f"{result.interval}, widened for small counts",
    )
    added = np.diag(np.maximum(below, above).clip(min=0) / z**2)
    means = fit.means and replace(fit.means, covariance=fit.means.covariance + added)
    return replace(fit, estimate=widened, means=means)
