"""Arrow text: one statement to a line, so that a name can hold spaces."""

import re
from itertools import product

from whymake.graph.dag import Dag
from whymake.graph.formats.sketch import TAGS, Sketch
from whymake.graph.formats.tokens import ARROW, QUOTED, Token, Tokens
from whymake.spec.errors import did_you_mean

_LETTER = r'(?:(?!-+[>@]|--|@-)[^\s\[\]{},;=<>"`→←↔])'
_CIRCLED = r"(?:(?<=[^\s,;>-] )o-+[o>]|<-+o)(?= +[\w\"])"
"""The edges of uncertain direction that discovery algorithms print."""
_PATTERN = re.compile(
    rf"(?P<skip>[^\S\n]+|(?:#|//).*)|(?P<arrow>{_CIRCLED}|{ARROW})"
    rf"|(?P<quoted>{QUOTED})|(?P<mark>[\[\]{{}},;=\n])"
    rf"|(?P<word>(?!['“‘]){_LETTER}+(?:[^\S\n]+(?!#|//|{_CIRCLED}){_LETTER}+)*)|(?P<other>.)"
)
_ENDS = ("\n", ";", "end")
_IGNORED = ("pos", "adjusted", "observed", "label")


def read_arrows(text: str) -> Dag:
    tokens = Tokens(Sketch(text), _PATTERN)
    while not tokens.take("end"):
        if not tokens.take(*_ENDS):
            _statement(tokens)
    return tokens.sketch.finish()


def _statement(tokens: Tokens) -> None:
    left, marked = _group(tokens)
    lone_name = len(left) == 1 and (left[0].kind == "quoted" or left[0].text.isidentifier())
    if tokens.next.kind in _ENDS and not marked and not lone_name:
        raise tokens.sketch.error(
            left[0].line,
            "This has no arrow. Write `cause -> effect`, or `name [unmeasured]` for a variable "
            "that is not in the table. A comment starts with `#`.",
        )
    while arrow := tokens.take("arrow"):
        right, _ = _group(tokens)
        for a, b in product(left, right):
            tokens.sketch.link(a.text, arrow.text, b.text, arrow.line)
        left = right
    if tokens.next.kind not in _ENDS:
        raise tokens.unexpected("an arrow or the end of the line")


def _group(tokens: Tokens) -> tuple[list[Token], bool]:
    """Names with commas between them, and whether they are marked. A mark is for them all."""
    braced = tokens.take("{")
    names = [tokens.need("a name", "word", "quoted")]
    while tokens.take(","):
        names.append(tokens.need("a name", "word", "quoted"))
    if braced:
        tokens.need("a closing `}`", "}")
    marks = tokens.attributes()
    for mark in marks:
        if mark not in TAGS and mark not in _IGNORED:
            hint = did_you_mean(mark, TAGS) or (
                " Write marks in full, as `[unmeasured]`. A name with square brackets needs quotes."
            )
            raise tokens.sketch.error(names[0].line, f"`[{mark}]` is not a known mark.{hint}")
    for name in names:
        tokens.sketch.node(name.text, name.line, marks)
    return names, bool(marks)
