"""Whom to treat, and with which arm, at a cost or within a budget; and what that earns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.estimators.population.tilting import weighted_mean
from whymake.heterogeneity.policy_tree import PolicyTree
from whymake.heterogeneity.scores import DoublyRobustScores, cells, interval, places
from whymake.heterogeneity.stack import Stack
from whymake.spec.findings import Findings

SEGMENTS = ("persuadables", "sure things", "lost causes", "sleeping dogs")
_FEWEST_ROWS = 10
_FREE_MARGIN = 0.25
"""When treatment is free, an effect counts as none below this share of the typical one."""


@dataclass(frozen=True)
class Payoff:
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


def target(
    scores: DoublyRobustScores,
    stack: Stack,
    payoff: Payoff,
    depth: int,
    rng: np.random.Generator,
) -> Findings:
    w, x = scores.sample.w, stack.features.plain(scores.sample.frame)
    gain, earned = payoff.gain(stack.effects), payoff.gain(scores.values)
    by_rule = np.empty(len(w))
    for fold, view in enumerate(stack.views):
        rows = stack.folds != fold
        rule = PolicyTree.learn(
            x.values[rows], payoff.gain(view[rows]), w[rows], payoff.budget, depth
        )
        by_rule[~rows] = rule(x.values[~rows])
    everyone = np.ones(len(w))
    policies = {
        "none": 0 * everyone,
        "all": everyone,
        **({"random": payoff.budget * everyone} if payoff.budget < 1 else {}),
        "model": 1.0 * (gain > 0) * (places(gain, w, stack.folds, rng) < payoff.budget),
        "rule": by_rule,
    }
    values = pd.DataFrame(
        {
            "policy": name,
            "share": np.average(treated, weights=w),
            **cells(scores.mean(treated * earned), "over_none"),
            **cells(scores.mean((treated - payoff.budget) * earned), "over_blanket"),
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
        for words, share, rows in PolicyTree.learn(
            x.values, gain, w, payoff.budget, depth
        ).described(x)
        if rows.any()
    )
    return Findings.of(
        policies=values.assign(value=payoff.value, cost=payoff.cost, budget=payoff.budget),
        rule=lines,
        segments=_segments(scores, stack, Segmenter.of(payoff, stack, w)),
    )


def _segments(scores: DoublyRobustScores, stack: Stack, sorter: Segmenter) -> pd.DataFrame:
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


def best_arms(gains: pd.DataFrame, budget: float, rng: np.random.Generator) -> pd.Series:
    """For each row, the column with the highest gain, or nothing if it is not to be treated."""
    best = gains.max(axis=1).to_numpy()
    place = places(best, np.ones(len(best)), np.zeros(len(best)), rng)
    return gains.idxmax(axis=1).where((best > 0) & (place < budget), "")


def compare_variants(
    effects: pd.DataFrame,
    by_contrast: Mapping[str, DoublyRobustScores],
    payoffs: Mapping[str, Payoff],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for the control, then one for each contrast, which is a column of `effects`.

    A policy's value is a sum over the contrasts, each measured on its own two arms. They share
    the control rows, so their influence values are added up row by row.
    """
    gains = {name: payoffs[name].gain(effects[name].to_numpy()) for name in by_contrast}
    budget = min(each.budget for each in payoffs.values())
    chosen = best_arms(pd.DataFrame(gains, effects.index), budget, rng)
    cluster = np.zeros(len(effects), np.intp)
    # By contrast: the value of giving it to the chosen rows and to any, then their influence.
    values, influence = (
        np.zeros((2, len(by_contrast))),
        np.zeros((2, len(by_contrast), len(effects))),
    )
    shares = []
    for index, (name, scores) in enumerate(by_contrast.items()):
        sample = scores.sample
        rows = effects.index.get_indexer(sample.frame.index)
        picked, earned = (chosen == name).to_numpy()[rows], payoffs[name].gain(scores.values)
        for policy, treated in enumerate((picked, budget)):
            values[policy, index], own = weighted_mean(treated * earned, sample.w)
            influence[policy, index, rows] = own * len(effects) / len(sample)
        cluster[rows] = rows if sample.cluster is None else sample.cluster
        shares.append(np.average(picked, weights=sample.w))
    value, error = values[0].sum(), influence[0].sum(axis=0)
    blankets = zip([0.0, *values[1]], [0.0, *influence[1]], strict=True)
    gaps = [cells(interval(value - v, error - e, cluster), "gain") for v, e in blankets]
    return pd.DataFrame(gaps).assign(share=[max(1 - sum(shares), 0), *shares])
