import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
import requests

from tests.pipeline.runs import ODD, make_run, odd_run
from tests.pipeline.shell import blocks
from tests.pipeline.stores import older_database, runs
from tests.pipeline.support import environment
from whymake.commands.ui import serve
from whymake.pipeline import tracking
from whymake.pipeline.tracking import naming, records, track
from whymake.pipeline.tracking.records import legal
from whymake.pipeline.tracking.store import TrackingStore
from whymake.report.headline import headline
from whymake.spec.checks import BALANCE
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.folder import load

TRACK = """
import pathlib, sys
from whymake.pipeline.tracking import track
study = pathlib.Path(sys.argv[1])
print(track(study, study / "results", "key"), "mlflow" in sys.modules, "pandas" in sys.modules)
"""


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    experiment = ("MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID")
    for name in ("MLFLOW_TRACKING_URI", *experiment, "DVC_ROOT", "DVC_EXP_NAME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in tracking.QUIET.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    results = tmp_path_factory.mktemp("study") / "results"
    make_run(results)
    (results / "report.html").write_text("<p>The report</p>")
    (results / "figures").mkdir()
    (results / "figures" / "forest.svg").write_bytes(b"svg")
    load(results).estimates.to_parquet(results / "effects.parquet")
    return results.parent


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a study, 100% € #1")


def logged(study, key="key"):
    assert track(study, study / "results", key) is None


def files(client, run, folder=None):
    return {each.path for each in client.list_artifacts(run.info.run_id, folder)}


def in_new_process(study):
    command = [sys.executable, "-c", TRACK, study]
    return subprocess.Popen(
        command, cwd=study, env=environment(), stdout=subprocess.PIPE, text=True
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, folder):
    env = environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    server = subprocess.Popen([sys.executable, "-m", *command], cwd=folder, env=env)
    try:
        deadline = time.monotonic() + 300
        while True:
            assert server.poll() is None and time.monotonic() < deadline
            try:
                requests.get(f"http://127.0.0.1:{port}/health", timeout=60)
                break
            except requests.ConnectionError:
                time.sleep(0.3)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(60)


def test_one_parent_and_a_child_for_each_estimator(study):
    logged(study)
    (parent,), children, client = runs(TrackingStore.of(study).uri)
    run = load(study)
    assert parent.data.metrics["estimate"] == run.answers[0].estimate
    assert parent.data.params.items() >= {"seed": "0", "question.treatment": "t"}.items()
    tags = {"verdict": "above", "data.sha256": "a" * 64, "versions.numpy": "2.0.0"}
    assert parent.data.tags.items() >= tags.items()
    assert {child.data.tags["mlflow.parentRunId"] for child in children} == {parent.info.run_id}
    assert {c.info.run_name: c.data.metrics["estimate"] for c in children} == dict(
        zip(run.estimates["estimator"], run.estimates["estimate"], strict=True)
    )
    assert files(client, parent) == {
        *("report.html", "figures", "summary.json", "estimates.csv", "checks.csv"),
        *("table1.csv", "params.yaml", "manifest.json"),
    }
    assert files(client, parent, "figures") == {"figures/forest.svg"}


@pytest.mark.slow
def test_parallel_first_runs_log_once_and_a_rerun_loads_nothing(study):
    study = study.rename(study.with_name("why?"))
    racers = [in_new_process(study) for _ in range(3)]
    assert [racer.communicate(timeout=600)[0].split()[0] for racer in racers] == ["None"] * 3
    assert in_new_process(study).communicate(timeout=60)[0].split() == ["None", "False", "False"]
    assert list(study.parent.iterdir()) == [study]
    parents, children, _ = runs(TrackingStore.of(study.rename(study.with_name("plain"))).uri)
    assert (len(parents), len(children)) == (1, 2)


def test_a_moved_folder_keeps_its_files_and_logs_nothing_twice(study):
    logged(study)
    moved = study.rename(study.with_name("moved"))
    logged(moved)
    logged(moved, "other")
    parents, _, client = runs(TrackingStore.of(moved).uri)
    assert ["report.html" in files(client, parent) for parent in parents] == [True, True]
    assert not study.exists()


@pytest.mark.parametrize("lost", ["mlflow.db", "mlruns"])
@pytest.mark.slow
def test_a_deleted_store_is_filled_again(study, lost):
    logged(study)
    (study / lost).rename(study.parent / lost)
    assert in_new_process(study).communicate(timeout=600)[0].split()[0] == "None"
    copy = shutil.copytree(study, study.with_name("copy"))  # This process has the old one open.
    tracking.connect(TrackingStore.of(copy))
    (parent,), _, client = runs(TrackingStore.of(copy).uri)
    assert "report.html" in files(client, parent)


@pytest.mark.parametrize("step", ["log_batch", "log_artifact", "set_terminated"])
@pytest.mark.slow
def test_a_logging_that_was_cut_short_is_completed_with_nothing_deleted(study, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(f"mlflow.MlflowClient.{step}", lambda *_, **__: 1 / 0)
        assert "division by zero" in track(study, study / "results", "key")
    monkeypatch.delattr("mlflow.MlflowClient.delete_run")
    logged(study)
    (parent,), children, client = runs(TrackingStore.of(study).uri)
    assert [run.info.status for run in [parent, *children]] == ["FINISHED"] * 3
    assert "report.html" in files(client, parent)
    assert len(client.get_metric_history(parent.info.run_id, "estimate")) == 1


def test_a_refusal_names_its_remedy(study, monkeypatch):
    from mlflow.exceptions import MlflowException
    from mlflow.protos.databricks_pb2 import PERMISSION_DENIED

    def refuse(*_, **__):
        raise MlflowException("Permission denied", PERMISSION_DENIED)

    monkeypatch.setattr("mlflow.MlflowClient.create_run", refuse)
    assert "ask for the right to edit" in track(study, study / "results", "key")


def test_a_deleted_experiment_stays_deleted(study):
    logged(study)
    (parent,), _, client = runs(TrackingStore.of(study).uri)
    client.delete_experiment(parent.info.experiment_id)
    for key in ("key", "other"):
        assert "MLFLOW_EXPERIMENT_NAME" in track(study, study / "results", key)
    assert client.get_experiment(parent.info.experiment_id).lifecycle_stage == "deleted"
    assert client.get_run(parent.info.run_id).info.lifecycle_stage == "deleted"
    assert not client.search_runs([parent.info.experiment_id])


def test_runs_are_remembered_until_another_program_changes_the_database(study):
    store = TrackingStore.of(study)
    logged(study)
    logged(study, "other")
    assert store.holds("key") and store.holds("other") and not store.holds("third")
    parents, _, client = runs(store.uri)
    for parent in parents:
        client.delete_run(parent.info.run_id)
    assert not store.holds("key")
    logged(study)
    assert len(runs(store.uri)[0]) == 1 and store.holds("key") and not store.holds("other")


@pytest.mark.slow
def test_the_experiment_can_be_given_by_its_id(study, tmp_path, monkeypatch):
    logged(study)
    uri = TrackingStore.of(study).uri
    team = runs(uri)[2].create_experiment("team", (tmp_path / "team").as_uri())
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", team)
    assert not TrackingStore.of(study).holds("key")
    logged(study)
    assert TrackingStore.of(study).holds("key") and len(runs(uri, "team")[0]) == 1
    assert len(list((tmp_path / "team").rglob("report.html"))) == 1
    for number, name in [(team, "whymake"), ("99", ""), ("team", "")]:
        monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", number)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
        assert "Correct MLFLOW_EXPERIMENT_ID" in track(study, study / "results", "key")


@pytest.mark.slow
def test_studies_that_share_a_database_keep_their_own_files(study, tmp_path, monkeypatch):
    """With an option in its URI, a SQLite file stands for any other database."""
    logged(study)
    uri = f"sqlite:///{shutil.move(study / 'mlflow.db', tmp_path / 'team.db')}?timeout=30"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    other = shutil.copytree(study / "results", tmp_path / "other" / "results").parent
    for each in (study, other, other):
        logged(each)
    assert [len(list(each.glob("mlruns/**/report.html"))) for each in (study, other)] == [1, 1]
    parents, _, client = runs(uri)
    assert ["report.html" in files(client, parent) for parent in parents] == [True, True]


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    path = tmp_path_factory.mktemp("older") / "mlflow.db"
    older_database(f"sqlite:///{path}")
    return path


def with_runs(older, path, *authors):
    """A copy of the older database that holds a run by each of these programs."""
    with closing(sqlite3.connect(shutil.copy(older, path))) as database, database:
        database.execute(
            "insert into experiments (experiment_id, name, artifact_location, lifecycle_stage) "
            "values (1, 'whymake', 'file:///gone/mlruns/whymake', 'active')"
        )
        for number, author in enumerate(authors):
            database.execute(
                "insert into runs (run_uuid, experiment_id, status, lifecycle_stage, user_id, "
                "start_time) values (?, 1, 'FINISHED', 'active', '', 0)",
                [f"run{number}"],
            )
            tag = ("mlflow.source.name", author, f"run{number}")
            database.execute("insert into tags (key, value, run_uuid) values (?, ?, ?)", tag)
    return path


@pytest.mark.parametrize(
    ("name", "authors"),
    [("../team.db", ["whymake"]), ("mlflow.db", []), ("mlflow.db", ["whymake", "train.py"])],
)
def test_a_database_that_whymake_did_not_make_is_not_migrated(
    study, older, monkeypatch, name, authors
):
    before = with_runs(older, study / name, *authors).read_bytes()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{name}")
    tracking.prepare(study)
    assert "mlflow db upgrade" in track(study, study / "results", "key")
    with pytest.raises(StudyError, match="older MLflow"):
        serve(study, free_port())
    assert (study / name).read_bytes() == before


@pytest.mark.slow
def test_the_studys_own_database_is_upgraded_with_its_runs(study, older):
    with_runs(older, study / "mlflow.db", "whymake")
    logged(study)
    parents, _, _ = runs(TrackingStore.of(study).uri)
    assert len(parents) == 2 and "run0" in {parent.info.run_id for parent in parents}


@pytest.mark.parametrize(
    "script",
    [
        "create table runs (distance)",
        "create table alembic_version (version_num); insert into alembic_version values ('later')",
    ],
)
def test_a_database_of_another_program_is_left_alone(study, script):
    with closing(sqlite3.connect(study / "mlflow.db")) as database:
        database.executescript(script)
    before = (study / "mlflow.db").read_bytes()
    assert "another program" in track(study, study / "results", "key")
    assert (study / "mlflow.db").read_bytes() == before


@pytest.mark.slow
def test_a_database_elsewhere_keeps_its_files_beside_it(study, tmp_path, monkeypatch):
    before = set(study.iterdir())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///../team/runs.db")
    logged(study)
    assert TrackingStore.of(study).holds("key")
    assert len(list((tmp_path / "team").rglob("report.html"))) == 1
    assert set(study.iterdir()) == before


def test_odd_names(tmp_path):
    run = odd_run(tmp_path / "results")
    logged(tmp_path)
    (parent,), (child,), _ = runs(TrackingStore.of(tmp_path).uri)
    assert parent.data.params["question.outcome"] == ", ".join(ODD)
    for each in (parent, child):
        for answer in run.answers:
            name = legal(f"{answer.outcome}.{answer.contrast}.") + "estimate"
            assert each.data.metrics[name] == answer.estimate


def test_an_experiment_in_a_copy_logs_to_the_study_itself(tmp_path, monkeypatch):
    copy = tmp_path / ".dvc" / "tmp" / "exps" / "tmp1"
    (copy / ".dvc").mkdir(parents=True)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert TrackingStore.of(copy / "inner").home == tmp_path / "inner"
    assert TrackingStore.of(tmp_path / "inner").home == tmp_path / "inner"


@pytest.mark.slow
def test_a_server_that_is_down_and_then_up(study, tmp_path, monkeypatch, capfd):
    logged(study)
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@127.0.0.1:{port}")
    started = time.monotonic()
    failure = track(study, study / "results", "key")
    assert time.monotonic() - started < 30
    assert f"127.0.0.1:{port}" in failure and "next run" in failure
    assert "hunter2" not in failure + "".join(capfd.readouterr())

    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with serving(["mlflow", "server", *options], port, tmp_path) as uri:
        logged(study)
        logged(study)
        assert "hunter2" not in "".join(capfd.readouterr())
        (parent,), children, client = runs(uri)
        assert len(children) == 2
        assert "report.html" in files(client, parent)


@pytest.mark.parametrize("kept", [0, 4096, 200_000])
def test_a_damaged_database_is_reported_and_left_alone(study, tmp_path, kept):
    logged(study)
    moved = study.rename(tmp_path / "moved")  # This process has the old one open.
    whole = (moved / "mlflow.db").read_bytes()
    (moved / "mlflow.db").write_bytes(damaged := whole[:kept].ljust(len(whole), b"x"))
    assert "rename it so that a new one is started" in track(moved, moved / "results", "other")
    assert (moved / "mlflow.db").read_bytes() == damaged


@pytest.mark.slow
def test_the_ui_serves_the_report_with_telemetry_off(study, monkeypatch):
    logged(study)
    (parent,), _, _ = runs(TrackingStore.of(study).uri)
    moved, port = study.rename(study.with_name("moved")), free_port()
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    (command,) = blocks("tracking.md", "sh")
    with serving([*command.split(), "--port", str(port)], port, moved) as uri:
        asked = {"run_uuid": parent.info.run_id, "path": "report.html"}
        assert requests.get(f"{uri}/get-artifact", asked, timeout=120).text == "<p>The report</p>"
        telemetry = requests.get(f"{uri}/ajax-api/3.0/mlflow/ui-telemetry", timeout=120).json()
        assert telemetry["disable_ui_telemetry"]


def test_a_run_is_named_by_its_verdict_and_what_changed(study, monkeypatch):
    logged(study)
    params = study / "results" / "params.yaml"
    params.write_text(params.read_text().replace("seed: 0", "seed: 7"))
    monkeypatch.setenv("DVC_EXP_NAME", "lucky-seed")
    logged(study, "other")
    parents, children, _ = runs(TrackingStore.of(study).uri)
    first, second = sorted(parents, key=lambda run: run.info.start_time)
    assert first.info.run_name == "above · first run: t → y"
    assert second.info.run_name == "above · lucky-seed · seed: 0 → 7"
    assert second.data.tags["dvc.experiment"] == "lucky-seed"
    run = load(study)
    assert headline(run.answers[0], run.settings) in second.data.tags["mlflow.note.content"]
    tags = {child.info.run_name: child.data.tags for child in children}
    assert tags[run.answers[0].estimator]["verdict"] == "above"
    assert tags["naive"]["verdict"] == "unreliable"


def test_an_estimator_that_failed_a_gate_says_so(study):
    run = load(study)
    rival = run.estimates.iloc[-1:].assign(estimator="ipw")
    labels = {"outcome": "y", "contrast": run.answers[0].contrast, "estimator": "ipw"}
    failure = Findings.of(BALANCE.result("fail", "Unlike.", 0.5, 0.1)).tag(**labels)
    run = replace(run, findings=run.findings + Findings.of(estimates=rival) + failure)
    *_, child = records.children(run, {})
    said = {"verdict": "unreliable", "failed": "balance", "check.balance": "fail", "status": "ok"}
    assert child.tags.items() >= said.items() and child.metrics["check.balance"] == 0.5


def test_changes_name_a_whole_block_once():
    old = {"estimators": "aipw, bayes", "estimators.bayes.draws": "9", "data.source": "a"}
    new = {"estimators": "aipw, ipw", "data.source": "a", "data.where": "x > 1"}
    new |= {
        "estimators.ipw.propensity": "auto",
        "heterogeneity.by": "x",
        "heterogeneity.depth": "2",
    }
    assert naming.changes((old, new), ({"data.sha256": "a"}, {"data.sha256": "b"})) == [
        *("estimators: +ipw −bayes", "data.where: x > 1", "heterogeneity added", "new data")
    ]
