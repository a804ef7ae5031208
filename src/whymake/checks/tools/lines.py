"""A regression from sums of products alone, so that a large table is never copied."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from whymake.data.features import Terms
from whymake.data.sample import Sample
from whymake.spec.errors import NotApplicable
from whymake.stats.normal_equations import full_rank

_CELLS, _FEWEST_ROWS = 500_000, 2_000


@dataclass(frozen=True, eq=False)
class Lines:
    """The weighted regression of the last column on the others, which are independent."""

    products: np.ndarray
    """Of each pair of columns, about their means."""
    owners: tuple[str, ...]
    """The variable, or the term, that each column but the last comes from."""
    rows: int

    @classmethod
    def of(cls, sample: Sample, terms: str | None = None) -> Self:
        """The outcome on the treatment, which comes first, and the covariates."""
        products, owners = _products(sample, Terms.of(sample, terms))
        kept = [0, *_independent(products, np.arange(1, len(owners)))]
        if len(sample) - len(kept) < 3:
            raise NotApplicable(f"{len(sample):,} rows are too few for this many covariates.")
        if len(_independent(products, np.array(kept))) < len(kept):
            raise NotApplicable(f"The covariates determine `{sample.treatment}` exactly.")
        at = [*kept, -1]
        return cls(products[np.ix_(at, at)], tuple(owners[i] for i in kept), len(sample))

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
        scale = np.outer(self.spreads[:-1], self.spreads[:-1])
        return np.linalg.inv(self.products[:-1, :-1] / scale) / scale


def _products(sample: Sample, terms: Terms) -> tuple[np.ndarray, tuple[str, ...]]:
    """Measured from the first row, so that a large mean costs no precision."""

    def columns(rows: slice) -> np.ndarray:
        controls = terms.columns(sample.frame.iloc[rows]).values
        return np.vstack([sample.t[rows], controls.T, sample.y[rows]])

    origin = columns(slice(1))
    sums, products = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    step = max(_CELLS // len(origin), _FEWEST_ROWS)
    for start in range(0, len(sample), step):
        rows = slice(start, start + step)
        root = np.sqrt(sample.w[rows])
        block = (columns(rows) - origin) * root
        sums += block @ root
        products += block @ block.T
    owners = (sample.treatment, *terms.columns(sample.frame.iloc[:1]).owners)
    return products - np.outer(sums, sums) / len(sample), owners


def _independent(products: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Those of these columns that add something to a constant and to each other."""
    varying = among[np.diag(products)[among] > 0]
    if len(varying) < 2:
        return varying
    spreads = np.sqrt(np.diag(products)[varying])
    return varying[full_rank(products[np.ix_(varying, varying)] / np.outer(spreads, spreads))]
