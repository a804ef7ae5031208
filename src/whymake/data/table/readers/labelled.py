"""The files of Stata, SPSS and SAS, in which codes may have labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from whymake.data.table.cells import durations
from whymake.data.table.labels import fold, show
from whymake.data.table.readers import Column, Reader, from_pandas
from whymake.data.table.readers.compression import seekable
from whymake.spec.errors import listing
from whymake.spec.settings.data import Data

Labels = dict[Any, str]
"""A column's labels, by code."""


class Labelled(Reader):
    """A column whose values all have labels is a category, unless it is 0/1 or `data.numeric`.

    Values that the file declares as missing are empty cells.
    """

    function: str
    """That of pyreadstat which reads the format."""

    def __init__(self, path: Path, data: Data) -> None:
        self.path, self.decimal, self.data = path, data.decimal, data
        with seekable(path) as file:
            self.labels = self._header(file)
        self.names = list(self.labels)
        self.said: dict[str, str] = {}

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        names = [self.names[c] for c in columns]
        with seekable(self.path) as file:
            frame = self._frame(file, names)
        return (self._decoded(name, frame.pop(name)) for name in names)

    def notices(self, columns: Sequence[int]) -> list[str]:
        return [self.said[self.names[c]] for c in columns if self.names[c] in self.said]

    def place(self, row: int) -> str:
        return f"observation {row + 1:,}"

    def _decoded(self, name: str, column: pd.Series) -> Column:
        if pd.api.types.infer_dtype(column) == "time":  # 25 hours would come as one o'clock.
            raise durations(name)
        labels = {code: text for code, text in self.labels[name].items() if text.strip()}
        if not labels:
            return from_pandas(column)
        blanks = set(self.data.blanks or ())
        blank = [code for code, text in labels.items() if {show(code), text.strip()} & blanks]
        column = column.mask(column.isin([*blank, ""]))
        values = set(column.dropna().unique().tolist())
        used = {code: labels[code] for code in sorted(values & labels.keys())}
        if values <= {0, 1}:
            return from_pandas(column)
        if len(used) == len(values) and name not in self.data.numeric:
            texts = column.map(_distinct(used))
            return pa.array(texts, pa.string(), from_pandas=True).dictionary_encode()
        if used and column.dtype != object and name not in self.data.categorical:
            codes = listing((f"{show(code)} = {text}" for code, text in used.items()), 12)
            self.said[name] = (
                f"In `{name}`, codes with a label were read as quantities: {codes}. If one stands "
                "for an empty cell, list its label in `data.blanks`."
            )
        return from_pandas(column)

    def _header(self, file: IO[bytes]) -> dict[str, Labels]:
        """Every column's name, in order, with its labels."""
        _, found = self._readstat(file, metadataonly=True)
        return {name: found.variable_value_labels.get(name, {}) for name in found.column_names}

    def _frame(self, file: IO[bytes], names: list[str]) -> pd.DataFrame:
        """These columns, as codes."""
        return self._readstat(file, usecols=names, dates_as_pandas_datetime=True)[0]

    def _readstat(self, file: IO[bytes], **options: Any) -> tuple[pd.DataFrame, Any]:
        import pyreadstat

        encoding = None if self.data.encoding == "utf-8" else self.data.encoding
        return getattr(pyreadstat, self.function)(file, encoding=encoding, **options)


class Stata(Labelled):
    """Read by pandas, which unlike ReadStat bears a stray Latin-1 byte in a UTF-8 file's labels."""

    def _header(self, file: IO[bytes]) -> dict[str, Labels]:
        with pd.read_stata(file, iterator=True) as stata:
            names, labels = stata.variable_labels(), stata.value_labels()
            # pandas has no public way to ask which set of labels a column uses.
            sets = [labels.get(name, {}) for name in stata._lbllist]
        return {
            name: {int(code): text for code, text in own.items()}
            for name, own in zip(names, sets, strict=True)
        }

    def _frame(self, file: IO[bytes], names: list[str]) -> pd.DataFrame:
        return pd.read_stata(file, columns=names, convert_categoricals=False)


class Spss(Labelled):
    function = "read_sav"


class Sas(Labelled):
    function = "read_sas7bdat"


class Xport(Labelled):
    function = "read_xport"


def _distinct(labels: Labels) -> Labels:
    """Codes that share a label stay apart."""
    shared = Counter(map(fold, labels.values()))
    return {
        code: text if shared[fold(text)] == 1 else f"{text} ({show(code)})"
        for code, text in labels.items()
    }
