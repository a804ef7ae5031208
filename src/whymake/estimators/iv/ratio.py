"""The effect as the ratio of the outcome's and the treatment's slopes on a predicted treatment."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whymake.estimators.iv.instruments import Instruments
from whymake.spec.errors import NotApplicable, listing
from whymake.stats.intervals import fieller, unit_sums
from whymake.stats.least_squares import LeastSquares

_LARGE = 30
"""With this many degrees of freedom, independent rows need no correction for leverage."""


@dataclass(frozen=True)
class Ratio:
    value: float
    slope: float
    """The treatment's."""
    variance: np.ndarray
    """Of the slope of what the effect leaves of the outcome, and of the treatment's."""
    se: float
    dof: float
    f: float
    """The first stage's."""
    errors: str
    contributions: np.ndarray

    @classmethod
    def of(cls, instruments: Instruments, *, jackknife: bool) -> Self:
        """Two-stage least squares, or the jackknife of Ackerberg and Devereux (2009).

        The jackknife's error allows for noise in the predictions, which matters where instruments
        are many or their effects differ.
        """
        sample, root = instruments.sample, instruments.span.root
        t = instruments.net(sample.t)
        predicted = instruments.fitted(t, leave_out=jackknife)
        if abs(predicted @ t) < 1e-14 * np.sum(sample.w * (sample.t - sample.t.mean()) ** 2):
            named = listing(sample.instruments)
            raise NotApplicable(f"The treatment does not respond to {named} at all.")
        value, slope = predicted @ instruments.net(sample.y), predicted @ t
        value, slope = value / slope, slope / (predicted @ predicted)
        x = np.column_stack([predicted / root, instruments.controls])
        first, pick = LeastSquares(x, sample.t, sample.w, sample.cluster), np.eye(1, x.shape[1])[0]
        left = first.of(sample.y - value * sample.t)
        terms = np.column_stack([left.influence(pick), first.influence(pick)]) / len(x)
        stage = first.infer(pick, "")
        if jackknife:
            others = instruments.fitted(instruments.net(left.y), leave_out=True)
            noise = (t - slope * predicted) / (predicted @ predicted)
            terms += np.column_stack([others * noise, predicted * noise])
        sums = unit_sums(terms, sample.cluster)
        variance = sums.T @ sums
        error, errors = np.sqrt(variance[0, 0]), stage.interval
        if sample.cluster is None and not jackknife and stage.dof >= _LARGE:
            error, errors = left.standard_errors[0], "robust (HC1)"
        f = (max(slope, 0) / stage.se) ** 2 if stage.se > 1e-6 * abs(slope) else np.inf
        dof = stage.dof if sample.cluster is None else left.infer(pick, "").dof
        return cls(value, slope, variance, error / abs(slope), dof, f, errors, terms[:, 0] / slope)

    def widened(self, dispersion: float) -> Self:
        variance = self.variance * [[dispersion, 1], [1, 1]]
        return replace(self, variance=variance, se=self.se * np.sqrt(dispersion))

    @property
    def anderson_rubin(self) -> tuple[float, float]:
        """The span of the effects that leave the outcome with no significant slope."""
        low, high = fieller(np.array([self.slope, 0]), self.variance[::-1, ::-1], self.dof)
        return self.value + low, self.value + high
