import hashlib
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.pipeline.runs import make_run
from tests.pipeline.support import edit, environment, make_study, table
from tests.support import ROOT
from whymake.cli import app
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout

GRAPH = """
x -> t -> y
x -> y
t -> "[/b], c" <- y
"""


def whymake(*arguments, code=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def study(tmp_path, monkeypatch):
    frame = table().assign(**{"[/b], c": table(seed=1)["x"]})
    data = {"source": "data.csv", "where": "x > -1"}
    make_study(tmp_path, frame, confounders=None, graph=GRAPH, data=data)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "whymake", "--help"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ("init", "check", "run", "verify", "diff", "clean"))
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not loaded & {"numpy", "pydantic", "snakemake", "dvc", "mlflow"}


def test_check_shows_the_set_the_roles_and_the_rows(study):
    lines = [" ".join(line.split()) for line in whymake("check").splitlines()]
    assert "Adjustment set x" in lines
    assert "Estimators naive, regression (primary)" in lines
    assert any(line.startswith("[/b], c collider out") for line in lines)
    assert any(f" {(table()['x'] > -1).sum()} " in f"{line} " for line in lines)
    assert not (study / "results").exists()


@pytest.mark.parametrize(
    ("names", "code", "words"),
    [
        ("x", 0, "x is valid"),
        ("", 1, "t ← x → y is open"),
        ('x, "[/b], c"', 1, "`[/b], c` is affected by the treatment"),
        ("X", 1, "Did you mean `x`"),
    ],
)
def test_check_judges_a_set(study, names, code, words):
    assert words in whymake("check", "--adjust", names, code=code)


@pytest.mark.parametrize("command", [["check"], ["run"], ["verify"], ["ui"], ["diff", "a", "b"]])
def test_outside_a_study_there_is_a_short_message(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert 1 <= len(whymake(*command, code=1).splitlines()) <= 2


@pytest.mark.parametrize("folder", [[], ["new"]])
def test_init_asks_for_commas_between_confounders(study, folder):
    table().assign(z=table(seed=1)["x"]).to_csv("data.csv", index=False)
    question = ["--data", "data.csv", "--treatment", "t", "--outcome", "y"]
    assert "commas" in whymake("init", *folder, *question, "--confounders", "z", "x", code=1)
    assert not (study / "x").exists() and not (study / "new").exists()


def test_diff_of_two_folders(tmp_path):
    make_run(tmp_path / "a")
    make_run(tmp_path / "b" / "results", confounders=[])
    shown = whymake("diff", str(tmp_path / "a"), str(tmp_path / "b"))
    assert "confounders" in shown and "Likely cause: a change in the settings" in shown
    assert "identical" in whymake("diff", str(tmp_path / "a"), str(tmp_path / "a"))
    (tmp_path / "a" / "manifest.json").write_text("<<<<<<< HEAD")
    assert "cannot be read" in whymake("diff", str(tmp_path / "a"), str(tmp_path / "b"), code=1)


def test_clean_keeps_mlflows_runs(study):
    whymake("check")
    (study / "mlruns").mkdir()
    (study / "mlflow.db").touch()
    assert "Freed" in whymake("clean", "--all")
    assert not list((study / ".whymake").rglob("*.csv"))
    assert (study / "mlruns").exists() and (study / "mlflow.db").exists()


def test_scores_are_written_anywhere_but_over_what_matters(tmp_path, monkeypatch):
    monkeypatch.chdir(make_study(tmp_path))
    frame = pd.read_csv("data.csv", float_precision="round_trip")
    sha256 = hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()
    run = make_run(tmp_path / "results", frame, {"data": {"sha256": sha256}}, heterogeneity={})
    (tmp_path / "new.csv").write_bytes((tmp_path / "data.csv").read_bytes())
    for out in ("new.csv", "data.csv", "results/scores.csv", "scores.xlsx"):
        assert "--out" in whymake("score", "new.csv", "--out", out, code=1)
    assert "Note: There is no evidence" in whymake("score", "new.csv")
    assert list(pd.read_csv("scores.csv")["row"]) == list(run.effects["row"])

    frame.head(5).to_csv("new.csv", index=False)
    whymake("clean", "--all")
    whymake("score", "new.csv")
    scores = pd.read_csv("scores.csv")
    assert len(scores) == 5
    for name, mine in {"scores.csv": scores.iloc[::-1], "other.csv": frame}.items():
        mine.to_csv(name, index=False)
        assert "may hold your work" in whymake("score", "new.csv", "--out", name, code=1)
        assert (tmp_path / name).read_text() == mine.to_csv(index=False)


def test_check_and_clean_find_a_learner_in_the_studys_folder(study, monkeypatch):
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder not in ("", ".")])
    shutil.copy(ROOT / "tests" / "pipeline" / "moody.py", study / "own_learner.py")
    edit(study, estimators={"ipw": {"propensity": {"learner": "own_learner.Moody"}}})
    with monkeypatch.context() as as_in_a_run:
        as_in_a_run.syspath_prepend(study)
        entry = Blueprint.of(Layout(study)).entry("estimate-ipw").folder
    entry.mkdir(parents=True)
    whymake("clean")
    assert entry.exists()
    assert "ready to run" in whymake("check")


def test_check_stops_at_a_scenario_that_cannot_be_answered(study):
    edit(study, question=None, estimators=None, scenarios={"more": {"x": {"add": 1}}})
    assert "more" in whymake("check")
    edit(study, scenarios={"more": {"absent": {"add": 1}}})
    assert "`absent`" in whymake("check", code=1)


def test_discover_takes_what_is_known(study):
    options = ["--columns", "x,t,y", "--order", "x", "--order", "t,y", "--forbid", "y -> t"]
    whymake("discover", *options, "--resamples", "2")
    draft = (study / "draft-graph.txt").read_text()
    assert "x -> y" in draft and "t -> y" in draft
