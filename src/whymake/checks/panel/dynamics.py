"""Leads and lags: whether the outcome moves before the treatment does, and after it.

For imputation, they mark the untreated rows around each spell, as in the placebo and carry-over
tests of Liu, Wang and Xu (2024), and are fitted together. For fixed effects, they are the coming
and the earlier doses (Wooldridge 2010, section 10.7).
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isfinite

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.reach import matters, reaching, shifted
from whymake.checks.panel.rules import by_chance
from whymake.data.panel import Panel
from whymake.data.panel.spells import lagged, since, until
from whymake.estimators.base import Task
from whymake.estimators.panel.effect import PanelEffect
from whymake.estimators.panel.fixed_effects import with_lags, within
from whymake.estimators.panel.imputation_did import imputed
from whymake.estimators.panel.intervals import Intervals
from whymake.estimators.panel.proportional import proportional
from whymake.estimators.panel.regression import coefficients
from whymake.spec.check import Status
from whymake.spec.checks import CARRYOVER, STRICT_EXOGENEITY
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count
from whymake.stats.intervals import usual_margin

Fitted = FittedEstimator[Panel]
VETO, DOUBT = 0.001, 0.03
"""How rarely chance may fail one of these gates, and may widen the interval."""
LEADS, LAGS, DOSE_LAGS = 3, 8, 4
"""The most periods that are looked at before a spell, after one, and back from a dose."""
_CLEAR = 0.25
"""The share of the treated units' untreated rows that leads, or lags, must leave to compare."""


@dataclass(frozen=True)
class Dynamics:
    """Terms go by their lag, which is negative for a lead."""

    task: Task[Panel]
    imputes: bool

    @classmethod
    def of(cls, fitted: Fitted) -> "Dynamics":
        return cls(fitted.task, fitted.estimator == "imputation_did")

    @cached_property
    def panel(self) -> Panel:
        """With the rows that `design.carryover` left out."""
        panel = self.task.sample
        if (more := panel.omitted.after_spells) is None:
            return panel
        whole = replace(panel.observed, y=np.where(panel.seen, panel.observed.y, more))
        return whole if panel.source is None else proportional(whole)

    @cached_property
    def terms(self) -> dict[int, np.ndarray]:
        panel = self.panel
        if not self.imputes:
            lags = min(DOSE_LAGS + panel.carryover, (panel.length - 1) // 3)
            wanted = [-1] * (panel.length > 2) + list(range(1, lags + 1))
            return {k: lagged(panel.x, k) for k in wanted}
        rows, terms = panel.seen & ~panel.d & panel.ever[:, None], {}
        sides = (-1, until(panel.d), LEADS, 0), (1, since(panel.d), LAGS, panel.carryover)
        for sign, distance, most, stated in sides:
            nearest = distance[rows & (distance > stated)].min(initial=panel.length)
            for k in range(1, min(int(nearest) + most, panel.length)):
                here, beyond = rows & (distance == k), distance[rows] > k
                if here.any() and (k <= max(stated, nearest) or beyond.mean() >= _CLEAR):
                    terms[sign * k] = 1.0 * here
        return terms

    @cached_property
    def effects(self) -> dict[int, PanelEffect]:
        """The terms' coefficients. Those of imputation are in the outcome's own units."""
        panel, terms = self.panel, self.terms
        rows = ~panel.d if self.imputes else np.isfinite(sum(terms.values(), panel.x))
        if not (terms and (rows & panel.seen).any()):
            return {}
        found = coefficients(panel.only(rows), terms if self.imputes else {0: panel.x, **terms})
        return dict(sorted(found.items()))

    @cached_property
    def interval(self) -> Intervals:
        return Intervals(self.task)

    @cached_property
    def estimates(self) -> dict[int, Estimate]:
        """Those that have an interval."""
        found = {k: self.interval(effect) for k, effect in self.effects.items()}
        return {k: each for k, each in found.items() if isfinite(each.ci_low)}

    @property
    def per_dose(self) -> float:
        """From a coefficient to the answer's units."""
        panel = self.panel
        if not self.imputes:
            return 1.0
        return float(np.sum(panel.w * panel.d) / np.nansum(panel.w * panel.x))

    def shown(self, result: Estimate) -> str:
        """An effect and its interval, for a message."""
        ends = map(self.panel.written, (result.estimate, result.ci_low, result.ci_high))
        return "{} ({} to {})".format(*ends)

    def real(self, lags: list[int], alpha: float) -> list[int]:
        """Those of them that are beyond chance, at this level over all."""
        return [k for k in lags if beyond(self.estimates[k], alpha / len(lags))]

    def refit(self, terms: Mapping[int, np.ndarray]) -> tuple[Estimate, Estimate]:
        """The estimate given these terms too, and how far that moves it."""
        other = self.task.sample.adjusting_for({f"term {k}": x for k, x in terms.items()})
        return self.against(self._fit(other))

    def against(self, other: PanelEffect) -> tuple[Estimate, Estimate]:
        """Another estimate of the same effect, and its gap to this one (Hausman 1978)."""
        own = self._own
        rows = np.zeros(self.panel.y.shape)
        rows[other.treated] = other.contrast
        rows[own.treated] -= own.contrast
        gap = replace(
            other,
            value=other.value - own.value,
            influence=other.influence - own.influence,
            contrast=rows[other.treated],
        )
        return self.interval(other), self.interval(gap)

    @cached_property
    def _own(self) -> PanelEffect:
        return self._fit(self.task.sample)

    def _fit(self, panel: Panel) -> PanelEffect:
        if not panel.seen.any():
            raise NotApplicable("No row has all the earlier and later doses that the test needs.")
        return (imputed(panel) if self.imputes else within(with_lags(panel))).effect


def beyond(result: Estimate, alpha: float) -> bool:
    return abs(result.estimate) > by_chance(result, alpha)


def ruinous(bias: float, own: Estimate, checks: Checks) -> bool:
    """It is outside the interval, and no small part of the estimate."""
    return abs(bias) > max(usual_margin(own), checks.panel.bias * abs(own.estimate))


def carryover(fitted: Fitted, checks: Checks) -> Findings:
    """An effect that lingers taints the rows that the treated are compared with."""
    dynamics, own, stated = Dynamics.of(fitted), fitted.fit.estimate, fitted.task.sample.carryover
    lags, shown = [k for k in dynamics.estimates if k > 0], dynamics.shown
    if not lags:
        raise NotApplicable(
            "The table cannot show whether an effect lingers, so the answer assumes that none "
            "does. That takes more periods, some of them long after any change of treatment."
        )
    if dynamics.imputes and (lasting := _lasting(dynamics, own, checks)):
        return lasting
    further = [k for k in lags if k > stated]
    found = dynamics.real(further, DOUBT)
    message = f"No effect shows {_span(further)} later." if further else ""
    status: Status = "pass"
    wider, size = Findings(), 0.0
    if further:
        other, gap = dynamics.refit({k: dynamics.terms[k] for k in further})
        size = abs(gap.estimate)
        if found or (beyond(gap, DOUBT) and matters(size, own)):
            found = _run_on(dynamics, further, found[-1]) if found else further
            status, wider = "warn", reaching(own, "widened for carry-over", other)
            message = (
                f"The outcome still responds {_span(found)} later. Allowing for that, the estimate "
                f"for the treated period itself is {shown(other)}, and the interval reaches that "
                f"far. Set `design.carryover: {found[-1]}` to build it into the estimate."
            )
    if counted := [k for k in lags if k <= max([stated, *found])]:
        whole = _net(dynamics, counted)
        net = (
            f"Counting what follows in the next {count(counted[-1], 'period')} too, the net "
            f"estimate {'for each treated period ' * dynamics.imputes}is "
            f"{shown(whole)}."
        )
        if status == "pass" and dynamics.real(counted, DOUBT):
            status, message = "warn", "The effect lingers, and the answer leaves that part out."
        message += f" {net}"
        if status == "warn" and dynamics.imputes:
            ends = {key: [getattr(whole, key)] for key in ("estimate", "ci_low", "ci_high")}
            wider += Findings.of(net_effect=pd.DataFrame(ends))
    return Findings.of(CARRYOVER.result(status, message.strip(), size)) + wider


def _run_on(dynamics: Dynamics, lags: list[int], last: int) -> list[int]:
    """The lags up to the last that is clearly real, and those straight after that seem so."""
    faded = (k for k in lags if k > last and not beyond(dynamics.estimates[k], DOUBT))
    end = next(faded, inf)
    return [k for k in lags if k < end]


def _span(lags: list[int]) -> str:
    return f"{lags[0]} to " * (len(lags) > 1) + count(lags[-1], "period")


def _lasting(dynamics: Dynamics, own: Estimate, checks: Checks) -> Findings | None:
    """Whether units stay changed for longer than the lags reach, against their own first rows."""
    panel, lags = dynamics.panel, {k: x for k, x in dynamics.terms.items() if k > 0}
    distance, shown = since(panel.d), dynamics.shown
    later = 1.0 * ((distance > max(lags)) & (distance < inf))
    effect = coefficients(panel.only(~panel.d), {0: later, **lags}).get(0)
    if effect is None or not beyond(level := dynamics.interval(effect), DOUBT / 3):
        return None
    other, gap = dynamics.refit({0: later, **lags})
    if not matters(gap.estimate, own):
        return None
    fails = beyond(level, VETO) and ruinous(gap.estimate, own, checks)
    message = (
        f"More than {count(max(lags), 'period')} after a spell, units still differ by "
        f"{shown(level)} from before their first. Allowing for that, the estimate is "
        f"{shown(other)}"
        f"{'' if fails else ', and the interval reaches that far'}. If the effect lasts, set "
        f"`design.carryover: {panel.length}` to compare only with units not yet treated. If the "
        "treated units drift, add `covariates` that explain it."
    )
    row = CARRYOVER.result("fail" if fails else "warn", message, abs(gap.estimate))
    return Findings.of(row) + reaching(own, "widened for an effect that lasts", other)


def _net(dynamics: Dynamics, lags: list[int]) -> Estimate:
    """The effect in the treated period, plus all that it brings in these later ones."""
    panel = dynamics.panel
    if dynamics.imputes:
        after = ~panel.d & (since(panel.d) <= lags[-1])
        counted = panel.given(panel.d | after, None)
        scale = np.sum(counted.w * counted.d) / np.nansum(panel.w * panel.x)
        total = Intervals(replace(dynamics.task, sample=counted))(imputed(counted).effect)
        low, high = sorted([scale * total.ci_low, scale * total.ci_high])
        return replace(total, estimate=scale * total.estimate, ci_low=low, ci_high=high)
    # Given each lag's difference from the dose, the dose's coefficient is the sum of them all.
    steps = {f"step {k}": dynamics.terms[k] - panel.x for k in lags}
    return dynamics.interval(within(panel.adjusting_for(steps)).effect)


def strict_exogeneity(fitted: Fitted, checks: Checks) -> Findings:
    """A treatment that is timed on the outcome, or foreseen, shows in the periods before it."""
    dynamics, own = Dynamics.of(fitted), fitted.fit.estimate
    leads, shown = [k for k in dynamics.estimates if k < 0], dynamics.shown
    if not leads:
        raise NotApplicable(
            "There are too few periods to test whether the outcome moves before the treatment "
            "does, so the answer assumes that it does not."
        )
    drift = _drift(dynamics, own, checks) if dynamics.imputes else None
    found = dynamics.real(leads, DOUBT)
    worst = max(found or leads[-1:], key=lambda k: abs(dynamics.estimates[k].estimate))
    lead = dynamics.estimates[worst]
    size, limit = abs(lead.estimate), by_chance(lead, VETO / len(leads))
    message = (
        f"{count(-worst, 'period')} before a spell of treatment begins, the outcome is off its "
        f"usual level by {shown(lead)}"
        if dynamics.imputes
        else f"The next period's treatment seems to change this one's outcome by {shown(lead)}"
    )
    if not found:
        message += ", which chance explains."
        return drift or Findings.of(STRICT_EXOGENEITY.result("pass", message, size, limit))
    bias = lead.estimate * dynamics.per_dose
    fails = size > limit and ruinous(bias, own, checks)
    message += (
        ". So the treatment is timed on the outcome or with a season of the unit's own, or it is "
        "foreseen. "
        + "The interval allows for that gap to end with the treatment, or to carry on. "
        * (not fails)
        + "Add what the timing goes by to `covariates`"
        + (", or set `design.anticipation` if units respond early." if dynamics.imputes else ".")
    )
    others = [shifted(own, -bias)]
    with suppress(NotApplicable):
        others.append(dynamics.refit({k: dynamics.terms[k] for k in leads})[0])
    row = STRICT_EXOGENEITY.result("fail" if fails else "warn", message, size, limit)
    wider = reaching(own, "widened for a gap before the treatment", *others)
    return Findings.of(row) + wider + (drift or Findings())


def _drift(dynamics: Dynamics, own: Estimate, checks: Checks) -> Findings | None:
    """Whether the treated units drift from the rest while untreated, the early ones most."""
    panel = dynamics.panel
    time, shown = np.arange(panel.length), dynamics.shown
    # The part of a steady drift that reaches the estimate is that of units treated late or early.
    lateness = (panel.d * (time - time.mean())).sum(axis=1)
    terms = {k: x for k, x in dynamics.terms.items() if k > 0}
    terms[0] = np.outer(lateness, time) / (abs(lateness).max() or 1.0)
    effect = coefficients(panel.only(~panel.d), terms).get(0)
    if effect is None or not beyond(slope := dynamics.interval(effect), DOUBT):
        return None
    other, gap = dynamics.refit(terms)
    if not matters(gap.estimate, own):
        return None
    fails = beyond(slope, VETO) and ruinous(gap.estimate, own, checks)
    message = (
        "While untreated, the units that are treated more as time goes on drift from the rest. "
        f"Had that carried on, the estimate would be {shown(other)}"
        f"{'' if fails else ', and the interval reaches that far'}. Choose closer controls, or add "
        "`covariates` that explain the drift."
    )
    limit = by_chance(slope, VETO)
    row = STRICT_EXOGENEITY.result("fail" if fails else "warn", message, abs(slope.estimate), limit)
    return Findings.of(row) + reaching(own, "widened for a drift", other)
