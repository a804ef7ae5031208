"""Whether the rows that a panel lacks, or leaves out, would change its answer."""

from dataclasses import replace

import numpy as np
from scipy.stats import pearsonr

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.reach import matters, reaching, shifted
from whymake.data.panel import Panel
from whymake.data.panel.zeros import outside_span
from whymake.estimators.panel.imputation_did import predictable
from whymake.estimators.panel.regression import two_way
from whymake.spec.check import Status
from whymake.spec.checks import ABSENT_ROWS, ADOPTION_DATES, NO_CONTROLS
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count
from whymake.stats.two_way import additive, multiplicative, ratio

ALPHA, SUSPECT = 0.001, 0.05
"""How rarely gaps at random may fail the gate, and may widen the interval."""
MANY_GAPS = 0.05
"""From this share of the unit-periods on, leaving out zeros changes what the outcome means."""
NEAR_ZERO = 0.35
"""The coefficient of variation within units from which 0 is among an amount's likely values."""
SHORT = 3
"""In so few periods, a gap cannot be told from an entry or an exit, so all of them count."""
TRIVIAL = 0.05
"""A correlation that a large panel makes significant, but that is no sign of zeros."""
MOST_LEFT_OUT = 1 / 3
"""Beyond this share of the treated rows left out, the rest do not stand for all."""


def absent_rows(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """An outcome that comes near 0 and never reaches it, with gaps where it is small."""
    panel, own, absent = (
        fitted.task.sample.observed,
        fitted.fit.estimate,
        fitted.task.sample.omitted.absent,
    )
    assert absent is not None
    shown = fitted.task.sample.written
    inner = _between_first_and_last(absent) if panel.length > SHORT else np.ones_like(absent)
    gaps = absent & inner
    p = _gaps_where_small(panel, gaps, inner) if gaps.any() and _nears_zero(panel, gaps) else 1.0
    lacking = f"There is no row for {count(int(absent.sum()), 'unit-period')}"
    if p > SUSPECT:
        message = f"{lacking}. The gaps do not look like zeros, so they count as unknown."
        return Findings.of(ABSENT_ROWS.result("pass", message, p, ALPHA))
    # The dose in an absent row is not known.
    shift = 0.0 if panel.dose else _shift(panel, replace(panel, y=np.where(absent, 0.0, panel.y)))
    by = "" if panel.dose else f" by about {shown(shift)}"
    fails = p < ALPHA and (matters(shift, own) or gaps.sum() > MANY_GAPS * panel.y.size)
    widens = not fails and matters(shift, own)
    message = (
        f"{lacking}. The outcome is never 0, and the gaps fall where it is small, as when a table "
        "lists only the periods in which something happened. Counting them as zeros would move the "
        f"estimate{by}{', and the interval allows for that' * widens}. Set "
        "`design.absent: zero` if they are zeros, or `design.absent: missing` if they are unknown."
    )
    found = Findings.of(ABSENT_ROWS.result("fail" if fails else "warn", message, p, ALPHA))
    reason = "widened in case absent rows are zeros"
    return found + reaching(own, reason, shifted(own, shift)) if widens else found


def _between_first_and_last(absent: np.ndarray) -> np.ndarray:
    """The periods strictly between a unit's first row and its last, which may have been gaps."""
    before, after = outside_span(absent)
    inner = np.zeros_like(absent)
    inner[:, 1:-1] = ~before[:, :-2] & ~after[:, 2:]
    return inner


def _nears_zero(panel: Panel, gaps: np.ndarray) -> bool:
    """The units with gaps often have the least that can be counted, or they vary widely."""
    rows, least = panel.seen.sum(axis=1), np.nanmin(panel.y)
    mass = gaps.sum(axis=1) * (rows > 1)
    mass = mass if mass.any() else rows > 1
    ones = np.average((panel.y == least).sum(axis=1) / rows, weights=mass)
    variation = np.nanvar(panel.y, axis=1) * ratio(rows, rows - 1.0) / np.nanmean(panel.y, 1) ** 2
    counts = ones > 0.05 and np.isclose(panel.y, 2 * least).any()
    return bool(counts or np.average(variation, weights=mass) > NEAR_ZERO**2)


def _gaps_where_small(panel: Panel, gaps: np.ndarray, inner: np.ndarray) -> float:
    """The p-value of more gaps going with a smaller outcome, over units or over periods. In
    either, treated and untreated rows are taken apart."""
    logs, found = np.nan_to_num(np.log(panel.y)), [1.0]
    for key in two_way(panel):
        group = (2 * key + panel.d).ravel()
        counted = (panel.seen, logs, gaps | inner & panel.seen, gaps)
        rows, total, cells, lacking = (np.bincount(group, each.ravel()) for each in counted)
        kept = (rows > 0) & (cells > 0)
        if kept.sum() <= 3:
            continue
        # Weighted by their rows, small groups are no noisier than large ones.
        level, share = (
            np.sqrt(n[kept]) * (sums[kept] / n[kept] - sums[kept].sum() / n[kept].sum())
            for sums, n in ((total, rows), (lacking, cells))
        )
        if level.std() > 1e-9 and share.std() > 1e-9:
            test = pearsonr(level, share, alternative="less")
            found.append(2 * test.pvalue if test.statistic < -TRIVIAL else 1.0)
    return float(min(found))


def adoption_dates(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """A zero with no row does not say whether the unit was treated. This takes every adoption to
    be as early as the rows allow, and then as late."""
    panel, own = fitted.task.sample.observed, fitted.fit.estimate
    dates = panel.omitted.dates
    assert dates is not None
    shown = fitted.task.sample.written
    shifts = [_shift(panel, replace(panel, start=start)) for start in dates]
    size = max(map(abs, shifts))
    message = (
        f"Absent rows hide whether or when {count(int(np.not_equal(*dates).sum()), 'unit')} "
        f"adopted. Other dates could move the estimate by about {shown(size)}, "
    )
    if not matters(size, own):
        return Findings.of(ADOPTION_DATES.result("pass", f"{message}which is little.", size))
    message += (
        "and the interval allows for that. To narrow it, give the table a row for each unit's "
        "period of adoption, the one before and the last, with an outcome of 0 where need be."
    )
    reason = "widened for unknown dates of adoption"
    wider = reaching(own, reason, *(shifted(own, shift) for shift in shifts))
    return Findings.of(ADOPTION_DATES.result("warn", message, size)) + wider


def no_controls(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Treated rows that no untreated ones predict, as in a period when every unit is treated."""
    panel = fitted.task.sample.observed
    treated = panel.w * panel.d
    share = float(np.average(~predictable(panel), weights=treated))
    message = (
        f"{share:.1%} of the treated rows have no untreated row in their period or their unit, so "
        "the answer says nothing of them. Add units that go untreated then, or leave those periods "
        "out with `data.where`" + ", or lower `design.carryover`" * bool(panel.carryover) + "."
    )
    status: Status = "fail" if share > MOST_LEFT_OUT else "warn"
    return Findings.of(NO_CONTROLS.result(status, message, share, MOST_LEFT_OUT))


def _shift(panel: Panel, other: Panel) -> float:
    """How the mean gap between treated rows and their imputed outcomes differs in a fuller panel.

    Covariates are not known in the added rows, and a weight there is the unit's mean weight.
    """
    usual = ratio(panel.w.sum(axis=1), panel.seen.sum(axis=1))[:, None]
    weights, effects = np.where(panel.seen, panel.w, usual), []
    for each in (panel, other):
        y, w = np.nan_to_num(each.y), weights * each.seen
        untreated = w * ~each.d
        target = w * each.d * np.outer(untreated.any(axis=1), untreated.any(axis=0))
        relative = panel.definition.relative
        fit = (multiplicative if relative else additive)(untreated, untreated * y)
        effects.append(ratio(np.vdot(target, y - fit), np.sum(target * (fit if relative else 1))))
    return float(effects[1] - effects[0])
