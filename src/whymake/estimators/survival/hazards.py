"""Hazards of the event, of a competing event and of censoring, and the curves that they imply.

Each is a proportional hazards model with a baseline of any shape in each arm. The baselines are
exact at every observed time. Only predictions are made on a grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from whymake.data.follow_up import CENSORED, COMPETING, ENDINGS, EVENT, FollowUp
from whymake.stats.cox import RiskSets

_MOST_TIMES, _EVEN, _QUANTILES = 64, 25, 15
_BLOCK = 2048
_TINY = 1e-8


@dataclass(frozen=True, eq=False)
class Grid:
    """Intervals that end at `times`. The first is time 0 alone, and the last ends at the horizon.

    Where there are few distinct times, each has an interval, and nothing is approximate.
    """

    times: np.ndarray
    interval: np.ndarray
    """That in which each row's follow-up ends."""
    event_times: np.ndarray
    """The mean time of each interval's events."""
    before: np.ndarray
    """For each kind of ending, the share of each interval that has passed at its mean time."""

    @classmethod
    def of(cls, rows: FollowUp) -> Self:
        ended = np.sort(rows.time[rows.ending <= CENSORED])
        times = np.unique(ended)
        if len(times) > _MOST_TIMES:
            even = np.searchsorted(ended, np.linspace(0, rows.horizon, _EVEN + 1), "right") - 1
            shares = np.linspace(0, len(ended) - 1, _QUANTILES + 1)[1:].astype(int)
            times = ended[np.append(even.clip(min=0), shares)]
        times = np.union1d(times, [0, rows.horizon])
        interval, starts = np.searchsorted(times, rows.time), np.append(-1, times[:-1])
        means = np.tile(times, (len(ENDINGS), 1))
        for ending in ENDINGS:
            own = rows.ending == ending
            counts = np.bincount(interval[own], minlength=len(times))
            early = np.bincount(interval[own], (times[interval] - rows.time)[own], len(times))
            means[ending] -= early / counts.clip(min=1)
        return cls(times, interval, means[EVENT], (means - starts) / (times - starts))

    @cached_property
    def time_lost(self) -> np.ndarray:
        """Weights on a curve of risks that give the area under it."""
        return np.diff(self.event_times, append=self.times[-1])

    def with_restricted_mean(self, risks: np.ndarray) -> np.ndarray:
        """These rows of risks, and then a column for the time that is not lost to the event."""
        return np.column_stack([risks, self.times[-1] - risks @ self.time_lost])


@dataclass(frozen=True, eq=False)
class Hazards:
    rows: FollowUp
    arm: np.ndarray
    weights: np.ndarray
    relative: np.ndarray
    """Relative hazards by ending, by arm and by row."""
    floor: float = 0.0
    """The least that a chance of remaining uncensored is taken to be."""

    @classmethod
    def marginal(cls, rows: FollowUp, arm: np.ndarray, weights: np.ndarray) -> Self:
        """Those of each arm's Kaplan–Meier or Aalen–Johansen curves."""
        return cls(rows, arm, weights, np.broadcast_to(1.0, (len(ENDINGS), 2, len(arm))))

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.rows)

    @cached_property
    def risk_sets(self) -> list[list[RiskSets]]:
        """By ending and by arm."""
        order, ending = self.rows.order, self.rows.ending
        shares = [self.weights * (self.arm == arm) for arm in (0, 1)]
        return [[RiskSets(order, ending == each, own) for own in shares] for each in ENDINGS]

    @cached_property
    def _baselines(self) -> list[list[np.ndarray]]:
        return [
            [np.append(0, sets.baseline(own).cumsum()) for sets, own in zip(*pair, strict=True)]
            for pair in zip(self.risk_sets, self.relative, strict=True)
        ]

    @cached_property
    def cumulative(self) -> np.ndarray:
        """Cumulative baseline hazards by ending, by arm, and at each time of the grid."""
        table = np.zeros((len(ENDINGS), 2, len(self.grid.times)))
        for ending, arm in np.ndindex(table.shape[:2]):
            steps = np.searchsorted(self.baseline(ending, arm)[0], self.grid.times, "right")
            table[ending, arm] = self._baselines[ending][arm][steps]
        return table

    def baseline(self, ending: int, arm: int) -> tuple[np.ndarray, np.ndarray]:
        """The times of a cumulative baseline hazard's steps, and its height from each on."""
        sets = self.risk_sets[ending][arm]
        return self.rows.time[sets.failed[sets.gone == 0]], self._baselines[ending][arm][1:]

    @cached_property
    def uncensored(self) -> np.ndarray:
        """Each row's chance of having been followed as long as it was."""
        pairs = zip(self._baselines[CENSORED], self.risk_sets[CENSORED], strict=True)
        baseline = sum(baseline[sets.reached] for baseline, sets in pairs)
        return np.exp(-np.choose(self.arm, self.relative[CENSORED]) * baseline)

    def followed(self, arm: int) -> np.ndarray:
        """Each row's chance, in this arm, of remaining uncensored up to the horizon."""
        return np.exp(-self.relative[CENSORED, arm] * self.cumulative[CENSORED, arm, -1])

    def predict(
        self,
        arm: int,
        rows: np.ndarray | slice,
        factor: float = 1.0,
        start: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """These rows' risks, and their chances of being free of any event, along the grid.

        `factor` multiplies the event's hazard. With `start`, a share of an interval from the
        grid's beginning, each row is known to be free of any event until then.
        """
        cumulative = self.cumulative[[EVENT, COMPETING], arm, None]
        if start is not None:
            steps = np.arange(cumulative.shape[2] + 1)
            passed = [np.interp(start, steps, np.append(0, each)) for each in cumulative]
            cumulative = (cumulative - np.array(passed)[:, :, None]).clip(min=0)
        free = np.exp(-factor * self.relative[EVENT, arm, rows, None] * cumulative[0])
        if not cumulative[1].any():
            return 1 - free, free
        other = np.exp(-self.relative[COMPETING, arm, rows, None] * cumulative[1])
        # A competing event at the very time of the event comes after it.
        late = self.grid.before[EVENT]
        spared = _partway(other, np.minimum(late, 1 - late), 1.0)
        return (-np.diff(free, prepend=1.0) * spared).cumsum(axis=1), free * other

    def expected(self, arm: int) -> np.ndarray:
        """Every row's risks along the grid in this arm, and then its restricted mean time."""
        table = np.empty((len(self.arm), len(self.grid.times) + 1), np.float32, "F")
        for rows in blocks(np.arange(len(table))):
            table[rows] = self.grid.with_restricted_mean(self.predict(arm, rows)[0])
        return table

    def pseudo_outcomes(self, columns: slice = slice(None)) -> np.ndarray:
        """The doubly robust censoring-unbiased transformation (Rubin and van der Laan 2007).

        It has a column for the risk at each time of the grid, and one for the restricted mean.
        Given the arm and covariates, each has the mean of the uncensored outcome if the model of
        censoring is right, whatever the grid, or if that of the events is. Under marginal hazards,
        their weighted means are the Kaplan–Meier or Aalen–Johansen estimates exactly.
        """
        width = len(range(len(self.grid.times) + 1)[columns])
        table = np.empty((len(self.arm), width), order="F")
        for arm in (0, 1):
            for rows in blocks(np.flatnonzero(self.arm == arm)):
                table[rows] = self._transformed(arm, rows)[:, columns]
        return table

    def _transformed(self, arm: int, rows: np.ndarray) -> np.ndarray:
        grid, ending, floor = self.grid, self.rows.ending[rows, None], max(self.floor, _TINY)
        steps, own = np.arange(len(grid.times)), grid.interval[rows, None]
        ended = (steps >= own) & (ending <= CENSORED)
        weight = (ending < CENSORED) / self.uncensored[rows, None].clip(min=floor)
        observed = weight * (ending == EVENT)
        table = np.column_stack(
            [
                ended * observed,
                grid.times[-1] - observed[:, 0] * (grid.times[-1] - self.rows.time[rows]),
            ]
        )
        if not (cumulative := self.cumulative[CENSORED, arm]).any():
            return table
        # A row's weight moves only by censoring. What it loses or gains in an interval is made
        # good by the outcome that is expected of one who is free of any event there.
        chance = np.exp(-self.relative[CENSORED, arm, rows, None] * cumulative).clip(min=floor)
        lost = -np.diff(np.where(ended, weight, 1 / chance), prepend=1.0)
        risk, free = self.predict(arm, rows)
        lost /= _partway(free, grid.before[CENSORED], 1.0).clip(min=_TINY)
        so_far = _partway(risk, grid.before[CENSORED], 0.0)
        augmented = risk * lost.cumsum(axis=1) - (lost * so_far).cumsum(axis=1)
        table[:, :-1] += augmented
        table[:, -1] -= augmented @ grid.time_lost
        return table


def blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Few enough at a time for their curves to stay in the processor's cache."""
    return (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))


def _partway(curves: np.ndarray, shares: np.ndarray, start: float) -> np.ndarray:
    """Each curve's height so far through each interval."""
    return curves - (1 - shares) * np.diff(curves, prepend=start)
