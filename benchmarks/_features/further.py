"""Studies of other kinds of outcome, design, source and question."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._features.plain import Study

QUESTION = {"treatment": "t", "outcome": "y"}


def shoppers(rows):
    """Three arms. Most buy nothing, and a few spend a great deal."""
    rng = np.random.default_rng(0)
    keen, arm = rng.gamma(0.5, size=rows), rng.integers(3, size=rows)
    orders = rng.poisson(0.4 * keen * (1 + 0.05 * arm))
    columns = {
        "user": np.arange(rows),
        "arm": np.array(["control", "banner", "coupon"])[arm],
        "device": rng.choice(["phone", "tablet", "desktop"], rows, p=[0.6, 0.1, 0.3]),
        "spent_before": (rng.poisson(keen) * rng.lognormal(3, 0.8, rows)).round(2),
        "orders": orders,
        "revenue": (orders * rng.lognormal(3, 0.8, rows)).round(2),
        "left": rng.binomial(1, 0.02, rows),
    }
    return pd.DataFrame(columns)


def experiment(outcome, **settings):
    question = {"treatment": "arm", "control": "control", "outcome": outcome}
    return {"question": question, "confounders": [], **settings}


def lifts(rows):
    outcomes = {
        "revenue": {"scale": "relative", "cap": 0.999},
        "order_value": {"numerator": "revenue", "denominator": "orders"},
        "left": {"better": "lower", "role": "guardrail"},
    }
    settings = experiment(list(outcomes), outcomes=outcomes, covariates=["spent_before", "device"])
    settings["question"]["threshold"] = {"left": 0.005}
    return shoppers(rows), settings


def counts(users):
    rng = np.random.default_rng(0)
    levels = [["control", "banner"], [f"country {each}" for each in range(20)], [0, 1]]
    frame = pd.MultiIndex.from_product(levels, names=["arm", "country", "y"]).to_frame(index=False)
    rate = 0.04 + 0.002 * (frame["arm"] == "banner")
    frame["users"] = rng.poisson(users / 40 * np.where(frame["y"], rate, 1 - rate))
    return frame, experiment("y", blocks=["country"], data={"counts": "users"})


def query(events):
    """Ten events to a user."""
    users = shoppers(events // 10)
    frame = users.sample(events, replace=True, random_state=0)[["user", "arm", "revenue"]]
    text = "select user, arm, sum(revenue) as y from source group by user, arm"
    return frame, experiment("y", data={"query": text})


def patients(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, rows).round(),
            "marker": rng.lognormal(size=rows).round(2),
            "smoker": rng.binomial(1, 0.3, rows),
            "site": rng.choice(list("abcdefgh"), rows),
        }
    )
    risk = (frame["age"] - 60) / 20 + 0.3 * np.log1p(frame["marker"]) + 0.4 * frame["smoker"]
    confounders = list(frame)
    return frame.assign(t=rng.binomial(1, expit(risk - 0.5))), risk, confounders, rng


def survival(rows):
    frame, risk, confounders, rng = patients(rows)
    death = rng.exponential(2000 * np.exp(0.3 * frame["t"] - risk))
    lost = rng.uniform(200, 3000, rows)
    frame = frame.assign(days=np.ceil(np.minimum(death, lost)), died=1 * (death < lost))
    outcomes = {"y": {"time": "days", "event": "died", "horizon": 1000}}
    return frame, {"question": QUESTION, "confounders": confounders, "outcomes": outcomes}


def mediation(rows):
    frame, risk, confounders, rng = patients(rows)
    m = rng.normal(0.5 * frame["t"] + 0.3 * risk)
    frame = frame.assign(m=m, y=rng.normal(0.4 * frame["t"] + np.tanh(m) + risk))
    question = QUESTION | {"mediator": "m"}
    return frame, {"question": question, "confounders": confounders, "estimators": ["aipw"]}


def for_each(rows):
    frame, risk, confounders, rng = patients(rows)
    frame = frame.assign(y=rng.normal(frame["t"] + risk), region=rng.choice(list("NESW"), rows))
    settings = {"confounders": confounders, "estimators": ["aipw"], "for_each": "region"}
    return frame, {"question": QUESTION, **settings}


def changes(rows):
    rng = np.random.default_rng(0)
    later = rng.random(rows) < 0.5
    mobile = rng.binomial(1, 0.5 + 0.1 * later)
    wait = rng.lognormal(0.3 * mobile + 0.2 * later, 0.5)
    price = rng.normal(20, 3, rows)
    bought = rng.binomial(1, expit(1 - 0.5 * wait - 0.3 * mobile - 0.05 * price))
    month = np.where(later, "Dec", "Nov")
    columns = {"month": month, "mobile": mobile, "wait": wait, "price": price, "bought": bought}
    return pd.DataFrame(columns), {
        "graph": "mobile -> wait -> bought; mobile -> bought; price -> bought",
        "changes": {"drop": {"of": "bought", "by": "month", "from": "Nov", "to": "Dec"}},
    }


def series(days):
    rng, day = np.random.default_rng(0), np.arange(days)
    market = 100 + rng.normal(size=days).cumsum() / 4 + 5 * np.sin(2 * np.pi * day / 7)
    controls = {f"control_{each}": rng.normal(market) for each in range(5)}
    t = 1 * (day >= days - 40)
    columns = {"day": pd.date_range("2010-01-01", periods=days), "t": t, **controls}
    frame = pd.DataFrame(columns).assign(y=rng.normal(1.2 * market + 4 * t))
    design = {"kind": "series", "time": "day"}
    return frame, {"question": QUESTION, "design": design, "covariates": list(controls)}


def cross_sections(rows):
    """Fifty states of unequal size over twelve years, half of which adopt in three waves."""
    rng = np.random.default_rng(0)
    state = rng.choice(50, rows, p=rng.dirichlet(np.full(50, 3)))
    year, age = rng.integers(12, size=rows), rng.normal(40, 12, rows)
    t = 1 * (year >= np.where(state < 25, 5 + 2 * (state % 3), 99))
    shocks = rng.normal(size=(50, 1)) + rng.normal(0, 0.05, (50, 12))
    y = rng.normal(shocks[state, year] + 0.1 * year + age / 40 + 0.3 * t)
    frame = pd.DataFrame({"state": state, "year": 2010 + year, "age": age, "t": t, "y": y})
    design = {"kind": "cross_sections", "group": "state", "time": "year"}
    return frame, {"question": QUESTION, "design": design, "covariates": ["age"]}


def switching(units):
    """Promotions of two weeks, which come and go."""
    rng = np.random.default_rng(0)
    t = np.repeat(rng.random((units, 26)) < 0.15 * (np.arange(26) > 3), 2, axis=1)
    y = rng.normal(rng.normal(20, 3, (units, 1)) + rng.normal(size=52) + 2 * t)
    store, week = np.indices(t.shape).reshape(2, -1)
    frame = pd.DataFrame({"store": store, "week": week, "t": 1 * t.ravel(), "y": y.ravel()})
    design = {"kind": "panel", "unit": "store", "time": "week"}
    return frame, {"question": QUESTION, "design": design}


STUDIES = {
    "lifts": Study("An A/B test with a lift and a ratio", 50_000, "rows, 3 arms", lifts),
    "counts": Study("An A/B test from counts", 1_000_000, "users, 20 blocks", counts),
    "query": Study("A query over a file", 200_000, "events", query),
    "survival": Study("Time to an event", 2_000, "rows", survival),
    "mediation": Study("Mediation", 1_000, "rows", mediation),
    "for_each": Study("`for_each`", 2_000, "rows, 4 levels", for_each),
    "changes": Study("A change, by cause", 10_000, "rows", changes),
    "series": Study("One series", 300, "days, 5 controls", series),
    "cross_sections": Study("Repeated cross-sections", 50_000, "rows, 50 states", cross_sections),
    "switching": Study("A switching panel", 300, "units × 52 weeks", switching),
}
