"""The Bayesian bootstrap over rows, clusters or blocks of time, and intervals from it.

Rows are given random weights rather than drawn, so that no resample loses a rare level.
"""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from scipy.special import stdtr

from whymake.spec.errors import StudyError
from whymake.spec.level import tails
from whymake.stats.intervals import critical
from whymake.whatif.variables import Observed

FOLDS = 5
FEWEST_UNITS = 5
ROUNDING = 1e-8
"""A number this small beside its scale is an error of arithmetic."""


@dataclass(frozen=True, eq=False)
class BayesianBootstrap:
    units: np.ndarray
    """Each row's own number, its cluster's, or its period's in order."""
    noun: str
    block: int = 1

    @classmethod
    def of(cls, observed: Observed, block: int | None = None) -> Self:
        if observed.cluster is not None:
            made, key = cls(observed.cluster, "clusters"), "data.cluster"
        elif observed.period is not None:
            periods = np.unique(observed.period, return_inverse=True)[1]
            made, key = cls(periods, "periods", block or block_length(observed)), "model.block"
        else:
            return cls(np.arange(len(observed)), "rows")
        if made.independent < FEWEST_UNITS:
            raise StudyError(
                f"The rows fall into only {made.independent:.0f} independent groups, and an "
                f"interval takes at least {FEWEST_UNITS}. Check `{key}`."
            )
        return made

    @property
    def count(self) -> int:
        return int(self.units.max()) + 1

    @property
    def independent(self) -> float:
        return self.count / self.block

    @property
    def title(self) -> str:
        return self.noun if self.block == 1 else f"blocks of {self.block} periods"

    @property
    def groups(self) -> np.ndarray:
        """Sets of rows that are about independent of one another."""
        return self.units // self.block

    def folds(self, rng: np.random.Generator) -> np.ndarray:
        if self.noun == "periods":
            return self.units * FOLDS // self.count
        return rng.permutation(self.count)[self.units] % FOLDS

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Weights of mean and variance 1. A period's is the sum over the blocks that cover it."""
        starts = rng.standard_gamma(1 / self.block, self.count + self.block - 1)
        return np.convolve(starts, np.ones(self.block), "valid")[self.units]


@dataclass(frozen=True)
class BootstrapInterval:
    """A t interval, each half of which has its own standard error."""

    value: float
    below: float
    above: float
    dof: float

    @classmethod
    def of(cls, value: float, resampled: np.ndarray, units: float, shrinkage: float) -> Self:
        """The spread is taken about the estimate, so that a close second shape widens the interval.

        A half is stretched to take in the resamples' own range, as a long tail or a threshold close
        by can require. `shrinkage` is the share of the rows' freedom that the fits used up.
        """
        dof = 1 / (1 / (units - 1) + 1 / len(resampled))
        errors = (resampled - value) * np.sqrt((units + 1) / (units - 1) / (1 - shrinkage))
        ends = np.quantile(errors, tails()) * [-1, 1] / critical(dof)
        halves = np.maximum(np.sqrt(np.mean(errors**2)), ends)
        below, above = np.where(halves < ROUNDING * abs(value), 0.0, halves).tolist()
        return cls(value, below, above, dof)

    @property
    def margin(self) -> float:
        return critical(self.dof) * (self.below + self.above) / 2

    @property
    def ends(self) -> dict[str, float]:
        t = critical(self.dof)
        return {"ci_low": self.value - t * self.below, "ci_high": self.value + t * self.above}

    @property
    def chance_positive(self) -> float:
        se = self.below if self.value > 0 else self.above
        return float(stdtr(self.dof, self.value / se) if se else self.value > 0)


def block_length(observed: Observed) -> int:
    """Andrews's (1991) rule for the most persistent variable, leaving at least ten blocks."""
    assert observed.period is not None
    periods = np.unique(observed.period, return_inverse=True)[1]
    sizes, persistence = np.bincount(periods), 0.0
    for variable in observed.variables.values():
        series = np.bincount(periods, variable.values) / sizes
        series -= series.mean()
        if series.any():
            persistence = max(persistence, float(abs(series[1:] @ series[:-1]) / (series @ series)))
    n = len(sizes)
    length = 1.1447 * (n * (2 * persistence / (1 - persistence**2)) ** 2) ** (1 / 3)
    return max(min(ceil(max(length, n ** (1 / 3))), n // 10), 1)
