"""From an interval and its gates to a verdict."""

import pandas as pd

from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.results import Status, Verdict


def gate_rows(checks: pd.DataFrame, estimator: str, status: Status) -> pd.DataFrame:
    """The estimator's gates that have this status in the checks of one outcome and contrast."""
    rows = checks[checks["estimator"].isin(["", estimator]) & (checks["status"] == status)]
    return rows[rows["check"].isin(ESTIMATORS[estimator].gates)]


def gates(checks: pd.DataFrame, estimator: str, status: Status) -> list[str]:
    """Their names, in the estimator's own order."""
    found = set(gate_rows(checks, estimator, status)["check"])
    return [gate for gate in ESTIMATORS[estimator].gates if gate in found]


def verdict(low: float, high: float, threshold: float, *, sound: bool) -> Verdict:
    if not sound:
        return "unreliable"
    if low > threshold:
        return "above"
    return "below" if high < threshold else "inconclusive"
