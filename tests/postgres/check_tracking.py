"""PostgreSQL as MLflow's store, which a team shares."""

import shutil

import pytest

from tests.pipeline.runs import make_run
from tests.pipeline.stores import older_database, runs
from whymake.pipeline.tracking import track
from whymake.pipeline.tracking.store import local

TABLES = "select table_name from information_schema.tables where table_schema = 'public' order by 1"


@pytest.fixture
def studies(tmp_path, database, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database)
    make_run(tmp_path / "one" / "results")
    return tmp_path / "one", shutil.copytree(tmp_path / "one", tmp_path / "two 100%")


def log(study, key="key"):
    return track(study, study / "results", key)


def homes(database):
    """For each analysis, the study's folder that really holds its files."""
    folders = [local(parent.info.artifact_uri) for parent in runs(database)[0]]
    assert all((folder / "summary.json").exists() for folder in folders)
    return sorted(folder.parents[3] for folder in folders)


def test_each_study_keeps_its_own_files_and_logs_once(studies, database, sql):
    sql("create table customers (id int)")
    assert [log(study) for study in studies * 2] == [None] * 4
    assert homes(database) == list(studies)
    assert len(runs(database)[1]) == 4


def test_a_move_is_followed_and_a_copy_takes_nothing(studies, database):
    one, two = studies
    assert log(one) is log(two) is None
    moved = one.rename(one.with_name("moved"))
    assert log(moved) is None
    assert homes(database) == [moved, two]
    copy = shutil.copytree(two, two.with_name("copy"))
    assert log(copy, "other") is None
    assert homes(database) == [copy, moved, two]


def test_an_older_database_is_not_migrated(studies, database, sql):
    older_database(database)
    before = sql(TABLES), sql("select * from alembic_version")
    said = log(studies[0])
    assert "older MLflow" in said and database.partition("@")[0].rpartition(":")[2] not in said
    assert (sql(TABLES), sql("select * from alembic_version")) == before


def test_another_programs_tables_are_left_alone(studies, sql):
    sql("create table experiments (arm text)")
    assert "another program" in log(studies[0])
    assert sql(TABLES) == [("experiments",)]


def test_a_deleted_experiment_stays_deleted(studies, database, sql):
    assert log(studies[0]) is None
    (parent,), _, client = runs(database)
    client.delete_experiment(parent.info.experiment_id)
    assert "was deleted" in log(studies[1])
    assert sql("select lifecycle_stage from runs") == [("deleted",)] * 3


def test_a_role_that_may_not_delete_or_create_tables_can_log(studies, database, sql, monkeypatch):
    assert log(studies[0]) is None
    server, _, name = database.rpartition("/")
    sql(f"create role {name} login password 'hunter2'")
    sql(f"grant select, insert, update on all tables in schema public to {name}")
    uri = f"postgresql://{name}:hunter2@{server.rpartition('@')[2]}/{name}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert log(studies[1]) is None
    assert homes(database) == list(studies)
