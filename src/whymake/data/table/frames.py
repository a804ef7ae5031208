"""A frame as a source: kept as it was, queried, and saved so that it reads back the same."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from whymake.data.source import fetch
from whymake.data.table import AnyFrame, Table
from whymake.data.table.readers import ArrowFrame, Column, Frame, Reader
from whymake.spec.settings.data import Data


def frozen(frame: AnyFrame) -> Table:
    """A table that no later edit of the frame reaches, with its names trimmed as a file's are."""
    reader = Table.of(frame).reader
    names = [name.strip() for name in reader.names]
    if isinstance(reader, Frame):
        return Table(Frame(reader.frame.copy().set_axis(names, axis=1)))
    assert isinstance(reader, ArrowFrame)
    copy = reader.table.take(np.arange(len(reader.table)))  # Polars may share NumPy's memory.
    return Table(ArrowFrame(copy.rename_columns(names)))


@contextmanager
def queried(table: Table, data: Data) -> Iterator[Table]:
    """The result of `data.query`, if there is one. It runs on a file, as a saved study's does."""
    if not data.query:
        yield table
        return
    data = data.model_copy(update={"source": "frame"})
    with TemporaryDirectory() as scratch:
        write_parquet(table, Path(scratch, "frame"))
        yield Table.open(fetch(data, Path(scratch), Path(scratch, "sources")), data)


def write_parquet(table: Table, path: Path) -> None:
    """The very columns that the reader hands over, so that the file is interpreted alike."""
    reader = table.reader
    columns = [_column(reader, place) for place in range(len(reader.names))]
    pq.write_table(pa.table(columns, names=reader.names), path)


def _column(reader: Reader, place: int) -> Column:
    try:
        return next(reader.read([place]))
    except pa.ArrowException:  # Such as complex numbers, which no study can have used.
        assert isinstance(reader, Frame)
        return pa.array(reader.frame.iloc[:, place].astype(str))
