"""Excel and OpenDocument spreadsheets."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from whymake.data.table.labels import show
from whymake.data.table.numerals import decimal_mark
from whymake.data.table.readers import Column, Reader, arrow_column
from whymake.data.table.readers.compression import seekable
from whymake.data.table.readers.extent import check_cell_count, check_ods_size, check_sheet_size
from whymake.data.table.readers.header import HEAD, footnotes, header_row, passed_over
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.data import Data

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column, from 0, of a merged range's first and last cells."""


class Workbook(Reader):
    def __init__(self, path: Path, data: Data) -> None:
        self.sheet, cells, merges = _load(path, data.sheet)
        if len(cells) <= (data.header or 1):
            raise StudyError(f"The sheet `{self.sheet}` has no rows below a header.")
        _fill_down(cells, merges)
        at = data.header - 1 if data.header else header_row(cells)
        self.names = [show(name).strip() for name in cells[at]]
        self.layout = (
            f" The header was read from row {at + 1} of the sheet `{self.sheet}`. If it is "
            "elsewhere, set `data.header` or `data.sheet`."
        )
        typed = (cell for row in cells[at + 1 : HEAD] for cell in row if isinstance(cell, str))
        self.decimal = data.decimal or decimal_mark(typed)
        rows = [(n, row) for n, row in enumerate(cells[at + 1 :], at + 2) if _is_filled(row)]
        last = rows[-1][0] if rows else 0
        tail = cells[max(at + 1, last - HEAD) : last]
        end = len(rows) - footnotes(tail, sum(map(bool, self.names)))
        self.rows, self.notes = rows[:end], [row for _, row in rows[end:]]
        self.merged = _fill_across(dict(self.rows), merges)

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        for c in columns:
            cells = [None if row[c] == "" else row[c] for _, row in self.rows]
            yield arrow_column(cells, self.decimal)

    def notices(self, columns: Sequence[int]) -> list[str]:
        merged = listing(self.names[c] for c in columns if c in self.merged)
        said = f"In {merged}, the value of a merged cell was read for each cell that it covers."
        return [said] * bool(merged) + passed_over(self.notes)

    def place(self, row: int) -> str:
        return f"row {self.rows[row][0]:,} of the sheet `{self.sheet}`"


def _is_filled(row: Sequence[Any]) -> bool:
    return row.count("") < len(row) and any(str(cell).strip() for cell in row)


def _fill_down(cells: list[list[Any]], merges: Sequence[Merge]) -> None:
    for (top, left), (bottom, _) in merges:
        for row in cells[top + 1 : bottom + 1] if left < len(cells[0]) else ():
            row[left] = cells[top][left]


def _fill_across(rows: dict[int, list[Any]], merges: Sequence[Merge]) -> set[int]:
    """Gives the columns in which these rows have merged cells.

    A merged cell that is all of its row is a heading, and no value of the columns beneath it.
    """
    merged: set[int] = set()
    for (top, left), (bottom, right) in merges:
        for row in filter(None, map(rows.get, range(top + 1, bottom + 2))):
            if left < len(row) and _is_filled(row[:left] + row[right + 1 :]):
                row[left : right + 1] = [row[left]] * len(row[left : right + 1])
                merged.update(range(left, right + 1))
    return merged


def _load(path: Path, wanted: str | None) -> tuple[str, list[list[Any]], list[Merge]]:
    """A sheet's name, its cells from A1 on, and its merged ranges."""
    with seekable(path) as file:
        check_ods_size(file)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)

        @lru_cache(2)  # Many sheets, each within the limit, would not fit together.
        def load(name: str) -> CalamineSheet:
            check_sheet_size(file, name)
            try:
                return book.get_sheet_by_name(name, load_merged_cells=True)
            except MergedCellsNotSupported:
                return book.get_sheet_by_name(name, load_merged_cells=False)

        sheet = _choose(book, wanted, load)
    check_cell_count(sheet.name, *(place + 1 for place in sheet.end or (0, 0)))
    try:
        merges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        merges = []
    return sheet.name, sheet.to_python(skip_empty_area=False), merges


def _choose(
    book: CalamineWorkbook, wanted: str | None, load: Callable[[str], CalamineSheet]
) -> CalamineSheet:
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
