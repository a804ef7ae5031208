"""Panels that move in proportion, lack their zeros or switch a treatment off, and sound ones that
resemble them."""

from functools import partial

import numpy as np

from benchmarks._rough import Case
from benchmarks._rough.panels import adopting, persistent, study


def peak_season(
    rng, starts=(9,) * 25, units=90, periods=13, larger=1.8, spread=0.5, peak=0.3, lift=0.0, **kind
):
    """The treated are larger, and the last four periods bring a peak: a percentage, unless it is
    `additive`. The outcome may be `counts`."""
    on = adopting(starts, units, periods) >= 0
    mean = 1.5 if kind.get("counts") else 400
    size = mean * rng.lognormal(0, spread, (units, 1)) * np.where(on[:, -1:], larger, 1)
    season = peak * (np.arange(periods) >= periods - 4)
    usual = size + mean * season if kind.get("additive") else size * (1 + season)
    if kind.get("counts"):
        return study(rng.poisson(usual), on, 0.0)
    y = usual + 0.06 * size * persistent(rng, 0.4, on.shape)
    return study(y, on, lift * usual)


def weighted_peak(rng):
    """With sampling weights, and a price that moves sales."""
    table, settings, truth = peak_season(rng)
    price, weight = rng.normal(size=len(table)), rng.uniform(1, 4, 90)[table["unit"]]
    table = table.assign(y=table["y"] * np.exp(-0.05 * price), price=price, weight=weight)
    return table, settings | {"covariates": ["price"], "data": {"weights": "weight"}}, truth


def unlisted_zeros(rng, starts=(9,) * 70, units=180, periods=16, spread=0.5, absent=None, **kind):
    """Orders, or their `amounts`, added up from a log that has no row where there were none."""
    on = adopting(starts, units, periods) >= 0
    orders = rng.poisson(rng.lognormal(0, spread, (units, 1)) + 0.6 * on)
    y = rng.gamma(2 * orders, 10) if kind.get("amounts") else orders
    table, settings, _ = study(y, on, 0.0, y > 0)
    settings["design"] = settings["design"] | {"absent": absent}
    return table, settings, 12.0 if kind.get("amounts") else 0.6


def missed_reports(rng, least=1, rate=1.0, small_miss_more=False):
    """Counts whose gaps are no zeros, with exits too."""
    on = adopting([9] * 70, 180, 16) >= 0
    size = rate * rng.lognormal(0, 0.5, (180, 1))
    missed = rng.random(on.shape) < np.where(small_miss_more & (size < rate), 0.3, 0.12)
    seen = ~missed & (np.arange(16) < rng.integers(11, 30, (180, 1)))
    table, settings, _ = study(least + rng.poisson(size + 0.6 * on), on, 0.0, seen)
    return table, settings, 0.6


def repeated_offers(rng, again=0.3, later=1.0):
    """Shops run an offer for two weeks. In later weeks, they may repeat it to less effect."""
    since = adopting(rng.choice([5, 7, 9], 45), 75, 24)
    first = (since >= 0) & (since < 2)
    repeated = (since > 2) & (rng.random(since.shape) < again)
    y = rng.normal(60, 8, (75, 1)) + rng.normal(0, 2, 24) + rng.normal(0, 2, since.shape)
    return study(y, first | repeated, np.where(first, 6.0, later))


def _cases(draw, trap, **shapes):
    return {
        name: Case(partial(draw, **shape), draw.__name__, veto_is_right=trap)
        for name, shape in shapes.items()
    }


_WAVES = {"starts": (5, 8, 10) * 12}
_ZERO = {"absent": "zero"}
CASES = {
    **_cases(
        peak_season,
        True,
        peak_season={},
        peak_under_a_large_lift={"lift": 0.4},
        slight_peak={"peak": 0.05},
        peak_with_equal_controls={"spread": 0.0, "units": 400},
        peak_in_waves=_WAVES,
        peak_in_counts={"counts": True, "starts": (9,) * 100, "units": 300, "larger": 2.5},
        peak_in_three_markets={"starts": (9,) * 3, "units": 30, "larger": 3, "spread": 0.2},
        peak_after_one_period={"starts": (1,) * 25, "periods": 5, "larger": 0.4},
        peak_with_two_controls={"starts": (26,), "periods": 30, "units": 3, "larger": 1.4},
    ),
    "weighted_peak": Case(weighted_peak, "peak_season", veto_is_right=True),
    **_cases(
        peak_season,
        False,
        peak_of_one_amount={"additive": True},
        peak_of_one_amount_in_waves={"additive": True, **_WAVES},
        peak_in_like_groups={"larger": 1.0, "lift": 0.05},
        larger_without_a_peak={"peak": 0.0, "lift": 0.03},
    ),
    **_cases(
        unlisted_zeros,
        True,
        unlisted_zeros={},
        unlisted_amounts={"amounts": True},
        unlisted_in_like_units={"spread": 0.0},
        unlisted_in_two_periods={"starts": (1,) * 600, "units": 1500, "periods": 2},
        unlisted_in_few_units={"starts": (40,) * 6, "units": 14, "periods": 70},
    ),
    **_cases(
        unlisted_zeros,
        False,
        stated_zeros=_ZERO,
        stated_zeros_in_waves={"starts": tuple(range(4, 14)) * 9, **_ZERO},
        stated_zeros_soon_after={"periods": 11, **_ZERO},
    ),
    **_cases(
        missed_reports,
        False,
        missed_reports={},
        missed_reports_with_zeros={"least": 0, "small_miss_more": True},
        small_units_miss_reports={"least": 0, "rate": 60, "small_miss_more": True},
    ),
    **_cases(repeated_offers, False, repeated_offers={}, a_few_repeated_offers={"again": 0.02}),
    **_cases(repeated_offers, False, one_offer_each={"again": 0.0}),
}
