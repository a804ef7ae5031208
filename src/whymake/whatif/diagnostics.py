"""Checks on the mechanisms, and on how far a scenario extrapolates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd

from whymake.checks.confounding.dependence import Conditions
from whymake.spec.check import CheckResult
from whymake.spec.checks import COLLINEAR_PARENTS, NOISE_INDEPENDENCE, SCENARIO_RANGE
from whymake.spec.errors import listing
from whymake.spec.words import number
from whymake.stats import normal_equations
from whymake.whatif.basis import NotEstimable
from whymake.whatif.effects import Effects
from whymake.whatif.problem import Problem
from whymake.whatif.questions import Intervention
from whymake.whatif.selection import NodeModel
from whymake.whatif.simulation import Submodel, Values
from whymake.whatif.variables import Variable

ALPHA, SLIGHT = 0.01, 0.05
"""Noise is called dependent at this level, if the correlation is also more than slight."""
BEYOND, UNUSUAL = 0.01, 0.05
"""The shares of changed rows that may leave a variable's range, and its range for such rows."""
MOST, FAR = 0.5, 0.25
"""A scenario fails if more rows than this leave the data, by this many standard deviations."""
RARE = 0.01
COLLINEAR, WIDE = 10, 0.25


def noise_check(problem: Problem, choice: NodeModel) -> CheckResult:
    """Whether the noise goes with a cause, or with the fitted value.

    Its level and spread are tested if they are known and passed on. Otherwise only the mean counts.
    """
    node, model = choice.node, choice.model
    if choice.deterministic:
        return NOISE_INDEPENDENCE.result(
            "pass", f"`{node.name}` is deterministic: it has no noise to test."
        )
    fitted = model.expected(choice.inputs)[:, -1]
    if model.drawn or not problem.structure.is_cause(node.name):
        seen = node.values == len(node.levels) - 1 if node.levels else node.values
        aspects = {"fit": pd.Series(seen - fitted)}
    else:
        noise = pd.Series(model.estimate_noise(node.values[:, None], choice.inputs).ravel())
        aspects = {"spread": (noise - noise.median()).abs().rank(), "level": noise.rank()}
    causes = {f"`{parent.name}`": as_series(parent) for parent in choice.causes.parents}
    causes["its fitted value"] = pd.Series(fitted)
    weights, groups = problem.observed.weights, problem.resampling.groups
    rows = Conditions(pd.DataFrame(index=range(len(fitted))), weights / weights.mean(), groups)
    tests = [
        (compared.dependence, aspect, cause)
        for aspect, values in aspects.items()
        for cause, column in causes.items()
        if (compared := rows.test(column, values))
    ]
    if not tests:
        reason = f"There are too few independent rows to test the noise of `{node.name}`."
        return NOISE_INDEPENDENCE.result("not_evaluated", reason)
    limits = [max(test[0].by_chance(ALPHA / len(tests)), SLIGHT) for test in tests]
    worst = int(np.argmax(np.abs([test[0].correlation for test in tests]) / limits))
    (found, aspect, cause), limit = tests[worst], limits[worst]
    size = abs(found.correlation)
    if size <= limit:
        message = (
            f"The noise of `{node.name}` shows no dependence on its causes (largest correlation "
            f"{size:.3f})."
        )
        return NOISE_INDEPENDENCE.result("pass", message, size, limit)
    message = (
        f"The {aspect} of the noise of `{node.name}` goes with {cause} (correlation "
        f"{number(size, 2)}), so what follows from it may be off. Look for a missing cause."
    )
    return NOISE_INDEPENDENCE.result("warn", message, size, limit)


@dataclass(frozen=True, eq=False)
class Support:
    """How far a scenario goes from what the data show."""

    problem: Problem
    submodel: Submodel
    choices: Mapping[str, NodeModel]

    def verdict(self, do: Mapping[str, Intervention]) -> CheckResult:
        try:
            return self._judge(do)
        except NotEstimable:
            reason = "The causes of a changed variable determine one another."
            return SCENARIO_RANGE.result("not_evaluated", reason)

    def _judge(self, do: Mapping[str, Intervention]) -> CheckResult:
        values = self.submodel.under(do)
        if far := [each for each in self._extrapolations(values, FAR) if each[0] > MOST]:
            share, _, what = far[0]
            message = (
                f"The data cannot show what the scenario does: in {share:.0%} of the changed rows, "
                f"{what}. Try a smaller change, or change only some rows with `where`."
            )
            return SCENARIO_RANGE.result("fail", message, share, MOST)
        share, limit, what = max(
            self._extrapolations(values, 0.0), key=lambda each: each[0] / each[1]
        )
        if share <= limit:
            message = "The scenario stays within the range of the data."
            return SCENARIO_RANGE.result("pass", message, share, limit)
        message = (
            f"The scenario leaves the range of the data: in {share:.0%} of the changed rows, "
            f"{what}. The answer there is an extrapolation, which the interval does not fully "
            "allow for. Try a smaller change."
        )
        return SCENARIO_RANGE.result("warn", message, share, limit)

    def _extrapolations(self, values: Values, by: float) -> Iterator[tuple[float, float, str]]:
        observed, whatif = self.problem.observed, self.submodel.whatif
        do, changed = whatif.do, observed.mean(whatif.rows)
        inputs = {name for equation in whatif.equations.values() for name in equation.inputs}
        yield 0.0, BEYOND, ""
        for node in whatif.propagation.reached:
            variable = observed[node]
            if not variable.levels and (node in inputs or node in do):
                ends = variable.values.min(), variable.values.max()
                span = " to ".join(number(float(f"{end:.2g}"), 2) for end in ends)
                share = observed.mean(_outside(values[node], variable.values, by)) / changed
                yield min(share, 1), BEYOND, f"`{node}` is outside what was seen, about {span}"
            if node in do and node in self.choices and self._is_confounded(node):
                share = observed.mean(self._unusual(node, values, by) & whatif.rows) / changed
                causes = listing(parent.name for parent in self.choices[node].causes.parents)
                yield share, UNUSUAL, f"`{node}` has a value hardly seen with such {causes}"

    def _unusual(self, node: str, values: Values, by: float) -> np.ndarray:
        choice = self.choices[node]
        before = choice.model.expected(choice.inputs)
        parents = choice.causes.parents
        inputs = np.array([values[p.name][0] if p.name in values else p.values for p in parents]).T
        after, value = choice.model.expected(inputs), values[node][0]
        if choice.node.levels:
            chance = np.take_along_axis(after, value.astype(int)[:, None], 1)[:, 0]
            usual = np.mean(choice.node.values == self.submodel.whatif.do[node].amount)
            return (chance < min(RARE, usual / 10)) & (value != choice.node.values)
        return _outside(value - after[:, 0], choice.node.values - before[:, 0], by)

    def _is_confounded(self, node: str) -> bool:
        """Whether its causes reach what it moves by some other way, too."""
        arrows = self.problem.structure.arrows
        without = nx.restricted_view(arrows, [node], [])
        above = nx.ancestors(arrows, node)
        return any(above & nx.ancestors(without, n) for n in nx.descendants(arrows, node))


def collinearity_checks(
    problem: Problem, submodel: Submodel, effects: Effects
) -> Iterator[CheckResult]:
    """For each outcome with several paths: whether the data can tell their shares apart."""
    whatif, observed = submodel.whatif, problem.observed
    for outcome, paths in whatif.paths.items():
        if len(paths) < 2:
            continue
        label = observed[outcome].labels[-1]
        shares = [effects.interval(("path", label, place)) for place in range(len(paths))]
        scale = max(abs(each.value) for each in [effects.interval(("total", label, 0)), *shares])
        blurred = [
            (*_inflation(problem, cause, whatif.equations[node].inputs), cause, node)
            for place, cause, node in whatif.links(outcome)
            if not shares[place].margin <= WIDE * scale
        ]
        factor, closest, cause, node = max(blurred, key=lambda b: b[0], default=(1.0, "", "", ""))
        if factor < COLLINEAR:
            message = f"No collinear causes blur the paths to `{outcome}`."
            yield COLLINEAR_PARENTS.result("pass", message)
            continue
        message = (
            f"`{cause}` and `{closest}` are collinear as causes of `{node}` (variance inflation "
            f"{number(factor, 2)}), so the paths to `{outcome}` cannot be told apart. Read their "
            "total, not their shares."
        )
        yield COLLINEAR_PARENTS.result("warn", message, factor, COLLINEAR)


def _inflation(problem: Problem, cause: str, inputs: tuple[str, ...]) -> tuple[float, str]:
    """A cause's variance inflation factor, and the other input that is most like it."""
    blocks = {n: z.T for n in inputs if (z := problem.observed[n].standardised()).size}
    own = blocks.pop(cause, None)
    if own is None or not blocks:
        return 1.0, ""
    others = np.hstack(list(blocks.values()))
    left = (own - others @ normal_equations.solve(others, own)).var(axis=0).min()
    closest = max(blocks, key=lambda name: np.abs(blocks[name].T @ own).max())
    return (1 / left if left > normal_equations.COLLINEAR else np.inf), closest


def _outside(values: np.ndarray, seen: np.ndarray, by: float) -> np.ndarray:
    """By so many standard deviations."""
    slack = by * seen.std() + 1e-6 * (np.ptp(seen) + np.ptp(values))
    return (values < seen.min() - slack) | (values > seen.max() + slack)


def as_series(variable: Variable) -> pd.Series:
    series = pd.Series(variable.values)
    return series.astype("category") if variable.levels else series.rank()
