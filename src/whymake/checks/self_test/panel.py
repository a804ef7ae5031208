"""The self-test of a panel: placebo dates for the treated units, and placebo treatments of
untreated units like them (Bertrand, Duflo and Mullainathan 2004).

Each placebo is a panel of untreated rows, from which the primary estimator makes its own
interval. So what an interval is tested on never has a part in making it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.dynamics import Dynamics
from whymake.checks.self_test import judgement
from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.panel import Synthetic
from whymake.spec.words import count, number
from whymake.stats.intervals import critical, usual_margin
from whymake.stats.two_way import additive

Fitted = FittedEstimator[Panel]
DATES_ALPHA, UNITS_ALPHA, VETO_ALPHA = 0.015, 0.003, 0.001
"""How rarely chance may widen an interval, by each kind of placebo, or veto it."""
_DATES, _LONG_DATES, _GROUPS, _SHIFTS = 15, 4, 8, 12
_UNITS, _CELLS = 100, 40_000
"""A large panel is tried in part: so many units or, with no synthetic control, so many rows."""


@dataclass(frozen=True)
class Spread:
    """How the t statistics of one kind of placebo scatter."""

    name: str
    t: np.ndarray
    dofs: np.ndarray
    """The degrees of freedom of each placebo's interval."""
    independent: float
    """The number of independent placebos that they are worth."""
    alpha: float

    @property
    def ratio(self) -> float:
        """Their root mean square, on the scale on which a 95% interval ends at 1.96."""
        return float(np.sqrt(np.mean((self.t * critical(level=USUAL) / self._criticals) ** 2)))

    @property
    def factor(self) -> float:
        """How much wider the interval must be. A spread that only just passes for real tends to
        be overstated. One beyond doubt is as likely too small, as Student's t allows."""
        if (p := self.p(1)) >= self.alpha:
            return 1.0
        if p >= VETO_ALPHA:
            return self.ratio
        return self.ratio * critical(max(self.independent, 4), USUAL) / critical(level=USUAL)

    def p(self, factor: float) -> float:
        """The chance of such a spread if intervals this many times as wide were right."""
        scores = ndtri(np.maximum(stdtr(self.dofs, -abs(self.t) / factor), 1e-300))
        return float(chdtrc(self.independent, self.independent * np.mean(scores**2)))

    @property
    def _criticals(self) -> np.ndarray:
        return np.array([critical(dof, USUAL) for dof in self.dofs])


def self_test(fitted: Fitted, checks: Checks) -> Findings:
    judgement.require_wanted(checks)
    panel, result = fitted.task.sample, fitted.fit.estimate
    if not np.isfinite(result.ci_low):
        raise NotApplicable("There is no interval to test.")
    if isinstance(fitted.options, Synthetic):
        fitted = replace(fitted, options=Synthetic(placebos=40))
    spreads = _of_adoption(fitted) if panel.absorbing else _shifted_in_time(fitted)
    if not spreads:
        raise NotApplicable(
            f"No placebo can be made: there are too few untreated {panel.noun}s to spare, and too "
            "few periods before adoption to give an interval for an earlier date."
        )
    worst = max(spreads, key=lambda each: (each.factor, each.ratio))
    first, *others = [worst] if worst.factor > 1 else spreads
    found = (
        f"In {first.name}, where there should be no effect, the estimates were "
        f"{number(first.ratio, 2)} times the size that their standard errors predict"
    ) + "".join(f", and in {each.name}, {number(each.ratio, 2)} times" for each in others)
    if worst.factor <= 1 < worst.ratio:
        found += ", which chance explains"
    margin = worst.factor * usual_margin(result)
    hopeless = (
        worst.p(judgement.HOPELESS) < 0.5
        and worst.p(2) < VETO_ALPHA
        and margin > checks.panel.bias * abs(result.estimate)
    )
    return judgement.by_factor(result, worst.factor, found, _remedy(panel), may_veto=hopeless)


def _of_adoption(fitted: Fitted) -> list[Spread]:
    panel = fitted.task.sample
    if panel.count(panel.ever) <= placebo.FEW:
        alike = np.isin(panel.groups, _like_in_size(fitted, panel)[1])
        panel = _part(fitted, panel, panel.ever | alike)
    dates = _placebo_dates(fitted, panel)
    # With a long past, an interval from placebos has taken the measure of every donor already.
    spent = dates and _ranks_donors(panel) and panel.starts[0] >= placebo.LONG
    return [each for each in (dates, None if spent else _placebo_units(fitted, panel)) if each]


def _shifted_in_time(fitted: Fitted) -> list[Spread]:
    """The whole schedule, or all the doses, moved along in time and wrapped around. Units that
    are treated together still are. The outcome is that of untreated rows, or less the effect."""
    dynamics, panel = Dynamics.of(fitted), fitted.task.sample
    real = dynamics.real([k for k in dynamics.estimates if k], DATES_ALPHA)
    slope = dynamics.estimates[0] if real and 0 in dynamics.estimates else fitted.fit.estimate
    y = panel.y - slope.estimate * panel.x
    if panel.on is not None:
        y = np.where(panel.on, np.nan, panel.y)
    for k in real:
        y = y - dynamics.estimates[k].estimate * np.nan_to_num(dynamics.terms[k])
    few = panel.count(panel.ever) <= _UNITS
    panel = _part(fitted, replace(panel, y=y), panel.ever & few)
    results, regressors = [], []
    for step in np.unique(np.linspace(0, panel.length, _SHIFTS + 2).round()[1:-1].astype(int)):
        on, t = (None if m is None else np.roll(m, step, axis=1) for m in (panel.on, panel.t))
        moved = panel.given(None if on is None else on & panel.seen, t)
        moved = moved.only(np.isfinite(moved.x))
        if found := _estimates(fitted, [moved]):
            x, w = np.where(moved.seen, moved.x, 0.0), 1.0 * moved.seen
            regressors.append((w * (x - additive(w, x))).ravel())
            results += found
    if len(results) < 2:
        return []
    # Placebos are as alike as their treatments, and more so where the noise persists.
    independent = max(len(results) ** 2 / np.sum(np.corrcoef(regressors) ** 2) / 2, 1.0)
    name = f"{len(results)} placebos with the treatment moved in time"
    return [_spread(name, results, 0.0, independent, DATES_ALPHA)]


def _remedy(panel: Panel) -> str:
    if panel.count(panel.ever) > placebo.FEW or not panel.absorbing:
        return (
            "The treated units move together. If they share shocks, name what they share, such as "
            "a region, in `data.cluster`. If they drift, add `covariates` that explain it."
        )
    if panel.starts[0] < placebo.LONG:
        return (
            "These units are noisier than untreated units of their size. Add periods before "
            f"adoption: with {placebo.LONG} or more, the interval goes by their own noise."
        )
    return (
        "These units stray from their controls by more than their past suggests. Add untreated "
        "units more like them, or use an outcome per head or in logs."
    )


def _placebo_dates(fitted: Fitted, panel: Panel) -> Spread | None:
    """The treated units that have not yet adopted, against those that never do or do so last."""
    adopts = panel.start < panel.start.max()
    if not adopts.any():
        return None
    end = int(np.quantile(panel.start[adopts], 0.5, method="lower"))
    adopts &= panel.start >= end
    if panel.count(adopts) > placebo.FEW:
        windows: Iterable[tuple[int, int, int]] = islice(_halves(end), _DATES)
    else:
        windows = _last_stretches(end, panel.length - end)

    def backdated(first: int, date: int, last: int) -> Panel:
        moved = replace(panel, start=np.where(adopts, date, panel.length))
        return moved.take(panel.start >= end, slice(first, last))

    results = _estimates(fitted, (backdated(*window) for window in windows))
    name = count(len(results), "placebo date")
    independent = len(results) * ESTIMATORS[fitted.estimator].independent_placebos
    return _spread(name, results, 0.0, independent, DATES_ALPHA) if results else None


def _halves(periods: int) -> Iterator[tuple[int, int, int]]:
    """Each window's start, date and end: the whole past halved, then each half, and so on. Like
    Haar's wavelets, these contrasts are all but uncorrelated, and try every span of time."""
    windows = [(0, periods)]
    for first, last in windows:
        if last - first > 1:
            date = (first + last + 1) // 2
            yield first, date, last
            windows += [(first, date), (date, last)]


def _last_stretches(periods: int, after: int) -> Iterator[tuple[int, int, int]]:
    """Few treated units need their past. So each placebo has all of it, and a stretch of its own
    to be judged on. A past that is long enough to show their noise stays so."""
    least = max(placebo.LONG, periods // 2) if periods >= placebo.LONG else 1
    length = int(np.clip((periods - least) // _LONG_DATES, 1, after))
    for date in range(periods - length, least - 1, -length)[:_LONG_DATES]:
        yield 0, date, date + length


def _placebo_units(fitted: Fitted, panel: Panel) -> Spread | None:
    """Many treated units are tried on a part first, and on all only if the part shows a flaw."""
    if panel.count(panel.ever) <= placebo.FEW:
        return _reassigned(fitted, panel)
    part = _part(fitted, panel, np.zeros_like(panel.ever))
    found = _reassigned(fitted, part) if part.ever.any() else None
    return found if part is panel or (found and found.factor <= 1) else _reassigned(fitted, panel)


def _reassigned(fitted: Fitted, panel: Panel) -> Spread | None:
    """Each treated unit hands its date to one of the untreated units nearest to it in size."""
    starts, strata = _like_in_size(fitted, panel)
    if (choices := len(strata)) < 2:
        return None
    untreated = ~np.isin(panel.groups, panel.groups[panel.ever])
    donors, rounds = panel.take(untreated), ceil(_GROUPS / choices) if len(starts) > 1 else 1

    def panels() -> Iterator[Panel]:
        for index in range(rounds):
            for chosen in fitted.task.rng("placebo units", index).permuted(strata, axis=0):
                start = np.full(len(panel.y), panel.length)
                start[chosen] = starts
                yield replace(donors, start=start[panel.groups[untreated]])

    if len(results := _estimates(fitted, panels())) < 2:
        return None
    # Units picked for their size all regress to the mean, which says nothing of the treated.
    centre = np.average([r.estimate for r in results], weights=[_width(r) ** -2 for r in results])
    independent = min(len(results) * (1 - 1 / choices), len(starts) * (choices - 1))
    name = f"{len(results)} placebo treatments of untreated {panel.noun}s of like size"
    return _spread(name, results, float(centre), independent, UNITS_ALPHA)


def _like_in_size(fitted: Fitted, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The dates of as many treated groups as the donors allow, and a column of donors for each."""
    starts = np.full(panel.groups.max() + 1, panel.length)
    np.minimum.at(starts, panel.groups, panel.start)
    treated, donors = np.flatnonzero(starts < panel.length), np.flatnonzero(starts == panel.length)
    # Where the donors make the interval, most are kept for that, or none could stand out.
    spare = len(donors) // 3 if _ranks_donors(panel) else len(donors)
    treated = fitted.task.rng("placebo units").permutation(treated)[: spare // 2]
    rows = panel.seen & (np.arange(panel.length) < np.median(panel.start[panel.ever]))
    totals, seen = (
        np.bincount(panel.groups, x.sum(axis=1))
        for x in (np.where(rows, panel.observed.y, 0), rows)
    )
    sizes = np.argsort(np.argsort(totals / np.maximum(seen, 1), kind="stable"))
    strata = np.empty(
        (min(spare // len(treated), _GROUPS) if len(treated) else 0, len(treated)), int
    )
    for column in np.argsort(-sizes[treated]):
        nearest = np.argsort(abs(sizes[donors] - sizes[treated[column]]), kind="stable")
        strata[:, column] = donors[nearest[: len(strata)]]
        donors = np.delete(donors, nearest[: len(strata)])
    return starts[treated], strata


def _ranks_donors(panel: Panel) -> bool:
    """Whether the estimator's interval comes from placebos on the untreated units."""
    treated = panel.count(panel.ever)
    ample = panel.count(~panel.ever) >= placebo.donors_needed(treated)
    return treated <= placebo.FEW and (ample or panel.starts[0] < placebo.LONG)


def _part(fitted: Fitted, panel: Panel, kept: np.ndarray) -> Panel:
    """The groups of the `kept` units, and as many others as are quick to fit."""
    most = max(_UNITS, 0 if isinstance(fitted.options, Synthetic) else _CELLS // panel.length)
    others = np.setdiff1d(panel.groups, panel.groups[kept])
    if len(others) <= most:
        return panel
    left_out = fitted.task.rng("self-test units").permutation(others)[most:]
    return panel.take(~np.isin(panel.groups, left_out))


def _estimates(fitted: Fitted, panels: Iterable[Panel]) -> list[Estimate]:
    """Those that have an interval, from rows that vary."""
    results = []
    for panel in panels:
        panel = panel.take(panel.seen.any(axis=1), panel.seen.any(axis=0))
        treated = panel.seen & panel.d
        if treated.any() and not (panel.absorbing and (panel.ever.all() or panel.starts[0] == 0)):
            with suppress(NotApplicable):
                results.append(fitted.refit(panel, fitted.task.seed))
    return [each for each in results if 100 * fitted.task.sample.rounding < _width(each) < np.inf]


def _spread(
    name: str, results: list[Estimate], truth: float, independent: float, alpha: float
) -> Spread:
    t = [judgement.excess(each, truth) * critical(each.dof) for each in results]
    return Spread(name, np.array(t), np.array([each.dof for each in results]), independent, alpha)


def _width(result: Estimate) -> float:
    return result.ci_high - result.ci_low
