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
from whymake.data.table.dates import readings
from whymake.data.table.labels import finder
from whymake.data.table.numerals import looks_numeric
from whymake.spec.errors import StudyError, did_you_mean, listing

MOST_VALUES = 10_000
MOST_COMPARISONS = 1_000

_TOKEN = re.compile(
    r"""`(?P<quoted>([^`]|``)+)` | "(?P<double>([^"]|"{2})*)" | '(?P<single>([^']|'')*)'
    | [“‘](?P<curly>.*?)[”’]
    | (?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?-?[A-Za-z]{3}-?\d{4}\b)
    | (?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?!\w))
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
_YEAR_FIRST = re.compile(r"\d{4}")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_GRAMMAR = (
    'Write comparisons such as `age >= 18`, `region in ("north", "east")` or `income is not '
    "blank`, joined by `and`, `or` and `not`. Put text in quotes, and odd names in backticks."
)


class _Numeral(str):
    """A number outside quotes. It keeps its spelling, since `1.10` may be a label."""


@dataclass(frozen=True)
class Filter:
    tree: ast.expr
    """A Python expression, in which `c0` is the first of `columns` and bytes are numerals."""
    columns: tuple[str, ...]

    @property
    def matched(self) -> list[str]:
        """The columns that it asks to equal a value with a point, such as `1.10`, or not to."""
        found = {
            self.columns[int(side.id[1:])]
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Compare) and not isinstance(node.ops[0], _ORDERINGS)
            if any("." in repr(each.value) for each in ast.walk(node) if type(each) is ast.Constant)
            for side in (node.left, *node.comparators)
            if isinstance(side, ast.Name)
        }
        return sorted(found)

    @classmethod
    def parse(cls, text: str, known: list[str]) -> Self:
        columns: dict[str, str] = {}
        source, unknown = [], []
        for token in _TOKEN.finditer(text):
            kind, word = token.lastgroup, token[token.lastgroup or 0]
            if kind in ("quoted", "double", "single"):  # As in SQL, a doubled quote is one.
                word = word.replace(token[0][0] * 2, token[0][0])
            if kind in ("word", "sign") and word.lower() in _SPELLINGS:
                source.append(_SPELLINGS[word.lower()])
            elif kind in ("word", "quoted"):
                source.append(columns.setdefault(word, f"c{len(columns)}"))
                unknown += [word] if word not in known else []
            elif kind == "sign":
                raise _problem(f"`{word}` has no meaning here. {_GRAMMAR}")
            elif source and source[-1][-1] in "'\"":  # Python would join the two into one.
                raise _problem(f"A comma, `and` or `or` is missing before `{word}`.")
            else:
                source.append(repr(word.encode() if kind == "number" else word))
        values = sum(word[-1] in "'\"" for word in source)
        if values > MOST_VALUES or source.count("and") + source.count("or") >= MOST_COMPARISONS:
            raise _problem(
                f"The limit is {MOST_VALUES:,} values, and {MOST_COMPARISONS:,} comparisons. Mark "
                "the rows in a column of the table, and filter on that."
            )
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
                    return _Numeral(constant.decode()) if isinstance(constant, bytes) else constant
                case ast.UnaryOp(ast.USub(), ast.Constant(bytes() as digits)):
                    return _Numeral(f"-{digits.decode()}")
                case ast.List(items) | ast.Tuple(items) if items:
                    return [value(item) for item in items]
            raise _problem(f"Only columns and plain values can be compared. {_GRAMMAR}")

        return truth(self.tree)


def filter_columns(table: Table, where: str | None) -> tuple[str, ...]:
    """The columns that a filter reads."""
    return Filter.parse(where, table.columns).columns if where else ()


def quoted(text: str, mark: str = '"') -> str:
    """A value as a filter spells it or, with a backtick for `mark`, a column."""
    return mark + text.replace(mark, mark * 2) + mark


def _problem(message: str) -> StudyError:
    return StudyError(f"In `data.where`: {message}")


def _relate(left: Any, op: ast.cmpop, right: Any, table: Table) -> pd.Series:
    if isinstance(op, ast.In | ast.NotIn):
        found = _among(left, right if isinstance(right, list) else [right], table)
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


def _among(left: Any, options: list[Any], table: Table) -> pd.Series:
    """Plain values are looked up all at once, however many they are."""
    plain = isinstance(left, pd.Series) and not is_date(left)
    if not plain or not all(isinstance(one, str) and one for one in options):
        if len(options) > MOST_COMPARISONS:
            raise _problem(
                f"A list with dates or blanks has a limit of {MOST_COMPARISONS:,} values."
            )
        return reduce(operator.or_, (_relate(left, ast.Eq(), one, table) for one in options))
    if not is_text(left) or not _are_labels(left, options, table):
        found = as_number(left, table) if is_text(left) else left
        found = found.isin([_number(left, one) for one in options])
    else:
        found = left.isin(_labels(left, options))
    return found.astype("boolean").mask(left.isna())


def _compare(
    column: pd.Series, compare: Callable[[Any, Any], Any], other: Any, table: Table
) -> pd.Series:
    ordering = compare(0, 1) != compare(1, 0)
    if other is None or (isinstance(other, str) and not other):
        if ordering:
            raise _problem("A blank has no size. Write `is blank` or `is not blank`.")
        return compare(column.isna(), True).astype("boolean")
    unknown = column.isna() | pd.isna(other)
    if (found := _compare_dates(column, compare, other, table.data.day_first)) is not None:
        return found.astype("boolean").mask(unknown)
    if isinstance(other, pd.Series):
        if is_text(column) and is_text(other) and not ordering:
            column, other = (side.astype(object).str.casefold() for side in (column, other))
        else:
            column, other = as_number(column, table), as_number(other, table)
    elif is_text(column) and not ordering and _are_labels(column, [other], table):
        (other,) = _labels(column, [other])
    elif is_text(column) and isinstance(other, str) and not looks_numeric(other):
        raise _problem(f"`{column.name}` holds text, which has no order.")
    else:
        column = as_number(column, table) if is_text(column) else column
        other = _number(column, other)
    return compare(column, other).astype("boolean").mask(unknown)


def _compare_dates(
    column: pd.Series, compare: Callable[[Any, Any], Any], other: Any, day_first: bool | None
) -> pd.Series | None:
    """The answer, if the column holds dates. Every way of reading them must give the same."""
    ordering, name = compare(0, 1) != compare(1, 0), column.name
    matching = is_text(column) and not ordering and not isinstance(other, pd.Series)
    if matching and finder(column.cat.categories)(other):
        return None
    if not (sides := date_readings(column, day_first)):
        return None
    if isinstance(other, pd.Series):
        answers = [compare(a, b) for a in sides for b in date_readings(other, day_first)]
    else:
        answers = [
            compare(dates.dt.to_period(when.freq) if isinstance(when, pd.Period) else dates, when)
            for dates in sides
            for when in _moments(str(other), day_first)
        ]
    if not answers:
        shown = getattr(other, "name", other)
        raise _problem(f"`{name}` holds dates, and `{shown}` is not a date such as 2024-01-31.")
    if not all(map(answers[0].equals, answers)):
        raise _problem(
            f"The rows to keep by `{name}` depend on whether the day or the month comes first. "
            "Set `data.day_first` to true (31/01/2024) or false (01/31/2024)."
        )
    return answers[0]


def date_readings(column: pd.Series, day_first: bool | None) -> list[pd.Series]:
    """The column as dates, once for each way in which it can be read."""
    if not is_text(column):
        return [column] if is_date(column) else []
    found = readings(list(column.cat.categories), day_first)
    return [dates.reindex(column.cat.codes).set_axis(column.index) for dates in found]


def _moments(text: str, day_first: bool | None) -> list[pd.Timestamp | pd.Period]:
    """What a value may mean. A day, month or year stands for all of itself."""
    if not _YEAR_FIRST.match(text):
        return [
            when if ":" in text else when.to_period("D") for (when,) in readings([text], day_first)
        ]
    if pd.isna(when := pd.to_datetime(text, format="ISO8601", errors="coerce")):
        return []
    return [pd.Period(text) if len(text) <= len("2024-01-31") else when.tz_localize(None)]


def _are_labels(column: pd.Series, values: list[Any], table: Table) -> bool:
    quoted = any(type(value) is str for value in values)
    return quoted or column.name in table.data.categorical or not has_stray_text(column, table)


def _labels(column: pd.Series, values: list[Any]) -> list[str]:
    known = list(column.cat.categories)
    labels = list(map(finder(known), values))
    if None in labels:
        value = values[labels.index(None)]
        hint = did_you_mean(str(value), known) or f" It has {listing(known)}."
        raise _problem(f"No row has `{value}` in `{column.name}`.{hint}")
    return list(map(str, labels))


def _number(column: pd.Series, value: Any) -> float:
    try:
        return float({"true": 1, "false": 0}.get(str(value).lower(), str(value)))
    except ValueError:
        raise _problem(f"`{column.name}` holds numbers, and `{value}` is text.") from None
