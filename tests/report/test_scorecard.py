"""The scorecard on each screen, and the summaries of many comparisons."""

import re
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

import whymake
from tests.report import made
from tests.report.support import report_html, section_html, text_of
from tests.support import ROOT
from whymake.commands.diff import show
from whymake.commands.diff.comparison import compare
from whymake.commands.interactive import CheckedStudy
from whymake.data.examples import checkout
from whymake.pipeline import metrics
from whymake.pipeline.ending import Ending
from whymake.pipeline.tracking import records
from whymake.report import record
from whymake.report.answer import section
from whymake.report.blocks import Text
from whymake.report.notebook import PUBLISH, Report
from whymake.spec.findings import Findings
from whymake.spec.folder import load, save

OUTCOMES = {"slow": {"role": "guardrail", "better": "lower"}, "seen": {"role": "secondary"}}
EFFECTS = {"seen": [0, 9, None], "slow": [-9, 9, 0], "sales": [9, 9, 3.2]}
THRESHOLD = {"sales": 1, "slow": 5}
MANIFEST = {"data": {"sha256": ""}, "code": {}, "versions": {}, "steps": {}}


@pytest.fixture(scope="module")
def run():
    checks = [("", "overlap", "pass", "Fine.")]
    return replace(made.experiment(EFFECTS, OUTCOMES, THRESHOLD, checks), manifest=MANIFEST)


def cells(html):
    found = re.findall(r'<td class="([a-z ]+)">(?:<b>[^<]*</b> )?<strong>([^<]*)<', html)
    return [f"{word} ({tone})" for tone, word in found]


def test_the_scorecard_opens_the_report_and_agrees_with_the_decisions(run):
    html = section_html(run, section, per="run")
    assert cells(html) == [
        *("✓ Better (good filled)", "✓ Better (good filled)", "Inconclusive (plain filled)"),
        *("Cleared (firm filled)", "✗ Breached (bad filled)", "Cleared (firm filled)"),
        *("Inconclusive (plain)", "✓ Better (good)", "Unreliable (bad)"),
    ]
    text = text_of(html)
    assert "If higher is better for sales: ship A. Stop B. Hold C." in text
    assert "A Ship B Stop C Hold sales" in text
    # On its own, C's interval is clear of the threshold. That is not the one shown.
    assert run.answers[-1].verdict == "above" and "+3.20 Inconclusive 0.81 to 5.59" in text
    assert "sales C ±3.2 7,300 (10×)" in text
    assert "77" not in text


def test_the_console_and_the_prompt_open_with_it(run, capsys, tmp_path):
    Ending.of(run).save(tmp_path)
    Ending.load(tmp_path).show([], tmp_path)
    for text in (capsys.readouterr().out, repr(CheckedStudy(**vars(run)))):
        assert re.search(r"A: SHIP +B: STOP +C: HOLD\n +sales", text)
        assert "Stop `B`.\nIt breaches the guardrail on `slow`." in text


def test_decisions_are_stored_tracked_and_compared(run, tmp_path, capsys):
    save(run, tmp_path)
    stored = load(tmp_path)
    words = {"A vs old": "ship", "B vs old": "stop", "C vs old": "hold"}
    assert {each["contrast"]: each["decision"] for each in stored.summary["decisions"]} == words
    flat = {f"{contrast}.decision": word for contrast, word in words.items()}
    assert flat.items() <= metrics.headline(stored).items()
    assert flat.items() <= records.parent(stored, "run", {}).tags.items()
    lenient = made.experiment(EFFECTS, OUTCOMES, THRESHOLD | {"slow": 20})
    show(compare(run, replace(lenient, manifest=MANIFEST)), ("before", "after"))
    assert re.search(r"B vs old +stop +ship", capsys.readouterr().out)


def test_names_stay_text_and_many_variants_are_split_to_fit_a_phone():
    run = made.experiment({"<b>": [0] * 7}, {}, 0)
    html = section_html(run, section, per="run")
    assert html.count('<table class="scorecard">') == 2 and len(cells(html)) == 7
    assert 'colspan="4">&lt;b&gt;' in html


def test_among_many_comparisons_only_concerns_are_spelt_out(run):
    checks = run.checks.copy()
    checks.loc[4, ["status", "message"]] = "warn", "Thin."
    run = replace(run, findings=Findings({**run.findings.tables, "checks": checks}))

    def shown(study):
        outputs = []
        token = PUBLISH.set(outputs.append)
        Report(study).detail(lambda view: [Text("Told.")], "overlap", summary=record.summary)
        PUBLISH.reset(token)
        return text_of("<body>" + "".join(each["data"]["text/html"] for each in outputs))

    text = shown(run)
    assert "Overlap (gate) Warning 1 gave a warning and 8 passed" in text
    assert "Overlap: Thin. (For slow: B vs old.)" in text
    assert text.endswith("slow: B vs old Told.") and text.count("Told.") == 1
    full = made.experiment(EFFECTS, OUTCOMES, THRESHOLD, report={"full": True})
    assert shown(full).count("Told.") == 9


def test_the_example_ships_the_harmless_winner_in_a_short_report():
    given = YAML(typ="safe").load(ROOT / "examples/checkout/params.yaml")
    study = whymake.run(checkout.table(), **given | {"data": None})
    assert dict(study.decisions[["contrast", "decision"]].to_numpy()) == {
        "one_page vs old": "ship",
        "upsell vs old": "stop",
        "new_font vs old": "hold",
    }
    html = report_html(study)
    assert len(cells(html)) == len(study.answers) == 18
    assert len(text_of(html).split()) < 8000 and html.count("<img") < 10
