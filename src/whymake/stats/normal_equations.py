"""Least squares from cross-products, so that a tall table is never copied.

Every decision on whether columns are collinear is made here, with one default tolerance. For
robust errors, which need the rows, see `least_squares`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf

from whymake.stats.products import centred_gram, correlation, crossed, gram
from whymake.stats.unstored import is_stored

COLLINEAR = 1e-10
"""A column adds nothing to the others if they leave less than this share of its sum of squares."""


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The regression of the last column on a constant and the others, which are independent."""

    products: np.ndarray
    """Of each pair of columns, about their means."""
    owners: tuple[str, ...]
    """The variable, or the term, that each column but the last comes from."""
    rows: int

    def of_first(self) -> Self:
        """The first column on the others, leaving out the last."""
        at = np.roll(np.arange(len(self.owners)), -1)
        return replace(self, products=self.products[np.ix_(at, at)], owners=self.owners[1:])

    @property
    def spreads(self) -> np.ndarray:
        return np.sqrt(np.diag(self.products))

    @property
    def coefficients(self) -> np.ndarray:
        return self._inverse @ self.products[:-1, -1]

    @property
    def residual_dof(self) -> int:
        return self.rows - len(self.owners) - 1

    @property
    def classical_covariance(self) -> np.ndarray:
        """Of the coefficients, if the noise is independent and of one size."""
        total = self.products[-1, -1]
        left = max(total - self.coefficients @ self.products[:-1, -1], 1e-15 * total)
        return self._inverse * left / self.residual_dof

    @cached_property
    def _inverse(self) -> np.ndarray:
        # The columns are independent, so nothing is cut off, and wide tables are spared an `eigh`.
        scale = np.outer(self.spreads[:-1], self.spreads[:-1])
        return np.linalg.inv(self.products[:-1, :-1] / scale) / scale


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


def whitener(
    products: np.ndarray, *, rescale: bool = True, tolerance: float = COLLINEAR
) -> np.ndarray:
    """The map from columns with these cross-products to as many orthonormal ones as their rank.

    Rescaling makes the columns' units irrelevant. Turn it off if they already share a scale, on
    which a tiny column is only rounding.
    """
    scale = np.sqrt(np.diag(products).clip(min=0)) if rescale else np.ones(len(products))
    scale = np.where(scale > 0, scale, np.inf)
    sizes, axes = np.linalg.eigh(products / np.outer(scale, scale))
    kept = sizes > tolerance * sizes.max(initial=0)
    return axes[:, kept] / np.sqrt(sizes[kept]) / scale[:, None]


def null_space(products: np.ndarray, tolerance: float = COLLINEAR) -> np.ndarray:
    """A row for each combination of the columns that is zero throughout."""
    scale = np.sqrt(np.where(np.diag(products) > 0, np.diag(products), 1.0))
    sizes, axes = np.linalg.eigh(products / np.outer(scale, scale))
    return axes.T[sizes <= tolerance * sizes[-1]] / scale


def independent(values: np.ndarray) -> np.ndarray:
    """Positions of the columns that add something to a constant and to each other."""
    if not is_stored(values):
        return full_rank(centred_gram(lambda rows: values[rows].T, len(values)))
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
