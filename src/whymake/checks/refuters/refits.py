"""Refitting an estimator on altered copies of a sample, within a budget."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.refuters.alterations import Draw
from whymake.data.sample import Sample
from whymake.data.screening import screened
from whymake.estimators.base import Refitter
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import DURATIONS
from whymake.spec.seeds import derive
from whymake.spec.settings.checks import Checks
from whymake.stats.threads import cores_for, spread

_ROWS, _LEARNT_ROWS = 20_000, 2_000
_EFFORT = 300
"""What one refuter may spend on an estimator, where a small regression costs 1."""
_FEWEST, _MOST = 5, 50
_WIDE, _SCREENED = 100, 30
"""Of more covariates than the first, learners are refitted on the second number."""
_BASELINES, _OUTCOMES = 5, 4
_UNALTERED = "unaltered"


@dataclass(frozen=True)
class Budget:
    """How many rows and refits it can afford. Sizes decide, so every machine agrees."""

    sample: Sample
    repetitions: int
    permutations: int
    """More, since a p-value cannot be smaller than one over their number."""
    note: str
    """Says so, if the rows or the covariates were capped."""
    narrowed: bool = False
    """Some confounders are left out, so refits can test the method, but not the effect."""

    @classmethod
    def of(cls, fitted: FittedEstimator[Sample], checks: Checks) -> Self:
        method, whole = ESTIMATORS[fitted.estimator], fitted.task.sample
        if checks.repetitions == 0:
            raise NotApplicable("Refuters are switched off by `checks.repetitions: 0`.")
        if not method.refutable:
            raise NotApplicable(
                f"`{fitted.estimator}` is too slow to refit many times. The refuters of "
                "`regression` test the same model."
            )
        learnt = method.shared
        if learnt and checks.repetitions is None and fitted.earlier_outcomes >= _OUTCOMES:
            raise NotApplicable(
                f"Refuters test the method, and did so on the first {_OUTCOMES} outcomes. To refit "
                "its models for every outcome, set `checks.repetitions`."
            )
        # A method's own options may name any column.
        usual = fitted.options == method.options() if method.default else False
        wide = len(whole.covariates) > _WIDE and checks.repetitions is None
        if narrowed := bool(learnt and usual and wide):
            whole = screened(whole, _SCREENED)
        columns = replace(
            whole, covariates=whole.covariates + whole.instruments + whole.mediators
        ).width
        most = checks.rows or max(_LEARNT_ROWS if learnt else _ROWS, 5 * columns)
        rows = whole.draw_rows(most, fitted.task.rng("refuters"))
        cost = (14 if learnt else 5 if whole.kind in DURATIONS else 1) * (
            1 + len(rows) * (columns + 2) * (1 + columns / 100) / 40_000
        )
        if checks.repetitions is None and cost > 10 * _EFFORT:
            raise NotApplicable(
                f"With {columns:,} covariate columns, refitting would take too long. To do it "
                "anyway, set `checks.repetitions`."
            )
        repetitions = checks.repetitions or int(min(max(_EFFORT / cost, _FEWEST), _MOST))
        note = f" They used {len(rows):,} of the {len(whole):,} rows (`checks.rows`)."
        permutations = 199 if repetitions == _MOST else 39 if repetitions >= 8 else 19
        sample = whole if len(rows) == len(whole) else whole.take(rows)
        note *= sample is not whole
        if narrowed:
            note += (
                f" They adjusted for {_SCREENED} of the {len(fitted.task.sample.covariates):,} "
                "covariates (`checks.repetitions`)."
            )
            return cls(sample, repetitions, repetitions, note, narrowed)
        return cls(sample, repetitions, checks.repetitions or permutations, note)


@dataclass(frozen=True)
class Refits:
    fitted: FittedEstimator[Sample]
    sample: Sample

    def __call__(
        self, draw: Draw, label: str, repetitions: int, *, outcome_only: bool = False
    ) -> pd.DataFrame:
        """A draw can leave an arm too small to fit. A few such draws are passed over.

        Draws that alter the `outcome_only` share one propensity, that of the first unaltered refit.
        """
        shortcut, task = self._shortcut, self.fitted.task
        fitted = replace(self.fitted, task=replace(task, memo={})) if outcome_only else self.fitted
        reasons: dict[int, str] = {}

        def fit(repetition: int) -> tuple[float, float]:
            altered = draw(task.rng(label, repetition))
            try:
                if shortcut:
                    return shortcut(altered)
                labels = (_UNALTERED, 0) if outcome_only else (label, repetition)
                refit = fitted.refit(altered, derive(task.seed, *labels))
            except NotApplicable as reason:
                reasons[repetition] = f" {reason}"
                return np.nan, np.nan
            return refit.estimate, refit.se

        # A whole fit spreads its own folds over the cores.
        cores = cores_for(self.sample.frame.size) if shortcut else 1
        refits = pd.DataFrame(spread(fit, range(repetitions), cores), columns=["estimate", "se"])
        refits = refits[np.isfinite(refits["estimate"])]
        if 2 * len(refits) < repetitions:
            first = reasons[min(reasons)] if reasons else ""
            raise NotApplicable(f"Most altered copies of the data could not be fitted.{first}")
        return refits

    def unaltered(self) -> pd.DataFrame:
        kept, rows = self.fitted.unaltered, len(self.sample)
        if rows not in kept:
            kept[rows] = self(lambda _: self.sample, _UNALTERED, _BASELINES)
        return kept[rows]

    @cached_property
    def _shortcut(self) -> Refitter | None:
        fitted = self.fitted
        module = resolve(ESTIMATORS[fitted.estimator].module_for(self.sample.kind))
        if not hasattr(module, "refitter"):
            return None
        task = replace(fitted.task, sample=self.sample, shared=None, quick=True)
        return module.refitter(task, fitted.fit.tuned or fitted.options)
