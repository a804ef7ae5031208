"""A graph and its paths as result tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import networkx as nx
import pandas as pd

from whymake.graph.dag import Dag
from whymake.graph.effect import Effect, Route
from whymake.graph.roles import Role
from whymake.spec.errors import listing
from whymake.spec.findings import Findings

MOST_PATHS = 20


def drawing_tables(
    dag: Dag, roles: Mapping[str, str] | None = None, adjusted: Collection[str] = ()
) -> Findings:
    """`nodes`, and `edges`, whose `kind` is `arrow`, or `hidden` for a two-headed one."""
    graph, group_of = dag.drawn, dag.group_of
    nodes = [
        (
            node,
            (roles or {}).get(node, "unmeasured" if node in dag.unmeasured else "variable"),
            node in adjusted,
            node not in dag.unmeasured,
            group_of.get(node, ""),
        )
        for node in graph
        if node not in dag.hidden
    ]
    edges = [(*edge, "arrow") for edge in graph.edges if edge[0] not in dag.hidden]
    edges += [(*graph.succ[node], "hidden") for node in graph if node in dag.hidden]
    return Findings.of(
        nodes=pd.DataFrame(nodes, columns=["node", "role", "adjusted", "measured", "group"]),
        edges=pd.DataFrame(edges, columns=["source", "target", "kind"]),
    )


def role_tables(dag: Dag, roles: Mapping[str, Role], adjusted: Collection[str]) -> Findings:
    """`roles`, and the drawing that is coloured by them."""
    rows = [(node, role, node in adjusted, reason) for node, (role, reason) in roles.items()]
    table = pd.DataFrame(rows, columns=["variable", "role", "adjusted", "reason"])
    return Findings.of(roles=table) + drawing_tables(dag, {r[0]: r[1] for r in rows}, adjusted)


def route_table(open_path: str | None, instrument: Route | None, door: Route | None) -> Findings:
    """`identification`, in one row. What does not exist is empty."""
    routes = {"instruments": instrument, "mediators": door}
    row = {key: listing(route.variables if route else ()) for key, route in routes.items()}
    return Findings.of(identification=pd.DataFrame([{"open_path": open_path or "", **row}]))


def path_table(effect: Effect, adjusted: Collection[str]) -> Findings:
    """The shortest back-door paths. `capped` says that there are more."""
    paths = list(islice(_back_door_paths(effect), MOST_PATHS + 1))
    held = effect.held(adjusted)
    opened = effect.whole.ancestors(held)
    rows = []
    for path in paths[:MOST_PATHS]:
        blocker = _blocker(effect.dag, path, held, opened)
        rows.append((effect.dag.spell(path), not blocker, blocker, len(paths) > MOST_PATHS))
    return Findings.of(paths=pd.DataFrame(rows, columns=["path", "open", "blocked_by", "capped"]))


def _back_door_paths(effect: Effect) -> Iterator[list[str]]:
    skeleton = nx.Graph()
    skeleton.add_nodes_from(effect.dag.graph)
    skeleton.add_edges_from(edge for edge in effect.dag.graph.edges if edge[0] != effect.treatment)
    if nx.has_path(skeleton, effect.treatment, effect.outcome):
        yield from nx.shortest_simple_paths(skeleton, effect.treatment, effect.outcome)


def _blocker(dag: Dag, path: Sequence[str], held: set[str], opened: set[str]) -> str:
    colliders: list[str] = []
    passed: list[str] = []
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        meets = dag.graph.has_edge(before, node) and dag.graph.has_edge(after, node)
        (colliders if meets else passed).append(node)
    if fixed := [node for node in passed if node in held]:
        return f"Adjusting for {listing(fixed, most=3)}"
    if shut := [node for node in colliders if node not in opened]:
        return f"Leaving the collider `{shut[0]}` alone"
    return ""
