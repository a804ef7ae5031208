"""Averages of the effects on each cohort in each period (Callaway and Sant'Anna 2021)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel.cohort import AdoptionCohort, cohorts_of
from whymake.estimators.panel.covariates import tamed
from whymake.estimators.panel.effect import PanelEffect


@dataclass(frozen=True)
class Ledger:
    """Totals of group-time effects under several headings: a row for each unit, a column for
    each heading. Whatever the number of cohorts, any average can be drawn from it."""

    weights: np.ndarray
    effects: np.ndarray
    """The unit's weight times its cohort's effect, plus its part of every effect's error."""
    mass: np.ndarray

    @classmethod
    def empty(cls, units: int, headings: int) -> Self:
        return cls(*np.zeros((3, units, headings)))

    def enter(self, cohort: AdoptionCohort, periods: slice, headings: slice | int) -> None:
        """Add these periods, each under its own heading or all under one."""
        weights, total = cohort.weights[:, periods], cohort.weights[:, periods].sum(axis=0)
        for book, rows, values in (
            (self.weights, cohort.members, weights),
            (self.effects, cohort.members, weights * cohort.effects[periods]),
            (self.effects, cohort.units, cohort.influence[:, periods] * total),
            (self.mass, cohort.units, cohort.shares[:, periods] * total),
        ):
            book[rows, headings] += values if isinstance(headings, slice) else values.sum(axis=1)

    def mean(self, headings: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The average over these headings, its influence, and each unit's mass.

        The influence allows for the cohorts' sizes being estimates too.
        """
        weights, effects, mass = (
            book[:, headings].sum(axis=1) for book in (self.weights, self.effects, self.mass)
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
        self.events = Ledger.empty(units, self.origin + length - panel.starts.min())
        self.cohorts = Ledger.empty(units, len(panel.starts))
        self.base = np.zeros(units, int)
        self.used = np.zeros(panel.y.shape, bool)
        """The rows behind the effects after adoption."""
        self.unweighted = 0
        covariates = tamed(panel)
        for cohort in (c for s in panel.starts for c in cohorts_of(panel, int(s), covariates)):
            index = int(np.searchsorted(panel.starts, cohort.start))
            first = self.origin - cohort.start
            self.events.enter(cohort, slice(None), slice(first, first + length))
            self.cohorts.enter(cohort, slice(cohort.start, None), index)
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
