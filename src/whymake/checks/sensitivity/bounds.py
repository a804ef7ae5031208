"""The checks `robustness_value` and `e_value`, from stored scales and the threshold."""

import numpy as np
import pandas as pd

from whymake.checks.decision import Decision, answers, clearance
from whymake.checks.sensitivity.strengths import STRENGTHS
from whymake.spec.check import Status
from whymake.spec.checks import E_VALUE, ROBUSTNESS_VALUE
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number

_WEAK_RATIO = 1.25
_REMEDY = "so ask whether anything as strong was left out."


def equal_strength(bias: float | pd.Series) -> float | pd.Series:
    """The share of both treatment and outcome that gives this bias, in units of the scale."""
    return 2 * bias / (bias + np.sqrt(bias**2 + 4))


def robustness_value(decision: Decision, checks: Checks) -> Findings:
    parts = []
    for name, row in answers(decision).iterrows():
        if name in ("regression", "aipw", decision.primary):
            parts.append(_robustness(decision, row).tag(estimator=str(name)))
    return Findings.merge(parts)


def _robustness(decision: Decision, row: pd.Series) -> Findings:
    found = decision.findings
    owners = set(found["bias_scale"].get("estimator", ()))
    owner = row["estimator"] if row["estimator"] in owners else ""
    if owner not in owners:  # The check that stores the scale has given the reason.
        return Findings()
    bound = found["bias_scale"][found["bias_scale"]["estimator"] == owner].iloc[0]
    strengths = found["strengths"].reindex(columns=["estimator", *STRENGTHS])
    table = strengths.loc[strengths["estimator"] == owner, STRENGTHS]
    gap = row["estimate"] - decision.threshold
    scale = max(bound["scale"] / decision.divisor(row["estimator"]), 1e-100)
    margin = clearance(row, decision.threshold)
    value, to_interval = equal_strength(abs(gap) / scale), equal_strength(margin / scale)
    d, y = (table[name].astype(float) for name in STRENGTHS[1:])
    bias, needed = np.sqrt(y * d / (1 - d)), (gap / scale) ** 2
    table = table.assign(
        equal_share=equal_strength(bias),
        adjusted=row["estimate"] - np.sign(gap) * scale * bias,
        # Solves bias = gap for a confounder with this multiple of both shares.
        times=2 * needed / (needed * d + np.sqrt((needed * d) ** 2 + 4 * y * d * needed)),
    )
    summary = {
        "model": bound["model"],
        "scale": scale,
        "estimate": row["estimate"],
        "threshold": decision.threshold,
        "value": value,
        "to_interval": to_interval,
        "randomised": bound["randomised"],
    }
    status, message = _words(value, to_interval, table, bool(bound["randomised"]))
    # An inconclusive answer has nothing for a hidden cause to overturn.
    judged = len(table) and to_interval and not bound["randomised"]
    limit = table["equal_share"].max() if judged else np.nan
    check = ROBUSTNESS_VALUE.result(status, message, value, limit)
    return Findings.of(check, robustness=pd.DataFrame([summary]), benchmarks=table)


def _words(
    value: float, to_interval: float, table: pd.DataFrame, randomised: bool
) -> tuple[Status, str]:
    message = (
        "A hidden cause of both the treatment and the outcome would have to explain "
        f"{_percent(value)} of their unexplained variation to pull the estimate to the threshold"
        + (
            f", and {_percent(to_interval)} to make the answer inconclusive."
            if to_interval
            else ", which the interval includes already."
        )
    )
    if randomised:
        return "pass", f"{message} If the arms really were drawn by lot, there is no such cause."
    if table.empty or not np.isfinite(table["times"].iloc[0]):
        return "pass", f"{message} The data cannot say whether there is one."
    strongest = table.iloc[0]
    name = f"`{strongest['covariate']}`, the strongest measured confounder"
    if strongest["times"] >= 1:
        return "pass", (
            f"{message} To reach the threshold it would have to be "
            f"{number(strongest['times'], 2)} times as strong as {name}. The data cannot say "
            "whether there is one."
        )
    if not to_interval:
        return "pass", message
    return "warn", f"{message} One as strong as {name}, would be enough, {_REMEDY}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{number(100 * share, 2)}%"


def e_value(decision: Decision, checks: Checks) -> Findings:
    """VanderWeele and Ding's, against the risk ratio that the threshold stands for."""
    rows, ratios = answers(decision), decision.findings["ratios"]
    if decision.primary not in rows.index or ratios.empty:
        return Findings()
    row = rows.loc[decision.primary]
    ratios = ratios[(ratios["estimator"] == decision.primary) & (ratios["measure"] == "risk_ratio")]
    if ratios.empty:
        return Findings()
    ratio = ratios.iloc[0]
    difference = decision.threshold * decision.divisor(decision.primary)
    bar = 1 + difference / ratio["untreated_mean"] if ratio["estimate"] > 0 else 0.0
    if bar <= 0:
        message = "The risks are too close to zero, or to the threshold's size, for a risk ratio."
        return Findings.of(E_VALUE.result("not_evaluated", message)).tag(estimator=row.name)
    nearest = np.clip(bar, ratio["ci_low"], ratio["ci_high"])
    value, to_interval = (_e(each / bar) for each in (ratio["estimate"], nearest))
    message = (
        f"The E-value is {value:.2f}. To move the estimate to the threshold, a hidden cause needs "
        "at least that risk ratio with the treatment or with the outcome, beyond what was adjusted "
        "for, and that much with both could be enough. "
    ) + (
        f"For the interval it is {to_interval:.2f}."
        if to_interval > 1
        else "The interval reaches that far already."
    )
    randomised = decision.findings["bias_scale"].get("randomised", pd.Series()).any()
    judged = clearance(row, decision.threshold) > 0 and not randomised
    if weak := judged and value < _WEAK_RATIO:
        message += f" Causes that weak are common, {_REMEDY}"
    check = E_VALUE.result(
        "warn" if weak else "pass", message, value, _WEAK_RATIO if judged else np.nan
    )
    table = pd.DataFrame([{"value": value, "to_interval": to_interval}])
    return Findings.of(check, e_values=table).tag(estimator=decision.primary)


def _e(ratio: float) -> float:
    ratio = max(ratio, 1 / ratio)
    return ratio + np.sqrt(ratio * (ratio - 1))
