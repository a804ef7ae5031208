"""A ratio of totals as one number for each row, by linearisation (the delta method).

Let an arm's mean numerator and denominator over the target population be about n and d, and r be
n / d. Then the mean of r + (numerator − r × denominator) / d is that arm's ratio, with an error
that is only the product of those in r and d, and it varies as the ratio does. So estimators and
checks take it like any number. Each arm has its own r and d, since the treatment may move either.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators import aipw, lin
from whymake.estimators.base import Fit, Task
from whymake.estimators.nuisance.models import Nuisances, propensity_model, task_splits
from whymake.estimators.population.tilting import arm_shares
from whymake.spec.errors import NotApplicable
from whymake.spec.outcomes import NUMBER, RATIO, part_column
from whymake.spec.settings.adjustment import Aipw
from whymake.spec.settings.base import NoOptions
from whymake.spec.settings.learners import Learners


def parts(sample: Sample) -> list[Sample]:
    """The same rows with the numerator, and with the denominator, as their outcome."""
    names = (part_column(sample.outcome, part) for part in RATIO.parts)
    return [replace(sample.about(name), declared=NUMBER) for name in names]


def linear(means: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """`means` has the two parts' means in its rows, in a shape that broadcasts with the values."""
    if not np.all(means[1] > 0):
        raise NotApplicable("An arm's denominator is not above zero, so it has no ratio.")
    ratio = means[0] / means[1]
    return ratio + (numerator - ratio * denominator) / means[1]


def linearised(sample: Sample, means: np.ndarray) -> Sample:
    """`means` has a row for each part, and a column for each arm."""
    own = means[:, sample.t.astype(int)]
    return sample.with_column(sample.outcome, linear(own, *map(sample.part, RATIO.parts)))


def pooled(sample: Sample) -> Sample:
    """A ratio linearised alike in both arms, so that its numbers do not reveal the treatment."""
    if sample.kind != RATIO:
        return sample
    values = np.array([sample.part(part) for part in RATIO.parts])
    return sample.with_column(sample.outcome, linear(values @ sample.w / len(sample), *values))


def pilot_means(task: Task[Sample]) -> np.ndarray:
    """Where to linearise: at Lin's or quick doubly robust means or, failing those, plain ones."""
    each, task = parts(task.sample), replace(task, shared=None, quick=True)
    plain = np.array([arm_shares(part, part.w) @ part.y for part in each])
    try:
        if task.randomised:
            found = _means_by(lambda own: lin.estimate(own, NoOptions()), task)
        else:
            shared = Nuisances(Learners(repeats=1), task_splits(task), propensity_model(task), None)
            found = _means_by(lambda own: aipw.estimate(own, Aipw()), replace(task, shared=shared))
    except NotApplicable:
        return plain
    return found if (found[1] > 0).all() else plain


def at_own_means(estimate: Callable[[Task[Sample]], Fit], task: Task[Sample]) -> Task[Sample]:
    """Linearised so that this estimator gives exactly the ratio of its own estimated totals."""
    return replace(task, sample=linearised(task.sample, _means_by(estimate, task)))


def _means_by(estimate: Callable[[Task[Sample]], Fit], task: Task[Sample]) -> np.ndarray:
    fits = [estimate(replace(task, sample=part, quick=True)) for part in parts(task.sample)]
    return np.array([fit.means.values for fit in fits if fit.means])
