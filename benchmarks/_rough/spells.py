"""Panels whose treatment switches on and off, or is a dose."""

from functools import partial

import numpy as np

from benchmarks._rough import Case, long_table, panel_of, stationary
from whymake.data.panel.spells import lagged, since, until


def _untreated(rng, units, periods, memory=0.6):
    """Unequal units with a season, the season itself, and their autocorrelated noise."""
    size = rng.lognormal(0, 0.5, (units, 1))
    season = np.sin(2 * np.pi * np.arange(periods) / 26)
    noise = 4 * np.sqrt(size) * stationary(rng, memory, units, periods)
    return size, season, noise


def _study(y, t, truth, seen=True, question=(), **design):
    table = long_table("store", "week", np.arange(y.shape[1]), t, y)
    settings = panel_of("store", "week")
    settings["design"] |= design
    settings["question"] |= dict(question)
    return table[np.broadcast_to(seen, y.shape).ravel()], settings, truth


def weekly_offers(rng, units=50, periods=52, controls=0, schedules=None, rate=0.1, **kind):
    """Offers of two weeks, more often in the high season, whose effect varies and wears off."""
    size, season, noise = _untreated(rng, units, periods)
    group = np.arange(units) % (schedules or units)
    on = since(rng.random((units, periods)) < rate * (1 + 0.6 * season))[group] < 2
    if kind.get("on_a_dip"):
        on = since(lagged(noise / np.sqrt(size), 1) < -5.5) < 1
    on[:controls] = False
    noise += (
        kind.get("shared", 0) * stationary(rng, 0.5, units, periods)[group] * on.any(1)[:, None]
    )
    effect = 8 * size * (1 + 0.3 * season) * np.where(on.cumsum(axis=1) <= 2, 1.5, 1)
    effect = np.full(on.shape, 4.0) if kind.get("even") else effect
    y = 100 * size + 15 * season * (size if kind.get("in_proportion") else 1) + noise + effect * on
    for lag, share in enumerate(kind.get("after", ()), 1):
        y += 8 * share * size * (since(on) == lag)
    y += kind.get("wait", 0) * size * (until(on) == 1)
    seen = rng.random(on.shape) >= kind.get("gaps", 0)
    counted = on & seen & (seen & ~on).any(axis=0)
    return _study(y, on, effect[counted].mean(), seen, **kind.get("design", {}))


def prices(rng, units=50, periods=40, **kind):
    """Prices wander and follow the season. Each store has a slope of its own."""
    size, season, noise = _untreated(rng, units, periods)
    swing = rng.lognormal(0, 0.4, (units, 1))
    price = 10 + np.log(size) + 0.5 * season + swing * stationary(rng, 0.7, units, periods)
    price += kind.get("reacts", 0) * np.nan_to_num(lagged(noise, 1))
    slope = -3 + 0.7 * rng.normal(size=(units, 1)) + 0.5 * season - kind.get("tied", 0) * swing
    curve = kind.get("curve", 0)
    y = 100 * size + 15 * season + noise + slope * (price - 10) + curve * (price - 10) ** 2
    y += kind.get("lag", 0) * np.nan_to_num(lagged(price - 10, 1))
    seen = rng.random(y.shape) >= kind.get("gaps", 0)
    if pair := kind.get("pair"):
        truth = slope.mean() * (pair[1] - pair[0]) + curve * np.diff((np.array(pair) - 10) ** 2)[0]
        return _study(y, price, truth, seen, {"control": pair[0], "treated": pair[1]})
    truth = (slope + 2 * curve * (price - 10))[seen].mean()
    return _study(y, price, truth, seen, **kind.get("design", {}))


def subsidies(rng, growth=0.0, drift=0.0):
    """Doses start at zero, and are adopted on different dates."""
    size, season, noise = _untreated(rng, 60, 24)
    age = np.arange(24) - rng.choice([6, 10, 15, 99], (60, 1))
    dose = rng.uniform(1, 4, (60, 1)) * (age >= 0)
    effect = dose * (2 + 0.4 * rng.normal(size=(60, 1)) + growth * age)
    y = 100 * size + 15 * season + noise + effect + drift * np.arange(24) * dose.any(1)[:, None]
    return _study(y, dose, effect.sum() / dose.sum())


def _cases(draw, trap, **shapes):
    return {
        name: Case(partial(draw, **shape), draw.__name__, 300, trap)
        for name, shape in shapes.items()
    }


_SAG = {"after": (-0.6, -0.3)}
CASES = {
    **_cases(
        weekly_offers,
        False,
        weekly_offers={},
        offers_with_gaps={"controls": 10, "gaps": 0.1},
        offers_most_weeks={"units": 12, "rate": 0.33},
        offers_in_four_stores={"units": 4, "periods": 80},
        offers_in_one_store={"units": 25, "controls": 24},
        offers_all_together={"schedules": 1, "controls": 4, "shared": 3, "rate": 0.15},
        offers_by_region={"schedules": 8, "shared": 4, "even": True},
        even_offers={"even": True},
        even_offers_most_weeks={"units": 12, "rate": 0.33, "even": True},
        even_offers_together={"schedules": 1, "controls": 25, "shared": 4, "even": True},
        offers_that_sag=_SAG,
        offers_that_sag_as_stated={**_SAG, "design": {"carryover": 2}},
    ),
    **_cases(
        weekly_offers,
        True,
        offers_on_a_dip={"on_a_dip": True},
        offers_awaited={"wait": -4},
        offers_that_last={"after": (0.5,) * 52, "controls": 15},
        offers_in_a_proportional_season={"in_proportion": True, "controls": 15},
    ),
    **_cases(
        prices,
        False,
        prices={},
        prices_with_gaps={"gaps": 0.1},
        prices_in_eight_stores={"units": 8, "periods": 80},
        prices_in_two_stores={"units": 2, "periods": 80},
        prices_in_four_stores={"units": 4, "periods": 80},
        prices_in_four_periods={"units": 300, "periods": 4},
        prices_that_linger={"lag": -1.5},
        prices_that_linger_as_stated={"lag": -1.5, "design": {"carryover": 1}},
    ),
    **_cases(
        prices,
        True,
        prices_that_react={"reacts": 0.1},
        prices_swing_where_they_matter={"tied": 3, "units": 150},
        two_prices_on_a_curve={"curve": 0.6, "pair": (10, 12)},
    ),
    **_cases(subsidies, False, subsidies={}, subsidies_that_grow={"growth": 0.3}),
    **_cases(subsidies, True, subsidies_with_a_drift={"drift": 0.5}),
}
