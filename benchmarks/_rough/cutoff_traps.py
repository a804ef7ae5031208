"""Cutoffs in time and on heaped scores, and sound studies that resemble them."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks._rough import Case


def study(x, y, cutoff, truth, **more):
    design = {"kind": "discontinuity", "running": "x", "cutoff": cutoff}
    settings = {"question": {"outcome": "y"}, "design": design}
    return pd.DataFrame({"x": x, "y": y, **more}), settings, truth


def launch(rng, days=600, rho=0.8, white=0.0, rows=1, weekly=0.0, dated=False):
    """A series with autoregressive noise, which steps up by 2 after three fifths of its days."""
    swings = lfilter([1], [1, -rho], rng.normal(size=days + 100))[100:]
    day, start = np.arange(days).repeat(rows), days * 3 // 5
    y = 50 + 3 * day / days + 2 * (day >= start) + swings[day] + weekly * (day % 7 >= 5)
    y += rng.normal(0, white, len(day))
    if not dated:
        return study(day, y, start, 2)
    dates = pd.date_range("2022-01-03", periods=days)
    return study(dates[day], y, f"{dates[start]:%Y-%m-%d}", 2)


def drifting_orders(rng, growth=1):
    """Orders at uneven times. If they come ever faster, only placebo cutoffs show the drift."""
    hour = 1000 * rng.power(growth, 6000)
    drift = lfilter([0.3], [1, -0.9], rng.normal(size=1001))
    return study(hour, rng.normal(drift[hour.astype(int)] + (hour >= 500)), 500, 1)


def reported(rng, rows=12_000, step=10, share=0.15, gap=1.0, cutoff=200, whole=True):
    """Some rows report a score rounded to `step`, and their outcomes are higher by `gap`."""
    x, rounded = rng.normal(200, 40, rows), rng.random(rows) < share
    x = np.where(rounded, np.round(x / step) * step, np.round(x) if whole else x)
    return study(x, rng.normal(x / 80 + 0.5 * (x >= cutoff) + gap * rounded), cutoff, 0.5)


def in_time(**shape):
    return Case(partial(launch, **shape), "launch")


def heaped(**shape):
    return Case(partial(reported, **shape), "reported", veto_is_right=shape.get("gap") != 0)


CASES = {
    "launch": Case(launch),
    "launch_mild": in_time(rho=0.3),
    "launch_random_walk": in_time(rho=1),
    "launch_under_noise": in_time(rho=0.95, white=3),
    "launch_by_month": in_time(days=60, rho=0.7),
    "launch_in_stores": in_time(days=300, rho=0.6, white=3, rows=8),
    "launch_by_date": in_time(weekly=3, dated=True),
    "launch_independent": in_time(rho=0),
    "launch_independent_months": in_time(days=60, rho=0),
    "drifting_orders": Case(drifting_orders, "launch"),
    "drifting_and_growing": Case(partial(drifting_orders, growth=2), "launch", veto_is_right=True),
    "reported": Case(reported, veto_is_right=True),
    "reported_beside": heaped(step=25, cutoff=201, share=0.1, gap=1.5),
    "reported_in_fives": heaped(step=5, share=0.3, gap=0.6),
    "reported_by_few": heaped(rows=2000, share=0.15, gap=1.0),
    "reported_among_decimals": heaped(whole=False, share=0.08, gap=0.7),
    "reported_alike": heaped(gap=0),
    "reported_alike_in_fifties": heaped(gap=0, step=50, share=0.06),
    "reported_all_rounded": heaped(gap=0, step=5, share=1),
}
