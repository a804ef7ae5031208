import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import whymake
from whymake.spec.checks import OVERLAP
from whymake.spec.findings import Findings
from whymake.spec.folder import Run, save
from whymake.spec.load import validate

SETTINGS = validate(
    {"data": {"source": "x"}, "question": {"treatment": "t", "outcome": "y"}, "confounders": []}
)


def saved(folder, label, value=1.0):
    findings = Findings.of(
        OVERLAP.result("pass", label, value), roles=pd.DataFrame({"variable": [label]})
    )
    save(Run([], findings.tag(outcome=label, contrast="", estimator=""), SETTINGS, {}), folder)


@given(st.text("'=+-@\t\n\",NAa1é ", min_size=1), st.floats(allow_nan=False))
@example("NA", 0.1 + 0.2)
@example("'=1", 0.0)
def test_text_and_numbers_come_back_exactly(label, value):
    with TemporaryDirectory() as folder:
        saved(Path(folder), label, value)
        run = whymake.load(folder)
    assert run.checks.loc[0, ["outcome", "message", "value"]].tolist() == [label, label, value]
    assert run.findings["roles"]["variable"].item() == label
    assert run.settings == SETTINGS


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    saved(tmp_path, "=1+1", -1.0)
    assert (tmp_path / "checks.csv").read_text().splitlines()[
        1
    ] == "'=1+1,,,overlap,-1.0,,pass,'=1+1"


def test_a_newer_format_is_refused(tmp_path):
    saved(tmp_path, "y")
    (tmp_path / "summary.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(whymake.StudyError, match="newer whymake"):
        whymake.load(tmp_path)
