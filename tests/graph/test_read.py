"""One graph, however it is written, or an error that says where."""

import json
import re

import networkx as nx
import pygraphviz
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from whymake.graph.read import match_columns, read_graph
from whymake.spec.errors import StudyError

EDGES = {("c", "t"), ("c", "y"), ("t", "y")}
DAGITTY = """dag {
bb="-3.1,-2,4,2.5"
"Blood pressure" [latent,pos="-0.5,1e-2"]
c [adjusted,pos="0,0"]
t [exposure,pos="-2.2,1.6"]
y [outcome,pos="1.4,1.6"]
"Blood pressure" -> y
c -> t [pos="0.1,0.2"]
c <-> y
y <- t
}
"""


def edges(text):
    return set(read_graph(text).graph.edges)


def refusal(text):
    with pytest.raises(StudyError) as caught:
        read_graph(text)
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "c -> t -> y\nc -> y",
        "\ufeffc->t;\r\n\r\n\tc->y;  # why\r\nt->y // because\r\n\r\n",
        "# dag {\nt <- c -> y <- t",
        "c → t → y; y ← c",
        "c --> t, y; t\u00a0-> y",
        "{c, t} -> y\n'c' -> `t`\n“c” -> \"t\"",
        "dag { c -> {t y} t -> y }",
        "dag{c->t->y<-c}",
        "/* a\nnote */ strict digraph G {\n rankdir=LR; node [shape=box]\n c:e -> t:w:n;\n"
        'subgraph cluster_0 { label=<<b>x</b>>; c, t -> y [label="a -> b", weight=-1.5] }\n'
        'y -> c [style=invis]; c [label="Confounder"] }',
        "digraph { t -> c [dir=back]; c -> y; t -> y }",
        "digraph { 0 [label=c]; 1 [label=t]; 2 [label=y]\n"
        "edge [dir=both, arrowtail=none, arrowhead=normal]; 0 -> 1 -> 2; 0 -> 2 }",
        'graph[directed 1 node[id "c" label "c"] node[id "t" label "t"] node[id "y" label "y"]\n'
        'edge[source "c" target "t"] edge[source "c" target "y"] edge[source "t" target "y"]]',
        'Creator "igraph"\nVersion 1\ngraph\n[\ndirected 1\nnode [ id 0 name "c" ]\n'
        'node [ id 1 name "t" ] node [ id 2 name "y" ] edge [ source 0 target 1 ]\n'
        "edge [ source 0 target 2 ] edge [ source 1 target 2 ] ]",
        ",c,t,y\nc,0,1,1\nt,0,0,1\ny,0,0,0\n",
        "c,t,y\n0,1,1\n0,0,1\n0,0,0\n\n",
        '"";"c";"t";"y"\r\n"t";0,0;0,0;-0,5\r\n"c";0;1;1\r\n"y";0;0;0\r\n;;;\r\n',
        "from\tc\tt\ty\nc\t\tTRUE\tTRUE\nt\t\tFALSE\tTRUE\ny\t\t\t\n",
        "c,t,y\nc,0,1,1\nt,0,0,1\ny,0,0,0",
        "sep=;\nMy graph\n\n;c;t;y;;\nc;0;1;1;;\nt;0;0;1;;\ny;0;0;0;;",
    ],
)
def test_one_graph_in_many_forms(text):
    dag = read_graph(text)
    assert (set(dag.graph.edges), set(dag.measured)) == (EDGES, {"c", "t", "y"})


def test_names_with_spaces_and_signs_need_no_quotes():
    names = ["Call waiting time", "Net income (€)", "a:b", "2nd-visit", "Men's 1/2", "$x$", "No#"]
    assert list(read_graph(" -> ".join(names)).graph) == names


def test_a_dagitty_export_keeps_its_tags():
    dag = read_graph(DAGITTY)
    assert dag.measured == ["c", "t", "y"]
    assert (dag.exposures, dag.outcomes) == ({"t"}, {"y"})
    (hidden,) = dag.hidden
    assert set(dag.graph.succ[hidden]) == {"c", "y"}
    assert dag.graph.has_edge("t", "y")


@pytest.mark.parametrize(
    "marks",
    ["u unobserved", "L latent", "s selected", "e exposure", "o outcome", "source exposure"],
)
def test_dagittys_short_marks_are_the_long_ones(marks):
    def tags(mark):
        dag = read_graph(f'dag {{ z [{mark},pos="1,2"] t [a] z -> t }}')
        return dag.unmeasured, dag.selected, dag.exposures, dag.outcomes

    short, long = map(tags, marks.split())
    assert short == long
    assert {"z"} in short


def test_graphvizs_own_attributes_are_no_marks():
    dag = read_graph(
        'digraph { a [fixedsize=true, target="_top", xlabel=""]\n'
        'a -> b [constraint=false, label="yes", weight=1] }'
    )
    assert (dag.measured, dag.outcomes) == (["a", "b"], set())


@pytest.mark.parametrize(
    "text",
    [
        "u [unmeasured]\nu -> t",
        "u [latent] -> t",
        "t <- u [Unobserved]",
        'digraph { u [observed="no"]; u -> t }',
        "digraph { { node [latent=true]; u } u -> t }",
        'graph [ directed 1 node [ id 0 label "u" observed "no" ] node [ id 1 label "t" ] '
        "edge [ source 0 target 1 ] ]",
    ],
)
def test_marking_a_node_unmeasured(text):
    assert read_graph(text).measured == ["t"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a -> b\nb causes c", "no arrow"),
        ("a -> b\nb => c", "Arrows are"),
        ("a -> b\nb - > c", "Arrows are"),
        ("a -> b\nb ->\nc", "Expected a name"),
        ("a -> b\n-> c", "Expected a name"),
        ('a -> b\nb -> "c\nc -> d', "not closed"),
        ("a -> b\nu [latnet]", "Did you mean `latent`?"),
        ("a -> b\nWeight [kg] -> b", "needs quotes"),
        ("a -> b\nb -> b", "loop"),
        ("a -> b\nb -- c", "`b -- c` is undirected"),
        ("a -> b\nb --- c", "undirected"),
        ("a -> b\nb o-o c", "undirected"),
        ("a -> b\nb o-> c", "undirected"),
        ("pdag { a -> b\nb @-> c }", "undirected"),
        ("\nmag { a -> b }", "Write a `dag`"),
        ("// from FCI\nPAG { a -> b }", "Write a `dag`"),
        ("dag { a -> b\na [latnet] }", "Did you mean `latent`?"),
        ('dag { a -> b\na [x,pos="1,2"] }', "`x`, on `a`, is not a known mark"),
        ("digraph { a -> b\na [measured=no] }", "`measured`, on `a`, is not a known mark"),
        ("a -> b\nTime [s] -> b", "needs quotes"),
        ("graph {\na -- b }", "`a -- b` is undirected"),
        ("digraph {\na -> b [dir=none] }", "`a -- b` is undirected"),
        ("digraph {\na -> b [dir=both, arrowtail=odot] }", "undirected"),
        ("dag { a -> b\nb -> c\n", "closing `}`"),
        ("dag { a -> b }\nb -> c", "nothing after"),
        ("graph [ directed 1\nnode [ id ? ] ]", "not valid GML"),
        (",a,b\na,0,x\nb,0,0", "`x` is not a number"),
        (",a,b\na,0,\uff10\nb,0,0", "is not a number"),
        (",a,b\nc,0,1\nb,0,0", "names no column"),
        (",a,b\na,0\nb,1,0", "1 values for 2 columns"),
    ],
)
def test_unreadable_text_names_its_line(text, words):
    message = refusal(text)
    assert "line 2" in message
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x -> a -> b\nc -> a\nb -> c", "a -> b -> c -> a"),
        (",a,b\na,0,1\nb,1,0", "`b -- a` is undirected"),
        ("graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 ] ]", "undirected"),
        ("digraph { 0 [label=a]; 1 [label=a]; 0 -> 1 }", "Two nodes"),
        (",a,b,note\na,0,1,x\nb,0,0,y", "is square"),
        ("# nothing", "no arrows"),
        (" -> ".join(f"x{i}" for i in range(1001)), "1,000 nodes"),
        (" -> ".join(",".join(f"{k}{i}" for i in range(300)) for k in "ab"), "50,000 arrows"),
        ("dag " + "{" * 5000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_graphs_that_cannot_be_used(text, words):
    assert words in refusal(text)


def test_a_node_that_is_no_column():
    with pytest.raises(StudyError, match=r"(?s)`Age` \(line 2\).*`age`\?.*Age \[unmeasured\]"):
        match_columns(read_graph("t -> y\nAge -> y"), ["age", "t", "y"])
    match_columns(read_graph("t -> y <-> t; Age [latent] -> y"), ["t", "y", "unused"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("wait time -> y; wiat time -> t", "Did you mean `wait time`"),
        ("wait\u00a0time -> y", "in its spaces"),
        ("wait time -> t t -> y", "separate nodes"),
    ],
)
def test_near_misses_are_explained(text, words):
    with pytest.raises(StudyError, match=words):
        match_columns(read_graph(text), ["wait time", "t", "y"])


@st.composite
def graphs(draw, letters):
    names = st.text(letters, min_size=1, max_size=6).filter(lambda name: name == name.strip())
    nodes = draw(st.lists(names, min_size=2, max_size=6, unique=True))
    pairs = [(a, b) for i, a in enumerate(nodes) for b in nodes[i + 1 :]]
    return nx.DiGraph(draw(st.lists(st.sampled_from(pairs), min_size=1)))


def statements(graph):
    quoted = {node: json.dumps(node, ensure_ascii=False) for node in graph}
    return "\n".join(f"{quoted[a]} -> {quoted[b]}" for a, b in graph.edges)


WRITERS = {
    "arrows": statements,
    "dagitty": lambda graph: f"dag {{\n{statements(graph)}\n}}",
    "gml": lambda graph: "\n".join(nx.generate_gml(graph)),
    "matrix": lambda graph: nx.to_pandas_adjacency(graph).to_csv(),
}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=80, deadline=None, derandomize=True)
@given(graphs("ab1 é€-><#;,\"'\\[]{}:/&=`"))
def test_round_trip(form, graph):
    assume(form != "matrix" or not re.search("--|->|<-", " ".join(graph)))
    assert edges(WRITERS[form](graph)) == set(graph.edges)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(graphs('ab1 é->#;,"[]{}.'))
def test_round_trip_through_graphviz(graph):
    drawn = pygraphviz.AGraph(directed=True)
    drawn.add_edges_from(graph.edges)
    drawn.layout("dot")
    assert edges(drawn.string()) == set(graph.edges)


PIECES = [*'ab01 \n,;"[]{}#=:', "->", "<->", "--", "dag {", "graph [", "node", "edge", " id "]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_graph_or_a_message(text):
    try:
        assert nx.is_directed_acyclic_graph(read_graph(text).graph)
    except StudyError as error:
        assert "graph" in str(error)
