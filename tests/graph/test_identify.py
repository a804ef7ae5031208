"""Identification against textbook graphs, brute force and the algebra of linear models."""

import os
import subprocess
import sys
import time
from itertools import chain, combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT, row
from whymake.graph.adjustment import judge, valid_sets
from whymake.graph.dag import Dag
from whymake.graph.effect import Effect, Route
from whymake.graph.identify import identify, identify_listed
from whymake.graph.implications import independencies
from whymake.graph.read import read_graph
from whymake.graph.separation import Separation
from whymake.spec.errors import StudyError

M_BIAS = "t -> y; t <-> m <-> y"


def found(text, **more):
    return identify(read_graph(text), "t", "y", **more)


@pytest.mark.parametrize(
    ("text", "adjustment", "everything"),
    [
        ("c -> t -> y; c -> y; p -> y; z -> t", ("c", "p"), None),
        ("c -> t -> y; c -> y; t -> k <- y", ("c",), ("c", "k")),
        ("t -> m -> y; p -> m", ("p",), ("m", "p")),
        (M_BIAS, (), ("m",)),
        ("t -> y; a -> t, m; b -> m, y; m -> t, y", ("m", "b"), None),
        ("t -> y; u [latent] -> w, y; w -> t", ("w",), None),
        ("t -> y; age -> income -> t; age -> y", ("age",), None),
        ("t -> y; p -> u [latent] -> y", ("p",), None),
    ],
)
def test_textbook_graphs(text, adjustment, everything):
    result = found(text)
    assert (result.adjustment, result.everything, result.open_path) == (
        adjustment,
        everything,
        None,
    )


def test_roles():
    result = found(
        f"{M_BIAS}; c -> t, y; z -> t; far -> p -> y; t -> d -> y -> after; t -> k <- y\n"
        "c -> idle; c -> w -> t; u [latent] -> y"
    )
    roles = result.findings["roles"].set_index("variable")
    assert roles["role"].to_dict() == {
        "t": "treatment",
        "y": "outcome",
        "m": "collider",
        "c": "confounder",
        "z": "instrument",
        "far": "outcome cause",
        "p": "outcome cause",
        "d": "mediator",
        "after": "consequence",
        "k": "collider",
        "idle": "bystander",
        "u": "unmeasured",
        "w": "treatment cause",
    }
    assert list(roles.index[roles["adjusted"]]) == ["c", "p"]
    assert "`p`" in roles.loc["far", "reason"]
    paths = result.findings["paths"]
    assert row(paths, path="t ↔ m ↔ y").blocked_by == "Leaving the collider `m` alone"
    assert row(paths, path="t ← c → y").blocked_by == "Adjusting for `c`"
    assert not paths["open"].any()


@pytest.mark.parametrize(
    ("text", "instrument", "frontdoor"),
    [
        ("z -> t -> y; c -> t, y", Route(("z",), ("c",)), None),
        ("z, w -> t -> y; c -> z, y", Route(("z", "w"), ("c",)), None),
        ("far -> z -> t -> y", Route(("z",), ()), None),
        ("z -> t, w; w -> y; t -> y", Route(("z",), ("w",)), None),
        ("z -> t -> y; z <-> w <-> y", Route(("z",), ()), None),
        ("z -> t -> y; z -> y", None, None),
        ("z [latent] -> t -> y", None, None),
        ("t -> m -> y; c -> t, m, y", None, Route(("m",), ("c",))),
        ("t -> a, b -> y", None, Route(("a", "b"), ())),
        ("t -> a -> b -> y; b <-> t", None, Route(("a",), ())),
        ("t -> m -> y; t -> y", None, None),
        ("t -> m -> y; m <-> y", None, None),
    ],
)
def test_ways_round_hidden_confounding(text, instrument, frontdoor):
    result = found(f"{text}; t <-> y")
    assert (result.adjustment, result.open_path) == (None, "t ↔ y")
    assert (result.instrument, result.frontdoor) == (instrument, frontdoor)


def test_roles_follow_the_instrument_when_no_set_is_valid():
    roles = found("z -> t -> y; t <-> y; c -> z, y").findings["roles"]
    assert row(roles, variable="z").role == "instrument"
    assert list(roles.loc[roles["adjusted"], "variable"]) == ["c"]


def test_no_path_to_the_outcome_gives_a_notice():
    result = found("c -> t, y; t -> d")
    assert result.adjustment == ("c",)
    assert "no path" in result.findings["notices"]["message"][0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dag { x [exposure] x -> t -> y }", "tags `x` as the exposure"),
        ("dag { t [outcome] t -> y }", "tags `t` as the outcome"),
        ("T -> y", "Did you mean `T`?"),
        ("t [latent] -> y", "unmeasured"),
        ("y -> m -> t", "y → m → t"),
        ("t -> y -> s [selected]", "choice of rows"),
    ],
)
def test_graphs_that_contradict_the_question(text, words):
    with pytest.raises(StudyError, match=words.replace("?", r"\?")):
        found(text)


def test_another_outcome_is_neither_a_contradiction_nor_a_bad_control():
    result = found("dag { other [outcome] t -> y t -> other }", outcomes=["other", "y"])
    assert (result.adjustment, result.everything) == ((), None)


def test_a_filter_on_a_collider_is_allowed_for():
    dag = read_graph("t -> y; a -> t, m; m <-> y")
    assert identify(dag, "t", "y").adjustment == ()
    assert identify(dag.filtered_on(["m"]), "t", "y").adjustment == ("a",)
    assert identify(read_graph(M_BIAS).filtered_on(["m"]), "t", "y").adjustment is None


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([], "t ← c → y is open. Add `c`."),
        (["c", "m"], "Leave out `m`."),
        (["c", "d"], "mediator"),
        (["c", "k"], "through `y`"),
        (["c", "u"], "unmeasured"),
    ],
)
def test_judging_says_why(names, words):
    dag = read_graph(f"{M_BIAS}; c -> t, y; t -> d -> y -> k; u [latent] -> y")
    judgement = judge(dag, "t", "y", names)
    assert not judgement.valid
    assert words in judgement.reason


def test_a_list_is_used_as_given():
    result = identify_listed("t", "y", ["b", "a"], ["p"])
    assert result.adjustment == ("b", "a", "p")
    assert len(result.findings["edges"]) == 6
    with pytest.raises(StudyError, match="is the outcome"):
        identify_listed("t", "y", ["y"])


def test_spelling_changes_nothing():
    text = "{0} -> {1} -> t -> y; {0}, {2} -> y; {3} -> t"
    plain, odd = ("a", "b", "c", "d"), ("z z", "Y", "€", "0")
    first, second = found(text.format(*plain)), found(text.format(*odd))
    rename = dict(zip(plain, odd, strict=True))
    assert tuple(map(rename.get, first.adjustment)) == second.adjustment
    assert tuple(map(rename.get, first.instrument.variables)) == second.instrument.variables


@pytest.mark.slow
def test_the_hash_seed_changes_nothing():
    code = (
        "from tests.graph.test_identify import *; r = found(dense(30, 0.15) + '; x1 <-> x2');"
        "print(r.adjustment, r.instrument, [t.to_csv() for t in r.findings.tables.values()])"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def random_effect(seed):
    rng = np.random.default_rng(seed)
    names = [str(name) for name in rng.permutation(list("abcdefg"))]
    graph = nx.DiGraph()
    graph.add_nodes_from(sorted(names))
    graph.add_edges_from(pair for pair in combinations(names, 2) if rng.random() < 0.4)
    t, y = (names[i] for i in sorted(rng.choice(range(1, 7), 2, replace=False)))
    latent = frozenset(n for n in names if n not in (t, y) and rng.random() < 0.25)
    return Dag(graph, latent), t, y


class Linear:
    """A linear model with random weights, whose covariances say what each method would give."""

    def __init__(self, graph, seed):
        self.at = {name: place for place, name in enumerate(graph)}
        weights = nx.to_numpy_array(graph)
        weights *= np.random.default_rng(seed).uniform(0.5, 1.5, weights.shape)
        self.total = np.linalg.inv(np.eye(len(weights)) - weights)
        self.covariance = self.total.T @ self.total

    def slopes(self, target, names):
        at = [self.at[name] for name in names]
        return np.linalg.solve(
            self.covariance[np.ix_(at, at)], self.covariance[at, self.at[target]]
        )

    def is_effect(self, value, t, y):
        return abs(value - self.total[self.at[t], self.at[y]]) < 1e-9


def subsets(names):
    return chain.from_iterable(combinations(names, size) for size in range(len(names) + 1))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_every_answer_recovers_the_effect_of_a_linear_model(seed):
    dag, t, y = random_effect(seed)
    model, result = Linear(dag.graph, seed), identify(dag, t, y)
    others = [name for name in dag.measured if name not in (t, y)]
    valid = {s for s in subsets(others) if model.is_effect(model.slopes(y, [t, *s])[0], t, y)}
    assert valid == {s for s in subsets(others) if judge(dag, t, y, s).valid}
    assert (result.adjustment is None) == (not valid) == (result.open_path is not None)
    assert set(valid_sets(dag, t, y, 20)) <= valid
    if valid:
        assert result.adjustment in valid
        assert not set(result.adjustment) & dag.descendants(t)
        assert "paths" not in result.findings or not result.findings["paths"]["open"].any()
    if route := result.instrument:
        names = [*route.variables, *route.controls]
        assert not set(names) & (dag.descendants(t) | dag.unmeasured)
        ratios = (model.slopes(y, names) / (model.slopes(t, names) + 1e-300))[
            : len(route.variables)
        ]
        assert all(model.is_effect(ratio, t, y) for ratio in ratios)
    if route := result.frontdoor:
        onward = model.slopes(y, [*route.variables, t, *route.controls])
        inward = [model.slopes(m, [t, *route.controls])[0] for m in route.variables]
        assert model.is_effect(onward[: len(inward)] @ inward, t, y)
    for claim in independencies(Effect(dag, t, y)):
        assert abs(model.slopes(claim.effect, [claim.cause, *claim.given])[0]) < 1e-9


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_separation_agrees_with_networkx(seed):
    dag, t, y = random_effect(seed)
    separation = Separation.of(dag.graph)
    for held in subsets([name for name in dag.graph if name not in (t, y)]):
        path = separation.open_path(t, y, held)
        expected = nx.is_d_separator(dag.graph, {t}, {y}, set(held))
        assert separation.separated(t, y, held) == expected == (path is None)
        assert path is None or nx.is_simple_path(dag.graph.to_undirected(), path)


def dense(size, density):
    rng = np.random.default_rng(0)
    names = [f"x{i}" for i in range(size - 2)]
    names[size // 2 : size // 2] = ["t"]
    pairs = combinations([*names, "y"], 2)
    return "\n".join(f"{a} -> {b}" for a, b in pairs if rng.random() < density)


LARGE = {
    "100 confounders": ", ".join(f"c{i}" for i in range(100)) + " -> t, y; t -> y",
    "half of all arrows": dense(200, 0.5),
    "every arrow": dense(200, 1),
    "not identified": dense(200, 0.5) + "\nt <-> y",
}


@pytest.mark.parametrize("name", LARGE)
def test_large_graphs_take_under_five_seconds(name):
    found("t -> y")
    start = time.process_time()
    dag = read_graph(LARGE[name])
    result = identify(dag, "t", "y")
    assert time.process_time() - start < 5
    assert result.findings["paths"]["capped"].all()
    assert (result.adjustment is None) == (name == "not identified")
    if result.adjustment:
        assert not set(result.adjustment) & dag.descendants("t")
        dag.graph.remove_edges_from(list(dag.graph.out_edges("t")))
        assert nx.is_d_separator(dag.graph, {"t"}, {"y"}, set(result.adjustment))
