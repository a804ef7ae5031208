"""Whether the primary estimate claims to be an effect, and survives comparison with the others."""

import pandas as pd

from whymake.checks.decision import Decision, amount, answers
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import Status
from whymake.spec.checks import AGREEMENT, CONFOUNDING
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical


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
    limits = others["se"].map(lambda se: by_chance(se, primary["se"], checks.alpha / len(others)))
    limits += 1e-9 * abs(primary["estimate"]) + 1e-300
    name = (gaps / limits).idxmax()
    message = (
        "Of the methods that answer the same question, the furthest for its precision is "
        f"“{ESTIMATORS[str(name)].about(decision.kind).title}”, with "
        f"{amount(decision, others['estimate'][name], unit=False)} against "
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
    check = AGREEMENT.result(status, message, gaps[name], limits[name])
    return Findings.of(check).tag(estimator=decision.primary)


def by_chance(one: float, other: float, alpha: float) -> float:
    """Estimates from the same rows err together, so the larger error bounds their gap's."""
    return critical(level=1 - alpha) * max(one, other)
