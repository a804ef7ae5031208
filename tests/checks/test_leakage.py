import numpy as np
import pandas as pd
import pytest

import whymake
from benchmarks._rough import influence as cases
from tests.checks.support import judged
from whymake.spec.checks import LEAKAGE


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tried(frame, settings, *_):
    quick = {"primary": "regression"} if "confounders" in settings else {}
    return judged(LEAKAGE, frame, settings | quick)


@pytest.mark.parametrize("name", cases.COPIES)
def test_the_leaking_columns_are_named_and_the_answer_holds_without_them(name, rng):
    frame, settings, truth = cases.CASES[name].draw(rng)
    check, answer = tried(frame, settings)
    named = [column for column in frame if f"`{column}`" in check.message]
    assert answer.failed == ["leakage"] and named == settings["confounders"][1:]
    check, answer = tried(frame, cases.adjusting("tenure"))
    assert check.status == "pass" and answer.ci_low < truth < answer.ci_high


@pytest.mark.parametrize(
    "case", [cases.yes_or_no_from_a_score, cases.yes_or_no_copied, cases.leak_in_a_panel]
)
def test_a_leak_of_a_yes_or_no_or_in_a_panel(case, rng):
    assert tried(*case(rng))[1].failed == ["leakage"]


def test_a_leak_among_an_instruments_controls(rng):
    frame, settings, _ = cases.total_beside_an_instrument(rng)
    frame = frame[1:].assign(w=lambda rows: (3 * rows.y).round(1))
    graph = settings["graph"] + "\nw -> z\nw -> y"
    assert tried(frame, settings | {"graph": graph})[1].failed == ["leakage"]


@pytest.mark.parametrize(("r2", "status"), [(0.9997, "fail"), (0.998, "pass")])
def test_the_limit(r2, status, rng):
    x, noise = rng.normal(size=(2, 1000))
    frame = pd.DataFrame({"x": x, "t": np.arange(1000) % 2, "y": x + np.sqrt(1 - r2) * noise})
    assert tried(frame, cases.adjusting("x"))[0].status == status


def test_a_long_tail_or_a_row_of_totals_does_not_flatter_a_baseline(rng):
    assert tried(*cases.close_baseline(rng, 1.8))[0].status == "pass"
    assert tried(*cases.total_on_top(rng))[0].status == "pass"


def test_an_outcome_that_needs_the_treatment_is_no_leak(rng):
    frame = pd.DataFrame({"x": rng.normal(size=500), "t": np.arange(500) % 2})
    check, _ = tried(frame.assign(y=1000 * frame.x + 0.1 * frame.t), cases.adjusting("x"))
    assert check.status == "pass" and "needs the treatment" in check.message


def test_many_columns_on_few_rows_are_no_leak(rng):
    x = pd.DataFrame(rng.normal(size=(60, 50))).add_prefix("x")
    frame = x.assign(t=np.arange(60) % 2, y=x.sum(axis=1) + rng.normal(0, 0.3, 60))
    assert tried(frame, cases.adjusting(*x))[0].status == "pass"


def test_a_steady_status_in_an_experiment_only_warns(rng):
    assert tried(*cases.steady_status(rng))[0].status == "warn"


@pytest.mark.parametrize("flips", [0.01, 0.02])
def test_a_chronic_diagnosis_that_drives_the_treatment_only_warns(flips, rng):
    before = rng.binomial(1, 0.4, 8000)
    t, y = rng.binomial(1, 0.3 + 0.3 * before), before ^ (rng.random(8000) < flips)
    frame = pd.DataFrame({"before": before, "t": t, "y": y})
    result = whymake.estimate(
        frame, treatment="t", outcome="y", confounders=["before"], estimator="regression"
    )
    assert not result.failed and "Warning: The outcome is all but reproduced" in repr(result)
