"""A launch in one series: sound studies with seasons and autocorrelation, and traps."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks._rough import Case, shuffled, stationary

WEEKDAYS = np.array([2.0, 1, 0, 1, 4, -3, -5])


def study(time, y, on, effect, **controls):
    """`effect` is added in the periods that are `on`."""
    effect = np.broadcast_to(effect, len(y)) * on
    frame = pd.DataFrame({"time": time, "t": on * 1, "y": y + effect, **controls})
    settings = {
        "question": {"treatment": "t", "outcome": "y"},
        "design": {"kind": "series", "time": "time"},
        "covariates": list(controls),
    }
    return frame, settings, effect[on].mean()


def periods(past, ahead, step):
    """Their numbers, their dates or with no `step` the numbers again, and which are treated."""
    k = np.arange(past + ahead)
    return k, pd.date_range("2019-01-07", periods=len(k), freq=step) if step else k, k >= past


def ramp(rng, on, size):
    """An effect that builds up, and varies from period to period."""
    return size * (1 - 0.7 ** on.cumsum()) * rng.uniform(0.5, 1.5, len(on))


def walk(rng, length, size):
    return rng.normal(0, size, length).cumsum()


def seasonal(rng, past=156, ahead=20, step="7D", year=52.18, rho=0.6, drift=0.0, turn=0.0):
    k, time, on = periods(past, ahead, step)
    angle = 2 * np.pi * k / year + rng.uniform(0, 7)
    y = 200 + 30 * k / past + 15 * np.sin(angle) + 5 * np.cos(2 * angle)
    y += 5 * stationary(rng, rho, len(k)) + walk(rng, len(k), drift)
    y += walk(rng, len(k), turn).cumsum() + 3 * WEEKDAYS[k % 7] * (year > 365)
    return study(time, y, on, ramp(rng, on, 15))


def wandering(rng, past=150, ahead=30, white=0.0):
    k, time, on = periods(past, ahead, None)
    return study(time, 300 + walk(rng, len(k), 2) + rng.normal(0, white, len(k)), on, 10.0)


def controlled(rng, past=100, ahead=30, controls=2, spill=0.0, shock=0.0):
    """The controls share a wandering demand and a weekly pattern. `spill` reaches the first."""
    k, time, on = periods(past, ahead, "D")
    demand = 100 + walk(rng, len(k), 1.5) + WEEKDAYS[k % 7] + shock * on
    others = {
        f"x{j}": demand * rng.uniform(0.6, 1.4) + rng.normal(size=len(k)) for j in range(controls)
    }
    others["x0"] += spill * on
    y = 1.2 * demand + 1.5 * stationary(rng, 0.5, len(k))
    return study(time, y, on, ramp(rng, on, 8), **others)


def growing(rng, relative=False):
    k, time, on = periods(72, 12, "MS")
    months = rng.normal(0, 0.15, 12)[k % 12]
    y = 500 * np.exp(0.025 * k + months + 0.04 * stationary(rng, 0.5, len(k)))
    frame, settings, truth = study(time, y, on, 0.1 * y)
    if relative:
        return frame, settings | {"outcomes": {"y": {"scale": "relative"}}}, 0.1
    return frame, settings, truth


def counts(rng, mean=1.5, zeros_absent=False):
    k, time, on = periods(200, 40, "D")
    rate = mean * np.exp(WEEKDAYS[k % 7] / 8 + k / 400 + 0.25 * stationary(rng, 0.8, len(k)))
    frame, settings, truth = study(time, rng.poisson(rate), on, rng.poisson(0.5 * rate))
    return frame[frame["y"] > 0] if zeros_absent else frame, settings, truth


def from_zero(rng):
    """Counts that start with zeros, and grow by percentages."""
    k, time, on = periods(100, 20, "7D")
    mean = 0.5 * np.exp(0.06 * k)
    return study(time, rng.poisson(mean), on, rng.poisson(0.1 * mean))


def quiet_weekends(rng):
    """Only working days grow, and only they are treated."""
    k, time, on = periods(140, 28, "D")
    mean = np.where(k % 7 < 5, 60, 0.5) * np.exp(k / 300)
    return study(time, rng.poisson(mean), on & (k % 7 < 5), rng.poisson(0.1 * mean))


def louder(rng):
    """A signed outcome, such as profit, whose noise grows."""
    k, time, on = periods(150, 15, "7D")
    return study(time, rng.normal(size=len(k)) * np.exp(k / 50), on, 5.0)


def rate(rng):
    """Orders over visits, of which there are more each day and far fewer at weekends."""
    k, time, on = periods(150, 30, "D")
    visits = rng.poisson(1500 * np.exp(k / 150 + WEEKDAYS[k % 7] / 5))
    chance = 0.05 * np.exp(0.06 * stationary(rng, 0.7, len(k)) - WEEKDAYS[k % 7] / 50)
    gained = rng.binomial(visits, 0.006) * on
    frame, settings, _ = study(time, rng.binomial(visits, chance), on, gained)
    settings["outcomes"] = {"y": {"numerator": "orders", "denominator": "visits"}}
    frame = frame.rename(columns={"y": "orders"}).assign(visits=visits)
    return frame, settings, gained.sum() / visits[on].sum()


def untidy(rng):
    """Holidays, outliers, gaps and unsorted rows, and a campaign that ends with an afterglow."""
    k, time, after = periods(rng.integers(420, 740), 50, "D")
    on = after & (after.cumsum() <= 30)
    y = 200 + k / 30 + 3 * WEEKDAYS[k % 7] + 6 * stationary(rng, 0.5, len(k))
    y *= np.where(time.strftime("%m%d").isin(["1224", "1225", "1226", "0101", "0704"]), 0.4, 1)
    y += 80 * (rng.random(len(k)) < 0.01) + 5 * (after & ~on)
    frame, settings, _ = study(time, y, on, 15.0)
    return shuffled(rng, frame[rng.random(len(k)) > 0.05]), settings, 15.0


def early(rng, lead=6, size=20.0):
    k, time, on = periods(120, 20, "7D")
    y = 100 + k / 10 + 4 * stationary(rng, 0.4, len(k)) + size * (~on & (k >= 120 - lead))
    return study(time, y, on, size)


def upheavals(rng):
    """The level jumps now and then."""
    k, time, on = periods(150, 20, "7D")
    jumps = (rng.normal(0, 25, len(k)) * (rng.random(len(k)) < 0.03)).cumsum()
    return study(time, 400 + jumps + 3 * stationary(rng, 0.3, len(k)), on, 15.0)


def saturating(rng):
    """Growth along an S, which is launched into somewhere about its middle."""
    k, time, on = periods(100, 25, "7D")
    y = 100 + 900 / (1 + np.exp((rng.uniform(60, 120) - k) / 14))
    return study(time, y * rng.lognormal(0, 0.03, len(k)), on, 40.0)


def shape(draw, veto_is_right=False, **how):
    return Case(partial(draw, **how), "series_weekly", 300, veto_is_right)


CASES = {
    "series_weekly": Case(seasonal, draws=300),
    "series_daily": shape(seasonal, past=730, ahead=60, step="D", year=365.25),
    "series_monthly": shape(seasonal, past=60, ahead=12, step="MS", year=12, rho=0.4),
    "series_undated": shape(seasonal, past=120, ahead=18, step=None, year=12),
    "series_short": shape(seasonal, past=24, ahead=6, step="MS", year=12, rho=0.3),
    "series_one_year": shape(seasonal, past=65, ahead=13),
    "series_persistent": shape(seasonal, rho=0.9),
    "series_drifting": shape(seasonal, rho=0.3, drift=1.5),
    "series_turning": shape(seasonal, rho=0.3, turn=0.06),
    "series_random_walk": shape(wandering),
    "series_walk_in_noise": shape(wandering, white=6),
    "series_controls": shape(controlled),
    "series_many_controls": shape(controlled, controls=20),
    "series_shared_shock": shape(controlled, shock=-25),
    "series_growing": shape(growing),
    "series_lift": shape(growing, relative=True),
    "series_counts": shape(counts),
    "series_rare_counts": shape(counts, mean=0.25),
    "series_from_zero": shape(from_zero),
    "series_quiet_weekends": shape(quiet_weekends),
    "series_louder": shape(louder),
    "series_rate": shape(rate),
    "series_untidy": shape(untidy),
    "series_half_a_year": shape(seasonal, True, past=180, ahead=45, step="D", year=365.25),
    "series_too_far": shape(seasonal, True, past=30, ahead=80),
    "series_spillover": shape(controlled, True, spill=8),
    "series_early": shape(early, True),
    "series_slightly_early": shape(early, True, size=8.0),
    "series_upheavals": shape(upheavals, True),
    "series_saturating": shape(saturating, True),
    "series_lost_zeros": shape(counts, True, zeros_absent=True),
}
