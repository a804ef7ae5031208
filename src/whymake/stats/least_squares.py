"""Weighted least squares, with errors that hold in small and lopsided samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.blas import dtrmm

from whymake.spec.errors import NotApplicable
from whymake.spec.results import Estimate
from whymake.stats.intervals import unit_sums, wald
from whymake.stats.normal_equations import COLLINEAR
from whymake.stats.products import gram
from whymake.stats.unstored import derived, is_stored, squares

_FEW_CLUSTERS = 1000
"""Up to this many, residuals are corrected for each cluster's leverage."""


@dataclass(frozen=True, eq=False)
class Span:
    """What a constant and some columns can explain, as an orthonormal basis."""

    basis: np.ndarray
    """Each row is scaled by the root of its weight."""
    inverse: np.ndarray
    """The map from the basis to the columns' coefficients."""
    root: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray) -> Self:
        """The columns of `x` must be independent."""
        root, mean = np.sqrt(weights), weights @ x / weights.sum()

        def centre(part: np.ndarray, rows: Any) -> np.ndarray:
            centred = with_constant(part, mean)
            centred *= root[rows, None]
            return centred

        centred = derived(x, centre)
        products = centred.T @ centred if is_stored(x) else gram(centred, np.ones(len(x)))
        scale = np.sqrt(np.diag(products))
        triangle = cholesky(products / np.outer(scale, scale)) * scale
        inverse = solve_triangular(triangle, np.eye(len(triangle)))
        basis = derived(
            centred, lambda part, _: dtrmm(1.0, inverse, part, side=1, overwrite_b=True)
        )
        return cls(basis, inverse[1:], root)

    @cached_property
    def leverage(self) -> np.ndarray:
        return squares(self.basis, axis=1)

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
            squared = column**2
            if (size := squared.sum()) <= COLLINEAR * totals[index]:
                raise NotApplicable("The other columns determine this one exactly.")
            slopes = left[index + 1 :] @ column / size
            left[index + 1 :] -= np.outer(slopes, column)
            room -= squared / size
        return float(slopes[0]), float(np.sqrt((squared * inflation(room)) @ left[-1] ** 2) / size)


def with_constant(x: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """A column of ones, and then those of `x` less their means."""
    centred = np.ones((len(x), x.shape[1] + 1), order="F")
    np.subtract(x, mean, out=centred[:, 1:])
    return centred


def inflation(room: np.ndarray) -> np.ndarray:
    """What undoes the fit's shrinking of a squared residual, given one less its leverage.

    A row that is fitted exactly adds nothing.
    """
    return (room > 1e-8) / np.maximum(room, 1e-8)


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The regression of `y` on a constant and the columns of `x`, which must be independent.

    Coefficients leave out the constant. A contrast is a vector of weights on them. `loadings`
    and `influence` also take a row for each of several.
    """

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    cluster: np.ndarray | None = None
    counts: np.ndarray | None = None
    """How many identical rows each stands for, which `weights` allow for already. A row's
    influence is then the root of its copies' summed squares."""

    @property
    def size(self) -> int:
        return len(self.x) if self.counts is None else int(self.counts.sum())

    @cached_property
    def _span(self) -> Span:
        return Span.of(self.x, self.weights)

    @cached_property
    def _projection(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcome in that basis, and its weighted residuals."""
        basis = self._span.basis
        y = (self.y - np.average(self.y, weights=self.weights)) * self._span.root
        coordinates = y @ basis
        return coordinates, y - basis @ coordinates

    @property
    def coefficients(self) -> np.ndarray:
        return self._span.inverse @ self._projection[0]

    @property
    def residuals(self) -> np.ndarray:
        mean = self.weights @ self.x / self.weights.sum()
        centre = np.average(self.y, weights=self.weights) - mean @ self.coefficients
        return self.y - centre - self.x @ self.coefficients

    @property
    def residual_dof(self) -> int:
        return self.size - self.x.shape[1] - 1

    @property
    def standard_errors(self) -> np.ndarray:
        """Of all the coefficients at once: robust, with the plain correction for their number."""
        n = len(self.x)
        units = n if self.cluster is None else len(np.unique(self.cluster))
        correction = units / (units - 1) * (n - 1) / self.residual_dof
        return self._sandwich(self._projection[1]) * np.sqrt(correction)

    @property
    def corrected_errors(self) -> np.ndarray:
        """The same, corrected for leverage as in `infer`."""
        return self._sandwich(self._corrected(self._projection[1]))

    def of(self, y: np.ndarray) -> Self:
        """The regression of another outcome, which shares the decomposition of the columns."""
        other = replace(self, y=y)
        other.__dict__["_span"] = self._span
        return other

    def inflated(self, loadings: np.ndarray) -> np.ndarray:
        """Any weights on the outcomes, enlarged for what the fit takes out of the residuals."""
        root = self._span.root
        return self._corrected(loadings / np.where(root > 0, root, np.inf)) * root

    def loadings(self, contrast: np.ndarray) -> np.ndarray:
        """The weight that the contrast puts on each row's outcome."""
        return self._direction(contrast) * self._span.root

    def influence(self, contrast: np.ndarray) -> np.ndarray:
        """The contrast's influence values, corrected for leverage."""
        return len(self.x) * self._corrected(self._direction(contrast)) * self._projection[1]

    def infer(self, contrast: np.ndarray, estimand: str) -> Estimate:
        """HC2 or CR2 errors, with Bell and McCaffrey's (2002) degrees of freedom, or fewer."""
        if self.residual_dof < 1:
            raise NotApplicable(
                f"{len(self.x)} rows are too few for {self.x.shape[1] + 1} coefficients."
            )
        corrected = self._corrected(self._direction(contrast))
        scores = unit_sums(corrected * self._projection[1], self.cluster)
        # The variance estimate is a quadratic form in the noise, with matrix diag(own) − bb'.
        each = unit_sums(corrected**2, self.cluster)
        own = each if self.counts is None else each * self.counts
        shared, products = self._scores(corrected)
        trace = own.sum() - shared.sum()
        if len(scores) < 2 or trace <= 1e-8 * np.sum(self._direction(contrast) ** 2):
            raise NotApplicable("Each arm is a single row or cluster, so no error can be found.")
        dof = trace**2 / (each @ (own - 2 * shared) + np.sum(products**2))
        return wald(
            contrast @ self.coefficients,
            np.sqrt(scores @ scores),
            n=self.size,
            estimand=estimand,
            interval="robust (HC2)" if self.cluster is None else "cluster-robust",
            dof=min(float(dof), self._shock_dof(corrected)),
        )

    def _shock_dof(self, corrected: np.ndarray) -> float:
        """Imbens and Kolesár's (2016) degrees of freedom for the CR2 error in this direction.

        They allow for a shock that a cluster's rows share, which gives large clusters more say.
        """
        root, residuals, w = self._span.root, self._projection[1], self.weights
        sizes = unit_sums(w, self.cluster)
        if self.cluster is None or len(sizes) > min(_FEW_CLUSTERS / 2, len(w) - 1):
            return np.inf
        products = np.sum(unit_sums(root * residuals, self.cluster) ** 2) - w @ residuals**2
        shock = np.clip(products / (sizes @ sizes - w @ w), 0, np.mean(residuals**2))
        if not shock > 0:
            return np.inf
        basis = self._span.basis
        b, totals = (unit_sums(basis * each[:, None], self.cluster) for each in (corrected, root))
        rows = np.diag(unit_sums(corrected**2, self.cluster)) - b @ b.T
        shared = np.diag(unit_sums(corrected * root, self.cluster)) - b @ totals.T
        form = (np.mean(residuals**2) / shock - 1) * rows + shared @ shared.T
        return float(np.trace(form) ** 2 / np.sum(form**2)) if form.any() else np.inf

    def _sandwich(self, residuals: np.ndarray) -> np.ndarray:
        inverse = self._span.inverse
        return np.sqrt(np.diag(inverse @ self._scores(residuals)[1] @ inverse.T).clip(min=0))

    def _scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With b the basis times these values, summed by unit: each unit's square, and b′b."""
        if self.cluster is None:
            return self._span.leverage * values**2, gram(self._span.basis, values**2)
        b = unit_sums(self._span.basis * values[:, None], self.cluster)
        return np.einsum("ij,ij->i", b, b), b.T @ b

    def _direction(self, contrast: np.ndarray) -> np.ndarray:
        return (self._span.basis @ (contrast @ self._span.inverse).T).T

    def _corrected(self, values: np.ndarray) -> np.ndarray:
        """These values times (I − H)^(−1/2), unit by unit."""
        if self.counts is not None:
            return values * np.sqrt(inflation(1 - self._span.leverage / self.counts) / self.counts)
        if self.cluster is None:
            return values * np.sqrt(inflation(1 - self._span.leverage))
        sizes = np.unique(self.cluster, return_counts=True)[1]
        if len(sizes) > _FEW_CLUSTERS:
            return values * np.sqrt(len(sizes) / (len(sizes) - 1))
        corrected = values.copy()
        for rows in np.split(np.argsort(self.cluster, kind="stable"), np.cumsum(sizes)[:-1]):
            u, s, _ = np.linalg.svd(self._span.basis[rows], full_matrices=False)
            corrected[..., rows] += values[..., rows] @ u * (np.sqrt(inflation(1 - s**2)) - 1) @ u.T
        return corrected
