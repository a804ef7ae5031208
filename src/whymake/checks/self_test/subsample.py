"""Keeping the self-test of a large table cheap."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.estimators.nuisance.models import fit_nuisances, on_rows
from whymake.spec.capabilities import is_own_estimator
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.learners import Learners

Fitted = FittedEstimator[Sample]
T = TypeVar("T")
_ROWS, _ROWS_PER_COLUMN = 10_000, 20
_PARTS = {1: 1.5, 4: 20}
"""A part's size, and the least table for which it is worth trying, in multiples of those rows."""


def on_fewer_rows_first(
    fitted: Fitted, test: Callable[[Fitted], T], flawed: Callable[[T], bool]
) -> tuple[T, str]:
    """A large table is tried in growing parts, and whole only if every part shows a flaw.

    A flaw that comes of having few rows fades as they grow, and a lasting one stands out more.
    """
    sample = fitted.task.sample
    most = max(_ROWS, _ROWS_PER_COLUMN * sample.width)
    for size, least in _PARTS.items():
        if len(sample) > least * most and sample.counts is None:
            with suppress(NotApplicable):
                part = _on_part(fitted, size * most)
                if not flawed(found := test(part)):
                    return found, f" (on a sample of {len(part.task.sample):,} rows)"
    return test(fitted), ""


def _on_part(fitted: Fitted, most: int) -> Fitted:
    task, sample = fitted.task, fitted.task.sample
    rows = sample.draw_rows(most, task.rng("self-test rows"))
    # A function of the user's may take no weights, and new assignments need none.
    unweighted = is_own_estimator(fitted.estimator) or (task.randomised and not sample.dose)
    part = sample.take(rows) if unweighted else sample.reweighted(rows)
    small = replace(task, sample=part, shared=None, quick=True)
    if task.shared and not sample.dose:
        # Weights make the part stand for the whole, whose own models are the ones on trial.
        once = Learners(folds=2, repeats=1)
        shared = fit_nuisances(small, once) if unweighted else on_rows(task.shared, small, rows)
        small = replace(small, shared=shared)
    return replace(fitted, task=small, fit=fitted.fit_to(small))
