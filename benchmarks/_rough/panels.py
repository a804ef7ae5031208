"""Panels with units that come and go, units of very different size, few donors and drift."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks._rough import Case

SETTINGS = {
    "question": {"treatment": "d", "outcome": "y"},
    "design": {"kind": "panel", "unit": "unit", "time": "time"},
}


def study(y, d, effect, seen=True, **covariates):
    """From matrices of units by periods: the table, its settings, and the effect on its rows."""
    unit, time = np.indices(y.shape)
    columns = {"unit": unit, "time": time, "d": d * 1, "y": y + effect * d, **covariates}
    seen = np.broadcast_to(seen, y.shape)
    table = pd.DataFrame({name: np.broadcast_to(x, y.shape)[seen] for name, x in columns.items()})
    counted = seen & d & (seen & ~d).any(axis=1, keepdims=True)
    truth = np.broadcast_to(effect, y.shape)[counted].mean()
    return table, {**SETTINGS, "covariates": list(covariates)}, truth


def persistent(rng, rho, shape):
    """Autocorrelated noise of unit variance."""
    shocks = rng.normal(size=shape)
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)


def adopting(starts, units, periods):
    """Periods since adoption, from the first units' dates. It is negative for all the others."""
    return np.arange(periods) - np.append(starts, [periods] * (units - len(starts)))[:, None]


def ramp_with_exits(rng):
    """Members leave one by one while the effect builds up."""
    since = adopting([8] * 500, 1200, 18)
    y = rng.normal(size=(1200, 1)) + persistent(rng, 0.3, since.shape)
    return study(y, since >= 0, 0.4 * (since + 1), np.arange(18) <= rng.integers(8, 18, (1200, 1)))


def waves_with_gaps(rng):
    """Shops open, close and miss reports. The small ones miss most, and gain least."""
    since = adopting(np.repeat([6, 10, 13], 150), 800, 18)
    large, time = rng.random((800, 1)) < 0.5, np.arange(18)
    y = 3 * large + np.sin(time) + persistent(rng, 0.6, since.shape)
    present = (time >= rng.integers(-6, 6, (800, 1))) & (time <= rng.integers(10, 26, (800, 1)))
    seen = present & (rng.random(y.shape) > np.where(large, 0.02, 0.4))
    return study(y, since >= 0, (0.3 + 2 * large) * (1 + 0.1 * since), seen)


def pilots_that_close(rng):
    """Three pilot sites, of which one closes while the effect builds up."""
    since = adopting([20] * 3, 28, 32)
    y = rng.normal(size=(28, 1)) + persistent(rng, 0.4, since.shape)
    return study(y, since >= 0, since + 1.0, (np.arange(28) > 0)[:, None] | (np.arange(32) < 25))


def large_market(rng, ranks=(3,), before=18, after=8, season=0.0, rho=0.5, units=60):
    """Noise, and any season, are in proportion to a market's size. The effect is a fifth of it."""
    size = np.sort(rng.lognormal(5, 1, units))[::-1]
    size = np.append(size[list(ranks)], np.delete(size, ranks))[:, None]
    time = np.arange(before + after)
    shared = 1 + season * (np.sin(time / 2 + rng.uniform(0, 7)) + time / len(time))
    y = size * shared * np.exp(0.08 * persistent(rng, rho, (units, len(time))))
    return study(y, adopting([before] * len(ranks), units, len(time)) >= 0, 0.2 * size)


def few_markets(rng, donors=12, starts=(80,), periods=90, rho=0.0, swings=0.0):
    """The effect is ten times the noise. `swings` are shared to different degrees."""
    units = donors + len(starts)
    wandering = rng.normal(size=(units, 2)) @ rng.normal(0, swings, (2, periods)).cumsum(axis=1)
    y = rng.normal(100, 10, (units, 1)) + 6 * np.sin(np.arange(periods) / 6) + wandering
    y += persistent(rng, rho, y.shape)
    return study(y, adopting(starts, units, periods) >= 0, 10.0)


def county_population(rng, spread=1.5, trend=0.0):
    """Larger counties adopt more often. Their trend may follow the log of their size."""
    z, time = rng.normal(size=(300, 1)), np.arange(8)
    d = (rng.random(z.shape) < expit(1.3 * z - 0.6)) & (time >= 5)
    y = rng.normal(0, 2, z.shape) + (0.2 + trend * z) * time + rng.normal(size=d.shape)
    return study(y, d, 1.0, people=np.exp(10 + spread * z).round())


def skewed_firms(rng):
    """Two waves, and three skewed covariates: one mostly zero, and one that the trend follows."""
    z, time = rng.normal(size=(3, 400, 1)), np.arange(8)
    staff, exports, debt = np.exp(3 + z[0]), np.exp(2 * z[1]) * (z[1] > 0.3), np.exp(2 * z[2])
    adopts = rng.random((400, 1)) < expit(0.8 * z[0] + 0.6 * z[1] - 0.5 * z[2] - 0.4)
    d = adopts & (time >= rng.choice([3, 5], (400, 1)))
    y = (0.004 * staff + 0.1 * z[2]) * time + persistent(rng, 0.5, d.shape)
    return study(y, d, 1.0, staff=staff, exports=exports, debt=debt)


def growing_traffic(rng, growth=0.25, power=1.0):
    """The treated sites' traffic grows from adoption on, as no control's does."""
    since = adopting([5] * 45, 110, 9)
    traffic = rng.lognormal(3.2, 0.7, (110, 1)) * rng.lognormal(0, 0.1, since.shape)
    traffic *= 1 + growth * np.maximum(since + 1, 0)
    expected = 25 * (traffic / 25) ** power * rng.uniform(0.6, 1.4, (110, 1))
    return study(rng.poisson(expected), since >= 0, -0.15 * expected, traffic=traffic)


def drifting_unit(rng, drift=0.5, donors=30, before=22, after=8, effect=1.0):
    """The one treated unit was pulling away from all the others long before adoption."""
    since = adopting([before], donors + 1, before + after)
    swings = rng.normal(0, 0.3, (2, before + after)).cumsum(axis=1)
    y = rng.normal(size=(donors + 1, 2)) @ swings + persistent(rng, 0.6, since.shape)
    y[0] += drift * since[0]
    return study(y, since >= 0, effect)


def _shapes(kind, veto_is_right=False, **shapes):
    """A generator as it is, and with each of these sets of arguments or in its place."""
    cases = {kind.__name__: Case(kind, veto_is_right=veto_is_right)}
    for name, shape in shapes.items():
        draw = shape if callable(shape) else partial(kind, **shape)
        cases[name] = Case(draw, kind.__name__, veto_is_right=veto_is_right)
    return cases


CASES = {
    **_shapes(
        ramp_with_exits, waves_with_gaps=waves_with_gaps, pilots_that_close=pilots_that_close
    ),
    **_shapes(
        large_market,
        largest_market_in_season={"ranks": (0,), "season": 0.3, "units": 40},
        unequal_markets={"ranks": (1, 8, 25), "rho": 0.8, "units": 30},
        large_market_short_past={"before": 4, "after": 3},
    ),
    **_shapes(
        few_markets,
        two_donors={"donors": 2, "starts": (40,), "periods": 52, "rho": 0.6, "swings": 0.15},
        few_markets_short_past={"donors": 8, "starts": (10,), "periods": 16, "rho": 0.7},
        few_markets_in_turn={"donors": 4, "starts": (20, 36), "periods": 40, "rho": 0.5},
    ),
    **_shapes(
        county_population,
        county_trends={"spread": 2.2, "trend": 0.15},
        skewed_firms=skewed_firms,
    ),
    **_shapes(growing_traffic, True, saturating_traffic={"growth": 0.12, "power": 0.5}),
    **_shapes(
        drifting_unit,
        True,
        slow_drift={"drift": 0.2},
        drift_under_a_large_effect={"drift": -0.3, "effect": 40.0},
        drift_with_few_donors={"drift": 0.15, "donors": 6, "before": 40, "after": 12},
    ),
}
