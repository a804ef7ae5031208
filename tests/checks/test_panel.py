from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks._rough.panels import (
    CASES,
    adopting,
    county_population,
    growing_traffic,
    persistent,
    study,
)
from benchmarks._shared import gated
from benchmarks.panel import COMMON, FAULTS, ONE, STAGGERED, World, simulate
from benchmarks.rough import judge
from tests.panels import fit, panel_of, run, settings
from tests.support import row
from whymake.data.examples import single_market
from whymake.estimators.base import Task
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.lazy import resolve

# One treated unit's steady drift is caught only about half the time, as the benchmark shows.
PLAIN = [fault for fault in FAULTS if fault[2] != replace(ONE, drift=0.5)]


@pytest.mark.parametrize(("gate", "fault", "world", "more"), PLAIN)
@pytest.mark.slow
def test_each_gate_fires_on_its_fault(gate, fault, world, more):
    _, found = simulate(world, more, 10)
    assert sum(gate in failed for failed in found["failed"]) >= 7


@pytest.mark.parametrize(("gate", "fault", "world", "more"), PLAIN)
def test_a_failed_gate_makes_the_answer_unreliable(gate, fault, world, more):
    answers = (run(world.draw(seed)[0], **more).answers[0] for seed in range(3))
    assert next(answer for answer in answers if gate in answer.failed).verdict == "unreliable"


@pytest.mark.parametrize("world", [COMMON, STAGGERED, ONE])
@pytest.mark.slow
def test_gates_seldom_fire_on_sound_studies(world):
    assert simulate(world, {}, 40)[1]["failed"].map(bool).mean() <= 0.125


def test_a_trivial_drift_in_a_large_panel_only_warns():
    frame = World(8, {5: 10_000}, 10_000, drift=0.015).draw(0)[0]
    found = run(frame, estimators=["did"])
    assert row(found.findings["checks"], check="pre_trends")["status"] == "warn"
    assert found.answers[0].verdict == "above"
    # With no effect, that same drift is all that there is to find.
    nothing = run(frame.assign(y=frame["y"] - frame["d"]), estimators=["did"])
    assert nothing.answers[0].failed == ["pre_trends"]


def test_two_periods_leave_trends_unchecked():
    assert run(World(2, {1: 20}, 20).draw(0)[0]).answers[0].unchecked == ["pre_trends"]


@pytest.mark.parametrize("name", ["did", "fixed_effects", "staggered_did"])
def test_the_breakdown_drift_brings_the_interval_to_the_threshold(name):
    frame = COMMON.draw(0)[0]
    question = {"treatment": "d", "outcome": "y", "threshold": -0.5}
    found = run(frame, estimators=[name], question=question)
    drift = row(found.findings["checks"], check="trend_sensitivity")["value"]
    corrected = frame.assign(y=frame["y"] - drift * frame["time"] * (frame["unit"] < 40))
    # Left to the checks, the drift that was put in would widen the interval.
    task, method = Task(panel_of(corrected), "att"), ESTIMATORS[name]
    own = resolve(f"estimators.{method.module}:estimate")(task, method.options()).estimate
    assert own.ci_low == approx(-0.5)


def test_a_donor_hit_by_something_else_is_named():
    frame = replace(ONE, factors=0).draw(0)[0]
    treated = frame[frame["unit"] == 0]
    twin = treated.assign(unit=99, y=treated["y"] + 20 * treated["d"], d=0)
    frame = frame.merge(twin, how="outer")
    checks = run(frame, estimators=["synthetic_control"]).findings["checks"]
    check = row(checks, check="leave_one_donor_out")
    assert check["status"] == "warn"
    assert "`99`" in check["message"]


@pytest.mark.parametrize(("oddity", "status"), [(0, "pass"), (-6, "warn")])
def test_a_period_that_the_synthetic_control_hangs_on_is_named(oddity, status):
    frame = replace(ONE, factors=0).draw(0)[0]
    frame["y"] += frame["unit"] * (frame["time"] - 21).clip(-2, 0) / 10
    frame["y"] += oddity * ((frame["unit"] == 0) & (frame["time"] == 21))
    checks = run(frame, estimators=["synthetic_did"]).findings["checks"]
    check = row(checks, check="leave_one_period_out")
    assert check["status"] == status
    assert "`21`" in check["message"]


@pytest.mark.parametrize(("effect", "status"), [(10, "pass"), (-1, "warn")])
def test_placebos_in_space_rank_the_estimate(effect, status):
    frame = ONE.draw(0)[0]
    found = run(frame.assign(y=frame["y"] + effect * frame["d"]), estimators=["synthetic_did"])
    check = row(found.findings["checks"], check="placebo_space")
    assert check["status"] == status
    assert (check["value"] == approx(1 / 31)) == (status == "pass")


def test_a_small_drift_widens_the_interval_that_it_would_spoil():
    frame, truth = World(8, {5: 10_000}, 10_000, drift=0.02).draw(0)
    question = {"treatment": "d", "outcome": "y", "threshold": 1.03}
    found = run(frame, estimators=["did"], question=question)
    (answer,), result = found.answers, row(found.findings["estimates"])
    assert "drift before adoption" in result["interval"]
    assert answer.estimate - 2 * result["se"] > answer.threshold > truth > answer.ci_low
    assert answer.verdict == "inconclusive"


def test_a_regression_is_judged_by_its_own_trends():
    frame, truth = World(10, {6: 300}, 300, sizes=0.5).draw(0)
    frame["size"] += 0.05 * frame["other"]
    (default,) = run(frame, covariates=["size"]).answers
    assert default.estimate == approx(truth, abs=0.3)
    (fixed,) = run(frame, covariates=["size"], estimators=["fixed_effects"]).answers
    assert "pre_trends" in fixed.failed


@pytest.mark.parametrize("world", [COMMON, ONE])
def test_rounding_is_neither_an_effect_nor_a_fault(world):
    frame = world.draw(0)[0]
    (answer,) = run(frame.assign(y=frame["unit"] + 0.37 * frame["time"])).answers
    assert answer.verdict == "inconclusive"


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.veto_is_right])
@pytest.mark.slow
def test_rough_panels_are_answered_and_covered(name):
    rows = pd.DataFrame(judge(name, seed) for seed in range(4))
    assert (rows["misled"] | rows["veto"].ne("")).sum() <= 1


def test_a_covariate_with_no_overlap_is_named():
    frame, given, _ = growing_traffic(np.random.default_rng(0), growth=0.5)
    found = run(frame, covariates=given["covariates"])
    assert found.answers[0].failed == ["common_support"]
    assert "`traffic`" in row(found.findings["checks"], check="common_support")["message"]


def test_a_giant_among_the_treated_does_not_cost_the_interval():
    frame, given, truth = county_population(np.random.default_rng(0))
    giant = frame["unit"] == frame.loc[frame["d"] == 1, "unit"].iloc[0]
    frame.loc[giant, "people"] = 1000 * frame["people"].max()
    (answer,) = run(frame, covariates=given["covariates"]).answers
    assert answer.verdict == "above"
    assert answer.ci_low < truth < answer.ci_high


def test_a_noisy_unit_is_not_taken_for_a_bad_fit():
    found = run(replace(ONE, noise=8, factors=0).draw(0)[0], estimators=["synthetic_did"])
    check = row(found.findings["checks"], check="pre_fit")
    assert check["value"] > check["limit"]
    assert check["status"] == "warn"


def test_the_fit_is_reported_as_drawn_with_its_offset():
    frame = single_market.table().set_axis(["unit", "time", "d", "y"], axis=1)
    found = run(frame, estimators=["synthetic_did"]).findings
    path = found["synthetic_path"].eval("gap = actual - synthetic")
    before, after = path["gap"][~path["after"]], path["gap"][path["after"]]
    check = row(found["checks"], check="pre_fit")
    assert check["status"] == "warn"
    for size in (np.sqrt(np.mean(before**2)), before.mean(), after.mean() - before.mean()):
        assert f"{size:.1f}" in check["message"]


def markets(y, treated, before):
    """A study with no effect, from a matrix of units by periods."""
    d = adopting([before] * treated, *y.shape) >= 0
    return study(y, d, 0.0)[0]


def covers_zero(frame, **more):
    (found,) = gated(frame, settings(**more))
    (answer,) = found.answers
    return answer.verdict == "inconclusive"


@pytest.mark.parametrize("primary", ["synthetic_did", "did"])
def test_a_peak_season_widens_an_interval_from_the_past(primary):
    size = np.where(np.arange(30) < 24, 100, 800)
    draws = (np.random.default_rng(seed).lognormal(0, 0.05, (4, 30)) for seed in range(8))
    assert sum(covers_zero(markets(size * y, 1, 24), primary=primary) for y in draws) >= 7


@pytest.mark.parametrize("donors", [1, 3])
def test_a_past_of_zeros_promises_no_precision(donors):
    y = np.random.default_rng(0).poisson(30, (1 + donors, 13)) * (np.arange(13) >= 8)
    assert run(markets(y, 1, 8)).answers[0].verdict not in ("above", "below")


def test_slow_noise_is_no_bad_fit_where_donors_leave_no_placebo():
    draws = (persistent(np.random.default_rng(seed), 0.9, (4, 45)) for seed in range(12))
    found = (next(gated(markets(50 + y, 2, 40), settings())) for y in draws)
    assert sum("pre_fit" in each.answers[0].failed for each in found) <= 1


@pytest.mark.parametrize(("treated", "giant"), [(8, 0), (5, 39)])
@pytest.mark.slow
def test_a_unit_with_most_of_the_weight_leaves_a_fair_interval(treated, giant):
    def covered(seed):
        frame = markets(np.random.default_rng(seed).normal(size=(40, 2)), treated, 1)
        frame["w"] = np.where(frame["unit"] == giant, 1000, 1)
        return covers_zero(frame, data={"weights": "w"})

    assert sum(map(covered, range(20))) >= 17


def test_periods_that_no_control_links_to_the_past_are_left_out():
    frame = markets(np.random.default_rng(0).normal(size=(60, 8)), 20, 4)
    frame = frame.query("unit < 20 or (unit < 40) == (time < 6)")
    found, linked = (fit(each, "imputation_did") for each in (frame, frame.query("time < 6")))
    assert found["estimate"] == approx(linked["estimate"])
    assert "leaves out 40 treated rows" in found["note"]
