"""A causal graph."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import networkx as nx

FILTER = "(row filter)"


@dataclass(frozen=True, eq=False)
class Dag:
    """Acyclic. A hidden common cause (`a <-> b`) is an unmeasured node with two children.

    Nodes keep their order of appearance, so that no result depends on how they are spelt.
    """

    graph: nx.DiGraph
    unmeasured: frozenset[str] = frozenset()
    hidden: frozenset[str] = frozenset()
    """The unmeasured nodes that stand for a two-headed arrow."""
    selected: frozenset[str] = frozenset()
    """Nodes that decided which rows are in the table, and so are held fixed."""
    exposures: frozenset[str] = frozenset()
    outcomes: frozenset[str] = frozenset()
    """These two are the roles that the graph's author tagged, if any."""
    lines: Mapping[str, int] = field(default_factory=dict)
    """Where each node first appears in the graph's text."""
    related: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each group that may be related in any way, by the unmeasured node that stands for that."""

    @property
    def measured(self) -> list[str]:
        return [node for node in self.graph if node not in self.unmeasured]

    @property
    def drawn(self) -> nx.DiGraph:
        """Without the nodes that stand for groups."""
        return nx.restricted_view(self.graph, self.related, [])

    @property
    def group_of(self) -> dict[str, str]:
        return {node: group for group, members in self.related.items() for node in members}

    def descendants(self, node: str) -> set[str]:
        return nx.descendants(self.graph, node)

    def filtered_on(self, columns: Iterable[str]) -> Self:
        """The graph of the rows that pass a filter on these columns, which may be colliders."""
        read = [(column, FILTER) for column in columns if column in self.measured]
        if not read:
            return self
        graph = self.graph.copy()
        graph.add_edges_from(read)
        return replace(
            self,
            graph=graph,
            unmeasured=self.unmeasured | {FILTER},
            selected=self.selected | {FILTER},
        )

    def spell(self, path: Sequence[str]) -> str:
        """A path with its arrows, such as `a ← b ↔ c → d`."""
        words = [path[0]]
        for left, right in pairwise(path):
            if left in self.hidden:
                words += ["↔", right]
            elif right not in self.hidden:
                words += ["→" if self.graph.has_edge(left, right) else "←", right]
        return " ".join(words)
