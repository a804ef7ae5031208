"""Whether the estimate rests on enough, and stands when the bandwidth moves."""

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.data.discontinuity import Running
from whymake.estimators.discontinuity.bandwidth import Bandwidths
from whymake.estimators.discontinuity.jump import effect
from whymake.estimators.discontinuity.sides import split
from whymake.estimators.iv.instruments import strength_check
from whymake.spec.check import Status
from whymake.spec.checks import BANDWIDTH_SENSITIVITY, FEW_EVENTS, MASS_POINTS
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.outcomes import written
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.discontinuity import LocalLinear
from whymake.spec.words import count, number
from whymake.stats.intervals import critical

_FACTORS = (0.5, 0.75, 1.0, 1.5, 2.0)
_TOO_FEW, _FEW = 5, 15


def mass_points(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    """A coarse score widens the interval, so it is no reason for a veto."""
    sample, bandwidths = fitted.task.sample, bandwidths_of(fitted)
    fewest = min(len(side.within(bandwidths.main).distinct) for side in split(sample))
    facts = f"Within the bandwidth, the sparser side has {count(fewest, 'distinct score')}"
    if fewest >= _FEW:
        check = MASS_POINTS.result("pass", f"{facts}, which is enough.", fewest, _FEW)
    else:
        message = f"{facts}, so the answer rests on the outcome running smoothly between them."
        if allowance := effect(sample, bandwidths).allowance:
            message += (
                f" Each end of the interval is moved out by {written(allowance, kind=sample.kind)} "
                "for bends that the fit cannot follow. A score that is measured more finely would "
                "narrow it."
            )
        check = MASS_POINTS.result("warn", message, fewest, _FEW)
    return Findings.of(check)


def few_events(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    """A yes/no outcome's variance near the cutoff is learnt from its rarer value."""
    sample, reach = fitted.task.sample, bandwidths_of(fitted).main / 2
    halves = (side.within(max(reach, side.holding(1))) for side in split(sample))
    near = (sample.y[side.rows].astype(int) for side in halves)
    fewest = min(int(np.bincount(y, minlength=2).min()) for y in near)
    facts = (
        f"Within half the bandwidth, the outcome's rarer value occurs {fewest:,} times on a side"
    )
    status: Status = "fail" if fewest < _TOO_FEW else "warn" if fewest < _FEW else "pass"
    remedy = "so the interval may be far too narrow. Set a wider `bandwidth`, or get more rows."
    message = f"{facts}, {'which is enough.' if status == 'pass' else remedy}"
    return Findings.of(FEW_EVENTS.result(status, message, fewest, _TOO_FEW))


def uptake(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    """In a fuzzy design, the cutoff is an instrument, and may be a weak one."""
    sample = fitted.task.sample
    assert sample.t is not None
    found = effect(sample.about(sample.t, np.ones(len(sample.t), bool)), bandwidths_of(fitted))
    return Findings.of(strength_check(found.z**2, "the cutoff"))


def bandwidth_sensitivity(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    if max(len(side.distinct) for side in split(fitted.task.sample)) <= 3:
        raise NotApplicable("Every bandwidth fits the same curve through three scores on a side.")
    rows = []
    for factor in _FACTORS:
        try:
            found = effect(fitted.task.sample, bandwidths_of(fitted).times(factor))
        except NotApplicable:
            continue
        width = found.bandwidths.main
        rows.append((factor, width, found.estimate, *found.interval, found.robust_se))
    names = ["factor", "bandwidth", "estimate", "ci_low", "ci_high", "se"]
    table = pd.DataFrame(rows, columns=names)
    own = table.loc[table["factor"] == 1].iloc[0]
    se = table["se"].clip(lower=max(own["se"], 1e-9))
    gaps = (table["estimate"] - own["estimate"]).abs() / se
    worst, limit, kind = float(gaps.max()), critical(level=USUAL), fitted.task.sample.kind
    facts = (
        f"With bandwidths from {number(table['bandwidth'].min())} to "
        f"{number(table['bandwidth'].max())}, the estimate runs from "
        f"{number(kind.factor * table['estimate'].min())} to "
        f"{written(table['estimate'].max(), kind=kind)}"
    )
    if worst <= limit:
        message = f"{facts}, at most {worst:.1f} standard errors from the answer."
        check = BANDWIDTH_SENSITIVITY.result("pass", message, worst, limit)
    else:
        message = (
            f"{facts}, which is {number(worst, 2)} standard errors from the answer. The outcome "
            "curves near the cutoff: look at the binned plot, and prefer the narrower bandwidths."
        )
        check = BANDWIDTH_SENSITIVITY.result("warn", message, worst, limit)
    return Findings.of(check, bandwidths=table)


def bandwidths_of(fitted: FittedEstimator[Running]) -> Bandwidths:
    """Those that the answer used."""
    tuned = fitted.fit.tuned
    assert isinstance(tuned, LocalLinear) and tuned.bandwidth and tuned.bias_bandwidth
    return Bandwidths(tuned.bandwidth, tuned.bias_bandwidth)
