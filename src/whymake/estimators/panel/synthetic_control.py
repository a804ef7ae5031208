"""Synthetic control (Abadie, Diamond and Hainmueller 2010), on all outcomes before adoption."""

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.block import DonorPanel
from whymake.estimators.panel.synthetic import SyntheticControl, synthesise
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.panel import Synthetic
from whymake.stats.simplex import simplex_weights

MOST_TREATED = 50


def estimate(task: Task[Panel], options: Synthetic) -> Fit:
    if (treated := task.sample.ever.sum()) > MOST_TREATED:
        raise NotApplicable(
            f"It is meant for a few treated units, at most {MOST_TREATED}, and there are "
            f"{treated:,}."
        )
    return synthesise(task, options, match)


def match(block: DonorPanel) -> SyntheticControl:
    before = slice(block.before)
    donors = simplex_weights(block.donors[:, before].T, block.treated[:, before].mean(axis=0))
    return SyntheticControl.of(block, donors, np.zeros(block.before))
