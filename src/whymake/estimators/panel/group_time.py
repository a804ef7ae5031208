"""Group-time effects, and their averages (Callaway and Sant'Anna 2021).

Each is a cohort's change since its last untreated period, less its controls' change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel.covariates import dummies, logged
from whymake.estimators.panel.doubly_robust import compare
from whymake.estimators.panel.effect import PanelEffect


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


def _cohorts_of(
    panel: Panel, start: int, logged: Mapping[str, np.ndarray]
) -> Iterator[AdoptionCohort]:
    """A unit that lacks the period before adoption is measured from an earlier one."""
    members, own = bases(panel, start)
    for base in np.unique(own):
        yield _cohort(panel, start, int(base), members[own == base], logged)


def _cohort(
    panel: Panel, start: int, base: int, members: np.ndarray, logged: Mapping[str, np.ndarray]
) -> AdoptionCohort:
    controls = controls_of(panel, start)
    units = np.concatenate([members, controls])
    treated = np.arange(len(units)) < len(members)
    w = panel.w[units] * panel.seen[units, base, None]
    w[~treated] *= ~panel.d[controls]
    w *= w[treated].any(axis=0) & w[~treated].any(axis=0) & (np.arange(panel.length) != base)
    change = np.where(w > 0, panel.y[units] - panel.y[units, base, None], 0.0)
    if panel.covariates:
        found = _adjusted(panel, logged, units, base, change, treated, w)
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
    logged: Mapping[str, np.ndarray],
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
        x, z = (_columns(panel, c, units[rows], base, period) for c in (panel.covariates, logged))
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


@dataclass(frozen=True)
class EffectTotals:
    """Totals of group-time effects under several headings: a row for each unit, a column for
    each heading. Whatever the number of cohorts, any average can be drawn from it."""

    weights: np.ndarray
    effects: np.ndarray
    """The unit's weight times its cohort's effect, plus its part of every effect's error."""
    mass: np.ndarray

    @classmethod
    def empty(cls, units: int, headings: int) -> Self:
        return cls(*np.zeros((3, units, headings)))

    def add(self, cohort: AdoptionCohort, periods: slice, headings: slice | int) -> None:
        """Add these periods, each under its own heading or all under one."""
        weights, total = cohort.weights[:, periods], cohort.weights[:, periods].sum(axis=0)
        for totals, rows, values in (
            (self.weights, cohort.members, weights),
            (self.effects, cohort.members, weights * cohort.effects[periods]),
            (self.effects, cohort.units, cohort.influence[:, periods] * total),
            (self.mass, cohort.units, cohort.shares[:, periods] * total),
        ):
            totals[rows, headings] += values if isinstance(headings, slice) else values.sum(axis=1)

    def mean(self, headings: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The average over these headings, its influence, and each unit's mass.

        The influence allows for the cohorts' sizes being estimates too.
        """
        weights, effects, mass = (
            totals[:, headings].sum(axis=1) for totals in (self.weights, self.effects, self.mass)
        )
        total = weights.sum()
        value = effects.sum() / total
        return value, (effects - value * weights) / total, mass / total


class GroupTime:
    """All group-time effects of a panel, by time since adoption and by cohort."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.origin = int(panel.starts.max())
        """The heading of the first treated period."""
        units, length = panel.y.shape
        self.events = EffectTotals.empty(units, self.origin + length - panel.starts.min())
        self.cohorts = EffectTotals.empty(units, len(panel.starts))
        self.base = np.zeros(units, int)
        self.used = np.zeros(panel.y.shape, bool)
        """The rows behind the effects after adoption."""
        self.unweighted = 0
        covariates = logged(panel)
        for cohort in (c for s in panel.starts for c in _cohorts_of(panel, int(s), covariates)):
            index = int(np.searchsorted(panel.starts, cohort.start))
            first = self.origin - cohort.start
            self.events.add(cohort, slice(None), slice(first, first + length))
            self.cohorts.add(cohort, slice(cohort.start, None), index)
            self.base[cohort.members] = cohort.base
            after = cohort.shares[:, cohort.start :] > 0
            self.used[cohort.units, cohort.start :] |= after
            self.used[cohort.units, cohort.base] |= after.any(axis=1)
            self.unweighted += cohort.unweighted
        self.sizes = self.events.weights.sum(axis=0)
        self.n = int((self.used | panel.seen & ~panel.d)[self.used.any(axis=1)].sum())

    @property
    def times(self) -> np.ndarray:
        """The periods since adoption for which there is an effect."""
        return np.flatnonzero(self.sizes) - self.origin

    def over(self, times: np.ndarray) -> PanelEffect:
        """The average effect at these times since adoption, over all treated rows."""
        headings = times + self.origin
        weights = self.events.weights[:, headings]
        return self._effect(*self.events.mean(headings), times, weights / weights.sum())

    def blend(self, times: np.ndarray, factors: np.ndarray) -> PanelEffect:
        """The sum of the effects at these times, each times its factor."""
        headings = times + self.origin
        means = zip(*(self.events.mean(np.array([h])) for h in headings), strict=True)
        values, influence, mass = map(np.array, means)
        weights = self.events.weights[:, headings] * factors / self.sizes[headings]
        return self._effect(
            factors @ values, factors @ influence, abs(factors) @ mass, times, weights
        )

    def of_cohorts(self, starts: np.ndarray) -> PanelEffect:
        """Each cohort's average effect, averaged by the cohorts' sizes."""
        times = self.times[self.times >= 0]
        weights = self.events.weights[:, times + self.origin]
        indices = np.searchsorted(self.panel.starts, starts)
        members = self.panel.start[:, None] == starts
        sizes = members * weights.max(axis=1, keepdims=True)
        shares = sizes.sum(axis=0) / sizes.sum()
        means = zip(*(self.cohorts.mean(np.array([i])) for i in indices), strict=True)
        values, influence, mass = map(np.array, means)
        value = shares @ values
        influence = shares @ influence + sizes @ (values - value) / sizes.sum()
        scale = members @ (shares / self.cohorts.weights[:, indices].sum(axis=0))
        return self._effect(value, influence, shares @ mass, times, weights * scale[:, None])

    def _effect(
        self,
        value: float,
        influence: np.ndarray,
        mass: np.ndarray,
        times: np.ndarray,
        weights: np.ndarray,
    ) -> PanelEffect:
        treated = np.flatnonzero(weights.any(axis=1))
        weights = weights[treated]
        contrast = np.zeros((len(treated), self.panel.length))
        row, column = np.nonzero(weights)
        contrast[row, self.panel.start[treated][row] + times[column]] = weights[row, column]
        contrast[np.arange(len(treated)), self.base[treated]] -= weights.sum(axis=1)
        return PanelEffect(value, influence, mass, treated, contrast, self.n)
