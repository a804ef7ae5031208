"""Whether the primary estimate claims to be an effect, and survives comparison with the others."""

import numpy as np
import pandas as pd

from whymake.checks.decision import Decision, amount, answers
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import Status
from whymake.spec.checks import AGREEMENT, CONFOUNDING
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical

_LARGE = 0.25
"""The share of the estimate from which a gap between two methods is large."""


def confounding(decision: Decision, checks: Checks) -> Findings:
    """Keeps an unadjusted difference from being the answer."""
    rows = decision.findings.where(estimator=decision.primary)["estimates"]
    check = CONFOUNDING.result("pass", "The graph gives the treatment no cause.")
    if (rows["estimand"] == "association").any():
        check = CONFOUNDING.result(
            "fail",
            f"`{decision.primary}` adjusts for nothing, and this study has confounders, so its "
            "number is an association and not an effect. Use `primary: aipw`.",
        )
    return Findings.of(check).tag(estimator=decision.primary)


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
    errors = np.maximum(others["se"], primary["se"])
    # A gap that is a large part of the answer needs less proof than a slight one.
    large = gaps > _LARGE * abs(primary["estimate"])
    strict = critical(level=1 - checks.alpha / len(others))
    limits = errors * np.where(large, min(critical(level=USUAL), strict), strict)
    limits += 1e-9 * abs(primary["estimate"]) + 1e-300
    beyond = gaps > limits
    name = (gaps[beyond] if beyond.any() else gaps).idxmax()
    other = others.loc[name]
    status: Status = "warn" if beyond.any() else "pass"
    title = f"“{ESTIMATORS[str(name)].about(decision.kind).title}”"
    if status == "pass" and len(others) > 1:
        title = f"Of the methods that estimate the same effect, {title} is furthest off. It"
    message = (
        f"{title} gives {amount(decision, other['estimate'], unit=False)}, against the answer's "
        f"{amount(decision, primary['estimate'])}. "
    )
    if status == "pass":
        message += within_chance(primary, other)
    elif other["estimand"] != primary["estimand"]:
        message += (
            "That is more than chance explains. They average over rows differently, so either the "
            "effect varies or one of their models is wrong."
        )
    else:
        message += (
            "That is more than chance explains, so one of their models is wrong. See which "
            "passes its own checks."
        )
    check = AGREEMENT.result(status, message, gaps[name], limits[name])
    return Findings.of(check).tag(estimator=decision.primary)


def within_chance(one: pd.Series, other: pd.Series) -> str:
    """A gap that is not significant can still be too large to call agreement."""
    gap = abs(one["estimate"] - other["estimate"])
    sharper = critical(level=USUAL) * min(one["se"], other["se"])
    if gap > max(sharper, _LARGE * abs(one["estimate"])):
        return "That gap is large, and one of the two is too imprecise to tell it from chance."
    return "Chance can explain that gap."
