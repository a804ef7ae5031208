"""Values of a number that lie far from all the rest, such as 9999 for "not asked"."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from whymake.data.rows.indicators import unfilled
from whymake.spec.errors import listing
from whymake.spec.words import count
from whymake.stats.subsampling import systematic

Bands = tuple[tuple[float, float], ...]
"""Ranges of values, ends included. A code is a range of one value."""

CLEAR, LIKELY = 3.0, 0.3
"""How far beyond the others a repeated value must lie, in multiples of their range."""
_STRAY = 100.0
"""The same for values that do not repeat, since a long tail has wide gaps too."""
_MOST_CODES, _REPEATS = 10, 3
_FEW_ROWS = 0.02
"""More strays than `_MOST_CODES` share one indicator, if they are at most this share of rows."""
_TELLING = 10
"""The range of fewer distinct values than this says less about how far the next could lie."""
APART = 3.0
_SHORTEST_RUN, _LONGEST_RUN, _ROUNDING = 3, 20_000, 1e-3


def far_out(x: pd.DataFrame, distance: float = CLEAR) -> dict[str, Bands]:
    """The numeric columns that have such values. A model gives each band an indicator."""
    numbers = (name for name, kind in x.dtypes.items() if kind != "category")
    found = {name: _bands(x[name].to_numpy(float), distance) for name in numbers}
    return {name: bands for name, bands in found.items() if bands}


def within(values: np.ndarray, bands: Bands) -> np.ndarray:
    """A row of flags for each band."""
    return np.array([(values >= low) & (values <= high) for low, high in bands])


def usual(values: np.ndarray, bands: Bands) -> float:
    """The median of the other values, which stands in for these in their own column."""
    return float(np.nanmedian(values[~within(values, bands).any(axis=0)]))


def tamed(values: np.ndarray, distance: float = CLEAR) -> np.ndarray:
    """With the usual value in place of far-out ones, which would swamp a mean or a correlation."""
    if not (bands := _bands(values, distance)):
        return values
    return np.where(within(values, bands).any(axis=0), usual(values, bands), values)


def standing_apart(sizes: np.ndarray, most: int) -> np.ndarray:
    """Positions of the largest sizes, `most` at most, if each is `APART` times all the rest.

    They are judged together, so that none masks another. In a Pareto tail of index a, the k
    largest stand so far apart with probability APART^(-ak), so a long tail seldom has several.
    """
    top = np.argpartition(sizes, -most - 1)[-most - 1 :]
    top = top[np.argsort(-sizes[top], kind="stable")]
    above, below = sizes[top[:-1]], sizes[top[1:]]
    gaps = np.flatnonzero((above > APART * below) & (below > 1e-12 * above))
    return top[: gaps.max(initial=-1) + 1]


def totals(values: np.ndarray) -> np.ndarray:
    """Positions of subtotals: each the sum of the run above it, or each of the run below it."""
    above, below = _subtotals(values), len(values) - 1 - _subtotals(values[::-1])
    return above if len(above) >= len(below) else below


def off_mode(values: np.ndarray) -> np.ndarray:
    """Marks the values other than the commonest, such as the purchases among many zeros."""
    distinct, counts = np.unique(values[systematic(len(values), 1999)], return_counts=True)
    return values != distinct[counts.argmax()]


def label(band: tuple[float, float]) -> str:
    return " to ".join(f"{end:.12g}" for end in dict.fromkeys(band))


def notices(frame: pd.DataFrame, covariates: Sequence[str]) -> Iterator[str]:
    """One for each set of such values, with the columns that hold it."""
    x = pd.DataFrame(
        {name: unfilled(frame, name) for name in covariates if name in frame}, copy=False
    )
    holders: dict[Bands, Mapping[str, int]] = {}
    for name, bands in far_out(x).items():
        found = int(within(x[name].to_numpy(float), bands).sum())
        holders[bands] = {**holders.get(bands, {}), name: found}
    for bands, cells in holders.items():
        yield (
            f"In {listing(cells)}, {count(sum(cells.values()), 'cell')} with "
            f"{' or '.join(map(label, bands))} lie far from every other value, as a code does. "
            "Such a value gets an indicator of its own, and is not taken as a quantity. If it "
            "stands for a blank, list it in `data.blanks`."
        )


def _subtotals(values: np.ndarray) -> np.ndarray:
    """Small counts often add up by chance, so the runs must cover the table, but for a few rows
    such as a grand total and a mean."""
    found, start = [], 0
    while len(values) - start > _SHORTEST_RUN:
        run = values[start : start + _LONGEST_RUN]
        sums, cells = run.cumsum()[_SHORTEST_RUN - 1 : -1], run[_SHORTEST_RUN:]
        towers = abs(cells) > np.maximum.accumulate(abs(run))[_SHORTEST_RUN - 1 : -1]
        if not (equal := towers & (abs(cells - sums) <= _ROUNDING * abs(sums))).any():
            return np.zeros(0, int)
        found.append(start + _SHORTEST_RUN + int(equal.argmax()))
        start = found[-1] + 1
    return np.array(found, int)


def _bands(values: np.ndarray, distance: float) -> Bands:
    if len(values) < 3 or not _has_gap(values):
        return ()
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return ()
    low, high, last = *_core(distinct), len(distinct) - 1
    if np.isclose(
        distinct[low], distinct[high], rtol=1e-12, atol=0
    ):  # One value, but for rounding.
        return ()
    while True:  # The ordinary values grow from their core until a gap stops them at each end.
        top = _reach(distinct, counts, low, high, distance)
        bottom = last - _reach(-distinct[::-1], counts[::-1], last - top, last - low, distance)
        if (bottom, top) == (low, high):
            break
        low, high = bottom, top
    bands: list[tuple[float, float]] = []
    for side in (distinct[:low].tolist(), distinct[high + 1 :].tolist()):
        bands += zip(side, side, strict=True) if len(side) <= _MOST_CODES else [(side[0], side[-1])]
    return tuple(bands)


def _has_gap(values: np.ndarray) -> bool:
    """A look at a few rows and those beyond them, which spares most columns a whole sort."""
    some = values[systematic(len(values), 2000)]
    beyond = values[~((values >= np.fmin.reduce(some)) & (values <= np.fmax.reduce(some)))]
    some = np.append(some, beyond)
    some = np.sort(some[~np.isnan(some)])
    return bool(len(some) and np.any(np.diff(some) > (some[-1] - some[0]) / 6))


def _core(distinct: np.ndarray) -> tuple[int, int]:
    """The ends of the shortest range that holds most of the distinct values."""
    half = len(distinct) // 2
    low = int(np.argmin(distinct[half:] - distinct[:-half]))
    return low, low + half


def _reach(distinct: np.ndarray, counts: np.ndarray, low: int, high: int, distance: float) -> int:
    """The position of the greatest ordinary value, given that those from `low` to `high` are."""
    at = np.arange(high, len(distinct) - 1)
    step = distinct[at + 1] - distinct[at]
    gap, ordinary = step / (distinct[at] - distinct[low]), at - low + 1
    values, rows = len(distinct) - 1 - at, counts.sum() - counts.cumsum()[at]
    bunched = distinct[-1] - distinct[at + 1] < step / 20
    repeated = rows >= _REPEATS * np.where(bunched, 1, values)
    far = np.where(repeated, distance * np.maximum(_TELLING / ordinary, 1), _STRAY)
    few = (values <= _MOST_CODES) | ((gap > _STRAY) & (rows <= _FEW_ROWS * counts.sum()))
    stops = few & (gap > far)
    return int(at[stops.argmax()]) if stops.any() else len(distinct) - 1
