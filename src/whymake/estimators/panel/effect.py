"""An effect that is linear in a panel's outcome, its clustered error, and its `Fit`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.panel import Panel
from whymake.estimators.base import Fit
from whymake.estimators.panel import placebo
from whymake.spec.findings import Findings
from whymake.spec.level import confidence
from whymake.spec.results import Estimate
from whymake.stats.intervals import critical, unit_sums, wald

MANY = 50
"""From this many effective degrees of freedom on, the usual clustered interval stands."""


@dataclass(frozen=True)
class PanelEffect:
    """An estimate, and how it rests on each unit."""

    value: float
    influence: np.ndarray
    """Each unit's part of the estimate's error."""
    mass: np.ndarray
    """The weight that the estimate puts on each unit, in whichever role."""
    treated: np.ndarray
    """The positions of the units whose effect this is."""
    contrast: np.ndarray
    """For each of those, the weight of each of its periods."""
    n: int
    """The number of rows behind it."""
    parameters: int | None = None
    """Those that a regression's usual correction counts. Other estimators have none."""

    def part(self, units: np.ndarray) -> Self:
        """With only the error that these units bring, given as a mask."""
        own = units[self.treated]
        return replace(
            self,
            influence=self.influence * units,
            mass=self.mass * units,
            treated=self.treated[own],
            contrast=self.contrast[own],
        )


def clustered(panel: Panel, effect: PanelEffect) -> Estimate:
    """The usual clustered error, with an interval that is wider if few clusters carry it."""
    used = panel.count(effect.mass > 1e-12)
    leverage, dof = _effective(panel, effect)
    if dof < 0.9:
        reason = (
            f"One side of the comparison rests almost wholly on a single {panel.noun}, whose "
            f"noise cannot be told from an effect. A {confidence()} interval needs more "
            f"{panel.noun}s."
        ) + " With covariates, they must be like the treated." * bool(panel.covariates)
        return placebo.unbounded(effect.value, reason, effect.n)
    plain = max(float(np.linalg.norm(unit_sums(effect.influence, panel.cluster))), panel.rounding)
    se = plain
    if effect.parameters is not None:
        se *= np.sqrt(used / (used - 1) * (effect.n - 1) / max(effect.n - effect.parameters, 1))
    method = f"clustered by {panel.noun}" if panel.cluster is None else "clustered"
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


def fit_of(result: Estimate, *notes: str, drift: float, **tables: pd.DataFrame) -> Fit:
    """`drift` is the bias from the treated units gaining one on the others in each period."""
    note = " ".join(filter(None, [result.note, *notes]))
    tables["drift"] = pd.DataFrame({"bias": [float(drift)]})
    return Fit(replace(result, note=note), Findings(tables))
