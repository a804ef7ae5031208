"""The treated units after adoption against themselves before, with no control group."""

from dataclasses import replace

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.effect import fit_of
from whymake.estimators.panel.intervals import Intervals
from whymake.estimators.panel.regression import regress, two_way
from whymake.spec.settings.base import NoOptions


def estimate(task: Task[Panel], options: NoOptions) -> Fit:
    panel = replace(task.sample, numbers={}, categories={})
    unit, _ = two_way(panel)
    fitted = regress(panel.only(panel.ever[:, None]), unit)
    result = Intervals(task, detrended=False)(fitted.effect)
    note = "Whatever else changed over the same periods is counted as effect."
    return replace(fit_of(result, note, drift=fitted.drift), adjustment="none")
