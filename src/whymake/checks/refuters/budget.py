"""How many rows and refits an estimator can afford. Sizes decide, so every machine agrees."""

from dataclasses import dataclass, replace
from typing import Self

from whymake.checks.base import FittedEstimator
from whymake.checks.tools.subsets import thinned
from whymake.data.sample import Sample
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.checks import Checks

_ROWS, _LEARNT_ROWS = 20_000, 2_000
_EFFORT = 300
"""What one refuter may spend on an estimator, where a small regression costs 1."""
_FEWEST, _MOST = 5, 50


@dataclass(frozen=True)
class Budget:
    sample: Sample
    repetitions: int
    permutations: int
    """More, since a p-value cannot be smaller than one over their number."""
    note: str
    """Says what was capped."""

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
        learnt = method.shared or fitted.estimator == "matching"
        columns = replace(
            whole, covariates=whole.covariates + whole.instruments + whole.mediators
        ).width
        most = checks.rows or max(_LEARNT_ROWS if learnt else _ROWS, 5 * columns)
        rows = thinned(whole, most, fitted.task.rng("refuters"))
        cost = (14 if learnt else 1) * (
            1 + len(rows) * (columns + 2) * (1 + columns / 100) / 40_000
        )
        if checks.repetitions is None and cost > 10 * _EFFORT:
            raise NotApplicable(
                f"With {columns:,} covariate columns, refitting would take too long. To do it "
                "anyway, set `checks.repetitions`."
            )
        repetitions = checks.repetitions or int(min(max(_EFFORT / cost, _FEWEST), _MOST))
        notes = []
        if len(rows) < len(whole):
            notes.append(f" Capped at {len(rows):,} of {len(whole):,} rows (`checks.rows`).")
        if checks.repetitions is None and repetitions < _MOST:
            notes.append(" Refits were capped for their cost (`checks.repetitions`).")
        permutations = 199 if repetitions == _MOST else 39 if repetitions >= 8 else 19
        sample = whole if len(rows) == len(whole) else whole.take(rows)
        return cls(sample, repetitions, checks.repetitions or permutations, "".join(notes))
