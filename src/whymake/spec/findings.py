"""The result tables that steps yield, and everything that a study found."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import InitVar, asdict, dataclass, field
from functools import cache, lru_cache
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from whymake.spec.check import CheckResult
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.results import Answer
from whymake.spec.tables import TABLES

_COLUMNS = frozenset().union(*(schema.allowed for schema in TABLES.values()))


@dataclass(frozen=True)
class Findings:
    """Tables by name. Adding findings stacks the tables that share a name.

    Tables hold aggregates, never individual rows, unless `spec.tables` declares them private.
    """

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    validate: InitVar[bool] = True
    """Off for tables that have been validated, and for those that another release stored."""

    def __post_init__(self, validate: bool) -> None:
        for name, table in self.tables.items() if validate else ():
            _require_declared(name, table.columns.tolist())

    @classmethod
    def of(cls, *checks: CheckResult, **tables: pd.DataFrame) -> Self:
        if checks:
            tables["checks"] = pd.DataFrame(map(asdict, checks))
        return cls(tables)

    @classmethod
    def notice(cls, *messages: str) -> Self:
        """Things that whymake assumed or did, of which the reader should know."""
        return cls({"notices": pd.DataFrame({"message": messages})})

    @classmethod
    def merge(cls, parts: Iterable["Findings"]) -> Self:
        stacks: dict[str, list[pd.DataFrame]] = {}
        for part in parts:
            for name, table in part.tables.items():
                if len(table):
                    stacks.setdefault(name, []).append(table)
        tables = {name: _stacked(stack) for name, stack in stacks.items()}
        return cls(tables, validate=False)

    def __add__(self, other: "Findings") -> Self:
        return self.merge([self, other]) if any(map(len, other.tables.values())) else self

    def __contains__(self, name: str) -> bool:
        """Whether the table has any rows."""
        return len(self._table(name)) > 0

    def __getitem__(self, name: str) -> pd.DataFrame:
        """The table of that name. One that this run did not make has its columns, and no rows."""
        return self.tables[name] if name in self.tables else self._table(name).copy()

    def _table(self, name: str) -> pd.DataFrame:
        if name in self.tables:
            return self.tables[name]
        if name not in TABLES:
            hint = did_you_mean(name, [*TABLES, *self.tables])
            raise StudyError(f"There is no result table `{name}`.{hint}")
        return _empty(name)

    def tag(self, **labels: str) -> Self:
        """Put these labels first in every table that does not have them yet."""

        def tagged(table: pd.DataFrame) -> pd.DataFrame:
            table = table.copy(deep=False)
            for place, key in enumerate([key for key in labels if key not in table]):
                table.insert(place, key, _repeated(labels[key], len(table)))
            return table

        return type(self)({name: tagged(table) for name, table in self.tables.items()})

    def where(self, **labels: str) -> Self:
        """The rows that bear on these labels: those that carry them, and those with none."""
        for key in labels.keys() - _COLUMNS:
            if not any(key in table for table in self.tables.values()):
                raise StudyError(
                    f"No result table has a column `{key}`.{did_you_mean(key, _COLUMNS)}"
                )
        return type(self)(_Narrowed(self.tables, labels), validate=False)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if len(tables) == 1:
        return tables[0].reset_index(drop=True)
    return pd.concat(tables, ignore_index=True)


def _require_declared(name: str, columns: Iterable[str]) -> None:
    if name not in TABLES:
        raise ValueError(
            f"Declare the table `{name}` in `spec.tables`.{did_you_mean(name, TABLES)}"
        )
    allowed = TABLES[name].allowed
    for column in columns:
        if column not in allowed:
            hint = did_you_mean(str(column), allowed)
            raise ValueError(f"Declare the column `{column}` of `{name}` in `spec.tables`.{hint}")


@lru_cache(1000)
def _repeated(label: str, rows: int) -> ExtensionArray:
    """A study tags thousands of short tables alike, and pandas is slow to make a text column."""
    return pd.Series(label, range(rows)).array


@cache
def _empty(name: str) -> pd.DataFrame:
    columns = TABLES[name].columns.items()
    return pd.DataFrame({column: pd.Series(dtype=kind) for column, kind in columns})


class _Narrowed(Mapping[str, pd.DataFrame]):
    """Tables that are filtered on first use, since most readers want only one or two."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], labels: Mapping[str, str]) -> None:
        self._tables, self._labels = tables, labels
        self._kept: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._kept:
            table = self._tables[name]
            kept = np.ones(len(table), bool)
            for key in self._labels.keys() & set(table.columns):
                cells = table[key].to_numpy(object, na_value="")
                kept &= (cells == self._labels[key]) | (cells == "")
            self._kept[name] = table.take(np.flatnonzero(kept))
        return self._kept[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


@dataclass(frozen=True)
class Conclusion:
    """Everything that a study found."""

    answers: list[Answer]
    findings: Findings
    further: Mapping[str, list[Answer]] = field(default_factory=dict, kw_only=True)
    """The answers of each further analysis."""
