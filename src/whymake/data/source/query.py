"""Running `data.query` over files, in a DuckDB that sees nothing else and repeats itself."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whymake.data.source.credentials import explain
from whymake.data.source.rows import in_fixed_order, refuse_size, rows_checksum, without_copies
from whymake.data.source.statement import Statement
from whymake.data.source.views import View, quoted, view
from whymake.data.table.readers import Column, arrow_column
from whymake.data.table.readers.arrow import NOTICES
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.data import Data

MEMORY = "1500MB"
"""What DuckDB holds before it uses the disk. Fixed, since it bears on the order of a sum."""
SECONDS, SECONDS_A_ROW = 20, 5e-6
"""Of processor time, which a busy machine does not use up."""
DISK, DISK_A_ROW = 4 * 10**9, 400
"""Bytes of working files."""
LONGER = "WHYMAKE_QUERY_SECONDS"
"""This environment variable takes the place of the limit on time."""

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    # With more, the order of rows, sums of floats, `first` and `limit` would all vary.
    "threads": 1,
    "memory_limit": MEMORY,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}
_CLOCK = re.compile(
    r"(now|today|ago|transaction_timestamp|get_current_time(stamp)?|current_local\w+)\("
    r"|(current_(date|time|timestamp)|localtime(stamp)?)\(?"
)
_CHANCE = re.compile(r"(random|setseed|uuid(v\d)?|gen_random_uuid)\(")
_OUTSIDE = re.compile(
    r"((read|parquet|sniff|enable|disable|current|txid)_\w+|\w+_scan|glob|getenv|getvariable"
    r"|sleep_ms|query|query_table|json_execute_serialized_sql)\("
    r"|((duckdb|pg|sqlite|pragma)_\w+|information_schema)\(?"
)
_REARRANGING = {
    *("join", "group", "distinct", "over", "union", "intersect", "except", "pivot", "unpivot"),
    "order",
}
_QUOTED = re.compile(r"""[eE]?'(?:[^']|'')*'|"((?:[^"]|"")*)"|\w+|\S""")
_UNKNOWN_COLUMN = re.compile(
    r'(?:[Cc]olumn|column named) "(.+?)"(?: not found| does not exist| in \w+ list|$)'
)


class _Token(NamedTuple):
    text: str
    """In small letters, and a name without its quotes."""
    at: int
    """In bytes, as DuckDB counts."""


def save(data: Data, paths: Mapping[str, Path], target: Path) -> str:
    """Write the result as Parquet, with working files beside it. Gives its rows' checksum."""
    query = _Query(data, paths)
    table = query.run(target.with_name("working"))
    if not table.num_rows:
        raise StudyError(
            "`data.query` gives no rows. Check its conditions and its joins: in SQL, text is equal "
            "only in the same case."
        )
    table = query.arranged(table)
    notices = json.dumps(query.notices(table))
    for i, name in enumerate(table.column_names):
        labels = any(name in each.categories for each in query.views.values())
        if labels and pa.types.is_string(table[i].type):
            table = table.set_column(i, name, table[i].combine_chunks().dictionary_encode())
    pq.write_table(table.replace_schema_metadata({NOTICES: notices}), target)
    del table
    rows = rows_checksum(target)
    pa.default_memory_pool().release_unused()
    return rows


class _Query:
    """Making one checks the statement and reads the sources."""

    def __init__(self, data: Data, paths: Mapping[str, Path]) -> None:
        self.text, self.sources = str(data.query), data.sources
        self.statement = Statement(self.text, "duckdb")
        self.tokens = list(_tokens(self.text))
        self.words = {token.text for token in self.tokens}
        self.views: dict[str, View] = {}
        for name, each in self.sources.items():
            try:
                self.views[name] = view(paths[name], each, self.names)
            except StudyError as error:
                raise StudyError(
                    f"In the source `{name}`: {error}" if len(paths) > 1 else error
                ) from None
        self.columns = [column for each in self.views.values() for column in each.columns]
        self._refuse_unrepeatable()

    def names(self, name: str) -> bool:
        return name.lower() in self.words

    def run(self, working: Path) -> pa.Table:
        rows = sum(each.rows for each in self.views.values())
        seconds, disk = _seconds(rows), DISK + DISK_A_ROW * rows
        room = {"temp_directory": str(working), "max_temp_directory_size": f"{disk}B"}
        try:
            with duckdb.connect(config=_CONFIG | room) as connection:
                self._confine(connection)
                with _time_limit(connection, seconds):
                    return _collected(self._bound(connection))
        except (duckdb.Error, OSError, pa.ArrowException) as error:  # Arrow relays some of them.
            raise StudyError(self._explained(error, disk)) from None

    def arranged(self, table: pa.Table) -> pa.Table:
        """The rows of one source stay in its order. Others are ordered as a database's are."""
        table = pa.table(list(map(_storable, table.columns)), table.column_names)
        rearranged = self.words & _REARRANGING or sum(map(self.names, self.views)) > 1
        if rearranged and (keys := self.statement.order(table.column_names)) is not None:
            table = in_fixed_order(table, keys)
        return without_copies(table)

    def notices(self, table: pa.Table) -> dict[str, list[str]]:
        """By the result's column, and under no name those on what the query may have used."""
        found: dict[str, list[str]] = {}
        for source, each in self.views.items():
            said = {name: list(texts) for name, texts in each.notices.items()}
            for name, total in each.totals.items():
                fault = f"In `{source}`, `{name}` ends with the sum of the rows above."
                if _holds_once(table, name, total):
                    raise StudyError(f"{fault} Remove this row of totals, or filter it out.")
                said.setdefault(name, []).append(f"{fault} See that the query leaves that row out.")
            for name, texts in said.items():
                passed_on = name in table.column_names and not self.names(name)
                if passed_on or not name or self.names(name):
                    found.setdefault(name if passed_on else "", []).extend(texts)
        return found

    def _confine(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Show it the sources, and then shut it off from everything else."""
        for setting in (
            "timezone = 'UTC'",
            "calendar = 'gregorian'",
            "enable_progress_bar = false",
        ):
            connection.execute(f"set {setting}")
        if files := [file for each in self.views.values() for file in each.files]:
            connection.execute("set allowed_paths = ?", [files])
        connection.execute("set enable_external_access = false")
        for i, (name, each) in enumerate(self.views.items()):
            if not isinstance(scan := each.content, str):
                connection.register(scan := f"whymake_source_{i}", each.content)
            columns = ", ".join(
                f"{sql} as {quoted(column)}" for column, sql in each.columns.items()
            )
            connection.execute(f"create view {quoted(name)} as select {columns} from {scan}")
        connection.execute("set errors_as_json = true")
        connection.execute("set lock_configuration = true")

    def _bound(self, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        try:
            return connection.sql(self.text)
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException):
            connection.execute(self.text)  # It fails alike, and says where.
            raise

    def _refuse_unrepeatable(self) -> None:
        """The result is kept for as long as the sources stay the same, so they must decide it."""
        own = {name.lower() for name in (*self.views, *self.columns)}
        texts = ["", *(token.text for token in self.tokens), ""]
        for i, (word, at) in enumerate(self.tokens):
            before, call = texts[i], word + "(" * (texts[i + 2] == "(")
            if call in own or before == "as":
                continue
            if _CLOCK.fullmatch(call) or (call == "age(" and _one_argument(texts[i + 2 :])):
                fault = "would change from day to day. Write the date, as in `date '2024-12-31'`"
            elif (
                _CHANCE.fullmatch(call)
                or word == "tablesample"
                or (before, word) == ("using", "sample")
            ):
                fault = "would change from run to run. For a fixed tenth, use `hash(id) % 10 = 0`"
            elif _OUTSIDE.fullmatch(call):
                fault = f"looks beyond the sources. {self._only_sources()}"
            else:
                continue
            raise StudyError(f"{self._place(at)}: `{word}` {fault}.")

    def _only_sources(self) -> str:
        return f"The query sees only {listing(self.views)}: name any other file in `data.source`"

    def _place(self, at: int | None) -> str:
        if at is None:
            return "`data.query`"
        line = self.text.encode()[:at].count(b"\n") + 1
        return f"`data.query`, line {line}"

    def _explained(self, error: Exception, disk: int) -> str:
        """DuckDB's error in a line, with its place and what may have been meant."""
        text, about = str(error), {}
        with suppress(ValueError):
            about = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
        message = about.get("exception_message", text).strip().partition("\n")[0]
        at = int(about["position"]) if "position" in about else None
        if "Out of Memory" in text:
            return (
                f"`data.query` passed the limit of {MEMORY[:-2]} MB of memory, or that of "
                f"{disk / 1e9:.0f} GB of working files. Check that each join has a condition, and "
                "sum rows before joining them."
            )
        if "Permission" in text[:60] or "extension" in message:
            return f"{self._place(at)}: {self._only_sources()}. It loads no extensions."
        if table := re.match("Table with name (.+) does not exist", message):
            hint = did_you_mean(table[1], self.views) or f" {self._only_sources()}."
            return f"{self._place(at)}: there is no table `{table[1]}`.{hint}"
        if column := _UNKNOWN_COLUMN.search(message):
            name = column[1]
            at = next(
                (t.at for t in self.tokens if t.text == name.lower() and t.at >= (at or 0)), at
            )
            homes = [source for source, each in self.views.items() if name in each.columns]
            hint = f" It is in {listing(homes)}." if homes else did_you_mean(name, self.columns)
            if not hint and f'"{name}"' in self.text:
                hint = f" In SQL, text goes in single quotes: `'{name}'`."
            hint = hint or f" The sources have {listing(dict.fromkeys(self.columns), 12)}."
            return f"{self._place(at)}: there is no column `{name}` here.{hint}"
        hint = did_you_mean(about.get("name", ""), re.findall(r"\w+", about.get("candidates", "")))
        if re.search("VARCHAR|ENUM|string", message):
            reasons = (each.why_text.items() for each in self.views.values())
            hint = next((f" {why}" for each in reasons for n, why in each if self.names(n)), hint)
        message = re.sub(r"ENUM\(.*?'\)", "VARCHAR", message).partition(" You might need")[0]
        addresses = " ".join(str(each.source) for each in self.sources.values())
        cause = explain(Exception(message.rstrip("!")), addresses)
        return f"{self._place(at)}: {cause}.{hint}"


def _tokens(text: str) -> Iterator[_Token]:
    """By DuckDB's own lexer, which passes over comments."""
    encoded = text.encode()
    for start, end in pairwise([*(at for at, _ in duckdb.tokenize(text)), len(encoded)]):
        if found := _QUOTED.match(encoded[start:end].decode(errors="replace")):
            yield _Token((found[1] or found[0]).replace('""', '"').lower(), start)


def _one_argument(words: list[str]) -> bool:
    """Whether the brackets with which these words start have no comma of their own."""
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        if not depth or (depth == 1 and word == ","):
            break
    return not depth


def _seconds(rows: int) -> float:
    try:
        return float(os.environ.get(LONGER) or SECONDS + SECONDS_A_ROW * rows)
    except ValueError:
        raise StudyError(f"The environment variable `{LONGER}` must be a number.") from None


@contextmanager
def _time_limit(connection: duckdb.DuckDBPyConnection, seconds: float) -> Iterator[None]:
    end, done, late = time.process_time() + seconds, threading.Event(), threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            if time.process_time() > end:
                late.set()
                connection.interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except Exception as error:
        if late.is_set():
            raise StudyError(
                f"`data.query` passed the limit of {seconds:,.3g} seconds. Check that each join "
                f"has a condition and that any recursion ends, or allow more in `{LONGER}`."
            ) from None
        if isinstance(error, RuntimeError) and "interrupted" in str(error):
            raise error.__cause__ or KeyboardInterrupt from None  # DuckDB's way to relay Ctrl+C.
        raise
    finally:
        done.set()
        watcher.join()


def _collected(result: duckdb.DuckDBPyRelation) -> pa.Table:
    """The rows, which are counted as they arrive."""
    renamed = hasattr(duckdb.DuckDBPyRelation, "to_arrow_reader")  # As of DuckDB 1.5.
    reader = getattr(result, "to_arrow_reader" if renamed else "fetch_arrow_reader")(20_000)
    batches, rows, size = [], 0, 0
    for batch in reader:
        batches.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        refuse_size(rows, size)
    return pa.Table.from_batches(batches, reader.schema)


def _storable(column: pa.ChunkedArray) -> Column:
    """Numbers, text or dates. A column of any other kind keeps only that, to be refused if used."""
    kind = column.type
    if pa.types.is_interval(kind):
        return pa.nulls(len(column), pa.duration("s"))
    if pa.types.is_nested(kind):
        return pa.repeat(pa.scalar([], pa.list_(pa.null())), len(column))
    if pa.types.is_binary(kind):
        return arrow_column(column.to_pylist())
    if pa.types.is_decimal(kind) and kind.scale:
        return column.cast(pa.string()).cast(pa.float64())  # Arrow's own cast can be a bit out.
    if pa.types.is_decimal(kind) or kind == pa.uint64():  # Sums of integers, and hashes.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        return column.cast(pa.string())
    return column.cast(pa.string()) if pa.types.is_dictionary(kind) else column


def _holds_once(table: pa.Table, name: str, value: float) -> bool:
    columns = (table[i] for i in table.schema.get_all_field_indices(name))
    numbers = (c for c in columns if pa.types.is_integer(c.type) or pa.types.is_floating(c.type))
    return any(pc.sum(pc.equal(column, value)).as_py() == 1 for column in numbers)
