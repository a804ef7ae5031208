"""`whymake init`."""

import shutil
import subprocess

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from typer.testing import CliRunner

from tests.pipeline.support import contents, table
from whymake.cli import app
from whymake.commands.init.draft import examples, from_example, scalar
from whymake.pipeline.git import git
from whymake.spec.assets import asset
from whymake.spec.load import read_settings, validate

OWN = ["--data", "table.csv", "--treatment", "t", "--outcome", "y"]


@pytest.fixture(autouse=True)
def stranger(tmp_path, monkeypatch):
    """A user whom git does not know, in a folder that has a table."""
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{role}_NAME", raising=False)
        monkeypatch.delenv(f"GIT_{role}_EMAIL", raising=False)
    for name in ("GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path / "work")
    table().to_csv("table.csv", index=False)


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def init(*arguments, ok=True):
    result = CliRunner().invoke(app, ["init", *arguments], catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    assert "not fully set up" not in result.output
    return result.output


def assert_has_varied_keys(values):
    assert {"seed", "primary"} <= values.keys()
    assert {"where", "missing"} <= values["data"].keys()
    assert {"estimand", "threshold"} <= values.get(
        "question", {"estimand": 0, "threshold": 0}
    ).keys()


@pytest.mark.parametrize("name", examples())
def test_an_example_gains_the_varied_keys_and_means_the_same(name, monkeypatch):
    monkeypatch.chdir(asset("examples") / name)
    values = YAML(typ="safe").load(from_example(name).params)
    assert_has_varied_keys(values)
    assert validate(values) == read_settings(asset("examples") / name / "params.yaml")


@given(st.text(st.characters(codec="utf-8", max_codepoint=0xFFFF)) | st.sampled_from(["on", "1e3"]))
def test_any_text_reads_back_as_typed(text):
    assert YAML(typ="safe").load(f"key: [{scalar(text)}]") == {"key": [text]}


def test_a_new_study_is_committed_with_no_identity_and_no_analytics(work):
    init("my study", *OWN, "--confounders", "x")
    study = work / "my study"
    assert_has_varied_keys(YAML(typ="safe").load(study / "params.yaml"))
    settings = read_settings(study / "params.yaml")
    assert (settings.data.source, settings.confounders) == ("data/table.csv", ("x",))
    assert git(study, "status", "--porcelain") == ""
    tracked = git(study, "ls-files").splitlines()
    assert "data/table.csv.dvc" in tracked and "data/table.csv" not in tracked
    assert "analytics = false" in git(study, "show", "HEAD:.dvc/config").lower()
    git(study, "config", "--global", "user.name", "Given later")
    assert git(study, "config", "user.name") == "Given later"


def test_nothing_is_assumed_of_the_other_columns(work, monkeypatch):
    assert "confounders" in init("s", *OWN)
    text = (work / "s" / "params.yaml").read_text()
    assert "# The table's columns: x, t, " in text
    assert not {"confounders", "graph", "design"} & YAML(typ="safe").load(text).keys()
    monkeypatch.chdir("s")
    assert CliRunner().invoke(app, ["check"]).exit_code == 1


def test_labels_are_listed_and_never_guessed(work):
    frame = table()
    arms, won = (
        frame["t"].map({0: "old", 1: "on"}),
        (frame["y"] > 1).map({True: "won", False: "lost"}),
    )
    odd = {"arm: #1": arms, "Deal (€)": won, "a,\nb": frame["x"]}
    pd.DataFrame(odd).to_csv("deals.csv", index=False)
    asked = ["--data", "deals.csv", "--treatment", "arm: #1", "--outcome", "Deal (€)"]
    asked += ["--confounders", '"a,\nb"']
    assert "question.treated" in init("open", *asked)
    text = (work / "open" / "params.yaml").read_text()
    assert '# old, "on"' in text and "# lost, won" in text
    question = read_settings(work / "open" / "params.yaml").question
    assert question.treated is question.control is question.event is None

    assert "Before it can run" not in init("named", *asked, "--treated", "on", "--event", "won")
    settings = read_settings(work / "named" / "params.yaml")
    assert (settings.question.treated, settings.confounders) == ("on", ("a,\nb",))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--example", "discont"], "Did you mean `discount`"),
        (OWN[:4], "--outcome"),
        ([*OWN, "--example", "nhefs"], "either"),
        (["--data", "tabel.csv", *OWN[2:]], "Did you mean `table.csv`"),
        ([*OWN, "--confounders", "x,[/z]"], "no column `[/z]`"),
        ([*OWN, "--unit", "x"], "--time"),
        ([*OWN, "--time", "week"], "no column `week`"),
        ([*OWN, "--time", "x", "--confounders", "x"], "just one"),
    ],
)
def test_a_mistake_leaves_nothing_behind(work, arguments, words):
    assert words in init("s", *arguments, ok=False)
    assert not (work / "s").exists()


def test_a_users_files_are_never_changed(work):
    mine = {name: f"# my {name}\n" for name in ("Snakefile", ".gitignore", ".dvcignore", "notes")}
    for name, text in mine.items():
        (work / name).write_text(text)
    assert "Your Snakefile was kept" in init(".", *OWN, "--confounders", "x")
    mine["params.yaml"] = (work / "params.yaml").read_text()
    assert "already has a params.yaml" in init(".", "--example", "nhefs", ok=False)
    (work / "dvc.yaml").unlink()
    init()
    assert "table.csv" in (work / "dvc.yaml").read_text()
    assert (work / ".gitignore").read_text().startswith(mine.pop(".gitignore"))
    assert {name: (work / name).read_text() for name in mine} == mine
    assert "notes" not in git(work, "ls-files").splitlines()
    assert git(work, "check-ignore", "mlflow.db")


def test_a_params_yaml_that_was_written_by_hand_is_adopted(work):
    text = "data: {source: table.csv}\nquestion: {treatment: t, outcome: y}\nconfounders: [x]\n"
    (work / "params.yaml").write_text(text)
    init()
    init()
    assert git(work, "show", "HEAD:params.yaml") == text.strip()
    assert git(work, "status", "--porcelain") == ""
    assert git(work, "rev-list", "--count", "HEAD") == "1"


def test_each_source_of_a_query_is_kept_by_dvc(work):
    table().to_parquet("more.parquet")
    (work / "params.yaml").write_text(
        "data: {source: {a: table.csv, b: more.parquet}, query: from a union all from b}\n"
        "question: {treatment: t, outcome: y}\nconfounders: [x]\n"
    )
    init()
    stage = YAML(typ="safe").load(work / "dvc.yaml")["stages"]["analysis"]
    assert stage["deps"] == ["table.csv", "more.parquet"]
    assert git(work, "ls-files", "table.*", "more.*").split() == [
        "more.parquet.dvc",
        "table.csv.dvc",
    ]
    assert git(work, "status", "--porcelain") == ""


@pytest.mark.parametrize("committed", [True, False])
def test_work_in_progress_is_not_committed(work, committed):
    git(work, "init")
    if committed:
        subprocess.run(
            [
                "git",
                "-c",
                "user.name=a",
                "-c",
                "user.email=a@b",
                "commit",
                "--allow-empty",
                "-mFirst",
            ],
            check=True,
        )
    git(work, "add", "table.csv")
    init("studies/one")
    assert not (work / "studies" / "one" / ".git").exists()
    assert git(work, "rev-list", "--count", "HEAD") == str(1 + committed)
    assert "A  table.csv" in git(work, "status", "--porcelain").splitlines()
    assert "studies/one/params.yaml" in git(work, "ls-files").splitlines()


PRIVATE = [
    *("results/effects.parquet", "results.yours-1/effects.parquet", ".whymake/sources/a"),
    *("scores.csv", "mlflow.db", "mlruns/whymake/a", "data/t [1].csv"),
]
AS_ANN = ("-c", "user.name=Ann", "-c", "user.email=ann@example.org")


@pytest.fixture
def bracketed(work):
    shutil.move(work / "table.csv", work.parent / "t [1].csv")
    return ["--data", "../t [1].csv", *OWN[2:], "--confounders", "x"]


def added_by_git(study):
    """What `git add --all` takes of the files that must stay out of git."""
    for name in PRIVATE:
        (study / name).parent.mkdir(parents=True, exist_ok=True)
        (study / name).touch()
    git(study, "add", "--all")
    return set(PRIVATE) & set(git(study, "ls-files").splitlines())


@pytest.mark.parametrize("folder", [".", "inner"])
@pytest.mark.parametrize("state", ["committed", "edited", "untracked"])
def test_every_clone_ignores_the_results_and_the_table(work, bracketed, folder, state):
    study, ignores = work / folder, work / folder / ".gitignore"
    git(work, "init")
    study.mkdir(exist_ok=True)
    ignores.write_bytes(b"*.log\r\nmlflow.db\r\n# caf\xe9")
    if state != "untracked":
        git(work, "add", "--all")
        git(work, *AS_ANN, "commit", "--message", "First")
    if state != "committed":
        ignores.write_bytes(ignores.read_bytes() + b"\nunfinished")
    mine = ignores.read_bytes()

    init(folder, *bracketed)
    assert ignores.read_bytes().startswith(mine)
    assert bool(git(work, "status", "--porcelain")) == (state != "committed")
    git(work, "clone", ".", "../clone")
    cloned = (work.parent / "clone" / folder / ".gitignore").read_bytes()
    assert b"unfinished" not in cloned and (b"*.log" in cloned) == (state != "untracked")
    assert added_by_git(study) == added_by_git(work.parent / "clone" / folder) == set()


def test_a_pattern_that_a_later_line_undoes_is_added_again(work, bracketed):
    (work / ".gitignore").write_text("results\n/scores.csv\n!results/\n!*.csv\n")
    init(".", *bracketed)
    patterns = (work / ".gitignore").read_bytes()
    assert added_by_git(work) == set()
    init(".")
    assert (work / ".gitignore").read_bytes() == patterns


def test_a_study_made_with_no_git_is_safe_in_a_later_repository(work, bracketed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert "needs git" in CliRunner().invoke(app, ["init", *bracketed]).output
    git(work, "init")
    assert added_by_git(work) == set()


@pytest.mark.parametrize("home", [True, False])
def test_the_settings_of_a_users_repository_are_left_alone(work, monkeypatch, home):
    if not home:
        monkeypatch.delenv("HOME")
    git(work, "init")
    before = contents(work / ".git" / "info"), (work / ".git" / "config").read_bytes()
    assert "user.name" in init("study")
    assert (contents(work / ".git" / "info"), (work / ".git" / "config").read_bytes()) == before
    assert git(work, "status", "--porcelain") == "?? table.csv"


def test_a_new_repository_works_with_no_home(work, monkeypatch):
    init("before")
    monkeypatch.delenv("HOME")
    init("after")
    assert [git(work / name, "status", "--porcelain") for name in ("before", "after")] == ["", ""]


def test_under_braces_the_study_is_committed_and_the_table_is_not(work):
    assert "rename that folder" in init("{2024}/s", *OWN, "--confounders", "x")
    assert git(work / "{2024}" / "s", "status", "--porcelain") == ""
    assert "table.csv" not in git(work / "{2024}" / "s", "ls-files")


def test_dvc_does_not_store_a_hidden_file_in_the_results(work):
    from dvc.repo import Repo

    init()
    with Repo(str(work)) as repo:
        ignored = repo.dvcignore.is_ignored_file
        assert ignored(f"{work}/results/.env") and not ignored(f"{work}/results/summary.json")
