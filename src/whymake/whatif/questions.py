"""A scenario, checked against the graph and the rows. Nothing is fitted here."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from math import isfinite
from typing import Self

import networkx as nx
import numpy as np

from whymake.data.rows.where import Filter, filter_columns
from whymake.data.table import Table
from whymake.data.table.labels import find, show
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.scenarios import Change, Operation, Scenario
from whymake.spec.words import count
from whymake.whatif.structure import Equation, Propagation, Structure
from whymake.whatif.variables import Observed, Variable

MOST_PATHS, MOST_OUTCOMES = 8, 4

Path = tuple[str, ...]


@dataclass(frozen=True)
class Intervention:
    operation: Operation
    amount: float
    """A number, or a position among the variable's levels."""

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.operation == "set":
            return np.full_like(values, self.amount)
        return values + self.amount if self.operation == "add" else values * self.amount


@dataclass(frozen=True, eq=False)
class WhatIf:
    name: str
    scenario: Scenario
    do: Mapping[str, Intervention]
    """By changed variable, as in Pearl's do-operator."""
    rows: np.ndarray
    """Which of them are changed."""
    propagation: Propagation
    paths: Mapping[str, Sequence[Path]]
    """For each outcome, the shortest paths to it from a changed variable."""
    partial: Collection[str]
    """The outcomes that the change also reaches in other ways."""

    @classmethod
    def of(
        cls,
        name: str,
        scenario: Scenario,
        structure: Structure,
        observed: Observed,
        table: Table,
        outcomes: Collection[str],
    ) -> Self:
        for variable in scenario.changes:
            _check_changeable(variable, structure)
        changed = structure.ordered(scenario.changes)
        do = {node: _intervention(observed[node], scenario.changes[node]) for node in changed}
        filters = {"data.where": table.data.where, "where": scenario.subset}
        read = _filtered_on(filters, table, structure.moved_by(changed))
        rows = _rows(scenario.subset, table, observed)
        fixed = [node for node in changed if do[node].operation == "set" and rows.all()]
        propagation = structure.propagation(changed, fixed, read)
        _check_downstream(propagation, changed)
        graph = nx.DiGraph()
        graph.add_nodes_from(propagation.reached)
        for node in propagation.downstream:
            graph.add_edges_from((p, node) for p in structure.equation(node).inputs if p in graph)
        leaves = [node for node in propagation.downstream if not graph.succ[node]][-MOST_OUTCOMES:]
        ends = [node for node in propagation.downstream if node in outcomes] or leaves
        if propagation.entangled:
            return cls(name, scenario, do, rows, propagation, dict.fromkeys(ends, ()), ())
        found = {end: _paths(graph, changed, end) for end in ends}
        lagged = any(node in structure.lags for node in propagation.reached)
        partial = [end for end, paths in found.items() if lagged or len(paths) > MOST_PATHS]
        paths = {end: paths[:MOST_PATHS] for end, paths in found.items()}
        return cls(name, scenario, do, rows, propagation, paths, partial)

    @property
    def equations(self) -> Mapping[str, Equation]:
        return self.propagation.equations

    @cached_property
    def swept(self) -> str | None:
        return next((name for name, c in self.scenario.changes.items() if c.sweep), None)

    @cached_property
    def sweep(self) -> list[float]:
        """The scenario's own number among the others."""
        if self.swept is None:
            return []
        return sorted({self.do[self.swept].amount, *self.scenario.changes[self.swept].sweep})

    def at(self, amount: float) -> dict[str, Intervention]:
        """The interventions at one point of the sweep."""
        assert self.swept is not None
        return {**self.do, self.swept: Intervention(self.do[self.swept].operation, amount)}

    def links(self, outcome: str) -> Iterator[tuple[int, str, str]]:
        """Each arrow of each path to the outcome, with the path's number."""
        for number, path in enumerate(self.paths[outcome]):
            yield from ((number, *arrow) for arrow in pairwise(path))


def _check_changeable(name: str, structure: Structure) -> None:
    dag = structure.dag
    if name in structure.lags:
        raise StudyError(f"`{name}` is a lag. Change `{structure.lags[name]}`, and it will follow.")
    if name in dag.unmeasured:
        raise StudyError(f"`{name}` is unmeasured, so the data cannot show what it does.")
    if name not in dag.graph:
        hint = did_you_mean(name, dag.measured) or f" It has {listing(dag.measured)}."
        raise StudyError(f"The graph has no variable `{name}`.{hint}")


def _intervention(variable: Variable, change: Change) -> Intervention:
    name, amount = variable.name, change.amount
    if np.ptp(variable.values) == 0:
        raise StudyError(f"`{name}` is the same in every row, so the data cannot show its effect.")
    if not variable.levels:
        try:
            if isfinite(float(amount)):
                return Intervention(change.operation, float(amount))
        except ValueError:
            pass
        raise StudyError(f"`{name}` holds numbers, and `{amount}` is not one.")
    levels = listing(variable.levels)
    remedy = " If it is a quantity, list it in `data.numeric`." * (variable.kind == "two-valued")
    if change.operation != "set" or change.sweep:
        key = "sweep" if change.operation == "set" else change.operation
        raise StudyError(
            f"`{name}` keeps to its levels, {levels}, so `{key}` has no meaning for it. Use `set`, "
            f"with `where` to change only some rows.{remedy}"
        )
    level = find(amount, variable.levels)
    if level is None or variable.levels.index(level) not in variable.values:
        hint = did_you_mean(show(amount), set(variable.levels) - {level}) or f" It has {levels}."
        raise StudyError(f"No analysed row has `{show(amount)}` in `{name}`.{hint}{remedy}")
    return Intervention("set", float(variable.levels.index(level)))


def _filtered_on(filters: Mapping[str, str | None], table: Table, moved: set[str]) -> list[str]:
    read: list[str] = []
    for key, text in filters.items():
        columns = filter_columns(table, text)
        if bad := [name for name in columns if name in moved]:
            raise StudyError(
                f"`{key}` uses {listing(bad)}, which the scenario moves, so it would pick other "
                "rows afterwards. Use only what the scenario does not affect."
            )
        read += columns
    return read


def _rows(where: str | None, table: Table, observed: Observed) -> np.ndarray:
    if not where:
        return np.ones(len(observed), bool)
    test = Filter.parse(where, table.columns)
    passed = test.test(table.load(test.columns), table).iloc[observed.positions]
    if passed.hasnans:
        raise StudyError(
            f"`where` cannot judge {count(passed.isna().sum(), 'row')} for empty cells. Say what "
            "to do with `is blank` or `is not blank`."
        )
    if not passed.any():
        raise StudyError(f"No analysed row has `{where}`, so nothing would change.")
    return passed.to_numpy(bool)


def _check_downstream(propagation: Propagation, changed: Sequence[str]) -> None:
    if not propagation.downstream:
        raise StudyError(
            f"In the graph, no other variable depends on {listing(changed)}, so nothing else "
            "would change. Check the direction of the arrows."
        )


def _paths(graph: nx.DiGraph, changed: Sequence[str], end: str) -> list[Path]:
    """The shortest first, and one more than is shown if there are that many."""
    paths = [
        tuple(path)
        for start in changed
        if nx.has_path(graph, start, end)
        for path in islice(nx.shortest_simple_paths(graph, start, end), MOST_PATHS + 1)
    ]
    return sorted(paths, key=len)[: MOST_PATHS + 1]
