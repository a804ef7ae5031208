"""Inverse probability weighting, with weights normalised within each arm.

causallib fits a logistic propensity and weights by it. It has no weights for `att` and `atc` and
no cross-fitting, and refits do without it for speed, so those use `balancing_weights`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.features import Terms, controls, standardise
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Refitter, Task
from whymake.estimators.nuisance.levels import absorbs
from whymake.estimators.nuisance.models import bounded, propensity_model
from whymake.estimators.population.scores import Logistic, require_meeting
from whymake.estimators.population.tilting import (
    arm_influence,
    arm_means,
    balancing_weights,
    difference,
    tilt,
)
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.settings.adjustment import Ipw
from whymake.spec.settings.learners import Learner
from whymake.stats.glm import logistic, logistic_influence
from whymake.stats.learners.named import build

_FEWEST = 5


def validate(sample: Sample, options: Ipw) -> None:
    Terms.of(sample, options.terms)
    if options.terms and options.propensity not in ("auto", "logistic"):
        raise StudyError("`terms` describe a logistic model. Set `propensity: logistic`.")
    if isinstance(options.propensity, Learner):
        build(options.propensity, binary=True)


def estimate(task: Task[Sample], options: Ipw) -> Fit:
    require_arms(task.sample, rows=_FEWEST)
    if _is_logistic(options):
        return _logistic(task, options.terms)
    if absorbs(task) and options.propensity == "auto":  # Shrunken levels would still confound.
        return replace(_logistic(task, None), tuned=Ipw(propensity="logistic"))
    model = propensity_model(task, options.propensity)
    if model.best == "linear":
        fit, choice = _logistic(task, None), "logistic"
    else:
        propensity = bounded(task, model.best_predictions.mean(axis=0))
        fit, choice = _cross_fitted(task, propensity), model.best
    table = model.table.assign(
        target="propensity", weight=1.0 * model.table["model"].eq(model.best)
    )
    return replace(
        fit,
        estimate=replace(fit.estimate, note=f"Propensity model: {choice}."),
        findings=Findings.of(models=table),
        tuned=Ipw(propensity=choice) if options.propensity == "auto" else options,
    )


def refitter(task: Task[Sample], options: Ipw) -> Refitter | None:
    """A logistic model keeps its columns where it can, and otherwise starts from its first fit."""
    if not _is_logistic(options):
        return None
    whole, known = task.sample, Logistic.of(task.sample, options.terms)

    def refit(sample: Sample) -> tuple[float, float]:
        require_arms(sample, rows=_FEWEST)
        same = len(sample) == len(whole) and sample.covariates == whole.covariates
        model = known.refitted(sample) if same else Logistic.of(sample, options.terms, known)
        fit = _weighted(replace(task, sample=sample), model)
        return fit.estimate.estimate, fit.estimate.se

    return refit


def _is_logistic(options: Ipw) -> bool:
    return bool(options.terms) or options.propensity == "logistic"


def _logistic(task: Task[Sample], terms: str | None) -> Fit:
    sample = task.sample
    if task.quick or task.estimand in ("att", "atc"):
        return _weighted(task, Logistic.of(sample, terms))
    x = pd.DataFrame(standardise(controls(sample, terms).values), copy=False)
    from causallib.estimation import IPW, OverlapWeights

    t, y, learner = pd.Series(sample.t.astype(int)), pd.Series(sample.y), _Classifier(sample.w)
    ipw = (OverlapWeights if task.estimand == "ato" else IPW)(learner).fit(x, t)
    weights = sample.w * ipw.compute_weights(x, t)
    means = ipw.estimate_population_outcome(x, t, y, weights).to_numpy()
    influence = arm_influence(sample, weights.to_numpy(), sample.y, means)
    return _inferred(task, learner.model, weights.to_numpy(), means, influence)


def _weighted(task: Task[Sample], model: Logistic) -> Fit:
    sample = task.sample
    weights = sample.w * balancing_weights(sample.t, model.scores, task.estimand)
    return _inferred(task, model, weights, *arm_means(sample, weights, sample.y))


def _inferred(
    task: Task[Sample],
    model: Logistic,
    weights: np.ndarray,
    means: np.ndarray,
    influence: np.ndarray,
) -> Fit:
    """The error allows for the model's having been fitted."""
    sample, x, e = task.sample, model.x, model.scores
    require_meeting(sample, e)
    height, slope = tilt(e, task.estimand)
    # The derivative of each weight's logarithm with respect to the row's log odds.
    response = slope * e * (1 - e) / height - (sample.t - e)
    gradients = (influence.T * response) @ x / len(x)
    influence += logistic_influence(x, sample.t, sample.w, e, gradients).T
    result, pair = difference(sample, means, influence, task.estimand)
    return Fit(result, weights=weights, means=pair)


def _cross_fitted(task: Task[Sample], propensity: np.ndarray) -> Fit:
    sample = task.sample
    weights = sample.w * balancing_weights(sample.t, propensity, task.estimand)
    result, pair = difference(sample, *arm_means(sample, weights, sample.y), task.estimand)
    interval = f"{result.interval}, weights taken as known"
    return Fit(replace(result, interval=interval), weights=weights, means=pair)


class _Classifier:
    """`Logistic` as a scikit-learn classifier. causallib's `fit` passes no sampling weights."""

    classes_ = (0, 1)

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights

    def fit(self, x: pd.DataFrame, t: pd.Series) -> None:
        self.model = Logistic(x.to_numpy(), logistic(x.to_numpy(), t.to_numpy(float), self.weights))

    def predict_proba(self, x: pd.DataFrame) -> np.ndarray:
        scores = replace(self.model, x=x.to_numpy()).scores
        return np.column_stack([1 - scores, scores])
