"""Groups of baseline variables that may be related in any way."""

from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.report.test_graph import words
from tests.support import row, study
from whymake.graph.effect import Effect
from whymake.graph.identify import identify
from whymake.graph.implications import independencies
from whymake.graph.read import read_graph
from whymake.report.figures.drawing import draw
from whymake.spec.errors import StudyError

QUESTION = {"treatment": "t", "outcome": "y"}
ARROWS = "a, b, c -> t, y; t -> y"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    u, w, *noise = rng.normal(size=(6, 800))
    a, c = u + noise[0], u + noise[1]
    b = a + w + noise[2]
    t = rng.binomial(1, expit(0.3 * (a + b - c)))
    y = 2 * t + a + b + c + noise[3]
    return pd.DataFrame({"w": w, "a": a, "b": b, "c": c, "t": t, "y": y})


@pytest.mark.parametrize(
    "text",
    [
        "a, b [related] -> y",
        "a [related] -> y; b [related=yes] -> y",
        "dag { {a b} [related] a -> y b -> y }",
        "digraph { 1 [label=a, related=true]; 2 [label=b, related=true]; 3 [label=y]; 1, 2 -> 3 }",
        'graph [ directed 1 node [ id 0 label "a" related "yes" ] node [ id 1 label "b" related 1 ]'
        ' node [ id 2 label "y" related 0 ] edge [ source 0 target 2 ] ]',
    ],
)
def test_each_format_reads_the_mark(text):
    assert read_graph(text).related == {"(related variables)": ["a", "b"]}


def test_named_groups_are_unrelated_to_each_other():
    dag = read_graph("a, b [related] -> y; c, d [related=weather] -> y; t -> y")
    pairs = {(each.cause, each.effect) for each in independencies(Effect(dag, "t", "y"))}
    assert ("a", "c") in pairs
    assert not pairs & {("a", "b"), ("c", "d")}


def test_what_is_separated_stays_so_however_the_members_are_joined():
    rng, members, claims = np.random.default_rng(0), ["a", "b", "c"], 0
    for _ in range(150):
        pairs = combinations(["u", "w", *members, "v", "t", "y"], 2)
        lines = [f"{x} -> {z}" for x, z in pairs if z not in "abc" or x not in "abc"]
        lines = ["t -> y", "u [latent]", *(line for line in lines if rng.random() < 0.3)]
        dag = read_graph("\n".join(["a, b, c [related]", *lines]))
        joins = combinations(rng.permutation(members), 2)
        lines += [f"{x} {rng.choice(['->', '->', '<->'])} {z}" for x, z in joins]
        truth = read_graph("\n".join(lines)).graph
        for each in independencies(Effect(dag, "t", "y")):
            claims += 1
            assert nx.is_d_separator(truth, each.cause, each.effect, set(each.given))
        if (adjusted := identify(dag, "t", "y").adjustment) is not None:
            truth.remove_edge("t", "y")
            assert nx.is_d_separator(truth, "t", "y", set(adjusted))
    assert claims > 300


def test_a_cause_of_one_member_reaches_the_others():
    """If `a -> b`, a path runs through both. A hidden cause of the two would miss that."""
    found = identify(read_graph("a, b [related]; t <-> a; b <-> y; t -> y"), "t", "y")
    assert found.adjustment == ()
    found = identify(read_graph("a, b [related]; t <-> a; b -> y; b <-> y; t -> y"), "t", "y")
    assert found.adjustment is None
    assert "(related variables)" in found.open_path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a, t [related]; a, t -> y", "`t` is marked `related`, but is the treatment"),
        ("a, y [related]; t -> y", "`y` is marked `related`, but the treatment affects it"),
        ("a, y [related]; t -> k <- y", "`y` is marked `related`, but is the outcome"),
        ("a, m [related]; t -> m -> y", "`m` is marked `related`, but the treatment affects it"),
        ("a, m [related]; a -> t -> m -> y", "`t` lies between `a` and `m`"),
        ("a, b [related]; c, d [related=2]; a -> c; d -> b; t -> y", "`a` lies between `d` and"),
        ("a -> b [related]; t -> y", "`b` is marked `related`, and is alone"),
        ("a, b [related]; b, c [related=2]; t -> y", "`b` is in two `related` groups"),
        ("a, b [relatd]; t -> y", "Did you mean `related`"),
    ],
)
def test_a_group_that_would_mislead_is_refused(text, message):
    with pytest.raises(StudyError, match=message):
        identify(read_graph(text), "t", "y")


def test_the_graph_checks_advice_ends_its_warning(frame):
    def checked(graph):
        found = study(frame, question=QUESTION, graph=graph, estimators=["regression"])
        return found.answers[0], row(found.findings["checks"], check="graph")

    before, warned = checked(graph := f"{ARROWS}; w -> b")
    assert warned.status == "warn"
    assert "`a, b, c [related]`" in warned.message
    after, passed = checked(f"{graph}; a, b, c [related]")
    assert passed.status == "pass"
    assert after == before


def test_200_variables_imply_nothing_and_are_drawn_as_one():
    names = [f"x{i}" for i in range(200)]
    dag = read_graph(f"{', '.join(names)} [related] -> t, y; t -> y")
    found = identify(dag, "t", "y")
    assert list(found.adjustment) == names
    assert not list(independencies(Effect(dag, "t", "y")))
    assert set(found.findings["roles"]["variable"]) == {*names, "t", "y"}
    drawn = " ".join(words(draw(found.findings["nodes"], found.findings["edges"])))
    assert "200 variables" in drawn
    assert "Related variables" in drawn


def test_scenarios_change_anything_but_a_member(frame):
    def changed(**changes):
        settings = {"graph": f"{ARROWS}; w -> b; a, b, c [related]"}
        model = {"outcomes": ["y"], "resamples": 20, "mechanisms": dict.fromkeys("abcy", "linear")}
        scenarios = {name: {name: {"add": by}} for name, by in changes.items()}
        return study(frame, **settings, model=model, scenarios=scenarios).findings["scenarios"]

    found = row(changed(w=0.5), variable="y", kind="intervention")
    # Through `b`, and a little more through the treatment that `b` makes likelier.
    assert found.ci_low < 0.5 * (1 + 2 * 0.065) < found.ci_high
    with pytest.raises(StudyError, match="It changes `a`, which is marked `related`"):
        changed(a=1)
