"""What the words of a query say: that it only reads, and how it orders its rows."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from sqlparse import lexer, tokens

from whymake.spec.errors import StudyError

_READING = ("select", "with", "values", "table", "from", "pivot", "unpivot")
_WRITING = ("insert", "update", "delete", "merge")
_AFTER_ORDER = ("limit", "offset", "fetch", "for", ";", ")")
_LITERAL_BACKSLASH = ("postgresql", "duckdb", "sqlite", "mssql", "oracle")


class Statement:
    """One statement that selects rows. Any other text is refused before a database sees it."""

    def __init__(self, query: str, backend: str) -> None:
        self._words: list[tuple[str, int]] = []
        """Each word outside comments, and how many brackets are open around it."""
        text = query.replace("\\", " ") if backend in _LITERAL_BACKSLASH else query
        depth, keywords = 0, []
        for kind, word in lexer.tokenize(text):
            if word.strip() and kind not in tokens.Comment and kind not in tokens.Keyword.Order:
                word = " ".join(word.lower().split())
                depth -= word == ")"
                self._words.append((word, depth))
                if kind in tokens.Keyword:
                    keywords.append(word)
                depth += word == "("
        words = [word for word, _ in self._words]
        if ";" in words and set(words[words.index(";") :]) != {";"}:
            _refuse("has several")
        first = next((word for word in words if word != "("), "")
        if first not in _READING:
            _refuse(f"starts with `{first[:40]}`" if first else "is empty")
        # These can follow `with`, and `into` makes a table or a file.
        for before, word in pairwise(words):
            if word in keywords and (word == "into" or (word in _WRITING and before in "()")):
                _refuse(f"has `{word}`")

    def order(self, names: Sequence[str]) -> list[int] | None:
        """The columns of the result that `order by` lists, or None if it lists anything else."""
        outermost = min(depth for word, depth in self._words if word not in "();")
        words = [word for word, depth in self._words if depth <= outermost]
        if "order by" not in words:
            return []
        clause = words[words.index("order by") + 1 :]
        end = next((i for i, word in enumerate(clause) if word in _AFTER_ORDER), len(clause))
        known = {str(i + 1): i for i in range(len(names))}
        known |= {name.lower(): i for i, name in enumerate(names)}
        keys = [list(key) for comma, key in groupby(clause[:end], ",".__eq__) if not comma]
        # A column is `name`, or `table.name`.
        listed = [key[-1].strip('"`[]') if set(key[1::2]) <= {"."} else None for key in keys]
        found = [known[name] for name in listed if name in known]
        return found if len(found) == len(listed) else None


def _refuse(fault: str) -> None:
    raise StudyError(
        f"`data.query` must be one read-only statement, such as a `select`, and this {fault}. "
        "Put any earlier steps in a `with` clause or a view."
    )
