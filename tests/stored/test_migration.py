"""Results that lack what a later release stores get it as they are loaded."""

import json

import pandas as pd
import pytest

import whymake
from tests.report import made
from whymake.report.headline import headline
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
