import numpy as np
import pandas as pd
import pytest

from tests.data.support import cohort, customers
from tests.support import row
from whymake.checks.explanations.rows import describe
from whymake.estimators.base import Task


def described(frame, *covariates):
    result = cohort(frame, *covariates)
    return describe(Task(result.sample(result.contrasts[0])), None)


def test_the_figures_are_those_of_pandas():
    frame = customers(600)
    found, treated = described(frame), frame[frame["t"] == 1]
    summary = row(found["data_summary"], variable="income", arm="treated")
    keys = ["n", "mean", "sd", "q1", "median", "q3"]
    expected = treated["income"].describe().drop(["min", "max"])
    assert list(summary[keys]) == pytest.approx(list(expected))
    north = treated.loc[treated["region"] == "north", "y"]
    cell = {"variable": "region", "level": "north", "arm": "treated"}
    assert row(found["data_crosstabs"], **cell)["share"] == len(north) / len(treated)
    trend = row(found["data_trends"], **cell)
    assert (trend["mean"], trend["se"]) == pytest.approx((north.mean(), north.sem()))
    sizes = found["data_histogram"].groupby("arm")["n"].sum()
    assert list(sizes) == list(frame.groupby("t").size())


def test_no_table_holds_an_extreme_row():
    frame = customers(600)
    extremes = frame[["income", "y"]].agg(["min", "max"]).to_numpy()
    for table in described(frame).tables.values():
        assert not np.isin(table.select_dtypes(float), extremes).any()


def test_a_yes_no_outcome_has_two_bins():
    frame = customers()
    bins = described(frame.assign(y=frame["y"] > 4))["data_histogram"]
    assert list((bins["low"] + bins["high"]) / 2) == [0, 1, 0, 1]


def test_a_dose_is_halved_and_has_its_own_trend():
    frame = customers(600)
    found = described(frame.assign(t=frame["income"]), ["visits"])
    assert row(found["data_summary"], variable="y", arm="higher")["n"] == 300
    trend = found["data_trends"].query("role == 'treatment'")
    assert np.polyfit(trend["x"], trend["mean"], 1)[0] == pytest.approx(0.001, rel=0.15)


def test_size_is_bounded_and_no_mean_is_of_a_few_rows():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(3000, 60))).add_prefix("x")
    frame = customers(3000).join(wide).assign(shop=rng.integers(0, 400, 3000))
    found = described(frame.assign(shop=frame["shop"].map("s{}".format)), ["shop", *wide])
    assert max(map(len, found.tables.values())) < 400
    assert found["data_trends"]["n"].min() >= 5
    assert found["data_crosstabs"]["n"].sum() == 3000
    assert len(found["data_notes"]) == 3
