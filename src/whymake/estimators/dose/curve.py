"""The doubly robust dose-response curve of Kennedy, Ma, McHugh and Small (2017)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Noise, Task
from whymake.estimators.dose.density import GeneralisedPropensity
from whymake.estimators.dose.surface import ResponseSurface
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.population.tilting import weighted_mean
from whymake.spec.level import confidence_level
from whymake.stats.intervals import covariance, critical, effective_dof
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import solve
from whymake.stats.splines import Spline

_POINTS, _DRAWS = 41, 4000
_SHOWN = (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """The mean outcome if every row got the same dose: a spline, by its heights at the knots."""

    spline: Spline
    heights: np.ndarray
    influence: np.ndarray
    """A column for each height."""
    loadings: np.ndarray
    """For each height, the weight that it puts on each row's residual."""
    residuals: np.ndarray

    @classmethod
    def fit(
        cls, task: Task[Sample], density: GeneralisedPropensity, surface: ResponseSurface
    ) -> Self:
        """Smooth the mean prediction at each row's dose, plus that row's weighted residual."""
        sample = task.sample
        # Where the residuals are balanced exactly, the weights have less to do, and are held lower.
        most = np.sqrt(len(sample)) / (3 if Balancer.is_needed(task) else 1)
        drawn, weights = sample.w[surface.rows], density.weights(sample, most)
        predicted = np.interp(sample.t, surface.nodes, surface.heights @ drawn / drawn.sum())
        residuals = sample.y - surface.factual
        spline = Spline.undersmoothed(sample.t, predicted + weights * residuals, sample.w)
        columns = spline(sample.t)[:, 1:]
        model = LeastSquares(columns, predicted + weights * residuals, sample.w, sample.cluster)
        contrasts = np.eye(len(spline.knots))[:, 1:] - sample.w @ columns / len(sample)
        loadings = (model.loadings(contrasts) + sample.w / len(sample)) * weights
        influence = np.zeros(loadings.T.shape)
        if balancer := Balancer.of(task, columns):
            balanced = balancer(loadings, sample.w, residuals)
            left = balancer.model.of(residuals).residuals
            model = model.of(predicted + weights * (residuals - balanced.shift[0]))
            influence += len(sample) * ((balanced.inflated - loadings) * left).T
            loadings, residuals = balanced.loadings, left
        influence += (model.influence(contrasts) + sample.w * model.residuals).T
        for column, predictions in zip(influence.T, surface.at(spline.knots), strict=True):
            column[surface.rows] += weighted_mean(predictions, drawn)[1] * len(sample) / len(drawn)
        heights = sample.w @ model.y / len(sample) + contrasts @ model.coefficients
        return cls(spline, heights, influence, loadings, residuals)

    def noise(self, doses: tuple[float, float]) -> Noise:
        """That of the change from the first dose to the second."""
        low, high = self.spline(doses)
        return Noise((high - low) @ self.loadings, self.residuals)

    def at(self, doses: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The mean outcomes at these doses, and a column of influence values for each."""
        shares = self.spline(doses)
        return shares @ self.heights, self.influence @ shares.T

    def table(self, sample: Sample, rng: np.random.Generator) -> pd.DataFrame:
        """Intervals that hold at one dose, and a band that holds at all of them at once."""
        ends = np.append(np.quantile(sample.t, _SHOWN, method="nearest"), sample.doses or [])
        low, high = (ends.min(), ends.max()) if np.ptp(ends) else self.spline.knots[[0, -1]]
        doses = np.unique(sample.t[(sample.t >= low) & (sample.t <= high)])
        if len(doses) > _POINTS:
            doses = np.linspace(low, high, _POINTS)
        shares = self.spline(doses)
        spread, units = covariance(self.influence, sample.cluster)
        se = np.sqrt(np.einsum("ij,jk,ik->i", shares, spread, shares))
        dofs = [effective_dof(self.influence @ each, sample.cluster) for each in shares]
        margin = se * [critical(min(dof, units)) for dof in dofs]
        errors = rng.multivariate_normal(0 * self.heights, spread, _DRAWS, check_valid="ignore")
        largest = np.max(np.abs(errors @ shares.T) / np.where(se > 0, se, np.inf), axis=1)
        band = margin * max(np.quantile(largest, confidence_level()) / critical(), 1.0)
        mean = shares @ self.heights
        return pd.DataFrame(
            {
                "dose": doses,
                "mean": mean,
                "ci_low": mean - margin,
                "ci_high": mean + margin,
                "band_low": mean - band,
                "band_high": mean + band,
                "unadjusted": shares @ solve(self.spline(sample.t), sample.y, sample.w),
            }
        )
