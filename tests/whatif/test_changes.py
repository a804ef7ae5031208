import datetime
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dowhy import gcm
from pytest import approx
from scipy.signal import lfilter

from benchmarks import changes as worlds
from benchmarks.changes import CHANGE, GRAPH, NODES
from tests.report.support import run_of, section_html, text_of
from tests.support import row, study
from tests.whatif.test_report import MANIFEST
from whymake.pipeline import metrics
from whymake.pipeline.ending import Ending
from whymake.report.changes import chapter, wording
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.folder import load, save

ROWS = 1_000
LATER = np.repeat([0, 1], ROWS)
PERIOD = np.where(LATER, "after", "before")


def explain(columns, graph="x -> y", data=None, change=None, **model):
    frame = pd.DataFrame({"period": PERIOD} | columns if isinstance(columns, dict) else columns)
    given = {"changes": {"c": CHANGE | (change or {})}, "model": {"resamples": 30, **model}}
    return study(frame, graph=graph, data=data or {}, **given).findings


def part(findings, variable):
    return row(findings["changes"], variable=variable)


def error(found):
    return (found["ci_high"] - found["ci_low"]) / 4


def near(found, truth):
    """Within three standard errors."""
    return abs(found["contribution"] - truth) <= 3 * error(found)


def noises(count=2):
    return np.random.default_rng(0).normal(size=(count, 2 * ROWS))


def shifted():
    a, b = noises()
    return {"x": a + 0.5 * LATER, "y": 2 * a + LATER + b}


@pytest.mark.parametrize(
    "world",
    [
        *(worlds.interacting, worlds.yes_no, worlds.new_level),
        *(pytest.param(w, marks=pytest.mark.slow) for w in (worlds.curved, worlds.mostly_zero)),
    ],
)
def test_contributions_are_the_true_ones_and_add_up(world):
    frame = worlds.table(world, 0)
    found = explain(frame, GRAPH)
    means = frame.groupby("period")["y"].mean()
    assert found["changes"]["contribution"].sum() == approx(means["after"] - means["before"])
    assert all(near(part(found, n), true) for n, true in worlds.truth(world, 50_000).items())
    assert list(found["changes"]["kind"]) == [*["distribution"] * 2, "mechanism", "unexplained"]
    assert not found["changes"]["failed"].any()


def test_beside_a_question_the_column_of_the_sides_is_not_called_unused():
    a, b = noises()
    frame = pd.DataFrame({"period": PERIOD, "t": 1 * (a > 0), "y": (a > 0) + b, "spare": a})
    given = {"changes": {"c": CHANGE}, "model": {"resamples": 30}, "checks": {"repetitions": 0}}
    question = {"treatment": "t", "outcome": "y"}
    found = study(frame, graph="t -> y", question=question, estimators=["regression"], **given)
    assert "Unused columns: `spare`." in list(found.findings["notices"]["message"])


def test_against_dowhy():
    frame, graph = worlds.table(worlds.linear, 0), [("a", "m"), ("a", "y"), ("b", "m"), ("m", "y")]
    gcm.util.general.set_random_seed(0)
    models = [gcm.ProbabilisticCausalModel(nx.DiGraph(graph)) for _ in range(2)]
    for model, (_, side) in zip(models, frame.groupby("period", sort=False), strict=True):
        for node in NODES:
            linear = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
            model.set_causal_mechanism(
                node, linear if node in "my" else gcm.EmpiricalDistribution()
            )
        gcm.fit(model, side)
    theirs = gcm.distribution_change_of_graphs(
        *models,
        "y",
        100_000,
        lambda before, after: after.mean() - before.mean(),
        gcm.shapley.ShapleyConfig(n_jobs=1),
    )
    ours = explain(frame, GRAPH, mechanisms={"m": "linear", "y": "linear"})["changes"]
    assert dict(zip(ours["variable"], ours["contribution"], strict=True)) == approx(
        theirs, abs=0.01
    )


def test_one_cause_gives_the_oaxaca_blinder_split_and_its_standard_error():
    columns = shifted()
    found = part(explain(columns, resamples=400, mechanisms={"y": "linear"}), "x")
    x, y = (columns[name].reshape(2, -1) for name in "xy")
    fits = [np.polyfit(*side, 1, cov=True) for side in zip(x, y, strict=True)]
    slope, shift = np.mean([fit[0][0] for fit in fits]), np.diff(x.mean(axis=1))[0]
    variance = slope**2 * x.var(axis=1).sum() / ROWS + shift**2 * sum(f[1][0, 0] for f in fits) / 4
    assert found["contribution"] == approx(slope * shift, rel=1e-4)
    assert error(found) == approx(variance**0.5, rel=0.12)


def test_simpsons_paradox_in_counted_rows():
    """Each device's rate rises by 10 points, and the overall rate falls by 14."""
    frame = pd.DataFrame(
        {
            "period": ["before"] * 4 + ["after"] * 4,
            "x": ["web", "web", "app", "app"] * 2,
            "y": [1, 0] * 4,
            "n": [400, 400, 20, 180, 120, 80, 160, 640],
        }
    )
    found = explain(frame, data={"counts": "n"})["changes"]
    assert list(found["contribution"]) == approx([-0.24, 0.10], abs=1e-3)
    assert list(found["verdict"]) == ["below", "above"]


@pytest.mark.parametrize(
    ("values", "first", "second"),
    [
        (2023 + LATER, 2023, 2024),
        (LATER == 1, False, True),
        (np.where(LATER, "yes", "no"), False, True),
        (pd.to_datetime(LATER, unit="D"), datetime.date(1970, 1, 1), "1970-01-02"),
        (pd.to_datetime(31 * LATER + np.arange(2 * ROWS) % 28, unit="D"), "1970-01", "1970-02"),
    ],
)
def test_kinds_of_by(values, first, second):
    columns = shifted()
    found = explain(columns | {"period": values}, change={"from": first, "to": second})
    means = columns["y"].reshape(2, -1).mean(axis=1)
    assert list(found["change_totals"].iloc[0][["before", "after"]]) == approx(means)


@pytest.mark.parametrize(
    ("graph", "change", "message"),
    [
        ("period -> x -> y", {}, "`period` tells the two sides apart, so it cannot be a node"),
        ("x -> y", {"to": "later"}, "no row has in `period`. It has `after` and `before`"),
        ("x -> y", {"by": "perod"}, "not a column. Did you mean `period`"),
        ("x -> y", {"of": "x"}, "`x` has no measured causes"),
        ("x -> y; x <-> y", {}, "An unmeasured cause joins `x` and `y`"),
    ],
)
def test_refusals(graph, change, message):
    with pytest.raises(StudyError, match=f"In `changes.c`: .*{message}"):
        explain(shifted(), graph, change=change)


def test_no_number_by_extrapolation():
    rng = np.random.default_rng(0)
    x, noise = rng.random(2 * ROWS), rng.normal(0, 0.2, 2 * ROWS)
    apart = explain({"x": x + 2 * LATER, "y": x + 2 * LATER + noise})
    assert set(apart["changes"]["failed"]) == {"change_overlap"}
    x += 0.3 * LATER
    kinked = explain({"x": x, "y": x + 8 * np.maximum(x - 1, 0) + noise})
    assert row(kinked["checks"], check="change_overlap")["status"] == "warn"
    assert part(kinked, "y")["verdict"] == "inconclusive"


def test_a_cause_that_was_constant_is_a_shift():
    (a, b), rng = noises(), np.random.default_rng(1)
    x = LATER * (a > 0.5) * rng.random(2 * ROWS) * 4
    found = explain({"x": x, "y": x + b})
    assert near(part(found, "x"), x[ROWS:].mean())
    assert abs(part(found, "y")["contribution"]) < 0.15


def test_a_misfit_is_vetoed():
    a, b = noises()
    x = a * (1 + LATER)
    found = explain({"x": x, "y": x**2 * (x > 0) + b}, mechanisms={"y": "linear"})
    assert "change_fit" in part(found, "y")["failed"]


def test_a_missing_arrow_is_vetoed_and_related_roots_are_named():
    a, b, c = noises(3)
    x = a + 0.5 * LATER
    found = explain({"x": x, "m": x + b, "y": 2 * x + b + c}, "x -> m -> y")
    assert part(found, "y")["failed"] == "change_graph"
    assert "Draw `x -> y`" in row(found["checks"], check="change_graph")["message"]
    found = explain({"x": x, "z": a + b, "y": x * (a + b) + x + c}, "x, z -> y")
    assert row(found["checks"], check="change_graph")["status"] == "warn"
    assert all(near(part(found, node), true) for node, true in {"x": 0.5, "z": 0, "y": 0}.items())


def test_dependent_rows_widen_the_intervals_whether_declared_or_not():
    columns, rng = shifted(), np.random.default_rng(1)
    plain = error(part(explain(columns), "y"))
    stores = rng.integers(0, 40, 2 * ROWS) + 40 * LATER
    shocks = rng.normal(size=80)
    by_store = columns | {"y": columns["y"] + shocks[stores], "store_id": stores}
    in_order = columns | {"y": columns["y"] + shocks[np.sort(stores)]}
    for found in (explain(by_store), explain(by_store, data={"cluster": "store_id"})):
        assert error(part(found, "y")) == approx((2 / 40) ** 0.5, rel=0.4)
    assert error(part(explain(in_order), "y")) > 2.5 * plain
    assert "notices" not in explain(pd.DataFrame(columns).assign(period=PERIOD).sort_values("y"))


def test_the_days_of_two_weeks_are_resampled_whole():
    columns, rng = shifted(), np.random.default_rng(1)
    days = rng.integers(0, 7, 2 * ROWS) + 7 * LATER
    dated = {"y": columns["y"] + rng.normal(size=14)[days], "day": pd.to_datetime(days, unit="D")}
    assert error(part(explain(columns | dated), "y")) > 0.3


def test_weights_and_gaps():
    columns = shifted()
    weights = np.exp(0.5 * columns["x"] * LATER)
    assert near(part(explain(columns | {"w": weights}, data={"weights": "w"}), "x"), 2)
    columns["x"][-100:] = np.nan
    notices = explain(columns, data={"missing": "drop"})["notices"]["message"]
    assert any("0.0% of the rows of `before` and 10.0% of those of `after`" in n for n in notices)


@pytest.mark.parametrize("node", ["x", "y"])
def test_a_small_side_without_events_is_no_fall(node):
    """None in 200 is likely enough at a rate of 1%. Wilson's upper limit for it is 1.88%."""
    rows = np.arange(ROWS + 200)
    events = (rows % 100 == 0) & (rows < ROWS)
    frame = pd.DataFrame({"x": rows % 3 == 0, "y": events, "period": PERIOD[rows]})
    found = explain(frame.assign(**{node: events}))
    assert part(found, node)["verdict"] == "inconclusive"
    assert 0.0088 < found["change_totals"]["ci_high"].item() < 0.015


def daily(columns, graph):
    days = pd.date_range("2024-11-01", periods=60)
    frame = pd.DataFrame(columns | {"period": days})
    return explain(frame, graph, change={"from": "2024-11", "to": "2024-12"})


@pytest.mark.slow
def test_a_month_of_persistent_days():
    """The difference of two such months' means has a standard deviation of about 0.8."""
    rng = np.random.default_rng(0)
    dated, undated = [], []
    for x, noise in rng.normal(size=(6, 2, 60)):
        columns = {"x": x, "y": x + lfilter([1], [1, -0.7], noise)}
        dated.append(error(part(daily(columns, "x -> y"), "y")))
        frame = pd.DataFrame(columns | {"period": PERIOD[ROWS - 30 : ROWS + 30]})
        undated.append(error(part(explain(frame), "y")))
    assert [np.mean(dated), np.mean(undated)] == approx([0.8, 0.8], rel=0.4)


def test_a_rounded_product_needs_no_overlap():
    later = np.repeat([0, 1], 30)
    a, b, c = np.random.default_rng(0).normal([[1000], [5], [20]], [[30], [0.1], [0.5]], (3, 60))
    a += 500 * later
    found = daily({"a": a, "b": b, "c": c.round(1), "y": a * b * c}, "a, b, c -> y")
    assert part(found, "a")["verdict"] == "above"
    assert part(found, "a")["contribution"] == approx(50_000, rel=0.05)
    assert abs(part(found, "y")["contribution"]) < 200


def test_blanks_that_hide_the_change_are_vetoed():
    """Only buyers have a basket, and it is their share that fell."""
    (a, b), drop = noises(), {"missing": "drop"}
    buys, basket = a > 0.5 + 0.5 * LATER, np.exp(b)
    found = explain({"x": np.where(buys, basket, np.nan), "y": buys * basket}, data=drop)
    assert part(found, "y")["failed"] == "change_blanks"
    found = explain({"x": np.where(a > 0, b, np.nan), "y": b + b[::-1]}, data=drop)
    assert row(found["checks"], check="change_blanks")["status"] == "pass"


@pytest.mark.parametrize(
    ("size", "lead"),
    [(1.1, "`y` did not clearly change."), (2, "`y` did not clearly change, though `x0` pushed")],
)
def test_one_marginal_part_of_many_makes_no_headline(size, lead):
    a, b = np.tile(noises()[:, :ROWS], 2)
    run = run_of(
        pd.DataFrame({"x0": a, "y": a + b, "period": PERIOD}),
        graph="x0 -> y",
        changes={"c": CHANGE},
        model={"resamples": 20},
    )
    parts = run.findings["changes"].assign(
        contribution=[size, 0], verdict=["above", "inconclusive"]
    )
    parts = parts.assign(ci_low=parts["contribution"] - 1, ci_high=parts["contribution"] + 1)
    tables = {key: run.findings[key] for key in ("checks", "change_means", "change_totals")}
    (said,) = wording.statements(Findings.of(changes=parts, **tables), run.settings)
    assert said.lead.startswith(lead)
    assert ("by chance" in said.details[0]) == (size < 2)


def test_many_nodes():
    *causes, noise = noises(12)
    columns = {f"x{k}": x + 0.5 * LATER * (k == 0) for k, x in enumerate(causes)}
    found = explain(columns | {"y": sum(columns.values()) + noise}, f"{', '.join(columns)} -> y")
    assert all(near(part(found, node), 0.5 * (node == "x0")) for node in [*columns, "y"])


def test_it_is_stored_reported_and_logged(tmp_path):
    columns = shifted()
    frame = pd.DataFrame({"<b>": columns["x"], "y": columns["y"], "period": PERIOD})
    frame["far"] = np.where(frame["<b>"] > 0.25, "after", "before")
    changes = {"c": CHANGE, "apart": CHANGE | {"by": "far"}}
    model = {"resamples": 20, "values": {"y": -1}}
    run = run_of(frame, graph='"<b>" -> y', changes=changes, model=model)
    save(replace(run, manifest=MANIFEST), tmp_path)
    stored = load(tmp_path)
    assert stored.settings == run.settings
    header = (tmp_path / "changes.csv").read_text().partition("\n")[0]
    assert header.startswith("change,variable,contribution,ci_low,ci_high")
    logged = metrics.headline(stored)
    assert logged["changes.c.<b>.contribution"] == approx(1, abs=0.3)
    assert logged["changes.apart.y.verdict"] == "unreliable"
    (veto, why), (lead, _) = Ending.of(stored).findings
    assert (veto, lead) == ("`apart`: Unreliable.", "`c`: `y` rose, mainly because of `<b>`.")
    assert "Unexplained" not in why
    html = section_html(stored, chapter.summary, chapter.section, per="run")
    assert "<b>" not in html
    assert text_of(html).count("Each bar starts where") == 1
