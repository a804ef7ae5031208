"""Sorting rows into the levels of a column, or into bands of it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from whymake.spec.errors import StudyError
from whymake.spec.words import value_of

BLANK = "(blank)"
_FEW_VALUES = 10


@dataclass(frozen=True, eq=False)
class Groups:
    """Learnt on one column, so that each imputation of it can be sorted in the same way."""

    labels: tuple[str, ...]
    edges: np.ndarray | None = None
    """The upper edge of every band but the last. None for a category."""

    @classmethod
    def of(cls, column: pd.Series, cut: int | tuple[float, ...] | None, bands: int) -> Self:
        """`cut` is the user's number of bands, or their edges, and `bands` the default number."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            if cut is not None:
                raise StudyError(f"`{column.name}` is a category, so list it in `by`, not `bands`.")
            return cls(tuple(map(str, column.cat.categories)))
        values = column.dropna().to_numpy()
        distinct = np.unique(values)
        if len(distinct) == 0:
            return cls((), np.empty(0))
        if cut is None and len(distinct) <= _FEW_VALUES:
            return cls(_apart(distinct), distinct[:-1])
        if isinstance(cut, tuple):
            # A list of edges may start at the bottom of the range, which then cuts nothing off.
            edges = np.array(cut[1:] if len(cut) > 1 and cut[0] <= distinct[0] else cut)
        else:
            levels = np.linspace(0, 1, (cut or bands) + 1)[1:-1]
            edges = np.unique(np.quantile(values, levels, method="lower"))
            edges = np.unique(edges.clip(max=distinct[max(len(distinct) - 2, 0)]))
        edges = edges[edges < distinct[-1]]
        if len(edges) == 0:
            return cls(("all",), edges)
        shown = _apart(edges)
        inner = [f"over {low}, up to {high}" for low, high in pairwise(shown)]
        return cls((f"up to {shown[0]}", *inner, f"over {shown[-1]}"), edges)

    @property
    def names(self) -> tuple[str, ...]:
        """What each code stands for."""
        return (*self.labels, BLANK)

    def codes(self, column: pd.Series) -> np.ndarray:
        if self.edges is None:
            codes = column.cat.codes.to_numpy(np.intp)
        else:
            codes = np.searchsorted(self.edges, column.to_numpy())
        return np.where(column.isna(), len(self.labels), codes)


def _apart(values: np.ndarray) -> tuple[str, ...]:
    """The numbers in the fewest digits that tell them apart."""
    for digits in range(3, 18):
        shown = tuple(value_of(value, digits) for value in values)
        if len(set(shown)) == len(shown):
            break
    return shown
