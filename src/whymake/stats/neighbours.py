"""Finding neighbours. Rows at the same point are searched for once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

_TIE = 1e-8
"""Distances this close, in standard deviations, are equal."""
_TREE_COLUMNS = 12
"""With more columns a tree rules out so few points that trying them all is quicker."""


@dataclass(frozen=True, eq=False)
class DistinctPoints:
    """The distinct points that some rows occupy."""

    points: np.ndarray
    of_row: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> Self:
        rounded = points.round(10) + 0.0
        if points.shape[1] == 1:
            distinct, of_row = np.unique(rounded[:, 0], return_inverse=True)
            return cls(distinct[:, None], of_row)
        return cls(*np.unique(rounded, axis=0, return_inverse=True))

    @classmethod
    def apart(cls, points: np.ndarray) -> Self:
        """Every row as a point of its own."""
        return cls(points, np.arange(len(points)))

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the values at each point, or else the number of rows."""
        return np.bincount(self.of_row, values)


@dataclass(frozen=True, eq=False)
class Matches:
    """Which donors each unit is matched to."""

    units: DistinctPoints
    donors: DistinctPoints
    links: csr_array
    """1 where a unit's point is matched to all the rows at a donor's point."""

    @property
    def sizes(self) -> np.ndarray:
        """Each unit's number of matches."""
        return (self.links @ self.donors.total())[self.units.of_row]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """For each unit, the mean of its donors' values. Zero if it has none."""
        totals = (self.links @ self.donors.total(values))[self.units.of_row]
        return totals / np.maximum(self.sizes, 1)

    def uses(self, power: int = 1) -> np.ndarray:
        """For each donor, the sum over its units of its share in their match, to this power."""
        shares = np.maximum(self.sizes, 1.0) ** -power
        return (self.units.total(shares) @ self.links)[self.donors.of_row]


def nearest(units: np.ndarray, donors: np.ndarray, k: int, reach: float = np.inf) -> Matches:
    """The `k` nearest donors within reach, and any that tie with the last of them."""
    own, other = DistinctPoints.of(units), DistinctPoints.of(donors)
    query, counts = _searcher(other.points, reach + _TIE), np.append(other.total(), 0)
    pending, width, pairs = np.arange(len(own.points)), k + 1, []
    while len(pending):
        distance, found = query(own.points[pending], width)
        last = (np.cumsum(counts[found], axis=1) < k).sum(axis=1).clip(max=width - 1)
        radius = distance[np.arange(len(pending)), last] + _TIE
        within = (distance <= radius[:, None]) & np.isfinite(distance)
        settled = ~within[:, -1]
        rows, columns = np.nonzero(within & settled[:, None])
        pairs.append(np.array([pending[rows], found[rows, columns]]))
        pending, width = pending[~settled], 2 * width
    return _matches(own, other, np.hstack(pairs))


def _searcher(
    candidates: np.ndarray, reach: float
) -> Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]:
    """From points and a count to the distances and positions of the nearest candidates, in order.

    Where too few are within reach, the rest are infinitely far, at a position after the last.
    """
    if candidates.shape[1] <= _TREE_COLUMNS:
        return partial(KDTree(candidates).query, distance_upper_bound=reach)
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(algorithm="brute").fit(candidates)

    def query(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        found = index.kneighbors(points, min(count, len(candidates)), return_distance=False)
        # The search's own distances come from products, and are too rough to show a tie.
        distance = np.full((len(points), count), np.inf)
        for place, column in enumerate(found.T):
            distance[:, place] = np.linalg.norm(points - candidates[column], axis=1)
        distance[distance >= reach] = np.inf
        order = np.argsort(distance, axis=1, kind="stable")
        distance = np.take_along_axis(distance, order, axis=1)
        found = np.take_along_axis(found, order.clip(max=found.shape[1] - 1), axis=1)
        return distance, np.where(np.isfinite(distance), found, len(candidates))

    return query


def nearest_unused(
    units: np.ndarray, donors: np.ndarray, k: int, reach: float, rng: np.random.Generator
) -> Matches:
    """Each unit in turn takes its nearest unused donor, `k` times round. Lots settle ties."""
    candidates = DistinctPoints.of(donors)
    shuffled = rng.permutation(len(donors))
    queue = shuffled[np.argsort(candidates.of_row[shuffled], kind="stable")]
    left = candidates.total()
    starts = np.cumsum(left) - left
    pool = _Pool(candidates.points, left)
    pairs: list[tuple[int, int]] = []
    for unit in np.tile(np.arange(len(units)), k):
        if len(pairs) == len(donors):
            break
        if (chosen := pool.nearest(units[unit], reach + _TIE)) is not None:
            left[chosen] -= 1
            pairs.append((unit, queue[starts[chosen] + left[chosen]]))
    found = np.array(pairs, int).reshape(-1, 2).T
    return _matches(DistinctPoints.apart(units), DistinctPoints.apart(donors), found)


class _Pool:
    """A tree of the points that have rows `left`, rebuilt once spent ones cost more than that."""

    def __init__(self, points: np.ndarray, left: np.ndarray) -> None:
        self._points, self._left = points, left
        self._rebuild()

    def _rebuild(self) -> None:
        self._live = np.flatnonzero(self._left)
        self._tree, self._wasted = KDTree(self._points[self._live]), 0

    def nearest(self, point: np.ndarray, reach: float) -> int | None:
        if self._wasted > len(self._live):
            self._rebuild()
        width = 8
        while True:
            distance, found = self._tree.query(point, width, distance_upper_bound=reach)
            candidates = self._live[found[np.isfinite(distance)]]
            if len(unused := candidates[self._left[candidates] > 0]):
                return int(unused[0])
            if len(candidates) < width:
                return None
            self._wasted, width = self._wasted + width, 4 * width


def _matches(units: DistinctPoints, donors: DistinctPoints, pairs: np.ndarray) -> Matches:
    shape = (len(units.points), len(donors.points))
    return Matches(units, donors, csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=shape))
