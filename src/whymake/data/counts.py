"""Frequency weights: a table whose rows each stand for many identical ones.

It is read as if each row were repeated, so every estimator and check takes it as it would the
expanded table. Where those that run can take counts, a row is repeated only so often that rare
values still look rare, and its count is shared among the copies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from whymake.data.table import Table
from whymake.data.table.readers import Column, Reader
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.settings.data import Data
from whymake.spec.words import count

MOST_EXPANDED = 5_000_000
_ALWAYS_EXPANDED, _ROOM, _COPIES = 100_000, 20_000, 3
"""The total that is always expanded. Past it, about how many rows are made, and the fewest copies
of each."""
_EXACT = 2**53


class Repeated(Reader):
    """Another reader's rows, each as often as it is listed. Errors cite the user's own rows."""

    def __init__(self, source: Reader, rows: np.ndarray, said: Sequence[str]) -> None:
        self.source, self.rows, self.said = source, rows, said
        self.names, self.decimal, self.layout = source.names, source.decimal, source.layout

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        return (column.take(self.rows) for column in self.source.read(columns))

    def spelt(self, columns: Sequence[int]) -> Iterator[Column]:
        return (column.take(self.rows) for column in self.source.spelt(columns))

    def notices(self, columns: Sequence[int]) -> list[str]:
        return [*self.said, *self.source.notices(columns)]

    def place(self, row: int) -> str:
        return self.source.place(int(self.rows[row]))

    def places(self, rows: Sequence[int]) -> list[str]:
        return self.source.places(np.unique(self.rows[list(rows)]).tolist())

    def text(self, row: int, column: int) -> str:
        return self.source.text(int(self.rows[row]), column)


def expanded(table: Table, data: Data, *, partly: bool = False) -> Table:
    """The table with `data.counts` applied. With `partly`, it may be left with `counts`."""
    if not data.counts or isinstance(table.reader, Repeated):
        return table
    counts, said = _read(replace(table, data=data), data.counts)
    total, copies = int(counts.sum()), counts
    if partly and total > _ALWAYS_EXPANDED:
        copies = counts.clip(max=max(_ROOM // len(counts), _COPIES))
    elif total > max(MOST_EXPANDED, len(counts)):
        raise StudyError(
            f"`{data.counts}` counts {total:,} rows. This study needs them one by one, and the "
            f"limit for that is {MOST_EXPANDED:,}. There is no limit for the arms of an experiment "
            "(`confounders: []`) with its default estimators, unless it has extras, weights, "
            "clusters, time, trimming or imputation. Otherwise, draw a sample of the rows."
        )
    rows = np.repeat(np.arange(len(counts)), copies)
    table = replace(table, reader=Repeated(table.reader, rows, said))
    if len(rows) == total:
        return table
    each, spare = np.divmod(counts[rows], copies[rows])
    rank = np.arange(len(rows)) - (copies.cumsum() - copies)[rows]
    return replace(table, counts=1.0 * each + (rank < spare))


def _read(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Whole numbers, and notices of what they mean."""
    # The package `rows` imports this module.
    from whymake.data.rows.kinds import as_number, ends_with_total, refusal

    if name not in table.columns:
        hint = did_you_mean(name, table.columns)
        raise StudyError(f"`data.counts` names `{name}`, which is not a column.{hint}")
    frame, said = table.read([name])
    column = as_number(frame[name], table)
    if (blank := column.isna().to_numpy()).any():
        if table.data.missing != "drop":
            remedy = "so its number of rows is unknown. Write 0, or set `data.missing: drop`."
            raise refusal(table, column, blank, remedy)
        said.append(f"Dropped {count(blank.sum(), 'row')} of the table with no `{name}`.")
    values = column.fillna(0).to_numpy()
    faults = {
        "but a count cannot be negative.": values < 0,
        "but a count must be a whole number. Sampling weights go in `data.weights`.": ~np.isclose(
            values, values.round(), rtol=1e-12, atol=1e-9
        ),
        "which is too large for a count.": values.cumsum() >= _EXACT,
    }
    for problem, rows in faults.items():
        if rows.any():
            raise refusal(table, column, rows, problem)
    if not values.any():
        raise StudyError(f"`{name}` counts no rows at all. Correct `data.counts`.")
    if ends_with_total(column):
        raise refusal(
            table, column, column.index == len(column) - 1, "a total. Remove this last row."
        )
    none = int(np.sum(values == 0) - blank.sum())
    said.append(
        f"By `{name}`, the table's {count(len(values), 'row')} stand for {values.sum():,.0f}."
        + f" {none:,} of them count none." * bool(none)
    )
    return values.round().astype(np.int64), said
