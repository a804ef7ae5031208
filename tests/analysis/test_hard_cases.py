"""Ordinary studies in which a plain implementation gives a confident wrong number."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.proportion import confint_proportions_2indep

import whymake
from tests.simulate import INSTRUMENTED, MEDIATED, at_a_cutoff, instrumented, mediated
from tests.support import row, study

NAMES = {"treatment": "t", "outcome": "y"}
QUICK = {"learners": {"repeats": 1}, "checks": {"repetitions": 0}}


def stores(count, size):
    """Each store has a level that drives both treatment and outcome. The true effect is 0."""
    rng, store = np.random.default_rng(0), np.repeat(np.arange(count), size)
    level = rng.normal(size=count)[store]
    frame = pd.DataFrame({"store": [f"s{each}" for each in store], "y": rng.normal(2 * level)})
    return frame.assign(t=rng.binomial(1, expit(level)))


@pytest.mark.parametrize(
    ("frame", "data"), [(stores(25, 80), {"cluster": "store"}), (stores(150, 5), {})]
)
@pytest.mark.parametrize("estimator", ["boosting", "aipw"])
@pytest.mark.slow
def test_a_store_is_adjusted_for_as_a_cluster_or_with_few_rows(frame, data, estimator):
    found = whymake.estimate(
        frame, **NAMES, confounders=["store"], estimator=estimator, data=data, **QUICK
    )
    assert abs(found.estimate) < 3 * found.se < 0.5


@pytest.mark.parametrize("estimator", ["naive", "aipw"])
def test_an_arm_with_no_events_is_not_taken_to_have_no_risk(estimator):
    frame = pd.DataFrame({"t": np.arange(2040) < 40, "y": np.arange(2040) >= 1987})
    found = whymake.estimate(frame, **NAMES, confounders=[], estimator=estimator)
    low, high = confint_proportions_2indep(0, 40, 53, 2000, method="newcomb")
    assert found.ci_high == pytest.approx(high, rel=0.01) and high > 0
    assert found.ci_low == pytest.approx(low, rel=0.02)


def test_few_treated_clusters_give_few_degrees_of_freedom():
    rng, cluster = np.random.default_rng(0), np.arange(440) // 10
    frame = pd.DataFrame(
        {"g": cluster, "t": cluster < 4, "y": rng.normal(rng.normal(size=44)[cluster])}
    )
    robust, exact = (
        whymake.estimate(frame, **NAMES, confounders=[], estimator=name, data={"cluster": "g"})
        for name in ("aipw", "naive")
    )
    assert robust.se == pytest.approx(exact.se)
    assert robust.dof < 8


def test_a_rare_outcome_at_a_cutoff_is_unreliable():
    frame = at_a_cutoff(600).assign(y=np.arange(600) % 100 == 0)
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    assert "few_events" in study(frame, question=NAMES, design=design).answers[0].failed


def test_an_instrument_refuses_two_arms_out_of_three():
    frame = instrumented()
    frame["t"] += frame.y > 2
    with pytest.raises(whymake.StudyError, match="Picking rows by `t`"):
        study(frame, question=NAMES, graph=INSTRUMENTED, **QUICK)


@pytest.mark.parametrize("curve", [0, 1])
def test_a_control_that_acts_through_a_curve_does_not_bias_the_instrument(curve):
    rng = np.random.default_rng(0)
    w, hidden, noise = rng.normal(size=(3, 3000))
    z = noise + curve * w**2
    t = rng.normal(z + hidden)
    frame = pd.DataFrame({"w": w, "z": z, "t": t, "y": rng.normal(hidden + curve * w**2)})
    found = study(frame, question=NAMES, graph=INSTRUMENTED, **QUICK)
    result = row(found.findings["estimates"], estimator="iv")
    assert abs(result["estimate"]) < 3 * result["se"] < 0.1 and found.answers[0].failed == []
    assert ("splines" in result["note"]) == curve


def test_a_negative_control_exposes_an_invalid_instrument():
    frame = instrumented()
    frame["before"] = np.random.default_rng(1).normal(frame.z)
    checks = {"repetitions": 0, "negative_controls": ["before"]}
    found = study(frame, question=NAMES, graph=INSTRUMENTED, checks=checks)
    assert found.answers[0].failed == ["negative_control"]


def test_a_third_arm_does_not_bias_the_front_door():
    frame = mediated(9000)
    third = (frame.t == 1) & (frame.index % 2 == 0)
    frame = frame.assign(t=frame.t + third, m=frame.m + third, y=frame.y + 2 * third)
    found = study(frame, question=NAMES, graph=MEDIATED, **QUICK).findings["estimates"]
    for contrast, truth in {"1 vs 0": 2, "2 vs 0": 4}.items():
        result = row(found, contrast=contrast, status="ok")
        assert abs(result["estimate"] - truth) < 3 * result["se"] < 0.5


def test_imputing_keeps_a_weak_instruments_interval():
    frame = instrumented(strength=0)
    frame["w"] = frame.w.mask(frame.index % 10 == 0)
    data = {"missing": "impute", "imputations": 2}
    found = whymake.estimate(frame, **NAMES, graph=INSTRUMENTED, estimator="iv", data=data)
    assert (found.ci_low, found.ci_high) == (-np.inf, np.inf)


def test_the_graph_is_judged_for_the_route_that_gives_the_answer():
    """The missing `w -> m` leaves the instrument valid, but not the front door."""
    rng = np.random.default_rng(0)
    z, w, hidden = rng.normal(size=(3, 2000))
    t = rng.binomial(1, expit(z + w + hidden))
    m = rng.normal(t + w)
    frame = pd.DataFrame({"z": z, "w": w, "t": t, "m": m, "y": rng.normal(m + hidden)})
    graph = "z -> t -> m -> y\nt <-> y\nw <-> t"
    found = study(frame, question=NAMES | {"estimand": "ate"}, graph=graph, **QUICK)
    assert (found.answers[0].estimator, found.answers[0].failed) == ("frontdoor", ["graph"])
    assert "mediator_overlap" in set(found.findings["assumptions"]["check"])
