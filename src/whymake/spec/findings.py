"""The result tables that steps yield, and everything that a study found."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

import pandas as pd

from whymake.spec.results import Answer, Check

COLUMNS = {
    "estimates": [
        *("outcome", "contrast", "estimator", "adjustment", "estimand", "estimate", "se"),
        *("ci_low", "ci_high", "interval", "n", "status", "note", "family_low", "family_high"),
    ],
    "checks": ["outcome", "contrast", "estimator", "check", "value", "limit", "status", "message"],
    "scenarios": [
        *("scenario", "kind", "variable", "observed", "predicted", "change", "ci_low", "ci_high"),
    ],
}
"""The leading columns of the tables that stand at the top of `results/`."""
PRIVATE = ("effects",)
"""Tables of individual rows, which are written to `results/` but never shown or logged."""


@dataclass(frozen=True)
class Findings:
    """Tables by name. Adding findings stacks the tables that share a name.

    Tables hold aggregates, never individual rows, and one type to a column. The exceptions are
    in `PRIVATE`.
    """

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, *checks: Check, **tables: pd.DataFrame) -> Self:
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
        return cls({name: pd.concat(stack, ignore_index=True) for name, stack in stacks.items()})

    def __add__(self, other: "Findings") -> Self:
        return self.merge([self, other])

    def __contains__(self, name: str) -> bool:
        return len(self.tables.get(name, ())) > 0

    def __getitem__(self, name: str) -> pd.DataFrame:
        """The table of that name, or an empty one."""
        if name in self.tables:
            return self.tables[name]
        return pd.DataFrame(columns=COLUMNS.get(name, []))

    def tag(self, **labels: str) -> Self:
        """Put these labels first in every table that does not have them yet."""

        def tagged(table: pd.DataFrame) -> pd.DataFrame:
            new = {key: label for key, label in labels.items() if key not in table}
            return table.assign(**new)[[*new, *table.columns]]

        return type(self)({name: tagged(table) for name, table in self.tables.items()})

    def where(self, **labels: str) -> Self:
        """The rows that bear on these labels: those that carry them, and those with none."""
        return type(self)(_Narrowed(self.tables, labels))


class _Narrowed(Mapping[str, pd.DataFrame]):
    """Tables that are filtered on first use, since most readers want only one or two."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], labels: Mapping[str, str]) -> None:
        self._tables, self._labels = tables, labels
        self._kept: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._kept:
            table = self._tables[name]
            for key in self._labels.keys() & set(table.columns):
                cells = table[key].to_numpy(object, na_value="")
                table = table[(cells == self._labels[key]) | (cells == "")]
            self._kept[name] = table
        return self._kept[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


@dataclass(frozen=True)
class Conclusion:
    """Everything that a study found."""

    answers: list[Answer]
    findings: Findings
