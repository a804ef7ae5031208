"""A level for each row and each column of a table, fitted by turns. Weights are 0 in its gaps."""

import numpy as np

_TURNS, _TOLERANCE = 500, 1e-9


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


def _settled(now: np.ndarray, last: np.ndarray) -> bool:
    return bool(abs(now - last).max() <= _TOLERANCE * abs(now).max())
