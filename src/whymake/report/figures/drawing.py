"""The causal graph as a picture."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from html import escape
from itertools import count, product
from typing import TYPE_CHECKING

import pandas as pd

from whymake.report.blocks import Svg
from whymake.report.figures.lettering import FONTS, SIZE, width, wrapped, writable
from whymake.report.figures.style import BAD, INK, MUTED, WIDEST
from whymake.report.figures.svg import TRUE_WIDTHS, natural_width
from whymake.report.wording import opening

if TYPE_CHECKING:
    from pygraphviz import AGraph

MOST_NODES, MOST_EDGES = 40, 90
MOST_ALIKE = 12
"""More nodes than this with the same role and the same arrows are drawn as one."""

FILLS = {
    "treatment": "#f6c68b",
    "outcome": "#a9cdec",
    "confounder": "#b7e1c5",
    "outcome cause": "#e2f3d9",
    "instrument": "#d9cdf2",
    "treatment cause": "#efe9fa",
    "mediator": "#fbeaa5",
    "collider": "#f5b5b5",
    "consequence": "#fbe0dc",
    "selection": "#cbd2d9",
    "bystander": "#f0f2f5",
    "variable": "#f0f2f5",
    "unmeasured": "#ffffff",
}
"""By role, in the order in which nodes keep their place in a crowded drawing."""

_FONT = {"fontname": FONTS, "fontcolor": INK, "fontsize": str(SIZE)}
_NAME, _NARROW_NAME = 130, 72
"""In points, the widest line of a node's name: by choice, and where the drawing is too wide."""
_MOST_LINES, _LEGEND = 7, 345


def draw(nodes: pd.DataFrame, edges: pd.DataFrame, name: str = "graph", caption: str = "") -> Svg:
    """The tables of `drawing_tables`. A `label` column in `edges` is written on the arrows."""
    import pygraphviz

    if "group" not in nodes:  # As in results stored by 0.2.0.
        nodes = nodes.assign(group="")
    if "label" not in edges:
        nodes, edges = _bundled(nodes, edges.assign(label=""))
    total = len(nodes)
    nodes, edges = _thinned(nodes, edges)
    graph = pygraphviz.AGraph(directed=True, strict=False, bgcolor="white")
    graph.graph_attr.update(nodesep="0.14", ranksep="0.36", pad="0.04", label=_legend(nodes))
    graph.graph_attr.update(_FONT)
    graph.node_attr.update(shape="box", width="0.4", height="0.3", margin="0.05,0.04", **_FONT)
    graph.edge_attr.update(color=MUTED, arrowsize="0.6", penwidth="0.9", **_FONT)
    # Nodes are known by number, so that a name is only ever a label.
    ids = {node: f"n{place}" for place, node in enumerate(nodes["node"])}
    for node in nodes.itertuples():
        graph.add_node(
            ids[node.node],
            label=_label(node.node),
            fillcolor=FILLS.get(node.role, FILLS["variable"]),
            style="rounded,filled" + ("" if node.measured else ",dashed"),
            color=INK if node.adjusted else MUTED,
            penwidth="1.8" if node.adjusted else "0.8",
        )
    grouped = nodes[nodes["group"] != ""].groupby("group", sort=False)["node"]
    for place, (group, members) in enumerate(grouped):
        label = _label(opening(str(group)[1:-1]))
        box = {"style": "rounded,dashed", "color": MUTED, "labelloc": "t", "label": label}
        graph.add_subgraph([ids[node] for node in members], f"cluster{place}", **box)
    roles = dict(zip(nodes["node"], nodes["role"], strict=True))
    for edge in edges.itertuples():
        style = {"label": _label(edge.label)} if isinstance(edge.label, str) and edge.label else {}
        if edge.kind == "hidden":
            style |= {"dir": "both", "style": "dashed", "color": BAD, "constraint": "false"}
        elif {roles[edge.source], roles[edge.target]} <= {"treatment", "mediator", "outcome"}:
            style |= {"color": INK, "penwidth": "1.5", "weight": "3"}
        graph.add_edge(ids[edge.source], ids[edge.target], **style)
    notes = [caption or "Each arrow runs from a cause to its effect."]
    if (edges["kind"] == "hidden").any():
        graph.graph_attr["ranksep"] = "0.5"  # Room for dashes between two heads.
        notes.append("A dashed two-headed arrow is a hidden common cause.")
    if len(grouped):
        notes.append("The variables in a dashed frame may be related to each other in any way.")
    if len(nodes) < total:
        notes.append(f"To stay legible, the drawing leaves out {total - len(nodes):,} nodes.")
    return Svg(_fitted(graph, ids), name, " ".join(notes))


def _fitted(graph: "AGraph", ids: dict[str, str]) -> str:
    """The first arrangement that a phone can show, or else the narrowest."""
    tried = []
    for _ in _arrangements(graph, ids):
        svg = graph.draw(format="svg", prog="dot").decode()
        tried.append(f"<svg {TRUE_WIDTHS}" + svg.partition("<svg")[2])
        if natural_width(svg) <= WIDEST:
            break
    return min(tried, key=natural_width)


def _arrangements(graph: "AGraph", ids: dict[str, str]) -> Iterator[None]:
    """Rearrange a graph again and again, each time narrower and less easy to follow."""
    for direction, room in product(("LR", "TB"), (_NAME, _NARROW_NAME)):
        graph.graph_attr["rankdir"] = direction
        for name, node in ids.items():
            graph.get_node(node).attr["label"] = _label(name, room)
        yield
    graph.graph_attr.update(nodesep="0.05", ranksep="0.22")
    with suppress(CycleError):  # Arrows from earlier periods may run in a ring.
        for most in (3, 2, 1):
            _in_rows(graph, most)
            yield


def _in_rows(graph: "AGraph", most: int) -> None:
    """Lengthen the arrows, so that no row of the drawing holds more than so many nodes."""
    graph.delete_edges_from([edge for edge in graph.edges() if edge.attr["style"] == "invis"])
    arrows = [edge for edge in graph.edges() if edge.attr["constraint"] != "false"]
    causes = {node: [edge[0] for edge in arrows if edge[1] == node] for node in graph.nodes()}
    rows: dict[str, int] = {}
    for node in TopologicalSorter(causes).static_order():
        taken = Counter(rows.values())
        below = max((rows[cause] + 1 for cause in causes[node]), default=0)
        rows[node] = next(row for row in count(below) if taken[row] < most)
    for edge in arrows:
        edge.attr["minlen"] = str(rows[edge[1]] - rows[edge[0]])
    above = {row + 1: node for node, row in rows.items()}
    for node, row in rows.items():
        if row and not causes[node]:
            graph.add_edge(above[row], node, style="invis")


def _label(text: str, room: float = _NAME) -> str:
    """An HTML-like label, in which nothing of the text is markup or an escape."""
    lines = wrapped(writable(text), room).split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = ["…"]
    padded = (f" {escape(line)} ".replace("\\", "\\\\") for line in lines)
    return f"<{'<br/>'.join(padded)}>"


def _legend(nodes: pd.DataFrame) -> str:
    keys = [
        (role, f'bgcolor="{fill}" border="1" color="{MUTED}"')
        for role, fill in FILLS.items()
        if role != "variable" and role in set(nodes["role"])
    ]
    if nodes["adjusted"].any():
        keys.append(("adjusted for", f'border="2" color="{INK}"'))
    swatch = '<td width="11" height="11" fixedsize="true" {}></td><td align="left">{}  </td>'
    cells = [swatch.format(look, text.capitalize()) for text, look in keys]
    sizes = [width(text) + 2 * SIZE for text, _ in keys]
    across = len(keys) if 0 < sum(sizes) <= _LEGEND else 3
    rows = (f"<tr>{''.join(cells[at : at + across])}</tr>" for at in range(0, len(cells), across))
    table = '<<table border="0" cellspacing="2" cellpadding="1"><tr><td> </td></tr>{}</table>>'
    return table.format("".join(rows)) if keys else ""


def _bundled(nodes: pd.DataFrame, edges: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each large group of nodes that are alike, as one node that lists them."""
    links: dict[str, set[tuple[str, ...]]] = {node: set() for node in nodes["node"]}
    for source, target, kind in zip(edges["source"], edges["target"], edges["kind"], strict=True):
        links[source].add((kind, "to", target))
        links[target].add((kind, "from", source))
    groups: dict[object, list[str]] = {}
    for node in nodes.itertuples():
        key = node.role, node.adjusted, node.group, frozenset(links[node.node])
        groups.setdefault(key, []).append(node.node)
    names = {node: node for node in links}
    for group in groups.values():
        if len(group) > MOST_ALIKE:
            names |= dict.fromkeys(group, f"{len(group):,} variables: {', '.join(group)}")
    nodes = nodes.assign(node=nodes["node"].map(names)).drop_duplicates("node")
    ends = {end: edges[end].map(names) for end in ("source", "target")}
    return nodes, edges.assign(**ends).drop_duplicates(["source", "target", "kind"])


def _thinned(nodes: pd.DataFrame, edges: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As many nodes as can be read: the treatment and outcome, then each role in turn."""
    if len(nodes) <= MOST_NODES and len(edges) <= MOST_EDGES:
        return nodes, edges
    rank = nodes["role"].map({role: place for place, role in enumerate(FILLS)})
    turn = nodes.groupby("role").cumcount()
    ranked = nodes.assign(turn=turn, rank=rank).sort_values(["turn", "rank"])["node"]
    for size in range(MOST_NODES, 1, -1):
        kept = set(ranked[:size])
        shown = edges["source"].isin(kept) & edges["target"].isin(kept)
        if shown.sum() <= MOST_EDGES // 2:
            break
    return nodes[nodes["node"].isin(kept)], edges[shown]
