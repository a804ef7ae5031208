"""Results that lack what a later release stores get it as they are loaded."""

import json

import pandas as pd
import pytest

import whymake
from tests.report import made
from whymake.commands.diff.comparison import compare
from whymake.report.headline import headline
from whymake.report.notebook import Report
from whymake.spec.contrasts import PER_UNIT, Contrast
from whymake.spec.folder import save


def stored_by_label(folder, contrast):
    """A run whose answer gives its contrast as a label alone, as 0.2.0 wrote it."""
    if contrast.dose:
        tables = {"data_summary": pd.DataFrame({"role": ["outcome", "treatment"]})}
    else:
        tables = {"attrition": pd.DataFrame({"arm": ["other", *contrast.names]})}
    save(made.run(made.answer(contrast=contrast), **tables), folder)
    summary = json.loads((folder / "summary.json").read_bytes())
    del summary["answers"][0]["control"], summary["answers"][0]["treated"]
    (folder / "summary.json").write_text(json.dumps(summary))
    return whymake.load(folder)


@pytest.mark.parametrize(
    "contrast",
    [
        Contrast("0", "1"),
        Contrast(0.0, 1.0),
        Contrast(-0.5, 1e22),
        PER_UNIT,
        Contrast("a vs b", "c"),
        Contrast("a", "b vs c"),
        Contrast("per unit", "1 vs 0"),
    ],
    ids=repr,
)
def test_a_contrast_is_recovered_from_its_label(contrast, tmp_path):
    assert stored_by_label(tmp_path, contrast).answers[0].compared == contrast


def test_an_arm_may_be_named_like_a_contrast(tmp_path):
    run = stored_by_label(tmp_path, Contrast("a vs b", "c"))
    assert "to `c` rather than `a vs b`" in headline(run.answers[0], run.settings)


def test_tables_and_columns_that_are_no_longer_made_are_kept(tmp_path):
    for name in ("old", "new"):
        save(made.run(made.answer(), drift=pd.DataFrame({"bias": [1.0]})), tmp_path / name)
    tables = tmp_path / "old" / "tables"
    pd.DataFrame({"gone": ["a", "b"]}).to_parquet(tables / "retired.parquet")
    pd.DataFrame({"bias": [1.0], "gone": "a"}).to_parquet(tables / "drift.parquet")
    old, new = whymake.load(tmp_path / "old"), whymake.load(tmp_path / "new")
    narrowed = Report(old).view.findings.where(outcome="sales", gone="a")
    assert narrowed["retired"]["gone"].item() == narrowed["drift"]["gone"].item() == "a"
    gaps = compare(old, new).tables
    assert (gaps["retired"], gaps["drift"]) == ("only in the first", "only one has `gone`")


@pytest.mark.parametrize(
    ("name", "stored", "column", "filled"),
    [
        ("cutoff_bins", {"side": ["control", "treated"], "uptake": [0, 1]}, "fuzzy", [False] * 2),
        ("cutoff_bins", {"side": ["control", "treated"], "uptake": [0, 0.7]}, "fuzzy", [True] * 2),
        ("cutoff_results", {"estimate": [1.0]}, "answer", [True]),
        ("models", {"measure": ["log loss", "mean squared error"]}, "binary", [True, False]),
        ("scenario_paths", {"path": ["t → m → y", ""]}, "start", ["t", ""]),
        ("subgroups", {"estimate": [1.0]}, "note", [""]),
    ],
)
def test_a_table_gets_the_columns_that_came_later(name, stored, column, filled, tmp_path):
    save(made.run(made.answer(), **{name: pd.DataFrame(stored)}), tmp_path)
    assert whymake.load(tmp_path).findings[name][column].tolist() == filled
