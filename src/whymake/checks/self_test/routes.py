"""The self-test of an instrument or a front door: a wild bootstrap, whose true effect is known.

Each draw gives the residuals of every row, or cluster, a random sign. The truth is linear, so no
draw is searched for curves.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.self_test import judgement
from whymake.checks.self_test.subsample import on_fewer_rows_first
from whymake.data.features import controls, one_hot
from whymake.data.sample import Sample
from whymake.estimators import frontdoor, iv
from whymake.estimators.iv.instruments import Instruments
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import NUMBER
from whymake.spec.settings.checks import Checks
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

Draw = Callable[[np.random.Generator], Sample]
_MOST_DRAWS = 600


def self_test(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    judgement.require_wanted(checks)
    result = fitted.fit.estimate
    if not result.se > 0:
        raise NotApplicable("The estimate has no noise to measure an error by.")
    if not np.isfinite([result.ci_low, result.ci_high]).all():
        raise NotApplicable("The interval is endless, so it cannot be too narrow.")
    excesses, rows = on_fewer_rows_first(fitted, _excesses, judgement.undercovers)
    problems = f"wild bootstrap draws from these rows{rows} with a known effect"
    units = "rows" if fitted.task.sample.cluster is None else "clusters"
    remedy = f"A few {units} carry the answer. Get more, or cap the outcome's largest values."
    return judgement.by_coverage(result, excesses, problems, remedy)


def _excesses(fitted: FittedEstimator[Sample]) -> np.ndarray:
    task = replace(fitted.task, quick=True)
    sample = replace(task.sample, declared=NUMBER)
    if ESTIMATORS[fitted.estimator].strategy == "instrument":
        instruments, truth = Instruments.of(sample), fitted.fit.estimate.estimate
        method = partial(iv.straight_fit, known=instruments)
        draw = _instrumented(instruments, truth / sample.step)
    else:
        method, (draw, truth) = partial(frontdoor.straight_fit, sizes=(0,)), _mediated(sample)

    def excesses() -> Iterator[float]:
        for index in range(_MOST_DRAWS):
            drawn = replace(task, sample=draw(task.rng("wild bootstrap", index)))
            with suppress(NotApplicable):
                yield judgement.excess(method(drawn).estimate, truth)

    return judgement.until_settled(excesses())


def _instrumented(instruments: Instruments, slope: float) -> Draw:
    """Davidson and MacKinnon's (2010): both equations share a sign, which keeps the confounding."""
    sample = instruments.sample
    t, root = instruments.net(sample.t), instruments.span.root
    on_treatment = (t - instruments.fitted(t)) / root
    on_outcome = instruments.net(sample.y - slope * sample.t) / root + slope * on_treatment

    def draw(rng: np.random.Generator) -> Sample:
        flips = _flips(instruments.units, rng)
        drawn = sample.with_column(sample.treatment, sample.t + flips * on_treatment)
        return drawn.with_column(sample.outcome, sample.y + flips * on_outcome)

    return draw


def _mediated(sample: Sample) -> tuple[Draw, float]:
    """The treatment stays, and with it the confounding. The mediators are merged into the one
    index that predicts the outcome, so that a category can be redrawn too."""
    base = np.column_stack([sample.t, controls(sample).values])
    x = np.hstack([base, one_hot(sample.frame[list(sample.mediators)]).values])
    x = x[:, independent(x)]
    outcome, k = LeastSquares(x, sample.y, sample.w), base.shape[1]
    index = LeastSquares(base, x[:, k:] @ outcome.coefficients[k:], sample.w)
    on_index, on_outcome = index.residuals, outcome.residuals
    merged = replace(sample, mediators=sample.mediators[:1])

    def draw(rng: np.random.Generator) -> Sample:
        moved, noise = (_flips(sample.groups, rng) * each for each in (on_index, on_outcome))
        drawn = merged.with_column(merged.mediators[0], index.y + moved)
        return drawn.with_column(sample.outcome, sample.y + moved + noise)

    return draw, sample.step * index.coefficients[0]


def _flips(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The multiple of each residual to add, which turns it round in half of the units."""
    return rng.choice([-2, 0], units.max() + 1)[units]
