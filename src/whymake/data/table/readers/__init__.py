"""What every reader does, and the readers of frames in memory."""

import datetime
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from whymake.data.table.labels import show
from whymake.data.table.numerals import EXACT

Column: TypeAlias = pa.Array | pa.ChunkedArray


class Reader(Protocol):
    names: list[str]
    """The header, repeats and all."""
    decimal: str | None
    """The decimal mark of numbers that are held as text, if the file shows it."""
    layout: str = ""
    """What was assumed in finding the header, for an error that says a column is absent."""

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        """These columns, by position. Each is let go once handed over, to spare memory."""

    def spelt(self, columns: Sequence[int]) -> Iterator[Column]:
        """These columns as text, if the file holds them so."""
        return self.read(columns)

    def notices(self, columns: Sequence[int]) -> list[str]:
        """What was assumed in reading these columns, once they have been read."""
        return []

    def place(self, row: int) -> str:
        """Where the user finds this row, such as `line 12`."""
        return f"row {row + 1:,}"

    def places(self, rows: Sequence[int]) -> list[str]:
        """The same for several rows, which are in order."""
        return list(map(self.place, rows))

    def text(self, row: int, column: int) -> str:
        """One cell as it was typed."""
        cell = next(self.read([column]))[row].as_py()
        return "" if cell is None or cell != cell else str(cell).strip()


class Frame(Reader):
    """The frame is never changed."""

    decimal: str | None = None

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.names = frame, list(map(str, frame.columns))

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        return (from_pandas(self.frame.iloc[:, c]) for c in columns)

    def place(self, row: int) -> str:
        return f"the row with index {self.frame.index[row]}"


class ArrowFrame(Reader):
    """A frame of Polars, or of any library that hands its columns to Arrow."""

    decimal: str | None = None

    def __init__(self, table: pa.Table) -> None:
        self.table, self.names = table, table.column_names

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        return map(self.table.column, columns)

    def place(self, row: int) -> str:
        return f"the row with index {row}"


def from_pandas(column: pd.Series) -> Column:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = pa.array(map(show, column.cat.categories), pa.string())
        return pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) == "string":
        return pa.array(column, pa.large_string())
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        values = column.astype(object).where(column.notna(), None)
        return arrow_column([v.item() if isinstance(v, np.generic) else v for v in values])
    return pa.array(column, from_pandas=True)


def arrow_column(values: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Values of one type keep it, and a mixture becomes text. None is a blank."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {Decimal, bytes, bytearray, memoryview}:
        values = list(map(_plain, values))
        kinds = set(map(type, values)) - {type(None)}
    # A column with any duration is refused once it is used, so its other cells do not matter.
    if any(issubclass(kind, datetime.timedelta) for kind in kinds):
        spans = [v if isinstance(v, datetime.timedelta) else None for v in values]
        return pa.array(spans, pa.duration("us"))
    if kinds in ({int}, {float}, {int, float}, {bool}, {str}, {datetime.date}):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):
            pass
    # Integers too long for a number are ids, which text holds exactly.
    return pa.array([None if v is None else show(v, decimal) for v in values], pa.string())


def _plain(value: Any) -> Any:
    """A decimal as a float, if that can hold it, and bytes as PostgreSQL prints them."""
    if isinstance(value, Decimal):
        return value if value.is_finite() and abs(value) >= EXACT else float(value)
    return f"\\x{value.hex()}" if isinstance(value, bytes | bytearray | memoryview) else value
