"""Putting a panel's periods in order, or refusing to guess."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from whymake.data.table.labels import find, show
from whymake.spec.errors import StudyError, listing

_PHASES = (("pre", "post"), ("before", "after"), ("baseline", "endline"))
_DAYS = ("%d-%m-{}", "%m-%d-{}", "%d-%b-{}", "%d-%B-{}", "%b-%d-{}", "%B-%d-{}")
_MONTHS = ("%b-{}", "%B-{}", "{}-%b", "{}-%B")


def order_periods(column: pd.Series, listed: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Each row's period, numbered from 0 in order of time, and the periods' names."""
    codes, values = pd.factorize(column)
    names = label(values)
    if listed:
        keys = _as_listed(names, listed, str(column.name))
    else:
        keys = _keys(values, names, str(column.name))
    rank = np.unique(keys, return_inverse=True)[1]
    return rank[codes], names[np.unique(rank, return_index=True)[1]]


def label(values: pd.Index) -> np.ndarray:
    return np.array([show(value) for value in values], object)


def _as_listed(names: np.ndarray, listed: Sequence[str], column: str) -> np.ndarray:
    keys = pd.Index(listed).get_indexer([find(name, listed) for name in names])
    if (keys < 0).any():
        raise StudyError(
            f"`design.periods` leaves out {listing(names[keys < 0])}, which `{column}` holds. "
            "List every period, or remove those rows with `data.where`."
        )
    return keys


def _keys(values: pd.Index, names: np.ndarray, column: str) -> np.ndarray:
    """Numbers that rise with time. Text must have one order, however it is read."""
    if values.dtype.kind != "O":
        return values.to_numpy()
    text = pd.Series(names).str.casefold()
    for read in (_numbers, _iso_dates, _counted, _dates, _words):
        orders = {tuple(keys.rank(method="dense")) for keys in read(text) if keys.notna().all()}
        if len(orders) == 1:
            return np.array(orders.pop())
        if orders:
            raise StudyError(
                f"The dates in `{column}`, such as {listing(names[:3])}, can be read in more than "
                "one order. Write them as 2024-01-31, or list them in order in `design.periods`."
            )
    raise StudyError(
        f"The order of the periods in `{column}` is not plain: {listing(names)}. "
        "Use numbers or dates, or list them from first to last in `design.periods`."
    )


def _numbers(text: pd.Series) -> list[pd.Series]:
    return [pd.to_numeric(text, errors="coerce")]


def _iso_dates(text: pd.Series) -> list[pd.Series]:
    return [pd.to_datetime(text.str.upper(), format="ISO8601", errors="coerce", utc=True)]


def _counted(text: pd.Series) -> list[pd.Series]:
    """Labels that differ in one number (`week 9`), or in a year and one number (`Q3 2024`)."""
    if text.str.replace(r"\d+", "0", regex=True).nunique() > 1:
        return []
    fields = pd.DataFrame([list(map(int, re.findall(r"\d+", each))) for each in text])
    if fields.shape[1] > 2:
        return []
    moving = fields.loc[:, fields.nunique() > 1]
    years = moving.columns[moving.apply(lambda field: field.between(1000, 2999).all())]
    if moving.shape[1] == 1:
        return [moving.sum(axis=1)]
    return [moving[year] * 10_000 + moving.sum(axis=1) for year in years]


def _dates(text: pd.Series) -> list[pd.Series]:
    dashed = text.str.replace(r"[\s/.,]+", "-", regex=True)

    def read(dates: pd.Series, forms: Sequence[str], year: str) -> list[pd.Series]:
        found = (pd.to_datetime(dates, format=form.format(year), errors="coerce") for form in forms)
        return [each for each in found if not each.hasnans]

    months = read(dashed, _MONTHS, "%y")
    years = sorted({year % 100 for each in months for year in each.dt.year})
    # `Jan 15` may be a day, unless the numbers make an unbroken run that is shorter than a month.
    if years and not (years[-1] - years[0] < len(years) < 28 and years[-1] < 30):
        months += read(dashed + "-2000", _DAYS, "%Y")
    return [*months, *read(dashed, _DAYS + _MONTHS, "%Y"), *read(dashed, _DAYS, "%y")]


def _words(text: pd.Series) -> list[pd.Series]:
    """Before and after, or months with no year if the table has them in calendar order."""
    months = [pd.to_datetime(text, format=form, errors="coerce") for form in ("%b", "%B")]
    phases = [text.map({name: rank for rank, name in enumerate(pair)}) for pair in _PHASES]
    return [*phases, *(month for month in months if month.is_monotonic_increasing)]
