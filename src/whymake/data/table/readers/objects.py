"""JSON and JSON Lines. A cell keeps the type that it was written in."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from whymake.data.table.readers import Column, Reader, arrow_column, from_pandas
from whymake.data.table.readers.compression import count_lines, in_memory, lines_of, open_text
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

MOST_BYTES = 100_000_000
"""A JSON file is parsed whole, into objects that take many times its size."""


class Json(Reader):
    layout = " A JSON table is a list of rows, or an object of columns, with nothing around it."

    def __init__(self, path: Path, data: Data) -> None:
        content = in_memory(path, MOST_BYTES, "Save it as JSON Lines, CSV or Parquet.").getvalue()
        try:
            values = _DECODER.decode(content.decode(data.encoding).removeprefix("\ufeff"))
        except json.JSONDecodeError as error:
            raise _invalid(
                error, error.lineno, "one row to a line, set `data.format: jsonl`"
            ) from None
        try:
            self.frame = pd.DataFrame(values, dtype=object)
        except (ValueError, TypeError, AttributeError):
            raise StudyError(f"`{data.source}` does not hold a table.{self.layout}") from None
        self.names, self.decimal = [str(name).strip() for name in self.frame], data.decimal

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        for c in columns:
            _refuse_nested(self.names[c], self.frame.iloc[:, c])
            yield from_pandas(self.frame.iloc[:, c])


class JsonLines(Reader):
    def __init__(self, path: Path, data: Data) -> None:
        self.path, self.encoding, self.decimal = path, data.encoding, data.decimal
        count_lines(path, data.encoding)
        self.keys = list({key: None for _, row in self._rows() for key in row})
        self.names = [key.strip() for key in self.keys]

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        cells: dict[str, list[Any]] = {self.keys[c]: [] for c in columns}
        for _, row in self._rows():
            for key, values in cells.items():
                values.append(row.get(key))
        for key in list(cells):
            _refuse_nested(key, cells[key])
            yield arrow_column(cells.pop(key), self.decimal)

    def place(self, row: int) -> str:
        return f"line {next(islice(self._rows(), row, None))[0]:,}"

    def _rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text(self.path, self.encoding) as file:
            for number, line in enumerate(lines_of(file), 1):
                try:
                    row = _DECODER.decode(line) if line.strip() else {}
                except json.JSONDecodeError as error:
                    raise _invalid(error, number, "one list, set `data.format: json`") from None
                if not isinstance(row, dict):
                    raise StudyError(f"Line {number:,} is not an object. Write one row to a line.")
                if row:
                    yield number, row


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise StudyError(f"An object in the table has the key `{twice}` twice. Rename one.")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _invalid(error: json.JSONDecodeError, line: int, otherwise: str) -> StudyError:
    return StudyError(
        f"Line {line:,} is not valid JSON ({error.msg}). Mend it, or if the file holds {otherwise}."
    )


def _refuse_nested(name: str, cells: Sequence[Any]) -> None:
    if {list, dict} & set(map(type, cells)):
        raise StudyError(f"`{name}` holds lists or objects. Give each value a column of its own.")
