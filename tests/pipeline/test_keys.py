import json
import os
import re
import shutil
import tomllib
from functools import partial

import pytest

from tests.pipeline.support import edit, make_study, table
from tests.support import ROOT
from whymake.pipeline import keys
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout

ESTIMATORS = {"naive": {}, "regression": {}, "ipw": {}}


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study", estimators=ESTIMATORS)


def job_keys(study):
    return {name: job.key for name, job in Blueprint.of(Layout(study)).jobs.items()}


def touched(study, change):
    """The analysis steps that a change gives a new key. The report must be among the jobs."""
    before = job_keys(study)
    change()
    after = job_keys(study)
    assert after["report"] != before["report"]
    steps = Blueprint.of(Layout(study)).manifest["steps"]
    return {name for name in steps if after[name] != before.get(name)}


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"question": {"threshold": 3}}, {"conclude"}),
        ({"primary": "ipw"}, {"validate", "check_primary", "conclude"}),
        (
            {"estimators": {"ipw": {"propensity": "logistic"}}},
            {"validate", "estimate-ipw", "check-ipw", "check_primary", "conclude"},
        ),
        (
            {"estimators": {"aipw": {}}},
            {"validate", "estimate-aipw", "check-aipw", "check_primary", "conclude"},
        ),
        (
            {"learners": {"folds": 3}},
            {"share", "diagnose", "estimate-ipw", "check-ipw", "check_primary", "conclude"},
        ),
    ],
)
def test_a_setting_touches_only_the_steps_that_depend_on_it(study, settings, steps):
    assert touched(study, lambda: edit(study, **settings)) == steps


@pytest.mark.parametrize("settings", [{"seed": 1}, {"confounders": []}, {"data": {"where": "x>0"}}])
def test_what_decides_the_rows_touches_every_step(study, settings):
    every = Blueprint.of(Layout(study)).manifest["steps"].keys()
    assert touched(study, lambda: edit(study, **settings)) == every


@pytest.mark.parametrize("replaced", [False, True], ids=["same inode and time", "older file"])
def test_data_are_known_by_their_bytes(study, replaced):
    path = study / "data.csv"
    old, text = path.stat(), path.read_text()

    def change():
        if replaced:
            path.unlink()
        path.write_text(text.replace(",1,", ",0,", 1))
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns - replaced * 10**12))

    assert "prepare" in touched(study, change)
    assert path.stat().st_size == old.st_size


def test_an_edge_in_a_graph_file_counts(study):
    edit(study, confounders=None, graph="graph.txt")
    (study / "graph.txt").write_text("x -> y\nt -> y\n")
    assert "prepare" in touched(
        study, lambda: (study / "graph.txt").write_text("x -> y\nt -> y\nx -> t\n")
    )


def test_keys_ignore_the_folder_the_layout_of_params_and_file_times(study, tmp_path):
    other = make_study(tmp_path / "else where", table(), estimators=["ipw", "regression", "naive"])
    with (other / "params.yaml").open("a") as file:
        file.write("# A comment.\nseed: 0\n")
    assert job_keys(other) == job_keys(study)


@pytest.mark.parametrize(
    ("file", "refits"), [("estimators/naive.py", True), ("report/wording.py", False)]
)
def test_code_counts_whatever_its_age(study, tmp_path, monkeypatch, file, refits):
    package = shutil.copytree(keys.PACKAGE, tmp_path / "whymake")
    monkeypatch.setattr(keys, "PACKAGE", package)

    def change():
        (package / file).write_text("# Edited.\n")
        os.utime(package / file, (0, 0))

    assert bool(touched(study, change)) == refits


def test_an_upgrade_touches_every_step(study, monkeypatch):
    upgraded = keys.versions() | {"scipy": "99"}
    steps = touched(study, lambda: monkeypatch.setattr(keys, "versions", lambda: upgraded))
    assert "prepare" in steps


def test_a_learner_of_the_users_own_is_known_by_its_code(study, monkeypatch):
    monkeypatch.syspath_prepend(study)
    (study / "homemade.py").write_text("class Model: ...\n")
    edit(study, estimators={"ipw": {"propensity": {"learner": "homemade.Model"}}})
    steps = touched(study, lambda: (study / "homemade.py").write_text("class Model: pass\n"))
    assert steps == {"validate", "estimate-ipw", "check-ipw", "check_primary", "conclude"}


def test_an_estimator_of_the_users_own_is_known_by_all_that_it_imports(study, monkeypatch):
    monkeypatch.syspath_prepend(study)
    (study / "scripts").mkdir()
    (study / "scripts/fit.py").write_text("raise SystemExit\nfrom . import shared\n")
    (study / "scripts/shared.py").write_text("def f():\n    import far_away\n")
    for name in ("far_away.py", "scripts/unused.py"):
        (study / name).touch()
    edit(study, estimators={"mine": {"function": "scripts.fit.estimate"}})
    steps = touched(study, lambda: (study / "far_away.py").write_text("A = 1"))
    assert steps == {"validate", "estimate-mine", "check-mine", "conclude"}
    before = job_keys(study)
    (study / "scripts/unused.py").write_text("A = 1")
    assert job_keys(study) == before


def test_the_data_files_that_the_users_code_reads_count_and_those_it_writes_do_not(
    study, monkeypatch
):
    monkeypatch.syspath_prepend(study)
    (study / "reader.py").write_text(
        "read_csv(Path('more') / 'a.csv'); load('results/b.json')\n"
        "x.to_csv('c.csv'); open('d.txt', 'a')\n"
    )
    read, others = ("more/a.csv", "e.json"), ("results/b.json", "c.csv", "d.txt")
    for name in (*read, *others):
        (study / name).parent.mkdir(exist_ok=True)
        (study / name).touch()
    edit(study, estimators={"mine": {"function": "reader.f", "params": {"prior": "e.json"}}})
    for name in read:
        steps = touched(study, partial((study / name).write_text, "1"))
        assert steps == {"validate", "estimate-mine", "check-mine", "conclude"}
    before = job_keys(study)
    for name in others:
        (study / name).write_text("1")
    assert job_keys(study) == before


def test_a_notebook_touches_only_itself_and_the_report(study):
    def write(source, **saved):
        cell = {"cell_type": "code", "source": source, **saved}
        (study / "mine.ipynb").write_text(json.dumps({"cells": [cell]}))

    def changed(change):
        before = job_keys(study)
        change()
        return {name for name, key in job_keys(study).items() if key != before[name]}

    edit(study, report={"notebooks": "mine.ipynb"})
    write("1")
    (study / "my_plots.py").touch()
    both, source = (
        {"notebook-own-mine", "report"},
        "%matplotlib inline\nimport my_plots\nread('x.csv')",
    )
    assert changed(lambda: write(source)) == both
    assert changed(lambda: (study / "my_plots.py").write_text("A = 1")) == both
    assert changed(lambda: (study / "x.csv").write_text("1")) == both
    assert not changed(lambda: write(source, execution_count=7, outputs=[{"text": "saved"}]))


def test_every_dependency_is_in_the_keys_unless_it_cannot_change_a_result():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = {re.match(r"[\w.-]+", line)[0] for line in project["dependencies"]}
    plumbing = ("dvc", "filelock", "fsspec", "ipykernel", "mlflow", "requests", "rich", "ruamel")
    plumbing += ("joblib", "snakemake", "sqlalchemy", "threadpoolctl", "typer")
    plumbing += ("alembic", "ipython", "jupyter-client", "pydantic-core", "sqlparse")
    assert not {name for name in names - set(keys.LIBRARIES) if not name.startswith(plumbing)}
