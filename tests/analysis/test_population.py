"""Whom the answer describes: several arms, missing outcomes, trimming and filters."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import whymake
from tests.simulate import X, confounded
from tests.support import public, reference, row, study

NAMES = {"treatment": "t", "outcome": "y"}
QUICK = {"learners": {"repeats": 1}, "checks": {"repetitions": 0}}


def three_arms(n=9000, never=False):
    """Arm `b` adds 2 + 2x, and arm `c` takes most rows with a high x."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    third = np.where(x > 0.8, 50, -1) if never else 1.2 * x
    chances = softmax(np.column_stack([0 * x, 0.3 * x, third]), axis=1)
    t = np.array(list("abc"))[(rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)]
    return pd.DataFrame({"x": x, "t": t, "y": rng.normal(x + (t == "b") * (2 + 2 * x))})


@pytest.mark.parametrize("treated", [None, "b"])
def test_with_several_arms_the_ate_is_still_that_on_everyone(treated):
    frame = three_arms()
    assert frame.x[frame.t != "c"].mean() < -0.2
    question = NAMES | {"control": "a", "treated": treated}
    found = study(
        frame, question=question, confounders=["x"], estimators=["naive", "ipw", "aipw"], **QUICK
    )
    estimates = found.findings["estimates"].query("contrast == 'b vs a'")
    for estimator in ("ipw", "aipw"):
        result = row(estimates, estimator=estimator)
        assert abs(result["estimate"] - 2) < 3 * result["se"] < 0.4
    means = frame.groupby("t").y.mean()
    assert row(estimates, estimator="naive")["estimate"] == pytest.approx(means["b"] - means["a"])


@pytest.mark.slow
def test_rows_that_never_get_either_arm_make_the_ate_unreliable():
    question = NAMES | {"control": "a"}
    found = study(
        three_arms(never=True), question=question, confounders=["x"], estimators=["aipw"], **QUICK
    )
    assert "overlap" in found.answers[0].failed


def test_the_six_effects_of_the_e_mail_experiment():
    question = {
        "treatment": "segment",
        "control": "No E-Mail",
        "outcome": ["visit", "conversion", "spend"],
    }
    found = study(
        public("hillstrom"), question=question, confounders=[], estimators=["naive"], **QUICK
    )
    for _, result in found.findings["estimates"].iterrows():
        arm = result["contrast"].split()[0].lower()
        expected = reference("hillstrom", f"{result['outcome']}_{arm}")
        assert (result["estimate"], result["se"]) == pytest.approx(
            (expected["estimate"], expected["se"])
        )
        # Bonferroni over six: 2.638 standard errors in place of 1.960.
        assert (result["family_high"] - result["estimate"]) / result["se"] == pytest.approx(
            2.638, 1e-3
        )
    assert [answer.verdict for answer in found.answers] == ["above"] * 6


def test_rows_without_an_outcome_are_stood_in_for():
    frame, truth = confounded(10_000, varying=True)
    frame["y"] = frame.y.where(np.random.default_rng(0).random(10_000) < expit(1 - frame.a))
    weighted, dropped = (
        whymake.estimate(frame, **NAMES, confounders=X, data={"missing": policy}, **QUICK)
        for policy in ("impute", "drop")
    )
    assert abs(weighted.estimate - truth["ate"]) < 3 * weighted.se < 0.2
    assert dropped.estimate < truth["ate"] - 0.3


def test_trimming_applies_to_every_estimator_and_says_so():
    frame, _ = confounded(2000, strength=2.5)
    estimators = ["naive", "regression", "aipw"]
    found = study(
        frame, question=NAMES, confounders=X, data={"trim": 0.1}, estimators=estimators, **QUICK
    )
    estimates = found.findings["estimates"]
    assert estimates["n"].nunique() == 1 and 1200 < estimates["n"].iloc[0] < 1800
    assert estimates["note"].str.contains("changes the population").all()
    assert found.answers[0].estimand == "ate_trimmed"


@pytest.mark.parametrize(
    "settings",
    [
        {"graph": "a -> t -> y\na -> y\nt -> b", "data": {"where": "b > 0"}},
        {"graph": "a -> t -> y\na -> y\nt -> b", "heterogeneity": {"by": ["b"]}},
        {"confounders": ["a"], "data": {"where": "y > 0"}},
    ],
)
def test_selecting_on_an_effect_of_the_treatment_stops(settings):
    with pytest.raises(whymake.StudyError, match="which the treatment can affect"):
        study(confounded(200)[0], question=NAMES, **settings)


def test_lift_and_risk_ratio_match_their_textbook_forms():
    frame, _ = confounded(20_000, binary=True, strength=0)
    found = study(frame, question=NAMES, confounders=[], estimators=["naive"], **QUICK).findings
    events, rows = frame.groupby("t").y.sum(), frame.groupby("t").y.size()
    risk = events / rows
    margin = np.exp(1.96 * np.sqrt((1 / events - 1 / rows).sum()))
    ratio, columns = risk[1] / risk[0], ["estimate", "ci_low", "ci_high"]
    assert row(found["ratios"], measure="risk_ratio")[columns].tolist() == pytest.approx(
        [ratio, ratio / margin, ratio * margin], rel=1e-3
    )
    assert row(found["ratios"], measure="lift_percent")["estimate"] == pytest.approx(
        100 * ratio - 100
    )
    assert row(found["ratios"], measure="number_needed_to_treat")["estimate"] == pytest.approx(
        1 / (risk[1] - risk[0])
    )
