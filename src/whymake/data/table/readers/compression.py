"""Opening a file that may be compressed, within limits that spare the machine."""

import io
import lzma
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from whymake.data.source.files import COMPRESSIONS
from whymake.spec.errors import StudyError, listing

LONGEST_LINE = 1 << 22
MOST_ROWS = 100_000_000
MOST_UNPACKED = 2 * 10**9
"""Bytes of a compressed file whose library needs all of it at once."""


def unpack(path: Path) -> IO[bytes]:
    if path.suffix == ".xz":
        return cast(IO[bytes], lzma.open(path))
    if path.suffix != ".zip":
        return pa.input_stream(path)
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not Path(name).name.startswith(".")
        ]
        if len(names) != 1:
            found = listing(names) or "nothing"
            raise StudyError(f"The archive holds {found}. Unpack it, and name one table.")
        return archive.open(names[0])


def seekable(path: Path) -> IO[bytes]:
    if path.suffix not in COMPRESSIONS:
        return path.open("rb")
    return in_memory(path, MOST_UNPACKED, "Unpack it first.")


def in_memory(path: Path, most: int, remedy: str) -> io.BytesIO:
    whole = io.BytesIO()
    with unpack(path) as file:
        while whole.write(file.read(1 << 20)):
            if whole.tell() > most:
                raise StudyError(f"The file holds over {most / 1e6:,.0f} MB, the limit. {remedy}")
    whole.seek(0)
    return whole


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(unpack(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def lines_of(file: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise _too_long(number)
        yield line


def count_lines(path: Path, encoding: str, kept: int = 0) -> tuple[int, list[str]]:
    """The number of lines, by a quick pass that keeps to the limits, and the last few."""
    lines, before, last = 1, "", ""
    with open_text(path, encoding) as file:
        while block := file.read(LONGEST_LINE):
            before, last, breaks = last, block, block.count("\n")
            if not breaks and len(block) == LONGEST_LINE:
                raise _too_long(lines)
            refuse_length(lines := lines + breaks, "lines")
    tail = (before + last).rstrip("\n")
    return lines - (len(before + last) - len(tail)), tail.rsplit("\n", kept)[1:]


def refuse_length(rows: int, unit: str = "rows") -> None:
    if rows > MOST_ROWS:
        raise StudyError(
            f"The table has over {MOST_ROWS:,} {unit}, the limit. Take a sample of it."
        )


def _too_long(line: int) -> StudyError:
    return StudyError(
        f"Line {line:,} is longer than the limit of {LONGEST_LINE >> 20} MB. Check that the file "
        "is a table with one row to a line, or set `data.format`."
    )
