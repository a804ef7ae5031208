"""Checks of one panel estimator's interval, and of what it assumes beyond parallel trends."""

from contextlib import suppress
from dataclasses import replace
from math import isfinite

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.rules import by_chance
from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.estimators.panel.did import pooled
from whymake.estimators.panel.effect import PanelEffect, clustered
from whymake.estimators.panel.event_study import event_study
from whymake.estimators.panel.fixed_effects import within
from whymake.estimators.panel.imputation_did import imputed
from whymake.estimators.panel.intervals import Intervals
from whymake.estimators.panel.proportional import proportional
from whymake.estimators.panel.random_effects import generalised
from whymake.spec.check import Status
from whymake.spec.checks import (
    CONFOUNDING,
    FEW_TREATED,
    HAUSMAN,
    NEGATIVE_CONTROL,
    STAGGERED_ADOPTION,
    UNEVEN_ROWS,
)
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL, confidence
from whymake.spec.outcomes import notation
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count

ALPHA = 0.01
"""How rarely a gate may fire by chance, where it comes on top of that on trends."""


def few_treated(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    panel, result = fitted.task.sample, fitted.fit.estimate
    treated = panel.count(panel.ever)
    sides = f"{count(treated, f'treated {panel.noun}')} and {panel.count(~panel.ever):,} untreated"
    if not panel.absorbing:
        sides = f"a treatment that changes in {count(treated, panel.noun)}"
    status: Status = "pass"
    message = f"With {sides}, there are enough to give a {confidence()} interval."
    if not isfinite(result.ci_low):
        status = "fail"
        message = (
            f"No {confidence()} interval can be given, so chance cannot be ruled out. {result.note}"
        )
    elif result.dof < 4:
        status = "warn"
        message += f" With so few {panel.noun}s or periods, the estimate's noise is barely known."
    return Findings.of(FEW_TREATED.result(status, message, treated))


def confounding(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Whether having controls makes a difference, over the same periods where that is possible."""
    task, shown = fitted.task, fitted.task.sample.written
    staggered = len(task.sample.starts) > 1
    controlled = (
        event_study(task).overall if staggered else Intervals(task)(within(task.sample).effect)
    )
    gap = fitted.fit.estimate.estimate - controlled.estimate
    limit = float(np.fmax(checks.panel.bias * abs(controlled.estimate), controlled.se / 2))
    found = f"Allowing for how the untreated units changed moves the estimate by {shown(-gap)}"
    status: Status = "fail" if abs(gap) > limit else "pass"
    message = {
        "pass": f"{found}, which is little.",
        "fail": f"{found}, so before and after mixes the effect with time. Use a method that has "
        "a control group.",
    }[status]
    return Findings.of(CONFOUNDING.result(status, message, abs(gap), limit))


def hausman(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Hausman's contrast of the two estimates, with an error that is clustered like theirs."""
    panel, shown = fitted.task.sample, fitted.task.sample.written
    fixed = within(panel)
    random = generalised(panel, fixed).effect
    gap, limit = contrast(panel, random, fixed.effect, ALPHA)
    status: Status = "fail" if gap > limit else "pass"
    found = f"Random and fixed effects differ by {shown(gap)}, where chance allows {shown(limit)}"
    message = {
        "pass": f"{found}. The units' levels are not clearly tied to the treatment.",
        "fail": f"{found}. The units' levels are tied to the treatment, which biases random "
        "effects. Use `fixed_effects` or `staggered_did`.",
    }[status]
    return Findings.of(HAUSMAN.result(status, message, gap, limit))


def staggered_adoption(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Whether using units that are already treated as controls has moved the estimate."""
    panel, shown = fitted.task.sample, fitted.task.sample.written
    clean = event_study(fitted.task).effect
    gap, limit = contrast(panel, within(panel).effect, clean, 1 - USUAL)
    status: Status = "fail" if gap > _allowed(fitted, limit, checks) else "warn"
    message = (
        f"Units adopt on {len(panel.starts):,} dates, so one coefficient also compares late "
        "adopters with units already treated, which misleads when effects vary. Fixed effects "
        f"and `staggered_did` differ by {shown(gap)}, where chance allows {shown(limit)}. "
        f"{'Use' if status == 'fail' else 'Prefer'} `staggered_did`."
    )
    return Findings.of(STAGGERED_ADOPTION.result(status, message, gap, limit))


def uneven_rows(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Whether gaps or changing weights have drawn one coefficient away from the average effect."""
    panel, shown = fitted.task.sample, fitted.task.sample.written
    own = pooled(panel) if fitted.estimator == "did" else within(panel)
    gap, chance = contrast(panel, own.effect, imputed(panel).effect, ALPHA)
    limit = _allowed(fitted, chance, checks)
    status: Status = "fail" if gap > limit else "pass"
    message = (
        "Units are not seen alike in every period, so one coefficient does not count every treated "
        f"row alike. It differs from `imputation_did`, which does, by {shown(gap)}, where up to "
        f"{shown(limit)} would do no harm."
    ) + " Use `imputation_did`." * (status == "fail")
    return Findings.of(UNEVEN_ROWS.result(status, message, gap, limit))


def negative_control(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """The same estimator, on outcomes that the treatment cannot affect."""
    panel, found = fitted.task.sample, []
    for name in panel.negative_controls:
        other = panel.of_column(name)
        other = other.take(other.seen.any(axis=1))
        if panel.definition.relative:
            with suppress(NotApplicable):  # It has no lift, so it is judged in its own units.
                other = proportional(other)
        result = fitted.refit(other, fitted.task.seed)
        limit = by_chance(result, ALPHA / len(panel.negative_controls))
        if not isfinite(limit):
            raise NotApplicable(result.note)
        status: Status = "fail" if abs(result.estimate) > limit else "pass"
        message = (
            f"The apparent effect on `{name}`, which should be 0, is "
            f"{other.written(result.estimate)}, where chance allows {other.written(limit)}."
        )
        if status == "fail":
            message += " Something else changed for the treated at adoption."
        factor = notation(other.kind, "absolute" if other.source is None else "relative")[0]
        sizes = factor * abs(result.estimate), factor * limit  # On the scale of the message.
        found.append(NEGATIVE_CONTROL.result(status, message, *sizes))
    return Findings.of(*found)


def _allowed(fitted: FittedEstimator[Panel], chance: float, checks: Checks) -> float:
    """The gap to a sound estimate that is neither a share of this one nor a threat to its
    coverage, or else that chance explains. With few treated units, chance is not known."""
    panel, result = fitted.task.sample, fitted.fit.estimate
    if panel.count(panel.ever) <= placebo.FEW:
        return result.se / 2 + panel.rounding
    return float(max(chance, np.fmin(checks.panel.bias * abs(result.estimate), result.se / 2)))


def contrast(
    panel: Panel, doubted: PanelEffect, trusted: PanelEffect, alpha: float
) -> tuple[float, float]:
    """How far apart two estimates are, and how far chance alone would put them."""
    gap = doubted.value - trusted.value
    difference = replace(trusted, value=gap, influence=doubted.influence - trusted.influence)
    return abs(gap), by_chance(clustered(panel, difference), alpha)
