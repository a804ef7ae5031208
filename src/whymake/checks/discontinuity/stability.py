"""Whether the estimate rests on enough, and stands when the bandwidth or the cutoff moves."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.base import Trial
from whymake.data.discontinuity import Running
from whymake.estimators.discontinuity.bandwidth import Bandwidths
from whymake.estimators.discontinuity.jump import effect
from whymake.estimators.discontinuity.sides import split
from whymake.estimators.inference import critical
from whymake.estimators.inference.strength import strength_check
from whymake.spec.errors import NotApplicable
from whymake.spec.results import LEVEL, Check, Findings, Status
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.discontinuity import LocalLinear
from whymake.spec.words import number

_FACTORS = (0.5, 0.75, 1.0, 1.5, 2.0)
_TOO_FEW, _FEW = 5, 15


def mass_points(trial: Trial[Running], checks: Checks) -> Findings:
    main = _bandwidths(trial).main
    fewest = min(len(side.within(main).distinct) for side in split(trial.task.sample))
    facts = f"Within the bandwidth, the sparser side has {fewest:,} distinct scores"
    otherwise = (
        "the estimate extrapolates to the cutoff and its interval may be too narrow. Use a score "
        "that is measured more finely."
    )
    return _enough("mass_points", fewest, facts, otherwise)


def few_events(trial: Trial[Running], checks: Checks) -> Findings:
    """A yes/no outcome's variance near the cutoff is learnt from its rarer value."""
    sample, reach = trial.task.sample, _bandwidths(trial).main / 2
    if not np.isin(sample.y, (0, 1)).all():
        return Findings()
    near = (sample.y[side.within(reach).rows].astype(int) for side in split(sample))
    fewest = min(int(np.bincount(y, minlength=2).min()) for y in near)
    facts = (
        f"Within half the bandwidth, the outcome's rarer value occurs {fewest:,} times on a side"
    )
    otherwise = "the interval may be far too narrow. Set a wider `bandwidth`, or get more rows."
    return _enough("few_events", fewest, facts, otherwise)


def uptake(trial: Trial[Running], checks: Checks) -> Findings:
    """In a fuzzy design, the cutoff is an instrument, and may be a weak one."""
    sample = trial.task.sample
    if sample.t is None:
        return Findings()
    found = effect(sample.about(sample.t, np.ones(len(sample.t), bool)), _bandwidths(trial))
    return Findings.of(strength_check(found.z**2, "the cutoff"))


def bandwidth_sensitivity(trial: Trial[Running], checks: Checks) -> Findings:
    rows = []
    for factor in _FACTORS:
        try:
            found = effect(trial.task.sample, _bandwidths(trial).times(factor))
        except NotApplicable:
            continue
        rows.append((factor, found.bandwidths.main, found.value, *found.interval, found.robust_se))
    names = ["factor", "bandwidth", "estimate", "ci_low", "ci_high", "se"]
    table = pd.DataFrame(rows, columns=names)
    own = table.loc[table["factor"] == 1].iloc[0]
    se = table["se"].clip(lower=max(own["se"], 1e-9))
    gaps = (table["estimate"] - own["estimate"]).abs() / se
    worst, limit = float(gaps.max()), critical()
    facts = (
        f"From half to twice the bandwidth, the estimate runs from "
        f"{number(table['estimate'].min())} to {number(table['estimate'].max())}"
    )
    if worst <= limit:
        message = f"{facts}, at most {worst:.1f} standard errors from the answer."
        check = Check("bandwidth_sensitivity", "pass", message, worst, limit)
    else:
        message = (
            f"{facts}, which is {number(worst, 2)} standard errors from the answer. The outcome "
            "curves near the cutoff: look at the binned plot, and prefer the narrower bandwidths."
        )
        check = Check("bandwidth_sensitivity", "warn", message, worst, limit)
    return Findings.of(check, bandwidths=table)


def placebo_cutoffs(trial: Trial[Running], checks: Checks) -> Findings:
    """Look for jumps where there should be none: at the thirds of each side, on its rows alone."""
    sample, rows = trial.task.sample, []
    for members in (~sample.eligible, sample.eligible):
        side = sample.about(sample.y, members)
        for cut in np.unique(np.quantile(side.distance, [1 / 3, 2 / 3])):
            moved = replace(side, distance=side.distance - cut, eligible=side.distance >= cut)
            if min(moved.eligible.sum(), (~moved.eligible).sum()) < 10:
                continue
            try:
                found = effect(moved)
            except NotApplicable:
                continue
            rows.append((sample.score(cut), found.value, *found.interval, abs(found.z)))
    if not rows:
        raise NotApplicable("Each side has too few distinct scores to try another cutoff.")
    table = pd.DataFrame(rows, columns=["cutoff", "estimate", "ci_low", "ci_high", "z"])
    worst, limit = table.loc[table["z"].idxmax()], critical(level=1 - (1 - LEVEL) / len(table))
    if worst["z"] <= limit:
        status: Status = "pass"
        message = (
            f"At {len(table)} made-up cutoffs, the largest jump is {worst['z']:.1f} standard "
            "errors, which is within chance."
        )
    else:
        status = "warn"
        message = (
            f"The outcome also jumps, by {number(worst['estimate'])}, at "
            f"{number(worst['cutoff'])}, where no rule applies. So a jump need not mean an "
            "effect. Look for other rules on the same score."
        )
    check = Check("placebo_cutoffs", status, message, worst["z"], limit)
    return Findings.of(check, placebo_cutoffs=table.drop(columns="z"))


def _enough(name: str, count: int, facts: str, otherwise: str) -> Findings:
    status: Status = "fail" if count < _TOO_FEW else "warn" if count < _FEW else "pass"
    message = f"{facts}, which is enough." if status == "pass" else f"{facts}, so {otherwise}"
    return Findings.of(Check(name, status, message, count, _TOO_FEW))


def _bandwidths(trial: Trial[Running]) -> Bandwidths:
    tuned = trial.fit.tuned
    assert isinstance(tuned, LocalLinear) and tuned.bandwidth and tuned.bias_bandwidth
    return Bandwidths(tuned.bandwidth, tuned.bias_bandwidth)
