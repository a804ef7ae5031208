"""Rows in time: numbering the periods, and looking back from one to another."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.panel.periods import go_by_size, order_periods
from whymake.data.rows.kinds import is_date
from whymake.spec.errors import StudyError
from whymake.spec.settings.scenarios import Lag
from whymake.whatif.variables import LagSource, Observed

_STAMPS = {"%Y%m%d": (1900_01_01, 2100_12_31), "%Y%m": (1900_01, 2100_12)}


def number_periods(column: pd.Series) -> np.ndarray:
    """Whole numbers that rise by one at the usual step, and by more across a gap."""
    ticks = _ticks(column)
    distinct, place = np.unique(ticks, return_inverse=True)
    if len(distinct) == 1:
        raise StudyError(f"All rows have the same `{column.name}`. Correct `model.time`.")
    gaps = np.diff(distinct)
    steps = np.maximum(np.rint(gaps / np.quantile(gaps, 0.5, method="lower")), 1)
    return np.cumsum([0, *steps]).astype(np.int64)[place]


def with_lags(observed: Observed, lags: Mapping[str, Lag], time: str) -> Observed:
    """The rows that have every earlier period, with a variable for each lag."""
    assert observed.period is not None
    series = np.zeros(len(observed), int) if observed.cluster is None else observed.cluster
    stamps = pd.MultiIndex.from_arrays([series, observed.period])
    if not stamps.is_unique:
        raise StudyError(
            f"Several rows share a `{time}`, so a lag has no one value. Keep one row to a period, "
            "or name the column that tells the series apart in `data.cluster`."
        )
    earlier = {
        name: stamps.get_indexer(pd.MultiIndex.from_arrays([series, observed.period - lag.periods]))
        for name, lag in lags.items()
    }
    kept = np.flatnonzero(np.min(list(earlier.values()), axis=0) >= 0)
    place = np.full(len(observed), -1)
    place[kept] = np.arange(len(kept))
    later = observed.take(kept)
    variables, links = dict(later.variables), {}
    for name, lag in lags.items():
        column, rows = observed[lag.column], earlier[name][kept]
        variables[name] = replace(column, name=name, values=column.values[rows])
        links[name] = LagSource(lag.column, place[rows])
    return replace(later, variables=variables, lags=links)


def _ticks(column: pd.Series) -> np.ndarray:
    if (dates := _dates(column)) is not None:
        return _calendar(dates)
    try:
        if column.dtype != object and go_by_size(column):
            return column.to_numpy(float)
        return order_periods(column)[0]
    except StudyError:
        raise StudyError(
            f"The order of `{column.name}`, with values such as `{column.iloc[0]}`, is not plain. "
            "Give `model.time` a column of numbers, or of dates such as 2024-01-31."
        ) from None


def _dates(column: pd.Series) -> pd.Series | None:
    if is_date(column):
        return column
    if column.dtype == object:
        dates = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
        return None if dates.hasnans else dates.dt.tz_localize(None)
    for form, span in _STAMPS.items():
        if column.between(*span).all():
            dates = pd.to_datetime(column.astype(int).astype(str), format=form, errors="coerce")
            return None if dates.hasnans else dates
    return None


def _calendar(dates: pd.Series) -> np.ndarray:
    """Months for monthly rows, working days if no row is at a weekend, or else days."""
    days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy()
    gaps = np.diff(np.unique(days))
    if (gaps >= 28).all() and (gaps % 7).any():
        return (12 * dates.dt.year + dates.dt.month).to_numpy()
    if (gaps % 1 == 0).all() and (dates.dt.dayofweek < 5).all():
        return np.busday_count(np.datetime64("1970-01-01"), dates.to_numpy("datetime64[D]"))
    return days
