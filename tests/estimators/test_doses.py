import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.steps import fitted
from tests.support import row, study
from whymake.checks.overlap.doses import dose_overlap
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.dose.models import share
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.learners import Learners

X = ["a", "b"]
DOSES = {"control": 0, "treated": 1}


def response(t):
    return 2 * np.sin(t) + t + 2 * np.sqrt(2 / np.pi)


def dosed(n=2000, *, noise=1.0, heaped=False):
    """The mean outcome at each dose is `response`."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, n))
    t = 0.6 * a + 0.4 * np.abs(b) + rng.normal(0, noise, n)
    t = np.maximum(t, 0) if heaped else t
    y = 2 * np.sin(t) + t * (1 + a / 2) + 2 * a + 2 * np.abs(b) + rng.normal(size=n)
    return pd.DataFrame({"a": a, "b": b, "t": t, "y": y})


@pytest.mark.parametrize("heaped", [False, True])
def test_the_effect_and_the_whole_curve_are_recovered(heaped):
    found, tables = fitted("aipw", dosed(heaped=heaped), question=DOSES, confounders=X)
    assert abs(found["estimate"] - (response(1) - response(0))) < 3 * found["se"] < 0.6
    curve = tables["dose_response"]
    truth = response(curve["dose"])
    assert truth.between(curve["band_low"], curve["band_high"]).all()
    assert (curve["unadjusted"] - truth).abs().max() > 1
    assert (curve["band_low"] < curve["ci_low"]).all()


@pytest.mark.parametrize("estimator", ["aipw", "standardization"])
def test_a_jump_from_no_dose_to_any_is_not_smoothed_away(estimator):
    rng = np.random.default_rng(0)
    t = rng.normal(size=4000).clip(0)
    frame = pd.DataFrame({"t": t, "y": 3 * (t > 0) + t + rng.normal(size=4000)})
    found, _ = fitted(estimator, frame, question={"control": 0, "treated": 0.1}, confounders=[])
    assert abs(found["estimate"] - 3.1) < 3 * found["se"] < 0.3


def test_a_round_dose_just_past_the_data_is_answered():
    rng = np.random.default_rng(0)
    t = rng.uniform(0.01, 1, 1000)
    frame = pd.DataFrame({"t": t, "y": 2 * t + rng.normal(size=1000)})
    found, _ = fitted("aipw", frame, question=DOSES, confounders=[])
    assert abs(found["estimate"] - 2) < 3 * found["se"] < 1


@pytest.mark.parametrize("question", [{}, DOSES])
def test_many_small_levels_leave_no_confounding(question):
    rng = np.random.default_rng(0)
    store = np.arange(1200) % 150
    level = rng.normal(size=150)[store]
    t, y = level + rng.normal(size=1200), 2 * level + rng.normal(size=1200)
    frame = pd.DataFrame({"store": [f"s{code}" for code in store], "t": t, "y": y})
    found, _ = fitted("aipw", frame, question=question, confounders=["store"])
    assert abs(found["estimate"]) < 3 * found["se"] < 0.5


def test_a_wrong_outcome_model_is_made_up_for_by_the_weights():
    blind = {"outcome": {"learner": "sklearn.dummy.DummyRegressor"}}
    found, _ = fitted("aipw", dosed(10_000), blind, question=DOSES, confounders=X)
    naive, _ = fitted("aipw", dosed(10_000), question=DOSES, confounders=[])
    truth = response(1) - response(0)
    assert abs(found["estimate"] - truth) < 3 * found["se"] < naive["estimate"] - truth


def test_few_randomised_doses_give_the_difference_of_their_means():
    rng = np.random.default_rng(0)
    t = rng.choice([0.0, 0.5, 1.0], 3000)
    frame = pd.DataFrame({"t": t, "y": t**2 + rng.normal(size=3000)})
    found, _ = fitted("aipw", frame, question=DOSES, confounders=[])
    pair = frame[t != 0.5]
    expected = sm.OLS(pair["y"], sm.add_constant(pair["t"])).fit(cov_type="HC2")
    assert found["estimate"] == pytest.approx(expected.params["t"], abs=0.003)
    assert found["se"] == pytest.approx(expected.bse["t"], rel=0.01)


@pytest.mark.parametrize(
    ("estimator", "label"), [("aipw", "weighted_slope"), ("standardization", "average_slope")]
)
def test_a_per_unit_effect_matches_least_squares_on_a_linear_table(estimator, label):
    frame = dosed()
    frame["t"] = (frame["t"] - 0.4 * frame["b"].abs()) / 1000
    frame["y"] = 1500 * frame["t"] + frame["a"] + np.random.default_rng(1).normal(size=2000)
    found, _ = fitted(estimator, frame, confounders=X)
    expected = sm.OLS(frame["y"], sm.add_constant(frame[["t", *X]])).fit(cov_type="HC2")
    assert found["estimand"] == label
    assert abs(found["estimate"] - expected.params["t"]) < expected.bse["t"] / 2
    assert found["se"] == pytest.approx(expected.bse["t"], rel=0.1)


def test_standardization_follows_its_terms_between_two_doses():
    terms = {"terms": "np.sin(t) + t * a + np.abs(b)"}
    found, _ = fitted("standardization", dosed(), terms, question=DOSES, confounders=X)
    assert abs(found["estimate"] - (response(1) - response(0))) < 3 * found["se"] < 0.2


def test_copied_rows_in_clusters_do_not_narrow_the_interval():
    frame = dosed(400)
    models = {"outcome": "linear", "propensity": "logistic"}
    once, _ = fitted("aipw", frame, models, question=DOSES, confounders=X)
    copied = frame.loc[frame.index.repeat(4)].reset_index(names="unit")
    data = {"cluster": "unit"}
    clustered, _ = fitted("aipw", copied, models, question=DOSES, data=data, confounders=X)
    assert clustered["se"] > 0.85 * once["se"]


def test_too_few_rows_are_declined():
    found, _ = fitted("aipw", dosed(30), confounders=X, primary="aipw")
    assert (found["status"], "50 rows" in found["note"]) == ("not_applicable", True)


def walled():
    frame = dosed()
    return frame.assign(t=frame["t"].clip(0) * (frame["b"].abs() < 1))


@pytest.mark.parametrize(
    ("frame", "doses", "status"),
    [
        (dosed(), (0, 1), "pass"),
        (dosed(), None, "pass"),
        (dosed(), (0, 9), "fail"),
        (dosed(noise=0.25), (0, 1), "fail"),
        (dosed(noise=0.05), None, "fail"),
        (walled(), (0, 1), "fail"),
    ],
)
def test_overlap_fails_when_many_rows_could_not_have_had_a_dose(frame, doses, status):
    sample = Sample(frame, "t", "y", tuple(X), dose=True, doses=doses)
    shared = share(Task(sample, quick=True), Learners(folds=2))
    checks = dose_overlap(Task(sample, shared=shared), Checks())["checks"]
    assert checks["status"].tolist() == [status]


@pytest.mark.parametrize(("luck", "status"), [(1, "pass"), (0, "fail")])
def test_overlap_is_judged_rightly_when_most_rows_get_no_dose(luck, status):
    rng = np.random.default_rng(0)
    a = rng.normal(size=2500)
    t = (a + luck * rng.logistic(size=2500) > 1) * rng.uniform(5, 10, 2500)
    frame = pd.DataFrame({"a": a, "t": t, "y": t + 2 * a + rng.normal(size=2500)})
    question = {"treatment": "t", "outcome": "y", "control": 0, "treated": 7}
    given = {"confounders": ["a"], "estimators": ["aipw"], "checks": {"repetitions": 0}}
    findings = study(frame, question=question, **given).findings
    assert row(findings["checks"], check="overlap")["status"] == status
    if status == "pass":
        found = row(findings["estimates"])
        assert abs(found["estimate"] - 7) < 3 * found["se"] < 0.7
