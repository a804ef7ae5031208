"""Dates that are not written as 2024-01-31, and the ways in which they can be read."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[-./ ]*{MONTH}[-./, ]*(?:\d\d){{1,2}}"
    rf"|{MONTH}[-./ ]+\d\d?[-./, ]+(?:\d\d){{1,2}}"
)
"""Such as `31/01/2024`, `31Jan2024` and `January 31, 2024`."""
DATE = re.compile(
    rf"({DAY})(?:[ T:,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?)?", re.IGNORECASE
)


def readings(texts: Sequence[str], day_first: bool | None = None) -> list[pd.Series]:
    """The texts as dates, once for each different way in which all of them can be read."""
    if not all(map(DATE.fullmatch, texts)) or not len(texts):
        return []
    parts = pd.Series(texts).str.lower().str.extract(DATE)
    days = parts[0].str.findall(r"\d+|(?<![a-z])[a-z]{3}").str.join("-")
    hours = parts[1].astype(float)
    hours = hours.mask(parts[4].notna(), hours % 12 + 12 * (parts[4] == "pm"))
    seconds = 3600 * hours + 60 * parts[2].astype(float) + parts[3].astype(float).fillna(0)
    times = pd.to_timedelta(seconds.fillna(0), "s")
    orders = {None: ("%d-%m", "%m-%d"), True: ("%d-%m",), False: ("%m-%d",)}[day_first]
    forms = [f"{order}-{year}" for order in (*orders, "%d-%b", "%b-%d") for year in ("%Y", "%y")]
    found: list[pd.Series] = []
    for form in [*forms, "%Y-%m-%d", *["%y-%m-%d"] * (day_first is None)]:
        dates = pd.to_datetime(days, format=form, errors="coerce") + times
        if dates.hasnans or any(map(dates.equals, found)):
            continue
        # `24/01/31` is taken to begin with its year only if that brings the dates closer together.
        if not form.startswith("%y") or all(np.ptp(dates) < np.ptp(each) for each in found):
            found.append(dates)
    return found
