"""Cells whose outcome is the mean of some individuals, and the error that this brings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from whymake.spec.outcomes import OutcomeKind, kind_of
from whymake.stats.two_way import ratio


def is_amount(y: np.ndarray) -> bool:
    """An amount may have a few refunds or corrections below zero."""
    return bool(-y[y < 0].sum() <= 0.01 * y[y > 0].sum())


@dataclass(frozen=True, eq=False)
class Individuals:
    """The rows of repeated cross-sections, with one entry for each."""

    cell: np.ndarray
    """Its position in the flattened matrix of groups by periods."""
    shape: tuple[int, int]
    w: np.ndarray
    cluster: np.ndarray | None

    def take(self, rows: Any) -> Self:
        cluster = None if self.cluster is None else self.cluster[rows]
        return replace(self, cell=self.cell[rows], w=self.w[rows], cluster=cluster)

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """For each cell. Left out, `values` are ones."""
        return np.bincount(self.cell, values, self.shape[0] * self.shape[1])

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each cell, or 0 in one with no rows."""
        return ratio(self.sums(self.w * values), self.sums(self.w))


@dataclass(frozen=True, eq=False)
class Sampling:
    """Vectors have an entry for each cell of the whole table."""

    cell: np.ndarray
    """The position of each of this panel's cells among those."""
    means: np.ndarray
    """NaN in a cell with no rows."""
    rows: np.ndarray
    draws: np.ndarray
    """The number of independent draws: rows, or clusters of them."""
    scores: sparse.csr_array
    """A column for each cell, whose cross-products are the covariances of the means."""
    kind: OutcomeKind
    amount: bool
    explained: np.ndarray
    """What the individuals' covariates took out of each mean."""
    slopes: np.ndarray
    """A row for each cell, whose cross-products are the covariances of `explained`."""
    covariates: tuple[str, ...] = ()
    """Those that differ among the individuals of a cell."""
    others: Mapping[str, "Sampling"] = field(default_factory=dict)
    """The same for negative controls, and for other columns that describe the individuals."""

    @classmethod
    def of(cls, people: Individuals, values: np.ndarray) -> Self:
        """Rows with a blank are left out."""
        known = ~np.isnan(values)
        people, values = people.take(known), values[known]
        means, rows = people.means(values), people.sums()
        scores, draws = _scores(people, values - means[people.cell])
        return cls(
            np.arange(len(rows)).reshape(people.shape),
            np.where(rows > 0, means, np.nan),
            rows,
            draws,
            scores,
            kind_of(values),
            is_amount(values),
            explained=np.zeros(len(rows)),
            slopes=np.zeros((len(rows), 0)),
        )

    @property
    def variances(self) -> np.ndarray:
        """Of this panel's cells."""
        return self.scores.power(2).sum(axis=0)[self.cell]

    def take(self, units: Any, periods: np.ndarray) -> Self:
        return replace(self, cell=self.cell[units][:, periods])

    def over(self, divisors: np.ndarray) -> Self:
        """With the errors of this panel's cells divided by these."""
        factors = np.ones(len(self.rows))
        factors[self.cell] = 1 / divisors
        return replace(
            self,
            scores=sparse.csr_array(self.scores * factors),
            explained=self.explained * factors,
            slopes=self.slopes * factors[:, None],
        )

    def of_other(self, name: str) -> "Sampling":
        return replace(self.others[name], cell=self.cell)

    def error(self, contrast: np.ndarray) -> tuple[float, float]:
        """The variance of this sum of the cells' means, and Satterthwaite's degrees of freedom."""
        spread = np.bincount(self.cell.ravel(), contrast.ravel(), len(self.rows))
        parts = contrast**2 * self.variances
        dof = ratio(parts.sum() ** 2, np.sum(parts**2 / np.maximum(self.draws[self.cell] - 1, 1)))
        return float(np.sum((self.scores @ spread) ** 2)), max(float(dof), 1.0)

    def adjustment_error(self, contrast: np.ndarray) -> float:
        """The variance that the same sum owes to estimating the covariates' slopes."""
        return float(np.sum((contrast.ravel() @ self.slopes[self.cell.ravel()]) ** 2))


def _scores(people: Individuals, residuals: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """A cell with one cluster goes by its rows, and one with one row by all the other cells."""
    rows = people.sums()
    parts = people.w * residuals / people.sums(people.w)[people.cell]
    pooled = ratio(residuals @ residuals, np.sum(np.maximum(rows - 1, 0)))
    own = np.where(rows == 1, pooled, people.sums(parts**2) * ratio(rows, rows - 1.0))
    if people.cluster is None:
        return sparse.diags_array(np.sqrt(own), format="csr"), rows
    cells = np.unique(people.cluster * len(rows) + people.cell) % len(rows)
    clusters = np.bincount(cells, minlength=len(rows))
    parts *= np.sqrt(ratio(clusters, clusters - 1.0))[people.cell]
    shape = (people.cluster.max(initial=0) + 1, len(rows))
    clustered = sparse.csr_array((parts, (people.cluster, people.cell)), shape)
    alone = sparse.diags_array(np.sqrt(own) * (clusters == 1))
    return sparse.vstack([clustered, alone], format="csr"), np.where(clusters > 1, clusters, rows)
