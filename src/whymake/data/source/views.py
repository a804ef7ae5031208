"""Each source of a query as a table in DuckDB, with the values that it would have without one."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whymake.data.rows.kinds import as_number, ends_with_total, has_stray_text, is_date, is_text
from whymake.data.source.files import format_of
from whymake.data.table import Table, reading
from whymake.data.table.cells import interpret, spellings
from whymake.data.table.dates import readings
from whymake.data.table.numerals import EXACT, looks_numeric, read_numbers
from whymake.data.table.readers import Column
from whymake.data.table.readers.arrow import dataset, parquet_files
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}
_VERSION = r"\d\d?\.\d\d?\.\d\d?"
"""`1.2.10` is no date until `data.day_first` says so."""


@dataclass
class View:
    """A source as a query sees it, and what is to be said of its columns."""

    rows: int
    columns: dict[str, str]
    """The SQL that gives each one."""
    content: pa.Table | str
    """Its values, or the SQL that scans its files."""
    files: list[str] = field(default_factory=list)
    categories: set[str] = field(default_factory=set)
    """The columns of labels that could be taken for numbers."""
    notices: dict[str, list[str]] = field(default_factory=dict)
    """By column, and under no name those on the whole file."""
    why_text: dict[str, str] = field(default_factory=dict)
    """For columns that look like numbers, in case the query computes with them."""
    totals: dict[str, float] = field(default_factory=dict)
    """The last cell of each column in which that is the sum of the others."""


def view(path: Path, data: Data, named: Callable[[str], bool]) -> View:
    """`named` says whether the query has a column's name in it."""
    with reading(data):
        kind = data.format or format_of(path)
        if kind == "parquet":
            return _scanned(path, data)
    data = data if kind == "excel" else data.model_copy(update={"sheet": None})
    return _read(Table.from_file(path, kind, data), named)


def _refuse_namesakes(names: Iterable[str]) -> None:
    """DuckDB would give the values of the first under both names."""
    seen: dict[str, str] = {}
    for name in filter(None, names):
        if name.lower() in seen:
            raise StudyError(
                f"To SQL, the columns `{seen[name.lower()]}` and `{name}` have the same name. "
                "Rename one."
            )
        seen[name.lower()] = name


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _read(table: Table, named: Callable[[str], bool]) -> View:
    """A file that whymake's own readers take in whole."""
    frame, said = _usable(table, named)
    _refuse_namesakes(frame)
    found = View(len(frame), {name: quoted(name) for name in frame}, "")
    for text in said:
        about = re.match("(?:In )?`(.+?)`", text)
        found.notices.setdefault(about[1] if about and about[1] in frame else "", []).append(text)
    codes, arrays = dict(_decimal_codes(table, frame)), {}
    for name, column in frame.items():
        if ends_with_total(column):
            found.totals[name] = column.iloc[-1]
        if name in codes:
            column = pd.Series(codes[name])
            # As an enum, the codes still sort by size.
            levels = ", ".join(map(_literal, column.cat.categories))
            found.columns[name] += f"::enum({levels})"
            found.why_text[name] = (
                f"`{name}` is text, since `1.1` and `1.10` may be two codes. If it is a quantity, "
                "list it in `data.numeric`."
            )
        elif is_text(column):
            column = _labels(table, column, found, named(name))
        arrays[name] = _typed(column)
    found.content = pa.table(arrays)
    return found


def _usable(table: Table, named: Callable[[str], bool]) -> tuple[pd.DataFrame, list[str]]:
    """Every column, less any that cannot be read and that the query does not name."""
    try:
        return table.read(table.columns)
    except StudyError:
        usable = []
        for name in table.columns:
            try:
                table.read([name])
                usable.append(name)
            except StudyError:
                if named(name):
                    raise
        if not usable:
            raise
    return table.read(usable)


def _decimal_codes(table: Table, frame: pd.DataFrame) -> Iterator[tuple[str, pd.Categorical]]:
    """The columns that have the likes of both `1.9` and `1.10`, as labels.

    A program that writes quantities gives all of them as many decimals, or none a last zero.
    """
    names = [n for n in frame.select_dtypes(float) if n not in table.data.numeric]
    if not (names := [name for name in names if (frame[name] % 1).any()]):
        return
    for name, texts in zip(
        names, table.reader.spelt(list(map(table.position, names))), strict=False
    ):
        if not (pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)):
            continue
        found = pc.extract_regex(texts.unique(), r"\.(?P<digits>\d*[1-9]\d*)\s*$").drop_null()
        digits = found.field("digits")
        if pc.any(pc.ends_with(digits, "0")).as_py() and len(pc.utf8_length(digits).unique()) > 1:
            labels = spellings(texts, frame[name])
            if labels is not None:
                yield name, labels


def _labels(table: Table, column: pd.Series, found: View, named: bool) -> pd.Series:
    """Text, unless it holds dates such as `31/01/2024`, which SQL would compare as text."""
    name, levels = str(column.name), column.cat.categories
    if name not in table.data.categorical and not all(re.fullmatch(_VERSION, x) for x in levels):
        dates = readings(list(levels), table.data.day_first)
        if len(dates) == 1:
            return dates[0].reindex(column.cat.codes)
        if dates and named:
            raise StudyError(
                f"`{name}` has {table.cite(name, column.first_valid_index())}, and its dates do "
                "not show whether the day or the month is first. Set `data.day_first`."
            )
    if all(map(looks_numeric, levels)):
        found.categories.add(name)
        found.why_text[name] = (
            f"`{name}` is text, since it looks like codes. If it is a quantity, list it in "
            "`data.numeric`."
        )
    if named and has_stray_text(column, table):
        try:
            as_number(column, table)
        except StudyError as error:
            found.categories.discard(name)
            found.why_text[name] = str(error)
    return column


def _typed(column: pd.Series) -> Column:
    """Days are dates, and whole numbers are integers even beside a blank."""
    values = pa.array(column, from_pandas=True)
    if is_text(column):
        return values.cast(pa.large_string())
    filled = column.dropna()
    if is_date(column):
        days = (filled == filled.dt.normalize()).all()
        return values.cast(pa.date32() if days else pa.timestamp("us"), safe=False)
    whole = (filled.abs() < EXACT).all() and not (filled % 1).any()
    return values.cast(pa.int64()) if whole else values


def _scanned(path: Path, data: Data) -> View:
    """Parquet, which DuckDB reads where it lies, a part at a time."""
    files = parquet_files(path, data)
    schema = dataset(path, files).schema if path.is_dir() else pq.read_schema(path)
    _refuse_namesakes(name.strip() for name in schema.names)
    partitions: dict[str, list[str]] = {}
    for step in {step for file in files for step in file.relative_to(path).parent.parts}:
        key, equals, value = map(unquote, step.partition("="))
        if equals and value != _NO_PARTITION:
            partitions.setdefault(key, []).append(value)
    columns = {}
    for each in schema:
        sql = _cleaned(quoted(each.name), each.type, data.blanks or ())
        if each.name in partitions:
            sql = _partition(each.name, partitions[each.name], data)
        if name := each.name.strip():
            columns[name] = sql
    paths = [str(file.absolute()) for file in files]
    patterns = list(map(glob.escape, paths))
    scan = (
        f"read_parquet([{', '.join(map(_literal, patterns))}], union_by_name = true, "
        f"hive_partitioning = {bool(partitions)}, hive_types_autocast = false)"
    )
    rows = sum(pq.read_metadata(file).num_rows for file in files)
    categories = {each.name.strip() for each in schema if pa.types.is_dictionary(each.type)}
    return View(rows, columns, scan, [*paths, *patterns], categories)


def _cleaned(sql: str, kind: pa.DataType, blanks: Sequence[str]) -> str:
    """A Parquet column with its blanks as nulls, 32-bit 0.7 as 0.7, and times as local ones."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_duration(kind):
        return f"to_microseconds(({sql} * {_MICROSECONDS[kind.unit]})::bigint)"
    if pa.types.is_timestamp(kind) and kind.tz not in (None, "UTC"):
        if kind.tz[0] in "+-":
            return f"timezone('UTC', {sql}) + interval {_literal(kind.tz.lstrip('+') + ':00')}"
        return f"timezone({_literal(kind.tz)}, {sql})"
    if pa.types.is_float32(kind):
        sql += "::varchar::double"
    marks = ["'nan'"] if pa.types.is_floating(kind) else []
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        marks = list(map(_literal, ("", *blanks)))
    elif blanks and (marks or pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        numbers = read_numbers(pa.array(blanks), ".").values
        marks += [f"'{number}'::double" for number in numbers[~pd.isna(numbers)]]
    return f"case when {sql} in ({', '.join(marks)}) then null else {sql} end" if marks else sql


def _partition(name: str, texts: Sequence[str], data: Data) -> str:
    """The values in folders' names are typed as a CSV's cells are."""
    texts = sorted(set(texts))
    values = _typed(pd.Series(interpret(name, pa.array(texts), data.decimal, data)[0]))
    kind = {"int64": "bigint", "double": "double", "date32[day]": "date"}.get(
        str(values.type), "timestamp" if pa.types.is_timestamp(values.type) else "varchar"
    )
    # Only the few that a cast would misread are spelt out, since each costs a comparison a row.
    cases = "".join(
        f" when {_literal(text)} then {'null' if value is None else _literal(str(value))}"
        for text, value in zip(texts, values.to_pylist(), strict=True)
        if text != str(value)
    )
    sql = quoted(name)
    return f"(case {sql} when '{_NO_PARTITION}' then null{cases} else {sql} end)::{kind}"
