"""Logging finished runs to MLflow. A run that is already logged costs no import of it."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from whymake.pipeline.tracking.store import TrackingStore, redact
from whymake.spec.errors import StudyError
from whymake.spec.lazy import resolve

if TYPE_CHECKING:
    from whymake.pipeline.blueprint import Blueprint

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own defaults retry for minutes. Here the next run is the retry.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
"""Defaults for MLflow's environment, some of which it reads on import."""


def track(study: Path, results: Path, key: str, blueprint: "Blueprint | None" = None) -> str | None:
    """Log `results` unless a run with this key is there. Returns a line to show if that failed.

    The `blueprint`'s entries say how long the work took.
    """
    store = TrackingStore.of(study)
    try:
        if not store.holds(key):
            _client().log(store, results, key, blueprint)
    except Exception as error:  # Whatever went wrong, the results must be kept.
        return (
            f"MLflow did not log this run to {redact(store.uri)}: {_explain(error)}\n"
            "The results are kept. Once that is put right, the next run logs them."
        )
    return None


def connect(store: TrackingStore) -> str | None:
    """Make the store ready to be browsed, or say why it cannot be. Returns the experiment's ID."""
    try:
        found = _client().find_experiment(_client().connect(store), store)
        return found and found.experiment_id
    except Exception as error:
        raise StudyError(f"MLflow cannot open {redact(store.uri)}: {_explain(error)}") from None


def prepare(study: Path) -> None:
    """Do the slow part of `track` ahead of time. If it fails, so will `track`, and say why."""
    with suppress(Exception):
        _client().create(TrackingStore.of(study))


def _explain(error: BaseException) -> str:
    """The cause in a line, and the remedy where it is known."""
    if isinstance(error, StudyError):
        return str(error)
    cause = redact(str(error) or type(error).__name__).strip().splitlines()[0][:300]
    if getattr(error, "error_code", None) in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
        return (
            f"{cause}\nCheck your MLflow credentials, then ask for the right to edit the "
            "experiment, or name one of your own in MLFLOW_EXPERIMENT_NAME."
        )
    inner: BaseException | None = error
    while inner and not isinstance(inner, sqlite3.Error):
        inner = inner.__cause__ or inner.__context__
    if getattr(inner, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return (
            f"It is damaged ({inner}), and was left as it is. Restore it from a backup, or rename "
            "it so that a new one is started."
        )
    return cause


def _client() -> ModuleType:
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    return resolve("pipeline.tracking.client")
