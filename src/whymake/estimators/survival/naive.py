"""Kaplan–Meier curves or, with a competing event, Aalen–Johansen curves, adjusting for nothing."""

from dataclasses import replace

from whymake.data.sample import Sample
from whymake.estimators import naive
from whymake.estimators.base import Fit, Task
from whymake.estimators.survival.curves import weighted_curves
from whymake.estimators.survival.transformation import marginal_hazards, with_pseudo_outcome
from whymake.spec.settings.base import NoOptions


def estimate(task: Task[Sample], options: NoOptions) -> Fit:
    sample = task.sample
    hazards = marginal_hazards(sample, sample.w)
    fit = naive.estimate(replace(task, sample=with_pseudo_outcome(sample, hazards)), options)
    return fit if task.quick else replace(fit, curves=weighted_curves(sample, hazards))
