import numpy as np
import pandas as pd
import pytest

from benchmarks._rough.panel_noise import CASES, jumpy_pilot, shared_weather
from benchmarks._shared import gated
from benchmarks.panel import COMMON, STAGGERED, World, simulate
from benchmarks.rough import judge
from tests.panels import panel_of, run, settings
from tests.support import row
from whymake.checks.self_test.panel import Spread
from whymake.estimators.base import Task
from whymake.estimators.panel import did
from whymake.spec.settings.base import NoOptions


def self_test(frame, **more):
    (found,) = gated(frame, settings(**more))
    return row(found.findings["checks"], check="self_test"), found.answers[0]


def test_shocks_that_the_treated_share_widen_the_interval():
    frame = shared_weather(np.random.default_rng(0), shock=0.25)[0]
    (check, answer), (_, plain) = self_test(frame), self_test(frame, checks={"self_test": False})
    assert check["status"] == "warn"
    assert "placebo dates" in check["message"]
    assert answer.ci_high - answer.ci_low > 1.3 * (plain.ci_high - plain.ci_low)


def test_large_shared_shocks_are_vetoed_and_clustering_resolves_it():
    covered = 0
    for seed in range(6):
        frame, _, truth = shared_weather(np.random.default_rng(seed), shock=1.5)
        check, _ = self_test(frame)
        assert check["status"] == "fail"
        assert "`data.cluster`" in check["message"]
        frame["region"] = np.maximum(frame["unit"], 59)
        _, answer = self_test(frame, data={"cluster": "region"})
        covered += not answer.failed and answer.ci_low < truth < answer.ci_high
    assert covered >= 5


def test_a_noisy_unit_with_a_short_past_is_vetoed_and_a_longer_past_resolves_it():
    check, _ = self_test(jumpy_pilot(np.random.default_rng(0), noise=15)[0])
    assert check["status"] == "fail"
    assert "Add periods" in check["message"]
    longer = (jumpy_pilot(np.random.default_rng(seed), noise=15, before=12) for seed in range(5))
    answers = [(self_test(frame)[1], truth) for frame, _, truth in longer]
    assert sum(not a.failed and a.ci_low < truth < a.ci_high for a, truth in answers) >= 4


def test_placebo_units_catch_an_interval_that_ignores_size(monkeypatch):
    monkeypatch.setattr("whymake.estimators.panel.sizes.expected_noise", lambda *given: None)
    rng = np.random.default_rng(0)
    size = np.where(np.arange(400) < 10, 1000, 50)[:, None] * rng.uniform(1, 1.2, (400, 1))
    unit, time = np.indices((400, 2)).reshape(2, -1)
    y = (size * rng.normal(1, 0.05, (400, 2))).ravel()
    frame = pd.DataFrame({"unit": unit, "time": time, "d": (unit == 0) * time, "y": y})
    check, _ = self_test(frame)
    assert check["status"] != "pass"
    assert "of like size" in check["message"]


@pytest.mark.parametrize("name", ["big_accounts_over_a_floor", "big_quiet_accounts"])
@pytest.mark.slow
def test_large_units_with_one_earlier_period_are_covered(name):
    def covered(seed):
        frame, _, truth = CASES[name].draw(np.random.default_rng(seed))
        result = did.estimate(Task(panel_of(frame), "att", seed), NoOptions()).estimate
        return result.ci_low < truth < result.ci_high

    assert sum(map(covered, range(60))) >= 54
    assert not judge(name, 0)["veto"]


@pytest.mark.parametrize("world", [COMMON, STAGGERED])
@pytest.mark.slow
def test_sound_studies_are_seldom_widened(world):
    found = simulate(world, {}, 30)[1]
    assert (found["high"] - found["low"] > 1.001 * found["own_width"]).mean() <= 0.2


def test_the_same_spread_takes_more_placebos_to_be_believed():
    few, many = (Spread("", np.full(k, 1.6), np.full(k, np.inf), k, 0.015) for k in (2, 15))
    assert few.factor == 1
    assert many.factor >= 1.6


def test_it_says_why_no_placebo_can_be_made():
    found = run(World(2, {1: 1}, 4).draw(0)[0])
    assert "too few untreated units" in row(found.findings["checks"], check="self_test")["message"]
    assert "self_test" in found.answers[0].unchecked
