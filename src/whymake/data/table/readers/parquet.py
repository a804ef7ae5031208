"""A Parquet file, or a folder of them with Hive's `column=value` partitions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from whymake.data.source.formats import is_parquet
from whymake.data.source.snapshots import parts
from whymake.data.table.readers.base import Column, Reader
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

BATCH = 5
"""Columns that are read at a time."""


class Parquet(Reader):
    def __init__(self, path: Path, data: Data) -> None:
        files = [path / name for name in parts(path)] if path.is_dir() else [path]
        if not files:
            raise StudyError("The folder holds no Parquet files. Correct `data.source`.")
        for file in files:
            if not is_parquet(file):
                name = data.source if file == path else file.relative_to(path)
                raise StudyError(f"`{name}` is not a Parquet file. Check `data.source`.")
        options = {"partitioning": "hive", "partition_base_dir": str(path)}
        found = ds.dataset(list(map(str, files)), **options)
        if len(files) > 1:
            # Parts may differ: one has integers where another has floats, or a further column.
            schemas = [found.schema, *(part.physical_schema for part in found.get_fragments())]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            found = ds.dataset(found.files, schema, **options)
        self.names, self.decimal = [name.strip() for name in found.schema.names], data.decimal
        self.dataset = found

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        names = self.dataset.schema.names
        for start in range(0, len(columns), BATCH):
            fields = {str(c): ds.field(names[c]) for c in columns[start : start + BATCH]}
            yield from self.dataset.to_table(columns=fields).columns

    def place(self, row: int) -> str:
        return f"row {row + 1:,}"
