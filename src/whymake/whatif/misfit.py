"""Whether each mechanism fits the rows that are like those that a scenario makes.

The residuals of the nearest observed rows estimate what a wrong shape adds to a change, as the
bias correction of matching does (Abadie and Imbens 2011). It needs no shape of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from whymake.spec.check import CheckResult
from whymake.spec.checks import SCENARIO_FIT
from whymake.spec.words import number
from whymake.stats.intervals import critical
from whymake.whatif.effects import Effects
from whymake.whatif.simulation import Submodel, Values

ALPHA = 0.001
SLIGHT = 0.05
"""An error that is less than this share of the change is let pass."""
_NEIGHBOURS, _MOST_ROWS, _MOST_HELD = 20, 5_000, 3


@dataclass(frozen=True)
class _Misfit:
    label: str
    bias: float
    limit: float


def misfit_check(submodel: Submodel, effects: Effects) -> CheckResult:
    """It fails on an error that is beyond chance, beyond the interval, and more than slight."""
    values = submodel.under(submodel.whatif.do)
    found = [
        m for node in submodel.whatif.equations for m in _misfits(submodel, effects, values, node)
    ]
    worst = max(found, key=lambda each: abs(each.bias) / each.limit, default=None)
    share = abs(worst.bias) / worst.limit if worst else 0.0
    if worst is None or share <= 1:
        return SCENARIO_FIT.result(
            "pass", "The mechanisms fit where the scenario takes them.", share, 1
        )
    message = (
        f"The mechanism of `{worst.label}` does not fit where the scenario takes it: observed rows "
        f"like those put its change about {number(abs(worst.bias), 2)} "
        f"{'higher' if worst.bias > 0 else 'lower'}. Leave its shape to `auto` in "
        "`model.mechanisms`, or add what it really depends on, such as a ratio of two causes, to "
        "the table and the graph."
    )
    return SCENARIO_FIT.result("fail", message, share, 1)


def _misfits(submodel: Submodel, effects: Effects, values: Values, node: str) -> Iterator[_Misfit]:
    problem, equation = submodel.fits.problem, submodel.whatif.equations[node]
    choice, (mechanism, _) = submodel.fits.choices[equation], submodel.fits[equation]
    if choice.deterministic:
        return
    variable, matched = choice.node, _matching_weights(submodel, values, node)
    expected = mechanism.expected(choice.inputs)
    simulated = mechanism.draw_samples(choice.inputs).reshape(-1, len(matched))
    for label in variable.labels:
        means = expected @ variable.worth(label)
        errors = matched * (variable.read(variable.values, label) - means)
        # Rows that lack a long tail's large values have a low mean and a low variance alike.
        modelled = np.mean((variable.read(simulated, label) - means) ** 2 @ matched**2)
        variance = max(np.sum(np.bincount(problem.resampling.groups, errors) ** 2), modelled)
        by_chance = critical(problem.resampling.independent - 1, 1 - ALPHA) * np.sqrt(variance)
        change = effects.interval(("total", label, 0))
        if limit := max(by_chance, change.margin, SLIGHT * abs(change.value)):
            yield _Misfit(label, float(errors.sum()), float(limit))


def _matching_weights(submodel: Submodel, values: Values, node: str) -> np.ndarray:
    """How much more weight each observed row has as a neighbour after the change than before."""
    whatif, weights = submodel.whatif, submodel.observed.weights
    rng, n = submodel.fits.problem.rng("neighbours"), len(weights)
    before, after = submodel.inputs(node, {})[:, 0], submodel.inputs(node, values)[:, 0]
    moved = (before != after).any(axis=1)
    rows = np.flatnonzero((before != after).any(axis=0))
    if node in whatif.do and whatif.do[node].operation == "set":
        rows = rows[~whatif.rows[rows]]
    if not rows.size:
        return np.zeros(n)
    changed, rows = weights[rows].sum() / weights.sum(), rng.permutation(rows)[:_MOST_ROWS]
    # Among many inputs no row has a near neighbour, so then only those that move are matched.
    kept = np.flatnonzero(moved | (np.sum(~moved) <= _MOST_HELD))
    shares, neighbours = weights[rows] / weights[rows].sum(), min(_NEIGHBOURS, n // 4)
    ordered, jitter = np.sort(before, axis=1), rng.random((len(kept), n)) / 10

    def ranked(inputs: np.ndarray) -> np.ndarray:
        ranks = [np.searchsorted(ordered[at], inputs[at]) * (1 + moved[at]) for at in kept]
        return (np.array(ranks) + jitter).T

    tree = KDTree(ranked(before))

    def near(inputs: np.ndarray) -> np.ndarray:
        found = tree.query(ranked(inputs)[rows], neighbours, eps=0.5)[1]
        return np.bincount(found.ravel(), shares.repeat(neighbours), n) / neighbours

    return changed * (near(after) - near(before))
