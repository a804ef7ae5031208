"""What the spacing and the counts of a cutoff's scores show: heaps, and series in time."""

import numpy as np
import pandas as pd
from scipy.special import betainc

_TALLER = 1.5
"""A heap holds this many times the mean of its two neighbours."""
_LEAST_ROWS = 10
_ANY, _EACH, _ROUND = 0.01, 0.02, 1e-6
"""P-values: that there are heaps at all, that a score is one, and that round numbers are."""
_FEW_ROWS, _MANY_PERIODS, _UNEVEN = 5, 40, 3


def heaps(score: np.ndarray, cluster: np.ndarray | None) -> np.ndarray:
    """Which rows have a score that holds far more units than the scores on either side of it."""
    values, group, counts = np.unique(score, return_inverse=True, return_counts=True)
    if len(values) < 5 or counts.max() < 3:
        return np.zeros(len(score), bool)
    if cluster is not None:
        counts = np.bincount(np.unique(cluster * len(values) + group) % len(values))
    padded = np.pad(counts, 1, "reflect")
    beside = padded[:-2] + padded[2:]
    peaks = (counts > np.maximum(padded[:-2], padded[2:])) & (2 * counts > _TALLER * beside)
    peaks[[0, -1]] &= counts[[0, -1]] > 2 * beside[[0, -1]]  # A steep slope also ends in a peak.
    p = np.where(peaks, _p_value(counts, beside), 1)
    ranked = np.sort(p[counts + beside >= _LEAST_ROWS])
    some = (ranked * len(ranked) < _ANY * np.arange(1, len(ranked) + 1)).any()  # Simes's test.
    return ((some & (p < _EACH)) | _round_heaps(values, counts, beside))[group]


def _round_heaps(values: np.ndarray, counts: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """The multiples of the smallest round number at which most are tall, if too low to tell one
    by one."""
    power = np.floor(np.log10(np.ptp(values)))
    for step in np.outer(10 ** np.arange(power - 4, power + 1), [1, 2, 2.5, 5]).ravel():
        on = np.abs(values / step - np.rint(values / step)) < 1e-7
        if not 3 <= on.sum() <= 0.6 * len(on):
            continue
        tall = np.average(2 * counts[on] > _TALLER * beside[on], weights=beside[on])
        if tall > 0.75 and _p_value(counts[on].sum(), beside[on].sum()) < _ROUND:
            return on
    return np.zeros(len(values), bool)


def _p_value(count: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """The chance that one of three equally likely scores holds so many of their rows."""
    return betainc(count, beside + 1, 1 / 3)


def levelled(score: np.ndarray, heaped: np.ndarray) -> np.ndarray:
    """Which rows stay when each heap is cut down to the count that its neighbours suggest."""
    values, counts = np.unique(score[~heaped], return_counts=True)
    on_heaps, kept = score[heaped], ~heaped
    place = pd.Series(on_heaps).groupby(on_heaps).cumcount().to_numpy()
    kept[heaped] = place < np.rint(np.interp(on_heaps, values, counts))
    return kept


def is_series(score: np.ndarray) -> bool:
    """Whether it looks like time: a few rows to each of evenly spaced values, or rows that come at
    a steady rate from first to last."""
    values, counts = np.unique(score, return_counts=True)
    low, high = np.quantile(counts, [0.25, 0.75])
    if evenly_spaced(values):
        return bool(high <= _FEW_ROWS or (len(values) >= _MANY_PERIODS and high <= _UNEVEN * low))
    rates = np.histogram(score, 10)[0]
    return bool(rates.max() <= _UNEVEN * rates.min())


def evenly_spaced(values: np.ndarray) -> bool:
    """But for gaps such as weekends, and the lengths of months. They are distinct and in order."""
    gaps = np.diff(values)
    return bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.11) >= 0.5)
