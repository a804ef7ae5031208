"""Panels and cross-sections whose trends are parallel in proportion, with a lift for an answer."""

from functools import partial

import numpy as np

from benchmarks._rough import Case, long_table, panel_of, stationary
from benchmarks._rough.cross_sections import SETTINGS, survey

RELATIVE = {"outcomes": {"y": {"scale": "relative"}}}
STORES = panel_of("store", "week")


def levels(rng, starts, units, periods, spread=0.6, noise=0.08, mean=200.0):
    """Periods since adoption, and untreated means with growth, a season and lasting shocks."""
    since = np.arange(periods) - np.append(starts, [periods] * (units - len(starts)))[:, None]
    sizes = mean * rng.lognormal(0, spread, (units, 1))
    sizes[: len(starts)] *= 2
    time = np.arange(periods)
    common = 0.3 * np.sin(time * np.pi / 6) + 0.4 * time / periods
    return since, sizes * np.exp(common + noise * stationary(rng, 0.6, units, periods))


def table_of(on, y):
    return long_table("store", "week", np.arange(on.shape[1]), on, y)


def stores(rng, starts=(12,) * 20, units=70, periods=18, lift=0.15, **shape):
    """Counts, with a lift that differs by store and builds up."""
    since, untreated = levels(rng, starts, units, periods, **shape)
    on = since >= 0
    gains = (
        untreated * on * lift * rng.uniform(0.5, 1.5, (units, 1)) * (0.7 + 0.1 * since.clip(max=6))
    )
    table = table_of(on, rng.poisson(untreated + gains))
    return table, STORES | RELATIVE, gains.sum() / untreated[on].sum()


def accidents(rng, starts=(8,) * 30, units=80, scale="relative"):
    """A rate, whose exposure grows where the treatment is."""
    since, rate = levels(rng, starts, units, 14, spread=0.3, mean=0.02)
    if scale == "absolute":
        rate = rate.mean(axis=1, keepdims=True) + 0.004 * np.sin(np.arange(14))
    on = since >= 0
    miles = rng.lognormal(7, 0.8, (units, 1)) * rng.lognormal(0, 0.1, on.shape)
    miles *= 1 + 0.15 * (since + 1) * on
    table = table_of(on, rng.poisson(miles * rate * (1 - 0.25 * on))).assign(miles=miles.ravel())
    outcome = {"numerator": "y", "denominator": "miles", "scale": scale}
    truth = -0.25 * (1 if scale == "relative" else np.average(rate, weights=miles * on))
    return table, STORES | {"outcomes": {"y": outcome}}, truth


def exposure_as_covariate(rng):
    table, _, truth = accidents(rng)
    return table, STORES | RELATIVE | {"covariates": ["miles"]}, truth


def spending(rng, starts=(3,) * 8 + (5,) * 6, groups=30, periods=8, shock=0.1, aged=False):
    """Individuals' amounts, of which most are 0."""
    table, level, since = survey(rng, starts, groups, periods, 15_000, shock, spread=0.5)
    ever = table["state"] < len(starts)
    age = rng.normal(40 + aged * (3 * ever + 4 * table["t"]), 8)
    mean = 20 * np.exp(0.4 * level + 0.02 * (age - 40)) * (1 + 0.3 * (since >= 0))
    table["y"] = mean * rng.exponential(1 / 0.4, len(table)) * (rng.random(len(table)) < 0.4)
    return table.assign(age=age), SETTINGS | RELATIVE | {"covariates": ["age"] * aged}, 0.3


WAVES = np.repeat([6, 10, 14], 10)
RARE = {"starts": (12,) * 100, "units": 250, "mean": 0.08, "spread": 0.9}
CASES = {
    "lift_common_date": Case(stores),
    "lift_in_waves": Case(partial(stores, starts=WAVES)),
    "lift_all_adopt": Case(
        partial(stores, starts=np.repeat([6, 10, 17], 15), units=45, periods=17)
    ),
    "lift_unequal_units": Case(partial(stores, spread=1.5)),
    "lift_mostly_zeros": Case(partial(stores, lift=0.5, **RARE)),
    "lift_steep_fall": Case(partial(stores, lift=-0.5, mean=5)),
    "lift_one_treated": Case(partial(stores, starts=[20], units=30, periods=26)),
    "lift_three_treated": Case(partial(stores, starts=[20] * 3, units=30, periods=26, spread=1)),
    "lift_one_treated_short": Case(partial(stores, starts=[3], units=40, periods=6, mean=40)),
    "lift_of_a_rate": Case(accidents),
    "lift_given_exposure": Case(exposure_as_covariate),
    "rate_difference": Case(partial(accidents, scale="absolute")),
    "rate_one_treated": Case(partial(accidents, starts=[9], units=30, scale="absolute")),
    "lift_of_individuals": Case(spending),
    "lift_of_ageing_individuals": Case(partial(spending, aged=True)),
    "lift_two_by_two": Case(partial(spending, starts=[1], groups=2, periods=2, shock=0)),
}
