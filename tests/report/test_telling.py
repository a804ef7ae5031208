"""Text, figure and table agree, in the study's own nouns, and claim nothing unsound."""

import operator
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.panel import ONE, STAGGERED
from tests.panels import settings as panel
from tests.report import made
from tests.report.support import report_html, run_of, section_html, text_of
from tests.simulate import confounded
from tests.support import ROOT, disagreements
from whymake.checks.decision import Decision
from whymake.checks.models.agreement import agreement
from whymake.report import data, discontinuity, record
from whymake.report.checks import comparable, hidden
from whymake.report.checks.measures import measured
from whymake.report.notebook import Report
from whymake.report.panel import description, events
from whymake.report.scale import Scale
from whymake.report.telling import CLAIMING_TABLES, in_nouns
from whymake.spec.findings import Findings
from whymake.spec.folder import load
from whymake.spec.load import validate
from whymake.spec.outcomes import BINARY, NUMBER
from whymake.spec.settings.checks import Checks
from whymake.spec.tables import TABLES

CLAIMS = (
    *("probability that the effect", "A hidden cause of both", "None lies clearly"),
    *("Everyone, if all were treated", "could be zero", "Adjusted, it is"),
    *("Had the treated been pulling", "First treated in", "The answer takes"),
)


def _adjusted(frame, **settings):
    usual = {
        "question": {"treatment": "t", "outcome": "y"},
        "confounders": ["a", "b", "c"],
        "estimators": ["regression"],
        "checks": {"repetitions": 3},
        "report": {"rows": "people"},
    }
    return run_of(frame, **usual | settings)


@cache
def run(name):
    rng = np.random.default_rng(1)
    if name == "discount":
        return load(ROOT / "results")
    if name == "no effect":
        frame = confounded(400)[0]
        return _adjusted(frame.assign(y=rng.integers(0, 2, 400), c=rng.integers(1980, 2000, 400)))
    if name == "dose":
        frame = confounded(300)[0]
        return _adjusted(frame.assign(t=frame["a"] + rng.normal(size=300)))
    if name == "cutoff":
        year = rng.uniform(1970, 2004, 1500)
        frame = pd.DataFrame(
            {"born": year, "y": 1 * (rng.random(1500) < 0.3 + 0.3 * (year > 1987))}
        )
        design = {"kind": "discontinuity", "running": "born", "cutoff": 1987}
        return run_of(frame, question={"outcome": "y"}, design=design, report={"rows": "people"})
    frame = {"one unit": ONE, "staggered": STAGGERED}[name].draw(0)[0]
    frame = frame.assign(unit="S" + frame["unit"].astype(str), y=frame["y"] + 5 * frame["d"])
    return run_of(frame, **panel(), report={"rows": "shops"})


@pytest.mark.parametrize("name", ["no effect", "dose", "cutoff", "one unit", "staggered"])
def test_each_status_agrees_with_its_value_and_limit_as_stored_and_as_printed(name):
    view = Report(run(name)).view
    assert not disagreements(view.findings["checks"])
    rows = view.findings["checks"].assign(gate=False)
    table = record.checks_table(rows, view.about(view.answers[0])).frame
    table = table[table["Passes if"] != "–"]
    assert len(table) >= 4
    for check, status, *cells, _ in table.itertuples(index=False):
        parts = (re.search(r"(−?[\d,.]+(?:e−?\d+)?)(.*)$", cell).groups() for cell in cells)
        (value, unit), (limit, same) = parts
        value, limit = (float(each.replace("−", "-").replace(",", "")) for each in (value, limit))
        holds = {"≤": operator.le, "≥": operator.ge}[cells[1][0]]
        assert (unit, holds(value, limit)) == (same, status == "pass"), check


def test_an_inconclusive_answer_has_no_limit_on_its_e_value():
    checks = run("no effect").findings["checks"].set_index("check").loc["e_value"]
    assert checks["status"] == "pass"
    assert np.isnan(checks["limit"])


def test_a_value_is_on_the_scale_of_its_message_and_apart_from_its_limit():
    def shown(*arguments):
        return [cell.replace("\u00a0", " ") for cell in measured(*arguments, Scale(BINARY))]

    assert shown("data_subset", 0.0098, 0.033) == ["0.98 pp", "≤ 3.3 pp"]
    assert shown("robustness_value", 0.164, 0.532) == ["16.4%", "≥ 53.2%"]
    assert shown("balance", 0.10004, 0.1) == ["0.10004 SD", "≤ 0.1 SD"]


@pytest.mark.parametrize(
    ("name", "chapters"),
    [
        ("discount", ("methods", "checks")),
        ("staggered", ("panel",)),
        ("cutoff", ("discontinuity",)),
    ],
)
def test_an_unreliable_report_makes_no_claim(name, chapters, monkeypatch):
    monkeypatch.setattr("whymake.report.markup.picture", lambda figure: "<svg/>")
    sound = run(name)
    unsound = replace(sound, answers=[replace(a, verdict="unreliable") for a in sound.answers])
    before, after = (text_of(report_html(each, *chapters, "record")) for each in (sound, unsound))
    assert any(claim in before for claim in CLAIMS)
    assert [claim for claim in (*CLAIMS, "the effect is", "is the effect") if claim in after] == []
    assert all("contrast" in TABLES[table].columns for table in CLAIMING_TABLES)


def test_another_methods_warning_is_in_the_checks_own_section():
    text = text_of(section_html(run("discount"), comparable.balance))
    assert "Linear regression, which does not give the answer. The arms still differ" in text


def test_a_panel_names_its_treated_unit_and_judges_each_cohort():
    frame = ONE.draw(0)[0]
    (unit,) = set(frame["unit"][frame["d"] == 1])
    text = text_of(section_html(run("one unit"), description.section))
    assert f"The treated shop is S{unit}." in text
    cohorts = text_of(section_html(run("staggered"), events.cohorts))
    assert cohorts.count("Above") == len(STAGGERED.cohorts)


def test_a_cutoff_is_named_and_its_answer_is_in_its_table():
    found = run("cutoff")
    text = text_of(section_html(found, discontinuity.description, discontinuity.jump))
    (answer,) = found.answers
    assert "People whose born is at or above 1987, the cutoff" in text
    assert (
        f"The answer {Scale.of(answer).estimate(answer.estimate, answer.ci_low, answer.ci_high)}"
        in text
    )
    assert not re.search(r"\b1,9\d\d", text)


def test_people_are_not_rows_and_years_have_no_comma():
    sections = data.section, comparable.overlap, comparable.weights, hidden.sensitivity
    text = text_of(section_html(run("no effect"), *sections))
    assert "treated people" in text
    assert not re.search(r"\brows?\b|\b1,9\d\d", text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("rows", "kind", "written", "told"),
    [
        (
            "employees",
            None,
            "A row's chance; 2 rows' mean",
            "An employee's chance; 2 employees' mean",
        ),
        ("people", None, "Rows with `row` = `a row`", "People with `row` = `a row`"),
        (
            "people",
            None,
            "The rows' noise, in row 12 and rows 3, 4",
            "The people's noise, in row 12 and rows 3, 4",
        ),
        ("users", None, "A row of a unit, per unit", "A user of a unit, per unit"),
        (
            "shops",
            "panel",
            "Treated rows of 3 units, per unit",
            "Treated shop-periods of 3 shops, per unit",
        ),
        ("voters", "cross_sections", "Units share rows", "Groups share voters"),
    ],
)
def test_messages_take_the_noun_and_leave_names_alone(rows, kind, written, told):
    settings = made.settings(report={"rows": rows})
    if kind:
        followed = {"kind": kind, "time": "week", "unit" if kind == "panel" else "group": "id"}
        settings = validate(
            {"data": {"source": "x"}, **panel(), "design": followed, "report": {"rows": rows}}
        )
    assert in_nouns(written, settings) == told


@pytest.mark.parametrize(
    ("other", "se", "status", "words"),
    [
        (-1.04, 0.2, "warn", "more than chance explains"),
        (-1.04, 0.3, "pass", "That gap is large"),
        (-0.62, 0.2, "pass", "Chance can explain"),
    ],
)
def test_methods_that_differ_widely_are_not_said_to_agree(other, se, status, words):
    estimates = pd.DataFrame(
        {"estimator": ["aipw", "boosting"], "estimate": [-0.6, other], "se": [se, 0.05]}
    ).assign(status="ok", adjustment="valid", estimand="average_slope")
    decision = Decision(Findings({"estimates": estimates}, validate=False), "aipw", 0.0, NUMBER)
    (row,) = agreement(decision, Checks())["checks"].itertuples()
    assert row.status == status
    assert words in row.message
