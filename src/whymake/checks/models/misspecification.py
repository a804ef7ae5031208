"""An answer that rests on one model gets an interval that allows for that model's being wrong."""

import pandas as pd

from whymake.estimators.inference import critical
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.results import LEVEL, Findings


def allow_for_misspecification(row: pd.Series, findings: Findings) -> dict[str, float | str]:
    """The cells of the primary's row that change, if the doubly robust estimate lies off it.

    A test cannot see a bias of one or two standard errors, which is enough to spoil an interval.
    But a bias has one direction, so it is enough to reach that estimate's one-sided bounds.
    """
    usable = row["status"] == "ok" and "flexible_estimate" in findings
    if not (usable and ESTIMATORS[row["estimator"]].singly_robust):
        return {}
    robust = findings["flexible_estimate"].iloc[0]
    one_sided = critical(level=2 * LEVEL - 1) / critical()
    low, high = (
        robust["estimate"] + one_sided * (robust[end] - robust["estimate"])
        for end in ("ci_low", "ci_high")
    )
    if not (low < row["ci_low"] or high > row["ci_high"]):
        return {}
    return {
        "ci_low": min(low, row["ci_low"]),
        "ci_high": max(high, row["ci_high"]),
        "interval": f"{row['interval']}, widened toward the doubly robust estimate",
    }
