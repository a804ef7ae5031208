"""The commands of the README and of docs/commands.md, as written, on a new user's tables."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from tests.pipeline.shell import Shell, blocks
from tests.pipeline.support import UNTRACKED, add_rules, edit
from tests.support import ROOT
from whymake.data.examples import discount
from whymake.spec.folder import load

EFFECT = 5


def lines(page):
    found = (line.partition("#")[0].strip() for line in "".join(blocks(page, "sh")).splitlines())
    return [line for line in found if line]


def spreadsheets(folder):
    rng = np.random.default_rng(0)
    visits, age, noise = rng.poisson(8, 400), rng.integers(18, 80, 400), rng.normal(size=400)
    new, got = rng.permutation(400) % 2, rng.random(400) < visits / 20
    store, week = np.divmod(np.arange(400), 10)
    refitted = (store < 15) & (week >= 6)
    tables = {
        "users": {"variant": np.where(new, "new", "old"), "spend": 20 + EFFECT * new + noise},
        "customers": {"visits": visits, "age": age, "discount": got * 1}
        | {"sales": 2 * visits + EFFECT * got + noise},
        "stores": {"store": store, "week": week, "new_layout": refitted * 1}
        | {"sales": 50 + store + week + EFFECT * refitted + noise},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_excel(folder / f"{name}.xlsx", index=False)


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    spreadsheets(home)
    shell = Shell(home)
    for line in lines("../README.md"):
        if not line.startswith("make "):
            assert "Before it can run" not in shell(line)
    return shell, home


@pytest.mark.parametrize(
    ("study", "estimator"),
    [
        ("stores", "did"),
        pytest.param("test", "naive", marks=pytest.mark.slow),
        pytest.param("shop", "aipw", marks=pytest.mark.slow),
    ],
)
def test_the_readme_leads_from_a_spreadsheet_to_a_report(readme, study, estimator):
    shell, home = readme
    if study != "stores":
        shell(f"cd ../{study}")
        shell("whymake run")
    (answer,) = load(home / study).answers
    assert (answer.estimator, answer.verdict) == (estimator, "above")
    assert answer.estimate == pytest.approx(EFFECT, abs=0.75)
    assert (home / study / "results" / "report.html").exists()


@pytest.mark.skipif(not (ROOT / ".venv/stamp").exists(), reason="make would install it all")
def test_make_run_plans_the_example():
    command = ["make", "--old-file=install", "run", "ARGS=--dry-run"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "publish" in done.stdout + done.stderr


def test_the_page_on_commands(tmp_path):
    frame = discount.table().query("visits > 14")[["visits", "discount", "sales"]]
    frame.head(300).to_csv(tmp_path / "customers.csv", index=False)
    shell, printed, study = Shell(tmp_path), {}, tmp_path / "mine"
    for line in lines("commands.md"):
        printed[" ".join(line.split()[:3])] = shell(line)
        if line == "cd mine":
            graph = "visits -> discount -> sales <- visits"
            edit(study, confounders=None, graph=graph, estimators=["regression"])
            edit(study, heterogeneity={"learners": ["t"]}, checks={"repetitions": 0})
            add_rules(study, "", UNTRACKED)
    assert "visits is valid" in printed["whymake check --adjust"]
    assert "digraph" in printed["whymake run --dag"]
    assert "discount -> sales" in (study / "draft-graph.txt").read_text()
    assert len(pd.read_parquet(study / "scores.parquet")) == len(load(study).effects)
    assert "Freed" in printed["whymake clean"]
    assert (tmp_path / "shop" / "tidy.py").exists()
