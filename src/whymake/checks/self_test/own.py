"""The self-test of the user's own function, of which nothing is known in advance.

It may be biased or overconfident, and may rest on a model of the outcome or of the treatment. So
each simulated study has new treatments and new outcomes, and both bias and coverage are judged.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.refuters.alterations import shuffled_treatment
from whymake.checks.self_test import judgement
from whymake.checks.self_test.adjustment import assignment, plasmode_of, rests_on_few_rows
from whymake.checks.self_test.plasmode import simulated_outcome
from whymake.checks.self_test.subsample import on_fewer_rows_first
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.inference.widening import widened
from whymake.estimators.population.tilting import target
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.seeds import derive
from whymake.spec.settings.checks import Checks

Fitted = FittedEstimator[Sample]
_BIAS_DRAWS, _MOST_DRAWS = 80, 500
_STUDIES = "studies simulated from these rows with a known effect"


def self_test(fitted: Fitted, checks: Checks) -> Findings:
    judgement.require_wanted(checks)
    result = fitted.fit.estimate
    (errors, excesses), rows = on_fewer_rows_first(fitted, _simulate, _flawed)
    problems = _STUDIES + rows
    remedy = "Correct the function's standard error, or return the estimate alone for a bootstrap."
    if fitted.fit.tuned:
        remedy = "The bootstrap does not suit this function. Return a standard error."
    if not judgement.is_biased(errors):
        return judgement.by_coverage(result, excesses, problems, remedy)
    coverage = judgement.by_coverage(result, excesses, "of them, less that bias", remedy)
    (row,) = coverage["checks"].itertuples()
    if row.status == "fail":  # A bias counted in standard errors that are wrong says little.
        return judgement.by_coverage(result, excesses, f"{problems}, less their bias", remedy)
    for low, high in coverage["corrections"][["ci_low", "ci_high"]].to_numpy():
        result = replace(result, ci_low=low, ci_high=high)
    remedy = f"Check that it adjusts for all of `covariates`, and gives the {result.estimand}."
    may_veto = abs(errors.mean()) > judgement.HOPELESS and not rests_on_few_rows(fitted)
    found = judgement.by_bias(result, errors, problems, remedy, may_veto=may_veto)
    checks_found = found["checks"].assign(message=found["checks"]["message"] + f" {row.message}")
    return Findings({**found.tables, "checks": checks_found}) if row.status == "warn" else found


def _flawed(found: tuple[np.ndarray, np.ndarray]) -> bool:
    return judgement.is_biased(found[0]) or judgement.undercovers(found[1])


def _simulate(fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """Errors in standard errors, and excesses over the interval once any bias is taken out."""
    task, draw = fitted.task, _studies(fitted)
    same = replace(fitted, options=fitted.fit.tuned or fitted.options)

    def answers() -> Iterator[tuple[Estimate, float]]:
        failures = 0
        for index in range(_MOST_DRAWS):
            sample, truth = draw(task.rng("own self-test", index))
            try:
                fit = same.fit_to(replace(task, sample=sample, seed=derive(task.seed, index)))
            except NotApplicable as reason:
                if (failures := failures + 1) > _BIAS_DRAWS / 2 and 2 * failures > index:
                    raise NotApplicable(f"It failed on most simulated studies. {reason}") from None
                continue
            yield widened(fit, sample).estimate, truth

    later = answers()
    first = list(islice(later, _BIAS_DRAWS))
    errors = np.array([result.estimate - truth for result, truth in first])
    scaled = errors / fitted.fit.estimate.se
    bias = errors.mean() if judgement.is_biased(scaled) else 0.0
    excesses = (judgement.excess(result, truth + bias) for result, truth in chain(first, later))
    return scaled, judgement.until_settled(excesses)


def _studies(fitted: Fitted) -> Callable[[np.random.Generator], tuple[Sample, float]]:
    """Draws a study, with its true effect. A dose stays as it is."""
    task, plasmode = fitted.task, plasmode_of(fitted)
    sample = replace(task.sample, declared=task.sample.kind)
    if sample.dose:
        return lambda rng: (plasmode.draw(rng), plasmode.effect)
    chance, treatments = _treatments(task)
    real, effects = sample.t.astype(int), plasmode.means[1] - plasmode.means[0]
    # A row that changes arms takes on the new arm's spread, which a standard error may overlook.
    spread = np.sqrt(np.bincount(real, plasmode.residuals**2) / sample.arms).clip(min=1e-300)

    def draw(rng: np.random.Generator) -> tuple[Sample, float]:
        t = treatments(rng)
        arm = t.astype(int)
        residuals = plasmode.residuals / spread[real] * spread[arm]
        y = simulated_outcome(sample, np.choose(arm, plasmode.means[:2]), residuals, rng)
        drawn = sample.with_column(sample.treatment, t).with_column(sample.outcome, y)
        weights = sample.w * target(t, chance, task.estimand)
        return drawn, float(weights @ effects / max(weights.sum(), 1e-300))

    return draw


def _treatments(
    task: Task[Sample],
) -> tuple[np.ndarray, Callable[[np.random.Generator], np.ndarray]]:
    """Each row's chance of treatment, and a function that assigns the arms anew."""
    sample = task.sample
    if task.randomised or not sample.covariates:
        shuffled = shuffled_treatment(sample)
        return np.full(len(sample), sample.t.mean()), lambda rng: shuffled(rng).t
    chance, units = assignment(task)
    return chance, lambda rng: 1.0 * (rng.random(units.max() + 1)[units] < chance)
