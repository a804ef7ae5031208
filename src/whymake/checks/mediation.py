"""What can veto the parts of an effect, and how far a hidden cause could move them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.sensitivity.bounds import equal_strength
from whymake.checks.sensitivity.strengths import of_estimand
from whymake.estimators.base import Task
from whymake.estimators.mediation.product import Product
from whymake.estimators.mediation.robust import Natural, largest_ratio
from whymake.spec.check import CheckResult, Status
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count
from whymake.stats.intervals import critical
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

_STRETCHED, _EXTRAPOLATED = 0.25, 0.4
_FEWEST_EVENTS = 10
_SURE, _VARIES = 0.995, 0.05


def gates(natural: Natural, product: Product, indirect: Estimate) -> Iterator[CheckResult]:
    yield _overlap(natural)
    sample = natural.task.sample
    for noun, groups in (("block", sample.blocks), ("cluster", sample.cluster)):
        if groups is not None:
            yield from _shared_cause(natural, product, indirect, noun, pd.factorize(groups)[0])
    events = int(sample.y @ sample.t) if sample.binary else None
    if events is not None and (rarer := min(events, sample.arms[1] - events)) < _FEWEST_EVENTS:
        message = (
            f"The rarer outcome occurs in only {count(rarer, 'treated row')}, too few to show "
            "what the mediator does. Collect more."
        )
        yield CheckResult("events", "fail", message, rarer, _FEWEST_EVENTS)


def _overlap(natural: Natural) -> CheckResult:
    """The share of the mediators' shift that starts where there are next to no treated rows.

    The shift is the total variation distance between their distributions in the two arms.
    """
    sample, ratio = natural.task.sample, natural.ratio
    weights = (natural.total.noise.loadings * (sample.t - 1)).clip(min=0)
    beyond = ratio > min(largest_ratio(sample), ratio[sample.t == 1].max())
    rows, shift = np.average(beyond, weights=weights), weights * (1 - 1 / ratio).clip(min=0)
    # Even in arms that are alike, a few control rows lie beyond the last treated one.
    share = np.average(beyond, weights=shift) if rows > max(0.01, 8 / sample.arms[1]) else 0.0
    names = listing(sample.mediators)
    if share < _STRETCHED:
        message = f"The control rows' values of {names} occur among similar treated rows too."
        return CheckResult("overlap", "pass", message, share, _EXTRAPOLATED)
    message = (
        f"{rows:.0%} of control rows have values of {names} that similar treated rows almost never "
        f"have, so {share:.0%} of the mediator's shift is extrapolated. A split needs a mediator "
        "that varies for reasons besides the treatment."
    )
    status: Status = "fail" if share >= _EXTRAPOLATED else "warn"
    return CheckResult("overlap", status, message, share, _EXTRAPOLATED)


def _shared_cause(
    natural: Natural, product: Product, indirect: Estimate, noun: str, groups: np.ndarray
) -> Iterator[CheckResult]:
    """Mundlak's (1978) test: a mediator's slope should be the same within groups as between."""
    sample, index = natural.task.sample, product.index

    def means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(groups, sample.w * values) / np.bincount(groups, sample.w))[groups]

    between, treated = means(index.residuals), sample.t == 1
    x = np.column_stack([index.residuals, between])[treated]
    spread = min(between.var(), np.var(index.y - means(index.y)))
    if spread <= _VARIES * index.residuals.var() or len(independent(x)) < 2:
        return
    model = LeastSquares(x, natural.noise.residuals[treated], sample.w[treated], groups[treated])
    with suppress(NotApplicable):
        gap = model.infer(np.array([0.0, 1.0]), "")
        bias = abs(model.coefficients[0] * product.index.coefficients[0])
        if abs(gap.estimate) > critical(gap.dof, _SURE) * gap.se and bias > indirect.se:
            message = (
                f"The mediator goes with the outcome differently within {noun}s than between them, "
                f"so something about a {noun} affects both. Measure it, and adjust for it."
            )
            yield CheckResult("shared_cause", "fail", message, bias, indirect.se)


def sensitivity(natural: Natural, product: Product, indirect: Estimate) -> pd.DataFrame:
    """Cinelli and Hazlett's (2020) robustness value, for a cause of the mediators and the outcome.

    It biases their slopes among the treated, and the treatment's shift of them passes that on. A
    shift that straight lines miss shows in the flexible index, so the larger of the two counts.
    """
    sample = natural.task.sample
    weights = sample.w * sample.t / (sample.w @ sample.t)
    left = np.array([product.index.of(column).residuals for column in product.mediators.T])
    distance = product.shifts @ np.linalg.pinv((left * weights) @ left.T) @ product.shifts
    flexible = natural.indirect**2 / max(weights @ natural.carried**2, 1e-200)
    scale = max(np.sqrt(weights @ natural.noise.residuals**2 * max(distance, flexible)), 1e-100)
    margin = max(indirect.ci_low, -indirect.ci_high, 0.0)
    row = {
        "value": equal_strength(abs(indirect.estimate) / scale),
        "to_interval": equal_strength(margin / scale),
    }
    return pd.DataFrame([row | _benchmark(natural, product)])


def _benchmark(natural: Natural, product: Product) -> dict[str, str | float]:
    """The covariate that would mislead most if it were the hidden cause, on the same scale."""
    sample, index = natural.task.sample, natural.task.sample.mediators[0]
    mediated = replace(
        sample.with_column(index, product.index.y),
        treatment=index,
        covariates=(*sample.covariates, sample.treatment),
        dose=True,
    )
    table = of_estimand(Task(mediated), Checks())["strengths"]
    for name, d, y in table[table["covariate"] != sample.treatment].itertuples(False, None):
        return {"covariate": name, "strength": equal_strength(np.sqrt(y * d / (1 - d)))}
    return {"covariate": "", "strength": np.nan}
