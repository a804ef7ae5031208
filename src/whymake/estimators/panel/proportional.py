"""A panel on a relative scale: Poisson regression's working outcome and weights.

Untreated, each cell is expected to be its unit's level times its period's (Wooldridge 2023). That
is fitted to the untreated rows, and each cell is divided by its fitted value and weighted by it.
Trends that were parallel in proportion then are so in level, and a weighted mean of the treated
cells is their total over its counterfactual. So estimators, intervals and checks take the result
like any panel, and `imputation_did` on it is the Poisson regression itself.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Means
from whymake.estimators.panel import placebo
from whymake.estimators.panel.covariates import logged, numeric
from whymake.spec.errors import NotApplicable
from whymake.stats.intervals import unit_sums
from whymake.stats.normal_equations import solve
from whymake.stats.two_way import additive, poisson, ratio

_FLOOR = 0.1
"""A unit or period that was never above 0 is weighted as this share of the smallest that was."""
_UNUSED = 1e-9


class Expected(NamedTuple):
    """What Poisson regression predicts for each cell, untreated."""

    fit: np.ndarray
    offset: np.ndarray
    """The factor in it that is due to the covariates."""


def expected(panel: Panel) -> Expected:
    """A skewed covariate enters as its logarithm, so the outcome may be in proportion to it."""
    values = logged(panel)
    moving = [name for name in values if panel.varies(values[name], "unit")]
    numbers = {name: values[name] for name in moving if name in panel.numbers}
    categories = {name: values[name] for name in moving if name in panel.categories}
    terms = numeric(replace(panel, numbers=numbers, categories=categories))
    y, *x = (np.where(panel.seen, matrix, 0.0) for matrix in (panel.y, *terms))
    return Expected(*poisson(panel.w * ~panel.d, y, x))


def proportional(panel: Panel) -> Panel:
    """The working panel, in which 1 is the outcome expected without the treatment."""
    if not panel.amount:
        raise NotApplicable("Too much of it is below zero for it to move by percentages.")
    if panel.dose and panel.on is None:
        return _of_dose(panel)
    (fit, offset), target = expected(panel), panel.target
    if not np.vdot(target, fit) > 0:
        raise NotApplicable(
            "Without the treatment it would be 0 in every treated row, and there is no percentage "
            "change from nothing."
        )
    plain = fit / offset
    rows, columns = (np.fmax(s, _FLOOR * s[s > 0].min()) for s in (plain.sum(1), plain.sum(0)))
    divisors = np.outer(rows, columns) * offset
    for side, w in ((panel.ever, target), (~panel.ever, panel.w * ~panel.ever[:, None])):
        divisors[side] *= ratio(np.vdot(w, fit), np.vdot(w, divisors))
    y, weights = 1 + (panel.y - fit) / divisors, panel.w * divisors
    lost = panel.seen & panel.d & (target == 0)  # Nothing predicts these.
    values = logged(panel)
    return replace(
        panel,
        y=np.where(lost, 1.0, y),
        weights=np.where(lost, _UNUSED, 1.0) * weights,
        numbers={name: values[name] for name in panel.numbers},
        sampling=panel.sampling and panel.sampling.over(divisors),
        source=panel,
    )


def _of_dose(panel: Panel) -> Panel:
    """With no untreated rows, the dose is a term of the Poisson regression. The working outcome is
    scaled so that its slope is the lift, and its error the delta method's."""
    x = np.where(panel.seen, panel.x - _control(panel), 0.0)
    values = logged(panel)
    moving = replace(
        panel,
        numbers={n: values[n] for n in panel.numbers if panel.varies(values[n], "unit")},
        categories={n: c for n, c in panel.categories.items() if panel.varies(c, "unit")},
    )
    y, *terms = (np.where(panel.seen, each, 0.0) for each in (panel.y, x, *numeric(moving)))
    fit, offset = poisson(panel.w, y, terms)
    columns = np.column_stack([term[panel.seen] for term in terms])
    slope = solve(columns - columns.mean(axis=0), np.log(offset[panel.seen]))[0]
    residuals = np.exp(slope) * ratio(panel.y - fit, fit)
    weights = panel.w * np.fmax(fit, _UNUSED * fit.mean())
    return replace(
        panel,
        y=1 + np.expm1(slope) * x + residuals,
        weights=weights * np.vdot(weights, np.exp(-slope * x)) / weights.sum(),
        numbers={name: values[name] for name in panel.numbers},
        sampling=panel.sampling and panel.sampling.over(np.where(fit > 0, fit, 1) / np.exp(slope)),
        source=panel,
    )


def _control(panel: Panel) -> float:
    """The control dose, on the scale of the regressor."""
    return panel.doses[0] / (panel.doses[1] - panel.doses[0]) if panel.doses else 0.0


def with_means(fit: Fit, panel: Panel) -> Fit:
    """With the treated rows' mean as it was seen, and as the estimate says it would have been."""
    if not panel.target.any() or (panel.dose and panel.source is None):
        return fit
    result, y = fit.estimate, np.nan_to_num(panel.y)
    if panel.sampling:
        y = y + panel.sampling.explained[panel.sampling.cell]
    actual = np.average(y, weights=panel.target)
    if panel.dose:  # As it would be at the treated dose.
        beyond = np.average(np.nan_to_num(panel.x), weights=panel.target) - _control(panel) - 1
        actual -= result.estimate * beyond
    shares = _variance_shares(panel, result.estimate)
    means = Means(np.array([actual - result.estimate, actual]), shares * result.se**2)
    return replace(fit, means=means)


def _variance_shares(panel: Panel, effect: float) -> np.ndarray:
    """The covariance of the two means, if their difference has a variance of 1.

    Only the untreated mean's error grows with a lift. Few treated units cannot show its share, so
    it is taken to be all of a rise's. It is half of a fall's, since small counts stay noisy.
    """
    if panel.source is None:
        return np.diag([1.0, 0.0])
    if panel.dose and panel.on is None:
        return np.diag([0.0, 1.0])
    if panel.count(panel.ever) > placebo.FEW:
        y, w = np.nan_to_num(panel.y), panel.w * ~panel.d
        untreated = w * additive(w, panel.target) * (y - 1)
        treated = panel.target * (y - np.average(y, weights=panel.target))
        parts = unit_sums(np.column_stack([untreated.sum(1), treated.sum(1)]), panel.cluster)
        if (variance := np.sum(np.diff(parts) ** 2)) > 0:
            return parts.T @ parts / variance
    return np.diag([1.0, 0.0] if effect > 0 else [0.5, 0.5])
