"""Two measures of the jump in the score's density at the cutoff."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import kl_div

from whymake.estimators.discontinuity.bandwidth import pilot_bandwidth
from whymake.estimators.discontinuity.sides import Side, squares
from whymake.spec.errors import NotApplicable
from whymake.stats.intervals import unit_sums

_LEAST_ROWS, _LEAST_SCORES = 25, 4
_WIDTHS = np.array([2, 1, 0.5])
"""Multiples of the normal reference bandwidth, since bunching may be broad or narrow."""
_BINS, _LUMPY = 14, 2
"""The bins of a side that show how lumpy it is, and the dispersion that is beyond chance."""
_STEP = np.array([1, -3, 3, -1]) / 2
"""The jump in the middle of four values that otherwise lie on a parabola."""


@dataclass(frozen=True)
class DensityJump:
    """A jump toward the treated side, as a share of the density at the cutoff."""

    size: float
    se: float

    @property
    def z(self) -> float:
        return self.size / self.se


def bandwidths(sides: tuple[Side, Side]) -> np.ndarray:
    if any(len(s.distinct) < _LEAST_SCORES or len(s.rows) < _LEAST_ROWS for s in sides):
        raise NotApplicable("One side has too few rows or scores to estimate its density.")
    least = max(max(s.holding(_LEAST_SCORES), s.distance[_LEAST_ROWS - 1]) for s in sides)
    reference = min(pilot_bandwidth(sides), *(side.distance[-1] / 2 for side in sides))
    return np.unique((reference * _WIDTHS).clip(min=least))


def density_step(
    sides: tuple[Side, Side], cluster: np.ndarray | None, bandwidth: float
) -> DensityJump:
    """Cattaneo, Jansson and Ma's (2020): the slopes of cubics through the distribution function."""
    nears = [side.within(bandwidth) for side in sides]
    control, treated = (_loadings(near, near.smoother(bandwidth, 3)[1]) for near in nears)
    terms = np.zeros(sum(len(side.rows) for side in sides))
    terms[nears[0].rows], terms[nears[1].rows] = -control, treated
    terms /= (abs(control.sum()) + abs(treated.sum())) / 2
    sums = unit_sums(terms - terms.mean(), cluster)
    return DensityJump(terms.sum(), np.sqrt(sums @ sums))


def _loadings(side: Side, weights: np.ndarray) -> np.ndarray:
    """What each row adds to this weighted sum of the numbers of rows nearer to the cutoff.

    Rows with the same score count as half nearer, so that both sides trace one curve.
    """
    group = np.searchsorted(side.distinct, side.distance)
    tied = np.bincount(group, weights)
    return (tied.sum() - np.cumsum(tied) + tied / 2)[group]


def bin_edges(sides: tuple[Side, Side], width: float, bins: int) -> list[np.ndarray]:
    """Each side's distances from the cutoff, about this far apart, between a lattice's scores."""
    near = (side.within(max(4 * width, side.holding(_LEAST_SCORES))) for side in sides)
    gaps = np.concatenate([np.diff(side.distinct) for side in near])
    gap = np.median(gaps) if len(gaps) else width
    steps = gap * max(width // gap, 1) * np.arange(bins + 1)
    return [min(side.distance[0], gap) - gap / 2 + steps for side in sides]


def count_step(
    sides: tuple[Side, Side], cluster: np.ndarray | None, bandwidth: float
) -> DensityJump:
    """From the log counts of the two bins on each side, which span half the bandwidth.

    Nothing is extrapolated, so a curved density hardly biases it. Its error grows with the jumps
    between bins further out, which show how lumpy the score is anyway. Unless they show it to be
    smooth, a cluster's rows may have come to their bin together.
    """
    counts, elsewhere, terms = [], [], np.zeros(sum(len(side.rows) for side in sides))
    bins = bin_edges(sides, bandwidth / 4, _BINS)
    for side, edges, weights in zip(sides, bins, (_STEP[1::-1], _STEP[2:]), strict=True):
        ends = np.searchsorted(side.distance, edges)
        own = np.diff(ends) + 0.5
        counts.append(own[:2])
        terms[side.rows[ends[0] : ends[2]]] = np.repeat(weights, np.diff(ends[:3]))
        outer = own[2:][edges[3:] < side.distance[-1]]
        elsewhere += [_between(outer[i : i + 4]).z ** 2 for i in range(len(outer) - 3)]
    step = _between(np.r_[counts[0][::-1], counts[1]])
    if elsewhere and np.mean(elsewhere) <= _LUMPY:
        return step
    together = squares(terms, cluster) / squares(terms, None) if terms.any() else 1.0
    return DensityJump(step.size, step.se * max(float(np.mean(elsewhere or [1])), together) ** 0.5)


def _between(counts: np.ndarray) -> DensityJump:
    """Its error is that of the likelihood ratio test, which copes with an empty bin."""
    size = _STEP @ np.log(counts)
    if abs(size) < 1e-4:
        return DensityJump(size, np.sqrt(_STEP**2 @ (1 / counts)))
    # The likeliest counts with no jump differ from those seen by a multiple of `_STEP`.
    limits = -counts / _STEP * (1 - 1e-12)
    ends = limits[_STEP > 0].max(), limits[_STEP < 0].min()
    smooth = counts + _STEP * brentq(lambda move: _STEP @ np.log(counts + move * _STEP), *ends)
    return DensityJump(size, abs(size) / np.sqrt(2 * kl_div(counts, smooth).sum()))
