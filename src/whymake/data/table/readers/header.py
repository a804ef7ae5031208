"""Finding a table between the titles above it and the notes below."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from whymake.data.table.numerals import looks_numeric
from whymake.spec.errors import listing

HEAD = 200
"""Rows that are searched for the header."""


def header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Where the column names are: titles and notes above them have fewer words."""
    filled = [[cell for cell in row if str(cell).strip()] for row in rows[:HEAD]]
    words = [sum(map(_is_word, row)) for row in filled]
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


def footnotes(rows: Sequence[Sequence[Any]], width: int) -> int:
    """How many of the filled rows at the end are notes under a table of this many columns.

    A note is one cell of words, or two if an empty row parts it from the table.
    """
    filled = [[cell for cell in row if str(cell).strip()] for row in rows]
    start = len(rows)
    for i in range(len(rows) - 1, 0, -1):
        cells = filled[i]
        if len(cells) > min(2, width - 2) or not all(map(_is_word, cells[:1])):
            break
        if not cells or (len(cells) == 1 and start == i + 1):
            start = i
    return sum(map(bool, filled[start:]))


def passed_over(notes: Sequence[Sequence[Any]]) -> list[str]:
    """The notice of a table's footnotes."""
    texts = (" ".join(map(str, cells)).strip()[:40] for cells in notes)
    return [f"Passed over as notes below the table: {listing(texts, 3)}."] if notes else []


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and not looks_numeric(cell)
