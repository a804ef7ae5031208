"""A test of conditional independence: the generalised covariance measure of Shah and Peters.

Each variable is regressed on the conditions, and the products of the residuals should average
zero. That holds if either regression is right, whatever the shape of the noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.spatial import KDTree

from whymake.data.features import one_hot, standardise
from whymake.stats.normal_equations import full_rank, independent, whitener
from whymake.stats.splines import hinge_terms, quantile_knots

FEWEST_UNITS = 30
MOST_COLUMNS = 600
DETERMINED = 0.01
"""A variable with less than this share of its variance left is a function of the conditions."""

_LEVELS, _KNOTS, _NEIGHBOURS = 6, 6, 3
_BOOSTED_COLUMNS, _NEAR_COLUMNS = 20, 7


@dataclass(frozen=True)
class Dependence:
    correlation: float
    """The partial correlation of the two variables' most clearly related aspects."""
    se: float
    dof: int
    tries: int
    """The number of pairs of aspects that were compared."""

    @property
    def p(self) -> float:
        return min(1.0, 2 * self.tries * special.stdtr(self.dof, -abs(self.correlation) / self.se))

    def by_chance(self, alpha: float) -> float:
        """The size of correlation that has this p-value."""
        return -self.se * special.stdtrit(self.dof, alpha / (2 * self.tries))


@dataclass(frozen=True, eq=False)
class Conditions:
    """Complete rows of the variables held fixed, with their weights and independent units."""

    frame: pd.DataFrame
    weights: np.ndarray
    groups: np.ndarray

    def test(self, a: pd.Series, b: pd.Series) -> "ResidualPair | None":
        """None if these rows cannot tell, or if the conditions determine either variable."""
        if self.units < FEWEST_UNITS or self._width > MOST_COLUMNS:
            return None
        if len(self.frame) - self.rank < FEWEST_UNITS / 2:
            return None
        sides = [self._side(_aspects(a, curved=True)), self._side(_aspects(b, curved=False))]
        return ResidualPair(self, *sides) if all(side.left.size for side in sides) else None

    @cached_property
    def units(self) -> int:
        return len(np.unique(self.groups))

    @property
    def rank(self) -> int:
        return self._basis.shape[1] + int(self._cells.max()) + 1

    @cached_property
    def plain(self) -> np.ndarray:
        """The conditions as numbers, but for the category that is absorbed."""
        many = [self._absorbed] if self._cells.max() >= _LEVELS else []
        return one_hot(self.frame.drop(columns=many)).values

    def _side(self, values: np.ndarray) -> "Residualised":
        root = np.sqrt(self.weights)[:, None]
        within = self._within(values) * root
        left = (within - self._basis @ (self._basis.T @ within)) / root
        centred = values - np.average(values, axis=0, weights=self.weights)
        free = self.weights @ left**2 > DETERMINED * (self.weights @ centred**2)
        return Residualised(values[:, free] - left[:, free], left[:, free])

    @cached_property
    def _levels(self) -> pd.Series:
        return self.frame.select_dtypes("category").nunique()

    @property
    def _width(self) -> int:
        return len(self.frame.columns) + sum(sorted(self._levels)[:-1])

    @property
    def _absorbed(self) -> str | None:
        """The category with the most levels, which is taken out by its means."""
        return self._levels.idxmax() if len(self._levels) else None

    @cached_property
    def _cells(self) -> np.ndarray:
        if self._absorbed is None:
            return np.zeros(len(self.frame), int)
        return pd.factorize(self.frame[self._absorbed])[0]

    def _within(self, values: np.ndarray) -> np.ndarray:
        share = self.weights / np.bincount(self._cells, self.weights)[self._cells]
        averaging = sparse.csr_array((share, (self._cells, np.arange(len(share)))))
        return values - (averaging @ values)[self._cells]

    @cached_property
    def _basis(self) -> np.ndarray:
        """Orthonormal columns that span an additive spline, as rich as the rows allow."""
        numbers = self.frame.select_dtypes("number").to_numpy(float)
        knots = int(min(_KNOTS, min(self.units / 15, 200) / max(numbers.shape[1], 1)))
        columns = np.hstack([self.plain, *(_curves(column, knots) for column in numbers.T)])
        columns = standardise(columns[:, np.ptp(columns, axis=0) > 0])
        columns = self._within(columns) * np.sqrt(self.weights)[:, None]
        products = columns.T @ columns
        kept = full_rank(products / len(columns), rescale=False)
        return columns[:, kept] @ whitener(products[np.ix_(kept, kept)])


@dataclass(frozen=True, eq=False)
class Residualised:
    """One variable's aspects, a column each, as what the conditions explain and what is left."""

    fitted: np.ndarray
    left: np.ndarray


@dataclass(frozen=True, eq=False)
class ResidualPair:
    conditions: Conditions
    a: Residualised
    b: Residualised

    @cached_property
    def dependence(self) -> Dependence:
        """After additive splines."""
        return self._measure(*self._pair(*self._clearest_pair))

    def confirmed(self, rng: np.random.Generator) -> Dependence | None:
        """After trees, then neighbouring rows, have also taken out interactions and steps.

        None if those leave nothing of either variable.
        """
        rows, (i, j) = self.conditions, self._clearest_pair
        if rows.frame.columns.empty:
            return self.dependence
        left = np.column_stack(self._pair(i, j))
        fitted = np.column_stack([self.a.fitted[:, i], self.b.fitted[:, j]])
        features = np.hstack([fitted, _most_telling(rows.plain, fitted, left.prod(axis=1))])
        parts = rng.permutation(rows.units)[pd.factorize(rows.groups)[0]]
        left = np.column_stack([_boosted_out(features, v, rows.weights, parts % 3) for v in left.T])
        if left.var(axis=0).min() < DETERMINED:
            return None
        near = features[:, :_NEAR_COLUMNS]
        near = near + rng.normal(0, 1e-6, near.shape)
        left -= _of_neighbours(near, left, rows.weights, parts % 10)
        return self._measure(*left.T)

    @cached_property
    def _clearest_pair(self) -> tuple[int, ...]:
        pairs = np.ndindex(self.a.left.shape[1], self.b.left.shape[1])
        return min(pairs, key=lambda at: self._measure(*self._pair(*at)).p)

    def _pair(self, i: int, j: int) -> tuple[np.ndarray, np.ndarray]:
        return self.a.left[:, i], self.b.left[:, j]

    def _measure(self, a: np.ndarray, b: np.ndarray) -> Dependence:
        rows, w = self.conditions, self.conditions.weights
        products = w * a * b / np.sqrt(np.sum(w * a**2) * np.sum(w * b**2))
        correlation = float(products.sum())
        # Squares are taken about zero, as the hypothesis says, which is safe with rare levels.
        variance = float(np.sum(np.bincount(rows.groups, products) ** 2))
        least = min(np.average(w, weights=w * each**2) for each in (a, b)) / w.sum()
        variance = max(variance, least) * len(w) / (len(w) - rows.rank)
        tries = self.a.left.shape[1] * self.b.left.shape[1]
        return Dependence(correlation, float(np.sqrt(variance)), rows.units - 1, tries)


def _aspects(column: pd.Series, *, curved: bool) -> np.ndarray:
    """Standardised columns: a category's commonest levels, or a number and how extreme it is."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pd.factorize(column)[0]
        common = np.argsort(-np.bincount(codes), kind="stable")[:_LEVELS]
        values = (codes[:, None] == common[: 1 if len(common) == 2 else None]).astype(float)
    elif curved and column.nunique() > 2:
        values = np.column_stack([column, (column.rank(pct=True) - 0.5) ** 2])
    else:
        values = column.to_numpy(float)[:, None]
    return standardise(values[:, np.ptp(values, axis=0) > 0])[:, 1:]


def _curves(column: np.ndarray, knots: int) -> np.ndarray:
    """A square, and hinge terms at quantiles."""
    if knots < 1 or len(np.unique(column)) < 3:
        return np.empty((len(column), 0))
    hinges = hinge_terms(column, quantile_knots(column, knots - 1))
    return np.column_stack([(column - column.mean()) ** 2, *hinges])


def _most_telling(columns: np.ndarray, fitted: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The conditions that go most with the fits, or whose extremes go with the products."""
    scaled = standardise(columns[:, independent(columns)])[:, 1:]
    score = np.abs(scaled.T @ fitted).sum(axis=1) + np.abs((scaled**2 - 1).T @ products)
    return scaled[:, np.argsort(-score, kind="stable")[:_BOOSTED_COLUMNS]]


def _boosted_out(
    features: np.ndarray, values: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """What is left of `values` after trees that were grown on the other folds."""
    import lightgbm

    settings = {"learning_rate": 0.15, "num_leaves": 12, "min_data_in_leaf": 10, "verbose": -1}
    settings |= {"num_threads": 1, "deterministic": True, "force_col_wise": True}
    predicted = np.zeros(len(values))
    for fold in np.unique(folds):
        held = folds == fold
        train = lightgbm.Dataset(features[~held], values[~held], weight=weights[~held])
        predicted[held] = lightgbm.train(settings, train, 100).predict(features[held])
    # Trees that learnt only noise get no weight, and so cost no power.
    trust = np.sum(weights * predicted * values) / max(np.sum(weights * predicted**2), 1e-12)
    return values - np.clip(trust, 0, 1.5) * predicted


def _of_neighbours(
    points: np.ndarray, values: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """The mean of the nearest rows in other folds, which share a row's misfit but not its noise."""
    means = np.zeros_like(values)
    for fold in np.unique(folds):
        held = folds == fold
        _, nearest = KDTree(points[~held]).query(points[held], _NEIGHBOURS)
        shares = weights[~held][nearest, None]
        means[held] = (shares * values[~held][nearest]).sum(axis=1) / shares.sum(axis=1)
    return means


def evenness(values: np.ndarray) -> float:
    """The factor by which a negligible size shrinks: 1 for a number or an even split.

    Doubling a rare event's odds hardly moves a correlation or a standardised difference.
    """
    return float(2 * values.std()) if ((values == 0) | (values == 1)).all() else 1.0
