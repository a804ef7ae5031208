"""A store that whymake reaches with no server between, where MLflow would do more than log."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.db
import sqlalchemy
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow import MlflowClient
from mlflow.store import db_migrations
from mlflow.store.tracking.dbmodels.models import SqlRun
from sqlalchemy import Connection, text

from whymake.pipeline.tracking.store import FOLDER, Store, local, sqlite_uri
from whymake.spec.errors import StudyError

_AUTHORS = """
    select distinct value from runs
    left join tags on tags.run_uuid = runs.run_uuid and key = 'mlflow.source.name'
"""
_PATHS = {"runs": "artifact_uri", "experiments": "artifact_location"}


def admit(store: Store) -> None:
    """Make the database ready for this MLflow, or refuse. Given one as it is, MLflow migrates it.

    Only the study's own mlflow.db is upgraded, and only while every run in it is whymake's.
    """
    if store.database and not store.database.exists():
        return _build(store.database)
    with _connect(store) as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        found = MigrationContext.configure(connection).get_current_heads()
    revisions = ScriptDirectory(str(Path(db_migrations.__file__).parent))
    if found == (revisions.get_current_head(),):
        return None
    if not found and SqlRun.metadata.tables.keys().isdisjoint(tables):
        return None
    if not found or not set(found) <= {each.revision for each in revisions.walk_revisions()}:
        raise StudyError(
            "Its tables are those of a newer MLflow or of another program, and were left as they "
            "are. Upgrade MLflow, or set MLFLOW_TRACKING_URI to a server or an empty database."
        )
    if store.database == store.home / "mlflow.db" and store.peek(_AUTHORS) == [("whymake",)]:
        return _build(store.database)
    raise StudyError(
        "An older MLflow made this database. It was left as it is, since an upgrade would lock "
        "that MLflow out. Set MLFLOW_TRACKING_URI to a server in front of it or to another "
        "database, or back it up and run `mlflow db upgrade` on it."
    )


def place(store: Store, run: str) -> None:
    """Give a run a folder in this study. MLflow gives it one in the experiment's first study."""
    update = text("update runs set artifact_uri = :uri where run_uuid = :run")
    with _connect(store) as connection:
        connection.execute(update, {"run": run, "uri": f"{store.location}/{run}/artifacts"})


def follow_move(store: Store) -> None:
    """MLflow stores absolute paths, so point them here if their files have come with the study."""
    query = text("select run_uuid, artifact_uri from runs where artifact_uri like :ours")
    here = {path.name for path in store.folder.glob("*")}
    with _connect(store) as connection:
        runs = connection.execute(query, {"ours": f"file:%/{FOLDER}/%"}).all()
        for old in {store.elsewhere(uri) for run, uri in runs if run in here}:
            # A copy of the study takes no run from the original, unless it has its own database.
            if old and (store.database or not local(old).exists()):
                for table, column in _PATHS.items():
                    moved = f"replace({column}, :old, :new)"
                    update = f"update {table} set {column} = {moved} where {column} <> {moved}"
                    connection.execute(text(update), {"old": old, "new": store.location})


def _build(database: Path) -> None:
    """Make or upgrade the file, whole or not at all: MLflow cannot open half of one."""
    with TemporaryDirectory(prefix=database.name, dir=database.parent) as scratch:
        draft = Path(scratch, database.name)
        if database.exists():
            with closing(sqlite3.connect(database)) as old, closing(sqlite3.connect(draft)) as new:
                old.backup(new)
            mlflow.db.commands.main(["upgrade", sqlite_uri(draft)], standalone_mode=False)
        MlflowClient(sqlite_uri(draft))
        draft.replace(database)


@contextmanager
def _connect(store: Store) -> Iterator[Connection]:
    """MLflow would try a database that is down for minutes before it said so."""
    with sqlalchemy.create_engine(store.uri, poolclass=sqlalchemy.NullPool).begin() as connection:
        yield connection
