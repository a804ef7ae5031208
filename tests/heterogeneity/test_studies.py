"""Several arms and outcomes, the e-mail example, and what the report says of them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from tests.estimators.test_doses import DOSES, dosed
from tests.report.support import report_html, run_of, section_html, text_of
from tests.simulate import X, confounded
from tests.steps import step
from tests.support import ROOT, public, reference, row, study
from whymake import StudyError
from whymake.analysis.scoring import Scorer
from whymake.checks.arms.allocation import allocation
from whymake.data.examples import email
from whymake.data.sample import Sample
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.report import method
from whymake.report.heterogeneity import evidence, ranking, targeting
from whymake.spec.load import read_settings, validate
from whymake.spec.settings.checks import Checks

QUESTION = {"treatment": "t", "outcome": "y"}
QUICK = {"checks": {"repetitions": 0}, "learners": {"folds": 2, "repeats": 1}}


def test_one_study_gives_the_six_hillstrom_effects():
    outcomes = ["visit", "conversion", "spend"]
    question = {"treatment": "segment", "control": "No E-Mail", "outcome": outcomes}
    found = study(
        public("hillstrom"), question=question, confounders=[], estimators=["naive"], **QUICK
    )
    assert len(found.answers) == 6
    for outcome in outcomes:
        for arm in ("Mens", "Womens"):
            labels = {"outcome": outcome, "contrast": f"{arm} E-Mail vs No E-Mail"}
            ours = row(found.findings["estimates"], **labels)
            theirs = reference("hillstrom", f"{outcome}_{arm.lower()}")
            assert [ours["estimate"], ours["se"]] == pytest.approx(
                [theirs["estimate"], theirs["se"]]
            )
            assert ours["family_low"] < ours["ci_low"] < ours["ci_high"] < ours["family_high"]


@pytest.mark.parametrize("estimator", ["standardization", "stratification"])
@pytest.mark.parametrize("codes", [(1, 2, 3, 4), (4, 1, 3, 2)])
@pytest.mark.slow
def test_four_coded_arms_survive_relabelling(estimator, codes):
    rng = np.random.default_rng(0)
    arm, x = rng.integers(0, 4, 1200), rng.normal(size=1200)
    y = np.array([0, 5, 1, 3])[arm] + x + rng.normal(size=1200)
    found = step(
        f"estimate-{estimator}",
        pd.DataFrame({"t": np.array(codes)[arm], "x": x, "y": y}),
        {"control": codes[0]},
        {"categorical": "t"},
        confounders=["x"],
        estimators=[estimator],
    )
    for code, truth in zip(codes[1:], (5, 1, 3), strict=True):
        each = row(found.findings["estimates"], contrast=f"{code} vs {codes[0]}")
        assert abs(each["estimate"] - truth) < 3 * each["se"] < 0.5


def assigned(treated, control, cluster=None):
    frame = pd.DataFrame({"t": np.repeat([1.0, 0.0], [treated, control]), "y": 0.0})
    return Task(Sample(frame, "t", "y", cluster=cluster), arms=("old", "new"))


@pytest.mark.parametrize(("treated", "status"), [(5040, "pass"), (5300, "fail")])
def test_arm_sizes_are_tested_against_the_declared_split(treated, status):
    checks = Checks(allocation={"old": 50, "New": 50})
    (found,) = allocation(assigned(treated, 5000), checks)["checks"].itertuples()
    assert found.status == status
    assert found.value == pytest.approx(binomtest(treated, treated + 5000).pvalue)


def test_allocation_counts_the_clusters_that_were_assigned():
    cluster = np.concatenate([np.arange(900) % 30, 30 + np.arange(300) % 30])
    found = allocation(assigned(900, 300, cluster), Checks(allocation={"old": 1, "new": 1}))
    assert found["checks"]["status"].tolist() == ["pass"]
    with pytest.raises(StudyError, match="no entry for `old`"):
        allocation(assigned(9, 9), Checks(allocation={"a": 1, "new": 1}))


@pytest.mark.parametrize(
    ("sizes", "data", "statuses"),
    [
        ((5301, 6024), {}, ["fail"]),
        ((5301, 6024), {"weights": "w"}, ["warn"]),
        ((49_200, 50_800), {}, ["fail"]),
        ((50_800, 49_200, 50), {}, []),
        ((5000, 5040), {}, []),
        ((3970, 6030), {}, []),
        ((9700, 300), {}, []),
        ((4000, 3000, 50), {}, []),
        ((4000, 3000), {}, ["warn"]),
    ],
)
def test_an_undeclared_split_is_unchecked_and_fails_if_it_is_just_off_equal(sizes, data, statuses):
    arms, rng = np.repeat(range(len(sizes)), sizes), np.random.default_rng(0)
    frame = pd.DataFrame({"t": arms, "y": rng.normal(size=len(arms)), "w": 2.0 - arms / 8})
    asked = {"treatment": "t", "outcome": "y", "treated": 1}
    found = step("diagnose", frame, asked, confounders=[], data=data)["checks"]
    found = found.query("check == 'allocation'")
    assert found["status"].tolist() == [*statuses, "not_evaluated"]
    assert found["message"].str.contains("`checks.allocation`").all()


def test_a_broken_allocation_makes_the_answer_unreliable():
    checks = {"repetitions": 0, "allocation": {0: 0.9, 1: 0.1}}
    frame, _ = confounded(300, strength=0)
    found = study(frame, question=QUESTION, confounders=[], estimators=["naive"], checks=checks)
    assert (found.answers[0].verdict, found.answers[0].failed) == ("unreliable", ["allocation"])


@cache
def campaign():
    settings = read_settings(ROOT / "examples/email/params.yaml").model_dump(exclude_unset=True)
    frame = email.table(12_000)
    return frame, run_of(frame, **settings | QUICK | {"data": {}, "estimators": ["aipw"]})


def test_the_email_example_finds_its_known_effects():
    frame, run = campaign()
    truths = email.effects(frame)
    for arm, truth in truths.items():
        found = run.findings.where(contrast=f"{arm} vs none")
        estimate = found["estimates"].iloc[0]
        assert abs(estimate["estimate"] - truth.mean()) < 3 * estimate["se"]
        assert np.sqrt(np.mean((found["effects"]["effect"].to_numpy() - truth) ** 2)) < truth.std()
    gains = pd.DataFrame({"none": 0, "newsletter": 30 * truths["newsletter"] - 0.1})
    gains["coupon"] = 30 * truths["coupon"] - 1.5
    lines, values = run.findings["policy_rule"], run.findings["policy_values"]
    given = pd.Series("none", frame.index)
    for line in lines[lines["arm"] != ""].itertuples():
        meets = frame.eval(line.rows.replace("≤", "<=").replace(" is ", " == "))
        given[meets] = line.arm.removesuffix(" vs none")
    earned = np.mean([gains.at[index, arm] for index, arm in given.items()])
    rule = row(values, policy="rule")
    assert set(given) == set(gains) and earned > 0.8 * gains.max(axis=1).mean()
    assert rule["gain_low"] < earned < rule["gain_high"]
    assert rule["share"] == pytest.approx((given != "none").mean())
    for arm in truths:
        blanket = row(values, arm=f"{arm} vs none")
        assert blanket["gain_low"] < gains[arm].mean() < blanket["gain_high"]


def test_scoring_gives_each_row_the_arm_of_the_reported_rule():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=1500), "t": rng.choice([*"xyz"], 1500)})
    frame["y"] = np.select([frame["t"] == "y", frame["t"] == "z"], [frame["a"], -frame["a"]])
    frame["y"] = 3 * frame["y"] + rng.normal(size=1500)
    question = {"treatment": "t", "outcome": "y", "control": "x"}
    block = {"cost": 2, "learners": "s", "features": "a"}
    given = {"data": {"source": "frame"}, "question": question, "confounders": []}
    found = step("heterogeneity", frame, question=question, confounders=[], heterogeneity=block)
    scorer = Scorer.refit(Table.of(frame), validate(given | {"heterogeneity": block}))
    (_, first), (_, second) = scorer.models
    scores, _ = scorer(Table.of(frame))
    controls = [each.samples["backdoor"][0].t == 0 for each, _ in scorer.models]
    assert np.array_equal(first.folds[controls[0]], second.folds[controls[1]])
    assert scores.groupby("row")["treat"].sum().max() == 1
    for line in found["policy_rule"].query("arm != ''").itertuples():
        meets = frame.eval(line.rows.replace("≤", "<=").replace("−", "-"))
        assert np.array_equal(scores["treat"][scores["contrast"] == line.arm], meets)
        assert line.share == pytest.approx(0.25, abs=0.06)  # Those with |a| above 2/3.


def test_the_report_says_whom_to_treat():
    text = text_of(report_html(campaign()[1], "heterogeneity"))
    for words in (
        "The effect varies.",
        "The rule pays.",
        "Sleeping dogs",
        "Qini score",
        "Follow the rule",
    ):
        assert words in text
    assert "nan" not in text.split()


def test_the_report_is_plain_when_the_effect_is_constant():
    frame = confounded(600)[0].rename(columns={"c": "<script>"})
    block = {"by": "<script>", "cost": 1}
    settings = {"question": QUESTION, "estimators": ["aipw"], "heterogeneity": block}
    run = run_of(frame, confounders=["a", "b", "<script>"], **settings, **QUICK)
    html = section_html(run, evidence.section, ranking.section, targeting.variants)
    assert "no evidence that the effect varies" in text_of(html)
    assert "Give t to all rows." in text_of(html)
    assert "<script>" not in html


def test_the_report_shows_strata_matches_and_doses():
    names = ["standardization", "stratification", "matching"]
    run = run_of(confounded(400)[0], question=QUESTION, confounders=X, estimators=names, **QUICK)
    text = text_of(section_html(run, method.section, per="run"))
    for words in ("Share treated", "Unmatched", "If all had been"):
        assert words in text
    question = QUESTION | DOSES
    run = run_of(dosed(400), question=question, confounders=X[:2], estimators=["aipw"], **QUICK)
    assert "The dose-response curve" in text_of(section_html(run, method.section, per="run"))


def test_no_advice_is_given_about_rows_that_were_never_treated():
    frame, _ = confounded(800, varying=True)
    frame.loc[frame["b"] > 0.7, "t"] = 0
    settings = {"question": QUESTION | {"estimand": "att"}, "heterogeneity": {"cost": 2}}
    run = run_of(frame, confounders=X, estimators=["standardization"], **settings, **QUICK)
    text = text_of(section_html(run, evidence.section, targeting.variants))
    assert run.answers[0].verdict != "unreliable"
    assert "Some rows have no counterparts." in text
    assert "pays" not in text
