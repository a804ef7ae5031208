"""Difference in differences: a level for each of the two groups, and for each period."""

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.effect import fit_of
from whymake.estimators.panel.intervals import Intervals
from whymake.estimators.panel.regression import PanelRegression, regress, two_way
from whymake.spec.settings.base import NoOptions


def estimate(task: Task[Panel], options: NoOptions) -> Fit:
    panel = task.sample
    fitted = pooled(panel)
    gaps = "" if panel.seen.all() else "With gaps, a change in which units are seen moves it too."
    return fit_of(Intervals(task).headline(fitted.effect), fitted.note, gaps, drift=fitted.drift)


def pooled(panel: Panel) -> PanelRegression:
    return regress(panel, panel.ever[:, None], two_way(panel)[1])
