from dataclasses import replace

import pytest

from tests.pipeline.runs import make_run
from tests.pipeline.support import table
from whymake.commands.diff import diff, show
from whymake.commands.diff.comparison import compare
from whymake.pipeline.git import git
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.folder import load
from whymake.spec.words import number

GRAPH = {"confounders": None, "graph": "x -> t -> y\nx -> y"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    make_run(folder, **GRAPH)
    return folder


@pytest.fixture
def base(folder):
    return load(folder)


def changed(difference):
    return {c.labels: (c.before, c.after) for c in difference.changes}


def with_estimates(run, **columns):
    tables = {**run.findings.tables, "estimates": run.estimates.assign(**columns)}
    return replace(run, findings=Findings(tables))


def test_a_graph_that_is_only_retyped_changes_nothing(base):
    retyped = base.settings.model_copy(update={"graph": "# again\ny <- x\nt -> y; x -> t"})
    difference = compare(base, replace(base, settings=retyped))
    assert difference.same
    assert not difference.changes
    assert set(difference.tables) >= {"summary", "estimates", "checks"}


def test_a_lost_edge_is_traced_to_the_estimate(base, tmp_path, capsys):
    steps = {"steps": {"prepare": "1", "conclude": "new"}}
    other = make_run(tmp_path, manifest=steps, confounders=None, graph="t -> y\nx -> t")
    difference = compare(base, other)
    assert changed(difference) == {
        ("Graph", "x -> y"): ("drawn", None),
        ("Adjustment set", "y"): ("x", "nothing"),
    }
    assert difference.steps == (["conclude"], ["prepare"])
    show(difference, ("A", "B"))
    shown = capsys.readouterr().out
    shifts = {words[0]: words[-1] for words in map(str.split, shown.splitlines()) if words}
    moved = other.answers[0].estimate - base.answers[0].estimate
    assert (shifts["naive"], shifts["regression"]) == ("none", f"+{number(moved)}")
    assert "Likely cause: a change in the graph." in shown


def test_new_data_and_settings_are_both_blamed(base, tmp_path, capsys):
    other = make_run(
        tmp_path,
        table(n=150),
        {"data": {"sha256": "f" * 64}},
        **GRAPH,
        question={"treatment": "t", "outcome": "y", "threshold": 9},
        estimators=["regression"],
    )
    difference = compare(base, other)
    assert changed(difference) == {
        ("Data", "sha256"): ("a" * 12, "f" * 12),
        ("Rows", "y, 1 vs 0"): ("200", "150"),
        ("Settings", "question.threshold"): ("0.0", "9.0"),
        ("Settings", "estimators"): ("naive, regression", "regression"),
    }
    show(difference, ("[/A]", "B"))
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("[/A]", "above", "below", "data, and in the settings"))


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"code": {"analysis": "new", "report": "c" * 16}}, "a change in the code"),
        ({"versions": {"python": "3.11.0", "numpy": "2.1.0"}}, "a change in the package versions"),
        ({"code": {"analysis": "b" * 16, "report": "new"}}, "a result file was edited"),
    ],
)
def test_the_likely_cause(base, manifest, cause):
    moved = with_estimates(base, se=base.estimates["se"] * 2)
    difference = compare(base, replace(moved, manifest=base.manifest | manifest))
    assert difference.tables["estimates"] == "2 of 2 rows, in `se`"
    assert difference.tables["checks"] is None
    assert cause in difference.cause


def test_the_last_bit_counts_but_is_called_rounding(base):
    difference = compare(base, with_estimates(base, se=base.estimates["se"] * (1 + 1e-15)))
    assert not difference.same
    assert difference.tables["estimates"].endswith("by rounding only")


def test_an_edited_answer_is_not_identical(base):
    edited = replace(base, answers=[replace(base.answers[0], adjusted_for=["z"])])
    assert compare(base, edited).tables["summary"] == "1 of 1 row, in `adjusted_for`"


def test_a_repository_with_no_commit_has_no_revisions(tmp_path):
    git(tmp_path, "init")
    with pytest.raises(StudyError, match="not a folder of results"):
        diff(tmp_path, "HEAD", "workspace")
