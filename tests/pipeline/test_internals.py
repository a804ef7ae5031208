"""Each of these fails if a library changes a part that it does not document."""

import json
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from sqlalchemy import NullPool, create_engine

from tests.pipeline.stores import older_database
from tests.pipeline.support import snakemake
from tests.support import ROOT
from whymake.pipeline import internals
from whymake.pipeline.git import git
from whymake.spec.assets import PACKAGE

PUBLIC = {
    *("dvc.api", "dvc.exceptions", "mlflow", "mlflow.entities", "mlflow.exceptions"),
    *("papermill", "papermill.engines", "snakemake.io"),
}
SNAKEFILE = """
import json
from whymake.pipeline.internals import SNAKEMAKE_LOGGER, Invocation
from whymake.pipeline.progress import Progress

CALL, PROGRESS = Invocation.of(workflow), Progress(print)
PROGRESS.attach(SNAKEMAKE_LOGGER)

rule mine:
    message: "Trying"
    run: raise ValueError("my own rule broke")

rule other:
    run: pass

onerror:
    facts = [CALL.main, CALL.dry_run, CALL.verbose, sorted(CALL.config), CALL.local]
    print(json.dumps([*facts, CALL.will_run("mine"), CALL.will_run("other"), PROGRESS.failures]))
    raise SystemExit(1)
"""


def test_no_other_module_reaches_into_these_libraries_and_each_has_an_upper_bound():
    bounded = ("dvc", "mlflow", "snakemake")
    allowed = {PACKAGE / "pipeline" / name for name in ("internals.py", "dag.py")}
    for file in set(PACKAGE.rglob("*.py")) - allowed:
        text = file.read_text(encoding="utf-8")
        for module in re.findall(r"^ *(?:from|import) ([\w.]+)", text, re.MULTILINE):
            assert module in PUBLIC or module.split(".")[0] not in (*bounded, "papermill"), file
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    specifiers = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert all("<" in str(specifiers[name]) for name in bounded)


def test_snakemakes_invocation_and_log_events(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    options = ["--cores", "1", "--force-use-threads", "--scheduler", "greedy", "--config", "k1=1"]
    first, *complaint, last = snakemake(tmp_path, *options, ok=False).stdout.splitlines()
    assert first == "[1/1] Trying"
    assert "my own rule broke" in "".join(complaint) and "Exiting" not in "".join(complaint)
    failures = {"mine": "`mine` failed."}
    assert json.loads(last) == [True, False, False, ["k1"], True, True, False, failures]


def test_mlflows_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    def connect(name):
        return create_engine(f"sqlite:///{tmp_path / name}", poolclass=NullPool).begin()

    older_database(f"sqlite:///{tmp_path / 'older'}")
    client = MlflowClient(f"sqlite:///{tmp_path / 'current'}")
    for name in ("none", "older", "current"):
        with connect(name) as database:
            assert internals.mlflow_schema(database) == name

    experiment = client.create_experiment("e", "file:///old")
    run = client.create_run(experiment, tags={"mlflow.source.name": "whymake"}).info
    with connect("current") as database:
        assert internals.mlflow_sources(database) == {"whymake"}
        assert internals.mlflow_artifact_uris(database, "%old%") == {run.run_id: run.artifact_uri}
        internals.mlflow_relocate(database, "file:///old", "file:///new")
    assert client.get_run(run.run_id).info.artifact_uri == f"file:///new/{run.run_id}/artifacts"
    assert client.get_experiment(experiment).artifact_location == "file:///new"


def test_dvcs_repository(tmp_path):
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    git(tmp_path, "init")
    git(tmp_path, "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "A")
    internals.dvc_init(tmp_path, subdir=False)
    config = (tmp_path / ".dvc" / "config").read_text().lower()
    assert "analytics = false" in config and "check_update = false" in config
    (tmp_path / "t.csv").write_text("x\n1\n")
    internals.dvc_add(tmp_path / "t.csv")
    assert (tmp_path / "t.csv.dvc").exists()
    with pytest.raises(DvcException) as raised:
        DVCFileSystem(str(tmp_path), rev="absent").find("/")
    assert internals.dvc_unknown_revision(raised.value)
