"""Randomisation within blocks, whose shares may differ.

Pooling such arms is biased. So each block's arms are weighted up to the block's whole size, after
which any estimator that takes weights is right.
"""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample


def block_of(sample: Sample) -> np.ndarray:
    """Each row's block. An experiment with none is one block."""
    return np.zeros(len(sample), int) if sample.blocks is None else sample.blocks


def cell_of(sample: Sample) -> np.ndarray:
    """A code for each arm of each block: its position in the flattened `cell_sums`."""
    return 2 * block_of(sample) + sample.t.astype(int)


def cell_sums(sample: Sample, values: np.ndarray) -> np.ndarray:
    """A row for each block, and a column for each arm."""
    return np.bincount(cell_of(sample), values, 2 * block_of(sample).max() + 2).reshape(-1, 2)


def share_of(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The one over the other, and 0 where that is 0."""
    return part / np.where(whole != 0, whole, np.inf)


def treated_share(sample: Sample) -> np.ndarray:
    """For each row, the share of its block that is treated."""
    sizes = cell_sums(sample, sample.copies)
    return share_of(sizes[:, 1], sizes.sum(axis=1))[block_of(sample)]


def block_totals(sample: Sample) -> np.ndarray:
    """Each block's weight. One that lacks an arm has none."""
    sums = cell_sums(sample, sample.w)
    return sums.sum(axis=1) * sums.all(axis=1)


def split_weights(sample: Sample, totals: np.ndarray, treated: float | None = None) -> np.ndarray:
    """The rows' weights, scaled so that the blocks have these totals.

    The treated arm gets this share of each. Left out, it gets its share of the block's rows,
    which undoes the weighting of the arms.
    """
    sizes = cell_sums(sample, sample.copies)
    shares = share_of(sizes, sizes.sum(axis=1, keepdims=True))
    if treated is not None:
        shares[:] = 1 - treated, treated
    factors = share_of(totals[: len(shares), None] * shares, cell_sums(sample, sample.w))
    return sample.w * factors.ravel()[cell_of(sample)]


def balanced(sample: Sample, totals: np.ndarray) -> Sample:
    """Weighted so that the blocks are in these proportions in both arms."""
    weights = split_weights(sample, totals, sample.arms[1] / sample.size)
    even = sample.weights is None and np.allclose(weights, weights[0], rtol=1e-9, atol=0)
    return replace(sample, weights=None if even else weights)
