"""Random parts of a sample, with clusters kept whole."""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample


def thinned(sample: Sample, most: int, rng: np.random.Generator) -> np.ndarray:
    """Positions of about `most` rows at most. A rare arm or event keeps more than its share.

    Clusters are kept whole, unless so few would be left that rows are drawn from each instead.
    """
    if len(sample) <= most:
        return np.arange(len(sample))
    units = sample.groups
    if (units.max() + 1) * most < 100 * len(sample):
        units = np.arange(len(sample))
    sizes = np.bincount(units)
    cell = np.zeros(len(sizes), int)
    if not sample.dose:
        cell += np.bincount(units, sample.t != sample.t[0]) > 0
    if sample.binary:
        cell += 2 * (np.bincount(units, sample.y != sample.y[0]) > 0)
    rows = np.bincount(cell, sizes)
    quota = np.maximum(rows * most / len(sample), most / 20)
    kept = rng.random(len(sizes)) * rows[cell] < quota[cell]
    return np.flatnonzero(kept[units])


def stand_in(sample: Sample, rows: np.ndarray) -> Sample:
    """The thinned rows, weighted so that each arm and event has its original share again."""
    if len(rows) == len(sample):
        return sample
    cell = ((not sample.dose) * sample.t + 2 * sample.binary * sample.y).astype(int)
    whole = np.bincount(cell, sample.w)[cell[rows]]
    part = np.bincount(cell[rows], sample.w[rows])[cell[rows]]
    return replace(sample.take(rows), weights=sample.w[rows] * whole / part)


def fraction(sample: Sample, share: float, rng: np.random.Generator) -> Sample:
    """This share of the independent units."""
    units = int(sample.groups.max()) + 1
    return sample.take((rng.permutation(units) < round(share * units))[sample.groups])
