"""Small levels that lack an arm: too many for a rule to name, and each too small to judge.

Rows are compared within a level, so such a level's effect is borrowed from the others.
"""

from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import xlogy

from whymake.checks.overlap.holes import RARE, scaled
from whymake.data.sample import Sample

_GRID, _STEPS = 25, 500


@dataclass(frozen=True, eq=False)
class Lacking:
    """The levels of one category in which one arm does not occur."""

    rows: np.ndarray
    """Marks their rows."""
    barred: np.ndarray
    """Each row's probability that its level had no chance of the arm. Zeros, if luck will do."""

    @classmethod
    def of(cls, sample: Sample, name: str, arm: int, alpha: float) -> Self:
        """Tests a mixture of binomials against one in which some levels have no chance."""
        codes, present = pd.factorize(sample.x[name])[0], sample.t == arm
        rows = np.bincount(codes, present)[codes] == 0
        if not rows.any():
            return cls(rows, np.zeros(len(rows)))
        units = sample.groups if sample.treated_whole else np.arange(len(sample))
        once = ~pd.DataFrame({"level": codes, "unit": units}).duplicated().to_numpy()
        counts = np.column_stack([np.bincount(codes, once & each) for each in (present, ~present)])
        kinds, kind, levels = np.unique(counts, axis=0, return_inverse=True, return_counts=True)
        # A chance of `RARE` counts half toward zero.
        least = 2 * scaled(RARE, present.mean())
        chances = np.r_[0, np.sin(np.linspace(np.arcsin(np.sqrt(least)), np.pi / 2, _GRID)) ** 2]
        logs = xlogy(kinds[:, :1], chances) + xlogy(kinds[:, 1:], 1 - chances)
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True)).clip(min=1e-200)
        with_zero, posterior = _mixture(likelihoods, levels)
        real = with_zero - _mixture(likelihoods[:, 1:], levels)[0] > log(2 / alpha)
        return cls(rows, real * posterior[kind.ravel()[codes], 0] * rows)


def _mixture(likelihoods: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """By EM (Laird 1978): the greatest log likelihood, and each kind's posterior of the columns."""
    shares = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(_STEPS):
        shares = shares * (counts / (likelihoods @ shares) @ likelihoods) / counts.sum()
    total = likelihoods @ shares
    return float(counts @ np.log(total)), likelihoods * shares / total[:, None]
