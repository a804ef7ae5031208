"""A level for each row and each column of a table, fitted by turns. Weights are 0 in its gaps."""

from collections.abc import Sequence

import numpy as np

from whymake.stats.normal_equations import solve

_TURNS, _TOLERANCE = 500, 1e-9
_STEPS, _LONGEST_STEP = 25, 3.0
"""Newton's steps for slopes, and the most that one may add to a cell's logarithm."""


def ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def levels(w: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row and column levels whose sum, times `w`, has the margins of `totals`.

    With `w * y` for the totals, that is the least-squares fit to y.
    """
    across, down, row_w, column_w = totals.sum(1), totals.sum(0), w.sum(1), w.sum(0)
    columns = np.zeros(w.shape[1])
    for _ in range(_TURNS):
        rows = ratio(across - w @ columns, row_w)
        columns, last = ratio(down - rows @ w, column_w), columns
        if _settled(columns, last):
            break
    return rows, columns


def additive(w: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The sum of the `levels` in each cell."""
    return np.add.outer(*levels(w, totals))


def multiplicative(w: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The same with a product: Poisson regression, by iterative proportional fitting."""
    across, down = totals.sum(1).clip(min=0), totals.sum(0).clip(min=0)
    columns = np.ones(w.shape[1])
    for _ in range(_TURNS):
        rows = ratio(across, w @ columns)
        columns, last = ratio(down, rows @ w), columns
        if _settled(columns, last):
            break
    return np.outer(rows, columns)


def poisson(w: np.ndarray, y: np.ndarray, x: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The `multiplicative` fit with a slope for each table in `x`, and the factor due to those."""
    used = w > 0
    x = [(each - each[used].mean()) / each[used].std() for each in x if np.ptp(each[used])]
    logs, fit = np.zeros(w.shape), multiplicative(w, w * y)
    for _ in range(_STEPS if x else 0):
        mass = w * fit
        rows = mass > 0
        left = np.column_stack([(each - additive(mass, mass * each))[rows] for each in x])
        left *= left.std(axis=0) > np.sqrt(_TOLERANCE)  # The levels absorb the others.
        step = np.tensordot(solve(left, y[rows] / fit[rows] - 1, mass[rows]), x, 1)
        size = abs(step[rows]).max()
        logs = np.clip(logs + step / max(size / _LONGEST_STEP, 1), -50, 50)
        fit = multiplicative(w * np.exp(logs), w * y) * np.exp(logs)
        if size < np.sqrt(_TOLERANCE):
            break
    return fit, np.exp(logs)


def _settled(now: np.ndarray, last: np.ndarray) -> bool:
    return bool(abs(now - last).max() <= _TOLERANCE * abs(now).max())
