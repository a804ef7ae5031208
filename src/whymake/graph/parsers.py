"""Parsers of arrow text, and of DAGitty and DOT, which share a grammar."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from whymake.graph.builder import FLAGS, RELATED, TAGS, GraphBuilder
from whymake.graph.dag import Dag
from whymake.spec.errors import StudyError, did_you_mean

ARROW = r"<-+>|[@<]-+@|@-+>?|-+[>@]|<-+|--+|[→←↔]"
QUOTED = r'"(?:[^"\\\n]|\\.|\\\n)*"|`[^`\n]*`|\'[^\'\n]*\'|“[^”\n]*”|‘[^’\n]*’'
_NAME = ("word", "quoted")
_CANONICAL = {"→": "->", "←": "<-", "↔": "<->"}


class Token(NamedTuple):
    kind: str
    """`word`, `quoted`, `arrow`, `end`, or the punctuation mark itself."""
    text: str
    line: int


class Tokens:
    """A stream with one token of look-ahead. `pattern` has a named group for each kind."""

    def __init__(self, builder: GraphBuilder, pattern: re.Pattern[str]) -> None:
        self.builder = builder
        self._rest = self._scan(pattern)
        self.next = next(self._rest)

    def take(self, *kinds: str) -> Token | None:
        """The next token, if it is of one of these kinds."""
        if self.next.kind not in kinds:
            return None
        token, self.next = self.next, next(self._rest, self.next)
        return token

    def need(self, what: str, *kinds: str) -> Token:
        if token := self.take(*kinds):
            return token
        raise self.unexpected(what)

    def unexpected(self, what: str) -> StudyError:
        endings = {"end": "the end of the graph", "\n": "the end of the line"}
        found = endings.get(self.next.kind, f"`{self.next.text}`")
        problem = f"Expected {what}, but found {found}."
        if self.next.kind == "other" and self.next.text in "\"'`“‘":
            problem = "A quotation mark is not closed."
        elif self.next.kind in ("other", "="):
            problem += " Arrows are `->`, `<-` and `<->`. A name with such signs needs quotes."
        return self.builder.error(self.next.line, problem)

    def attributes(self) -> dict[str, str]:
        """Any lists such as `[latent, pos="1,2"]`."""
        found = {}
        while self.take("["):
            while not self.take("]"):
                key = self.need("a closing `]`", *_NAME).text.lower()
                given = self.take("=") and self.need("a value", *_NAME)
                found[key] = given.text if given else "true"
                self.take(",", ";")
        return found

    def _scan(self, pattern: re.Pattern[str]) -> Iterator[Token]:
        line = 1
        for match in pattern.finditer(self.builder.text):
            kind, text = str(match.lastgroup), match.group()
            if kind == "quoted":
                yield Token(kind, _unquote(text), line)
            elif kind == "arrow":
                arrow = text if set(text) == {"-"} else re.sub("-+", "-", text)
                yield Token(kind, _CANONICAL.get(arrow, arrow), line)
            elif kind != "skip":
                yield Token(text if kind == "mark" else kind, text, line)
            line += text.count("\n")
        yield Token("end", "", self.builder.last_line)


def as_node(name: str) -> str:
    """A name as it is typed in a graph."""
    return name if name.isidentifier() else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'


def _unquote(text: str) -> str:
    inner = text[1:-1]
    return re.sub(r'\\(?:(["\\])|\n)', r"\1", inner) if text[0] == '"' else inner


_LETTER = r'(?:(?!-+[>@]|--|@-)[^\s\[\]{},;=<>"`→←↔])'
_CIRCLED = r"(?:(?<=[^\s,;>-] )o-+[o>]|<-+o)(?= +[\w\"])"
"""The edges of uncertain direction that discovery algorithms print."""
_ARROW_TEXT = re.compile(
    rf"(?P<skip>[^\S\n]+|(?:#|//).*)|(?P<arrow>{_CIRCLED}|{ARROW})"
    rf"|(?P<quoted>{QUOTED})|(?P<mark>[\[\]{{}},;=\n])"
    rf"|(?P<word>(?!['“‘]){_LETTER}+(?:[^\S\n]+(?!#|//|{_CIRCLED}){_LETTER}+)*)|(?P<other>.)"
)
_ENDS = ("\n", ";", "end")
_MARKS = (*TAGS, RELATED)
_IGNORED = ("pos", "adjusted", "observed", "label")


def read_arrows(builder: GraphBuilder) -> Dag:
    """One statement to a line, so that a name can hold spaces."""
    tokens = Tokens(builder, _ARROW_TEXT)
    while not tokens.take("end"):
        if not tokens.take(*_ENDS):
            _statement(tokens)
    return builder.finish()


def _statement(tokens: Tokens) -> None:
    left, marked = _group(tokens)
    lone_name = len(left) == 1 and (left[0].kind == "quoted" or left[0].text.isidentifier())
    if tokens.next.kind in _ENDS and not marked and not lone_name:
        raise tokens.builder.error(
            left[0].line,
            "This has no arrow. Write `cause -> effect`, or `name [unmeasured]` for a variable "
            "that is not in the table. A comment starts with `#`.",
        )
    while arrow := tokens.take("arrow"):
        right, _ = _group(tokens)
        for a, b in product(left, right):
            tokens.builder.link(a.text, arrow.text, b.text, arrow.line)
        left = right
    if tokens.next.kind not in _ENDS:
        raise tokens.unexpected("an arrow or the end of the line")


def _group(tokens: Tokens) -> tuple[list[Token], bool]:
    """Names with commas between them, and whether they are marked. A mark is for them all."""
    braced = tokens.take("{")
    names = [tokens.need("a name", *_NAME)]
    while tokens.take(","):
        names.append(tokens.need("a name", *_NAME))
    if braced:
        tokens.need("a closing `}`", "}")
    marks = tokens.attributes()
    for mark in marks:
        if mark not in _MARKS and mark not in _IGNORED:
            hint = did_you_mean(mark, _MARKS) or (
                " Write marks in full, as `[unmeasured]`. A name with square brackets needs quotes."
            )
            raise tokens.builder.error(names[0].line, f"`[{mark}]` is not a known mark.{hint}")
    for name in names:
        tokens.builder.node(name.text, name.line, marks)
    return names, bool(marks)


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

_BRACED = re.compile(
    r"(?P<skip>\s+|(?:#|//).*|/\*(?s:.*?)\*/)"
    rf"|(?P<arrow>{ARROW})|(?P<quoted>{QUOTED}|(?<==)<(?:[^<>]|<[^<>]*>)*>)"
    r"|(?P<mark>[\[\]{},;=:])|(?P<word>(?:-(?=[\d.]))?(?:[\w.]|[^\x00-\x7f\s→←↔])+)|(?P<other>.)"
)


def read_braces(builder: GraphBuilder) -> Dag:
    """DAGitty and DOT: statements in braces, parted by any white space."""
    reader = _Blocks(builder, _BRACED)
    kind = reader.next
    if kind.text.lower() in ("mag", "pag"):
        raise builder.error(
            kind.line,
            f"A `{kind.text}` stands for many graphs: its arrows may pass through hidden variables "
            "or be confounded by them. Write a `dag`, with `<->` for each hidden common cause.",
        )
    while reader.take(*_NAME):
        pass
    reader.need("`{`", "{")
    reader.block({}, {}, depth=1)
    reader.take(";")
    reader.need("nothing after the closing `}`", "end")
    # Programs number their nodes and put the names in labels. People's labels are captions.
    numbered = all(re.fullmatch(r"n?\d+", node) for node in reader.labels)
    return builder.finish(reader.labels if numbered else None)


class _Blocks(Tokens):
    def __init__(self, builder: GraphBuilder, pattern: re.Pattern[str]) -> None:
        super().__init__(builder, pattern)
        self.labels: dict[str, str] = {}

    def block(self, node: dict[str, str], edge: dict[str, str], depth: int) -> list[str]:
        """Read up to the closing brace, under these default attributes, and give the nodes."""
        if depth > DEEPEST:
            raise self.builder.error(self.next.line, f"Braces nest over {DEEPEST} deep.")
        defaults = {"node": dict(node), "edge": dict(edge), "graph": {}}
        members: dict[str, None] = {}
        while not self.take("}"):
            if self.take(";", ","):
                continue
            first = self.need("a name or a closing `}`", *_NAME, "{")
            if self.take("="):
                self.need("a value", *_NAME)
            elif first.kind == "word" and first.text in defaults and self.next.kind == "[":
                defaults[first.text].update(self.attributes())
            else:
                members |= dict.fromkeys(self._statement(first, defaults, depth))
        return list(members)

    def _statement(
        self, first: Token, defaults: dict[str, dict[str, str]], depth: int
    ) -> list[str]:
        groups, arrows = [self._group(first, defaults, depth)], []
        attributes = self.attributes()
        for name in groups[0]:
            self.builder.node(name, first.line, attributes)
            if attributes.get("label", r"\N") != r"\N":
                self.labels[name] = attributes["label"]
        while arrow := self.take("arrow"):
            after = self.need("a name after the arrow", *_NAME, "{")
            groups.append(self._group(after, defaults, depth))
            arrows.append(arrow)
            attributes = self.attributes()
            for name in groups[-1]:
                self.builder.node(name, after.line, attributes)
        style = defaults["edge"] | attributes
        for left, arrow, right in zip(groups, arrows, groups[1:], strict=False):
            if "invis" not in style.get("style", ""):
                for a, b in product(left, right):
                    self.builder.link(a, _as_drawn(arrow.text, style), b, arrow.line)
        return [name for group in groups for name in group]

    def attributes(self) -> dict[str, str]:
        return {
            _DAGITTY.get(key, key) if value.lower() in (*FLAGS, "0", "1") else key: value
            for key, value in super().attributes().items()
        }

    def _group(self, first: Token, defaults: dict[str, dict[str, str]], depth: int) -> list[str]:
        """One side of an arrow: a block, or names with commas between them."""
        if first.kind == "word" and first.text == "subgraph":
            self.take(*_NAME)
            first = self.need("`{`", "{")
        if first.kind == "{":
            return self.block(defaults["node"], defaults["edge"], depth + 1)
        names = [first.text]
        while mark := self.take(":", ","):
            token = self.need("a name", *_NAME)
            if mark.kind == ",":
                names.append(token.text)
        for name in names:
            if name not in self.builder.lines:
                self.builder.node(name, first.line, defaults["node"])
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
