"""The effect on one series: what happened after the launch, less the forecast from before it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from whymake.data.interrupted import Series
from whymake.estimators.base import Fit, Means, Task
from whymake.estimators.series.model import Model, fit_model
from whymake.spec.findings import Findings
from whymake.spec.level import confidence_level
from whymake.spec.results import Estimate
from whymake.spec.settings.base import NoOptions
from whymake.stats.intervals import critical

DOF = 12
"""Doubt about the noise gives a forecast's error tails like Student's t with about so many."""
_FARTHEST = 0.99
"""Beyond this level draws are too few, and that t stretches the interval."""
_STRETCH = 1.06
"""A posterior interval holds on average over its prior. Without this, it missed about 8% of the
time on random walks and slow autoregressions."""
_CELLS = 2_000_000


class Gap(NamedTuple):
    """A mean of the actual less the forecast, with its interval."""

    value: float
    low: float
    high: float

    @property
    def excess(self) -> float:
        """Its size over the margin toward 0. Above 1, the interval leaves 0 out."""
        margin = self.value - self.low if self.value > 0 else self.high - self.value
        return abs(self.value) / max(margin, 1e-300)


def estimate(task: Task[Series], options: NoOptions) -> Fit:
    series = task.sample
    model = task.shared or fit_model(series)
    ahead, rng = slice(series.origin, None), task.rng()
    draws = int(np.clip(_CELLS // len(series.y[ahead]), 1000, 10_000))
    paths = _with_shocks(
        model.forecast(model.latest, len(series.y), draws, rng), model, series, rng
    )
    weights = (series.w * series.treated)[ahead]
    found = gap(series.y[ahead], paths, weights)
    se = (found.high - found.low) / 2 / critical(DOF)
    interval = "posterior predictive"
    result = Estimate(found.value, se, found.low, found.high, interval, len(series), "att", dof=DOF)
    actual = np.nan_to_num(series.y[ahead]) @ weights / weights.sum()
    # A forecast is often skewed, and only its lower margin says whether it is clear of zero.
    downward = (found.high - found.value) / critical(DOF)
    means = Means(np.array([actual - found.value, actual]), np.diag([downward**2, 0.0]))
    fit = Fit(result, means=means)
    if task.quick:
        return fit
    tables = {"series_path": _path(series, model, paths), "series_model": _terms(series, model)}
    return replace(fit, findings=Findings(tables))


def gap(y: np.ndarray, paths: np.ndarray, weights: np.ndarray, level: float | None = None) -> Gap:
    """Over the periods that have weight. Left out, `level` is the study's."""
    shares = weights / weights.sum()
    gaps = shares @ np.nan_to_num(y) - shares @ paths
    centre = gaps[_central(gaps)].mean()
    return Gap(float(centre), *map(float, _band(gaps, centre, level)))


def _central(totals: np.ndarray) -> np.ndarray:
    """The draws for a trimmed mean, which a forecast of logarithms needs for its heavy tail."""
    low, high = np.quantile(totals, [0.05, 0.95])
    return (totals >= low) & (totals <= high)


def _band(draws: np.ndarray, centre: np.ndarray, level: float | None = None) -> np.ndarray:
    level = level or confidence_level()
    drawn = min(level, _FARTHEST)
    ends = np.quantile(draws, [(1 - drawn) / 2, (1 + drawn) / 2], axis=-1)
    return centre + _STRETCH * (ends - centre) * critical(DOF, level) / critical(DOF, drawn)


def _with_shocks(
    paths: np.ndarray, model: Model, series: Series, rng: np.random.Generator
) -> np.ndarray:
    """Outliers will come again, so each path gets those of a stretch of the past. They may be
    holidays, so for half of the paths that stretch is the same time of an earlier year."""
    if not model.shocks.any():
        return paths
    past, draws = series.origin, paths.shape[1]
    lags = rng.integers(0, past, (draws,))
    if years := int(past // (year := series.calendar.get("year", np.inf))):
        # In days or weeks, a holiday slips by a period in a leap year, or to keep its weekday.
        slips = rng.uniform(-1, 1, len(lags[::2])) * bool(year % 1)
        lags[::2] = np.rint(year * rng.integers(1, years + 1, len(slips)) + slips)
    usual = np.where(series.wild[:past], 0.0, model.shocks)
    shocks = usual[(np.arange(len(paths))[:, None] - lags) % past]
    return paths * (1 + shocks) if model.form == "logarithms" else paths + shocks


def _path(series: Series, model: Model, paths: np.ndarray) -> pd.DataFrame:
    """Every period. A ratio's cumulative effect is in the units of its numerator."""
    ahead = slice(series.origin, None)
    y, weights = np.nan_to_num(series.y[ahead]), (series.w * series.treated)[ahead]
    centre = paths[:, _central(weights @ paths)].mean(axis=1)
    total = np.cumsum(weights * (y - centre))
    totals = np.cumsum(weights[:, None] * (y[:, None] - paths), axis=0)
    columns = ["expected", "low", "high", "cumulative", "cumulative_low", "cumulative_high"]
    later = np.vstack([centre, _band(paths, centre), total, _band(totals, total)]).T
    earlier = pd.DataFrame({"expected": model.fitted})
    table = pd.concat([earlier, pd.DataFrame(later, columns=columns)], ignore_index=True)
    return table.assign(
        position=table.index,
        period=series.names,
        actual=series.y,
        treated=series.treated,
        outlier=series.seen & np.isnan(model.noisiness),
    )[series.seen]


def _terms(series: Series, model: Model) -> pd.DataFrame:
    """What the model holds, for the report."""
    names = {length: name for name, length in series.calendar.items()}
    spread = model.columns[series.past, model.regressions[0].columns[-1]].std()
    trends = zip(("straight", "level", "slope"), model.trend, strict=True)
    rows = [
        ("scale", model.form, np.nan),
        *(("trend", name, chance) for name, chance in trends),
        *(("season", names.get(length, ""), length) for length in model.seasons),
        *(("control", name, x[series.past].std() / spread) for name, x in model.parts.items()),
    ]
    return pd.DataFrame(rows, columns=["part", "name", "value"])
