"""Rows sorted by whether one arm helps them, leaves them as they are, or harms them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.heterogeneity.scores import DoublyRobustScores, cells
from whymake.heterogeneity.stack import Stack
from whymake.heterogeneity.targeting import Payoff

SEGMENTS = ("persuadables", "sure things", "lost causes", "sleeping dogs")
_FEWEST_ROWS = 10
_FREE_MARGIN = 0.25
"""When treatment is free, an effect counts as none below this share of the typical one."""


@dataclass(frozen=True)
class Segmenter:
    """Sorts rows by their predictions, at cut-offs that the study's own rows set."""

    payoff: Payoff
    margin: float
    """An effect that is worth less than this, either way, counts as none."""
    usual: float
    """The mean predicted outcome without the treatment."""

    @classmethod
    def of(cls, payoff: Payoff, stack: Stack, weights: np.ndarray) -> Self:
        typical = np.average(np.abs(payoff.value * stack.effects), weights=weights)
        return cls(
            payoff,
            payoff.cost or _FREE_MARGIN * typical,
            np.average(stack.baselines, weights=weights),
        )

    def __call__(self, effects: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        """Each row's place in `SEGMENTS`."""
        worth, anyway = self.payoff.value * effects, self.payoff.value * (baselines - self.usual)
        return np.select([worth > self.margin, worth < -self.margin, anyway > 0], [0, 3, 1], 2)


def segments(scores: DoublyRobustScores, stack: Stack, payoff: Payoff) -> pd.DataFrame:
    sorter = Segmenter.of(payoff, stack, scores.sample.w)
    sample, codes = scores.sample, sorter(stack.effects, stack.baselines)
    table = []
    for code, name in enumerate(SEGMENTS):
        rows = codes == code
        row = {"segment": name, "share": np.average(rows, weights=sample.w)}
        if min(sample.t[rows].sum(), (1 - sample.t[rows]).sum()) >= _FEWEST_ROWS:
            row["baseline"] = np.average(stack.baselines, weights=sample.w * rows)
            row["predicted"] = np.average(stack.effects, weights=sample.w * rows)
            row |= cells(scores.mean(scores.values, rows), "observed")
        table.append(row)
    columns = ["segment", "share", "baseline", "predicted"]
    columns += ["observed", "observed_low", "observed_high"]
    margin = sorter.margin / abs(sorter.payoff.value)
    return pd.DataFrame(table).reindex(columns=columns).assign(margin=margin)
