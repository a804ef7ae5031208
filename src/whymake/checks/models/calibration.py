"""The `calibration` check: how each estimator did on outcomes with a known effect."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from whymake.checks.decision import Decision, amount
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import CALIBRATION
from whymake.spec.findings import Findings
from whymake.spec.level import confidence, confidence_level
from whymake.spec.settings.checks import Checks

_SHORTFALL = 0.05
"""Coverage warns when it is significantly more than this below the level."""


def calibration(decision: Decision, checks: Checks) -> Findings:
    runs, parts = decision.findings["calibration_runs"], []
    if runs.empty:
        return Findings()
    for name, own in runs.sort_values("repetition", kind="stable").groupby("estimator", sort=False):
        if own["estimate"].notna().any():
            row = _summary(own, decision.threshold)
            found = Findings.of(_judge(row, decision), calibration=pd.DataFrame([row]))
            parts.append(found.tag(estimator=str(name)))
    return Findings.merge(parts)


def _summary(runs: pd.DataFrame, threshold: float) -> dict[str, float]:
    """A run that gave no estimate counts as a miss."""
    truth, errors = runs["truth"].iloc[0], runs["estimate"] - runs["truth"]
    right = runs["ci_low"] > threshold if truth > threshold else runs["ci_high"] < threshold
    return {
        "repetitions": len(runs),
        "truth": truth,
        "bias": errors.mean(),
        "bias_error": errors.sem(),
        "rmse": np.sqrt((errors**2).mean()),
        "coverage": ((runs["ci_low"] <= truth) & (truth <= runs["ci_high"])).mean(),
        "width": (runs["ci_high"] - runs["ci_low"]).mean(),
        "power": np.nan if np.isclose(truth, threshold, atol=1e-12) else right.mean(),
    }


def _judge(row: dict[str, float], decision: Decision) -> CheckResult:
    runs, coverage = int(row["repetitions"]), row["coverage"]
    message = (
        f"With an effect of {amount(decision, row['truth'])} planted in these rows {runs:,} "
        f"times, its {confidence()} interval held the truth in {coverage:.0%}, and its bias was "
        f"{amount(decision, row['bias'])}."
    )
    status: Status = "pass"
    adequate = round(confidence_level() - _SHORTFALL, 9)
    least = np.argmax(bdtr(np.arange(runs + 1), runs, adequate) >= 0.05) / runs
    if round(coverage * runs) / runs < least:
        status = "warn"
        message += " Its interval is too confident on data like these. Prefer a method that held."
    return CALIBRATION.result(status, message, round(coverage * runs) / runs, least)
