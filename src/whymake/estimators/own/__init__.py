"""The user's own estimator: a function of a frame, bootstrapped if it gives no error of its own."""

from dataclasses import replace
from math import sqrt

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Task
from whymake.estimators.own.function import Function
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.seeds import derive
from whymake.spec.settings.own_estimator import OwnEstimator
from whymake.stats.intervals import wald

RESAMPLES = 200
_MOST_FAILURES = RESAMPLES // 10


class Bootstrapped(OwnEstimator):
    """With what the bootstrap found, so that each of the checks' refits is a single call."""

    se: float
    rows: int
    dof: float


def estimate(task: Task[Sample], options: OwnEstimator) -> Fit:
    function = Function.of(options)
    if reason := function.refusal(task.sample, task.estimand, task.randomised):
        raise NotApplicable(reason)
    try:
        return _fit(task, function, options)
    except StudyError as error:
        if task.quick:  # A failure on a check's altered rows must not stop the study.
            raise NotApplicable(str(error)) from None
        raise


def _fit(task: Task[Sample], function: Function, options: OwnEstimator) -> Fit:
    sample, returned = task.sample, function(task)
    estimand = "constant_effect" if sample.dose and not sample.doses else task.estimand
    value, n = returned.estimate, len(sample)
    unclustered = sample.cluster is not None and "clusters" not in function.arguments
    if returned.se is not None and not unclustered:
        interval = "from the function's standard error"
        dof = _dof(sample) if sample.cluster is not None else np.inf
        result = wald(value, returned.se, n=n, estimand=estimand, interval=interval, dof=dof)
        if ends := returned.interval:
            result = replace(result, ci_low=ends[0], ci_high=ends[1], interval="the function's own")
        return Fit(result)
    known = options if isinstance(options, Bootstrapped) else _bootstrap(task, function, options)
    interval = "cluster " * (sample.cluster is not None) + "bootstrap"
    se = known.se * sqrt(known.rows / n)
    result = wald(value, se, n=n, estimand=estimand, interval=interval, dof=known.dof)
    if returned.se is not None:
        note = "The function takes no `clusters`, so a bootstrap of them replaces its own error."
        result = replace(result, note=note)
    return Fit(result, tuned=known)


def _dof(sample: Sample) -> float:
    """One less than the independent units of the arm that has fewer."""
    arms = [np.ones(len(sample), bool)] if sample.dose else [sample.t == 0, sample.t == 1]
    units = min(len(np.unique(sample.groups[rows])) for rows in arms)
    if units < 2:
        raise NotApplicable("An arm has a single row or cluster, so there is no error to estimate.")
    return units - 1


def _bootstrap(task: Task[Sample], function: Function, options: OwnEstimator) -> Bootstrapped:
    """Rao and Wu's (1988): from each arm, one unit fewer than it has, which is right for few."""
    sample, dof = task.sample, _dof(task.sample)
    order, sizes = np.argsort(sample.groups, kind="stable"), np.bincount(sample.groups)
    starts, shares = sizes.cumsum() - sizes, np.bincount(sample.groups, sample.t) / sizes
    apart = not sample.dose and np.isin(shares, (0, 1)).all()
    strata = [np.flatnonzero(shares == a) for a in (0, 1)] if apart else [np.arange(len(sizes))]
    values, failures = [], 0
    for index in range(RESAMPLES):
        rng = task.rng("bootstrap", index)
        units = np.concatenate([rng.choice(each, len(each) - 1) for each in strata])
        copy = np.repeat(np.arange(len(units)), sizes[units])
        within = np.arange(len(copy)) - (sizes[units].cumsum() - sizes[units])[copy]
        drawn = sample.take(order[starts[units][copy] + within])
        drawn = drawn if sample.cluster is None else replace(drawn, cluster=copy)
        try:
            again = replace(task, sample=drawn, seed=derive(task.seed, index), quick=True)
            values.append(function(again).estimate)
        except (StudyError, NotApplicable) as error:
            if (failures := failures + 1) > _MOST_FAILURES:
                raise StudyError(f"Over a tenth of the bootstrap's draws failed. {error}") from None
    if not np.ptp(values):
        raise StudyError(f"`{function.name}` gives the same number for every resample of the rows.")
    found = {"se": float(np.std(values, ddof=1)), "rows": len(sample)}
    # The standard error is itself uncertain, from few units and from a finite number of draws.
    return Bootstrapped(**dict(options), **found, dof=1 / (1 / dof + 1 / (len(values) - 1)))
