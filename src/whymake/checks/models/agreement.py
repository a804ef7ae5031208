"""Whether the primary estimate survives comparison with the others, and with a flexible model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.base import Decision
from whymake.checks.tools.stored import amount, answers, clearance
from whymake.checks.tools.subsets import width
from whymake.checks.tools.surfaces import additive_fit
from whymake.data.sample import Sample
from whymake.estimators import aipw, regression
from whymake.estimators.base import Task
from whymake.estimators.inference import critical
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.results import Check, Estimate, Findings, Status
from whymake.spec.settings.adjustment import Aipw, Regression
from whymake.spec.settings.checks import Checks

_LINEAR = ("regression", "bayes", "standardization")
_MATERIAL = 0.1
"""A gap matters if it is this share of the effect, or if it changes the verdict."""


def flexible_estimate(task: Task[Sample], checks: Checks) -> Findings:
    """The yardstick for linear models, whether or not `aipw` is among the estimators."""
    if not (task.sample.covariates or task.sample.dose):
        return Findings()
    result = aipw.estimate(task, Aipw()).estimate if task.shared else _curved(task)
    kept = ("estimate", "se", "ci_low", "ci_high")
    row = {key: getattr(result, key) for key in kept}
    # With few rows to a column, as under fixed effects, flexible models must shrink them, and the
    # linear model may well be the better one.
    row["firm"] = len(task.sample) >= 20 * width(task.sample)
    return Findings.of(flexible_estimate=pd.DataFrame([row]))


def _curved(task: Task[Sample]) -> Estimate:
    """With an arm too small to cross-fit: the regression, with a spline fit as one more control."""
    sample, name = task.sample, "\0curves"
    (curves,) = additive_fit(sample, np.full(len(sample), sample.t.mean()))
    wider = replace(sample.with_column(name, curves), covariates=(*sample.covariates, name))
    return regression.estimate(replace(task, sample=wider, quick=True), Regression()).estimate


def linear_model(decision: Decision, checks: Checks) -> Findings:
    """Straight lines, and one effect for all, must not have moved the answer."""
    rows, parts = answers(decision), []
    if "flexible_estimate" not in decision.findings:
        return Findings()
    flexible = decision.findings["flexible_estimate"].iloc[0]
    for name in rows.index.intersection(_LINEAR):
        check = _against(rows.loc[name], flexible, decision, checks.alpha)
        parts.append(Findings.of(check).tag(estimator=name))
    return Findings.merge(parts)


def _against(row: pd.Series, flexible: pd.Series, decision: Decision, alpha: float) -> Check:
    threshold = decision.threshold
    gap, errors = abs(row["estimate"] - flexible["estimate"]), (row["se"], flexible["se"])
    limit = _limit(*errors, alpha)
    # If the linear model is right it is the more precise, and the two err together (Hausman).
    hint = max(_limit(np.sqrt(abs(errors[0] ** 2 - errors[1] ** 2)), 0, alpha), limit / 2)
    found = (
        f"It gives {amount(decision, row['estimate'])}, and flexible models give "
        f"{amount(decision, flexible['estimate'])}"
    )
    if gap <= hint + 1e-9 * abs(row["estimate"]):
        return Check("linear_model", "pass", f"{found}, which is within error.", gap, limit)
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
    return Check("linear_model", status, message, gap, limit if gap > limit else hint)


def _limit(one: float, other: float, alpha: float) -> float:
    """Estimates from the same rows err together, so the larger error bounds their gap's."""
    return critical(level=1 - alpha) * max(one, other)


def agreement(decision: Decision, checks: Checks) -> Findings:
    """The estimators that answer the question asked should give one answer."""
    rows = answers(decision)
    if decision.primary not in rows.index:
        return Findings()
    primary, others = rows.loc[decision.primary], rows.drop(decision.primary)
    # Where flexible models are in doubt, a regression's word counts against them.
    if decision.findings["flexible_estimate"].get("firm", pd.Series()).all():
        others = others[others["estimand"] != "constant_effect"]
    if others.empty:
        return Findings()
    gaps = (others["estimate"] - primary["estimate"]).abs()
    limits = others["se"].map(lambda se: _limit(se, primary["se"], checks.alpha / len(others)))
    limits += 1e-9 * abs(primary["estimate"]) + 1e-300
    name = (gaps / limits).idxmax()
    message = (
        "Of the methods that answer the same question, the furthest is "
        f"“{ESTIMATORS[str(name)].title}”, with "
        f"{amount(decision, others['estimate'][name])} against "
        f"{amount(decision, primary['estimate'])}"
    )
    status: Status = "pass" if gaps[name] <= limits[name] else "warn"
    if status == "pass":
        message += ", which is within error."
    else:
        message += (
            ". That is more than chance explains, so one of their models is wrong. See which "
            "passes its own checks."
        )
    check = Check("agreement", status, message, gaps[name], limits[name])
    return Findings.of(check).tag(estimator=decision.primary)


def confounding(decision: Decision, checks: Checks) -> Findings:
    """An unadjusted difference must not be given out as the effect."""
    rows = decision.findings["estimates"]
    if not ((rows["estimator"] == decision.primary) & (rows["estimand"] == "association")).any():
        return Findings()
    message = (
        f"`{decision.primary}` adjusts for nothing, and this study has confounders, so its number "
        "is an association and not an effect. Use `primary: aipw`."
    )
    return Findings.of(Check("confounding", "fail", message)).tag(estimator=decision.primary)
