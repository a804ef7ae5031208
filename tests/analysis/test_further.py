import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from statsmodels.stats.meta_analysis import combine_effects

import whymake
from benchmarks.panel import SETTINGS, World
from tests.pipeline.support import table
from tests.simulate import at_a_cutoff
from tests.support import study
from whymake.analysis.further.segments import segments
from whymake.data.rows.selection import RowSelection
from whymake.data.table import Table
from whymake.spec.errors import StudyError, UnreliableWarning
from whymake.spec.load import validate

QUICK = {
    "question": {"treatment": "t", "outcome": "y"},
    "confounders": ["x", "region"],
    "estimators": ["regression"],
    "learners": {"folds": 2, "repeats": 1},
    "checks": {"repetitions": 0, "self_test": False},
}


@pytest.fixture(scope="module")
def frame():
    frame = table(effect=0.0, n=900).assign(region=np.tile(["east", "north", "west"], 300))
    frame["y"] += frame["t"] * frame["region"].map({"east": 2.0, "north": 0.0, "west": 1.0})
    frame["site"] = frame["region"].mask((frame.index < 30) & (frame["t"] == 1), "treated only")
    return frame


@pytest.fixture(scope="module")
def run(frame):
    named = {
        "tested": {"checks": {"self_test": True}},
        "more": {"estimators": ["ipw", "naive"], "question": {"level": 0.9}},
        "ignored": {"primary": "naive"},
        "queried": {"data": {"query": "select * replace (10 * y as y) from source"}},
        "typo": {"data": {"query": "select nope from source"}},
    }
    with pytest.warns(UnreliableWarning, match="`ignored`, `typo` and `treated only`"):
        return whymake.run(frame, **QUICK, analyses=named, for_each="site")


def levels(frame, column="g", **more):
    settings = {"data": {"source": "frame"}, "for_each": column} | QUICK | more
    return segments(Table.of(frame), validate(settings))


def test_the_main_answer_is_as_it_was_and_a_segment_is_its_own_study(frame, run):
    assert run.answers == study(frame, **QUICK).answers
    assert run.further["east"] == study(frame, **QUICK, data={"where": "site == 'east'"}).answers
    assert run.further["queried"][0].estimate == pytest.approx(10 * run.answers[0].estimate)
    assert list(run.analyses)[:3] == ["analysis", "outcome", "contrast"]


def test_only_the_primary_and_its_gates_run_unless_more_is_asked(run):
    estimates, checks = run.findings["analysis_estimates"], run.findings["analysis_checks"]
    ran = estimates.groupby("analysis")["estimator"].agg(set)
    assert (ran["east"], ran["more"]) == ({"regression"}, {"ipw", "naive"})
    status = checks.set_index(["analysis", "check"]).sort_index()["status"]
    assert list(status.loc[[("tested", "self_test")]]) == ["pass"]
    assert "robustness_value" in status["more"]
    assert "robustness_value" not in status["east"]


def test_intervals_allow_for_the_number_of_analyses(run):
    rows = run.analyses.set_index("analysis").loc[["east", "more"]]
    stretch = (rows["family_high"] - rows["family_low"]) / (rows["ci_high"] - rows["ci_low"])
    tails = np.array([0.025, 0.05])
    assert list(stretch) == pytest.approx(norm.isf(tails / 9) / norm.isf(tails), rel=0.02)


def test_segments_are_tested_for_a_difference(run):
    rows = run.analyses.query("segment and status == 'ok'")
    se = (rows["ci_high"] - rows["ci_low"]) / 2 / norm.isf(0.025)
    reference = combine_effects(rows["estimate"].to_numpy(), se.to_numpy() ** 2)
    (test,) = run.findings["analysis_differences"].itertuples()
    assert (test.segments, test.q) == (3, pytest.approx(reference.q))
    assert "differs among the reliable levels of `site` by more than chance" in repr(run)


def test_each_failure_has_its_row_and_its_reason(run):
    rows = run.analyses.set_index("analysis")
    assert list(rows.index[rows["status"] == "failed"]) == ["typo", "treated only"]
    assert "no column `nope`" in rows["note"]["typo"]
    assert (rows["verdict"]["ignored"], rows["failed"]["ignored"]) == ("unreliable", "confounding")
    (veto,) = run.findings["analysis_checks"].query("status == 'fail' and analysis == 'ignored'")[
        "message"
    ]
    assert veto in repr(run)
    page = run._repr_html_()
    assert "could not be drawn" not in page
    assert "<code>treated only</code> could not be run" in page


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (['a"b', "c'd “e”", "=`f`", None], ["=`f`", 'a"b', "c'd “e”", "(blank)"]),
        ([-1, 10, 2, np.nan], ["-1", "2", "10", "(blank)"]),
        ([0.1 + 0.2, 1e-9], ["1e-09", "0.30000000000000004"]),
        (["007", "7", "1.10", "n/k"], None),
        ([True, False], ["0", "1"]),
        (["(blank)", None], ["(blank)", "((blank))"]),
        (
            pd.to_datetime(["2024-01-01", "2024-02-01", None]),
            ["2024-01-01", "2024-02-01", "(blank)"],
        ),
        (pd.to_datetime(["2024-01-01 00:00", "2024-01-01 12:00"]), None),
        (pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"), None),
    ],
)
def test_every_row_is_in_one_level(values, names):
    frame = pd.DataFrame({"odd `g`": pd.Series(values).repeat(2).reset_index(drop=True)})
    filters = levels(frame, "odd `g`").filters
    data = validate({"data": {"source": "frame"}} | QUICK).data
    kept = [
        list(
            RowSelection(
                Table.of(frame), data.model_copy(update={"where": w}), [], None
            ).frame.index
        )
        for w in filters.values()
    ]
    assert sorted(row for rows in kept for row in rows) == list(frame.index)
    assert names in (None, list(filters))


def test_levels_are_those_of_the_filtered_rows_and_may_share_clusters():
    frame = pd.DataFrame({"g": list("aabbc"), "x": [1, 1, 1, 1, 9], "id": [1, 2, 2, 3, 4]})
    found = levels(frame, data={"source": "frame", "where": "x < 2 or x > 20"})
    assert found.filters["b"] == '(x < 2 or x > 20) and `g` == "b"'
    assert (list(found.filters), found.independent) == (["a", "b"], True)
    assert not levels(frame, data={"source": "frame", "cluster": "id"}).independent


def test_a_column_that_cannot_segment_is_refused():
    frame = pd.DataFrame({"g": np.arange(101) / 7, "region": "a"})
    with pytest.raises(StudyError, match="at most 100 levels, and `g` has 101"):
        levels(frame)
    with pytest.raises(StudyError, match="Did you mean `region`"):
        levels(frame, "regoin")
    with pytest.raises(StudyError, match="which the treatment can affect"):
        levels(frame, confounders=None, graph="t -> g -> y")
    with pytest.raises(StudyError, match="which the question is about"):
        levels(frame, "y")


def test_an_experiments_levels_must_not_depend_on_the_arm():
    rng, experiment = np.random.default_rng(0), {"confounders": [], "estimators": ["lin"]}
    store = np.repeat(np.arange(40), 50)
    frame = pd.DataFrame({"store": store, "g": store // 5, "t": rng.integers(2, size=2000), "y": 0})
    assert len(levels(frame, **experiment).filters) == 8
    opened = frame.assign(g=rng.random(2000) < 0.3 + 0.2 * frame["t"])
    by_store = frame.assign(t=rng.integers(2, size=40)[store])
    counted = opened.value_counts(["g", "t", "y"]).mul(10**4).reset_index()
    for rows, data in ((opened, {}), (by_store, {}), (counted, {"counts": "count"})):
        with pytest.raises(StudyError, match="more than randomisation allows"):
            levels(rows, **experiment, data={"source": "frame"} | data)
    assert levels(opened, **experiment, blocks="g").filters
    assert levels(by_store, **experiment, data={"source": "frame", "cluster": "store"}).filters


def test_a_node_of_the_graph_can_segment(frame):
    graph = {"confounders": None, "graph": "x -> t -> y\nx -> y\nregion -> y\nregion -> t"}
    found = study(frame, **QUICK | graph, for_each="region").further
    assert [found[name][0].adjusted_for for name in found] == [["x"]] * 3
    assert [round(found[name][0].estimate) for name in found] == [2, 0, 1]


def test_a_function_that_was_handed_over_reaches_each_analysis(frame):
    def rows(data, treatment, outcome, covariates):
        return len(data), 1.0

    own = {"estimators": {"mine": {"function": rows}}, "confounders": []}
    found = whymake.run(frame, **QUICK | own, for_each="region", analyses={"b": {"seed": 1}})
    assert list(found.analyses["estimate"]) == [900, 300, 300, 300]


def test_panels_and_cutoffs_have_segments():
    panel = World(8, {4: 40}, 40).draw(0)[0].assign(g=lambda f: f["unit"] % 2)
    panel["y"] += 3 * panel["d"] * panel["g"]
    cutoff = at_a_cutoff().assign(g=np.arange(2000) % 2)
    cutoff["y"] += 3 * cutoff["t"] * cutoff["g"]
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    sharp = {"question": {"outcome": "y"}, "design": design}
    for frame, given in ((panel, SETTINGS | {"estimators": "did"}), (cutoff, sharp)):
        settings = given | {"checks": QUICK["checks"]}
        found = study(frame, **settings, covariates="g", for_each="g")
        (alone,) = study(frame.query("g == 1"), **settings).answers
        (second,) = found.further["1"]
        assert (second.estimate, second.ci_low) == pytest.approx((alone.estimate, alone.ci_low))
        assert second.verdict == "above"
        assert found.findings["analysis_differences"]["p"].item() < 0.05
