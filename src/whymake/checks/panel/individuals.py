"""Checks of repeated cross-sections, where other individuals are seen in each period."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import isfinite

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.rules import by_chance
from whymake.data.panel import Panel
from whymake.estimators.base import Task
from whymake.estimators.panel.imputation_did import imputed
from whymake.estimators.panel.individuals import BY_INDIVIDUAL
from whymake.estimators.panel.intervals import Intervals
from whymake.spec.checks import COMPOSITION, GROUP_SHOCKS
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count

ALPHA = 0.005
"""How rarely chance may make any column seem to change with the treatment."""


def group_shocks(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Whether the interval allows for what moves everyone in a group and period alike."""
    panel, interval = fitted.task.sample, fitted.fit.estimate.interval
    if not interval.startswith(BY_INDIVIDUAL):
        message = f"The interval allows for shocks to a whole group in one period ({interval})."
        return Findings.of(GROUP_SHOCKS.result("pass", message))
    before = int(panel.starts[0])
    few = f"With {count(panel.count(np.arange(len(panel.y))), 'group')} and "
    few += f"{count(before, 'period')} before adoption, the interval "
    remedy = "More groups, or more earlier periods, would show how large such shocks are."
    if before < 2:
        raise NotApplicable(
            f"{few}counts only the chance of which individuals were sampled. It assumes that "
            "nothing but the treatment moved one group against the other, not even by luck. If "
            f"something did, it is too narrow, however many rows there are. {remedy}"
        )
    message = (
        f"{few}rests mostly on the chance of which individuals were sampled. It assumes that "
        "nothing else moved one group against the other by more than in those periods. "
    )
    return Findings.of(GROUP_SHOCKS.result("warn", message + remedy))


def composition(task: Task[Panel], checks: Checks) -> Findings:
    """The difference in differences of who is seen: the covariates' part, and the other columns."""
    panel = task.sample
    assert panel.sampling is not None
    said = []
    if panel.sampling.covariates:
        shift = imputed(_bare(panel, panel.sampling.explained[panel.sampling.cell])).effect.value
        said.append(f"Adjusting for the individuals moves the estimate by {panel.written(-shift)}.")
    if not (moved := list(_moved(task))):
        said.append("No other column changes with the treatment by more than chance.")
        return Findings.of(COMPOSITION.result("pass", " ".join(said), 0))
    said.append(
        f"With the treatment, the mean of {listing(moved, 6)} changes too. That is to be expected "
        "of a result of the treatment. But a trait that it cannot change shows that other people "
        "came to be seen, which is counted as effect: add any such column to `covariates`."
    )
    return Findings.of(COMPOSITION.result("warn", " ".join(said), len(moved)))


def _moved(task: Task[Panel]) -> Iterator[str]:
    panel = task.sample
    assert panel.sampling is not None
    names = [name for name in panel.sampling.others if name not in panel.negative_controls]
    for name in names:
        other = replace(panel.of_column(name), numbers={}, categories={})
        if other.sampling is None or not other.sampling.variances.max() > other.rounding**2:
            continue  # It describes groups or periods.
        with suppress(NotApplicable):
            found = Intervals(replace(task, sample=other))(imputed(other).effect)
            limit = by_chance(found, ALPHA / len(names))
            if isfinite(limit) and abs(found.estimate) > limit:
                yield name


def _bare(panel: Panel, y: np.ndarray) -> Panel:
    return replace(panel, y=y, numbers={}, categories={}).only(panel.seen)
