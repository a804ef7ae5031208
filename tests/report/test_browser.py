"""Each design's report in Chromium: on a phone, at a desk, inside MLflow and on paper."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from benchmarks._rough.cross_sections import states_in_waves
from benchmarks.changes import CHANGE
from benchmarks.mediation import WORLDS
from tests.report import made
from tests.report.browser import DESK, PHONE, blank_page, faults, measure
from tests.report.support import report_html, run_of, section_html
from tests.simulate import INSTRUMENTED, at_a_cutoff, confounded, instrumented
from tests.support import ROOT
from tests.whatif.support import GRAPH, chain
from whymake.data.examples import (
    call_centre,
    checkout,
    churn,
    email,
    launch,
    promotions,
    single_market,
    store_rollout,
)
from whymake.graph.read import read_graph
from whymake.graph.tables import drawing_tables
from whymake.report import blocks as b
from whymake.report import notebooks
from whymake.report.figures.drawing import draw
from whymake.report.figures.style import canvas
from whymake.spec.findings import Findings
from whymake.spec.folder import load

QUICK = {"checks": {"repetitions": 0, "self_test": False}, "learners": {"folds": 2, "repeats": 1}}
NAMES = {"treatment": "t", "outcome": "y"}
LONG = {
    "a": "household_net_income_in_the_year_before_the_programme_began_in_euros",
    "b": "Wohnort: Größe der Gemeinde, in der die Person zu Beginn gemeldet war",
    "t": "Was offered the extended onboarding programme",
    "y": "Renewed the annual subscription within ninety days of expiry",
}


def given(name):
    return YAML(typ="safe").load(ROOT / "examples" / name / "params.yaml") | {"data": {}}


def example(name, frame, **more):
    return run_of(frame, **given(name) | QUICK | more)


def long_names():
    frame = confounded(400, binary=True)[0]
    frame["c"] = np.where(frame["c"] > frame["c"].median(), *(f"{LONG['a']}_{n}" for n in "12"))
    return run_of(
        frame.rename(columns=LONG),
        question={"treatment": LONG["t"], "outcome": LONG["y"]},
        confounders=[LONG["a"], LONG["b"], "c"],
        estimators=["regression", "stratification"],
        heterogeneity={"by": ["c"]},
        **QUICK,
    )


def dose():
    frame = confounded(400)[0]
    frame["t"] += frame["a"] + np.random.default_rng(0).normal(size=len(frame))
    return run_of(frame, question=NAMES, confounders=["a", "b"], estimators=["aipw"], **QUICK)


def cross_sections():
    frame, settings, _ = states_in_waves(np.random.default_rng(0))
    return run_of(frame, **settings | QUICK)


def scenarios():
    model = given("call-centre")["model"] | {"resamples": 20}
    return run_of(call_centre.table().head(300), **given("call-centre") | {"model": model})


def changes():
    frame = chain(300).assign(period=lambda rows: np.where(rows.index < 150, "before", "after"))
    frame["y"] += frame["period"] == "after"
    return run_of(frame, graph=GRAPH, changes={"rise": CHANGE}, model={"resamples": 20})


STUDIES = {
    "long names": long_names,
    "dose": dose,
    "instrument": lambda: run_of(instrumented(500), question=NAMES, graph=INSTRUMENTED, **QUICK),
    "metrics by variants": lambda: example("checkout", checkout.table(8000)),
    "targeting": lambda: example("email", email.table(3000), estimators=["aipw"]),
    "survival": lambda: example("churn", churn.table(1500)),
    "staggered": lambda: example("store-rollout", store_rollout.table(60)),
    "synthetic": lambda: example("single-market", single_market.table(22)),
    "switching": lambda: example("promotions", promotions.table()),
    "cross-sections": cross_sections,
    "series": lambda: example("launch", launch.table().tail(240)),
    "cutoff": lambda: run_of(
        at_a_cutoff(1000, fuzzy=True),
        question=NAMES,
        design={"kind": "discontinuity", "running": "x", "cutoff": 0},
        **QUICK,
    ),
    "mediation": lambda: run_of(
        WORLDS["linear"].draw(np.random.default_rng(0), 300),
        question=NAMES | {"mediator": "m"},
        confounders=["a", "b"],
        estimators=["regression"],
        **QUICK,
    ),
    "scenarios": scenarios,
    "changes": changes,
}
TOLD_ELSEWHERE = dict.fromkeys(["targeting", "survival", "mediation"], ("checks", "methods")) | {
    "dose": ("checks",)
}
"""Chapters that are left out, since they are drawn as for another of these studies."""


@cache
def discount_report():
    """Of the repository's own results. Git keeps no draws, so their figures show normal ones."""
    run = load(ROOT / "results")
    if "draws" not in run.findings:
        effects = run.findings.where(parameter="effect")["posterior"]
        draws = effects.merge(pd.DataFrame(np.ndindex(4, 200), columns=["chain", "draw"]), "cross")
        draws["value"] = np.random.default_rng(0).normal(draws["mean"], draws["sd"])
        kept = draws.filter(
            regex="outcome|contrast|estimator|adjustment|parameter|chain|draw|value"
        )
        run = replace(run, findings=run.findings + Findings.of(draws=kept))
    return report_html(run)


@pytest.fixture(scope="module")
def page():
    with blank_page() as opened:
        yield opened


def shown(*blocks):
    opening = [b.Heading("The answer", 2), b.Callout("Do it.")]
    return section_html(made.run(made.answer()), lambda view: [*opening, *blocks], per="run")


@pytest.mark.parametrize("name", STUDIES)
def test_every_design_can_be_read_at_both_widths(page, name):
    run = STUDIES[name]()
    chapters = [it for it in notebooks(run.settings) if it not in TOLD_ELSEWHERE.get(name, ())]
    boxes = 1 if name == "long names" else 3  # Names of 60 letters push the others down.
    assert faults(page, report_html(run, *chapters), boxes) == []


def test_the_discount_report_can_be_read_at_both_widths(page):
    assert faults(page, discount_report()) == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_discount_report_prints_on_twelve_pages(page, paper):
    page.set_content(discount_report())
    assert 5 < len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) <= 12


def test_folded_parts_are_printed(page):
    page.set_content(shown(b.Details("Outer", [b.Details("Inner", [b.Text("Folded away")])])))
    folded = page.get_by_text("Folded away")
    assert not folded.evaluate("text => text.checkVisibility()")
    page.emulate_media(media="print")
    printed = folded.evaluate("text => text.checkVisibility()")
    page.emulate_media(media="null")
    assert printed


def test_wide_tables_and_graphs_fit(page):
    arms = {f"Arm {number}": ["12,345 (10,123 to 14,567)"] for number in range(12)}
    causes = ", ".join(f"customer_attribute_{number}" for number in range(5))
    chain = " -> ".join(f"Step {number} of the funnel" for number in range(6))
    graph = drawing_tables(read_graph(f"{chain}\n{causes} -> Step 0 of the funnel, {LONG['a']}"))
    table = b.Grid.of({"Variable": [LONG["a"] * 2], **arms, "Status": ["warn"]})
    narrow = b.Grid.of({LONG["a"]: [1.0], "Verdict": ["inconclusive"]})
    assert faults(page, shown(table, narrow, draw(graph["nodes"], graph["edges"]))) == []


def test_faults_are_found(page):
    def section(view):
        figure, axes = canvas()
        axes.text(0.5, 0.5, "One label")
        axes.text(0.55, 0.5, "Another")
        axes.text(0.9, 0.2, "A label that runs off the edge", in_layout=False)
        yield from [b.Bullets(["A line"] * 40), b.Callout("Late."), b.Heading("Unlisted")]
        yield from [b.Plot(figure, "crowded", ""), b.Grid(pd.DataFrame({"Word": ["Wide"]}))]

    spoilt = "<style>nav { display: none } td { min-width: 99em } img { zoom: .5 }</style></head>"
    html = section_html(made.run(made.answer()), section, per="run").replace("</head>", spoilt)
    found = " ".join(faults(page, html))
    expected = [
        "overlaps",
        "cut off",
        "below the first",
        "contents lack",
        "too wide",
        "text of",
    ]
    assert [words for words in expected if words not in found] == []


def test_a_warning_and_a_pass_differ_in_more_than_hue(page):
    page.set_content(shown(b.Grid.of({"Check": list("abc"), "Status": ["pass", "warn", "fail"]})))
    signs = page.eval_on_selector_all(
        ".badge", "all => all.map(badge => getComputedStyle(badge, '::before').content)"
    )
    assert len(set(signs) - {"none"}) == 3


@pytest.mark.parametrize(("screen", "framed"), [(PHONE, False), (PHONE, True), (DESK, True)])
def test_links_work_alone_and_inside_mlflow(page, tmp_path, screen, framed):
    lines = b.Bullets(["A line"] * 40)
    html = shown(*(block for name in "ABC" for block in (lines, b.Heading(name, 2), lines)))
    (file := tmp_path / "report.html").write_text("<!DOCTYPE html>" if framed else html, "utf-8")
    page.set_viewport_size(screen)
    page.goto(file.as_uri())
    if framed:
        measure(page, "frameAsMlflowDoes", html)
    frame = page.frames[-1]
    for name in "CAB":
        frame.get_by_role("link", name=name, exact=True).click()
        heading = frame.get_by_role("heading", name=name, exact=True).element_handle()
        near = "it => Math.abs(it.getBoundingClientRect().top) < 50"
        frame.wait_for_function(near, arg=heading, timeout=10_000)
        frame.wait_for_function("() => !document.getAnimations().length")
    page.goto("about:blank")
