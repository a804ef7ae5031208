"""Effects relative to the untreated mean, which are kept apart from the differences."""

import numpy as np
import pandas as pd

from whymake.estimators.base import Means
from whymake.spec.results import Estimate
from whymake.stats.intervals import fieller


def ratios(means: Means, effect: Estimate, binary: bool) -> pd.DataFrame:
    """The percentage lift and, for a yes/no outcome, the risk ratio and number needed to treat."""
    rows = []
    ratio, low, high, note = _ratio(means, effect.dof)
    rows.append(("lift_percent", *(100 * (r - 1) for r in (ratio, low, high)), note))
    if binary:
        rows.append(("risk_ratio", ratio, max(low, 0.0), high, note))
        rows.append(("number_needed_to_treat", *_number_needed(effect)))
    table = pd.DataFrame(rows, columns=["measure", "estimate", "ci_low", "ci_high", "note"])
    return table.assign(untreated_mean=means.values[0], treated_mean=means.values[1])


def stretched(table: pd.DataFrame, before: Estimate, after: Estimate) -> pd.DataFrame:
    """The same ratios, once the effect's interval has been widened."""
    table = table.copy()
    for end in ("ci_low", "ci_high"):
        was, now = (getattr(each, end) - each.estimate for each in (before, after))
        table[end] = table["estimate"] + (table[end] - table["estimate"]) * (
            now / was if was else 1
        )
    if after.ci_low <= 0 <= after.ci_high:  # Then no ratio may rule out that nothing changed.
        percent = table["measure"] == "lift_percent"
        for end, outer in (("ci_low", np.minimum), ("ci_high", np.maximum)):
            lift = getattr(after, end) / table["untreated_mean"]
            table[end] = outer(table[end], np.where(percent, 100 * lift, 1 + lift))
    table.loc[table["measure"].eq("risk_ratio") & (table["ci_low"] < 0), "ci_low"] = 0.0
    needed = table["measure"] == "number_needed_to_treat"
    table.loc[needed, ["estimate", "ci_low", "ci_high", "note"]] = _number_needed(after)
    return table


def _ratio(means: Means, dof: float) -> tuple[float, float, float, str]:
    """The treated mean over the untreated one, with its interval."""
    (base, top), (low, high) = means.values, fieller(means.values, means.covariance, dof)
    if base <= 0 or np.isinf(low):
        return np.nan, np.nan, np.nan, "The untreated mean is not clearly above zero."
    return top / base, low, high, ""


def _number_needed(effect: Estimate) -> tuple[float, float, float, str]:
    value = 1 / abs(effect.estimate) if effect.estimate else np.inf
    note = f"Rows to treat for one event {'more' if effect.estimate > 0 else 'fewer'}."
    far = effect.ci_high if effect.estimate > 0 else effect.ci_low
    best = 1 / abs(far) if far else np.inf
    if effect.ci_low <= 0 <= effect.ci_high:
        return value, best, np.inf, f"{note} The effect may be zero, or the other way."
    return value, best, 1 / min(abs(effect.ci_low), abs(effect.ci_high)), note
