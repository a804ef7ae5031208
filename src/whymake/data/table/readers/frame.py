"""A pandas frame in memory, which is never changed."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from whymake.data.table.labels import show
from whymake.data.table.readers.base import Column, Reader
from whymake.data.table.readers.records import arrow_column


class Frame(Reader):
    decimal: str | None = None

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.names = frame, list(map(str, frame.columns))

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        return (from_pandas(self.frame.iloc[:, c]) for c in columns)

    def place(self, row: int) -> str:
        return f"the row with index {self.frame.index[row]}"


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
