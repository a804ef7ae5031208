from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.panel import COMMON, ONE, STAGGERED, World
from tests.panels import fit, panel_of, prepared, run
from tests.support import row
from whymake.data.panel.periods import order_periods
from whymake.spec.errors import StudyError

SMALL = World(6, {3: 8}, 8)


@pytest.fixture
def frame():
    return SMALL.draw(0)[0]


def lost(frame, reason, **more):
    attrition = prepared(frame, **more).findings["attrition"]
    return attrition["removed"][attrition["reason"] == reason].sum()


@pytest.mark.parametrize(
    "labels",
    [
        [2, 9, 10.5],
        ["2", "9", "10"],
        [False, True],
        ["Mar-19", "Nov-21"],
        list(pd.date_range("2023-12-25", periods=3, freq="7D")),
        ["2023-12", "2024-01", "2024-10"],
        ["week 2", "week 9", "week 10"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["2023-W52", "2024-W2", "2024-W10"],
        ["2019/20", "2020/21", "2021/22"],
        ["Dec 2023", "Jan 2024", "Apr 2024"],
        ["Dec-23", "Jan-24", "Apr-24"],
        ["25/12/2023", "01/01/2024", "08/01/2024"],
        ["12/25/2023", "1/1/2024", "1/8/2024"],
        ["01.11.2023", "01.12.2023", "01.01.2024"],
        ["Before", "After"],
    ],
)
def test_periods_are_put_in_order_of_time(labels):
    codes, names = order_periods(pd.Series(labels[::-1] * 2, name="t"))
    assert list(codes) == list(range(len(labels)))[::-1] * 2
    assert len(names) == len(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["01/02/2024", "02/01/2024"],
        ["spring", "autumn"],
        ["Nov", "Dec", "Jan"],
        ["Q4 19", "Q1 20"],
        ["22-Jan", "29-Jan", "05-Feb"],
        ["Mar 31", "Apr 30", "May 31"],
        list(pd.date_range("2023-02-01", "2023-03-20").strftime("%b %d")),
    ],
)
def test_an_unclear_order_is_refused_until_it_is_listed(labels):
    column = pd.Series(labels, name="t")
    with pytest.raises(StudyError, match=r"design\.periods"):
        order_periods(column)
    assert list(order_periods(column, labels[::-1])[0]) == list(range(len(labels)))[::-1]
    with pytest.raises(StudyError, match="leaves out"):
        order_periods(column, labels[1:])


def test_listed_periods_match_numbers_however_they_are_typed():
    assert list(order_periods(pd.Series([2, 2.5, 1]), ["2.50", "01", "2"])[0]) == [2, 0, 1]


def test_names_codings_and_row_order_change_no_number():
    frame = replace(ONE, cohorts={22: 2}).draw(0)[0]
    odd = pd.DataFrame(
        {
            "class": frame["unit"].map("store {:02}".format),
            "a:b": frame["time"].map("week {}".format),
            "C": frame["d"].map({0: "off", 1: "on"}),
            "Net income (€)": frame["y"],
        }
    ).sample(frac=1, random_state=0)
    question = {"treatment": "C", "treated": "on", "outcome": "Net income (€)"}
    renamed = run(odd, question=question, design={"unit": "class", "time": "a:b"})
    numbers = ["estimate", "se", "ci_low", "ci_high"]
    expected = run(frame).findings["estimates"][numbers]
    pd.testing.assert_frame_equal(renamed.findings["estimates"][numbers], expected)


def test_exact_repeats_count_once_and_clashes_stop(frame):
    repeated = pd.concat([frame, frame[:5]])
    assert lost(repeated, "exact repeat of another row") == 5
    assert fit(repeated, "did")["se"] == fit(frame, "did")["se"]
    with pytest.raises(StudyError, match=r"2 pairs .* such as `0` in `0`"):
        prepared(pd.concat([frame, frame[:2].assign(y=99.0)]))


def test_always_treated_units_are_left_out_and_counted(frame):
    always = frame.assign(d=frame["d"].mask(frame["unit"] < 2, 1))
    assert lost(always, "unit already treated when first seen") == 12
    assert fit(always, "did")["estimate"] == fit(frame[frame["unit"] >= 2], "did")["estimate"]


def test_rows_after_a_switch_off_are_left_out_and_counted(frame):
    off = (frame["unit"] < 3) & (frame["time"] >= 4)
    switching = frame.assign(d=frame["d"].mask(off, 0))
    assert lost(switching, "after the treatment switched off") == 6
    first_spell = frame[(frame["unit"] >= 3) | (frame["time"] < 4)]
    expected = fit(first_spell, "staggered_did")["estimate"]
    assert fit(switching, "staggered_did")["estimate"] == expected


def test_a_campaign_that_ends_is_measured_while_it_ran():
    frame = ONE.draw(0)[0]
    ended = frame.assign(d=frame["d"].mask(frame["time"] >= 26, 0))
    assert run(ended).answers[0] == run(frame[frame["time"] < 26]).answers[0]


def test_a_missing_row_does_not_stagger_a_common_date(frame):
    hole = (frame["unit"] == 0) & (frame["time"] == 3)
    assert list(panel_of(frame[~hole]).starts) == [3]
    # Blank outcomes leave the treatment column to tell the date, even in every treated unit.
    blank = frame.assign(y=frame["y"].mask((frame["unit"] < 8) & (frame["time"] == 3)))
    assert list(panel_of(blank, data={"missing": "drop"}).starts) == [3]


def test_empty_cells_stop_the_run_or_are_counted_by_arm(frame):
    frame["y"] = frame["y"].mask((frame["time"] == 4) & frame["unit"].isin([0, 14, 15]))
    with pytest.raises(StudyError, match=r"set `data.missing` to `drop`\.$"):
        prepared(frame)
    found = prepared(pd.concat([frame, frame[:1]]), {"missing": "drop"}, design={"anticipation": 1})
    attrition = found.findings["attrition"]
    assert row(attrition, reason="no value for y", arm="0")["removed"] == 2
    assert row(attrition, reason="no value for y", arm="1")["removed"] == 1
    assert row(attrition, reason="in the periods of anticipation", arm="0")["removed"] == 8
    left = attrition.groupby("arm")["remaining"].last()
    assert left.sum() == len(found.comparisons[0].samples["panel"][0])


def test_anticipation_moves_the_base_period_back():
    frame, truth = replace(COMMON, dip=3).draw(0)
    assert run(frame, estimators=["staggered_did"]).answers[0].verdict == "unreliable"
    result = fit(frame, "staggered_did", design={"anticipation": 1})
    assert abs(result["estimate"] - truth) < 3 * result["se"]


def test_adoption_by_all_on_one_date_is_refused():
    with pytest.raises(StudyError, match="cannot be told apart from time"):
        prepared(replace(SMALL, untreated=0).draw(0)[0])


def test_a_group_marker_is_not_a_treatment(frame):
    with pytest.raises(StudyError, match="1 only in the periods when the unit is treated"):
        prepared(frame.assign(d=(frame["unit"] < 8).astype(int)))


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"data": {"where": "y > 0"}}, "`data.where` uses `y`"),
        ({"covariates": ["d"]}, "`covariates` uses `d`"),
        ({"data": {"cluster": "time"}}, "must lie in one `time`"),
        ({"data": {"missing": "impute"}}, "drop"),
        ({"design": {"time": "d"}}, "needs its own column"),
        ({"question": {"treatment": "d", "outcome": "y", "estimand": "ate"}}, "only `att`"),
    ],
)
def test_settings_that_cannot_work_are_refused(frame, more, words):
    with pytest.raises(StudyError, match=words):
        prepared(frame, **more)


def test_timestamps_that_no_units_share_are_refused():
    frame = World(2, {1: 1000}, 1000).draw(0)[0]
    with pytest.raises(StudyError, match="Round `time`"):
        prepared(frame.assign(time=frame["time"] + np.arange(len(frame)) / 1e5))


@pytest.mark.parametrize(
    ("world", "more", "primary"),
    [
        (COMMON, {}, "did"),
        (replace(COMMON, gaps=0.1), {}, "imputation_did"),
        (COMMON, {"covariates": ["other"]}, "staggered_did"),
        (SMALL, {"covariates": ["other"]}, "imputation_did"),
        (COMMON, {"covariates": ["size"]}, "staggered_did"),
        (STAGGERED, {}, "staggered_did"),
        (ONE, {}, "synthetic_did"),
        (replace(ONE, gaps=0.1), {}, "imputation_did"),
        (replace(ONE, cohorts={22: 2}, untreated=3), {}, "synthetic_did"),
        (World(4, {2: 1}, 30), {}, "did"),
    ],
)
def test_the_primary_follows_the_pattern_of_adoption(world, more, primary):
    assert prepared(world.draw(0)[0], **more).comparisons[0].ranking[0] == primary
