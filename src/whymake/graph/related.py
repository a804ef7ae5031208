"""Groups of baseline variables that may be related in any way: by arrows, or by hidden causes.

Whatever goes on inside a group, its members are a function of their causes outside it and of their
joint noise. One unmeasured node stands for all of that: each outside cause points to it, and it
points to each member. So what is d-separated here is d-separated under every way of joining the
members. A hidden common cause alone would not do, since it misses `cause -> member -> member`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import networkx as nx

from whymake.graph.dag import Dag
from whymake.spec.errors import StudyError


def with_related(dag: Dag, groups: Mapping[str, Sequence[str]]) -> Dag:
    """The graph with a node for each of these groups."""
    graph = dag.graph.copy()
    for group, members in groups.items():
        if len(members) == 1:
            raise StudyError(
                f"`{members[0]}` is marked `related`, and is alone in its group. Mark all that it "
                "may be related to, as in `a, b, c [related]`."
            )
        inside = set(members)
        causes = (cause for node in members for cause in dag.graph.pred[node])
        graph.add_edges_from((cause, group) for cause in causes if cause not in inside)
        graph.add_edges_from((group, node) for node in members)
        if not nx.is_directed_acyclic_graph(graph):
            raise _encloses(graph, group)
    return replace(dag, graph=graph, unmeasured=dag.unmeasured.union(groups), related=groups)


def require_baseline(dag: Dag, treatment: str, outcome: str) -> None:
    """Stop if a group holds the treatment, the outcome, or anything that they affect."""
    for role, source in (("treatment", treatment), ("outcome", outcome)):
        affected = nx.descendants(dag.drawn, source)
        for node in dag.group_of:
            if node == source or node in affected:
                fault = f"is the {role}" if node == source else f"the {role} affects it"
                raise StudyError(
                    f"`{node}` is marked `related`, but {fault}. The mark is for what was settled "
                    "before the treatment. Remove it, and draw that variable's arrows."
                )


def _encloses(graph: nx.DiGraph, group: str) -> StudyError:
    """A path leaves the group and comes back, so some ways of joining it would make a cycle."""
    members, below = list(graph.succ[group]), nx.shortest_path(graph, group)
    between = next(cause for cause in graph.pred[group] if cause in below)
    first, last = below[between][1], next(n for n in members if graph.has_edge(between, n))
    return StudyError(
        f"`{between}` lies between `{first}` and `{last}`, which are marked `related`. If all "
        f"three were settled before the treatment, put them in one group. If not, remove the mark "
        f"from `{last}`."
    )
