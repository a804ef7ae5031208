"""Sound studies that adjust for confounders, and experiments."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import Case

QUESTION = {"treatment": "t", "outcome": "y"}


def lone_regions(rng):
    """36 schools are randomised whole, and six of them are alone in their district."""
    district = np.where(np.arange(36) < 6, np.arange(36) + 3, np.arange(36) % 3)
    schools = pd.DataFrame(
        {
            "school": np.arange(36),
            "district": [f"d{k}" for k in district],
            "funding": rng.normal(size=36),
            "t": rng.permutation(np.arange(36) % 2),
        }
    )
    schools["y"] = 0.5 * schools.t + 0.4 * schools.funding + rng.normal(size=36)
    pupils = schools.loc[schools.index.repeat(rng.integers(15, 40, 36))]
    pupils = pupils.assign(y=pupils.y + rng.normal(size=len(pupils)))
    settings = {"confounders": [], "covariates": ["funding", "district"]}
    return pupils, {"question": QUESTION, **settings, "data": {"cluster": "school"}}, 0.5


def small_levels(rng):
    """A discount's depth, over 300 shoppers who are seen about five times each."""
    shopper = rng.integers(300, size=1500)
    thrift = rng.normal(size=300)[shopper]
    basket = thrift + rng.normal(size=1500)
    t = 0.8 * basket + rng.normal(size=1500)
    y = 0.3 * t + basket + 2 * thrift + rng.normal(size=1500)
    table = pd.DataFrame({"shopper": [f"s{k}" for k in shopper], "basket": basket, "t": t, "y": y})
    return table, {"question": QUESTION, "confounders": ["shopper", "basket"]}, 0.3


def small_levels_two_arms(rng):
    """A drug, given by 250 doctors with about six patients each."""
    doctor = rng.integers(250, size=1500)
    habit = rng.normal(size=250)[doctor]
    frailty = 0.7 * habit + rng.normal(size=1500)
    t = rng.binomial(1, expit(0.6 * frailty + 0.4 * habit))
    y = t + frailty + 2 * habit + rng.normal(size=1500)
    table = pd.DataFrame({"doctor": [f"d{k}" for k in doctor], "frailty": frailty, "t": t, "y": y})
    return table, {"question": QUESTION, "confounders": ["doctor", "frailty"]}, 1


def sentinel_codes(rng):
    """Eight survey scores, in which 4% of the answers are the code 9999."""
    scores = rng.normal(5, 1.5, (1000, 8))
    skipped = rng.random(scores.shape) < 0.04
    need = np.where(skipped, 0, scores - 5).sum(axis=1) / 4
    t = rng.binomial(1, expit(need))
    table = pd.DataFrame(np.where(skipped, 9999, scores)).add_prefix("q")
    settings = {"question": QUESTION, "confounders": list(table)}
    return table.assign(t=t, y=0.5 * t + need + 0.3 * rng.normal(size=1000)), settings, 0.5


def weak_confounders(rng):
    """Eighty confounders on 450 rows, each of which matters a little."""
    table = pd.DataFrame(rng.normal(size=(450, 80))).add_prefix("x")
    risk = table.to_numpy() @ np.resize([1, -1, 1], 80) / 9
    settings, t = {"question": QUESTION, "confounders": list(table)}, rng.binomial(1, expit(risk))
    return table.assign(t=t, y=0.5 * t + risk + rng.normal(size=450)), settings, 0.5


def sparse_revenue(rng):
    """A 4% holdout, where one visitor in forty buys and the amounts are log-normal."""
    t = rng.binomial(1, 0.96, 20_000)
    y = rng.binomial(1, 0.025, 20_000) * rng.lognormal(3.5, 1.4, 20_000)
    return pd.DataFrame({"t": t, "y": y}), {"question": QUESTION, "confounders": []}, 0


def weak_confounders_varying(rng):
    """Sixty weak confounders; a fifth are treated, and the effect grows with the risk."""
    table = pd.DataFrame(rng.normal(size=(700, 60))).add_prefix("x")
    risk = table.to_numpy() @ np.resize([1, -1, 1], 60) / np.sqrt(60)
    t = rng.binomial(1, expit(0.8 * risk - 1.5))
    y = (0.5 + risk) * t + risk + 0.5 * rng.normal(size=700)
    return table.assign(t=t, y=y), {"question": QUESTION, "confounders": list(table)}, 0.5


def sparse_revenue_by_customer(rng):
    """A 4% holdout of 2,000 customers with ten periods each. One in twenty spends, every period."""
    customer = np.repeat(np.arange(2000), 10)
    habit = rng.binomial(1, 0.05, 2000) * rng.lognormal(3, 1.4, 2000)
    table = pd.DataFrame({"customer": customer, "t": rng.binomial(1, 0.96, 2000)[customer]})
    settings = {"question": QUESTION, "confounders": [], "data": {"cluster": "customer"}}
    return table.assign(y=habit[customer] * rng.gamma(4, 0.25, 20_000)), settings, 0


def skewed_confounders(rng):
    """Three log-normal sizes, which act through their logarithms."""
    logs = rng.normal(size=(600, 3))
    table = pd.DataFrame(np.exp(1.5 * logs)).add_prefix("size")
    t = rng.binomial(1, expit(0.55 * logs.sum(axis=1)))
    y = t + logs.sum(axis=1) + 0.5 * rng.normal(size=600)
    return table.assign(t=t, y=y), {"question": QUESTION, "confounders": list(table)}, 1


CASES = {
    "lone_regions": Case(lone_regions),
    "small_levels": Case(small_levels, draws=50),
    "small_levels_two_arms": Case(small_levels_two_arms, kind="small_levels", draws=50),
    "sentinel_codes": Case(sentinel_codes, draws=50),
    "weak_confounders": Case(weak_confounders, draws=50),
    "weak_confounders_varying": Case(weak_confounders_varying, kind="weak_confounders", draws=50),
    "sparse_revenue": Case(sparse_revenue),
    "sparse_revenue_by_customer": Case(sparse_revenue_by_customer, kind="sparse_revenue"),
    "skewed_confounders": Case(skewed_confounders, draws=50),
}
