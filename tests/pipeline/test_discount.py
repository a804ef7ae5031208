"""The repository's own study, in full."""

import shutil

from tests.pipeline.support import contents, make_study, snakemake, tracked
from tests.support import ROOT
from whymake.spec.folder import load
from whymake.spec.inventory import read_inventory
from whymake.spec.load import read_settings


def test_the_repository_runs_the_discount_example():
    example = ROOT / "examples" / "discount" / "params.yaml"
    assert read_settings(ROOT / "params.yaml") == read_settings(example)


def test_one_worker_with_a_cold_compile_cache_gives_the_bytes_of_four_with_a_warm_one(tmp_path):
    caches = {
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'pytensor'}",
        "NUMBA_CACHE_DIR": str(tmp_path / "numba"),
    }
    one, four = make_study(tmp_path / "one"), make_study(tmp_path / "four")
    for study, cores in ((one, "1"), (four, "4")):
        shutil.copy(ROOT / "params.yaml", study)
        threads = {"OMP_NUM_THREADS": cores, "OPENBLAS_NUM_THREADS": cores}
        snakemake(study, "--cores", cores, env=caches | threads | {"PYTHONHASHSEED": cores})
    assert contents(one / "results") == contents(four / "results")
    assert "posterior.nc" in read_inventory(four / "results")

    run = load(four)
    (answer,) = run.answers
    assert answer.ci_low < 2 < answer.ci_high
    assert (answer.estimator, answer.verdict) == ("aipw", "above")
    assert "failed" not in set(run.estimates["status"])
    assert not run.checks["message"].str.startswith("The check broke").any()
    assert not list(four.glob(".whymake/store/*/*/provisional"))
    assert tracked(four) == 1
