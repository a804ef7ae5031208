"""Stata's .dta files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from whymake.data.table.readers.base import Column, Reader
from whymake.data.table.readers.frame import from_pandas
from whymake.data.table.readers.packing import unpack
from whymake.spec.settings.data import Data


class Stata(Reader):
    """A column whose values all have labels is a category, unless it is 0/1 or `data.numeric`."""

    def __init__(self, path: Path, data: Data) -> None:
        self.path, self.decimal, self.numeric = path, data.decimal, data.numeric
        with unpack(path) as file, pd.read_stata(file, iterator=True) as stata:
            self.names = list(stata.variable_labels())
            labels = stata.value_labels()
            # pandas has no public way to ask which set of labels a column uses.
            self.labels = [labels.get(name, {}) for name in stata._lbllist]

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        with unpack(self.path) as file:
            names = [self.names[c] for c in columns]
            frame = pd.read_stata(file, columns=names, convert_categoricals=False)
        return (self._labelled(frame[self.names[c]], self.labels[c]) for c in columns)

    def place(self, row: int) -> str:
        return f"observation {row + 1:,}"

    def _labelled(self, column: pd.Series, labels: dict[int, str]) -> Column:
        if labels and column.name not in self.numeric:
            values = set(column.dropna().unique())
            if values <= labels.keys() and not values <= {0, 1}:
                return pa.array(column.map(labels), from_pandas=True).dictionary_encode()
        return from_pandas(column)
