"""Whether the groups moved in step before adoption, and how much it would matter if not."""

from dataclasses import replace
from functools import partial
from math import isfinite

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.decision import Decision
from whymake.checks.panel.rules import by_chance, judge
from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.estimators.panel import placebo
from whymake.estimators.panel.covariates import adjusted_outcome
from whymake.estimators.panel.event_study import EventStudy, event_study, tabulate
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import PLACEBO_TIME, PRE_TRENDS, TREND_SENSITIVITY
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import Written, written
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count

SLOPE_ALPHA, LEADS_ALPHA = 0.01, 0.005
DOUBT_ALPHA = 0.025
"""A drift that chance gives this rarely is allowed for in the interval, even if it is no veto."""
_REMEDY = (
    "A difference in differences would count that as effect. Choose closer controls, add "
    "`covariates` that explain it, or set `design.anticipation` if units respond early."
)


def pre_trends(task: Task[Panel], checks: Checks) -> Findings:
    """Two tests: of a steady drift, and of a gap in any one period before adoption."""
    study, shown = event_study(task), task.sample.written
    events = tabulate("time", study.events).assign(units=list(study.units.values()))
    tables = Findings.of(event_study=events)
    if study.slope is None or not isfinite(study.slope.ci_low):
        reason = study.slope.note if study.slope else "A test takes two periods before adoption."
        message = f"Parallel trends could not be tested, so they are only assumed. {reason}"
        return tables + Findings.of(PRE_TRENDS.result("not_evaluated", message))
    tests = [_drift(shown, study, study.slope, checks), *_lead(shown, study, checks)]
    worst = min(tests, key=lambda check: ("fail", "warn", "pass").index(check.status))
    slope = tabulate("measure", {"slope": study.slope}).assign(limit=tests[0].limit)
    return tables + Findings.of(worst, pre_trend=slope)


def regression_pre_trends(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """The event study lets trends follow the covariates' levels. A regression does not, so its
    trends are tested again with only the covariates' changes taken out."""
    panel = fitted.task.sample
    plain = replace(panel, y=adjusted_outcome(panel), numbers={}, categories={})
    task = replace(fitted.task, sample=plain, shared=None)
    task = replace(task, shared=event_study(task))
    found, wider = pre_trends(task, checks), allow_for_drift(replace(fitted, task=task), checks)
    return Findings.of(checks=found["checks"], pre_trend=found["pre_trend"]) + wider


def allow_for_drift(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Reach the interval that there would be, had a drift that looks real carried on."""
    slope, result = event_study(fitted.task).slope, fitted.fit.estimate
    if slope is None or not _looks_real(slope) or not isfinite(result.ci_low):
        return Findings()
    centre = result.estimate - slope.estimate * fitted.fit.findings["drift"]["bias"].iloc[0]
    # With few treated units, the longer side has been stretched for a drift already.
    margin = min(result.estimate - result.ci_low, result.ci_high - result.estimate)
    reach = pd.DataFrame({"ci_low": [centre - margin], "ci_high": [centre + margin]})
    return Findings.of(corrections=reach.assign(reason="widened for the drift before adoption"))


def _looks_real(slope: Estimate) -> bool:
    return abs(slope.estimate) > by_chance(slope, DOUBT_ALPHA)


def _drift(shown: Written, study: EventStudy, slope: Estimate, checks: Checks) -> CheckResult:
    limit, bias = by_chance(slope, SLOPE_ALPHA), slope.estimate * study.drift
    status = judge(slope.estimate, limit, bias, study.overall.estimate, checks)
    found = (
        f"Before adoption, the treated {'gained' if slope.estimate > 0 else 'lost'} "
        f"{shown(abs(slope.estimate))} a period on their controls"
    )
    carried = f"Carried on, that would move the estimate by {shown(bias)}"
    allowed = "An answer that assumes parallel trends has its interval extended that far."
    if status == "pass" and _looks_real(slope):
        message = f"{found}, which chance seldom gives, but can. {carried}. {allowed}"
        return PRE_TRENDS.result("warn", message, abs(slope.estimate), limit)
    message = {
        "pass": f"{found}, within the {shown(limit)} that chance allows. That does not prove "
        "that they would have stayed in step.",
        "warn": f"{found}, which is beyond chance. {carried}, a small part of it. {allowed}",
        "fail": f"{found}, where chance allows {shown(limit)}. {carried}. {_REMEDY}",
    }[status]
    return PRE_TRENDS.result(status, message, abs(slope.estimate), limit)


def _lead(shown: Written, study: EventStudy, checks: Checks) -> list[CheckResult]:
    """The largest gap that chance cannot explain. Placebos are too few to test so many periods."""
    leads = {t: e for t, e in study.events.items() if t < 0 and study.units[t] > placebo.FEW}
    limits = {t: by_chance(e, LEADS_ALPHA / len(leads)) for t, e in leads.items()}
    beyond = [t for t, e in leads.items() if abs(e.estimate) > limits[t]]
    if not beyond:
        return []
    time = max(beyond, key=lambda t: abs(leads[t].estimate))
    gap = leads[time].estimate
    status = judge(gap, limits[time], gap, study.overall.estimate, checks)
    message = (
        f"The gap between the treated and their controls was {shown(abs(gap))} "
        f"{'higher' if gap > 0 else 'lower'} {count(-time, 'period')} before adoption than just "
        f"before it, where chance allows {shown(limits[time])}. "
    ) + (_REMEDY if status == "fail" else "That is small beside the estimate.")
    return [PRE_TRENDS.result(status, message, abs(gap), limits[time])]


def trend_sensitivity(decision: Decision, checks: Checks) -> Findings:
    """The steady drift that would bring the interval to the threshold, against what the periods
    before adoption allow. Rambachan and Roth (2023) treat wider families of violations."""
    mine = decision.findings.where(estimator=decision.primary)
    row = mine["estimates"].iloc[0]
    room = max(row["ci_low"] - decision.threshold, decision.threshold - row["ci_high"])
    if row["status"] != "ok" or not room > 0:
        return Findings()
    per_drift = mine["drift"]["bias"].iloc[0]
    if not per_drift > 0:
        raise NotApplicable("This estimator's weights on the periods make a drift hard to read.")
    sign = float(np.sign(row["estimate"] - decision.threshold))
    breakdown, shown = room / per_drift, partial(written, scale=decision.scale, kind=decision.kind)
    message = (
        f"Had the treated been {'pulling ahead' if sign > 0 else 'falling behind'} anyway by "
        f"{shown(breakdown)} a period, the answer would be inconclusive. "
    )
    synthetic = "synthetic_path" in mine
    evidence = mine["backdated" if synthetic else "pre_trend"]
    if len(evidence):  # The estimator's own test, if it has one, comes first.
        evidence = evidence.sort_values("estimator", ascending=False)
    allowed = (sign * evidence[["ci_low", "ci_high"]].iloc[0]).max() if len(evidence) else np.nan
    status: Status = "pass" if allowed < breakdown else "warn"
    if np.isnan(allowed):
        message += "The earlier periods are too few to say whether that is likely."
    elif status == "pass":
        message += (
            "The periods before adoption make that unlikely: they point to a drift of at most "
            f"{shown(max(allowed, 0))}."
        )
    else:
        message += (
            "The periods before adoption cannot rule that out: the drift could be as large as "
            f"{shown(allowed)}."
        )
    check = TREND_SENSITIVITY.result(status, message, breakdown, allowed)
    table = pd.DataFrame(
        {"bias": [per_drift], "breakdown": [sign * breakdown], "allowed": [sign * allowed]}
    )
    rows = mine["checks"]
    undecided = (
        synthetic and not rows["status"][rows["check"] == PLACEBO_TIME.name].eq("fail").any()
    )
    vetoes = (
        _decisive(evidence.iloc[0], sign, breakdown, shown) if undecided and len(evidence) else []
    )
    return Findings.of(check, *vetoes, trend_sensitivity=table).tag(estimator=decision.primary)


def _decisive(slope: pd.Series, sign: float, breakdown: float, shown: Written) -> list[CheckResult]:
    """A real drift from a synthetic control fails, however small, if the verdict rests on it."""
    drift, limit = sign * slope["estimate"], max(slope["limit"], breakdown)
    if drift <= limit:
        return []
    message = (
        f"Before adoption, the treated drifted from their comparison by {shown(drift)} a period, "
        f"which is beyond chance, and {shown(breakdown)} would be enough to change the verdict. "
        "Choose closer controls, or add `covariates` that explain the drift."
    )
    return [PLACEBO_TIME.result("fail", message, drift, limit)]
