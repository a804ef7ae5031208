"""Rows in a series: numbering their periods, and cutting those into blocks."""

import numpy as np
import pandas as pd

from whymake.data.panel.periods import go_by_size, order_periods
from whymake.data.rows.kinds import is_date, is_text
from whymake.data.rows.selection import RowSelection
from whymake.spec.errors import StudyError

MOST_BLOCKS, FEWEST_BLOCKS = 48, 8
_STAMPS = {"%Y%m%d": (1900_01_01, 2100_12_31), "%Y%m": (1900_01, 2100_12)}
_CONTAINED = 0.8


def number_periods(column: pd.Series, key: str = "model.time") -> np.ndarray:
    """Whole numbers that rise by one at the usual step, and by more across a gap."""
    ticks = _ticks(column.astype(object) if is_text(column) else column, key)
    distinct, place = np.unique(ticks, return_inverse=True)
    if len(distinct) == 1:
        raise StudyError(f"All rows have the same `{column.name}`. Correct `{key}`.")
    gaps = np.diff(distinct)
    steps = np.maximum(np.rint(gaps / np.quantile(gaps, 0.5, method="lower")), 1)
    return np.cumsum([0, *steps]).astype(np.int64)[place]


def blocks(period: np.ndarray, count: int = MOST_BLOCKS) -> np.ndarray:
    """Each row's block, in order. Blocks hold equally many periods, and a gap counts for none."""
    distinct, rank = np.unique(period, return_inverse=True)
    return rank * count // len(distinct)


def independent_units(
    selection: RowSelection, cluster: np.ndarray | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Under `data.time`, the shortest blocks and each row's period. Or else the clusters alone.

    Short-lived clusters, such as visits, go whole into the block in which they begin. Clusters
    that last are series of their own, and stay the units.
    """
    if selection.time is None:
        return cluster, None
    period, data = number_periods(selection.time, "data.time"), selection.data
    block = blocks(period)
    if cluster is not None:
        first = pd.Series(block).groupby(cluster).transform("min").to_numpy()
        if np.mean(first == block) < _CONTAINED:
            selection.notices.append(
                f"Each `{data.cluster}` counts as one whole series, which allows for any "
                f"autocorrelation within it, so `{data.time}` is not cut into blocks."
            )
            return cluster, None
        block = first
    if (found := len(np.unique(block))) < FEWEST_BLOCKS:
        raise StudyError(
            f"`{data.time}` has only {found} periods, and a series takes at least "
            f"{FEWEST_BLOCKS}. Remove `data.time`, and adjust for the period instead."
        )
    return block, period


def _ticks(column: pd.Series, key: str) -> np.ndarray:
    if (dates := as_dates(column)) is not None:
        return _calendar(dates)
    try:
        if column.dtype != object and go_by_size(column):
            return column.to_numpy(float)
        return order_periods(column)[0]
    except StudyError:
        raise StudyError(
            f"The order of `{column.name}`, with values such as `{column.iloc[0]}`, is not plain. "
            f"Give `{key}` a column of numbers, or of dates such as 2024-01-31."
        ) from None


def as_dates(column: pd.Series) -> pd.Series | None:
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
