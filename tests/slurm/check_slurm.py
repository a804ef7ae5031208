"""Runs on a real Slurm. `make test-slurm` starts one, and `make test` does not collect this."""

import json
import os
import shutil
import subprocess

import pytest

from tests.pipeline.shell import blocks
from tests.pipeline.support import (
    UNTRACKED,
    add_rules,
    contents,
    edit,
    jobs,
    make_study,
    running,
    snakemake,
    table,
    wait_until,
)
from tests.pipeline.test_stale import RULES
from tests.support import ROOT

SLURM = ("--profile", "profiles/slurm")
MOODY = {"ipw": {"propensity": {"learner": "moody.Moody"}}}


def queue(study, states="all"):
    """The rule and the megabytes of each job that this study submitted, in order."""
    command = ["squeue", "--noheader", "--sort=i", f"--states={states}", "--format=%Z|%k|%m"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    fields = (line.split("|") for line in lines)
    return [(what, int(mb.rstrip("M"))) for where, what, mb in fields if where == str(study)]


@pytest.fixture
def moody(tmp_path):
    """A study that is done but for one estimator."""
    study = make_study(tmp_path / "study", estimators={"naive": {}})
    shutil.copy(ROOT / "tests" / "pipeline" / "moody.py", study)
    snakemake(study)
    edit(study, estimators=MOODY)
    return study


def test_the_cluster_gives_the_laptops_bytes(tmp_path):
    laptop, cluster = make_study(tmp_path / "laptop"), make_study(tmp_path / "on the cluster")
    for study in (laptop, cluster):
        shutil.copy(ROOT / "params.yaml", study)
        edit(study, checks={"calibration": {"repetitions": 4, "jobs": 2}})
    snakemake(laptop)
    for line in "".join(blocks("clusters.md", "sh")).splitlines():
        snakemake(cluster, *line.split()[1:])
    assert contents(cluster / "results") == contents(laptop / "results")
    submitted = [what for what, _ in queue(cluster)]
    for name in ("share", "estimate-bayes", "estimate-aipw", "check-aipw", "calibrate-1"):
        assert sum(name in what for what in submitted) == 1
    assert not any("notebook" in what for what in submitted)


def test_a_rule_on_each_side_runs_on_the_cluster_when_it_should(tmp_path):
    study = make_study(tmp_path / "study", estimators=["naive"], confounders=[])
    add_rules(study, RULES)
    (study / "results").mkdir()
    (study / "results" / "notes.txt").touch()
    for effect in (2, 5):
        frame = table(effect)
        frame.to_csv(study / "raw.csv", sep=";", index=False)
        os.utime(study / "raw.csv", (0, 0))
        snakemake(study, *SLURM)
        (answer,) = json.loads((study / "brief.txt").read_bytes())["answers"]
        assert answer["estimate"] == pytest.approx(frame.groupby("t")["y"].mean().diff()[1])
    (study / "results" / "summary.json").write_text("{}")
    assert jobs(snakemake(study, *SLURM)) == ["Publishing results/"]
    for rule in ("tidy", "brief"):
        assert sum(rule in what for what, _ in queue(study)) == 2


def test_a_killed_job_is_tried_again_with_twice_the_memory(moody):
    (moody / "die-once").touch()
    assert "(again)" in snakemake(moody, *SLURM).stdout
    first, second = (mb for what, mb in queue(moody) if "estimate-ipw" in what)
    assert second == 2 * first


def test_a_further_analysis_that_is_always_killed_loses_no_other(tmp_path):
    study = make_study(tmp_path / "study", estimators=["naive"], confounders=[])
    add_rules(study, "", UNTRACKED)
    snakemake(study)
    (study / "fatal.py").write_text("import os\ndef estimate(data): os.kill(os.getpid(), 9)\n")
    edit(study, analyses={"killed": {"estimators": {"mine": {"function": "fatal.estimate"}}}})
    snakemake(study, *SLURM, "--retries", "1")
    assert sum("analysis-killed_" in what for what, _ in queue(study)) == 2
    assert "The cluster ended each attempt" in (study / "results" / "analyses.csv").read_text()


def test_an_edit_does_not_reach_jobs_that_start_after_it(moody):
    (moody / "stall").touch()
    with running(moody, *SLURM) as run:
        wait_until(lambda: list(moody.glob("stalled-*")))
        (moody / "params.yaml").write_text("not: [yaml")
        (moody / "stall").unlink()
        output = run.communicate(timeout=600)[0]
        assert run.returncode == 0, output
    assert "moody.Moody" in (moody / "results" / "params.yaml").read_text()


def test_a_stopped_run_cancels_its_jobs(moody):
    (moody / "stall").touch()
    with running(moody, *SLURM) as run:
        wait_until(lambda: list(moody.glob("stalled-*")))
        run.terminate()
        assert "Traceback" not in run.communicate(timeout=120)[0]
    wait_until(lambda: not queue(moody, "running,pending"), seconds=60)
