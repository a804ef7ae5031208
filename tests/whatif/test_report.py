from dataclasses import replace

from pytest import approx

from benchmarks.scenarios import EXAMPLE
from tests.report.support import report_html, run_of, section_html, text_of
from tests.support import row
from tests.whatif.support import GRAPH, chain, change, levels
from whymake.data.examples.call_centre import table
from whymake.pipeline.ending import Ending
from whymake.pipeline.tracking import naming, records
from whymake.report import answer
from whymake.report.scenarios import changes, model
from whymake.spec.folder import load, save
from whymake.spec.load import read_settings

MANIFEST = {"code": {}, "versions": {}, "data": {"sha256": ""}}


def test_the_call_centre():
    frame = table()
    run = run_of(frame, **read_settings(EXAMPLE).model_dump(exclude_defaults=True))
    truth = -0.253 * 0.2 * frame["Call waiting time"].mean()
    assert change(run.findings, "Churn")["change"] == approx(truth, rel=0.03)
    paths = run.findings["scenario_paths"]["per_unit"]
    assert list(paths) == approx([0.10, 0.15, 0.045, -0.042], rel=0.05)
    assert row(run.findings["mechanisms"], variable="Churn")["mechanism"] == "deterministic"
    arrow = row(run.findings["model_edges"], source="Call waiting time", target="Churn")
    assert arrow["slope"] == approx(0.1)
    standardised = 0.1 * frame["Call waiting time"].std() / frame["Churn"].std()
    assert arrow["strength"] == approx(standardised, rel=0.03)
    text = text_of(report_html(run))
    assert "0.100 per unit changed. It holds those variables fixed" in text
    (action, detail), (reason, _) = Ending.of(run).findings
    assert action == "`shorter_wait`: It pays to lower `Call waiting time` by 20%."
    assert "Over the 10,000 team-days, the net benefit is" in detail
    assert "Main risk. The margin is thin" in detail
    assert reason == "`rise_in_churn`: `Churn` rose, mainly because of `Demand`."
    assert all(each.partition(": ")[2].replace("`", "") in text for each in (action, reason))
    truths = {"Demand": 7.95, "Call waiting time": 3.06}
    for each in run.changes.itertuples():
        assert each.ci_low <= truths.get(each.variable, 0) <= each.ci_high
    assert frame.select_dtypes("number").min().min() > 0


def test_a_veto_comes_first_and_is_stored(tmp_path):
    scenarios = {"near": {"x": {"add": 0.2}}, "far": {"x": {"add": 9}, "cost": 1}}
    model = {"resamples": 20, "values": {"y": 1}}
    run = run_of(chain(400), graph=GRAPH, scenarios=scenarios, model=model)
    (headline, detail), (other, _) = Ending.of(run).findings
    assert headline == "`far`: Unreliable."
    assert detail.startswith("This study gives no reliable answer on `y`")
    assert "(scenario within the data)" in detail
    assert "net benefit" not in detail
    assert other == "`near`: It pays to raise `x` by 0.2."
    text = text_of(section_html(run, changes.summary, per="run"))
    assert text.index("Unreliable.") < text.index("no reliable answer") < text.index("Had x")

    save(replace(run, manifest=MANIFEST), tmp_path)
    stored = load(tmp_path)
    assert list(stored.scenarios["failed"].unique()) == ["", "scenario_range"]
    record = records.parent(stored, "", {})
    assert naming.name(stored, None) == "unreliable · first run: near, far"
    assert "scenarios.near.counterfactual.y.total" in record.metrics
    assert "scenarios.far.counterfactual.y.total" not in record.metrics
    assert record.tags["verdict"] == "unreliable"
    assert record.tags["scenarios.far.failed"] == "scenario_range"
    assert record.tags["scenarios.near.counterfactual.y.verdict"] == "above"

    stored.scenarios.drop(columns=["verdict", "failed"]).to_csv(
        tmp_path / "scenarios.csv", index=False
    )
    without = load(tmp_path)
    assert records.parent(without, "", {}).metrics.items() >= record.metrics.items()
    assert "Counterfactual change" in text_of(section_html(without, changes.section, per="run"))


def test_levels_and_odd_names():
    run = run_of(
        levels(600).rename(columns={"x": "<script>", "y": "$y$"}),
        graph='"<script>" -> m, plan -> $y$',
        scenarios={
            "more": {"<script>": {"add": 2, "sweep": [0, 1]}},
            "gold": {"plan": {"set": "gold"}, "where": "`<script>` > 0"},
        },
        model={"resamples": 20, "outcomes": ["m", "$y$"]},
    )
    html = section_html(run, changes.summary, changes.section, model.section, per="run")
    assert "<script>" not in html
    text = text_of(html)
    assert "Had <script> been 2 higher, the rate of m would have been" in text
    assert "Main risk. The scenario leaves the range of the data" in text
    assert "m Yes/no Classifier" in text
    assert "nan" not in text.lower().split()


def test_scenarios_leave_a_question_as_it_is():
    frame = chain(400).assign(t=lambda f: (f["x"] > 5).astype(int))
    given = {"graph": "z -> t, y; t -> y", "estimators": ["regression"]}
    given["question"] = {"treatment": "t", "outcome": "y"}
    alone = run_of(frame, **given)
    both = run_of(frame, scenarios={"s": {"z": {"add": 9}}}, model={"resamples": 20}, **given)
    assert row(both.checks, check="scenario_range")["status"] == "fail"
    assert both.answers == alone.answers
    first, second = (text_of(section_html(r, answer.section, per="run")) for r in (alone, both))
    assert first == second
