"""Limits on the size of a model, in which each level of a category is a column."""

from collections.abc import Iterable, Mapping

import pandas as pd

from whymake.data.rows.kinds import is_text
from whymake.spec.errors import StudyError, listing

MOST_COLUMNS = 6_000
MOST_CELLS = 250_000_000
MOST_IMPUTED = 1_000_000_000
NARROW = 200
"""A model of no more columns than this is allowed any number of rows."""


def excess(columns: float, rows: int) -> str | None:
    """The limit that a model of this size would pass, if any."""
    most = min(MOST_COLUMNS, max(MOST_CELLS // rows, NARROW))
    return f"on {rows:,} rows the limit is {most:,}" if columns > most else None


def width(column: pd.Series) -> int:
    return len(column.cat.categories) - 1 if is_text(column) else 1


def refuse_copies(covariates: Iterable[pd.Series], imputations: int) -> None:
    """Each imputation holds its own copy of every column that it fills."""
    cells = sum(len(column) for column in covariates if column.hasnans)
    if cells * imputations > MOST_IMPUTED:
        raise StudyError(
            f"{imputations} imputations of {cells:,} cells pass the limit of {MOST_IMPUTED:,} in "
            "all. Lower `data.imputations`, or use a sample of the rows."
        )


def refuse_width(columns: Mapping[str, pd.Series], rows: int) -> None:
    widths = pd.Series({name: width(column) for name, column in columns.items()}, dtype=int)
    if not (limit := excess(widths.sum(), rows)):
        return
    wide = widths[widths > 1].sort_values(ascending=False, kind="stable")
    most = listing(wide.index[wide >= wide.max() / 10])
    remedy = (
        f"Each level is a column, and most come from {most}: group rare levels, leave some "
        "out, or make one `data.cluster` if it only marks related rows."
        if wide.sum() > widths.sum() / 2
        else "Leave some out, or use a sample of the rows."
    )
    raise StudyError(f"The variables make {widths.sum():,} columns, and {limit}. {remedy}")
