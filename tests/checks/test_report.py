import numpy as np
import pytest

from tests.report.support import report_html, run_of, section_html, text_of
from tests.simulate import confounded
from whymake.report import assumptions
from whymake.report.checks import comparable, explanation, hidden, prediction, stability

SECTIONS = (
    *(assumptions.section, explanation.gap, explanation.counterfactuals),
    *(comparable.overlap, comparable.balance, comparable.weights),
    *(hidden.graph, hidden.negative_controls, hidden.sensitivity),
    *(stability.refuters, stability.specifications, stability.calibration),
    *(prediction.fit, prediction.importance),
)


def made(frame, estimators=("regression", "aipw"), **settings):
    usual = {
        "question": {"treatment": "t", "outcome": "y"},
        "estimators": list(estimators),
        "learners": {"repeats": 1},
        "checks": {"repetitions": 3, "calibration": {"repetitions": 2}},
    }
    return run_of(frame, **usual | settings)


def test_a_hidden_confounder_passes_every_check_and_nothing_is_called_proven():
    frame, _ = confounded(500)
    frame = frame.assign(y=frame["y"] - 2.3 * frame["t"] + 2 * frame["c"] - 3 * frame["b"])
    odd = "$x$ <script>"
    run = made(frame.rename(columns={"b": odd}), confounders=[odd, "c"], report={"full": True})
    assert run.answers[0].failed == []
    html = report_html(run, "checks")
    text = text_of(html)
    assert "<script>" not in html
    assert f"The treated have lower {odd}" in text
    assert "None can prove that it is right" in text
    assert "proven" not in text
    for words in ("another's outcome", "Untestable", "p(1 − p)", "Predictive, not causal"):
        assert words in text
    for words in ("Off by Passes if", "permutation p-value", "Coverage Power"):
        assert words in text


def test_a_sign_reversal_is_pointed_out():
    frame, _ = confounded(800)
    reversed_ = frame.assign(y=frame["y"] - 1.5 * frame["t"] - 4 * frame["a"])
    for table, told in ((frame, False), (reversed_, True)):
        run = made(table, ["regression"], confounders=["a", "b", "c"], checks={"repetitions": 0})
        assert ("Simpson" in text_of(section_html(run, explanation.gap))) == told


def shapes():
    frame, _ = confounded(300)
    rng, listed = np.random.default_rng(1), {"confounders": ["a", "b", "c"]}
    grouped = frame.assign(g=frame.index // 5, w=rng.uniform(1, 3, 300), c=frame["c"].map(str))
    return {
        "yes/no": (confounded(300, binary=True)[0], {"graph": "t <- a -> y\nb -> t -> y <- c"}),
        "dose": (frame.assign(t=frame["a"] + rng.normal(size=300)), listed),
        "experiment": (frame, {"confounders": []}),
        "weighted clusters": (grouped, listed | {"data": {"cluster": "g", "weights": "w"}}),
        "six rows": (frame.head(6).assign(t=[0, 1] * 3), {"confounders": ["a"]}),
        "three treated": (frame.assign(t=1 * (frame.index < 3)), listed),
        "no noise": (frame.assign(y=2 * frame["t"] + frame["a"]), listed),
    }


@pytest.mark.parametrize("shape", shapes())
def test_every_check_and_section_copes_with(shape):
    frame, settings = shapes()[shape]
    run = made(frame, **settings, report={"full": True})
    words = text_of(section_html(run, *SECTIONS)) + " ".join(run.findings["checks"]["message"])
    assert "The answer assumes" in words
    assert not {"nan", "nan%", "inf", "None"} & set(words.replace("None lies", "").split())
