"""What to do, what that is worth, and what could make it wrong."""

from dataclasses import replace

import pandas as pd
import pytest

from tests.report import made
from tests.report.made import answer
from tests.report.support import section_html, text_of
from whymake.analysis.decisions import decide, unpaid
from whymake.data.rows.unused import unused_notice, without_columns
from whymake.pipeline.ending import Ending
from whymake.report.answer import section
from whymake.report.decision import decision
from whymake.report.heterogeneity import evidence, subgroups, targeting
from whymake.report.nouns import singular
from whymake.spec.findings import Findings

REPORT = {"rows": "customers", "labels": {"discount": "the offer"}, "threshold": "its cost"}
HIGHER = {"sales": {"better": "higher"}}
TOTAL = {"total": 1000.0, "total_low": 750.0, "total_high": 1250.0, "net_total": 500.0}
TOTALS = pd.DataFrame({"exposure": [500.0]})
PANEL = {"design": {"kind": "panel", "unit": "store", "time": "week"}, "confounders": None}


def study(found, settings=(), **tables):
    given = made.settings(**{"report": REPORT, "outcomes": HIGHER} | dict(settings))
    aim = given.aims.get("sales")
    found = replace(found, better=aim.better, role=aim.role) if aim else found
    return replace(made.run(found, **tables), settings=given)


def effects(**columns):
    return pd.DataFrame(columns).eval("ci_low = estimate - 0.3\nci_high = estimate + 0.3")


def test_the_page_and_the_console_give_action_worth_and_risk():
    run = study(answer(**TOTAL), totals=TOTALS)
    action, worth, risk = lines = decision(run).lines
    assert action.startswith("Keep the offer for customers like those that got it.")
    assert action.endswith("The effect is above its cost of 1.")
    assert "500 treated customers" in worth and "1,000 (95% interval 750 to 1,250)" in worth
    assert "500 net of its cost" in worth and risk.startswith("Main risk")
    page, console = text_of(section_html(run, section, per="run")), Ending.of(run).findings[0]
    assert " ".join(lines).replace("`", "") in page
    assert " ".join(console).replace("\n", " ") == " ".join(lines)


@pytest.mark.parametrize(
    ("found", "outcomes", "tone", "title"),
    [
        (answer(estimand="ate"), HIGHER, "good", "Go ahead with the offer for customers like"),
        (answer(estimand="atc"), HIGHER, "good", "Extend the offer to the customers without it"),
        (answer(estimand="local"), HIGHER, "good", "for customers whom the instrument sways"),
        (answer(estimand="ato"), HIGHER, "good", "for customers with a fair chance of either"),
        (answer(), {"sales": {"better": "lower"}}, "bad", "Stop the offer"),
        (answer(0.5, 0.3, 0.7, verdict="below"), HIGHER, "warn", "Stop the offer"),
        (answer(), {}, "firm", "If higher is better for `sales`: keep"),
        (answer(1, 0, 2, verdict="inconclusive"), {}, "warn", "Gather more data"),
        (answer(), {"sales": {"role": "secondary", "better": "lower"}}, "warn", "to raise `sales`"),
    ],
)
def test_advice_follows_the_aim_and_keeps_to_the_estimand(found, outcomes, tone, title):
    action = decision(study(found, {"outcomes": outcomes})).action
    assert action.tone == tone and title in action.title


@pytest.mark.parametrize(
    ("effect", "tone", "title"), [(-9, "firm", "Do not hold back"), (9, "bad", "Stop")]
)
def test_a_cleared_guardrail_is_no_gain(effect, tone, title):
    given = {"y": {"better": "lower", "role": "guardrail"}}
    action = decision(made.experiment({"y": [effect]}, given, 1, confounders=["visits"])).action
    assert action.tone == tone and action.title.startswith(title)


def test_a_breached_guardrail_outweighs_a_goal_outside_an_experiment():
    outcomes = HIGHER | {"slow": {"better": "lower", "role": "guardrail"}}
    run = made.experiment({"sales": [9], "slow": [9]}, outcomes, 1, confounders=["visits"])
    action = decision(run).action
    assert action.tone == "bad" and "breaches the guardrail on `slow`" in action.text


def test_the_primarys_warnings_come_before_what_no_check_settles():
    checks = [
        ("", "robustness_value", "warn", "Third."),
        ("ipw", "balance", "fail", "Another method's."),
        ("aipw", "data_subset", "warn", "Second."),
        ("", "overlap", "warn", "First."),
    ]
    risks = decision(study(answer(), checks=checks)).risks
    assert [each.text for each in risks] == ["First.", "Second.", "Third."]
    assert {each.tone for each in risks} == {"warn"} and risks[0].title == "Main risk: overlap."


def test_a_cohort_or_subgroup_on_the_other_side_is_raised():
    cohorts = effects(cohort=["March", "May", "July"], estimate=[3, 0.9, 0.5])
    risk = decision(study(answer(), cohort_gaps=cohorts)).risks[0]
    assert "`July`, the effect is 0.500 (0.200 to 0.800), wholly below its cost" in risk.text
    assert "May" not in risk.text
    groups = effects(column="plan", level=["free", "paid"], estimate=[-1, 4])
    assert "`plan` is `free`" in decision(study(answer(), subgroups=groups)).risks[0].text


def test_a_method_that_tells_another_story_is_raised_unless_it_failed():
    found = answer(-0.6, -1.1, -0.1, threshold=0.0, verdict="below")
    other = [{"estimator": "regression", "estimate": -1.04, "ci_low": -1.1, "ci_high": -0.98}]
    risk = decision(study(found, others=other)).risks[0]
    assert "gives −1.04, where the answer is −0.60" in risk.text
    noisy = [other[0] | {"estimate": -1.5, "ci_low": -3.0, "ci_high": 0.0}]
    assert "gives" not in decision(study(found, others=noisy)).risks[0].text
    failed = [("regression", "linear_model", "fail", "Curved.")]
    assert "gives" not in decision(study(found, others=other, checks=failed)).risks[0].text


def test_sales_that_were_only_brought_forward_reverse_the_action():
    found, names = answer(estimator="imputation_did", **TOTAL), {"report": {"rows": "stores"}}
    run = study(found, PANEL | names, totals=TOTALS, net_effect=effects(estimate=[0.5]))
    assert decision(run).action.title.startswith("Stop `discount`")
    assert "500 treated store-weeks" in decision(run).worth.text
    assert "about 250, or −250 net" in decision(run).worth.text


def test_a_cost_decides_even_without_a_rule():
    for cost, title in ((3, "Keep"), (9, "Stop")):
        action = decision(study(answer(), {"heterogeneity": {"cost": cost, "value": 3}})).action
        assert action.title.startswith(title)
    assert "below the break-even effect of 3" in action.text


def targeted(found, blanket, *, varies=True):
    rule = {"policy": "rule", "arm": "", "gain": 1.0, "share": 0.4}
    everyone = {"policy": "blanket", "arm": "1 vs 0", "gain": blanket, "share": 1.0, "cost": 5.0}
    values = pd.DataFrame([rule, rule | {"policy": "model"}, everyone]).eval(
        "gain_low = gain - 0.3\ngain_high = gain + 0.3\nfamily_low = gain_low\n"
        "lead = 1 - gain\nlead_low = lead - 0.3\nlead_high = lead + 0.3"
    )
    lines = {"rows": ["`a` > 1", "`a` ≤ 1"], "arm": ["1 vs 0", ""], "share": [0.4, 0.6]}
    run = study(found, {"heterogeneity": {"cost": 5, "value": 2}})
    tables = Findings.of(
        policy_values=values.assign(value=2.0, budget=1.0, rows=1000),
        policy_rule=pd.DataFrame(lines).assign(treated=[0.4, 0]),
        variation=pd.DataFrame([{"column": "", "p": 0.01, "p_adjusted": 0.01, "varies": varies}]),
        subgroups=effects(column="a", level=["1"], estimate=[7.0]),
    )
    return replace(run, findings=run.findings + tables)


@pytest.mark.parametrize(
    ("blanket", "varies", "title"),
    [
        (-1.3, True, "Follow the rule: give the offer to 40% of customers."),
        (0.9, True, "Give the offer to all customers."),
        (-1.3, False, "Do not go ahead with the offer at this cost."),
        (0.1, False, "Hold the offer."),
    ],
)
def test_only_what_is_shown_to_pay_is_advised(blanket, varies, title):
    found = decision(targeted(answer(), blanket, varies=varies))
    assert found.action.title == title
    if title.startswith("Follow"):
        assert "the rule gains 1,000 over 1,000 customers" in found.worth.text
        assert "loses 1.30 per customer" in found.risks[0].text


def test_a_threshold_still_counts_beside_a_cost():
    short = answer(threshold=9.0, verdict="below")
    action = decision(targeted(short, 0.9, varies=False)).action
    assert action.title == "Hold the offer." and "falls short of its cost of 9" in action.text
    ruled = decision(targeted(short, -1.3))
    assert ruled.action.title.startswith("Follow")
    assert ruled.risks[0].title == "Main risk: the threshold."


@pytest.mark.parametrize(("times", "words"), [(1.04, "it is as strong"), (300, "Explains 40%.")])
def test_hidden_confounding_is_told_on_a_useful_scale_and_before_the_cost(times, words):
    checks = [("aipw", "robustness_value", "pass", "Explains 40%.")]
    marks = pd.DataFrame({"covariate": ["visits"], "times": [times]})
    plain = study(answer(), checks=checks, benchmarks=marks)
    assert words in decision(plain).risks[0].text
    costly = study(answer(), {"heterogeneity": {"cost": 1}}, checks=checks, benchmarks=marks)
    assert "leaves out the cost" in decision(costly).risks[0].text


def test_a_tolerated_loss_is_neither_a_gain_nor_a_cost():
    lower = {"outcomes": {"sales": {"better": "lower"}}}
    found = decision(study(answer(0.5, 0.3, 0.7, verdict="below", **TOTAL), lower, totals=TOTALS))
    assert found.action.title.endswith("if it has other benefits.") and found.action.tone == "firm"
    assert "tolerates a rise" in found.action.text and "net of" not in found.worth.text


@pytest.mark.parametrize(("confounders", "title"), [([], "Ship"), (["visits"], "Weigh the other")])
def test_goals_that_pull_apart_are_both_told(confounders, title):
    outcomes = HIGHER | {"joy": {"better": "higher"}}
    run = made.experiment({"sales": [9], "joy": [-9]}, outcomes, 0, confounders=confounders)
    action = decision(run).action
    assert action.title.startswith(title) and action.tone == "warn"
    assert "raises `sales`" in action.text and "is worse on `joy`" in action.text


def test_a_total_explains_why_it_is_not_the_answer_times_its_rows():
    found = answer(estimand="ate", **TOTAL | {"total": 900.0})
    assert "whose own effect is 1.8" in decision(study(found, totals=TOTALS)).worth.text


def test_a_variant_that_may_not_repay_its_cost_does_not_ship():
    run = made.experiment({"sales": [9, 9]}, HIGHER, 0)
    rows = [row for _, row in run.estimates.assign(dof=float("inf")).iterrows()]
    values = {"outcome": "sales", "arm": ["A vs old", "B vs old"], "family_low": [-1, 1], "cost": 2}
    costly = unpaid(pd.DataFrame(values), run.settings.aims)
    decided = decide(run.answers, rows, run.settings.aims, True, costly)["decisions"]
    assert list(decided["decision"]) == ["hold", "ship"]


def test_an_unreliable_answer_claims_nothing():
    run = targeted(answer(verdict="unreliable", failed=["overlap"]), -1.3)
    assert decision(run).worth is None and decision(run).action.tone == "bad"
    sections = (evidence.section, subgroups.section, targeting.section, targeting.variants)
    text = " ".join([text_of(section_html(run, *sections)), *decision(run).lines])
    assert not any(map(str.isdigit, text.replace("from seed 0", "")))


def test_nouns_have_their_singulars():
    plurals = ["people", "companies", "branches", "stores", "patients with asthma"]
    wanted = ["person", "company", "branch", "store", "patient with asthma"]
    assert list(map(singular, plurals)) == wanted


def test_the_column_of_for_each_is_not_unused():
    notices = pd.DataFrame({"message": map(unused_notice, (["id", "region"], ["region"]))})
    assert list(without_columns(notices, ["region"])["message"]) == ["Unused columns: `id`."]
