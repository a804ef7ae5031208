"""GML, as networkx, igraph and DoWhy write it."""

import re

import networkx as nx

from whymake.graph.dag import Dag
from whymake.graph.formats.sketch import Sketch


def read_gml(text: str) -> Dag:
    sketch = Sketch(text)
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, AttributeError, IndexError, TypeError, RecursionError) as error:
        place = re.search(r" at \((\d+), \d+\)", str(error))
        line = min(int(place[1]), text.rstrip().count("\n") + 1) if place else 0
        reason = str(error).partition(" at (")[0].partition("\n")[0][:120]
        raise sketch.error(line, f"It is not valid GML: {reason}.") from None
    names = {}
    for node, attributes in graph.nodes(data=True):
        sketch.node(str(node), 0, {key.lower(): value for key, value in attributes.items()})
        names[str(node)] = str(attributes.get("label", attributes.get("name", node)))
    for left, right in graph.edges():
        if not graph.is_directed():
            raise sketch.error(
                0,
                f"The edge `{names[str(left)]} -- {names[str(right)]}` is undirected. If each "
                "edge's source causes its target, add `directed 1` after `graph [`.",
            )
        sketch.link(str(left), "->", str(right), 0)
    return sketch.finish(names)
