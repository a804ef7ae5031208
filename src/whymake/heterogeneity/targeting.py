"""One rule for whom to treat, and with which arm, at a cost or within a budget; and its value."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.estimators.population.tilting import weighted_mean
from whymake.heterogeneity.policy_tree import NONE, PolicyTree
from whymake.heterogeneity.population import Population
from whymake.heterogeneity.scores import DoublyRobustScores, cells, interval, places
from whymake.spec.findings import Findings
from whymake.stats.intervals import bonferroni


@dataclass(frozen=True)
class Payoff:
    value: float
    """Of one unit of the outcome."""
    cost: float
    budget: float
    """The largest share of rows to treat."""

    def gain(self, effects: np.ndarray) -> np.ndarray:
        return self.value * effects - self.cost


@dataclass(frozen=True, eq=False)
class Targeting:
    """A choice is an array that gives each row the place of its contrast, or `NONE`."""

    population: Population
    payoffs: Mapping[str, Payoff]
    """In the order of the population's contrasts."""
    depth: int

    @property
    def budget(self) -> float:
        return min(each.budget for each in self.payoffs.values())

    def gains(self, effects: np.ndarray) -> np.ndarray:
        """By row, then by contrast."""
        pairs = zip(self.payoffs.values(), effects.T, strict=True)
        return np.column_stack([payoff.gain(column) for payoff, column in pairs])

    def rule(self) -> PolicyTree:
        """From all rows. It is the one that is reported, and that new rows are scored by."""
        x, gains = self.population.columns().values, self.gains(self.population.effects.to_numpy())
        return PolicyTree.learn(x, gains, self.population.weights, self.budget, self.depth)

    def afforded(
        self,
        choice: np.ndarray,
        gains: np.ndarray,
        rng: np.random.Generator,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """The choice, less the rows that gain least from it, if the budget does not reach them."""
        if self.budget >= 1:
            return choice
        priority = np.where(choice == NONE, -np.inf, gains[np.arange(len(choice)), choice])
        weights = np.ones(len(choice)) if weights is None else weights
        return np.where(places(priority, weights, 0 * choice, rng) < self.budget, choice, NONE)

    def held_out(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Each fold's choices, by a rule and by per-row effects that saw none of its outcomes."""
        population, x = self.population, self.population.columns().values
        choices = {name: np.full(len(x), NONE) for name in ("rule", "model")}
        for fold, view in enumerate(population.views):
            own, gains, w = population.folds == fold, self.gains(view), population.weights
            rule = PolicyTree.learn(x[~own], gains[~own], w[~own], self.budget, self.depth)
            best = np.where(gains[own].max(axis=1) > 0, gains[own].argmax(axis=1), NONE)
            for name, choice in (("rule", rule(x[own])), ("model", best)):
                choices[name][own] = self.afforded(choice, gains[own], rng, w[own])
        return choices

    def findings(
        self, scores: Mapping[str, DoublyRobustScores], rng: np.random.Generator
    ) -> Findings:
        population, contrasts = self.population, list(self.payoffs)
        lines, arms = self._lines(rng), np.arange(len(contrasts))
        policies = {(name, ""): c[:, None] == arms for name, c in self.held_out(rng).items()}
        for arm, contrast in enumerate(contrasts):
            policies["blanket", contrast] = np.tile(
                self.budget * (arms == arm), (len(population.folds), 1)
            )
        values = {key: self._value(given, scores) for key, given in policies.items()}
        table = []
        for (policy, contrast), (value, influence) in values.items():
            gain = interval(value, influence, population.cluster)
            share = np.average(policies[policy, contrast].sum(axis=1), weights=population.weights)
            row = {"policy": policy, "arm": contrast, "share": share, **cells(gain, "gain")}
            if contrast:
                rule, error = values["rule", ""]
                row |= cells(interval(rule - value, error - influence, population.cluster), "lead")
                low, _ = bonferroni(gain.ci_low, gain.ci_high, len(contrasts), gain.dof)
                row |= {"family_low": float(low), "cost": self.payoffs[contrast].cost}
            elif policy == "rule":
                row["share"] = lines["treated"].sum()
            table.append(row)
        alike = {"value": self.payoffs[contrasts[0]].value, "budget": self.budget}
        return Findings.of(
            policy_values=pd.DataFrame(table).assign(**alike, rows=len(population.folds)),
            policy_rule=lines,
        )

    def _value(
        self, given: np.ndarray, scores: Mapping[str, DoublyRobustScores]
    ) -> tuple[float, np.ndarray]:
        """A policy's gain for each row, and its influence values.

        It is a sum over the contrasts, each measured on its own two arms. They share the control
        rows, so their influence values are added up row by row.
        """
        value, influence = 0.0, np.zeros(len(given))
        for arm, (contrast, payoff) in enumerate(self.payoffs.items()):
            sample = scores[contrast].sample
            rows = self.population.frame.index.get_indexer(sample.frame.index)
            earned = given[rows, arm] * payoff.gain(scores[contrast].values)
            part, own = weighted_mean(earned, sample.w)
            value += part
            influence[rows] += own * len(given) / len(sample)
        return value, influence

    def _lines(self, rng: np.random.Generator) -> pd.DataFrame:
        """The rule in words, with the shares of rows that meet each line, and that it treats."""
        rule, x, w = self.rule(), self.population.columns(), self.population.weights
        gains, contrasts = self.gains(self.population.effects.to_numpy()), [*self.payoffs, ""]
        treated = self.afforded(rule(x.values), gains, rng, w) != NONE
        return pd.DataFrame(
            {
                "rows": words,
                "arm": contrasts[arm],
                "share": np.average(rows, weights=w),
                "treated": np.average(rows & treated, weights=w),
                "predicted": np.average(gains[:, arm], weights=w * rows) * (arm != NONE),
            }
            for words, arm, rows in rule.described(x)
            if rows.any()
        )
