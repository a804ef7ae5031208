"""Whole runs of Snakemake on a cheap study: what they do, say and refuse."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.pipeline.support import (
    COMMAND,
    contents,
    edit,
    environment,
    fitted,
    jobs,
    make_study,
    namespaces,
    running,
    snakemake,
    tracked,
    wait_until,
)
from tests.support import ROOT, row
from whymake.commands.clean import clean
from whymake.commands.verify import verify
from whymake.pipeline import work
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.spec.assets import asset
from whymake.spec.errors import StudyError
from whymake.spec.folder import load

MARKER = "results.STALE.txt"
MOODY = {"ipw": {"propensity": {"learner": "moody.Moody"}}}


def least_squares(study):
    frame = pd.read_csv(study / "data.csv")
    return np.linalg.lstsq(frame[["t", "x"]].assign(one=1), frame["y"])[0][0]


def answer(study):
    return load(study).answers[0]


def message(done):
    """What a run printed besides its progress."""
    return [line for line in done.stdout.splitlines() if not line.startswith(("[", "Using work"))]


def test_a_run_publishes_the_right_answer_and_no_path_of_this_machine(finished):
    assert answer(finished).estimate == pytest.approx(least_squares(finished), rel=1e-9)
    files = contents(finished / "results")
    assert {"report.html", "notebooks/answer.ipynb", "checks.csv", "metrics.json"} <= files.keys()
    assert not [name for name, content in files.items() if bytes(finished.parent) in content]
    assert (finished / "metrics.json").read_bytes() == files["metrics.json"]


def test_an_unchanged_rerun_does_no_work_and_loads_nothing_heavy(rerunnable):
    for path in rerunnable.rglob("*"):
        os.utime(path, (len(str(path)), len(str(path))))
    shutil.rmtree(rerunnable / ".snakemake")
    snakemake(rerunnable)  # MLflow learns that the folder has moved.
    done = snakemake(rerunnable, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert jobs(done) == ["Publishing results/"]
    imported = {line.rpartition("|")[2].strip() for line in done.stdout.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"scipy", "mlflow", "matplotlib", "whymake.spec.results"}
    assert f"{answer(rerunnable).estimate:.2f}" in done.stdout
    assert "Above the threshold" in done.stdout
    assert f"Report: {rerunnable / 'results' / 'report.html'}" in done.stdout
    assert tracked(rerunnable) == 1


def test_a_new_threshold_refits_nothing_and_shows_everywhere(rerunnable):
    edit(rerunnable, question={"threshold": 7.25})
    assert fitted(snakemake(rerunnable)) == []
    assert answer(rerunnable).verdict == "below"
    assert load(rerunnable).settings.question.threshold == 7.25
    assert "7.25" in (rerunnable / "results" / "report.html").read_text()
    assert tracked(rerunnable) == 2


def test_a_new_data_cell_shows_everywhere(rerunnable, finished):
    frame = pd.read_csv(rerunnable / "data.csv", float_precision="round_trip")
    frame.loc[0, "y"] += 50
    frame.to_csv(rerunnable / "data.csv", index=False)
    snakemake(rerunnable)
    new = answer(rerunnable).estimate
    assert new == pytest.approx(least_squares(rerunnable)) != answer(finished).estimate
    assert f"{new:.2f}" in (rerunnable / "results" / "report.html").read_text()
    assert tracked(rerunnable) == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"estimatorz": ["naive"]}, "estimatorz"),
        ({"data": {"source": "absent.csv"}}, "absent.csv"),
        ({"confounders": ["{X}"]}, "`{X}`"),
        ({"confounders": None, "graph": "t -> y -> x -> t"}, "loop"),
    ],
)
def test_a_bad_study_gets_a_few_lines_and_loses_nothing(rerunnable, finished, settings, cause):
    edit(rerunnable, **settings)
    done = snakemake(rerunnable, ok=False)
    *reasons, last = message(done)
    assert cause in " ".join(reasons) and len(reasons) <= 4
    assert not any(
        word in done.stdout for word in ("Traceback", "Error", "Exception", "Estimating")
    )
    assert last.startswith("results/ is from an earlier run")
    assert cause in (rerunnable / MARKER).read_text()
    assert contents(rerunnable / "results") == contents(finished / "results")


def test_settings_on_the_command_line_are_refused_and_not_ignored(rerunnable):
    assert "dvc exp run -S" in snakemake(rerunnable, "--config", "threshold=9", ok=False).stdout


def test_the_next_good_run_removes_the_marker_and_a_dry_run_does_not(rerunnable):
    (rerunnable / MARKER).touch()
    snakemake(rerunnable, "--dry-run")
    assert (rerunnable / MARKER).exists()
    snakemake(rerunnable)
    assert not (rerunnable / MARKER).exists()


def test_touch_does_not_mark_the_results_as_stale(rerunnable):
    snakemake(rerunnable, "--touch")
    assert not (rerunnable / MARKER).exists()


@pytest.mark.slow
def test_a_long_tmpdir_and_braces_in_the_path(rerunnable, tmp_path):
    study, long = rerunnable.rename(tmp_path / "{2024}"), tmp_path / ("t" * 100)
    long.mkdir()
    for entry in study.glob(".whymake/store/report/*"):
        shutil.rmtree(entry)
    assert "Assembling the report" in jobs(snakemake(study, env={"TMPDIR": str(long)}))
    assert "Rename that folder" in snakemake(study, "--dry-run", ok=False).stdout


@pytest.mark.slow
def test_a_damaged_store_is_mended(rerunnable, finished):
    for job in ("report", "tables", "conclude", "check-naive"):
        for path in (rerunnable / ".whymake" / "store" / job).glob("*/files/*.*"):
            path.write_bytes(path.read_bytes()[::-1])
    shutil.rmtree(rerunnable / "results")
    assert fitted(snakemake(rerunnable)) == ["Checking: Difference in means"]
    assert contents(rerunnable / "results") == contents(finished / "results")


@pytest.mark.slow
def test_a_failed_report_leaves_the_earlier_results_and_is_rebuilt(rerunnable, finished):
    """Run as the repository's own study is, on a copy of the code."""
    for name in ("src", "workflow", "notebooks"):
        shutil.copytree(ROOT / name, rerunnable / name)
    shutil.copy(ROOT / "Snakefile", rerunnable)
    notebook = json.loads(asset("notebooks/record.ipynb").read_bytes())
    cell = next(cell for cell in reversed(notebook["cells"]) if cell["cell_type"] == "code")
    cell["source"] = "import os\nassert not os.path.exists('break'), 'the notebook broke'"
    (rerunnable / "notebooks" / "record.ipynb").write_text(json.dumps(notebook))
    edit(rerunnable, question={"threshold": 9})

    (rerunnable / "break").touch()
    done = snakemake(rerunnable, ok=False)
    assert "the notebook broke" in done.stdout and "Traceback" not in done.stdout
    assert "results/ is from an earlier run" in done.stdout
    assert contents(rerunnable / "results") == contents(finished / "results")

    (rerunnable / "break").unlink()
    assert "Saving the tables" not in jobs(snakemake(rerunnable))
    assert answer(rerunnable).verdict == "below"
    assert not (rerunnable / MARKER).exists()


@pytest.fixture
def moody(rerunnable):
    """The finished study, with one more estimator still to run."""
    shutil.copy(Path(__file__).with_name("moody.py"), rerunnable)
    edit(rerunnable, estimators={"naive": {}, "regression": {}, **MOODY}, primary="ipw")
    return rerunnable


def stalled(study):
    """The process of the job that has reached the learner."""
    wait_until(lambda: list(study.glob("stalled-*")))
    return int(next(study.glob("stalled-*")).name.partition("-")[2])


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(
    "stop",
    [
        lambda run: run.kill(),
        lambda run: run.terminate(),
        lambda run: os.killpg(run.pid, signal.SIGINT),
    ],
    ids=["kill -9", "kill", "Ctrl+C"],
)
@pytest.mark.slow
def test_a_stopped_run_takes_its_jobs_with_it(moody, finished, stop):
    (moody / "stall").touch()
    with running(moody) as run:
        job = stalled(moody)
        stop(run)
        assert "Traceback" not in run.communicate(timeout=60)[0]
        assert run.returncode != 0
    wait_until(lambda: not alive(job), seconds=20)
    assert contents(moody / "results") == contents(finished / "results")
    assert (moody / MARKER).exists()

    edit(moody, estimators=["naive", "regression"], primary=None)
    assert jobs(snakemake(moody)) == ["Publishing results/"]
    assert not list(moody.glob(".whymake/store/*/draft-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("fetching", [False, True], ids=["loading", "fetching"])
@pytest.mark.slow
def test_a_run_that_is_stopped_before_its_first_job_says_so(rerunnable, number, fetching):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(300)
        edit(rerunnable, data={"source": f"http://127.0.0.1:{silent.getsockname()[1]}/t.csv"})
        with running(rerunnable, command=[sys.executable, "-m", "whymake", "run"]) as run:
            wait_until(lambda: "snakemake" in psutil.Process(run.pid).cmdline())
            with silent.accept()[0] if fetching else silent:
                os.killpg(run.pid, number)
                said = run.communicate(timeout=60)[0]
    assert run.returncode == 1 and "was stopped" in said and "Traceback" not in said
    assert "was stopped" in (rerunnable / MARKER).read_text()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.slow
def test_a_job_that_is_stopped_while_its_packages_load_does_not_run(rerunnable, send):
    edit(rerunnable, seed=1)
    before = set(rerunnable.glob(".whymake/store/*/*/seal.json"))
    with running(rerunnable) as run:
        next(line for line in run.stdout if line.startswith("["))
        send(run.pid, signal.SIGTERM)
        said = run.stdout.read()
    assert "was stopped" in said and "Error" not in said
    assert set(rerunnable.glob(".whymake/store/*/*/seal.json")) == before


@pytest.mark.slow
def test_neither_an_edit_nor_a_second_run_disturbs_a_run(moody):
    (moody / "stall").touch()
    with running(moody) as run:
        stalled(moody)
        original = least_squares(moody)
        edit(moody, question={"threshold": 9})
        (moody / "data.csv").write_text("x,t,y\n")
        assert message(snakemake(moody, ok=False)) == [
            "Another run is under way in this folder. Wait for it to end, or stop it."
        ]
        with pytest.raises(StudyError, match="Another run"):
            clean(moody, everything=True)
        (moody / "stall").unlink()
        output = run.communicate(timeout=300)[0]
        assert run.returncode == 0, output
    found = load(moody)
    assert (found.answers[0].estimator, found.answers[0].verdict) == ("ipw", "above")
    assert found.settings.question.threshold == 0
    assert row(found.estimates, estimator="regression")["estimate"] == pytest.approx(original)
    assert "params.yaml was edited during the run" in output


@pytest.mark.slow
def test_a_passing_fault_is_published_as_a_failure_and_tried_again(moody):
    for fault, cause in [("die-once", "`estimate-ipw` was killed"), ("starve", "MemoryError")]:
        (moody / fault).touch()
        done = snakemake(moody, ok=False)
        assert "The primary estimator `ipw` gave no answer" in done.stdout
        assert cause in done.stdout
        assert "earlier run" not in done.stdout and not (moody / MARKER).exists()
        statuses = load(moody).estimates.set_index("estimator")["status"].to_dict()
        assert statuses == {"naive": "ok", "regression": "ok", "ipw": "failed"}

    (moody / "starve").unlink()
    assert fitted(snakemake(moody)) == [
        "Checking: Inverse probability weighting",
        "Estimating: Inverse probability weighting",
        "Testing the answer on this table",
    ]
    assert answer(moody).estimate == pytest.approx(2, abs=0.6)
    assert tracked(moody) == 4


def test_checks_whose_job_died_count_as_not_evaluated(rerunnable):
    blueprint = Blueprint.of(Layout(rerunnable))
    work.record_failure(blueprint, "check-regression", "It was killed.")
    assert blueprint.entry("check-regression").provisional
    found = blueprint.jobs["conclude"].step.run(partial(work.result, blueprint)).findings
    placebo = row(found["checks"], estimator="regression", check="placebo_treatment")
    assert (placebo["status"], placebo["message"]) == ("not_evaluated", "It was killed.")
    assert "It was killed." in set(found["notices"]["message"])


@pytest.mark.slow
def test_a_full_disk_loses_nothing(rerunnable, finished, tmp_path):
    """On a small file system that only this test can see."""
    edit(rerunnable, question={"threshold": 9})
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=20m none disk && cp -a "a copy/." disk && cd disk || exit
        for spare in 0 200; do
            cat /dev/zero > filler 2> /dev/null; truncate -s -${spare}K filler
            "$@" > ../said-$spare 2>&1 && exit 1
            cp -a results ../results-$spare
        done
        rm filler && "$@" && cp -a results ../results-after
    """
    command = [*namespaces(), "sh", "-c", script, "sh", *COMMAND]
    assert subprocess.run(command, cwd=tmp_path, env=environment(), timeout=600).returncode == 0
    for spare in (0, 200):
        said = (tmp_path / f"said-{spare}").read_text()
        assert "No space left on device" in said and "Traceback" not in said, said
        assert "results/ is from an earlier run" in said
        assert contents(tmp_path / f"results-{spare}") == contents(finished / "results")
    assert answer(tmp_path / "results-after").verdict == "below"


@pytest.mark.slow
def test_verify_recomputes_and_touches_nothing(rerunnable, capfd, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    shutil.rmtree(rerunnable / "profiles")
    (rerunnable / "Snakefile").unlink()
    before = contents(rerunnable)
    assert verify(rerunnable)
    assert "Estimating: Linear regression" in capfd.readouterr().err
    after = contents(rerunnable)
    assert {k for k in before | after if before.get(k) != after.get(k)} <= {
        name for name in before | after if name.startswith(".snakemake/") or name.endswith("lock")
    }

    pd.read_csv(rerunnable / "data.csv").iloc[1:].to_csv(rerunnable / "data.csv", index=False)
    assert not verify(rerunnable)
    assert "change in the data" in capfd.readouterr().out


def test_clean_keeps_what_the_settings_use(rerunnable):
    results = contents(rerunnable / "results")
    unused = rerunnable / ".whymake" / "store" / "share" / "0123"
    unused.mkdir()
    (unused / "big").write_bytes(bytes(10**6))
    mine = [rerunnable / ".snakemake" / "conda" / "env", rerunnable / ".whymake" / "notes"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert clean(rerunnable) >= 10**6
    assert not unused.exists()
    assert jobs(snakemake(rerunnable)) == ["Publishing results/"]
    clean(rerunnable, everything=True)
    assert contents(rerunnable / ".whymake").keys() <= {"lock", "mlflow.lock", "notes"}
    assert all(path.exists() for path in mine)
    assert contents(rerunnable / "results") == results
    assert tracked(rerunnable) == 1


def test_whymake_run_is_snakemake(rerunnable):
    command = [sys.executable, "-m", "whymake", "run", "--cores", "1"]
    done = subprocess.run(
        command, cwd=rerunnable, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0
    assert done.stdout.splitlines()[-1].startswith("Report: ")


def test_a_first_run_on_four_workers_gives_the_same_bytes_and_one_analysis(finished, tmp_path):
    study = make_study(tmp_path / "four")
    snakemake(study, "--cores", "4", env={"PYTHONHASHSEED": "4"})
    assert tracked(study) == 1
    assert contents(study / "results") == contents(finished / "results")
