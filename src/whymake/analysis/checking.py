"""The steps that check the design, and each estimator's fit."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from whymake.analysis.designs.base import Comparison, Prepared, Shared
from whymake.analysis.estimation import Fitted, primary_row
from whymake.analysis.preparation import why_not
from whymake.analysis.totals import on_treated
from whymake.checks.base import Experiment, FittedEstimator
from whymake.data.counts import expanded
from whymake.data.table import Table
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import Check, Stage, Subject
from whymake.spec.checks import CHECKS
from whymake.spec.designs import Strategy
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.progress import counted, doing
from whymake.spec.settings.base import Model
from whymake.spec.settings.checks import Checks

log = logging.getLogger(__name__)


def diagnose(
    prepared: Prepared,
    shared: Shared,
    checks: Checks,
    primary: Collection[Strategy] = (),
    only: Collection[Check] = CHECKS.values(),
) -> Findings:
    """The checks that bear on every estimator.

    One that several strategies have, such as `graph`, is made for the strategy that will give the
    answer. `primary` holds those that may, and left out, any may.
    """
    parts = [_of_assignment(prepared, checks, only)]
    for comparison in counted(prepared.comparisons, "comparison"):
        left = list(only)
        for strategy in _answering_first(comparison, primary):
            task = next(prepared.tasks(comparison, strategy, shared))
            subject = prepared.subject(comparison, strategy, checks)
            found = run_checks("design", subject, task, left)
            parts.append(found.tag(**comparison.labels, estimator=""))
            left = [check for check in left if not check.functions("design", subject)]
    return Findings.merge(parts)


def _of_assignment(prepared: Prepared, checks: Checks, only: Collection[Check]) -> Findings:
    """Made once. A row that names no outcome, or no contrast, bears on them all."""
    if not (assignment := prepared.assignment):
        return Findings()
    analysed = {(c.outcome, c.contrast): c.samples["backdoor"][0] for c in prepared.comparisons}
    contrasts = dict.fromkeys(contrast for _, contrast in analysed)
    assigned = {contrast: assignment.sample(contrast) for contrast in contrasts}
    given = Experiment(assignment, assigned, analysed, prepared.layout, prepared.study.data)
    subject = prepared.subject(prepared.comparisons[0], "backdoor", checks)
    subject = replace(subject, sample=assigned[prepared.comparisons[0].contrast])
    found = run_checks("assignment", subject, given, only)
    return Findings({name: _in_order(table) for name, table in found.tables.items()})


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    labels = table.reindex(columns=["outcome", "contrast", "estimator"]).astype(object).fillna("")
    return labels.astype(str).join(table.drop(columns=labels.columns, errors="ignore"))


def _answering_first(comparison: Comparison, primary: Collection[Strategy]) -> Iterable[Strategy]:
    usable = (ESTIMATORS[n].strategy for n in comparison.ranking if not why_not(n, comparison))
    answering = [strategy for strategy in usable if strategy in primary or not primary]
    return dict.fromkeys([*answering, *comparison.samples])


def check(
    prepared: Prepared,
    fitted: Fitted,
    estimator: str,
    options: Model,
    checks: Checks,
    shared: Shared | None = None,
    only: Collection[Check] = CHECKS.values(),
    stage: Stage = "fit",
    scales: Mapping[str, str] | None = None,
    table: Table | None = None,
) -> Findings:
    """The checks and refuters of one estimator."""
    strategy = ESTIMATORS[estimator].strategy
    parts, outcomes = [], list(dict.fromkeys(each.outcome for each in prepared.comparisons))
    for comparison in counted(prepared.comparisons, "comparison"):
        if fit := fitted.fits.get((comparison.outcome, comparison.contrast.label)):
            task = next(prepared.tasks(comparison, strategy, shared))
            subject = prepared.subject(comparison, strategy, checks, estimator, scales)
            earlier = outcomes.index(comparison.outcome)
            given = FittedEstimator(task, estimator, options, fit, table, earlier)
            parts.append(run_checks(stage, subject, given, only).tag(**comparison.labels))
    return Findings.merge(parts)


def check_primary(
    prepared: Prepared,
    shared: Shared,
    fitted: Sequence[Fitted],
    candidates: Mapping[str, Model],
    checks: Checks,
    table: Table,
    only: Collection[Check] = CHECKS.values(),
    scales: Mapping[str, str] | None = None,
) -> Findings:
    """The checks that are made only for the estimator that gives each answer, and its total."""
    found, parts = Findings.merge(each.findings for each in fitted), []
    fits = dict(zip(candidates, fitted, strict=True))
    partly = bool(prepared.assignment and prepared.assignment.rows.counts is not None)
    table = replace(expanded(table, prepared.study.data, partly=partly), data=prepared.study.data)
    for comparison in counted(prepared.comparisons, "comparison"):
        name = primary_row(found.where(**comparison.labels)["estimates"], comparison)["estimator"]
        one = replace(prepared, comparisons=(comparison,))
        own = (fits[name], name, candidates[name])
        parts.append(check(one, *own, checks, shared, only, "primary", scales, table))
        if fit := fits[name].fits.get((comparison.outcome, comparison.contrast.label)):
            effect = on_treated(prepared, comparison, shared, fit, name, candidates[name])
            parts.append(effect.tag(**comparison.labels, estimator=name))
    return Findings.merge(parts)


def run_checks(stage: Stage, subject: Subject, given: Any, checks: Iterable[Check]) -> Findings:
    """Those of them that apply. One that cannot run is recorded, never taken for a pass."""
    own = subject.estimator if stage in ("fit", "primary") else ""
    parts = (part for check in checks for part in _run(check, stage, subject, given))
    return Findings.merge(part.tag(estimator=own) for part in parts)


def _run(check: Check, stage: Stage, subject: Subject, given: Any) -> Iterator[Findings]:
    try:
        for function in check.functions(stage, subject):
            with doing(f"the check {check.name}"):
                found = resolve(function)(given, subject.settings)
            yield found
    except StudyError:
        raise
    except NotApplicable as reason:
        yield Findings.of(check.result("not_evaluated", str(reason)))
    except Exception as error:
        log.exception("the check %s broke", check.name)
        message = f"The check broke ({type(error).__name__}: {error}), so it shows nothing."
        yield Findings.of(check.result("not_evaluated", message))
