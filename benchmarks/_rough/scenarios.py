"""Scenarios with heavy tails, counts, zeros or a sharp step.

The truth is what these same rows would have been, with the same noise. A count keeps its rank.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from benchmarks._rough import Case

DIRECT, MEDIATED = "z -> x, y; x -> y", "z -> x, y; x -> m -> y"


def log_normal(rng, n, move):
    """Spending whose largest row is some hundred times the median."""
    z = rng.normal(size=n)
    x = move(0.5 * z + rng.normal(size=n))
    return {"z": z, "x": x, "y": np.exp(3 + 0.4 * x + 0.5 * z + 1.5 * rng.normal(size=n))}


def elastic(rng, n, move):
    """A long-tailed cause and mediator, which multiply."""
    z = rng.normal(size=n)
    x = move(np.exp(1 + 0.5 * z + 0.8 * rng.normal(size=n)))
    m = x**0.7 * np.exp(1.2 * rng.normal(size=n))
    return {"z": z, "x": x, "m": m, "y": 3 * np.log(m) + z + rng.normal(size=n)}


def added_tail(rng, n, move):
    """Positive and long-tailed, but the effect adds, so a logarithm would be wrong."""
    z = rng.uniform(0, 2, n)
    x = move(z + rng.uniform(0, 3, n))
    return {"z": z, "x": x, "y": 2 + x + z + np.exp(1.5 * rng.normal(size=n))}


def profits(rng, n, move):
    """Gains and losses, which grow with a long-tailed size."""
    z = rng.normal(size=n)
    x = move(np.exp(0.5 * z + rng.normal(size=n)))
    return {"z": z, "x": x, "y": 0.5 * x + z + x * rng.standard_t(4, n)}


def mostly_zero(rng, n, move):
    """One row in eight buys."""
    z = rng.normal(size=n)
    x = move(0.5 * z + rng.normal(size=n))
    buys = rng.random(n) < expit(-2.3 + 0.6 * x + 0.3 * z)
    return {"z": z, "x": x, "y": buys * np.exp(3 + 0.2 * x + 1.2 * rng.normal(size=n))}


def overdispersed(rng, n, move):
    z = rng.normal(size=n)
    x = move(0.5 * z + rng.normal(size=n))
    rate = np.exp(0.3 + 0.6 * x + 0.4 * z) * rng.gamma(0.6, 1 / 0.6, n)
    return {"z": z, "x": x, "y": stats.poisson.ppf(rng.random(n), rate)}


def first_event(rng, n, move):
    """It is the first of a count's events that matters most."""
    z = rng.normal(size=n)
    x = move(3 + 0.5 * z + rng.uniform(-2, 2, n))
    m = stats.poisson.ppf(rng.random(n), np.exp(0.6 * x - 2))
    return {"z": z, "x": x, "m": m, "y": 3 * (m > 0) + 0.3 * m + z + rng.normal(size=n)}


def rating(rng, n, move):
    """Stars from 1 to 5, of which many are at the top."""
    z = rng.normal(size=n)
    x = move(0.5 * z + rng.normal(size=n))
    m = np.rint(4 + 0.8 * x + rng.normal(size=n)).clip(1, 5)
    return {"z": z, "x": x, "m": m, "y": 2 * (m >= 4) + z + rng.normal(size=n)}


def threshold(rng, n, move):
    """Delivery is free above 50."""
    z = rng.normal(size=n)
    x = move(50 + 5 * z + 10 * rng.normal(size=n))
    return {"z": z, "x": x, "y": 4 * (x > 50) + 0.05 * x + z + rng.normal(size=n)}


def tiers(rng, n, move):
    """A mediator passes two thresholds, and the second matters more to some rows."""
    z = rng.uniform(0, 1, n)
    x = move(z + rng.uniform(2, 8, n))
    m = x + 0.5 * rng.normal(size=n)
    y = 2 * (m > 4) + (1 + 4 * z) * (m > 7) + 0.5 * rng.normal(size=n)
    return {"z": z, "x": x, "m": m, "y": y}


def draw(world, n, change, rng):
    ((operation, amount),) = change.items()
    moves = {"add": np.add, "multiply": np.multiply, "set": np.full_like}
    seed = rng.integers(2**32)
    before, after = (
        pd.DataFrame(world(np.random.default_rng(seed), n, move))
        for move in (np.asarray, lambda x: moves[operation](x, amount))
    )
    settings = {"graph": MEDIATED if "m" in before else DIRECT, "scenarios": {"s": {"x": change}}}
    return before, settings, float((after["y"] - before["y"]).mean())


WORLDS = {
    "whatif_heavy_tails": (log_normal, 1_500, {"add": 0.5}),
    "whatif_elasticity": (elastic, 1_500, {"multiply": 0.7}),
    "whatif_added_tail": (added_tail, 1_000, {"add": 0.5}),
    "whatif_profits": (profits, 1_000, {"multiply": 1.2}),
    "whatif_mostly_zero": (mostly_zero, 2_000, {"add": 0.5}),
    "whatif_counts": (overdispersed, 1_000, {"add": 0.5}),
    "whatif_first_event": (first_event, 1_500, {"add": -1}),
    "whatif_rating": (rating, 1_000, {"add": 0.5}),
    "whatif_step": (threshold, 1_500, {"set": 51}),
    "whatif_tiers": (tiers, 1_500, {"multiply": 0.9}),
}
_KINDS = {
    "whatif_heavy_tails": ("elasticity", "added_tail", "profits"),
    "whatif_counts": ("mostly_zero", "first_event", "rating"),
    "whatif_step": ("tiers",),
}
_KIND_OF = {f"whatif_{name}": kind for kind, names in _KINDS.items() for name in names}
CASES = {
    name: Case(partial(draw, *world), _KIND_OF.get(name, "")) for name, world in WORLDS.items()
}
