"""The limit on a sheet's size. Its reader sets memory aside for every cell, even an empty one."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import IO
from xml.etree import ElementTree

from whymake.spec.errors import StudyError

MOST_CELLS = 30_000_000

_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<(?:\w+:)?c (?:[^>]* )?r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def refuse_sprawl(sheet: str, rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise StudyError(
            f"The sheet `{sheet}` reaches row {rows:,} and column {_letters(columns)}, and the "
            f"limit is {MOST_CELLS:,} cells. Delete any stray cells beyond the table (Ctrl+End "
            "finds the last), or save it as CSV."
        )


def vet_xlsx(file: IO[bytes], sheet: str) -> None:
    """Stop before a sheet that is too large is loaded. Other kinds of workbook are passed."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if (part := _part(archive, sheet)) is None:
            return
        rows = columns = 0
        for block in _blocks(archive.open(part)):
            # The range that a sheet declares also counts cells that only have a format.
            if (end := _RANGE.search(block)) and _number(end[1]) * int(end[2]) <= MOST_CELLS:
                return
            if cells := _FILLED.findall(block):
                rows = max(rows, int(cells[-1][1]))
                columns = max(columns, *map(_number, {letters for letters, _ in cells}))
                refuse_sprawl(sheet, rows, columns)


def _part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The file in the archive that holds this sheet."""
    if "xl/workbook.xml" not in archive.namelist():
        return None
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    own = next(each for each in sheets if each.get("name") == sheet)
    target = next(targets[value] for key, value in own.items() if key.endswith("}id"))
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """They overlap, so that every tag is whole in one."""
    block = b""
    while more := file.read(1 << 20):
        yield (block := block[-500:] + more)


def _number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
