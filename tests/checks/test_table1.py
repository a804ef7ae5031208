"""Table 1 against statsmodels, pandas and the `balance` check."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.api import Logit, add_constant
from statsmodels.stats.weightstats import DescrStatsW

from whymake.analysis.api import frame_settings
from whymake.analysis.memory import Steps
from whymake.data.table import Table
from whymake.spec.checks import BALANCE, CHECKS
from whymake.spec.findings import Findings

LOGISTIC = {"estimators": {"ipw": {"propensity": "logistic"}}, "learners": {"folds": 2}}


def tables(frame, question=None, **settings):
    """Table 1 by variable, level and values, and the balance check's terms."""
    question = {"treatment": "t", "outcome": "y", **(question or {})}
    study = frame_settings({"question": question, **settings})
    steps = Steps(Table.of(frame), study)
    names = ["diagnose", "check_primary", f"check-{steps.primary()}"]
    parts = [steps._run(name, only=[CHECKS["table1"], BALANCE]) for name in names]
    found = Findings.merge([steps.result("prepare").findings, *parts])
    assert "table1" not in set(found["checks"]["check"]), found["checks"]["message"].tolist()
    return found["table1"], found["balance"].query("kind == 'mean'")


def row(table, variable, level="", values="observed"):
    wanted = table[["variable", "level"]].eq([variable, level]).all(axis=1)
    (found,) = table[wanted & table["values"].isin(["", values])].itertuples()
    return found


def assert_agrees(table, balance, after="weighted_smd"):
    table = table.drop_duplicates(["contrast", "variable", "level"], keep="last")
    named = table["variable"] + (" = " + table["level"]).where(~table["level"].isin(["", "1"]), "")
    both = balance.merge(table.assign(term=named), on=["contrast", "term"])
    assert len(both) == len(balance) > 0
    assert both[after].to_numpy() == pytest.approx(both["after"].to_numpy(), abs=1e-9)
    return both


def people(n=400):
    rng = np.random.default_rng(0)
    x, flag, kind = rng.normal(size=n), rng.integers(2, size=n), rng.choice(["a", "b", "=c"], n)
    t = 1 * (rng.logistic(size=n) < x + 0.5 * flag)
    columns = {"x": x, "flag": flag, "kind": kind, "t": t, "w": rng.uniform(0.5, 2, n)}
    return pd.DataFrame(columns | {"y": x + t + rng.normal(size=n)})


COVARIATES = ["x", "flag", "kind"]


def test_weighted_to_the_treated_as_statsmodels_has_it():
    frame = people()
    table, balance = tables(frame, {"estimand": "att"}, confounders=COVARIATES, **LOGISTIC)
    design = add_constant(pd.get_dummies(frame[COVARIATES], drop_first=True, dtype=float))
    chance = Logit(frame["t"], design).fit(disp=0).predict()
    controls, treated = frame[frame["t"] == 0], frame[frame["t"] == 1]
    odds = (chance / (1 - chance))[frame["t"] == 0]
    x, level = row(table, "x"), row(table, "kind", "=c")
    assert (x.control_n, x.treated_n, x.control_missing) == (len(controls), len(treated), 0)
    assert (x.control_mean, x.control_sd) == pytest.approx(
        tuple(controls["x"].agg(["mean", "std"]))
    )
    assert x.treated_weighted_mean == pytest.approx(treated["x"].mean())
    weighted = DescrStatsW(controls["x"], odds)
    assert x.control_weighted_mean == pytest.approx(weighted.mean, rel=1e-4)
    variance = np.cov(controls["x"], aweights=odds)
    assert x.control_weighted_sd == pytest.approx(np.sqrt(variance), rel=1e-4)
    pooled = np.sqrt((controls["x"].var() + treated["x"].var()) / 2)
    assert x.smd == pytest.approx((treated["x"].mean() - controls["x"].mean()) / pooled)
    assert level.control_n == (controls["kind"] == "=c").sum()
    share = np.average(controls["kind"] == "=c", weights=odds)
    assert level.control_weighted_mean == pytest.approx(share, rel=1e-4)
    kish = odds.sum() ** 2 / (odds @ odds)
    assert row(table, "(rows)").control_effective_n == pytest.approx(kish, rel=1e-4)
    both = assert_agrees(table, balance)
    assert both["smd"].to_numpy() == pytest.approx(both["before"].to_numpy())


@pytest.mark.parametrize("missing", ["impute", "indicator"])
def test_blanks_and_survey_weights(missing):
    frame = people()
    frame.loc[::7, "x"], frame.loc[::9, "kind"] = np.nan, None
    data = {"missing": missing, "imputations": 2, "weights": "w"}
    table, balance = tables(frame, confounders=COVARIATES, data=data, **LOGISTIC)
    treated = frame[frame["t"] == 1]
    known, x = treated.dropna(subset="x"), row(table, "x")
    assert (x.treated_n, x.treated_missing) == (len(known), len(treated) - len(known))
    assert x.treated_mean == pytest.approx(np.average(known["x"], weights=known["w"]))
    assert row(table, "kind", "a").treated_missing == treated["kind"].isna().sum()
    assert_agrees(table, balance)


def test_counted_rows_of_an_experiment_in_blocks():
    frame = people().assign(
        t=np.resize(["old", "new", "newer"], 400), n=np.resize([1, 2, 5, 3], 400)
    )
    given = {"confounders": [], "covariates": ["x", "flag"], "blocks": ["kind"]}
    table, balance = tables(frame, {"control": "old"}, data={"counts": "n"}, **given)
    assert_agrees(table, balance)
    whole = frame.loc[frame.index.repeat(frame["n"])].query("t == 'newer'")["x"]
    x = row(table.query("treated == 'newer'"), "x")
    assert (x.treated_n, x.treated_mean, x.treated_sd) == pytest.approx(
        (len(whole), whole.mean(), whole.std())
    )


def test_a_dose_is_cut_at_its_median():
    frame = people().eval("t = x + w")
    table, _ = tables(frame, confounders=["x"], estimators=["regression"], learners={"folds": 2})
    assert row(table, "x").treated_mean == pytest.approx(frame.nlargest(200, "t")["x"].mean())


@pytest.mark.parametrize("kind", ["panel", "cross_sections"])
def test_a_panel_is_described_before_adoption(kind):
    rng, copies = np.random.default_rng(1), 1 if kind == "panel" else 5
    cells = pd.MultiIndex.from_product([range(25), range(14), range(copies)], names=[*"uvc"])
    frame = cells.to_frame(index=False).drop(columns="c").eval("t = 1 * ((u < 2) & (v >= 11))")
    frame["y"] = frame["u"] % 3 + rng.normal(size=len(frame))
    frame["mode"] = rng.choice(["p", "q", "r"], len(frame))
    design = {"kind": kind, "unit" if kind == "panel" else "group": "u", "time": "v"}
    estimator = "synthetic_control" if kind == "panel" else "did"
    table, _ = tables(frame, design=design, covariates=["mode"], estimators=[estimator])
    treated, y = frame.query("u < 2 and v < 11"), row(table, "y")
    assert (y.treated_mean, y.treated_sd) == pytest.approx(tuple(treated["y"].agg(["mean", "std"])))
    assert row(table, "mode", "q").treated_n == (treated["mode"] == "q").sum()
    assert (row(table, "(units)").control_n, row(table, "(units)").treated_n) == (23, 2)
    assert abs(y.weighted_smd) < abs(y.smd) if kind == "panel" else np.isnan(y.weighted_smd)


def test_a_cutoff_is_weighted_by_its_kernel():
    frame = people().eval("t = 1 * (x >= 0)")
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    estimators = {"local_linear": {"bandwidth": 1}}
    table, _ = tables(frame, design=design, covariates=["w"], estimators=estimators)
    near = frame.query("0 <= x < 1")
    expected = np.average(near["w"], weights=1 - near["x"])
    assert row(table, "w").treated_weighted_mean == pytest.approx(expected)
