"""Launches that never were: forecasts from earlier dates, where the effect is 0."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr

from whymake.checks.base import FittedEstimator
from whymake.checks.self_test import judgement
from whymake.data.interrupted import Series
from whymake.estimators.series.forecast import DOF, Gap, gap
from whymake.estimators.series.model import Model
from whymake.spec.checks import EARLY_EFFECT, SELF_TEST
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL, confidence
from whymake.spec.outcomes import written
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count
from whymake.stats.intervals import critical, usual_margin

_DATES, _DRAWS, _FEWEST = 10, 1000, 8
_LEADS = (1, 2, 3, 4, 6, 9, 14, 21)
_SUSPECT, _SURE = 0.1, 0.001
"""The levels at which an interval is widened, and at which an answer may be vetoed."""
_REMEDY = (
    "This series cannot be forecast from its past. Add control series that share its swings, "
    "start it after its last upheaval with `data.where`, or add untreated units in a `panel`."
)


def self_test(fitted: FittedEstimator[Series], checks: Checks) -> Findings:
    """Each placebo is forecast as far as the answer is, or a third of the past if that is less."""
    judgement.require_wanted(checks)
    series, model, result = fitted.task.sample, fitted.task.shared, fitted.fit.estimate
    length = min(series.horizon, series.origin // 3)
    last = series.origin - length
    first = min(max(series.origin // 3, last - _DATES * length), last)
    origins = np.unique(np.linspace(first, last, _DATES).round().astype(int))
    # Errors also grow when a series outruns its forecasts, which hindsight must not excuse.
    steady = replace(model, volatility=np.ones(len(series.y)))
    found = dict(_placebos(fitted, steady, {int(each): int(each) + length for each in origins}))
    if not found:
        raise NotApplicable("The past is too short to try a placebo date.")
    gaps, dates = list(found.values()), np.array(list(found))
    own = np.array([each.excess for each in gaps])
    # An upheaval that surprised an earlier forecast has since widened the answer's own interval.
    margins = usual_margin(result) * _levels(series, model, dates, length)
    excess = np.minimum(own, [abs(each.value) for each in gaps] / margins)
    spread = critical(level=USUAL) * float(np.sqrt(np.mean(excess**2)))
    independent = min(len(dates), 1 + np.ptp(dates) / length)
    factor = spread if chdtrc(independent, independent * spread**2) < _SUSPECT else 1.0
    said = (
        f"At {count(len(dates), 'placebo date')} before the launch, each forecast "
        f"{count(length, 'period')} ahead, the {confidence(USUAL)} interval rightly included zero "
        f"in {np.sum(own <= 1)}"
    )
    table = pd.DataFrame(gaps, columns=["estimate", "ci_low", "ci_high"])
    table = table.assign(position=dates, period=series.names[dates], periods=length)
    if independent >= 3 and (typical := float(np.median(own))) > judgement.HOPELESS / 2:
        row = SELF_TEST.result("fail", f"{said}, and half missed by far. {_REMEDY}", typical)
        return Findings.of(row, placebo_dates=table)
    return judgement.by_factor(result, factor, said, _REMEDY) + Findings.of(placebo_dates=table)


def early_effect(fitted: FittedEstimator[Series], checks: Checks) -> Findings:
    """An effect that began early is learnt as part of the past, and so is missed in the answer."""
    series, result = fitted.task.sample, fitted.fit.estimate
    origins = [series.origin - lead for lead in _LEADS[::-1] if lead <= series.origin // 4]
    found = dict(_placebos(fitted, fitted.task.shared, dict.fromkeys(origins, series.origin)))
    if not found:
        raise NotApplicable("The past is too short to leave its last periods out.")
    origin = max(found, key=lambda each: found[each].excess)
    p = min(len(found) * p_value(found[origin]), 1.0)
    if p >= _SUSPECT / 2:
        message = "The last periods before the launch are in line with the forecast from earlier."
        return Findings.of(EARLY_EFFECT.result("pass", message))
    shorter = replace(fitted.task, sample=replace(series, origin=origin), shared=None)
    other, lead = fitted.fit_to(shorter).estimate, series.origin - origin
    shift, margin = abs(other.estimate - result.estimate), usual_margin(other)
    early = written(abs(found[origin].value), kind=series.kind)
    message = (
        f"In the last {count(lead, 'period')} before the launch, the outcome was already "
        f"{early} {'above' if found[origin].value > 0 else 'below'} its forecast. From before "
        f"then, the estimate would be {written(other.estimate, kind=series.kind)}"
    )
    remedy = (
        "If the effect began early, correct the treatment's date or set `design.anticipation: "
        f"{series.design.anticipation + lead}`."
    )
    if p < _SURE and shift > margin:
        message += f". {remedy} If something else began then, it cannot be told from the effect."
        return Findings.of(EARLY_EFFECT.result("fail", message, shift, margin))
    row = EARLY_EFFECT.result("warn", f"{message}, which the interval allows for. {remedy}")
    return Findings.of(row, corrections=reaching(other, "widened for an early effect"))


def p_value(found: Gap) -> float:
    """That of a gap whose interval is at the usual level."""
    return float(2 * stdtr(2 * DOF, -found.excess * critical(2 * DOF, USUAL)))


def reaching(other: Estimate, reason: str) -> pd.DataFrame:
    """The correction that stretches the answer's interval over this one."""
    return pd.DataFrame([{"ci_low": other.ci_low, "ci_high": other.ci_high, "reason": reason}])


def _placebos(
    fitted: FittedEstimator[Series], model: Model, stops: dict[int, int]
) -> Iterator[tuple[int, Gap]]:
    """From each origin to its stop. Only the terms and their shrinkage come from the whole past."""
    series = fitted.task.sample
    weights = np.where(np.isnan(model.noisiness), 0, series.w)
    for filtered in model.filtered(list(stops)):
        ahead = slice(filtered.origin, stops[filtered.origin])
        if filtered.seen >= _FEWEST and weights[ahead].any():
            paths = model.forecast(filtered, ahead.stop, _DRAWS, fitted.task.rng(ahead.start))
            yield ahead.start, gap(series.y[ahead], paths, weights[ahead], USUAL)


def _levels(series: Series, model: Model, dates: np.ndarray, length: int) -> np.ndarray:
    """Where errors grow with the outcome, its level at each date over that at the launch."""
    if model.form != "logarithms":
        return np.ones(len(dates))
    usual = np.where(series.seen[: series.origin], model.fitted, np.nan)
    latest = usual[~np.isnan(usual)][-length:].mean()
    return np.array([np.nanmean(usual[date : date + length]) for date in dates]) / latest
