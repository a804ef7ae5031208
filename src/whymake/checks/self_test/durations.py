"""The self-test of an estimator that models the times themselves."""

from contextlib import suppress

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.self_test import judgement
from whymake.checks.self_test.subsample import on_fewer_rows_first
from whymake.data.follow_up import CENSORED, ENDINGS
from whymake.data.sample import Sample
from whymake.estimators.survival.hazards import Hazards
from whymake.estimators.survival.regression import target_population
from whymake.estimators.survival.transformation import learnt_hazards, measure_column
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import part_column
from whymake.spec.settings.checks import Checks

_DRAWS = 20
_KNOWN = "times simulated from these rows with a known effect"


def self_test(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    judgement.require_wanted(checks)
    errors, rows = on_fewer_rows_first(fitted, _errors, judgement.is_biased)
    return judgement.by_bias(fitted.fit.estimate, errors, _KNOWN + rows, "Use `primary: aipw`.")


def _errors(fitted: FittedEstimator[Sample]) -> np.ndarray:
    """The truth is the flexible hazards, of censoring too, which are richer than the method's."""
    task, sample = fitted.task, fitted.task.sample
    hazards, errors = learnt_hazards(sample), []
    effects = (hazards.expected(1) - hazards.expected(0))[:, measure_column(sample)]
    truth = np.average(effects, weights=target_population(task))
    for index in range(_DRAWS):
        time, ending = _drawn(hazards, task.rng("times", index))
        drawn = sample.with_column(part_column(sample.outcome, "time"), time)
        drawn = drawn.with_column(part_column(sample.outcome, "ending"), ending)
        with suppress(NotApplicable):
            errors.append(fitted.refit(drawn, task.seed).estimate - truth)
    if 2 * len(errors) < _DRAWS or not fitted.fit.estimate.se:
        raise NotApplicable("Most simulated studies had too few events to fit.")
    return np.array(errors) / fitted.fit.estimate.se


def _drawn(hazards: Hazards, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first ending, from a latent time for each kind."""
    latent = np.empty((len(ENDINGS), len(hazards.arm)))
    for ending, arm in np.ndindex(len(ENDINGS), 2):
        rows, (times, cumulative) = hazards.arm == arm, hazards.baseline(ending, arm)
        needed = rng.exponential(size=rows.sum()) / hazards.relative[ending, arm, rows]
        latent[ending, rows] = np.append(times, np.inf)[np.searchsorted(cumulative, needed)]
    time = latent.min(axis=0)
    ending = np.where(np.isinf(time), CENSORED, latent.argmin(axis=0))
    return time.clip(max=hazards.rows.horizon), ending.astype(float)
