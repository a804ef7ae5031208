"""What the words of a query say: that it only reads, and how it orders its rows."""

import re
from collections.abc import Sequence
from itertools import dropwhile, groupby, pairwise, takewhile
from typing import NamedTuple

from sqlparse import lexer, tokens

from whymake.spec.errors import StudyError

_READING = ("select", "with", "values", "table", "from", "pivot", "unpivot")
_WRITING = ("insert", "update", "delete", "merge")
_AFTER = ("limit", "offset", "fetch", "for", ";")
_LITERAL_BACKSLASH = ("postgresql", "duckdb", "sqlite", "mssql", "oracle")
_SET_WISE = re.compile(r"(distinct|all|union|intersect|except|minus)\b")
"""With these, a further column would change the rows."""

KEY = "whymake_order_"
"""How the columns that are selected only to show ties are named."""


class _Word(NamedTuple):
    text: str
    depth: int
    """How many brackets are open around it."""
    start: int
    end: int


class Statement:
    """One statement that selects rows. Any other text is refused before a database sees it."""

    def __init__(self, query: str, backend: str) -> None:
        self.text = query
        text = query.replace("\\", " ") if backend in _LITERAL_BACKSLASH else query
        found, depth, end, keywords = [], 0, 0, []
        for kind, word in lexer.tokenize(text):
            start, end = end, end + len(word)
            if word.strip() and kind not in tokens.Comment and kind not in tokens.Keyword.Order:
                word = " ".join(word.lower().split())
                depth -= word == ")"
                found.append(_Word(word, depth, start, end))
                if kind in tokens.Keyword:
                    keywords.append(word)
                depth += word == "("
        words = [word.text for word in found]
        if ";" in words and set(words[words.index(";") :]) != {";"}:
            _refuse("has several")
        first = next((word for word in words if word != "("), "")
        if first not in _READING:
            _refuse(f"starts with `{first[:40]}`" if first else "is empty")
        # These can follow `with`, and `into` makes a table or a file.
        for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False):
            if (word, after) == ("into", "name") and "unpivot" in words and backend == "duckdb":
                continue
            if word in keywords and (word == "into" or (word in _WRITING and before in "()")):
                _refuse(f"has `{word}`")
        outermost = min(word.depth for word in found if word.text not in "();")
        self._words = [word for word in found if word.depth <= outermost]
        """The outermost query's, less comments."""
        clause = list(dropwhile(lambda word: word.text != "order by", self._words))[1:]
        own = takewhile(lambda word: word.depth == outermost and word.text not in _AFTER, clause)
        self._keys = [list(key) for comma, key in groupby(own, _is_comma) if not comma]

    def with_keys(self) -> str | None:
        """The query, also selecting what it orders by. None if it does, or cannot be made to."""
        words = [word.text for word in self._words]
        if words.count("select") != 1 or "from" not in words[words.index("select") :]:
            return None
        at = words.index("from", words.index("select"))
        ends = pairwise(words[words.index("select") : at + 1])
        selected = {_bare(word) for word, after in ends if after in (",", "from")}
        added = "".join(
            f", {self.text[key[0].start : key[-1].end]} as {KEY}{i} "
            for i, key in enumerate(self._keys)
            if key[1:] or not (key[0].text.isdigit() or _bare(key[0].text) in selected)
        )
        if not added or any(map(_SET_WISE.match, words)):
            return None
        return self.text[: self._words[at].start] + added + self.text[self._words[at].start :]

    def order(self, names: Sequence[str]) -> list[int] | None:
        """The columns of the result that `order by` lists, or None if it lists anything else."""
        known = {str(i + 1): i for i in range(len(names))}
        known |= {name.lower(): i for i, name in enumerate(names)}
        found = []
        for i, key in enumerate(self._keys):
            # A column is `name`, or `table.name`.
            column = _bare(key[-1].text) if {word.text for word in key[1::2]} <= {"."} else ""
            either = [f"{KEY}{i}", column] if key[1:] else [column, f"{KEY}{i}"]
            found += [known[name] for name in either if name in known][:1]
        return found if len(found) == len(self._keys) else None


def _is_comma(word: _Word) -> bool:
    return word.text == ","


def _bare(name: str) -> str:
    return name.strip('"`[]')


def _refuse(fault: str) -> None:
    raise StudyError(
        f"`data.query` must be one read-only statement, such as a `select`, and this {fault}. "
        "Put any earlier steps in a `with` clause or a view."
    )
