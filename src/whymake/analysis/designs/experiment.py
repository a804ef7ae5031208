"""What an experiment's blocks and counts do to the rows of a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.analysis.designs.population import Drawn
from whymake.data.assignment import Assignment
from whymake.data.blocks import balanced, cell_sums, share_of
from whymake.data.sample import Sample
from whymake.estimators.population.tilting import tilt
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.words import count

_MOST_ADJUSTED, _ROWS_EACH = 50, 20
"""So many blocks, if they have so many rows on average, are a covariate as well."""


def counted(drawn: Drawn, counts: np.ndarray) -> Drawn:
    """`counts` are those of the whole table."""
    (sample,) = drawn.samples
    own = counts[sample.frame.index]
    return replace(drawn, samples=(replace(sample, weights=own, counts=own),))


def blocked(drawn: Drawn, assignment: Assignment, names: tuple[str, ...], estimand: str) -> Drawn:
    """With each block's arms weighted to the block's share of the target population.

    A block that lacks an arm compares nothing, and is left out.
    """
    first, everyone = drawn.samples[0], assignment.rows
    assert everyone.blocks is not None
    codes = pd.Series(everyone.blocks, everyone.frame.index).reindex(first.frame.index)
    placed = codes.notna().to_numpy()
    first = replace(first.take(placed), blocks=codes[placed].to_numpy(int))
    assert first.blocks is not None
    sizes = cell_sums(first, first.copies)
    both = sizes.min(axis=1) > 0
    if not both.any():
        raise StudyError(
            f"No block of {listing(names)} has rows of both arms, so the arms were not drawn "
            "within them. If whole groups were assigned, name their column in `data.cluster`."
        )
    # A block counts by all who were assigned in it: those of other arms, and those who were lost.
    plain = first.unselected()
    whole = np.bincount(everyone.blocks, everyone.copies)
    mean_weight = share_of(cell_sums(plain, plain.w).sum(axis=1), sizes.sum(axis=1))
    shares = share_of(sizes[:, 1], sizes.sum(axis=1))
    if estimand == "ate":
        totals = whole[: len(sizes)] * mean_weight
    else:
        totals = sizes.sum(axis=1) * mean_weight * tilt(shares, estimand)[0]
    kept = np.flatnonzero(placed)[both[first.blocks]]
    blocks = (both.cumsum() - 1)[first.blocks[both[first.blocks]]]
    samples = tuple(
        adjusting(balanced(replace(each.take(kept), blocks=blocks), totals[both]), names)
        for each in drawn.samples
    )
    said = [f"The arms are compared within {count(int(both.sum()), 'block')} of {listing(names)}."]
    note = ""
    if np.ptp(shares[both]) > 0.05:
        said[0] += " Their shares differ, so each block counts by its size, and is not pooled."
    if blank := drawn.samples[0].size - first.size:
        said.append(f"Dropped {count(blank, 'row')} with no block.")
    if lost := first.size - samples[0].size:
        lacking = int(np.count_nonzero(sizes.any(axis=1) & ~both))
        note = (
            f"Left out {count(lost, 'row')} of {first.size:,}, in {count(lacking, 'block')} with "
            "only one of the two arms, so the answer describes the other blocks."
        )
    findings = drawn.findings + Findings.notice(*said, *filter(None, [note]))
    return Drawn(samples, findings, " ".join(filter(None, [drawn.note, note])))


def adjusting(sample: Sample, names: tuple[str, ...], most: float | None = None) -> Sample:
    """Weights remove the bias. As a covariate, the blocks also take out their part of the noise."""
    assert sample.blocks is not None
    number, name = sample.blocks.max() + 1, " × ".join(names)
    most = most or min(_MOST_ADJUSTED, len(sample) / _ROWS_EACH)
    if {name, f"{name} (block)"} & {*sample.covariates} or not 1 < number <= most:
        return sample
    name += " (block)" * (name in sample.frame)
    levels = pd.Categorical.from_codes(sample.blocks, [f"block {n + 1}" for n in range(number)])
    return replace(sample.with_column(name, levels), covariates=(*sample.covariates, name))
