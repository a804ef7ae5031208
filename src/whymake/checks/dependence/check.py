"""The `dependence` gate: whether the rows are as independent as the interval takes them to be."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite, log, sqrt
from typing import Any

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.dependence.causes import Cause, autocorrelation, copies, repeated_units
from whymake.checks.dependence.errors import Errors, at_cutoff, in_panel, of_sample
from whymake.data.discontinuity import Running
from whymake.data.layout import Column
from whymake.data.panel import Panel
from whymake.data.sample import Sample, treated_whole
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import DEPENDENCE
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.dependence import missed_by_blocks
from whymake.stats.intervals import critical

LIMIT = 1.5
"""At this design effect, a 95% interval covers 89% of the time."""
_NOTABLE = 1.15
_PROVEN, _LIKELY = 0.001, 0.02
_PRESUMED = 0.3
"""Where whole groups adopt, a hint of shared shocks is enough to widen the interval."""


def dependence(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    task, errors = fitted.task, of_sample(fitted)
    sample = task.sample
    later = task.dag.descendants(sample.treatment) if task.dag else ()
    columns = dict(task.layout.at(errors.rows))
    for name in (*later, *checks.not_units, *sample.definition.columns(sample.outcome)):
        columns.pop(name, None)
    counted = task.layout.counted
    if sample.counts is not None:  # Rows differ in what they stand for, so shares cannot be judged.
        columns = {name: c for name, c in columns.items() if treated_whole(sample.t, c.codes + 1)}
    causes = [*(() if counted else copies(errors)), *repeated_units(errors, columns)]
    if sample.period is None:
        causes += autocorrelation(errors, columns, in_file_order=not counted)
    found = _judge(fitted, causes, in_blocks=sample.period is not None)
    if sample.period is None or (found["checks"]["status"] == "fail").any():
        return found
    return _shared_trend(fitted) or _between_blocks(fitted, errors, found)


def of_cutoff(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    errors, sample = at_cutoff(fitted), fitted.task.sample
    score = sample.design.running
    columns = fitted.task.layout.at(errors.rows)
    # Along a score that is time, the estimator allows for correlated errors itself.
    axes = ("time", "date") if sample.series else ()
    named = {n: c for n, c in columns.items() if n not in checks.not_units and c.kind not in axes}
    # Rows that share a score are its concern too or, where there are heaps, that of `heaping`.
    if sample.heaped is not None or sample.timed:
        named.pop(score, None)
    copied = () if fitted.task.layout.counted else copies(errors)
    return _judge(fitted, [*copied, *repeated_units(errors, named)])


def of_panel(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Units that adopt as a group and share its shocks, such as the counties of a state."""
    errors, labels = in_panel(fitted), fitted.task.sample.labels
    columns = {
        name: Column(name, "label", codes[errors.rows])
        for name, codes in labels.items()
        if name not in checks.not_units
    }
    causes = [replace(cause, kind="adopters") for cause in repeated_units(errors, columns)]
    return _judge(fitted, causes, alpha=_PRESUMED)


def _judge(
    fitted: FittedEstimator[Any],
    causes: Sequence[Cause],
    in_blocks: bool = False,
    alpha: float = _LIKELY,
) -> Findings:
    """Veto what a setting can mend. Widen the interval for what is slight, or has no setting."""

    def fails(cause: Cause) -> bool:
        large = cause.design_effect > (_NOTABLE if cause.kind == "copies" else LIMIT)
        return large and cause.p_value * len(causes) < _PROVEN and (cause.nested or in_blocks)

    def rank(cause: Cause) -> tuple[bool, bool, float]:
        """Of causes that are about as large, a date or an unused label is the one to name."""
        used = cause.column in getattr(fitted.task.sample, "frame", ("",))
        bonus = 0.3 * (cause.kind == "series" and bool(cause.column)) - 0.1 * used
        return fails(cause), cause.kind == "copies", log(cause.design_effect) + bonus

    likely = [c for c in causes if c.design_effect > _NOTABLE and c.p_value * len(causes) < alpha]
    if not likely:
        message = (
            "No repeated unit, duplicated row or autocorrelation makes the interval too narrow."
        )
        if unread := fitted.task.layout.unread:
            message += f" {count(unread, 'column')} of the table went unread."
        return Findings.of(DEPENDENCE.result("pass", message, 1.0, LIMIT))
    cause = max(likely, key=rank)
    effect, seen = cause.design_effect, _seen(cause)
    if fails(cause):
        message = f"{seen} So the interval should be about {number(sqrt(effect), 2)} times as wide."
        limit = _NOTABLE if cause.kind == "copies" else LIMIT
        return Findings.of(DEPENDENCE.result("fail", f"{message} {_remedy(cause)}", effect, limit))
    message = f"{seen} The interval is widened to allow for it."
    if cause.nested or in_blocks:
        message += f" {_remedy(cause)}"
    check = DEPENDENCE.result("warn", message, effect, LIMIT)
    return Findings.of(check, corrections=_widened(fitted.fit.estimate, effect, cause.units - 1))


def _shared_trend(fitted: FittedEstimator[Sample]) -> Findings | None:
    """Under `data.time`, whether the estimate moves beyond chance once time is adjusted for."""
    sample, own, name = fitted.task.sample, fitted.fit.estimate, "\0time"
    assert sample.period is not None
    if not ESTIMATORS[fitted.estimator].refutable:
        return None
    timed = sample.with_column(name, sample.period.astype(float))
    try:
        other = fitted.refit(timed.adjusting_for((*sample.covariates, name)), fitted.task.seed)
    except NotApplicable:  # Time alone decides the treatment.
        return None
    size = abs(other.estimate - own.estimate)
    limit = max(critical(other.dof, 1 - _PROVEN) * other.se, critical(own.dof, USUAL) * own.se)
    if not size > limit:
        return None
    message = (
        "The treatment and the outcome share a trend, and adjusting for it moves the estimate by "
        f"about {number(size, 2)}. Adjust for a number such as the days since the start."
    )
    return Findings.of(DEPENDENCE.result("fail", message, size / limit, 1.0))


def _between_blocks(fitted: FittedEstimator[Sample], errors: Errors, found: Findings) -> Findings:
    """Under `data.time`, the autocorrelation that outlasts even the longest blocks."""
    sample = fitted.task.sample
    assert sample.period is not None
    blocks = np.array([sample.groups.max() + 1])
    missed = missed_by_blocks(errors.loadings, errors.residuals, sample.period, blocks)[0]
    effect = 1 / (1 - missed)
    if effect < 1.05:
        return found
    # A series shows less persistence than it has, so the design effect is counted twice.
    widened = Findings.of(corrections=_widened(fitted.fit.estimate, effect**2, np.inf))
    if effect < _NOTABLE or "corrections" in found:
        return found + widened
    message = "The treatment and the residuals persist from one block of the series to the next"
    if effect < LIMIT:
        message += ", and the interval is widened to allow for it."
        return Findings.of(DEPENDENCE.result("warn", message, effect, LIMIT)) + widened
    message += (
        ", so much that any two such series would seem related. If they share a trend or a "
        "season, adjust for it. If they wander, use their changes from one period to the next."
    )
    return Findings.of(DEPENDENCE.result("fail", message, effect, LIMIT))


def _widened(own: Estimate, design_effect: float, dof: float) -> pd.DataFrame:
    factor = sqrt(design_effect) * critical(min(own.dof, dof)) / critical(own.dof)
    margin = (factor - 1) * (own.ci_high - own.ci_low) / 2
    low, high = own.ci_low - margin, own.ci_high + margin
    row = {"ci_low": low, "ci_high": high, "reason": "widened for correlated rows"}
    return pd.DataFrame([row] if isfinite(margin) else [], columns=list(row))


def _seen(cause: Cause) -> str:
    if cause.kind == "copies":
        first, second = (row + 1 for row in cause.example)
        return (
            "Rows are duplicated, as after a join or upsampling: only "
            f"{cause.units:,.0f} differ in the study's columns, and row {second:,} repeats row "
            f"{first:,}."
        )
    if cause.kind == "adopters":
        return f"Units with the same `{cause.column}` are treated alike, and seem to share shocks."
    if cause.kind == "units":
        return f"Rows with the same `{cause.column}` are alike in both treatment and residuals."
    order = f"`{cause.column}`" if cause.column else "the rows"
    return f"The treatment and the residuals are both autocorrelated in the order of {order}."


def _remedy(cause: Cause) -> str:
    if cause.kind == "copies":
        return (
            "This misleads the other checks too. Keep one row of each, as `select distinct` or "
            "`drop_duplicates` does, or name the column that tells whose row it is in "
            "`data.cluster`."
        )
    if not cause.column:
        return "Add a column of dates, or of row numbers, and name it in `data.time`."
    key = "time" if cause.kind == "series" else "cluster"
    return (
        f"Set `data.{key}: {cause.column}`. If that column is instead a result of the treatment, "
        "list it in `checks.not_units`."
    )
