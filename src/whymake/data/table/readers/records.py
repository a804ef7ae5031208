"""Cells that arrive as Python values, from a spreadsheet, a database or a frame."""

import datetime
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from whymake.data.table.numerals import EXACT, looks_numeric

HEAD = 200
"""Rows that are searched for the header."""


def header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Where the column names are: titles and notes above them have fewer words."""
    filled = [[cell for cell in row if str(cell).strip()] for row in rows[:HEAD]]
    words = [sum(isinstance(c, str) and not looks_numeric(c) for c in row) for row in filled]
    # Commas in a title can split it into more cells than the table has.
    widths = Counter(len(row) for row, cells in zip(rows, filled, strict=False) if cells[1:])
    width = max(widths, key=widths.__getitem__, default=1)
    words = [n if len(cells) <= width + 1 else 0 for n, cells in zip(words, filled, strict=True)]
    best = words.index(max(words))
    # A line as wordy as the header is still a title, if a gap parts it from the next.
    below = next((i for i in range(best + 1, len(filled) - 1) if filled[i]), best)
    if below > best + 1 and words[below + 1] < words[below] == words[best]:
        return below
    # A header may have numbers, such as years, where the rows below have words.
    full = max(map(len, filled[best:]))
    return next((i for i in range(best) if words[i] > 1 and len(filled[i]) == full), best)


def as_text(value: Any, decimal: str | None = None) -> str:
    """A cell as a spreadsheet would show it."""
    if isinstance(value, float):
        return str(value).removesuffix(".0").replace(".", decimal or ".")
    return str(value).removesuffix(" 00:00:00")


def arrow_column(values: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Values of one type keep it, and a mixture becomes text. None is a blank."""
    kinds = set(map(type, values)) - {type(None)}
    if Decimal in kinds and kinds <= {int, float, Decimal}:
        floats = [None if v is None else float(v) for v in values]
        if not any(abs(v) >= EXACT for v in floats if v):
            return pa.array(floats, pa.float64())
    if kinds in ({int}, {float}, {int, float}, {bool}, {str}, {datetime.date}):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):
            pass
    # Integers too long for a number are ids, which text holds exactly.
    return pa.array([None if v is None else as_text(v, decimal) for v in values], pa.string())


def arrow_table(names: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]]) -> pa.Table:
    """A table from batches of rows, of which only one is held as Python values at a time."""
    pieces: list[list[pa.Array]] = [[] for _ in names]
    for batch in batches:
        for piece, values in zip(pieces, zip(*batch, strict=True), strict=True):
            piece.append(arrow_column(values))
    columns = []
    for piece in pieces:
        kinds = {chunk.type for chunk in piece if chunk.null_count < len(chunk)}
        mixed = pa.float64() if kinds == {pa.int64(), pa.float64()} else pa.string()
        kind = kinds.pop() if len(kinds) == 1 else mixed
        columns.append(pa.chunked_array([chunk.cast(kind, safe=False) for chunk in piece], kind))
    return pa.table(columns, names=list(names))
