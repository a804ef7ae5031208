"""params.yaml as people type it, and as other tools rewrite it."""

import json
import subprocess
import sys

import pandas as pd
import pytest
import yaml as old_yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from whymake.spec.errors import StudyError
from whymake.spec.load import read_settings, validate, write_settings

HEAD = "data:\n  source: t.csv\nquestion:\n  treatment: t\n  outcome: y\n"
PLAIN = HEAD + "confounders: [c]\n"
GRAPH = "c -> t  # why\nc -> y\nt -> y\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_settings(tmp_path / "params.yaml")

    return read


@pytest.fixture
def refusal(read):
    def refusal(text):
        with pytest.raises(StudyError) as caught:
            read(text)
        return str(caught.value)

    return refusal


def asking(line):
    return f"{HEAD}  {line}\nconfounders: [c]\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "  \n\n"),
        f"---\n# a study\n{PLAIN}...\n",
        HEAD + "confounders: c",
        PLAIN + "checks:\nseed:\nprimary: null\nestimators:\nlearners:\nscenarios:\ngraph:\n",
        asking("estimand: null\n  threshold:").replace("t.csv", "t.csv\n  where: null\n  missing:"),
        "data: {<<: &d {source: x}, source: t.csv}\nquestion: {treatment: t, outcome: [y]}\n"
        "confounders:\n- c",
    ],
)
def test_ways_of_writing_the_same_settings(read, text):
    assert read(text) == read(PLAIN)


@pytest.mark.parametrize("typed", ["1e-3", "1.0e-3", "0.001", ".001", "1E-3", "'1e-3'"])
def test_ways_of_writing_a_number(read, typed):
    assert read(asking(f"threshold: {typed}")).question.threshold == 0.001


@pytest.mark.parametrize(
    "label", ["yes", "No", "on", "007", "18_24", "2020-01-31", "10:30", "=", "1.10", "1e3", "+1"]
)
def test_labels_and_columns_stay_as_typed(read, label):
    found = read(f"{HEAD}  treated: {label}\nconfounders:\n- {label}\n")
    assert (found.question.treated, found.confounders) == (label, (label,))


def test_a_frames_columns_will_do_for_a_list():
    values = old_yaml.safe_load(HEAD) | {"confounders": pd.Index(["a", "b"])}
    assert validate(values).confounders == ("a", "b")


def test_every_problem_is_reported_at_once(refusal):
    message = refusal(
        "seed: many\ndata:\n  source: t.csv\n  missing: dorp\nqestion:\n  treatment: t\n"
        "  outcome: y\n  estimand: atx\nconfounders: [c]\nestimators:\n  bayes: {draw: 500}\n"
        "  ipw: {propensity: logisitc}\nseed: 2\ngraph: a -> b\n"
    )
    expected = [
        "There are 8 problems in params.yaml:",
        "- line 1: `seed` should be a whole number, not `many`.",
        "- line 4: `data.missing` should be `stop`, `drop`, `impute` or `indicator`, not `dorp`. "
        "Did you mean `drop`?",
        "- line 5: `qestion` is not a setting. Did you mean `question`?",
        "- line 8: `question.estimand` should be",
        "- line 11: `estimators.bayes.draw` is not a setting. Did you mean `draws`?",
        "- line 12: `estimators.ipw.propensity` should be `auto`, `logistic`",
        "- line 13: `seed` was already given on line 1.",
        "- line 14: Give exactly one of",
    ]
    lines = message.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("# nothing\n", "is empty"),
        ("- a\n- b\n", "should be a block of keys, not a list"),
        (PLAIN.replace("  outcome", "\toutcome"), "line 5: not valid YAML"),
        (PLAIN.replace("[c]", "[c") + "seed: 1\nprimary: ipw\n", "line 6: not valid YAML"),
        (PLAIN.replace("treatment", "treatmnet"), "line 4: `question.treatmnet` is not a setting"),
        (PLAIN.replace("outcome: y", "outcome:"), "line 5: `question.outcome` is required"),
        (PLAIN.replace("outcome: y", "outcomes: y"), "Did you mean `outcome`?"),
        (PLAIN + "threshold: 1\n", "`threshold` belongs under `question`"),
        (asking("alpha: 0.1"), "level of the intervals is `question.level`"),
        (asking("weights: w"), "under `data`. There it is: Column of sampling weights."),
        (PLAIN + "estimators: {bayes: {draws: 100000, chains: 32}}", "the limit is 500,000"),
        (PLAIN + f"estimators: {{boosting: {{leaves: {[4] * 21}}}}}", "entries: the limit is 20"),
        (PLAIN + f"heterogeneity: {{bands: {{c: {list(range(1000))}}}}}", "2 to 1,000 bands"),
        (PLAIN + "seed: true\n", "line 7: `seed` should be a number, not `true`"),
        (PLAIN + "seed: -1\n", "`seed` should be at least 0"),
        (PLAIN + "estimators: [aipw, regresion]\n", "Did you mean `regression`?"),
        (PLAIN + "estimators: {bayes: {draws: '4,000'}}\n", "Write numbers plainly"),
        (PLAIN + "estimators: {boosting: {leaves: [4, x]}}\n", "`estimators.boosting.leaves[1]`"),
        (PLAIN + "estimators: {ipw: {propensity: {lerner: a.B}}}\n", "Did you mean `learner`?"),
        (PLAIN + "primary: aipww\n", "line 7: `primary`"),
        (PLAIN + "seed: !!python/name:os.getcwd ''\n", "tags are not supported"),
        (PLAIN + "seed: \x07\n", "line 7: remove the control character"),
        (asking("threshold: 1,5"), "line 6: `question.threshold` should be a number"),
        (asking("threshold: .nan"), "`question.threshold` should be a number"),
        (asking("threshold: {y: big}"), "`question.threshold.y` should be a number"),
        (HEAD + "confounders:\n", "Give exactly one of"),
        (HEAD + "design: {kind: pannel, unit: u, time: w}\n", "Did you mean `panel`?"),
        (HEAD + "design: {unit: u, time: w}\n", "`design.kind` is required"),
        (HEAD + "design: {kind: panel, unit: u}\n", "line 6: `design.time` is required"),
        (HEAD + "graph: dag.txt\n", "line 6: `graph` has no arrows, and there is no file"),
        (HEAD + 'graph: "t -> y # why\n  c -> y"\n', "a comment would hide"),
        (HEAD + "graph: |\nt -> y\nc -> y\n", "arrows indented"),
        (PLAIN.replace("  treatment", "\u00a0\u00a0treatment"), "no-break spaces"),
        (PLAIN.replace("outcome: y", "outcome: []"), "should not be empty"),
        (HEAD + "graph: ~$dag.txt\n", "there is no file"),
        (HEAD + "graph: [a, b -> t, a, b -> y, t -> y]\n", "each comma ends a statement"),
        (PLAIN.replace("t.csv", "t.csv\n  delimiter: tab"), "for a tab, not `tab`"),
        (PLAIN.replace("t.csv", "t.csv\n  blanks: [NA, NULL]"), "Put it in quotes"),
        (HEAD + "graph: ''\n", "`graph` is empty"),
        (PLAIN.replace("c]", "é]").encode("cp1252"), "not UTF-8"),
    ],
)
def test_one_mistake_gives_one_message(refusal, text, words):
    message = refusal(text)
    assert words in message
    assert "\n" not in message


def test_a_password_is_never_quoted(refusal):
    url = "postgresql://me:hunter2@db/sales"
    for text in (f"data: {url}\n", f"data:\n  sorce: {url}\n", f"data:\n  source: {url}: x\n"):
        assert "hunter2" not in refusal(text)


def test_limits(refusal):
    bomb = "a0: &a0 [x, x]\n" + "".join(
        f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
    )
    assert "100,000 values" in refusal(bomb)
    deep = ("a: " + "[" * depth + "]" * depth for depth in (30, 600))
    for text in (*deep, "a: &a [*a]", "a: &a {<<: *a}"):
        assert "nested more than 20 deep" in refusal(text)
    assert "limit of 8 MB" in refusal("#" * 8_000_001)


def test_a_graph_file_becomes_its_text(read, refusal, tmp_path):
    (tmp_path / "my dag.txt").write_bytes(("\ufeff" + GRAPH.replace("\n", "\r\n")).encode())
    assert read(HEAD + "graph: my dag.txt").graph == GRAPH
    assert "Did you mean `my dag.txt`?" in refusal(HEAD + "graph: my_dag.txt")


@pytest.mark.parametrize("style", ["|", ">", ">-"])
def test_a_graph_keeps_its_lines_so_that_a_comment_swallows_none(read, style):
    text = f"{HEAD}graph: {style}\n  " + GRAPH.replace("\n", "\n  ").rstrip() + "\nseed: 1\n"
    assert read(text).graph == GRAPH


@pytest.mark.parametrize("bullet", ["", "- "])
def test_a_graph_without_a_bar_or_as_a_list(read, bullet):
    found = read(f"{HEAD}graph:\n  {bullet}c -> t\n  {bullet}t -> y\n")
    assert found.graph.splitlines() == ["c -> t", "t -> y"]


def test_written_settings_are_readable_to_people_and_to_older_yaml(read, tmp_path):
    more = f"estimators: [naive, bayes]\ngraph: {json.dumps(GRAPH)}"
    first = read(f"{HEAD}  treated: yes\n  threshold: 1e-9\n{more}")
    write_settings(first, tmp_path / "out.yaml")
    text = (tmp_path / "out.yaml").read_text()
    assert "graph: |\n  c -> t  # why\n  c -> y\n" in text
    assert read(text) == first
    assert read(old_yaml.safe_dump(old_yaml.safe_load(text))) == first


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(min_size=1) | st.sampled_from(["007", "null", "1e3", "<<", "~", "a: b", "#"]))
def test_any_text_survives_a_round_trip(tmp_path_factory, text):
    first = validate(
        {
            "data": {"source": "t.csv"},
            "question": {"treatment": "the t", "outcome": text, "threshold": {text: 1}},
            "graph": f"{text}\n a -> b {text}",
        }
    )
    path = tmp_path_factory.getbasetemp() / "round_trip.yaml"
    write_settings(first, path)
    assert read_settings(path) == first


def test_reading_settings_imports_nothing_heavy():
    code = "import sys, whymake.spec.load; print({'numpy', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
