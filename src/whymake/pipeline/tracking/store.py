"""Where a study's runs are logged, and what can be learnt of that without importing MLflow."""

import os
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

KEY = "whymake.key"
"""The tag that holds a parent run's content key."""
FOLDER = "mlruns/whymake"

_EXPERIMENT = """
    select experiment_id from experiments
    where name = coalesce(?, name) and experiment_id = coalesce(?, experiment_id)
"""
_LOGGED = f"""
    select artifact_uri from tags join runs using (run_uuid)
    where key = ? and value = ? and status = 'FINISHED' and lifecycle_stage = 'active'
    and experiment_id in ({_EXPERIMENT})
"""
_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")


@dataclass(frozen=True)
class Store:
    """The user's tracking URI, or else MLflow's usual database in the study's folder."""

    home: Path
    uri: str
    database: Path | None
    """The file, if the store is one."""
    experiment: str | None
    """Its name, unless only its ID was given."""
    experiment_id: str | None

    @classmethod
    def of(cls, study: Path) -> Self:
        home = _home(study.resolve())
        uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
        file = re.fullmatch(r"sqlite:///([^?]+)", uri)
        database = (home / file[1]).resolve() if file else None
        number = os.environ.get("MLFLOW_EXPERIMENT_ID") or None
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or (None if number else "whymake")
        return cls(home, sqlite_uri(database) if database else uri, database, name, number)

    @property
    def direct(self) -> bool:
        """It is a database, with no server in front of it."""
        return self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    @property
    def folder(self) -> Path:
        """Where the runs' files go, when no server chooses."""
        return (self.database.parent if self.database else self.home) / FOLDER

    @property
    def location(self) -> str:
        return self.folder.as_uri()

    def elsewhere(self, artifact_uri: str) -> str | None:
        """A run's `location`, if that is in another study, or where this one used to be."""
        ours = self.direct and re.fullmatch(f"(file:.*/{FOLDER})/\\w+/artifacts", artifact_uri)
        return ours[1] if ours and local(ours[1]) != self.folder else None

    def experiments(self) -> list[int]:
        """The experiment's ID, if the database file has it."""
        return [found for (found,) in self.peek(_EXPERIMENT, self.experiment, self.experiment_id)]

    def holds(self, key: str) -> bool:
        """True if the database file has this run, whole. Any other store must be asked."""
        runs = self.peek(_LOGGED, KEY, key, self.experiment, self.experiment_id)
        return any(self.has_files(uri) for (uri,) in runs)

    def has_files(self, artifact_uri: str) -> bool:
        """False if a run's folder should be on this machine, and is not."""
        here = self.direct and artifact_uri.startswith("file:")
        return not here or local(artifact_uri).is_dir()

    def peek(self, query: str, *values: str | None) -> list[Any]:
        """Rows of the database file, or none if there is none that can be read."""
        if not (self.database and self.database.is_file()):
            return []
        try:
            with closing(sqlite3.connect(self.database)) as database:
                return database.execute(query, values).fetchall()
        except sqlite3.Error:
            return []


def local(uri: str) -> Path:
    """The path in a `file:` URI."""
    return Path(unquote(urlsplit(uri).path))


def sqlite_uri(path: Path) -> str:
    """SQLAlchemy cannot spell a path with `?` or `%` in it, so that is given from where we are."""
    return f"sqlite:///{os.path.relpath(path) if set('?%') & set(str(path)) else path}"


def redact(text: str) -> str:
    """`text` less the passwords and tokens in its URLs, and those that MLflow was given."""
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        text = text.replace(secret, "***")
    text = re.sub(r"(?<=://)\S*@", "***@", text)
    return re.sub(r"(?<=[?&;])([\w.-]+=)[^\s&;]+", r"\1***", text)


def _home(study: Path) -> Path:
    """The study's lasting folder. `dvc exp run --temp` and `--queue` work in a copy of it."""
    if root := os.environ.get("DVC_ROOT"):
        root_path = Path(root).resolve()
        copy = next((path for path in (study, *study.parents) if (path / ".dvc").is_dir()), None)
        if copy and copy.is_relative_to(root_path / ".dvc"):
            return root_path / study.relative_to(copy)
    return study
