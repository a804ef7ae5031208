"""Covariates for a model that should suit their tails: far-out values, and long tails."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from whymake.data.features import Codes, Columns
from whymake.data.outliers import LIKELY, tamed
from whymake.stats.subsampling import systematic

_SKEWED, _FEWEST_VALUES, _ROWS_PER_COLUMN = 1.5, 10, 10
_LEARNT_ROWS, _POINTS = 50_000, 200


@dataclass(frozen=True)
class Tails:
    """Money and counts often act through their logarithm, which normal scores stand in for."""

    codes: Codes
    scores: Mapping[str, tuple[np.ndarray, np.ndarray]]
    """For each skewed number, some of its values and their normal scores."""

    @classmethod
    def of(cls, x: pd.DataFrame) -> Self:
        """Every model of a study asks about the same numbers, so recent answers are kept."""
        if len(x) > _LEARNT_ROWS:
            return cls._learn(x)
        numbers = [(name, column) for name, column in x.items() if column.dtype != "category"]
        digest = hashlib.sha256(repr([(name, column.dtype) for name, column in numbers]).encode())
        for _, column in numbers:
            digest.update(column.to_numpy(float).tobytes())
        if not (kept := _slot(digest.digest())):
            kept.append(cls._learn(x))
        return kept[0]

    @classmethod
    def _learn(cls, x: pd.DataFrame) -> Self:
        """A column that is not needed costs such a model little, so weak evidence will do."""
        numbers = x.iloc[systematic(len(x), _LEARNT_ROWS)].select_dtypes("number")
        scores = {}
        if len(x) >= 2 * _ROWS_PER_COLUMN * numbers.shape[1]:
            for name, column in numbers.items():
                values = pd.Series(tamed(column.to_numpy(float), LIKELY))
                if abs(values.skew()) > _SKEWED and values.nunique() > _FEWEST_VALUES:
                    scores[str(name)] = _normal_scores(values.to_numpy())
        return cls(Codes.of(x, LIKELY), scores)

    def columns(self, x: pd.DataFrame, *, drop_first: bool = True) -> Columns:
        columns = self.codes.columns(x, drop_first=drop_first)
        if not self.scores:
            return columns
        values = [
            np.interp(columns.values[:, columns.owners.index(name)], *points)
            for name, points in self.scores.items()
        ]
        names = tuple(f"normal score of {name}" for name in self.scores)
        return columns + Columns(np.transpose(values), names, tuple(self.scores))


@lru_cache(8)
def _slot(digest: bytes) -> list[Any]:
    return []


def _normal_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, counts = np.unique(values, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / len(values))
    kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _POINTS)))
    return distinct[kept], scores[kept]
