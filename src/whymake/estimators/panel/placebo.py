"""Intervals from pretending that untreated units were treated.

Each placebo's error is put on the scale of its own noise before adoption, so a treated unit that
is noisier than its donors gets a wider interval.
"""

from itertools import combinations
from math import ceil, comb, inf, nan

import numpy as np

from whymake.spec.level import confidence_level
from whymake.spec.results import Estimate
from whymake.spec.words import count
from whymake.stats.intervals import critical

FEW = 5
"""With no more treated units than this, clustered errors are not trusted."""
LONG = 6
"""Periods before adoption that it takes to measure a unit's noise."""
_UNSCALED = "The interval takes the treated to be no noisier than untreated units of their size."


def donors_needed(treated: int) -> int:
    """One treated unit must be rarer than 1 in 20, at 95%. Several need others to compare with."""
    alone = ceil(round(1 / (1 - confidence_level()), 6)) - 1
    return alone if treated == 1 else max(12, 2 * treated)


def draw_groups(donors: int, size: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """A row of donors for each placebo: every such group, or `most` of them at random."""
    if comb(donors, size) <= most:
        return rng.permuted(np.array(list(combinations(range(donors), size))), axis=1)
    if size == 1:
        return rng.choice(donors, (most, 1), replace=False)
    groups = np.empty((most, 0), int)
    for last in range(donors - size, donors):  # Floyd's sampling, for all groups at once.
        pick = rng.integers(last + 1, size=(most, 1))
        groups = np.hstack([groups, np.where((groups == pick).any(1, keepdims=True), last, pick)])
    return rng.permuted(groups, axis=1)


def noise(paths: np.ndarray) -> np.ndarray:
    """The standard deviation that the steps from one period to the next imply."""
    steps = np.diff(paths)
    known = ~np.isnan(steps)
    return np.sqrt(np.sum(steps**2, axis=-1, where=known) / np.maximum(known.sum(axis=-1), 1) / 2)


def rescale(errors: np.ndarray, scales: np.ndarray, own: float) -> np.ndarray:
    """The placebos' errors as they would be with the treated units' noise.

    A quiet past is no promise of a quiet future. So the treated count as no quieter than the
    typical placebo, and a placebo as no more than four times quieter.
    """
    typical = np.median(scales) or scales.mean()
    return errors * max(own, typical) / np.maximum(scales, typical / 4) if typical else errors


def interval(
    value: float,
    errors: np.ndarray,
    *,
    treated: int,
    donors: int,
    n: int,
    scaled: bool,
    least: float,
) -> Estimate:
    """The estimate, give or take that quantile of the placebos' errors which the level sets."""
    margin = max(float(np.quantile(abs(errors), confidence_level(), method="weibull")), least)
    se = float(np.sqrt(np.mean(errors**2)))
    method = f"{len(errors):,} placebos from {count(donors, 'donor')}"
    if donors < donors_needed(treated) or len(errors) < donors_needed(1):
        # Too few to rank, so they count as normal.
        margin, method = max(critical(donors - 1) * se, least), f"{method}, Student's t"
    elif treated > 1:  # Groups share donors, so they are worth no more than the donors themselves.
        margin *= critical(donors - 1) / critical()
    note = "" if scaled else _UNSCALED
    value = float(value)
    return Estimate(value, se, value - margin, value + margin, method, n, "att", note, donors - 1)


def unbounded(value: float, reason: str, n: int) -> Estimate:
    return Estimate(float(value), nan, -inf, inf, "none possible", n, "att", reason)


def too_few_donors(treated: int, donors: int, noun: str = "unit") -> str:
    return (
        f"With {count(treated, f'treated {noun}')} and {donors:,} untreated, there are too few "
        f"donors to judge chance by. It takes more of them, or {LONG} periods before adoption "
        "in which the outcome varies."
    )
