"""Categories with too many levels for a column each, which are absorbed as fixed effects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import cg

from whymake.spec.errors import NotApplicable
from whymake.stats.least_squares import LeastSquares, inflation
from whymake.stats.normal_equations import COLLINEAR

_TOLERANCE, _ROUGH, _MOST_STEPS = 1e-9, 1e-4, 10_000
_SLIGHT = 1e-10
"""A penalty that settles which of two categories holds what either could, and no more."""
_PROBED_ROWS, _MOST_PROBES = 100_000, 20


@dataclass(frozen=True, eq=False)
class Levels:
    """The indicators of some categories' levels, as a sparse matrix. There may be none."""

    codes: Sequence[np.ndarray]
    """For each category, each row's level, numbered from 0."""
    weights: np.ndarray

    def effects(self, values: np.ndarray) -> np.ndarray:
        """A row for each category, of its part in the least-squares fit to these values."""
        return self._by_row(self._solve(self._sums(values)))

    def held_out(self, values: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The same as random effects, each fold's from the other folds. `values` have mean 0."""
        variances = np.array([self._covariance(values, codes) for codes in self.codes])
        total = np.average(values**2, weights=self.weights) or 1.0
        noise = max(total - variances.sum(), 0.01 * total)
        penalty = np.repeat(noise / variances.clip(min=1e-9 * total), np.diff(self._starts))
        found = np.zeros((len(self.codes), len(values)))
        for fold in np.unique(folds):
            others = replace(self, weights=self.weights * (folds != fold))
            others.__dict__["_indicators"] = self._indicators
            effects = others._solve(others._sums(values), penalty, _ROUGH)
            found[:, folds == fold] = self._by_row(effects)[:, folds == fold]
        return found

    def left(self, values: np.ndarray) -> np.ndarray:
        """What the levels leave of a vector or of each column: zeros, if they determine it."""
        if not self.codes:
            return values
        if values.ndim == 2:
            return np.reshape([self.left(column) for column in values.T], values.T.shape).T
        centred = values - np.average(values, weights=self.weights)
        left = centred - self._indicators @ self._solve(self._sums(centred))
        return left * (self.weights @ left**2 > COLLINEAR * (self.weights @ centred**2))

    def room(self, cluster: np.ndarray | None = None) -> np.ndarray:
        """One less each row's leverage. With clusters, only other clusters' rows take any away.

        It is exact for one category. For several it is the product of their own, raised to the
        power that makes the total right, since categories can repeat each other.
        """
        return self._own_room(cluster) ** self._power

    @cached_property
    def rank(self) -> int:
        """How many coefficients the levels take, besides a constant."""
        return round(len(self.weights) - self.room().sum()) - 1 if self.codes else 0

    def regression(
        self, x: np.ndarray, y: np.ndarray, cluster: np.ndarray | None = None
    ) -> LeastSquares:
        """Of `y` on the levels and on columns that they have `left`."""
        if not self.codes:
            return LeastSquares(x, y, self.weights, cluster)
        return Within(x, self.left(y), self.weights, cluster, levels=self)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(codes.max() + 1 for codes in self.codes)])

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        at = (np.column_stack(self.codes) + self._starts[:-1]).ravel()
        return sparse.csr_array(
            (np.ones(len(at)), at, np.arange(len(at) + 1, step=len(self.codes)))
        )

    @cached_property
    def _products(self) -> sparse.csr_array:
        return sparse.csr_array((self._indicators.T * self.weights) @ self._indicators)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return (self.weights * values) @ self._indicators

    def _by_row(self, effects: np.ndarray) -> np.ndarray:
        return effects[np.array(self.codes) + self._starts[:-1, None]]

    def _solve(
        self, sums: np.ndarray, penalty: np.ndarray | None = None, tolerance: float = _TOLERANCE
    ) -> np.ndarray:
        sizes = self._products.diagonal()
        added = np.where(sizes > 0, _SLIGHT * sizes, 1.0) if penalty is None else penalty
        products, scale = self._products + sparse.diags_array(added), 1 / (sizes + added)
        found, unsettled = cg(
            products, sums, rtol=tolerance, maxiter=_MOST_STEPS, M=sparse.diags_array(scale)
        )
        if unsettled:
            raise NotApplicable(
                "Too few rows link the categories' levels to tell their effects apart. Group rare "
                "levels, or leave a category out."
            )
        return found

    def _covariance(self, values: np.ndarray, codes: np.ndarray) -> float:
        """Of two rows of one level."""
        products, pairs = (
            np.sum(np.bincount(codes, each) ** 2) - each @ each
            for each in (self.weights * values, self.weights)
        )
        return max(products / pairs, 0.0) if pairs > 1e-9 else 0.0

    def _own_room(self, cluster: np.ndarray | None) -> np.ndarray:
        w, room = self.weights, np.ones(len(self.weights))
        for codes in self.codes:
            total = np.bincount(codes, w)[codes].clip(min=1e-300)
            leverage = w / total
            if cluster is not None:
                together = pd.Series(w).groupby([codes, cluster]).transform("sum").to_numpy()
                leverage *= ((total - together) / (total - w).clip(min=1e-300)).clip(0, 1)
            room *= 1 - leverage
        return room

    @cached_property
    def _power(self) -> float:
        """The total is what the levels leave of random signs (Hutchinson's estimate of a trace)."""
        if len(self.codes) < 2:
            return 1.0
        w, own = self.weights, self._own_room(None)
        probes = min(-(-_PROBED_ROWS // len(w)), _MOST_PROBES)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(w), probes))
        left = self.left(signs / np.sqrt(np.where(w > 0, w, np.inf))[:, None])
        total = np.mean(w @ left**2) + np.sum(w == 0)

        def excess(power: float) -> float:
            return np.sum(own**power) - total

        low, high = 1 / len(self.codes), 50.0
        return low if excess(low) <= 0 else high if excess(high) >= 0 else brentq(excess, low, high)


@dataclass(frozen=True, eq=False)
class Within(LeastSquares):
    """A regression from whose `x` and `y` the levels were taken (Frisch, Waugh and Lovell)."""

    levels: Levels = field(kw_only=True)

    @property
    def residual_dof(self) -> int:
        return super().residual_dof - self.levels.rank

    def of(self, y: np.ndarray) -> Self:
        return super().of(self.levels.left(y))

    @cached_property
    def _room(self) -> np.ndarray:
        return self.levels.room(self.cluster)

    def _corrected(self, values: np.ndarray) -> np.ndarray:
        if self.cluster is not None:
            return super()._corrected(values) * np.sqrt(inflation(self._room))
        # The levels' leverage is approximate, so the columns may not use up all that it leaves.
        room = np.maximum(self._room - self._span.leverage, self._room / 10)
        return values * np.sqrt(inflation(room))
