import numpy as np
import pandas as pd
import pytest

import whymake
from benchmarks._rough.dependence import CASES, adjusting, days, drift
from benchmarks._shared import gated
from tests.steps import step
from whymake.data import layout
from whymake.spec.load import validate
from whymake.stats.dependence import Pairs, autocovariances

QUICK = {"checks": {"self_test": False}, "learners": {"repeats": 1, "folds": 3}}


def drawn(name, seed=0):
    return CASES[name].draw(np.random.default_rng(seed))


def judged(frame, settings, **more):
    (found,) = gated(frame, QUICK | settings | more)
    return found.answers[0], found.findings["checks"].query("check == 'dependence'").iloc[0], found


@pytest.mark.parametrize(
    ("name", "key", "column"),
    [
        ("few_branches", "cluster", "branch"),
        ("habits_of_doctors", "cluster", "doctor"),
        ("classes_in_schools", "cluster", "school"),
        ("lottery_by_village", "cluster", "village"),
        ("households_at_a_cutoff", "cluster", "town"),
        ("prices_by_shop", "cluster", "shop"),
        ("days_0.9", "time", "date"),
        ("days_of_three_rows", "time", "date"),
    ],
)
def test_the_veto_names_a_setting_that_resolves_it(name, key, column):
    frame, settings, _ = drawn(name)
    before, check, _ = judged(frame, settings)
    assert before.failed[0] == "dependence" and f"`data.{key}: {column}`" in check["message"]
    after, check, _ = judged(frame, settings, data={key: column})
    assert after.failed == [] and check["status"] == "pass"
    widening = (after.ci_high - after.ci_low) / (before.ci_high - before.ci_low)
    if "design" in settings:  # A cutoff's errors already allow for rows that share a score.
        assert widening == pytest.approx(1, abs=0.2)
    else:
        assert widening > 1.2


def test_duplicates_are_named_before_any_other_failure():
    frame, settings, _ = drawn("joined_twice")
    _, check, found = judged(frame, settings)
    assert check["status"] == "fail" and "only 600 differ" in check["message"]
    assert found.findings["checks"]["check"].iloc[0] == "dependence"


def test_an_upsampled_arm_and_a_series_without_dates_are_found():
    assert "duplicated" in judged(*drawn("upsampled_arm")[:2])[1]["message"]
    assert "order of the rows" in judged(*drawn("days_without_dates")[:2])[1]["message"]


def test_dependence_across_declared_clusters_widens_the_interval():
    frame, settings, _ = drawn("shops_and_days")
    wide, check, _ = judged(frame, settings)
    narrow, _, _ = judged(frame.drop(columns="day"), settings)
    assert check["status"] == "warn" and wide.failed == []
    assert wide.ci_high - wide.ci_low > 1.8 * (narrow.ci_high - narrow.ci_low)


@pytest.mark.parametrize(
    "name", ["sorted_export", "idle_columns", "table_of_categories", "coin_for_each_day"]
)
def test_what_only_resembles_dependence_passes(name):
    assert judged(*drawn(name)[:2])[1]["status"] == "pass"


def test_a_column_can_be_declared_no_unit():
    frame, settings, _ = drawn("few_branches")
    assert judged(frame, settings, checks={"not_units": ["branch"]})[1]["status"] == "pass"


def test_unreadable_and_surplus_columns_are_counted_and_stop_nothing(monkeypatch):
    frame, settings, _ = drawn("few_branches")
    frame = frame.assign(wait=pd.Timedelta(days=1))
    assert judged(frame, settings)[0].failed == ["dependence"]
    assert "1 column" in judged(frame.drop(columns="branch"), settings)[1]["message"]
    monkeypatch.setattr(layout, "_MOST_COLUMNS", 8)
    wide = pd.DataFrame(0, frame.index, [f"c{k}" for k in range(20)])
    found = judged(wide.join(frame.rename(columns={"branch": "branch_id"})), settings)
    assert "`branch_id`" in found[1]["message"]


def test_design_effects_match_their_formulas():
    rng = np.random.default_rng(0)
    a, e = drift(rng, 0.7, 2, 100_000)
    effect = 1 + autocovariances(a, e, np.arange(len(a))).sum() / len(a)
    assert effect == pytest.approx(1.49 / 0.51, rel=0.05)
    units = np.repeat(np.arange(20), 10)
    p = np.array([Pairs(units).p_value(x - x.mean()) for x in rng.normal(size=(2000, 200))])
    assert 0.015 < np.mean(p < 0.05) < 0.06


def sample_of(frame, **data):
    prepared = step("prepare", frame, confounders=["rain"], data={"time": "date", **data})
    return prepared.comparisons[0].samples["backdoor"][0]


@pytest.mark.parametrize(("rho", "count"), [(0, 48), (0.97, 8)])
def test_blocks_are_contiguous_and_grow_with_the_autocorrelation(rho, count):
    frame = days(np.random.default_rng(0), rho)[0]
    blocks = sample_of(frame).cluster[np.argsort(frame["date"].to_numpy())]
    assert (np.diff(blocks) >= 0).all() and len(set(blocks)) == count


def test_lasting_clusters_stay_the_units_and_brief_ones_join_a_block():
    frame = days(np.random.default_rng(0), each=3)[0]
    frame = frame.assign(shop=np.arange(len(frame)) % 40, visit=frame["date"].dt.strftime("%y-%j"))
    assert len(set(sample_of(frame, cluster="shop").cluster)) == 40
    assert (sample_of(frame, cluster="visit").cluster == sample_of(frame).cluster).all()


def test_a_shared_trend_is_not_taken_for_an_effect():
    frame = days(np.random.default_rng(0), 0.5, trend=6.0)[0]
    answer, check, _ = judged(frame, adjusting("rain", time="date"))
    assert answer.failed == ["dependence"] and "trend" in check["message"]
    answer, _, _ = judged(frame, adjusting("rain", "elapsed", time="date"))
    assert answer.failed == [] and answer.ci_low < 1 < answer.ci_high


@pytest.mark.parametrize(
    ("time", "error"), [("dat", "Did you mean `date`"), ("season", "only 4 periods")]
)
def test_a_time_that_cannot_order_a_series_is_refused(time, error):
    frame = days(np.random.default_rng(0))[0].assign(season=lambda d: d["date"].dt.quarter)
    with pytest.raises(whymake.StudyError, match=error):
        sample_of(frame, time=time)


def test_data_time_is_the_default_for_model_time():
    given = {
        "data": {"source": "frame", "time": "date"},
        "graph": "t -> y",
        "scenarios": {"more": {"t": {"set": 1}}},
        "model": {"block": 5},
    }
    assert validate(given).model.time == "date"
    assert validate(given | {"model": {"time": "week"}}).model.time == "week"
