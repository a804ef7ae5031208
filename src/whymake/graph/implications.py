"""What a graph says about the data, and what would follow if it lacked an arrow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import networkx as nx

from whymake.graph.dag import Dag
from whymake.graph.effect import Effect
from whymake.graph.separation import Separation

_ARMS = "(choice of arms)"


@dataclass(frozen=True)
class Independence:
    """Two variables are independent given others, unless the arrow `cause -> effect` is missing."""

    cause: str
    effect: str
    given: tuple[str, ...]


def independencies(effect: Effect, *, other_arms: bool = False) -> Iterator[Independence]:
    """One for each pair of measured nodes that can be separated, the most consequential first.

    Each conditions on the later node's nearest measured causes, so that a failure points to a
    missing cause of that node. With `other_arms`, the rows were selected on the treatment.
    """
    graph, selected = effect.dag.graph.copy(), effect.held([])
    if other_arms:
        graph.add_edge(effect.treatment, _ARMS)
        selected.add(_ARMS)
    separation = Separation.of(graph)
    order = _in_time(effect)
    measured, group_of = set(order), effect.dag.group_of
    leaky = effect.spurious.connected(effect.treatment, effect.held(effect.causes))

    def stakes(node: str) -> list[bool]:
        return [node != effect.outcome, node not in effect.mediators, node != effect.treatment]

    for later in sorted(order, key=stakes):
        for earlier in sorted(order[: order.index(later)], key=lambda node: node not in leaky):
            if graph.has_edge(earlier, later) or group_of.get(earlier) in graph.pred[later]:
                continue
            allowed = separation.ancestors([earlier, later, *selected]) & measured
            allowed -= {earlier, later}
            reached = separation.connected(later, allowed | selected)
            if earlier not in reached:
                yield Independence(earlier, later, effect.ordered(allowed & reached))


def with_arrows(dag: Dag, arrows: Iterable[Independence]) -> Dag:
    """The graph with the arrows that would explain these failures. It is still acyclic."""
    graph = dag.graph.copy()
    graph.add_edges_from((arrow.cause, arrow.effect) for arrow in arrows)
    return replace(dag, graph=graph)


def _in_time(effect: Effect) -> list[str]:
    """Measured nodes, causes first. What the treatment does not affect comes before it."""
    place = {node: number for number, node in enumerate(effect.dag.graph)}

    def stage(node: str) -> tuple[bool, bool, bool, int]:
        causal = node in effect.mediators or node == effect.outcome
        later = node in effect.later
        return later and not causal, later or causal, node == effect.treatment, place[node]

    order = nx.lexicographical_topological_sort(effect.dag.graph, key=stage)
    return [node for node in order if node not in effect.dag.unmeasured]
