import sys

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

import whymake
from tests.pipeline.support import table

MODULE = """
from saved_helper import slope

def estimate(data, treatment, outcome, covariates):
    return slope(data[[treatment, *covariates]].assign(one=1), data[outcome]), 0.2
"""
HELPER = "import numpy\nslope = lambda x, y: numpy.linalg.lstsq(x, y)[0][0]"


def test_a_saved_study_has_its_code_and_opens_without_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "saved_module.py").write_text(MODULE)
    (tmp_path / "saved_helper.py").write_text(HELPER)
    cell = new_code_cell("import os\nprint('Has rows:', os.path.exists(rows))")
    nbformat.write(new_notebook(cells=[cell]), tmp_path / "mine.ipynb")
    run = whymake.run(
        table(),
        question={"treatment": "t", "outcome": "y"},
        confounders=["x"],
        estimators={"mine": __import__("saved_module").estimate},
        learners={"repeats": 1},
        checks={"repetitions": 0, "self_test": False},
        report={"notebooks": "mine.ipynb"},
    )
    run.save(study := tmp_path / "study")
    for name in ("saved_module.py", "saved_helper.py", "mine.ipynb"):
        assert (study / name).read_bytes() == (tmp_path / name).read_bytes()
        assert f"- {name}" in (study / "dvc.yaml").read_text()
    assert "function: saved_module.estimate" in (study / "params.yaml").read_text()
    report = (study / "results/report.html").read_text("utf-8")
    assert "Has rows: True" in report and "could not be drawn" not in report
    del sys.modules["saved_module"], sys.modules["saved_helper"]
    assert "mine" in whymake.load(study)._repr_html_()
    assert "saved_module" not in sys.modules
