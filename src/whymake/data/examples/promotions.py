"""60 simulated stores run promotions of one to three weeks, each on its own schedule, for a year.

A promotion adds `EFFECT` to a week's sales on average, and more in large stores. Part of that is
bought early: the two weeks after it sag by `SAG`. Promotions are more common in the high season.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from whymake.data.panel.spells import since

STORES, WEEKS = 60, 52
EFFECT, SAG = 600.0, (300.0, 150.0)


def table(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    week = np.arange(WEEKS)
    season = np.sin(2 * np.pi * (week - 13) / WEEKS)
    begins = rng.random((STORES, WEEKS)) < 0.08 + 0.04 * season
    on = since(begins) < rng.integers(1, 4, (STORES, 1))
    size = rng.uniform(3000, 7000, (STORES, 1))
    scaled = size / np.broadcast_to(size, on.shape)[on].mean()
    effect = scaled * np.select([on, since(on) == 1, since(on) == 2], [EFFECT, -SAG[0], -SAG[1]])
    noise = lfilter([1], [1, -0.5], rng.normal(0, 180, on.shape))
    return pd.DataFrame(
        {
            "store": np.repeat([f"S{number:02}" for number in range(1, STORES + 1)], WEEKS),
            "week": np.tile(pd.date_range("2024-01-01", periods=WEEKS, freq="7D"), STORES),
            "promotion": on.ravel().astype(int),
            "sales": (size + 700 * season + effect + noise).ravel().round(2),
        }
    )
