"""Regions of the covariates in which one arm all but never occurs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy

from whymake.checks.overlap.rules import Rule, Search, covered
from whymake.data.features import standardise
from whymake.data.sample import Sample
from whymake.data.tails import Tails
from whymake.stats.glm import logistic
from whymake.stats.intervals import intraclass_correlation
from whymake.stats.normal_equations import independent

RARE, WORKABLE = 0.02, 0.1
"""In a hole an arm's chance is below the first, and overlap is good above the second. Both shrink
in proportion for an arm that has less than half of the rows."""
_MOST_HOLES = 4
_SCORE = "\0propensity"


@dataclass(frozen=True, eq=False)
class Hole:
    lacks: int
    """The arm that is missing."""
    rule: Rule
    rows: np.ndarray
    """Marks its rows, less those of holes that were found before it."""
    real: bool
    """Neither chance nor the thin end of a gradual trend explains it."""

    @property
    def words(self) -> str:
        """What its rows have in common, to follow `with`."""
        if self.rule[0].column != _SCORE:
            return " and ".join(f"`{condition}`" for condition in self.rule)
        side = "at most" if self.rule[0].operator == "≤" else "above"
        return f"a predicted chance of treatment {side} {self.rule[0].value:.1%}"


def scaled(chance: float, share: float) -> float:
    return chance * min(2 * share, 1.0)


@dataclass(frozen=True, eq=False)
class HoleSearch:
    """Holes are looked for among the `searched` rows, and counted on all."""

    sample: Sample
    searched: np.ndarray
    propensity: np.ndarray | None
    """Out of fold. It finds holes that no rule describes, such as one along a diagonal."""
    alpha: float

    def holes(self, arm: int) -> Iterator[Hole]:
        """Those that could not be there if the arms had been drawn by lot."""
        present, at = self.sample.t == arm, self.searched
        rare = scaled(RARE, present.mean())
        # Each searched row stands for this many, since a rare arm is thinned less.
        stands_for = np.bincount(present, minlength=2) / np.bincount(present[at], minlength=2).clip(
            1
        )
        gain = stands_for[1 * present[at]] * (1 - present[at] / rare)
        shortfall = (self._trend - self._few.t) * (2 * arm - 1)
        free = np.ones(len(present), bool)
        for x, search in self._searches:
            for _ in range(_MOST_HOLES):
                rule = search.best(gain * free[at], shortfall * free[at])
                rows = covered(rule, x) & free
                if not rule or not rows.any() or present[rows].mean() > rare:
                    break
                # Held-out predictions err against their own rows, which can empty the wrong end.
                if rule[0].column == _SCORE and [c.operator for c in rule] != [">≤"[arm]]:
                    break
                hole = self._judge(arm, rule, rows, search.log_choices(rule))
                if hole is None:
                    break
                yield hole
                if not hole.real:
                    break
                free &= ~rows

    def _judge(self, arm: int, rule: Rule, rows: np.ndarray, log_choices: float) -> Hole | None:
        """Weigh the emptiness by likelihood ratios, against a Bonferroni bar for the search."""
        present = self.sample.t == arm
        inflation, bar = self._design_effect(rows), log_choices + log(2 / self.alpha)

        def against(chance: float) -> float:
            inside = present[rows]
            return (_likelihood(inside, inside.mean()) - _likelihood(inside, chance)) / inflation

        if against(present.mean()) < bar:
            return None
        thin = against(scaled(WORKABLE, present.mean()))
        real = thin > bar or (thin > log(20) and self._sharpness(rows) / inflation > bar)
        return Hole(arm, rule, rows, bool(real))

    def _sharpness(self, rows: np.ndarray) -> float:
        """How much better a trend with this hole fits the arms than the trend alone."""
        inside, t = rows[self.searched], self._few.t
        with_hole = _likelihood(t[inside], t[inside].mean())
        if not inside.all():
            with_hole += _likelihood(t[~inside], _fitted(self._columns[~inside], t[~inside]))
        return with_hole - _likelihood(t, self._trend)

    def _design_effect(self, rows: np.ndarray) -> float:
        """How many rows of a cluster say no more about the treatment than one would."""
        if self.sample.cluster is None:
            return 1.0
        groups, t = self.sample.groups, self.sample.t
        sizes = np.bincount(groups[rows])
        residuals = t[~rows] - t[~rows].mean() if np.ptp(t[~rows]) else t[~rows] - t.mean()
        return 1 + intraclass_correlation(residuals, groups[~rows]) * (
            sizes @ sizes / sizes.sum() - 1
        )

    @cached_property
    def _few(self) -> Sample:
        return self.sample.take(self.searched)

    @cached_property
    def _searches(self) -> list[tuple[pd.DataFrame, Search]]:
        frames = [self.sample.x]
        if self.propensity is not None:
            frames.append(pd.DataFrame({_SCORE: self.propensity.round(3)}))
        return [(x, Search(x.iloc[self.searched])) for x in frames]

    @cached_property
    def _columns(self) -> np.ndarray:
        """Numbers, and the levels that are common enough to have a chance of their own."""
        x = self._few.x.copy(deep=False)
        for name, column in x.select_dtypes("category").items():
            counts = column.value_counts(normalize=True, sort=False)
            x[name] = column.cat.remove_categories(counts.index[counts < 0.02])
        values = Tails.of(x).columns(x, drop_first=False).values
        return standardise(values[:, independent(values)])

    @cached_property
    def _trend(self) -> np.ndarray:
        return _fitted(self._columns, self._few.t)


def _fitted(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    return expit(x @ logistic(x, t, np.ones(len(t))))


def _likelihood(events: np.ndarray, chance: np.ndarray | float) -> float:
    return float(np.sum(xlogy(events, chance) + xlogy(1 - events, 1 - chance)))
