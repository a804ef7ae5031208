"""Whole reports, from real studies through the notebooks."""

import json
import re
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest

from tests.report.support import report_html, run_of, text_of
from whymake.report import notebooks, render
from whymake.spec.assets import asset
from whymake.spec.folder import save

TREATMENT, OUTCOME, CONFOUNDER, COLLIDER = "<script>", r"$\net{$ (€)", "_visits", "**loyal**"
GRAPH = f"""
"{CONFOUNDER}" -> "{TREATMENT}" -> "{OUTCOME}" <- "{CONFOUNDER}"
"{TREATMENT}" -> "{COLLIDER}" <- "{OUTCOME}"
"""
TEMPLATES = sorted(asset("notebooks").glob("*.ipynb"))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    t = rng.binomial(1, 1 / (1 + np.exp(-x / 2)))
    y = 2 * t + x + rng.normal(size=400)
    return pd.DataFrame({TREATMENT: t, OUTCOME: y, CONFOUNDER: x, COLLIDER: t + y + x[::-1]})


@pytest.fixture(scope="module")
def run(frame):
    return run_of(
        frame,
        seed=4321,
        report={"full": True},
        question={"treatment": TREATMENT, "outcome": OUTCOME, "threshold": 1},
        graph=GRAPH.replace("\\", "\\\\"),
        estimators={
            **{name: {} for name in ("naive", "regression", "ipw", "boosting", "aipw")},
            "bayes": {"draws": 300, "tune": 300, "chains": 2},
        },
    )


@pytest.fixture(scope="module")
def html(run):
    return report_html(run)


def test_the_page_needs_no_network_and_runs_nothing(html):
    assert "<script" not in html
    assert not re.findall(r'(?:src|href)="(?!data:image/|#)|url\(|@import', html)
    assert html.count("<details") == html.count("</details>")
    assert len(html) < 1_500_000


def test_the_answer_comes_first_with_names_as_typed(run, html):
    text = text_of(html[html.index("<main>") :].replace("<main>", "<body>"))
    action = f"The answer If higher is better for {OUTCOME}: go ahead with {TREATMENT}"
    effect = f"{TREATMENT} raises {OUTCOME} by an estimated {run.answers[0].estimate:.2f}"
    assert text.startswith(action) and effect in text.partition("What it is worth.")[0]


def test_each_method_and_the_bad_control_are_explained(html):
    text = text_of(html)
    assert f"{COLLIDER} is a collider" in text
    for words in ("Coefficient", "R-hat", "exceeds the threshold", "Partial dependence", "AUC"):
        assert words in text
    assert "Seed: 4321" in text


def test_executed_notebooks_are_valid_repeatable_and_hold_no_path(run, tmp_path):
    save(run, tmp_path)
    for out in ("first", "second"):
        render.execute("answer", tmp_path, tmp_path / out)
    first, second = (tmp_path / out / "notebooks" / "answer.ipynb" for out in ("first", "second"))
    nbformat.validate(json.loads(first.read_bytes()))
    assert first.read_bytes() == second.read_bytes()
    for path in (tmp_path, asset("notebooks")):
        assert str(path) not in first.read_text("utf-8")
    assert (tmp_path / "first/figures/answer-estimates.svg").read_bytes().startswith(b"<svg")


def test_an_executed_notebook_shows_the_same_again_in_ipython(run, tmp_path):
    save(run, tmp_path)
    render.execute("answer", tmp_path, tmp_path)
    code = """
import json, nbformat
from IPython import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance(ipython_dir=".")
with capture_output() as shown:
    for cell in nbformat.read("answer.ipynb", 4).cells:
        if cell.cell_type == "code":
            shell.run_cell(cell.source).raise_error()
print(json.dumps([output.data for output in shown.outputs]))
"""
    again = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "notebooks")
    stored = nbformat.read(tmp_path / "notebooks" / "answer.ipynb", 4)
    assert json.loads(again) == [output.data for output in stored.cells[-1].outputs]


def test_prose_with_nothing_under_it_is_left_out(frame):
    question = {"treatment": TREATMENT, "outcome": OUTCOME}
    run = run_of(frame, question=question, confounders=[CONFOUNDER], estimators=["regression"])
    assert "everything" not in text_of(report_html(run, "methods"))
    assert notebooks(run.settings)[0] == "answer"


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_templates_hold_parameters_and_calls_but_no_output(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert cells[0].metadata.tags == ["parameters"]
    assert not any(cell.outputs for cell in cells)
    assert all(cell.source.startswith(("report.show(", "report.detail(")) for cell in cells[2:])
