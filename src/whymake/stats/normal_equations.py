"""Least squares from cross-products, so that a tall table is never copied.

Every decision on whether columns are collinear is made here, with one tolerance. For robust
errors, which need the rows, see `least_squares`.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from whymake.stats.products import correlation, crossed, gram

COLLINEAR = 1e-10
"""A column adds nothing to the others if they leave less than this share of its sum of squares."""


def solve(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Coefficients of `y`, or of each of its columns, on `x`. No constant is added.

    Collinear columns share a coefficient, and a column of zeros gets none.
    """
    weights = np.ones(len(x)) if weights is None else weights
    return inverse(gram(x, weights)) @ crossed(x, y.T * weights).T


def inverse(products: np.ndarray, *, rescale: bool = True) -> np.ndarray:
    """A generalised inverse of cross-products, or of a covariance matrix."""
    root = whitener(products, rescale=rescale)
    return root @ root.T


def whitener(products: np.ndarray, *, rescale: bool = True) -> np.ndarray:
    """The map from columns with these cross-products to as many orthonormal ones as their rank.

    Rescaling makes the columns' units irrelevant. Turn it off if they already share a scale, on
    which a tiny column is only rounding.
    """
    scale = np.sqrt(np.diag(products).clip(min=0)) if rescale else np.ones(len(products))
    scale = np.where(scale > 0, scale, np.inf)
    sizes, axes = np.linalg.eigh(products / np.outer(scale, scale))
    kept = sizes > COLLINEAR * sizes.max(initial=0)
    return axes[:, kept] / np.sqrt(sizes[kept]) / scale[:, None]


def null_space(products: np.ndarray, tolerance: float = COLLINEAR) -> np.ndarray:
    """A row for each combination of the columns that is zero throughout."""
    scale = np.sqrt(np.where(np.diag(products) > 0, np.diag(products), 1.0))
    sizes, axes = np.linalg.eigh(products / np.outer(scale, scale))
    return axes.T[sizes <= tolerance * sizes[-1]] / scale


def independent(values: np.ndarray) -> np.ndarray:
    """Positions of the columns that add something to a constant and to each other."""
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    if len(varying) < 2:
        return varying
    return varying[full_rank(correlation([values[:, j] for j in varying]), rescale=False)]


def full_rank(products: np.ndarray, *, rescale: bool = True) -> np.ndarray:
    """Positions, in order, of as many columns as the others do not determine."""
    squares = np.diag(products)
    live = np.flatnonzero(squares > (0 if rescale else COLLINEAR))
    if len(live) < 2:
        return live
    scale = np.sqrt(squares[live]) if rescale else np.ones(len(live))
    scaled = products[np.ix_(live, live)] / np.outer(scale, scale)
    _, pivots, rank, _ = dpstrf(scaled, tol=COLLINEAR)
    return live[np.sort(pivots[:rank] - 1)]
