"""Widening an interval for rare events, or for a skewed outcome such as revenue."""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Noise
from whymake.spec.lazy import resolve
from whymake.stats.intervals import critical, effective_size

FEW_EVENTS = 50
_NORMAL_ENOUGH = (0.2, 0.3)
"""The skewness of an arm's mean at which the allowance starts (Cochran's rule), and is whole."""


def widened(fit: Fit, sample: Sample) -> Fit:
    """With the allowance that its kind of outcome declares.

    The fit is stored, so only the products of its noise are kept, in a quarter of the room.
    """
    if noise := fit.noise:
        fit = replace(fit, contributions=(noise.loadings * noise.residuals).astype(np.float32))
    return replace(resolve(sample.kind.widening)(fit, sample), noise=None)


def allow_for_rarity(fit: Fit, sample: Sample) -> Fit:
    """Widen each side by what Wilson's interval adds to Wald's in each arm.

    An arm with no events has no variance to show, but its rate is not known to be zero. For a
    difference in means, this is Newcombe's (1998) interval wherever that is the wider.
    """
    if fit.posterior or sample.dose:
        return fit
    cells = np.bincount((2 * sample.t + sample.y).astype(int), sample.counts, 4)
    if cells.min() >= FEW_EVENTS:
        return fit
    weights = sample.w if fit.weights is None else np.abs(fit.weights)
    arms = [(sample.y[sample.t == arm], weights[sample.t == arm]) for arm in (0, 1)]
    rate = np.array([np.average(y, weights=w) for y, w in arms])
    rows = np.array(
        [effective_size(weights * (sample.t == a), None, sample.counts) for a in (0, 1)]
    )
    return allow_for_small_counts(fit, rate, rows)


def allow_for_small_counts(fit: Fit, rate: np.ndarray, rows: np.ndarray, worth: float = 1.0) -> Fit:
    """From each arm's rate of events and effective rows. An event adds `worth` to the outcome."""
    z = critical()
    plain = z**2 * rate * (1 - rate) / rows
    centre = (rows * rate + z**2 / 2) / (rows + z**2)
    half = np.sqrt(plain + (z**2 / (2 * rows)) ** 2) * rows / (rows + z**2)
    below, above = (rate - centre + half) ** 2 - plain, (centre + half - rate) ** 2 - plain
    below, above = worth**2 * np.array([below, above] if worth > 0 else [above, below])

    result = fit.estimate
    down = (result.estimate - result.ci_low) ** 2 + max(below[1] + above[0], 0)
    up = (result.ci_high - result.estimate) ** 2 + max(above[1] + below[0], 0)
    wider = replace(
        result,
        ci_low=result.estimate - float(np.sqrt(down)),
        ci_high=result.estimate + float(np.sqrt(up)),
        interval=f"{result.interval}, widened for small counts",
    )
    added = np.diag(np.maximum(below, above).clip(min=0) / z**2)
    means = fit.means and replace(fit.means, covariance=fit.means.covariance + added)
    return replace(fit, estimate=wider, means=means)


def allow_for_skew(fit: Fit, sample: Sample) -> Fit:
    """Widen the side on which an arm may lack its share of the long tail.

    Such an arm shows too low a mean and too low a variance at once. So its variance is taken to
    be at least that of all the rows, and the quantile is corrected for the skewness that remains
    (Johnson 1978). For a dose, the arms are the rows that raise and that lower the estimate.
    """
    noise = fit.noise or (None if sample.dose else _of_two_means(fit, sample))
    result = fit.estimate
    if noise is None:
        return fit
    noise, rows = _by_unit(noise, sample)
    copies = np.broadcast_to(1.0 if sample.counts is None else sample.counts, len(rows))
    if not (pooled := np.average(noise.residuals**2, weights=copies * rows**2)):
        return fit
    third = np.average(noise.residuals**2 * noise.residuals, weights=copies * rows**2 * rows)
    skewness = third / pooled**1.5
    loadings = noise.loadings / copies
    parts, z = loadings * noise.residuals, critical()
    margins = np.array([result.estimate - result.ci_low, result.ci_high - result.estimate])
    wider, added = margins.copy(), np.zeros(2)
    for arm, sign in enumerate((-1, 1)):
        sizes = (sign * loadings).clip(min=0)
        spread = copies * sizes**2
        of_mean = abs(skewness) * (spread @ sizes) / max(spread.sum(), 1e-200) ** 1.5
        if not (share := np.interp(of_mean, _NORMAL_ENOUGH, (0, 1))):
            continue
        way = sign * np.sign(skewness)
        added[arm] = share * max(pooled * spread.sum() - (copies * (sizes > 0)) @ parts**2, 0)
        left = np.clip(way * (copies @ parts**3) / max(result.se, 1e-100) ** 3, 0, 1)
        quantile = z + share * left * (2 * z**2 + 1) / 6
        side = int(way > 0)
        wider[side] = max(margins[side], quantile * np.sqrt(result.se**2 + added[arm]))
    if np.array_equal(wider, margins):
        return fit
    result = replace(
        result,
        ci_low=result.estimate - float(wider[0]),
        ci_high=result.estimate + float(wider[1]),
        interval=f"{result.interval}, widened for skewness",
    )
    means = fit.means and replace(fit.means, covariance=fit.means.covariance + np.diag(added))
    return replace(fit, estimate=result, means=means)


def _by_unit(noise: Noise, sample: Sample) -> tuple[Noise, np.ndarray]:
    """With a cluster's rows in each arm taken as one, and the number of rows in each such unit."""
    if sample.cluster is None:
        return noise, np.broadcast_to(1.0, len(sample))
    units = np.unique(2 * sample.groups + (noise.loadings > 0), return_inverse=True)[1]
    loadings = np.bincount(units, noise.loadings)
    parts = np.bincount(units, noise.loadings * noise.residuals)
    return Noise(loadings, parts / np.where(loadings, loadings, np.inf)), 1.0 * np.bincount(units)


def _of_two_means(fit: Fit, sample: Sample) -> Noise:
    weights, arm = sample.w if fit.weights is None else fit.weights, sample.t.astype(int)
    shares = weights / np.bincount(arm, weights)[arm]
    return Noise((2 * arm - 1) * shares, sample.y - np.bincount(arm, shares * sample.y)[arm])
