"""Cells that arrive as Python values, from a spreadsheet, a database or a frame."""

import datetime
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from whymake.data.table.labels import show
from whymake.data.table.numerals import EXACT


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
    return pa.array([None if v is None else show(v, decimal) for v in values], pa.string())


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
