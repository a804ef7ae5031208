"""Feather, which is Arrow's own file format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from whymake.data.table.readers.base import Column, Reader
from whymake.data.table.readers.packing import seekable
from whymake.spec.settings.data import Data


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

    def place(self, row: int) -> str:
        return f"row {row + 1:,}"
