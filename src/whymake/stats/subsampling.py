"""Choosing rows: fewer of them, to bound a cost, or folds of them, to cross-fit."""

from math import ceil

import numpy as np


def systematic(n: int, most: int) -> slice:
    """Evenly spaced rows, at most this many of the `n`. Slicing by it copies nothing."""
    return slice(None, None, max(-(-n // most), 1))


def proportional(counts: np.ndarray, most: int, floor: float) -> np.ndarray:
    """Each stratum's quota of `most` rows: its share of them, but no less than `floor` of them."""
    return np.maximum(counts / counts.sum(), floor) * most


def stratified(
    strata: np.ndarray,
    quotas: np.ndarray | float,
    rng: np.random.Generator,
    sizes: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Which units are drawn, and each one's chance, for about its quota of rows from each stratum.

    A unit is one row, unless `sizes` gives its number of them.
    """
    rows = np.bincount(strata, sizes)
    chance = np.minimum(quotas / rows.clip(min=1), 1.0)[strata]
    return rng.random(len(strata)) < chance, chance


def stratified_exactly(
    strata: np.ndarray, quotas: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Positions, in order, of each stratum's quota of rows, or of all that it has."""
    shuffled = (rng.permutation(np.flatnonzero(strata == each)) for each in range(len(quotas)))
    drawn = [rows[: ceil(quota)] for rows, quota in zip(shuffled, quotas, strict=True)]
    return np.sort(np.concatenate(drawn))


def stratified_folds(strata: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit's fold, with every stratum spread evenly over them. Strata are whole numbers."""
    fold = np.empty(len(strata), np.int16)
    fold[np.argsort(strata + rng.random(len(strata)) / 2)] = np.arange(len(strata)) % folds
    return fold
