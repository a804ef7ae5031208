"""Limits on the size of a model, in which each level is a column unless it is absorbed."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from whymake.spec.errors import NotApplicable, StudyError, listing

MOST_COLUMNS = 6_000
MOST_CELLS = 250_000_000
MOST_IMPUTED = 1_000_000_000
NARROW = 200
"""A model of no more columns than this is allowed any number of rows."""
_MANY_LEVELS, _MOST_INDICATORS = 100, 500


def excess(columns: float, rows: int) -> str | None:
    """The limit that a model of this size would pass, if any."""
    most = min(MOST_COLUMNS, max(MOST_CELLS // rows, NARROW))
    return f"on {rows:,} rows the limit is {most:,}" if columns > most else None


def width(column: pd.Series) -> int:
    return _columns(column.dtype)


def _columns(kind: Any) -> int:
    return len(kind.categories) - 1 if isinstance(kind, pd.CategoricalDtype) else 1


def _widths(kinds: Mapping[Any, Any] | pd.Series) -> pd.Series:
    return pd.Series({name: _columns(kind) for name, kind in kinds.items()}, dtype=int)


def crowded(kinds: Mapping[Any, Any] | pd.Series) -> list[str]:
    """The categories to absorb, given the columns' types: the large ones, if they add up."""
    widths = _widths(kinds)
    large = widths[widths >= _MANY_LEVELS]
    return list(large.index) if large.sum() > _MOST_INDICATORS else []


def refuse_copies(covariates: Iterable[pd.Series], imputations: int) -> None:
    """Each imputation holds its own copy of every column that it fills."""
    cells = sum(len(column) for column in covariates if column.hasnans)
    if cells * imputations > MOST_IMPUTED:
        raise StudyError(
            f"{imputations} imputations of {cells:,} cells pass the limit of {MOST_IMPUTED:,} in "
            "all. Lower `data.imputations`, or use a sample of the rows."
        )


def refuse_width(columns: Mapping[str, pd.Series], rows: int, spared: Collection[str] = ()) -> None:
    kinds = {name: column.dtype for name, column in columns.items() if name not in spared}
    if message := _too_wide(_widths(kinds), rows):
        raise StudyError(message)


def require_room(x: pd.DataFrame) -> None:
    """For a model that cannot absorb any of these covariates."""
    kinds = x.dtypes
    if crowded(kinds) and (message := _too_wide(_widths(kinds), len(x))):
        raise NotApplicable(f"This model needs a column for every level. {message}")


def _too_wide(widths: pd.Series, rows: int) -> str | None:
    if not (limit := excess(widths.sum(), rows)):
        return None
    wide = widths[widths > 1].sort_values(ascending=False, kind="stable")
    most = listing(wide.index[wide >= wide.max() / 10])
    remedy = (
        f"Each level is a column, and most come from {most}: group rare levels, leave some "
        "out, or make one `data.cluster` if it only marks related rows."
        if wide.sum() > widths.sum() / 2
        else "Leave some out, or use a sample of the rows."
    )
    return f"The variables make {widths.sum():,} columns, and {limit}. {remedy}"
