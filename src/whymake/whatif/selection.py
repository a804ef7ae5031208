"""Choosing each node's mechanism by the values that it takes, and by held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from whymake.stats.families import IDENTITY, LOG, LOGIT, ROOT, SOFTPLUS, Link
from whymake.whatif.basis import LINEAR, ROWS_PER_TERM, Predictors
from whymake.whatif.candidates import (
    Candidate,
    ContinuousCandidate,
    CountCandidate,
    HurdleCandidate,
    ModelSelection,
    categorical,
    fractional,
    rating,
)
from whymake.whatif.forms import MOST_COEFFICIENTS, TrainingRows
from whymake.whatif.mechanisms import Mechanism
from whymake.whatif.problem import ROWS_PER_INPUT, Problem
from whymake.whatif.structure import Equation
from whymake.whatif.variables import Variable

SMALL = 30
"""Whole numbers whose median is further from their floor are amounts, not counts."""
STEADY = 0.7
"""So are those that vary less than this share of what a count would."""
SKEWED = 1 / 3
FEW = 11
"""The values of a score, whose chances are each modelled."""
HEAP = 0.01
"""The share of rows at an end of the range which shows that end to be a bound."""
FEWEST = 10
"""The rows in a heap, and those other than 0 that an amount is fitted to."""


@dataclass(frozen=True, eq=False)
class NodeModel:
    """The mechanisms that one equation was tried with."""

    node: Variable
    causes: Predictors
    candidates: ModelSelection

    @classmethod
    def of(
        cls, equation: Equation, problem: Problem, folds: np.ndarray, whole: bool = True
    ) -> Self:
        """`whole` is as for `Predictors`."""
        observed, node = problem.observed, problem.observed[equation.node]
        parents = [observed[name] for name in equation.inputs]
        causes = Predictors(parents, observed.matrix(equation.inputs), equation.focus, whole)
        weights = observed.weights / observed.weights.sum()
        shape = problem.model.mechanisms.get(node.name, "auto")
        rows = TrainingRows(causes, weights, folds, problem.resampling.groups, shape)
        target, has_children = node.values[:, None], problem.structure.is_cause(node.name)
        if node.levels:
            candidates = [categorical(target, rows, len(node.levels))]
        else:
            candidates = _numeric(target, rows, has_children=has_children)
        return cls(node, causes, ModelSelection.of(candidates, weights))

    @property
    def inputs(self) -> np.ndarray:
        return self.causes.inputs

    @property
    def candidate(self) -> Candidate:
        return self.candidates.best

    @property
    def deterministic(self) -> bool:
        return self.candidate.exact

    @cached_property
    def model(self) -> Mechanism:
        """For its means. Noise that is drawn from it is the same for any seed."""
        return self.fitted(None, np.random.default_rng(0))

    def fitted(self, weights: np.ndarray | None, rng: np.random.Generator) -> Mechanism:
        """The mechanism that wins under a resample's weights, or on the rows as they are."""
        mechanism = self.candidates.mechanism(weights, rng)
        mechanism.fit(self.inputs, self.node.values[:, None])
        return mechanism


def select_models(problem: Problem, equations: set[Equation]) -> dict[Equation, NodeModel]:
    folds = problem.resampling.folds(problem.rng("folds"))
    return {equation: NodeModel.of(equation, problem, folds) for equation in equations}


def _numeric(target: np.ndarray, rows: TrainingRows, *, has_children: bool) -> list[Candidate]:
    """Those that suit these values. A node that `has_children` needs more than its mean."""
    plain = ContinuousCandidate.plain(target, rows.quick)
    if rows.shape == "linear" and has_children and not plain.exact:
        return [plain.refined(rows, has_children=True)]
    if rows.shape == "linear" or plain.exact:
        return [plain]
    counts, values = _counts(target, rows), np.unique(target)
    endless = any(isinstance(each, CountCandidate) and each.alpha > 0 for each in counts)
    terms = (len(values) - 1) * rows.causes.basis(LINEAR).size
    few = len(values) <= FEW and terms <= min(MOST_COEFFICIENTS, len(target) / ROWS_PER_TERM)
    if has_children and few and not endless:
        return [rating(target, rows, values)]
    if has_children and endless and values[0] == 0 and _has_hurdle(target, rows):
        return [*counts, _hurdle(target, rows, partial(_rates, least=1.0))]
    if counts:
        return counts
    capped = _is_heap(target == values[-1])
    if not has_children and values[0] >= 0 and (capped or values[-1] <= 1):
        return [fractional(target, rows, values[-1] if capped else 1.0)]
    amounts = partial(_amounts, has_children=has_children)
    return [_hurdle(target, rows, amounts)] if _has_hurdle(target, rows) else amounts(target, rows)


def _amounts(target: np.ndarray, rows: TrainingRows, *, has_children: bool) -> list[Candidate]:
    """Other scales are tried if the noise is skewed, or grows with the causes."""

    def on(scale: Link, rows: TrainingRows) -> ContinuousCandidate:
        plain = ContinuousCandidate.plain(target, rows, scale)
        return plain if plain.exact else plain.refined(rows, has_children=has_children)

    if target.min() <= 0 or target.max() == 1:
        return [on(IDENTITY, rows)]
    first = on(IDENTITY, rows.quick)
    noise = target - first.selection.best.fit.predict(rows.causes.inputs)
    if not first.spread and abs(np.mean(noise**3)) <= SKEWED * np.mean(noise**2) ** 1.5:
        return [on(IDENTITY, rows)]
    quick = {IDENTITY: first}
    for scale in (LOGIT,) if target.max() < 1 else (LOG, ROOT):
        quick[scale] = on(scale, rows.quick)
        if quick[scale].by_mean and not has_children:
            break
    return _compare_scales(quick, on, rows)


def _rates(target: np.ndarray, rows: TrainingRows, least: float) -> list[Candidate]:
    """Rates that multiply, and rates that add up."""

    def on(link: Link, rows: TrainingRows) -> CountCandidate:
        return CountCandidate.of(target, rows, least, link)

    return _compare_scales({link: on(link, rows.quick) for link in (LOG, SOFTPLUS)}, on, rows)


def _compare_scales(
    quick: Mapping[Link, Candidate],
    on: Callable[[Link, TrainingRows], Candidate],
    rows: TrainingRows,
) -> list[Candidate]:
    """The likeliest scale is searched in full, and the others too unless it proves simple."""
    if exact := [candidate for candidate in quick.values() if candidate.exact]:
        return exact[:1]
    leader = min(quick, key=lambda scale: quick[scale].losses @ rows.weights)
    candidates = {**quick, leader: on(leader, rows)}
    if not candidates[leader].selection.simple:
        candidates |= {scale: on(scale, rows) for scale in quick if scale is not leader}
    return [each for each in candidates.values() if each.exact][:1] or [*candidates.values()]


def _counts(target: np.ndarray, rows: TrainingRows) -> list[Candidate]:
    """None, unless these are small whole numbers that vary as counts do."""
    low, high = float(target.min()), float(target.max())
    least = low if _is_heap(target == low) else 0.0
    if (target % 1).any() or low < least or np.median(target[target > least]) > least + SMALL:
        return []
    if not (capped := _is_heap(target == high)):
        rates = _rates(target, rows, least)
        if all(isinstance(each, CountCandidate) and each.dispersion > STEADY for each in rates):
            return rates
    bounded = CountCandidate.of(target, rows, least, LOGIT)
    return [bounded] if capped or bounded.dispersion > STEADY else []


def _has_hurdle(target: np.ndarray, rows: TrainingRows) -> bool:
    """Among values of both signs, 0 must stand out from the others."""
    values, times = np.unique(others := target[target != 0], return_counts=True)
    zeros = len(target) - len(others)
    if len(others) < max(FEWEST, ROWS_PER_INPUT * rows.causes.basis(LINEAR).size):
        return False
    return zeros > (0 if values[0] > 0 else max(3 * times.max(), FEWEST))


def _hurdle(
    target: np.ndarray,
    rows: TrainingRows,
    amounts: Callable[[np.ndarray, TrainingRows], list[Candidate]],
) -> HurdleCandidate:
    some = target[:, 0] != 0
    whether, part = categorical(1.0 * some[:, None], rows, 2), rows.take(some)
    rest = ModelSelection.of(amounts(target[some], part), part.weights)
    title = f"zero or {rest.best.title}"
    return HurdleCandidate(title, whether.selection, whether.build, some, rest)


def _is_heap(at: np.ndarray) -> bool:
    return at.sum() >= max(FEWEST, HEAP * len(at))
