"""One estimator, fitted again on many altered copies of a sample."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.refuters.alterations import Draw
from whymake.data.sample import Sample
from whymake.estimators.base import Refitter
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable
from whymake.spec.lazy import resolve
from whymake.spec.seeds import derive
from whymake.stats.threads import cores_for, spread

_BASELINES = 5


@dataclass(frozen=True)
class Refits:
    fitted: FittedEstimator[Sample]
    sample: Sample

    def __call__(self, draw: Draw, label: str, repetitions: int) -> pd.DataFrame:
        """A draw can leave an arm too small to fit. A few such draws are passed over."""
        task, shortcut = self.fitted.task, self._shortcut

        def fit(repetition: int) -> tuple[float, float]:
            altered = draw(task.rng(label, repetition))
            with suppress(NotApplicable):
                if shortcut:
                    return shortcut(altered)
                refit = self.fitted.refit(altered, derive(task.seed, label, repetition))
                return refit.estimate, refit.se
            return np.nan, np.nan

        # A whole fit spreads its own folds over the cores.
        cores = cores_for(self.sample.frame.size) if shortcut else 1
        refits = pd.DataFrame(spread(fit, range(repetitions), cores), columns=["estimate", "se"])
        refits = refits[np.isfinite(refits["estimate"])]
        if 2 * len(refits) < repetitions:
            raise NotApplicable("Most altered copies of the data were too small to fit.")
        return refits

    def unaltered(self) -> pd.DataFrame:
        kept, rows = self.fitted.unaltered, len(self.sample)
        if rows not in kept:
            kept[rows] = self(lambda _: self.sample, "unaltered", _BASELINES)
        return kept[rows]

    @cached_property
    def _shortcut(self) -> Refitter | None:
        fitted = self.fitted
        module = resolve(f"estimators.{ESTIMATORS[fitted.estimator].module}")
        if not hasattr(module, "refitter"):
            return None
        task = replace(fitted.task, sample=self.sample, shared=None, quick=True)
        return module.refitter(task, fitted.fit.tuned or fitted.options)
