"""The columns, used by the study or not, that may tell which rows belong together."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from whymake.data.counts import Repeated
from whymake.data.rows.kinds import holds_dates, is_text, named_like_an_id
from whymake.data.series import FEWEST_BLOCKS, number_periods
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

FEWEST_UNITS = 6
_CELLS, _FEWEST_COLUMNS, _MOST_COLUMNS = 10_000_000, 8, 1000
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(date|day|week|month|quarter|year|time|timestamp|datetime|period|hour|minute)"
    r"[\W_]?(no|number|index|id)?$"
)

Kind = Literal["label", "number", "index", "time", "date"]
"""An `index` numbers the rows. A `time` is an axis along which rows were recorded, whereas a
`date` could be that of an event, which the treatment may move."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind
    codes: np.ndarray
    """Each row's value, numbered in order. A blank is −1."""


@dataclass(frozen=True, eq=False)
class Layout:
    columns: Sequence[Column] = field(default_factory=tuple)
    unread: int = 0
    """Columns that a large table had no room for, or that could not be read."""
    counted: bool = False
    """Rows were repeated by `data.counts`, so their copies and their order mean nothing."""

    @classmethod
    def read(cls, table: Table, data: Data, used: pd.DataFrame, but: Sequence[str] = ()) -> Self:
        """Those that repeat, or put the rows in order. `used` is the study's own frame."""
        names = sorted(
            (name for name in table.columns if name not in (data.weights, data.counts, *but)),
            key=lambda name: (
                not (named_like_an_id(name) or _TIME_NAME.search(name)),
                name in used,
            ),
        )
        room = int(np.clip(_CELLS // (used.index[-1] + 1), _FEWEST_COLUMNS, _MOST_COLUMNS))
        found = [_column(each) for each in readable(replace(table, data=data), names[:room])]
        kept = [each for each in found if each]
        if isinstance(table.reader, Repeated):  # What only names a counted row is no unit.
            kept = [each for each in kept if each.codes.max() < table.reader.rows[-1] / 2]
        return cls(kept, len(names) - len(found), bool(data.counts))

    def at(self, rows: np.ndarray) -> Mapping[str, Column]:
        """For these positions in the table."""
        return {each.name: replace(each, codes=each.codes[rows]) for each in self.columns}


def is_sorted(values: np.ndarray) -> bool:
    """Whether nearly every change goes the same way, as in a table sorted by this within groups."""
    steps = np.sign(np.diff(values))
    steps = steps[np.abs(steps) > 0]
    return bool(len(steps) and abs(steps.mean()) > 0.75)


def in_runs(codes: np.ndarray) -> bool:
    """Whether values repeat, and each one's rows stand together."""
    runs = np.count_nonzero(np.diff(codes)) + 1
    return bool(1 < runs <= len(codes) / 2 and runs == np.count_nonzero(np.bincount(codes + 1)))


def readable(table: Table, names: Sequence[str]) -> Iterator[pd.Series]:
    """A column that the study does not need must never stop it."""
    try:
        frame = table.load(names)
    except StudyError:
        if half := len(names) // 2:
            yield from readable(table, names[:half])
            yield from readable(table, names[half:])
        return
    yield from (column for _, column in frame.items())


def _column(values: pd.Series) -> Column | None:
    name = str(values.name)
    timed = holds_dates(values) or _TIME_NAME.search(name)
    if timed and (column := _time(values)):
        return column
    measured = values.dtype.kind in "fi" and values.iloc[:20_000].is_unique and not _counts(values)
    if measured and not named_like_an_id(name) and not is_sorted(values.to_numpy(float)):
        return None
    codes = pd.factorize(values, sort=not is_text(values))[0].astype(np.int32)
    levels, filled = codes.max() + 1, np.count_nonzero(codes >= 0)
    if is_text(values):
        repeats = FEWEST_UNITS <= levels < filled
        return Column(name, "label", codes) if repeats or in_runs(codes) else None
    if levels == len(codes) and _counts(values):
        return Column(name, "index", codes)
    if FEWEST_UNITS <= levels < filled or is_sorted(codes):
        return Column(name, "number", codes)
    return None


def _counts(values: pd.Series) -> bool:
    return values.dtype.kind == "i" and values.max() - values.min() < 2 * len(values)


def _time(values: pd.Series) -> Column | None:
    filled = values.notna().to_numpy()
    if filled.mean() < 0.9:
        return None
    try:
        period = number_periods(values[filled])
    except StudyError:
        return None
    codes = np.full(len(values), -1, np.int32)
    codes[filled] = np.unique(period, return_inverse=True)[1]
    # Kolmogorov's distance from rows that are spread evenly over time.
    uneven = np.abs((np.sort(period) + 0.5) / (period.max() + 1) - np.linspace(0, 1, len(period)))
    if is_sorted(codes) or (uneven.max() < 0.15 and codes.max() >= FEWEST_BLOCKS):
        return Column(str(values.name), "time", codes)
    return Column(str(values.name), "date", codes) if holds_dates(values) else None
