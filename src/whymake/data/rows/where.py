"""The language of `data.where`. It is parsed and walked, never executed."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import pandas as pd

from whymake.data.rows.kinds import as_number, has_stray_text, is_date, is_text
from whymake.data.table import Table
from whymake.data.table.labels import find
from whymake.spec.errors import StudyError, did_you_mean, listing

_TOKEN = re.compile(
    r"""`(?P<quoted>[^`]+)` | "(?P<double>[^"]*)" | '(?P<single>[^']*)' | [“‘](?P<curly>.*?)[”’]
    | (?P<date>\d{4}-\d\d-\d\d) | (?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?!\w))
    | (?P<word>\w+(\.\w+)*) | (?P<sign>[<>=!]=|<>|&&|\|\||\S)""",
    re.VERBOSE,
)
_SPELLINGS = {
    **{word: word for word in ("and", "or", "not", "in", "is", "<", "<=", ">", ">=", "==", "!=")},
    **{sign: sign for sign in "()[],-"},
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "~": "not",
    "!": "not",
    "=": "==",
    "<>": "!=",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "−": "-",
    "true": "True",
    "false": "False",
    "blank": "None",
    "null": "None",
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_GRAMMAR = (
    'Write comparisons such as `age >= 18`, `region in ("north", "east")` or `income is not '
    "blank`, joined by `and`, `or` and `not`. Put text in quotes, and odd names in backticks."
)


@dataclass(frozen=True)
class Filter:
    tree: ast.expr
    """A Python expression in which the name `c0` stands for the first of `columns`."""
    columns: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, known: list[str]) -> Self:
        columns: dict[str, str] = {}
        source, unknown = [], []
        for token in _TOKEN.finditer(text):
            kind, word = token.lastgroup, token[token.lastgroup or 0]
            if kind in ("word", "sign") and word.lower() in _SPELLINGS:
                source.append(_SPELLINGS[word.lower()])
            elif kind in ("word", "quoted"):
                source.append(columns.setdefault(word, f"c{len(columns)}"))
                unknown += [word] if word not in known else []
            elif kind == "number":
                source.append(repr(int(word)) if word.isdigit() else word)
            elif kind == "sign":
                raise _problem(f"`{word}` has no meaning here. {_GRAMMAR}")
            elif source and source[-1][-1] in "'\"":  # Python would join the two into one.
                raise _problem(f"A comma, `and` or `or` is missing before `{word}`.")
            else:
                source.append(repr(word))
        try:
            tree = ast.parse(" ".join(source), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise _problem(f"It could not be read. {_GRAMMAR}") from None
        if any(isinstance(node, ast.Call) for node in ast.walk(tree)):
            raise _problem(f"It cannot call functions. {_GRAMMAR}")
        if unknown:
            hint = did_you_mean(unknown[0], known) or " If that is a value, put it in quotes."
            raise _problem(f"The table has no column `{unknown[0]}`.{hint}")
        return cls(tree, tuple(columns))

    def test(self, frame: pd.DataFrame, table: Table) -> pd.Series:
        """True, false, or NA where a blank leaves the answer open."""

        def truth(node: ast.expr) -> pd.Series:
            match node:
                case ast.BoolOp(op, values):
                    join = operator.and_ if isinstance(op, ast.And) else operator.or_
                    return reduce(join, map(truth, values))
                case ast.UnaryOp(ast.Not(), operand):
                    return ~truth(operand)
                case ast.Compare(left, ops, rest):
                    sides = [value(side) for side in (left, *rest)]
                    steps = zip(sides, ops, sides[1:], strict=False)
                    return reduce(operator.and_, (_relate(*step, table) for step in steps))
                case ast.Name() if value(node).dropna().isin([0, 1]).all():
                    return value(node).astype("boolean")
            raise _problem(f"Each part must be a comparison. {_GRAMMAR}")

        def value(node: ast.expr) -> Any:
            match node:
                case ast.Name(name):
                    return frame[self.columns[int(name[1:])]]
                case ast.Constant(constant):
                    return constant
                case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                    return -number
                case ast.List(items) | ast.Tuple(items) if items:
                    return [value(item) for item in items]
            raise _problem(f"Only columns and plain values can be compared. {_GRAMMAR}")

        return truth(self.tree)


def _problem(message: str) -> StudyError:
    return StudyError(f"In `data.where`: {message}")


def _relate(left: Any, op: ast.cmpop, right: Any, table: Table) -> pd.Series:
    if isinstance(op, ast.In | ast.NotIn):
        options = right if isinstance(right, list) else [right]
        found = reduce(operator.or_, (_relate(left, ast.Eq(), one, table) for one in options))
        return found if isinstance(op, ast.In) else ~found
    if isinstance(op, ast.Is | ast.IsNot):
        op = ast.Eq() if isinstance(op, ast.Is) else ast.NotEq()
    compare = _COMPARISONS[type(op)]
    if isinstance(left, list) or isinstance(right, list):
        raise _problem("A list of values needs `in`.")
    if isinstance(left, pd.Series):
        return _compare(left, compare, right, table)
    if isinstance(right, pd.Series):
        return _compare(right, lambda a, b: compare(b, a), left, table)
    raise _problem(f"`{left}` and `{right}` are both values. A column's name goes in backticks.")


def _compare(
    column: pd.Series, compare: Callable[[Any, Any], Any], other: Any, table: Table
) -> pd.Series:
    name, ordering = column.name, compare(0, 1) != compare(1, 0)
    if other is None or (isinstance(other, str) and not other):
        if ordering:
            raise _problem("A blank has no size. Write `is blank` or `is not blank`.")
        return compare(column.isna(), True).astype("boolean")
    unknown = column.isna() | pd.isna(other)
    if isinstance(other, pd.Series):
        if is_text(column) and is_text(other) and not ordering:
            column, other = (side.astype(object).str.casefold() for side in (column, other))
        elif not (is_date(column) and is_date(other)):
            column, other = as_number(column, table), as_number(other, table)
    elif is_date(column):
        text, other = other, pd.to_datetime(str(other), format="ISO8601", errors="coerce")
        if pd.isna(other):
            raise _problem(f"`{name}` holds dates. Write `{text}` in the form 2024-01-31.")
        if len(str(text)) <= len("2024-01-31"):  # A day, month or year stands for all of itself.
            period = pd.Period(str(text))
            column, other = column.dt.to_period(period.freq), period
        else:
            other = other.tz_localize(None)
    elif is_text(column) and isinstance(other, str) and ordering:
        raise _problem(f"`{name}` holds text, which has no order. Dates must read 2024-01-31.")
    elif is_text(column) and not ordering and _is_label(column, other, table):
        labels = list(column.cat.categories)
        if (label := find(other, labels)) is None:
            hint = did_you_mean(str(other), labels) or f" It has {listing(labels)}."
            raise _problem(f"No row has `{other}` in `{name}`.{hint}")
        other = label
    else:
        column = as_number(column, table) if is_text(column) else column
        try:
            other = float({"true": 1, "false": 0}.get(str(other).lower(), str(other)))
        except ValueError:
            raise _problem(f"`{name}` holds numbers, and `{other}` is text.") from None
    return compare(column, other).astype("boolean").mask(unknown)


def _is_label(column: pd.Series, value: Any, table: Table) -> bool:
    declared = column.name in table.data.categorical
    return isinstance(value, str) or declared or not has_stray_text(column, table)
