"""The product of coefficients (Baron and Kenny 1986): straight lines, and no interaction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whymake.data.features import Codes, controls
from whymake.data.sample import Sample
from whymake.spec.errors import NotApplicable, listing
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent


@dataclass(frozen=True, eq=False)
class Product:
    mediators: np.ndarray
    shifts: np.ndarray
    """The treatment's slope in each of their columns."""
    index: LeastSquares
    """Their part of the fitted outcome, on the treatment and the covariates."""
    outcome: LeastSquares
    """On the treatment, the covariates and then the mediators."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        base = np.column_stack([sample.t, controls(sample).values])
        base = base[:, independent(base)]
        own = sample.frame[list(sample.mediators)]
        x = np.hstack([base, Codes.of(own).columns(own).values])
        x, k = x[:, independent(x)], base.shape[1]
        if x.shape[1] == k:
            raise NotApplicable(
                f"Nothing but the treatment and the covariates moves {listing(sample.mediators)}, "
                "so its effect cannot be told apart from theirs."
            )
        if len(independent(np.column_stack([x, sample.y]))) <= x.shape[1]:
            raise NotApplicable(
                f"`{sample.outcome}` is worked out from {listing(sample.mediators)}. Name a "
                "mediator that comes before the outcome."
            )
        outcome = LeastSquares(x, sample.y, sample.w, sample.cluster)
        index = LeastSquares(base, x[:, k:] @ outcome.coefficients[k:], sample.w, sample.cluster)
        return cls(x[:, k:], index.loadings(np.eye(1, k)[0]) @ x[:, k:], index, outcome)

    def parts(self) -> dict[str, tuple[float, np.ndarray]]:
        """Each one's value and influence values."""
        k, outcome = self.index.x.shape[1], self.outcome
        first = np.eye(1, outcome.x.shape[1])[0]
        influence = self.index.influence(first[:k]) + outcome.influence(np.pad(self.shifts, (k, 0)))
        return {
            "direct": (outcome.coefficients[0], outcome.influence(first)),
            "indirect": (self.index.coefficients[0], influence),
        }
