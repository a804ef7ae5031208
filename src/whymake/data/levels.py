"""Which of a sample's categories have too many levels for a column each, and are absorbed."""

from dataclasses import replace

import pandas as pd

from whymake.data.rows.width import crowded
from whymake.data.sample import Sample
from whymake.spec.outcomes import DURATIONS
from whymake.stats.absorption import Levels


def absorbed(sample: Sample) -> list[str]:
    """The declared levels decide, so any of the sample's rows give the same answer."""
    return [] if sample.kind in DURATIONS else crowded(sample.x.dtypes)


def levels_of(sample: Sample) -> Levels:
    return Levels([pd.factorize(sample.x[name])[0] for name in absorbed(sample)], sample.w)


def without_levels(sample: Sample) -> Sample:
    """With only the covariates that are not absorbed."""
    if not (names := absorbed(sample)):
        return sample
    return replace(sample, covariates=tuple(c for c in sample.covariates if c not in names))
