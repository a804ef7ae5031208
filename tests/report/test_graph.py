"""The drawn graph, and the section around it."""

from itertools import combinations
from xml.etree import ElementTree

import pytest

from tests.report.support import section_html, text_of
from whymake.graph.identify import identify, identify_listed
from whymake.graph.read import read_graph
from whymake.graph.tables import drawing_tables
from whymake.report.figures.drawing import draw
from whymake.report.graph import section
from whymake.spec.folder import Run
from whymake.spec.load import validate


def shown(found, **basis):
    question = {"treatment": "t", "outcome": "y"}
    settings = validate({"data": {"source": "t.csv"}, "question": question, **basis})
    return text_of(section_html(Run([], found.findings, settings, {}), section, per="run"))


def words(svg):
    texts = ElementTree.fromstring(svg.source).iter("{http://www.w3.org/2000/svg}text")
    return [text.text.replace("\N{NO-BREAK SPACE}", " ").strip() for text in texts]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("c -> t -> y; c -> y; t -> k <- y", ["adjusts for c.", "k Collider No", "t ← c → y"]),
        ("t -> y", ["nothing is adjusted for"]),
        ("z -> t -> y; t <-> y", ["path t ↔ y", "instrumenting with z", "stays open"]),
        (",".join(f"c{i}" for i in range(30)) + " -> t, y; t -> y", ["The 20 shortest"]),
    ],
)
def test_the_section_explains_the_adjustment(graph, expected):
    text = shown(identify(read_graph(graph), "t", "y"), graph=graph)
    assert [phrase for phrase in expected if phrase not in text] == []


def test_lists_and_experiments():
    assert "adjusts for a, as listed" in shown(identify_listed("t", "y", ["a"]), confounders=["a"])
    assert "randomised" in shown(identify_listed("t", "y", []), confounders=[])


def test_names_and_labels_stay_text():
    names = ["<script>", "a:b", r"\N", "A &amp; B", '"q"', "end\\", "<b>x</b>", "é€", "node"]
    tables = identify_listed("t", "y", names).findings
    svg = draw(tables["nodes"], tables["edges"].assign(label=r"<i>\E"))
    assert {*names, r"<i>\E", "Confounder", "Adjusted for"} <= set(words(svg))


def test_large_graphs_are_summarised():
    alike = identify_listed("t", "y", [f"c{i}" for i in range(100)]).findings
    assert any(w.startswith("100 variables") for w in words(draw(alike["nodes"], alike["edges"])))
    dense = drawing_tables(
        read_graph("\n".join(f"x{a} -> x{b}" for a, b in combinations(range(200), 2)))
    )
    assert "leaves out 190 nodes" in draw(dense["nodes"], dense["edges"]).caption
