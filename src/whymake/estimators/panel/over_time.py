"""Intervals from the time series of the gap between the treated and their controls before adoption.

With few donors, chance is judged over time rather than across units, as Chernozhukov, Wüthrich
and Zhu (2021) propose. Their tests need a past many times as long as the treatment, so the gap
is modelled instead: white noise plus an autoregression that may be as slow as a random walk.
The interval averages over the two's sizes and the persistence, by their restricted likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.signal import correlate
from scipy.special import fdtrc, softmax, stdtr

from whymake.estimators.panel import placebo
from whymake.spec.level import USUAL, confidence_level
from whymake.spec.results import Estimate
from whymake.spec.words import count
from whymake.stats.intervals import critical

AMPLE = 20
"""A past this long needs no help from placebos."""
LONGEST = 300
"""The most periods that are learned from."""
_PERSISTENCE, _SLOW_SHARE = (
    grid.reshape(-1, 1)
    for grid in np.meshgrid(
        [0, 0.3, 0.5, 0.65, 0.8, 0.88, 0.94, 0.98, 1], [1, 0.85, 0.6, 0.3, 0.1, 0.02]
    )
)
_FAR, _DOFS = 0.99, np.geomspace(LONGEST, 1, 60)
_TAILS = [critical(dof, _FAR) / critical(dof, USUAL) for dof in _DOFS]


class Margin(NamedTuple):
    """An interval's half-width, its degrees of freedom, and the periods behind it."""

    size: float
    dof: float
    periods: int


@dataclass(frozen=True)
class GapModel:
    """What one series of gaps tells of its own noise, under each model of the grid."""

    chances: np.ndarray
    variances: np.ndarray
    periods: int

    @classmethod
    def of(cls, gap: np.ndarray) -> Self:
        """The gap is NaN where it was not seen."""
        time = np.flatnonzero(~np.isnan(gap))[-LONGEST:]
        steps, lags = np.diff(gap[time]), abs(time[:, None] - time)
        fits = []
        for variogram in _variograms(time[-1] + 1):
            root = np.linalg.cholesky(-np.diff(np.diff(variogram[lags], axis=0)))
            variance = max(np.mean(solve_triangular(root, steps, lower=True) ** 2), 1e-300)
            likelihood = -np.log(root.diagonal()).sum() - len(steps) * np.log(variance) / 2
            fits.append((likelihood, variance))
        likelihoods, variances = np.transpose(fits)
        return cls(softmax(likelihoods), variances, len(time))

    def margin(self, contrast: np.ndarray) -> Margin:
        """What a sum of the gaps, with these weights that add up to 0, stays within."""
        products = correlate(contrast, contrast)[len(contrast) - 1 :]
        scales = np.sqrt(np.maximum(-2 * _variograms(len(contrast)) @ products, 0) * self.variances)
        dof, top = self.periods - 1, scales.max()
        if not scales.all():
            return Margin(0.0, dof, self.periods)

        def quantile(level: float) -> float:
            def excess(size: float) -> float:
                return 2 * self.chances @ stdtr(dof, -size * top / scales) - (1 - level)

            return float(top * brentq(excess, 0, 2 * critical(dof, level)))

        # Doubt about the model fattens the tails, as fewer degrees of freedom would.
        sizes = {level: quantile(level) for level in {_FAR, USUAL, confidence_level()}}
        fattened = float(np.interp(sizes[_FAR] / sizes[USUAL], _TAILS, _DOFS))
        return Margin(sizes[confidence_level()], fattened, self.periods)


def joint(margins: Sequence[Margin], gaps: Sequence[np.ndarray]) -> Margin:
    """The margin of a sum over several series, which move together as their steps did."""
    if len(margins) == 1:
        return margins[0]
    sizes, dofs, periods = np.transpose(margins)
    together = pd.DataFrame(np.diff(gaps).T).corr().fillna(1.0).clip(lower=0).to_numpy()
    return Margin(float(np.sqrt(sizes @ together @ sizes)), float(dofs.min()), int(periods.min()))


def surge(treated: np.ndarray, donors: np.ndarray, before: int, least: float) -> float:
    """How many times noisier the donors have clearly become since adoption, as in a peak season.
    It is infinite if they never moved before. Paths are NaN in gaps, and `treated` is one path."""
    steps = np.ma.masked_invalid(np.diff(donors))
    if len(donors) > 1:
        apart = np.ma.masked_where(np.broadcast_to(steps.count(axis=0) < 2, steps.shape), steps)
        return _rise(apart - apart.mean(axis=0), before - 1, 1 - 1 / len(donors), least)
    # A lone donor's steps hold what all units share, and the gap's hold the effect's own changes.
    gap = np.ma.masked_invalid(np.diff(treated - donors))
    gap[:, before - 1] = np.ma.masked
    alone = _rise(steps, before - 1, 1, least)
    if np.isinf(alone) and not gap[:, before:].count():
        return alone
    return min(alone, _rise(gap, before - 1, 1, least))


def _rise(steps: np.ma.MaskedArray, split: int, free: float, least: float) -> float:
    early, late = (part.compressed() for part in (steps[:, :split], steps[:, split:]))
    if not len(early) or not len(late) or (now := np.mean(late**2)) <= least**2:
        return 1.0
    if (then := np.mean(early**2)) <= least**2:
        return np.inf
    # Neighbouring steps share their noise, so three are worth two.
    dofs = (max(2 / 3 * free * len(part), 1) for part in (late, early))
    return float(np.sqrt(now / then)) if fdtrc(*dofs, now / then) < 1 - USUAL else 1.0


def interval(value: float, margin: Margin, n: int, least: float) -> Estimate:
    value, size = float(value), max(margin.size, least)
    method = f"the gap's swings in {count(margin.periods, 'earlier period')}"
    note = (
        "The interval takes the gap to the controls to be as steady as it was before adoption, "
        "unless they have clearly grown noisier."
    )
    se = size / critical(margin.dof)
    return Estimate(value, se, value - size, value + size, method, n, "att", note, margin.dof)


def needs_placebos(periods: int, donors: int) -> bool:
    """A short past can hide slow swings, which enough donors show. Then the wider one stands."""
    return periods < AMPLE and donors > placebo.FEW


def wider(*results: Estimate) -> Estimate:
    return max(results, key=lambda result: result.ci_high - result.ci_low)


@lru_cache(4)
def _variograms(length: int) -> np.ndarray:
    """For each model, half the variance of a change over 0, 1, 2, ... periods."""
    slow = np.cumsum(_PERSISTENCE ** np.arange(length - 1), axis=1)
    return np.pad(1 - _SLOW_SHARE + _SLOW_SHARE * slow, ((0, 0), (1, 0)))
