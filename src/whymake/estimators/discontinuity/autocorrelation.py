"""The variance of a jump in time, where neighbouring periods have correlated errors.

Residuals near the cutoff cannot show it, since the fit absorbs their slow swings. So the means of
short blocks, over a far longer stretch, are modelled as local parabolas plus white noise plus a
first-order autoregression, and the variance is averaged over the restricted likelihood.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.linalg import block_diag, null_space
from scipy.special import softmax

from whymake.data.discontinuity import Running
from whymake.data.scores import evenly_spaced
from whymake.estimators.discontinuity.bandwidth import Bandwidths
from whymake.estimators.discontinuity.sides import Side, split

_BLOCKS_PER_BANDWIDTH, _MOST_BLOCKS, _BLOCKS_PER_PARABOLA, _FEWEST = 10, 60, 20, 6
_RANGES = np.geomspace(0.5, 64, 8)
"""The numbers of blocks over which the correlation falls to 1/e."""
_RATIOS = np.r_[0, np.geomspace(0.05, 50, 10)]
"""The autoregression's variance over the white noise's."""
_EVIDENT, _PLAIN = 1.6, 2.6
"""By this many standard errors, the variance must exceed that of independent rows. Unevenly spaced
scores need the second, since they are less often time."""


@dataclass(frozen=True)
class _Blocks:
    """One side's. Each is divided by the error that its mean would have with independent rows."""

    distance: np.ndarray
    means: np.ndarray
    parabolas: np.ndarray
    loadings: np.ndarray
    variance: float
    """That side's part in the jump's, with independent rows."""


def correlated_error(
    sample: Running, y: np.ndarray, loadings: np.ndarray, bandwidths: Bandwidths
) -> tuple[float, float] | None:
    """The standard error of this sum of outcomes, and its degrees of freedom, if it is evidently
    larger than with independent rows."""
    rows = sample.off_heaps
    sides = split(sample.about(y, rows))
    if min(len(side.distinct) for side in sides) < _FEWEST:
        return None
    control, treated = (_blocks(side, y[rows], loadings[rows], bandwidths) for side in sides)
    if control is None or treated is None:
        return None
    position = np.r_[-control.distance, treated.distance]
    gaps = np.abs(position[:, None] - position) / np.median(np.diff(np.sort(position)))
    contrasts = null_space(block_diag(control.parabolas, treated.parabolas).T)
    left, dof = np.r_[control.means, treated.means] @ contrasts, contrasts.shape[1]
    weights = np.r_[control.loadings, treated.loadings]
    likelihoods, factors = [], []
    for reach in _RANGES:
        correlation = np.exp(-gaps / reach)
        values, vectors = np.linalg.eigh(contrasts.T @ correlation @ contrasts)
        ratios = _RATIOS / values.mean()
        variances = 1 + np.outer(ratios, values)
        scale = np.mean((left @ vectors) ** 2 / variances, axis=1).clip(min=1e-300)
        likelihoods.append(-(np.log(variances).sum(axis=1) + dof * np.log(scale)) / 2)
        carried = weights @ correlation @ weights / (weights @ weights)
        factors.append(np.log(scale * (1 + ratios * carried)))
    chances, logs = softmax(np.ravel(likelihoods)), np.ravel(factors)
    mean = chances @ logs
    spread = chances @ (logs - mean) ** 2 + 2 / dof
    if mean < (_EVIDENT if evenly_spaced(sides[1].distinct) else _PLAIN) * np.sqrt(spread):
        return None
    return float(np.sqrt(np.exp(mean) * (control.variance + treated.variance))), float(2 / spread)


def _blocks(
    side: Side, y: np.ndarray, loadings: np.ndarray, bandwidths: Bandwidths
) -> _Blocks | None:
    main, bias = np.searchsorted(side.distinct, [bandwidths.main, bandwidths.bias])
    size = max(ceil(main / _BLOCKS_PER_BANDWIDTH), ceil(bias / _MOST_BLOCKS), 1)
    near = side.within(side.holding(size * _MOST_BLOCKS))
    y, loadings = y[near.rows], loadings[near.rows]
    block = np.searchsorted(near.distinct, near.distance) // size
    total = np.bincount(block, near.w)
    pieces = max(round(len(total) / max(2 * bias / size, _BLOCKS_PER_PARABOLA)), 1)
    piece = np.arange(len(total)) * pieces // len(total)
    squares = replace(near, clustered=False).noise(y)[0] ** 2
    if not squares.any():
        return None
    noise = np.bincount(piece[block], near.w**2 * squares) / np.bincount(piece[block], near.w**2)
    noise = noise.clip(min=noise.mean() / 20)[piece]
    error = np.sqrt(noise * np.bincount(block, near.w**2)) / total

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(block, near.w * values) / total

    powers = np.column_stack([means((near.distance / near.distance[-1]) ** k) for k in range(3)])
    powers *= (error.mean() / error)[:, None]
    return _Blocks(
        means(near.distance),
        means(y - y.mean()) / error,
        block_diag(*(powers[piece == each] for each in range(pieces))),
        np.bincount(block, loadings) * error,
        loadings**2 @ noise[block],
    )
