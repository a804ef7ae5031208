"""`question.level` moves every interval and sentence, and no gate."""

import pytest
from scipy.stats import norm

import whymake
from tests.simulate import at_a_cutoff, confounded
from whymake.report.headline import headline, ruling
from whymake.spec.level import at_level, confidence_level
from whymake.spec.settings.question import Question
from whymake.stats.threads import spread


@pytest.mark.parametrize("typed", [0.9, 90, "90%", "90 %", "0,9"])
def test_a_level_is_read_as_people_type_it(typed):
    assert Question(outcome="y", level=typed).level == 0.9


@pytest.mark.parametrize("typed", [0.05, 1, 100, "high", True, None, "0.9%", float("nan")])
def test_what_is_no_level_is_refused(typed):
    with pytest.raises(ValueError, match="a confidence level from 50%"):
        Question(outcome="y", level=typed)


def test_threads_keep_the_level():
    with at_level(0.8):
        assert spread(lambda _: confidence_level(), range(2), 2) == [0.8, 0.8]


def test_intervals_follow_the_level_and_gates_do_not():
    frame = at_a_cutoff()
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    usual, narrow = (
        whymake.run(frame, question={"outcome": "y", "level": level}, design=design)
        for level in (95, 80)
    )
    a, b = usual.answers[0], narrow.answers[0]
    ratio = (b.ci_high - b.ci_low) / (a.ci_high - a.ci_low)
    assert ratio == pytest.approx(norm.ppf(0.9) / norm.ppf(0.975), rel=0.03)
    assert "80% interval" in headline(b, narrow.settings) and "80% interval" in ruling(b)[1]
    limits = [run.findings["checks"].set_index("check")["limit"] for run in (usual, narrow)]
    assert limits[1].to_dict() == pytest.approx(limits[0].to_dict(), nan_ok=True)


def test_one_estimate_says_its_level():
    frame, _ = confounded(400)
    given = {"treatment": "t", "outcome": "y", "confounders": [], "estimator": "naive"}
    result = whymake.estimate(frame, **given, question={"level": 0.995})
    assert "99.5% interval" in repr(result)
    assert result.ci_high - result.estimate == pytest.approx(2.82 * result.se, rel=0.01)
