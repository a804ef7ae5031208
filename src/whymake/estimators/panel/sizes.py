"""Units of very different size, whose noise and swings may grow with it.

A unit's size is its mean outcome before adoption, where none of those is negative.
"""

from dataclasses import replace

import numpy as np

from whymake.estimators.panel import placebo
from whymake.estimators.panel.block import DonorPanel
from whymake.spec.level import USUAL
from whymake.stats.intervals import critical

UNLIKE = 1.5
"""Beyond this many times the median donor, or as small a part of it, a size is unlike theirs."""
_POWERS, _ON_FLOOR = np.linspace(0, 2.2, 12), (0.25, 0.5, 0.75, 0.9)
"""The powers of size that a variance may grow with, and the shares of donors on its floor."""


def sizes_of(before: np.ndarray) -> np.ndarray | None:
    """From a row for each unit, with NaN for gaps. None unless the outcome is an amount."""
    means = np.ma.masked_invalid(before).mean(axis=1).filled(np.nan)
    if (means < 0).any() or not (means > 0).any():
        return None
    return np.fmax(means, means[means > 0].min())


def excess(block: DonorPanel) -> float:
    """How many times larger than the median donor the treated are, and at least 1."""
    sizes = sizes_of(np.vstack([block.treated, block.donors])[:, : block.before])
    if sizes is None:
        return 1.0
    own, donors = np.split(sizes, [len(block.treated)])
    return max(float(np.sqrt(np.mean(own**2)) / np.median(donors)), 1.0)


def expected_noise(paths: np.ndarray, donors: np.ndarray, start: int) -> np.ndarray | None:
    """Each unit's noise about the mean donor, up to a factor, as the donors show it to depend on
    size (Ferman and Pinto 2019). Where they are too few, it is in proportion to size."""
    sizes = sizes_of(paths[:, :start])
    if sizes is None:
        return None
    steps = np.ma.masked_invalid(np.diff(paths[donors]))
    squares = ((steps - np.ma.median(steps, axis=0)) ** 2).mean(axis=1).filled(0.0)
    shown, own = donors[squares > 0], sizes
    if len(shown) > placebo.FEW and np.ptp(sizes[shown]) > 0:
        own = np.sqrt(_variances(sizes, shown, squares[squares > 0]))
    return np.hypot(own, np.linalg.norm(own[donors]) / len(donors))


def _variances(sizes: np.ndarray, donors: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """A floor plus a power of size: of those that fit the donors, the one that is noisiest for the
    largest unit. A power alone, fitted mostly to units on the floor, would fall short for it."""
    floors = np.append(0, np.quantile(sizes[donors], _ON_FLOOR))[:, None]
    shapes = np.vstack([sizes**power + floors**power for power in _POWERS])
    shapes *= np.mean(squares / shapes[:, donors], axis=1, keepdims=True)
    deviances = np.log(shapes[:, donors]).sum(axis=1)
    plausible = shapes[deviances <= deviances.min() + critical(level=2 * USUAL - 1) ** 2]
    return plausible[plausible[:, sizes.argmax()].argmax()]


def without_shared_growth(block: DonorPanel) -> DonorPanel:
    """Where units move by a common percentage, no blend of donors swings as widely as a larger
    unit. So that percentage is taken out, if it explains the untreated rows better than a common
    amount does. Otherwise this is the same block."""
    y, treated = np.vstack([block.treated, block.donors]), len(block.treated)
    sizes = sizes_of(y[:, : block.before])
    if sizes is None or treated > placebo.FEW:
        return block
    own, donors = sizes[:treated].mean(), sizes[treated:]
    if donors.min() <= own <= donors.max() and 1 / UNLIKE < own / np.median(donors) < UNLIKE:
        return block
    moves, w = y - sizes[:, None], np.ones(y.shape) / sizes[:, None]
    w[:treated, block.before :] = 0

    def misfit(loading: np.ndarray) -> float:
        common = loading @ (w * moves) / (loading**2 @ w)
        return float(np.sum(w * (moves - np.outer(loading, common)) ** 2))

    if misfit(sizes) >= misfit(np.ones(len(y))):
        return block
    y -= np.outer(sizes, moves[treated:].sum(axis=0) / donors.sum())
    return replace(block, treated=y[:treated], donors=y[treated:])
