"""Overlap for a continuous treatment: could rows of every kind have got the doses compared?"""

import numpy as np
import pandas as pd

from whymake.data.rows.arms import within_reach
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.dose.density import GeneralisedPropensity
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import OVERLAP
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import value_of

_REMOTE = 0.02
"""A dose is out of a row's reach below this share of the average row's chance of it."""
_SHOWN = np.linspace(0.025, 0.975, 20)
_LEAST_FREEDOM, _SCANT_FREEDOM = 0.02, 0.1


def dose_overlap(task: Task[Sample], checks: Checks) -> Findings:
    sample, limit = task.sample, checks.hole_share
    low, high = sample.t.min(), sample.t.max()
    if outside := [dose for dose in sample.doses or () if not within_reach(dose, low, high)]:
        message = (
            f"The dose {value_of(outside[0])} lies outside those in the data, which run from "
            f"{value_of(low)} to {value_of(high)}. Compare doses within that range."
        )
        return Findings.of(OVERLAP.result("fail", message, 1.0, limit))
    if not task.shared:
        raise NotApplicable(f"{len(sample):,} rows, or so few clusters, cannot model the dose.")
    density, centre = task.shared.density, task.shared.centre
    doses = np.unique(np.quantile(sample.t, _SHOWN, method="nearest"))
    reach = pd.DataFrame(
        {"dose": doses, "unreached": [_unreached(sample, density, d) for d in doses]}
    )
    check = _between(sample, density, limit) if sample.doses else _per_unit(sample, centre)
    return Findings.of(check, dose_reach=reach)


def _unreached(sample: Sample, density: GeneralisedPropensity, dose: float) -> float:
    """The share of rows that had almost no chance of a dose near this one."""
    usual = np.average(density.band(sample.t) == density.band(dose), weights=sample.w)
    return float(np.average(density.chance(dose) < _REMOTE * usual, weights=sample.w))


def _between(sample: Sample, density: GeneralisedPropensity, limit: float) -> CheckResult:
    share, dose = max((_unreached(sample, density, d), d) for d in sample.doses or ())
    near = np.sum(np.abs(sample.t - dose) <= abs(sample.step) / 4 + sample.t.std() / 4)
    if near < 10:
        message = (
            f"Only {near} rows got a dose anywhere near {value_of(dose)}, so its outcome is the "
            "model's guess. Compare doses that were given more often."
        )
        return OVERLAP.result("fail", message, 1.0, limit)
    found = f"{share:.1%} of rows had almost no chance of a dose near {value_of(dose)}"
    if share < limit / 2:
        return OVERLAP.result("pass", f"Both doses were within reach: only {found}.", share, limit)
    message = (
        f"{found} (under {_REMOTE:.0%} of the average row's), so their outcome at it is the "
        "model's guess. Compare doses nearer the middle, or narrow the rows with `data.where`."
    )
    return OVERLAP.result("fail" if share >= limit else "warn", message, share, limit)


def _per_unit(sample: Sample, centre: np.ndarray) -> CheckResult:
    """A slope needs doses that vary among rows that are alike."""
    mean = np.average(sample.t, weights=sample.w)
    free = float(sample.w @ (sample.t - centre) ** 2 / (sample.w @ (sample.t - mean) ** 2))
    free = min(free, 1.0)
    status: Status = (
        "fail" if free < _LEAST_FREEDOM else "warn" if free < _SCANT_FREEDOM else "pass"
    )
    limit = _LEAST_FREEDOM if status == "fail" else _SCANT_FREEDOM
    message = (
        f"The covariates explain {1 - free:.1%} of the dose's variance. The slope is measured from "
        "the rest."
    )
    if status != "pass":
        message += (
            " Rows that are alike got nearly the same dose, so a small error in the model moves "
            "the answer a long way. Find data in which the dose varies more freely."
        )
    return OVERLAP.result(status, message, 1 - free, 1 - limit)
