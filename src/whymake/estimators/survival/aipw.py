"""The doubly robust estimate, from the pseudo-outcomes that the sample already carries."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators import aipw
from whymake.estimators.base import Curves, Fit, Means, Task
from whymake.estimators.nuisance.crossfit import training
from whymake.estimators.nuisance.models import bounded, outcome_model, propensity_model
from whymake.estimators.population.tilting import arm_means, target, weighted_mean
from whymake.estimators.survival.curves import curves_of
from whymake.estimators.survival.transformation import learnt_hazards, measure_column
from whymake.spec.outcomes import RISK
from whymake.spec.settings.adjustment import Aipw
from whymake.stats.learners.stacking import CrossFit, stack

validate = aipw.validate


def estimate(task: Task[Sample], options: Aipw) -> Fit:
    outcome = outcome_model(task, options.outcome)
    if options.outcome == "auto" and task.sample.covariates:
        outcome = _with_hazards(task.sample, outcome)
    fit = aipw.with_outcome_model(task, options, outcome)
    return fit if task.quick else replace(fit, curves=_curves(task, options, fit))


def _with_hazards(sample: Sample, outcome: CrossFit) -> CrossFit:
    """Stack it with what the hazards predict, which learn from the times, and so shrink less."""
    hazards = learnt_hazards(sample)
    expected = [hazards.expected(arm)[:, measure_column(sample)] for arm in (0, 1)]
    both = np.array(np.broadcast_arrays(outcome.predictions, expected))
    data = training(sample, np.empty((len(sample), 0)), sample.y, arms=True)
    stacked = stack(data, ["", "hazards"], both, sample.cluster)
    others = outcome.table.assign(weight=outcome.table["weight"] * stacked.table["weight"][0])
    table = pd.concat([others, stacked.table[1:]], ignore_index=True)
    return replace(outcome, predictions=stacked.predictions, table=table)


def _curves(task: Task[Sample], options: Aipw, fit: Fit) -> Curves:
    """With the answer's own weights, and the hazards as the outcome model at every time."""
    sample, hazards = task.sample, learnt_hazards(task.sample)
    propensity = bounded(task, propensity_model(task, options.propensity).mean)
    population = sample.w * target(sample.t, propensity, task.estimand)

    def augmented(y: np.ndarray, *predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert fit.weights is not None
        means, influence = arm_means(sample, fit.weights, y - np.choose(hazards.arm, predicted))
        for arm, own in enumerate(predicted):
            mean, part = weighted_mean(own, population)
            means[arm] += mean
            influence[:, arm] += part
        return means, influence

    tables = hazards.pseudo_outcomes().T, hazards.expected(0).T, hazards.expected(1).T
    assert fit.means
    return _through(curves_of(sample, hazards, map(augmented, *tables)), fit.means, sample)


def _through(curves: Curves, answer: Means, sample: Sample) -> Curves:
    """Scaled to agree with the answer, whose outcome model was learnt for its measure alone."""
    *risks, restricted = curves.means
    horizon = curves.times[-1]
    given, own = answer.values, curves.means[measure_column(sample)].values
    if sample.kind != RISK:
        given, own = horizon - given, horizon - own
    factor = np.divide(given, own, out=np.ones(2), where=own > 0).clip(0.5, 2)
    means = [replace(each, values=factor * each.values) for each in risks]
    means.append(replace(restricted, values=horizon - factor * (horizon - restricted.values)))
    means[measure_column(sample)] = answer
    return replace(curves, means=means)
