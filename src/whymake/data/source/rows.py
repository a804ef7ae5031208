"""A query's result as a table, with an order and a checksum that depend on its rows alone."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whymake.data.table.readers import arrow_column
from whymake.spec.errors import StudyError

MOST_ROWS = 20_000_000
MOST_BYTES = 10**9


def arrow_table(names: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]]) -> pa.Table:
    """A table from batches of rows, of which only one is held as Python values at a time."""
    pieces: list[list[pa.Array]] = [[] for _ in names]
    rows = size = 0
    for batch in batches:
        for piece, values in zip(pieces, zip(*batch, strict=True), strict=True):
            piece.append(arrow_column(values))
        rows, size = rows + len(batch), size + sum(piece[-1].nbytes for piece in pieces)
        refuse_size(rows, size)
    return pa.table(list(map(_joined, pieces)), names=list(names))


def refuse_size(rows: int, size: int) -> None:
    if rows > MOST_ROWS or size > MOST_BYTES:
        raise StudyError(
            f"The result of `data.query` passes the limit of {MOST_ROWS:,} rows or "
            f"{MOST_BYTES / 1e9:g} GB. Select fewer columns or rows, and check that each join "
            "has a condition."
        )


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """The column that one batch of all the rows would give."""
    kinds = {chunk.type for chunk in chunks if chunk.null_count < len(chunk)}
    if len(kinds) > 1:
        return _joined([arrow_column([v for chunk in chunks for v in chunk.to_pylist()])])
    kind = pa.large_string() if kinds <= {pa.string()} else kinds.pop()
    alike = [c.cast(kind) if c.null_count < len(c) else pa.nulls(len(c), kind) for c in chunks]
    return pa.chunked_array(alike, kind)


def in_fixed_order(table: pa.Table, keys: Sequence[int]) -> pa.Table:
    """Rows that tie on the `keys`, by which they came ordered, are put in an order of their own.

    That order is a shuffle: left sorted, neighbours would look correlated in time.
    """
    if not table.num_rows:
        return table
    ties = np.zeros(table.num_rows, np.int64)
    for key in (key for key in keys if _sortable(table.column(key))):
        ranks = np.asarray(pc.rank(table.column(key), tiebreaker="dense"))
        ties[1:] |= ranks[1:] != ranks[:-1]
    ties = ties.cumsum()
    filled = list(filter(_sortable, table.columns))
    names = list(map(str, range(len(filled) + 1)))
    labelled = pa.table([ties, *filled], names)
    order = np.asarray(pc.sort_indices(labelled, [(name, "ascending") for name in names]))
    # Unlike `Generator`, `RandomState` promises the same stream in every release of NumPy.
    order = order[np.random.RandomState(0).permutation(len(order))]
    return table.take(order[np.argsort(ties[order], kind="stable")])


def _sortable(column: pa.ChunkedArray) -> bool:
    return column.null_count < len(column) and not pa.types.is_nested(column.type)


def without_copies(table: pa.Table) -> pa.Table:
    """`select *` over a join gives its key twice. Namesakes that differ are both kept."""
    names = table.column_names
    firsts = map(names.index, names)
    return table.select(
        [i for i, first in enumerate(firsts) if i == first or table[i] != table[first]]
    )


def rows_checksum(path: Path) -> str:
    """The SHA-256 of a Parquet file's names and values, and not of how they were written."""
    digest = hashlib.sha256()
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
    except (OSError, pa.ArrowException):
        return ""
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind, arrays = _plain(column.drop_null())
        digest.update(f"{len(name)} {name} {kind} {len(column)}\n".encode())
        for array in (np.asarray(column.is_null()), *arrays):
            digest.update(array.tobytes())
    return digest.hexdigest()


def _plain(column: pa.ChunkedArray) -> tuple[str, list[np.ndarray]]:
    """A word for the column's type, and its values in one layout."""
    if pa.types.is_floating(column.type):
        values = np.asarray(column) + 0.0  # Which also makes -0.0 into 0.0.
        return "number", [np.where(np.isnan(values), np.nan, values).astype("<f8")]
    if pa.types.is_integer(column.type) or pa.types.is_duration(column.type):
        return "integer", [np.asarray(column.cast(pa.int64()), "<i8")]
    if pa.types.is_nested(column.type):
        return "nested", []
    texts = column.cast(pa.large_string()).combine_chunks()
    lists = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    joined = pc.binary_join(lists, pa.scalar("", texts.type))[0].as_buffer()
    return "text", [np.asarray(pc.binary_length(texts), "<i8"), np.frombuffer(joined, np.uint8)]
