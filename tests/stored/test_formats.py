"""What an earlier release stored still opens. Each archive is its `results/` of the discount study.

Never refresh an archive. Add one when the format changes.
"""

from pathlib import Path
from zipfile import ZipFile

import pytest

import whymake
from tests.report.support import report_html, text_of
from whymake.commands.diff.comparison import compare
from whymake.spec.results import FORMAT

ARCHIVES = [Path(__file__).with_name(f"format-{n}.zip") for n in range(1, FORMAT + 1)]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_stored_results_open_whole_and_can_be_shown_and_compared(archive, tmp_path):
    with ZipFile(archive) as stored:
        stored.extractall(tmp_path)
    run = whymake.load(tmp_path)
    tables = {path.stem for path in (tmp_path / "results" / "tables").iterdir()}
    assert tables <= set(run.findings.tables)
    assert (run.answers[0].verdict, run.settings.seed) == ("above", 975)
    assert f"{run.answers[0].estimate:.2f}" in text_of(report_html(run))
    assert compare(run, whymake.load(tmp_path)).same
