"""The generalised propensity score: how likely each row was to get each dose."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from whymake.data.sample import Sample

_BANDS = 20
_QUANTILES = 2001


@dataclass(frozen=True, eq=False)
class GeneralisedPropensity:
    """A row's dose is its own centre, plus its own spread times noise of one common shape.

    Chances are taken over bands of doses, so that whole-numbered doses need no special care.
    A heap at the least dose has a chance of its own, and the rest then describes the other rows.
    """

    centre: np.ndarray
    spread: np.ndarray
    noise: np.ndarray
    """Evenly spaced quantiles."""
    edges: np.ndarray
    """Between the bands, which hold about equal numbers of rows."""
    heap: np.ndarray | None = None
    """Each row's chance of the least dose, which is then the first band."""

    @classmethod
    def of(
        cls, sample: Sample, centre: np.ndarray, spread: np.ndarray, heap: np.ndarray | None = None
    ) -> Self:
        distinct = np.unique(sample.t)
        cuts = np.quantile(sample.t, np.linspace(0, 1, _BANDS + 1)[1:-1], method="lower")
        below = np.unique(np.searchsorted(distinct, cuts).clip(max=len(distinct) - 2))
        if heap is not None:
            below = np.union1d(0, below)
        spread = spread.clip(min=max(0.05 * spread.mean(), 1e-6 * sample.t.std()))
        noise = np.quantile(
            (sample.t - centre) / spread,
            (np.arange(_QUANTILES) + 0.5) / _QUANTILES,
            weights=sample.w if heap is None else sample.w * (sample.t > distinct[0]),
            method="inverted_cdf",
        )
        return cls(centre, spread, noise, (distinct[below] + distinct[below + 1]) / 2, heap)

    def band(self, dose: np.ndarray | float) -> np.ndarray:
        return np.searchsorted(self.edges, dose)

    def chance(self, dose: np.ndarray | float) -> np.ndarray:
        """Each row's chance of a dose in the same band as this one, or as its own."""
        band = self.band(dose)
        low, high = (
            np.searchsorted(self.noise, (self._bounds[edge] - self.centre) / self.spread)
            for edge in (band, band + 1)
        )
        chance = (high - low) / _QUANTILES
        if self.heap is None:
            return chance
        return np.where(band == 0, self.heap, (1 - self.heap) * chance)

    def weights(self, sample: Sample, most: float) -> np.ndarray:
        """What makes the rows of every band resemble all the rows. They average 1 in each."""
        band = self.band(sample.t)
        totals = np.bincount(band, sample.w)
        usual = totals[band] / totals.sum()
        ratio = usual / np.maximum(self.chance(sample.t), usual / most)
        return ratio * totals[band] / np.bincount(band, sample.w * ratio)[band]

    @cached_property
    def _bounds(self) -> np.ndarray:
        first = self.edges[0] if self.heap is None else -np.inf
        return np.concatenate([[-np.inf, first], self.edges[1:], [np.inf]])
