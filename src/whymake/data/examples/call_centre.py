"""A generated call centre, in which waiting reaches churn by four paths.

One more unit of waiting adds 0.253 to churn, of which only 0.10 is direct. Churn has no noise.

From Q1 to Q4, demand rises by 41.7, which adds 7.95 to churn, and the wait at a given demand grows
by 12.1, which adds 3.06. Nothing else changes.
"""

import numpy as np
import pandas as pd


def table() -> pd.DataFrame:
    rng, n = np.random.default_rng(0), 10_000
    demand = rng.integers(180, 430, n)
    delay = rng.normal(0, 24, n)
    waiting = 0.5 * demand + delay
    abandoned = 0.5 * waiting + 0.2 * demand + rng.normal(0, 18, n)
    problems = 0.6 * abandoned + 0.3 * demand + rng.normal(0, 12, n)
    discount = 0.7 * problems + rng.normal(0, 6, n)
    busy = rng.random(n) < 0.5 + 0.002 * (demand - 304.5)
    slow = delay + rng.normal(0, 72, n) > 0
    return pd.DataFrame(
        {
            "Demand": demand,
            "Call waiting time": waiting,
            "Call abandoned": abandoned,
            "Reported problems": problems,
            "Discount sent": discount,
            "Churn": 0.10 * waiting + 0.30 * abandoned + 0.15 * problems - 0.20 * discount,
            "Quarter": np.array(["Q1", "Q2", "Q3", "Q4"])[2 * busy + slow],
        }
    )
