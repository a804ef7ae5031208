"""What a reader needs to picture a panel."""

import numpy as np
import pandas as pd

from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

LINES = 4
"""The most groups of cohorts whose trends are kept apart."""


def describe(task: Task[Panel], checks: Checks) -> Findings:
    """Who adopts when, and each group's mean outcome in each period."""
    panel = task.sample.observed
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
