"""What a check against the threshold is given. It reads stored tables, and fits nothing."""

from dataclasses import dataclass

import pandas as pd

from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.outcomes import OutcomeKind
from whymake.spec.words import number


@dataclass(frozen=True)
class Decision:
    """All that was found on one outcome and contrast, and what hinges on it."""

    findings: Findings
    primary: str
    threshold: float
    kind: OutcomeKind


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
    """An effect as the report's headline writes it."""
    kind = decision.kind
    return number(round(kind.factor * effect, 12)) + f" {kind.unit}".rstrip() * unit
