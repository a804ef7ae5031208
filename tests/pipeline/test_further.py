import json
import shutil
from pathlib import Path

import pytest

import whymake
from tests.pipeline.stores import runs
from tests.pipeline.support import edit, fitted, make_study, snakemake, table
from whymake.commands.check import check
from whymake.commands.diff import diff
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.request import Request


@pytest.mark.slow
def test_analyses_are_jobs_and_runs_and_one_that_is_killed_fails_alone(
    rerunnable, finished, capsys
):
    study = rerunnable
    shutil.copy(Path(__file__).with_name("moody.py"), study)
    (study / "die-once").touch()
    killed = {"estimators": {"ipw": {"propensity": "moody.Moody"}}}
    edit(study, analyses={"high/{bar}": {"question": {"threshold": 9}}, "killed": killed})
    done = snakemake(study)
    names = ("high/{bar}", "killed")
    assert fitted(done) == [f"Further analysis: {name}" for name in names]
    assert "2 further answers: 1 below the threshold and 1 could not be run." in done.stdout

    run = whymake.load(study)
    assert run.answers == whymake.load(finished).answers
    assert "for want of memory" in run.analyses["note"][1]
    assert "analysis-killed" in Blueprint.of(Layout(study)).pending(["tables"])
    assert "could not be drawn" not in (study / "results" / "report.html").read_text()
    metrics = json.loads((study / "metrics.json").read_text())
    assert metrics["analyses.high/{bar}.estimate"] == metrics["estimate"]
    assert metrics["analyses.killed.verdict"] == "unreliable"
    logged = {each.info.run_name: each.data for each in runs(f"sqlite:///{study}/mlflow.db")[1]}
    assert logged["high/{bar}"].metrics["estimate"] == metrics["estimate"]
    assert logged["high/{bar}"].params["question.threshold"] == "9.0"
    assert logged["killed"].tags["status"] == "failed"
    (*_, parent), children, _ = runs(f"sqlite:///{study}/mlflow.db")
    took = {r.info.run_name: r.info.end_time - r.info.start_time for r in (parent, *children)}
    assert took[parent.info.run_name] > took["high/{bar}"] > 0
    diff(study, str(finished), str(study))
    assert "analyses.high/{bar}.question.threshold" in capsys.readouterr().out


@pytest.fixture
def segmented(tmp_path):
    frame = table(n=300).assign(g=lambda f: (f.index % 10).where(f.index > 0, 99))
    return make_study(tmp_path, frame, for_each="g", analyses={"b": {"seed": 1}})


def test_one_more_analysis_changes_no_key_but_the_last(segmented):
    before = Blueprint.of(Layout(segmented)).manifest["steps"]
    edit(segmented, analyses=None)
    edit(segmented, analyses={"a": {"seed": 1, "primary": "naive"}, "b": {"seed": 1}})
    after = Blueprint.of(Layout(segmented)).manifest["steps"]
    assert {f"analysis-{level}" for level in range(10)} < before.keys()
    assert [name for name in before if after.get(name, before[name]) != before[name]] == [
        "analyses"
    ]
    assert after["analysis-a.share"] == before["analysis-b.share"]


def test_check_shows_each_analysis_and_which_cannot_run(segmented, capsys):
    assert check(segmented)
    said = capsys.readouterr().out
    assert "y: 1 vs 0, ate, by regression on 29 rows" in said
    assert "It will give no answer for `99`." in said


def test_the_fetch_waits_for_rules_that_make_an_analysis_its_files(segmented):
    edit(segmented, analyses={"b": {"data": {"source": "b.csv"}, "graph": "b.dot"}})
    request = Request.of(Layout(segmented), lambda path: [path.name] * (path.stem == "b"))
    assert sorted(request.made) == ["b.csv", "b.dot"]
