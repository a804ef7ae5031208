"""The ways in which refuters alter a sample. Each gives a function that draws a new one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from whymake.checks.self_test.plasmode import simulated_outcome
from whymake.data.blocks import balanced, block_of, block_totals, split_weights, treated_share
from whymake.data.sample import Sample
from whymake.estimators.nuisance.learners import additive_fit

Draw = Callable[[np.random.Generator], Sample]
SUBSET = 0.8


def shuffled_treatment(sample: Sample) -> Draw:
    """Each unit takes another's treatment, and its instruments with it."""
    if sample.counts is not None:
        return _redrawn_counts(sample)
    if sample.blocks is not None:
        return _shuffled_in_blocks(sample)
    groups = sample.groups
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = sizes.cumsum() - sizes
    place = np.argsort(order) - starts[groups]

    def draw(rng: np.random.Generator) -> Sample:
        rows = rng.permutation(len(sizes))
        if sample.cluster is not None:
            donor = rows[groups]
            rows = order[starts[donor] + (place + rng.integers(sizes)[donor]) % sizes[donor]]
        altered = sample
        for name in (sample.treatment, *sample.instruments):
            altered = altered.with_column(name, sample.frame[name].values[rows])
        return altered

    return draw


def _shuffled_in_blocks(sample: Sample) -> Draw:
    """Clusters move whole if they were assigned so, and the new arms are weighted afresh."""
    blocks, totals = block_of(sample), block_totals(sample)
    plain = replace(sample, weights=split_weights(sample, totals))
    units = sample.groups if sample.treated_whole else np.arange(len(sample))
    # Sorted, a block's units stand together.
    _, first, units = np.unique(blocks * len(sample) + units, True, True)

    def draw(rng: np.random.Generator) -> Sample:
        donors = first[np.lexsort((rng.random(len(first)), blocks[first]))]
        drawn = plain.with_column(sample.treatment, sample.t[donors[units]])
        return balanced(drawn.take(drawn.w > 0), totals)

    return draw


def _redrawn_counts(sample: Sample) -> Draw:
    """Each counted row is split between the arms, in the shares of its block."""
    totals, share = block_totals(sample), treated_share(sample)
    both = sample.take(np.tile(np.arange(len(sample)), 2))
    both = both.with_column(sample.treatment, np.repeat([0.0, 1.0], len(sample)))

    def draw(rng: np.random.Generator) -> Sample:
        treated = rng.binomial(sample.copies.astype(np.int64), share)
        counts = np.append(sample.copies - treated, treated)
        return balanced(replace(both, weights=counts, counts=counts).take(counts > 0), totals)

    return draw


def effectless_outcome(sample: Sample) -> Draw:
    """Outcomes that follow the covariates as the real ones do, but not the treatment.

    Shuffling the raw outcome would erase the confounding too. So only the residuals of a spline
    model are shuffled, or turned over cluster by cluster, and a yes/no outcome is drawn afresh.
    """
    baseline, fitted = additive_fit(sample, np.full(len(sample), sample.t.mean()), sample.t)
    residuals = sample.y - fitted

    def outcome(rng: np.random.Generator) -> np.ndarray:
        if sample.binary or sample.cluster is not None:
            return simulated_outcome(sample, baseline, residuals, rng)
        return baseline + rng.permutation(residuals)

    return lambda rng: sample.with_column(sample.outcome, outcome(rng))


def with_random_covariate(sample: Sample) -> Draw:
    name = "random"
    while name in sample.frame:
        name += "_"
    widened = replace(sample, covariates=(*sample.covariates, name))
    units = sample.groups.max() + 1
    return lambda rng: widened.with_column(name, rng.normal(size=units)[sample.groups])


def random_subset(sample: Sample) -> Draw:
    groups, units = sample.groups, int(sample.groups.max()) + 1
    return lambda rng: sample.take((rng.permutation(units) < round(SUBSET * units))[groups])
