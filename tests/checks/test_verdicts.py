"""Whole studies: what is called unreliable, and what is not."""

import numpy as np
import pandas as pd
import pytest

from tests.checks.support import CHECKS, NSW, QUICK, only, task_of
from tests.simulate import X, confounded
from tests.support import public, row, study
from whymake.checks.confounding.negative_control import judge_controls

QUESTION = {"treatment": "t", "outcome": "y"}
SALES = "visits -> discount -> sales\nvisits -> sales\ndiscount -> is_loyal <- sales"


def run(frame, estimators=("aipw",), question=QUESTION, **settings):
    settings = QUICK | ({} if "graph" in settings else {"confounders": X}) | settings
    estimators = estimators if isinstance(estimators, dict) else list(estimators)
    return study(frame, question=question, estimators=estimators, **settings)


def test_the_discounts_ate_is_unreliable_and_its_att_is_not():
    question = {"treatment": "discount", "outcome": "sales"}
    ate, att = (
        run(public("sales_dag"), question=question | {"estimand": estimand}, graph=SALES)
        for estimand in ("ate", "att")
    )
    assert (ate.answers[0].verdict, ate.answers[0].failed) == ("unreliable", ["overlap"])
    message = row(ate.findings["checks"], check="overlap")["message"]
    assert "No row with `visits ≤ 14` was treated: 63 rows" in message
    assert att.answers[0].verdict == "above"


def test_survey_controls_cannot_give_the_ate_of_job_training():
    question = {"treatment": "treat", "outcome": "re78"}
    assert "overlap" in run(public("nsw_cps"), question=question, confounders=NSW).answers[0].failed


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("name", ["nsw", "hillstrom"])
def test_experiments_fail_no_gate(name, declared):
    question, columns = {"treatment": "treat", "outcome": "re78"}, NSW
    if name == "hillstrom":
        arms = {"control": "No E-Mail", "treated": "Mens E-Mail"}
        question = {"treatment": "segment", "outcome": "visit", **arms}
        columns = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]
    basis = {"confounders": [], "covariates": columns} if declared else {"confounders": columns}
    found = run(public(name), ["regression", "ipw", "aipw"], question, **basis).findings
    assert "fail" not in set(found["checks"]["status"])


def test_nhefs_is_reliable_and_age_explains_its_gap():
    categories = ["education", "exercise", "active"]
    found = run(
        public("nhefs"),
        question={"treatment": "qsmk", "outcome": "wt82_71"},
        confounders=["sex", "race", "age", "smokeintensity", "smokeyrs", "wt71", *categories],
        data={"categorical": categories},
    )
    assert found.answers[0].verdict == "above"
    largest = found.findings["naive_gap"].iloc[1]
    assert largest["covariate"] == "age"
    assert largest["difference"] > 0 > largest["slope"]


def test_a_naive_primary_is_unreliable_only_under_confounding():
    frame, _ = confounded(strength=0)
    assert run(frame, ["naive"]).answers[0].failed == ["confounding"]
    assert run(frame, ["naive"], confounders=[]).answers[0].verdict == "above"


def bent(n=2000):
    frame, _ = confounded(n)
    rng = np.random.default_rng(1)
    frame["t"] = (rng.logistic(size=n) < frame["b"] ** 2 - 1).astype(int)
    return frame.assign(y=frame["t"] + frame["b"] ** 2 + rng.normal(size=n))


@pytest.mark.parametrize("estimator", ["regression", "standardization"])
def test_a_wrong_line_is_vetoed_until_terms_mend_it(estimator):
    assert run(bent(), [estimator]).answers[0].failed == ["linear_model"]
    assert run(bent(), {estimator: {"terms": "b + I(b**2)"}}).answers[0].failed == []


def test_a_wrong_line_is_vetoed_when_an_arm_is_too_small_to_cross_fit():
    frame = bent(500)
    frame["y"] -= frame["t"]
    frame["t"] = 1 * frame.index.isin(frame["b"].abs().nlargest(9).index)
    assert "linear_model" in run(frame, ["regression"]).answers[0].failed


def test_a_constant_effect_does_not_pass_for_a_varying_one():
    frame, _ = confounded(2000, varying=True)
    found = run(frame, ["regression"], QUESTION | {"estimand": "att"})
    assert found.answers[0].failed == ["linear_model"]
    assert "effect varies" in row(found.findings["checks"], check="linear_model")["message"]


def test_methods_that_disagree_warn():
    found = run(bent(), {"ipw": {"propensity": "logistic"}, "aipw": {}})
    assert row(found.findings["checks"], check="agreement")["status"] == "warn"
    assert row(found.findings["checks"], check="specification_curve")["status"] == "pass"
    assert found.answers[0].verdict == "above"


def test_the_specification_curve_spans_valid_sets_and_warns_of_a_reversal():
    graph = "t <- b -> y\na -> t -> y <- c"
    found = run(bent(), question=QUESTION | {"threshold": 1.35}, graph=graph).findings
    curve = found["specifications"]
    assert curve["set"].nunique() > 1
    assert curve["adjusted"].str.contains("`b`").all()
    assert set(curve["method"]) == {"regression", "ipw", "aipw"}
    assert row(found["checks"], check="specification_curve")["status"] == "warn"


@pytest.mark.parametrize(
    "shape",
    [lambda v: v, lambda v: v.mask(v.index % 4 == 0), lambda v: np.where(v > 0, "yes", "no")],
    ids=["number", "blanks", "text"],
)
def test_a_negative_control_sees_a_confounder_that_was_left_out(shape):
    frame, _ = confounded(2000)
    frame["before"] = shape(frame["a"] + np.random.default_rng(1).normal(size=2000))
    checks = CHECKS.model_copy(update={"negative_controls": ("before",)})
    assert only(judge_controls(task_of(frame, ["b", "c"]), checks)).status == "fail"
    assert only(judge_controls(task_of(frame, X), checks)).status == "pass"


@pytest.mark.parametrize(
    ("rows", "treated", "events", "status"),
    [(2040, 40, (53, 0), "pass"), (400_000, 200_000, (400, 560), "fail")],
    ids=["none in a small arm is chance", "40% more is not tiny"],
)
def test_a_rare_negative_control(rows, treated, events, status):
    at = np.arange(rows)
    event = (at < events[1]) | (at >= rows - events[0])
    frame = pd.DataFrame({"t": at < treated, "y": at % 7, "before": event})
    checks = CHECKS.model_copy(update={"negative_controls": ("before",)})
    assert only(judge_controls(task_of(frame, []), checks)).status == status


def test_a_negative_control_that_is_adjusted_for_is_no_pass():
    found = run(confounded(300)[0], checks={"repetitions": 0, "negative_controls": ["a"]})
    assert "negative_control" in found.answers[0].unchecked


def calibrated(frame, jobs=1, repetitions=40, estimators=("naive", "regression"), **options):
    checks = {
        "repetitions": 0,
        "calibration": {"repetitions": repetitions, "jobs": jobs, **options},
    }
    return run(frame, estimators, checks=checks).findings


def test_calibration_tells_a_sound_method_from_a_biased_one():
    found = calibrated(confounded(500)[0], effect=0.25)
    naive, sound = (row(found["calibration"], estimator=name) for name in ("naive", "regression"))
    assert sound["truth"] == pytest.approx(0.25)
    assert abs(sound["bias"]) < 3 * sound["bias_error"]
    assert sound["coverage"] > 0.85
    assert 0.4 < sound["power"] < 0.95
    assert naive["coverage"] < 0.2
    assert row(found["checks"], check="calibration", estimator="naive")["status"] == "warn"


def test_calibration_does_not_depend_on_the_number_of_jobs():
    frame, _ = confounded(200, binary=True)
    one, three = (calibrated(frame, jobs, 4, ["aipw"]) for jobs in (1, 3))
    for table in ("calibration_runs", "calibration"):
        pd.testing.assert_frame_equal(one[table], three[table], check_exact=True)
