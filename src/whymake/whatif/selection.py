"""Choosing each node's mechanism by the values that it takes, and by held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from whymake.whatif.basis import LINEAR, ROWS_PER_TERM, Causes
from whymake.whatif.families import Amounts, Counts, Family, Hurdle, Levels, Rivals, Shares
from whymake.whatif.limits import ROWS_PER_INPUT
from whymake.whatif.mechanisms import Mechanism
from whymake.whatif.problem import Problem
from whymake.whatif.scales import scales_for
from whymake.whatif.shapes import MOST_COEFFICIENTS, Rows
from whymake.whatif.structure import Equation
from whymake.whatif.variables import Variable

SMALL = 30
"""Whole numbers whose median is further from their floor are amounts, not counts."""
STEADY = 0.7
"""So are those that vary less than this share of what a count would."""
FEW = 11
"""The values of a score, whose chances are each modelled."""
HEAP = 0.01
"""The share of rows at an end of the range which shows that end to be a bound."""
FEWEST = 10
"""The rows in a heap, and those other than 0 that an amount is fitted to."""


@dataclass(frozen=True, eq=False)
class Choice:
    """The mechanisms that one equation was tried with."""

    node: Variable
    causes: Causes
    rivals: Rivals

    @classmethod
    def of(cls, equation: Equation, problem: Problem, folds: np.ndarray) -> Self:
        observed, node = problem.observed, problem.observed[equation.node]
        parents = [observed[name] for name in equation.inputs]
        causes = Causes(parents, observed.matrix(equation.inputs), equation.focus)
        weights = observed.weights / observed.weights.sum()
        shape = problem.model.mechanisms.get(node.name, "auto")
        rows = Rows(causes, weights, folds, problem.resampling.groups, shape)
        target, passed_on = node.values[:, None], problem.structure.is_cause(node.name)
        families: list[Family]
        if node.levels:
            families = [Levels.of(target, rows, len(node.levels))]
        else:
            families = list(_numeric(target, rows, passed_on=passed_on))
        return cls(node, causes, Rivals.of(families, weights))

    @property
    def inputs(self) -> np.ndarray:
        return self.causes.inputs

    @property
    def family(self) -> Family:
        return self.rivals.best

    @property
    def deterministic(self) -> bool:
        return _is_exact(self.family)

    @cached_property
    def model(self) -> Mechanism:
        """For its means. Noise that is drawn from it is the same for any seed."""
        return self.fitted(None, np.random.default_rng(0))

    def fitted(self, weights: np.ndarray | None, rng: np.random.Generator) -> Mechanism:
        """The mechanism that wins under a resample's weights, or on the rows as they are."""
        mechanism = self.rivals.mechanism(weights, rng)
        mechanism.fit(self.inputs, self.node.values[:, None])
        return mechanism


def _numeric(target: np.ndarray, rows: Rows, *, passed_on: bool) -> Iterator[Family]:
    """The families that suit these values. One that is `passed_on` needs more than its mean."""
    plain = Amounts.plain(target, rows)
    if _is_exact(plain) or (rows.shape == "linear" and not passed_on):
        yield plain
    elif rows.shape == "linear":
        yield plain.refined(rows, passed_on=True)
    else:
        counts, values = _counts(target, rows), np.unique(target)
        capped = _is_heap(target == values[-1])
        endless = bool(counts) and counts[0].excess > 0
        terms = (len(values) - 1) * rows.causes.basis(LINEAR).size
        few = len(values) <= FEW and terms <= min(MOST_COEFFICIENTS, len(target) / ROWS_PER_TERM)
        if passed_on and few and not endless:
            yield replace(Levels.of(values.searchsorted(target), rows, len(values)), values=values)
        elif counts:
            yield from counts
            if passed_on and endless and values[0] == 0 and _has_hurdle(target, rows):
                yield _hurdle(target, rows, lambda y, part: [*Counts.each(y, part, 1.0, np.inf)])
        elif not passed_on and values[0] >= 0 and (capped or values[-1] <= 1):
            yield Shares.of(target, rows, values[-1] if capped else 1.0)
        elif _has_hurdle(target, rows):
            yield _hurdle(
                target,
                rows,
                lambda y, part: _amounts(Amounts.plain(y, part), part, passed_on=passed_on),
            )
        else:
            yield from _amounts(plain, rows, passed_on=passed_on)


def _amounts(plain: Amounts, rows: Rows, *, passed_on: bool) -> list[Family]:
    if _is_exact(plain):
        return [plain]
    families: list[Family] = [first := plain.refined(rows, passed_on=passed_on)]
    residuals = plain.target - plain.shapes.best.fit.predict(rows.causes.inputs)
    skewed = abs(np.mean(residuals**3)) > np.mean(residuals**2) ** 1.5 / 3
    if first.form == LINEAR and not first.spread and not skewed:
        return families
    for scale in scales_for(plain.target):
        other = Amounts.plain(plain.target, rows, scale)
        if _is_exact(other):
            return [other]
        families.append(other := other.refined(rows, passed_on=passed_on))
        if other.by_mean and not passed_on:
            break
    return families


def _counts(target: np.ndarray, rows: Rows) -> list[Counts]:
    """None, unless these are small whole numbers that vary as counts do."""
    low, high = float(target.min()), float(target.max())
    least = low if _is_heap(target == low) else 0.0
    if (target % 1).any() or low < least or np.median(target[target > least]) > least + SMALL:
        return []
    for most in [high] if _is_heap(target == high) else [np.inf, high]:
        counts = list(Counts.each(target, rows, least, most))
        if max(each.dispersion for each in counts) > STEADY or _is_heap(target == most):
            return counts
    return []


def _has_hurdle(target: np.ndarray, rows: Rows) -> bool:
    """Among values of both signs, 0 must stand out from the others."""
    values, times = np.unique(others := target[target != 0], return_counts=True)
    zeros = len(target) - len(others)
    if len(others) < max(FEWEST, ROWS_PER_INPUT * rows.causes.basis(LINEAR).size):
        return False
    return zeros > (0 if values[0] > 0 else max(3 * times.max(), FEWEST))


def _hurdle(
    target: np.ndarray, rows: Rows, amounts: Callable[[np.ndarray, Rows], list[Family]]
) -> Hurdle:
    some = target[:, 0] != 0
    whether, part = Levels.of(1.0 * some[:, None], rows, 2), rows.take(some)
    return Hurdle(whether.shapes, target, Rivals.of(amounts(target[some], part), part.weights))


def _is_heap(at: np.ndarray) -> bool:
    return at.sum() >= max(FEWEST, HEAP * len(at))


def _is_exact(family: Family) -> bool:
    amounts = _is_exact(family.amounts.best) if isinstance(family, Hurdle) else True
    return family.shapes.best.exact and amounts
