"""CSV and its kin. Python's reader works out the layout, and Arrow's reads the cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from whymake.data.table.cells import blank_numbers
from whymake.data.table.numerals import EXACT, decimal_mark, looks_numeric
from whymake.data.table.readers import Column, Reader
from whymake.data.table.readers.compression import (
    LONGEST_LINE,
    count_lines,
    lines_of,
    open_text,
    unpack,
)
from whymake.data.table.readers.header import HEAD, footnotes, header_row, passed_over
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data
from whymake.spec.words import count

MOST_COLUMNS = 100_000
csv.field_size_limit(max(LONGEST_LINE, csv.field_size_limit()))
GUESSES = 3
"""Attempts to read numbers as such, before every column is read as text."""

_DELIMITERS = "\t;|,"

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


class Delimited(Reader):
    def __init__(self, path: Path, data: Data) -> None:
        self.path, self.encoding, self.blanks = path, data.encoding, blank_numbers(data.blanks)
        self.coded = data.coded
        start = (data.header or 1) - 1
        with open_text(path, self.encoding) as file:
            lines = _head(islice(lines_of(file), start + HEAD))
        if not "".join(lines[start:]).strip():
            raise StudyError(f"The table is empty{' from `data.header` on' if start else ''}.")
        self.delimiter = data.delimiter or _delimiter(lines[start:])
        records = list(self._records(iter(lines[start:]), start))
        at = 0 if data.header else header_row([cells for _, cells in records])
        line, header = records[at]
        self.skip = line + sum(cell.count("\n") for cell in header)
        self.layout = (
            f" The header was read from line {line}. If it was misread, set `data.header` or "
            "`data.delimiter`."
        )
        self.head = [cells for _, cells in records[at + 1 :] if not _empty(cells)]
        if not self.head and len(lines) < HEAD:
            raise StudyError("The table has a header and no rows.")
        self.names = [name.strip() for name in header]
        # A separator may end each row but not the header, or the other way round.
        width = Counter(map(len, self.head or [header])).most_common(1)[0][0]
        if _empty(header[width:]) and all(_empty(cells[len(header) :]) for cells in self.head):
            self.names = (self.names + [""] * width)[:width]
        self.decimal = data.decimal or decimal_mark(chain.from_iterable(self.head))
        if self.decimal is None and self.delimiter == ",":
            columns = zip_longest(*self.head, fillvalue="")
            self.decimal = None if any(map(_points_may_group, columns)) else "."

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        return self._rows(columns, {c: self._kind(c) for c in columns})

    def spelt(self, columns: Sequence[int]) -> Iterator[Column]:
        return self._rows(columns, dict.fromkeys(columns, pa.string()))

    def notices(self, columns: Sequence[int]) -> list[str]:
        return passed_over(self._notes)

    def place(self, row: int) -> str:
        return self.places([row])[0]

    def places(self, rows: Sequence[int]) -> list[str]:
        lines = islice((line for line, cells in self._body() if not _empty(cells)), rows[-1] + 1)
        return [f"line {line:,}" for row, line in enumerate(lines) if row in rows]

    def text(self, row: int, column: int) -> str:
        return self._record(row)[1][column].strip()

    def _rows(self, columns: Sequence[int], kinds: dict[int, pa.DataType]) -> Iterator[Column]:
        lines, _ = self._line_count
        found = self._typed(kinds)
        blank = reduce(np.logical_and, map(_blank, found))
        # More lines than rows means empty lines, line breaks in cells, or a stray quote.
        gaps = blank.any() or lines > self.skip + len(blank)
        for c in columns:
            column = found.pop(0)
            if _inexact(column):
                (column,) = self._parse({c: pa.string()})
            column = column.filter(self._filled) if gaps else column
            yield column[: len(column) - len(self._notes)]

    def _typed(self, kinds: dict[int, pa.DataType]) -> list[Column]:
        """A column that belies its guess is read again as text, and all are if several do."""
        for _ in range(GUESSES):
            try:
                return self._parse(kinds)
            except pa.ArrowInvalid as error:
                culprit = re.match(r"In CSV column #(\d+).* to double", str(error))
                if not culprit:
                    break
                kinds[int(culprit[1])] = pa.string()
        try:
            return self._parse(dict.fromkeys(kinds, pa.string()))
        except pa.ArrowInvalid:
            _ = self._filled  # Names the line at fault, if it can.
            raise

    def _kind(self, column: int) -> pa.DataType:
        """A guess, which only saves time: text is read into numbers later if it can be."""
        cells = [cells[column].strip() for cells in self.head if column < len(cells)]
        cells = [cell for cell in cells if cell not in self.blanks]
        # Codes may yet show a leading zero, which a number would lose.
        digits = all(cell.isdigit() and len(cell) > 1 for cell in cells)
        coded = digits or self.names[column] in self.coded
        mark = re.escape(self.decimal or ".")
        plain = re.compile(rf"-?(?!0\d)(\d+({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?", re.ASCII)
        numeric = self.decimal and all(map(plain.fullmatch, cells))
        return pa.float64() if numeric and not coded else pa.string()

    def _parse(self, kinds: dict[int, pa.DataType]) -> list[Column]:
        def unless_empty(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.strip(f'{self.delimiter}" \t') else "skip"

        with unpack(self.path) as file:
            batches = pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=LONGEST_LINE,
                    skip_rows=self.skip,
                    column_names=[str(c) for c in range(len(self.names))],
                    encoding=self.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=unless_empty,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types={str(c): kind for c, kind in kinds.items()},
                    include_columns=[str(c) for c in kinds],
                    null_values=list(self.blanks),
                    decimal_point=self.decimal or ".",
                ),
            )
            return batches.read_all().columns

    @cached_property
    def _line_count(self) -> tuple[int, list[str]]:
        return count_lines(self.path, self.encoding, HEAD)

    @cached_property
    def _notes(self) -> list[list[str]]:
        """Footnotes, which a spreadsheet saves with as many cells as any other row."""
        lines, tail = self._line_count
        rows = [next(csv.reader([line], delimiter=self.delimiter)) for line in tail]
        rows = rows[max(len(rows) - (lines - self.skip), 0) :]
        filled = [cells for cells in rows if not _empty(cells)]
        notes = filled[len(filled) - footnotes(rows, sum(map(bool, self.names))) :]
        return notes if all(len(cells) == len(self.names) for cells in notes) else []

    @cached_property
    def _filled(self) -> np.ndarray:
        """Which of Arrow's rows have anything in them, by a slow and strict pass."""
        filled = bytearray()
        for line, cells in self._body():
            if len(cells) == len(self.names):
                filled.append(not _empty(cells))
            elif not _empty(cells):
                raise StudyError(
                    f"Line {line:,} has {count(len(cells), 'cell')}, but the header on line "
                    f"{self.skip} has {len(self.names)}. Mend or remove that line, or set "
                    "`data.header` or `data.delimiter` if the table was misread."
                )
        return np.frombuffer(filled, bool)

    def _record(self, row: int) -> Record:
        return next(islice((r for r in self._body() if not _empty(r[1])), row, None))

    def _body(self) -> Iterator[Record]:
        with open_text(self.path, self.encoding) as file:
            lines = islice(lines_of(file), self.skip, None)
            yield from self._records(lines, self.skip, strict=True)

    def _records(self, lines: Iterator[str], above: int, strict: bool = False) -> Iterator[Record]:
        reader, line = csv.reader(lines, delimiter=self.delimiter, strict=strict), above + 1
        try:
            for cells in reader:
                yield line, cells
                line = above + reader.line_num + 1
        except csv.Error:
            raise StudyError(
                f"A quotation mark on line {line:,} is out of place or never closed. Mend it."
            ) from None


def _head(lines: Iterator[str]) -> list[str]:
    """The lines that show the layout: fewer if they are very long."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        if max(map(line.count, _DELIMITERS)) >= MOST_COLUMNS:
            raise StudyError(
                f"Line {len(head)} has more cells than the limit of {MOST_COLUMNS:,}. Check that "
                "the file is a table with one row to a line."
            )
        if (size := size + len(line)) > 2 * LONGEST_LINE:
            break
    return head


def _delimiter(lines: Sequence[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreement(delimiter: str) -> int:
        try:
            rows = list(csv.reader(lines, delimiter=delimiter))
        except csv.Error:
            return 0
        # The header has to agree too, or decimal commas would pass for separators.
        headed = {len(row) for row in rows if not any(map(looks_numeric, row))}
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max((n + (width in headed) for width, n in widths.items()), default=0)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _points_may_group(cells: Sequence[str]) -> bool:
    """A program that writes `950` would write `1.2`, so `1.200` beside it may be thousands."""
    shapes = (r"-?[1-9]\d{0,2}", r"-?[1-9]\d{0,2}\.\d\d0")
    return all(any(re.fullmatch(shape, cell.strip(" €")) for cell in cells) for shape in shapes)


def _empty(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def _blank(column: Column) -> np.ndarray:
    text = pa.types.is_string(column.type)
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "") if text else column.is_null())


def _inexact(column: Column) -> bool:
    """Long ids would run together as floats."""
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= EXACT
