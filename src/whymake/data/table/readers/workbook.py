"""Excel and OpenDocument spreadsheets."""

import io
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from whymake.data.table.labels import show
from whymake.data.table.numerals import decimal_mark
from whymake.data.table.readers.base import Column, Reader
from whymake.data.table.readers.header import HEAD, header_row
from whymake.data.table.readers.packing import unpack
from whymake.data.table.readers.records import arrow_column
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.data import Data


class Workbook(Reader):
    def __init__(self, path: Path, data: Data) -> None:
        with unpack(path) as file:
            book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        sheet = _choose(book, data.sheet)
        self.sheet, cells = sheet.name, sheet.to_python(skip_empty_area=False)
        if len(cells) <= (data.header or 1):
            raise StudyError(f"The sheet `{self.sheet}` has no rows below a header.")
        at = data.header - 1 if data.header else header_row(cells)
        self.names = [show(name).strip() for name in cells[at]]
        self.layout = (
            f" The header was read from row {at + 1} of the sheet `{self.sheet}`. If it is "
            "elsewhere, set `data.header` or `data.sheet`."
        )
        typed = (cell for row in cells[at + 1 : HEAD] for cell in row if isinstance(cell, str))
        self.decimal = data.decimal or decimal_mark(typed)
        self.rows: list[tuple[int, Sequence[Any]]] = [
            (number, row)
            for number, row in enumerate(cells[at + 1 :], at + 2)
            if any(not isinstance(cell, str) or cell.strip() for cell in row)
        ]

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        for c in columns:
            cells = [None if row[c] == "" else row[c] for _, row in self.rows]
            yield arrow_column(cells, self.decimal)

    def place(self, row: int) -> str:
        return f"row {self.rows[row][0]:,} of the sheet `{self.sheet}`"


def _choose(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    load = cache(partial(book.get_sheet_by_name, load_merged_cells=False))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        shown = (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
        # One column, or one row, is a note and no table.
        filled = [name for name in shown if min(load(name).height, load(name).width) > 1]
        if len(filled) > 1:
            raise StudyError(
                f"The workbook has the sheets {listing(filled)}. Name one in `data.sheet`."
            )
        return load((filled or names)[0])
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if name := known.get(wanted.strip().casefold()):
        return load(name)
    raise StudyError(
        f"`data.sheet` is `{wanted}`, but the sheets are {listing(names)}."
        + did_you_mean(wanted, names)
    )
