"""Outcomes with a known effect, simulated on the study's own rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.learners import additive_fit, flexible_fit
from whymake.estimators.population.tilting import tilt
from whymake.estimators.regression import population, settings_of
from whymake.spec.errors import NotApplicable
from whymake.stats.intervals import intraclass_correlation
from whymake.stats.learners.stages import BOTH_ARMS


@dataclass(frozen=True, eq=False)
class Plasmode:
    """The real covariates and treatment, with a fitted model taken for the truth."""

    sample: Sample
    mean: np.ndarray
    residuals: np.ndarray
    effect: float

    @classmethod
    def of(cls, task: Task[Sample], effect: float | None) -> Self:
        sample = task.sample
        if task.shared is None:
            raise NotApplicable("An arm has too few rows to fit a model to simulate from.")
        low, high = settings_of(sample)
        weights = population(task)
        if sample.dose:
            means = additive_fit(sample, low, high, sample.t)
            residuals = sample.y - means[2]
        else:
            encoder, predict = flexible_fit(sample, task.rng("world"))
            arms = predict(encoder(sample.x), BOTH_ARMS)
            means = np.array([*arms, np.where(sample.t == 1, arms[1], arms[0])])
            held_out = task.shared.outcome.mean
            residuals = sample.y - np.where(sample.t == 1, held_out[1], held_out[0])
            if task.estimand == "ato":
                weights = sample.w * tilt(task.shared.propensity.mean, "ato")[0]
        if effect is not None:
            shift = (effect - np.average(means[1] - means[0], weights=weights)) / sample.step
            means = means + shift * (np.array([low, high, sample.t]) - low.mean())
        if sample.binary:
            means = means.clip(0, 1)
        truth = np.average(means[1] - means[0], weights=weights)
        return cls(sample, means[2], residuals, float(truth))

    def draw(self, rng: np.random.Generator) -> Sample:
        outcome = simulated_outcome(self.sample, self.mean, self.residuals, rng)
        return self.sample.with_column(self.sample.outcome, outcome)


def simulated_outcome(
    sample: Sample, mean: np.ndarray, residuals: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Outcomes around `mean`: each unit's residuals with a random sign, or yes/no draws."""
    groups, units = sample.groups, sample.groups.max() + 1
    if not sample.binary:
        return mean + rng.choice([-1, 1], units)[groups] * residuals
    # The correlation of two normals whose signs are correlated as the residuals are.
    tie = np.sin(np.pi / 2 * intraclass_correlation(residuals, groups))
    own, common = rng.normal(size=len(groups)), rng.normal(size=units)[groups]
    return 1.0 * (ndtr(np.sqrt(1 - tie) * own + np.sqrt(tie) * common) < mean)
