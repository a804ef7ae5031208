"""Cutoffs, instruments and front doors."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from benchmarks._rough import Case

QUESTION = {"treatment": "t", "outcome": "y"}
INSTRUMENT = {"question": QUESTION, "graph": "z -> t -> y\nt <-> y"}


def at_cutoff(rng, score, curve, cutoff, noise=0.3, fuzzy=False):
    x = score(rng)
    wish = rng.normal(size=len(x))
    t = (wish + 1.6 * (x >= cutoff) > 0.8 if fuzzy else x >= cutoff).astype(int)
    y = curve(x) + 0.5 * t + noise * (wish + rng.normal(size=len(x))) / np.sqrt(2)
    design = {"kind": "discontinuity", "running": "x", "cutoff": cutoff}
    return pd.DataFrame({"x": x, "t": t, "y": y}), {"question": QUESTION, "design": design}, 0.5


def scored(score, curve, cutoff, kind="", draws=200, **more):
    return Case(partial(at_cutoff, score=score, curve=curve, cutoff=cutoff, **more), kind, draws)


def visits(rows):
    return lambda rng: rng.negative_binomial(4, 0.25, rows)


def incomes(rows):
    return lambda rng: rng.lognormal(10.2, 1.4, rows)


def unequal_sites(rng, sites, rows):
    """Each row's site, and whether that site was picked."""
    size = rng.lognormal(0, 1.2, sites)
    site = rng.choice(sites, rows, p=size / size.sum())
    return site, (rng.permutation(sites) % 2)[site]


def instrument_by_cluster(rng, sites=20):
    site, z = unequal_sites(rng, sites, 4000)
    need, luck = rng.normal(size=4000), rng.normal(0, 0.4, sites)
    t = (need + 1.3 * z > 0.7).astype(int)
    y = rng.normal(t + need / 2 + luck[site])
    table = pd.DataFrame({"site": site, "z": z, "t": t, "y": y})
    return table, INSTRUMENT | {"data": {"cluster": "site"}}, 1


def door_by_cluster(rng):
    site, t = unequal_sites(rng, 16, 3000)
    m = rng.normal(t + rng.normal(0, 0.4, 16)[site])
    table = pd.DataFrame({"site": site, "t": t, "m": m, "y": rng.normal(2 * m + t)})
    settings = {"question": QUESTION, "graph": "t -> m -> y\nt <-> y", "data": {"cluster": "site"}}
    return table, settings, 2


def examiners(rng, count=24, rows=15_000, spread=0.33, varying=1.0, direct=0.0, courts=0):
    """Each treats the rows of least merit. The effect is 1 at the middle rate of treatment."""
    who, merit = rng.integers(count, size=rows), rng.normal(size=rows)
    t = (merit < ndtri(0.5 + spread * np.linspace(-1, 1, count))[who]).astype(int)
    y = rng.normal(t * (1 + varying * merit) + merit + direct * rng.normal(size=count)[who], 0.6)
    table = pd.DataFrame({"z": np.char.add("e", who.astype(str)), "t": t, "y": y})
    if not courts:
        return table, INSTRUMENT, 1
    table = table.assign(court=np.char.add("c", (who % courts).astype(str)), y=y + who % courts)
    graph = INSTRUMENT["graph"] + "\ncourt -> z, y"
    return table.assign(id=who), INSTRUMENT | {"graph": graph, "data": {"cluster": "id"}}, 1


def two_nudges(rng):
    """Each moves a quarter of the rows, whose effects are 1 and 2."""
    z, z2 = rng.integers(2, size=(2, 6000))
    kind = rng.integers(4, size=6000)
    t = np.choose(kind, [0, z, z2, 1])
    table = pd.DataFrame({"z": z, "z2": z2, "t": t, "y": rng.normal(t * kind + kind / 2)})
    return table, INSTRUMENT | {"graph": "z, z2 -> t -> y\nt <-> y"}, 1.5


def curved_control(rng):
    age, need = rng.normal(size=(2, 3000))
    z = rng.binomial(1, expit(0.6 * age**2 - 0.5))
    t = (need + 1.2 * z > 0.6).astype(int)
    y = rng.normal(t + need + 0.3 * age**2)
    graph = INSTRUMENT["graph"] + "\nage -> z, y"
    return pd.DataFrame({"age": age, "z": z, "t": t, "y": y}), INSTRUMENT | {"graph": graph}, 1


def one_region(rng):
    """The graph leaves out that age raises income, which does no harm."""
    age, region = rng.normal(size=1500), rng.choice(["east", "west"], 1500)
    income = rng.normal(0.6 * age)
    t = rng.binomial(1, expit(0.4 * (age + income) - 0.5 * (region == "west")))
    y = rng.normal(t + age + income + (region == "west"))
    table = pd.DataFrame({"age": age, "income": income, "region": region, "t": t, "y": y})
    graph, data = "age, income, region -> t, y\nt -> y", {"where": 'region == "east"'}
    return table, {"question": QUESTION, "graph": graph, "data": data}, 1


CASES = {
    "visit_counts": scored(visits(100_000), np.log1p, 14, draws=100),
    "few_visits": scored(visits(10_000), np.log1p, 5, "visit_counts"),
    "fuzzy_rating": scored(
        lambda rng: rng.binomial(10, 0.6, 20_000), np.sqrt, 7, "visit_counts", fuzzy=True
    ),
    "income_cutoff": scored(incomes(30_000), np.log, 12_000),
    "low_income_cutoff": scored(incomes(20_000), np.log, 2_500, "income_cutoff"),
    "mostly_no_spend": scored(
        lambda rng: rng.lognormal(4, 1, 15_000) * (rng.random(15_000) < 0.2),
        np.log1p,
        50,
        "income_cutoff",
    ),
    "left_tail": scored(
        lambda rng: 100 - rng.lognormal(2, 1.2, 3000),
        lambda x: np.sqrt(100 - x),
        90,
        "income_cutoff",
    ),
    "instrument_by_cluster": Case(instrument_by_cluster),
    "twelve_sites": Case(partial(instrument_by_cluster, sites=12), "instrument_by_cluster"),
    "door_by_cluster": Case(door_by_cluster, "instrument_by_cluster"),
    "examiners": Case(examiners),
    "many_examiners": Case(partial(examiners, count=150, rows=4500, spread=0.2), "examiners"),
    "examiners_in_courts": Case(partial(examiners, count=60, rows=5000, courts=6), "examiners"),
    "meddling_examiners": Case(partial(examiners, rows=8000, direct=0.15), "examiners"),
    "two_nudges": Case(two_nudges, "examiners"),
    "curved_control": Case(curved_control),
    "one_region": Case(one_region, draws=50),
}
