"""Units followed over time. The truth is the mean effect over the treated rows."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks._rough import Case


def _panel(names, on, outcome, effect, seen=True, **covariates):
    """A study from grids of units by periods, named by unit, time, treatment and outcome."""
    unit, time, treatment, result = names.split()
    grids = {treatment: on * 1, result: outcome, **covariates}
    index = pd.MultiIndex.from_product([range(1, n + 1) for n in on.shape], names=[unit, time])
    seen = np.broadcast_to(seen, on.shape)
    columns = {name: np.broadcast_to(grid, on.shape)[seen] for name, grid in grids.items()}
    settings = {
        "question": {"treatment": treatment, "outcome": result},
        "design": {"kind": "panel", "unit": unit, "time": time},
        **({"covariates": list(covariates)} if covariates else {}),
    }
    truth = float(np.broadcast_to(effect, on.shape)[on & seen].mean())
    return pd.DataFrame(columns, index[seen.ravel()]).reset_index(), settings, truth


def _from(start, treated, periods):
    """Whether each unit is treated in each period."""
    return np.outer(treated, np.arange(periods) >= start)


def _sticky(rng, memory, shape):
    """Stationary autoregressive noise with a variance of one."""
    shocks = rng.normal(0, np.sqrt(1 - memory**2), (shape[0], shape[1] + 50))
    return lfilter([1], [1, -memory], shocks)[:, 50:]


def fading_boost_as_members_leave(rng):
    """Gym visits after coaching, whose effect fades while a fifth of members leave each month."""
    month, on = np.arange(14), _from(5, rng.random(1200) < 0.45, 14)
    effect = 5 * 0.6 ** np.maximum(month - 5, 0)
    visits = rng.poisson(rng.gamma(4, 1, (1200, 1)) + 1 + np.cos(month / 2) + on * effect)
    seen = month < 5 + rng.geometric(0.2, (1200, 1))
    return _panel("member month coached visits", on, visits, effect, seen)


def learning_curve_with_turnover(rng):
    """Output after a new tool, which pays off slowly, among workers who join late and quit."""
    week, on = np.arange(18), _from(6, np.arange(500) < 300, 18)
    effect = 12 * expit(week - 11)
    output = rng.gamma(25, 4, (500, 1)) + 0.5 * week + 3 * _sticky(rng, 0.4, on.shape)
    seen = (week >= rng.integers(-4, 5, (500, 1))) & (week <= rng.triangular(6, 6, 22, (500, 1)))
    return _panel("worker week tool output", on, output + on * effect, effect, seen)


def campaign_in_the_third_city(rng):
    """Orders in 60 cities sized by Zipf's law, with a lift of 12% in the third largest."""
    on = _from(30, np.arange(60) == 2, 36)
    usual = 9000 / np.arange(1, 61)[:, None] * rng.gamma(400, 1 / 400, on.shape)
    orders = rng.poisson(usual)
    effect = rng.poisson(0.12 * usual)
    return _panel("city week campaign orders", on, orders + on * effect, effect)


def fees_at_two_large_airports(rng):
    """Passengers at 45 airports, noisy in proportion to size; two large ones lose 9% to a fee."""
    on = _from(15, np.isin(np.arange(45), [2, 4]), 20)
    size = np.geomspace(4000, 40, 45)[:, None] * rng.uniform(0.9, 1.1, (45, 1))
    usual = size * np.exp(0.04 * _sticky(rng, 0.3, on.shape)) + rng.normal(0, 4, 20)
    return _panel("airport quarter fee passengers", on, usual * (1 - 0.09 * on), -0.09 * usual)


def one_plant_and_two_sisters(rng):
    """Daily scrap at three plants with a common cycle; one is refitted for the last 20 days."""
    on = _from(160, np.arange(3) == 0, 180)
    common = 8 * (np.arange(180) % 7 > 4) + 10 * _sticky(rng, 0.9, (1, 180))
    scrap = np.array([[120], [95], [160]]) + common + 4 * _sticky(rng, 0.3, on.shape)
    return _panel("plant day refitted scrap", on, scrap - 20 * on, -20)


def one_district_of_nine(rng):
    """Monthly crashes in nine districts; a speed limit in one saves more as the year goes on."""
    month, on = np.arange(72), _from(60, np.arange(9) == 4, 72)
    effect = -40 - 3.0 * (month - 60)
    usual = np.linspace(180, 340, 9)[:, None] + 35 * np.cos(month * np.pi / 6) - 0.4 * month
    crashes = rng.poisson(usual + on * effect)
    return _panel("district month limit crashes", on, crashes, effect)


def larger_firms_adopt_in_waves(rng):
    """Software taken up in two waves, mostly by large firms; headcount has a Pareto tail."""
    staff = np.ceil(20 * (1 + rng.pareto(0.9, (400, 1))))
    adopts = rng.random((400, 1)) < 0.1 + 0.7 * expit(1.5 * np.log(staff / 100))
    on = adopts & (np.arange(7) >= rng.choice([3, 5], (400, 1)))
    margin = np.log(staff) + rng.normal(0, 3, (400, 1)) + rng.normal(0, 0.5, 7)
    margin = margin + rng.standard_t(5, on.shape) + 0.8 * on
    return _panel("firm year software margin", on, margin, 0.8, staff=staff)


def smaller_towns_get_a_clinic(rng):
    """Clinics opened mostly in small towns, whose tax bases span five orders of magnitude."""
    tax_base, older = rng.lognormal(15, 2, (220, 1)), rng.beta(6, 20, (220, 1))
    opens = rng.random(220) < expit(-0.5 * (np.log(tax_base[:, 0]) - 15) - 0.5)
    on = _from(4, opens, 10)
    stays = rng.poisson(rng.uniform(20, 50, (220, 1)) + 3 * older * np.arange(10) - 4 * on)
    return _panel("town year clinic stays", on, stays, -4, tax_base=tax_base, older=older)


def depots_that_outgrow_the_rest(rng):
    """Fuel used by 70 depots; those with new routing also come to drive beyond all the others."""
    month, treated = np.arange(12), np.arange(70) < 25
    on = _from(7, treated, 12)
    distance = rng.uniform(80, 120, (70, 1)) + rng.normal(0, 4, on.shape) + 25 * on * (month - 6)
    fuel = rng.normal(60, 8, (70, 1)) + 3 * distance + rng.normal(0, 10, on.shape) - 15 * on
    return _panel("depot month routing fuel", on, fuel, -15, distance=distance)


def wards_that_empty(rng):
    """Falls on 130 wards; those given bed rails, in two waves, also lose most of their patients."""
    start = np.where(np.arange(130) < 50, rng.choice([4, 6], 130), 9)[:, None]
    on = np.arange(9) >= start
    load = rng.gamma(30, 20, (130, 1)) * 0.55 ** np.maximum(np.arange(9) - start + 1, 0)
    bed_days = rng.poisson(load)
    falls = rng.poisson(bed_days * (0.04 - 0.012 * on))
    return _panel("ward quarter rails falls", on, falls, -0.012 * bed_days, bed_days=bed_days)


def state_in_slow_decline(rng):
    """Smoking in 39 states, where the one that raises its tax was already falling faster."""
    year, treated = np.arange(26), np.arange(39) == 0
    on = _from(18, treated, 26)
    packs = rng.normal(120, 15, (39, 1)) - year + 2.5 * _sticky(rng, 0.4, on.shape)
    return _panel("state year tax packs", on, packs - 0.6 * np.outer(treated, year) - 8 * on, -8)


def branch_in_a_growing_suburb(rng):
    """Loans at 26 libraries, where the one that drops its fines has long grown 0.3% a week."""
    week, treated = np.arange(52), np.arange(26) == 0
    on = _from(40, treated, 52)
    usual = rng.uniform(300, 500, (26, 1)) * 1.003 ** np.outer(treated, week)
    loans = rng.poisson(usual + 30 * np.sin(week / 5) + 45 * on)
    return _panel("branch week no_fines loans", on, loans, 45)


CASES = {
    "fading_boost_as_members_leave": Case(fading_boost_as_members_leave, kind="ramp_with_exits"),
    "learning_curve_with_turnover": Case(learning_curve_with_turnover, kind="ramp_with_exits"),
    "campaign_in_the_third_city": Case(campaign_in_the_third_city, kind="large_market"),
    "fees_at_two_large_airports": Case(fees_at_two_large_airports, kind="large_market"),
    "one_plant_and_two_sisters": Case(one_plant_and_two_sisters, kind="few_markets"),
    "one_district_of_nine": Case(one_district_of_nine, kind="few_markets"),
    "larger_firms_adopt_in_waves": Case(larger_firms_adopt_in_waves, kind="county_population"),
    "smaller_towns_get_a_clinic": Case(smaller_towns_get_a_clinic, kind="county_population"),
    "depots_that_outgrow_the_rest": Case(
        depots_that_outgrow_the_rest, kind="growing_traffic", veto_is_right=True
    ),
    "wards_that_empty": Case(wards_that_empty, kind="growing_traffic", veto_is_right=True),
    "state_in_slow_decline": Case(state_in_slow_decline, kind="drifting_unit", veto_is_right=True),
    "branch_in_a_growing_suburb": Case(
        branch_in_a_growing_suburb, kind="drifting_unit", veto_is_right=True
    ),
}
