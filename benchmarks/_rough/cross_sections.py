"""Surveys and registers that see other individuals in each group and period."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import Case, stationary

SETTINGS = {
    "question": {"treatment": "t", "outcome": "y"},
    "design": {"kind": "cross_sections", "group": "state", "time": "year"},
}


def survey(rng, starts, groups, periods, rows, shock=0.1, spread=0.8):
    """Groups of unequal size, with seasons and lasting shocks. `level` is the untreated mean."""
    sizes = np.exp(rng.normal(0, spread, (groups, 1))) * rng.uniform(0.7, 1.3, (groups, periods))
    counts = rng.poisson(rows * sizes / sizes.sum()) + 1
    state, year = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    since = year - np.append(starts, [periods] * (groups - len(starts)))[state]
    level = rng.normal(size=(groups, 1)) + np.sin(np.arange(periods))
    level += shock * stationary(rng, 0.6, groups, periods)
    columns = {"state": state, "year": 2001 + year, "t": 1 * (since >= 0)}
    return pd.DataFrame(columns), level[state, year], since


def states_in_waves(rng):
    """Skewed wages, survey weights, and effects that differ by state and build up."""
    table, level, since = survey(rng, np.repeat([4, 6, 9], 6), 40, 12, 20_000)
    effect = (0.3 + 0.1 * since) * rng.uniform(0.5, 1.5, 40)[table["state"]]
    table["w"] = rng.lognormal(0, 0.5, len(table))
    table["y"] = level + rng.lognormal(0, 0.9, len(table)) + effect * table["t"]
    truth = np.average(effect, weights=table["w"] * table["t"])
    return table, SETTINGS | {"data": {"weights": "w"}}, truth


def ageing_states(rng, starts=(4,) * 10, groups=24, periods=8, shock=0.1):
    """The treated are older and grow more so, age acts along a curve, and its effect grows."""
    table, level, since = survey(rng, starts, groups, periods, 8000, shock)
    ever, late = table["state"] < len(starts), (table["year"] - 2001) / (periods - 1)
    age = rng.normal(40 + 4 * ever + 5 * table["t"], 10)
    degree = rng.random(len(table)) < 0.3 + 0.2 * ever * late
    effect = 0.5 + 0.02 * (age - 40)
    y = level + 0.002 * (age - 35) ** 2 + 0.05 * age * late + degree + rng.normal(size=len(table))
    table = table.assign(age=age, degree=np.where(degree, "yes", "no"), y=y + effect * table["t"])
    return table, SETTINGS | {"covariates": ["age", "degree"]}, effect[since >= 0].mean()


def few_states(rng, starts, groups, periods, shock=0.1):
    table, level, since = survey(rng, starts, groups, periods, 250 * groups + 2000, shock)
    effect = 0.5 + 0.05 * since
    table["y"] = level + rng.exponential(2, len(table)) + effect * table["t"]
    return table, SETTINGS, effect[since >= 0].mean()


def insured(rng):
    """A yes/no outcome in cells of a few rows."""
    table, level, since = survey(rng, [5] * 20 + [8] * 20, 100, 12, 6000, 0.2)
    chance = 0.3 + 0.3 * expit(rng.normal(size=100))[table["state"]] + 0.03 * level
    table["y"] = rng.binomial(1, chance + 0.08 * (since >= 0))
    return table, SETTINGS, 0.08


def households(rng):
    """Two groups and two periods, sampled by household."""
    table, level, _ = survey(rng, [1], 2, 2, 600, shock=0)
    table["y"] = level + rng.normal(size=len(table)) + 0.4 * table["t"]
    table = table.loc[table.index.repeat(rng.integers(1, 6, len(table)))]
    table = table.reset_index(names="household")
    table["y"] += rng.normal(0, 0.5, len(table))
    return table, SETTINGS | {"data": {"cluster": "household"}}, 0.4


CASES = {
    "states_in_waves": Case(states_in_waves),
    "ageing_states": Case(ageing_states),
    "ageing_pair": Case(partial(ageing_states, starts=[1], groups=2, periods=2, shock=0)),
    "one_state": Case(partial(few_states, starts=[3], groups=30, periods=6)),
    "three_states": Case(partial(few_states, starts=[7, 7, 9], groups=20, periods=12)),
    "two_states_short": Case(partial(few_states, starts=[4], groups=2, periods=6)),
    "two_states_long": Case(partial(few_states, starts=[12], groups=2, periods=16)),
    "insured": Case(insured),
    "households_two_by_two": Case(households),
}
