"""Keeping the self-test of a large table cheap."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.estimators.nuisance.models import fit_nuisances
from whymake.spec.capabilities import is_own_estimator
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.learners import Learners

Fitted = FittedEstimator[Sample]
T = TypeVar("T")
_ROWS, _ROWS_PER_COLUMN = 10_000, 20


def on_fewer_rows_first(
    fitted: Fitted, test: Callable[[Fitted], T], flawed: Callable[[T], bool]
) -> tuple[T, str]:
    """A large table is tried in part, and whole only if the part shows a flaw."""
    task, sample = fitted.task, fitted.task.sample
    most = max(_ROWS, _ROWS_PER_COLUMN * sample.width)
    if len(sample) > 2 * most and sample.counts is None:
        rows = sample.draw_rows(most, task.rng("self-test rows"))
        # A function of the user's may take no weights, and new assignments need none.
        unweighted = is_own_estimator(fitted.estimator) or (task.randomised and not sample.dose)
        part = sample.take(rows) if unweighted else sample.reweighted(rows)
        with suppress(NotApplicable):
            small = replace(task, sample=part, shared=None, quick=True)
            if task.shared and not sample.dose:
                small = replace(small, shared=fit_nuisances(small, Learners(folds=2, repeats=1)))
            fit = fitted.fit_to(small)
            if not flawed(found := test(replace(fitted, task=small, fit=fit))):
                return found, f" (in {len(part):,} of the {len(sample):,})"
    return test(fitted), ""
