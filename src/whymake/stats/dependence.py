"""How much correlated rows add to the variance of an estimate.

An estimate's error is a sum of loadings times residuals. Two rows add to its variance only if
both their loadings and their residuals are correlated (Moulton 1986).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import chdtrc


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of rows that share a unit, less those that share a declared cluster too."""

    units: np.ndarray
    """Numbered from 0."""
    cluster: np.ndarray | None = None

    @cached_property
    def _cells(self) -> tuple[np.ndarray | None, np.ndarray]:
        """Each row's part of a unit that lies in one cluster, and each such part's unit."""
        if self.cluster is None:
            return None, self.units
        width = int(self.cluster.max()) + 1
        cells, keys = pd.factorize(self.units.astype(np.int64) * width + self.cluster)
        return cells, keys // width

    @cached_property
    def count(self) -> float:
        return self.products(np.ones(len(self.units)))

    @property
    def nested(self) -> bool:
        """Whether the units are made of whole clusters, or nearly so."""
        return self.cluster is None or len(self._cells[1]) < 1.2 * len(np.unique(self.cluster))

    def products(self, values: np.ndarray) -> float:
        sums = self._sums(values)
        return float(np.sum(np.bincount(self._cells[1], sums) ** 2) - sums @ sums)

    def correlation(self, values: np.ndarray) -> float:
        """The intraclass correlation of centred values."""
        return self.products(values) / max(self.count * np.mean(values**2), 1e-300)

    def p_value(self, values: np.ndarray) -> float:
        """Of no correlation, against random changes of sign, by a χ² of the same skew."""
        squares = self._sums(values / (values.std() or 1)) ** 2
        own = np.bincount(self._cells[1], squares)
        spread = (own**2 - np.bincount(self._cells[1], squares**2)).clip(min=0)
        if not spread.sum() > 1e-9:
            return 1.0
        z = self.products(values / (values.std() or 1)) / np.sqrt(2 * spread.sum())
        dof = spread.sum() ** 3 / np.sum(spread**1.5) ** 2
        return float(chdtrc(dof, max(dof + z * np.sqrt(2 * dof), 0)))

    def _sums(self, values: np.ndarray) -> np.ndarray:
        cells = self._cells[0]
        return values if cells is None else np.bincount(cells, values)


def detrended(values: np.ndarray, *trends: np.ndarray) -> np.ndarray:
    """Less a cubic in each of the trends."""
    x = np.hstack([np.vander((each - each.mean()) / (each.std() or 1), 4) for each in trends])
    return values - x @ np.linalg.lstsq(x.T @ x, x.T @ values, rcond=1e-10)[0]


def autocovariances(loadings: np.ndarray, residuals: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """What pairs of rows add to the variance, by the number of periods between them.

    A row's pair with itself is left out. The lags end where two in a row add nothing.
    """
    sums = np.array([np.bincount(rank, each) for each in (loadings, residuals, None)], float)
    periods = sums.shape[1]
    size = next_fast_len(2 * periods)
    products = irfft(np.abs(rfft(sums, size)) ** 2, size)[:, : periods // 2 + 1]
    products[:, 0] -= loadings @ loadings, residuals @ residuals, len(rank)
    added = products[0] * products[1] / products[2].clip(min=1)
    added[1:] *= 2
    ended = np.append(added[1:-1:2] + added[2::2] <= 0, True)
    return added[: 1 + 2 * int(ended.argmax())]


def missed_by_blocks(
    loadings: np.ndarray, residuals: np.ndarray, period: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The share of the variance that lies between neighbouring blocks, for each number of them."""
    distinct, rank = np.unique(period, return_inverse=True)
    added = autocovariances(loadings, residuals, rank).clip(min=0)
    own = (loadings @ loadings) * (residuals @ residuals) / len(rank)
    apart = (np.outer(counts, np.arange(len(added))) / len(distinct)).clip(max=1)
    return apart @ added / (own + added.sum()) if own else np.zeros(len(counts))
