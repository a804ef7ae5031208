"""YAML text as plain values, with the line of each key."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from whymake.spec.errors import StudyError

DEEPEST = 20
MOST_VALUES = 100_000
MOST_BYTES = 8_000_000

Key = tuple[str | int, ...]
"""The way from the top of the document to a value."""

_CODE = re.compile(r"0\d+|(?!\d{1,3}(_\d{3})+$)\d+(_\d+)+")
"""Like dates, `007` and `18_24` are labels, to be matched as they were typed."""
_BLOCK = "Write `graph: |`, and the arrows indented on the lines below it."
_ADVICE = {
    r"'\\t'": "YAML does not allow a tab here. Use spaces.",
    "\N{NO-BREAK SPACE}": "Replace the no-break spaces here with plain ones.",
    "(?m)^```": "Remove the code fence.",
    "(->|<-).*$": _BLOCK,
    "mapping values are not allowed": (
        "Check the indentation, and that the line above has a space after its colon. "
        "A value that holds `: ` needs quotes."
    ),
    "expected ':'": "A key needs a colon and a space after it.",
    "block end": "Check the indentation. A value that only starts with a quote needs outer quotes.",
    "escape": "Write a path with `/`, or in single quotes.",
    "cannot start any token|alias": "Put the value in quotes.",
    "another document": "Remove this `---`.",
}


@dataclass
class Document:
    values: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    """Faults that did not stop the reading, each with its line."""


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    """A file that a person wrote."""
    try:
        if path.stat().st_size > most:
            raise StudyError(f"`{path}` is larger than the limit of {most / 1e6:g} MB.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise StudyError(f"`{path}` is not UTF-8 text. Save it with that encoding.") from None
    except OSError as error:
        raise StudyError(f"`{path}` cannot be read: {error.strerror}.") from None


def parse(text: str, name: str, takes_label: Callable[[Key], bool] = lambda _: False) -> Document:
    """By YAML 1.2, in which `1e-3` is a number and `yes` and `on` are text.

    Where a setting `takes_label`, a number such as `1.10` keeps its spelling, as text.
    """
    reader = _Reader(text, name, takes_label)
    try:
        if (root := reader.yaml.compose(text)) is not None:
            reader.document.values = reader.value(root, ())
    except MarkedYAMLError as error:
        raise _unreadable(error, text, name) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise StudyError(f"{name}, line {line}: remove the control character.") from None
    except RecursionError:
        raise StudyError(f"{name} is nested more than {DEEPEST} deep.") from None
    return reader.document


def _unreadable(error: MarkedYAMLError, text: str, name: str) -> StudyError:
    """The line itself is not quoted, since it may hold a password."""
    problem = str(error.problem)
    unclosed = re.search("flow|quoted scalar|simple key", str(error.context))
    mark = error.context_mark if unclosed and error.context_mark else error.problem_mark
    nearby = "\n".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1])
    signs = f"{problem}\n{nearby}"
    advice = next((say for sign, say in _ADVICE.items() if re.search(sign, signs)), None)
    advice = advice or ("A bracket or quote that opens here is not closed." if unclosed else "")
    return StudyError(f"{name}, line {mark.line + 1}: not valid YAML ({problem}). {advice}".strip())


class _Reader:
    def __init__(self, text: str, name: str, takes_label: Callable[[Key], bool]) -> None:
        self.text, self.name, self.takes_label = text, name, takes_label
        self.yaml = YAML(typ="safe", pure=True)
        self.document = Document()
        self.values = self.characters = 0

    def value(self, node: Node, key: Key, depth: int = 0) -> Any:
        self.document.lines.setdefault(key, node.start_mark.line + 1)
        self._count(node, depth)
        if isinstance(node, MappingNode):
            return self._mapping(node, key, depth + 1)
        if isinstance(node, SequenceNode):
            return [self.value(item, (*key, i), depth + 1) for i, item in enumerate(node.value)]
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind in ("str", "timestamp", "value", "merge") or _CODE.fullmatch(node.value):
            return node.value
        try:
            if kind in ("null", "bool"):
                return self.yaml.constructor.construct_object(node)
            if kind in ("int", "float"):
                number = self.yaml.constructor.construct_object(node)
                respelt = str(number) != node.value.replace("_", "")
                return node.value if respelt and self.takes_label(key) else number
        except (ValueError, KeyError, IndexError):
            return node.value
        raise self._error(node, "YAML tags are not supported. Put a value with `!` in quotes.")

    def _mapping(self, node: MappingNode, key: Key, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, child in node.value:
            if not isinstance(name, ScalarNode):
                raise self._error(name, "a key must be a name. Put one with brackets in quotes.")
            line, place = name.start_mark.line + 1, (*key, name.value)
            if str(name.tag).endswith(":merge"):
                for source in child.value if isinstance(child, SequenceNode) else [child]:
                    if not isinstance(source, MappingNode):
                        raise self._error(name, "`<<` takes a block of keys.")
                    inherited = self.value(source, key, depth) | inherited
            elif name.value in own:
                first = self.document.lines[place]
                twice = f"`{dotted(place)}` was already given on line {first}. Keep one of them."
                self.document.problems.append((line, twice))
            else:
                self.document.lines[place] = line
                own[name.value] = self.value(child, place, depth)
                if within_analysis(place) == ("graph",):
                    own[name.value] = self._unfolded(child, line) or own[name.value]
        return inherited | own

    def _unfolded(self, node: Node, key_line: int) -> str | None:
        """A graph's own lines, which YAML joins if `|` is forgotten or written as `>`."""
        if isinstance(node, SequenceNode) and node.flow_style:
            bare = (item for item in node.value if isinstance(item, ScalarNode) and not item.style)
            if not all(re.search("[<>→←↔]", item.value) for item in bare):
                raise self._error(node, f"in brackets, each comma ends a statement. {_BLOCK}")
        if not isinstance(node, ScalarNode):
            return None
        typed = self.text[node.start_mark.index : node.end_mark.index]
        if node.style == ">":
            return textwrap.dedent(typed.partition("\n")[2])
        if not node.style and node.start_mark.line >= key_line:
            return textwrap.dedent(" " * node.start_mark.column + typed)
        if "\n" in typed and "\n" not in node.value and re.search(r"(^|\s)(#|//)", node.value):
            raise self._error(node, f"in quotes, a comment would hide the lines after it. {_BLOCK}")
        return None

    def _count(self, node: Node, depth: int) -> None:
        """Aliases count each time that they are used."""
        self.values += 1
        self.characters += len(node.value)
        if depth > DEEPEST:
            raise self._error(node, f"settings are nested more than {DEEPEST} deep.")
        if self.values > MOST_VALUES or self.characters > MOST_BYTES:
            raise StudyError(
                f"{self.name} holds more than {MOST_VALUES:,} values or {MOST_BYTES / 1e6:g} MB, "
                "counting each use of an alias."
            )

    def _error(self, node: Node, problem: str) -> StudyError:
        return StudyError(f"{self.name}, line {node.start_mark.line + 1}: {problem}")


def within_analysis(key: Key) -> Key:
    """A key under `analyses.NAME` as the setting that it changes. Any other as it is."""
    return key[2:] if key[:1] == ("analyses",) and key[2:] else key


def dotted(key: Key) -> str:
    """`estimators.boosting.leaves[0]`."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in key).removeprefix(".")
