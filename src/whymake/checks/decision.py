"""What a check against the threshold is given. It reads stored tables, and fits nothing."""

from dataclasses import dataclass

import pandas as pd

from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.outcomes import EffectScale, OutcomeKind, notation
from whymake.spec.words import number


@dataclass(frozen=True)
class Decision:
    """All that was found on one outcome and contrast, and what hinges on it."""

    findings: Findings
    primary: str
    threshold: float
    kind: OutcomeKind
    scale: EffectScale = "absolute"
    """That of the threshold, and of the table `estimates`."""

    def divisor(self, estimator: str) -> float:
        """What takes this estimator's differences to that scale, at a fixed untreated mean."""
        if self.scale == "absolute":
            return 1.0
        means = self.findings.where(estimator=estimator)["means"]
        return float(means["untreated"][means["adjustment"] != "everything"].iloc[0])


def answers(decision: Decision) -> pd.DataFrame:
    """The estimates that claim to be effects by adjustment, indexed by estimator."""
    rows = decision.findings["estimates"]
    rows = rows[
        (rows["status"] == "ok")
        & rows["estimate"].notna()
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
    factor, sign = notation(decision.kind, decision.scale)
    return number(round(factor * effect, 12)) + sign * (unit or sign == "%")
