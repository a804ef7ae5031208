"""Whom to treat at a cost or within a budget, and what that earns on held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.heterogeneity.rule import Rule
from whymake.heterogeneity.scores import DoublyRobustScores, cells, places
from whymake.heterogeneity.stack import Stack
from whymake.spec.findings import Findings

SEGMENTS = ("persuadables", "sure things", "lost causes", "sleeping dogs")
_FEWEST_ROWS = 10
_FREE_MARGIN = 0.25
"""When treatment is free, an effect counts as none below this share of the typical one."""


@dataclass(frozen=True)
class Stakes:
    value: float
    """Of one unit of the outcome."""
    cost: float
    budget: float
    """The largest share of rows to treat."""

    def gain(self, effects: np.ndarray) -> np.ndarray:
        return self.value * effects - self.cost


@dataclass(frozen=True)
class Segmenter:
    """Sorts rows by their predictions, at cut-offs that the study's own rows set."""

    stakes: Stakes
    margin: float
    """An effect that is worth less than this, either way, counts as none."""
    usual: float
    """The mean predicted outcome without the treatment."""

    @classmethod
    def of(cls, stakes: Stakes, stack: Stack, weights: np.ndarray) -> Self:
        typical = np.average(np.abs(stakes.value * stack.effects), weights=weights)
        return cls(
            stakes,
            stakes.cost or _FREE_MARGIN * typical,
            np.average(stack.baselines, weights=weights),
        )

    def __call__(self, effects: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        """Each row's place in `SEGMENTS`."""
        worth, anyway = self.stakes.value * effects, self.stakes.value * (baselines - self.usual)
        return np.select([worth > self.margin, worth < -self.margin, anyway > 0], [0, 3, 1], 2)


def target(
    yardstick: DoublyRobustScores,
    stack: Stack,
    stakes: Stakes,
    depth: int,
    rng: np.random.Generator,
) -> Findings:
    w, x = yardstick.sample.w, stack.features.plain(yardstick.sample.frame)
    gain, earned = stakes.gain(stack.effects), stakes.gain(yardstick.scores)
    by_rule = np.empty(len(w))
    for fold, view in enumerate(stack.views):
        rows = stack.folds != fold
        rule = Rule.learn(x.values[rows], stakes.gain(view[rows]), w[rows], stakes.budget, depth)
        by_rule[~rows] = rule(x.values[~rows])
    everyone = np.ones(len(w))
    policies = {
        "none": 0 * everyone,
        "all": everyone,
        **({"random": stakes.budget * everyone} if stakes.budget < 1 else {}),
        "model": 1.0 * (gain > 0) * (places(gain, w, stack.folds, rng) < stakes.budget),
        "rule": by_rule,
    }
    values = pd.DataFrame(
        {
            "policy": name,
            "share": np.average(treated, weights=w),
            **cells(yardstick.mean(treated * earned), "over_none"),
            **cells(yardstick.mean((treated - stakes.budget) * earned), "over_blanket"),
        }
        for name, treated in policies.items()
    )
    lines = pd.DataFrame(
        {
            "rows": words,
            "treated": share,
            "share": np.average(rows, weights=w),
            "predicted": np.average(stack.effects, weights=w * rows),
        }
        for words, share, rows in Rule.learn(x.values, gain, w, stakes.budget, depth).described(x)
        if rows.any()
    )
    return Findings.of(
        policies=values.assign(value=stakes.value, cost=stakes.cost, budget=stakes.budget),
        rule=lines,
        segments=_segments(yardstick, stack, Segmenter.of(stakes, stack, w)),
    )


def _segments(yardstick: DoublyRobustScores, stack: Stack, sorter: Segmenter) -> pd.DataFrame:
    sample, codes = yardstick.sample, sorter(stack.effects, stack.baselines)
    table = []
    for code, name in enumerate(SEGMENTS):
        rows = codes == code
        row = {"segment": name, "share": np.average(rows, weights=sample.w)}
        if min(sample.t[rows].sum(), (1 - sample.t[rows]).sum()) >= _FEWEST_ROWS:
            row["baseline"] = np.average(stack.baselines, weights=sample.w * rows)
            row["predicted"] = np.average(stack.effects, weights=sample.w * rows)
            row |= cells(yardstick.mean(yardstick.scores, rows), "observed")
        table.append(row)
    columns = ["segment", "share", "baseline", "predicted"]
    columns += ["observed", "observed_low", "observed_high"]
    margin = sorter.margin / abs(sorter.stakes.value)
    return pd.DataFrame(table).reindex(columns=columns).assign(margin=margin)
