"""The last step: weigh stored estimates and checks against the threshold. Fits nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np
import pandas as pd

from whymake.analysis.checking import run_checks
from whymake.analysis.corrections import as_lifts, corrected
from whymake.analysis.decisions import decide, unpaid
from whymake.analysis.designs.base import Comparison, Prepared
from whymake.analysis.estimation import Fitted, primary_row
from whymake.analysis.mediation.parts import with_parts
from whymake.analysis.totals import widened_alike, with_totals
from whymake.checks.decision import Decision
from whymake.data.rows.unused import without_columns
from whymake.spec.aims import Aim
from whymake.spec.capabilities import ESTIMATORS, gates_of, is_own_estimator
from whymake.spec.check import Check, Status, Subject
from whymake.spec.checks import CHECKS, DEPENDENCE
from whymake.spec.findings import Conclusion, Findings
from whymake.spec.level import confidence_level
from whymake.spec.outcomes import BINARY
from whymake.spec.results import Answer, verdict
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.question import Threshold, threshold_for
from whymake.spec.tables import TABLES
from whymake.stats.intervals import bonferroni


def conclude(
    prepared: Prepared,
    parts: Sequence[Findings | Fitted],
    threshold: Threshold,
    primary: str | None,
    listed: bool,
    checks: Checks,
    informed: Collection[str] = (),
    only: Collection[Check] = CHECKS.values(),
    scales: Mapping[str, str] | None = None,
    aims: Mapping[str, Aim] | None = None,
    sides: Sequence[str] = (),
) -> Conclusion:
    """The `informed` estimators have a prior on the effect, and keep the interval that it gives."""
    findings = Findings.merge(
        [prepared.findings, *(p.findings if isinstance(p, Fitted) else p for p in parts)]
    )
    if not prepared.comparisons:
        return Conclusion([], findings)
    for comparison in prepared.comparisons:
        row = primary_row(findings.where(**comparison.labels)["estimates"], comparison, primary)
        modelled = comparison.contrast.dose or not prepared.study.randomised
        if row["estimator"] not in informed:
            findings = corrected(findings, row, modelled=modelled)
        findings += widened_alike(findings, row)
        # The user's own are self-tested whether or not they are the primary.
        for _, other in findings.where(**comparison.labels)["estimates"].iterrows():
            if is_own_estimator(other["estimator"]):
                findings = corrected(findings, other, modelled=modelled)
        if comparison.scale == "relative":
            findings = as_lifts(findings, comparison)
    estimates = _tidy(findings["estimates"], len(prepared.comparisons), listed)
    findings = Findings({**findings.tables, "estimates": estimates})
    answers, rows, weighed, aims = [], [], [], aims or {}
    for comparison in prepared.comparisons:
        mine = findings.where(**comparison.labels)
        row = primary_row(mine["estimates"], comparison, primary)
        own = threshold_for(threshold, comparison.outcome)
        name = row["estimator"]
        decision = Decision(mine, name, own, comparison.kind, comparison.scale)
        subjects = {
            s: prepared.subject(comparison, s, checks, name, scales) for s in comparison.samples
        }
        found, left = Findings(), list(only)
        for subject in subjects.values():  # A check that several strategies have is made once.
            found += run_checks("threshold", subject, decision, left)
            left = [check for check in left if not check.functions("threshold", subject)]
        if row["status"] == "ok":
            found += _silent_gates(subjects[ESTIMATORS[name].strategy], (mine + found)["checks"])
        weighed.append(found.tag(**comparison.labels))
        aim = aims.get(comparison.outcome, Aim())
        answer = with_totals(_answer(comparison, row, mine + found, own), mine)
        answers.append(replace(answer, better=aim.better, role=aim.role))
        rows.append(row)
    costly = unpaid(findings["policy_values"], aims)
    decided = decide(answers, rows, aims, prepared.study.randomised, costly)
    findings = Findings.merge([findings, *weighed, decided])
    if (question := prepared.study.question) and question.mediator:
        findings = with_parts(findings, answers, question.mediator)
    stored = {**findings.tables, "estimates": findings["estimates"].drop(columns="dof")}
    if "notices" in stored:
        stored["notices"] = without_columns(stored["notices"], sides).reset_index(drop=True)
    return Conclusion(answers, _cause_first(Findings(stored)))


def _cause_first(findings: Findings) -> Findings:
    """Other gates may fail only because rows are not independent, so that is said before them."""
    checks = findings["checks"]
    first = (checks["check"] == DEPENDENCE.name) & (checks["status"] == "fail")
    ordered = checks.iloc[np.argsort(~first.to_numpy(), kind="stable")].reset_index(drop=True)
    return Findings({**findings.tables, "checks": ordered}) if first.any() else findings


def gate_rows(checks: pd.DataFrame, estimator: str) -> pd.DataFrame:
    """The estimator's gates, among the checks of one outcome and contrast."""
    gates = [gate.name for gate in gates_of(estimator)]
    return checks[checks["estimator"].isin(["", estimator]) & checks["check"].isin(gates)]


def _silent_gates(subject: Subject, checks: pd.DataFrame) -> Findings:
    """A gate that applies and gave no row has not passed."""
    heard = set(gate_rows(checks, subject.estimator)["check"])
    silent = (g for g in gates_of(subject.estimator) if g.name not in heard and g.applies(subject))
    rows = (gate.result("not_evaluated", "It gave no result for this study.") for gate in silent)
    return Findings.of(*rows).tag(estimator=subject.estimator)


def _gates(checks: pd.DataFrame, estimator: str, status: Status) -> list[str]:
    rows = zip(checks["check"], checks["estimator"], checks["status"], strict=True)
    found = {name for name, whose, said in rows if said == status and whose in ("", estimator)}
    return [gate.name for gate in gates_of(estimator) if gate.name in found]


def _tidy(estimates: pd.DataFrame, family: int, listed: bool) -> pd.DataFrame:
    """Add Bonferroni intervals that hold for all outcomes and contrasts at once."""
    table = estimates.reindex(columns=[*TABLES["estimates"].columns, "dof"])
    if not listed:
        unasked = table["estimator"].map(lambda name: ESTIMATORS[name].fallback)
        table = table[~(unasked & (table["status"] == "not_applicable"))]
    low, high = bonferroni(table["ci_low"], table["ci_high"], family, table["dof"])
    return table.assign(
        family_low=low,
        family_high=high,
        n=table["n"].astype("Int64"),
        interval=table["interval"].astype(object).where(table["interval"].notna(), ""),
    )


def _answer(comparison: Comparison, row: pd.Series, findings: Findings, threshold: float) -> Answer:
    estimator, checks = row["estimator"], findings["checks"]
    means = findings.where(estimator=estimator, adjustment=row["adjustment"])["means"]
    answered = row["status"] == "ok" and row["adjustment"] != "partial"
    failed = _gates(checks, estimator, "fail")
    estimate, low, high = (
        float(row[key]) if answered and isfinite(row[key]) else None
        for key in ("estimate", "ci_low", "ci_high")
    )
    adjusted = comparison.adjusted_for.get(ESTIMATORS[estimator].strategy, ())
    return Answer(
        outcome=comparison.outcome,
        contrast=comparison.contrast.label,
        control=comparison.contrast.control,
        treated=comparison.contrast.treated,
        estimator=estimator,
        estimand=row["estimand"],
        adjusted_for=[] if row["adjustment"] == "none" else list(adjusted),
        estimate=estimate,
        ci_low=low,
        ci_high=high,
        threshold=threshold,
        verdict=verdict(row["ci_low"], row["ci_high"], threshold, sound=answered and not failed),
        failed=failed,
        unchecked=_gates(checks, estimator, "not_evaluated"),
        binary=comparison.kind == BINARY,
        outcome_kind=comparison.kind.name,
        level=confidence_level(),
        scale=comparison.scale,
        baseline=float(means["untreated"].iloc[0]) if answered and len(means) else None,
    )
