"""A doubly robust estimate from repeated cross-fitting."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Means, Task
from whymake.estimators.inference import rebuilt
from whymake.estimators.nuisance.encoding import small_levels
from whymake.estimators.nuisance.models import bounded
from whymake.estimators.population.tilting import augmented_means, balancing_weights, difference
from whymake.spec.results import Findings


def doubly_robust(task: Task[Sample], propensities: np.ndarray, outcomes: np.ndarray) -> Fit:
    """Average over the splits, and add their scatter to the variance (Chernozhukov et al. 2018)."""
    sample, estimand = task.sample, task.estimand
    propensities = bounded(task, propensities)
    estimates, means = zip(
        *(
            difference(sample, *augmented_means(sample, e, mu, estimand), estimand)
            for e, mu in zip(propensities, outcomes, strict=True)
        ),
        strict=True,
    )
    splits = pd.DataFrame(
        [(i, each.estimate, each.se, each.dof) for i, each in enumerate(estimates, 1)],
        columns=["split", "estimate", "se", "dof"],
    )
    # Comparing rows within small levels costs a degree of freedom for each, as in a regression.
    spent = max(small_levels(sample).values(), default=0) / len(sample)
    splits["se"] /= np.sqrt(1 - min(spent, 0.9))
    repeated = f", {len(splits)} cross-fits" if len(splits) > 1 else ", cross-fitted"
    result = replace(
        estimates[0],
        estimate=float(splits["estimate"].mean()),
        se=float(np.sqrt((splits["se"] ** 2).mean() + splits["estimate"].var(ddof=0))),
        dof=float(splits["dof"].mean()),
        interval=estimates[0].interval + repeated,
    )
    values = np.array([each.values for each in means])
    spread = np.mean([each.covariance for each in means], axis=0) + np.cov(values.T, ddof=0)
    return Fit(
        rebuilt(result),
        Findings.of(splits=splits.drop(columns="dof")),
        weights=sample.w * balancing_weights(sample.t, propensities.mean(axis=0), estimand),
        means=Means(values.mean(axis=0), spread),
    )
