"""A plasmode simulation: outcomes with a known effect, on the study's own rows.

The truth is no model that an estimator fits. It is a flexible fit, plus unpenalised least squares
of what that leaves, which puts back whatever the learners shrank.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Self

import numpy as np
from scipy.special import ndtr

from whymake.data.levels import levels_of, without_levels
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.balancing import within_levels
from whymake.estimators.nuisance.learners import additive_fit, flexible_fit
from whymake.estimators.nuisance.models import propensity_model
from whymake.estimators.population.tilting import tilt
from whymake.estimators.regression import population, settings_of
from whymake.spec.errors import NotApplicable
from whymake.stats.absorption import Levels
from whymake.stats.intervals import intraclass_correlation
from whymake.stats.learners.stages import BOTH_ARMS
from whymake.stats.normal_equations import independent

_UNITS_PER_TERM, _MOST_TERMS = 25, 100
"""Each further term fits some noise, which no estimator should be asked to follow."""


@dataclass(frozen=True, eq=False)
class Plasmode:
    sample: Sample
    means: np.ndarray
    """Each row's mean outcome under the control, the treated and its own condition."""
    residuals: np.ndarray
    loadings: np.ndarray
    """The weight that least squares puts on each row's outcome."""
    weights: np.ndarray
    """Each row's share of the target population."""

    @classmethod
    def of(cls, task: Task[Sample], effect: float | None = None, *, varying: bool = True) -> Self:
        """`effect` plants another average effect. Unless `varying`, every row has the average."""
        sample, weights = task.sample, population(task)
        treatments = np.array([*settings_of(sample), sample.t])
        if sample.dose or task.shared is None:
            means = additive_fit(sample, *treatments)
        else:
            plain = without_levels(sample)
            encoder, predict = flexible_fit(plain, task.rng("plasmode"))
            arms = predict(encoder(plain.x), BOTH_ARMS)
            means = np.array([*arms, np.where(sample.t == 1, arms[1], arms[0])])
        levels = levels_of(sample)
        rival = levels.regression(_columns(sample, levels), sample.y - means[2], sample.cluster)
        residuals, slope = rival.residuals, rival.coefficients[0]
        means = means + (sample.y - means[2] - residuals) + slope * (treatments - sample.t)
        residuals = residuals * np.sqrt(len(sample) / rival.residual_dof)
        if task.shared and not sample.dose:  # Held out, so they are as large as the learners find.
            residuals = sample.y - np.choose(sample.t.astype(int), task.shared.outcome.held_out)
        if task.estimand == "ato" and not sample.dose:
            weights = sample.w * tilt(propensity_model(task).mean, "ato")[0]
        fitted = np.average(means[1] - means[0], weights=weights)
        steps = (treatments - treatments[0]) / sample.step
        if not varying:
            means = means[0] + fitted * steps
        if effect is not None:
            if sample.definition.relative:
                effect *= np.average(means[0], weights=weights)
            means = means + (effect - fitted) * steps
        loadings = rival.loadings(sample.step * np.eye(1, rival.x.shape[1])[0])
        return cls(
            sample, means.clip(0, 1) if sample.binary else means, residuals, loadings, weights
        )

    @property
    def effect(self) -> float:
        return float(np.average(self.means[1] - self.means[0], weights=self.weights))

    @property
    def truth(self) -> float:
        """The effect on the answer's scale."""
        baseline = np.average(self.means[0], weights=self.weights)
        return self.effect / float(baseline) if self.sample.definition.relative else self.effect

    def draw(self, rng: np.random.Generator, side: int = 1) -> Sample:
        """The same `rng` with `side` −1 gives the antithetic draw, whose noise is opposite."""
        outcome = simulated_outcome(self.sample, self.means[2], self.residuals, rng, side)
        return self.sample.with_column(self.sample.outcome, outcome)


def simulated_outcome(
    sample: Sample, mean: np.ndarray, residuals: np.ndarray, rng: np.random.Generator, side: int = 1
) -> np.ndarray:
    """Outcomes around `mean`: each unit's residuals with a random sign, or yes/no draws."""
    groups, units = sample.groups, sample.groups.max() + 1
    if not sample.binary:
        return mean + side * rng.choice([-1, 1], units)[groups] * residuals
    # The correlation of two normals whose signs are correlated as the residuals are.
    tie = np.sin(np.pi / 2 * intraclass_correlation(residuals, groups))
    own, common = rng.normal(size=len(groups)), rng.normal(size=units)[groups]
    return 1.0 * (ndtr(side * (np.sqrt(1 - tie) * own + np.sqrt(tie) * common)) < mean)


def _columns(sample: Sample, levels: Levels) -> np.ndarray:
    """The treatment, each covariate column, and as many further terms as the rows allow."""
    plain, left = within_levels(sample, levels)
    x = np.column_stack([levels.left(sample.t), left])
    spare = len(x) - x.shape[1] - levels.rank
    if spare <= 2 or len(independent(x)) < x.shape[1]:
        raise NotApplicable("The rows are too few for the covariates to fit a rival model.")
    room = min((sample.groups.max() + 1) // _UNITS_PER_TERM, _MOST_TERMS, spare // 4)
    wider = np.column_stack([x, *map(levels.left, islice(_terms(plain), room))])
    kept = independent(wider)
    return wider[:, kept] if np.array_equal(kept[: x.shape[1]], range(x.shape[1])) else x


def _terms(x: np.ndarray) -> Iterator[np.ndarray]:
    """A step and a hinge at each number's median, and then products of pairs of columns."""
    for column in x.T:
        if len(np.unique(column)) > 2:
            yield from (column > np.median(column), np.abs(column - np.median(column)))
    bounded = ((x - x.mean(axis=0)) / x.std(axis=0)).clip(-3, 3)
    yield from (one * other for one, other in combinations(bounded.T, 2))
