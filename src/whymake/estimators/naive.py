"""The difference in means, which adjusts for nothing."""

from dataclasses import replace

from whymake.data.sample import Sample
from whymake.estimators import lin, regression
from whymake.estimators.base import Fit, Refitter, Task
from whymake.spec.settings.adjustment import Regression
from whymake.spec.settings.base import NoOptions


def is_causal(task: Task[Sample]) -> bool:
    uncaused = task.dag is not None and task.dag.graph.in_degree(task.sample.treatment) == 0
    return task.randomised or uncaused or not task.sample.covariates


def estimate(task: Task[Sample], options: NoOptions) -> Fit:
    sample, causal = task.sample, is_causal(task)
    # An effect is one on the whole population, so it keeps the weights for rows left out.
    rows = replace(sample, selection=None) if causal else sample
    bare = replace(task, sample=rows.adjusting_for(()), quick=True)
    if task.randomised and not sample.dose:  # That allows for blocks and counts.
        return replace(lin.estimate(bare, options), adjustment="none")
    fit = regression.estimate(bare, Regression())
    if not causal:
        result = replace(fit.estimate, estimand="association", note="Confounded: not an effect.")
        return Fit(result, adjustment="none", means=fit.means)
    estimand = fit.estimate.estimand if sample.dose else task.estimand
    result = replace(fit.estimate, estimand=estimand)
    return Fit(result, adjustment="none", means=fit.means, noise=fit.noise)


def refitter(task: Task[Sample], options: NoOptions) -> Refitter | None:
    sample = task.sample
    if task.randomised or sample.selection is not None:
        return None
    refit = regression.refitter(replace(task, sample=replace(sample, covariates=())), Regression())
    return refit and (lambda altered: refit(replace(altered, covariates=())))
