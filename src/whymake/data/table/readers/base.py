"""What every reader does."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeAlias

import pyarrow as pa

Column: TypeAlias = pa.Array | pa.ChunkedArray


class Reader(Protocol):
    names: list[str]
    """The header, repeats and all."""
    decimal: str | None
    """The decimal mark of numbers that are held as text, if the file shows it."""
    layout: str = ""
    """What was assumed in finding the header, for an error that says a column is absent."""

    def read(self, columns: Sequence[int]) -> Iterator[Column]:
        """These columns, by position. Each is let go once handed over, to spare memory."""

    def spelt(self, column: int) -> Column:
        """A column as text, if the file holds it so."""
        return next(self.read([column]))

    def notices(self, columns: Sequence[int]) -> list[str]:
        """What was assumed in reading these columns, once they have been read."""
        return []

    def place(self, row: int) -> str:
        """Where the user finds this row, such as `line 12`."""

    def text(self, row: int, column: int) -> str:
        """One cell as it was typed."""
        cell = next(self.read([column]))[row].as_py()
        return "" if cell is None or cell != cell else str(cell).strip()
