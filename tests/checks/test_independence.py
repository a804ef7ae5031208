"""The graph check finds missing arrows, and stays quiet on true graphs however awkward."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support import public, row, study
from whymake.checks.confounding.graph import MOST_ROWS, MOST_TESTS, TRIVIAL, graph_check
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.graph.adjustment import valid_sets
from whymake.graph.read import read_graph
from whymake.spec.check import Subject
from whymake.spec.checks import CHECKS
from whymake.spec.settings.checks import Checks

GRAPH = "z -> t -> y; c -> t, y"


def checked(frame, graph=GRAPH, t="t", y="y", task=None, **sample):
    dag = read_graph(graph)
    covariates = next(iter(valid_sets(dag, t, y, 1)), ("c",))
    sample = Sample(frame, t, y, covariates, **sample)
    findings = graph_check(Task(sample, dag=dag, **(task or {})), Checks())
    return row(findings["checks"], check="graph"), findings["independencies"]


def simulate(n=1500, direct=lambda z: 0, linked=0.0, seed=1):
    rng = np.random.default_rng(seed)
    c, z, noise = rng.normal(size=(3, n))
    z += linked * c
    t = rng.binomial(1, expit(z + c)).astype(float)
    return pd.DataFrame({"c": c, "z": z, "t": t, "y": t + c + direct(z) + noise})


def test_a_true_graph_passes():
    check, table = checked(simulate())
    assert check.status == "pass"
    assert check.value <= check.limit
    assert set(zip(table["first"], table["second"], strict=True)) == {("z", "y"), ("z", "c")}


@pytest.mark.parametrize("direct", [lambda z: 0.3 * z, lambda z: 0.3 * z**2])
def test_a_confounder_drawn_as_an_instrument_fails(direct):
    check, table = checked(simulate(direct=direct))
    assert check.status == "fail"
    assert "`z -> y`" in check.message
    assert row(table, status="fail").missing_edge == "z -> y"


def test_the_effect_size_is_the_partial_correlation():
    frame = simulate(direct=lambda z: 0.4 * z, n=5000)
    precision = np.linalg.inv(frame.cov())
    expected = -precision[1, 3] / np.sqrt(precision[1, 1] * precision[3, 3])
    assert checked(frame)[0].value == pytest.approx(expected, abs=0.01)


def test_a_harmless_missing_arrow_only_warns():
    check, table = checked(simulate(linked=0.5))
    assert check.status == "warn"
    assert row(table, status="warn").missing_edge == "z -> c"


def test_two_arrows_that_matter_only_together_fail():
    check, table = checked(simulate(direct=lambda z: 0.5 * z), "c -> t -> y; c -> y; z")
    assert check.status == "fail"
    assert set(table.loc[table["status"] == "fail", "missing_edge"]) == {"z -> t", "z -> y"}


def test_a_broken_exclusion_fails_an_instrument_study():
    frame = simulate(direct=lambda z: 0.5 * z)
    assert checked(frame, instruments=("z",))[0].status == "fail"


@pytest.mark.parametrize(
    "shape",
    [lambda a, b: np.sin(2 * a) + b**2, lambda a, b: 2 * a * b, lambda a, b: 3.0 * (a > b)],
)
def test_curves_interactions_and_uneven_noise_do_not_fire(shape):
    rng = np.random.default_rng(2)
    a, b, e, f = rng.normal(size=(4, 4000))
    z = shape(a, b) + e * (0.5 + np.abs(a))
    t = rng.binomial(1, expit(z / 2)).astype(float)
    y = t + shape(a, b) + f * (0.5 + np.abs(a))
    frame = pd.DataFrame({"a": a, "b": b, "z": z, "t": t, "y": y})
    assert checked(frame, "a, b -> z, y; z -> t -> y")[0].status == "pass"


def test_a_deterministic_collider_does_not_fire():
    graph = "visits -> discount -> sales; visits -> sales; discount -> is_loyal <- sales"
    check, _ = checked(public("sales_dag").astype(float), graph, "discount", "sales")
    assert check.status in ("pass", "not_evaluated")


def test_a_trivial_arrow_passes_on_a_huge_table():
    check, table = checked(simulate(n=300_000, direct=lambda z: 0.03 * z))
    assert check.status == "pass"
    assert f"{table['n'].max():,} rows drawn at random" in check.message
    assert table["n"].max() == pytest.approx(MOST_ROWS, rel=0.03)


@pytest.mark.parametrize(("slope", "status"), [(0, "pass"), (0.4, "fail")])
@pytest.mark.parametrize("rare", ["t", "y"])
def test_an_arrow_into_something_rare_is_not_trivial(rare, slope, status):
    rng = np.random.default_rng(0)
    c, z = rng.normal(size=(2, 200_000))
    event = rng.binomial(1, expit(-6 + 0.3 * c + slope * z))
    if rare == "t":
        columns, graph = {"t": event, "y": rng.normal(c + z)}, "c -> t -> y; c, z -> y"
    else:
        columns, graph = {"t": rng.binomial(1, expit(c + z)), "y": event}, GRAPH
    frame = pd.DataFrame({"c": c, "z": z, **columns}, dtype=float)
    task = Task(Sample(frame, "t", "y", ("c",)), dag=read_graph(graph))
    assert row(graph_check(task, Checks())["checks"]).status == status


def test_copied_rows_count_once_when_clustered():
    frame = simulate(n=100).loc[np.repeat(range(100), 100)].reset_index(drop=True)
    clustered = checked(frame, cluster=np.repeat(range(100), 100))[0]
    assert clustered.status == "pass"
    assert clustered.limit > 3 * TRIVIAL


def test_weights_undo_selection_on_a_collider():
    frame = simulate(n=8000)
    chance = np.where(frame["z"] * frame["c"] > 0, 0.9, 0.3)
    kept = np.random.default_rng(3).random(len(frame)) < chance
    assert checked(frame[kept])[0].status != "pass"
    assert checked(frame[kept], weights=1 / chance[kept])[0].status == "pass"


def test_categories_and_blanks():
    rng = np.random.default_rng(4)
    village, kind = rng.integers(300, size=2000), rng.integers(3, size=2000)
    t = rng.binomial(1, expit(kind - 1 + np.sin(village))).astype(float)
    y = t + 2 * np.sin(village) + rng.normal(size=2000)
    z = pd.Categorical.from_codes(np.where(rng.random(2000) < 0.2, -1, kind), list("abc"))
    frame = pd.DataFrame({"c": pd.Categorical(village), "z": z, "t": t, "y": y})
    check, table = checked(frame)
    assert check.status == "pass"
    assert set(table["n"]) == {z.notna().sum()}
    assert checked(frame.assign(y=y + 0.6 * (kind == 1)))[0].status == "fail"


def test_two_arms_of_three_are_a_selection_on_the_treatment():
    frame = simulate(n=4000)
    arm = np.digitize(frame["z"] + frame["c"] + simulate(4000, seed=5)["z"], [-1, 0.3])
    frame = frame.assign(y=frame["y"] - frame["t"] + arm, t=arm.astype(float))[arm < 2]
    assert checked(frame)[0].status == "warn"
    assert checked(frame, task={"other_arms": True})[0].status == "pass"


@pytest.mark.parametrize(
    ("frame", "graph", "reason"),
    [(simulate(), "c -> t -> y; c -> y", "implies no"), (simulate(n=12), GRAPH, "too few")],
)
def test_nothing_testable_is_not_evaluated(frame, graph, reason):
    check, _ = checked(frame, graph)
    assert check.status == "not_evaluated"
    assert reason in check.message


def test_without_a_graph():
    sample = Sample(simulate(), "t", "y", ("c",))
    assert row(graph_check(Task(sample), Checks())["checks"]).status == "not_evaluated"
    assert not CHECKS["graph"].applies(Subject(sample, "backdoor", Checks(), randomised=True))


def test_a_wide_graph_is_capped_and_still_tests_what_matters():
    frame = simulate(direct=lambda z: 0.5 * z)
    noise = pd.DataFrame(np.random.default_rng(6).normal(size=(len(frame), 40))).add_prefix("x")
    check, table = checked(frame.join(noise), f"{', '.join(noise)} -> t, y; {GRAPH}")
    assert (check.status, len(table)) == ("fail", MOST_TESTS)
    assert "implies more" in check.message


@pytest.mark.parametrize("fixed", ["filter", "blanks", "copy", "sum"])
@pytest.mark.parametrize(
    ("estimator", "graph"),
    [
        ("regression", "a, b, r -> t, y; t -> y; z -> t"),
        ("iv", "a, b, r -> z, y; z -> t -> y; t <-> y"),
        ("frontdoor", "a, b, r -> t, m, y; t -> m -> y; t <-> y"),
    ],
)
def test_a_confounder_that_the_rows_hold_fixed_counts_as_adjusted(estimator, graph, fixed):
    """The graph lacks the harmless `a -> b`."""
    rng = np.random.default_rng(0)
    a, b, z, m, y = rng.normal(size=(5, 600))
    b, r = a + b, {"copy": 2 * a, "sum": 2 * a + b}.get(fixed, rng.integers(2, size=600))
    t = rng.normal(z)
    frame = pd.DataFrame({"a": a, "b": b, "r": r, "z": z, "t": t, "m": m + t, "y": y + a})
    frame["y"] = frame["y"].mask((r == 0) & (fixed == "blanks"))
    found = study(
        frame,
        question={"treatment": "t", "outcome": "y"},
        graph=graph,
        data={"missing": "drop"} | ({"where": "r == 1"} if fixed == "filter" else {}),
        estimators=[estimator],
        checks={"repetitions": 0},
    )
    assert "graph" not in found.answers[0].failed
