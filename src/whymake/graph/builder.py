"""What every format is read into, and the checks that make a `Dag` of it."""

import re
from collections.abc import Mapping

import networkx as nx

from whymake.graph.dag import Dag
from whymake.graph.related import with_related
from whymake.spec.errors import StudyError, did_you_mean

MOST_NODES = 1_000
MOST_EDGES = 50_000

TAGS = {
    **dict.fromkeys(("unmeasured", "latent", "unobserved", "hidden"), "unmeasured"),
    **dict.fromkeys(("exposure", "treatment"), "exposures"),
    "outcome": "outcomes",
    "selected": "selected",
}
"""What a node can be marked as, and the field of `Dag` that records it."""

RELATED = "related"
"""The mark of nodes that may be related in any way. A value names their group."""

FLAGS = ("true", "false", "yes", "no")
"""The values that make an attribute a mark. Any other is a position, a colour or the like."""

_NO = ("no", "false", "0")
_YES = ("yes", "true", "1")
_KNOWN = (*TAGS, RELATED, "observed", "adjusted")
_DRAWING = re.compile(
    r"\w*(label|tooltip|clip)|id|name|constraint|decorate|fixedsize|labelfloat|nojustify|pin|regular"
)
"""Captions, and Graphviz's own switches."""


class GraphBuilder:
    """A graph while it is being read. Line 0 stands for an unknown line."""

    def __init__(self, text: str) -> None:
        self.text, self.last_line = text, text.rstrip().count("\n") + 1
        self.lines: dict[str, int] = {}
        self.edges: dict[tuple[str, str], int] = {}
        self.hidden: dict[frozenset[str], str] = {}
        self.tagged: dict[str, set[str]] = {group: set() for group in TAGS.values()}
        self.group_of: dict[str, str] = {}

    def error(self, line: int, problem: str) -> StudyError:
        if not line:
            return StudyError(f"The graph cannot be used. {problem}")
        shown = self.text.split("\n")[line - 1].strip()
        shown = shown if len(shown) <= 80 else f"{shown[:79]}…"
        return StudyError(f"The graph cannot be read at line {line}: {shown}\n{problem}")

    def node(self, name: str, line: int, attributes: Mapping[str, object] | None = None) -> None:
        if not name.strip():
            raise self.error(line, "A node has no name.")
        self.lines.setdefault(name, line)
        if len(self.lines) > MOST_NODES:
            raise StudyError(
                f"The graph has more than {MOST_NODES:,} nodes, counting each `<->` as one. "
                "Leave out the variables that cause neither the treatment nor the outcome."
            )
        for key, value in (attributes or {}).items():
            denied = str(value).lower() in _NO
            if key == "observed" and denied:
                self.tagged["unmeasured"].add(name)
            elif key == RELATED and not denied:
                self._relate(name, str(value), line)
            elif key in TAGS and not denied:
                self.tagged[TAGS[key]].add(name)
            elif str(value).lower() in FLAGS and key not in _KNOWN and not _DRAWING.fullmatch(key):
                hint = did_you_mean(key, _KNOWN) or " Remove it, or write `latent` if unmeasured."
                raise self.error(line, f"`{key}`, on `{name}`, is not a known mark.{hint}")

    def _relate(self, name: str, value: str, line: int) -> None:
        group = f"(related variables{'' if value.lower() in _YES else f': {value}'})"
        if self.group_of.setdefault(name, group) != group:
            raise self.error(line, f"`{name}` is in two `related` groups. Make them one group.")

    def link(self, left: str, arrow: str, right: str, line: int) -> None:
        """Join two nodes by `->`, `<-` or `<->`. Any other arrow has no known direction."""
        if left == right:
            raise self.error(line, f"An arrow makes a loop from `{left}` to itself. Remove it.")
        if arrow == "<->":
            cause = self.hidden.setdefault(frozenset((left, right)), f"{left} <-> {right}")
            self.node(cause, line, {"unmeasured": True})
            pairs = [(cause, left), (cause, right)]
        elif arrow in ("->", "<-"):
            pairs = [(left, right) if arrow == "->" else (right, left)]
        else:
            raise self.error(
                line,
                f"The edge `{left} {arrow} {right}` is undirected, and the answer may depend on "
                "its direction. Choose `->` or `<-`, or `<->` for a hidden common cause.",
            )
        for pair in pairs:
            self.edges.setdefault(pair, line)
        if len(self.edges) > MOST_EDGES:
            raise StudyError(
                f"The graph has more than {MOST_EDGES:,} arrows. If all of its variables come "
                "before the treatment, list them under `confounders` instead."
            )

    def finish(self, names: Mapping[str, str] | None = None) -> Dag:
        """The graph, in which `names` replace the identifiers that the text used."""
        if not self.edges:
            raise StudyError("The graph has no arrows. Write one to a line, as `cause -> effect`.")
        name = {node: (names or {}).get(node, node) for node in self.lines}
        if len(set(name.values())) < len(name):
            labels = list(name.values())
            twice = max(labels, key=labels.count)
            raise self.error(0, f"Two nodes are labelled `{twice}`. Merge or rename them.")
        graph = nx.DiGraph()
        graph.add_nodes_from(name.values())
        graph.add_edges_from((name[cause], name[effect]) for cause, effect in self.edges)
        if not nx.is_directed_acyclic_graph(graph):
            loop = [cause for cause, _ in nx.find_cycle(graph)]
            raise StudyError(
                f"The graph has a cycle: {' -> '.join([*loop, loop[0]])}.\n"
                "Nothing can cause itself. Remove or reverse an arrow of this loop, or draw "
                "feedback with one node for each point in time."
            )
        groups = {key: frozenset(map(name.__getitem__, of)) for key, of in self.tagged.items()}
        groups["unmeasured"] |= groups["selected"]
        lines = {name[node]: line for node, line in self.lines.items()}
        related: dict[str, list[str]] = {}
        for node, group in self.group_of.items():
            related.setdefault(group, []).append(name[node])
        dag = Dag(graph, hidden=frozenset(self.hidden.values()), lines=lines, related={}, **groups)
        return with_related(dag, related) if related else dag
