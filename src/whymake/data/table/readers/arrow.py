"""Parquet and Feather, which Arrow reads."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from whymake.data.source.files import is_parquet, parts
from whymake.data.table.readers import Column, Reader
from whymake.data.table.readers.compression import refuse_length, seekable
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

BATCH = 5
"""Columns that are read at a time."""
NOTICES = b"whymake.notices"


class Parquet(Reader):
    """A file, or a folder of them with Hive's `column=value` partitions."""

    def __init__(self, path: Path, data: Data) -> None:
        files = parquet_files(path, data)
        refuse_length(sum(pq.read_metadata(file).num_rows for file in files))
        self.path, self.dataset = path, dataset(path, files) if path.is_dir() else None
        with pq.ParquetFile(files[0]) as first:
            self.fields = (self.dataset.schema if self.dataset else first.schema_arrow).names
            # Arrow takes these for 12 bytes of text.
            self.intervals = {c.path for c in first.schema if c.converted_type == "INTERVAL"}
        self.names, self.decimal = [name.strip() for name in self.fields], data.decimal

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        for start in range(0, len(columns), BATCH):
            names = [self.fields[c] for c in columns[start : start + BATCH]]
            for name, column in zip(names, self._columns(names), strict=True):
                yield pa.nulls(len(column), pa.duration("s")) if name in self.intervals else column

    def _columns(self, names: list[str]) -> list[pa.ChunkedArray]:
        if self.dataset:
            fields = {str(i): ds.field(name) for i, name in enumerate(names)}
            return self.dataset.to_table(columns=fields).columns
        with pq.ParquetFile(self.path) as file:  # Unlike a dataset, it may have a name twice.
            return file.read(names).select(names).columns


class QueryResult(Parquet):
    """What a query over files gave. It holds the notices from reading them, by column."""

    def notices(self, columns: Sequence[int]) -> list[str]:
        said = json.loads(pq.read_schema(self.path).metadata[NOTICES])
        return [
            text for name in ("", *(self.names[c] for c in columns)) for text in said.get(name, ())
        ]

    def place(self, row: int) -> str:
        return f"row {row + 1:,} of the query's result"


def parquet_files(path: Path, data: Data) -> list[Path]:
    files = [path / name for name in parts(path)] if path.is_dir() else [path]
    if not files:
        raise StudyError("The folder holds no Parquet files. Correct `data.source`.")
    for file in files:
        if not is_parquet(file):
            name = data.source if file == path else file.relative_to(path)
            raise StudyError(f"`{name}` is not a Parquet file. Check `data.source`.")
    return files


def dataset(folder: Path, files: list[Path]) -> ds.Dataset:
    """A partition is text, to be typed as a CSV's cells are, unless the files hold that column."""
    # Parts may differ: one has integers where another has floats, or a further column.
    held = pa.unify_schemas(list(map(pq.read_schema, files)), promote_options="permissive")
    steps = (step for file in files for step in file.relative_to(folder).parent.parts)
    keys = dict.fromkeys(unquote(step.partition("=")[0]) for step in steps if "=" in step)
    added = [pa.field(key, pa.string()) for key in keys if key not in held.names]
    return ds.dataset(
        list(map(str, files)),
        pa.schema([*held, *added]),
        partitioning=ds.partitioning(pa.schema(added), flavor="hive"),
        partition_base_dir=str(folder),
    )


class Feather(Reader):
    def __init__(self, path: Path, data: Data) -> None:
        self.path, self.decimal = path, data.decimal
        with seekable(path) as file:
            self.names = [name.strip() for name in pa.ipc.open_file(file).schema.names]

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        options = pa.ipc.IpcReadOptions(included_fields=sorted(columns))
        with seekable(self.path) as file:
            found = pa.ipc.open_file(file, options=options).read_all().columns
        by_position = dict(zip(sorted(columns), found, strict=True))
        return (by_position.pop(c) for c in columns)
