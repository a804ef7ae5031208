"""Errors clustered by unit, for effects that rest on more than a few treated ones."""

from dataclasses import replace

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.estimators.panel.effect import PanelEffect
from whymake.spec.results import Estimate
from whymake.stats.intervals import critical, unit_sums, wald

MANY = 50
"""From this many effective degrees of freedom on, the usual clustered interval stands."""


def clustered(panel: Panel, effect: PanelEffect) -> Estimate:
    """The usual clustered error, with an interval that is wider if few clusters carry it."""
    used = panel.count(effect.mass > 1e-12)
    leverage, dof = _effective(panel, effect)
    if dof < 0.9:
        reason = (
            f"One side of the comparison rests almost wholly on a single {panel.noun}, whose "
            f"noise cannot be told from an effect. A 95% interval needs more {panel.noun}s."
        ) + " With covariates, they must be like the treated." * bool(panel.covariates)
        return placebo.unbounded(effect.value, reason, effect.n)
    plain = max(float(np.linalg.norm(unit_sums(effect.influence, panel.cluster))), panel.rounding)
    se = plain
    if effect.parameters is not None:
        se *= np.sqrt(used / (used - 1) * (effect.n - 1) / max(effect.n - effect.parameters, 1))
    method = "clustered by unit" if panel.cluster is None else "clustered"
    result = wald(effect.value, se, n=effect.n, estimand="att", interval=method, dof=used - 1)
    if dof >= MANY:
        return result
    margin = float(critical(dof) * max(se, plain / np.sqrt(1 - leverage)))
    return replace(
        result,
        ci_low=result.estimate - margin,
        ci_high=result.estimate + margin,
        interval=f"{method}, t on {dof:.1f} effective degrees of freedom",
        dof=dof,
    )


def _effective(panel: Panel, effect: PanelEffect) -> tuple[float, float]:
    """The share of the variance that residuals hide, and the degrees of freedom that are left.

    For two plain groups these give Welch's standard error and Satterthwaite's degrees of freedom.
    """
    treated = np.zeros(len(effect.mass), bool)
    treated[effect.treated] = True
    sides = [np.bincount(panel.groups, effect.mass * side) ** 2 for side in (treated, ~treated)]
    total = sum(side.sum() for side in sides)
    leverage = sum(side @ side / side.sum() for side in sides if side.any()) / total
    clusters = total**2 / np.sum((sides[0] + sides[1]) ** 2)
    return float(leverage), float(clusters * (1 - leverage))
