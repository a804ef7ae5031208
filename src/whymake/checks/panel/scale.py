"""Whether units move by the same amount or by the same percentage, where the answer depends on it.

Trends cannot be parallel on both scales if the groups differ in level and the controls move.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.decision import Decision, amount
from whymake.checks.panel.reach import matters, reaching
from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.estimators.panel.covariates import adjusted_outcome
from whymake.estimators.panel.group_time import uses_not_yet
from whymake.estimators.panel.proportional import expected
from whymake.spec.checks import SCALE
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.results import Estimate, verdict
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical, unit_sums, usual_margin
from whymake.stats.two_way import additive, levels, multiplicative, ratio

ALPHA = 0.001
"""How rarely the two estimates may differ by chance."""
DOUBTED, REJECTED = 0.05, 0.01
"""One-sided levels at which evidence against proportions lifts the veto, and the widening too."""
_SLIGHT = 1e-6
_ALIKE = "The answer is much the same whether units move by a common amount or a common percentage."
_BOTH = "The interval holds whether units move by a common amount or a common percentage."
_ADDITIVE = (
    "Untreated, large and small units moved by the same amount and not by the same percentage, "
    "as the answer assumes."
)
_PROPORTIONAL = (
    "The untreated rows do not rule out that units move by the same percentage, as the answer "
    "assumes."
)


class Imputation:
    """The treated rows as least squares and as Poisson regression predict them from the rest."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.untreated = panel.w * ~panel.d
        self.y = _less_covariates(panel, self.untreated)
        # As in the estimators, the controls alone show what happened in each period.
        slighted = panel.ever[:, None] & (not uses_not_yet(panel))
        self.w = w = self.untreated * np.where(slighted, _SLIGHT, 1.0)
        self.target = panel.target / (panel.target.sum() or 1.0)
        self.in_levels = additive(w, w * self.y)
        self.in_proportions = multiplicative(w, w * self.y)

    @property
    def defined(self) -> bool:
        """There is no percentage change from nothing."""
        panel = self.panel
        if not panel.absorbing:
            return bool(np.vdot(self.untreated, self.y) > 0)
        totals = (self.untreated * self.y)[:, : panel.starts[-1]].sum(axis=1)
        early = panel.start < panel.start.max()
        return bool(totals[early].sum() > 0 and totals[~early].sum() > 0)

    @property
    def stake(self) -> float:
        """The bias in levels if units move in proportion, measured from the whole past or from
        its last period, whichever is more."""
        misfit = self.in_proportions - additive(self.w, self.w * self.in_proportions)
        base = misfit[np.arange(len(misfit)), self.panel.start - 1, None]
        return float(max(abs(np.vdot(self.target, misfit - each)) for each in (0.0, base)))

    def errors(self) -> tuple[float, float]:
        """The clustered error of the gap between the two, and the variance that is added by
        scaling the controls' noise to the size of the treated."""
        w, fit, target = self.w, self.in_proportions, self.target
        plain, scaled = w * additive(w, target), w * additive(w * fit, target * fit)
        gap = fit - self.in_levels
        gap = target * (gap - np.vdot(target, gap))
        gap += scaled * (self.y - fit) - plain * (self.y - self.in_levels)
        added = self._variance(scaled * (self.y - fit)) - self._variance(plain * (self.y - fit))
        return np.sqrt(self._variance(gap)), added

    def _variance(self, cells: np.ndarray) -> float:
        sums = unit_sums(cells.sum(axis=1), self.panel.cluster)
        return float(sums @ sums)


def _less_covariates(panel: Panel, w: np.ndarray) -> np.ndarray:
    """The outcome less what changes in the covariates explain, at each unit's own level."""
    moving = {name: x for name, x in panel.numbers.items() if panel.varies(x, "unit")}
    part = np.nan_to_num(panel.y - adjusted_outcome(replace(panel, numbers=moving, categories={})))
    return np.nan_to_num(panel.y) - part + _row_means(part, w)


def _row_means(values: np.ndarray, w: np.ndarray) -> np.ndarray:
    return ratio((w * values).sum(axis=1), w.sum(axis=1))[:, None]


def in_proportions(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """The primary estimator again, once each period's common percentage change is taken out."""
    panel, own = fitted.task.sample, fitted.fit.estimate
    imputation = Imputation(panel)
    if not (imputation.defined and matters(imputation.stake, own)):
        return Findings.of(SCALE.result("pass", _ALIKE))
    tests = _nonadditivity(panel, imputation.y, imputation.untreated)
    if _additive(tests):
        return Findings.of(SCALE.result("pass", _ADDITIVE))
    fit = imputation.in_proportions
    steady = panel.y - fit + _row_means(fit, imputation.untreated)
    other = fitted.refit(replace(panel, y=steady), fitted.task.seed)
    if not matters(other.estimate - own.estimate, own):
        return Findings.of(SCALE.result("pass", _ALIKE))
    se, added = imputation.errors()
    controls = panel.count(panel.controls)
    dof = max(controls - 1, 1)
    if max(controls, panel.count(panel.ever)) > placebo.FEW:  # Or the past has shown that noise.
        other = _with_variance(other, max(added, 0.0) * critical(dof) ** 2)
    if own.ci_low <= other.ci_low and other.ci_high <= own.ci_high:
        return Findings.of(SCALE.result("pass", _BOTH))
    table = pd.DataFrame(
        [(e.estimate, e.ci_low, e.ci_high) for e in (own, other)],
        columns=["estimate", "ci_low", "ci_high"],
    ).assign(
        scale=["absolute", "relative"],
        limit=max(critical(dof, 1 - ALPHA) * se, usual_margin(own), usual_margin(other)),
        doubted=[False, _doubted(tests)],
    )
    reason = "widened toward the estimate in proportions"
    return Findings.of(scales=table) + reaching(own, reason, other)


def in_amounts(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """A relative scale stands unless the untreated rows reject it, and that moves the lift."""
    panel, own, source = fitted.task.sample, fitted.fit.estimate, fitted.task.sample.observed
    offset = expected(source).offset
    plain = replace(source, y=source.y / offset, weights=source.w * offset)
    imputation = Imputation(replace(plain, numbers={}, categories={}))
    if not matters(imputation.stake / np.vdot(imputation.target, imputation.in_proportions), own):
        return Findings.of(SCALE.result("pass", _ALIKE))
    tests = _nonadditivity(plain, imputation.y, imputation.untreated)
    firm = any(test.rejects_percentages(ALPHA) for test in tests)
    if not (firm or _additive(tests)):
        return Findings.of(SCALE.result("pass", _PROPORTIONAL))
    gaps = ratio(plain.w * (plain.y - imputation.in_levels), panel.w)
    gaps[panel.d & (panel.target == 0)] = 0.0
    other = fitted.refit(replace(panel, y=1 + gaps).only(panel.seen), fitted.task.seed)
    gap, limit = abs(other.estimate - own.estimate), usual_margin(own)
    if not matters(gap, own):
        return Findings.of(SCALE.result("pass", _ALIKE))
    fails = firm and _additive(tests) and gap > limit
    message = (
        "Untreated, large and small units did not move by the same percentage, as a relative "
        "scale assumes. If they move by the same amount, the estimate is "
        f"{'lower' if other.estimate < own.estimate else 'higher'} by {panel.written(gap)} of the "
        f"baseline{', so the interval reaches both' * (not fails)}. Set "
        f"`outcomes.{panel.outcome}.scale: absolute`, which gives the lift too."
    )
    found = Findings.of(SCALE.result("fail" if fails else "warn", message, gap, limit))
    return found + reaching(own, "widened toward the estimate in amounts", other)


def _with_variance(result: Estimate, squared_margin: float) -> Estimate:
    below, above = result.estimate - result.ci_low, result.ci_high - result.estimate
    below, above = (np.sqrt(side**2 + squared_margin) for side in (below, above))
    return replace(result, ci_low=result.estimate - below, ci_high=result.estimate + above)


@dataclass(frozen=True)
class Nonadditivity:
    """Tukey's test on the untreated rows: do larger units move more?"""

    slope: float
    """It is 0 if they move by a common amount."""
    se: float
    expected: float
    """The slope of a common percentage: 1, less the share of noise in the estimated levels."""

    @property
    def informative(self) -> bool:
        return self.expected > max(0.5, 1.5 * self.se)

    def rejects_percentages(self, alpha: float) -> bool:
        return self.informative and self.slope + self._chance(alpha) < self.expected

    def rejects_amounts(self, alpha: float) -> bool:
        return self.slope > self._chance(alpha)

    def _chance(self, alpha: float) -> float:
        return critical(level=1 - 2 * alpha) * self.se


def _additive(tests: list[Nonadditivity]) -> bool:
    """The untreated rows reject percentages, and nothing in them speaks against amounts."""
    rejected = any(test.rejects_percentages(REJECTED) for test in tests)
    return rejected and not any(t.informative and t.rejects_amounts(REJECTED) for t in tests)


def _doubted(tests: list[Nonadditivity]) -> bool:
    """The untreated rows speak against percentages, or could have spoken for them and did not."""
    tests = [test for test in tests if test.informative]
    silent = bool(tests) and not any(test.rejects_amounts(ALPHA) for test in tests)
    return silent or any(test.rejects_percentages(DOUBTED) for test in tests)


def _nonadditivity(panel: Panel, y: np.ndarray, w: np.ndarray) -> list[Nonadditivity]:
    """Between units, and between cohorts, which only the periods before adoption can show."""
    rows, columns = levels(w, w * y)
    left = y - np.add.outer(rows, columns)
    centre = np.average(columns, weights=w.sum(axis=0))
    sizes, moves = rows + centre, columns - centre
    typical = np.average(sizes, weights=w.sum(axis=1))
    moves = moves / typical
    counts = (w > 0).sum(axis=1)
    noise = _row_means(left**2, w)[:, 0] * ratio(counts, counts - 1.0)
    size_noise = noise * np.minimum(ratio(_persistence(left * (w > 0)), counts), 1)
    move_noise = ratio((unit_sums(w * left, panel.cluster) ** 2).sum(axis=0), w.sum(axis=0) ** 2)
    move_noise /= typical**2
    cohort, mass = np.unique(panel.start, return_inverse=True)[1], w.sum(axis=1)
    total = np.bincount(cohort, mass)
    pooled = ratio(np.bincount(cohort, mass * sizes), total)[cohort]
    pooled_noise = ratio(np.bincount(cohort, mass**2 * size_noise), total**2)[cohort]
    tests = []
    for size, blur in ((sizes, size_noise), (pooled, pooled_noise)):
        x = np.outer(size, moves)
        x = (x - additive(w, w * x)) * (w > 0)
        if not (spread := np.vdot(w, x**2)) > w.sum() * panel.rounding**2:
            continue
        slope = np.vdot(w * x, left) / spread
        rest = (left - slope * x) * (w > 0)
        scores = unit_sums(w * x * rest, panel.cluster)
        # Few units, or one large one, hide their own noise from an error clustered by unit.
        variance = max(np.sum(scores.sum(axis=1) ** 2), np.sum(scores**2) * _persistence(rest))
        apart = size[:, None] - ratio(size @ w, w.sum(axis=0))
        blurred = np.vdot(w, blur[:, None] * (moves - _row_means(moves, w)) ** 2)
        blurred += np.vdot(w, apart**2 * move_noise)
        spare = max(counts.sum() - (counts > 0).sum() - w.any(axis=0).sum(), 0)
        if spare > 2:
            se = np.sqrt(variance * counts.sum() / spare) / spread
            se *= critical(spare, USUAL) / critical(level=USUAL)
            tests.append(Nonadditivity(slope, se, 1 - blurred / spread))
    return tests


def _persistence(residuals: np.ndarray) -> float:
    """The factor by which a first-order autocorrelation raises the variance of a mean."""
    rho = np.vdot(residuals[:, 1:], residuals[:, :-1]) / (np.vdot(residuals, residuals) or 1.0)
    rho = np.clip(rho + 2 / residuals.shape[1] * (residuals.shape[1] > 4), 0, 0.9)
    return float((1 + rho) / (1 - rho))


def scale(decision: Decision, checks: Checks) -> Findings:
    """The two estimates against the threshold, where they differ by enough to matter."""
    if (table := decision.findings["scales"]).empty:
        return Findings()
    own, other = (row for _, row in table.iterrows())
    verdicts = {verdict(r.ci_low, r.ci_high, decision.threshold, sound=True) for r in (own, other)}
    gap = abs(own["estimate"] - other["estimate"])
    fails = gap > own["limit"] and len(verdicts) > 1 and not other["doubted"]
    first, second = (
        f"{amount(decision, r.estimate)} ({amount(decision, r.ci_low, unit=False)} to "
        f"{amount(decision, r.ci_high, unit=False)})"
        for r in (own, other)
    )
    message = (
        "The treated and their controls differ in level, so the scale matters. If untreated units "
        f"move by the same amount, the estimate is {first}, and if by the same percentage, "
        f"{second}. "
    )
    message += (
        "That changes the verdict, and the untreated rows do not rule out percentages. "
        if fails
        else "The untreated rows do not settle it for amounts, so the interval reaches both. "
    )
    message += (
        f"Set `outcomes.{own['outcome']}.scale: relative` for percentages, which makes the answer "
        "a lift, or `absolute` if you know it to be amounts."
    )
    row = SCALE.result("fail" if fails else "warn", message, gap, own["limit"])
    return Findings.of(row).tag(estimator=decision.primary)
