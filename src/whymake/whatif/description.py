"""The fitted model as tables: each mechanism, each arrow's strength, and the pairs of variables."""

from collections.abc import Iterator, Mapping
from itertools import combinations_with_replacement
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from whymake.graph.tables import drawing_tables
from whymake.spec.findings import Findings
from whymake.whatif.basis import LINEAR, NotEstimable
from whymake.whatif.problem import Problem, obstacle
from whymake.whatif.selection import NodeModel
from whymake.whatif.structure import Equation
from whymake.whatif.variables import Observed, Variable

MOST_PAIRED, BINS = 7, 16


def described(problem: Problem) -> dict[str, Equation]:
    """An equation for each node that has causes: as a scenario uses it, or else as drawn."""
    structure, observed = problem.structure, problem.observed
    used = {n: e for whatif in reversed(problem.whatifs) for n, e in whatif.equations.items()}
    return {
        node: used.get(node, drawn)
        for node in structure.dag.measured
        if (drawn := structure.equation(node)).inputs
        and node not in structure.lags
        and not obstacle(drawn, observed)
    }


def describe(problem: Problem, choices: Mapping[str, NodeModel]) -> Findings:
    roles = {node: "mediator" for w in problem.whatifs for node in w.propagation.downstream}
    roles |= {node: "outcome" for whatif in problem.whatifs for node in whatif.paths}
    roles |= {node: "treatment" for whatif in problem.whatifs for node in whatif.do}
    drawing = drawing_tables(problem.structure.dag, roles)
    arrows = pd.DataFrame(
        _arrows(problem, choices), columns=["source", "target", "strength", "slope"]
    )
    bins, pairs = _pairs(problem, roles)
    method = {"rows": len(problem.observed), "resampled": problem.resampling.title}
    return Findings.of(
        model=pd.DataFrame([method]),
        model_nodes=drawing["nodes"],
        model_edges=drawing["edges"].merge(arrows.assign(kind="arrow"), how="left"),
        mechanisms=pd.DataFrame(_mechanisms(problem, choices)),
        model_bins=bins,
        model_pairs=pairs,
    )


def _mechanisms(problem: Problem, choices: Mapping[str, NodeModel]) -> Iterator[dict[str, Any]]:
    for node in problem.structure.dag.measured:
        variable = problem.observed[node]
        row = {"variable": node, "type": variable.kind, "mechanism": "empirical", "shape": ""}
        if node in problem.structure.lags:
            row["mechanism"] = "lag"
        fit: dict[str, Any] = {"fit": nan, "linear_fit": nan, "chosen": False}
        if choice := choices.get(node):
            candidate, form = choice.candidate, choice.candidate.selection.best.form
            row["mechanism"] = "deterministic" if choice.deterministic else candidate.title
            row["shape"] = "linear" if form == LINEAR else f"nonlinear: {form.title}"
            fit = {"fit": candidate.selection.score, "linear_fit": candidate.selection.linear_score}
            fit["chosen"] = problem.model.mechanisms.get(node, "auto") == "auto"
        yield row | fit


def _arrows(problem: Problem, choices: Mapping[str, NodeModel]) -> Iterator[tuple[Any, ...]]:
    """Strength is how far a node moves when one cause is shuffled (Janzing and others 2013).

    It is scaled so that, in a linear mechanism, it is the size of the standardised coefficient.
    """
    observed, structure = problem.observed, problem.structure
    shuffled = problem.rng("arrows").permutation(len(observed))
    for node, choice in choices.items():
        if structure.shared[node] or np.ptp(choice.node.values) == 0:
            continue
        target, fitted = choice.node, choice.model.expected(choice.inputs)
        spread = _variance(target, observed)
        for place, parent in enumerate(choice.causes.parents):
            try:
                cut = _with(choice, place, parent.values[shuffled]) - fitted
                strength = np.sqrt(observed.mean((cut**2).sum(axis=1)) / 2 / spread)
                yield parent.name, node, float(strength), _slope(choice, place, observed)
            except NotEstimable:
                yield parent.name, node, nan, nan


def _with(choice: NodeModel, place: int, values: np.ndarray | float) -> np.ndarray:
    inputs = choice.inputs.copy()
    inputs[:, place] = values
    return choice.model.expected(inputs)


def _slope(choice: NodeModel, place: int, observed: Observed) -> float:
    """The mean change for one more unit of a cause. Categories have none."""
    node, parent = choice.node, choice.causes.parents[place]
    if "categorical" in (node.kind, parent.kind):
        return nan
    step = 0.05 * parent.values.std()
    low, high = (0.0, 1.0) if parent.levels else (parent.values - step, parent.values + step)
    run = parent.amounts[1] - parent.amounts[0] if parent.levels else 2 * step
    rise = (_with(choice, place, high) - _with(choice, place, low)) @ (node.amounts or (1.0,))
    return observed.mean(rise) / run if run else nan


def _variance(variable: Variable, observed: Observed) -> float:
    if variable.levels:
        shares = np.bincount(variable.values.astype(int), observed.weights) / observed.weights.sum()
        return float(1 - shares @ shares)
    return observed.mean((variable.values - observed.mean(variable.values)) ** 2)


def _pairs(problem: Problem, roles: Mapping[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The share of rows in each cell of a grid, for the variables that matter most."""
    observed, order = problem.observed, ["treatment", "outcome", "mediator", None]
    ranked = sorted(problem.structure.dag.measured, key=lambda node: order.index(roles.get(node)))
    names = problem.structure.ordered(ranked[:MOST_PAIRED])
    binned = {name: _binned(observed[name]) for name in names}
    bins = pd.DataFrame([{"variable": name, **axis} for name, (_, axis) in binned.items()])
    cells = []
    for a, b in combinations_with_replacement(names, 2):
        shares = np.bincount(binned[a][0] * BINS + binned[b][0], observed.weights)
        x, y = np.divmod(filled := np.flatnonzero(shares), BINS)
        share = shares[filled] / shares.sum()
        cells.append(pd.DataFrame({"x": a, "y": b, "x_bin": x, "y_bin": y, "share": share}))
    return bins, pd.concat(cells, ignore_index=True)


def _binned(variable: Variable) -> tuple[np.ndarray, dict[str, Any]]:
    """The outer bins take in the tails, so that no edge is one row's value."""
    values = variable.values
    if variable.levels:
        size = min(len(variable.levels), BINS)
        axis = {"bins": size, "low": nan, "high": nan, "levels": ", ".join(variable.levels[:size])}
        return np.minimum(values, size - 1).astype(int), axis
    tail = max(0.005, 5 / len(values))
    low, high = (float(f"{end:.4g}") for end in np.quantile(values, [tail, 1 - tail]))
    size = BINS if (values % 1).any() else int(min(BINS, high - low + 1))
    places = np.clip((values - low) / ((high - low) or 1.0) * size, 0, size - 1).astype(int)
    return places, {"bins": size, "low": low, "high": high, "levels": ""}
