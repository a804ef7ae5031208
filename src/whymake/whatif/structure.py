"""Which mechanisms a change runs through, and whether the data can identify them.

A node that shares unmeasured causes with others is fitted on those too, and on their parents.
That gives the right distribution unless such causes chain a changed variable to one of its own
children (Tian and Pearl 2002).
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Self

import networkx as nx

from whymake.graph.dag import Dag
from whymake.spec.errors import StudyError


@dataclass(frozen=True)
class Equation:
    node: str
    inputs: tuple[str, ...]
    focus: tuple[str, ...] = ()
    """The inputs that move, if several others do not. Their interactions matter most."""


@dataclass(frozen=True)
class Propagation:
    """How one set of changes spreads."""

    reached: tuple[str, ...]
    """Every variable that can move, each after its causes."""
    downstream: tuple[str, ...]
    """Those that move because another does."""
    equations: Mapping[str, Equation]
    held: Mapping[str, frozenset[str]]
    """A node's changed inputs that only stand in for an unmeasured cause, and stay as observed."""
    entangled: bool
    """Unmeasured causes join some of the variables that move, so no single path is identified."""


@dataclass(frozen=True, eq=False)
class Structure:
    """A graph with its unmeasured nodes projected out."""

    dag: Dag
    arrows: nx.DiGraph
    shared: nx.Graph
    """Joins nodes that have an unmeasured cause in common."""
    lags: Mapping[str, str]
    """The column that each lag repeats."""

    @classmethod
    def of(cls, dag: Dag, lags: Mapping[str, str]) -> Self:
        unseen = dag.unmeasured - dag.selected
        arrows, shared = nx.DiGraph(), nx.Graph()
        for graph in (arrows, shared):
            graph.add_nodes_from(node for node in dag.graph if node not in unseen)
        below: dict[str, dict[str, None]] = {}
        for node in reversed(list(nx.topological_sort(dag.graph))):
            children = dag.graph.succ[node]
            below[node] = {n: None for c in children for n in (below[c] if c in unseen else [c])}
            if node in unseen:
                shared.add_edges_from(combinations(below[node], 2), cause=node)
            else:
                arrows.add_edges_from((node, child) for child in below[node])
        return cls(dag, arrows, shared, lags)

    @property
    def nodes(self) -> tuple[str, ...]:
        """The measured ones that its arrows run among."""
        return self.ordered(self.arrows)

    def ordered(self, nodes: Collection[str]) -> tuple[str, ...]:
        return tuple(node for node in self.dag.measured if node in nodes)

    def equation(self, node: str) -> Equation:
        return Equation(node, self.ordered(self.arrows.pred[node]))

    def is_cause(self, node: str) -> bool:
        return bool(self.arrows.succ[node]) or node in self.lags.values()

    def moved_by(self, changed: Collection[str]) -> set[str]:
        """In the same period or, through a lag, in a later one."""
        graph = self.arrows.copy()
        graph.add_edges_from((column, lag) for lag, column in self.lags.items())
        reached = {*changed}.union(*(nx.descendants(graph, node) for node in changed))
        return {child for node in reached for child in graph.succ[node]}

    def propagation(
        self, changed: Collection[str], fixed: Collection[str], filters: Collection[str]
    ) -> Propagation:
        """`fixed` variables take a value whatever their causes. `filters` picked the rows."""
        moved = self.moved_by(changed)
        if chosen := [node for node in self.arrows if node in moved & self.dag.selected]:
            raise StudyError(
                f"It moves `{chosen[0]}`, which decided the rows that are in the table."
            )
        reached = moved | {*changed}
        sources = {*changed} | (moved & self.lags.keys())
        if grouped := [node for node in self.dag.group_of if node in sources]:
            raise StudyError(
                f"It changes `{grouped[0]}`, which is marked `related`, so the graph does not say "
                "what else in its group would follow. Remove the mark from it, and draw its arrows."
            )
        order = self._order(reached, {*filters, *self.dag.selected})
        equations, held, entangled = {}, {}, False
        for place, node in enumerate(order):
            if node not in moved or node in fixed or node in self.lags:
                continue
            joined = self.shared.subgraph(order[: place + 1])
            district = nx.node_connected_component(joined, node) - {node}
            parents = {p for member in (node, *district) for p in self.arrows.pred[member]}
            for source in self.ordered(district & sources):
                if source in parents or source in moved:
                    raise self._unidentified(nx.shortest_path(joined, source, node))
            inputs = district | parents
            focus = inputs & reached if len(inputs - reached) > 1 else ()
            equations[node] = Equation(node, self.ordered(inputs), self.ordered(focus))
            held[node] = frozenset(district & sources)
            entangled |= bool(district & reached)
        moving = tuple(node for node in order if node in reached)
        return Propagation(
            moving, tuple(n for n in moving if n in equations), equations, held, entangled
        )

    def _order(self, reached: set[str], given: set[str]) -> list[str]:
        """The nodes that bear on these, with those that stay put first."""
        ends = [node for node in self.arrows if node in reached | given]
        needed = {*ends}.union(*(nx.ancestors(self.arrows, node) for node in ends))
        rank = {node: (node in reached, place) for place, node in enumerate(self.arrows)}
        order = nx.lexicographical_topological_sort(self.arrows, rank.__getitem__)
        return [node for node in order if node in needed]

    def _unidentified(self, chain: list[str]) -> StudyError:
        path = chain[:1]
        for left, right in pairwise(chain):
            cause = self.shared[left][right]["cause"]
            path += ["↔", right] if cause in self.dag.hidden else ["←", cause, "→", right]
        return StudyError(
            f"The effect of `{chain[0]}` on `{chain[-1]}` is not identified: an unmeasured "
            f"confounder joins them, along {' '.join(path)}. Measure it, or change another node."
        )
