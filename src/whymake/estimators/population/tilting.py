"""Each estimand is a population, and each population a tilt of the rows by their propensity."""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.base import Means
from whymake.spec.results import Estimate
from whymake.stats.intervals import covariance, effective_dof, infer, rebuilt


def tilt(propensity: np.ndarray, estimand: str) -> tuple[np.ndarray, np.ndarray]:
    """How much each row counts in the target population, and that amount's derivative."""
    e, one = propensity, np.ones_like(propensity)
    if estimand == "att":
        return e, one
    if estimand == "atc":
        return 1 - e, -one
    if estimand == "ato":
        return e * (1 - e), 1 - 2 * e
    return one, 0 * one


def target(t: np.ndarray, propensity: np.ndarray, estimand: str) -> np.ndarray:
    """Each row's observed share of the target population: for `att`, the treatment itself."""
    height, slope = tilt(propensity, estimand)
    return height + slope * (t - propensity)


def balancing_weights(t: np.ndarray, propensity: np.ndarray, estimand: str) -> np.ndarray:
    """The weights that make each arm resemble the target population."""
    return tilt(propensity, estimand)[0] / np.where(t == 1, propensity, 1 - propensity)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean, and its influence values."""
    mean = weights @ values / weights.sum()
    return mean, weights * (values - mean) / weights.mean()


def arm_shares(sample: Sample, weights: np.ndarray) -> np.ndarray:
    """For each arm, a row of weights that add up to 1 over it."""
    arms = np.multiply(weights, [sample.t == arm for arm in (0, 1)], dtype=float)
    arms /= arms.sum(axis=1, keepdims=True)
    return arms


def arm_means(
    sample: Sample, weights: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of `values` in each arm, and a column of influence values for each."""
    means = np.array([np.average(values, weights=weights * (sample.t == arm)) for arm in (0, 1)])
    return means, arm_influence(sample, weights, values, means)


def arm_influence(
    sample: Sample, weights: np.ndarray, values: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """A column of influence values for each arm's weighted mean."""
    influence = arm_shares(sample, weights)
    influence *= len(sample)
    for arm, mean in enumerate(means):
        influence[arm] *= values - mean
    return influence.T


def augmented_means(
    sample: Sample, propensity: np.ndarray, outcomes: np.ndarray, estimand: str
) -> tuple[np.ndarray, np.ndarray]:
    """The doubly robust mean outcomes without and with treatment, and their influence values.

    Each is the mean prediction over the target population, plus that arm's weighted residuals.
    `outcomes` has a row of predictions for each arm.
    """
    means, influence = arm_means(
        sample,
        sample.w * balancing_weights(sample.t, propensity, estimand),
        sample.y - np.where(sample.t == 1, outcomes[1], outcomes[0]),
    )
    population = sample.w * target(sample.t, propensity, estimand)
    for arm in (0, 1):
        predicted, part = weighted_mean(outcomes[arm], population)
        means[arm] += predicted
        influence[:, arm] += part
    return means, influence


def difference(
    sample: Sample, means: np.ndarray, influence: np.ndarray, estimand: str
) -> tuple[Estimate, Means]:
    """The effect from two mean outcomes. Its interval widens when a few rows dominate."""
    dof = np.inf
    if sample.cluster is not None and not sample.dose:
        influence, dof = _few_clusters(sample, influence)
    effect = influence[:, 1] - influence[:, 0]
    estimate = infer(means[1] - means[0], effect, sample.cluster, estimand)
    dof = min(dof, estimate.dof, effective_dof(effect, sample.cluster))
    return rebuilt(replace(estimate, dof=dof)), Means(
        means, covariance(influence, sample.cluster)[0]
    )


def _few_clusters(sample: Sample, influence: np.ndarray) -> tuple[np.ndarray, float]:
    """Each arm's mean rests on that arm's clusters alone, so correct for their number (Welch)."""
    shares = [np.bincount(sample.groups, sample.w * (sample.t == arm)) for arm in (0, 1)]
    counts = np.array([share.sum() ** 2 / (share @ share) for share in shares]).clip(min=2)
    total = len(shares[0])
    influence = influence * np.sqrt(counts / (counts - 1) * (total - 1) / total)
    variances = np.diag(covariance(influence, sample.cluster)[0])
    spread = np.sum(variances**2 / (counts - 1))
    return influence, float(variances.sum() ** 2 / spread) if spread else np.inf
