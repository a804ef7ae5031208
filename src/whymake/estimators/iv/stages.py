"""The instruments' effects on the treatment and on the outcome, and what they jointly allow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import lstsq
from scipy.optimize import brentq, minimize_scalar
from scipy.special import fdtri

from whymake.estimators.fitting.linear import LeastSquares
from whymake.estimators.inference import covariance
from whymake.spec.results import LEVEL


@dataclass(frozen=True)
class Stages:
    names: tuple[str, ...]
    on_outcome: np.ndarray
    on_treatment: np.ndarray
    variance: np.ndarray
    """Of both sets of effects, those on the outcome first."""
    dof: float
    spread: np.ndarray
    """The instruments' sums of squares and products, given the controls."""

    @classmethod
    def of(cls, first: LeastSquares, y: np.ndarray, names: tuple[str, ...]) -> Self:
        """`first` regresses the treatment on the instruments, then the controls."""
        k, reduced = len(names), replace(first, y=y)
        picks = np.eye(k, first.x.shape[1])
        influence = np.vstack([reduced.influence(picks), first.influence(picks)])
        variance, dof = covariance(influence.T, first.cluster)
        loadings = first.loadings(picks)
        spread = np.linalg.inv(loadings / first.weights @ loadings.T)
        dof = min(dof, first.residual_dof)
        return cls(names, reduced.coefficients[:k], first.coefficients[:k], variance, dof, spread)

    @property
    def effective_f(self) -> float:
        """Of Montiel Olea and Pflueger (2013). With one instrument, the robust F statistic."""
        k = len(self.names)
        noise = np.trace(self.variance[k:, k:] @ self.spread)
        signal = self.on_treatment @ self.spread @ self.on_treatment
        return float(signal / noise) if noise > 1e-12 * signal else np.inf

    def table(self, step: float) -> pd.DataFrame:
        outcome_se, treatment_se = np.sqrt(np.diag(self.variance)).reshape(2, -1)
        return pd.DataFrame(
            {
                "instrument": self.names,
                "on_treatment": self.on_treatment,
                "on_treatment_se": treatment_se,
                "on_outcome": self.on_outcome / step,
                "on_outcome_se": outcome_se / abs(step),
            }
        )

    def anderson_rubin(self, near: float, scale: float) -> tuple[float, tuple[float, float] | None]:
        """The test's least statistic, and the span of the effects that it accepts, if any.

        The search runs over angles, whose tangents reach every effect, the infinite ones too.
        """
        k = len(self.names)
        limit = k * fdtri(k, self.dof, LEVEL)
        (outcome, cross), (_, treatment) = self.variance.reshape(2, k, 2, k).swapaxes(1, 2)

        def excess(angle: float) -> float:
            effect = near + scale * np.tan(angle)
            variance = outcome - effect * (cross + cross.T) + effect**2 * treatment
            gap = self.on_outcome - effect * self.on_treatment
            return float(gap @ lstsq(variance, gap, lapack_driver="gelsy")[0] - limit)

        best = minimize_scalar(excess, bounds=(-1.5, 1.5), method="bounded")
        angles = np.sort([best.x, *np.linspace(-1, 1, 201) * (np.pi / 2 - 1e-7)])
        accepted = np.flatnonzero([excess(angle) <= 0 for angle in angles])
        if len(accepted) == 0:
            return best.fun + limit, None
        first, last = accepted[[0, -1]]
        if first == 0 or last == len(angles) - 1:
            return best.fun + limit, (-np.inf, np.inf)
        ends = [brentq(excess, angles[i], angles[i + 1]) for i in (first - 1, last)]
        low, high = near + scale * np.tan(ends)
        return best.fun + limit, (float(low), float(high))
