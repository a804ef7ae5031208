import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks._rough.absorbed import sellers_who_never_take_part
from tests.checks.support import CHECKS, copied, only, task_of
from tests.simulate import X, confounded
from whymake.checks.overlap.check import overlap
from whymake.checks.overlap.rules import Search, covered
from whymake.spec.errors import NotApplicable


def holed(region, arm=0, n=2000):
    frame, _ = confounded(n)
    rng = np.random.default_rng(1)
    frame["kind"] = rng.choice(list("pqrstuvw"), n)
    frame[["d", "e"]] = rng.integers(0, 2, (n, 2))
    inside = frame.eval(region)
    frame.loc[inside, "t"] = arm
    return frame, inside


def judged(frame, estimand="ate", **options):
    return only(
        overlap(task_of(frame, frame.columns.drop(["t", "y"]), estimand, **options), CHECKS)
    )


@pytest.mark.parametrize(
    ("region", "words"),
    [
        ("a > 1.2", ["`a > 1.2"]),
        ("-0.2 < b <= 0.2", ["`b > −0.2", "`b ≤ 0.2"]),
        ("0.3 < b <= 0.6", ["`b > 0.3", "`b ≤ 0.6"]),
        ("a > 0.5 and c == 1", ["`a > 0.", "`c = 1`"]),
        ("kind == 'r'", ["`kind = r`"]),
        ("c == 1 and d == 1 and e == 0", ["`c = 1`", "`d = 1`", "`e = 0`"]),
    ],
)
def test_a_hole_fails_and_is_named(region, words):
    frame, inside = holed(region)
    check = judged(frame, shared=False)
    assert check.status == "fail"
    assert check.value == pytest.approx(inside.mean(), abs=0.01)
    assert all(word[:-1] in check.message for word in words), check.message
    assert "`estimand: att`" in check.message


def test_a_diagonal_hole_is_found_whole():
    frame, inside = holed("a + b > 1.5", n=4000)
    check = judged(frame)
    assert check.status == "fail"
    assert check.value > 0.7 * inside.mean()


@pytest.mark.parametrize(
    ("arm", "failing"), [(0, {"ate", "atc"}), (1, {"ate", "att"})], ids=["untreated", "treated"]
)
def test_a_hole_is_judged_for_the_estimand(arm, failing):
    frame, _ = holed("a > 1.2", arm)
    estimands = ("ate", "att", "atc", "ato")
    assert {e for e in estimands if judged(frame, e, shared=False).status == "fail"} == failing


def test_a_small_hole_only_warns_and_two_of_them_add_up():
    assert judged(holed("a > 1.85", n=4000)[0]).status == "warn"
    check = judged(holed("a > 1.85 or b < -1.58", n=4000)[0])
    assert check.status == "fail"
    assert "1 more such region" in check.message


def test_sampling_weights_give_the_share():
    frame, inside = holed("a > 1.2")
    check = judged(frame, weights=np.where(inside, 0.1, 1.0), shared=False)
    assert check.status == "warn"
    assert check.value == pytest.approx(0.013, abs=0.003)


def test_a_stray_row_does_not_hide_a_hole():
    frame, inside = holed("a > 1")
    frame.loc[frame.index[inside][:2], "t"] = 1
    check = judged(frame, shared=False)
    assert check.status == "fail"
    assert "Almost no row" in check.message


@pytest.mark.parametrize("seed", range(6))
def test_chance_corners_are_not_holes(seed):
    frame, _ = confounded(300, seed, curved=True)
    assert judged(frame).status != "fail"


def test_copies_of_a_row_are_no_more_evidence_than_the_row():
    frame, cluster = copied(confounded(120)[0])
    assert judged(frame, shared=False).status == "fail"
    assert judged(frame, cluster=cluster).status != "fail"


def test_poor_overlap_warns_with_its_figures():
    message = judged(confounded(1500, strength=2.6)[0]).message
    for words in ("treated and", "largest weight", "effective sample size", "changes whom"):
        assert words in message


def test_separated_arms_fail_even_the_overlap_population():
    frame, _ = confounded(400)
    check = judged(frame.assign(t=frame["a"] > 0), "ato", shared=False)
    assert check.status == "fail"
    assert "`a " in check.message


def test_too_few_rows_are_not_a_pass():
    frame, _ = confounded(1000)
    with pytest.raises(NotApplicable, match="3 treated and 997 control"):
        overlap(task_of(frame.assign(t=frame.index < 3), X, shared=False), CHECKS)


def test_a_large_table_is_searched_in_part_and_counted_whole():
    frame, inside = holed("b > 1.2", n=60_000)
    assert judged(frame, shared=False).value == pytest.approx(inside.mean(), abs=0.001)


@given(st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=30, unique=True), st.data())
def test_a_rule_selects_exactly_the_rows_that_gain(values, data):
    x = pd.DataFrame({"x": values})
    wanted = x["x"].to_numpy() <= data.draw(st.sampled_from(sorted(values)[:-1]))
    rule = Search(x).best(np.where(wanted, 1.0, -50.0), np.zeros(len(x)))
    assert (covered(rule, x) == wanted).all()


def test_a_pool_of_mostly_ineligible_controls_leaves_the_att_standing():
    frame, _ = confounded(8000, strength=0)
    frame["eligible"] = frame.index < 300
    frame["t"] *= frame["eligible"]
    assert judged(frame, "att", shared=False).status == "pass"
    assert judged(frame, "ate", shared=False).status == "fail"


def test_small_levels_with_no_chance_of_an_arm_are_a_hole():
    frame, _, truth = sellers_who_never_take_part(np.random.default_rng(0))
    check = judged(frame, shared=True)
    assert check.status == "fail" and "`seller`" in check.message
    assert check.value == pytest.approx(truth - 1, abs=0.06)
    assert judged(frame, "att").status != "fail"
