import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy.signal import lfilter

from tests.whatif.support import agrees, ask, change, margin
from whymake.data.series import number_periods
from whymake.spec.errors import StudyError

LAGS = {"time": "day", "lags": {"x before": {"column": "x"}, "y before": {"column": "y"}}}
GRAPH = "x, x before, y before -> y"


def persistent(shocks, carry):
    return lfilter([1], [1, -carry], shocks)


def days(n=600, seed=0):
    """One more `x` on every day settles at (1 + 0.5) / (1 − 0.5) more `y`."""
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    y = persistent(x + 0.5 * np.roll(x, 1) + 0.3 * noise, 0.5)
    return pd.DataFrame({"day": pd.date_range("2023-01-01", periods=n), "x": x, "y": y})


def test_a_change_carries_forward_whatever_the_order_of_the_rows():
    findings = ask(days(), graph=GRAPH, **LAGS)
    assert agrees(change(findings), 3)
    assert list(findings["scenario_paths"]["change"]) == approx([1, 2], abs=0.2)
    assert findings["attrition"]["remaining"].iloc[-1] == 599
    assert findings["model"]["resampled"][0].startswith("blocks of")
    shuffled = change(ask(days().sample(frac=1, random_state=0), graph=GRAPH, **LAGS))
    assert shuffled["ci_low"] == approx(change(findings)["ci_low"])


def test_a_lag_crosses_neither_a_gap_nor_a_series():
    gapped = ask(days().drop([100, 200]), graph=GRAPH, **LAGS)
    assert gapped["attrition"]["removed"].sum() == 3
    stores = pd.concat(days(100, seed).assign(store=seed) for seed in range(8))
    findings = ask(stores, graph=GRAPH, data={"cluster": "store"}, **LAGS)
    assert findings["attrition"]["removed"].sum() == 8
    assert agrees(change(findings), 3)
    with pytest.raises(StudyError, match="Several rows share a `day`"):
        ask(stores, graph=GRAPH, **LAGS)


def test_blocks_allow_for_autocorrelation():
    x, noise = persistent(np.random.default_rng(0).normal(size=(2, 1500)), 0.8)
    frame = pd.DataFrame({"day": range(1500), "x": x, "y": x + noise})
    given = {"graph": "x -> y", "mechanisms": {"y": "linear"}, "resamples": 300}
    blocked = margin(change(ask(frame, time="day", **given)))
    newey_west = smf.ols("y ~ x", frame).fit(cov_type="HAC", cov_kwds={"maxlags": 35})
    assert blocked == approx(1.96 * newey_west.bse["x"], rel=0.2)
    assert blocked > 1.5 * margin(change(ask(frame, **given)))


@pytest.mark.parametrize(
    ("times", "periods"),
    [
        (pd.to_datetime(["2024-01-04", "2024-01-05", "2024-01-08", "2024-01-10"]), [0, 1, 2, 4]),
        (pd.to_datetime(["2024-01-31", "2024-02-29", "2024-03-31", "2024-05-31"]), [0, 1, 2, 4]),
        (pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-29"]), [0, 1, 2, 4]),
        ([20240330.0, 20240331.0, 20240401.0, 20240403.0], [0, 1, 2, 4]),
        ([202311.0, 202312.0, 202401.0, 202403.0], [0, 1, 2, 4]),
        (["week 10", "week 9", "week 11"], [1, 0, 2]),
    ],
)
def test_periods_follow_the_calendar(times, periods):
    assert list(number_periods(pd.Series(times))) == periods


def test_a_change_can_arrive_by_a_lag_alone():
    findings = ask(days(), graph="x before, y before -> y; x", **LAGS)
    assert change(findings)["change"] > 0
    assert list(findings["scenario_paths"]["path"]) == [""]
