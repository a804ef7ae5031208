"""Reading stored estimates, for appraisals."""

import pandas as pd

from whymake.checks.base import Decision
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.words import number


def answers(decision: Decision) -> pd.DataFrame:
    """The estimates that claim to be effects by adjustment, indexed by estimator."""
    rows = decision.findings["estimates"]
    rows = rows[
        (rows["status"] == "ok")
        & rows["adjustment"].isin(["valid", "none"])
        & (rows["estimand"] != "association")
        & rows["estimator"].map(lambda name: ESTIMATORS[name].strategy == "backdoor")
    ]
    return rows.set_index(rows["estimator"].to_numpy())


def clearance(row: pd.Series, threshold: float) -> float:
    """How far the interval is from the threshold: 0 if it includes it."""
    return max(row["ci_low"] - threshold, threshold - row["ci_high"], 0.0)


def amount(decision: Decision, effect: float, *, unit: bool = True) -> str:
    """An effect as the report's headline writes it: in points, if the outcome is yes/no."""
    if not decision.binary:
        return number(effect)
    return number(round(100 * effect, 12)) + " percentage points" * unit
