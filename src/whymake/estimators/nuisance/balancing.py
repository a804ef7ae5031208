"""Residual balancing, after Athey, Imbens and Wager (2018).

Learners shrink many weak confounders, or many small levels, in the outcome and the propensity
alike, and the product of the two errors is a bias. So the out-of-fold residuals are regressed on
the covariates with no penalty, and what the weights leave unbalanced is taken out at those slopes.
That is the least change to the weights that balances every column exactly.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whymake.data.features import standardise
from whymake.data.sample import Sample
from whymake.data.tails import Tails
from whymake.estimators.base import Task
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

_AMPLE = 200
"""With so many independent units to a column, learners shrink too little to matter."""
_CROWDED = 2 / 3
"""The share of the rows that numeric columns may use up."""
_FEWEST_DOF = 4


@dataclass(frozen=True, eq=False)
class Balanced:
    """For some weighted sums of one set of residuals, each of which has a row here."""

    shift: np.ndarray
    """To add to each row's predicted outcome. Its mean over the target population is zero."""
    loadings: np.ndarray
    """The weight that each sum now puts on each row's residual."""
    inflated: np.ndarray
    """The same corrected for leverage, for a variance."""


@dataclass(frozen=True, eq=False)
class Balancer:
    model: LeastSquares
    """On the treatment's own columns, and then on the covariates'."""
    own: int
    modifier: np.ndarray | None = None
    """If given, the last column is this times the arm, and each arm is balanced on it alone."""

    @staticmethod
    def is_needed(task: Task[Sample]) -> bool:
        return not task.randomised and task.sample.groups.max() < _AMPLE * task.sample.width

    @classmethod
    def of(cls, task: Task[Sample], treatment: np.ndarray) -> Self | None:
        """None where there is no need, or where the covariates determine these columns."""
        sample = task.sample
        if not cls.is_needed(task):
            return None
        x = np.column_stack([treatment, balanced_columns(sample)])
        if not _can_fit(x):
            return None
        return cls(LeastSquares(x, sample.y, sample.w, sample.cluster), treatment.shape[1])

    @classmethod
    def of_arms(cls, task: Task[Sample]) -> Self | None:
        """For the means of the control and the treated arm, in that order.

        Common slopes make the arms resemble each other, but not the target population, which
        matters if the effect varies. They stray from it along the linear propensity score,
        so that score gets a slope in each arm.
        """
        t = task.sample.t
        if (pooled := cls.of(task, t[:, None])) is None or pooled.model.x.shape[1] == 1:
            return pooled
        score = t - replace(pooled.model, x=pooled.model.x[:, 1:], y=t).residuals
        x = np.column_stack([pooled.model.x, t * score])
        return cls(replace(pooled.model, x=x), 1, score) if _can_fit(x) else pooled

    @property
    def dof(self) -> float:
        """Those of the treatment's mean effect, which few clusters or many columns lower."""
        contrast = np.eye(1, self.model.x.shape[1])[0]
        if self.modifier is not None:
            contrast[-1] = self.modifier.mean()
        return self.model.infer(contrast, "").dof

    def __call__(
        self, loadings: np.ndarray, population: np.ndarray, residuals: np.ndarray
    ) -> Balanced:
        """Each row of `loadings` adds up to 1, and is meant to resemble the `population`."""
        x = self.model.x[:, self.own :]
        slopes = self.model.of(residuals).coefficients[self.own :]
        targets = np.tile(population @ x / population.sum(), (len(loadings), 1))
        shift = np.tile(x @ slopes, (len(loadings), 1))
        if self.modifier is not None:
            by_arm = np.outer([0, 1], self.modifier)
            targets[:, -1] = by_arm @ population / population.sum()
            shift += slopes[-1] * (by_arm - x[:, -1])
        gaps = np.pad(targets - loadings @ x, ((0, 0), (self.own, 0)))
        balanced = loadings + self.model.loadings(gaps)
        shift -= (targets @ slopes)[:, None]
        return Balanced(shift, balanced, self.model.inflated(balanced))


def _can_fit(x: np.ndarray) -> bool:
    return len(x) - x.shape[1] > _FEWEST_DOF and len(independent(x)) == x.shape[1]


def balanced_columns(sample: Sample) -> np.ndarray:
    """Every covariate column or, where numbers are too many, their leading principal components."""
    columns = Tails.of(sample.x).columns(sample.x)
    x, numeric = columns.values, columns.numeric
    room = max(int(_CROWDED * (len(x) - np.sum(~numeric))), 0)
    if numeric.sum() > room:
        numbers = standardise(x[:, numeric & (np.ptp(x, axis=0) > 0)])[:, 1:]
        components = np.linalg.svd(numbers, full_matrices=False)[0][:, :room]
        x = np.column_stack([components, x[:, ~numeric]])
    return x[:, independent(x)]
