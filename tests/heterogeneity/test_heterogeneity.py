from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

from tests.simulate import X, confounded
from tests.steps import step
from tests.support import row
from whymake import StudyError
from whymake.data.features import one_hot
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.heterogeneity.evaluation import evaluate
from whymake.heterogeneity.policy_tree import PolicyTree
from whymake.heterogeneity.scores import DoublyRobustScores
from whymake.heterogeneity.stack import Stack
from whymake.heterogeneity.subgroups import subgroups

LEARNERS = ["s", "t", "class_transformation", "x", "dr"]


def examined(frame, block=None, **settings):
    settings = {"confounders": X} | settings
    return step("heterogeneity", frame, heterogeneity=block or {}, **settings)


def trial(n, effect, *, share=0.5, binary=False, seed=0):
    """A randomised experiment, and each row's true effect."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=X)
    frame["t"], truth = 1.0 * (rng.random(n) < share), effect(frame)
    mean = (0.3 + 0.3 * expit(frame["c"]) if binary else frame["c"]) + frame["t"] * truth
    frame["y"] = 1.0 * (rng.random(n) < mean) if binary else rng.normal(mean)
    return frame, truth.to_numpy()


@cache
def varying():
    """The true effect is 2 + 2a, and a treatment costs 2."""
    frame, _ = confounded(2500, varying=True, curved=True)
    return frame, examined(frame, {"by": ["c", "a"], "cost": 2})


def test_per_row_effects_follow_the_truth_and_are_calibrated():
    frame, found = varying()
    effects = found["effects"]
    assert list(effects) == ["row", "outcome", "contrast", "effect"]
    assert effects["row"].tolist() == list(range(len(frame)))
    assert np.sqrt(np.mean((effects["effect"] - 2 - 2 * frame["a"]) ** 2)) < 0.4
    groups = found["uplift_calibration"]
    assert groups["observed"].to_numpy() == pytest.approx(groups["predicted"], abs=0.4)


def test_only_real_variation_is_claimed():
    tests = varying()[1]["variation"]
    assert dict(zip(tests["column"], tests["varies"], strict=True)) == {
        "c": False,
        "a": True,
        "": True,
    }
    assert tests["p_adjusted"].to_numpy() == pytest.approx(
        multipletests(tests["p"], method="holm")[1]
    )


@pytest.mark.slow
def test_a_constant_effect_is_seldom_said_to_vary():
    claims = [
        examined(confounded(400, seed, curved=True)[0], {"by": "c"})["variation"]["varies"].any()
        for seed in range(12)
    ]
    assert sum(claims) <= 2  # At a rate of 5%, three or more come once in fifty times.


def test_targeting_earns_what_the_true_effects_say():
    frame, found = varying()
    best = np.maximum(2 * frame["a"], 0).mean()
    for policy in ("model", "rule"):
        value = row(found["policy_values"], policy=policy)
        assert value["gain_low"] < best < value["gain_high"]
    assert row(found["policy_values"], policy="blanket")["lead_low"] > 0
    assert row(found["policy_rule"], arm="1 vs 0")["rows"].startswith("`a` > ")
    segments = found["segments"].set_index("segment")
    assert segments["share"].sum() == pytest.approx(1)
    assert segments.loc["persuadables", "observed_low"] > 2
    assert segments.loc["sure things", "baseline"] > segments.loc["lost causes", "baseline"]


def test_a_budget_is_kept_and_less_can_be_better():
    frame, truth = trial(2000, lambda x: x["a"] - 1)
    block = {"budget": 0.2, "value": -1, "features": X, "learners": "dr"}
    policies = examined(frame, block, confounders=[])["policy_values"].set_index("policy")
    assert policies.loc[["model", "rule"], "share"].tolist() == pytest.approx([0.2] * 2, abs=0.02)
    best = -np.sort(truth)[:400].sum() / 2000
    assert policies.loc["model", "gain_low"] < best < policies.loc["model", "gain_high"]
    assert policies.loc["blanket", "lead_low"] > 0


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_holds_when_most_rows_are_treated(learner):
    frame, truth = trial(6000, lambda x: 0.6 * (x["a"] > 0) - 0.25, share=0.8, binary=True)
    task = Task(Sample(frame, "t", "y", tuple(X)), randomised=True)
    effects = Stack.fit(task, X, [learner]).effects
    for side in (truth > 0, truth < 0):
        assert effects[side].mean() == pytest.approx(truth[side].mean(), abs=0.05)


def test_no_outcome_reaches_its_own_rows_effect():
    frame, _ = trial(400, lambda x: x["a"])
    sample = Sample(frame, "t", "y", tuple(X))
    before = Stack.fit(Task(sample, randomised=True), X, LEARNERS)
    own = before.folds == 2
    altered = sample.with_column("y", frame["y"] + 50 * own * frame["t"] * frame["b"])
    after = Stack.fit(Task(altered, randomised=True), X, LEARNERS)
    assert np.array_equal(after.effects[own], before.effects[own])
    assert not np.allclose(after.effects[~own], before.effects[~own])


def test_true_ranks_beat_random_ones_which_beat_reversed_when_effects_are_negative():
    frame, truth = trial(4000, lambda x: x["a"] - 2)
    scores = DoublyRobustScores.of(Task(Sample(frame, "t", "y"), randomised=True))
    rng, folds = np.random.default_rng(0), np.zeros(4000, int)
    true, random, reverse = (
        evaluate(scores, ranks, folds, rng) for ranks in (truth, rng.random(4000), -truth)
    )
    scores = [each["uplift"].iloc[0] for each in (true, random, reverse)]
    assert scores[0]["qini_low"] < 1 / (2 * np.sqrt(np.pi)) < scores[0]["qini_high"]
    assert scores[0]["qini_low"] > scores[1]["qini_high"] > 0 > scores[1]["qini_low"]
    assert scores[2]["qini"] == pytest.approx(-scores[0]["qini"])
    end, arms = true["uplift_curve"].iloc[-1], frame.groupby("t")["y"].mean()
    assert end["gain"] == pytest.approx(arms[1] - arms[0])
    assert end["gain_high"] < 0


@pytest.mark.parametrize("clustered", [False, True])
def test_subgroups_match_an_interacted_regression(clustered):
    frame, _ = trial(3000, lambda x: 0.15 * (x["a"] > 0))
    frame["g"] = pd.cut(frame["a"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "top"])
    cluster = np.arange(3000) % 200 if clustered else None
    if clustered:
        frame["y"] += frame["t"] * np.random.default_rng(1).normal(0, 2, 200)[cluster]
    sample = Sample(frame, "t", "y", cluster=cluster)
    table, p = subgroups([Task(sample, randomised=True)], "g", None)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": cluster}} if clustered else {}
    model = smf.ols("y ~ 0 + g + g:t", frame).fit(**errors or {"cov_type": "HC1"})
    assert table["estimate"].tolist() == pytest.approx(model.params.iloc[3:].tolist())
    assert table["se"].tolist() == pytest.approx(model.bse.iloc[3:].tolist(), rel=0.01)
    equal = model.f_test([[0, 0, 0, 1, -1, 0], [0, 0, 0, 0, 1, -1]])
    assert p == pytest.approx(float(equal.pvalue), rel=0.1)


def test_subgroups_answer_the_estimand_that_was_asked():
    frame, truth = confounded(4000, varying=True)
    sample = Sample(frame.assign(g=np.arange(4000) % 2.0), "t", "y", tuple(X))
    task = Task(sample, "att", quick=True)
    for estimand in ("att", "atc"):
        table, _ = subgroups([replace(task, estimand=estimand)], "g", None)
        assert ((table["estimate"] - truth[estimand]).abs() < 3 * table["se"]).all()


def test_blanks_small_subgroups_and_filters_keep_rows_in_their_places():
    frame, _ = trial(500, lambda x: x["a"])
    frame["g"] = ["rare"] * 6 + [None] * 94 + ["usual"] * 400
    frame.loc[frame.index % 7 == 0, "b"] = np.nan
    block = {"by": "g", "features": X, "cost": 0}
    found = examined(frame, block, confounders=[], data={"where": "c < 1"})
    assert found["effects"]["row"].tolist() == frame.index[frame["c"] < 1].tolist()
    assert found["effects"]["effect"].notna().all()
    levels = found["subgroups"].set_index("level")
    assert "at least 10 rows in each arm" in levels.loc["rare", "note"]
    assert levels.loc[["usual", "(blank)"], "estimate"].notna().all()


def test_imputations_are_pooled_for_subgroups_and_the_rest_is_disclosed():
    frame, _ = confounded(400, varying=True)
    frame.loc[frame.index % 5 == 0, "a"] = np.nan
    found = examined(frame, {"by": "a"}, data={"missing": "impute", "imputations": 3})
    assert found["subgroups"]["estimate"].is_monotonic_increasing
    assert "pool all 3 imputations" in found["notices"]["message"].iloc[0]


@pytest.mark.parametrize(
    ("rows", "confounders", "reason"), [(60, X, "50 rows in each arm"), (400, [], "features")]
)
def test_what_cannot_be_done_is_explained(rows, confounders, reason):
    found = examined(confounded(rows)[0], confounders=confounders)
    assert "effects" not in found
    assert reason in found["heterogeneity_gaps"]["reason"].iloc[0]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"by": "y"}, "`y`"),
        ({"cost": {"other": 1}}, "no entry"),
        ({"value": {"Y": 2}}, "Did you mean `y`"),
        ({"budget": 5000}, "budget"),
    ],
)
def test_a_bad_block_stops_the_study(block, message):
    with pytest.raises(StudyError, match=message):
        examined(confounded(200)[0], block)


def test_a_rule_reads_as_it_acts():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"spend": rng.uniform(0, 100, 3000), "via": pd.Categorical(rng.choice([*"abc"], 3000))}
    )
    frame.loc[:299, "spend"] = np.nan
    wanted = ~(frame["spend"] <= 40) & (frame["via"] == "b")
    x = one_hot(frame, drop_first=False)
    rule = PolicyTree.learn(x.values, np.c_[np.where(wanted, 1.0, -1.0)], np.ones(3000), 1.0, 3)
    assert next(rule.described(x))[:2] == ("`via` is `b` and `spend` > 40 or blank", 0)
    assert np.array_equal(rule(x.values) == 0, wanted)
