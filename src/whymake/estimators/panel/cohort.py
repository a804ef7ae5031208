"""One cohort's effect in each period (Callaway and Sant'Anna 2021).

Each is the cohort's change since its last untreated period, less its controls' change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel.covariates import dummies
from whymake.estimators.panel.doubly_robust import compare


@dataclass(frozen=True)
class AdoptionCohort:
    """Units that adopt together, and were last seen untreated together. Matrices have a column
    for each period."""

    start: int
    base: int
    members: np.ndarray
    weights: np.ndarray
    """The members' weights, which are 0 where no comparison could be made."""
    effects: np.ndarray
    units: np.ndarray
    """The members, then their controls, who are the rows of the next two."""
    influence: np.ndarray
    shares: np.ndarray
    unweighted: int = 0
    """Periods in which covariates entered through the outcome model alone."""


def uses_not_yet(panel: Panel) -> bool:
    return panel.not_yet or bool(panel.ever.all())


def controls_of(panel: Panel, start: int) -> np.ndarray:
    return np.flatnonzero(panel.start > start if uses_not_yet(panel) else ~panel.ever)


def bases(panel: Panel, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The units that adopt then, and the last earlier period that each shares with a control."""
    members, controls = np.flatnonzero(panel.start == start), controls_of(panel, start)
    both = panel.seen[members, :start] & panel.seen[controls, :start].any(axis=0)
    return members, (both * np.arange(start)).max(axis=1, initial=0)


def cohorts_of(
    panel: Panel, start: int, tamed: Mapping[str, np.ndarray]
) -> Iterator[AdoptionCohort]:
    """A unit that lacks the period before adoption is measured from an earlier one."""
    members, own = bases(panel, start)
    for base in np.unique(own):
        yield _cohort(panel, start, int(base), members[own == base], tamed)


def _cohort(
    panel: Panel, start: int, base: int, members: np.ndarray, tamed: Mapping[str, np.ndarray]
) -> AdoptionCohort:
    controls = controls_of(panel, start)
    units = np.concatenate([members, controls])
    treated = np.arange(len(units)) < len(members)
    w = panel.w[units] * panel.seen[units, base, None]
    w[~treated] *= ~panel.d[controls]
    w *= w[treated].any(axis=0) & w[~treated].any(axis=0) & (np.arange(panel.length) != base)
    change = np.where(w > 0, panel.y[units] - panel.y[units, base, None], 0.0)
    if panel.covariates:
        found = _adjusted(panel, tamed, units, base, change, treated, w)
        effects, influence, shares, unweighted = found
    else:
        effects, influence, shares, unweighted = *_plain(change, len(members), w), 0
    weights = w[treated] * shares.any(axis=0)
    return AdoptionCohort(
        start, base, members, weights, effects, units, influence, shares, unweighted
    )


def _plain(
    change: np.ndarray, members: int, w: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The difference in mean changes, for every period at once."""
    effects, influence, shares = np.zeros(w.shape[1]), np.empty(w.shape), np.empty(w.shape)
    for sign, arm in ((1, slice(members)), (-1, slice(members, None))):
        total = w[arm].sum(axis=0)
        shares[arm] = w[arm] / np.where(total > 0, total, 1.0)
        mean = np.einsum("it,it->t", shares[arm], change[arm])
        influence[arm] = sign * shares[arm] * (change[arm] - mean)
        effects += sign * mean
    return effects, influence, shares


def _adjusted(
    panel: Panel,
    tamed: Mapping[str, np.ndarray],
    units: np.ndarray,
    base: int,
    change: np.ndarray,
    treated: np.ndarray,
    w: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Period by period, given each covariate's values in the base period and in that one."""
    effects, influence, shares = np.zeros(panel.length), np.zeros(w.shape), np.zeros(w.shape)
    unweighted = 0
    for period in np.flatnonzero(w.any(axis=0)).tolist():
        rows = np.flatnonzero(w[:, period])
        x, z = (_columns(panel, c, units[rows], base, period) for c in (panel.covariates, tamed))
        if found := compare(change[rows, period], treated[rows], w[rows, period], x, z):
            effects[period], influence[rows, period], shares[rows, period], weighted = found
            unweighted += not weighted
    return effects, influence, shares, unweighted


def _columns(
    panel: Panel, covariates: Mapping[str, np.ndarray], units: np.ndarray, base: int, period: int
) -> np.ndarray:
    columns: list[np.ndarray] = []
    for name, matrix in covariates.items():
        then, now = matrix[units, base], matrix[units, period]
        for values in [then] if np.array_equal(then, now) else [then, now]:
            columns += dummies(name, values) if name in panel.categories else [values]
    return np.array(columns, float).reshape(-1, len(units)).T
