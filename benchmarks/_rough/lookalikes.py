"""Sound studies that resemble a trap. Right is an interval that covers, and no veto."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import (
    Case,
    adjusting_for,
    cutoff_on,
    long_table,
    panel_of,
    stationary,
)


def league_table(rng):
    """Marathon times listed from fastest to slowest, with and without a coach."""
    age = rng.integers(20, 65, 700)
    t = rng.binomial(1, expit((age - 45) / 20))
    y = 170 + 0.9 * age - 12 * t + rng.gamma(6, 9, 700)
    table = pd.DataFrame({"age": age, "t": t, "y": y.round(2)}).sort_values("y", ignore_index=True)
    return table.assign(place=table.index + 1), adjusting_for("age"), -12


def sorted_by_arm_then_outcome(rng):
    """An experiment on seedlings, listed by arm and, within each arm, by height."""
    t = rng.binomial(1, 0.5, 400)
    table = pd.DataFrame({"t": t, "y": (rng.normal(30, 5, 400) + 1.5 * t).round(1)})
    return table.sort_values(["t", "y"], ignore_index=True), adjusting_for(), 1.5


def sorted_by_dose(rng):
    """Fields listed from the least fertiliser to the most."""
    soil = rng.uniform(2, 9, 500).round(1)
    t = (40 + 6 * soil + rng.uniform(0, 70, 500)).round()
    y = 2 + 0.4 * soil + 0.015 * t + rng.logistic(0, 0.4, 500)
    table = pd.DataFrame({"soil": soil, "t": t, "y": y.round(2)})
    return table.sort_values("t", ignore_index=True), adjusting_for("soil"), 0.015


def sorted_by_confounder(rng):
    """Patients listed by age, which drives both the drug and, along a curve, the outcome."""
    age = np.sort(rng.uniform(30, 90, 900)).round(1)
    t = rng.binomial(1, 0.12 + 0.76 * expit((age - 60) / 7))
    y = 95 - 0.012 * (age - 30) ** 2 + 3 * t + rng.normal(0, 5, 900)
    return pd.DataFrame({"age": age, "t": t, "y": y.round(1)}), adjusting_for("age"), 3


def independent_days(rng):
    """Days in order, where the weather carries all the memory of the adverts and the sales."""
    warmth = (14 + 6 * stationary(rng, 0.93, 600)).round(1)
    t = (60 + 2 * warmth + rng.uniform(-15, 15, 600)).round()
    y = (300 + 9 * warmth + 0.8 * t + rng.normal(0, 25, 600)).round()
    table = pd.DataFrame({"date": pd.date_range("2021-03-01", periods=600), "warmth": warmth})
    return table.assign(t=t, y=y), adjusting_for("warmth"), 0.8


def coin_flips_on_a_drifting_series(rng):
    """Daily waits that drift slowly, with a fresh coin deciding each day's rota."""
    t = rng.binomial(1, 0.5, 500)
    y = 40 + 6 * stationary(rng, 0.9, 500) - 2 * t + rng.normal(0, 3, 500)
    table = pd.DataFrame({"date": pd.date_range("2022-06-01", periods=500), "t": t})
    return table.assign(y=y.round(1)), adjusting_for(), -2


def few_distinct_rows(rng):
    """Renewals by plan and device: 2,500 different people in only 24 distinct rows."""
    plan, mobile = rng.choice(3, 2500, p=[0.6, 0.3, 0.1]), rng.binomial(1, 0.65, 2500)
    t = rng.binomial(1, 0.25 + 0.15 * plan + 0.1 * mobile)
    table = pd.DataFrame({"plan": np.array(["basic", "plus", "pro"])[plan], "mobile": mobile})
    table = table.assign(t=t, y=rng.binomial(1, 0.3 + 0.17 * plan - 0.08 * mobile + 0.07 * t))
    return table.sort_values(list(table), ignore_index=True), adjusting_for("plan", "mobile"), 0.07


def flat_fares(rng):
    """Takings that look continuous but come from a short price list, so that rows often match."""
    zone = rng.choice(5, 1500, p=[0.4, 0.25, 0.15, 0.12, 0.08])
    fare = np.array([2.85, 3.45, 4.15, 5.35, 6.95])[zone]
    t = rng.binomial(1, 0.3 + 0.08 * zone)
    y = 2.85 * rng.poisson(1.5 + 0.4 * t) + fare * rng.poisson(2, 1500)
    return pd.DataFrame({"fare": fare, "t": t, "y": y.round(2)}), adjusting_for("fare"), 2.85 * 0.4


def weight_at_baseline(rng):
    """A diet taken up by heavier people, whose earlier weight gives an R² of 0.992."""
    before = rng.gamma(25, 3.4, 600).round(1)
    t = rng.binomial(1, 0.15 + 0.7 * expit((before - 85) / 15))
    y = 1 + before - 1.2 * t + rng.normal(0, 1.4, 600)
    return pd.DataFrame({"before": before, "t": t, "y": y.round(1)}), adjusting_for("before"), -1.2


def balances_a_month_apart(rng):
    """A savings experiment in which last month's skewed balance gives an R² of 0.997."""
    before, t = rng.gamma(2, 2500, 1000).round(2), rng.binomial(1, 0.5, 1000)
    y = 500 + 1.004 * before + 40 * t + rng.laplace(0, 125, 1000)
    table = pd.DataFrame({"before": before, "t": t, "y": y.round(2)})
    return table, adjusting_for(covariates=["before"]), 40


def unused_cities(rng):
    """Riders randomised one by one, and listed under 30 unequal cities that shift their fares."""
    share = 1 / np.arange(2, 32)
    city, t = np.sort(rng.choice(30, 1500, p=share / share.sum())), rng.binomial(1, 0.5, 1500)
    y = rng.uniform(15, 45, 30)[city] + 2 * t + rng.gamma(3, 4, 1500)
    return (
        pd.DataFrame({"city": [f"c{k}" for k in city], "t": t, "y": y.round(2)}),
        adjusting_for(),
        2,
    )


def unused_unique_id(rng):
    """One row to a claimant, with a serial number, a reference and a birthday that go unused."""
    serial, score = 50_000 + np.cumsum(rng.integers(1, 9, 800)), rng.normal(0, 1, 800).round(2)
    t = rng.binomial(1, expit(0.7 * score))
    table = pd.DataFrame({"customer_id": serial, "reference": [f"K{k:X}" for k in serial]})
    table = table.assign(birthday=rng.integers(1, 366, 800), score=score, t=t)
    return table.assign(y=rng.poisson(6 + 8 * expit(score) - t)), adjusting_for("score"), -1


def unused_bands_of_a_confounder(rng):
    """Income is adjusted for; its 20 bands, which predict treatment and outcome, go unused."""
    income = rng.lognormal(10.4, 0.5, 1200).round()
    rich = (np.log(income) - 10.4) / 0.5
    t = rng.binomial(1, 0.1 + 0.8 * expit(1.8 * rich))
    band = [f"band {k + 1}" for k in pd.qcut(income, 20, labels=False)]
    y = 60 + 9 * rich + 2.5 * t + rng.normal(0, 5, 1200)
    table = pd.DataFrame({"income": income, "band": band, "t": t, "y": y.round(1)})
    return table, adjusting_for("income"), 2.5


def unused_names_for_the_arms(rng):
    """An experiment whose arm is repeated as a label, and as 24 mailing codes that do nothing."""
    t = rng.binomial(1, 0.5, 1400)
    table = pd.DataFrame({"variant": np.where(t, "new", "old"), "t": t})
    table["mailing"] = [f"m{k}" for k in 12 * t + rng.integers(12, size=1400)]
    return table.assign(y=rng.binomial(1, 0.2 + 0.12 * t)), adjusting_for(), 0.12


def unused_copies_of_the_outcome(rng):
    """Distances with their rounded conversion and their band beside them, neither in the study."""
    load = rng.uniform(0, 400, 500).round()
    t = rng.binomial(1, expit((200 - load) / 150))
    y = (420 - 0.2 * load + 14 * t + rng.normal(0, 25, 500)).round(1)
    table = pd.DataFrame({"load": load, "t": t, "y": y, "miles": (y / 1.609).round(1)})
    return table.assign(band=(y // 10 * 10).astype(int)), adjusting_for("load"), 14


def honest_heavy_revenue(rng):
    """An even experiment in which a third buy, and the top hundredth brings a third of revenue."""
    t = rng.binomial(1, 0.5, 3000)
    y = rng.binomial(1, 0.3 + 0.06 * t) * rng.lognormal(3, 1.4, 3000)
    return pd.DataFrame({"t": t, "y": y.round(2)}), adjusting_for(), 0.06 * np.exp(3 + 1.4**2 / 2)


def whole_marks(rng):
    """A scholarship from a mark of 60, where every mark is a whole number and none is favoured."""
    mark = rng.normal(58, 14, 2500).round().clip(0, 100).astype(int)
    y = rng.binomial(1, 0.1 + 0.006 * mark + 0.15 * (mark >= 60))
    return pd.DataFrame({"mark": mark, "y": y}), cutoff_on("mark", 60), 0.15


def every_score_rounded(rng):
    """Credit scores that are all multiples of five, with a better offer from 650."""
    score = 5 * (rng.normal(660, 70, 2500) / 5).round().astype(int)
    y = 2000 + 6 * (score - 650) + 400 * (score >= 650) + rng.gamma(4, 250, 2500)
    return pd.DataFrame({"score": score, "y": y.round()}), cutoff_on("score", 650), 400


def independent_days_at_a_cutoff(rng):
    """One row a day around a change of recipe, with a smooth trend and independent noise."""
    day = np.arange(1, 601)
    y = 70 + 0.02 * day - 1e-5 * day**2 + 3 * (day >= 330) + rng.normal(0, 2.5, 600)
    return pd.DataFrame({"day": day, "y": y.round(2)}), cutoff_on("day", 330), 3


def unlike_levels_moving_alike(rng):
    """Treated branches are twice the size of the rest, and each month adds the same to all."""
    large, month = (np.arange(70) < 25)[:, None], np.arange(12)
    on = large & (month >= 8)
    common = 3 * month + 15 * np.sin(month) + 25 * (month >= 8)
    y = rng.gamma(16, np.where(large, 25, 12)) + common + 10 * on + rng.normal(0, 9, on.shape)
    return long_table("branch", "month", month + 1, on, y.round(1)), panel_of("branch", "month"), 10


def like_levels_growing_in_proportion(rng):
    """Sites chosen by lot from 100 that all grow by 6% a year; the treatment adds 8%."""
    on = (rng.permutation(100) < 45)[:, None] & (np.arange(9) >= 5)
    usual = rng.lognormal(6, 0.35, (100, 1)) * 1.06 ** np.arange(9)
    usual *= rng.lognormal(0, 0.05, on.shape)
    table = long_table(
        "site", "year", np.arange(2014, 2023), on, (usual * (1 + 0.08 * on)).round(1)
    )
    return table, panel_of("site", "year"), 0.08 * usual[on].mean()


def small_counts_with_zeros_and_gaps(rng):
    """Falls on 140 wards, with the zeros recorded and a tenth of the returns lost at random."""
    on = (np.arange(140) < 60)[:, None] & (np.arange(12) >= 7)
    y = rng.poisson(rng.uniform(0.7, 2, (140, 1)) - 0.4 * on)
    table = long_table("ward", "month", np.arange(1, 13), on, y)
    table = table[rng.random(len(table)) > 0.1].reset_index(drop=True)
    return table, panel_of("ward", "month"), -0.4


def large_counts_with_gaps(rng):
    """Counts of cyclists that are never near zero, from counters that fail at random."""
    on = (np.arange(80) < 30)[:, None] & (np.arange(14) >= 8)
    y = rng.poisson(rng.uniform(25, 90, (80, 1)) + 6 * np.cos(np.arange(14) / 2) + 5 * on)
    table = long_table("counter", "week", np.arange(1, 15), on, y)
    table = table[rng.random(len(table)) > 0.15].reset_index(drop=True)
    return table, panel_of("counter", "week"), 5


def large_units_no_noisier(rng):
    """The four largest of 60 reservoirs are treated after three years; noise is alike in all."""
    on = (np.arange(60) >= 56)[:, None] & (np.arange(5) >= 3)
    level = np.sort(rng.lognormal(5, 0.7, (60, 1)), axis=0)
    y = 30 + level + rng.normal(0, 3, 5) + 8 * on + rng.normal(0, 4, on.shape)
    table = long_table("reservoir", "year", np.arange(2018, 2023), on, y.round(1))
    return table, panel_of("reservoir", "year"), 8


CASES = {
    "league_table": Case(league_table, draws=50),
    "sorted_by_arm_then_outcome": Case(sorted_by_arm_then_outcome),
    "sorted_by_dose": Case(sorted_by_dose, draws=50),
    "sorted_by_confounder": Case(sorted_by_confounder, draws=50),
    "independent_days": Case(independent_days, draws=50),
    "coin_flips_on_a_drifting_series": Case(coin_flips_on_a_drifting_series),
    "few_distinct_rows": Case(few_distinct_rows, draws=50),
    "flat_fares": Case(flat_fares, draws=50),
    "weight_at_baseline": Case(weight_at_baseline, draws=50),
    "balances_a_month_apart": Case(balances_a_month_apart),
    "unused_cities": Case(unused_cities),
    "unused_unique_id": Case(unused_unique_id, draws=50),
    "unused_bands_of_a_confounder": Case(unused_bands_of_a_confounder, draws=50),
    "unused_names_for_the_arms": Case(unused_names_for_the_arms),
    "unused_copies_of_the_outcome": Case(unused_copies_of_the_outcome, draws=50),
    "honest_heavy_revenue": Case(honest_heavy_revenue),
    "whole_marks": Case(whole_marks),
    "every_score_rounded": Case(every_score_rounded),
    "independent_days_at_a_cutoff": Case(independent_days_at_a_cutoff),
    "unlike_levels_moving_alike": Case(unlike_levels_moving_alike),
    "like_levels_growing_in_proportion": Case(like_levels_growing_in_proportion),
    "small_counts_with_zeros_and_gaps": Case(small_counts_with_zeros_and_gaps),
    "large_counts_with_gaps": Case(large_counts_with_gaps),
    "large_units_no_noisier": Case(large_units_no_noisier),
}
