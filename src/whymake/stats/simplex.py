"""Least squares over weights that are not negative and add up to one, solved exactly.

An active set is quick where few columns get any weight, and Newton's method where many do.
"""

import numpy as np
from scipy.optimize import nnls

BATCH = 60
"""About as many columns as non-negative least squares is quick for."""
_SLIGHT = 1e-6
"""A ridge or a misfit this small, beside gaps of size 1, only settles ties."""
_ROUNDING, _EASING = 1e-14, 30


def simplex_weights(candidates: np.ndarray, target: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    """The weights `w` on the columns that minimise `|candidates @ w - target|² + ridge |w|²`.

    Where many blends fit perfectly, this is the most even of them.
    """
    gaps = candidates - target[:, None]
    size = np.linalg.norm(gaps) / np.sqrt(gaps.size)
    rows, columns = gaps.shape
    if size == 0:
        return np.full(columns, 1 / columns)
    gaps /= size
    ridge /= size**2
    if rows > 4 * columns:
        gaps = np.asarray(np.linalg.qr(gaps, mode="r"))
    if ridge > 0 and columns <= BATCH:
        return _active_set(gaps, ridge)
    if ridge < _SLIGHT and (weights := _in_batches(gaps, ridge)) is not None:
        return weights
    return _by_dual(gaps, max(ridge, 1e-9))


def _in_batches(gaps: np.ndarray, ridge: float) -> np.ndarray | None:
    """Solve on a few columns, then bring in those that would lower the loss, until none would.

    None if the fit is perfect, since other blends may then be too, or if SciPy stopped short of the
    optimum, as it can with very few rows.
    """
    weights, loss = np.zeros(gaps.shape[1]), np.inf
    chosen = np.argsort(np.einsum("ij,ij->j", gaps, gaps), kind="stable")[:BATCH]
    while True:
        weights[chosen] = _active_set(gaps[:, chosen], ridge)
        residual = gaps[:, chosen] @ weights[chosen]
        if np.linalg.norm(residual) < _SLIGHT:
            return None
        loss, last = residual @ residual + ridge * weights @ weights, loss
        slopes = residual @ gaps - loss
        better = np.setdiff1d(np.flatnonzero(slopes < -_ROUNDING), chosen, assume_unique=True)
        if not len(better) or loss >= last:
            return weights if (slopes + ridge * weights).min() > -_SLIGHT else None
        better = better[np.argsort(slopes[better], kind="stable")[:BATCH]]
        chosen = np.concatenate([np.flatnonzero(weights), better])


def _active_set(gaps: np.ndarray, ridge: float) -> np.ndarray:
    """The loss scales with the weights' sum, so a row that asks for a sum of one fixes only their
    scale, and leaves plain non-negative least squares."""
    columns = gaps.shape[1]
    penalty = np.sqrt(ridge) * np.eye(columns) if ridge else np.empty((0, columns))
    system = np.vstack([gaps, penalty, np.ones(columns)])
    wanted = np.zeros(len(system))
    wanted[-1] = 1.0
    weights = nnls(system, wanted, maxiter=50 * max(system.shape))[0]
    return weights / weights.sum()


def _by_dual(gaps: np.ndarray, ridge: float) -> np.ndarray:
    """Ease the ridge down from one that keeps the weights even, since Newton's method is slow to
    find a few columns among many from afar."""
    price, eased = np.zeros(len(gaps)), max(float(len(gaps)), ridge)
    while True:
        price, weights = _newton(gaps, eased, price)
        if eased == ridge:
            return weights
        eased = max(eased / _EASING, ridge)


def _newton(gaps: np.ndarray, ridge: float, price: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dual's solution, which has a price for each row, and the weights that it implies."""

    def evaluate(price: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
        weights = _project(scores)
        return ridge * price @ price / 2 + scores @ weights - weights @ weights / 2, weights

    scores = price @ gaps
    loss, weights = evaluate(price, scores)
    for _ in range(1000):
        held = weights > 0
        active = gaps[:, held]
        gradient = ridge * price + active @ weights[held]
        step = _solve(active - active.mean(axis=1, keepdims=True), ridge, gradient)
        gain, shift, length = gradient @ step, step @ gaps, 1.0
        while True:
            moved = price - length * step, scores - length * shift
            lower, tried = evaluate(*moved)
            # On one set of columns the dual is quadratic, so a whole step ends at its minimum.
            if length == 1 and np.array_equal(tried > 0, held):
                return moved[0], tried
            if lower < loss - 1e-4 * length * gain:
                break
            if (length := length / 2) * gain < _ROUNDING * abs(loss):
                return price, weights
        (price, scores), loss, weights = moved, lower, tried
    raise ArithmeticError("the weights did not converge")


def _solve(active: np.ndarray, ridge: float, gradient: np.ndarray) -> np.ndarray:
    """Newton's step, from a system of the rows or of the columns, whichever are fewer."""
    rows, columns = active.shape
    if rows <= columns or ridge < _SLIGHT:
        return np.linalg.solve(active @ active.T + ridge * np.eye(rows), gradient)
    inner = np.linalg.solve(active.T @ active + ridge * np.eye(columns), gradient @ active)
    return (gradient - active @ inner) / ridge


def _project(values: np.ndarray) -> np.ndarray:
    """The nearest weights that are not negative and add up to one."""
    ranked = np.sort(values)[::-1]
    shift = np.max((ranked.cumsum() - 1) / np.arange(1, len(values) + 1))
    return np.maximum(values - shift, 0.0)
