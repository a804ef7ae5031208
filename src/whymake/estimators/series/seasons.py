"""Which seasons a series may have, and their Fourier terms."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc

from whymake.data.interrupted import Series

_USUAL = (4, 5, 7, 12, 24, 365.25 / 12, 52, 365.25 / 7, 168, 365.25)
_OTHERS = tuple(length for length in range(2, 61) if length not in _USUAL)
_LIKELY, _UNLIKELY = 1e-3, 1e-5
"""The p-value that a length needs: a usual one where no season is known yet, and any other."""
_SURPRISE = 6
"""By how much an unusual length must beat a usual one, in the information criterion."""
_MOST = 3


def season_lengths(series: Series, y: np.ndarray) -> list[float]:
    """In periods, shortest first: the calendar's that the past covers, and any that it shows.

    `y` is NaN in all but the periods to learn from.
    """
    if series.design.seasons is not None:
        return sorted(set(series.design.seasons))
    lengths = [length for length in series.calendar.values() if length <= series.origin]
    while len(lengths) < _MOST and (found := _strongest(y, lengths)):
        lengths.append(found)
    return sorted(lengths)


def harmonics(
    time: np.ndarray, length: float, others: Sequence[float] = (), most: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A season's terms, less those that the other seasons have, and the order of each.

    Up to a year of weeks, they can give every period a level of its own.
    """
    orders = np.arange(1, min(int(length / 2), most or (26 if length < 54 else 12)) + 1)
    for other in others:
        turns = orders * other / length
        orders = orders[abs(turns - turns.round()) > 1e-6]
    angles = 2 * np.pi * np.outer(time, orders) / length
    terms = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(time), -1)
    kept = terms.shape[1] - int(length in 2 * orders)  # The last sine would be 0 throughout.
    return terms[:, :kept], orders.repeat(2)[:kept]


def _strongest(y: np.ndarray, known: Sequence[float]) -> float | None:
    """The length whose first harmonics most improve an autoregression, by Schwarz's criterion."""
    y = np.clip(y, *np.nanquantile(y, [0.01, 0.99]))
    time = np.flatnonzero(~np.isnan(y[1:] + y[:-1])) + 1
    if len(time) < 8:
        return None
    seasons = [harmonics(time, length, most=6)[0] for length in known]
    base = np.column_stack([np.vander(time / time[-1], 3), y[time - 1] - np.nanmean(y), *seasons])
    free, basis = len(time) - base.shape[1], np.linalg.qr(base)[0]
    left = y[time] - basis @ (basis.T @ y[time])
    best, most = None, 0.0
    for length in (*_USUAL, *_OTHERS):
        near = any(abs(length / other - 1) < 0.1 for other in known)
        # A drifting level easily passes for three or four cycles of some length or other.
        if near or np.ptp(time) < (1.5 if length in _USUAL else 5) * length:
            continue
        terms = harmonics(time, length, known, 6 if length in _USUAL else 3)[0][:, : free // 2]
        if not terms.size or not left.any():
            continue
        terms = terms - basis @ (basis.T @ terms)
        root = np.linalg.cholesky(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]))
        explained = np.cumsum(np.linalg.solve(root, terms.T @ left) ** 2) / (left @ left)
        size, rest = np.arange(1, len(explained) + 1), np.maximum(1 - explained, 1e-12)
        gain = np.max(-free * np.log(rest) - size * np.log(len(time)))
        gain -= _SURPRISE * (length not in _USUAL)
        limit = _LIKELY if length in _USUAL and not known else _UNLIKELY
        if gain > most and betainc((free - size) / 2, size / 2, rest).min() < limit:  # F tests
            best, most = float(length), gain
    return best
