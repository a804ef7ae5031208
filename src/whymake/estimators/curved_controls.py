"""An instrument's or a front door's controls enter as lines, unless curves move the answer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Refitter, Task
from whymake.estimators.nuisance.encoding import Encoder
from whymake.spec.errors import NotApplicable
from whymake.spec.results import Estimate
from whymake.spec.words import number

_ROWS_PER_COLUMN, _CLUSTERS_PER_COLUMN, _MOST_CELLS = 15, 4, 100_000_000
_MATERIAL = 0.5
"""A bias of this many standard errors costs an interval three points of its coverage."""

Method = Callable[[Task[Sample]], Fit]


def with_needed_curves(method: Method, task: Task[Sample]) -> Fit:
    straight = method(task)
    return _curved(method, task, straight.estimate) or straight


def straight_refitter(method: Method, task: Task[Sample]) -> Refitter | None:
    """Where the real rows need no curves, altered copies of them are not searched for any."""

    def refit(sample: Sample) -> tuple[float, float]:
        found = method(replace(task, sample=sample)).estimate
        return found.estimate, found.se

    return None if _curved(method, task, method(task).estimate) else refit


def _curved(method: Method, task: Task[Sample], first: Estimate) -> Fit | None:
    if (expanded := _expanded(task.sample)) is None:
        return None
    try:
        curved = method(replace(task, sample=expanded))
    except NotApplicable:
        return None
    second = curved.estimate
    if abs(second.estimate - first.estimate) <= _MATERIAL * first.se + 1e-9 * abs(first.estimate):
        return None
    note = f"The controls enter as splines, since straight lines give {number(first.estimate)}."
    return replace(curved, estimate=replace(second, note=f"{second.note} {note}".strip()))


def _expanded(sample: Sample) -> Sample | None:
    """With splines and products of the controls among them, as far as the rows allow."""
    encoder = Encoder.learn(sample.x)
    room = min(len(sample) // _ROWS_PER_COLUMN - sample.width, _MOST_CELLS // len(sample))
    if (len(encoder.knots) == 0 and len(encoder.numeric) < 2) or room < len(encoder.knots):
        return None
    z = encoder(sample.x)
    extra = encoder.hinges(z)[:, len(encoder.numeric) :]
    if extra.shape[1] + encoder.products(z[:1]).shape[1] <= room:
        extra = np.hstack([extra, encoder.products(z)])
    if sample.cluster is not None:  # What a cluster's rows share is learnt from the clusters.
        shared = (pd.DataFrame(extra).groupby(sample.groups).diff().abs().max() < 1e-6).to_numpy()
        sizes = np.bincount(sample.groups, sample.w)
        if _CLUSTERS_PER_COLUMN * shared.sum() > sizes.sum() ** 2 / (sizes @ sizes):
            extra = extra[:, ~shared]
    if not extra.size:
        return None
    # No column of the user's can have such a name.
    names = [f"\0{i}" for i in range(extra.shape[1])]
    frame = sample.frame.join(pd.DataFrame(extra.astype(float), sample.frame.index, names))
    return replace(sample, frame=frame, covariates=(*sample.covariates, *names))
