"""Everyday git and DVC actions, after each of which `snakemake` must leave the right results.

The study has a user's rule on each side, whose outputs must be right as well. Edits to whymake's
code are in test_keys.py, and what counts as a change to a rule is in test_provenance.py.
"""

import json
import os
import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest

from tests.pipeline.support import (
    UNTRACKED,
    add_rules,
    contents,
    edit,
    environment,
    jobs,
    make_study,
    snakemake,
    table,
)
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.provenance import Provenance
from whymake.spec.folder import load

RULES = """
rule tidy:
    input: "raw.csv"
    output: "data.csv"
    shell: "tr ';' , < {input} > {output}"

rule extract:
    input: "results/summary.json", "results/notes.txt"
    output: temp("results/parts/{name}.txt")
    shell: "cat {input} > {output}"

rule brief:
    input: "results/parts/answer.txt"
    output: "brief.txt"
    shell: "cp {input} {output}"

rule all:
    input: "brief.txt"

onsuccess:
    print("My own handler")
"""
BEFORE = ["Running the rule: tidy"]
PUBLISH = ["Publishing results/"]
AFTER = ["Running the rule: extract", "Running the rule: brief"]
DVC_YAML = """
stages:
  analysis:
    cmd: snakemake
    always_changed: true
    params: [{params.yaml: null}]
    outs: [{results: {persist: true, cache: false}}]
"""
A, B = 0, 9
ROLES = ("AUTHOR", "COMMITTER")
IGNORED = ".whymake/\n.snakemake/\nmlflow.db*\nmlruns/\nmetrics.json\n!results/metrics.json\n"


class Project:
    def __init__(self, folder):
        self.folder = folder

    def git(self, *args):
        self._call("git", *args)

    def dvc(self, *args):
        self._call(sys.executable, "-m", "dvc", *args)

    def set(self, threshold):
        edit(self.folder, question={"threshold": threshold})

    def run(self, *args, ok=True):
        return snakemake(self.folder, *args, ok=ok)

    def files(self):
        """The results, and what the user's rules made."""
        made = {name: (self.folder / name).read_bytes() for name in ("data.csv", "brief.txt")}
        return contents(self.folder / "results") | made

    def replace(self, name, old, new):
        """Edit a file, and leave its time as it was."""
        path = self.folder / name
        status = path.stat()
        path.write_text(path.read_text().replace(old, new, 1))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Save")

    def _call(self, *command):
        who = {f"GIT_{role}_{what}": "test" for role in ROLES for what in ("NAME", "EMAIL")}
        env = environment(DVC_NO_ANALYTICS="1", **who)
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A study committed at threshold A and last run at B, and the results that each gave."""
    folder = tmp_path_factory.mktemp("history") / "study"
    project = Project(make_study(folder, estimators=["naive"], confounders=[]))
    add_rules(folder, RULES, UNTRACKED)
    (folder / "data.csv").unlink()
    table().to_csv(folder / "raw.csv", sep=";", index=False)
    (folder / "results").mkdir()
    (folder / "results" / "notes.txt").write_text("Mine\n")
    (folder / ".gitignore").write_text(IGNORED)
    project.git("init")
    expected = {}
    for threshold, verdict in {A: "above", B: "below"}.items():
        project.set(threshold)
        done = project.run()
        assert (jobs(done)[0] in BEFORE) == (threshold == A) and jobs(done)[-3:] == PUBLISH + AFTER
        assert "Report: " in done.stdout and "My own handler" in done.stdout
        assert load(folder).answers[0].verdict == verdict
        files = expected[threshold] = project.files()
        assert files["brief.txt"] == files["summary.json"] + b"Mine\n"
        if threshold == A:
            project.commit()
    return project, expected


@pytest.fixture
def project(history, tmp_path):
    return Project(shutil.copytree(history[0].folder, tmp_path / "a copy"))


def stash(project):
    project.git("stash")
    return A, PUBLISH + AFTER


def stash_and_pop_and_scramble_file_times(project):
    project.git("stash")
    project.git("stash", "pop")
    for age, name in enumerate(["raw.csv", "data.csv", "results/summary.json", "brief.txt"]):
        os.utime(project.folder / name, (10**9 - age, 10**9 - age))
    return B, PUBLISH


def switch_branch(project):
    project.git("checkout", "-b", "other")
    project.commit()
    project.git("checkout", "-")
    return A, PUBLISH + AFTER


def reset_then_edit_back_to_the_last_run(project):
    project.git("reset", "--hard")
    project.set(B)
    return B, PUBLISH + AFTER


def lose_snakemakes_records_and_edit_the_settings_and_a_rule(project):
    """The rule's new code makes the same table."""
    shutil.rmtree(project.folder / ".snakemake")
    project.set(A)
    project.replace("Snakefile", "tr ';' ,", "sed 's/;/,/g'")
    return A, BEFORE + PUBLISH + AFTER


def mix_two_runs_and_leave_half_a_table(project):
    """The files that the later rules read are put back as they were, so those do not run."""
    project.git("checkout", "--", "results/summary.json")
    (project.folder / "results" / "report.html").unlink()
    records = Provenance(Layout(project.folder).provenance)
    records.begin(records.recall("data.csv"))  # As a job does that is then killed.
    os.truncate(project.folder / "data.csv", 1000)
    return B, BEFORE + PUBLISH


def dvc_checkout(project):
    project.dvc("init")
    latest = shutil.copytree(project.folder / "results", project.folder.with_name("latest"))
    project.git("checkout", "--", "results")
    project.git("rm", "-r", "--cached", "results")
    (project.folder / "dvc.yaml").write_text(DVC_YAML.replace(", cache: false", ""))
    project.dvc("commit", "--force")
    shutil.copytree(latest, project.folder / "results", dirs_exist_ok=True)
    project.dvc("checkout", "--force")
    assert load(project.folder).answers[0].verdict == "above"
    return B, PUBLISH


def dvc_exp_apply_then_edit_back(project):
    project.dvc("init")
    (project.folder / "dvc.yaml").write_text(DVC_YAML)
    project.commit()
    project.dvc("exp", "save", "--name", "high")
    project.set(A)
    project.run()
    project.dvc("exp", "apply", "high")
    assert load(project.folder).answers[0].verdict == "below"
    project.set(A)
    return A, PUBLISH + AFTER


@pytest.mark.parametrize(
    "action",
    [
        stash,
        stash_and_pop_and_scramble_file_times,
        switch_branch,
        reset_then_edit_back_to_the_last_run,
        lose_snakemakes_records_and_edit_the_settings_and_a_rule,
        mix_two_runs_and_leave_half_a_table,
        dvc_checkout,
        dvc_exp_apply_then_edit_back,
    ],
)
def test_results_match_the_settings_with_nothing_recomputed(history, project, action):
    threshold, needed = action(project)
    assert jobs(project.run()) == needed
    assert project.files() == history[1][threshold]


def test_old_results_that_are_checked_out_are_put_right_as_a_target_even_if_forced(
    history, project
):
    project.git("checkout", "--", "results")
    assert jobs(project.run("--force", "results/estimates.csv", "results")) == PUBLISH
    assert project.files() == history[1][B]


def test_a_fresh_clone_trusts_nothing_that_it_came_with_and_uses_new_raw_data(project, tmp_path):
    project.git("clone", ".", str(tmp_path / "clone"))
    clone, frame = Project(tmp_path / "clone"), table(effect=5)
    frame.to_csv(clone.folder / "raw.csv", sep=";", index=False)
    os.utime(clone.folder / "raw.csv", (0, 0))
    clone.run()
    (answer,) = json.loads(clone.files()["brief.txt"].removesuffix(b"Mine\n"))["answers"]
    assert answer["estimate"] == pytest.approx(frame.groupby("t")["y"].mean().diff()[1])


def test_a_failed_run_keeps_the_results_and_runs_no_rule_on_them(project):
    before = contents(project.folder / "results")
    (project.folder / "brief.txt").unlink()
    project.replace("raw.csv", "x;t;y", "x;t;z")
    done = project.run("--keep-going", ok=False)
    assert jobs(done)[0] in BEFORE and "`y`" in done.stdout and "Traceback" not in done.stdout
    assert contents(project.folder / "results") == before
    assert not (project.folder / "brief.txt").exists()
    assert (project.folder / "results.STALE.txt").exists()


def test_a_result_that_is_not_made_stops_the_rule_that_reads_it(project):
    (project.folder / "results" / "notes.txt").rename(project.folder / "results" / "note.txt")
    said = project.run(ok=False).stdout
    assert "`results/notes.txt` is not among" in said and "Did you mean `note.txt`" in said


def test_a_dry_run_lists_only_what_may_run(project):
    assert "brief" not in project.run("--dry-run").stdout
    project.replace("raw.csv", ";1;", ";0;")
    before = contents(project.folder / ".whymake"), project.files()
    said = project.run("--dry-run").stdout
    assert all(word in said for word in ("Updated input files: raw.csv", "Estimating", "brief"))
    assert (contents(project.folder / ".whymake"), project.files()) == before


SEVERAL = """
rule parts:
    input: "first.parquet"
    output: "units/day=1/part.parquet"
    shell: "cp {input} {output}"

rule draw:
    output: directory("build")
    shell: "mkdir build; echo 't -> y' > build/graph.txt; printf 'k\\\\n10\\\\n' > build/k.csv"
"""


@pytest.mark.slow
def test_rules_above_the_study_make_several_sources_a_folder_and_the_graph(tmp_path):
    study = make_study(tmp_path, confounders=None, graph="build/graph.txt")
    add_rules(study, "", above=SEVERAL)
    table().to_parquet(study / "first.parquet")
    sources = {"units": "./units", "scale": "build/k.csv"}
    with socket.create_server(("127.0.0.1", 0)) as server:
        web = f"http://127.0.0.1:{server.getsockname()[1]}/t.csv"
        query = "select t, y * k as y from units, scale"
        edit(study, data={"source": sources | {"web": web}, "query": query})
        drawn = snakemake(study, "--dag").stdout
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert all(rule in drawn for rule in ("parts", "draw", "fetch_source", "estimate", "publish"))
    assert not (study / ".whymake").exists()

    edit(study, data={"source": sources}, estimators=["naive"])
    assert jobs(snakemake(study, "--until", "prepare"))[2].startswith("Identifying")
    blueprint = Blueprint.load(Layout(study))
    assert blueprint.settings.graph.strip() == "t -> y"
    assert list(pd.read_parquet(study / blueprint.snapshot.path)["y"].sort_values()) == sorted(
        10 * table()["y"]
    )


NAMESAKES = """
rule download:
    output: "raw.csv"
    shell: "exit 1"

rule prepare:
    input: "raw.csv"
    output: "data.csv"
    shell: "test ! -e broken; cp {input} {output}"
"""
SAVE = 'rule save:\n    output: "saved"\n    shell: "touch {output}"\n'


def test_rules_may_take_whymakes_names_and_lose_no_file_of_the_users(tmp_path):
    study = make_study(tmp_path)
    add_rules(study, NAMESAKES, above=SAVE)
    raw, made = study / "raw.csv", study / "data.csv"
    raw.write_text("Raw")
    made.write_text("Mine")
    (study / "broken").touch()
    assert "`prepare` failed" in snakemake(study, "source_files", ok=False).stdout
    assert made.read_text() == "Mine" and not list(study.glob("*yours*"))

    (study / "broken").unlink()
    said = snakemake(study, "source_files", "save").stdout
    assert "`raw.csv` was left as it is" in said and "moved to results.yours-1/" in said
    assert made.read_text() == "Raw" and (study / "saved").exists()
    assert contents(study / "results.yours-1") == {"data.csv": b"Mine"}

    made.write_text("Edited")
    assert "--forcerun prepare" in snakemake(study, "source_files", "save", "-R", "save").stdout
    assert made.read_text() == "Edited"
