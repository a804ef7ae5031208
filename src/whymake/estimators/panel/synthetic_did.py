"""Synthetic difference in differences (Arkhangelsky and others 2021), with their penalties."""

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.block import DonorPanel
from whymake.estimators.panel.synthetic import SyntheticControl, synthesise
from whymake.spec.settings.panel import Synthetic
from whymake.stats.simplex import simplex_weights


def estimate(task: Task[Panel], options: Synthetic) -> Fit:
    return synthesise(task, options, match)


def match(block: DonorPanel) -> SyntheticControl:
    """Weight the donors to run parallel to the treated, and the earlier periods to the later."""
    before, after = np.hsplit(block.donors, [block.before])
    variance = np.diff(before).var(ddof=1)
    treated_rows = len(block.treated) * after.shape[1]
    donors = _parallel(
        before.T, block.treated[:, : block.before].mean(axis=0), np.sqrt(treated_rows) * variance
    )
    return SyntheticControl.of(
        block, donors, _parallel(before, after.mean(axis=1), 1e-12 * variance)
    )


def _parallel(candidates: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    """The blend of the columns that best matches the target, up to a constant."""
    centred = candidates - candidates.mean(axis=0)
    return simplex_weights(centred, target - target.mean(), penalty * len(target))
