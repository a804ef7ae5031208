"""A study's table, whose columns are read on demand."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from whymake.data.source.credentials import explain
from whymake.data.source.files import format_of
from whymake.data.source.snapshots import Snapshot
from whymake.data.table.cells import Values, interpret, spellings
from whymake.data.table.readers import ArrowFrame, Frame, Reader
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.lazy import resolve
from whymake.spec.settings.data import Data, Format

_READERS: dict[Format, str] = {
    "csv": "delimited:Delimited",
    "parquet": "arrow:Parquet",
    "excel": "workbook:Workbook",
    "stata": "labelled:Stata",
    "spss": "labelled:Spss",
    "sas": "labelled:Sas",
    "xport": "labelled:Xport",
    "feather": "arrow:Feather",
    "json": "objects:Json",
    "jsonl": "objects:JsonLines",
}
_KINDS = (
    "name its kind in `data.format`, or save it as one that is read: CSV, Parquet, Feather, Excel, "
    "Stata, SPSS, SAS, JSON or JSON Lines."
)


class PolarsFrame(Protocol):
    def to_arrow(self) -> Any: ...


AnyFrame: TypeAlias = pd.DataFrame | PolarsFrame


@dataclass(frozen=True)
class Table:
    reader: Reader
    data: Data = Data(source="frame")  # noqa: RUF009 (it is frozen)
    queried: bool = False
    """A query made it from files, to which `data.blanks` applied. Its own 0 or -999 is a number."""
    counts: np.ndarray | None = None
    """How many identical rows each stands for, where `data.counts` is not wholly expanded."""
    used: tuple[str, ...] = ()
    """Columns that some step of the study reads, so that no notice calls them unused."""
    kept: dict[tuple[str, Reader, str], tuple[Values, list[str]]] | None = None
    """If given, the columns read so far, for a study that asks for them again and again."""

    @classmethod
    def open(cls, snapshot: Snapshot, data: Data) -> Self:
        if snapshot.inputs:
            return cls(
                resolve("data.table.readers.arrow:QueryResult")(snapshot.path, data), data, True
            )
        kind = "parquet" if data.query else data.format or format_of(snapshot.path)
        return cls.from_file(snapshot.path, kind, data)

    @classmethod
    def from_file(cls, path: Path, kind: Format, data: Data) -> Self:
        if data.sheet and kind != "excel":
            raise StudyError(f"`data.sheet` is set, but `{data.source}` is not a workbook.")
        reader = resolve(f"data.table.readers.{_READERS[kind]}")
        with reading(data):
            return cls(reader(path, data), data)

    @classmethod
    def of(cls, frame: AnyFrame) -> Self:
        """Polars is known by what its frames can do, and is never imported."""
        if isinstance(frame, pd.DataFrame):
            return cls(Frame(frame))
        if hasattr(frame, "to_arrow") and isinstance(table := frame.to_arrow(), pa.Table):
            return cls(ArrowFrame(table))
        hint = " Call its `collect()` first." if hasattr(frame, "collect") else ""
        raise StudyError(
            f"The table must be a pandas or Polars DataFrame, not {type(frame).__name__}.{hint}"
        )

    @property
    def columns(self) -> list[str]:
        return [name for name in dict.fromkeys(self.reader.names) if name]

    def load(self, columns: Iterable[str]) -> pd.DataFrame:
        """A fresh frame of these columns, indexed by position in the source.

        Each holds numbers (with true and false as 1 and 0), dates, or a categorical of text.
        """
        return self.read(columns)[0]

    def read(self, columns: Iterable[str]) -> tuple[pd.DataFrame, list[str]]:
        """As `load`, with notices of what was assumed."""
        names = list(dict.fromkeys(columns))
        positions = [self.position(name) for name in names]
        values, notices = {}, []
        spent = self.queried and self.data.blanks
        data = self.data.model_copy(update={"blanks": ()}) if spent else self.data
        rules = repr(data)
        keys = {name: (name, self.reader, rules) for name in names}
        kept = {} if self.kept is None else self.kept
        new = {
            name: at for name, at in zip(names, positions, strict=True) if keys[name] not in kept
        }
        with reading(self.data):
            for name, raw in zip(new, self.reader.read(list(new.values())), strict=False):
                kept[keys[name]] = interpret(name, raw, self.decimal, data)
                pa.default_memory_pool().release_unused()  # Or the table would be held twice.
            for name, key in keys.items():
                column, said = kept[key]
                values[name] = column if self.kept is None else column.copy()
                notices += said
            notices += self.reader.notices(positions) if names else []
        return pd.DataFrame(values, copy=False), notices

    def as_typed(self, column: pd.Series) -> pd.Series:
        """A column with decimals as labels, in which `1.10` is not `1.1`, if the file has its text.

        Any other column is given back as it is.
        """
        name = str(column.name)
        if column.dtype.kind != "f" or name in self.data.numeric or not (column % 1).any():
            return column
        with reading(self.data):
            labels = spellings(next(self.reader.spelt([self.position(name)])), column)
        return column if labels is None else pd.Series(labels, column.index, name=name)

    @property
    def decimal(self) -> str | None:
        return self.data.decimal or self.reader.decimal

    def position(self, name: str) -> int:
        found = [i for i, each in enumerate(self.reader.names) if each == name]
        if not found:
            contents = f" It has {listing(self.columns) or 'none'}.{self.reader.layout}"
            hint = did_you_mean(name, self.columns) or contents
            raise StudyError(f"The table has no column `{name}`.{hint}")
        if len(found) > 1:
            raise StudyError(
                f"Columns {found[0] + 1} and {found[1] + 1} are both called `{name}`. Rename one."
            )
        return found[0]

    def cite(self, name: str, row: int) -> str:
        """A cell as it was typed, and where the user finds it: `n/a` in line 12."""
        text = self.reader.text(row, self.position(name))
        shown = f"`{text[:40]}{'…' if len(text) > 40 else ''}`" if text else "an empty cell"
        return f"{shown} in {self.reader.place(row)}"


@contextmanager
def reading(data: Data) -> Iterator[None]:
    """Each format's library has its own errors for a damaged file."""
    try:
        yield
    except (StudyError, MemoryError):
        raise
    except UnicodeError:
        raise StudyError(
            f"`{data.source}` is not {data.encoding} text. If it is other text, set "
            "`data.encoding` (`cp1252` for Excel's CSV on Windows, `utf-16` for its Unicode Text). "
            f"Otherwise, {_KINDS}"
        ) from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rpartition("': ")[2].rstrip(".")
        cause = explain(Exception(cause), str(data.source))
        raise StudyError(
            f"Could not read `{data.source}`: {cause[:200]}. If the file is whole, {_KINDS}"
        ) from None
