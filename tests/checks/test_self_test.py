from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import whymake
from benchmarks._rough.adjustment import small_levels, weak_confounders
from benchmarks._shared import gated
from tests.checks.support import only
from tests.simulate import X, confounded
from tests.support import row
from whymake.checks.self_test import judgement, subsample
from whymake.estimators import naive
from whymake.estimators.base import Means
from whymake.estimators.inference.ratios import ratios
from whymake.estimators.nuisance import levels
from whymake.estimators.nuisance.balancing import Balancer
from whymake.stats.intervals import rebuilt, wald
from whymake.stats.learners import stages

NAMES = {"treatment": "t", "outcome": "y"}
RESULT = wald(1.0, 0.5, n=100, estimand="ate", interval="")


def tried(frame, **settings):
    settings = {"question": NAMES, "confounders": X, "learners": {"repeats": 1}} | settings
    (found,) = gated(frame, settings)
    return row(found.findings["checks"], check="self_test"), found


@pytest.mark.parametrize("case", [small_levels, weak_confounders])
@pytest.mark.slow
def test_it_catches_the_bias_that_balancing_and_level_means_remove(monkeypatch, case):
    frame, settings, _ = case(np.random.default_rng(0))
    mended, _ = tried(frame, **settings)
    monkeypatch.setattr(Balancer, "is_needed", lambda task: False)
    monkeypatch.setattr(levels, "_MOST_MEANS", 0)
    broken, found = tried(frame, **settings)
    assert mended.value < broken.value / 2
    assert broken.status == "fail" or "self-test" in found.findings["estimates"]["interval"].item()


@pytest.mark.parametrize("estimator", ["aipw", "regression", "standardization", "ipw", "matching"])
@pytest.mark.parametrize("binary", [False, True])
def test_a_sound_estimator_is_not_vetoed_nor_much_widened(estimator, binary):
    frame, _ = confounded(600)
    if binary:
        frame["y"] = np.random.default_rng(0).binomial(1, expit(frame.a + frame.t - 1))
    check, _ = tried(frame, estimators=[estimator])
    assert check.value < 1 and check.estimator == estimator


def test_a_flexible_rival_shows_up_a_straight_line():
    frame, _ = confounded(4000, curved=True, varying=True, strength=2.5)
    check, found = tried(frame, estimators=["regression"])
    assert check.status == "fail" and "self_test" in found.answers[0].failed


@pytest.mark.parametrize(("narrowing", "status"), [(1, "pass"), (2, "warn"), (6, "fail")])
def test_new_assignments_restore_an_experiments_interval(monkeypatch, narrowing, status):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.arange(200) % 2, "y": rng.normal(size=200)})
    honest = naive.estimate

    def overconfident(task, options):
        fit = honest(task, options)
        return replace(fit, estimate=rebuilt(replace(fit.estimate, se=fit.estimate.se / narrowing)))

    monkeypatch.setattr(naive, "estimate", overconfident)
    check, found = tried(frame, confounders=[], estimators=["naive"])
    assert check.status == status
    if status != "fail":
        width = found.answers[0].ci_high - found.answers[0].ci_low
        assert width == pytest.approx(2 * 1.97 * frame.y.std() * np.sqrt(4 / 200), rel=0.15)


def test_a_bias_extends_only_the_side_that_it_calls_for():
    found = judgement.by_bias(RESULT, np.array([2.0]), "problems", "")
    assert only(found).status == "warn"
    assert found["corrections"]["ci_low"].item() == pytest.approx(RESULT.ci_low - 1)
    assert found["corrections"]["ci_high"].item() < RESULT.ci_high
    assert only(judgement.by_bias(RESULT, np.array([4.0, -2.0]), "problems", "")).status == "pass"


def test_switched_off_it_is_named_beside_the_answer():
    frame, _ = confounded(200)
    result = whymake.estimate(
        frame, **NAMES, confounders=X, estimator="regression", checks={"self_test": False}
    )
    assert "self_test" in result.unchecked


def test_rounding_error_is_not_taken_for_noise():
    frame, _ = confounded(300)
    check, _ = tried(frame.assign(y=frame.t), estimators=["regression"])
    assert check.status == "not_evaluated"


def test_no_ratio_rules_out_zero_once_the_corrected_interval_holds_it():
    before = wald(-0.2, np.hypot(0.02, 0.05), n=100, estimand="ate", interval="")
    means = Means(np.array([0.3, 0.1]), np.diag([0.05, 0.02]) ** 2)
    table = ratios(means, replace(before, ci_high=0.01), binary=True)
    found = table.set_index("measure")["ci_high"]
    assert found["lift_percent"] > 0 and found["risk_ratio"] > 1


def test_noise_that_the_rival_fits_in_a_long_tail_is_no_ground_for_a_veto():
    rng = np.random.default_rng(13)  # About one such study in twenty shows so large a bias.
    before = rng.lognormal(0, 1.5, 600)
    t = rng.binomial(1, expit(0.3 * np.log(before)))
    frame = pd.DataFrame({"before": before, "t": t, "y": before * rng.lognormal(0, 0.2, 600)})
    check, found = tried(frame, confounders=["before"], estimators=["regression"])
    assert check.value > judgement.HOPELESS and check.status == "warn"
    assert found.answers[0].ci_low < 0 < found.answers[0].ci_high


def test_a_lasting_bias_is_not_lost_in_the_noise_of_a_part(monkeypatch):
    monkeypatch.setattr(subsample, "_ROWS", 2000)
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 38_000))
    t = rng.binomial(1, expit(0.5 * a + 0.3 * a * b))
    frame = pd.DataFrame({"a": a, "b": b, "t": t, "y": rng.normal(t + a + 0.05 * a * b)})
    found = whymake.estimate(frame, confounders=["a", "b"], estimator="regression", **NAMES)
    assert any("standard errors too high" in warning for warning in found.warnings)


def test_a_dose_is_self_tested_where_splines_learn_from_a_part(monkeypatch):
    monkeypatch.setattr(stages, "RIDGE_ROWS", 400)
    rng = np.random.default_rng(0)
    t = rng.normal(a := rng.normal(size=600))
    frame = pd.DataFrame({"a": a, "t": t, "y": rng.normal(t + a)})
    found = whymake.estimate(frame, confounders=["a"], estimator="regression", **NAMES)
    assert "self_test" not in found.unchecked
