"""Traps that the table itself reveals. Right is an interval that covers, or a veto."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import (
    Case,
    adjusting_for,
    cutoff_on,
    long_table,
    panel_of,
    shuffled,
    stationary,
)


def visits_of_patients(rng):
    """Yes/no flare-ups at the shuffled visits of 130 patients, each always or never on a drug."""
    patient = np.repeat(np.arange(130), rng.geometric(0.12, 130))
    age = rng.integers(25, 85, 130)
    t = rng.binomial(1, expit((age - 55) / 25))
    chance = 0.14 + 0.002 * (age - 25) + 0.72 * rng.beta(0.4, 0.6, 130) - 0.12 * t
    table = pd.DataFrame({"record": [f"MRN-{7 * k + 1003}" for k in patient], "age": age[patient]})
    table = table.assign(t=t[patient], y=rng.binomial(1, chance[patient]))
    return shuffled(rng, table), adjusting_for("age"), -0.12


def litters_of_farms(rng):
    """Piglets weaned in litters listed by date, where each of 28 farms has one dose of feed."""
    farm, parity = rng.integers(28, size=600), rng.integers(1, 7, 600)
    t = rng.uniform(0, 8, 28).round(1)[farm]
    usual = 5 + 6 * rng.beta(2, 2, 28)[farm] + 0.3 * parity + 0.25 * t
    born = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 400, 600)), "D")
    table = pd.DataFrame({"born": born, "holding": 4100 + 13 * farm, "parity": parity})
    return table.assign(t=t, y=rng.binomial(16, usual / 16)), adjusting_for("parity"), 0.25


def cache_on_in_spells(rng):
    """Skewed response times in a log with no clock, with a cache left on or off for long spells."""
    t = np.repeat(np.arange(30) % 2, rng.integers(20, 80, 30))
    payload = rng.gamma(3, 10, len(t)).round()
    load = np.exp(0.35 * stationary(rng, 0.97, len(t)))
    y = 30 + 0.8 * payload + 90 * load - 12 * t + rng.exponential(15, len(t))
    return (
        pd.DataFrame({"payload": payload, "t": t, "y": y.round(1)}),
        adjusting_for("payload"),
        -12,
    )


def weeks_out_of_order(rng):
    """Smog and asthma admissions in 416 dated weeks, shuffled; both have slow waves."""
    cold = (8 * np.cos(np.arange(416) * 2 * np.pi / 52) + rng.normal(0, 3, 416)).round(1)
    t = (45 + 0.5 * cold + 8 * stationary(rng, 0.85, 416)).round(1)
    y = rng.poisson(70 * np.exp(0.25 * stationary(rng, 0.88, 416)) + cold + 0.5 * t)
    table = pd.DataFrame({"week": pd.date_range("2012-01-02", periods=416, freq="7D")})
    return shuffled(rng, table.assign(cold=cold, t=t, y=y)), adjusting_for("cold"), 0.5


def speed_limit_by_week(rng):
    """Weekly crashes, newest first, around a new speed limit; good and bad spells last months."""
    week = np.arange(360, 0, -1)
    y = rng.poisson(
        160 * np.exp(0.16 * stationary(rng, 0.9, 360)) + 0.05 * week - 15 * (week >= 220)
    )
    return pd.DataFrame({"week": week, "y": y}), cutoff_on("week", 220), -15


def filter_by_timestamp(rng):
    """Whether water was cloudy, at 2,400 uneven clock times, before and after a filter came out."""
    stamp = 1_700_000_000 + np.cumsum(rng.integers(1500, 5700, 2400))
    at = 1_704_300_000
    chance = 0.2 + 0.75 * expit(3 * stationary(rng, 0.97, 2400)) - 0.15 * (stamp < at)
    table = pd.DataFrame({"stamp": stamp, "y": rng.binomial(1, chance)})
    return table, cutoff_on("stamp", at, treated_side="below", ties="control"), -0.15


def staff_joined_to_badges(rng):
    """Pay of 260 staff, each repeated once for every badge, with a row number added afterwards."""
    tenure, grade = rng.gamma(2, 4, 260).round(2), rng.choice(["junior", "mid", "senior"], 260)
    t = rng.binomial(1, expit(0.08 * tenure - 0.8 + 0.4 * (grade == "senior")))
    y = 30_000 + 600 * tenure + 9000 * (grade == "senior") + 1500 * t + rng.gamma(4, 2000, 260)
    table = pd.DataFrame({"tenure": tenure, "grade": grade, "t": t, "y": y.round()})
    table = shuffled(rng, table.loc[table.index.repeat(rng.geometric(0.3, 260))])
    return table.assign(row=table.index + 1), adjusting_for("tenure", "grade"), 1500


def defaults_upsampled(rng):
    """Loans whose few defaults were copied at random, and appended, until the classes were even."""
    income, debt = rng.lognormal(10.5, 0.4, 900).round(), rng.beta(2, 4, 900).round(4)
    t = rng.binomial(1, expit(2 * debt - 0.7))
    y = rng.binomial(1, 0.08 + 0.2 * debt - 0.06 * t)
    table = pd.DataFrame({"income": income, "debt": debt, "t": t, "y": y})
    copies = table.iloc[rng.choice(np.flatnonzero(y), 900 - 2 * y.sum())]
    return pd.concat([table, copies], ignore_index=True), adjusting_for("income", "debt"), -0.06


def grand_total_first(rng):
    """Opening hours and loans at 140 libraries, below a first row that sums them all."""
    stock = rng.gamma(6, 3000, 140).round()
    t = (15 + stock / 1500 + rng.uniform(0, 25, 140)).round()
    y = rng.poisson(900 + 0.02 * stock + 6 * t + rng.gamma(4, 25, 140))
    table = pd.DataFrame({"stock": stock, "t": t, "y": y})
    table = pd.concat([table.sum().to_frame().T, table], ignore_index=True).astype(int)
    table.insert(0, "library", ["All libraries", *(f"Branch {k + 1}" for k in range(140))])
    return table, adjusting_for("stock"), 6


def subtotals_by_depot(rng):
    """Deliveries and fuel for 480 vans, with an unlabelled subtotal after each of six depots."""
    km = rng.uniform(200, 900, 480).round()
    t = rng.poisson(30 + km / 25)
    y = (60 + 0.09 * km + 0.3 * t + rng.logistic(0, 4, 480)).round(1)
    vans = pd.DataFrame({"km": km, "t": t, "y": y})
    depots = vans.groupby(np.repeat(np.arange(6), [35, 50, 65, 80, 110, 140]))
    parts = [part for _, rows in depots for part in (rows, rows.sum().to_frame().T)]
    return pd.concat(parts, ignore_index=True).round(1), adjusting_for("km"), 0.3


def one_celebrity(rng):
    """Posts and new followers of 500 accounts, one of which posts all day and is famous anyway."""
    years = rng.integers(1, 12, 500)
    t, fame, star = rng.poisson(4 + years), rng.gamma(3, 8, 500), rng.integers(500)
    t[star], fame[star] = 420, 30_000
    table = pd.DataFrame({"years": years, "t": t, "y": rng.poisson(fame + 2 * years + 1.5 * t)})
    return table, adjusting_for("years"), 1.5


def one_smelter(rng):
    """Audits and power used by 1,200 workshops, one a smelter that has since cut its output."""
    before = rng.gamma(5, 40, 1200)
    t = rng.binomial(1, 0.1 + 0.7 * expit((before - 220) / 60))
    y = 30 + 0.9 * before - 15 * t + rng.normal(0, 20, 1200)
    smelter = rng.integers(1200)
    before[smelter], y[smelter] = 90_000, 25_000 - 15 * t[smelter]
    return pd.DataFrame({"before": before, "t": t, "y": y}).round(1), adjusting_for("before"), -15


def stay_within_total_hours(rng):
    """Nights on a ward, with covariates for the hours waited and, roughly, the hours in all."""
    frailty, waited = rng.integers(0, 6, 700), rng.gamma(2, 30, 700).round(1)
    t = rng.poisson(2 + 0.4 * frailty).clip(max=10)
    y = rng.poisson(7 + 1.2 * frailty + 0.01 * waited - 0.5 * t)
    hours = (waited + 24 * y + rng.uniform(-1, 1, 700)).round()
    table = pd.DataFrame({"frailty": frailty, "waited": waited, "hours": hours, "t": t, "y": y})
    return table, adjusting_for("frailty", "waited", "hours"), -0.5


def price_beside_its_logarithm(rng):
    """An experiment in staging homes, whose covariates include the rounded log of the price."""
    area, t = rng.gamma(9, 12, 450).round(), rng.binomial(1, 0.5, 450)
    y = (40_000 + 2000 * area * rng.lognormal(0, 0.2, 450) + 25_000 * t).round(-2)
    table = pd.DataFrame({"area": area, "value_index": np.log(y).round(3), "t": t, "y": y})
    return table, adjusting_for(covariates=["area", "value_index"]), 25_000


def pressure_read_to_the_ten(rng):
    """Admissions after referral at 140; hurried clinics round to tens and see sicker people."""
    pressure, hurried = rng.normal(138, 16, 3000).round(), rng.random(3000) < 0.3
    pressure = np.where(hurried, pressure.round(-1), pressure).astype(int)
    chance = 0.15 + 0.2 * expit((pressure - 140) / 20) + 0.4 * hurried - 0.1 * (pressure >= 140)
    table = pd.DataFrame({"pressure": pressure, "y": rng.binomial(1, chance)})
    return table, cutoff_on("pressure", 140), -0.1


def turnover_guessed_in_round_sums(rng):
    """Skewed investment, with a grant up to a turnover of 250,000; lax firms round to 50,000."""
    turnover, lax = 50_000 + rng.gamma(5, 45_000, 1800), rng.random(1800) < 0.2
    turnover = np.where(lax, 50_000 * (turnover / 50_000).round(), turnover.round(2))
    usual = (6000 + 0.03 * turnover) * np.where(lax, 0.45, 1) * rng.gamma(16, 1 / 16, 1800)
    table = pd.DataFrame(
        {"turnover": turnover, "y": (usual + 2000 * (turnover <= 250_000)).round()}
    )
    return table, cutoff_on("turnover", 250_000, treated_side="below"), 2000


def small_clinics_in_a_lull(rng):
    """Infections fall by a third everywhere just as the smaller clinics start to screen."""
    small, late = (np.arange(50) < 22)[:, None], np.arange(10) >= 6
    usual = rng.gamma(14, np.where(small, 6, 17)) * np.where(late, 0.67, 1)
    on = small & late
    months = pd.date_range("2021-09-01", periods=10, freq="MS")
    table = long_table("clinic", "month", months, on, rng.poisson(usual * np.where(on, 0.9, 1)))
    return table, panel_of("clinic", "month"), -0.1 * usual[on].mean()


def rents_under_inflation(rng):
    """Inflation lifts rents in 160 towns; dear ones adopt a cap, in two waves, that cuts 3%."""
    start = np.repeat([2020, 2021, 9999], [30, 30, 100])[:, None]
    years, index = np.arange(2017, 2024), np.cumprod([1, 1.005, 1.005, 1.04, 1.08, 1.1, 1.09])
    usual = rng.lognormal(np.where(start < 9999, 7.3, 6.6), 0.2) * index
    usual, on = usual * rng.lognormal(0, 0.02, usual.shape), years >= start
    table = long_table("town", "year", years, on, (usual * (1 - 0.03 * on)).round(2))
    return table, panel_of("town", "year"), -0.03 * usual[on].mean()


def two_largest_museums(rng):
    """Visitors over three years at 60 museums; the two largest drop their fee in the last."""
    size = np.sort(rng.lognormal(10, 1.1, (60, 1)), axis=0)
    on = (np.arange(60) >= 58)[:, None] & (np.arange(3) == 2)
    y = rng.poisson(size * rng.gamma(60, 1 / 60, on.shape) + 15_000 * on)
    return (
        long_table("museum", "year", [2017, 2018, 2019], on, y),
        panel_of("museum", "year"),
        15_000,
    )


def main_port_dredged(rng):
    """Tonnage that wanders in proportion at 45 ports; the main one is dredged after 3 quarters."""
    size = np.r_[2500, rng.gamma(2, 150, 44) + 30][:, None]
    on = (np.arange(45) == 0)[:, None] & (np.arange(6) >= 3)
    y = size * (1 + rng.normal(0, 0.04, on.shape).cumsum(axis=1)) + 120 * on
    quarters = [f"{2022 + k // 4} Q{k % 4 + 1}" for k in range(6)]
    return long_table("port", "quarter", quarters, on, y.round(1)), panel_of("port", "quarter"), 120


def burglaries_from_a_register(rng):
    """Street lights cut burglaries, tallied from a register that has no row for a quiet month."""
    on = (np.arange(180) < 80)[:, None] & (np.arange(12) >= 6)
    usual = rng.uniform(0.9, 2.2, (180, 1)) * np.ones(12)
    months = pd.date_range("2023-01-01", periods=12, freq="MS")
    table = long_table("street", "month", months, on, rng.poisson(usual * np.where(on, 0.4, 1)))
    table = table[table.y > 0].reset_index(drop=True)
    return table, panel_of("street", "month"), -0.6 * usual[on].mean()


def royalties_only_when_earned(rng):
    """Royalties of 2.5 a copy for books featured in waves; a week without a sale has no row."""
    on = np.arange(30) >= np.repeat([10, 16, 22, 99], [20, 20, 20, 50])[:, None]
    demand = (0.25 + rng.gamma(2, 0.2, (110, 1)) + 0.8 * on) * rng.gamma(8, 1 / 8, on.shape)
    table = long_table("book", "week", np.arange(1, 31), on, 2.5 * rng.poisson(demand))
    return shuffled(rng, table[table.y > 0]), panel_of("book", "week"), 2.5 * 0.8


def patrols_that_end(rng):
    """Thefts at 70 stations, half patrolled once for two to eight months, with a waning effect."""
    start, length = rng.integers(5, 9, (70, 1)), rng.integers(2, 9, (70, 1))
    since = np.arange(20) - start
    on = (np.arange(70) < 35)[:, None] & (since >= 0) & (since < length)
    effect = on * (-14 + 1.5 * since)
    y = rng.poisson(rng.uniform(25, 45, (70, 1)) + 4 * np.sin(np.arange(20) / 2) + effect)
    table = long_table("station", "month", np.arange(1, 21), on, y)
    return table, panel_of("station", "month"), effect[on].mean()


def coaching_in_alternate_terms(rng):
    """Whether 240 pupils pass, some coached in every other term, which helps more each time."""
    since = np.arange(11) - np.repeat([3, 4, 99], [70, 70, 100])[:, None]
    on = (since >= 0) & (since % 2 == 0)
    effect = on * (0.05 + 0.07 * since)
    y = rng.binomial(1, rng.uniform(0.1, 0.4, (240, 1)) + 0.01 * np.arange(11) + effect)
    table = long_table("pupil", "term", np.arange(1, 12), on, y)
    return table, panel_of("pupil", "term"), effect[on].mean()


CASES = {
    "visits_of_patients": Case(
        visits_of_patients, kind="orders_of_customers", draws=50, veto_is_right=True
    ),
    "litters_of_farms": Case(
        litters_of_farms, kind="orders_of_customers", draws=50, veto_is_right=True
    ),
    "cache_on_in_spells": Case(cache_on_in_spells, kind="daily_rows", draws=50, veto_is_right=True),
    "weeks_out_of_order": Case(weeks_out_of_order, kind="daily_rows", draws=50, veto_is_right=True),
    "speed_limit_by_week": Case(speed_limit_by_week, kind="cutoff_in_time", veto_is_right=True),
    "filter_by_timestamp": Case(filter_by_timestamp, kind="cutoff_in_time", veto_is_right=True),
    "staff_joined_to_badges": Case(
        staff_joined_to_badges, kind="doubled_rows", draws=50, veto_is_right=True
    ),
    "defaults_upsampled": Case(
        defaults_upsampled, kind="doubled_rows", draws=50, veto_is_right=True
    ),
    "grand_total_first": Case(grand_total_first, kind="total_row", draws=50, veto_is_right=True),
    "subtotals_by_depot": Case(subtotals_by_depot, kind="total_row", draws=50, veto_is_right=True),
    "one_celebrity": Case(one_celebrity, kind="one_whale", draws=50, veto_is_right=True),
    "one_smelter": Case(one_smelter, kind="one_whale", draws=50, veto_is_right=True),
    "stay_within_total_hours": Case(
        stay_within_total_hours, kind="outcome_with_tax", draws=50, veto_is_right=True
    ),
    "price_beside_its_logarithm": Case(
        price_beside_its_logarithm, kind="outcome_with_tax", veto_is_right=True
    ),
    "pressure_read_to_the_ten": Case(
        pressure_read_to_the_ten, kind="heaped_score", veto_is_right=True
    ),
    "turnover_guessed_in_round_sums": Case(
        turnover_guessed_in_round_sums, kind="heaped_score", veto_is_right=True
    ),
    "small_clinics_in_a_lull": Case(small_clinics_in_a_lull, kind="holiday", veto_is_right=True),
    "rents_under_inflation": Case(rents_under_inflation, kind="holiday", veto_is_right=True),
    "two_largest_museums": Case(
        two_largest_museums, kind="large_units_short_past", veto_is_right=True
    ),
    "main_port_dredged": Case(main_port_dredged, kind="large_units_short_past", veto_is_right=True),
    "burglaries_from_a_register": Case(
        burglaries_from_a_register, kind="absent_zeros", veto_is_right=True
    ),
    "royalties_only_when_earned": Case(
        royalties_only_when_earned, kind="absent_zeros", veto_is_right=True
    ),
    "patrols_that_end": Case(patrols_that_end, kind="promotions", veto_is_right=True),
    "coaching_in_alternate_terms": Case(
        coaching_in_alternate_terms, kind="promotions", veto_is_right=True
    ),
}
