"""Whether effects that vary draw one coefficient away from the average effect.

Fixed effects weight a unit or a period by how much its dose varies, and a stretch of the dose by
how central it is. Each is tested by letting the slope vary with just that, in terms that are
centred so that the dose's own coefficient becomes the average slope.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from whymake.checks.panel.dynamics import VETO, Dynamics, Fitted, beyond, ruinous
from whymake.checks.panel.reach import matters, reaching
from whymake.data.panel import Panel
from whymake.estimators.panel.imputation_did import imputed
from whymake.estimators.panel.regression import absorb, two_way
from whymake.spec.checks import VARYING_EFFECTS
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks

DOUBT = 0.1
"""How rarely chance may widen the interval, for each way in which effects may vary."""
_BINS, _IN_BIN = 5, 4
"""The most slopes for units or for periods, and the fewest of those that share one."""
_BY_ROW = "from row to row, as in `imputation_did`"


def varying_effects(fitted: Fitted, checks: Checks) -> Findings:
    dynamics, own = Dynamics.of(fitted), fitted.fit.estimate
    others, shown = dict(_averages(dynamics)), dynamics.shown
    if not others:
        raise NotApplicable("There are too few units, periods and doses to let the slope vary.")
    size = max(abs(gap.estimate) for _, gap in others.values())
    apart = {
        how: other
        for how, (other, gap) in others.items()
        if beyond(gap, DOUBT) and matters(gap.estimate, own)
    }
    if not apart:
        message = (
            f"Letting the effect vary {', or '.join(others)}, moves the estimate by at most "
            f"{dynamics.panel.written(size)}, which is little or within chance."
        )
        return Findings.of(VARYING_EFFECTS.result("pass", message, size))
    gap = others[_BY_ROW][1] if _BY_ROW in apart else None
    fails = bool(gap and beyond(gap, VETO) and ruinous(gap.estimate, own, checks))
    message = "One coefficient does not count every row alike. "
    message += " ".join(
        f"If the effect varies {how}, the estimate is {shown(e)}." for how, e in apart.items()
    )
    message += " Use `imputation_did`." if fails else " The interval reaches that far."
    wider = reaching(own, "widened for effects that vary", *apart.values())
    return Findings.of(VARYING_EFFECTS.result("fail" if fails else "warn", message, size)) + wider


def _averages(dynamics: Dynamics) -> Iterator[tuple[str, tuple[Estimate, Estimate]]]:
    """For each way of varying, the average effect and its gap to the estimate."""
    panel, ways = dynamics.task.sample, {}
    if panel.on is None:
        ways = {"between units": _by_weight(panel, 1), "over time": _by_weight(panel, 0)}
    elif not dynamics.imputes:
        with suppress(NotApplicable):
            yield _BY_ROW, dynamics.against(imputed(panel).effect)
    if panel.on is None or panel.doses:
        ways["along the dose"] = _hinges(panel)
    for how, terms in ways.items():
        with suppress(NotApplicable):
            if terms and np.isfinite((found := dynamics.refit(dict(enumerate(terms))))[0].ci_low):
                yield how, found


def _by_weight(panel: Panel, axis: int) -> list[np.ndarray]:
    """The dose in each bin of units (axis 1) or of periods (0), by their weight in the slope."""
    left, x = np.zeros(panel.y.shape), np.where(panel.seen, panel.x, 0.0)
    left[panel.seen] = absorb(panel, [panel.x], two_way(panel))[:, 0]
    w = panel.w * panel.ever[:, None]  # A unit whose dose never changes shows no slope.
    rows = w.sum(axis=axis)
    members = np.flatnonzero(rows)
    x = x - np.average(x, weights=w)
    weight = (w * left * x).sum(axis=axis)[members] / rows[members]
    count = min(_BINS, len(members) // _IN_BIN) or 1
    terms = []
    for part in np.array_split(members[np.argsort(weight, kind="stable")], count)[1:]:
        inside = np.isin(np.arange(len(rows)), part)
        terms.append(x * np.expand_dims(inside - np.average(inside, weights=rows), axis))
    return terms


def _hinges(panel: Panel) -> list[np.ndarray]:
    """Hinge terms of the dose, less their slope between the two doses or else their mean slope."""
    assert panel.t is not None
    rows = panel.seen & (panel.ever[:, None] if panel.on is None else panel.on)
    t, given = panel.t, panel.t[rows]
    knots = np.unique(np.quantile(given, np.linspace(0, 1, 2 * _BINS + 1)[1::2], method="lower"))
    terms = []
    for knot in knots[(knots > t[panel.seen].min()) & (knots < t[panel.seen].max())]:
        if panel.doses:
            slope = np.diff(np.maximum(panel.doses, knot))[0] / np.diff(panel.doses)[0]
        else:
            slope = np.average(np.sign(given - knot) + 1, weights=panel.w[rows]) / 2
        terms.append(np.maximum(t, knot) - max(knot, 0) - slope * t)
    return terms
