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
    return judgement.until_settled(_excesses(sample, x, fitted.task.rng("assignments")))


def _excesses(sample: Sample, x: np.ndarray, rng: np.random.Generator) -> Iterator[float]:
    """The columns are centred, so each arm's intercept is its adjusted mean."""
    z, width = np.column_stack([x, sample.y - sample.y.mean()]), x.shape[1]
    upper = np.triu_indices(width + 1)
    products, share = z[:, upper[0]] * z[:, upper[1]], sample.t.mean()
    while True:
        treated = (rng.random((_AT_ONCE, len(z)), np.float32) < share) @ products
        grams = np.empty((2, _AT_ONCE, width + 1, width + 1))
        grams[..., upper[0], upper[1]] = products.sum(axis=0) - treated, treated
        grams[..., upper[1], upper[0]] = grams[..., upper[0], upper[1]]
        moments, rows = grams[..., :-1, -1], grams[..., 0, 0]
        ridge = 1e-9 * np.eye(width)  # A rare level may be missing from an arm.
        slopes = np.linalg.solve(grams[..., :-1, :-1] + ridge, moments[..., None])[..., 0]
        left = (grams[..., -1, -1] - np.sum(slopes * moments, axis=-1)).clip(min=1e-300)
        errors = np.sqrt(np.sum(left / (rows - width) / rows, axis=0))
        yield from abs(slopes[1, :, 0] - slopes[0, :, 0]) / errors / critical()
