from dataclasses import replace

import pandas as pd

from tests.report import made
from tests.report.made import answer
from tests.report.support import section_html, text_of
from whymake.report import record
from whymake.report.answer import section
from whymake.report.blocks import Plot
from whymake.report.notebook import Report
from whymake.spec.contrasts import Contrast

RATIOS = pd.DataFrame(
    [("aipw", "lift_percent", 10.0, 7.5, 12.5, 20.0, 22.0)],
    columns="estimator measure estimate ci_low ci_high untreated_mean treated_mean".split(),  # noqa: SIM905
)


def screen(run):
    return text_of(section_html(run, section, per="run"))


def forest(run):
    plot = next(block for block in section(Report(run).view) if isinstance(block, Plot))
    return plot.figure.axes[0]


def test_a_clean_study_still_names_what_it_assumes():
    text = screen(made.run(answer(), checks=[("", "overlap", "pass", "Fine.")], ratios=RATIOS))
    assert "Above the threshold." in text
    assert "The data cannot confirm that." in text
    assert "Lift 10.0% (7.5 to 12.5%)" in text
    assert "prove" not in text


def test_an_unreliable_estimate_is_not_presented_as_the_answer():
    found = answer(verdict="unreliable", failed=["overlap"])
    checks = [("", "overlap", "fail", "No row with few visits was treated.")]
    text = screen(made.run(found, checks=checks, ratios=RATIOS))
    assert "No row with few visits was treated." in text
    assert "No number here is the answer" in text
    assert "2.00" not in text
    assert "Lift" not in text


def test_gates_that_were_not_evaluated_stand_beside_the_answer():
    checks = [("", "graph", "not_evaluated", "Too few rows.")]
    text = screen(made.run(answer(unchecked=["graph"]), checks=checks))
    assert "Not checked. Graph against the data: Too few rows." in text


def test_biased_estimates_are_set_apart_and_absent_ones_explained():
    others = [
        {"estimator": "naive", "adjustment": "none", "estimand": "association"},
        {"estimator": "regression"},
        {"estimator": "regression", "adjustment": "everything"},
        {"estimator": "iv", "status": "not_applicable", "note": "There is no instrument."},
        {"estimator": "bayes", "status": "failed", "note": "Out of memory."},
    ]
    run = made.run(answer(), others=others)
    assert [label.get_text() for label in forest(run).get_yticklabels()] == [
        "Doubly robust (AIPW)",
        "Linear regression",
        "",
        "Difference in means",
        "Linear regression, on everything",
    ]
    assert "Biased, shown only for contrast" in [text.get_text() for text in forest(run).texts]
    assert "Not applicable: instrumental variable. There is no instrument." in screen(run)
    assert "Failed: Bayesian regression. Out of memory." in screen(run)


def test_several_comparisons_show_simultaneous_intervals():
    text = screen(
        made.run(
            answer(contrast=Contrast("none", "A")),
            answer(1.6, 1.1, 2.1, contrast=Contrast("none", "B")),
            answer(
                7.77, 7, 8, contrast=Contrast("none", "C"), verdict="unreliable", failed=["overlap"]
            ),
        )
    )
    assert "Of 3 estimated effects, 2 are above the threshold and 1 is unreliable." in text
    assert "sales A Above 2.00 1.50 to 2.50 1.30 to 2.70 1" in text
    assert "reaches the threshold for sales: B vs none." in text
    assert "7.77" not in text


def test_every_check_is_listed_with_the_worst_first():
    checks = [
        ("aipw", "data_subset", "pass", "Steady."),
        ("", "overlap", "fail", "A hole."),
        ("ipw", "balance", "warn", "Uneven."),
    ]
    text = text_of(section_html(made.run(answer(), checks=checks), record.checks))
    assert "1 failed and 1 passed" in text
    assert text.index("A hole.") < text.index("Steady.") < text.index("Uneven.")
    assert "Overlap (gate) Fail" in text


def test_the_opening_screen_uses_the_readers_names_and_units():
    study = made.settings(report={"labels": {"sales": "spend"}, "units": {"sales": "euros"}})
    run = replace(made.run(answer(), ratios=RATIOS), settings=study)
    assert forest(run).get_xlabel() == "Effect on spend, in euros"
    assert "Mean with it 22 euros" in screen(run)


def test_rows_to_treat_are_given_only_if_the_sign_is_clear():
    ratios = RATIOS.assign(measure="number_needed_to_treat")
    for low, given in ((0.01, True), (-0.01, False)):
        run = made.run(answer(0.1, low, 0.2, binary=True), ratios=ratios)
        assert ("Rows to treat" in screen(run)) == given


def test_a_passed_self_test_is_not_offered_beside_a_veto():
    checks = [("aipw", "self_test", "pass", "It held.")]
    assert "It held." in screen(made.run(answer(), checks=checks))
    vetoed = replace(answer(), verdict="unreliable", failed=["dependence"])
    assert "It held." not in screen(made.run(vetoed, checks=checks))
