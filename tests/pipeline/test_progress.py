import logging
import time
from types import SimpleNamespace

import numpy as np
import pytest
from snakemake_interface_logger_plugins.common import LogEvent

from whymake.pipeline import packing
from whymake.pipeline.progress import Progress
from whymake.spec import progress
from whymake.stats.threads import spread


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(progress, "pause", lambda elapsed: 0.01)


def until_said(capsys, text):
    said, end = "", time.monotonic() + 20
    while text not in said and time.monotonic() < end:
        time.sleep(0.01)
        said += capsys.readouterr().err
    return text in said


@pytest.mark.parametrize("cores", [1, 2])
def test_long_work_says_how_far_it_is(hasty, capsys, cores):
    def fit(job):
        return job != 1 or until_said(capsys, " s: outcome 1 of 30, fit 2 of 3\n")

    with progress.reported(), progress.doing("outcome 1 of 30"):
        assert all(spread(fit, range(3), cores))


def test_short_work_and_silenced_work_say_nothing(capsys, monkeypatch, caplog):
    with progress.reported():
        pass
    monkeypatch.setattr(progress, "pause", lambda elapsed: 0.001)
    with caplog.at_level(logging.WARNING, "whymake.progress"), progress.reported():
        time.sleep(0.05)
    assert capsys.readouterr().err == ""


def test_the_console_repeats_what_a_long_jobs_log_says_until_it_ends(hasty, capsys, tmp_path):
    (log := tmp_path / "job.log").write_text(f"{progress.PREFIX}5 s: fit 2 of 3\n")
    handler = Progress(print)
    handler._console = SimpleNamespace(filter=lambda record: True)
    job = {"jobid": 1, "rule_name": "share", "rule_msg": "Fitting", "log": [str(log)]}
    handler.emit(logging.makeLogRecord({"event": LogEvent.JOB_INFO, **job}))
    assert until_said(capsys, " s, fit 2 of 3)\n")
    handler.emit(logging.makeLogRecord({"event": LogEvent.JOB_FINISHED, "job_id": 1}))
    assert not handler._watches


def test_a_stored_result_keeps_equal_arrays_once_and_cannot_be_altered(tmp_path):
    column = np.arange(100_001.0)
    result = [column, column.copy(), column[::-1], np.arange(100_001, dtype=np.int8), "text"]
    packing.save(result, tmp_path)
    assert (tmp_path / "arrays.bin").stat().st_size < 1.2 * column.nbytes
    packing.load(tmp_path)[0][:] = 0
    for found, expected in zip(packing.load(tmp_path), result, strict=True):
        assert np.array_equal(found, expected)
