"""Covariates as learners take them: standardised, and expanded into hinge terms and products."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.rows.width import require_room
from whymake.data.tails import Tails
from whymake.stats.splines import hinge_terms, quantile_knots
from whymake.stats.subsampling import systematic

_CELLS, _LEARNT_ROWS = 2_000_000, 50_000
_MOST_KNOTS = 300
_MOST_PRODUCTS = 21
"""Products are formed among this many numeric columns at most."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Learnt from the covariates alone, so all folds can share it."""

    rows: int
    tails: Tails
    centre: np.ndarray
    scale: np.ndarray
    numeric: np.ndarray
    """Positions of the columns that are a numeric covariate itself."""
    hinged: np.ndarray
    """The column of each knot."""
    knots: np.ndarray
    owners: np.ndarray
    """The covariate that each column comes from."""
    names: tuple[str, ...]
    """Each column's own, such as `age` or `region = north`."""

    @classmethod
    def learn(cls, x: pd.DataFrame, dose: str | None = None) -> Self:
        """A `dose` is a quantity throughout, however far out some of its values lie."""
        require_room(x)
        tails = Tails.of(x if dose is None else x.drop(columns=dose))
        spread_out = tails.columns(x.iloc[systematic(len(x), _LEARNT_ROWS)], drop_first=False)
        values, is_number = spread_out.values, spread_out.numeric
        numeric, spread = np.flatnonzero(is_number), values.std(axis=0)
        centre = np.where(is_number, values.mean(axis=0), 0.0)
        scale = np.where(is_number & (spread > 0), spread, 1.0)
        each = int(np.clip(min(len(x) ** (1 / 3), _MOST_KNOTS / max(len(numeric), 1)), 1, 10))
        hinged: list[int] = []
        knots: list[float] = []
        for column in numeric:
            z = (values[:, column] - centre[column]) / scale[column]
            inner = quantile_knots(z, each)
            inner = inner[(inner > z.min()) & (inner < z.max())]
            hinged += [int(column)] * len(inner)
            knots += list(inner)
        placed = np.array(hinged, int), np.array(knots, np.float32)
        owners = np.array(spread_out.owners, object)
        return cls(len(x), tails, centre, scale, numeric, *placed, owners, spread_out.names)

    def __call__(self, x: pd.DataFrame) -> np.ndarray:
        """The matrix that learners take. `x` has the columns and levels that were learnt."""
        z = np.empty((len(x), len(self.centre)), np.float32)
        step = max(_CELLS // max(z.shape[1], 1), 1)
        for start in range(0, len(x), step):
            values = self.tails.columns(x.iloc[start : start + step], drop_first=False).values
            z[start : start + step] = (values - self.centre) / self.scale
        return z

    def hinges(self, z: np.ndarray) -> np.ndarray:
        """A linear spline in each numeric column."""
        basis = np.ascontiguousarray(z.T)[np.concatenate([self.numeric, self.hinged])]
        hinged = basis[len(self.numeric) :]
        hinge_terms(hinged, self.knots, out=hinged)
        return basis.T

    def products(self, z: np.ndarray) -> np.ndarray:
        """Products of pairs of numeric columns, bounded so that an outlier cannot explode."""
        if len(self.numeric) > _MOST_PRODUCTS:
            return z[:, :0]
        bounded = z.T[self.numeric].clip(-4, 4)
        pairs = [bounded[i] * bounded[:i] for i in range(len(bounded))]
        return np.concatenate(pairs or [bounded]).T
