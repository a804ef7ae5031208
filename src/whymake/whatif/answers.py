"""From a checked problem to all of its result tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from whymake.spec.contrasts import scenario_label
from whymake.spec.findings import Findings
from whymake.spec.results import verdict
from whymake.whatif.description import describe, described
from whymake.whatif.diagnostics import Support, collinearity_checks, noise_check
from whymake.whatif.effects import KINDS, REST, Effects, estimate_effects
from whymake.whatif.misfit import misfit_check
from whymake.whatif.problem import Problem
from whymake.whatif.questions import WhatIf
from whymake.whatif.selection import select_models
from whymake.whatif.simulation import FittedScm, Submodel

Row = dict[str, Any]
MODEL = "model"
"""The `contrast` of a check on a mechanism."""
_EXTRAPOLATED = ("warn", "fail")


def solve(problem: Problem) -> Findings:
    equations = described(problem)
    used = {e for whatif in problem.whatifs for e in whatif.equations.values()}
    choices = select_models(problem, used | {*equations.values()})
    by_node = {node: choices[equation] for node, equation in equations.items()}
    fits, parts = FittedScm(problem, choices, "checks"), []
    for whatif, effects in zip(problem.whatifs, estimate_effects(problem, choices), strict=True):
        submodel = Submodel(whatif, fits)
        support = Support(problem, submodel, by_node)
        checks = [support.verdict(whatif.do), misfit_check(submodel, effects)]
        checks += collinearity_checks(problem, submodel, effects)
        failed = [check.check for check in checks if check.status == "fail"]
        beyond = [a for a in whatif.sweep if support.verdict(whatif.at(a)).status in _EXTRAPOLATED]
        parts += [
            ScenarioTables(problem, whatif, effects, failed, beyond).findings(),
            Findings.of(*checks).tag(
                outcome="", contrast=scenario_label(whatif.name), estimator=""
            ),
        ]
    for node, choice in by_node.items():
        checked = Findings.of(noise_check(problem, choice))
        parts.append(checked.tag(outcome=node, contrast=MODEL, estimator=""))
    return Findings.merge([*parts, describe(problem, by_node)])


@dataclass(frozen=True, eq=False)
class ScenarioTables:
    """Of one scenario."""

    problem: Problem
    whatif: WhatIf
    effects: Effects
    failed: Sequence[str]
    """The checks that veto it."""
    beyond: Sequence[float]
    """The points of its sweep that leave the data."""

    def findings(self) -> Findings:
        tables = {
            "scenarios": self._changes(),
            "scenario_moves": self._moves(),
            "scenario_outcomes": self._outcomes(),
            "scenario_paths": self._paths(),
            "scenario_sweeps": self._sweeps(),
            "scenario_benefits": self._benefits(),
        }
        found = Findings({name: pd.DataFrame(list(rows)) for name, rows in tables.items()})
        return found.tag(scenario=self.whatif.name)

    @cached_property
    def _size(self) -> float:
        return float(self.problem.whole.weights.sum())

    @cached_property
    def _changed_rows(self) -> float:
        return self._size * self.problem.observed.mean(self.whatif.rows)

    def _labels(self, nodes: Any) -> Iterator[tuple[str, str]]:
        return ((node, label) for node in nodes for label in self.problem.observed[node].labels)

    def _levels(self, node: str, label: str) -> Row:
        """The mean before and after. The percentage is left out for a mean of gains and losses."""
        whole = self.problem.whole
        values = whole[node].read(whole[node].values, label)
        before, change = whole.mean(values), self.effects.interval(("total", label, 0)).value
        one_signed = abs(before) > whole.mean(np.abs(values)) / 2
        return {
            "observed": before,
            "predicted": before + change,
            "change": change,
            "percent": 100 * change / abs(before) if one_signed else nan,
            "type": whole[node].kind,
        }

    def _verdict(self, ends: Row) -> str:
        return verdict(ends["ci_low"], ends["ci_high"], 0.0, sound=not self.failed)

    def _changes(self) -> Iterator[Row]:
        levels = {
            label: self._levels(n, label)
            for n, label in self._labels(self.whatif.propagation.downstream)
        }
        for kind in KINDS:
            for label, level in levels.items():
                ends = self.effects.interval(("total", label, 0), kind).ends
                yield {
                    "kind": kind,
                    "variable": label,
                    **{key: level[key] for key in ("observed", "predicted", "change")},
                    **ends,
                    "verdict": self._verdict(ends),
                    "failed": ", ".join(self.failed),
                    "total": level["change"] * self._size,
                    "total_low": ends["ci_low"] * self._size,
                    "total_high": ends["ci_high"] * self._size,
                    **{key: level[key] for key in ("percent", "type")},
                    "rows": self._size,
                    "rows_changed": self._changed_rows,
                }

    def _moves(self) -> Iterator[Row]:
        for node, label in self._labels(self.whatif.do):
            yield {"variable": label, **self._levels(node, label)}

    @cached_property
    def _shift(self) -> float:
        """The mean change in the one changed variable, if effects can be put per unit of it."""
        (node, intervention), *others = self.whatif.do.items()
        observed = self.problem.observed
        if others or observed[node].levels:
            return nan
        shifts = (
            intervention.apply(observed[node].values) - observed[node].values
        ) * self.whatif.rows
        mean = observed.mean(shifts)
        return mean if abs(mean) > observed.mean(np.abs(shifts)) / 2 else nan

    def _outcomes(self) -> Iterator[Row]:
        for node, label in self._labels(self.whatif.paths):
            change, ridge = (
                self.effects.interval(("total", label, 0)).value,
                self._ridge(node, label),
            )
            per_unit = {"per_unit": change / self._shift, "ridge_per_unit": ridge / self._shift}
            yield {"variable": label, "change": change, "ridge": ridge, **per_unit}

    def _ridge(self, outcome: str, label: str) -> float:
        """The change that a model of the outcome on all else predicts, holding all else fixed."""
        observed, do = self.problem.observed, self.whatif.do
        before, shifts = [], []
        for node in self.problem.structure.dag.measured:
            if node != outcome:
                variable = observed[node]
                after = do[node].apply(variable.values) if node in do else variable.values
                before.append(variable.columns(variable.values))
                shifts += [
                    observed.mean(s * self.whatif.rows)
                    for s in variable.columns(after) - before[-1]
                ]
        features = np.vstack(before).T
        spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1.0)
        target = observed[outcome].read(observed[outcome].values, label)
        ridge = Ridge().fit(features / spread, target, observed.weights / observed.weights.mean())
        return float(ridge.coef_ @ (shifts / spread))

    def _paths(self) -> Iterator[Row]:
        for node, label in self._labels(self.whatif.paths):
            for part, variable, number in self.effects.keys:
                if (part, variable) == ("path", label):
                    path = () if number == REST else self.whatif.paths[node][int(number)]
                    found = self.effects.interval((part, label, number))
                    yield {
                        "variable": label,
                        "path": " → ".join(path),
                        "start": path[0] if path else "",
                        "through": " → ".join(path[1:-1]),
                        "change": found.value,
                        **found.ends,
                        "per_unit": found.value / self._shift,
                    }

    def _sweeps(self) -> Iterator[Row]:
        for _, label in self._labels(self.whatif.paths):
            for amount in self.whatif.sweep:
                for kind in KINDS:
                    found = self.effects.interval(("sweep", label, amount), kind)
                    place = {"kind": kind, "variable": label, "value": amount}
                    beyond = amount in self.beyond
                    yield {**place, "change": found.value, **found.ends, "beyond": beyond}

    def _benefits(self) -> Iterator[Row]:
        values = self.problem.model.values
        worth = {("total", label, 0.0): value * self._size for label, value in values.items()}
        moved = {key: value for key, value in worth.items() if key in self.effects.keys}
        cost = self.whatif.scenario.cost_of(self._changed_rows) or 0.0
        for kind in KINDS if values else ():
            net = self.effects.combined(moved, kind, -cost)
            sums = {"gain": net.value + cost, "cost": cost, "net": net.value}
            judged = {"chance": net.chance_positive, "verdict": self._verdict(net.ends)}
            yield {"kind": kind, **sums, **net.ends, **judged}
