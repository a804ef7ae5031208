"""An experiment's defaults and checks, its blocks, and counted rows."""

import numpy as np
import pandas as pd
import pytest

import whymake
from benchmarks.experiments import blocked, users
from tests.simulate import at_a_cutoff
from tests.support import row, study
from whymake.commands.init.draft import Basis
from whymake.commands.init.own_table import from_table
from whymake.spec.errors import StudyError
from whymake.spec.load import read_settings

ASKED = {"treatment": "t", "outcome": "y"}
NUMBERS = ["estimate", "se", "ci_low", "ci_high", "n"]


def plain(n=2000, seed=0, share=0.5):
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=n), 1 * (rng.random(n) < share)
    return pd.DataFrame({"x": x, "t": t, "y": t * (1 + 0.5 * x) + 2 * x + rng.normal(size=n)})


def experiment(frame, question=ASKED, **settings):
    return study(frame, question=question, confounders=[], **settings)


def said(found, check):
    return row(found.findings["checks"], check=check)


def test_the_defaults_are_lin_and_the_plain_difference_and_the_assignment_is_checked_once():
    question = {"treatment": "arm", "control": "a", "outcome": ["revenue", "converted"]}
    found = experiment(users(2000, np.random.default_rng(0)), question, covariates="past_orders")
    assert set(found.findings["estimates"]["estimator"]) == {"naive", "lin"}
    assert {(a.estimator, *a.failed, *a.unchecked) for a in found.answers} == {
        ("lin", "allocation")
    }
    rows = found.findings["checks"]["check"].value_counts().to_dict()
    once = {"allocation": 1, "crossover": 1, "attrition": 1, "balance": 3}
    each = ("dependence", "leakage", "influence", "self_test")
    assert {k: rows.pop(k) for k in once} == once
    assert {k: rows.pop(k) for k in each} == dict.fromkeys(each, 6) and not rows


def test_lin_is_the_interacted_regression_with_the_error_of_the_mean_covariate():
    import statsmodels.api as sm

    frame = plain(share=0.3)
    x = frame["x"] - frame["x"].mean()
    design = np.column_stack([np.ones(len(x)), frame["t"], x, x * frame["t"]])
    fit = sm.OLS(frame["y"].to_numpy(), design).fit(cov_type="HC2")
    own = row(experiment(frame, covariates="x").findings["estimates"], estimator="lin")
    assert own["estimate"] == pytest.approx(fit.params[1])
    assert own["se"] ** 2 == pytest.approx(fit.bse[1] ** 2 + fit.params[3] ** 2 / len(x), rel=0.01)


def test_equal_arms_share_their_slopes():
    import statsmodels.formula.api as smf

    frame = plain(200).assign(t=np.arange(200) % 2, x=lambda f: np.exp(f["x"]))
    fit = smf.ols("y ~ t + x", frame).fit()
    own = row(experiment(frame, covariates="x").findings["estimates"], estimator="lin")
    assert [own["estimate"], own["se"]] == pytest.approx([fit.params["t"], fit.bse["t"]])


def test_arms_that_their_weights_make_alike_are_balanced():
    frame = plain().assign(w=lambda f: np.where((f["t"] == 1) & (f["x"] > 0), 3.0, 1.0))
    frame = frame[np.random.default_rng(1).random(2000) < 1 / frame["w"]]
    assert experiment(frame, covariates="x").answers[0].failed == ["balance"]
    assert not experiment(frame, covariates="x", data={"weights": "w"}).answers[0].failed


def test_a_covariate_that_the_arms_differ_in_is_a_veto():
    frame = plain()
    found = experiment(frame.assign(x=frame["x"] + 0.4 * frame["t"]), covariates="x")
    assert found.answers[0].failed == ["balance"]
    assert "`blocks`" in said(found, "balance")["message"]


@pytest.mark.parametrize(
    ("name", "twice", "status"),
    [("user_id", 60, "fail"), ("user_id", 6, "warn"), ("product_id", 60, "pass")],
)
def test_units_in_two_arms(name, twice, status):
    frame = plain().assign(**{name: 7919 * np.arange(2000)})
    frame.loc[: twice - 1, name] = frame[name].to_numpy()[-twice:]
    assert said(experiment(frame), "crossover")["status"] == status


@pytest.mark.parametrize(
    ("chance", "words"),
    [
        (lambda f: 0.05 + 0.3 * f["t"] * (f["y"] < 1), "beyond chance"),
        (lambda f: 0.4 * ((f["x"] > 0) == f["t"]), "differ in `x`"),
        (lambda f: 0.4 * (f["x"] > 0), None),
    ],
)
def test_outcomes_that_the_arms_lose_differently_are_a_veto(chance, words):
    frame = plain()
    frame["y"] = frame["y"].mask(np.random.default_rng(1).random(2000) < chance(frame))
    checks = {"allocation": {0: 1, 1: 1}}
    found = experiment(frame, covariates="x", data={"missing": "drop"}, checks=checks)
    assert found.answers[0].failed == ["attrition"] * bool(words)
    assert (words or "Chance explains") in said(found, "attrition")["message"]


def test_a_pair_that_loses_one_outcome_counts_as_one_loss():
    frame = blocked(np.random.default_rng(0), 100, 2)
    frame["y"] = frame["y"].mask((frame["t"] == 1) & (frame["y"] < 0))
    found = study(frame, question=ASKED, blocks="site", data={"missing": "drop"})
    assert found.answers[0].failed == ["attrition"]


def test_init_asks_for_the_split_or_takes_it(tmp_path):
    plain(50).replace({"t": {0: "off", 1: "on"}}).to_csv(path := tmp_path / "t.csv", index=False)

    def drafted(split):
        return from_table(tmp_path, str(path), ASKED | {"control": "off"}, Basis([], split, {}))

    assert "`{off: 1, on: 1}`" in drafted("").todo[0].replace('"', "")
    (tmp_path / "params.yaml").write_text(drafted("off=90%, on: 10").params)
    settings = read_settings(tmp_path / "params.yaml")
    assert settings.randomised and settings.checks.allocation == {"off": 90, "on": 10}
    with pytest.raises(StudyError, match="`off=1,on=1`"):
        drafted("50/50")


def test_blocks_with_their_own_shares_count_by_their_size():
    frame = blocked(np.random.default_rng(0), 4, 200, shares=(0.15, 0.85))
    cells = frame.groupby(["site", "t"])["y"]
    effects, variances = cells.mean().unstack().diff(axis=1)[1], cells.var() / cells.size()
    estimators = ["naive", "lin", "regression", "matching"]
    found = study(frame, question=ASKED, blocks="site", estimators=estimators)
    table = found.findings["estimates"].set_index("estimator")
    assert table["estimate"][estimators[:3]].to_numpy() == pytest.approx(effects.mean())
    neyman = variances.sum() / 16
    expected = neyman * (1 - 1 / 200) + effects.var(ddof=0) / 800
    assert table["se"]["lin"] ** 2 == pytest.approx(expected)
    assert "shares differ" in table["note"]["matching"]
    assert not found.answers[0].failed


@pytest.mark.parametrize("rows", [1, 5])
def test_pairs_get_the_paired_t_interval_and_lone_units_are_left_out(rows):
    from scipy.stats import ttest_rel

    frame = blocked(np.random.default_rng(0), 15, 2, rows).iloc[rows:]
    means = frame.groupby(["site", "t"])["y"].mean().unstack().dropna()
    data = {"cluster": "unit"} if rows > 1 else {}
    found = study(frame, question=ASKED, blocks="site", data=data, checks={"self_test": False})
    own = row(found.findings["estimates"], estimator="lin")
    interval = ttest_rel(means[1], means[0]).confidence_interval()
    assert (own["ci_low"], own["ci_high"]) == pytest.approx(tuple(interval))
    assert own["estimand"] == "ate_trimmed" and own["n"] == 28 * rows


def test_a_split_that_is_off_in_one_block_is_found():
    frame = blocked(np.random.default_rng(0), 30, 100)
    frame = frame[(frame["site"] != 7) | (frame["t"] == 0) | (frame.index % 5 == 0)]
    found = study(frame, question=ASKED, blocks="site", checks={"allocation": {0: 1, 1: 1}})
    assert found.answers[0].failed == ["allocation"]
    assert "of `7`" in said(found, "allocation")["message"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"blocks": "stie"}, "Did you mean `site`"),
        ({"blocks": "unit"}, "data.cluster"),
        ({"blocks": "site", "confounders": "x"}, "are for an experiment"),
    ],
)
def test_blocks_that_cannot_be_are_refused(settings, words):
    with pytest.raises(StudyError, match=words):
        study(blocked(np.random.default_rng(0), 4, 10), question=ASKED, **settings)


def counted(times):
    cells = pd.MultiIndex.from_product([[0, 1], [0, 1], [0, 1, 3]], names=["t", "x", "y"])
    frame = cells.to_frame(index=False).assign(orders=lambda f: f["y"].clip(upper=2))
    return frame.assign(n=times * np.array([50, 8, 2, 20, 15, 5, 48, 9, 3, 18, 16, 6]))


def repeated(frame):
    return frame.loc[frame.index.repeat(frame["n"])].drop(columns="n").reset_index(drop=True)


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        (
            3,
            {
                "confounders": "x",
                "estimators": ["naive", "regression"],
                "checks": {"repetitions": 0},
            },
        ),
        (510, {"confounders": [], "covariates": "x", "outcomes": {"y": {"cap": 0.92}}}),
        (510, {"blocks": "x", "outcomes": {"y": {"numerator": "y", "denominator": "orders"}}}),
    ],
)
def test_counted_rows_give_the_expanded_tables_numbers(times, settings):
    frame = counted(times)
    short = study(frame, question=ASKED, data={"counts": "n"}, **settings)
    long = study(repeated(frame), question=ASKED, **settings)
    for name, columns in (("estimates", NUMBERS), ("attrition", ["removed", "remaining"])):
        got, expected = (each.findings[name][columns].to_numpy(float) for each in (short, long))
        assert got == pytest.approx(expected, rel=1e-6)
    assert not short.answers[0].failed


def test_counts_at_a_cutoff():
    frame = at_a_cutoff(600).assign(n=np.arange(600) % 3)
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    short, long = (
        study(rows, question={"outcome": "y"}, design=design, data=data).findings["estimates"]
        for rows, data in ((frame, {"counts": "n"}), (repeated(frame), {}))
    )
    assert short[NUMBERS].equals(long[NUMBERS])


def test_billions_of_counted_rows_are_answered_or_refused_at_once():
    frame = counted(10**7).assign(y=lambda f: 1 * (f["y"] > 0))
    given = {"treatment": "t", "outcome": "y", "confounders": [], "data": {"counts": "n"}}
    result = whymake.estimate(frame, **given, checks={"allocation": {0: 1, 1: 1}})
    assert (result.n, result.verdict, result.unchecked) == (2 * 10**9, "above", [])
    assert result.estimate == pytest.approx(0.04)
    assert result.se == pytest.approx(np.sqrt((0.3 * 0.7 + 0.34 * 0.66) / 10**9))
    with pytest.raises(StudyError, match="limit for that is 5,000,000"):
        whymake.estimate(frame, **given, estimator="aipw")


@pytest.mark.parametrize(
    ("cell", "words"),
    [(-1, "cannot be negative"), (2.5, "data.weights"), (np.nan, "is unknown"), (1e30, "large")],
)
def test_what_is_no_count_is_named(cell, words):
    frame = counted(1.0)
    frame.loc[4, "n"] = cell
    with pytest.raises(StudyError, match=f"index 4.*{words}"):
        experiment(frame, data={"counts": "n"})
