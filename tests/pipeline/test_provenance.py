"""What counts as a change to a user's rule."""

import os
from pathlib import Path

import numpy as np
import pytest

from whymake.pipeline.provenance import Provenance, fingerprint


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_code_includes_the_constants_and_scripts_that_it_names_and_its_parameters():
    def of(params=(), **names):
        return fingerprint("python tidy.py {AGE} > made.py", names, ["b.R"], params, ["made.py"])

    first = of(AGE=18)
    Path("made.py").touch()
    assert first == of(AGE=18, OTHER=1) != of(AGE=21)
    assert of([object(), {"a", "b"}]) == of([object(), {"b", "a"}])
    assert of([np.arange(5000)]) != of([np.where(np.arange(5000) == 2500, 0, np.arange(5000))])
    for script in ("tidy.py", "b.R"):
        before = of(AGE=18)
        Path(script).write_text("1")
        assert of(AGE=18) != before


def test_an_input_that_is_edited_while_its_job_runs_counts_as_changed():
    records, source = Provenance(Path("records")), Path("in", "a")
    source.parent.mkdir()
    source.write_text("1")
    os.utime(source, (0, 0))
    started = records.observe("code", ["in"], ["out"])
    source.write_text("22")
    Path("out").write_text("1")
    records.remember(started)
    assert records.recall("out").inputs != records.observe("code", ["in"], ["out"]).inputs


def test_a_temporary_file_that_is_gone_counts_as_what_was_last_made():
    records = Provenance(Path("records"))

    def make(text):
        Path("middle").write_text(text)
        records.remember(records.observe("code", [], ["middle"]))
        seen = records.observe("next", ["middle"], [])
        Path("middle").unlink()
        assert records.observe("next", ["middle"], []) == seen
        return seen

    assert make("1") != make("22")
