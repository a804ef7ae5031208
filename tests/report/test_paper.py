"""methods.md and the flow of rows, from whole studies."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import whymake
from whymake.report import paper
from whymake.report.paper import flow
from whymake.report.paper.markdown import code, finished, plain
from whymake.spec.bibliography import REFERENCES

ODD = "a`b <img src=x> [@lin2013] *z* [l](http://e.example)\n# h"
QUICK = {"checks": {"self_test": False, "repetitions": 0}, "learners": {"folds": 3, "repeats": 1}}
pytestmark = pytest.mark.filterwarnings("ignore::whymake.spec.errors.UnreliableWarning")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    t = np.where(rng.logistic(size=400) < 1.5 * x, "=new<&>", "old")
    y = np.where(np.arange(400) % 20, x + (t != "old") + rng.normal(size=400), np.nan)
    return pd.DataFrame({"x": x, "t": t, "y": y, "age": np.arange(400)})


@pytest.fixture(scope="module")
def study(frame):
    question = {"treatment": "t", "outcome": "y", "control": "old"}
    data = {"where": "age >= 30", "missing": "drop", "trim": 0.15}
    given = {"question": question, "data": data, "confounders": ["x"], "estimators": ["aipw"]}
    return whymake.run(frame, seed=3, **given, **QUICK)


def written(run, folder):
    paper.write(run, folder)
    return (folder / "methods.md").read_text("utf-8")


def test_the_flow_adds_up_by_arm(study, frame, tmp_path):
    written(study, tmp_path)
    table = pd.read_csv(tmp_path / "flow.csv", keep_default_na=False)
    assert set(table["arm"]) == {"", "old", "'=new<&>"}
    whole = table[table["arm"] == ""].set_index("reason")
    assert whole.loc["left out by the filter", "removed"] == 30
    assert whole.loc["no value for y", "removed"] == frame["y"][30:].isna().sum()
    assert whole.loc["propensity outside 0.15 to 0.85", "removed"] > 0
    assert 400 - whole["removed"].sum() == whole["remaining"].iloc[-1] == study.estimates["n"][0]
    by_arm = table[table["arm"] != ""].groupby("reason", sort=False)[["removed", "remaining"]]
    assert by_arm.sum().equals(whole[["removed", "remaining"]])
    sizes = study.findings["table1"].iloc[0][["control_n", "treated_n"]]
    assert sorted(table["remaining"][-2:]) == sorted(sizes)
    drawn = " ".join(ElementTree.parse(tmp_path / "figures/flow.svg").getroot().itertext())
    assert "t = =new<&>" in drawn and all(f"=\xa0{size})" in drawn for size in sizes)


def test_a_panel_gains_its_absent_zeros():
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([range(20), range(6)], names=["u", "v"]).to_frame(index=False)
    rows = rows.assign(t=1 * ((rows["u"] < 8) & (rows["v"] > 3)), y=rng.poisson(2, 120))
    rows = rows[(rows["y"] > 0) | ~rows["v"].isin([1, 2])]
    design = {"kind": "panel", "unit": "u", "time": "v", "absent": "zero"}
    question = {"treatment": "t", "outcome": "y"}
    run = whymake.run(rows, question=question, design=design, estimators=["did"], **QUICK)
    (found,) = flow.flows(run).values()
    assert (sum(found.start), found.left) == (len(rows), 120) and len(rows) < 120


def test_methods_say_what_was_run_and_cite_only_that(study, tmp_path):
    text, references = written(study, tmp_path).split("## References")
    for said in (
        "3 folds, in one random split",
        "seed 3",
        "complete-case",
        f"numpy {np.__version__}",
    ):
        assert said in text
    assert "Self-test, a gate, was not evaluated" in text
    for weight in study.findings["models"].query("0 < weight < 1")["weight"]:
        assert f"(weight {weight:.2f})" in text
    named = {str(work) for work in REFERENCES.values() if work.short in text}
    assert named == set(re.findall(r"^- (.*)", references, re.MULTILINE))
    assert "Double/debiased" in references and "Synthetic" not in references


def test_an_unreliable_study_claims_nothing(study, tmp_path):
    assert "would have to explain" in written(study, tmp_path)
    answer = replace(study.answers[0], verdict="unreliable", failed=["overlap"])
    text = written(replace(study, answers=[answer]), tmp_path)
    assert text.index("This analysis is unreliable") < text.index("## ")
    assert "would have to explain" not in text and "estimate runs from" not in text


def test_users_text_stays_text():
    text = finished([f"Of {code(ODD)}.", "So " + plain(f"`{ODD}` and {ODD}")])
    html = MarkdownIt().render(text)
    assert set(re.findall(r"<(\w+)", html)) == {"p", "code"}
    assert html.count("[@lin2013]") == 3 and "References" not in text
