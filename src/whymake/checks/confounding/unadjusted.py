"""The `confounding` check, which keeps an unadjusted difference from being the answer."""

from whymake.checks.base import Decision
from whymake.spec.findings import Findings
from whymake.spec.results import Check
from whymake.spec.settings.checks import Checks


def confounding(decision: Decision, checks: Checks) -> Findings:
    rows = decision.findings["estimates"]
    if not ((rows["estimator"] == decision.primary) & (rows["estimand"] == "association")).any():
        return Findings()
    message = (
        f"`{decision.primary}` adjusts for nothing, and this study has confounders, so its number "
        "is an association and not an effect. Use `primary: aipw`."
    )
    return Findings.of(Check("confounding", "fail", message)).tag(estimator=decision.primary)
