"""Cells that arrive as Python values, from a spreadsheet, a database or a frame."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from whymake.data.table.labels import show
from whymake.data.table.numerals import EXACT


def arrow_column(values: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Values of one type keep it, and a mixture becomes text. None is a blank."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {Decimal, bytes, bytearray, memoryview}:
        values = list(map(_plain, values))
        kinds = set(map(type, values)) - {type(None)}
    # A column with any duration is refused once it is used, so its other cells do not matter.
    if any(issubclass(kind, datetime.timedelta) for kind in kinds):
        spans = [v if isinstance(v, datetime.timedelta) else None for v in values]
        return pa.array(spans, pa.duration("us"))
    if kinds in ({int}, {float}, {int, float}, {bool}, {str}, {datetime.date}):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):
            pass
    # Integers too long for a number are ids, which text holds exactly.
    return pa.array([None if v is None else show(v, decimal) for v in values], pa.string())


def _plain(value: Any) -> Any:
    """A decimal as a float, if that can hold it, and bytes as PostgreSQL prints them."""
    if isinstance(value, Decimal):
        return value if value.is_finite() and abs(value) >= EXACT else float(value)
    return f"\\x{value.hex()}" if isinstance(value, bytes | bytearray | memoryview) else value
