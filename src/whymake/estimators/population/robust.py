"""A doubly robust estimate from repeated cross-fitting."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Means, Noise, Task
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.nuisance.models import bounded
from whymake.estimators.nuisance.recalibration import recalibrated, smaller_arm
from whymake.estimators.population.tilting import (
    arm_shares,
    augmented_means,
    balancing_weights,
    difference,
    target,
)
from whymake.spec.findings import Findings
from whymake.stats.intervals import rebuilt


def doubly_robust(task: Task[Sample], propensities: np.ndarray, outcomes: np.ndarray) -> Fit:
    """An experiment takes recalibrated predictions, if they leave less variance."""
    fit = _over_splits(task, propensities, outcomes)
    if (refitted := recalibrated(task, outcomes)) is None:
        return fit
    other = _over_splits(task, propensities, refitted, recalibrated=True)
    return min(fit, other, key=lambda each: each.estimate.se)


def _over_splits(
    task: Task[Sample], propensities: np.ndarray, outcomes: np.ndarray, recalibrated: bool = False
) -> Fit:
    """Average over the splits, and add their scatter to the variance (Chernozhukov et al. 2018)."""
    sample, estimand = task.sample, task.estimand
    propensities = bounded(task, propensities)
    balancer = Balancer.of_arms(task)
    scores = [
        Augmented.of(task, *pair, balancer) for pair in zip(propensities, outcomes, strict=True)
    ]
    estimates, means = zip(
        *(difference(sample, each.means, each.influence, estimand) for each in scores), strict=True
    )
    splits = pd.DataFrame(
        [(i, each.estimate, each.se, each.dof) for i, each in enumerate(estimates, 1)],
        columns=["split", "estimate", "se", "dof"],
    ).assign(balanced=balancer is not None, recalibrated=recalibrated)
    repeated = f", {len(splits)} cross-fits" if len(splits) > 1 else ", cross-fitted"
    dof = min(float(splits["dof"].mean()), balancer.dof if balancer else np.inf)
    if task.randomised and sample.cluster is None:
        # No learnt weight can let a few rows dominate, and a long tail has its own allowance.
        dof = max(dof, smaller_arm(sample) - 1)
    result = replace(
        estimates[0],
        estimate=float(splits["estimate"].mean()),
        se=float(np.sqrt((splits["se"] ** 2).mean() + splits["estimate"].var(ddof=0))),
        dof=dof,
        interval=estimates[0].interval + repeated,
    )
    values = np.array([each.values for each in means])
    spread = np.mean([each.covariance for each in means], axis=0) + np.cov(values.T, ddof=0)
    weights = sample.w * balancing_weights(sample.t, _mean(list(propensities)), estimand)
    noise = Noise(
        _mean([each.noise.loadings for each in scores]),
        _mean([each.noise.residuals for each in scores]),
    )
    return Fit(
        rebuilt(result),
        Findings.of(splits=splits.drop(columns="dof")),
        weights=noise.loadings * (2 * sample.t - 1) if balancer else weights,
        means=Means(values.mean(axis=0), spread),
        noise=noise,
    )


def _mean(splits: list[np.ndarray]) -> np.ndarray:
    """A tall table has one split, which is not copied."""
    return np.mean(splits, axis=0) if splits[1:] else splits[0]


@dataclass(frozen=True, eq=False)
class Augmented:
    """The two doubly robust means from one pair of models, and a column of influence for each."""

    means: np.ndarray
    influence: np.ndarray
    noise: Noise

    @classmethod
    def of(
        cls,
        task: Task[Sample],
        propensity: np.ndarray,
        outcomes: np.ndarray,
        balancer: Balancer | None,
    ) -> Self:
        sample, estimand, arm = task.sample, task.estimand, task.sample.t.astype(np.int8)
        loadings = arm_shares(sample, sample.w * balancing_weights(sample.t, propensity, estimand))
        if balancer:
            population = sample.w * target(sample.t, propensity, estimand)
            balanced = balancer(loadings, population, sample.y - np.choose(arm, outcomes))
            outcomes = outcomes + balanced.shift
        means, influence = augmented_means(sample, propensity, outcomes, estimand)
        residuals = sample.y - np.choose(arm, outcomes)
        residuals -= (loadings @ residuals)[arm]
        if balancer:
            influence += len(sample) * ((balanced.inflated - loadings) * residuals).T
            loadings = balanced.loadings
        return cls(means, influence, Noise(loadings[1] - loadings[0], residuals))
