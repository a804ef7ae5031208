"""One number that stands for the covariates: each row's propensity, to match or stratify on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from whymake.data.features import Terms, controls, standardise
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.levels import absorbs
from whymake.estimators.nuisance.models import propensity_model
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.learners import Learner
from whymake.spec.settings.strata import PropensityChoice, Scored
from whymake.stats.glm import logistic
from whymake.stats.learners.named import build

_FOLDED_ROWS = 10
"""An arm with fewer rows cannot be cross-fitted."""


@dataclass(frozen=True, eq=False)
class Scores:
    values: np.ndarray
    model: PropensityChoice
    """The model that gave them, which is never `auto`."""

    @property
    def note(self) -> str:
        name = self.model.learner if isinstance(self.model, Learner) else self.model
        return f"Propensity model: {name}."


def validate(sample: Sample, options: Scored) -> None:
    Terms.of(sample, options.terms)
    if isinstance(options.propensity, Learner):
        build(options.propensity, binary=True)


def scores(task: Task[Sample], options: Scored) -> Scores:
    """Raises `NotApplicable` if the arms' scores do not meet."""
    sample, choice = task.sample, options.propensity
    plain = options.terms or not sample.covariates or task.randomised
    unlearnable = min(sample.arms) < _FOLDED_ROWS or absorbs(task)
    if plain or choice == "logistic" or (choice == "auto" and unlearnable):
        found = Scores(Logistic.of(sample, options.terms).scores, "logistic")
    else:
        fit = propensity_model(task, _forest(len(sample)) if choice == "forest" else choice)
        if fit.best == "linear":
            found = Scores(Logistic.of(sample, None).scores, "logistic")
        else:
            model = fit.best if choice == "auto" else choice
            found = Scores(fit.best_predictions.mean(axis=0).clip(1e-4, 1 - 1e-4), model)  # type: ignore[arg-type]
    require_meeting(sample, found.values)
    return found


def require_meeting(sample: Sample, propensity: np.ndarray) -> None:
    """Raise `NotApplicable` if every treated row's score is above every control's."""
    shifted = propensity - 2 * sample.t  # The least is a treated row's, the greatest a control's.
    if shifted.min() + 2 > shifted.max() + 1e-9:
        raise NotApplicable(
            f"The covariates separate the {sample.arms[1]:,} treated from the {sample.arms[0]:,} "
            "control rows completely, so no rows are alike."
        )


@dataclass(frozen=True, eq=False)
class Logistic:
    """An unpenalised model of the treatment, on all rows."""

    x: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, sample: Sample, terms: str | None, near: Self | None = None) -> Self:
        """`near` is a fit on much the same data, from which the search can start."""
        x, start = standardise(controls(sample, terms).values), None
        if near and (added := x.shape[1] - near.x.shape[1]) >= 0 and near.moderate:
            start = np.pad(near.coefficients, (0, added))
        return cls(x, logistic(x, sample.t, sample.w, start=start))

    def refitted(self, sample: Sample) -> Self:
        """On a sample that has the same rows and covariates."""
        return replace(self, coefficients=logistic(self.x, sample.t, sample.w))

    @property
    def moderate(self) -> bool:
        """No column comes near separating the arms, which would leave Newton's method no slope."""
        return bool(np.abs(self.coefficients).max() < 3)

    @cached_property
    def scores(self) -> np.ndarray:
        """Summed column by column, so that equal rows get exactly equal scores."""
        log_odds = sum(b * each for b, each in zip(self.coefficients, self.x.T, strict=True))
        return expit(log_odds).clip(1e-12, 1 - 1e-12)


def _forest(rows: int) -> Learner:
    params = {
        "n_estimators": 100,
        "min_samples_leaf": max(5, round(rows ** (1 / 3))),
        "max_features": 0.5,
        "max_samples": min(1.0, 50_000 / rows),
    }
    return Learner(learner="sklearn.ensemble.RandomForestClassifier", params=params)
