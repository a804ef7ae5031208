"""Racing (Maron and Moore 1994): what adds nothing on the first folds is not fitted again."""

from dataclasses import replace

import numpy as np

from whymake.stats.learners.stacking import SIMPLE, CrossFit, blended_loss
from whymake.stats.learners.training import Training

_SPARED_ROWS = 100
"""The blend may lose as much as this many of all the rows add to its loss."""
_SURPRISE = 1.2
"""Survivors that end up this much worse than the best of the others began were chosen wrongly."""


def survivors(data: Training, predictions: np.ndarray, heat: CrossFit, rows: int) -> list[int]:
    """Drop candidates, the worst first, while the blend of the rest is all but as good.

    `data` and `predictions` are those that the `heat` was scored on, of so many `rows` in all.
    """
    kept = list(range(len(predictions)))
    limit = blended_loss(data, predictions) * (1 + _SPARED_ROWS / rows)
    for worst in np.argsort(-heat.table["loss"].to_numpy(), kind="stable")[:-1]:
        if blended_loss(data, predictions[fewer := [i for i in kept if i != worst]]) <= limit:
            kept = fewer
    return kept


def disappoints(final: CrossFit, first: CrossFit) -> bool:
    dropped = first.table[~first.table["model"].isin(final.table["model"])]
    return bool(final.table["loss"].min() > _SURPRISE * dropped["loss"].min())


def with_dropped(final: CrossFit, first: CrossFit) -> CrossFit:
    """The survivors' fit, in whose table the others keep their first fold's distance from them."""
    table, own = first.table.set_index("model"), final.table.set_index("model")
    leader = own["loss"].idxmin()
    if began := table["loss"][leader]:
        table["loss"] *= own["loss"][leader] / began
    table["weight"] = 0.0
    table.update(own[["loss", "weight"]])
    # A refit needs a candidate that has a name among the settings.
    best = first.best if first.best in SIMPLE and final.best not in SIMPLE else final.best
    return replace(final, best=best, table=table.reset_index())
