"""The `linear_model` check: straight lines must not have moved the answer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.decision import Decision, amount, answers, clearance
from whymake.checks.models.agreement import within_chance
from whymake.data.sample import Sample
from whymake.estimators import aipw, regression
from whymake.estimators.base import Fit, Task
from whymake.estimators.inference.ratios import is_relative, on_scale
from whymake.estimators.nuisance.learners import additive_fit
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import LINEAR_MODEL
from whymake.spec.findings import Findings
from whymake.spec.settings.adjustment import Aipw, Regression
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical

_LINEAR = [name for name, method in ESTIMATORS.items() if LINEAR_MODEL in method.gates]
_MATERIAL = 0.1
"""A gap matters if it is this share of the effect, or if it changes the verdict."""


def flexible_estimate(task: Task[Sample], checks: Checks) -> Findings:
    """The reference for linear models, whether or not `aipw` is among the estimators."""
    fit = aipw.estimate(task, Aipw()) if task.shared else _curved(task)
    results = {"flexible_estimate": fit.estimate}
    if is_relative(task.sample):
        results["flexible_lift"] = on_scale(fit, task.sample)
    # With few rows to a column, as under fixed effects, flexible models must shrink them, and the
    # linear model may well be the better one.
    firm = len(task.sample) >= 20 * task.sample.width
    kept = ["estimate", "se", "ci_low", "ci_high"]
    return Findings(
        {name: pd.DataFrame([each])[kept].assign(firm=firm) for name, each in results.items()}
    )


def _curved(task: Task[Sample]) -> Fit:
    """With an arm too small to cross-fit: the regression, with a spline fit as one more control."""
    sample, name = task.sample, "\0curves"
    (curves,) = additive_fit(sample, np.full(len(sample), sample.t.mean()))
    wider = replace(sample.with_column(name, curves), covariates=(*sample.covariates, name))
    return regression.estimate(replace(task, sample=wider, quick=True), Regression())


def linear_model(decision: Decision, checks: Checks) -> Findings:
    """Straight lines, and one effect for all, must not have moved the answer."""
    rows, parts = answers(decision), []
    table = "flexible_lift" if decision.scale == "relative" else "flexible_estimate"
    if table not in decision.findings:
        return Findings()
    flexible = decision.findings[table].iloc[0]
    for name in rows.index.intersection(_LINEAR):
        check = _against(rows.loc[name], flexible, decision, checks.alpha)
        parts.append(Findings.of(check).tag(estimator=name))
    return Findings.merge(parts)


def _against(row: pd.Series, flexible: pd.Series, decision: Decision, alpha: float) -> CheckResult:
    threshold = decision.threshold
    gap, errors = abs(row["estimate"] - flexible["estimate"]), (row["se"], flexible["se"])
    chance = critical(level=1 - alpha)
    # Estimates from the same rows err together, so the larger error bounds their gap's.
    limit = chance * max(errors)
    # If the linear model is right it is the more precise, and the two err together (Hausman).
    hint = max(chance * np.sqrt(abs(errors[0] ** 2 - errors[1] ** 2)), limit / 2)
    found = (
        f"The linear model gives {amount(decision, row['estimate'])}, and flexible models give "
        f"{amount(decision, flexible['estimate'])}"
    )
    if gap <= hint + 1e-9 * abs(row["estimate"]):
        message = f"{found}. {within_chance(row, flexible)}"
        return LINEAR_MODEL.result("pass", message, gap, max(hint, gap))
    verdicts = {
        np.sign(each["estimate"] - threshold) * (clearance(each, threshold) > 0)
        for each in (row, flexible)
    }
    material = len(verdicts) > 1 or gap > _MATERIAL * abs(flexible["estimate"])
    status: Status = "fail" if gap > limit and material and flexible["firm"] else "warn"
    cause = "its straight lines do not fit"
    if row["estimand"] == "constant_effect":
        cause += ", or the effect varies from row to row"
    message = (
        f"{found}. That is {'more' if gap > limit else 'probably more'} than chance explains: "
        f"{cause}. Use `primary: aipw`, or describe the curves in `terms`."
    )
    return LINEAR_MODEL.result(status, message, gap, limit if gap > limit else hint)
