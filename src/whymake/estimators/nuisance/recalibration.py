"""In an experiment, predictions that are at least as good as a linear adjustment (CUPED).

Learners shrink, and out of fold they miss the largest rows of a skewed covariate. So the outcome
is regressed on the covariates together with the prediction (Cohen and Fogarty 2024). The slopes
are common to the arms, so randomisation keeps the interval valid whatever a row's leverage.
"""

import numpy as np

from whymake.data.features import controls
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.stats.intervals import effective_size
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

_UNITS_PER_COLUMN, _MOST_COLUMNS = 50, 50
"""With fewer units in the smaller arm, or more columns, it is better to shrink."""


def smaller_arm(sample: Sample) -> float:
    """Its effective number of independent units."""
    return min(effective_size(sample.w * (sample.t == arm), sample.cluster) for arm in (0, 1))


def recalibrated(task: Task[Sample], outcomes: np.ndarray) -> np.ndarray | None:
    """From each split's predictions for each arm. None where this does not apply."""
    sample = task.sample
    if not (task.randomised and 0 < sample.width <= _MOST_COLUMNS):
        return None
    if smaller_arm(sample) < _UNITS_PER_COLUMN * (sample.width + 1):
        return None
    share, columns, fits = np.average(sample.t, weights=sample.w), controls(sample).values, []
    for untreated, treated in outcomes:
        # The one function of the covariates that serves the difference best.
        x = np.column_stack([sample.t, columns, share * untreated + (1 - share) * treated])
        if (kept := independent(x))[0] != 0:
            return None
        model = LeastSquares(x[:, kept], sample.y, sample.w)
        effect = model.coefficients[0]
        untreated = sample.y - model.residuals - effect * sample.t
        fits.append([untreated, untreated + effect])
    return np.array(fits)
