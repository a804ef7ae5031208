import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import whymake
from tests.simulate import X, confounded
from tests.steps import fitted
from tests.support import public, reference
from whymake.stats.least_squares import LeastSquares


def fit(frame, estimator="regression", confounders=X, **more):
    names = {"treatment": "t", "outcome": "y"} | more
    return whymake.estimate(frame, confounders=confounders, estimator=estimator, **names)


@pytest.mark.parametrize(
    ("confounders", "check"),
    [
        ([], "naive"),
        (["visits"], "ols_visits"),
        (["visits", "is_loyal"], "ols_visits_and_collider"),
    ],
)
def test_the_discount_figures(confounders, check):
    found = fit(public("sales_dag"), confounders=confounders, treatment="discount", outcome="sales")
    assert found.estimate == pytest.approx(reference("sales_dag", check)["estimate"], abs=1e-8)


def test_naive_is_welchs_test():
    frame, _ = confounded(40)
    found = fit(frame, "naive")
    welch = stats.ttest_ind(*(frame.y[frame.t == arm] for arm in (1, 0)), equal_var=False)
    assert found.estimate / found.se == pytest.approx(welch.statistic)
    assert (found.ci_low, found.ci_high) == pytest.approx(
        tuple(welch.confidence_interval()), rel=0.02
    )
    assert found.estimand == "association"


def test_errors_match_statsmodels_with_terms_and_weights():
    frame, _ = confounded(curved=True)
    frame["w"] = np.random.default_rng(1).uniform(0.2, 3, len(frame))
    found = fit(frame, options={"terms": "a + I(a**2) + a:c"}, data={"weights": "w"})
    design = smf.ols("y ~ t + a + I(a**2) + a:c + b", frame)
    root = np.sqrt(frame.w.to_numpy())
    expected = sm.OLS(design.endog * root, design.exog * root[:, None]).fit(cov_type="HC2")
    assert (found.estimate, found.se) == pytest.approx((expected.params[1], expected.bse[1]))


def test_clustered_errors_match_the_textbook_cr2():
    frame, _ = confounded(300)
    frame["g"] = np.arange(300) // 10
    x = sm.add_constant(frame[["t", *X]].to_numpy(float))
    bread, meat = np.linalg.inv(x.T @ x), 0
    residuals = sm.OLS(frame.y.to_numpy(), x).fit().resid
    for rows in np.arange(300).reshape(30, 10):
        values, vectors = np.linalg.eigh(np.eye(10) - x[rows] @ bread @ x[rows].T)
        score = x[rows].T @ vectors @ (vectors.T @ residuals[rows] / np.sqrt(values))
        meat += np.outer(score, score)
    found = fit(frame, data={"cluster": "g"})
    assert found.se == pytest.approx(np.sqrt((bread @ meat @ bread)[1, 1]))
    assert 20 < found.dof < 30


def test_large_clusters_with_a_shock_lower_the_degrees_of_freedom():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(24), np.where(np.arange(24) < 6, 100, 25))
    frame = pd.DataFrame({"g": g, "t": g % 2, "y": rng.normal(size=len(g))})
    frame["y"] -= frame.groupby("g").y.transform("mean") * 0.9
    shocked = frame.assign(y=frame.y + rng.normal(size=24)[g])
    calm, found = (fit(f, "naive", [], data={"cluster": "g"}) for f in (frame, shocked))
    assert found.dof < 0.8 * calm.dof


def test_three_treated_rows_give_two_degrees_of_freedom():
    frame = pd.DataFrame(
        {"t": np.arange(1000) < 3, "y": np.random.default_rng(0).normal(size=1000)}
    )
    assert fit(frame, "naive", confounders=[]).dof == pytest.approx(2, abs=0.05)


def test_errors_stay_finite_where_rows_are_fitted_exactly():
    controls = [
        "age",
        "farmer_dar",
        "herder_dar",
        "pastvoted",
        "hhsize_darfur",
        "female",
        "village",
    ]
    found = fit(
        public("darfur"), confounders=controls, treatment="directlyharmed", outcome="peacefactor"
    )
    expected = reference("darfur", "ols")
    assert found.estimate == pytest.approx(expected["estimate"], abs=1e-8)
    assert found.se == pytest.approx(expected["se"], rel=0.1)


def test_the_logit_link_matches_statsmodels_marginal_effect():
    frame, _ = confounded(3000, binary=True)
    model = smf.logit("y ~ t + a + b + c", frame).fit(disp=0, cov_type="HC0")
    expected = model.get_margeff(dummy=True)
    found = fit(frame, options={"link": "logit"})
    assert found.estimate == pytest.approx(expected.margeff[0])
    assert found.se == pytest.approx(expected.margeff_se[0], rel=0.02)


@given(st.floats(1e-6, 1e6), st.floats(-1e6, 1e6))
def test_a_covariates_units_change_nothing(scale, shift):
    rng = np.random.default_rng(0)
    x, y, pick = rng.normal(size=(50, 2)), rng.normal(size=50), np.array([1.0, 0.0])
    plain = LeastSquares(x, y, np.ones(50)).infer(pick, "")
    moved = LeastSquares((x + np.array([0, shift])) * [1, scale], y, np.ones(50)).infer(pick, "")
    assert (moved.estimate, moved.se) == pytest.approx((plain.estimate, plain.se), rel=1e-6)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("a + bb", "`bb`, which is not in the adjustment set.*Did you mean `b`"),
        ("a + t:a", "may not name the treatment"),
        ("a + y", "`y`, which is not in the adjustment set"),
        ("y ~ a", "right-hand side"),
        ("log(a)", "not a finite number"),
        ("a + (", "cannot be evaluated"),
    ],
)
def test_bad_terms_are_explained(terms, message):
    with pytest.raises(whymake.StudyError, match=f"In `estimators.regression`.*{message}"):
        fit(confounded(100)[0], options={"terms": terms})


def test_terms_take_odd_names_in_backticks():
    frame, _ = confounded()
    plain = fit(frame, options={"terms": "a + I(a**2) + b + C(c)"})
    names = {"a": "Net income (€)", "b": "class", "c": "a:b"}
    terms = "`Net income (€)` + I(`Net income (€)`**2) + `class` + C(`a:b`)"
    odd = fit(frame.rename(columns=names), confounders=[*names.values()], options={"terms": terms})
    assert odd.estimate == pytest.approx(plain.estimate)


@pytest.mark.parametrize("cluster", [None, "shop"])
def test_columns_that_are_not_held_give_the_same_regression(monkeypatch, cluster):
    frame = confounded(3000)[0].assign(shop=np.arange(3000) // 30, w=1 + np.arange(3000) % 3)
    data = {"cluster": cluster, "weights": "w"}

    def numbers():
        row, found = fitted("regression", frame, confounders=X, data=data)
        return np.append(found["coefficients"][["estimate", "se"]], row["ci_low"])

    held = numbers()
    monkeypatch.setattr("whymake.estimators.regression.TALL", 100)
    monkeypatch.setattr("whymake.stats.products._CELLS", 5000)
    assert numbers() == pytest.approx(held, rel=1e-9)
