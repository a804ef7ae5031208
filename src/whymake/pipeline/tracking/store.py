"""Where a study's runs are logged, and what can be learnt of that without importing MLflow."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

FOLDER = "mlruns/whymake"
_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")


@dataclass(frozen=True)
class TrackingStore:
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

    def holds(self, key: str) -> bool:
        """True if this run is known to be there, whole. Otherwise MLflow must be asked."""
        uri = self.logged().get(key)
        return uri is not None and self.has_files(uri)

    def logged(self) -> dict[str, str]:
        """The artifact URI for each key, as remembered. Any change to the database voids them."""
        with suppress(OSError, ValueError):
            if self.database:
                state, uris = json.loads(Path(f"{self.database}.logged").read_bytes())
                return uris if state == self._state(self.database) else {}
        return {}

    def remember(self, uris: dict[str, str]) -> None:
        with suppress(OSError):
            if self.database:
                text = json.dumps([self._state(self.database), uris])
                Path(f"{self.database}.logged").write_text(text, encoding="utf-8")

    def _state(self, database: Path) -> list[object]:
        """SQLite counts changes in the file's header, or keeps them in a write-ahead log."""
        with database.open("rb") as file:
            header = file.read(100).hex()
        files = (database, Path(f"{database}-wal"))
        times = [path.stat().st_mtime_ns for path in files if path.exists()]
        return [self.location, self.experiment, self.experiment_id, header, *times]

    def has_files(self, artifact_uri: str) -> bool:
        """False if a run's folder should be on this machine, and is not."""
        here = self.direct and artifact_uri.startswith("file:")
        return not here or local(artifact_uri).is_dir()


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
