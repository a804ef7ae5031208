"""The effect on the treated rows, summed over them, in the outcome's own units."""

from dataclasses import replace
from math import isfinite, nan

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Comparison, Prepared, Shared
from whymake.analysis.estimation import attempt
from whymake.data.blocks import cell_sums
from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Task
from whymake.estimators.inference.linearisation import linearised, pilot_means
from whymake.estimators.inference.ratios import divisor_of
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import RATIO
from whymake.spec.results import Answer
from whymake.spec.settings.base import Model

_ALIKE = 0.05
"""Blocks whose shares of treated rows are within this of each other count as having one."""


def on_treated(
    prepared: Prepared, comparison: Comparison, shared: Shared, fit: Fit, name: str, options: Model
) -> Findings:
    """The mean effect on the treated rows, from the primary estimator's `fit` or a second one.

    There is none for a local effect, or one on other rows, whose checks say nothing of these.
    """
    strategy, label = ESTIMATORS[name].strategy, fit.estimate.estimand
    asked = comparison.estimand in ("ate", "att") and label not in ("local", "association")
    if not (asked and comparison.exposure) or (strategy == "panel" and label != "att"):
        return Findings()
    tasks = list(prepared.tasks(comparison, strategy, shared))
    sample, randomised = tasks[0].sample, prepared.study.randomised
    if label != "att" and not (randomised and np.ptp(_shares(sample)) <= _ALIKE):
        if not (
            randomised or strategy == "frontdoor" or ESTIMATORS[name].plug_in or name == "aipw"
        ):
            name, options = "aipw", ESTIMATORS["aipw"].options()
        try:
            tasks = list(map(_about_treated, tasks))
        except NotApplicable:
            return Findings()
        _, found = attempt(name, options, replace(comparison, estimand="att"), "valid", tasks)
        if found is None or found.estimate.estimand != "att":
            return Findings()
        fit = found
    result, factor = fit.estimate, _for_a_fall(fit) if divisor_of(sample) != 1 else 1.0
    row = {
        "estimate": result.estimate,
        "below": factor * (result.estimate - result.ci_low),
        "above": factor * (result.ci_high - result.estimate),
        "untreated": fit.means.values[0] if fit.means else nan,
    }
    table = pd.DataFrame([row]) * divisor_of(sample)
    return Findings.of(on_treated=table.assign(exposure=comparison.exposure))


def _shares(sample: Sample) -> np.ndarray:
    """Each row's chance of treatment in an experiment, up to a factor."""
    if sample.blocks is None:
        return np.ones(len(sample))
    sizes = cell_sums(sample, sample.copies)
    return (sizes[:, 1] / sizes.sum(axis=1))[sample.blocks]


def _about_treated(task: Task[Sample]) -> Task[Sample]:
    """The same rows, no longer weighted to stand for other arms, or for whole blocks."""
    sample = task.sample.unselected() if task.other_arms else task.sample
    if sample.blocks is not None:
        sample = replace(sample, weights=sample.w * _shares(sample))
    task = replace(task, sample=sample, estimand="att", quick=True)
    if sample.kind != RATIO:
        return task
    shared = task.shared and task.shared.for_another_outcome()
    return replace(task, sample=linearised(sample, pilot_means(task)), shared=shared)


def _for_a_fall(fit: Fit) -> float:
    """In a panel, a fall in proportion hides as much of the noise that the treated would have had.
    This is the factor that puts it back, for a fall of up to a half."""
    assert fit.means
    untreated, treated = fit.means.values
    gradient = np.array([-1, untreated / max(treated, untreated / 2)])
    variance = gradient @ fit.means.covariance @ gradient
    return float(np.sqrt(variance) / fit.estimate.se) if variance > fit.estimate.se**2 else 1.0


def widened_alike(findings: Findings, fitted: pd.Series) -> Findings:
    """The table `totals`, each side of whose interval grows as the answer's did since `fitted`."""
    mine = findings.where(**fitted[["outcome", "contrast", "estimator", "adjustment"]])
    if "on_treated" not in mine:
        return Findings()
    effect, final = mine["on_treated"].iloc[0], mine["estimates"].iloc[0]
    row = {"total": effect["estimate"], "untreated": effect["untreated"]}
    for end, margin in (("low", -effect["below"]), ("high", effect["above"])):
        was, now = (each[f"ci_{end}"] - each["estimate"] for each in (fitted, final))
        row[f"total_{end}"] = effect["estimate"] + (
            margin * now / was if 0 < abs(was) < np.inf else now
        )
    table = (pd.DataFrame([row]) * effect["exposure"]).assign(exposure=effect["exposure"])
    return Findings.of(totals=table).tag(**fitted[["outcome", "contrast"]])


def with_totals(answer: Answer, findings: Findings) -> Answer:
    """An unreliable answer claims none. A relative threshold is a share of the untreated total."""
    if answer.verdict == "unreliable" or "totals" not in findings:
        return answer
    row = findings["totals"].iloc[0]
    cost = (
        answer.threshold
        and answer.threshold * row["untreated" if answer.scale == "relative" else "exposure"]
    )
    values = (row["total"], row["total_low"], row["total_high"], row["total"] - cost)
    total, low, high, net = (float(value) if isfinite(value) else None for value in values)
    return replace(answer, total=total, total_low=low, total_high=high, net_total=net)
