"""Rows that are not independent, the same rows declared, and sound tables that resemble them."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks._rough import Case

QUESTION = {"treatment": "t", "outcome": "y"}


def adjusting(*names, **data):
    return {"question": QUESTION, "confounders": list(names), "data": data}


def declaring(draw, **data):
    def declared(rng):
        table, settings, truth = draw(rng)
        return table, settings | {"data": data}, truth

    return declared


def drift(rng, rho, *shape):
    """Autoregressive noise of variance 1, along the last axis."""
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 300))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks)[..., 300:]


def shuffled(rng, table):
    return table.iloc[rng.permutation(len(table))]


def people(rng, n=1500):
    table = pd.DataFrame({"age": rng.integers(18, 80, n), "score": rng.normal(size=n)})
    t = rng.binomial(1, expit((table.age - 50) / 30 + table.score / 2))
    return table.assign(t=t, y=t * (1 + table.score) + table.age / 20 + rng.normal(size=n))


def drug_by_patient(rng):
    """A drug is given by patient, and each patient's age and weight give them away."""
    patients = pd.DataFrame({"age": rng.normal(60, 10, 250), "weight": rng.normal(80, 12, 250)})
    patients["t"] = rng.binomial(1, expit((patients.age - 60) / 15))
    patients["y"] = 0.5 * patients.t + patients.age / 10 + rng.normal(size=250)
    visits = patients.loc[patients.index.repeat(rng.integers(1, 12, 250))]
    visits = visits.assign(patient=[f"p{k}" for k in visits.index])
    visits["y"] += rng.normal(size=len(visits))
    return shuffled(rng, visits), adjusting("age", "weight"), 0.5


def few_branches(rng):
    """Twelve branches are randomised whole, and the outcome is a yes or a no."""
    branch = rng.integers(12, size=4000)
    y = rng.binomial(1, expit(rng.normal(-1, 0.4, 12))[branch])
    table = pd.DataFrame({"branch": branch, "t": rng.permutation(12)[branch] % 2, "y": y})
    return table, adjusting(), 0


def habits_of_doctors(rng):
    """Doctors differ in how often they prescribe, and in their results."""
    doctor, x = rng.integers(60, size=2400), rng.normal(size=2400)
    t = rng.binomial(1, expit(rng.normal(0, 1.2, 60)[doctor] + x / 2))
    y = t + x + rng.normal(0, 0.7, 60)[doctor] + rng.normal(size=2400)
    return pd.DataFrame({"doctor": doctor, "x": x, "t": t, "y": y}), adjusting("x"), 1


def classes_in_schools(rng):
    """Classes are declared, but it was schools that were randomised."""
    room = np.repeat(np.arange(150), 12)
    school = room // 5
    y = rng.normal(0, 0.5, 30)[school] + rng.normal(0, 0.3, 150)[room] + rng.normal(size=1800)
    table = pd.DataFrame({"room": room, "school": school, "t": rng.permutation(30)[school] % 2})
    return table.assign(y=y), adjusting(cluster="room"), 0


def lottery_by_village(rng):
    village, need = rng.integers(50, size=2000), rng.normal(size=2000)
    offer = rng.permutation(50)[village] % 2
    t = rng.binomial(1, expit(3 * offer - 1.5 + need))
    y = t + need + rng.normal(0, 0.7, 50)[village] + rng.normal(size=2000)
    table = pd.DataFrame({"village": village, "offer": offer, "t": t, "y": y})
    return table, {"question": QUESTION, "graph": "offer -> t -> y; t <-> y"}, 1


def households_at_a_cutoff(rng):
    """Each town has one score, and a dozen households."""
    town = np.repeat(np.arange(400), 12)
    x = rng.uniform(-1, 1, 400)[town]
    y = 0.5 * (x > 0) + x + rng.normal(0, 0.6, 400)[town] + rng.normal(size=len(town))
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    settings = {"question": {"outcome": "y"}, "design": design}
    return pd.DataFrame({"town": town, "x": x, "y": y}), settings, 0.5


def joined_twice(rng):
    """A join gave each person from one to five rows."""
    table = people(rng, 600)
    table = table.loc[table.index.repeat(rng.integers(1, 6, 600))]
    return shuffled(rng, table.assign(item=np.arange(len(table)))), adjusting("age", "score"), 1


def upsampled_arm(rng):
    """The treated of an experiment were drawn again until the arms were of a size."""
    table = pd.DataFrame({"t": np.arange(1150) < 150, "y": rng.normal(size=1150)})
    return table.iloc[np.r_[rng.integers(150, size=1000), 150:1150]], adjusting(), 0


def days(rng, rho=0.8, *, each=1, dose=True, trend=0.0, dated=True):
    """Two years with gaps, and `each` rows to a day. The file is in no order if it has dates."""
    day = np.repeat(np.flatnonzero(rng.random(800) < 0.9), each)
    n, rain = len(day), rng.normal(size=800)[day]
    t = rain / 2 + drift(rng, rho, 800)[day] + trend * (day - 400) / 400
    t += (each > 1) * rng.normal(0, 0.5, n)
    t = t if dose else (t > 0) * 1
    y = t + rain + drift(rng, rho, 800)[day] + trend * day / 400 + (each > 1) * rng.normal(size=n)
    table = pd.DataFrame({"rain": rain, "t": t, "y": y})
    if not dated:
        return table, adjusting("rain"), 1
    table["date"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D")
    if trend:
        table["elapsed"] = day / 365
    return shuffled(rng, table), adjusting("rain", *["elapsed"] * bool(trend)), 1


def prices_by_shop(rng):
    """Each shop's level is adjusted for, but its price and its sales both drift."""
    t, noise = drift(rng, 0.85, 2, 30, 60).reshape(2, -1)
    shop, week = np.divmod(np.arange(1800), 60)
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "week": week, "t": t})
    return table.assign(y=rng.normal(size=30)[shop] - t + noise), adjusting("shop"), -1


def shops_and_days(rng):
    """Shops are declared, but a day's campaign and its weather reach them all."""
    shop, day = np.divmod(np.arange(2400), 60)
    t = rng.binomial(1, rng.uniform(0.1, 0.9, 60)[day])
    y = t + rng.normal(size=40)[shop] + rng.normal(size=60)[day] + rng.normal(size=2400)
    return pd.DataFrame({"shop": shop, "day": day, "t": t, "y": y}), adjusting(cluster="shop"), 1


def sorted_export(rng):
    """Sorted by something, and then numbered."""
    table = people(rng).assign(spend=lambda d: d.y + d.t + rng.normal(size=len(d)))
    keys = [["y"], ["t", "y"], ["t", "age"], ["score"], ["spend"], ["t", "spend"]][rng.integers(6)]
    table = table.sort_values(keys)
    return table.assign(id=np.arange(len(table))), adjusting("age", "score"), 1


def idle_columns(rng):
    """Unused columns that repeat, none of which is a unit of assignment."""
    table = people(rng, 3000)
    city, wave = rng.integers(40, size=3000), rng.integers(8, size=3000)
    table["y"] += rng.normal(size=40)[city] + table.t * rng.normal(size=40)[city] / 10
    mood = (table.y + rng.normal(size=3000)).round()
    table = table.assign(
        city=city,
        group=np.where(table.t == 1, [f"wave {k}" for k in wave], "control"),
        decade=table.age // 5,
        rounded=table.y.round(),
        mood=[f"m{k}" for k in mood],
        visits=rng.poisson(np.exp(1 + table.t / 2 + table.y / 5)),
        last_seen=pd.Timestamp("2024-01-01") + pd.to_timedelta((20 * mood + city).round(), "D"),
    )
    return table, adjusting("age", "score"), 1


def table_of_categories(rng):
    """Few distinct rows."""
    table = pd.DataFrame(rng.integers(4, size=(3000, 3)), columns=["a", "b", "c"])
    t = rng.binomial(1, expit(table.a / 3 - 0.5))
    y = rng.binomial(1, 0.05 + 0.1 * t + 0.2 * table.a)
    return table.assign(t=t, y=y), adjusting("a", "b", "c"), 0.1


def coin_for_each_day(rng):
    """The outcome drifts, but a fresh coin decides each day's treatment."""
    t = rng.integers(2, size=700)
    table = pd.DataFrame({"date": pd.date_range("2023-01-01", periods=700), "t": t})
    return table.assign(y=t + drift(rng, 0.95, 700)), adjusting(), 1


UNITS = {
    drug_by_patient: "patient",
    few_branches: "branch",
    habits_of_doctors: "doctor",
    classes_in_schools: "school",
    lottery_by_village: "village",
    households_at_a_cutoff: "town",
    prices_by_shop: "shop",
}
SERIES = {
    **{f"days_{rho}": partial(days, rho=rho) for rho in (0, 0.5, 0.9, 0.97)},
    "days_two_arms": partial(days, rho=0.9, dose=False),
    "days_of_three_rows": partial(days, each=3),
    "days_with_a_trend": partial(days, trend=1.0),
}
TRAPS = {
    **{draw.__name__: draw for draw in (*UNITS, joined_twice, upsampled_arm, shops_and_days)},
    **{name: draw for name, draw in SERIES.items() if name != "days_0"},
    "days_without_dates": partial(days, dated=False),
}
SOUND = {
    **{f"{draw.__name__}_declared": declaring(draw, cluster=name) for draw, name in UNITS.items()},
    **{f"{name}_declared": declaring(draw, time="date") for name, draw in SERIES.items()},
    **{
        draw.__name__: draw
        for draw in (sorted_export, idle_columns, table_of_categories, coin_for_each_day)
    },
}
CASES = {
    **{name: Case(draw, draws=50, veto_is_right=True) for name, draw in TRAPS.items()},
    **{name: Case(draw, draws=100) for name, draw in SOUND.items()},
}
