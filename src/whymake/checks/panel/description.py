"""What a reader needs to picture a panel, and the assumptions that its answer rests on."""

import numpy as np
import pandas as pd

from whymake.checks.assumptions import assuming
from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.estimators.panel.block import SHORTEST
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

LINES = 4
"""The most groups of cohorts whose trends are kept apart."""


def describe(task: Task[Panel], checks: Checks) -> Findings:
    """Who adopts when, and each group's mean outcome in each period."""
    panel = task.sample
    starts, units = np.unique(panel.start, return_counts=True)
    adoption = pd.DataFrame({"position": starts, "units": units})
    trends = [_trend(panel, group) for group in np.array_split(panel.starts, LINES) if len(group)]
    if not panel.ever.all():
        trends.append(_trend(panel, starts[-1:]))
    return Findings.of(adoption=adoption, trends=pd.concat(trends))


def _trend(panel: Panel, starts: np.ndarray) -> pd.DataFrame:
    members = np.isin(panel.start, starts)
    w = panel.w[members]
    with np.errstate(invalid="ignore"):
        mean = np.nansum(w * panel.y[members], axis=0) / w.sum(axis=0)
    return pd.DataFrame(
        {
            "first": starts[0],
            "last": starts[-1],
            "position": np.arange(panel.length),
            "period": panel.periods,
            "mean": mean,
            "units": panel.seen[members].sum(axis=0),
        }
    )


def assumptions(task: Task[Panel], checks: Checks) -> Findings:
    panel = task.sample
    parallel = "Untreated, the treated would have moved in parallel with their controls."
    checked_by = {parallel: "pre_trends"}
    if len(panel.starts) == 1 and panel.starts[0] >= SHORTEST:
        twin = "For the synthetic methods instead: the twin would have kept tracking the treated."
        checked_by[twin] = "placebo_time"
    control = "negative_control" if panel.negative_controls else ""
    checked_by |= {
        "Units do not respond before the date of adoption.": "pre_trends",
        "Nothing else hit the treated alone at that date.": control,
        f"Apart from what they all share in a period, the {panel.noun}s are independent.": "",
    }
    if panel.covariates:
        checked_by["The treatment does not affect the covariates."] = ""
    if not panel.seen.all():
        checked_by["Whether a row is missing does not depend on how the outcome changed."] = ""
    return assuming(checked_by)(task, checks)
