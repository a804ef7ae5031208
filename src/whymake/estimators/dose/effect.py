"""The effect between two doses, or of one more unit."""

from dataclasses import replace

import numpy as np

from whymake.data.rows.arms import within_reach
from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Noise, Task
from whymake.estimators.dose.curve import DoseResponse
from whymake.estimators.dose.models import dose_models
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.population.tilting import difference
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.settings.adjustment import Aipw
from whymake.spec.words import value_of
from whymake.stats.least_squares import LeastSquares

_SLOPE_NOTE = (
    "The change per unit of dose, averaged with most weight where like rows got unlike doses."
)


def estimate(task: Task[Sample], options: Aipw) -> Fit:
    sample = task.sample
    require_observed(sample)
    models = dose_models(task, options)
    curve = models.surface and DoseResponse.fit(task, models.density, models.surface)
    if curve and sample.doses:
        result, means = difference(sample, *curve.at(sample.doses), "ate")
        noise = curve.noise(sample.doses)
    else:
        assert models.expected is not None
        (result, noise), means = _slope(task, models.centre, models.expected), None
    tables = {"models": models.table}
    if curve and not task.quick:
        tables["dose_response"] = curve.table(sample, task.rng("band"))
    result = replace(result, interval=f"{result.interval}, cross-fitted")
    return Fit(result, Findings(tables), means=means, noise=noise, tuned=models.tuned)


def require_observed(sample: Sample) -> None:
    """Raise `NotApplicable` if a dose that is asked about lies beyond those that were given."""
    low, high = sample.t.min(), sample.t.max()
    for dose in sample.doses or ():
        if not within_reach(dose, low, high):
            raise NotApplicable(
                f"The dose {value_of(dose)} lies outside those in the data, "
                f"which run from {value_of(low)} to {value_of(high)}."
            )


def _slope(task: Task[Sample], centre: np.ndarray, expected: np.ndarray) -> tuple[Estimate, Noise]:
    """Regress what the covariates leave of the outcome on what they leave of the dose."""
    sample = task.sample
    dose_residuals = sample.t - centre
    if dose_residuals.var() < 1e-4 * sample.t.var():
        raise NotApplicable(
            f"The covariates determine `{sample.treatment}` in these {len(sample):,} rows, so its "
            "effect cannot be told apart from theirs."
        )
    balancer = Balancer.of(task, dose_residuals[:, None])
    plain = LeastSquares(dose_residuals[:, None], sample.y, sample.w, sample.cluster)
    model = (balancer.model if balancer else plain).of(sample.y - expected)
    contrast = np.eye(1, model.x.shape[1])[0]
    result = replace(model.infer(contrast, "weighted_slope"), note=_SLOPE_NOTE)
    return result, Noise(model.loadings(contrast), model.residuals)
