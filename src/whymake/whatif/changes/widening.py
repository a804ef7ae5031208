"""The uncertainty that resampling cannot see: events too rare to show, and series too short."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from whymake.stats.intervals import critical
from whymake.whatif.changes.dependence import lag_one
from whymake.whatif.changes.linear import Linearised
from whymake.whatif.changes.periods import Periods
from whymake.whatif.changes.shapley import Contributions
from whymake.whatif.resampling import BootstrapInterval

RARE, FEW = 0.2, 20
"""Events count as rare below this share of the rows, and as few below this number on a side."""
MOST_PERSISTENT = 0.9


def widened(found: Contributions, linear: Linearised) -> Contributions:
    periods, values, gaps = linear.models.periods, [], []
    sides = [each.observed for each in periods.problems]
    for node, interval in zip(periods.nodes, found.values, strict=True):
        worth = [linear.worth(node, side) for side in sides]
        noise, total = linear.residuals.get(node, worth), np.concatenate(worth).var()
        gaps.append(_unseen(periods, node, worth))
        own = np.concatenate(noise).var() / total if total else 0.0
        values.append(_widen(interval, _persistence(periods, noise), own * gaps[-1]))
    observed = _widen(found.observed, _persistence(periods, worth), np.max(gaps, axis=0))
    return replace(found, values=values, observed=observed)


def _widen(interval: BootstrapInterval, factor: float, gaps: np.ndarray) -> BootstrapInterval:
    below, above = np.sqrt(factor * np.square([interval.below, interval.above]) + gaps).tolist()
    return replace(interval, below=below, above=above)


def _unseen(periods: Periods, node: str, worth: list[np.ndarray]) -> np.ndarray:
    """The variance to add, down and up, for a side's mean to reach Wilson's (1927) upper limit.

    A side that happens to lack a rare level or a long tail lacks it in every resample too. The
    size of such an event is taken from both sides.
    """
    z, gaps = critical(np.inf), np.zeros((2, 2))
    sides = [each.observed for each in periods.problems]
    weights = np.concatenate([side.weights for side in sides])
    for events in _events(np.concatenate(worth), bool(sides[0][node].levels)):
        if not (total := events @ weights):
            continue
        size = events**2 @ weights / total
        if total / size > RARE * weights.sum():
            continue
        for place, shares in enumerate(np.split(events / size, [len(sides[0])])):
            side = sides[place]
            n, p = side.weights.sum() ** 2 / (side.weights @ side.weights), side.mean(shares)
            if n * p < min(FEW, n):
                reach = (z * (0.5 - p) + np.sqrt(n * p * (1 - p) + z * z / 4)) / (n + z * z)
                gap = size**2 * (reach**2 - side.mean((shares - p) ** 2) / n)
                way = int((size > 0) == place)
                gaps[place, way] = max(gaps[place, way], gap)
    return gaps.sum(axis=0)


def _events(values: np.ndarray, levels: bool) -> Iterator[np.ndarray]:
    """How far the rows of each level, or of each tail, lie from the median."""
    away = values - np.median(values)
    parts = (away == each for each in np.unique(away)) if levels else (away > 0, away < 0)
    return (away * part for part in parts)


def _persistence(periods: Periods, values: list[np.ndarray]) -> float:
    """The variance of a mean over that which blocks find, were each side an AR(1) series.

    The lag-one correlation is rid of its bias in a short series (Kendall 1954).
    """
    if periods.resampling.noun != "periods":
        return 1.0
    units, block = [each.resampling.units for each in periods.problems], periods.resampling.block
    series = [np.bincount(u, v) / np.bincount(u) for u, v in zip(units, values, strict=True)]
    rho, n = lag_one(series), min(map(len, series))
    rho = np.clip(rho + (1 + 4 * rho) * 2 / sum(map(len, series)), 0, MOST_PERSISTENT)
    lags = np.abs(np.arange(1 - n, n))
    pairs = (1 - lags / n) / n
    true = pairs @ rho**lags
    seen = (pairs * (1 - lags / block).clip(0)) @ (rho**lags - true) / (1 - block / n)
    return max(float(true / seen), 1.0)
