"""The covariates that matter most, for a check that cannot afford to refit on them all."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample


def screened(sample: Sample, most: int, kept: Collection[str] = ()) -> Sample:
    """With those `kept`, and the `most` that go closest with the treatment and the outcome."""
    if len(sample.covariates) <= most:
        return sample
    targets = pd.DataFrame({"t": sample.t, "y": sample.y}).rank()
    targets = ((targets - targets.mean()) / targets.std()).fillna(0).to_numpy()
    strengths = pd.Series({name: _explained(column, targets) for name, column in sample.x.items()})
    names = {*kept, *strengths.nlargest(most).index}
    return replace(sample, covariates=tuple(c for c in sample.covariates if c in names))


def _explained(column: pd.Series, targets: np.ndarray) -> float:
    """Their sums of squares between its levels or its fifths, less what chance would give."""
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy()
    else:
        edges, values = np.quantile(column, [0.2, 0.4, 0.6, 0.8]), column.to_numpy()
        codes = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    sizes = np.bincount(codes)
    between = sum(np.sum(np.bincount(codes, each) ** 2 / sizes.clip(min=1)) for each in targets.T)
    return float(between - targets.shape[1] * (np.count_nonzero(sizes) - 1))
