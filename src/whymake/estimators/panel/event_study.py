"""Group-time effects summed up once, for `staggered_did` and for the checks on trends."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.estimators.panel.effect import PanelEffect
from whymake.estimators.panel.group_time import GroupTime, uses_not_yet
from whymake.estimators.panel.intervals import Intervals
from whymake.spec.errors import NotApplicable
from whymake.spec.results import Estimate
from whymake.spec.words import count


@dataclass(frozen=True)
class EventStudy:
    effect: PanelEffect
    overall: Estimate
    """The simple average over all treated rows."""
    drift: float
    """The mean number of periods from a treated row back to its base."""
    notes: tuple[str, ...]
    events: dict[int, Estimate]
    """By periods since adoption."""
    units: dict[int, int]
    """The number of treated units behind each of those."""
    slope: Estimate | None
    """How much the treated units gained on their controls in each period before adoption."""
    cohorts: dict[str, Estimate]
    averages: dict[str, Estimate]


def event_study(task: Task[Panel]) -> EventStudy:
    """The task's shared event study, or a new one. A quick task gets the headline alone."""
    if task.shared is not None:
        return task.shared
    panel, interval = task.sample, Intervals(task)
    cells = GroupTime(panel)
    after = cells.times[cells.times >= 0]
    if not len(after):
        raise NotApplicable(
            "No treated unit is seen both before and after adoption alongside a control."
            + " Each covariate takes one more control; try fewer." * bool(panel.covariates)
        )
    effect = cells.over(after)
    overall = interval.headline(effect)
    drift = float(effect.contrast.sum(axis=0) @ np.arange(panel.length))
    if task.quick:
        return EventStudy(effect, overall, drift, (), {}, {}, None, {}, {})
    events, units = {}, {}
    for time in cells.times.tolist():
        each = cells.over(np.array([time]))
        events[time], units[time] = interval(each), len(each.treated)
    starts = panel.starts[cells.cohorts.weights.any(axis=0)]
    cohorts = {panel.periods[s]: interval(cells.of_cohorts(np.array([s]))) for s in starts}
    averages = {
        "simple": overall,
        "cohort": interval(cells.of_cohorts(starts)),
        "event": interval(cells.blend(after, np.full(len(after), 1 / len(after)))),
    }
    slope = interval(_slope(cells)) if cells.times[0] < 0 else None
    notes = _notes(panel, cells)
    return EventStudy(effect, overall, drift, notes, events, units, slope, cohorts, averages)


def tabulate(key: str, estimates: dict) -> pd.DataFrame:
    rows = [(name, e.estimate, e.se, e.ci_low, e.ci_high) for name, e in estimates.items()]
    return pd.DataFrame(rows, columns=[key, "estimate", "se", "ci_low", "ci_high"])


def _slope(cells: GroupTime) -> PanelEffect:
    """A line through the effects before adoption and the base period's zero, weighted by size."""
    leads = cells.times[cells.times < 0]
    sizes = cells.sizes[leads + cells.origin]
    base = max(set(range(leads[0] - 1, 0)) - set(leads.tolist()))
    times, weights = np.append(leads, base), np.append(sizes, sizes.max())
    centred = times - weights @ times / weights.sum()
    return cells.blend(leads, (weights * centred / (weights @ centred**2))[:-1])


def _notes(panel: Panel, cells: GroupTime) -> tuple[str, ...]:
    notes = []
    if uses_not_yet(panel):
        notes.append("Its controls are the units not yet treated.")
    if lost := int((panel.seen & panel.d & ~cells.used).sum()):
        notes.append(
            f"It leaves out {count(lost, 'treated row')} for want of controls, or of a "
            "period before adoption that the unit shares with them."
        )
    if cells.unweighted:
        notes.append(
            f"In {count(cells.unweighted, 'comparison')}, the units were too few or too unlike "
            "to weight by propensity, so the covariates enter by regression alone."
        )
    return tuple(notes)
