"""Can this past bear a forecast: is it long enough, and what is odd or absent in it?"""

import numpy as np

from whymake.data.interrupted import WILD, Series
from whymake.estimators.base import Task
from whymake.spec.checks import ABSENT_ROWS, HORIZON, INFLUENCE, PAST_OUTLIERS
from whymake.spec.errors import listing
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number

_FAR, _TOO_FAR = 0.5, 2.0
"""A forecast's length, over that of its past."""
_SHORT = 24
_MATTERS = 0.05


def horizon(task: Task[Series], checks: Checks) -> Findings:
    series = task.sample
    past, ahead = int(series.past.sum()), series.horizon
    share, year = ahead / series.origin, series.calendar.get("year", 0)
    found = f"The forecast runs {count(ahead, 'period')} ahead, from a past of {past:,}."
    remedy = "Add earlier rows, or end the treated ones sooner with `data.where`."
    if share > _TOO_FAR:
        message = f"{found} So short a past cannot show how far the series drifts. {remedy}"
        return Findings.of(HORIZON.result("fail", message, share, _TOO_FAR))
    doubts = {
        "No placebo can reach as far, so the interval leans on the model.": share > _FAR,
        "That is little to learn the trend and the noise from.": past < _SHORT,
        "It covers less than a year, so a yearly season would pass for an effect, unless a control "
        "series shares it.": series.origin < year < 26 * ahead and series.design.seasons is None,
    }
    if said := [doubt for doubt, holds in doubts.items() if holds]:
        message = " ".join([found, *said, remedy])
        return Findings.of(HORIZON.result("warn", message, share, _TOO_FAR))
    return Findings.of(HORIZON.result("pass", found, share, _TOO_FAR))


def outliers(task: Task[Series], checks: Checks) -> Findings:
    series, shocks = task.sample, abs(task.shared.shocks)
    if not (found := int(np.count_nonzero(shocks))):
        return Findings.of(PAST_OUTLIERS.result("pass", "No earlier period stands far out."))
    names = listing(series.names[np.argsort(-shocks)[: min(found, 3)]])
    message = (
        f"Set aside as far out of line: {count(found, 'earlier period')}, led by {names}. The "
        "interval allows for their like to come again. To narrow it, mark holidays and promotions "
        "in a column under `covariates`, and leave out errors with `data.where`."
    )
    return Findings.of(PAST_OUTLIERS.result("warn", message, found))


def influence(task: Task[Series], checks: Checks) -> Findings:
    series = task.sample
    if not (wild := series.wild & (series.treated | series.past)).any():
        return Findings.of(INFLUENCE.result("pass", "No one period dwarfs all the others."))
    found = (
        f"In `{series.names[wild][0]}` the outcome is {number(series.y[wild][0])}, over {WILD} "
        "times any other value."
    )
    if not series.treated[wild][0]:
        message = f"{found} It is taken for an error, which will not come again."
        return Findings.of(INFLUENCE.result("warn", message))
    if checks.outliers_are_real:
        return Findings.of(INFLUENCE.result("warn", f"{found} The answer rests on it."))
    remedy = "Correct it or leave it out. If it is right, set `checks.outliers_are_real: true`."
    return Findings.of(INFLUENCE.result("fail", f"{found} The answer rests on it. {remedy}"))


def absent_rows(task: Task[Series], checks: Checks) -> Findings:
    """A count that is often 1 and never 0 has probably lost its zeros."""
    series = task.sample
    y = series.y[series.seen]
    found = f"There is no row for {count(series.absent, 'period')}"
    small = y.min() == 1 and not (y % 1).any() and np.mean(y == 1) >= _MATTERS
    if small and np.sum(y <= 2) > 10 and series.absent >= _MATTERS / 2 * len(series.y):
        message = (
            f"{found}, and the outcome is often 1 but never 0, so those look like zeros. Set "
            "`design.absent` to `zero` if they are, or to `missing` if they are unknown."
        )
        return Findings.of(ABSENT_ROWS.result("fail", message))
    return Findings.of(ABSENT_ROWS.result("pass", f"{found}, and they do not look like zeros."))
