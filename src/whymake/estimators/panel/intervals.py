"""The one choice between clustered errors, placebos, the past and no interval at all."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite

import numpy as np
import pandas as pd

from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.estimators.panel import drift, individuals, over_time, placebo, schedules, sizes
from whymake.estimators.panel.effect import MANY, PanelEffect, clustered
from whymake.estimators.panel.group_time import controls_of
from whymake.estimators.panel.regression import absorb, two_way, unexplained
from whymake.spec.results import Estimate
from whymake.spec.words import count
from whymake.stats.intervals import critical, unit_sums, wald

DRAWS = 2000
_LOPSIDED = 3
"""Below so many degrees of freedom, a clustered interval is too wide to be of use."""


@dataclass(frozen=True)
class Intervals:
    """Gives any effect on one panel its interval."""

    task: Task[Panel]
    detrended: bool = True
    """The estimator removes what all units share in a period."""
    _noises: dict[tuple[int, bool], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    _models: dict[bytes, tuple[np.ndarray, over_time.GapModel | None]] = field(default_factory=dict)

    def __call__(self, effect: PanelEffect) -> Estimate:
        panel, result = self.task.sample, self._of_units(effect)
        if panel.sampling is None:
            return result
        return individuals.sampled(panel, effect, result, controlled=self.detrended)

    def _of_units(self, effect: PanelEffect) -> Estimate:
        panel = self.task.sample
        treated = panel.count(effect.treated)
        # Few units may differ in their slopes, which only clustered errors allow for.
        if treated > (2 if panel.dose and panel.on is None else placebo.FEW):
            result = clustered(panel, effect)
            if panel.on is not None:
                result = self._of_spells(effect, result)
            # The past says nothing of the error in extrapolating over a covariate.
            if isfinite(result.ci_low) or (panel.covariates and effect.parameters is None):
                return result
            return self._over_time(effect) or self._lopsided(effect, treated) or result
        errors = self._errors(effect)
        if len(errors) >= placebo.donors_needed(treated):
            return self._from_placebos(effect, errors)
        if timed := self._over_time(effect):
            if over_time.needs_placebos(int(panel.start[effect.treated].min()), len(errors)):
                return over_time.wider(timed, self._from_placebos(effect, errors))
            return timed
        # A slope's residuals cancel between two units, and leave no error to see.
        if (
            treated > 1
            and not (panel.dose and len(panel.y) == 2)
            and isfinite((result := clustered(panel, effect)).ci_low)
        ):
            return result
        if len(errors) > treated:
            return self._from_placebos(effect, errors)
        reason = placebo.too_few_donors(treated, len(errors), panel.noun)
        return placebo.unbounded(effect.value, reason, effect.n)

    def _of_spells(self, effect: PanelEffect, result: Estimate) -> Estimate:
        """Units that switch together may share shocks, which only the untreated periods show."""
        panel = self.task.sample
        if not (timed := panel.ends and self._over_time(effect)):
            if self._by_schedule is not None:
                shared = clustered(self._by_schedule, effect)
                if isfinite(shared.ci_low):
                    method = shared.interval.replace("clustered", "clustered by schedule")
                    result = over_time.wider(result, replace(shared, interval=method))
            elif panel.ends and (result.dof < _LOPSIDED or not isfinite(result.ci_low)):
                result = self._largest_apart(effect) or result
            return schedules.with_scarce_controls(panel, effect, result, self._residuals)
        return timed if result.dof < placebo.FEW else over_time.wider(result, timed)

    def _largest_apart(self, effect: PanelEffect) -> Estimate | None:
        """Clustered errors cannot see the noise of a unit that outweighs the rest. Its own
        untreated periods can, which leaves only the rest to be clustered."""
        panel = self.task.sample
        if (largest := schedules.largest(panel, effect)) is None:
            return None
        own = replace(effect.part(largest), mass=effect.mass)
        timed, rest = self._over_time(own), clustered(panel, effect.part(~largest))
        if timed is None or not isfinite(rest.ci_low):
            return None
        surge = schedules.noisier_when_on(panel, own)
        size = np.hypot(surge * (timed.ci_high - effect.value), rest.ci_high - effect.value)
        dof, noun = min(timed.dof, rest.dof), count(panel.count(own.treated), f"large {panel.noun}")
        method = f"over time for {noun}, and clustered for the rest"
        se = float(size / critical(dof))
        return wald(effect.value, se, n=effect.n, estimand="att", interval=method, dof=dof)

    def headline(self, effect: PanelEffect) -> Estimate:
        """The interval of an answer, which with few treated units allows for their drift."""
        panel, result = self.task.sample, self(effect)
        treated = panel.count(effect.treated)
        if treated > placebo.FEW or not panel.absorbing:
            return result
        gaps = [self._gap(effect.treated[part]) for part in self._parts(effect)]
        lever = effect.contrast.sum(axis=0) @ np.arange(panel.length)
        return drift.allowing(result, drift.slope(*gaps) * lever, treated, panel.written)

    def _lopsided(self, effect: PanelEffect, treated: int) -> Estimate | None:
        """Where weights leave one unit to carry its side, placebos can still judge chance."""
        if treated > MANY or len(errors := self._errors(effect)) < placebo.donors_needed(treated):
            return None
        return self._from_placebos(effect, errors)

    def _over_time(self, effect: PanelEffect) -> Estimate | None:
        """None if some of the treated have too short a past, or too still a one."""
        margins, gaps = [], []
        for part in self._parts(effect):
            members = effect.treated[part]
            if (key := members.tobytes()) not in self._models:
                gap = self._gap(members)
                long = np.isfinite(gap).sum() >= placebo.LONG
                self._models[key] = gap, over_time.GapModel.of(gap) if long else None
            gap, model = self._models[key]
            contrast = effect.contrast[part].sum(axis=0)
            if model is None or not isfinite(surge := self._surge(members, contrast)):
                return None
            margin = model.margin(contrast)
            margins.append(margin._replace(size=margin.size * surge))
            gaps.append(gap)
        if not margins:
            return None
        margin = over_time.joint(margins, gaps)
        if self.task.sample.covariates:  # The gap has the weights in it already.
            margin = margin._replace(size=margin.size * self._unevenness(effect))
        return over_time.interval(effect.value, margin, effect.n, self.task.sample.rounding)

    def _parts(self, effect: PanelEffect) -> list[np.ndarray]:
        """Masks that split the treated into those whose periods count alike."""
        panel = self.task.sample
        if not panel.absorbing:
            return schedules.alike(panel, effect.treated)
        keys = panel.start[effect.treated]
        if not panel.even and panel.count(effect.treated) <= placebo.FEW:
            keys = keys + panel.length * panel.groups[effect.treated]
        return [keys == key for key in np.unique(keys)]

    def _gap(self, members: np.ndarray) -> np.ndarray:
        """Before these units adopt, their mean less that of their controls."""
        panel = self.task.sample
        if not self.detrended:
            return _mean_of(panel, np.where(panel.d, np.nan, panel.y), members)
        controls = np.delete(np.arange(len(panel.y)), members)
        if panel.absorbing:
            controls = controls_of(panel, panel.start[members[0]])
        return _mean_of(panel, self._residuals, members) - _mean_of(
            panel, self._residuals, controls
        )

    def _surge(self, members: np.ndarray, contrast: np.ndarray) -> float:
        """How much noisier these units' controls are from adoption to the last period counted."""
        panel = self.task.sample
        start, end = int(panel.start[members[0]]), len(np.trim_zeros(contrast, "b"))
        if not self.detrended or end <= start or not panel.absorbing:
            return 1.0
        controls = controls_of(panel, start)
        donors = np.where(panel.d[controls], np.nan, panel.y[controls])[:, :end]
        own = _mean_of(panel, panel.y, members)[:end]
        return over_time.surge(own, donors, start, panel.rounding)

    def _unevenness(self, effect: PanelEffect) -> float:
        """How much noise covariates or weights add, by counting the controls unevenly."""
        panel = self.task.sample
        own, others = effect.mass[effect.treated], np.delete(effect.mass, effect.treated)
        if (not panel.covariates and panel.weights is None) or not others.any():
            return 1.0
        even = own @ own + own.sum() ** 2 / np.count_nonzero(others)
        return float(np.sqrt(max(effect.mass @ effect.mass / even, 1.0)))

    def _errors(self, effect: PanelEffect) -> pd.DataFrame:
        """For each donor, its error in the place of each treated group, where it has the rows."""
        groups, periods = self.task.sample.groups[effect.treated], effect.contrast.any(axis=0)
        donors, paths = self._donors
        seen, values = ~np.isnan(paths[:, periods]), np.nan_to_num(paths[:, periods])
        contrast = unit_sums(effect.contrast[:, periods], groups)
        errors = np.zeros((len(donors), len(contrast)))
        for sign in (1, -1):  # A donor's other periods stand in for those that it lacks.
            side = np.maximum(sign * contrast.T, 0.0)
            with np.errstate(invalid="ignore"):
                errors += sign * side.sum(axis=0) * (values @ side) / (seen @ side)
        return pd.DataFrame(errors, donors, np.unique(groups)).dropna()

    def _from_placebos(self, effect: PanelEffect, errors: pd.DataFrame) -> Estimate:
        """Conley and Taber's (2011) interval, scaled for noise as by Ferman and Pinto (2019)."""
        panel = self.task.sample
        donors, treated = errors.shape
        if self.detrended:  # Each placebo is compared with the other donors alone.
            errors = (errors - errors.mean()) * donors / (donors - treated)
        groups = placebo.draw_groups(donors, treated, DRAWS, self.task.rng("placebo"))
        drawn = errors.to_numpy()[groups, np.arange(treated)].sum(axis=1)
        # Unless it is what is measured, slow movement is noise too.
        slow = bool(effect.contrast[panel.d[effect.treated]].any())
        start = int(panel.start[effect.treated].min()) if panel.absorbing else panel.length
        measured, shown = self._noise(start, slow)
        scaled = bool(measured[errors.columns].all() and measured[errors.index].mean() > 0.5)
        noise: np.ndarray | None
        if scaled:
            noise = np.where(measured, shown, np.median(shown[measured]))
        elif panel.sampling:
            noise = _by_group(panel, individuals.expected_noise(panel)[:, None] + 0 * panel.y)
            noise = np.nanmean(noise, axis=1)
        else:
            noise = self._noise_by_size(start)
        if noise is not None:
            mass = np.bincount(panel.groups, effect.mass)[errors.columns]
            scales = np.linalg.norm(noise[errors.index][groups] * mass, axis=1)
            own = float(np.linalg.norm(noise[errors.columns] * mass))
            drawn = placebo.rescale(drawn, scales, own)
        return placebo.interval(
            effect.value,
            drawn * self._unevenness(effect),
            treated=treated,
            donors=donors,
            n=effect.n,
            scaled=scaled,
            least=panel.rounding,
        )

    def _noise_by_size(self, start: int) -> np.ndarray | None:
        """A working outcome is a share of each unit's size, so it does not show that size."""
        own, levels = self.task.sample.source, np.ones(len(self._outcomes))
        if (
            own is not None
            and (found := sizes.sizes_of(_by_group(own, own.y)[:, :start])) is not None
        ):
            levels = found
        noise = sizes.expected_noise(self._outcomes * levels[:, None], self._donors[0], start)
        return None if noise is None else noise / levels

    def _noise(self, start: int, slow: bool) -> tuple[np.ndarray, np.ndarray]:
        """Whether each group has enough periods before `start` to show its noise, and its size."""
        if (start, slow) not in self._noises:
            before = self._paths[:, :start]
            measured = (~np.isnan(np.diff(before))).sum(axis=1) >= placebo.LONG - 1
            swing = pd.DataFrame(before).std(axis=1, ddof=0).to_numpy() if slow else 0.0
            self._noises[start, slow] = measured, np.hypot(placebo.noise(before), swing)
        return self._noises[start, slow]

    @cached_property
    def _by_schedule(self) -> Panel | None:
        return schedules.by_schedule(self.task.sample)

    @cached_property
    def _donors(self) -> tuple[np.ndarray, np.ndarray]:
        """The groups that never adopt, and their paths."""
        panel = self.task.sample
        donors = np.setdiff1d(panel.groups, panel.groups[panel.ever])
        return donors, (self._paths if self.detrended else self._outcomes)[donors]

    @cached_property
    def _outcomes(self) -> np.ndarray:
        return _by_group(self.task.sample, self.task.sample.y)

    @cached_property
    def _paths(self) -> np.ndarray:
        return _by_group(self.task.sample, self._residuals)

    @cached_property
    def _residuals(self) -> np.ndarray:
        """Each unit's untreated path, less what units, periods and covariates explain."""
        panel = self.task.sample
        if panel.dose and panel.on is None:  # No row is untreated, so the dose is taken out.
            panel = panel.adjusting_for({"the dose": panel.x})
        else:
            panel = panel.only(~panel.d)
        factors = [*two_way(panel), *panel.categories.values()]
        columns = absorb(panel, [panel.y, *panel.numbers.values()], factors)
        left = np.full(panel.y.shape, np.nan)
        left[panel.seen] = unexplained(columns, panel.w[panel.seen])[0][:, 0]
        return left


def _by_group(panel: Panel, values: np.ndarray) -> np.ndarray:
    """The mean path of each independent group. Paths are NaN in gaps."""
    return _means(values, panel.w, panel.groups)


def _mean_of(panel: Panel, values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The mean path of these units."""
    if not len(units):
        return np.full(panel.length, np.nan)
    return _means(values[units], panel.w[units], np.zeros(len(units), int))[0]


def _means(values: np.ndarray, w: np.ndarray, groups: np.ndarray) -> np.ndarray:
    w = w * ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return unit_sums(w * np.nan_to_num(values), groups) / unit_sums(w, groups)
