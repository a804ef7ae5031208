"""The graph's variables as arrays, and the rows that they come from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.features import standardise
from whymake.data.rows import Rows
from whymake.data.rows.kinds import as_floats, is_text, more_values_than
from whymake.data.table.labels import find, show


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: np.ndarray
    """Numbers, or positions among the `levels`."""
    levels: tuple[str, ...] = ()
    amounts: tuple[float, ...] = ()
    """What the two levels of a yes/no or two-valued variable count for in a mean."""

    @classmethod
    def of(cls, column: pd.Series, *, quantity: bool = False) -> Self:
        """Two distinct numbers are levels, unless they are declared to be a quantity."""
        name, values = str(column.name), as_floats(column)
        if is_text(column):
            levels = tuple(column.cat.categories) if np.ptp(values) else ()
            yes = find(True, levels) if len(levels) == 2 and find(False, levels) else None
            return cls(name, values, levels, tuple(float(v == yes) for v in levels) if yes else ())
        if quantity or more_values_than(column, 2) or np.ptp(values) == 0:
            return cls(name, values)
        ends = float(values.min()), float(values.max())
        return cls(name, (values == ends[1]).astype(float), tuple(map(show, ends)), ends)

    @cached_property
    def kind(self) -> str:
        if not self.levels:
            return "numeric" if np.ptp(self.values) else "constant"
        if self.amounts:
            return "yes/no" if sorted(self.amounts) == [0, 1] else "two-valued"
        return "categorical"

    @property
    def labels(self) -> list[str]:
        """What has a mean: the variable itself, or each level of a category."""
        if self.kind != "categorical":
            return [self.name]
        return [f"{self.name} = {level}" for level in self.levels]

    def read(self, values: np.ndarray, label: str) -> np.ndarray:
        """The numbers whose mean is reported under this label."""
        if self.amounts:
            return np.where(values == 1, self.amounts[1], self.amounts[0])
        return (values == self.labels.index(label)).astype(float) if self.levels else values

    def worth(self, label: str) -> np.ndarray:
        """What turns a mechanism's expected values into the mean under this label."""
        return self.read(np.arange(len(self.levels)), label) if self.levels else np.ones(1)

    def columns(self, values: np.ndarray) -> np.ndarray:
        """One row of numbers, or one of indicators for each level but the first."""
        if self.levels:
            return (values == np.arange(1, len(self.levels))[:, None]).astype(float)
        return values[None]

    def standardised(self) -> np.ndarray:
        """Its observed `columns`, less any that do not vary."""
        columns = self.columns(self.values)
        return standardise(columns[np.ptp(columns, axis=1) > 0].T).T[1:]


@dataclass(frozen=True, eq=False)
class LagSource:
    """Where a lag's values come from."""

    column: str
    rows: np.ndarray
    """−1 where the earlier row is not itself analysed."""


@dataclass(frozen=True, eq=False)
class Observed:
    variables: Mapping[str, Variable]
    positions: np.ndarray
    """In the source table."""
    weights: np.ndarray
    """They add up to the number of rows that these stand for."""
    cluster: np.ndarray | None = None
    period: np.ndarray | None = None
    lags: Mapping[str, LagSource] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, names: Sequence[str], quantities: Collection[str] = ()) -> Self:
        variables = {n: Variable.of(rows.frame[n], quantity=n in quantities) for n in names}
        weights = np.ones(len(rows.frame)) if rows.weights is None else rows.weights
        return cls(variables, rows.frame.index.to_numpy(), weights, rows.cluster)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, name: str) -> Variable:
        return self.variables[name]

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        return np.array([self[name].values for name in names]).T

    def terms(self, names: Sequence[str]) -> int:
        """The columns that these variables take in a linear model."""
        return sum(max(len(self[name].levels) - 1, 1) for name in names)

    def mean(self, values: np.ndarray) -> float:
        return float(np.mean(values @ self.weights) / self.weights.sum())

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(
            {name: replace(v, values=v.values[rows]) for name, v in self.variables.items()},
            self.positions[rows],
            self.weights[rows],
            None if self.cluster is None else pd.factorize(self.cluster[rows])[0],
            None if self.period is None else self.period[rows],
        )
