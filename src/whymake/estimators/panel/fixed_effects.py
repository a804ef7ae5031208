"""Two-way fixed effects: a level for each unit and for each period."""

from dataclasses import replace

from whymake.data.panel import Panel
from whymake.data.panel.spells import lagged
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.effect import fit_of
from whymake.estimators.panel.intervals import Intervals
from whymake.estimators.panel.regression import PanelRegression, regress, two_way
from whymake.spec.errors import NotApplicable
from whymake.spec.results import Estimate
from whymake.spec.settings.base import NoOptions
from whymake.spec.words import count


def estimate(task: Task[Panel], options: NoOptions) -> Fit:
    panel = with_lags(task.sample)
    fitted = within(panel)
    result = labelled(Intervals(task).headline(fitted.effect), panel)
    single = len(panel) - fitted.effect.n
    lost = f"It learns nothing from {count(single, 'unit')} seen only once." if single else ""
    return fit_of(result, fitted.note, lost, drift=fitted.drift)


def with_lags(panel: Panel) -> Panel:
    """Holding fixed the earlier doses that are said to linger, in the rows where they are known."""
    if not (panel.dose and panel.carryover):
        return panel
    lags = {f"the dose at lag {k}": lagged(panel.x, k) for k in range(1, panel.carryover + 1)}
    held = panel.adjusting_for(lags)
    if held.seen.any(axis=0).sum() < 2:
        raise NotApplicable("Too few periods have so many earlier doses. Lower `design.carryover`.")
    return held


def labelled(result: Estimate, panel: Panel) -> Estimate:
    """With several dates or with gaps, one coefficient does not weight the treated rows alike."""
    alike = panel.absorbing and len(panel.starts) == 1 and panel.even
    return result if alike else replace(result, estimand="constant_effect")


def within(panel: Panel) -> PanelRegression:
    return regress(panel.only(panel.seen.sum(axis=1, keepdims=True) > 1), *two_way(panel))
