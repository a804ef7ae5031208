"""What the instruments add to the controls, and whether it is enough to learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from whymake.data.features import Columns, controls, one_hot
from whymake.data.sample import Sample
from whymake.spec.check import CheckResult
from whymake.spec.checks import WEAK_INSTRUMENT
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.words import number
from whymake.stats.intervals import unit_sums
from whymake.stats.least_squares import LeastSquares, Span
from whymake.stats.normal_equations import full_rank, inverse, whitener

WEAK = 10.0
STRONG = 23.1
"""Montiel Olea and Pflueger's (2013) critical value for a bias of at most a tenth."""


@dataclass(frozen=True, eq=False)
class Instruments:
    """Vectors are scaled by the root of each row's weight, and are net of the controls."""

    sample: Sample
    columns: Columns
    controls: np.ndarray
    span: Span
    """Of the controls."""
    basis: np.ndarray
    """Orthonormal."""
    inverse: np.ndarray
    """The map from the basis to the columns' coefficients."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Columns that the controls determine, such as one examiner in each court, are left out."""
        held, columns = controls(sample).values, one_hot(sample.frame[list(sample.instruments)])
        columns = columns.keep(np.flatnonzero(np.ptp(columns.values, axis=0) > 0))
        span = Span.of(held, sample.w)
        z = (columns.values - columns.values.mean(axis=0)) * span.root[:, None]
        z /= np.sqrt(np.einsum("ij,ij->j", z, z))
        z -= span.basis @ (span.basis.T @ z)
        products = z.T @ z
        kept = full_rank(products, rescale=False)
        if len(kept) == 0 or len(z) <= len(kept) + held.shape[1] + 1:
            raise NotApplicable(f"Given the controls, {listing(sample.instruments)} does not vary.")
        root = whitener(products[np.ix_(kept, kept)])
        return cls(sample, columns.keep(kept), held, span, z[:, kept] @ root, root)

    def __len__(self) -> int:
        return self.basis.shape[1]

    def net(self, values: np.ndarray) -> np.ndarray:
        scaled = (values - values.mean()) * self.span.root
        return scaled - self.span.basis @ (scaled @ self.span.basis)

    def fitted(self, net: np.ndarray, *, leave_out: bool = False) -> np.ndarray:
        """With `leave_out`, no row's prediction draws on its own unit (the jackknife)."""
        whole = self.basis @ (net @ self.basis)
        if not leave_out:
            return whole
        own = np.einsum("ij,ij->i", self.basis, self.sums(net, self.units)[self.units])
        return self.net((whole - own) / self.span.root)

    def sums(self, net: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Each unit's share of this vector's coordinates in the basis."""
        return sparse.csr_array((net, (units, np.arange(len(net))))) @ self.basis

    @cached_property
    def units(self) -> np.ndarray:
        """Clusters, unless leaving out a row's cluster would leave out its examiner too."""
        groups = self.sample.groups
        named = self.sample.frame[list(self.sample.instruments)].select_dtypes("category")
        for _, column in named.items():
            spread = pd.Series(groups).groupby(column.cat.codes.to_numpy()).transform("nunique")
            if (spread == 1).mean() > 0.5:
                return np.arange(len(groups))
        return groups

    def regression(self, y: np.ndarray) -> LeastSquares:
        """On the instruments, then the controls."""
        x = np.hstack([self.columns.values, self.controls])
        clustered = self.units.max() + 1 < len(y)
        return LeastSquares(x, y, self.sample.w, self.units if clustered else None)

    @cached_property
    def effective_f(self) -> float:
        """Of Montiel Olea and Pflueger (2013), from HC2 or CR2 errors."""
        first = self.regression(self.sample.t)
        picks = np.eye(len(self), first.x.shape[1])
        loadings, effects = first.loadings(picks), first.coefficients[: len(self)]
        spread = inverse(loadings / first.weights @ loadings.T)
        sums = unit_sums(first.influence(picks).T, first.cluster) / len(first.y)
        signal, noise = effects @ spread @ effects, np.trace(sums.T @ sums @ spread)
        return float(signal / noise) if noise > 1e-12 * signal else np.inf


def strength_check(f: float, mover: str) -> CheckResult:
    """Judge a first-stage F statistic."""
    if f >= STRONG:
        message = f"The treatment responds strongly to {mover} (F = {number(f)})."
        return WEAK_INSTRUMENT.result("pass", message, f, WEAK)
    message = (
        f"The treatment responds {'weakly' if f < WEAK else 'only moderately'} to {mover} "
        f"(F = {number(f)}), so any small flaw in the design is magnified and the estimate is "
        "pulled toward the confounded one. Read the interval, not the estimate, or get more rows."
    )
    return WEAK_INSTRUMENT.result("fail" if f < WEAK else "warn", message, f, WEAK)
