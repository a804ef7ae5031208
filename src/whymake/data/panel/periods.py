"""Putting a panel's periods in order, or refusing to guess."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from whymake.data.table.dates import readings
from whymake.data.table.labels import finder, show
from whymake.spec.errors import StudyError, listing

_PHASES = (("pre", "post"), ("before", "after"), ("baseline", "endline"))
_DAYS = ("%d-%b-{}", "%d-%B-{}", "%b-%d-{}", "%B-%d-{}")
_MONTHS = ("%b-{}", "%B-{}", "{}-%b", "{}-%B")
_RUN_TOGETHER = {"%d%m%Y": 8, "%m%d%Y": 8, "%m%y": 4, "%d%m%y": 6, "%m%d%y": 6}
"""Dates that pass for numbers but do not sort as such, and their lengths."""


def order_periods(column: pd.Series, listed: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Each row's period, numbered from 0 in order of time, and the periods' names."""
    codes, values = pd.factorize(column)
    names = label(values)
    if listed:
        keys = _as_listed(values, names, listed, str(column.name))
    else:
        keys = _keys(values, names, str(column.name))
    rank = np.unique(keys, return_inverse=True)[1]
    return rank[codes], names[np.unique(rank, return_index=True)[1]]


def go_by_size(column: pd.Series) -> bool:
    """Whether these numbers rise with time, unlike `12.2023` and `01.2024`."""
    values = column.drop_duplicates().sort_values()
    # So many different values are no calendar's days.
    return len(values) > 50_000 or bool((np.diff(order_periods(values)[0]) > 0).all())


def label(values: pd.Index) -> np.ndarray:
    return np.array([show(value) for value in values], object)


def _as_listed(
    values: pd.Index, names: np.ndarray, listed: Sequence[str], column: str
) -> np.ndarray:
    keys = pd.Index(listed).get_indexer(list(map(finder(listed), names)))
    if values.dtype.kind == "M":  # Listed as the table spells them, such as `05Mar2024`.
        found = (pd.Index(dates).get_indexer_for(values) for dates in readings(listed))
        keys = max([keys, *found], key=lambda each: (each >= 0).sum())
    if (keys < 0).any():
        raise StudyError(
            f"`design.periods` leaves out {listing(names[keys < 0])}, which `{column}` holds. "
            "List every period, or remove those rows with `data.where`."
        )
    return keys


def _keys(values: pd.Index, names: np.ndarray, column: str) -> np.ndarray:
    """Numbers that rise with time. Text must have one order, however it is read."""
    if values.dtype.kind in "Mb":
        return values.to_numpy()
    text = pd.Series(names).str.casefold()
    for read in (_numbers, _iso_dates, _counted, _dates, _months, _words):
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
    """By size, unless they are dates, such as `03.2024` and `05032024`."""
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.hasnans:
        return []
    # Fractions of a year would not be written as `2020.9` and `2020.10`.
    if text.str.fullmatch(r"\d{4}\.([1-9]|1[012])").all() and text.str.len().nunique() > 1:
        # Without a `.10`, a spreadsheet may have made October `.1`.
        sure = text.str.endswith(".10").any() or not text.str.endswith(".1").any()
        return _counted(text) + ([] if sure else [numbers])
    found = _before_a_year(numbers) or _run_together(numbers)
    return found or ([numbers, -numbers] if _lacks_a_year(numbers) else [numbers])


def _digits(numbers: pd.Series, places: int) -> pd.Series:
    """Without their point. As a number, `03.2020` has lost both of its outer zeros."""
    return numbers if (numbers % 1 == 0).all() else (numbers * 10**places).round(4)


def _before_a_year(numbers: pd.Series) -> list[pd.Series]:
    """A quarter, month or week, and then a year of four digits."""
    part, year = divmod(_digits(numbers, 4), 10_000)
    fits = part.between(1, 53) & year.isin(range(1900, 2100))
    return [100 * year + part] if fits.all() else []


def _lacks_a_year(numbers: pd.Series) -> bool:
    """Days and months, such as `29.01` and `02.02`. In `24.01`, years would not range so far."""
    day, month = divmod((numbers * 100).round(4), 100)
    fits = day.between(1, 31).all() and month.isin(range(1, 13)).all()
    return bool(fits and np.ptp(day) > 20 and np.ptp(month) > 0)


def _run_together(numbers: pd.Series) -> list[pd.Series]:
    found, digits = [], _digits(numbers, 2)
    for form, length in _RUN_TOGETHER.items():
        if not digits.between(10 ** (length - 2), 10**length).all():
            continue
        dates = pd.to_datetime(digits.map(show).str.zfill(length), format=form, errors="coerce")
        if not dates.dt.year.between(1900, 2099).all():
            continue
        if "Y" in form:
            found.append(dates)
        # Counting numbers can spell short dates by chance, but those then lie far apart.
        elif np.ptp(dates).days / (1 if "d" in form else 30) < np.ptp(digits):
            found += [dates, numbers]
    return found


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
    return readings(list(text))


def _months(text: pd.Series) -> list[pd.Series]:
    dashed = text.str.replace(r"[\s/.,]+|(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", "-", regex=True)

    def read(dates: pd.Series, forms: Sequence[str], year: str) -> list[pd.Series]:
        found = (pd.to_datetime(dates, format=form.format(year), errors="coerce") for form in forms)
        return [each for each in found if not each.hasnans]

    months = read(dashed, _MONTHS, "%y")
    years = sorted({year % 100 for each in months for year in each.dt.year})
    # `Jan 15` may be a day, unless the numbers make an unbroken run that is shorter than a month.
    if years and not (years[-1] - years[0] < len(years) < 28 and years[-1] < 30):
        months += read(dashed + "-2000", _DAYS, "%Y")
    return [*months, *read(dashed, _MONTHS, "%Y")]


def _words(text: pd.Series) -> list[pd.Series]:
    """Before and after, or months with no year if the table has them in calendar order."""
    months = [pd.to_datetime(text, format=form, errors="coerce") for form in ("%b", "%B")]
    phases = [text.map({name: rank for rank, name in enumerate(pair)}) for pair in _PHASES]
    return [*phases, *(month for month in months if month.is_monotonic_increasing)]
