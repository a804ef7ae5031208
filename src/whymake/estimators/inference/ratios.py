"""Effects relative to the untreated mean: the lift, and its kin for a yes/no outcome."""

from dataclasses import replace
from math import inf, isnan, nan
from typing import Any

import numpy as np
import pandas as pd

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Means
from whymake.spec.errors import NotApplicable
from whymake.spec.results import Estimate
from whymake.stats.intervals import critical, fieller

_DIFFERENCE = np.array([-1.0, 1.0])


def lift(effect: Estimate, means: Means) -> Estimate:
    """The effect as a fraction of the untreated mean, with Fieller's interval.

    Each side takes the critical value that the effect's own interval implies. So it keeps whatever
    that was widened for, and the two agree on whether there is an effect. It is unbounded unless
    the untreated mean is clearly above zero.
    """
    base, spread = float(means.values[0]), means.covariance
    result = replace(effect, interval=f"{effect.interval}; Fieller's for the lift")
    if not base > 0:
        return replace(result, estimate=nan, se=nan, ci_low=-inf, ci_high=inf)
    value, values = effect.estimate / base, np.array([base, base + effect.estimate])
    if isnan(effect.se):
        return replace(result, estimate=value)  # No interval is possible.
    gradient = np.array([-1 - value, 1]) / base
    error, se = (np.sqrt(max(g @ spread @ g, 0.0)) for g in (_DIFFERENCE, gradient))
    margins = np.array([effect.estimate - effect.ci_low, effect.ci_high - effect.estimate])
    z = critical(effect.dof)
    if base <= z * np.sqrt(spread[0, 0]):
        low, high = -inf, inf
    elif not spread[1, 1] and values[1] > 0:  # Only the divisor is in doubt, however far upward.
        most, least = base + margins[0], base - margins[1]
        low, high = values[1] / most - 1, values[1] / least - 1 if least > 0 else inf
    elif error > 1e-9 * base:
        below, above = (fieller(values, spread * (m / error / z) ** 2, effect.dof) for m in margins)
        low, high = below[0] - 1, above[1] - 1
    else:  # The difference is known exactly, so only the untreated mean is in doubt.
        low, high = np.array(fieller(values, spread, effect.dof)) - 1
    return replace(result, estimate=value, se=float(se), ci_low=float(low), ci_high=float(high))


def is_relative(sample: Any) -> bool:
    return hasattr(sample, "definition") and sample.definition.relative


def never_negative(sample: Any) -> bool:
    if isinstance(sample, Panel):
        return sample.amount
    parts = sample.kind.parts
    return bool((sample.part(parts[0]) if parts else sample.y).min() >= 0)


def divisor_of(sample: Any) -> float:
    """What takes a fit's means and differences to the outcome's own units."""
    return sample.divisor if isinstance(sample, Panel) else 1.0


def on_scale(fit: Fit, sample: Any) -> Estimate:
    """The fit's estimate on the scale that was asked for. Estimators give only differences."""
    if not is_relative(sample):
        return fit.estimate
    result = lift(fit.estimate, means_of(fit))
    floor = min(-1.0, result.estimate) if never_negative(sample) else -inf
    return replace(result, ci_low=max(result.ci_low, floor))


def means_of(fit: Fit) -> Means:
    if fit.means is None:
        raise NotApplicable("It gives no mean outcome without the treatment, which a lift needs.")
    return fit.means


def means_table(means: Means) -> pd.DataFrame:
    row = dict(zip(("untreated", "treated"), means.values, strict=True))
    names = ("untreated_variance", "covariance", "treated_variance")
    return pd.DataFrame([row | dict(zip(names, means.covariance.flat[[0, 1, 3]], strict=True))])


def stored_means(table: pd.DataFrame) -> Means | None:
    """The inverse of `means_table`."""
    if table.empty:
        return None
    row = table.iloc[0]
    spread = (
        [row["untreated_variance"], row["covariance"]],
        [row["covariance"], row["treated_variance"]],
    )
    return Means(np.array([row["untreated"], row["treated"]], float), np.array(spread, float))


def ratios(means: Means, effect: Estimate, binary: bool) -> pd.DataFrame:
    """The percentage lift and, for a yes/no outcome, the risk ratio and number needed to treat."""
    found, note = lift(effect, means), ""
    values = np.array([found.estimate, found.ci_low, found.ci_high])
    if np.isinf(values[1:]).all():
        values, note = np.full(3, nan), "The untreated mean is not clearly above zero."
    rows = [("lift_percent", *(100 * values), note)]
    if binary:
        rows.append(("risk_ratio", *(1 + values).clip(min=0), note))
        rows.append(("number_needed_to_treat", *_number_needed(effect)))
    table = pd.DataFrame(rows, columns=["measure", "estimate", "ci_low", "ci_high", "note"])
    return table.assign(untreated_mean=means.values[0], treated_mean=means.values[1])


def _number_needed(effect: Estimate) -> tuple[float, float, float, str]:
    value = 1 / abs(effect.estimate) if effect.estimate else np.inf
    note = f"Rows to treat for one event {'more' if effect.estimate > 0 else 'fewer'}."
    far = effect.ci_high if effect.estimate > 0 else effect.ci_low
    best = 1 / abs(far) if far else np.inf
    if effect.ci_low <= 0 <= effect.ci_high:
        return value, best, np.inf, f"{note} The effect may be zero, or the other way."
    return value, best, 1 / min(abs(effect.ci_low), abs(effect.ci_high)), note
