"""Where a node's causes take values that only one of the periods has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from whymake.whatif.basis import FORMS, Predictors
from whymake.whatif.changes.formulas import reproduces
from whymake.whatif.changes.periods import Periods
from whymake.whatif.forms import FormSelection, TrainingRows
from whymake.whatif.regressions import Classifier, Glm
from whymake.whatif.resampling import FEWEST_UNITS, FOLDS
from whymake.whatif.selection import NodeModel

STRAYS, STRAY_SHARE = 2, 0.001
"""So many rows of a period, or this share of them, can lie beyond what it is said to show."""
_MOST_ROWS = 5_000
_FORMS = [form for form in FORMS if form.df <= 4 and form.cross_df < 2 and not form.raw]


@dataclass(frozen=True, eq=False)
class Overlap:
    """Common support on each cause, and on the odds of the second period given them all."""

    sides: Sequence[NodeModel]
    odds: Glm
    lacking: Sequence[dict[int, np.ndarray]]
    """For each period, by a cause's place: the levels that only the other has enough of."""

    @classmethod
    def of(cls, periods: Periods, sides: Sequence[NodeModel]) -> Self:
        rng, parents = periods.rng("overlap"), sides[0].causes.parents
        rows = [rng.permutation(len(side.inputs))[:_MOST_ROWS] for side in sides]
        inputs = np.vstack([side.inputs[own] for side, own in zip(sides, rows, strict=True)])
        parts = [p.observed.weights[own] for p, own in zip(periods.problems, rows, strict=True)]
        weights = np.concatenate([part / part.sum() / 2 for part in parts])
        later, each = np.repeat([0.0, 1.0], list(map(len, rows))), np.arange(len(inputs))
        causes = Predictors(parents, inputs, whole=False)
        training = TrainingRows(causes, weights, each % FOLDS, each, "auto", _FORMS, stepped=False)
        odds = FormSelection.of(later[:, None], training, Classifier, levels=2).best.fit
        pairs = zip(sides, sides[::-1], strict=True)
        return cls(sides, odds, [dict(_lacking(own, other)) for own, other in pairs])

    def new_levels(self, side: int, inputs: np.ndarray) -> np.ndarray:
        """Whether they have a level that this period lacks, or move what it held constant."""
        found = np.zeros(len(inputs), bool)
        for place, lacked in self.lacking[side].items():
            found |= np.isin(inputs[:, place], lacked)
        for place, value in self._constants[side].items():
            found |= ~np.isclose(inputs[:, place], value, rtol=1e-9, atol=0)
        return found

    def unseen(self, side: int, inputs: np.ndarray) -> np.ndarray:
        """Whether these inputs are like none in that period."""
        beyond = np.zeros(len(inputs), bool) if self.one_formula else self._beyond(side, inputs)
        return self.new_levels(side, inputs) | (beyond & ~self._beyond(1 - side, inputs))

    def log_odds(self, side: int, inputs: np.ndarray) -> np.ndarray:
        """Of the other period, against this one."""
        return self.odds.eta(inputs)[0] * (1 - 2 * side)

    @cached_property
    def one_formula(self) -> bool:
        """Whether the node follows the same formula in both periods."""
        return all(map(reproduces, self.sides, self.sides[::-1]))

    @cached_property
    def _constants(self) -> list[dict[int, float]]:
        numeric = self.sides[0].causes.numeric
        return [
            {at: side.inputs[0, at] for at in numeric if not np.ptp(side.inputs[:, at])}
            for side in self.sides
        ]

    def _beyond(self, side: int, inputs: np.ndarray) -> np.ndarray:
        return (self._extents(side, inputs) - self._limits[side]).max(axis=1) > 0

    def _extents(self, side: int, inputs: np.ndarray) -> np.ndarray:
        numbers = inputs[:, self.sides[0].causes.numeric]
        return np.column_stack([self.log_odds(side, inputs), numbers, -numbers])

    @cached_property
    def _limits(self) -> list[np.ndarray]:
        """With a little slack, since nothing is far from a row that it all but touches."""
        limits = []
        for side, model in enumerate(self.sides):
            extents = np.sort(self._extents(side, model.inputs), axis=0)
            strays = min(max(STRAYS, int(STRAY_SHARE * len(extents))), len(extents) // 50)
            slack = 0.1 * (extents[len(extents) * 3 // 4] - extents[len(extents) // 4])
            limits.append(extents[-1 - strays] + slack + 1e-9 * np.abs(extents).max(axis=0))
        return limits


def _lacking(own: NodeModel, other: NodeModel) -> Iterator[tuple[int, np.ndarray]]:
    for place, parent in enumerate(own.causes.parents):
        if parent.levels:
            here, there = (
                np.bincount(side.inputs[:, place].astype(int), minlength=len(parent.levels))
                for side in (own, other)
            )
            if (few := (here < FEWEST_UNITS) & (there >= np.where(here, FEWEST_UNITS, 1))).any():
                yield place, np.flatnonzero(few)
