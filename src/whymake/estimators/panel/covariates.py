"""Covariates as plain numbers, for the estimators that cannot absorb a category."""

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel.regression import absorb, two_way
from whymake.spec.errors import NotApplicable
from whymake.stats.normal_equations import solve

MOST_LEVELS = 60
SKEWED = 1.0
"""A number counts as skewed beyond this coefficient of skewness."""


def dummies(name: str, codes: np.ndarray) -> list[np.ndarray]:
    """An indicator of each level but the first."""
    levels = np.unique(codes[~np.isnan(codes)])
    if len(levels) > MOST_LEVELS:
        raise NotApplicable(
            f"The covariate `{name}` has {len(levels):,} levels, and this method takes at most "
            f"{MOST_LEVELS}. Merge levels, or use `fixed_effects`."
        )
    return [codes == level for level in levels[1:]]


def logged(panel: Panel) -> dict[str, np.ndarray]:
    """The covariates, with each skewed number on a log scale, or one like it if it reaches 0."""
    found = panel.covariates
    for name, matrix in panel.numbers.items():
        values, untreated = matrix[panel.seen], matrix[panel.seen & ~panel.d]
        centred = untreated - untreated.mean()
        two = np.isin(values, (values.min(), values.max())).all()
        if two or abs(np.mean(centred**3)) <= SKEWED * centred.std() ** 3:
            continue
        if values.min() > 0:
            found[name] = np.log(np.where(panel.seen, matrix, np.nan))
        else:
            found[name] = np.arcsinh(matrix / np.median(abs(values[values != 0])))
    return found


def numeric(panel: Panel) -> list[np.ndarray]:
    coded = (dummies(name, codes) for name, codes in panel.categories.items())
    return [*panel.numbers.values(), *(dummy for group in coded for dummy in group)]


def adjusted_outcome(panel: Panel) -> np.ndarray:
    """The outcome less the covariates' part, which is fitted on untreated rows alone."""
    matrices = numeric(panel)
    if not matrices:
        return panel.y
    untreated = panel.only(~panel.d)
    columns = absorb(untreated, [panel.y, *matrices], two_way(panel))
    slopes = solve(columns[:, 1:], columns[:, 0], untreated.w[untreated.seen])
    return panel.y - sum(b * x for b, x in zip(slopes, matrices, strict=True))
