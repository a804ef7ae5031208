"""Writing one parent run and its children to MLflow, once. Nothing there is ever deleted."""

import os
import time
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run
from mlflow.exceptions import MlflowException

from whymake.pipeline.git import git
from whymake.pipeline.layout import Layout
from whymake.pipeline.tracking import database, records
from whymake.pipeline.tracking.store import TrackingStore
from whymake.spec.errors import StudyError
from whymake.spec.folder import load

_KEY = "whymake.key"
"""The tag that holds a parent run's content key."""
_PART_OF = "whymake.part_of"
_PARENT = "mlflow.parentRunId"


def log(store: TrackingStore, results: Path, key: str) -> None:
    with _lock(store):
        known = store.logged()
        store.remember(known | {key: _log(connect(store), store, results, key)})


def _log(client: MlflowClient, store: TrackingStore, results: Path, key: str) -> str:
    """The parent is finished last, so a logging that was cut short is known, and completed.

    Returns the parent's artifact URI.
    """
    experiment = _experiment_id(client, store)

    def tagged(tag: str, value: str) -> list[Run]:
        return client.search_runs([experiment], f"tags.`{tag}` = '{value}'")

    def fill(record: records.Record, begun: Run | None) -> tuple[str, str]:
        run = begun or client.create_run(experiment, run_name=record.name, tags=record.tags)
        uri = database.place(store, run.info)
        _describe(client, run, record)
        return run.info.run_id, uri

    earlier = [run for run in tagged(_KEY, key) if not store.elsewhere(run.info.artifact_uri)]
    for info in (run.info for run in earlier):
        if info.status == "FINISHED" and store.has_files(info.artifact_uri):
            return info.artifact_uri
    run, origin = load(results), _origin(store, results)
    name = os.environ.get("DVC_EXP_NAME") or f"{records.title(run)} {key[:6]}"
    parent, uri = fill(records.parent(run, name, {**origin, _KEY: key}), next(iter(earlier), None))
    for path in records.files(results):
        client.log_artifact(parent, str(path), None if path.parent == results else path.parent.name)
    begun = {child.info.run_name: child for child in tagged(_PARENT, parent)}
    tags = {**origin, _PART_OF: key, _PARENT: parent}
    for child in (*records.children(run, tags), *records.analyses(run, tags)):
        client.set_terminated(fill(child, begun.get(child.name))[0])
    client.set_terminated(parent)
    return uri


def create(store: TrackingStore) -> None:
    """Make the store, if it is a file that is not there yet."""
    if store.database and not store.database.exists():
        with _lock(store):
            database.admit(store)


def connect(store: TrackingStore) -> MlflowClient:
    if store.direct:
        database.admit(store)
    client = MlflowClient(store.uri)
    if store.direct:
        database.follow_move(store)
    return client


def _lock(store: TrackingStore) -> FileLock:
    """Two processes that create one database, or look for and then create one run, collide."""
    return FileLock(f"{store.database or Layout(store.home).work / 'mlflow'}.lock", timeout=300)


def find_experiment(client: MlflowClient, store: TrackingStore) -> Experiment | None:
    """None if it is given by a name alone, and is yet to be made."""
    if not store.experiment_id:
        return client.get_experiment_by_name(str(store.experiment))
    try:
        found = client.get_experiment(store.experiment_id)
        if store.experiment in (None, found.name):
            return found
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
    named = f" and the name `{store.experiment}`" if store.experiment else ""
    raise StudyError(
        f"No experiment there has the ID `{store.experiment_id}`{named}. "
        "Correct MLFLOW_EXPERIMENT_ID, or unset it."
    )


def _experiment_id(client: MlflowClient, store: TrackingStore) -> str:
    if (found := find_experiment(client, store)) is None:
        # The tag makes MLflow's UI open on the table of runs.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        # A server chooses where files go. A bare database would choose the working directory.
        location = store.location if store.direct else None
        return client.create_experiment(str(store.experiment), location, kind)
    if found.lifecycle_stage == "deleted":
        raise StudyError(
            f"The experiment `{found.name}` was deleted, and is left so. Name another in "
            "MLFLOW_EXPERIMENT_NAME, or bring it back with "
            f"`mlflow experiments restore --experiment-id {found.experiment_id}`."
        )
    return found.experiment_id


def _origin(store: TrackingStore, results: Path) -> dict[str, str]:
    commit = git(results.parent, "rev-parse", "--verify", "HEAD", check=False)
    return {
        "study": store.home.name,
        "mlflow.source.name": "whymake",
        "mlflow.source.git.commit": os.environ.get("DVC_EXP_BASELINE_REV") or commit,
    }


def _describe(client: MlflowClient, run: Run, record: records.Record) -> None:
    """Log the metrics and parameters that the run does not have yet."""
    now, data = int(time.time() * 1000), run.data
    client.log_batch(
        run.info.run_id,
        metrics=[Metric(k, v, now, 0) for k, v in record.metrics.items() if k not in data.metrics],
        params=[Param(k, v) for k, v in record.params.items() if k not in data.params],
    )
