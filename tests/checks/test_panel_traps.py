"""The gates on a panel's scale and absent rows, their remedies and look-alikes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import whymake
from benchmarks._rough.panel_traps import CASES, unlisted_zeros
from benchmarks._rough.panels import adopting, study
from benchmarks._shared import gated
from tests.panels import panel_of, prepared
from whymake.spec.errors import StudyError
from whymake.spec.load import validate
from whymake.spec.plan import plan
from whymake.stats.two_way import additive, multiplicative

ABSOLUTE = {"outcomes": {"y": {"scale": "absolute"}}}
ZERO = {"design": {"absent": "zero"}}


def draw(name):
    return CASES[name].draw(np.random.default_rng(0))


def judged(frame, settings, check, *estimator):
    """The answer, and the check's row if it has one."""
    (found,) = gated(frame, settings, *estimator)
    checks = found.findings["checks"]
    return found.answers[0], next(checks[checks["check"] == check].itertuples(), None)


def covers(answer, truth):
    return answer.ci_low <= truth <= answer.ci_high


def test_two_way_fits_are_least_squares_and_poisson_regression():
    rng = np.random.default_rng(0)
    y, w = rng.poisson(2, (7, 5)), rng.uniform(1, 3, (7, 5)) * (rng.random((7, 5)) > 0.2)
    unit, period = np.indices(y.shape).reshape(2, -1)
    x = np.column_stack([np.eye(7)[unit], np.eye(5)[period, 1:]])
    for fit, family in ((additive, sm.families.Gaussian), (multiplicative, sm.families.Poisson)):
        model = sm.GLM(y[w > 0], x[w.ravel() > 0], family(), var_weights=w[w > 0]).fit()
        assert fit(w, w * y).ravel() == pytest.approx(model.predict(x), abs=1e-6)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.veto_is_right])
def test_a_trap_is_vetoed_for_its_cause_or_its_interval_covers(name):
    frame, settings, truth = draw(name)
    gates = {"peak_season": "scale", "unlisted_zeros": "absent_rows"}
    gate = gates[CASES[name].kind]
    answer, _ = judged(frame, settings, gate)
    assert gate in answer.failed or covers(answer, truth)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.veto_is_right])
def test_a_look_alike_fails_none_of_these_gates(name):
    answer, _ = judged(*draw(name)[:2], "scale")
    assert not {"scale", "absent_rows"} & {*answer.failed, *answer.unchecked}


@pytest.mark.parametrize("estimator", ["did", "imputation_did", "staggered_did", "synthetic_did"])
def test_the_scale_gate_vetoes_whichever_estimator_is_primary(estimator):
    frame, settings, _ = draw("peak_with_equal_controls")
    answer, row = judged(frame, settings, "scale", estimator)
    assert "scale" in answer.failed
    assert "outcomes.y.scale: relative" in row.message


def test_stating_the_scale_resolves_it_and_the_logarithm_covers():
    frame, settings, _ = draw("peak_with_equal_controls")
    answer, row = judged(frame, settings | ABSOLUTE, "scale")
    assert row is None
    assert answer.ci_low > 0
    assert covers(judged(frame.assign(y=np.log(frame["y"])), settings | ABSOLUTE, "scale")[0], 0)


def test_where_the_verdict_stands_the_interval_reaches_the_other_scale():
    frame, settings, truth = draw("peak_under_a_large_lift")
    frame = frame.assign(y=frame["y"] + 2000 * frame["d"])
    answer, row = judged(frame, settings, "scale")
    stated, _ = judged(frame, settings | ABSOLUTE, "scale")
    assert (row.status, answer.verdict) == ("warn", "above")
    assert answer.ci_low < stated.ci_low
    assert answer.ci_high == stated.ci_high
    assert covers(answer, truth + 2000)


def test_a_common_amount_is_not_widened_and_negative_outcomes_have_no_scale():
    frame, settings, _ = draw("peak_of_one_amount")
    assert judged(frame, settings, "scale")[1].status == "pass"
    assert judged(frame.assign(y=frame["y"] - 400), settings, "scale")[1] is None


def test_the_outcomes_block_is_checked_and_enters_two_steps():
    given = {"data": {"source": "x"}, "confounders": []}
    given["question"] = {"treatment": "d", "outcome": "sales"}
    for outcomes, words in (
        ({"sale": {"scale": "absolute"}}, "Did you mean `sales`"),
        ({"sales": {"cap": 500}}, "quantile.*not an amount"),
    ):
        with pytest.raises(StudyError, match=words):
            validate(given | {"outcomes": outcomes})
    stated = given | {"outcomes": {"sales": {"scale": "absolute"}}}
    pairs = zip(plan(validate(given)), plan(validate(stated)), strict=True)
    assert [a.name for a, b in pairs if a != b] == ["check_primary", "conclude"]


def test_estimate_takes_the_outcomes_block():
    frame, settings, _ = draw("peak_with_equal_controls")
    given = {"treatment": "d", "outcome": "y", "design": settings["design"]}
    assert "scale" not in whymake.estimate(frame, **given, **ABSOLUTE).failed


@pytest.fixture
def whole():
    """Counts with their zeros, by name and date. Every unit has a row in the last period."""
    rng = np.random.default_rng(0)
    unit, time = np.indices((60, 12)).reshape(2, -1)
    d = (unit < 25) & (time >= 7)
    frame = pd.DataFrame({"unit": [f"shop {u}" for u in unit], "d": d * 1})
    frame["time"] = pd.date_range("2024-01-01", periods=12, freq="W")[time]
    return frame.assign(y=rng.poisson(1 + d / 2) + (time == 11), size=unit % 7 + 1.0, step=time)


@pytest.mark.parametrize("more", [{}, {"covariates": ["size"], "data": {"weights": "size"}}])
def test_stated_zeros_give_back_the_whole_table(whole, more):
    listed = whole[whole["y"] > 0].sample(frac=1, random_state=0)
    found, expected = panel_of(listed, **ZERO, **more), panel_of(whole, **more)
    for part in ("y", "start", "w", "numbers"):
        np.testing.assert_equal(getattr(found, part), getattr(expected, part))
    notices = " ".join(prepared(listed, **ZERO).findings["notices"]["message"])
    assert f"{len(whole) - len(listed)} unit-periods with no row" in notices


def test_a_log_of_events_may_hold_ones_alone(whole):
    events = whole[whole["y"] > 0].assign(y=1)
    np.testing.assert_equal(panel_of(events, **ZERO).y, panel_of(whole).y > 0)


def test_rows_that_are_blank_or_filtered_out_are_not_zeros(whole):
    listed = whole[whole["y"] > 0].reset_index(drop=True).astype({"y": float, "d": float})
    listed.loc[3, "y"] = listed.loc[20, "d"] = np.nan
    listed["open"] = (listed.index != 40) * 1
    panel = panel_of(listed, **ZERO, data={"missing": "drop", "where": "open == 1"})
    assert (~panel.seen).sum() == 3


def test_a_filter_that_picks_one_product_leaves_its_zeros(whole):
    both = pd.concat([whole[whole["y"] > 0].assign(product="a"), whole.assign(product="b")])
    panel = panel_of(both, **ZERO, data={"where": "product == 'a'"})
    np.testing.assert_equal(panel.y, panel_of(whole).y)


def test_a_covariate_that_changes_is_not_made_up(whole):
    listed = whole.assign(price=np.arange(len(whole)) % 11)[whole["y"] > 0]
    with pytest.raises(StudyError, match="`price` changes within units"):
        panel_of(listed, **ZERO, covariates=["price"])


def test_a_unit_that_opens_late_has_no_zeros_before_and_one_that_leaves_has_them_after():
    unit, time = np.indices((20, 40)).reshape(2, -1)
    frame = pd.DataFrame({"unit": unit, "time": time, "d": (unit < 9) * (time > 29), "y": 9 + time})
    panel = panel_of(frame[~((unit == 0) & (time < 15) | (unit == 1) & (time > 31))], **ZERO)
    assert np.isnan(panel.y[0, :15]).all()
    assert (panel.y[1, 32:] == 0).all()


def test_treated_units_with_no_row_at_adoption_keep_one_date(whole):
    hidden = (whole["d"] == 1) & (whole["step"] == 7)
    assert panel_of(whole[(whole["y"] > 0) & ~hidden], **ZERO).starts.tolist() == [8]


def test_either_statement_resolves_absent_rows_and_zero_covers():
    answers = {}
    for absent in ("missing", "zero"):
        frame, settings, truth = unlisted_zeros(np.random.default_rng(0), absent=absent)
        answers[absent], row = judged(frame, settings, "absent_rows")
        assert row is None
    assert covers(answers["zero"], truth)
    assert answers["missing"].estimate < answers["zero"].estimate


def test_units_with_no_row_since_adoption_widen_the_interval():
    frame, settings, truth = draw("stated_zeros_soon_after")
    answer, row = judged(frame, settings, "adoption_dates")
    assert row.status == "warn"
    assert covers(answer, truth)


def test_one_refund_does_not_hide_a_common_percentage():
    frame, settings, _ = draw("peak_season")
    frame.loc[frame.index[-1], "y"] = -20.0
    assert judged(frame, settings, "scale")[1].status == "fail"
    assert judged(frame.assign(y=frame["y"] - frame["y"].mean()), settings, "scale")[1] is None


def counties(shock, starts):
    """In 20 states, of which the first adopt. The effect is 1."""
    rng = np.random.default_rng(0)
    state = np.arange(300) // 15
    on = adopting(starts, 20, 5)[state] >= 0
    y = shock * rng.normal(size=(20, 5))[state] + rng.normal(size=on.shape)
    frame, settings, _ = study(y, on, 1.0)
    unit = frame["unit"].to_numpy()
    first = on.argmax(axis=1)[unit]
    return frame.assign(state=state[unit], cohort=first, sector=unit % 10), settings


@pytest.mark.parametrize("starts", [(3,) * 8, (1, 2, 3, 4) * 2])
def test_states_that_adopt_and_share_shocks_are_named_as_the_clusters(starts):
    frame, settings = counties(1.0, starts)
    answer, check = judged(frame, settings, "dependence")
    assert "dependence" in answer.failed and "`data.cluster: state`" in check.message
    answer, check = judged(frame, settings | {"data": {"cluster": "state"}}, "dependence")
    assert check.status == "pass" and covers(answer, 1)
    assert judged(*counties(0.0, starts), "dependence")[0].failed == []
    assert judged(frame.drop(columns=["state", "cohort"]), settings, "dependence")[1] is None
