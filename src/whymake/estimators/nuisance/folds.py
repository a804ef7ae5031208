"""Splitting rows into folds, with clusters kept whole."""

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.spec.settings.learners import Learners

_NESTED = 0.1
_REPEATED_CELLS = 1_500_000


def assign(sample: Sample, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Both arms, and the events of a yes/no outcome, are spread evenly."""
    units = _units(sample)
    sizes = np.bincount(units)
    stratum = np.zeros(len(sizes))
    if not sample.dose:
        # 0 or 1 for a unit in one arm and a half for one in both, counted from the first row's
        # arm, so that swapping the arms' names gives the same folds.
        other = np.bincount(units, sample.t != sample.t[0])
        stratum += (other > 0) / 2 + (other == sizes) / 2
    if sample.binary:
        stratum += (np.bincount(units, sample.y != sample.y[0]) > 0) / 4
    order = np.argsort(stratum + rng.random(len(sizes)) / 8)
    fold = np.empty(len(sizes), np.int16)
    fold[order] = np.arange(len(sizes)) % folds
    return fold[units]


def splits(sample: Sample, learners: Learners, rng: np.random.Generator) -> np.ndarray:
    """A row of folds for each repetition. The smaller the table, the more of both."""
    n = len(sample)
    folds = learners.folds or (5 if n <= 50_000 else 3 if n <= 200_000 else 2)
    affordable = max(_REPEATED_CELLS // max(n * sample.width, 1), 1)
    repeats = learners.repeats or min(5 if n <= 2_000 else 3 if n <= 10_000 else 1, affordable)
    folds = min(folds, int(_units(sample).max()) + 1)
    return np.array([assign(sample, folds, rng) for _ in range(repeats)])


def _units(sample: Sample) -> np.ndarray:
    """The clusters, less those that must be split into rows for a model to learn their levels.

    Those hold the whole of a covariate's level, within which the treatment varies. A cluster
    that is treated as a whole is never split: a model would learn its noise, and hide it.
    """
    if sample.cluster is None:
        return sample.groups
    rows, nested = pd.DataFrame({"cluster": sample.groups, "t": sample.t}), np.zeros(len(sample))
    for _, column in sample.x.select_dtypes("category").items():
        spread = rows.groupby(column.cat.codes.to_numpy()).transform("nunique")
        nested += (spread["cluster"] == 1) & (spread["t"] > 1)
    if np.mean(nested > 0) <= _NESTED:
        return sample.groups
    return pd.factorize(np.where(nested > 0, -1 - np.arange(len(sample)), sample.groups))[0]
