"""The steps that fit models: the shared fits, then each estimator."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from math import isfinite, isnan
from typing import Any

import pandas as pd

from whymake.analysis.designs.base import Comparison, Prepared, Shared
from whymake.analysis.preparation import why_not
from whymake.estimators.arms import trimmed
from whymake.estimators.base import Fit, Task
from whymake.estimators.inference.linearisation import at_own_means
from whymake.estimators.inference.pooling import pool
from whymake.estimators.inference.ratios import is_relative, means_of, means_table, ratios
from whymake.estimators.inference.widening import widened
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import RATIO
from whymake.spec.own_code import described
from whymake.spec.progress import counted
from whymake.spec.results import Adjustment
from whymake.spec.settings.base import Model
from whymake.spec.settings.learners import Learners

log = logging.getLogger(__name__)
_FEW_IMPUTATIONS = 5


@dataclass(frozen=True)
class Fitted:
    """One estimator's work."""

    findings: Findings
    fits: dict[tuple[str, str], Fit]
    """By outcome and contrast, where it gave an answer."""


def share(prepared: Prepared, learners: Learners, needed: bool = True) -> Shared:
    """Fit what several estimators and checks need, once. Unless `needed`, only a standby may."""
    shared = {}
    for comparison in counted(prepared.comparisons, "comparison"):
        if not (needed or why_not("lin", comparison)):
            continue
        for strategy, samples in comparison.samples.items():
            # Each imputation is split afresh, which does the work of repeating.
            once = len(samples) > 1 and learners.repeats is None
            options = learners.model_copy(update={"repeats": 1}) if once else learners
            for index, task in enumerate(prepared.tasks(comparison, strategy)):
                key = (comparison.outcome, comparison.contrast.label, strategy, index)
                shared[key] = prepared.design.share(task, strategy, options)
    return shared


def estimate(
    prepared: Prepared,
    estimator: str,
    options: Model,
    shared: Shared | None = None,
    standby: bool = False,
) -> Fitted:
    """Run one estimator on every outcome, contrast and adjustment.

    A `standby` is run only where `lin` does not apply.
    """
    parts, fits = [], {}
    for comparison in counted(prepared.comparisons, "comparison"):
        if standby and not why_not("lin", comparison):
            continue
        for adjustment, tasks in _variants(prepared, comparison, estimator, shared):
            findings, fit = attempt(estimator, options, comparison, adjustment, tasks)
            parts.append(findings.tag(**comparison.labels, estimator=estimator))
            if fit and adjustment != "everything":
                fits[comparison.outcome, comparison.contrast.label] = fit
    return Fitted(Findings.merge(parts), fits)


def primary_row(
    estimates: pd.DataFrame, comparison: Comparison, named: str | None = None
) -> pd.Series:
    """The named estimator's row, or else that of the first in the ranking that applies.

    A failure is not passed over: choosing by the results is what a primary is there to prevent.
    """
    kinds = enumerate(zip(estimates["estimator"], estimates["adjustment"], strict=True))
    places = {name: place for place, (name, kind) in kinds if kind != "everything"}
    names = [named] if named else comparison.candidates(list(places))
    usable = may_answer(estimates)
    first = next((name for name in names if usable[places[name]]), names[0])
    return estimates.iloc[places[first]].rename(first)


def may_answer(estimates: pd.DataFrame) -> list[bool]:
    """Marks the rows whose method applies, with all the adjustment that the graph asks for."""
    return [
        status != "not_applicable" and adjustment not in ("partial", "everything")
        for status, adjustment in zip(estimates["status"], estimates["adjustment"], strict=True)
    ]


def usual_adjustment(estimator: str) -> Adjustment:
    return "none" if estimator == "naive" else "valid"


def _variants(
    prepared: Prepared, comparison: Comparison, estimator: str, shared: Shared | None
) -> Iterator[tuple[Adjustment, list[Task[Any]]]]:
    method, usual = ESTIMATORS[estimator], usual_adjustment(estimator)
    if why_not(estimator, comparison):
        yield usual, []
        return
    tasks = list(prepared.tasks(comparison, method.strategy, shared))
    if not method.refutable:
        tasks = tasks[:_FEW_IMPUTATIONS]
    yield usual, tasks
    if method.cautionary and (covariates := comparison.everything):
        yield (
            "everything",
            [replace(t, sample=t.sample.adjusting_for(covariates), shared=None) for t in tasks],
        )


def attempt(
    estimator: str,
    options: Model,
    comparison: Comparison,
    adjustment: Adjustment,
    tasks: list[Task[Any]],
) -> tuple[Findings, Fit | None]:
    """One row of estimates.csv, whatever happens, and the tables that go with it."""
    row: dict[str, Any] = {"adjustment": adjustment, "estimand": comparison.estimand}
    try:
        if reason := why_not(estimator, comparison):
            raise NotApplicable(reason)
        fit = _fit(estimator, options, tasks)
    except NotApplicable as reason:
        row |= {"status": "not_applicable", "note": str(reason)}
        return Findings.of(estimates=pd.DataFrame([row])), None
    except Exception as error:  # One estimator's failure must not lose the others.
        log.exception("%s failed", estimator)
        cause = str(error) if isinstance(error, StudyError) else described(error)
        row |= {"status": "failed", "note": cause.splitlines()[0]}
        return Findings.of(estimates=pd.DataFrame([row])), None
    note = " ".join(filter(None, [fit.estimate.note, comparison.note]))
    row |= asdict(fit.estimate) | {"status": "ok", "note": note}
    if comparison.trimmed:
        row["estimand"] = trimmed(row["estimand"])
    tables = dict(fit.findings.tables)
    if fit.means:
        tables["means"] = means_table(fit.means)
    if adjustment == "everything":
        tables.pop("checks", None)  # A fit that is wrong on purpose must not move a verdict.
    else:
        row["adjustment"] = adjustment = fit.adjustment
        signed = not getattr(tasks[0].sample, "amount", True)
        if fit.means and row["estimand"] != "association" and not signed:
            tables["ratios"] = ratios(fit.means, fit.estimate, comparison.kind.probability)
    checks = Findings({"checks": tables.pop("checks")} if "checks" in tables else {})
    details = Findings(tables).tag(adjustment=adjustment)
    return Findings.merge([Findings.of(estimates=pd.DataFrame([row])), checks, details]), fit


def _fit(estimator: str, options: Model, tasks: list[Task[Any]]) -> Fit:
    """Fit each imputation and pool them. The first gives the tables."""
    function = resolve(f"{ESTIMATORS[estimator].module_for(tasks[0].sample.kind)}:estimate")
    if tasks[0].sample.kind == RATIO and ESTIMATORS[estimator].plug_in:
        tasks = [at_own_means(lambda part: function(part, options), task) for task in tasks]
    first = function(tasks[0], options)
    if ESTIMATORS[estimator].strategy == "panel":
        first = resolve("estimators.panel.proportional:with_means")(first, tasks[0].sample)
    if is_relative(tasks[0].sample):
        means_of(first)
    quick = first.curves is None  # Curves are pooled too, and a quick fit has none.
    fit = pool([first, *(function(replace(task, quick=quick), options) for task in tasks[1:])])
    if ESTIMATORS[estimator].strategy == "backdoor":
        fit = widened(fit, tasks[0].sample)
    result = fit.estimate
    if not isfinite(result.estimate) or isnan(result.ci_low) or isnan(result.ci_high):
        raise ArithmeticError("the estimate or its interval is not a number")
    return fit
