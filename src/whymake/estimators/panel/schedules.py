"""What an interval owes to the pattern in which a treatment switches on and off."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.estimators.panel.effect import MANY, PanelEffect
from whymake.spec.results import Estimate
from whymake.stats.intervals import critical
from whymake.stats.two_way import additive, ratio

_ALIKE = 0.8
"""Two units switch together if they share this much of the periods in which either is treated."""


def alike(panel: Panel, units: np.ndarray) -> list[np.ndarray]:
    """Masks that split these units into those that switch together, or that are one cluster of a
    few. There are none if that makes more than a few sets."""
    groups = panel.groups[units]
    few = panel.count(units) <= placebo.FEW
    if panel.on is None:  # No two doses are alike.
        return [groups == group for group in np.unique(groups)] if few else []
    sets = list(islice(_sets(panel, units, by_group=few), placebo.FEW + 1))
    return sets if len(sets) <= placebo.FEW else []


def by_schedule(panel: Panel) -> Panel | None:
    """With the units that switch together as clusters, unless most have a schedule of their own."""
    if panel.cluster is not None or not panel.ends:
        return None
    units, cluster, covered = np.flatnonzero(panel.ever), np.arange(len(panel.y)), 0
    for count, members in enumerate(_sets(panel, units, by_group=False), 1):
        cluster[units[members]] = units[members][0]
        covered += members.sum()
        if count > placebo.FEW and (covered < 2 * count or count > MANY):
            return None
    return replace(panel, cluster=cluster) if count > placebo.FEW else None


def _sets(panel: Panel, units: np.ndarray, *, by_group: bool) -> Iterator[np.ndarray]:
    groups, on, seen = panel.groups[units], panel.d[units], panel.seen[units]
    left = np.ones(len(units), bool)
    while left.any():
        first = left.argmax()
        known = seen & seen[first]
        both, either = ((each & known).sum(axis=1) for each in (on & on[first], on | on[first]))
        members = left & ((both >= _ALIKE * either) | (by_group & (groups == groups[first])))
        yield members
        left = left & ~members


def largest(panel: Panel, effect: PanelEffect) -> np.ndarray | None:
    """A mask of the few treated units without which the most clusters share the weight, if any."""
    mass = np.bincount(panel.groups, effect.mass)
    treated = np.unique(panel.groups[effect.treated])
    order = treated[np.argsort(-mass[treated], kind="stable")]
    rests = [np.delete(mass, order[:k]) ** 2 for k in range(min(placebo.FEW + 1, len(order)))]
    apart = np.argmax([rest.sum() ** 2 / (rest @ rest) for rest in rests])
    return np.isin(panel.groups, order[:apart]) if apart else None


def noisier_when_on(panel: Panel, effect: PanelEffect) -> float:
    """How many times noisier these units are while treated, as when sales rise, and at least 1."""
    w, y = panel.w * ~panel.d, np.nan_to_num(panel.y)
    left = (y - additive(w, w * y))[effect.treated]
    variances = []
    for side in (panel.d, ~panel.d):
        rows = np.ma.masked_array(left, ~(side & panel.seen)[effect.treated])
        variances.append(rows.var(axis=1, ddof=1) * effect.mass[effect.treated] ** 2)
    known = ~(np.ma.getmaskarray(variances[0]) | np.ma.getmaskarray(variances[1]))
    on, off = (each.filled(0.0) @ known for each in variances)
    return max(float(ratio(on, off)), 1.0) ** 0.5


def with_scarce_controls(
    panel: Panel, effect: PanelEffect, result: Estimate, residuals: np.ndarray
) -> Estimate:
    """Where few units are untreated in a period, its level takes up their noise, and hides it from
    errors clustered by unit. This adds the hidden part, going by each row's leverage."""
    w = panel.w * ~np.isnan(residuals)
    shares = ratio(w, w.sum(axis=0))
    noise = ratio(np.nansum(w * residuals**2), np.sum(w * (1 - shares)))
    carried = (effect.contrast * panel.d[effect.treated]).sum(axis=0)
    hidden = float(noise * carried**2 @ (shares**3).sum(axis=0))
    margin = float(np.hypot(result.ci_high - result.estimate, critical() * np.sqrt(hidden)))
    return replace(result, ci_low=result.estimate - margin, ci_high=result.estimate + margin)
