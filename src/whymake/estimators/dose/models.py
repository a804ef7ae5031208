"""The cross-fitted models that a dose's effect is built from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.dose.density import GeneralisedPropensity
from whymake.estimators.dose.surface import ResponseSurface, fit_surface
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.nuisance.crossfit import cross_fit, splits, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.learners import learning
from whymake.estimators.nuisance.levels import level_offset, with_level_means
from whymake.spec.errors import NotApplicable
from whymake.spec.seeds import derive
from whymake.spec.settings.adjustment import Aipw
from whymake.spec.settings.learners import Learner, Learners
from whymake.stats.learners.stacking import CrossFit
from whymake.stats.splines import HEAP

_FEWEST_ROWS, _FEWEST_CLUSTERS = 50, 8


@dataclass(frozen=True, eq=False)
class DoseModels:
    """What `Task.shared` holds when the treatment is a dose."""

    splits: np.ndarray
    centre: np.ndarray
    """The dose as the covariates predict it."""
    density: GeneralisedPropensity
    surface: ResponseSurface | None
    """Left out of a quick fit for a per-unit effect."""
    expected: np.ndarray | None
    """The outcome as the covariates alone predict it, for a per-unit effect."""
    table: pd.DataFrame
    tuned: Aipw
    """The simplest candidates that predict as well as any."""

    def for_another_outcome(self) -> Self:
        """What stands when the outcome is simulated: the dose's own models."""
        return replace(self, surface=None, expected=None)


def share(task: Task[Sample], learners: Learners) -> DoseModels | None:
    try:
        return _fit(task, Aipw(), _splits(task, learners))
    except NotApplicable:
        return None


def dose_models(task: Task[Sample], options: Aipw) -> DoseModels:
    """The shared fits where they serve, and otherwise new ones on the same folds."""
    if not (shared := task.shared):
        return _fit(task, options, _splits(task, Learners(folds=2 if task.quick else None)))
    if options != Aipw():
        return _fit(task, options, shared.splits)
    if shared.surface is None and shared.expected is None:
        return _with_outcome(task, options, shared, _regressor(task, shared.splits))
    return shared


def _splits(task: Task[Sample], learners: Learners) -> np.ndarray:
    sample = task.sample
    if len(sample) < _FEWEST_ROWS or sample.groups.max() + 1 < _FEWEST_CLUSTERS:
        raise NotApplicable(
            f"A dose needs at least {_FEWEST_ROWS} rows in {_FEWEST_CLUSTERS} independent groups, "
            f"and there are {len(sample):,} in {sample.groups.max() + 1:,}."
        )
    if np.ptp(sample.t) == 0:
        raise NotApplicable("Every row has the same dose.")
    once = learners.model_copy(update={"repeats": learners.repeats or 1})
    return splits(sample, once, task.rng("folds"))


def _regressor(task: Task[Sample], folds: np.ndarray) -> Callable[..., CrossFit]:
    sample, x = task.sample, with_level_means(task)
    encoder = Encoder.learn(x)
    z = encoder(x)

    def regress(
        name: str, y: np.ndarray, choice: str | Learner, rows: ArrayLike = True
    ) -> CrossFit:
        blind = (task.randomised and name != "outcome") or not sample.covariates
        seed = derive(task.seed, name)
        seen, choice = (z[:, :0], "linear") if blind else (z, choice)
        seen, candidates = learning(encoder, x, seen, choice, arms=False, seed=seed)
        data = replace(training(sample, seen, y), weights=sample.w * rows)
        if name == "outcome":
            data = data.less(level_offset(task, x, y))
        return cross_fit(sample, data, candidates, folds, task.rng("stopping", name))

    return regress


def _fit(task: Task[Sample], options: Aipw, folds: np.ndarray) -> DoseModels:
    sample, regress = task.sample, _regressor(task, folds)
    dose = regress("dose", sample.t, options.propensity)
    centre, heap, others = dose.mean, None, ~_heap(sample)
    if not others.all():
        centre = regress("centre", sample.t, options.propensity, others).mean
        learner = options.propensity if isinstance(options.propensity, str) else "auto"
        heap = regress("heap", 1.0 - others, learner).mean
    spread = regress("spread", np.abs(sample.t - centre), options.propensity, others).mean
    density, table = (
        GeneralisedPropensity.of(sample, centre, spread, heap),
        dose.table.assign(target="dose"),
    )
    tuned = _tuned(options, "propensity", dose.best.replace("linear", "logistic"))
    models = DoseModels(folds, dose.mean, density, None, None, table, tuned)
    return _with_outcome(task, options, models, regress)


def _with_outcome(
    task: Task[Sample], options: Aipw, models: DoseModels, regress: Callable[..., CrossFit]
) -> DoseModels:
    sample, fit = task.sample, None
    if not sample.doses:
        pilot = _pilot(task, sample.t - models.centre)
        fit = regress("outcome", sample.y - pilot * sample.t, options.outcome)
        models = replace(models, expected=fit.mean + pilot * models.centre)
    if sample.doses or not task.quick:
        surface, whole = fit_surface(task, options.outcome, models.splits)
        models, fit = replace(models, surface=surface), fit or whole
    assert fit
    table = pd.concat([models.table, fit.table.assign(target="outcome")])
    return replace(models, table=table, tuned=_tuned(models.tuned, "outcome", fit.best))


def _tuned(options: Aipw, model: str, best: str) -> Aipw:
    return (
        options.model_copy(update={model: best}) if getattr(options, model) == "auto" else options
    )


def _pilot(task: Task[Sample], dose_residuals: np.ndarray) -> float:
    """A first slope to take out of the outcome, where learners must shrink.

    The outcome's model would otherwise learn the other rows' doses, and shrink them by another
    amount than the dose's own model does, which rescales the effect.
    """
    if (balancer := Balancer.of(task, dose_residuals[:, None])) is None:
        return 0.0
    model = balancer.model
    return float(model.coefficients[0] / model.of(task.sample.t).coefficients[0])


def _heap(sample: Sample) -> np.ndarray:
    """The rows at the least dose, if they are many, and the others can be modelled without them."""
    least = sample.t == sample.t.min()
    enough = min(len(np.unique(sample.groups[rows])) for rows in (least, ~least)) >= _FEWEST_ROWS
    return least & (enough and least.mean() >= HEAP and len(np.unique(sample.t)) > 3)
