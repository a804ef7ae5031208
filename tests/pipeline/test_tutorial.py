"""The tutorial, whose study is also the repository's own: the discount example in full."""

import shutil

import pytest

from tests.pipeline.shell import Shell, blocks
from tests.pipeline.support import contents, make_study, tracked
from tests.support import ROOT
from whymake.spec.folder import load
from whymake.spec.inventory import read_inventory
from whymake.spec.load import read_settings


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The shell after the last command, what each printed, and the study after its first run."""
    home = tmp_path_factory.mktemp("home")
    shell, printed = Shell(home), {}
    shell.env |= {"NUMBA_CACHE_DIR": str(home / "numba"), "PYTHONHASHSEED": "1"}
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        printed[" ".join(line.split()[:5])] = shell(line)
        if line == "whymake run":
            shutil.copytree(shell.folder, home / "first")
    return shell, printed, home / "first"


def test_the_tutorial_runs_as_written_and_finds_what_it_says(followed):
    _, printed, first = followed
    assert "collider" in printed["whymake check"]
    assert "Above the threshold" in printed["whymake run"]
    assert "visits ≤ 14" in printed["dvc exp run --name everyone"]
    assert "unreliable" in printed["whymake diff treated everyone"]
    assert "everyone" in printed["dvc exp show --md"]
    (answer,) = load(first.with_name("shop")).answers
    assert (answer.estimand, answer.verdict) == ("ate", "above")


def test_the_first_run_is_whole_and_right(followed):
    *_, first = followed
    run = load(first)
    (answer,) = run.answers
    assert answer.ci_low < 2 < answer.ci_high
    assert (answer.estimator, answer.verdict) == ("aipw", "above")
    assert "failed" not in set(run.estimates["status"])
    assert not run.checks["message"].str.startswith("The check broke").any()
    assert not list(first.glob(".whymake/store/*/*/provisional"))
    assert "posterior.nc" in read_inventory(first / "results")
    assert tracked(first) == 1


@pytest.mark.slow
def test_other_workers_and_threads_and_a_warm_compile_cache_give_the_same_bytes(followed):
    shell, _, first = followed
    again = make_study(first.with_name("again"))
    shutil.copy(first / "params.yaml", again)
    shell(f"cd {again}")
    shell("OMP_NUM_THREADS=4 OPENBLAS_NUM_THREADS=4 PYTHONHASHSEED=4 snakemake --cores 4")
    assert contents(again / "results") == contents(first / "results")


def test_the_repository_runs_the_discount_example():
    example = ROOT / "examples" / "discount" / "params.yaml"
    assert read_settings(ROOT / "params.yaml") == read_settings(example)
