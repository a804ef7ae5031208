"""What standardization, stratification and matching have in common, and the first two."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from tests.estimators.test_weighting import BOOK, NHEFS
from tests.simulate import X, confounded
from tests.steps import fitted
from tests.support import public, reference
from whymake import StudyError
from whymake.estimators.population.groups import Groups

METHODS = ["standardization", "stratification", "matching"]
LOGISTIC = {"stratification": {"propensity": "logistic"}, "matching": {"propensity": "logistic"}}


def sorted_by_gain(n=3000):
    """Effects of 3 on the treated, 2 on all and 1 on the controls."""
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 2, n), rng.normal(size=n)
    t = rng.random(n) < 0.25 + 0.5 * x
    return pd.DataFrame({"x": x, "z": z, "t": t, "y": 4 * x * t + x + z + rng.normal(size=n)})


@pytest.mark.parametrize("estimator", METHODS)
@pytest.mark.parametrize(("estimand", "truth"), [("att", 3), ("ate", 2), ("atc", 1), ("ato", 2)])
def test_each_estimand_is_recovered_or_declined(estimator, estimand, truth):
    question = {"estimand": estimand}
    found, _ = fitted(estimator, sorted_by_gain(), question=question, confounders=["x", "z"])
    if (estimator, estimand) == ("matching", "ato"):
        assert found["status"] == "not_applicable"
        return
    assert found["estimand"] == estimand
    assert abs(found["estimate"] - truth) < 3 * found["se"] < 0.5


@pytest.mark.parametrize("estimator", METHODS)
@pytest.mark.parametrize(("rows", "treated"), [(6, 3), (6, 2), (1000, 3)])
def test_tiny_arms_give_a_finite_result_or_a_reason_with_counts(estimator, rows, treated):
    frame, _ = confounded(rows)
    frame["t"] = (np.arange(rows) % 2 == 0) & (np.arange(rows) < 2 * treated)
    found, _ = fitted(estimator, frame, confounders=["a", "b"])
    if found["status"] == "ok":
        assert np.isfinite(found[["estimate", "se", "ci_low", "ci_high"]].astype(float)).all()
        assert found["ci_high"] - found["ci_low"] > 5 * found["se"]
    else:
        assert found["status"] == "not_applicable"
        assert f"{treated} treated" in found["note"]


@pytest.mark.parametrize("estimator", METHODS[:2])
def test_copies_of_rows_count_once_in_clusters_and_as_weights(estimator):
    frame, _ = confounded(400)
    options = {"bands": {"a": [-0.5, 0.5]}, "by": "c"} if estimator == "stratification" else {}
    columns = {"confounders": ["a", "c"]}
    once, _ = fitted(estimator, frame, options, **columns)
    copied = frame.loc[frame.index.repeat(10)].reset_index(names="unit")
    clustered, _ = fitted(estimator, copied, options, data={"cluster": "unit"}, **columns)
    assert clustered[["estimate", "se"]].tolist() == pytest.approx(once[["estimate", "se"]], 0.01)

    frame["w"] = 1 + np.arange(400) % 3
    weighted, _ = fitted(estimator, frame, options, data={"weights": "w"}, **columns)
    repeated, _ = fitted(estimator, frame.loc[frame.index.repeat(frame["w"])], options, **columns)
    assert weighted["estimate"] == pytest.approx(repeated["estimate"])


@pytest.mark.parametrize("estimator", METHODS)
def test_names_and_the_order_of_arms_change_nothing(estimator):
    frame, _ = confounded(300)
    plain, _ = fitted(estimator, frame, LOGISTIC.get(estimator), confounders=X)
    names = {"a": "Net income (€)", "b": "class", "c": "a:b"}
    odd = frame.rename(columns=names).assign(t=1 - frame["t"])
    swapped, _ = fitted(estimator, odd, LOGISTIC.get(estimator), confounders=[*names.values()])
    tolerance = 0.05 if estimator == "stratification" else 1e-7  # An odd row changes sides.
    assert swapped["estimate"] == pytest.approx(-plain["estimate"], tolerance)


def test_standardization_gives_the_books_value():
    question = {"treatment": "qsmk", "outcome": "wt82_71"}
    terms = {"terms": f"qsmk + qsmk:smokeintensity + {BOOK}"}
    found, _ = fitted(
        "standardization", public("nhefs"), terms, question=question, confounders=NHEFS
    )
    book = reference("nhefs", "standardisation")
    assert found["estimate"] == pytest.approx(book["estimate"], abs=1e-6)
    assert found["se"] == pytest.approx(book["se"], rel=0.1)  # Ours is robust, the book's is not.


def test_standardization_is_the_interacted_regression_plus_the_spread_of_effects():
    frame, _ = confounded(500, varying=True)
    found, _ = fitted("standardization", frame, confounders=X)
    centred = frame.assign(**(frame[X] - frame[X].mean()))
    model = smf.ols("y ~ t * (a + b + c)", centred).fit(cov_type="HC2")
    effects = model.predict(centred.assign(t=1)) - model.predict(centred.assign(t=0))
    assert found["estimate"] == pytest.approx(model.params["t"])
    assert found["se"] == pytest.approx(np.hypot(model.bse["t"], effects.sem()), rel=0.01)


def test_standardization_of_a_yes_no_outcome_matches_a_bootstrap():
    frame, _ = confounded(800, varying=True, binary=True)
    found, tables = fitted("standardization", frame, confounders=X)

    def g_formula(rows):
        from sklearn.linear_model import LogisticRegression

        x, t, y = rows[X].to_numpy(), rows["t"].to_numpy(), rows["y"].to_numpy()
        model = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-9)
        risks = [model.fit(x[t == a], y[t == a]).predict_proba(x)[:, 1].mean() for a in (0, 1)]
        return risks[1] - risks[0]

    draws = [g_formula(frame.sample(frac=1, replace=True, random_state=i)) for i in range(200)]
    assert found["estimate"] == pytest.approx(g_formula(frame), abs=1e-6)
    assert found["se"] == pytest.approx(np.std(draws), rel=0.15)
    assert "risk_ratio" in set(tables["ratios"]["measure"])


@pytest.mark.parametrize("lonely", ["east", "west"])
def test_standardization_takes_a_level_that_one_arm_lacks(lonely):
    frame, truth = confounded(800)
    frame["region"] = np.random.default_rng(1).choice(["north", "south"], 800)
    frame.loc[frame.index[frame["t"] == 0][:15], "region"] = lonely
    found, _ = fitted("standardization", frame, confounders=[*X, "region"])
    assert abs(found["estimate"] - truth["ate"]) < 3 * found["se"]
    assert "share the slope of 1 term" in found["note"]


def test_standardization_refuses_an_effect_that_its_terms_cannot_identify():
    frame, _ = confounded(300)
    frame["k"] = frame["c"] * frame["t"]
    found, _ = fitted("standardization", frame, {"terms": "t * k"}, confounders=["a", "k"])
    assert found["status"] == "not_applicable"


@pytest.mark.parametrize("edges", [range(25, 80, 5), range(30, 75, 5)])
def test_age_bands_give_the_reference_value(edges):
    nhefs, question = public("nhefs"), {"treatment": "qsmk", "outcome": "wt82_71"}
    bands = {"bands": {"age": list(edges)}}
    found, tables = fitted("stratification", nhefs, bands, question=question, confounders=["age"])
    expected = reference("nhefs", "stratified_age_bands")["estimate"]
    assert found["estimate"] == pytest.approx(expected, abs=1e-6)
    assert found["adjustment"] == "valid"

    cells = nhefs.groupby(
        [pd.cut(nhefs["age"], range(25, 80, 5), include_lowest=True), "qsmk"], observed=True
    )["wt82_71"]
    sizes, effects = cells.size().unstack(), cells.mean().unstack().diff(axis=1)[1]
    variances, shares = (cells.sem() ** 2).unstack().sum(axis=1), sizes.sum(axis=1) / len(nhefs)
    between = shares @ (effects - expected) ** 2 / len(nhefs)
    assert found["se"] == pytest.approx(np.sqrt(shares**2 @ variances + between), rel=1e-3)
    strata = tables["strata"]
    assert strata["effect"].tolist() == pytest.approx(effects.tolist())
    assert strata["se"].tolist() == pytest.approx(np.sqrt(variances).tolist())
    assert strata["treated"].tolist() == sizes[1].tolist()
    assert strata["propensity"].tolist() == pytest.approx((sizes[1] / sizes.sum(axis=1)).tolist())


def test_strata_that_leave_out_a_confounder_are_partial():
    found, _ = fitted("stratification", confounded(300)[0], {"by": "a"}, confounders=X)
    assert found["adjustment"] == "partial"
    assert "Not adjusted for `b` and `c`" in found["note"]


def test_discarded_strata_are_counted_and_rename_the_estimand():
    frame, _ = confounded(600)
    frame.loc[frame["a"] <= -1, "t"] = 0
    settings = {"options": {"bands": {"a": [-1, 0]}}, "confounders": ["a"]}
    found, tables = fitted("stratification", frame, **settings)
    assert found["estimand"] == "ate_trimmed"
    assert f"{(frame['a'] <= -1).sum()} of 600 rows are left out: 1 of 3 strata" in found["note"]
    assert tables["checks"]["status"].tolist() == ["warn"]
    on_treated, tables = fitted("stratification", frame, question={"estimand": "att"}, **settings)
    assert (on_treated["estimand"], *tables["checks"]["status"]) == ("att", "pass")


def test_default_strata_remove_the_bias_that_five_leave():
    rng = np.random.default_rng(0)
    a = rng.normal(size=30_000)
    t = rng.random(len(a)) < expit(a)
    frame = pd.DataFrame({"a": a, "t": t, "y": t + 3 * a + rng.normal(size=len(a))})
    default, five = (
        fitted("stratification", frame, {"propensity": "logistic", **more}, confounders=["a"])[0]
        for more in ({}, {"strata": 5})
    )
    assert abs(default["estimate"] - 1) < 3 * default["se"]
    assert five["estimate"] - 1 > 5 * five["se"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "A"}, "Did you mean `a`"),
        ({"bands": {"a": [2, 1]}}, "must rise"),
        ({"by": "a", "strata": 5}, "not on both"),
    ],
)
def test_bad_strata_are_refused(options, message):
    with pytest.raises(StudyError, match=message):
        fitted("stratification", confounded(100)[0], options, confounders=X)


def test_bands_include_their_upper_edge_and_keep_blanks_apart():
    column = pd.Series([1, 2, 2.5, 9, np.nan])
    groups = Groups.of(column, (2, 5), 4)
    labels = [groups.names[code] for code in groups.codes(column)]
    assert labels == ["up to 2", "up to 2", "over 2, up to 5", "over 5", "(blank)"]
