"""Many new assignments of a plain experiment at once, from cross-products.

This is the usual case, and an experiment has many outcomes and arms, so it is worth its own path.
Its intervals have none of the real ones' allowances. So only its passes are believed.
"""

from collections.abc import Iterator

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.self_test import judgement
from whymake.data.features import controls, standardise
from whymake.data.sample import Sample
from whymake.estimators.lin import has_equal_arms
from whymake.stats.intervals import critical

_ROWS_PER_COLUMN, _MOST_COLUMNS, _MOST_ROWS, _AT_ONCE = 50, 20, 20_000, 40


def reassigned_at_once(fitted: FittedEstimator[Sample]) -> np.ndarray | None:
    """Each new assignment's error over its margin, or None if it takes real refits."""
    sample = fitted.task.sample
    design = (sample.weights, sample.cluster, sample.blocks)
    if fitted.estimator not in ("naive", "lin") or sample.dose or len(sample) > _MOST_ROWS:
        return None
    adjusted = fitted.estimator == "lin" and sample.covariates
    x = standardise(controls(sample).values) if adjusted else np.ones((len(sample), 1))
    room = min(_MOST_COLUMNS, min(sample.arms) // _ROWS_PER_COLUMN)
    if any(each is not None for each in design) or x.shape[1] > room or not np.ptp(sample.y):
        return None
    y = sample.y - sample.y.mean()
    if has_equal_arms(sample):  # The slopes are shared, and all but the same in every assignment.
        x, y = x[:, :1], y - x @ np.linalg.lstsq(x, y)[0]
    z = np.column_stack([x, y])
    upper = np.triu_indices(z.shape[1])
    products, rng = z[:, upper[0]] * z[:, upper[1]], fitted.task.rng("assignments")
    # Where the real error is the smaller on the real assignment, so are these.
    shrunk = min(fitted.fit.estimate.se / _fits(products, upper, sample.t[None])[1][0], 1)

    def excesses() -> Iterator[float]:
        while True:
            treated = rng.random((_AT_ONCE, len(z)), np.float32) < sample.t.mean()
            effects, errors = _fits(products, upper, treated)
            yield from abs(effects) / (shrunk * errors * critical())

    return judgement.until_settled(excesses())


def _fits(
    products: np.ndarray, upper: tuple[np.ndarray, ...], treated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The effect and its error under each row of `treated`.

    `products` are of each pair among a constant, the centred covariates and the outcome. So each
    arm's intercept is its adjusted mean.
    """
    sums, width = treated @ products, upper[0].max()
    grams = np.empty((2, len(treated), width + 1, width + 1))
    grams[..., upper[0], upper[1]] = products.sum(axis=0) - sums, sums
    grams[..., upper[1], upper[0]] = grams[..., upper[0], upper[1]]
    moments, rows = grams[..., :-1, -1], grams[..., 0, 0]
    ridge = 1e-9 * np.eye(width)  # A rare level may be missing from an arm.
    slopes = np.linalg.solve(grams[..., :-1, :-1] + ridge, moments[..., None])[..., 0]
    left = (grams[..., -1, -1] - np.sum(slopes * moments, axis=-1)).clip(min=1e-300)
    return slopes[1, :, 0] - slopes[0, :, 0], np.sqrt(np.sum(left / (rows - width) / rows, axis=0))
