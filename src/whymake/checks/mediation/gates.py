"""What can veto the parts of an effect."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import bdtr

from whymake.checks.leakage import leakage
from whymake.data.outliers import far_out, label, off_mode, within
from whymake.data.sample import Sample
from whymake.estimators.mediation.product import Product
from whymake.estimators.mediation.robust import Natural, largest_ratio
from whymake.spec import checks
from whymake.spec.check import CheckResult, Status
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count
from whymake.stats.intervals import critical
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

_STRETCHED, _EXTRAPOLATED = 0.25, 0.4
_FEWEST_EVENTS, _FEWEST_ROWS = 10, 5
_SURE, _VARIES = 0.995, 0.05
_CLOSE, _COPIED = 0.05, 0.01
_ENOUGH = checks.SPLIT_ROWS.result("pass", "Enough treated rows show what the mediator does.")


def gates(natural: Natural, product: Product, indirect: Estimate) -> Iterator[CheckResult]:
    sample = natural.task.sample
    yield _overlap(natural)
    yield next(chain(_few_events(sample), _few_rows(natural, indirect)), _ENOUGH)
    yield _leakage(natural)
    yield from _codes(sample, indirect)
    for noun, groups in (("block", sample.blocks), ("cluster", sample.cluster)):
        if groups is not None:
            yield from _shared_cause(natural, product, indirect, noun, pd.factorize(groups)[0])


def _few_events(sample: Sample) -> Iterator[CheckResult]:
    events = int(sample.y @ sample.t)
    if sample.binary and (rarer := min(events, sample.arms[1] - events)) < _FEWEST_EVENTS:
        message = (
            f"The rarer outcome occurs in only {count(rarer, 'treated row')}, too few to show "
            "what the mediator does. Collect more."
        )
        yield checks.SPLIT_ROWS.result("fail", message, rarer, _FEWEST_EVENTS)


def _few_rows(natural: Natural, indirect: Estimate) -> Iterator[CheckResult]:
    """A value that the treatment all but does away with. Its effect rests on the treated rows that
    keep it, which are too few to show their own noise. The controls show how much is at stake."""
    sample, noise = natural.task.sample, natural.total.noise
    for name in sample.mediators:
        column = sample.frame[name]
        cells = pd.factorize(column if column.dtype == "category" else off_mode(column.to_numpy()))[
            0
        ]
        rows, treated = np.bincount(cells), np.bincount(cells, sample.t).astype(int)
        beyond_chance = bdtr(treated, rows, sample.t.mean()) < (1 - _SURE) / len(rows)
        thin = beyond_chance & (treated < _FEWEST_ROWS)
        if not (inside := thin[cells]).any():
            continue
        shift = abs(noise.loadings[inside].sum())
        if shift * np.sqrt(np.mean(noise.residuals[inside] ** 2)) > indirect.se:
            kept, lost = int(treated[thin].sum()), int((rows - treated)[thin].sum())
            message = (
                f"Some values of `{name}` occur in {count(lost, 'control row')} and "
                f"{count(kept, 'treated row')}, too few to show what they do under the treatment. "
                "Collect more, or merge rare levels."
            )
            yield checks.SPLIT_ROWS.result("fail", message, treated[thin].min(), _FEWEST_ROWS)


def _leakage(natural: Natural) -> CheckResult:
    """A second measure of the outcome seems to carry all of any effect."""
    task, sample = natural.task, natural.task.sample
    own = replace(task, sample=replace(sample, covariates=sample.mediators), randomised=False)
    (status,) = leakage(own, Checks())["checks"]["status"]
    # Squares would let a long tail flatter the fit. For yes/no, sizes are as good as variances.
    before, after = (sample.t @ abs(each.noise.residuals) for each in (natural.total, natural))
    left = (after / before) ** (1 if sample.binary else 2) if before else 1.0
    names = listing(sample.mediators)
    if status == "pass" and left >= _CLOSE:
        return checks.SPLIT_LEAKAGE.result("pass", f"The outcome is no copy of {names}.")
    message = (
        f"`{sample.outcome}` is all but reproduced by {names}. A mediator that measures the "
        "outcome, or follows from it, seems to carry all of any effect. Name one that comes "
        "before the outcome."
    )
    return checks.SPLIT_LEAKAGE.result(
        "fail" if status == "fail" or left < _COPIED else "warn", message
    )


def _codes(sample: Sample, indirect: Estimate) -> Iterator[CheckResult]:
    """Where a code hides the mediator, what passes through it is taken for direct."""
    for name, found in far_out(sample.frame[list(sample.mediators)]).items():
        if bands := tuple(band for band in found if band != (0, 0)):
            coded = within(sample.frame[name].to_numpy(), bands).any(axis=0)
            share = np.average(coded, weights=sample.w)
            bias = abs(indirect.estimate) * share / (1 - share)
            message = (
                f"In {count(int(coded.sum()), 'row')}, the mediator `{name}` is "
                f"{' or '.join(map(label, bands))}, far from every other value, as a code is. If "
                "that stands for a blank, the indirect part is understated: list it in "
                "`data.blanks`. If it is real, cut the mediator into bands."
            )
            status: Status = "fail" if bias > indirect.se else "warn"
            yield checks.SPLIT_CODES.result(status, message, bias, indirect.se)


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
        return checks.SPLIT_OVERLAP.result("pass", message, share, _EXTRAPOLATED)
    message = (
        f"{rows:.0%} of control rows have values of {names} that similar treated rows almost never "
        f"have, so {share:.0%} of the mediator's shift is extrapolated. A split needs a mediator "
        "that varies for reasons besides the treatment."
    )
    status: Status = "fail" if share >= _EXTRAPOLATED else "warn"
    return checks.SPLIT_OVERLAP.result(status, message, share, _EXTRAPOLATED)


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
            yield checks.SPLIT_GROUPS.result("fail", message, bias, indirect.se)
