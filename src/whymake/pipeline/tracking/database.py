"""A store that whymake reaches with no server between, where MLflow would do more than log."""

import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import RunInfo
from sqlalchemy import Connection, NullPool, create_engine

from whymake.pipeline import internals
from whymake.pipeline.tracking.store import FOLDER, TrackingStore, local, sqlite_uri
from whymake.spec.errors import StudyError

_REFUSALS = {
    "unknown": "Its tables are those of a newer MLflow or of another program, and were left as "
    "they are. Upgrade MLflow, or set MLFLOW_TRACKING_URI to a server or an empty database.",
    "older": "An older MLflow made this database. It was left as it is, since an upgrade would "
    "lock that MLflow out. Set MLFLOW_TRACKING_URI to a server in front of it or to another "
    "database, or back it up and run `mlflow db upgrade` on it.",
}


def admit(store: TrackingStore) -> None:
    """Make the database ready for this MLflow, or refuse. Given one as it is, MLflow migrates it.

    Only the study's own mlflow.db is upgraded, and only while every run in it is whymake's.
    """
    if store.database and not store.database.exists():
        _build(store.database)
        return
    own = store.home / "mlflow.db"
    with _connect(store) as connection:
        schema = internals.mlflow_schema(connection)
        upgrade = schema == "older" and store.database == own
        upgrade = upgrade and internals.mlflow_sources(connection) == {"whymake"}
    if upgrade:
        _build(own)
    elif schema in _REFUSALS:
        raise StudyError(_REFUSALS[schema])


def place(store: TrackingStore, run: RunInfo) -> str:
    """Give a run a folder in this study, if MLflow gave it one in the experiment's first study."""
    if not (old := store.elsewhere(run.artifact_uri)):
        return run.artifact_uri
    here = run.artifact_uri.replace(old, store.location)
    with _connect(store) as connection:
        internals.mlflow_relocate(connection, run.artifact_uri, here)
    return here


def follow_move(store: TrackingStore) -> None:
    """MLflow stores absolute paths, so point them here if their files have come with the study."""
    here = {path.name for path in store.folder.glob("*")}
    with _connect(store) as connection:
        uris = internals.mlflow_artifact_uris(connection, f"file:%/{FOLDER}/%")
        for old in {store.elsewhere(uris[run]) for run in here & uris.keys()}:
            # A copy of the study takes no run from the original, unless it has its own database.
            if old and (store.database or not local(old).exists()):
                internals.mlflow_relocate(connection, old, store.location)


def _build(database: Path) -> None:
    """Make or upgrade the file, whole or not at all: MLflow cannot open half of one."""
    with TemporaryDirectory(prefix=database.name, dir=database.parent) as scratch:
        draft = Path(scratch, database.name)
        if database.exists():
            with closing(sqlite3.connect(database)) as old, closing(sqlite3.connect(draft)) as new:
                old.backup(new)
            command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_uri(draft)]
            subprocess.run(command, check=True, capture_output=True)
        MlflowClient(sqlite_uri(draft))
        draft.replace(database)


@contextmanager
def _connect(store: TrackingStore) -> Iterator[Connection]:
    """MLflow would try a database that is down for minutes before it said so."""
    with create_engine(store.uri, poolclass=NullPool).begin() as connection:
        yield connection
