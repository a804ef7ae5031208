"""Cutting arrow text, DAGitty and DOT into tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from whymake.graph.formats.sketch import Sketch
from whymake.spec.errors import StudyError

ARROW = r"<-+>|[@<]-+@|@-+>?|-+[>@]|<-+|--+|[→←↔]"
QUOTED = r'"(?:[^"\\\n]|\\.|\\\n)*"|`[^`\n]*`|\'[^\'\n]*\'|“[^”\n]*”|‘[^’\n]*’'
_CANONICAL = {"→": "->", "←": "<-", "↔": "<->"}


class Token(NamedTuple):
    kind: str
    """`word`, `quoted`, `arrow`, `end`, or the punctuation mark itself."""
    text: str
    line: int


class Tokens:
    """A stream with one token of look-ahead. `pattern` has a named group for each kind."""

    def __init__(self, sketch: Sketch, pattern: re.Pattern[str]) -> None:
        self.sketch = sketch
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
        return self.sketch.error(self.next.line, problem)

    def attributes(self) -> dict[str, str]:
        """Any lists such as `[latent, pos="1,2"]`."""
        found = {}
        while self.take("["):
            while not self.take("]"):
                key = self.need("a closing `]`", "word", "quoted").text.lower()
                given = self.take("=") and self.need("a value", "word", "quoted")
                found[key] = given.text if given else "true"
                self.take(",", ";")
        return found

    def _scan(self, pattern: re.Pattern[str]) -> Iterator[Token]:
        line = 1
        for match in pattern.finditer(self.sketch.text):
            kind, text = str(match.lastgroup), match.group()
            if kind == "quoted":
                yield Token(kind, _unquote(text), line)
            elif kind == "arrow":
                arrow = text if set(text) == {"-"} else re.sub("-+", "-", text)
                yield Token(kind, _CANONICAL.get(arrow, arrow), line)
            elif kind != "skip":
                yield Token(text if kind == "mark" else kind, text, line)
            line += text.count("\n")
        yield Token("end", "", self.sketch.text.rstrip().count("\n") + 1)


def _unquote(text: str) -> str:
    inner = text[1:-1]
    return re.sub(r'\\(?:(["\\])|\n)', r"\1", inner) if text[0] == '"' else inner
