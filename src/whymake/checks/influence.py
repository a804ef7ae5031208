"""Influence: whether a few rows or clusters carry the answer.

Only those that stand apart from all the rest are suspects, so no answer is judged by dropping its
top row. They are left out together in a real refit, since rows of high leverage mask each other
and have small residuals.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.decision import Decision, amount
from whymake.data.discontinuity import Running
from whymake.data.outliers import APART, off_mode, standing_apart, totals
from whymake.data.panel import Panel
from whymake.data.sample import Sample
from whymake.estimators import regression
from whymake.estimators.base import Fit
from whymake.estimators.inference.linearisation import linearised, pilot_means
from whymake.estimators.inference.ratios import on_scale
from whymake.estimators.inference.widening import widened
from whymake.estimators.panel.proportional import proportional, with_means
from whymake.estimators.population.tilting import arm_shares
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import INFLUENCE
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.outcomes import RATIO
from whymake.spec.results import Estimate, verdict
from whymake.spec.settings.adjustment import Regression
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.discontinuity import LocalLinear
from whymake.spec.words import count, joined
from whymake.stats.intervals import critical

_FEW, _ORDINARY = 15, 5
"""At most so many are suspects, and at most one in so many of those that they stand apart from."""
_NAMED = 5
_CHANCE = 0.999
_EXACT = 1e-3


def contributions(fitted: FittedEstimator[Sample]) -> np.ndarray:
    """Each row's contribution to the estimate's error, in the estimate's own units.

    They add up to about 0, and their squares, once summed by cluster, to about its variance. An
    estimator that gives none is taken for a regression, with its own weights if it has any.
    """
    fit, sample = fitted.fit, fitted.task.sample
    if fit.contributions is not None:
        return fit.contributions.astype(float)
    noise = fit.noise or regression.estimate(replace(fitted.task, quick=True), Regression()).noise
    assert noise
    if fit.noise or fit.weights is None:
        return noise.loadings * noise.residuals
    shares = arm_shares(sample, fit.weights)
    control, treated = shares * (noise.residuals - (shares @ noise.residuals)[:, None])
    return treated - control


def of_rows(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    """Suspects lie far out in the outcome, dose, instrument or mediator, or in contribution."""
    sample = fitted.task.sample
    names = (sample.outcome, sample.treatment, *sample.instruments, *sample.mediators)
    numbers = (sample.frame[name] for name in names if sample.frame[name].dtype != "category")
    columns = [column.to_numpy(float) for column in numbers]
    if sample.kind == RATIO:  # A row of totals has an ordinary ratio, and shows only in its parts.
        columns[:1] = map(sample.part, RATIO.parts)
    # A rare event or a small arm contributes much in every row, and that is ordinary.
    telling = [off_mode(column) for column in columns]
    if not sample.dose:
        telling += [telling[0] & (sample.t == arm) for arm in (0, 1)]
        telling += [~telling[0] & (sample.t == arm) for arm in (0, 1) if sample.binary]
    groups = None if sample.cluster is None else sample.groups
    rows, whole = _far_rows(columns, groups, None if sample.dose else sample.t)
    with suppress(NotApplicable):  # There are too many columns for a regression.
        parts = contributions(fitted) / sample.copies
        if groups is not None and not len(rows):
            most = _most(len(np.unique(groups[each])) for each in telling)
            large = standing_apart(abs(np.bincount(groups, parts)), most)
            rows, whole = np.flatnonzero(np.isin(groups, large)), True
        elif groups is None:
            rows = np.union1d(rows, standing_apart(abs(parts), _most(map(np.sum, telling))))
    rows = rows[sample.copies[rows] == 1]  # A row that stands for many is no stray.
    return _without_rows(fitted, rows, sample.frame.index, whole=whole)


def at_cutoff(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    """A row far from the cutoff can count too, by way of the bandwidth."""
    sample, tuned = fitted.task.sample, fitted.fit.tuned
    assert isinstance(tuned, LocalLinear) and tuned.bandwidth and sample.covariates is not None
    rows, whole = _far_rows([sample.y, sample.distance], sample.cluster)
    near = np.flatnonzero(abs(sample.distance) < tuned.bandwidth)
    if not whole:
        rows = np.union1d(rows, near[_far_rows([sample.y[near]], None)[0]])
    return _without_rows(fitted, rows, sample.covariates.index, whole=whole)


def in_panel(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Suspects are a unit that totals the others, and units with a wild cell. Size is no fault."""
    panel = fitted.task.sample.observed
    sums = replace(panel, y=panel.y * panel.w) if panel.kind == RATIO else panel
    names = {unit: f"the unit `{panel.units[unit]}` (a total)" for unit in _total_units(sums)}
    doses = _wild_cells(replace(panel, y=panel.x).only(panel.seen)) if panel.dose else []
    for unit, period in _wild_cells(panel) + doses:
        names.setdefault(unit, f"the unit `{panel.units[unit]}` (for `{panel.periods[period]}`)")
    if not names:
        return _none_apart("unit")
    rest = panel.take(~np.isin(np.arange(len(panel.y)), list(names)))
    refit = _refit(fitted, rest)
    if not _carries(fitted, refit):
        return _no_matter(len(names), "unit")
    return _carried(fitted, refit, joined(names.values(), _NAMED), len(names))


def influence(decision: Decision, checks: Checks) -> Findings:
    """Judge the refit, if there is one. A move of under a standard error overturns nothing."""
    found = decision.findings.where(estimator=decision.primary)
    if "influence" not in found:
        return Findings()
    rest, estimates = found["influence"].iloc[0], found["estimates"]
    own = estimates[estimates["adjustment"] != "everything"].iloc[0]
    before, after = (
        verdict(each["ci_low"], each["ci_high"], decision.threshold, sound=True)
        for each in (own, rest)
    )
    move = rest["estimate"] - own["estimate"]
    reach = abs(own["ci_high" if move > 0 else "ci_low"] - own["estimate"])
    share = abs(move) / reach if reach else np.inf
    overturned = before not in ("inconclusive", after)
    limit = (1 if overturned else critical(level=USUAL)) / critical()
    them = "it" if rest["units"] == 1 else "them"
    shown = [amount(decision, rest[key], unit=False) for key in ("ci_low", "ci_high")]
    message = (
        f"Much of the answer rests on {rest['left_out']}, far from all the rest. Without {them} "
        f"the estimate is {amount(decision, rest['estimate'])} ({' to '.join(shown)}), and not "
        f"{amount(decision, own['estimate'])}."
    )
    if share > limit and (share > 1 or overturned):
        message += " That is outside the interval." if share > 1 else " That changes the verdict."
    fails = share > limit and not checks.outliers_are_real
    if not checks.outliers_are_real:
        message += (
            f" Look {them} up. Remove a total or correct a slip in the file, or leave out what "
            "does not belong with `data.where`."
        )
    if fails:
        message += " If nothing is wrong, set `checks.outliers_are_real: true`."
    result = INFLUENCE.result("fail" if fails else "warn", message, share, limit)
    return Findings.of(result).tag(estimator=decision.primary)


def _most(counts: Iterable[int]) -> int:
    return int(min(min(counts) // _ORDINARY, _FEW))


def _far_rows(
    columns: Sequence[np.ndarray], groups: np.ndarray | None, arms: np.ndarray | None = None
) -> tuple[np.ndarray, bool]:
    """Totals and far-out values. Failing those, the rows of far-out clusters, and then True."""
    rows, clusters = [totals(columns[0])], [np.zeros(0, int)]
    for column in columns:
        telling = off_mode(column)
        distance = abs(column - np.median(column))
        far = standing_apart(distance, _most([telling.sum()]))
        rows.append(_unusual_in_arm(far, np.arange(len(column)), arms))
        if groups is not None:
            farthest = np.zeros(groups.max() + 1)
            np.maximum.at(farthest, groups, distance)
            far = standing_apart(farthest, _most([len(np.unique(groups[telling]))]))
            clusters.append(_unusual_in_arm(far, groups, arms))
    if len(found := np.unique(np.concatenate(rows))) or groups is None:
        return found, False
    found = np.flatnonzero(np.isin(groups, np.concatenate(clusters)))
    return found, bool(len(found))


def _unusual_in_arm(far: np.ndarray, units: np.ndarray, arms: np.ndarray | None) -> np.ndarray:
    """Less those that make up much of their arm, which is what a large effect looks like."""
    if arms is None or len(far) < 2:
        return far
    for members in [np.unique(units[arms == arm]) for arm in (0, 1)]:
        inside = np.isin(far, members)
        if inside.sum() > max(len(members) / _ORDINARY, 1):
            far = far[~inside]
    return far


def _total_units(panel: Panel) -> np.ndarray:
    """Those that keep in exact step with the sum of the others, and are about as large."""
    sums, sizes = np.nansum(panel.y, axis=0), abs(np.nanmean(panel.y, axis=1))
    large = np.flatnonzero(sizes > abs(sums.mean()) / 4)
    with np.errstate(all="ignore"):
        shares = pd.DataFrame(panel.y[large] / sums)
    steady = shares.std(axis=1) < _EXACT * sums.std() / abs(sums).mean()
    return large[steady & shares.mean(axis=1).between(0.3, 0.501) & (len(sizes) > _ORDINARY)]


def _wild_cells(panel: Panel) -> list[tuple[int, int]]:
    """The unit and period of each cell that stands apart both in its own unit and among all.

    Among few treated units, such a cell could be the effect itself.
    """
    if panel.length < 3:
        return []
    left = panel.y - np.nanmedian(panel.y, axis=1, keepdims=True)
    left = np.nan_to_num(abs(left - np.nanmedian(left, axis=0)))
    second, first = np.partition(left, -2, axis=1)[:, -2:].T
    units = standing_apart(first, _most([int(np.count_nonzero(first))]))
    units = units[first[units] > APART * second[units]]
    if 2 * _ORDINARY * panel.ever[units].sum() > panel.ever.sum():
        units = units[~panel.ever[units]]
    return [(unit, int(left[unit].argmax())) for unit in sorted(units.tolist())]


def _without_rows(
    fitted: FittedEstimator[Any], rows: np.ndarray, positions: pd.Index, *, whole: bool
) -> Findings:
    """`positions` are the sample's in the user's table. `whole` says the rows make up clusters."""
    sample, table = fitted.task.sample, fitted.table
    if not len(rows):
        return _none_apart("row" if sample.cluster is None else "row or cluster")
    kept = np.ones(len(positions), bool)
    kept[rows] = False
    if whole:
        rows = rows[np.unique(sample.cluster[rows], return_index=True)[1]]
    refit = _refit(fitted, sample.take(kept))
    if not _carries(fitted, refit):
        return _no_matter(len(rows), "cluster" if whole else "row")
    assert table
    at = sorted(positions[rows])
    shown, more = at[:_NAMED], list(map(str, at[_NAMED:]))
    if whole and (name := table.data.cluster):
        labels = [table.reader.text(row, table.position(name)) for row in shown]
        named = f"the `{name}` {listing(labels + more, _NAMED)}"
    else:
        named = joined(table.reader.places(shown) + more, _NAMED)
        named = f"the stretch of time around {named}" if whole else named
    return _carried(fitted, refit, named, len(rows))


def _refit(fitted: FittedEstimator[Any], rest: Any) -> Fit:
    """Tuning starts afresh, as does a ratio's linearisation, since the suspects had a say."""
    same, task = fitted.refittable(), replace(fitted.task, sample=rest, shared=None)
    if isinstance(rest, Panel):
        task = replace(task, sample=proportional(rest) if rest.definition.relative else rest)
        return with_means(same.fit_to(task), task.sample)
    if rest.kind == RATIO:
        task = replace(task, sample=linearised(rest, pilot_means(task)))
    fit = same.fit_to(task)
    if ESTIMATORS[fitted.estimator].strategy == "backdoor":
        fit = widened(fit, task.sample)
    if same is fitted:
        return fit
    # What a prior does to the estimate is not the suspects' doing.
    shift = fitted.fit.estimate.estimate - same.fit_to(fitted.task).estimate.estimate
    ends = {key: getattr(fit.estimate, key) + shift for key in ("estimate", "ci_low", "ci_high")}
    return replace(fit, estimate=replace(fit.estimate, **ends))


def _carries(fitted: FittedEstimator[Any], without: Fit) -> bool:
    """The estimate moves by a standard error, or its variance halves or doubles."""
    own, refit = (on_scale(fit, fitted.task.sample) for fit in (fitted.fit, without))
    if np.isnan(refit.estimate) and not np.isnan(own.estimate):
        raise NotApplicable("Without the rows farthest out, the untreated mean is not above zero.")
    if np.isnan(own.se) and not np.isnan(refit.se):  # They are why there is no interval.
        return True
    low, high = sorted([own.se, refit.se])
    move = abs(refit.estimate - own.estimate)
    return move > low + 1e-9 * abs(own.estimate) or high**2 > 2 * low**2 + 1e-18 * own.estimate**2


def _carried(fitted: FittedEstimator[Any], without: Fit, named: str, units: int) -> Findings:
    shown, refit = on_scale(without, fitted.task.sample), without.estimate
    row = {key: getattr(shown, key) for key in ("estimate", "se", "ci_low", "ci_high")}
    findings = Findings.of(influence=pd.DataFrame([{"left_out": named, "units": units} | row]))
    if _is_in_doubt(fitted, refit):
        ends = {"ci_low": refit.ci_low, "ci_high": refit.ci_high}
        reason = {"reason": "widened to hold without the influential rows"}
        findings += Findings.of(corrections=pd.DataFrame([ends | reason]))
    return findings


def _is_in_doubt(fitted: FittedEstimator[Any], refit: Estimate) -> bool:
    """Whether the interval should reach the refit's, and so hold whichever is right.

    Suspects that lend the answer its precision may be sound, and a move within the refit's own
    noise cannot tell. And an interval allows for a wild outcome, but not for a wild dose.
    """
    own, sample = fitted.fit.estimate, fitted.task.sample
    move = abs(refit.estimate - own.estimate)
    if refit.se > own.se:
        return move < critical(refit.dof, _CHANCE) * refit.se
    dose = isinstance(sample, Sample | Panel) and sample.dose
    return dose and move > own.se and own.ci_low < refit.estimate < own.ci_high


def _none_apart(noun: str) -> Findings:
    return Findings.of(INFLUENCE.result("pass", f"No {noun} stands apart from all the rest."))


def _no_matter(suspects: int, noun: str) -> Findings:
    message = f"The answer is much the same without the {count(suspects, noun)} farthest out."
    return Findings.of(INFLUENCE.result("pass", message))
