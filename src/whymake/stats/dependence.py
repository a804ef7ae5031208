"""How much correlated rows add to the variance of an estimate.

An estimate's error is a sum of loadings times residuals. Two rows add to its variance only if
both their loadings and their residuals are correlated (Moulton 1986).
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft


def autocovariances(loadings: np.ndarray, residuals: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """What pairs of rows add to the variance, by the number of periods between them.

    A row's pair with itself is left out. The lags end where two in a row add nothing (Geyer 1992).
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
