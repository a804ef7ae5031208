"""A generated call centre, in which waiting reaches churn by four paths.

One more unit of waiting adds 0.253 to churn, of which only 0.10 is direct. Churn has no noise.
"""

import numpy as np
import pandas as pd


def table() -> pd.DataFrame:
    rng, n = np.random.default_rng(0), 10_000
    demand = rng.integers(180, 430, n)
    waiting = 0.5 * demand + rng.normal(0, 24, n)
    abandoned = 0.5 * waiting + 0.2 * demand + rng.normal(0, 18, n)
    problems = 0.6 * abandoned + 0.3 * demand + rng.normal(0, 12, n)
    discount = 0.7 * problems + rng.normal(0, 6, n)
    return pd.DataFrame(
        {
            "Demand": demand,
            "Call waiting time": waiting,
            "Call abandoned": abandoned,
            "Reported problems": problems,
            "Discount sent": discount,
            "Churn": 0.10 * waiting + 0.30 * abandoned + 0.15 * problems - 0.20 * discount,
        }
    )
