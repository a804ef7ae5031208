from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks._rough import influence as cases
from tests.checks.support import judged, task_of, trial_of
from tests.simulate import X, confounded, instrumented, mediated
from whymake.checks.influence import contributions
from whymake.data.outliers import totals
from whymake.estimators.inference.widening import widened
from whymake.spec.checks import INFLUENCE


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tried(frame, settings, **more):
    quick = {"primary": "regression"} if "confounders" in settings else {}
    return judged(INFLUENCE, frame, settings | quick | more)


def assert_they_give_the_error(fitted):
    parts, result = contributions(fitted), fitted.fit.estimate
    assert np.linalg.norm(parts) == pytest.approx(result.se, rel=0.15)
    assert abs(parts.sum()) < 0.1 * result.se


@pytest.mark.parametrize("estimator", ["aipw", "regression", "standardization", "ipw", "matching"])
def test_contributions_give_the_standard_error(estimator):
    fitted = trial_of(task_of(confounded(1500)[0], X), estimator)
    assert_they_give_the_error(fitted)
    assert_they_give_the_error(replace(fitted, fit=widened(fitted.fit, fitted.task.sample)))


def test_contributions_of_an_instrument_and_a_front_door():
    task = task_of(instrumented(), ["w"], shared=False, instruments=("z",))
    assert_they_give_the_error(trial_of(task, "iv"))
    task = task_of(mediated(), [], shared=False, mediators=("m",))
    assert_they_give_the_error(trial_of(task, "frontdoor"))


@pytest.mark.parametrize(
    ("case", "primary", "where"),
    [
        (cases.total_on_top, "aipw", "t < 100"),
        (cases.doses_in_another_unit, "regression", "t < 100"),
        (cases.total_beside_an_instrument, "iv", "z < 100"),
    ],
)
def test_rows_that_decide_the_answer_veto_it_until_filtered(case, primary, where, rng):
    frame, settings, truth = case(rng)
    check, answer = tried(frame, settings, primary=primary)
    assert check.status == "fail" and answer.failed == ["influence"]
    assert "`data.where`" in check.message
    check, answer = tried(frame, settings, primary=primary, data={"where": where})
    assert check.status == "pass" and answer.ci_low < truth < answer.ci_high


def test_rows_are_named_by_their_lines_and_no_value_is_given(tmp_path, rng):
    frame = cases.with_totals(cases.shops(rng), [80, 160], first=True)
    (path := tmp_path / "shops.csv").write_text(frame.to_csv(index=False).replace("\n", "\n\n", 1))
    check, _ = tried(path, cases.adjusting("area"))
    assert "line 3, line 84 and line 165," in check.message
    assert str(int(frame.y.max())) not in check.message.replace(",", "")


def test_subtotals_of_any_size_are_found_and_small_counts_are_not(rng):
    runs = np.array([3, 40, 44, 60])
    values = cases.with_totals(cases.shops(rng, 70), runs)["y"].to_numpy()
    assert totals(values).tolist() == [3, 41, 46, 63, 74]
    assert sorted(74 - totals(values[::-1])) == [3, 41, 46, 63, 74]
    assert not any(len(totals(1.0 * rng.poisson(1, 40))) for _ in range(200))


@pytest.mark.parametrize(
    ("case", "named"),
    [
        (cases.total_of_each_arm, "index 0 and the row with index 1"),
        (cases.slip_at_a_cutoff, "the row with index"),
        (cases.total_among_the_units, "the unit `39` (a total)"),
        (cases.slip_in_a_cell, "(for `"),
    ],
)
def test_an_interval_that_allows_for_them_only_earns_a_warning(case, named, rng):
    frame, settings, truth = case(rng)
    check, answer = judged(INFLUENCE, frame, settings)
    assert check.status == "warn" and named in check.message
    assert answer.ci_low < truth < answer.ci_high


def test_a_cluster_is_named(rng):
    site = np.repeat(np.arange(60), 25)
    y = rng.normal(size=1500) + np.where(site == 7, 6, 0)
    frame = pd.DataFrame({"site": [f"s{k}" for k in site], "t": site % 2, "y": y})
    check, _ = tried(frame, cases.adjusting(data={"cluster": "site"}))
    assert check.status == "warn" and "the `site` `s7`" in check.message


def test_a_verdict_is_overturned_by_a_real_move_and_not_by_a_graze(rng):
    frame = pd.DataFrame({"t": np.arange(40_000) % 2, "y": rng.normal(size=40_000)})

    def at_the_edge(values):
        frame.loc[1 + 2 * np.arange(len(values)), "y"] = values
        edge = tried(frame, cases.adjusting())[1].ci_low - 1e-6
        return tried(frame, cases.adjusting(question=cases.QUESTION | {"threshold": edge}))

    assert at_the_edge([100])[1].verdict == "above"
    check, answer = at_the_edge([150] * 6)
    assert answer.failed == ["influence"] and "changes the verdict" in check.message


def test_a_far_dose_that_may_be_sound_widens_the_interval_to_hold_without_it(rng):
    frame = pd.DataFrame({"t": np.append(rng.uniform(0, 10, 200), [300.0] * 8)})
    frame["y"] = 0.01 * frame.t + rng.normal(size=208)
    check, answer = tried(frame, cases.adjusting())
    _, without = tried(frame[:200], cases.adjusting())
    assert check.status == "warn" and answer.ci_low == pytest.approx(without.ci_low)


def test_rare_events_a_small_arm_and_a_large_treated_unit_are_ordinary(rng):
    t = 1 * (np.arange(3000) < 8)
    for y in (rng.normal(size=3000) + 5 * t, 1 * (np.arange(3000) % 500 < 3)):
        assert tried(pd.DataFrame({"t": t, "y": y}), cases.adjusting())[0].status == "pass"
    y, d = cases.stores(rng, treated=2)
    y[0] *= 30
    frame, settings, _ = cases.study(y, d, 5000 * (np.arange(12) == 8))
    assert tried(frame, settings, primary="did")[0].status == "pass"


@pytest.mark.parametrize(("treated", "responders"), [(12, 12), (15, 11), (25, 10)])
def test_a_large_effect_in_a_small_arm_is_no_slip(treated, responders, rng):
    rows = np.arange(800)
    frame = pd.DataFrame({"t": 1 * (rows < treated), "y": rng.normal(20 * (rows < responders))})
    assert tried(frame, cases.adjusting())[0].status == "pass"


def test_rows_that_were_looked_up_and_found_right_only_warn(rng):
    rows = np.arange(800)
    frame = pd.DataFrame({"t": 1 * (rows < 400), "y": rng.normal(100 * (rows < 12))})
    check, _ = tried(frame, cases.adjusting())
    assert check.status == "fail" and "checks.outliers_are_real" in check.message
    check, answer = tried(frame, cases.adjusting(), checks={"outliers_are_real": True})
    assert check.status == "warn" and answer.ci_low < 3 < answer.ci_high
