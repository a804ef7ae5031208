"""Lifts and ratios of totals: against tea-tasting, and how often their intervals hold the truth.

`python -m benchmarks.lifts [DRAWS] [PART ...]`, where a part is `peer` or the name of a study.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
import tea_tasting as tt
from scipy.special import expit

from benchmarks._shared import gated, percent, repeat, show

METRICS = {
    "revenue": ("revenue",),
    "order_value": ("revenue", "orders"),
    "orders_per_session": ("orders", "sessions"),
}
ESTIMATORS = ("lin", "regression", "aipw")
SIZES = (1_000, 4_000, 20_000)
FIRST_SEED = 1_000


def relative(columns):
    return {"scale": "relative"} | (
        dict(zip(("numerator", "denominator"), columns, strict=True)) if columns[1:] else {}
    )


def against_peer(size, adjusted, metric, seed):
    """Both tools get the same covariates: the earlier values of the metric's own columns."""
    frame = tt.make_users_data(rng=seed, n_users=size, covariates=True, return_type="pandas")
    columns = METRICS[metric]
    covariates = [f"{name}_covariate" for name in columns] * adjusted
    kind = tt.RatioOfMeans if columns[1:] else tt.Mean
    peer = kind(*columns, *covariates).analyze(frame, 0, 1, "variant")
    width = peer.rel_effect_size_ci_upper - peer.rel_effect_size_ci_lower
    settings = {
        "question": {"treatment": "variant", "outcome": metric},
        "confounders": [],
        "covariates": covariates,
        "outcomes": {metric: relative(columns)},
        "estimators": list(ESTIMATORS),
    }
    return [
        {
            "cell": (f"{size:,}", "yes" if adjusted else "no", f"`{answer.estimator}`"),
            "gap": abs(answer.estimate - peer.rel_effect_size) / (width / 3.92),
            "sound": answer.verdict != "unreliable",
            "width": (answer.ci_high - answer.ci_low) / width,
        }
        for (answer,) in (each.answers for each in gated(frame, settings, *ESTIMATORS))
    ]


def shoppers(seed, size, *, confounded=False, clustered=False, tail=0.6, rate=0.0):
    """Skewed and mostly zero. The treatment moves orders, and their value, more for some users.

    Also gives the expected columns without and with the treatment.
    """
    rng = np.random.default_rng(seed)
    group = rng.integers(size // 25, size=size)
    common = rng.normal(size=(2, size // 25))[:, group] * clustered
    keen, rich = rng.normal(size=(2, size))
    chance = expit(confounded * (0.6 * keen + 0.5 * np.abs(rich) - 0.4))
    t = 1.0 * (common[0] > 0 if clustered else rng.random(size) < chance)
    arms = np.array([[0.0], [1.0]])
    visits = np.exp(rate - 0.9 + 0.5 * keen + 0.3 * common[1] + arms * (0.25 + 0.1 * keen))
    price = 20 * np.exp(0.3 * np.abs(rich) + 0.15 * keen - 0.08 * arms)

    def bought(mean, value):
        orders = rng.poisson(mean)
        return orders, orders * value * rng.lognormal(-(tail**2) / 2, tail, size)

    orders, revenue = bought(*(np.choose(t.astype(int), each) for each in (visits, price)))
    frame = pd.DataFrame({"t": t, "keen": keen, "rich": rich, "group": group})
    frame["orders_before"], frame["revenue_before"] = bought(4 * visits[0], price[0])
    days = np.exp(3 + 0.4 * rich)
    frame = frame.assign(orders=orders, revenue=revenue, bought=1.0 * (orders > 0), days=days)
    expected = {"orders": visits, "revenue": visits * price, "bought": 1 - np.exp(-visits)}
    return frame, expected | {"days": days + 0 * arms}


OUTCOMES = {
    "revenue": relative(["revenue"]),
    "bought": relative(["bought"]),
    "order_value": {"numerator": "revenue", "denominator": "orders"},
    "order_value_lift": relative(["revenue", "orders"]),
    "order_rate": relative(["orders", "days"]),
}
EXPERIMENT = {"confounders": []}
CUPED = EXPERIMENT | {"covariates": ["orders_before", "revenue_before"]}
ADJUSTED = {"confounders": ["keen", "rich"]}
STUDIES = {
    "experiment": ({}, EXPERIMENT),
    "long_tail": ({"tail": 1.3}, EXPERIMENT),
    "rare": ({"rate": -3.0}, EXPERIMENT),
    "clusters": ({"clustered": True}, EXPERIMENT | {"data": {"cluster": "group"}}),
    "covariates": ({}, CUPED),
    "covariates_aipw": ({}, CUPED | {"primary": "aipw"}),
    "covariates_regression": ({}, CUPED | {"primary": "regression"}),
    "confounded": ({"confounded": True}, ADJUSTED),
    "confounded_att": ({"confounded": True}, ADJUSTED | {"question": {"estimand": "att"}}),
    "confounded_regression": ({"confounded": True}, ADJUSTED | {"primary": "regression"}),
}


@cache
def truths(study):
    shape, settings = STUDIES[study]
    frame, expected = shoppers(0, 2_000_000, **shape)
    rows = frame["t"] >= (settings.get("question", {}).get("estimand") == "att")
    means = {name: values[:, rows].mean(axis=1) for name, values in expected.items()}
    found = {}
    for name, each in OUTCOMES.items():
        low, high = means[each.get("numerator", name)] / means.get(each.get("denominator"), 1)
        found[name] = high / low - 1 if "scale" in each else high - low
    return found


def simulate(study, seed, outcomes=OUTCOMES):
    shape, settings = STUDIES[study]
    question = {"treatment": "t", "outcome": list(outcomes), **settings.get("question", {})}
    given = settings | {"seed": seed, "question": question, "outcomes": outcomes}
    (found,) = gated(shoppers(seed, 3_000, **shape)[0], given)
    return [
        {
            "cell": (study, f"`{answer.outcome}`"),
            "sound": (sound := answer.verdict != "unreliable"),
            "covered": sound
            and (answer.ci_low or -np.inf) <= truths(study)[answer.outcome]
            and truths(study)[answer.outcome] <= (answer.ci_high or np.inf),
        }
        for answer in found.answers
    ]


def cells(function, arguments):
    rows = pd.DataFrame([row for found in repeat(function, arguments) for row in found])
    return rows.groupby("cell", sort=False) if len(rows) else []


def main(draws="500", *parts):
    seeds = range(FIRST_SEED, FIRST_SEED + int(draws))
    if "peer" in parts or not parts:
        cases = [(n, a, m, s) for n in SIZES for a in (0, 1) for m in METRICS for s in seeds[:10]]
        show(
            [
                *("Users", "Covariates", "Estimator", "Largest gap (standard errors)"),
                *("Width over tea-tasting's, mean", "Largest", "Vetoed"),
            ],
            (
                [
                    *cell,
                    *(f"{x:.3f}" for x in (own["gap"].max(), *own["width"].agg(["mean", "max"]))),
                    int((~own["sound"]).sum()),
                ]
                for cell, own in cells(against_peer, cases)
            ),
        )
    cases = [(study, seed) for study in STUDIES if study in parts or not parts for seed in seeds]
    show(
        ["Study", "Outcome", "Gates pass (%)", "Covered then (%)"],
        (
            [*cell, percent(own["sound"]), percent(own["covered"][own["sound"]])]
            for cell, own in cells(simulate, cases)
        ),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
