"""Random unit effects and a level for each period, by Swamy and Arora's least squares."""

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel import placebo
from whymake.estimators.panel.covariates import numeric
from whymake.estimators.panel.effect import clustered, fit_of
from whymake.estimators.panel.fixed_effects import labelled, within
from whymake.estimators.panel.regression import PanelRegression, partial_out, unexplained
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.base import NoOptions
from whymake.stats.normal_equations import inverse


def estimate(task: Task[Panel], options: NoOptions) -> Fit:
    panel = task.sample
    if panel.count(panel.ever) <= placebo.FEW:
        raise NotApplicable(
            f"It treats the levels of the treated {panel.noun}s as a random sample, which takes "
            f"more than {placebo.FEW} of them."
        )
    fitted = generalised(panel, within(panel))
    return fit_of(labelled(clustered(panel, fitted.effect), panel), drift=fitted.drift)


def generalised(panel: Panel, fixed: PanelRegression) -> PanelRegression:
    """Take from each unit a share `theta` of its mean, then regress as usual."""
    seen = panel.seen.astype(float)
    sizes = seen.sum(axis=1, keepdims=True)
    matrices = [np.where(panel.seen, m, 0.0) for m in (panel.y, panel.d, *numeric(panel))]
    ratio = _variance_ratio(panel, matrices, fixed)
    theta = 1 - 1 / np.sqrt(1 + sizes * ratio)
    # The periods' levels come from their normal equations, which spares a column for each.
    pull = ratio / (1 + sizes * ratio)
    normal = inverse(np.diag(seen.sum(axis=0)) - seen.T @ (pull * seen))

    def transformed(matrix: np.ndarray) -> np.ndarray:
        levels = normal @ (matrix - seen * pull * matrix.sum(axis=1, keepdims=True)).sum(axis=0)
        left = matrix - seen * levels
        return (left - theta * left.sum(axis=1, keepdims=True) / sizes)[panel.seen]

    return partial_out(panel, np.column_stack([transformed(m) for m in matrices]), panel.length)


def _variance_ratio(panel: Panel, matrices: list[np.ndarray], fixed: PanelRegression) -> float:
    """The variance between the units' levels, over that within a unit."""
    sizes = panel.seen.sum(axis=1)
    spare = fixed.effect.n - (sizes > 1).sum() - (fixed.effect.parameters or 1) + 1
    inside = fixed.residuals @ fixed.residuals / max(spare, 1)
    means = np.column_stack([*(m.sum(axis=1) for m in matrices), panel.seen]) / sizes[:, None]
    left, rank = unexplained(means, np.ones(len(means)))
    if rank >= len(left) or inside == 0:
        raise NotApplicable("There is too little variation to tell the units' levels from noise.")
    between = np.sum(left**2) / (len(left) - rank)
    return float(np.clip(between / inside - np.mean(1 / sizes), 0.0, 1e8))
