"""Making a column fit its part in the study, or saying why it cannot."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from whymake.data.table import Table
from whymake.data.table.cells import durations
from whymake.data.table.dates import DAY
from whymake.data.table.labels import as_category
from whymake.data.table.numerals import read_numbers
from whymake.spec.errors import StudyError

MOST_LEVELS = 5_000
"""The limit on a covariate's categories."""

_DATE = re.compile(rf"(?:{DAY})(?:[ T:,]+\d.*)?", re.IGNORECASE)
_DURATION = re.compile(
    r"-?\d+ days?,? \+?\d+:[\d:.]+|\d+:\d\d:\d\d\.\d+"  # 3 days 04:00:00
    r"|P(\d+D)?T([\d.]+[HMS])+|(\d+ ?[dhms][a-z]* ?){2,}"  # PT4H30M, 4h 30m
)
_WITH_UNIT = re.compile(
    r"[-+]?\d[\d.,'’ ]*([^\d.,'’ ][^\d,]*|m[23])"  # 1 200 kr, 80 m2
    r"|([^\d.,]+)\d+(?:[.,'’ ]\d+)+"  # R$ 1.200,50
    r"|(=\"|'|USD|EUR|GBP|CHF|INR|Rs\.?|kr\.?|[A-Z]{1,2}\$) ?[\d.,]+\"?"  # USD 12, ="12"
    r"|\d+(:)\d\d(?::\d\d)?"  # 12:30
)
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|\w*code|zip|fips))$|[a-z](Id|ID)$")
_AMBIGUOUS = 'whose mark could be for thousands or for decimals. Set `data.decimal` to "." or ",".'


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M"


def as_floats(column: pd.Series) -> np.ndarray:
    """A number's values or a category's codes, with NaN for blanks."""
    if is_text(column):
        codes = column.cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes)
    return column.to_numpy(float)


def more_values_than(column: pd.Series, most: int) -> bool:
    """The first rows usually settle it, which spares hashing millions."""
    return column.iloc[:1000].nunique() > most or column.nunique() > most


def ends_with_total(column: pd.Series) -> bool:
    if is_text(column) or is_date(column) or column.empty:
        return False
    last, above = column.iloc[-1], column.iloc[:-1]
    towers = abs(last) > 5 * max(above.max(), -above.min())
    return bool(towers and np.isfinite(last) and np.isclose(last, above.sum(), 1e-4, 0))


def refusal(table: Table, column: pd.Series, rows: np.ndarray, problem: str) -> StudyError:
    """An error that quotes the first of these rows."""
    cell = table.cite(str(column.name), column.index[np.argmax(rows)])
    more = f" (and {rows.sum() - 1:,} more like it)" if rows.sum() > 1 else ""
    return StudyError(f"`{column.name}` has {cell}{more}, {problem}")


def as_number(column: pd.Series, table: Table, *, remedy: str = "") -> pd.Series:
    """Finite floats and blanks."""
    if is_date(column):
        raise StudyError(f"`{column.name}` holds dates, where numbers are needed.")
    if is_text(column):
        column = as_category(column)
        reading = read_numbers(_levels(column), table.decimal)
        codes = column.cat.codes.to_numpy()
        unread = (
            "which is not a number. Correct it, or list it in `data.blanks` if it stands for an "
            f"empty cell.{remedy}"
        )
        for levels, problem in (
            (np.isnan(reading.values) & ~reading.ambiguous, unread),
            (reading.ambiguous, _AMBIGUOUS),
        ):
            if levels.any():
                raise refusal(table, column, np.append(levels, False)[codes], problem)
        column = pd.Series(np.append(reading.values, np.nan)[codes], column.index, name=column.name)
    column = column.astype(float, copy=False)
    if (infinite := np.isinf(column.to_numpy())).any():
        raise refusal(
            table, column, infinite, "and no model can use infinity. Correct it, or leave it empty."
        )
    return column


def has_stray_text(column: pd.Series, table: Table) -> bool:
    """Whether this was read as labels only because some of its numbers could not be read."""
    if not is_text(column):
        return False
    reading = read_numbers(_levels(column), table.decimal)
    if not np.isnan(reading.values).any():
        return False
    numeric = ~np.isnan(reading.values) | reading.ambiguous
    rows = column.value_counts(sort=False).to_numpy()
    return rows[numeric].sum() > rows.sum() / 2 or numeric.sum() > max(len(numeric) / 2, 2)


def as_covariate(column: pd.Series, table: Table) -> pd.Series:
    """Floats or a categorical, but never a date, an id, or numbers that were taken for labels."""
    name, data = column.name, table.data
    if name in data.numeric:
        return as_number(column, table)
    if name not in data.categorical:
        if holds_dates(column):
            raise StudyError(
                f"`{name}` holds dates, which cannot be adjusted for as they are. Turn it into a "
                "number, such as days since a start, and list that in `data.numeric`; or list it "
                "in `data.categorical` to make each date a category."
            )
        if not is_text(column) or has_stray_text(column, table):
            remedy = " If these are labels, list the column in `data.categorical`."
            return _not_an_id(as_number(column, table, remedy=remedy))
        _refuse_units(column, table)
    column = as_category(column)
    levels, rows = len(column.cat.categories), len(column)
    if rows >= 20 and levels > 0.9 * rows:
        raise StudyError(
            f"`{name}` has {levels:,} different labels in {rows:,} rows, like an id, so no two "
            f"rows could be compared. Leave it out, or group its labels.{padding_note(column)}"
        )
    if levels > MOST_LEVELS:
        raise StudyError(
            f"`{name}` has {levels:,} categories, and the limit is {MOST_LEVELS:,}. Group the "
            "rare ones, or make it `data.cluster` if it only marks related rows."
            + padding_note(column)
        )
    return column


def padding_note(column: pd.Series) -> str:
    """A sentence, with a leading space, if leading zeros made this column a category."""
    if not is_text(column):
        return ""
    levels = column.cat.categories
    padded = levels[levels.str.match(r"0\d")] if levels.str.isdigit().all() else []
    if not len(padded):
        return ""
    return (
        f" `{column.name}` has leading zeros, as in `{padded[0]}`, so it was read as codes. If it "
        "is a quantity, list it in `data.numeric`."
    )


def named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _levels(column: pd.Series) -> pa.Array:
    return pa.array(column.cat.categories, pa.large_string())


def holds_dates(column: pd.Series) -> bool:
    if is_text(column):
        levels = column.cat.categories[:1000]
        return sum(bool(_DATE.fullmatch(level)) for level in levels) > len(levels) / 2
    if is_date(column):
        return True
    if not 1900_01_01 <= column.min() <= column.max() <= 2100_12_31:
        return False
    day, month = column.dropna() % 100, column.dropna() // 100 % 100
    return bool((day.isin(range(1, 32)) & month.isin(range(1, 13))).all())


def _refuse_units(column: pd.Series, table: Table) -> None:
    """`12 kg`, `13 kg` and so on are numbers too."""
    levels = column.cat.categories[:1000]
    if sum(bool(_DURATION.fullmatch(level)) for level in levels) > len(levels) / 2:
        raise durations(str(column.name))
    units = [m[m.lastindex or 0] for m in map(_WITH_UNIT.fullmatch, levels) if m]
    if len(units) > max(20, len(levels) / 2) and len(set(units)) <= 3:
        cell = table.cite(str(column.name), column.first_valid_index())
        raise StudyError(
            f"`{column.name}` holds numbers with text attached, such as {cell}. Remove the text, "
            "or list the column in `data.categorical` if these are labels."
        )


def is_an_id(column: pd.Series) -> bool:
    """Measured whole numbers repeat by chance. Those that avoid it were handed out."""
    head = column.iloc[:1000].dropna()
    if len(head) < 20 or (head % 1).any() or not head.is_unique or not column.dropna().is_unique:
        return False
    n = column.count()
    repeats_by_chance = n * (n - 1) / 2 / (column.max() - column.min() + 1)
    return bool(repeats_by_chance > 20 or named_like_an_id(str(column.name)))


def _not_an_id(column: pd.Series) -> pd.Series:
    if is_an_id(column):
        raise StudyError(
            f"`{column.name}` is a different whole number in every row, like an id. Leave it "
            "out, or list it in `data.numeric` if it is a real quantity."
        )
    return column
