"""Studies that adjust for a category with so many levels that it is absorbed."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import Case, adjusting_for


def _sellers(rng, sizes, effect=1.0, barred=False):
    """A badge that better sellers put on more listings. All but `rng` may differ by seller."""
    seller = np.repeat(np.arange(len(sizes)), sizes)
    effect, barred = (np.broadcast_to(each, len(sizes))[seller] for each in (effect, barred))
    quality, photos = rng.normal(size=len(sizes))[seller], rng.normal(size=len(seller))
    t = rng.binomial(1, expit(quality + 0.5 * photos) * ~barred)
    y = rng.normal(2 * quality + photos + effect * t)
    table = pd.DataFrame({"seller": [f"s{k}" for k in seller], "photos": photos, "t": t, "y": y})
    return table, adjusting_for("seller", "photos"), effect.mean()


def _skewed(rng):
    return rng.zipf(1.9, 1500).clip(max=150)


def sellers_of_one_listing(rng):
    """Over half of 1,500 sellers have one listing, and a few have 150."""
    return _sellers(rng, _skewed(rng))


def small_sellers_gain_more(rng):
    """The same, where the badge does twice as much for a seller of one or two listings."""
    sizes = _skewed(rng)
    return _sellers(rng, sizes, 1.0 + (sizes <= 2))


def sellers_who_never_take_part(rng):
    """Two in five of 700 sellers would never use the badge, and it would do more for them."""
    barred = rng.random(700) < 0.4
    return _sellers(rng, rng.integers(6, 14, 700), 1.0 + barred, barred)


CASES = {
    "sellers_of_one_listing": Case(sellers_of_one_listing, draws=50),
    "small_sellers_gain_more": Case(
        small_sellers_gain_more, kind="sellers_of_one_listing", draws=50
    ),
    "sellers_who_never_take_part": Case(sellers_who_never_take_part, draws=50, veto_is_right=True),
}
