"""Kaplan–Meier or Aalen–Johansen curves of the arms, weighted by the propensity (Xie and Liu 2005).

Within an arm, censoring is taken as unrelated to the covariates.
"""

from dataclasses import replace

from whymake.data.sample import Sample
from whymake.estimators import ipw
from whymake.estimators.base import Fit, Task
from whymake.estimators.survival.curves import weighted_curves
from whymake.estimators.survival.transformation import marginal_hazards, measure_column
from whymake.spec.settings.adjustment import Ipw

validate = ipw.validate
_NOTE = "Censoring is taken as unrelated to the covariates."


def estimate(task: Task[Sample], options: Ipw) -> Fit:
    """The pseudo-outcomes under the final weights are the curves' influence values too."""
    sample = task.sample
    first = ipw.estimate(task, options)
    assert first.weights is not None
    hazards, own = marginal_hazards(sample, first.weights), measure_column(sample)
    outcomes = hazards.pseudo_outcomes(slice(-2, None))

    def weighted(column: int) -> Fit:
        rows = sample.with_column(sample.outcome, outcomes[:, column])
        return ipw.estimate(replace(task, sample=rows), options)

    fit = weighted(own)
    note = f"{fit.estimate.note} {_NOTE}".strip()
    fit = replace(fit, estimate=replace(fit.estimate, note=note))
    if task.quick:
        return fit
    curves = weighted_curves(sample, hazards)
    ends = [(fit if column == own else weighted(column)).means for column in (-2, -1)]
    return replace(fit, curves=replace(curves, means=[*curves.means[:-2], *filter(None, ends)]))
