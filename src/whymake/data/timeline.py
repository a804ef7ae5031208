"""Placing one series' periods on an even grid, and the seasons that its calendar suggests."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.data.panel.periods import label, order_periods
from whymake.data.rows.kinds import is_text
from whymake.data.rows.where import date_readings
from whymake.data.series import as_dates, number_periods
from whymake.spec.errors import StudyError
from whymake.spec.settings.series import SeriesDesign

_DAYS = {"day": 1.0, "week": 7.0, "year": 365.25}
_BY_NAME: dict[str, dict[str, float]] = {
    "hour": {"day": 24, "week": 168},
    "day": {"week": 7, "year": 365.25},
    "week": {"year": 52},
    "month": {"year": 12},
    "quarter": {"year": 4},
}
_YEAR, _PART = r"(?P<year>(?:19|20)\d\d)", r"(?P<part>\d\d?)"


@dataclass(frozen=True)
class Timeline:
    position: pd.Series
    """Each row's period, from 0. A gap takes up its periods too."""
    names: np.ndarray
    """Of each period. That of a gap is empty."""
    calendar: dict[str, float]
    """The periods in a day, a week and a year, as far as they are known and more than one."""


def read_timeline(column: pd.Series, design: SeriesDesign, day_first: bool | None) -> Timeline:
    if column.nunique() == 1:
        raise StudyError(f"All rows have the same `{design.time}`. Correct `design.time`.")
    column = column.astype(object) if is_text(column) else column
    dates = None if design.periods else _dates(column, day_first)
    if dates is not None:
        position = number_periods(dates, "design.time")
    elif design.periods or column.dtype == object:
        position = order_periods(column, design.periods)[0]
    else:
        position = number_periods(column, "design.time")
    if position.max() > 20 * len(np.unique(position)):
        raise StudyError(
            f"The values of `{design.time}` are too unevenly spaced for a series. Add the rows up "
            "by day, week or month, and correct any stray date."
        )
    names = np.full(position.max() + 1, "", object)
    places, first = np.unique(position, return_index=True)
    names[places] = label(pd.Index(column.iloc[first]))
    if dates is None:
        words = re.findall("[a-z]+", design.time.casefold())
        calendar = next((_BY_NAME[w] for word in words if (w := word.rstrip("s")) in _BY_NAME), {})
    else:
        calendar = _calendar(dates, int(position.max()))
    return Timeline(pd.Series(position, column.index), names, calendar)


def _dates(column: pd.Series, day_first: bool | None) -> pd.Series | None:
    if (dates := as_dates(column)) is not None:
        return dates.dt.tz_localize(None)
    if (dates := _parts_of_years(column)) is not None or column.dtype != object:
        return dates
    words = column.astype(str).str.replace(r"[\s/.,-]+", " ", regex=True)
    for form in ("%b %Y", "%B %Y", "%Y %b", "%Y %B"):
        if not (dates := pd.to_datetime(words, format=form, errors="coerce")).hasnans:
            return dates
    found = date_readings(column.astype("category"), day_first)
    if len(found) > 1:
        raise StudyError(
            f"The dates in `{column.name}` can be read in two ways. Set `data.day_first` to true "
            "(31/01/2024) or false (01/31/2024)."
        )
    return found[0].dt.tz_localize(None) if found else None


def _parts_of_years(column: pd.Series) -> pd.Series | None:
    """Quarters, months or weeks, as in `2024 Q1`, `Q1 2024`, `2024-W05` and `202405`."""
    if column.dtype.kind == "f" and (column % 1).any():
        return None
    text = pd.Series(label(pd.Index(column)), column.index)
    for form in (rf"^\D*{_YEAR}\D*{_PART}$", rf"^\D*{_PART}\D+{_YEAR}$"):
        fields = text.str.extract(form).astype(float)
        year, part = fields["year"], fields["part"]
        if part.between(1, 53).all() and year.nunique() > 1 and part.max() >= 4:
            if part.max() > 12:  # Years of 52 numbered weeks follow on with no gap.
                weeks = (year - year.min()) * 52 + part + _long_years(year, part)
                return pd.Timestamp(int(year.min()), 1, 1) + pd.to_timedelta(7 * weeks, "D")
            month = part if part.max() > 4 else 3 * part
            return pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": 1}))
    return None


def _long_years(year: pd.Series, week: pd.Series) -> np.ndarray:
    """How many earlier years had a 53rd week."""
    return np.searchsorted(np.unique(year[week == 53]), year)


def _calendar(dates: pd.Series, steps: int) -> dict[str, float]:
    step = (dates.max() - dates.min()) / pd.Timedelta(days=1) / steps
    if 1.2 < step < 1.5 and (dates.dt.dayofweek < 5).all():
        return {"week": 5.0, "year": _DAYS["year"] * 5 / 7}
    lengths = {name: days / step for name, days in _DAYS.items() if days / step > 1.9}
    # Months and quarters differ in length, and clocks change, but a season holds a whole number.
    return {
        name: round(length) if (name != "year" or step > 27) else length
        for name, length in lengths.items()
    }
