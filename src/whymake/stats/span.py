"""What a constant and some columns can explain, as an orthonormal basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.blas import dtrmm

from whymake.spec.errors import NotApplicable

_NOTHING = 1e-10
"""The share of a column's sum of squares below which it adds nothing to the others."""


@dataclass(frozen=True, eq=False)
class Span:
    basis: np.ndarray
    """Each row is scaled by the root of its weight."""
    inverse: np.ndarray
    """The map from the basis to the columns' coefficients."""
    root: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray) -> Self:
        """The columns of `x` must be independent."""
        basis, root = np.ones((len(x), x.shape[1] + 1), order="F"), np.sqrt(weights)
        np.subtract(x, weights @ x / weights.sum(), out=basis[:, 1:])
        basis *= root[:, None]
        gram = basis.T @ basis
        scale = np.sqrt(np.diag(gram))
        triangle = cholesky(gram / np.outer(scale, scale)) * scale
        inverse = solve_triangular(triangle, np.eye(len(triangle)))
        return cls(dtrmm(1.0, inverse, basis, side=1, overwrite_b=True), inverse[1:], root)

    @cached_property
    def leverage(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.basis, self.basis)

    def last_slope(self, columns: Sequence[np.ndarray], y: np.ndarray) -> tuple[float, float]:
        """The last column's coefficient and HC2 error, when `y` is regressed on these and the span.

        Only what the span leaves of them matters (Frisch, Waugh and Lovell), so it is not refitted.
        """
        left = np.array([*columns, y])
        left -= left.mean(axis=1, keepdims=True)
        left *= self.root
        totals = np.einsum("ij,ij->i", left, left)
        for row in left:
            row -= self.basis @ (row @ self.basis)
        room = 1 - self.leverage
        for index, column in enumerate(left[:-1]):
            squares = column**2
            if (size := squares.sum()) <= _NOTHING * totals[index]:
                raise NotApplicable("The other columns determine this one exactly.")
            slopes = left[index + 1 :] @ column / size
            left[index + 1 :] -= np.outer(slopes, column)
            room -= squares / size
        return float(slopes[0]), float(np.sqrt((squares * inflation(room)) @ left[-1] ** 2) / size)


def inflation(room: np.ndarray) -> np.ndarray:
    """What undoes the fit's shrinking of a squared residual, given one less its leverage.

    A row that is fitted exactly adds nothing.
    """
    return (room > 1e-8) / np.maximum(room, 1e-8)
