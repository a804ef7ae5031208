"""A doubly robust estimate from repeated cross-fitting."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Means, Noise, Task
from whymake.estimators.inference import rebuilt
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.nuisance.models import bounded
from whymake.estimators.population.tilting import (
    arm_shares,
    augmented_means,
    balancing_weights,
    difference,
    target,
)
from whymake.spec.results import Estimate, Findings


def doubly_robust(task: Task[Sample], propensities: np.ndarray, outcomes: np.ndarray) -> Fit:
    """Average over the splits, and add their scatter to the variance (Chernozhukov et al. 2018)."""
    sample, estimand = task.sample, task.estimand
    propensities = bounded(task, propensities)
    balancer = Balancer.of(task, sample.t[:, None])
    fits = [_one_split(task, *pair, balancer) for pair in zip(propensities, outcomes, strict=True)]
    estimates, means, loadings, residuals = zip(*fits, strict=True)
    splits = pd.DataFrame(
        [(i, each.estimate, each.se, each.dof) for i, each in enumerate(estimates, 1)],
        columns=["split", "estimate", "se", "dof"],
    )
    repeated = f", {len(splits)} cross-fits" if len(splits) > 1 else ", cross-fitted"
    result = replace(
        estimates[0],
        estimate=float(splits["estimate"].mean()),
        se=float(np.sqrt((splits["se"] ** 2).mean() + splits["estimate"].var(ddof=0))),
        dof=min(float(splits["dof"].mean()), balancer.dof if balancer else np.inf),
        interval=estimates[0].interval + repeated,
    )
    values = np.array([each.values for each in means])
    spread = np.mean([each.covariance for each in means], axis=0) + np.cov(values.T, ddof=0)
    weights = sample.w * balancing_weights(sample.t, propensities.mean(axis=0), estimand)
    noise = Noise(np.mean(loadings, axis=0), np.mean(residuals, axis=0))
    return Fit(
        rebuilt(result),
        Findings.of(splits=splits.drop(columns="dof")),
        weights=noise.loadings * (2 * sample.t - 1) if balancer else weights,
        means=Means(values.mean(axis=0), spread),
        noise=noise,
    )


def _one_split(
    task: Task[Sample], propensity: np.ndarray, outcomes: np.ndarray, balancer: Balancer | None
) -> tuple[Estimate, Means, np.ndarray, np.ndarray]:
    """The effect, the two means, and each row's weight in the effect and its residual."""
    sample, estimand, arm = task.sample, task.estimand, task.sample.t.astype(int)
    loadings = arm_shares(sample, sample.w * balancing_weights(sample.t, propensity, estimand))
    residuals = sample.y - np.choose(arm, outcomes)
    if balancer:
        population = sample.w * target(sample.t, propensity, estimand)
        balanced = balancer(loadings, population, residuals)
        outcomes, residuals = outcomes + balanced.shift, residuals - balanced.shift
    residuals = residuals - (loadings @ residuals)[arm]
    means, influence = augmented_means(sample, propensity, outcomes, estimand)
    if balancer:
        influence += len(sample) * ((balanced.inflated - loadings) * residuals).T
        loadings = balanced.loadings
    return *difference(sample, means, influence, estimand), loadings[1] - loadings[0], residuals
