"""Rows of totals, slips and leaking covariates, and the sound studies that resemble them."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import Case
from benchmarks._rough.natural import INSTRUMENT, QUESTION, at_cutoff
from benchmarks._rough.panels import adopting, study


def adjusting(*confounders, **more):
    return {"question": QUESTION, "confounders": list(confounders), **more}


def shops(rng, n=240):
    """Advertising as a dose, with an effect of 1.5."""
    area = rng.gamma(9, 20, n).round()
    t = (area / 30 + rng.gamma(4, 1.5, n)).round(1)
    y = (200 + 1.5 * t + area / 3 + rng.normal(0, 8, n)).round(2)
    return pd.DataFrame({"area": area, "t": t, "y": y})


def customers(rng, n=1200):
    """A yes/no offer, with an effect of 4."""
    tenure = rng.uniform(0, 10, n).round(1)
    t = rng.binomial(1, expit(tenure / 4 - 1.2))
    y = (30 + 3 * tenure + 4 * t + rng.gamma(4, 5, n)).round(2)
    return pd.DataFrame({"tenure": tenure, "t": t, "y": y})


def with_totals(table, runs=(), *, first=False):
    """A row of sums below each run of rows, or above it. With no runs, below the whole table."""
    parts = [table.iloc[rows] for rows in np.split(np.arange(len(table)), runs)]
    pairs = ([part, part.agg(["sum"])][:: -1 if first else 1] for part in parts)
    return pd.concat([each for pair in pairs for each in pair], ignore_index=True)


def total_on_top(rng):
    return with_totals(shops(rng), first=True), adjusting("area"), 1.5


def uneven_subtotals(rng):
    runs = rng.integers(4, 40, 24).cumsum()
    return with_totals(shops(rng, runs[-1]), runs[:-1]), adjusting("area"), 1.5


def total_of_each_arm(rng):
    table = customers(rng)
    return pd.concat([table, table.groupby("t", as_index=False).sum()]), adjusting("tenure"), 4


def doses_in_another_unit(rng):
    table = shops(rng)
    table.loc[rng.choice(240, 4, replace=False), "t"] *= 100
    return table, adjusting("area"), 1.5


def total_beside_an_instrument(rng):
    z, hidden = rng.uniform(0, 6, 500), rng.normal(size=500)
    t = 5 + z + hidden + rng.normal(size=500)
    table = pd.DataFrame({"z": z, "t": t, "y": 40 + 2 * t + 3 * hidden + rng.normal(size=500)})
    return with_totals(table, first=True), INSTRUMENT, 2


def slip_at_a_cutoff(rng):
    table, settings, truth = at_cutoff(rng, lambda rng: rng.uniform(0, 2, 1500), np.exp, 1.0)
    table.loc[(table.x - 1.02).abs().idxmin(), "y"] *= 100
    return table, settings, truth


def stores(rng, units=40, treated=12, spread=0.6):
    size = rng.lognormal(5, spread, (units, 1))
    y = size + 3 * np.arange(12) + np.sqrt(size) * rng.normal(0, 0.5, (units, 12))
    return y, adopting([8] * treated, units, 12) >= 0


def total_among_the_units(rng):
    y, d = stores(rng)
    y[-1] = (y + 10 * d)[:-1].sum(axis=0)
    return study(y, d, 10)


def slip_in_a_cell(rng):
    y, d = stores(rng)
    y[rng.integers(40), rng.integers(12)] *= 100
    return study(y, d, 10)


def long_tailed_revenue(rng):
    t = rng.integers(0, 2, 3000)
    y = (rng.random(3000) < 0.2) * 20 * (1 + rng.pareto(1.6, 3000)) + 2.5 * t
    return pd.DataFrame({"t": t, "y": y}), adjusting(), 2.5


def long_tailed_dose(rng):
    age = rng.normal(40, 10, 300)
    t = rng.lognormal(age / 40, 1.8)
    y = 0.02 * t + age + rng.normal(0, 10, 300)
    return pd.DataFrame({"age": age, "t": t, "y": y}), adjusting("age"), 0.02


def leaking(rng, copy):
    table = customers(rng)
    copies = copy(rng, table["y"])
    return table.assign(**copies), adjusting("tenure", *copies), 4


def in_two_parts(rng, y):
    share = rng.uniform(0.2, 0.8, len(y))
    return {"food": (share * y).round(1), "drink": ((1 - share) * y).round(1)}


def price_and_quantity(rng, y):
    quantity = rng.integers(1, 6, len(y))
    return {"quantity": quantity, "price": (y / quantity).round(2)}


COPIES = {
    "outcome_in_euros": lambda rng, y: {"euros": (0.92 * y).round(1)},
    "outcome_logged": lambda rng, y: {"logged": np.log10(y).round(3)},
    "outcome_inverted": lambda rng, y: {"per_1000": (1000 / y).round(2)},
    "outcome_in_two_parts": in_two_parts,
    "outcome_as_a_product": price_and_quantity,
}


def yes_or_no_from_a_score(rng):
    t, age = rng.integers(0, 2, 2000), rng.normal(size=2000)
    table = pd.DataFrame({"t": t, "age": age, "score": rng.logistic(age + t)})
    truth = np.mean(expit(age + 1) - expit(age))
    return table.assign(y=1 * (table.score > 0)), adjusting(covariates=["age", "score"]), truth


def yes_or_no_copied(rng):
    t = rng.integers(0, 2, 3000)
    y = rng.binomial(1, 0.3 + 0.12 * t)
    logged = np.where(y ^ (rng.random(3000) < 0.01), "yes", "no")
    return pd.DataFrame({"t": t, "y": y, "logged": logged}), adjusting(covariates=["logged"]), 0.12


def leak_in_a_panel(rng):
    y, d = stores(rng)
    return study(y, d, 10, logged=np.log(y + 10 * d).round(4))


def close_baseline(rng, spread):
    """Last year's value gives an R² of 0.998, and the treatment does nothing."""
    before = rng.lognormal(5, spread, 800)
    noise = np.sqrt(0.002 * (1 - np.exp(-(spread**2))))
    y, t = before * rng.lognormal(0, noise, 800), rng.integers(0, 2, 800)
    return pd.DataFrame({"before": before, "t": t, "y": y}), adjusting(covariates=["before"]), 0


def steady_status(rng):
    before, t = rng.integers(0, 2, (2, 3000))
    y = before ^ (rng.random(3000) < 0.015)
    return pd.DataFrame({"before": before, "t": t, "y": y}), adjusting(covariates=["before"]), 0


_TOTALS = (
    *(total_on_top, uneven_subtotals, total_of_each_arm, doses_in_another_unit),
    *(total_beside_an_instrument, slip_at_a_cutoff, total_among_the_units, slip_in_a_cell),
)
_LEAKS = {name: partial(leaking, copy=copy) for name, copy in COPIES.items()} | {
    draw.__name__: draw for draw in (yes_or_no_from_a_score, yes_or_no_copied, leak_in_a_panel)
}
CASES = {
    **{draw.__name__: Case(draw, "total_row", 50, veto_is_right=True) for draw in _TOTALS},
    **{name: Case(draw, "outcome_with_tax", 50, True) for name, draw in _LEAKS.items()},
    **{
        draw.__name__: Case(draw) for draw in (long_tailed_revenue, long_tailed_dose, steady_status)
    },
    "close_baseline": Case(partial(close_baseline, spread=0.3)),
    "close_baseline_with_a_long_tail": Case(partial(close_baseline, spread=1.8)),
}
