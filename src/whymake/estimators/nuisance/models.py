"""The cross-fitted propensity and outcome models of a two-armed comparison."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Task, for_all_outcomes
from whymake.estimators.nuisance.crossfit import cross_fit, encoded, splits, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.learners import learning
from whymake.estimators.nuisance.levels import absorbs, as_effects, level_offset, with_level_means
from whymake.estimators.population.tilting import arm_means
from whymake.spec.seeds import derive
from whymake.spec.settings.learners import Learner, Learners
from whymake.stats.learners.stacking import CrossFit

_QUICK = Learners(folds=2, repeats=1)


@dataclass(frozen=True)
class Nuisances:
    """What `Task.shared` holds when a study adjusts for confounders."""

    learners: Learners
    splits: np.ndarray
    """The outcome model's folds."""
    propensity: CrossFit
    outcome: CrossFit | None
    candidates: tuple[str, ...] = ()
    """If given, a new model of the outcome is a blend of these alone."""

    def for_another_outcome(self) -> Self:
        """What stands when the outcome is simulated: one split, and its propensities."""
        propensity = replace(self.propensity, predictions=self.propensity.predictions[:1])
        once = self.learners.model_copy(update={"repeats": 1})
        return type(self)(once, self.splits[:1], propensity, None)

    def for_another_treatment(self, sample: Sample) -> Self:
        """What stands when an experiment's arms are drawn again: one prediction for both arms."""
        assert self.outcome
        shares = np.array(sample.arms) / len(sample)
        pooled = np.tile(shares @ self.outcome.predictions[0], (1, 2, 1))
        return replace(
            self.for_another_outcome(), outcome=replace(self.outcome, predictions=pooled)
        )


def fit_nuisances(task: Task[Sample], learners: Learners) -> Nuisances:
    folds = _new_splits(task, learners)
    return Nuisances(
        learners, folds, _propensity(task, "auto", learners), _outcome(task, "auto", folds)
    )


def on_rows(shared: Nuisances, task: Task[Sample], rows: np.ndarray) -> Nuisances:
    """For a task on these rows alone: what all the rows taught, and quick folds for a refit."""
    assert shared.outcome
    return Nuisances(
        _QUICK, _new_splits(task, _QUICK), shared.propensity.take(rows), shared.outcome.take(rows)
    )


def for_first_look(task: Task[Sample]) -> Nuisances:
    """For a simulated outcome: two folds, and the candidates that the real one leans on."""
    table = task.shared.outcome.table
    leading = tuple(table["model"][table["weight"] >= table["weight"].max() / 2])
    folds = _new_splits(task, _QUICK)
    return replace(task.shared.for_another_outcome(), splits=folds, candidates=leading)


def task_splits(task: Task[Sample]) -> np.ndarray:
    """The folds of the shared fits, or those that they would have."""
    return task.shared.splits if task.shared else _new_splits(task, _learners(task))


def propensity_model(task: Task[Sample], choice: str | Learner = "auto") -> CrossFit:
    """The shared fit where it serves, and otherwise a new one on the same folds."""
    if task.shared and choice == "auto":
        return task.shared.propensity
    return _propensity(task, choice, _learners(task))


def outcome_model(task: Task[Sample], choice: str | Learner = "auto") -> CrossFit:
    """The shared fit where it serves, and otherwise a new one on the same folds."""
    if task.shared and task.shared.outcome and choice == "auto":
        return task.shared.outcome
    return _outcome(task, choice, task_splits(task))


def bounded(task: Task[Sample], propensity: np.ndarray) -> np.ndarray:
    """Keep learnt propensities off whichever of 0 and 1 would make a weight infinite.

    The margin is that of Gruber et al. (2022), which vanishes as the table grows, scaled down on
    the side of a rare arm.
    """
    n, share = len(task.sample), np.average(task.sample.t, weights=task.sample.w)
    margin = min(5 / (np.sqrt(n) * np.log(n)), 0.025)
    low = 1e-9 if task.estimand in ("att", "ato") else margin * min(2 * share, 1)
    high = 1e-9 if task.estimand in ("atc", "ato") else margin * min(2 - 2 * share, 1)
    return propensity.clip(low, 1 - high)


def _learners(task: Task[Sample]) -> Learners:
    return task.shared.learners if task.shared else _QUICK if task.quick else Learners()


def _new_splits(task: Task[Sample], learners: Learners) -> np.ndarray:
    require_arms(task.sample, rows=10, clusters=4)
    folds = splits(task.sample, learners, task.rng("folds"))
    return folds if task.sample.covariates else folds[:1]


def _propensity(task: Task[Sample], choice: str | Learner, learners: Learners) -> CrossFit:
    """Not even its folds see the outcome, so outcomes on the same rows get the same weights."""

    def fit(task: Task[Sample]) -> CrossFit:
        sample, folds = task.sample, _new_splits(task, learners)
        if task.randomised or not sample.covariates:
            share = np.average(sample.t, weights=sample.w)
            return _constant(np.full((len(folds), len(sample)), share))
        return _learn(task, choice, folds, sample.t, arms=False)

    if isinstance(choice, Learner):  # Two of the user's objects may go by one name.
        task = replace(task, memo=None)
    return for_all_outcomes(task, fit, "propensity", repr((choice, learners)), task.randomised)


def _outcome(task: Task[Sample], choice: str | Learner, folds: np.ndarray) -> CrossFit:
    sample = task.sample
    if not sample.covariates:
        means, _ = arm_means(sample, sample.w, sample.y)
        return _constant(np.tile(means[:, None], (len(folds), 1, len(sample))))
    return _learn(task, choice, folds, sample.y, arms=True)


def _learn(
    task: Task[Sample], choice: str | Learner, folds: np.ndarray, y: np.ndarray, *, arms: bool
) -> CrossFit:
    sample = task.sample
    x, offset = sample.x, np.zeros(len(y))
    if arms:
        x = with_level_means(task)
        offset = level_offset(task, x, y)
    elif absorbs(task):
        x = as_effects(sample, folds[0]).x
    encoder = Encoder.learn(x)
    seed = derive(task.seed, "learner")
    z = encoder(x) if isinstance(choice, Learner) else encoded(encoder, x)
    z, candidates = learning(encoder, x, z, choice, arms=arms, seed=seed)
    if arms and task.shared:
        chosen = {name: each for name, each in candidates.items() if name in task.shared.candidates}
        candidates = chosen or candidates
    data = training(sample, z, y, arms=arms).less(offset)
    fit = cross_fit(sample, data, candidates, folds, task.rng("stopping", arms))
    return replace(fit, offset=offset) if offset.any() else fit


def _constant(predictions: np.ndarray) -> CrossFit:
    table = pd.DataFrame({"model": ["constant"], "loss": np.nan, "weight": 1.0, "measure": ""})
    return CrossFit(predictions, "linear", predictions, table.assign(binary=False))
