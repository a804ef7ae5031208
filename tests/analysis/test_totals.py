"""The effect on the treated rows, summed over them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import whymake
from benchmarks._rough.proportional import STORES, stores
from whymake.pipeline.ending import Ending
from whymake.pipeline.metrics import headline
from whymake.report.screen import opening_screen

QUICK = {"checks": {"self_test": False}}


def estimate(table, **more):
    return whymake.estimate(table, treatment="t", outcome="y", **QUICK | more)


def drawn(chance, rows=1500):
    """The effect is 1 + 2x, so the treated may gain more than the rest."""
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=rows)
    t = 1 * (rng.random(rows) < chance(x))
    return pd.DataFrame({"x": x, "t": t, "y": 10 + x + (1 + 2 * x) * t + rng.normal(0, 0.3, rows)})


@pytest.mark.parametrize(
    "basis",
    [{"confounders": ["x"]}, {"confounders": ["x"], "estimator": "regression"}, {"blocks": ["x"]}],
)
def test_under_ate_the_total_is_that_of_the_treated(basis):
    table = drawn(lambda x: expit(2 * x - 1))
    found = estimate(table, threshold=0.5, **basis)
    truth, treated = (1 + 2 * table["x"]) @ table["t"], table["t"].sum()
    assert found.total == pytest.approx(truth, rel=0.03)
    assert found.total_low < found.total < found.total_high
    assert found.estimate * treated < found.total_low
    assert found.net_total == pytest.approx(found.total - 0.5 * treated)


@pytest.mark.parametrize("key", ["weights", "counts"])
def test_a_row_counts_by_its_weight_or_count(key):
    table = drawn(lambda x: 0.3, 400).assign(n=lambda t: 2 + 3 * t["x"])
    found = estimate(table, confounders=[], data={key: "n"})
    ends = np.array([found.estimate, found.ci_low, found.ci_high]) * (table["n"] @ table["t"])
    assert [found.total, found.total_low, found.total_high] == pytest.approx(ends)


def test_there_is_no_total_without_treated_rows_to_speak_of():
    table = drawn(lambda x: 0.5, 400)
    assert estimate(table, confounders=["x"], estimand="atc").total is None
    doses = table.assign(t=np.random.default_rng(1).normal(size=400))
    assert estimate(doses, confounders=[], estimator="regression").total is None


def test_a_panel_s_total_is_widened_with_its_answer_and_shown():
    table, _, _ = stores(np.random.default_rng(3), lift=0.6)
    run = whymake.run(table, **STORES | QUICK, estimators=["did"])
    (answer,), rows = run.answers, table["t"].sum()
    assert "widened" in run.estimates["interval"].iloc[0]
    ends = [answer.estimate, answer.ci_low, answer.ci_high]
    assert [answer.total, answer.total_low, answer.total_high] == pytest.approx(
        rows * np.array(ends)
    )
    assert answer.baseline + answer.estimate == pytest.approx(table["y"][table["t"] == 1].mean())
    assert headline(run)["total"] == answer.total
    for text in (opening_screen(run), Ending.of(run).findings[0][1]):
        assert f"Over the {rows} treated " in text and f"totals {answer.total:,.0f}" in text
