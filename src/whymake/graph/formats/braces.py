"""DAGitty and DOT, which share a grammar: statements in braces, parted by any white space."""

import re
from itertools import product

from whymake.graph.dag import Dag
from whymake.graph.formats.sketch import FLAGS, Sketch
from whymake.graph.formats.tokens import ARROW, QUOTED, Token, Tokens

DEEPEST = 20

_DAGITTY = {
    "u": "unobserved",
    "l": "latent",
    "s": "selected",
    "e": "exposure",
    "o": "outcome",
    "a": "adjusted",
    "source": "exposure",
    "target": "outcome",
}
"""Other spellings of its marks. Arrow text lacks them, since `Time [s]` there is a unit."""

_PATTERN = re.compile(
    r"(?P<skip>\s+|(?:#|//).*|/\*(?s:.*?)\*/)"
    rf"|(?P<arrow>{ARROW})|(?P<quoted>{QUOTED}|(?<==)<(?:[^<>]|<[^<>]*>)*>)"
    r"|(?P<mark>[\[\]{},;=:])|(?P<word>(?:-(?=[\d.]))?(?:[\w.]|[^\x00-\x7f\s→←↔])+)|(?P<other>.)"
)


def read_braces(text: str) -> Dag:
    reader = _Reader(Tokens(Sketch(text), _PATTERN))
    kind = reader.tokens.next
    if kind.text.lower() in ("mag", "pag"):
        raise reader.sketch.error(
            kind.line,
            f"A `{kind.text}` stands for many graphs: its arrows may pass through hidden variables "
            "or be confounded by them. Write a `dag`, with `<->` for each hidden common cause.",
        )
    while reader.tokens.take("word", "quoted"):
        pass
    reader.tokens.need("`{`", "{")
    reader.block({}, {}, depth=1)
    reader.tokens.take(";")
    reader.tokens.need("nothing after the closing `}`", "end")
    # Programs number their nodes and put the names in labels. People's labels are captions.
    numbered = all(re.fullmatch(r"n?\d+", node) for node in reader.labels)
    return reader.sketch.finish(reader.labels if numbered else None)


class _Reader:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.sketch = tokens, tokens.sketch
        self.labels: dict[str, str] = {}

    def block(self, node: dict[str, str], edge: dict[str, str], depth: int) -> list[str]:
        """Read up to the closing brace, under these default attributes, and give the nodes."""
        if depth > DEEPEST:
            raise self.sketch.error(self.tokens.next.line, f"Braces nest over {DEEPEST} deep.")
        defaults = {"node": dict(node), "edge": dict(edge), "graph": {}}
        members: dict[str, None] = {}
        while not self.tokens.take("}"):
            if self.tokens.take(";", ","):
                continue
            first = self.tokens.need("a name or a closing `}`", "word", "quoted", "{")
            if self.tokens.take("="):
                self.tokens.need("a value", "word", "quoted")
            elif first.kind == "word" and first.text in defaults and self.tokens.next.kind == "[":
                defaults[first.text].update(self._attributes())
            else:
                members |= dict.fromkeys(self._statement(first, defaults, depth))
        return list(members)

    def _statement(
        self, first: Token, defaults: dict[str, dict[str, str]], depth: int
    ) -> list[str]:
        groups, arrows = [self._group(first, defaults, depth)], []
        attributes = self._attributes()
        for name in groups[0]:
            self.sketch.node(name, first.line, attributes)
            if attributes.get("label", r"\N") != r"\N":
                self.labels[name] = attributes["label"]
        while arrow := self.tokens.take("arrow"):
            after = self.tokens.need("a name after the arrow", "word", "quoted", "{")
            groups.append(self._group(after, defaults, depth))
            arrows.append(arrow)
            attributes = self._attributes()
            for name in groups[-1]:
                self.sketch.node(name, after.line, attributes)
        style = defaults["edge"] | attributes
        for left, arrow, right in zip(groups, arrows, groups[1:], strict=False):
            if "invis" not in style.get("style", ""):
                for a, b in product(left, right):
                    self.sketch.link(a, _as_drawn(arrow.text, style), b, arrow.line)
        return [name for group in groups for name in group]

    def _attributes(self) -> dict[str, str]:
        return {
            _DAGITTY.get(key, key) if value.lower() in (*FLAGS, "0", "1") else key: value
            for key, value in self.tokens.attributes().items()
        }

    def _group(self, first: Token, defaults: dict[str, dict[str, str]], depth: int) -> list[str]:
        """One side of an arrow: a block, or names with commas between them."""
        if first.kind == "word" and first.text == "subgraph":
            self.tokens.take("word", "quoted")
            first = self.tokens.need("`{`", "{")
        if first.kind == "{":
            return self.block(defaults["node"], defaults["edge"], depth + 1)
        names = [first.text]
        while mark := self.tokens.take(":", ","):
            token = self.tokens.need("a name", "word", "quoted")
            if mark.kind == ",":
                names.append(token.text)
        for name in names:
            if name not in self.sketch.lines:
                self.sketch.node(name, first.line, defaults["node"])
        return names


def _as_drawn(arrow: str, style: dict[str, str]) -> str:
    """DOT writes every edge as `->`, and puts its real ends in attributes."""
    if arrow != "->":
        return arrow
    direction = style.get("dir", "forward")
    head = style.get("arrowhead", "normal") if direction in ("forward", "both") else "none"
    tail = style.get("arrowtail", "normal") if direction in ("back", "both") else "none"
    ends = {"none": "", "odot": "o"}
    drawn = f"{ends.get(tail, '<')}-{ends.get(head, '>')}"
    return "--" if drawn == "-" else drawn
