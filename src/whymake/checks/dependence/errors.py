"""An estimate's error, row by row, in the same form for every design."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.influence import contributions
from whymake.data.blocks import treated_share
from whymake.data.discontinuity import Running
from whymake.data.follow_up import FollowUp
from whymake.data.panel import Panel
from whymake.data.rows.kinds import as_floats, is_text
from whymake.data.sample import Sample
from whymake.estimators.discontinuity.sides import split
from whymake.estimators.inference.linearisation import pooled
from whymake.estimators.nuisance.learners import additive_residuals
from whymake.estimators.panel.event_study import event_study
from whymake.estimators.panel.fixed_effects import within
from whymake.estimators.panel.imputation_did import imputed
from whymake.spec.outcomes import DURATIONS
from whymake.spec.settings.discontinuity import LocalLinear
from whymake.stats.intervals import unit_sums


@dataclass(frozen=True, eq=False)
class Errors:
    """The error is about the sum of loadings times residuals.

    Those come from smooth models. The estimator's own learners may have learnt each unit from its
    other rows, which hides the very dependence that is looked for.
    """

    rows: np.ndarray
    """Positions in the table, or among a panel's units."""
    y: np.ndarray
    t: np.ndarray
    assigned: np.ndarray
    """What chance or a rule decides: the treatment, its instrument, or the score."""
    others: Mapping[str, pd.Series]
    """The covariates, instruments and mediators."""
    cluster: np.ndarray | None
    fit: Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]
    """Gives the loadings, residuals and contributions, which most tables never need."""

    @cached_property
    def _parts(self) -> list[np.ndarray]:
        return [each - each.mean() for each in self.fit()]

    @property
    def loadings(self) -> np.ndarray:
        return self._parts[0]

    @property
    def residuals(self) -> np.ndarray:
        return self._parts[1]

    @property
    def contributions(self) -> np.ndarray:
        """The estimator's own."""
        return self._parts[2]

    @property
    def categories(self) -> dict[str, np.ndarray]:
        texts = {name: each for name, each in self.others.items() if is_text(each)}
        return {name: each.cat.codes.to_numpy(np.int64) for name, each in texts.items()}

    def variance(self, terms: np.ndarray) -> float:
        """Of their sum, if the study has declared all the dependence that there is."""
        return max(float(np.sum(unit_sums(terms, self.cluster) ** 2)), 1e-300)


def of_sample(fitted: FittedEstimator[Sample]) -> Errors:
    sample = fitted.task.sample
    names = (*sample.covariates, *sample.instruments, *sample.mediators)
    assigned = as_floats(sample.frame[sample.instruments[0]]) if sample.instruments else sample.t
    return Errors(
        sample.frame.index.to_numpy(),
        _as_recorded(sample),
        sample.t,
        assigned if sample.blocks is None else assigned - treated_share(sample),
        {name: sample.frame[name] for name in names},
        None if sample.cluster is None else sample.groups,
        lambda: (*additive_residuals(sample), contributions(fitted)),
    )


def _as_recorded(sample: Sample) -> np.ndarray:
    """Rows of unlike follow-up may have one pseudo-outcome, and are no copies for that."""
    return FollowUp.whole(sample).order if sample.kind in DURATIONS else pooled(sample).y


def at_cutoff(fitted: FittedEstimator[Running]) -> Errors:
    """Of the rows within the bandwidth, from the local linear fit on each side."""
    sample, tuned = fitted.task.sample, fitted.fit.tuned
    assert isinstance(tuned, LocalLinear) and tuned.bandwidth and sample.covariates is not None
    t = sample.eligible.astype(float) if sample.t is None else sample.t
    y = sample.y - fitted.fit.estimate.estimate * t
    parts = []
    for sign, side in zip((-1, 1), split(sample), strict=True):
        near = side.within(tuned.bandwidth)
        smoother = near.smoother(tuned.bandwidth, 1)
        level, slope = smoother @ y[near.rows]
        parts.append((near.rows, sign * smoother[0], y[near.rows] - level - slope * near.distance))
    rows, loadings, residuals = map(np.concatenate, zip(*parts, strict=True))
    return Errors(
        sample.covariates.index.to_numpy()[rows],
        sample.y[rows],
        t[rows],
        sample.distance[rows],
        {sample.design.running: pd.Series(sample.distance[rows])},
        None if sample.cluster is None else sample.cluster[rows],
        lambda: (loadings, residuals, loadings * residuals),
    )


def in_panel(fitted: FittedEstimator[Panel]) -> Errors:
    """With a unit for a row. Its residual is its change, less that of its cohort."""
    panel = fitted.task.sample
    if panel.absorbing:
        effect, assigned = event_study(fitted.task).effect, panel.start.astype(float)
        side, cohort = np.isin(np.arange(len(panel.y)), effect.treated), panel.start
    else:  # One number stands for a unit's schedule, and any split of the schedules will do.
        effect = (within(panel) if panel.on is None else imputed(panel)).effect
        late = np.linspace(1, 2, panel.length) * panel.seen
        assigned = np.average(np.nan_to_num(panel.x), axis=1, weights=late)
        side, cohort = assigned > np.median(assigned), panel.ever
    units = np.flatnonzero(effect.mass > 0)
    loadings = np.where(side, effect.mass, -effect.mass)[units]
    change = pd.Series(effect.influence[units] / loadings)
    residuals = (change - change.groupby(cohort[units]).transform("mean")).to_numpy()
    return Errors(
        units,
        residuals,
        assigned[units],
        assigned[units],
        {},
        None if panel.cluster is None else panel.cluster[units],
        lambda: (loadings, residuals, loadings * residuals),
    )
