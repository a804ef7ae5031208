"""Local polynomials at the edge of one side of the cutoff, under a triangular kernel.

Each coefficient is a weighted sum of the outcomes, so the weights are all that is needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from whymake.data.discontinuity import Running
from whymake.spec.errors import NotApplicable
from whymake.stats.intervals import unit_sums

_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class Side:
    """One side's rows, the nearest to the cutoff first."""

    rows: np.ndarray
    """Their positions in the sample."""
    distance: np.ndarray
    """Never negative."""
    w: np.ndarray
    clustered: bool

    def within(self, bandwidth: float) -> "Side":
        end = np.searchsorted(self.distance, bandwidth)
        return Side(self.rows[:end], self.distance[:end], self.w[:end], self.clustered)

    @cached_property
    def distinct(self) -> np.ndarray:
        return self.distance[np.diff(self.distance, prepend=-1) > 0]

    def holding(self, scores: int) -> float:
        """The bandwidth that gives weight to this many distinct scores, or to all if fewer."""
        if scores < len(self.distinct):
            return float(self.distinct[scores])
        return float(self.distinct[-1] * (1 + 1 / len(self.distinct)))

    def smoother(self, bandwidth: float, order: int) -> np.ndarray:
        """A row of weights for each power of the distance. Rows beyond the bandwidth get none."""
        if np.searchsorted(self.distinct, bandwidth) <= order:
            raise NotApplicable(
                "The score takes too few distinct values near the cutoff to fit a curve on each "
                "side, which takes three. Widen any `bandwidth` that you set, or use a score that "
                "is measured more finely."
            )
        powers = np.vander(self.distance / bandwidth, order + 1, increasing=True)
        weighted = powers.T * (self.w * (1 - self.distance / bandwidth).clip(min=0))
        scaled = np.linalg.solve(weighted @ powers, weighted)
        return scaled / bandwidth ** np.arange(order + 1)[:, None]

    def noise(self, y: np.ndarray, *smoothers: np.ndarray) -> np.ndarray:
        """Residuals from each row's nearest neighbours or, with clusters, from each smoother."""
        if not self.clustered:
            return _neighbour_residuals(self.distance, y)[None]
        return np.array([y - polyval(self.distance, each @ y) for each in smoothers])

    def total(
        self, weights: np.ndarray, y: np.ndarray, cluster: np.ndarray | None, smoother: np.ndarray
    ) -> tuple[float, float]:
        """A weighted sum of these rows' outcomes, and its variance."""
        terms = weights * self.noise(y[self.rows], smoother)[0]
        groups = None if cluster is None else cluster[self.rows]
        return weights @ y[self.rows], squares(terms, groups)


def squares(terms: np.ndarray, cluster: np.ndarray | None) -> float:
    """The variance of a sum of these errors.

    Clusters never lower it: a curve through a few scores fits clusters of one score exactly.
    """
    sums = unit_sums(terms, cluster)
    return float(max(sums @ sums, terms @ terms))


def split(sample: Running, *, weighted: bool = True) -> tuple[Side, Side]:
    """The control side, then the treated side."""

    def side(members: np.ndarray) -> Side:
        rows = np.flatnonzero(members)
        rows = rows[np.argsort(np.abs(sample.distance[rows]), kind="stable")]
        w = sample.w[rows] if weighted else np.ones(len(rows))
        return Side(rows, np.abs(sample.distance[rows]), w, sample.cluster is not None)

    return side(~sample.eligible), side(sample.eligible)


def _neighbour_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each outcome less the mean of its three nearest neighbours, and of any that tie with them.

    `x` is in order.
    """
    first = np.diff(x, prepend=-np.inf) > 0
    values, group = x[first], np.cumsum(first) - 1
    padded = np.concatenate([[-np.inf], values, [np.inf]])
    counts, sums = (np.cumsum(np.r_[0, np.bincount(group, each)]) for each in (None, y))
    low, high = np.arange(len(values)), np.arange(len(values)) + 1
    for _ in range(_NEIGHBOURS):
        short = counts[high] - counts[low] <= min(_NEIGHBOURS, len(x) - 1)
        left, right = values - padded[low], padded[high + 1] - values
        low, high = low - (short & (left <= right)), high + (short & (right <= left))
    others = (counts[high] - counts[low] - 1)[group]
    return np.sqrt(others / (others + 1)) * (y - ((sums[high] - sums[low])[group] - y) / others)
