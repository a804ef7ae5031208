"""Which checkout should ship? A simulated shop's experiment, with known effects.

Users saw the old checkout or one of three new ones, at random. `one_page` brings more orders and
does no harm. `upsell` makes orders larger, but more users ask for a refund. `new_font` does
nothing. Most users buy nothing, and a few spend a great deal.
"""

import numpy as np
import pandas as pd

ARMS = ("old", "one_page", "upsell", "new_font")
LIFTS = {"orders": {"one_page": 0.15}, "order_value": {"upsell": 0.15}}
"""The true effects, as shares of the mean under the old checkout."""
MORE_REFUNDS = {"upsell": 0.025}


def table(n: int = 60_000, seed: int = 0, *, effects: bool = True) -> pd.DataFrame:
    """Without `effects`, it is an A/A test."""
    rng = np.random.default_rng(seed)
    checkout = pd.Series(rng.choice(ARMS, n))

    def effect(by_arm: dict[str, float]) -> pd.Series:
        return effects * checkout.map(by_arm).fillna(0.0)

    appetite, basket = rng.gamma(1.0, 0.6, n), rng.lognormal(3.5, 0.4, n)
    past_orders = rng.poisson(6 * appetite)
    orders = rng.poisson(appetite * (1 + effect(LIFTS["orders"])))
    revenue = rng.gamma(4 * orders, basket / 4) * (1 + effect(LIFTS["order_value"]))
    return pd.DataFrame(
        {
            "past_orders": past_orders,
            "past_revenue": rng.gamma(4 * past_orders, basket / 4).round(2),
            "checkout": checkout,
            "orders": orders,
            "revenue": revenue.round(2),
            "refunded": (rng.random(n) < 0.03 + effect(MORE_REFUNDS)).astype(int),
            "load_time": rng.lognormal(0.2, 0.5, n).round(3),
            "visits": 1 + rng.poisson(2 + 2 * appetite),
        }
    )
