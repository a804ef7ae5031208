"""Lifts, rates and caps in panels and cross-sections, and effects by subgroup."""

import numpy as np
import pyfixest
import pytest

import whymake
from benchmarks._rough.proportional import RARE, RELATIVE, STORES, accidents, spending, stores
from whymake import StudyError
from whymake.pipeline.ending import Ending
from whymake.report.screen import opening_screen

QUICK = {"checks": {"self_test": False}}


def estimate(table, settings, **more):
    rest = {key: value for key, value in settings.items() if key != "question"}
    return whymake.estimate(table, treatment="t", outcome="y", **QUICK | rest | more)


def run(table, settings, **more):
    return whymake.run(table, **settings | QUICK | {"estimators": ["imputation_did"]} | more)


@pytest.mark.parametrize("shape", [{"lift": 0.6}, RARE | {"lift": 0.6}])
def test_a_lift_and_its_error_are_those_of_poisson_regression(shape):
    table, settings, _ = stores(np.random.default_rng(0), **shape)
    # With one date and no gaps, a level for each side does the work of one for each store.
    table["side"] = table.groupby("store")["t"].transform("max")
    fit = pyfixest.fepois("y ~ t | side + week", table, vcov={"CRV1": "store"})
    found, ratio = estimate(table, settings), np.exp(fit.coef()["t"])
    assert found.estimate == pytest.approx(ratio - 1, rel=1e-5)
    assert found.se == pytest.approx(ratio * fit.se()["t"], rel=0.01)


def test_a_lift_is_the_treated_total_over_what_untreated_rows_predict():
    table, settings, _ = accidents(np.random.default_rng(1), starts=np.repeat([5, 9], 15))
    untreated, treated = (table[table["t"] == arm] for arm in (0, 1))
    logs = untreated.assign(x=np.log(untreated["miles"]))
    fit = pyfixest.fepois("y ~ x | store + week", logs)
    expected = fit.predict(treated.assign(x=np.log(treated["miles"])), type="response").sum()
    found = estimate(table, STORES | RELATIVE, covariates=["miles"], threshold="-10%")
    assert found.estimate == pytest.approx(treated["y"].sum() / expected - 1, rel=1e-3)
    assert found.baseline == pytest.approx(expected / len(treated), rel=1e-3)
    assert found.total == pytest.approx(treated["y"].sum() - expected, rel=1e-3)
    assert found.net_total == pytest.approx(found.total + 0.1 * expected, rel=1e-3)
    rate = estimate(table, settings)
    assert rate.ci_low < -0.25 < rate.ci_high
    assert rate.total == pytest.approx(rate.estimate * rate.baseline * treated["miles"].sum())


@pytest.mark.parametrize("estimator", ["synthetic_did", "synthetic_control", "staggered_did"])
def test_few_treated_units_count_by_their_size_and_the_season(estimator):
    shape = {"starts": [12] * 3, "units": 20, "noise": 0, "mean": 1e7, "spread": 1.5, "lift": 0.5}
    table, settings, truth = stores(np.random.default_rng(2), **shape)
    found = estimate(table, settings, estimator=estimator)
    assert found.estimate == pytest.approx(truth, abs=2e-3)


def test_two_groups_of_individuals_give_the_ratio_of_ratios():
    table, settings, _ = spending(np.random.default_rng(3), [1], 2, 2, shock=0)
    cells = table.groupby(["state", "year"])["y"]
    ratio = np.prod(cells.mean() ** [-1, 1, 1, -1])
    found = estimate(table, settings)
    assert found.estimate == pytest.approx(ratio - 1)
    assert found.se == pytest.approx(ratio * np.linalg.norm(cells.sem() / cells.mean()), rel=0.1)


def test_a_cap_lowers_a_panel_s_largest_values():
    table, _, _ = stores(np.random.default_rng(4))
    found = estimate(table, STORES, outcomes={"y": {"cap": 0.9, "scale": "absolute"}})
    lowered = table.assign(y=table["y"].clip(upper=table["y"].quantile(0.9)))
    plain = estimate(lowered, STORES, outcomes={"y": {"scale": "absolute"}})
    assert found.estimate == pytest.approx(plain.estimate)
    assert "capped" in found.note


@pytest.mark.filterwarnings("ignore::whymake.UnreliableWarning")
def test_a_relative_scale_that_the_untreated_rows_reject_is_vetoed():
    rng = np.random.default_rng(5)
    table, settings, _ = stores(rng)
    size = table.groupby("store")["y"].transform("first")
    table["y"] = size + 15 * table["week"] + rng.normal(0, 10, len(table))
    found = estimate(table, settings)
    assert "scale" in found.failed
    assert "`outcomes.y.scale: absolute`" in " ".join(found.reasons)
    assert found.total is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t["y"] - t["y"].mean(), "below zero"),
        (lambda t: t["y"] * t["t"].eq(t.groupby("store")["t"].transform("max")), "from nothing"),
    ],
)
def test_an_outcome_with_no_lift_is_refused(change, cause):
    table, settings, _ = stores(np.random.default_rng(6))
    with pytest.raises(StudyError, match=f"{cause}.*scale: absolute"):
        estimate(table.assign(y=change(table)), settings)


def test_cohorts_and_subgroups_that_differ_are_named():
    table, settings, _ = stores(np.random.default_rng(7), np.repeat([6, 12], 15), lift=0)
    number = table["store"].str[5:].astype(int)
    table["half"] = np.where(number % 2, "odd", "even")
    table["format"] = np.select([number < 15, number < 30], ["early", "late"], "none")
    alike = run(table, settings)
    assert "cohorts disagree" not in opening_screen(alike).lower()
    table["y"] *= 1 + table["t"] * np.where(number < 15, 0.5, -0.3)
    found = run(table, settings, heterogeneity={"by": ["half", "format"]})
    assert "cohorts disagree" in opening_screen(found).lower()
    assert "cohorts disagree" in Ending.of(found).findings[0][1].lower()
    rows = found.findings["subgroups"].set_index("level")
    assert list(rows.index) == ["even", "odd", "early", "late"]
    assert rows["estimate"][["early", "late"]].to_numpy() == pytest.approx([0.5, -0.3], abs=0.1)
    assert list(found.findings["variation"]["varies"]) == [False, True]
    with pytest.raises(StudyError, match="changes within a `store`"):
        run(table.assign(price=table["week"] / 2), settings, heterogeneity={"by": ["price"]})


def test_subgroups_of_individuals_are_compared_across_groups():
    table, settings, _ = spending(np.random.default_rng(8), shock=0)
    table["y"] *= 1 + table["t"] * (table["age"] > 40)
    found = run(table, settings, heterogeneity={"bands": {"age": [40]}}).findings["subgroups"]
    assert (found["ci_low"] < [0.3, 1.6]).all()
    assert (found["ci_high"] > [0.3, 1.6]).all()
    assert found["treated"].sum() == table["t"].sum()
