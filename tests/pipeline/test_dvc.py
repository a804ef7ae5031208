"""The commands of docs/experiments.md, as written, on a new user's own table.

The table passes through a DVC stage and a rule on its way to the study, and another rule follows.
"""

import json
import re

import pytest
from ruamel.yaml import YAML

from tests.pipeline.shell import Shell, blocks
from tests.pipeline.support import UNTRACKED, add_rules, edit, table
from whymake.commands.diff.revisions import find
from whymake.spec.errors import StudyError
from whymake.spec.folder import load

pytestmark = pytest.mark.slow

INIT = "whymake init study --data t.csv --treatment t --outcome '[/y] (€)' --confounders visits"
RULES = """
rule all:
    input: "results/brief.json"

rule tidy:
    input: "staged.csv"
    output: "build/t.csv"
    shell: "cp {input} {output}"

rule brief:
    input: "results/summary.json"
    output: "results/brief.json"
    shell: "cp {input} {output}"
"""
STAGE = {"cmd": "sed 2d data/t.csv > staged.csv", "deps": ["data/t.csv"], "outs": ["staged.csv"]}


def extend(study):
    add_rules(study, RULES)
    edit(study, data={"source": "build/t.csv"}, estimators=["regression"])
    pipeline = YAML().load(study / "dvc.yaml")
    pipeline["stages"]["analysis"]["deps"].append("staged.csv")
    pipeline["stages"]["staging"] = STAGE
    YAML().dump(pipeline, study / "dvc.yaml")
    with (study / ".gitignore").open("a") as file:
        file.write("/build\n/staged.csv\n")


def brief(study):
    return json.loads((study / "results" / "brief.json").read_bytes())["answers"][0]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("my home")


@pytest.fixture(scope="module")
def shell(home):
    return Shell(home)


@pytest.fixture(scope="module")
def printed(home, shell):
    """Each command's output, by its first words."""
    frame = table().rename(columns={"x": "visits", "y": "[/y] (€)"})
    frame.assign(visits=16 + frame["visits"]).to_csv(home / "t.csv", index=False)
    shell(INIT)
    extend(home / "study")
    shell("cd study")
    shell("git commit --all --message 'Add rules'")
    lines = "".join(blocks("experiments.md", "sh")).splitlines()
    return {" ".join(line.split()[:3]): shell(line) for line in lines}


def test_the_table_of_experiments(printed):
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")]
        for line in printed["dvc exp show"].strip().splitlines()
    )
    named = {
        re.search(r"\[(.+)\]|$", row[1])[1]: dict(zip(header, row, strict=True)) for row in rows
    }
    verdicts = {name: named[name]["verdict"] for name in ("att", "frequent", "sweep-1", "sweep-2")}
    assert verdicts == {"att": "above", "frequent": "above", "sweep-1": "above", "sweep-2": "below"}
    assert float(named["att"]["ci_low"]) < 2 < float(named["att"]["ci_high"])
    assert named["att"]["estimate"] != named["frequent"]["estimate"]


def test_two_experiments_are_compared(printed, home):
    assert "estimate" in printed["dvc metrics diff"]
    page = (home / "study" / "dvc_plots" / "index.html").read_text()
    assert all(f'"rev": "{name}"' in page for name in ("att", "frequent"))
    assert "ci_low" in page and "DVC_METRIC" not in page
    assert re.search(r"data\.where +– +visits > 15", printed["whymake diff att"])


def test_a_colleague_gets_the_applied_experiment(printed, home):
    mine, theirs = load(home / "study"), load(home / "colleague")
    assert theirs.settings.data.where == "visits > 15"
    assert theirs.answers == mine.answers == find("frequent", home / "study").answers
    assert brief(home / "colleague")["estimate"] == theirs.answers[0].estimate
    assert "The results are identical" in printed["whymake verify"]
    with pytest.raises(StudyError, match="holds no results"):
        find("HEAD~1", home / "study")


def test_runs_in_copies_are_logged_with_the_rest(printed, home, shell):
    (home / "runs.py").write_text(*blocks("tracking.md", "python"))
    shell("cd ../study")
    shown = shell("python ../runs.py")
    assert all(name in shown for name in ("att", "frequent", "sweep-2"))


def test_an_edited_table_is_used_and_not_restored(printed, home, shell):
    path = home / "colleague" / "data" / "t.csv"
    lines = path.read_text().splitlines(keepends=True)[:102]
    path.write_text("".join(lines))
    with (home / "colleague" / "Snakefile").open("a") as file:
        file.write(UNTRACKED)
    shell("cd ../colleague")
    shell("git config user.name Colleague && git config user.email colleague@example.com")
    shell("dvc exp run -S data.where=null -S +data.trim=0")
    assert path.read_text() == "".join(lines)
    assert json.loads((home / "colleague" / "metrics.json").read_text())["n"] == 100
    assert brief(home / "colleague")["estimate"] == load(home / "colleague").answers[0].estimate
    again = shell("dvc repro 2>&1")
    assert "Publishing" in again and "Running the rule" not in again
