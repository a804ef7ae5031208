"""A shop launches free returns everywhere at once, for the last 8 of 112 weeks of daily orders.

The true effect is 8% more orders. Orders grow, follow the weekday and the time of year, and share
the market's swings, which searches for the whole category also show.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

LIFT = 0.08
DAYS, START = 784, 728


def table(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    day = np.arange(DAYS)
    weekday = np.array([0.06, 0.04, 0.02, 0.0, -0.06, -0.14, 0.08])[day % 7]
    market = 0.1 * np.cos(2 * np.pi * (day + 30) / 365.25)
    market += lfilter([1], [1, -0.95], rng.normal(0, 0.015, DAYS))
    own = lfilter([1], [1, -0.5], rng.normal(0, 0.02, DAYS))
    usual = 800 * np.exp(0.0004 * day + weekday + market + own)
    return pd.DataFrame(
        {
            "day": pd.date_range("2023-01-02", periods=DAYS).strftime("%Y-%m-%d"),
            "free_returns": (day >= START).astype(int),
            "orders": rng.poisson(usual * (1 + LIFT * (day >= START))),
            "category_searches": rng.poisson(20_000 * np.exp(market + weekday / 2)),
        }
    )
