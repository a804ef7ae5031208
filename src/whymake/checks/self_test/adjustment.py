"""The self-test of an answer by adjustment, or of an experiment."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from whymake.checks.base import FittedEstimator
from whymake.checks.influence import contributions
from whymake.checks.refuters.alterations import shuffled_treatment
from whymake.checks.self_test import judgement
from whymake.checks.self_test.plasmode import Plasmode
from whymake.checks.self_test.reassignment import reassigned_at_once
from whymake.checks.self_test.subsample import on_fewer_rows_first
from whymake.data.features import standardise
from whymake.data.levels import without_levels
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.inference.widening import widened
from whymake.estimators.nuisance.balancing import balanced_columns
from whymake.estimators.nuisance.crossfit import LARGE_CELLS
from whymake.estimators.nuisance.models import (
    bounded,
    for_first_look,
    outcome_model,
    propensity_model,
)
from whymake.estimators.population.tilting import target
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import BALANCE
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import NUMBER
from whymake.spec.seeds import derive
from whymake.spec.settings.adjustment import Aipw
from whymake.spec.settings.checks import Checks
from whymake.stats.glm import logistic
from whymake.stats.intervals import effective_size

Fitted = FittedEstimator[Sample]
_ROWS_PER_COLUMN, _FEW_ROWS, _ROUNDING = 20, 20, 1e-9
_TREATMENTS, _CHEAP_PAIRS, _MOST_ASSIGNMENTS = 12, 10, 600
_KNOWN = "outcomes simulated from these rows with a known effect"


def self_test(fitted: Fitted, checks: Checks) -> Findings:
    judgement.require_wanted(checks)
    task, result, method = fitted.task, fitted.fit.estimate, ESTIMATORS[fitted.estimator]
    if not result.se > _ROUNDING * abs(result.estimate):
        raise NotApplicable("The estimate has no noise to measure an error by.")
    fitted = fitted.refittable()
    if (task.randomised or not task.sample.covariates) and not (task.sample.dose and method.shared):
        excesses, rows = on_fewer_rows_first(fitted, _reassigned, judgement.undercovers)
        remedy = "Get more rows in the smaller arm, or cap the outcome's largest values."
        problems = f"random reassignments of the arms{rows}"
        if method.augmented and task.sample.covariates and not isinstance(fitted.options, Aipw):
            problems += ", with the shared outcome model standing in for its own"
        return judgement.by_coverage(result, excesses, problems, remedy)
    weighting = method.singly_robust and BALANCE in method.gates
    test = _redrawn_treatments if weighting else _redrawn_outcomes

    def lasting(part: Fitted) -> np.ndarray:
        """A fixed model's bias outlasts the noise, so it is counted in the whole's errors."""
        return test(part) * part.fit.estimate.se / result.se

    errors, rows = on_fewer_rows_first(
        fitted, test if method.shared or weighting else lasting, judgement.is_biased
    )
    remedy = "Use `primary: aipw` with its default models."
    if fitted.options == Aipw():
        remedy = "Compare `regression`, adjust for fewer columns, or ask for `estimand: ato`."
    may_veto = abs(errors.mean()) > judgement.HOPELESS and not rests_on_few_rows(fitted)
    return judgement.by_bias(result, errors, _KNOWN + rows, remedy, may_veto=may_veto)


def rests_on_few_rows(fitted: Fitted) -> bool:
    """The rival fits the noise of a long tail's few rows, which no estimator should follow."""
    return effective_size(contributions(fitted) ** 2) < _FEW_ROWS


def _reassigned(fitted: Fitted) -> np.ndarray:
    """Outcomes stay as they are, so no new arm has any effect."""
    if (quick := reassigned_at_once(fitted)) is not None and not judgement.undercovers(quick):
        return quick
    task, draw = fitted.task, shuffled_treatment(fitted.task.sample)
    if ESTIMATORS[fitted.estimator].augmented and not task.sample.dose:
        # The same formula, from an outcome model that needs no refit.
        options = fitted.options if isinstance(fitted.options, Aipw) else Aipw()
        if task.shared:
            own = replace(task.shared, outcome=outcome_model(task, options.outcome))
            task, options = replace(task, shared=own), Aipw()
        fitted = replace(fitted, estimator="aipw", options=options)
    if task.shared and not task.sample.dose:
        task = replace(task, shared=task.shared.for_another_treatment(task.sample))

    def excesses() -> Iterator[float]:
        for index in range(_MOST_ASSIGNMENTS):
            sample = draw(task.rng("assignment", index))
            with suppress(NotApplicable):
                fit = fitted.fit_to(replace(task, sample=sample))
                yield judgement.excess(widened(fit, sample).estimate)

    return judgement.until_settled(excesses())


def _redrawn_outcomes(fitted: Fitted) -> np.ndarray:
    """Refit on the truth plus, and then minus, the same noise. The pair's mean error is bias."""
    task, plasmode = fitted.task, plasmode_of(fitted)
    learnt = ESTIMATORS[fitted.estimator].shared

    def error(shared: Any, pair: int, side: int) -> float:
        sample = plasmode.draw(task.rng("plasmode", pair), side)
        fit = fitted.fit_to(replace(task, sample=sample, shared=shared))
        # Yes/no draws cancel only in part, so what their noise adds is taken out as well.
        loadings = fit.noise.loadings if fit.noise else plasmode.loadings
        return fit.estimate.estimate - loadings @ (sample.y - plasmode.means[2]) - plasmode.effect

    def errors(shared: Any) -> np.ndarray:
        pairs = range(_CHEAP_PAIRS if task.sample.binary and not learnt else 1)
        sums = [error(shared, p, 1) + error(shared, p, -1) for p in pairs]
        return np.array(sums) / 2 / fitted.fit.estimate.se

    # Fewer models, each fitted to fewer rows, tend to leave more bias than the real ones do.
    if _is_dear(fitted) and not judgement.is_biased(first := errors(for_first_look(task))):
        return first
    return errors(task.shared and task.shared.for_another_outcome())


def _is_dear(fitted: Fitted) -> bool:
    task, sample = fitted.task, fitted.task.sample
    stacked = fitted.options == Aipw() and task.shared and not sample.dose
    return bool(stacked) and len(sample) * sample.width >= LARGE_CELLS


def _redrawn_treatments(fitted: Fitted) -> np.ndarray:
    """With the real treatment, chance imbalance would count as bias. Outcomes need no noise."""
    task, sample, plasmode = fitted.task, fitted.task.sample, plasmode_of(fitted)
    (chance, units), errors = assignment(task), []
    for index in range(_TREATMENTS):
        t = 1.0 * (task.rng("treatment", index).random(units.max() + 1)[units] < chance)
        drawn = sample.with_column(sample.treatment, t)
        drawn = drawn.with_column(sample.outcome, np.choose(t.astype(int), plasmode.means[:2]))
        weights = sample.w * target(t, chance, task.estimand)
        with suppress(NotApplicable):
            result = fitted.refit(replace(drawn, declared=NUMBER), derive(task.seed, index))
            effects = plasmode.means[1] - plasmode.means[0]
            errors.append(result.estimate - np.average(effects, weights=weights))
    if 2 * len(errors) < _TREATMENTS:
        raise NotApplicable("Most simulated treatments left an arm too small to fit.")
    return np.array(errors) / fitted.fit.estimate.se


def assignment(task: Task[Sample]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of treatment, and the unit that is treated with it as a whole."""
    sample = task.sample
    chance, units = _rival_propensity(task), sample.groups
    if sample.treated_whole:
        return (np.bincount(units, chance) / np.bincount(units))[units], units
    return chance, np.arange(len(sample))


def plasmode_of(fitted: Fitted) -> Plasmode:
    """An estimator that picks its own population is given one effect for every row."""
    asked = fitted.fit.estimate.estimand in (fitted.task.estimand, "constant_effect")
    return Plasmode.of(fitted.task, varying=asked)


def _rival_propensity(task: Task[Sample]) -> np.ndarray:
    """The learnt propensity and, where the rows allow, what it shrank of each covariate."""
    sample, chance = task.sample, bounded(task, propensity_model(task).mean)
    x = balanced_columns(without_levels(sample))
    if _ROWS_PER_COLUMN * x.shape[1] > min(sample.arms) or not np.ptp(chance):
        return chance
    x = standardise(np.column_stack([logit(chance), x]))
    return bounded(task, expit(x @ logistic(x, sample.t, sample.w)))
