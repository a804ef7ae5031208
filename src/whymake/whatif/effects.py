"""Each scenario's mean changes, on the rows as they are and on every resample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from whymake.spec.errors import StudyError
from whymake.whatif.basis import NotEstimable
from whymake.whatif.problem import Problem
from whymake.whatif.questions import WhatIf
from whymake.whatif.resampling import ROUNDING, BootstrapInterval
from whymake.whatif.selection import NodeModel
from whymake.whatif.simulation import FittedScm, Submodel
from whymake.whatif.structure import Equation

Kind = Literal["counterfactual", "intervention"]
KINDS: tuple[Kind, ...] = ("counterfactual", "intervention")
REPEATS = 10
"""Of the estimate, when it depends on noise that is drawn."""

Key = tuple[str, str, float]
"""`total`, `path` or `sweep`; a variable's label; and the path's number or the sweep's value."""
Pairs = list[tuple[float, float]]
"""One resample's mean change under each key, for both kinds."""
REST = -1
"""The number of the path that stands for all those that are not listed."""


@dataclass(frozen=True, eq=False)
class Effects:
    """Of one scenario."""

    keys: Mapping[Key, int]
    estimates: np.ndarray
    resampled: Mapping[Kind, np.ndarray]
    """Resamples by keys."""
    units: float
    shrinkage: float

    def interval(self, key: Key, kind: Kind = "counterfactual") -> BootstrapInterval:
        return self.combined({key: 1.0}, kind)

    def combined(
        self, factors: Mapping[Key, float], kind: Kind, plus: float = 0.0
    ) -> BootstrapInterval:
        places, by = [self.keys[key] for key in factors], np.array([*factors.values()])
        value = float(self.estimates[places] @ by) + plus
        resampled = self.resampled[kind][:, places] @ by + plus
        return BootstrapInterval.of(value, resampled, self.units, self.shrinkage)


def estimate_effects(problem: Problem, choices: Mapping[Equation, NodeModel]) -> list[Effects]:
    """Observed rows are draws of the roots and of every noise, so one simulation gives both kinds.

    The counterfactual is about these rows, and what their noise really was: it keeps their
    weights and takes one draw. The intervention is about rows to come: it takes the resample's
    weights and averages the draws.
    """
    observed, whatifs = problem.observed, problem.whatifs
    own = observed.weights / observed.weights.sum()
    plain = [FittedScm(problem, choices, ("estimate", repeat)) for repeat in range(REPEATS)]
    estimates = [_estimates(whatif, plain) for whatif in whatifs]
    rounds: list[list[Pairs]] = [[] for _ in whatifs]
    for number in range(problem.model.resamples):
        weights = own * problem.resampling.draw(problem.rng("resample", number))
        weights /= weights.sum()
        fits = FittedScm(problem, choices, number, weights)
        these = weights if problem.sampled else own
        for whatif, found in zip(whatifs, rounds, strict=True):
            changes = (change for _, change in _changes(Submodel(whatif, fits)))
            found.append([(each[0] @ these, np.mean(each @ weights)) for each in changes])
    return [
        _collected(problem, choices, *each) for each in zip(whatifs, estimates, rounds, strict=True)
    ]


def _collected(
    problem: Problem,
    choices: Mapping[Equation, NodeModel],
    whatif: WhatIf,
    estimates: Mapping[Key, float],
    rounds: Sequence[Pairs],
) -> Effects:
    moved = [problem.observed[node] for node in whatif.propagation.reached]
    spreads = {label: v.read(v.values, label).std() for v in moved for label in v.labels}
    nothing = ROUNDING * np.array([spreads[label] for _, label, _ in estimates])
    values, resampled = (
        np.where(np.abs(means) < nothing, 0.0, means)
        for means in (np.array([*estimates.values()]), np.moveaxis(np.array(rounds), 2, 0))
    )
    candidates = [choices[equation].candidate for equation in whatif.equations.values()]
    terms = max(candidate.selection.best.fit.basis.size for candidate in candidates)
    return Effects(
        {key: place for place, key in enumerate(estimates)},
        values,
        dict(zip(KINDS, resampled, strict=True)),
        problem.effective_units(whatif),
        terms / len(problem.observed),
    )


def _estimates(whatif: WhatIf, plain: list[FittedScm]) -> dict[Key, float]:
    observed = plain[0].problem.observed
    drawn = any(plain[0][equation][0].drawn for equation in whatif.equations.values())
    repeats = [
        {key: observed.mean(change) for key, change in _changes(Submodel(whatif, fits))}
        for fits in (plain if drawn else plain[:1])
    ]
    return {key: float(np.mean([each[key] for each in repeats])) for key in repeats[0]}


def _changes(submodel: Submodel) -> Iterator[tuple[Key, np.ndarray]]:
    """For every draw and row."""
    whatif, observed = submodel.whatif, submodel.observed

    def gaps(node: str, after: np.ndarray, before: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        variable = observed[node]
        for label in variable.labels:
            yield label, variable.read(after, label) - variable.read(before, label)

    try:
        values = submodel.under(whatif.do)
        for node in whatif.propagation.reached:
            for label, gap in gaps(node, values[node], observed[node].values):
                yield ("total", label, 0), gap
        for amount in whatif.sweep:
            swept = values if whatif.at(amount) == whatif.do else submodel.under(whatif.at(amount))
            for node in whatif.paths:
                for label, gap in gaps(node, swept[node], observed[node].values):
                    yield ("sweep", label, amount), gap
    except NotEstimable:
        raise StudyError(
            f"In `scenarios.{whatif.name}`: it moves apart variables that determine one another in "
            "every row, so the data cannot say which of them has the effect. Change their common "
            "cause instead, or remove one of them from the graph."
        ) from None
    for node in whatif.paths:
        for number, after, before in _stages(submodel, node, values[node]):
            for label, gap in gaps(node, after, before):
                yield (
                    ("path", label, number),
                    gap if after.size else np.full(values[node].shape, np.nan),
                )


def _stages(
    submodel: Submodel, node: str, end: np.ndarray
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """The paths are opened one after another, so that their shares add up to the whole."""
    paths = submodel.whatif.paths[node]
    numbers = [*range(len(paths)), *[REST] * (node in submodel.whatif.partial)]
    try:
        between = [submodel.along(paths[: number + 1]) for number in numbers[:-1]]
    except NotEstimable:
        return [(number, np.empty(0), np.empty(0)) for number in numbers]
    stages = [submodel.observed[node].values[None], *between, end]
    return list(zip(numbers, stages[1:], stages, strict=False))
