"""Studies that 0.2.0 ran, one of each design, open, compare and rerun, and keep their MLflow runs.

Each is the whole folder, less `.whymake/` and `.snakemake/`. To keep the archive small, the images
were emptied, in the report and notebooks too. MLflow's paths were set to `/studies/NAME`.
"""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import whymake
from tests.pipeline.support import contents, snakemake, tracked
from whymake.analysis.api import analyse
from whymake.commands.diff import show
from whymake.commands.diff.comparison import compare
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.pipeline import metrics
from whymake.pipeline.layout import Layout
from whymake.pipeline.publish import publish
from whymake.pipeline.tracking import track
from whymake.report import markup
from whymake.report.heterogeneity import targeting
from whymake.report.notebook import BROKE, PUBLISH
from whymake.spec.assets import asset
from whymake.spec.folder import Run, save
from whymake.spec.inventory import INVENTORY, read_inventory
from whymake.spec.load import read_settings
from whymake.spec.tables import TABLES, TAGS

ESTIMATES = {
    "adjustment": 2.09,
    "discontinuity": 1.80,
    "dose": 2.05,
    "experiment": 2.13,
    "front-door": 1.68,
    "instrument": 2.24,
    "panel": 1.8,
    "scenarios": 2.07,
}
"""What 0.2.0 printed for each."""
LEFT_OUT = ("prediction.importance", "comparable.weights", "events.cohorts")
"""Workings that need `report.full`, and a claim that the unreliable panel may not make."""
MINE = {"figures/slide.png": b"mine", ".env": b"mine", "notes.txt": b"mine"}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("studies-0.2.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def study(studies, tmp_path, monkeypatch, name):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return shutil.copytree(studies / name, tmp_path / name)


def headline(run):
    """The first answer or scenario, and its interval."""
    if run.answers:
        return run.answers[0].estimate, run.answers[0].ci_low, run.answers[0].ci_high
    return tuple(run.scenarios.query("variable == 'y'").iloc[0][["change", "ci_low", "ci_high"]])


def reports(study):
    """The report of each analysis that MLflow holds."""
    query = "select artifact_uri from runs join tags using (run_uuid) where key = 'whymake.key'"
    with closing(sqlite3.connect(study / "mlflow.db")) as database:
        folders = [uri.removeprefix("file://") for (uri,) in database.execute(query)]
    return [Path(folder, "report.html").read_bytes() for folder in folders]


def assert_as_declared(findings):
    """Every declared column is made, and holds its type."""
    words = {str: "string", int: "integer", float: "floating", bool: "boolean"}
    for name, table in findings.tables.items():
        for column, kind in TABLES[name].columns.items():
            if column in table or column not in TAGS:
                found = pd.api.types.infer_dtype(table[column].dropna())
                assert found in (words[kind], "empty"), (name, column)


@pytest.mark.parametrize("name", ESTIMATES)
def test_a_study_opens_reruns_and_compares(study, name, tmp_path, capsys):
    old, before = whymake.load(study), contents(study / "results")
    assert {path.stem for path in study.glob("results/tables/*")} <= set(old.findings.tables)
    assert headline(old)[0] == pytest.approx(ESTIMATES[name], abs=0.005)

    settings = read_settings(study / "params.yaml")
    table = Table.open(fetch(settings.data, study, tmp_path / "sources"), settings.data)
    found = analyse(table, settings)
    assert_as_declared(found.findings)
    save(Run(found.answers, found.findings, settings, old.manifest), tmp_path / "new")
    metrics.write(whymake.load(tmp_path / "new"), tmp_path / "new")
    (tmp_path / "new" / "report.html").write_text("new")
    publish([tmp_path / "new"], Layout(study))
    assert metrics.mirror(study / "results", study) is None

    after = contents(study / "results")
    assert after.keys() == {INVENTORY, *contents(tmp_path / "new")}
    assert before.items() <= after.items() | contents(study / "results.yours-1").items()
    new = whymake.load(study)
    assert headline(old)[1] < headline(new)[0] < headline(old)[2]
    show(compare(old, new), ("old", "new"))
    assert capsys.readouterr().out

    assert track(study, study / "results", "new") is None
    assert sorted(reports(study)) == sorted([before["report.html"], b"new"])


@pytest.mark.parametrize("name", ESTIMATES)
def test_its_executed_notebooks_still_show_every_section(studies, name, monkeypatch):
    """The manual has users copy them, so the names that they import are public."""
    monkeypatch.chdir(studies / name / "results" / "notebooks")
    monkeypatch.setattr(markup, "picture", lambda figure: "<svg/>")  # Most of the time, otherwise.
    for path in Path().glob("*.ipynb"):
        scope = {}
        for cell in json.loads(path.read_bytes())["cells"]:
            if cell["cell_type"] == "code":
                shown = []
                token = PUBLISH.set(shown.append)
                exec("".join(cell["source"]), scope)
                PUBLISH.reset(token)
                assert BROKE not in str(shown)
                if cell["outputs"] and not shown:
                    assert any(name in "".join(cell["source"]) for name in LEFT_OUT)


def test_its_targeting_is_still_read_and_its_sections_keep_their_names(studies, tmp_path):
    """None of the stored studies has targeting, so one is given that release's tables."""
    folder = shutil.copytree(studies / "adjustment" / "results", tmp_path / "results")
    table = pd.DataFrame({"policy": ["rule"], "over_none": [1.5]})
    for name in (names := ("policies", "rule", "variants")):
        table.to_parquet(folder / "tables" / f"{name}.parquet")
    run = whymake.load(folder)
    assert all(run.findings[name].equals(table) for name in names)
    assert BROKE not in run._repr_html_()
    assert callable(targeting.section) and callable(targeting.variants)


@pytest.mark.parametrize("name", ["dose"])
def test_a_whole_run_keeps_the_users_files(study):
    for name, content in MINE.items():
        (study / "results" / name).write_bytes(content)
    options = ["--snakefile", asset("workflow/study.smk")]
    options += ["--workflow-profile", asset("profiles/default")]
    assert "moved to results.yours-1/" in snakemake(study, *options).stdout
    after = contents(study / "results")
    assert after.keys() == {INVENTORY, *MINE, *read_inventory(study / "results")}
    assert MINE.items() <= after.items()
    assert tracked(study) == len(reports(study)) == 2
    assert not list(study.glob("mlruns/**/slide.png"))


@pytest.mark.parametrize("name", ESTIMATES)
def test_it_displays_its_opening_screen(studies, name):
    run = whymake.load(studies / name)
    opening = "Unreliable" if name == "panel" else "95% interval"
    assert opening in " ".join(repr(run).splitlines()[:2])
    assert opening in (html := run._repr_html_())
    assert BROKE not in html
