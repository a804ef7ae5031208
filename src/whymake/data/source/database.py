"""Copying a query's result from a database, which is left as it was."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from whymake.data.source.credentials import explain
from whymake.data.source.rows import arrow_table, in_fixed_order, without_copies
from whymake.data.source.statement import KEY, Statement
from whymake.spec.errors import StudyError

BATCH = 100_000
"""Cells that are held as Python values at a time."""

_MYSQL = ("set session transaction read only", "set time_zone = '+00:00'")
_SETUP = {
    # For the transaction alone, since a pool may lend the session to others.
    "postgresql": ("set transaction read only", "set local time zone 'UTC'"),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "duckdb": ("set timezone = 'UTC'",),
}
"""What makes a connection read-only where its address cannot, and its times the same anywhere."""


class Query:
    """Making one checks the address and the statement, and connects to nothing."""

    def __init__(self, source: str, url: str, text: str, study: Path) -> None:
        self.source, self.study = source, study
        try:
            self.url = sqlalchemy.make_url(url)
        except (ArgumentError, ValueError):
            raise StudyError(
                f"`{source}` is not a database URL, such as `postgresql://ann:$PASSWORD@db/shop`."
            ) from None
        backend, plus, driver = self.url.drivername.partition("+")
        self.backend = "postgresql" if backend == "postgres" else backend
        self.url = self.url.set(drivername=self.backend + plus + driver)
        self.statement = Statement(text, self.backend)

    def save(self, target: Path) -> None:
        """Write the result as Parquet. The transaction is never committed."""
        try:
            table = self._run()
        except StudyError:
            raise
        except ModuleNotFoundError as error:
            raise StudyError(
                f"The database of `{self.source}` needs the Python module `{error.name}`. Install "
                "it, or name the driver that you have, as `mysql+pymysql://` does."
            ) from None
        except NoSuchModuleError:
            raise StudyError(
                f"SQLAlchemy does not know the kind of database that `{self.source}` starts with. "
                "Correct it, or install its dialect, such as `duckdb-engine` for `duckdb://`."
            ) from None
        except Exception as error:  # Each driver has errors of its own.
            cause = explain(getattr(error, "orig", None) or error, self.source)
            raise StudyError(
                f"Could not query `{self.source}`: {cause}. Check `data.source` and `data.query`."
            ) from None
        if (keys := self.statement.order(table.column_names)) is not None:
            table = in_fixed_order(table, keys)
        asked = [i for i, name in enumerate(table.column_names) if not name.lower().startswith(KEY)]
        pq.write_table(without_copies(table.select(asked)), target)

    def _run(self) -> pa.Table:
        with self._engine().connect() as connection:
            wider = self.statement.with_keys()
            try:
                result = self._send(connection, wider or self.statement.text)
            except DBAPIError:
                if not wider:
                    raise
                connection.rollback()  # A key that uses an alias cannot be selected.
                result = self._send(connection, self.statement.text)
            kinds = [str(column[1]) for column in result.cursor.description or ()]
            names = list(result.keys())
            table = arrow_table(names, result.partitions(BATCH // len(names) + 1))
        # DuckDB widens its 32-bit 0.7 to 0.69999999. Other drivers parse the digits.
        for i, kind in enumerate(kinds if self.backend == "duckdb" else ()):
            if kind == "FLOAT":
                digits = table.column(i).cast(pa.float32()).cast(pa.string())
                table = table.set_column(i, table.column_names[i], digits.cast(pa.float64()))
        return table

    def _send(self, connection: sqlalchemy.Connection, text: str) -> sqlalchemy.CursorResult[Any]:
        for statement in _SETUP.get(self.backend, ()):
            connection.exec_driver_sql(statement)
        options = {"no_parameters": True, "stream_results": True}
        return connection.exec_driver_sql(text, execution_options=options)

    def _engine(self) -> sqlalchemy.Engine:
        url, name = self.url, self.url.database or ":memory:"
        options: dict[str, Any] = {}
        if self.backend == "sqlite" and name != ":memory:":
            file = name if "uri" in url.query else self._file(name).as_uri()
            url = url.set(database=file).update_query_dict({"mode": "ro", "uri": "true"})
        elif self.backend == "duckdb" and not name.startswith((":memory:", "md:", "motherduck:")):
            url = url.set(database=name if "://" in name else str(self._file(name)))
            options["read_only"] = True
        elif url.drivername.endswith("+pymysql") and url.password:
            options["password"] = url.password.encode()  # Or it would have to be Latin-1.
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options)

    def _file(self, name: str) -> Path:
        if not (path := (self.study / name).resolve()).is_file():
            raise StudyError(
                f"There is no database file at `{self.source}`. After three slashes the path "
                "starts at the study's folder, and after four at the root."
            )
        return path
