"""The causal graph as a picture."""

import re
import textwrap
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from whymake.report.blocks import Svg
from whymake.report.figures.style import BAD, INK, MUTED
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

_WIDEST = 720
"""In points. The page is 588 wide."""
_FONT = {"fontname": "Helvetica,Arial,sans-serif", "fontcolor": INK}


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
    graph.graph_attr.update(nodesep="0.22", ranksep="0.5", pad="0.1", label=_legend(nodes))
    graph.graph_attr.update(fontsize="10", **_FONT)
    graph.node_attr.update(shape="box", fontsize="12", height="0.36", margin="0.14,0.06", **_FONT)
    graph.edge_attr.update(color=MUTED, arrowsize="0.7", fontsize="10", **_FONT)
    # Nodes are known by number, so that a name is only ever a label.
    ids = {node: f"n{place}" for place, node in enumerate(nodes["node"])}
    for node in nodes.itertuples():
        graph.add_node(
            ids[node.node],
            label=_label(node.node),
            fillcolor=FILLS.get(node.role, FILLS["variable"]),
            style="rounded,filled" + ("" if node.measured else ",dashed"),
            color=INK if node.adjusted else MUTED,
            penwidth="2.2" if node.adjusted else "0.8",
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
            style |= {"color": INK, "penwidth": "1.8", "weight": "3"}
        graph.add_edge(ids[edge.source], ids[edge.target], **style)
    notes = [caption or "Each arrow runs from a cause to its effect."]
    if (edges["kind"] == "hidden").any():
        notes.append("A dashed two-headed arrow is a hidden common cause.")
    if len(grouped):
        notes.append("The variables in a dashed frame may be related to each other in any way.")
    if len(nodes) < total:
        notes.append(f"To stay legible, the drawing leaves out {total - len(nodes):,} nodes.")
    return Svg(_fitted(graph), name, " ".join(notes))


def _fitted(graph: "AGraph") -> str:
    """Left to right, unless the page would shrink that too far and top to bottom is narrower."""
    widths = {}
    for direction in ("LR", "TB"):
        graph.graph_attr["rankdir"] = direction
        svg = graph.draw(format="svg", prog="dot").decode()
        widths[svg] = float(re.findall(r'<svg width="([\d.]+)pt', svg)[0])
        if widths[svg] <= _WIDEST:
            break
    svg = min(widths, key=widths.__getitem__)
    return svg[svg.index("<svg") :]


def _label(text: str) -> str:
    """An HTML-like label, in which nothing of the text is markup or an escape."""
    lines = textwrap.wrap(re.sub(r"[\x00-\x1f]", " ", text), 26, max_lines=6, placeholder="…")
    padded = (f" {escape(line)} ".replace("\\", "\\\\") for line in lines or [""])
    return f"<{'<br/>'.join(padded)}>"


def _legend(nodes: pd.DataFrame) -> str:
    keys = [
        (role, f'bgcolor="{fill}" border="1" color="{MUTED}"')
        for role, fill in FILLS.items()
        if role != "variable" and role in set(nodes["role"])
    ]
    if nodes["adjusted"].any():
        keys.append(("adjusted for", f'border="2" color="{INK}"'))
    swatch = '<td width="16" height="12" fixedsize="true" {}></td><td align="left">{}  </td>'
    cells = [swatch.format(look, text.capitalize()) for text, look in keys]
    rows = "".join(f"<tr>{''.join(cells[at : at + 5])}</tr>" for at in range(0, len(cells), 5))
    return f'<<table border="0" cellspacing="3"><tr><td> </td></tr>{rows}</table>>' if rows else ""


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
