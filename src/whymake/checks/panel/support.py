"""Whether there are controls whose covariates are like those of the treated."""

from dataclasses import replace
from math import isfinite

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.fits import ALPHA, contrast
from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.estimators.panel.covariates import logged
from whymake.estimators.panel.event_study import event_study
from whymake.estimators.panel.group_time import bases, controls_of
from whymake.spec.check import Status
from whymake.spec.checks import COMMON_SUPPORT
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

MOST, SOME = 0.5, 0.2
"""The shares of treated rows beyond every control that can fail the gate, and that warn."""


def common_support(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Beyond the controls' range, an adjustment rests on the model's shape alone."""
    task, panel = fitted.task, fitted.task.sample
    shares = {name: _outside(panel, name, matrix) for name, matrix in logged(panel).items()}
    name = max(shares, key=shares.__getitem__)
    share, many = shares[name], panel.count(panel.ever) > placebo.FEW
    status: Status = "warn" if share > SOME else "pass"
    message = (
        f"In {share:.0%} of the treated rows, `{name}` or its change since adoption lies beyond "
        "that of every control"
    )
    if many and share and not isfinite(fitted.fit.estimate.ci_low):
        status = "fail"
    elif many and share > MOST:
        plain = replace(task, sample=replace(panel, numbers={}, categories={}), shared=None)
        unadjusted = event_study(replace(plain, quick=True)).effect
        gap, chance = contrast(panel, unadjusted, event_study(task).effect, ALPHA)
        status = "fail" if gap > chance else "warn"
    limit = SOME if status != "fail" else MOST if share > MOST else np.nan
    message += {
        "pass": ". No covariate has less overlap.",
        "warn": ", so the adjustment for it is extrapolated there.",
        "fail": ". With so little overlap, the answer rests on extrapolation. If the treatment "
        f"moves `{name}`, remove it from `covariates`. If not, add controls like the treated, "
        "or divide the outcome by it. If its effect is known to be linear, set "
        "`primary: imputation_did`.",
    }[status]
    return Findings.of(COMMON_SUPPORT.result(status, message, share, limit))


def _outside(panel: Panel, name: str, matrix: np.ndarray) -> float:
    """The share of treated rows whose value, or change since the base period, no control spans."""
    values = np.where(panel.seen, matrix, np.nan)
    beyond = np.zeros(values.shape, bool)
    for start in panel.starts:
        (members, own), controls = bases(panel, start), controls_of(panel, start)
        mine, theirs = values[members], np.where(panel.d[controls], np.nan, values[controls])
        if name in panel.categories:
            beyond[members] = ~np.isin(mine, theirs)
            continue
        beyond[members] = _beyond(mine, theirs)
        for base in np.unique(own):
            changes = (x - x[:, base, None] for x in (mine[own == base], theirs))
            beyond[members[own == base]] |= _beyond(*changes)
    return float(np.average(beyond, weights=panel.w * panel.d))


def _beyond(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    low, high = (end.reduce(controls, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
    slack = 1e-9 * np.fmax(abs(low), abs(high))
    return (values < low - slack) | (values > high + slack)
