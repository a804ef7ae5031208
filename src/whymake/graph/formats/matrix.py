"""An adjacency matrix as CSV, in which a row causes the columns where it is not zero."""

import csv
import re
from collections import Counter
from itertools import dropwhile

from whymake.graph.dag import Dag
from whymake.graph.formats.sketch import Sketch

_ZERO = re.compile(r"|false|[-+]?0*[.,]?0+(e[-+]?\d+)?|0\.", re.IGNORECASE)
_NUMBER = re.compile(r"true|[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


def read_matrix(text: str) -> Dag:
    sketch = Sketch(text)
    (top, header), *rows = _rows(sketch)
    labelled = not header[0] or len(header) == len(rows) + 1
    names = header[1:] if labelled else header
    for name in names:
        sketch.node(name, top)
    if len(sketch.lines) < len(names):
        raise sketch.error(top, f"`{Counter(names).most_common(1)[0][0]}` heads two columns.")
    if len(rows) != len(names):
        raise sketch.error(
            top,
            f"An adjacency matrix is square, with names in its first row. This one has "
            f"{len(names):,} names and {len(rows):,} rows below them.",
        )
    labelled = labelled or len(rows[0][1]) == len(names) + 1
    waiting = set(names)
    for name, (line, cells) in zip(names, rows, strict=True):
        cause, *values = cells if labelled else [name, *cells]
        if len(values) != len(names):
            raise sketch.error(line, f"It has {len(values):,} values for {len(names):,} columns.")
        if cause not in waiting:
            raise sketch.error(line, f"The row `{cause}` is repeated, or names no column.")
        waiting.remove(cause)
        for effect, value in zip(names, values, strict=True):
            if _ZERO.fullmatch(value):
                continue
            if not _NUMBER.fullmatch(value):
                raise sketch.error(line, f"`{value}` is not a number. Write 1 for an arrow, or 0.")
            sketch.link(cause, "--" if (effect, cause) in sketch.edges else "->", effect, line)
    return sketch.finish()


def _rows(sketch: Sketch) -> list[tuple[int, list[str]]]:
    """Each row from the header down with its line, less empty rows and empty outer columns."""

    def numbers(rows: list[tuple[int, list[str]]]) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for _, cells in rows for cell in cells)

    rows = max((_split(sketch, delimiter) for delimiter in ",;\t"), key=numbers)
    rows = list(dropwhile(lambda row: sum(map(bool, row[1])) < 2, rows)) or rows
    used = [place for _, cells in rows for place, cell in enumerate(cells) if cell]
    first, last = min(used), max(used)
    return [(line, cells[first : last + 1]) for line, cells in rows]


def _split(sketch: Sketch, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(sketch.text.split("\n"), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise sketch.error(reader.line_num, f"It is not valid CSV: {error}.") from None
    return [(line, cells) for line, cells in rows if any(cells)]
