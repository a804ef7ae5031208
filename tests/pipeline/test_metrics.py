import json
from dataclasses import replace

import pandas as pd
import pytest

from tests.pipeline.runs import ODD, make_run, odd_run
from whymake.pipeline import metrics
from whymake.spec.findings import Findings


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    return folder, make_run(folder)


def test_one_answer_has_plain_names(results):
    folder, run = results
    flat, (answer,) = json.loads((folder / "metrics.json").read_text()), run.answers
    assert list(flat)[:4] == ["estimate", "ci_low", "ci_high", "verdict"]
    assert list(flat.values())[:4] == [answer.estimate, answer.ci_low, answer.ci_high, "above"]
    assert (flat["n"], flat["gates_failed"]) == (200, 0)
    assert flat["overlap"] == run.checks.set_index("check")["value"]["overlap"]


def test_several_answers_are_named_as_typed(tmp_path):
    run = odd_run(tmp_path)
    flat = json.loads((tmp_path / "metrics.json").read_text())
    assert len(run.answers) == 2 * len(ODD)
    for answer in run.answers:
        assert flat[f"{answer.outcome}.{answer.contrast}.estimate"] == answer.estimate
    assert all(isinstance(value, str | int | float) for value in flat.values())


def test_an_answer_with_no_number_keeps_its_verdict(results):
    _, run = results
    none = replace(run.answers[0], estimate=None, ci_low=None, ci_high=None, verdict="unreliable")
    flat = metrics.headline(replace(run, answers=[none]))
    assert flat["verdict"] == "unreliable"
    assert "estimate" not in flat


def test_scenarios_alone(results, tmp_path):
    rows = [
        ("cut", kind, "y", change) for kind, change in (("counterfactual", 1), ("intervention", 2))
    ]
    scenarios = pd.DataFrame(rows, columns=["scenario", "kind", "variable", "change"])
    findings = Findings.of(scenarios=scenarios.assign(ci_low=0.5, ci_high=float("nan")))
    metrics.write(replace(results[1], answers=[], findings=findings), tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == {
        "scenarios.cut.counterfactual.y.change": 1,
        "scenarios.cut.counterfactual.y.ci_low": 0.5,
        "scenarios.cut.intervention.y.change": 2,
        "scenarios.cut.intervention.y.ci_low": 0.5,
    }
    assert [p["estimate"] for p in json.loads((tmp_path / "forest.json").read_text())] == [1, 2]


def test_the_copy_is_written_only_when_it_differs(results, tmp_path):
    copy = tmp_path / "metrics.json"
    copy.write_text("{}")
    metrics.mirror(results[0], tmp_path)
    assert copy.read_bytes() == (results[0] / "metrics.json").read_bytes()
    written = copy.stat()
    metrics.mirror(results[0], tmp_path)
    assert (copy.stat().st_ino, copy.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)
    assert list(tmp_path.iterdir()) == [copy]
