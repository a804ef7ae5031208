"""Keeping the self-test of a large table cheap."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.estimators.nuisance.models import fit_nuisances
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.learners import Learners

Fitted = FittedEstimator[Sample]
_ROWS, _ROWS_PER_COLUMN = 10_000, 20


def on_fewer_rows_first(
    fitted: Fitted, test: Callable[[Fitted], np.ndarray], flawed: Callable[[np.ndarray], bool]
) -> tuple[np.ndarray, str]:
    """A large table is tried in part, and whole only if the part shows a flaw."""
    task, sample = fitted.task, fitted.task.sample
    most = max(_ROWS, _ROWS_PER_COLUMN * sample.width)
    if len(sample) > 2 * most:
        part = sample.subsample(most, task.rng("self-test rows"))
        with suppress(NotApplicable):
            small = replace(task, sample=part, shared=None, quick=True)
            if task.shared and not sample.dose:
                small = replace(small, shared=fit_nuisances(small, Learners(folds=2, repeats=1)))
            fit = fitted.fit_to(small)
            if not flawed(found := test(replace(fitted, task=small, fit=fit))):
                return found, f" (in {len(part):,} of the {len(sample):,})"
    return test(fitted), ""
