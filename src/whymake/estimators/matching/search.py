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
class Sites:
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
        """Every row as a site of its own."""
        return cls(points, np.arange(len(points)))

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the values at each site, or else the number of rows."""
        return np.bincount(self.of_row, values)


@dataclass(frozen=True, eq=False)
class Matches:
    """Which donors each seeker is matched to."""

    seekers: Sites
    donors: Sites
    links: csr_array
    """1 where a seekers' site is matched to all the rows at a donors' site."""

    @property
    def sizes(self) -> np.ndarray:
        """Each seeker's number of matches."""
        return (self.links @ self.donors.total())[self.seekers.of_row]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """For each seeker, the mean of its donors' values. Zero if it has none."""
        totals = (self.links @ self.donors.total(values))[self.seekers.of_row]
        return totals / np.maximum(self.sizes, 1)

    def uses(self, power: int = 1) -> np.ndarray:
        """For each donor, the sum over its seekers of its share in their match, to this power."""
        shares = np.maximum(self.sizes, 1.0) ** -power
        return (self.seekers.total(shares) @ self.links)[self.donors.of_row]


def nearest(seekers: np.ndarray, donors: np.ndarray, k: int, reach: float = np.inf) -> Matches:
    """The `k` nearest donors within reach, and any that tie with the last of them."""
    own, other = Sites.of(seekers), Sites.of(donors)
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
    sites: np.ndarray, reach: float
) -> Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]:
    """From points and a count to the distances and positions of their nearest sites, in order.

    Where too few are within reach, the rest are infinitely far, at a position after the last.
    """
    if sites.shape[1] <= _TREE_COLUMNS:
        return partial(KDTree(sites).query, distance_upper_bound=reach)
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(algorithm="brute").fit(sites)

    def query(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        found = index.kneighbors(points, min(count, len(sites)), return_distance=False)
        # The search's own distances come from products, and are too rough to show a tie.
        distance = np.full((len(points), count), np.inf)
        for place, column in enumerate(found.T):
            distance[:, place] = np.linalg.norm(points - sites[column], axis=1)
        distance[distance >= reach] = np.inf
        order = np.argsort(distance, axis=1, kind="stable")
        distance = np.take_along_axis(distance, order, axis=1)
        found = np.take_along_axis(found, order.clip(max=found.shape[1] - 1), axis=1)
        return distance, np.where(np.isfinite(distance), found, len(sites))

    return query


def nearest_unused(
    seekers: np.ndarray, donors: np.ndarray, k: int, reach: float, rng: np.random.Generator
) -> Matches:
    """Each seeker in turn takes its nearest unused donor, `k` times round. Lots settle ties."""
    sites = Sites.of(donors)
    shuffled = rng.permutation(len(donors))
    queue = shuffled[np.argsort(sites.of_row[shuffled], kind="stable")]
    left = sites.total()
    starts = np.cumsum(left) - left
    pool = _Pool(sites.points, left)
    pairs: list[tuple[int, int]] = []
    for seeker in np.tile(np.arange(len(seekers)), k):
        if len(pairs) == len(donors):
            break
        if (site := pool.nearest(seekers[seeker], reach + _TIE)) is not None:
            left[site] -= 1
            pairs.append((seeker, queue[starts[site] + left[site]]))
    found = np.array(pairs, int).reshape(-1, 2).T
    return _matches(Sites.apart(seekers), Sites.apart(donors), found)


class _Pool:
    """A tree of the sites that have rows `left`, rebuilt once spent sites cost more than that."""

    def __init__(self, points: np.ndarray, left: np.ndarray) -> None:
        self._points, self._left = points, left
        self._rebuild()

    def _rebuild(self) -> None:
        self._sites = np.flatnonzero(self._left)
        self._tree, self._wasted = KDTree(self._points[self._sites]), 0

    def nearest(self, point: np.ndarray, reach: float) -> int | None:
        if self._wasted > len(self._sites):
            self._rebuild()
        width = 8
        while True:
            distance, found = self._tree.query(point, width, distance_upper_bound=reach)
            sites = self._sites[found[np.isfinite(distance)]]
            if len(unused := sites[self._left[sites] > 0]):
                return int(unused[0])
            if len(sites) < width:
                return None
            self._wasted, width = self._wasted + width, 4 * width


def _matches(seekers: Sites, donors: Sites, pairs: np.ndarray) -> Matches:
    shape = (len(seekers.points), len(donors.points))
    return Matches(seekers, donors, csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=shape))
