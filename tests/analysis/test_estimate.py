"""`whymake.estimate` gives a verdict, and the same one as a whole study."""

import warnings

import numpy as np
import pytest

import whymake
from tests.simulate import INSTRUMENTED, X, at_a_cutoff, confounded, instrumented
from tests.support import row, study

NAMES = {"treatment": "t", "outcome": "y"}
QUICK = {"learners": {"folds": 2, "repeats": 1}}


def test_no_overlap_is_said_first_and_raises_a_warning():
    frame, _ = confounded(600)
    frame["t"] = (frame.a + frame.b > 0).astype(int)
    with pytest.warns(whymake.UnreliableWarning, match="`overlap`") as caught:
        found = whymake.estimate(frame, **NAMES, confounders=X, **QUICK)
    assert caught[0].filename == __file__
    assert found.verdict == "unreliable" and "overlap" in found.failed
    assert str(found).startswith("Unreliable") and repr(found).startswith("Unreliable")


def test_a_sound_study_is_weighed_against_the_threshold_in_silence():
    frame, _ = confounded(400)
    with warnings.catch_warnings(action="error", category=whymake.UnreliableWarning):
        found = [
            whymake.estimate(frame, **NAMES, confounders=X, threshold=threshold, **QUICK)
            for threshold in (0, 2, 5)
        ]
    assert [each.verdict for each in found] == ["above", "inconclusive", "below"]
    assert found[0].failed == [] and str(found[2]).startswith("Below the threshold of 5.")


def panel():
    rng = np.random.default_rng(0)
    frame = confounded(400)[0].assign(unit=np.arange(400) // 8, period=np.arange(400) % 8)
    frame["t"] = 1 * ((frame.unit < 20) & (frame.period > 3))
    return frame.assign(y=frame.t + rng.normal(size=400))


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (confounded(300)[0], {"confounders": X}),
        (confounded(14)[0], {"confounders": ["a"]}),
        (instrumented(500), {"graph": INSTRUMENTED}),
        (panel(), {"design": {"kind": "panel", "unit": "unit", "time": "period"}}),
        (at_a_cutoff(), {"design": {"kind": "discontinuity", "running": "x", "cutoff": 0}}),
    ],
    ids=["adjustment", "too small to cross-fit", "instrument", "panel", "cutoff"],
)
def test_it_gives_a_whole_studys_answer_in_every_design(frame, settings):
    if "confounders" in settings:  # Sampling would take most of the test's time.
        settings = settings | {"estimators": ["regression", "aipw"]}
    settings = settings | QUICK | {"checks": {"repetitions": 0}}
    found = whymake.estimate(frame, **NAMES, **settings)
    (answer,) = study(frame, question=NAMES, **settings).answers
    for field in ("estimator", "estimate", "ci_low", "ci_high", "verdict", "failed", "unchecked"):
        assert getattr(found, field) == getattr(answer, field)


def test_checks_take_effect():
    frame, _ = confounded(600)
    frame["before"] = frame.t + np.random.default_rng(1).normal(size=600)
    checks = {"negative_controls": ["before"]}
    with pytest.warns(whymake.UnreliableWarning):
        found = whymake.estimate(frame, **NAMES, confounders=X, checks=checks, **QUICK)
    assert found.failed == ["negative_control"]


def test_settings_that_it_cannot_use_are_named():
    frame, _ = confounded(100)
    with pytest.warns(UserWarning, match="no use of `checks.repetitions`"):
        whymake.estimate(frame, **NAMES, confounders=[], checks={"repetitions": 5})


def test_several_outcomes_are_refused_as_such():
    with pytest.raises(whymake.StudyError, match=r"takes one outcome.*`y` and `a`"):
        whymake.estimate(confounded(100)[0], treatment="t", outcome=["y", "a"], confounders=[])


@pytest.mark.parametrize("primary", ["regression", "ipw"])
def test_a_primary_with_one_model_reaches_the_doubly_robust_bounds(primary):
    frame, _ = confounded(400, curved=True, varying=True)
    estimators = {"regression": {}, "ipw": {"propensity": "logistic"}, "aipw": {}}
    alone = {"repetitions": 0, "self_test": False}  # The self-test would widen it further.
    settings = {"confounders": X, "estimators": estimators, "checks": alone, **QUICK}
    named, other = (study(frame, question=NAMES, primary=p, **settings) for p in (primary, "aipw"))
    own, robust = (row(other.findings["estimates"], estimator=name) for name in (primary, "aipw"))
    (answer,) = named.answers
    assert answer.estimate == own["estimate"]
    assert answer.ci_low < own["ci_low"] and answer.ci_high == own["ci_high"]
    assert answer.ci_low == pytest.approx(robust["estimate"] - 1.645 * robust["se"], abs=0.01)
    assert row(named.findings["estimates"], estimator=primary)["ci_low"] == answer.ci_low
    lift = row(named.findings["ratios"], estimator=primary, measure="lift_percent")
    assert lift["ci_low"] < row(other.findings["ratios"], estimator=primary)["ci_low"]


def test_rows_that_were_left_out_are_mentioned():
    frame, _ = confounded(300)
    frame.loc[:99, "a"] = np.nan
    found = whymake.estimate(frame, **NAMES, confounders=X, data={"missing": "drop"}, **QUICK)
    assert any("100" in notice and notice in str(found) for notice in found.notices)
