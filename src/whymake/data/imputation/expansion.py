"""The regressors of the imputation models: splines and dummies, with a slope for each arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.rows.kinds import is_text
from whymake.stats.splines import natural_cubic_terms, quantile_knots

MOST_DUMMIES = 500
MOST_INTERACTIONS = 200


@dataclass(frozen=True)
class VariableBasis:
    """Turns one variable's values into regressors. A category's values are its codes."""

    levels: np.ndarray | None = None
    centre: float = 0.0
    scale: float = 1.0
    knots: tuple[float, ...] = ()

    @classmethod
    def of(cls, column: pd.Series, knots: int) -> Self:
        if is_text(column):
            sizes = column.value_counts(sort=False).to_numpy()
            return cls(np.sort(np.argsort(-sizes, kind="stable")[1 : MOST_DUMMIES + 1]))
        seen = column.dropna().to_numpy()
        centre, scale = seen.mean(), seen.std() or 1.0
        at = quantile_knots((seen - centre) / scale, knots, tail=0.02)
        return cls(None, centre, scale, tuple(at) if len(at) > 2 else ())

    @property
    def penalty(self) -> np.ndarray:
        """Ridge penalties, in rows' worth of data. A straight line is all but free."""
        if self.levels is not None:
            return np.full(len(self.levels), 0.25)
        return np.array([0.01, *[0.05] * len(self.knots[1:])])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Dummies, or a parabola and a natural cubic spline, along a new last axis."""
        if self.levels is not None:
            return (values[..., None] == self.levels).astype(float)
        z = (values - self.centre) / self.scale
        if not self.knots:
            return z[..., None]
        span, cubics = np.ptp(self.knots), natural_cubic_terms(z, np.array(self.knots))
        return np.stack([z, z * z / 2, *(term / span for term in cubics)], axis=-1)


@dataclass(frozen=True)
class Expansion:
    """The regressors for a matrix whose first variable is the treatment."""

    bases: tuple[VariableBasis, ...]
    interacting: frozenset[int]
    """The variables whose slopes vary with the treatment."""

    @classmethod
    def of(cls, columns: Sequence[pd.Series], first: Sequence[int]) -> Self:
        """As rich as the rows allow. The variables in `first` get their interactions first."""
        n = len(columns[0])
        knots = 4 if n > 60 * len(columns) else 3 if n > 30 * len(columns) else 2
        bases = tuple(VariableBasis.of(column, knots) for column in columns)
        arms = 1 if bases[0].levels is None else len(bases[0].levels)
        room, interacting = min(MOST_INTERACTIONS, n // 10), set()
        for j in dict.fromkeys([*first, *range(1, len(bases))]):
            if (cost := arms * len(bases[j].penalty)) <= room:
                interacting.add(j)
                room -= cost
        return cls(bases, frozenset(interacting))

    def block(self, j: int, values: np.ndarray, treatment: np.ndarray) -> np.ndarray:
        """Variable j's regressors, along a new last axis."""
        own = self.bases[j](values)
        if j not in self.interacting:
            return own
        arms = self.bases[0](treatment)
        count = 1 if self.bases[0].levels is None else arms.shape[-1]
        return np.concatenate([own, *(own * arms[..., [a]] for a in range(count))], axis=-1)

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        blocks = (self.block(j, x, matrix[:, 0]) for j, x in enumerate(matrix.T))
        return np.hstack([np.ones((len(matrix), 1)), *blocks])

    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """For each regressor, the variable that it comes from and its penalty. A constant leads."""
        owners, penalties = [-1], [0.0]
        for j, basis in enumerate(self.bases):
            width = self.block(j, np.zeros(1), np.zeros(1)).shape[1]
            owners += [j] * width
            penalties += list(np.resize(basis.penalty, width))
        return np.array(owners), np.array(penalties)
