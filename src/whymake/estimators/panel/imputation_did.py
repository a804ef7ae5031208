"""Each treated row against what the untreated rows predict for it (Borusyak, Jaravel and Spiess
2024), with Gardner's (2022) clustered error."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from whymake.data.panel import Panel
from whymake.estimators.base import Fit, Task
from whymake.estimators.panel.effect import fit_of
from whymake.estimators.panel.intervals import Intervals
from whymake.estimators.panel.regression import PanelRegression, regress, two_way
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.base import NoOptions
from whymake.spec.words import count

_SLIGHT = 1e-6


def estimate(task: Task[Panel], options: NoOptions) -> Fit:
    panel = task.sample
    fitted = imputed(panel)
    lost = int((panel.seen & ~predictable(panel)).sum())
    note = f"It leaves out {count(lost, 'treated row')} that no untreated rows predict."
    return fit_of(
        Intervals(task).headline(fitted.effect),
        fitted.note,
        note if lost else "",
        drift=fitted.drift,
    )


def imputed(panel: Panel) -> PanelRegression:
    """As the treated rows' weights vanish, they lose their say in the fixed effects and slopes,
    and the treatment's coefficient becomes the mean of their gaps to the prediction. With a dose,
    it is the total of the gaps over the total of the doses."""
    kept = panel.only(predictable(panel))
    if not (kept.seen & kept.d).any():
        raise NotApplicable(
            "No treated row can be predicted. That takes untreated rows of its unit and of its "
            "period, and controls that are seen both before and after adoption."
        )
    kept = kept.only(kept.seen.sum(axis=1, keepdims=True) > 1)
    size = np.where(kept.d, abs(kept.x), np.inf)
    slight = _SLIGHT * size[kept.d].mean() / size
    slighted = replace(kept, weights=kept.w * np.where(kept.d, slight, 1.0))
    return regress(slighted, *two_way(kept))


def predictable(panel: Panel) -> np.ndarray:
    """Where a chain of untreated rows links the unit to the period."""
    untreated = panel.seen & ~panel.d
    links = sparse.csr_array(untreated)
    _, parts = connected_components(sparse.block_array([[None, links], [links.T, None]]))
    known = parts[: len(panel.y), None] == parts[len(panel.y) :]
    for codes in panel.categories.values():
        known &= np.isin(codes, codes[untreated])
    return known
