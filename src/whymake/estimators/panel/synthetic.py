"""What synthetic control and synthetic difference in differences share: all but their weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np
import pandas as pd

from whymake.data.panel import Panel, rounding
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel import drift, over_time, placebo, sizes
from whymake.estimators.panel.block import DonorPanel, rectangle
from whymake.estimators.panel.covariates import adjusted_outcome
from whymake.estimators.panel.effect import PanelEffect, clustered, fit_of
from whymake.spec.errors import listing
from whymake.spec.level import tails
from whymake.spec.results import Estimate
from whymake.spec.settings.panel import Synthetic
from whymake.stats.normal_equations import solve

SHOWN = 15
"""The number of donors that are listed by name."""
FOLDS = 5


@dataclass(frozen=True)
class SyntheticControl:
    """A blend of donors that stands in for the treated units' mean."""

    donors: np.ndarray
    periods: np.ndarray
    """The weights of the donors, and of the periods that set its level, if any do."""
    gap: np.ndarray
    """The treated units less their synthetic control, in each period."""
    before: int
    noise: float
    """How much the treated units jitter about the mean donor before adoption."""

    @classmethod
    def of(cls, block: DonorPanel, donors: np.ndarray, periods: np.ndarray) -> "SyntheticControl":
        mean = block.treated.mean(axis=0)
        gap = mean - donors @ block.donors
        noise = placebo.noise((mean - block.donors.mean(axis=0))[: block.before])
        return cls(donors, periods, gap - gap[: block.before] @ periods, block.before, float(noise))

    @property
    def effect(self) -> float:
        return float(self.gap[self.before :].mean())

    @property
    def misfit(self) -> float:
        """The root mean square of the gap before adoption, about any level that is left free."""
        gap = self.gap[: self.before]
        return float(gap.std() if self.periods.any() else np.sqrt(np.mean(gap**2)))

    @property
    def pattern(self) -> float:
        """The misfit over what is left of it given the two periods before. It is near 1 for
        noise of any size, and high for a trend, a cycle or a level that the donors lack."""
        gap = self.gap[: self.before] - self.gap[: self.before].mean()
        lags = np.column_stack([np.ones(len(gap) - 2), gap[1:-1], gap[:-2]])
        left = gap[2:] - lags @ solve(lags, gap[2:])
        surprise = np.sqrt(left @ left / max(len(left) - 3, 1))
        return float(self.misfit / surprise) if surprise else 1.0

    @property
    def scale(self) -> float:
        """Misfit alone will not do, since enough donors can fit noise perfectly."""
        return float(np.hypot(self.misfit, self.noise))

    @property
    def contrast(self) -> np.ndarray:
        """The weight of each period in the effect."""
        after = len(self.gap) - self.before
        return np.concatenate([-self.periods, np.full(after, 1 / after)])

    def drift(self, time: np.ndarray) -> float:
        """The bias from gaining one on the donors in each period, once matched on average."""
        return float(self.contrast @ (time - time[: self.before].mean()))


Matcher = Callable[[DonorPanel], SyntheticControl]


def block_of(panel: Panel) -> tuple[DonorPanel, Panel, str]:
    kept, note = rectangle(panel)
    y = _weighted(kept, adjusted_outcome(kept))
    plain = DonorPanel(y[kept.ever], y[~kept.ever], int(kept.starts[0]))
    block = plain if kept.weights is not None else sizes.without_shared_growth(plain)
    if block is not plain:
        note += (
            " The units move in proportion to their size, so the donors' common percentage "
            "change is taken out before the synthetic control is matched."
        )
    return block, kept, note.strip()


def _weighted(panel: Panel, y: np.ndarray) -> np.ndarray:
    """Each unit's departures from its earlier mean, stretched so that a plain mean of the treated
    rows counts each by its exposure, or by its expected outcome."""
    if panel.weights is None:
        return y
    w, factors = panel.w[panel.ever], np.tile(_period_weights(panel), (len(y), 1))
    factors[panel.ever] *= w / w.mean(axis=0)
    before = slice(int(panel.starts[0]))
    level = np.average(y[:, before], axis=1, weights=panel.w[:, before], keepdims=True)
    return level + (y - level) * factors


def _period_weights(panel: Panel) -> np.ndarray:
    """Those of the treated periods, with mean 1. Each earlier period has 1."""
    totals, after = panel.w[panel.ever].sum(axis=0), panel.d.any(axis=0)
    return np.where(after, totals / totals[after].mean(), 1.0)


def synthesise(task: Task[Panel], options: Synthetic, matcher: Matcher) -> Fit:
    block, panel, lost = block_of(task.sample)
    match = matcher(block)
    result, placebos = infer(block, match, matcher, options, task.rng("placebo"))
    fixed = [name for name, values in panel.covariates.items() if not panel.varies(values, "unit")]
    unused = f"It makes no use of {listing(fixed)}, which a unit never changes." if fixed else ""
    time = np.flatnonzero(np.isin(task.sample.periods, panel.periods))
    if len(block.treated) <= placebo.FEW and block.before >= drift.FEWEST:
        # The weights fit part of a drift by chance, so they are found anew without it.
        level = block.detrended(time)
        steady = SyntheticControl.of(level, matcher(level).donors, match.periods)
        result = drift.allowing(
            result, match.effect - steady.effect, len(block.treated), panel.written
        )
    fit = fit_of(
        result,
        lost,
        unused,
        _anchor(panel, match),
        drift=match.drift(time),
        synthetic_path=_path(panel, match, placebos).assign(position=time),
        donor_weights=_donors(panel.units[~panel.ever], match.donors),
        placebos=_placebos(match, placebos),
    )
    weights = pd.Series(1.0, panel.units)
    weights[~panel.ever] = match.donors
    return replace(fit, weights=weights.reindex(task.sample.units, fill_value=0.0).to_numpy())


def infer(
    block: DonorPanel,
    match: SyntheticControl,
    matcher: Matcher,
    options: Synthetic,
    rng: np.random.Generator,
) -> tuple[Estimate, list[SyntheticControl]]:
    """The effect with its interval, and the placebo fits behind that, if there are any."""
    treated, donors = len(block.treated), len(block.donors)
    n = block.treated.size + block.donors.size
    long = block.before >= placebo.LONG
    if treated > placebo.FEW and match.periods.any():
        result = _jackknife(block, match)
        if long and not isfinite(result.ci_low):
            result = _timed(block, match, matcher) or result
        return result, []
    placebos = []
    if donors > treated:
        groups = placebo.draw_groups(donors, treated, options.placebos, rng)
        placebos = [matcher(block.pretend(group)) for group in groups]
    timed = []
    if donors < placebo.donors_needed(treated) and long and (own := _timed(block, match, matcher)):
        timed = [own]
        if not (placebos and over_time.needs_placebos(block.before, donors)):
            return timed[0], placebos
    if not placebos:
        reason = placebo.too_few_donors(treated, donors)
        return placebo.unbounded(match.effect, reason, n), placebos
    errors = np.array([each.effect for each in placebos]) * _stretch(match, placebos)
    if not long:
        errors *= sizes.excess(block)
    result = placebo.interval(
        match.effect,
        errors,
        treated=treated,
        donors=donors,
        n=n,
        scaled=long,
        least=rounding(block.donors),
    )
    return over_time.wider(result, *timed), placebos


def _timed(block: DonorPanel, match: SyntheticControl, matcher: Matcher) -> Estimate | None:
    """From the gap before adoption. Each stretch of it gets weights that were fitted without it.
    None if the past is too still to say anything of the noise since."""
    least = rounding(block.donors)
    surge = over_time.surge(block.treated.mean(axis=0), block.donors, block.before, least)
    if not isfinite(surge):
        return None
    own, donors = block.treated.mean(axis=0)[: block.before], block.donors[:, : block.before]
    if match.periods.any():
        own, donors = own - own.mean(), donors - donors.mean(axis=1, keepdims=True)
    gap = np.empty(block.before)
    for fold in np.array_split(np.arange(block.before), FOLDS):
        gap[fold] = own[fold] - matcher(block.without_periods(fold)).donors @ donors[:, fold]
    contrast, offset = match.contrast, 0.0
    if (
        not match.periods.any()
    ):  # Nothing takes out the level by which the synthetic control was off.
        contrast[: block.before], offset = -1 / block.before, abs(gap.mean())
    margin = over_time.GapModel.of(gap).margin(contrast)
    margin = margin._replace(size=margin.size * surge + offset)
    n = block.treated.size + block.donors.size
    return over_time.interval(match.effect, margin, n, least)


def _stretch(match: SyntheticControl, placebos: list[SyntheticControl]) -> np.ndarray:
    """What puts each placebo on the treated units' scale."""
    ones = np.ones(len(placebos))
    if match.before < placebo.LONG:
        return ones
    return placebo.rescale(ones, np.array([each.scale for each in placebos]), match.scale)


def _jackknife(block: DonorPanel, match: SyntheticControl) -> Estimate:
    """Leave out one unit at a time, holding the weights fixed (Arkhangelsky and others 2021)."""
    treated = len(block.treated)
    y = np.vstack([block.treated, block.donors])
    mass = np.concatenate([np.full(treated, 1 / treated), match.donors])
    change = y @ match.contrast
    ever = np.arange(len(y)) < treated
    centred = np.where(ever, change - change[ever].mean(), match.donors @ change[~ever] - change)
    influence = mass * centred / np.maximum(1 - mass, 1e-12)
    contrast = np.tile(match.contrast / treated, (treated, 1))
    effect = PanelEffect(match.effect, influence, mass, np.arange(treated), contrast, y.size)
    start = np.where(ever, block.before, y.shape[1])
    result = clustered(Panel(y, start, np.arange(len(y)), np.arange(y.shape[1])), effect)
    return replace(result, interval=result.interval.replace("clustered by unit", "jackknife"))


def _anchor(panel: Panel, match: SyntheticControl) -> str:
    heaviest = match.periods.argmax()
    if match.periods[heaviest] <= 0.5:
        return ""
    return (
        f"One period, `{panel.periods[heaviest]}`, makes up {match.periods[heaviest]:.0%} of the "
        "“before” that this method compares with, so check that nothing odd happened then."
    )


def _path(panel: Panel, match: SyntheticControl, placebos: list[SyntheticControl]) -> pd.DataFrame:
    own, weights = panel.observed, _period_weights(panel)
    w = own.w[panel.ever]
    actual, gap = np.average(own.y[panel.ever], axis=0, weights=w), match.gap / weights
    band = np.full((2, panel.length), np.nan)
    if len(placebos) >= placebo.donors_needed(1):
        gaps = np.array([each.gap for each in placebos]) * _stretch(match, placebos)[:, None]
        band = np.quantile(gaps, tails(), axis=0) / weights
    return pd.DataFrame(
        {
            "period": panel.periods,
            "after": np.arange(panel.length) >= match.before,
            "actual": actual,
            "synthetic": actual - gap * panel.w[panel.ever].sum(axis=0) / w.sum(axis=0),
            "gap": gap,
            "weight": abs(match.contrast),
            "placebo_low": band[0],
            "placebo_high": band[1],
        }
    )


def _donors(names: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """The heaviest donors by name, and the others as one row with no name."""
    order = np.argsort(-weights, kind="stable")[: (weights > 1e-9).sum()]
    rows = [(names[donor], weights[donor], 1) for donor in order[:SHOWN]]
    if len(rest := order[SHOWN:]):
        rows.append(("", weights[rest].sum(), len(rest)))
    return pd.DataFrame(rows, columns=["donor", "weight", "donors"])


def _placebos(match: SyntheticControl, placebos: list[SyntheticControl]) -> pd.DataFrame:
    """One row for each placebo fit, in order of effect so that none names its donors."""
    effects = np.array([each.effect for each in placebos])
    table = pd.DataFrame(
        {
            "effect": effects,
            "scaled": effects * _stretch(match, placebos) if placebos else effects,
            "misfit": [each.misfit for each in placebos],
            "pattern": [each.pattern for each in placebos],
        }
    )
    return table.sort_values("effect", ignore_index=True)
