"""The limit on a sheet's size. Its reader sets memory aside for every cell, even an empty one."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import groupby
from operator import itemgetter
from typing import IO
from xml.etree import ElementTree

from whymake.spec.errors import StudyError

MOST_CELLS = 30_000_000

_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<(?:\w+:)?c (?:[^>]* )?r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_ROW, _VALUES, _DIMENSION, _SHEET = 0, range(2, 12), 148, 156
"""Kinds of record in an `.xlsb`."""
_ODS_VALUE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

Place = tuple[int, int]
"""A row and a column, from 1."""


def check_cell_count(sheet: str, rows: int, columns: int, before: int = 0) -> None:
    if before + rows * columns > MOST_CELLS:
        raise StudyError(
            f"The sheet `{sheet}` reaches row {rows:,} and column {_letters(columns)}, and the "
            f"limit is {MOST_CELLS:,} cells. Delete any stray cells beyond the table (Ctrl+End "
            "finds the last), or save it as CSV."
        )


def check_sheet_size(file: IO[bytes], sheet: str) -> None:
    """Stop before too large a sheet of an `.xlsx` or `.xlsb` is loaded. An `.xls` has none."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        for book, find, cells in _KINDS:
            if f"xl/{book}" in archive.namelist():
                link = find(archive.open(f"xl/{book}"), sheet)
                links = ElementTree.fromstring(archive.read(f"xl/_rels/{book}.rels"))
                part = next(each.attrib["Target"] for each in links if each.get("Id") == link)
                part = "xl/" + part.removeprefix("/").removeprefix("xl/")
                _measure(sheet, cells(archive.open(part)))


def check_ods_size(file: IO[bytes]) -> None:
    """Its sheets are all loaded as soon as it is opened, so they count together."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if "content.xml" in archive.namelist():
            before = 0
            for sheet, cells in groupby(_ods_cells(archive.open("content.xml")), itemgetter(0)):
                before += _measure(sheet, (place for _, place in cells), before)


def _measure(sheet: str, filled: Iterable[Place], before: int = 0) -> int:
    rows = columns = 0
    for row, column in filled:
        rows, columns = max(rows, row), max(columns, column)
        check_cell_count(sheet, rows, columns, before)
    return rows * columns


def _xlsx_link(book: IO[bytes], sheet: str) -> str:
    sheets = ElementTree.parse(book).iterfind(".//{*}sheet")
    own = next(each for each in sheets if each.get("name") == sheet)
    return next(value for key, value in own.items() if key.endswith("}id"))


def _xlsx_cells(file: IO[bytes]) -> Iterator[Place]:
    for block in _blocks(file):
        # The range that a sheet declares also counts cells that only have a format.
        if (end := _RANGE.search(block)) and _number(end[1]) * int(end[2]) <= MOST_CELLS:
            return
        if cells := _FILLED.findall(block):
            yield int(cells[-1][1]), max(map(_number, {letters for letters, _ in cells}))


def _xlsb_link(book: IO[bytes], sheet: str) -> str:
    """A sheet's record ends with two texts, each led by its length: its link and its name."""
    for kind, body in _records(book):
        if kind == _SHEET:
            end = 12 + 2 * _integer(body, 8)
            if body[end + 4 :].decode("utf-16-le") == sheet:
                return body[12:end].decode("utf-16-le")
    raise KeyError(sheet)


def _xlsb_cells(file: IO[bytes]) -> Iterator[Place]:
    row = 0
    for kind, body in _records(file):
        if kind == _DIMENSION and 1 < _integer(body, 4, 1) * _integer(body, 12, 1) <= MOST_CELLS:
            return
        if kind == _ROW:
            row = _integer(body, 0, 1)
        elif kind in _VALUES:
            yield row, _integer(body, 0, 1)


def _records(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each starts with its kind and its length, at seven bits to a byte."""

    def number() -> int:
        (byte,) = file.read(1)
        return byte if byte < 128 else byte - 128 + 128 * number()

    with suppress(ValueError):  # At the end of the file.
        while True:
            yield number(), file.read(number())


def _integer(body: bytes, at: int, first: int = 0) -> int:
    return int.from_bytes(body[at : at + 4], "little") + first


def _ods_cells(file: IO[bytes]) -> Iterator[tuple[str, Place]]:
    """The last filled cell of each row. Like rows, and like cells, are written once and counted."""
    sheet, row, table = "", 0, "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    for event, element in ElementTree.iterparse(file, ("start", "end")):
        if event == "start" and element.tag == f"{table}table":
            sheet, row = element.get(f"{table}name", ""), 0
        elif event == "end" and element.tag == f"{table}table-row":
            row += int(element.get(f"{table}number-rows-repeated", 1))
            spans = [int(cell.get(f"{table}number-columns-repeated", 1)) for cell in element]
            filled = [i for i, cell in enumerate(element) if _ODS_VALUE in cell.attrib]
            if filled:
                yield sheet, (row, sum(spans[: filled[-1] + 1]))
            element.clear()


_KINDS = (("workbook.xml", _xlsx_link, _xlsx_cells), ("workbook.bin", _xlsb_link, _xlsb_cells))


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """They overlap, so that every tag is whole in one."""
    block = b""
    while more := file.read(1 << 20):
        yield (block := block[-500:] + more)


def _number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
