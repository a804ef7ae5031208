"""Which estimator answers, and what the verdict makes of failures."""

import numpy as np
import pandas as pd
import pytest

import whymake
from tests.simulate import X, confounded
from tests.support import public, row, study
from whymake.analysis.api import analyse
from whymake.checks.overlap import check as overlap
from whymake.data.table import Table
from whymake.estimators import aipw
from whymake.spec.findings import Findings
from whymake.spec.load import validate

NAMES = {"treatment": "t", "outcome": "y"}
QUICK = {"learners": {"repeats": 1}, "checks": {"repetitions": 0}}
DISCOUNT = "visits -> discount -> sales\nvisits -> sales\ndiscount -> is_loyal <- sales"


def broken(*_):
    raise MemoryError("out of memory")


def unguarded(**settings):
    """A study in which a check may break."""
    settings |= {"data": {"source": "frame"}, "question": NAMES, "confounders": X, **QUICK}
    return analyse(Table.of(confounded()[0]), validate(settings))


@pytest.mark.parametrize("seed", range(3))
def test_the_discount_study_is_above_its_threshold(seed):
    question = {"treatment": "discount", "outcome": "sales", "estimand": "att", "threshold": 1}
    found = study(
        public("sales_dag"),
        seed=seed,
        question=question,
        graph=DISCOUNT,
        estimators=["regression", "aipw"],
        checks={"repetitions": 0},
    )
    (answer,) = found.answers
    assert (answer.estimator, answer.verdict, answer.adjusted_for) == ("aipw", "above", ["visits"])
    assert answer.ci_low < 2 < answer.ci_high
    cautionary = row(found.findings["estimates"], adjustment="everything")
    assert cautionary["estimate"] == pytest.approx(-0.332292, abs=1e-6)


@pytest.mark.parametrize(
    ("threshold", "verdict"), [(1, "above"), (2, "inconclusive"), ({"y": 3}, "below")]
)
def test_the_verdict_follows_the_threshold(threshold, verdict):
    question = NAMES | {"threshold": threshold}
    found = study(confounded()[0], question=question, confounders=X, estimators=["ipw"], **QUICK)
    assert found.answers[0].verdict == verdict


def test_a_primary_that_fails_is_not_replaced(monkeypatch):
    monkeypatch.setattr(aipw, "estimate", broken)
    found = unguarded(estimators=["regression", "aipw"])
    (answer,) = found.answers
    assert (answer.estimator, answer.estimate, answer.verdict) == ("aipw", None, "unreliable")
    assert found.findings["estimates"]["status"].tolist() == ["ok", "failed"]


@pytest.mark.parametrize("function", [broken, lambda *_: Findings()])
def test_a_gate_that_breaks_or_says_nothing_is_named_and_never_passed(monkeypatch, function):
    monkeypatch.setattr(overlap, "overlap", function)
    found = unguarded(estimators=["ipw"])
    assert "overlap" in found.answers[0].unchecked


def test_the_gates_on_arms_are_not_passed_for_a_dose():
    frame, _ = confounded(300)
    frame["t"] = frame["a"] + np.sin(np.arange(300))
    found = study(frame, question=NAMES, confounders=X, estimators=["aipw"], **QUICK)
    assert {"balance", "effective_sample_size"} <= set(found.answers[0].unchecked)


def test_adding_an_estimator_changes_no_other():
    frame, _ = confounded(300, curved=True)
    one, more = (
        study(frame, question=NAMES, confounders=X, estimators=names, **QUICK).answers[0]
        for names in (["aipw"], ["boosting", "ipw", "aipw"])
    )
    assert one == more


@pytest.mark.parametrize(("n", "treated"), [(6, 3), (1000, 3)])
def test_tiny_arms_give_a_finite_result_or_a_reason_with_counts(n, treated):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.arange(n) < treated, "a": rng.normal(size=n)})
    frame["y"] = frame.a + rng.normal(size=n)
    names = [
        "naive",
        "regression",
        "ipw",
        "boosting",
        "aipw",
        "standardization",
        "stratification",
        "matching",
    ]
    found = study(frame, question=NAMES, confounders=["a"], estimators=names)
    for _, result in found.findings["estimates"].iterrows():
        if result["status"] == "ok":
            assert np.isfinite(result[["estimate", "ci_low", "ci_high"]].astype(float)).all()
        else:
            assert result["status"] == "not_applicable" and "3 treated" in result["note"]
    assert found.answers[0].estimate is not None
    assert found.findings["checks"]["status"].isin(["warn", "fail"]).any()


def test_a_named_primary_that_cannot_apply_stops_before_any_fit():
    frame = confounded(100)[0].assign(g=np.arange(100) // 2)
    with pytest.raises(whymake.StudyError, match=r"(?s)cannot allow for clusters.*Use `aipw`"):
        study(frame, question=NAMES, confounders=X, data={"cluster": "g"}, primary="bayes")


def test_the_callers_frame_is_left_as_it_is():
    frame, _ = confounded(200)
    before = frame.copy()
    whymake.estimate(frame, **NAMES, confounders=X, estimator="ipw")
    pd.testing.assert_frame_equal(frame, before)
