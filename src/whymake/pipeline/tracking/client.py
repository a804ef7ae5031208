"""Writing one parent run and its children to MLflow, once. Nothing there is ever deleted."""

import os
import re
import time
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run
from mlflow.exceptions import MlflowException

from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.git import git
from whymake.pipeline.layout import Layout
from whymake.pipeline.tracking import database, naming, records
from whymake.pipeline.tracking.store import TrackingStore
from whymake.pipeline.tracking.timing import Timing
from whymake.spec import folder
from whymake.spec.errors import StudyError

_KEY = "whymake.key"
"""The tag that holds a parent run's content key."""
_PART_OF = "whymake.part_of"
_PARENT, _NOTE = "mlflow.parentRunId", "mlflow.note.content"


def log(store: TrackingStore, results: Path, key: str, blueprint: Blueprint | None) -> None:
    with _lock(store):
        known = store.logged()
        store.remember(
            known | {key: _log(connect(store), store, results, key, Timing.of(blueprint))}
        )


def _log(
    client: MlflowClient, store: TrackingStore, results: Path, key: str, timing: Timing
) -> str:
    """The parent is finished last, so a logging that was cut short is known, and completed.

    Returns the parent's artifact URI.
    """
    experiment, began = _experiment_id(client, store), round(1000 * timing.run[0])

    def tagged(tag: str, value: str) -> list[Run]:
        return client.search_runs([experiment], f"tags.`{tag}` = '{value}'")

    def finish(run: Run, seconds: float) -> None:
        client.set_terminated(run.info.run_id, end_time=run.info.start_time + round(1000 * seconds))

    def fill(record: records.Record, begun: Run | None) -> tuple[Run, str]:
        run = begun or client.create_run(experiment, began, record.tags, record.name)
        uri = database.place(store, run.info)
        _describe(client, run, record)
        return run, uri

    earlier = [run for run in tagged(_KEY, key) if not store.elsewhere(run.info.artifact_uri)]
    for info in (run.info for run in earlier):
        if info.status == "FINISHED" and store.has_files(info.artifact_uri):
            return info.artifact_uri
    run, origin = folder.load(results), _origin(store, results)
    record = _named(run, {**origin, _KEY: key}, _previous(client, store, experiment))
    whole, uri = fill(record, next(iter(earlier), None))
    parent = whole.info.run_id
    for path in records.files(results):
        client.log_artifact(parent, str(path), None if path.parent == results else path.parent.name)
    begun = {child.info.run_name: child for child in tagged(_PARENT, parent)}
    tags = {**origin, _PART_OF: key, _PARENT: parent}
    parts = [(c, timing.estimators.get(c.params["estimator"])) for c in records.children(run, tags)]
    parts += [(c, timing.analyses.get(c.params["analysis"])) for c in records.analyses(run, tags)]
    for child, spans in parts:
        seconds, reused = timing.of_part(spans or [])
        marked = replace(child, tags=child.tags | {"reused": str(reused).lower()})
        finish(fill(marked, begun.get(child.name))[0], seconds)
    finish(whole, timing.run[1])
    return uri


def _named(run: folder.Run, tags: dict[str, str], previous: Run | None) -> records.Record:
    record, changes = records.parent(run, "", tags), None
    if previous:
        params = previous.data.params, record.params
        changes = naming.changes(params, (previous.data.tags, record.tags))
    experiment = os.environ.get("DVC_EXP_NAME", "")
    words = {_NOTE: naming.description(run, changes), "dvc.experiment": experiment}
    tags = record.tags | {key: value for key, value in words.items() if value}
    return replace(record, name=naming.name(run, changes, experiment)[:250], tags=tags)


def _previous(client: MlflowClient, store: TrackingStore, experiment: str) -> Run | None:
    """The study's latest finished run. On a server, a study is known by its folder's name."""
    query, token = f"tags.`{_KEY}` LIKE '%' and attributes.status = 'FINISHED'", None
    own = store.database == store.home / "mlflow.db"  # That goes along if the folder is renamed.
    if not own and re.fullmatch(r"[\w .-]+", store.home.name):
        query += f" and tags.study = '{store.home.name}'"
    while True:
        page = client.search_runs([experiment], query, max_results=5, page_token=token)
        for run in page:
            named = own or run.data.tags.get("study") == store.home.name
            if named and not store.elsewhere(run.info.artifact_uri):
                return run
        if not (token := page.token):
            return None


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
