"""Which variant ships, from answers written out by hand."""

from dataclasses import replace

import pytest
from scipy.stats import norm

from tests.report import made
from whymake import StudyError
from whymake.spec.plan import plan

GUARDED = {"slow": {"role": "guardrail", "better": "lower"}}
LIMIT = {"slow": 5.0}
Z = norm.ppf(0.975)


def decision(outcomes=GUARDED, threshold=LIMIT, more=(), **effects):
    """That of the first variant. Effects are by outcome, in standard errors."""
    run = made.experiment(effects, outcomes, threshold, **dict(more))
    return tuple(run.decisions.iloc[0][["decision", "reason"]])


@pytest.mark.parametrize(
    ("sales", "slow", "word", "reason"),
    [
        (3, 0, "ship", "beats the threshold on `sales`. Every guardrail is cleared"),
        (3, 8, "stop", "breaches the guardrail on `slow`"),
        (None, 8, "stop", "breaches"),
        (3, 4, "hold", "may breach the guardrail on `slow`"),
        (3, None, "hold", "guardrail on `slow` has no reliable answer"),
        (None, 0, "hold", "no reliable answer on `sales`"),
        (1, -9, "hold", "inconclusive on `sales`"),
        (-3, 0, "hold", "worse on `sales`"),
    ],
)
def test_a_goal_ships_only_with_every_guardrail_cleared(sales, slow, word, reason):
    found = decision(sales=[sales], slow=[slow])
    assert found[0] == word and reason in found[1]


def test_a_missing_guardrail_holds_its_variant():
    run = made.experiment({"sales": [9, 9], "slow": [0]}, GUARDED, LIMIT)
    assert list(run.decisions["decision"]) == ["ship", "hold"]


def test_lower_may_be_better():
    outcomes, threshold = {"cost": {"better": "lower"}}, {"cost": -2}
    words = [decision(outcomes, threshold, cost=[effect])[0] for effect in (-5, -3, 5)]
    assert words == ["ship", "hold", "hold"]


def test_a_direction_is_assumed_aloud_and_never_against_a_negative_threshold():
    assert "Higher is taken to be better for `y`" in decision({}, 0, y=[3])[1]
    assert "taken" not in decision({"y": {"better": "higher"}}, 0, y=[3])[1]
    word, reason = decision({}, -5, y=[0])
    assert word == "hold" and "set `better`" in reason


def test_a_secondary_outcome_decides_nothing_but_its_harm_is_told():
    outcomes = {"visits": {"role": "secondary"}}
    assert decision(outcomes, 0, sales=[0], visits=[9])[0] == "hold"
    word, reason = decision(outcomes, 0, sales=[2], visits=[-9])
    assert word == "ship" and "worse on `visits`" in reason


def test_intervals_allow_for_variants_and_goals_but_a_goal_pays_for_no_guardrail():
    outcomes = GUARDED | {"kept": {"role": "guardrail"}, "seen": {"role": "secondary"}}
    effects = dict.fromkeys(("a", "b", "slow", "kept", "seen"), (0, 0, 0))
    card = made.experiment(effects, outcomes, LIMIT | {"kept": -5}).scorecard
    ends = card.groupby("outcome")[["low", "high"]].first()
    three, six = norm.isf(0.025 / 3), norm.isf(0.025 / 6)
    assert tuple(ends.loc["a"]) == pytest.approx((-six, six))
    assert tuple(ends.loc["slow"]) == pytest.approx((-six, three))
    assert tuple(ends.loc["kept"]) == pytest.approx((-three, six))
    assert tuple(ends.loc["seen"]) == pytest.approx((-Z, Z))


def test_a_win_that_could_be_chance_among_many_is_held_and_says_so():
    assert decision({}, 0, sales=[2.2])[0] == "ship"
    word, reason = decision({}, 0, sales=[2.2, 0, 0])
    assert word == "hold" and "could be chance" in reason


def test_the_detectable_effect_and_the_rows_needed_are_the_textbooks():
    (cell,) = made.experiment({"sales": [0]}, {}, 1.0).scorecard.itertuples()
    assert cell.detectable == pytest.approx(2.8016, abs=1e-4)
    # Lehr's rule: 15.7 times the variance in each arm. An error of 1 on 700 rows is 175.
    assert cell.rows_needed == pytest.approx(2 * 15.7 * 175, rel=1e-3)


@pytest.mark.parametrize(
    ("given", "threshold", "message"),
    [
        ({"better": "lower"}, 0, "needs a threshold"),
        ({"better": "lower"}, {"sales": 1}, "needs a threshold"),
        ({"better": "lower"}, {"slow": -1}, "must be positive.*better: higher"),
        ({}, {"slow": 1}, "taken to be better.*must be negative.*better: lower"),
    ],
)
def test_a_guardrail_needs_a_threshold_on_its_bad_side(given, threshold, message):
    with pytest.raises(StudyError, match=message):
        made.experiment(
            {"sales": [0], "slow": [0]}, {"slow": {"role": "guardrail"} | given}, threshold
        )


def test_better_and_role_refit_nothing():
    before, after = (
        plan(made.settings("sales", outcomes=outcomes))
        for outcomes in ({}, {"sales": {"better": "lower", "role": "secondary"}})
    )
    assert [old.name for old, new in zip(before, after, strict=True) if old != new] == ["conclude"]


def test_only_an_experiment_is_decided():
    run = made.experiment({"sales": [9], "slow": [0]}, GUARDED, LIMIT, confounders=["visits"])
    assert list(run.scorecard["standing"]) == ["better", "cleared"]
    assert "decisions" not in run.summary
    assert replace(run.answers[0], verdict="unreliable").standing == "unreliable"


def test_targeting_and_the_decision_agree_on_which_way_is_good():
    assert decision({}, 0, {"heterogeneity": {"value": -1}}, y=[-3])[0] == "ship"
    with pytest.raises(StudyError, match=r"Lower is better for `y`.*y: -1"):
        decision({"y": {"better": "lower"}}, 0, {"heterogeneity": {"cost": 0}}, y=[-3])
