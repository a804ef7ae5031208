"""Time and heaps at a cutoff, and the self-tests of natural experiments."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import whymake
from benchmarks._rough.cutoff_traps import drifting_orders, launch, reported
from benchmarks._shared import gated
from tests.report.support import report_html, run_of, text_of
from tests.simulate import INSTRUMENTED, MEDIATED, at_a_cutoff, instrumented, mediated
from tests.support import row
from whymake.data.discontinuity import Running
from whymake.data.scores import heaps, is_series
from whymake.estimators import frontdoor, iv
from whymake.estimators.discontinuity.jump import effect
from whymake.stats.intervals import rebuilt

AT_ZERO = {
    "question": {"outcome": "y"},
    "design": {"kind": "discontinuity", "running": "x", "cutoff": 0},
}


def rng(seed=0):
    return np.random.default_rng(seed)


def answered(frame, settings, design=(), **more):
    if design:
        more["design"] = settings["design"] | design
    (found,) = gated(frame, settings | more)
    return found.answers[0], found.findings["checks"]


def covers(answer, truth):
    return answer.failed == [] and answer.ci_low < truth < answer.ci_high


def jumps(draws, **shape):
    """With the score taken for time, and not."""
    for seed in range(draws):
        frame, settings, _ = launch(rng(seed), **shape)
        x = frame["x"].to_numpy(float) - settings["design"]["cutoff"]
        sample = Running(None, x, x >= 0, frame["y"].to_numpy(), np.ones(len(x)))
        yield effect(replace(sample, series=is_series(x))), effect(sample)


@pytest.mark.parametrize("shape", [{}, {"rho": 0.6, "white": 3, "rows": 8, "days": 300}])
def test_a_series_gets_an_interval_that_covers(shape):
    held = [[j.interval[0] < 2 < j.interval[1] for j in pair] for pair in jumps(40, **shape)]
    robust, plain = np.mean(held, axis=0)
    assert robust >= 0.875 and plain < 0.8


def test_independent_days_are_seldom_widened():
    assert np.mean([series.inflation for series, _ in jumps(40, rho=0)]) < 1.05


def test_a_date_is_a_score_in_days():
    frame, settings, _ = launch(rng(), dated=True)
    numbered, _ = answered(*launch(rng())[:2])
    text = frame.assign(x=frame["x"].dt.strftime("%d/%m/%Y"))
    for table in (frame, text):
        dated, _ = answered(table, settings)
        assert (dated.estimate, dated.ci_low) == pytest.approx((numbered.estimate, numbered.ci_low))
    shown = text_of(report_html(run_of(frame, **settings)))
    assert "at or above 2022-12-29" in shown and "correlated errors" in shown


@pytest.mark.parametrize(
    ("dated", "cutoff", "message"),
    [
        (False, "2022-06-01", "does not hold dates"),
        (True, 360, "Set `design.cutoff` to a date"),
        (True, "spring", "a number, or a date"),
        (True, "2030-01-01", "all rows are on one side of 2030-01-01"),
    ],
)
def test_a_cutoff_must_be_of_the_scores_kind(dated, cutoff, message):
    with pytest.raises(whymake.StudyError, match=message):
        answered(*launch(rng(), dated=dated)[:2], {"cutoff": cutoff})


def test_placebo_cutoffs_show_a_drift_and_declaring_a_series_resolves_it():
    studies = [drifting_orders(rng(seed), growth=2)[:2] for seed in range(6)]
    assert row(answered(*studies[0])[1], check="self_test")["value"] > 2
    assert sum(covers(answered(*each, data={"time": "x"})[0], 1) for each in studies) >= 5


def test_a_sound_cutoff_passes_and_keeps_its_placebos_without_the_self_test():
    _, checks = answered(at_a_cutoff(), AT_ZERO)
    assert row(checks, check="self_test")["status"] == "pass"
    assert "heaping" not in set(checks["check"])
    _, checks = answered(at_a_cutoff(), AT_ZERO, checks={"self_test": False})
    assert row(checks, check="self_test")["status"] == "not_evaluated"
    assert row(checks, check="placebo_cutoffs")["status"] == "pass"


@pytest.mark.parametrize("shape", [{}, {"step": 25, "cutoff": 201}, {"whole": False, "gap": 2}])
def test_heaps_that_differ_are_named_and_dropping_them_covers(shape):
    frame, settings, truth = reported(rng(), **{"gap": 1.5} | shape)
    answer, checks = answered(frame, settings)
    message = row(checks, check="heaping")["message"]
    assert answer.failed == ["heaping"] and "200" in message and "design.heaps: drop" in message
    draws = (reported(rng(seed), **{"gap": 1.5} | shape)[0] for seed in range(6))
    dropped = (answered(each, settings, {"heaps": "drop"})[0] for each in draws)
    assert sum(covers(each, truth) for each in dropped) >= 5


def test_a_slight_heap_widens_the_interval_and_a_like_one_does_not():
    frame, settings, _ = reported(rng(), gap=0.4)
    answer, checks = answered(frame, settings)
    without, _ = answered(frame, settings, {"heaps": "drop"})
    assert row(checks, check="heaping")["status"] == "warn"
    assert answer.ci_low == pytest.approx(without.ci_low) and answer.ci_high > without.ci_high
    answer, checks = answered(*reported(rng(), gap=0)[:2])
    assert row(checks, check="heaping")["status"] == "pass" and answer.failed == []


def test_heaps_are_found_in_a_fuzzy_design_with_weights_and_clusters():
    def study(draw):
        frame, settings, _ = reported(draw, gap=2)
        n, above = len(frame), frame.x >= 200
        t = 1 * (draw.random(n) < np.where(above, 0.85, 0.1))
        frame = frame.assign(t=t, y=frame.y + t - 0.5 * above)
        frame = frame.assign(w=draw.uniform(1, 2, n), g=draw.integers(300, size=n))
        question, data = {"treatment": "t", "outcome": "y"}, {"weights": "w", "cluster": "g"}
        return frame, settings | {"question": question, "data": data}

    studies = [study(rng(seed)) for seed in range(6)]
    assert row(answered(*studies[0])[1], check="heaping")["status"] != "pass"
    assert sum(covers(answered(*each, {"heaps": "drop"})[0], 1) for each in studies) >= 5


def test_whole_numbers_and_shared_scores_are_no_heaps():
    x, village = rng().normal(200, 40, 20_000), rng().geometric(0.01, 20_000)
    for score in (x, x.round(), (x / 5).round() * 5, rng().poisson(0.5, 20_000) * 1.0):
        assert not heaps(score, None).any()
    assert not heaps(x[village], village).any()


@pytest.mark.parametrize(("narrowing", "status"), [(1, "pass"), (2, "warn"), (6, "fail")])
@pytest.mark.parametrize("module", [iv, frontdoor])
@pytest.mark.slow
def test_the_wild_bootstrap_restores_an_interval(monkeypatch, module, narrowing, status):
    honest = module.straight_fit

    def overconfident(task, **known):
        fit = honest(task, **known)
        return replace(fit, estimate=rebuilt(replace(fit.estimate, se=fit.estimate.se / narrowing)))

    monkeypatch.setattr(module, "straight_fit", overconfident)
    frame, graph = (instrumented(800), INSTRUMENTED) if module is iv else (mediated(400), MEDIATED)
    _, checks = answered(frame, {"question": {"treatment": "t", "outcome": "y"}, "graph": graph})
    check = row(checks, check="self_test")
    assert check["status"] == status and check["value"] == pytest.approx(narrowing, rel=0.25)


def test_a_launch_date_is_refused_as_a_covariate_with_advice_that_covers():
    """Orders share their day's noise, and there are ever more of them."""
    source = rng()
    day = np.repeat(np.arange(200), source.poisson(np.linspace(4, 40, 200)))
    y = source.normal(size=200)[day] + source.normal(size=len(day)) + (day >= 120)
    frame = pd.DataFrame({"x": day, "t": (day >= 120) * 1, "y": y})
    with pytest.raises(whymake.StudyError, match=r"counts time, use a `series` design"):
        whymake.estimate(frame, treatment="t", outcome="y", confounders=["x"])
    assert covers(answered(frame, AT_ZERO, {"cutoff": 120}, data={"time": "x"})[0], 1)
