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
from whymake.data.levels import levels_of, without_levels
from whymake.data.rows.width import require_room
from whymake.data.sample import Sample
from whymake.data.tails import Tails
from whymake.estimators.base import Task
from whymake.estimators.nuisance.levels import absorbs
from whymake.spec.errors import NotApplicable
from whymake.stats.absorption import Levels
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
    own: np.ndarray
    """Those own columns, as they were before any levels were absorbed."""
    modifiers: tuple[np.ndarray, ...] = ()
    """The last columns are these times the arm, and each arm is balanced on them alone."""

    @staticmethod
    def is_needed(task: Task[Sample]) -> bool:
        few = task.sample.groups.max() < _AMPLE * task.sample.width
        return not task.randomised and (few or absorbs(task))

    @classmethod
    def of(cls, task: Task[Sample], treatment: np.ndarray) -> Self | None:
        """None where there is no need, or where the covariates determine these columns."""
        sample = task.sample
        if not cls.is_needed(task):
            return None
        levels = levels_of(sample)
        held = within_levels(sample, levels)[1]

        def regression(own: np.ndarray) -> LeastSquares:
            x = np.column_stack([levels.left(own), held])
            return levels.regression(x, sample.y, sample.cluster)

        # A dose's columns hold its learners' errors, which no covariate determines.
        varies = not (levels.codes and sample.dose) or _can_fit(regression(sample.t))
        if varies and _can_fit(model := regression(treatment)):
            return cls(model, treatment)
        if levels.codes:  # Nothing else would adjust for them.
            raise NotApplicable(
                f"The covariates determine `{sample.treatment}` in these {len(sample):,} rows, "
                "so its effect cannot be told apart from theirs."
            )
        return None

    @classmethod
    def of_arms(cls, task: Task[Sample]) -> Self | None:
        """For the means of the control and the treated arm, in that order.

        Common slopes make the arms resemble each other, but not the target population, which
        matters if the effect varies. They stray from it along the linear propensity score,
        so that score gets a slope in each arm. A small absorbed level also counts for less than
        its share, and a lone row for nothing, so what its level leaves of a row gets one too.
        """
        t = task.sample.t
        if (pooled := cls.of(task, t[:, None])) is None:
            return None
        model, levels = pooled.model, levels_of(task.sample)
        if model.x.shape[1] == 1 and not levels.codes:
            return pooled
        # Of all that the covariates leave, the treatment's coefficient rests on this part alone.
        direction = model.loadings(np.eye(1, model.x.shape[1])[0])
        left = direction / np.where(model.weights > 0, model.weights, np.inf)
        score = t - left / (left @ direction)
        found = pooled
        for modifier in (score, levels.room()) if levels.codes else (score,):
            wider = replace(model, x=np.column_stack([found.model.x, levels.left(t * modifier)]))
            if _can_fit(wider):
                found = cls(wider, pooled.own, (*found.modifiers, modifier))
        return found

    @property
    def dof(self) -> float:
        """Those of the treatment's mean effect, which few clusters or many columns lower."""
        contrast = np.eye(1, self.model.x.shape[1])[0]
        for at, modifier in enumerate(self.modifiers, -len(self.modifiers)):
            contrast[at] = modifier.mean()
        return self.model.infer(contrast, "").dof

    def __call__(
        self, loadings: np.ndarray, population: np.ndarray, residuals: np.ndarray
    ) -> Balanced:
        """Each row of `loadings` adds up to 1, and is meant to resemble the `population`."""
        model, share, count = self.model, population / population.sum(), self.own.shape[1]
        fit, gaps = model.of(residuals), share - loadings
        explained = residuals - fit.residuals - self.own @ fit.coefficients[:count]
        shift = np.tile(explained, (len(loadings), 1))
        # Projected on all the columns, the gaps would move the treatment's own too.
        undone = np.zeros((len(loadings), model.x.shape[1]))
        undone[:, :count] = -gaps @ self.own
        for at, modifier in enumerate(self.modifiers, -len(self.modifiers)):
            by_arm = (np.array([[0], [1]]) - self.own[:, 0]) * modifier
            undone[:, at] = by_arm @ share
            shift += fit.coefficients[at] * by_arm
        w = model.weights
        left = [w * model.of(gap / np.where(w > 0, w, np.inf)).residuals for gap in gaps]
        balanced = share - np.array(left) + model.loadings(undone)
        return Balanced(shift - (shift @ share)[:, None], balanced, model.inflated(balanced))


def _can_fit(model: LeastSquares) -> bool:
    return model.residual_dof >= _FEWEST_DOF and len(independent(model.x)) == model.x.shape[1]


def balanced_columns(sample: Sample, spent: int = 0) -> np.ndarray:
    """Every covariate column or, where numbers are too many, their leading principal components.

    `spent` is the number of a model's other coefficients.
    """
    require_room(sample.x)
    columns = Tails.of(sample.x).columns(sample.x)
    x, numeric = columns.values, columns.numeric
    room = max(int(_CROWDED * (len(x) - np.sum(~numeric) - spent)), 0)
    if numeric.sum() > room:
        numbers = standardise(x[:, numeric & (np.ptp(x, axis=0) > 0)])[:, 1:]
        components = np.linalg.svd(numbers, full_matrices=False)[0][:, :room]
        x = np.column_stack([components, x[:, ~numeric]])
    return x[:, independent(x)]


def within_levels(sample: Sample, levels: Levels) -> tuple[np.ndarray, np.ndarray]:
    """The columns of what is not absorbed: as they are, and as the levels leave them."""
    x = balanced_columns(without_levels(sample), levels.rank)
    if not levels.codes:
        return x, x
    kept = independent(left := levels.left(x))
    return x[:, kept], left[:, kept]
