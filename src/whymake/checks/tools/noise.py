"""Noise like the data's own, for simulated outcomes."""

import numpy as np
from scipy.special import ndtr

from whymake.data.sample import Sample


def intraclass(residuals: np.ndarray, groups: np.ndarray) -> float:
    """The correlation between the residuals of two rows in one cluster, from 0 to 1."""
    sizes, total = np.bincount(groups), residuals @ residuals
    pairs = sizes @ (sizes - 1)
    if not (pairs and total):
        return 0.0
    shared = np.sum(np.bincount(groups, residuals) ** 2) - total
    return float(np.clip(shared / pairs / (total / len(groups)), 0, 1))


def scattered(
    sample: Sample, mean: np.ndarray, residuals: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Outcomes around `mean`: each unit's residuals with a random sign, or yes/no draws."""
    groups, units = sample.groups, sample.groups.max() + 1
    if not sample.binary:
        return mean + rng.choice([-1, 1], units)[groups] * residuals
    # The correlation of two normals whose signs are correlated as the residuals are.
    tie = np.sin(np.pi / 2 * intraclass(residuals, groups))
    own, common = rng.normal(size=len(groups)), rng.normal(size=units)[groups]
    return 1.0 * (ndtr(np.sqrt(1 - tie) * own + np.sqrt(tie) * common) < mean)
