"""Panels whose treated units are noisier than an interval may take them to be, and some whose
treated units only look so."""

from functools import partial

import numpy as np

from benchmarks._rough import Case
from benchmarks._rough.panels import adopting, few_markets, persistent, study


def big_accounts(
    rng, treated=2, units=80, top=10, before=1, after=1, power=1.0, floor=0.0, growth=0.0
):
    """Some of the `top` largest are treated. Noise is a `power` of size, on top of a `floor`."""
    size = np.sort(50 * (1 + rng.pareto(1.2, units)))[::-1]
    chosen = rng.choice(top, treated, replace=False)
    size = np.append(size[chosen], np.delete(size, chosen))[:, None]
    since = adopting([before] * treated, units, before + after)
    noise = np.hypot(4 * (size / 50) ** power, floor) * persistent(rng, 0.3, since.shape)
    return study(size * (1 + growth) ** np.arange(before + after) + noise, since >= 0, 10.0)


def jumpy_pilot(rng, noise=4.0, before=5):
    """One unit of ordinary size is far noisier than the rest, and its past is short."""
    since = adopting([before], 41, before + 2)
    scale = np.where(np.arange(41) == 0, noise, 1)[:, None]
    return study(rng.normal(50, 5, (41, 1)) + scale * rng.normal(size=since.shape), since >= 0, 3.0)


def shared_weather(rng, shock=0.4, rho=0.0, starts=(12,) * 60, periods=18):
    """Many treated units lie in one region, whose shocks no other unit has."""
    since = adopting(starts, 160, periods)
    y = rng.normal(size=(160, 1)) + persistent(rng, 0.3, since.shape)
    y[: len(starts)] += shock * persistent(rng, rho, (1, periods))
    return study(y, since >= 0, 1.0)


def creeping_group(rng, drift=0.07):
    """Many treated units gain on the rest by about as much as a test can find."""
    since = adopting([8] * 40, 100, 12)
    y = persistent(rng, 0.6, since.shape)
    y[:40] += drift * np.arange(12)
    return study(y, since >= 0, 1.0)


def _big(sound=False, **shape):
    return Case(partial(big_accounts, **shape), "big_accounts", veto_is_right=not sound)


CASES = {
    "big_accounts": Case(big_accounts, veto_is_right=True),
    "the_biggest_account": _big(treated=1, top=1),
    "big_accounts_as_counts": _big(treated=3, power=0.5, before=2),
    "big_accounts_over_a_floor": _big(top=4, floor=12.0),
    "big_accounts_among_few": _big(treated=3, units=12, top=4),
    "one_big_account_among_few": _big(treated=1, units=10, top=2, before=2),
    "big_accounts_that_grow": _big(before=3, after=2, growth=0.04),
    "eight_big_accounts": _big(treated=8, top=12),
    "big_quiet_accounts": _big(sound=True, power=0.0),
    "jumpy_pilot": Case(jumpy_pilot, veto_is_right=True),
    "shared_weather": Case(shared_weather, veto_is_right=True),
    "lasting_weather_in_waves": Case(
        partial(shared_weather, rho=0.7, starts=(8, 11, 14) * 20),
        "shared_weather",
        veto_is_right=True,
    ),
    "creeping_group": Case(creeping_group, veto_is_right=True),
    "two_wandering_donors": Case(
        partial(few_markets, donors=2, starts=(40,), periods=52, rho=0.97), "few_markets"
    ),
}
