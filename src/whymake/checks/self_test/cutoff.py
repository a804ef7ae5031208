"""The self-test of a cutoff: the same estimator at placebo cutoffs, where the true jump is zero.

The spread of their t statistics judges the interval, and the largest makes `placebo_cutoffs`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc, ndtri, stdtr

from whymake.checks.base import FittedEstimator
from whymake.checks.discontinuity.stability import bandwidths_of
from whymake.checks.self_test import judgement
from whymake.data.discontinuity import Running
from whymake.estimators.discontinuity.jump import Jump, effect
from whymake.estimators.discontinuity.sides import Side, split
from whymake.spec.check import CheckResult
from whymake.spec.checks import PLACEBO_CUTOFFS, SELF_TEST
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.outcomes import BINARY, OutcomeKind, written
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, value_of
from whymake.stats.intervals import critical

_PER_SIDE, _LEAST_ROWS, _LEAST_EVENTS = 16, 10, 5
_STEP, _MARGIN, _REACH = 0.2, 0.4, 8
"""In bandwidths: the least gap between placebos, and to a side's ends, and how far out they go."""
_ROWS, _LEAST_PER_SIDE = 200_000, 4
"""A side's placebos fit about so many rows in all, unless that would leave too few of them."""
_FEWEST = 3
"""Independent placebos, for their spread to say anything."""
_BEYOND_CHANCE, _MATERIAL, _OUTLYING = 0.01, 1.25, 3.5


def self_test(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    sample = fitted.task.sample
    real = effect(sample, bandwidths_of(fitted))
    # What the treatment's effect leaves has no jump even where uptake has one. Heaps have a check.
    y = sample.y if sample.t is None else sample.y - real.value * sample.t
    rest = replace(sample.about(y, sample.off_heaps), series=False)
    rows, loadings = [], []
    for sign, side in zip((-1, 1), split(rest), strict=True):
        for cut, found, members in _placebos(rest, side, real):
            dof = real.dof if real.inflation > 1 else found.dof
            wider = replace(found, robust_se=found.robust_se * real.inflation, dof=dof)
            z = -ndtri(max(stdtr(min(wider.dof, 1e9), -wider.z), 1e-300))
            rows.append(
                (sample.score(np.array(sign * cut)), wider.estimate, *wider.interval, z, sign)
            )
            unit = found.loadings / np.linalg.norm(found.loadings)
            loadings.append(sparse.csr_array((unit, members, [0, len(unit)]), (1, len(rest.y))))
    if not rows:
        reason = "Each side has too few distinct scores, or rows, to try another cutoff."
        both = PLACEBO_CUTOFFS, SELF_TEST
        return Findings.of(*(check.result("not_evaluated", reason) for check in both))
    table = pd.DataFrame(rows, columns=["cutoff", "estimate", "ci_low", "ci_high", "z", "side"])
    table = table.sort_values("cutoff", ignore_index=True)
    stacked = sparse.vstack(loadings)
    independent = len(table) ** 2 / np.sum((stacked @ stacked.T).data ** 2)
    try:
        judgement.require_wanted(checks)
        judged = _by_spread(fitted.fit.estimate, table, independent)
    except NotApplicable as reason:
        judged = Findings.of(SELF_TEST.result("not_evaluated", str(reason)))
    return judged + Findings.of(
        _largest(table, sample.kind), placebo_cutoffs=table.drop(columns=["z", "side"])
    )


def _placebos(sample: Running, side: Side, real: Jump) -> Iterator[tuple[float, Jump, np.ndarray]]:
    """Each one's distance from the cutoff, its jump, and its rows, which are all of this side."""
    widths = real.bandwidths
    reach = max(widths.main, widths.bias)
    for cut in _positions(side, widths.main):
        start, end = np.searchsorted(side.distance, [cut - reach, cut + reach])
        members, distance = side.rows[start:end], side.distance[start:end] - cut
        moved = replace(sample.take(members), distance=distance, eligible=distance >= 0)
        if _is_enough(moved, widths.main, binary=sample.kind == BINARY):
            with suppress(NotApplicable):
                if (found := effect(moved, widths)).robust_se > 1e-9 * moved.y.std():
                    yield cut, found, members


def _positions(side: Side, bandwidth: float) -> np.ndarray:
    if not len(side.rows):
        return side.distance
    margin = _MARGIN * bandwidth
    end = min(side.distance[-1] - margin, _REACH * bandwidth)
    affordable = _ROWS // max(len(side.within(2 * bandwidth).rows), 1)
    most = np.clip(affordable, _LEAST_PER_SIDE, _PER_SIDE)
    many = int(np.clip((end - margin) // (_STEP * bandwidth) + 1, 0, most))
    return np.unique(side.distinct[np.searchsorted(side.distinct, np.linspace(margin, end, many))])


def _is_enough(sample: Running, bandwidth: float, *, binary: bool) -> bool:
    """Rows on each side or, for a yes/no outcome, both of its values within half the bandwidth."""
    if binary:
        cells = (2 * sample.eligible + sample.y)[np.abs(sample.distance) < bandwidth / 2]
        return np.bincount(cells.astype(int), minlength=4).min() >= _LEAST_EVENTS
    sides = sample.eligible[np.abs(sample.distance) < bandwidth]
    return np.bincount(sides, minlength=2).min() >= _LEAST_ROWS


def _by_spread(result: Estimate, table: pd.DataFrame, independent: float) -> Findings:
    """Placebos share rows, so their mean square has only `independent` degrees of freedom.

    A real jump or a sharp curve elsewhere says little of this interval. So outlying placebos are
    capped, and a side that has enough of them and is calm clears it.
    """
    z = table["z"].clip(upper=_OUTLYING * max(table["z"].median(), 0.7))
    tried = count(len(z), "placebo cutoff")
    if independent < _FEWEST:
        raise NotApplicable(
            f"The score has room for only {tried}. They share rows, and count as "
            f"{independent:.0f} independent tests, which is too few to judge by."
        )
    spread, sides = np.sqrt(np.mean(z**2)), (z**2).groupby(table["side"])
    calm = (sides.mean() < _MATERIAL**2) & (sides.size() / len(z) * independent >= _FEWEST)
    found = (
        f"At {tried}, where there should be no jump, the jumps were {spread:.1f} times the size "
        "that their standard errors predict"
    )
    if calm.any() or chdtrc(independent, independent * spread**2) > _BEYOND_CHANCE:
        return judgement.by_factor(result, 1, f"{found}, which calls for no correction", "")
    remedy = (
        "The outcome swings along the score by more than the rows' own noise. If the score is "
        "time, or rows with close scores are alike for another reason, name it in `data.time`. "
        "If the outcome curves, set a narrower `bandwidth`."
    )
    factor = spread * critical(independent, USUAL) / critical(level=USUAL)
    return judgement.by_factor(result, factor, found, remedy)


def _largest(table: pd.DataFrame, kind: OutcomeKind) -> CheckResult:
    worst, limit = table.loc[table["z"].idxmax()], critical(level=1 - (1 - USUAL) / len(table))
    if worst["z"] <= limit:
        message = (
            f"At {count(len(table), 'made-up cutoff')}, the largest jump is {abs(worst['z']):.1f} "
            "standard errors, which is within chance."
        )
        return PLACEBO_CUTOFFS.result("pass", message, worst["z"], limit)
    message = (
        f"The outcome also jumps, by {written(worst['estimate'], kind=kind)}, at "
        f"{value_of(worst['cutoff'])}, where no rule applies. So a jump need not mean an effect. "
        "Look for other rules on the same score."
    )
    return PLACEBO_CUTOFFS.result("warn", message, worst["z"], limit)
