"""Finding the column names below any titles and notes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from whymake.data.table.numerals import looks_numeric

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
