import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.checks.support import CHECKS, QUICK, task_of
from tests.simulate import X, confounded
from tests.support import public, reference, row, study
from whymake.checks.sensitivity.strengths import of_estimand


def analysed(frame, estimator, threshold=0, confounders=X):
    question = {"treatment": "t", "outcome": "y", "threshold": threshold}
    settings = {"confounders": confounders, "estimators": [estimator], **QUICK}
    return study(frame, question=question, **settings).findings


def test_darfur_gives_the_published_robustness_value():
    controls = ["age", "farmer_dar", "herder_dar", "pastvoted", "hhsize_darfur", "female"]
    frame = public("darfur").rename(columns={"directlyharmed": "t", "peacefactor": "y"})
    found = analysed(frame, "regression", confounders=[*controls, "village"])
    check = row(found["checks"], check="robustness_value", estimator="regression")
    assert check["value"] == pytest.approx(reference("darfur", "robustness_value")["estimate"])
    assert 0.02 < row(found["estimates"], estimator="regression")["se"] < 0.03
    assert "fail" not in set(found["checks"]["status"])


def test_the_linear_bound_is_the_bias_of_a_confounder_really_left_out():
    frame, _ = confounded()
    short, long = (smf.ols(f"y ~ t + b + c{more}", frame).fit() for more in ("", " + a"))
    shares = [
        fit.tvalues["a"] ** 2 / (fit.tvalues["a"] ** 2 + fit.df_resid)
        for fit in (smf.ols("t ~ a + b + c", frame).fit(), long)
    ]
    scale = analysed(frame, "regression", confounders=["b", "c"])["robustness"]["scale"].item()
    bias = scale * np.sqrt(shares[0] * shares[1] / (1 - shares[0]))
    assert bias == pytest.approx(short.params["t"] - long.params["t"])


def test_a_benchmark_predicts_the_bias_from_a_covariates_twin():
    rng = np.random.default_rng(1)
    frame, _ = confounded(30_000)
    twin = rng.normal(size=len(frame))
    frame["t"] = 0.4 * (frame["a"] + twin) + rng.normal(size=len(frame)) > 0
    frame["y"] = 2 * frame["t"] + 0.5 * (frame["a"] + twin) + rng.normal(size=len(frame))
    found = analysed(frame.astype(float), "regression", confounders=["a"])
    assert found["estimates"]["estimate"].item() > 2.25
    # It is a bound, so it may take off a little too much.
    assert 1.9 < row(found["benchmarks"], covariate="a")["adjusted"] < 2.02


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimand", "score"), [("ate", "ATE"), ("att", "ATTE")])
def test_the_flexible_bound_agrees_with_doublemls(estimand, score):
    from doubleml import DoubleMLData, DoubleMLIRM
    from sklearn.linear_model import LinearRegression, LogisticRegression

    frame, _ = confounded(4000)
    data = DoubleMLData(frame, "y", "t", X)
    model = DoubleMLIRM(data, LinearRegression(), LogisticRegression(), score=score)
    halves = np.arange(2000), np.arange(2000, 4000)
    elements = model.set_sample_splitting([halves, halves[::-1]]).fit().sensitivity_elements
    scale = of_estimand(task_of(frame, X, estimand), CHECKS)["bias_scale"]["scale"].item()
    assert scale == pytest.approx(np.sqrt(elements["sigma2"] * elements["nu2"]).item(), rel=0.05)


def test_the_threshold_decides_whether_a_covariates_twin_would_matter():
    frame, _ = confounded(2000)
    far, near = (
        row(analysed(frame, "aipw", threshold)["checks"], check="robustness_value")
        for threshold in (0, 1.8)
    )
    assert (far["status"], near["status"]) == ("pass", "warn")
    assert far["value"] > far["limit"] > near["value"]
    assert "as strong as `a`" in near["message"]


def test_the_e_value_is_measured_from_the_threshold():
    frame, _ = confounded(3000, binary=True)
    for threshold in (0, 0.1):
        found = analysed(frame, "aipw", threshold)
        risks = row(found["ratios"], measure="risk_ratio")
        ratio = risks["treated_mean"] / (risks["untreated_mean"] + threshold)
        check = row(found["checks"], check="e_value")
        assert check["value"] == pytest.approx(ratio + np.sqrt(ratio * (ratio - 1)))
        assert 1 < found["e_values"]["to_interval"].item() < check["value"]
