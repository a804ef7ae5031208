"""Influence: whether a few rows or clusters carry the answer."""

from dataclasses import replace

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.estimators import regression
from whymake.estimators.population.tilting import arm_shares
from whymake.spec.settings.adjustment import Regression


def contributions(fitted: FittedEstimator[Sample]) -> np.ndarray:
    """Each row's contribution to the estimate's error, in the estimate's own units.

    They add up to about 0, and their squares, once summed by cluster, to about its variance. An
    estimator that gives none is taken for a regression, with its own weights if it has any.
    """
    fit, sample = fitted.fit, fitted.task.sample
    if fit.contributions is not None:
        return fit.contributions.astype(float)
    noise = fit.noise or regression.estimate(replace(fitted.task, quick=True), Regression()).noise
    assert noise
    if fit.noise or fit.weights is None:
        return noise.loadings * noise.residuals
    shares = arm_shares(sample, fit.weights)
    control, treated = shares * (noise.residuals - (shares @ noise.residuals)[:, None])
    return treated - control
