"""Inverse probability weighting, with weights normalised within each arm."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.features import Terms
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Refitter, Task
from whymake.estimators.nuisance.models import bounded, propensity_model
from whymake.estimators.population.scores import Logistic, require_meeting
from whymake.estimators.population.tilting import arm_means, balancing_weights, difference, tilt
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.settings.adjustment import Ipw
from whymake.spec.settings.learners import Learner
from whymake.stats.glm import logistic_influence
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
        return _logistic(task, Logistic.of(task.sample, options.terms))
    model = propensity_model(task, options.propensity)
    if model.best == "linear":
        fit, choice = _logistic(task, Logistic.of(task.sample, None)), "logistic"
    else:
        propensity = bounded(task, model.best_predictions.mean(axis=0))
        fit, choice = _learnt(task, propensity), model.best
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
        fit = _logistic(replace(task, sample=sample), model)
        return fit.estimate.estimate, fit.estimate.se

    return refit


def _is_logistic(options: Ipw) -> bool:
    return bool(options.terms) or options.propensity == "logistic"


def _logistic(task: Task[Sample], model: Logistic) -> Fit:
    """The error allows for the model's having been fitted."""
    sample, x, e = task.sample, model.x, model.scores
    require_meeting(sample, e)
    weights = _weights(task, e)
    means, influence = arm_means(sample, weights, sample.y)
    height, slope = tilt(e, task.estimand)
    # The derivative of each weight's logarithm with respect to the row's log odds.
    response = slope * e * (1 - e) / height - (sample.t - e)
    gradients = (influence.T * response) @ x / len(x)
    influence += logistic_influence(x, sample.t, sample.w, e, gradients).T
    result, pair = difference(sample, means, influence, task.estimand)
    return Fit(result, weights=weights, means=pair)


def _learnt(task: Task[Sample], propensity: np.ndarray) -> Fit:
    sample = task.sample
    weights = _weights(task, propensity)
    result, pair = difference(sample, *arm_means(sample, weights, sample.y), task.estimand)
    interval = f"{result.interval}, weights taken as known"
    return Fit(replace(result, interval=interval), weights=weights, means=pair)


def _weights(task: Task[Sample], propensity: np.ndarray) -> np.ndarray:
    """causallib weights for the ATE alone, and takes longer to import than all the refits take."""
    sample = task.sample
    if task.quick or task.estimand in ("att", "atc", "ato"):
        return sample.w * balancing_weights(sample.t, propensity, task.estimand)
    from causallib.estimation import IPW

    scores, arms = pd.DataFrame({"propensity": propensity}), pd.Series(sample.t.astype(int))
    return sample.w * IPW(_Given()).compute_weights(scores, arms).to_numpy()


class _Given:
    """Hands causallib propensities that are fitted already."""

    classes_ = np.array([0, 1])

    def predict_proba(self, scores: pd.DataFrame) -> np.ndarray:
        return np.column_stack([1 - scores["propensity"], scores["propensity"]])
