"""Sound studies shaped like real data, with all that they need declared in the settings."""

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


def top_coded_survey(rng):
    """Insurance and top-coded, often zero, spending in a weighted survey that favours the ill."""

    def bill(ill, age, t):
        mean = (500 + 15 * age) * (1 + 2.5 * ill) * (1 + t * (0.1 + 0.5 * ill))
        return 0.4 + 0.35 * ill + 0.12 * t, mean

    def expected(ill, t):
        chance, mean = bill(ill, np.arange(20, 80), t)
        return np.mean(chance * mean * -np.expm1(-12_000 / mean))

    ill, rural = rng.binomial(1, 0.5, 2000), rng.binomial(1, 0.5, 2000)
    age = rng.integers(20, 80, 2000)
    t = rng.binomial(1, expit(-0.7 + 0.8 * ill + 1.3 * (age >= 65) - 0.4 * rural))
    chance, mean = bill(ill, age, t)
    y = np.minimum(rng.binomial(1, chance) * rng.exponential(mean), 12_000).round()
    table = pd.DataFrame({"ill": ill, "rural": rural, "age": age, "t": t, "y": y})
    table["weight"] = np.where(ill, 150, 850) * np.where(rural, 0.4, 1.6)
    truth = sum(p * (expected(k, 1) - expected(k, 0)) for k, p in enumerate([0.85, 0.15]))
    return table, adjusting_for("ill", "rural", "age", data={"weights": "weight"}), truth


def rare_bleeds_by_guideline(rng):
    """Rare bleeds in 45 unequal hospitals; a drug goes to the old with poor kidneys, who bleed."""
    share = rng.gamma(1.5, 1, 45) + 0.1
    hospital = rng.choice(45, 3000, p=share / share.sum())
    age, kidney = rng.integers(50, 90, 3000), rng.uniform(20, 120, 3000).round()
    flagged = (age >= 70) & (kidney < 60)
    t = rng.binomial(1, expit(-1.2 + 2.4 * flagged + rng.normal(0, 0.4, 45)[hospital]))
    chance = (0.02 + 0.14 * flagged) * rng.uniform(0.5, 1.5, 45)[hospital] * (1 - 0.4 * t)
    table = pd.DataFrame({"hospital": hospital, "age": age, "kidney": kidney, "t": t})
    settings = adjusting_for("age", "kidney", data={"cluster": "hospital"})
    truth = -0.4 * (0.02 + 0.14 * 0.5 * 0.395)
    return table.assign(y=rng.binomial(1, chance)), settings, truth


def three_carriers_with_gaps(rng):
    """Hours in transit by the rarest of three carriers, with coded depots and some gaps."""
    depot = rng.choice(7, 1800, p=[0.3, 0.22, 0.16, 0.12, 0.1, 0.06, 0.04])
    remote, kg = np.array([0, 2, 0.5, 3, 0, 1, 2.5])[depot], rng.lognormal(1, 0.9, 1800).round(1)
    bulky = (kg > 5) * 1
    appeal = np.c_[np.zeros(1800), 0.8 * bulky - 0.6, 0.35 * remote + 0.7 * bulky - 1.8]
    carrier = (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=1)
    usual = 30 + 6 * remote + 4 * np.log1p(kg) + 5 * bulky * remote + np.array([0, 4, -7])[carrier]
    y = usual + (rng.lognormal(-0.32, 0.8, 1800) - 1) * np.array([8, 6, 16])[carrier]
    table = pd.DataFrame({"depot": np.array([11, 12, 20, 35, 41, 70, 99])[depot], "kg": kg})
    table = table.assign(t=np.array(["post", "van", "air"])[carrier], y=y.round(1))
    table.loc[rng.random(1800) < 0.04, "kg"] = np.nan
    table.loc[rng.random(1800) < 0.03, "y"] = np.nan
    settings = adjusting_for("depot", "kg", data={"categorical": ["depot"], "missing": "drop"})
    settings["question"] |= {"control": "post", "treated": "air"}
    return table, settings, -7


def mostly_no_overtime(rng):
    """Overtime, zero for half and long-tailed, and errors whose spread grows with it."""
    night, tenure = rng.binomial(1, 0.3, 1200), rng.exponential(6, 1200).round(1)
    strain = 1.0 * (tenure < 2) + night * (0.5 + 1.5 * np.exp(-tenure / 5))
    t = (rng.binomial(1, expit(0.6 * strain - 0.4)) * rng.gamma(1.3, 5 + 3 * strain)).round(1)
    y = rng.poisson((2 + 3 * strain + 0.2 * t) * rng.gamma(3, 1 / 3, 1200))
    table = pd.DataFrame({"night": night, "tenure": tenure, "t": t, "y": y})
    return table, adjusting_for("night", "tenure"), 0.2


def unequal_gyms(rng):
    """An app drawn for 14 of 40 gyms of 10 to 240 members, which helps most in the large ones."""
    size = np.geomspace(10, 240, 40).round().astype(int)
    gym = np.repeat(np.arange(40), size)
    t, gain = (rng.permutation(40) < 14)[gym] * 1, (0.3 + size / 150)[gym]
    habit = rng.gamma(1.2, 1 / 1.2, len(gym))
    y = rng.poisson(habit * (rng.gamma(12, 1 / 3, 40)[gym] + gain * t))
    table = pd.DataFrame({"gym": gym, "before": rng.poisson(3 * habit), "t": t, "y": y})
    return table, adjusting_for(covariates=["before"], data={"cluster": "gym"}), gain.mean()


def small_holdout_of_players(rng):
    """Minutes played, mostly none, with a tenth held out; an update helps keen players most."""
    keen, t = rng.gamma(0.7, 1 / 0.7, 2500), rng.binomial(1, 0.9, 2500)
    before = rng.gamma(rng.poisson(0.6 * keen), 35).round()
    y = rng.gamma(rng.poisson(0.6 * keen * (1 + 0.3 * t)), 35).round()
    table = pd.DataFrame({"before": before, "t": t, "y": y})
    settings = adjusting_for(covariates=["before"], checks={"allocation": {"0": 0.1, "1": 0.9}})
    return table, settings, 0.6 * 0.3 * 35


def gappy_county_rates(rng):
    """Rates in 70 counties, noisier in small ones, with memory, gaps and four unequal waves."""
    start = rng.permutation(np.repeat([5, 7, 10, 12, 99], [4, 16, 9, 3, 38]))[:, None]
    since, people = np.arange(16) - start, rng.lognormal(11, 0.8, (70, 1)) + 8000
    on = since >= 0
    effect = on * -np.minimum(since + 1, 5) * (3.2 - 0.15 * np.minimum(start, 12))
    rate = rng.uniform(70, 140, (70, 1)) + 12 * (start < 99) + rng.normal(0.5, 2, 16).cumsum()
    rate = rate + 5 * stationary(rng, 0.8, 70, 16) + effect
    y = rng.poisson(rate * people / 1e5) * 1e5 / people
    table = long_table("county", "year", np.arange(2005, 2021), on, y.round(1))
    kept = rng.random(len(table)) > 0.06
    truth = effect.ravel()[kept & on.ravel()].mean()
    return table[kept].reset_index(drop=True), panel_of("county", "year"), truth


def workers_within_firms(rng):
    """Lasting yes/no sick leave of workers in 44 unequal firms, 16 of which adopt flexitime."""
    firm = np.repeat(np.arange(44), 2 + rng.geometric(0.13, 44))
    adopts = (rng.permutation(44) < 16)[firm, None]
    on = adopts & (np.arange(6) >= 3)
    chance = rng.uniform(0.16, 0.3, (len(firm), 1)) + 0.06 * adopts + 0.03 * np.cos(np.arange(6))
    chance = chance + 0.06 * np.tanh(stationary(rng, 0.6, 44, 6))[firm] - 0.09 * on
    luck = rng.random(on.shape)
    for k in range(1, 6):
        luck[:, k] = np.where(rng.random(len(firm)) < 0.5, luck[:, k - 1], luck[:, k])
    quarters = [f"{2023 + k // 4} Q{k % 4 + 1}" for k in range(6)]
    table = long_table("worker", "quarter", quarters, on, (luck < chance) * 1)
    table["firm"] = [f"f{k}" for k in np.repeat(firm, 6)]
    return table, panel_of("worker", "quarter", data={"cluster": "firm"}), -0.09


def buses_beyond_three_km(rng):
    """Days absent, where a bus is offered from 3 km; some ride anyway, and some never do."""
    km = rng.gamma(2, 1.3, 3000).round(2)
    sort = rng.choice(3, 3000, p=[0.1, 0.65, 0.25])
    t = ((sort == 0) | ((sort == 1) & (km >= 3))) * 1
    usual = np.array([5, 7, 9])[sort] + 2.5 * np.sqrt(km) - t * (1.5 + 0.9 * np.sqrt(km))
    y = rng.poisson(usual * rng.gamma(3, 1 / 3, 3000))
    settings = cutoff_on("km", 3)
    settings["question"]["treatment"] = "t"
    return pd.DataFrame({"km": km, "t": t, "y": y}), settings, -1.5 - 0.9 * np.sqrt(3)


def lottery_for_training(rng):
    """Often zero earnings after a lottery for training, with odds by office and partial take-up."""
    office = rng.choice(4, 2400, p=[0.45, 0.3, 0.17, 0.08])
    z = rng.binomial(1, np.array([0.25, 0.5, 0.7, 0.4])[office])
    sort = rng.choice(3, 2400, p=[0.06, 0.39, 0.55])
    t = ((sort == 0) | ((sort == 1) & (z == 1))) * 1
    works = np.array([0.6, 0.4, 0.3])[sort] + 0.06 * office + t * np.array([0.05, 0.2, 0])[sort]
    y = rng.binomial(1, works) * rng.lognormal(np.array([9.9, 9.5, 9.3])[sort], 0.8)
    table = pd.DataFrame({"office": np.array(["east", "north", "south", "west"])[office], "z": z})
    graph = "office -> z\noffice -> y\nz -> t -> y\nt <-> y"
    settings = {"question": {"treatment": "t", "outcome": "y"}, "graph": graph}
    return table.assign(t=t, y=y.round()), settings, 0.2 * np.exp(9.5 + 0.8**2 / 2)


CASES = {
    "top_coded_survey": Case(top_coded_survey, draws=50),
    "rare_bleeds_by_guideline": Case(rare_bleeds_by_guideline, draws=50),
    "three_carriers_with_gaps": Case(three_carriers_with_gaps, draws=50),
    "mostly_no_overtime": Case(mostly_no_overtime, draws=50),
    "unequal_gyms": Case(unequal_gyms),
    "small_holdout_of_players": Case(small_holdout_of_players),
    "gappy_county_rates": Case(gappy_county_rates),
    "workers_within_firms": Case(workers_within_firms),
    "buses_beyond_three_km": Case(buses_beyond_three_km),
    "lottery_for_training": Case(lottery_for_training),
}
