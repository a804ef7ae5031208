"""All the rows of one outcome, each with its predicted effect under every arm."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.features import Columns, one_hot
from whymake.data.sample import Sample
from whymake.heterogeneity.stack import Stack, carried_over


@dataclass(frozen=True, eq=False)
class Population:
    """The contrasts share their control rows, and their stacks share folds."""

    frame: pd.DataFrame
    """The columns that effects depend on."""
    weights: np.ndarray
    folds: np.ndarray
    cluster: np.ndarray
    views: np.ndarray
    """By fold, then by row, then by contrast: effects from models that saw neither that fold nor
    that row."""
    effects: pd.DataFrame
    """A column for each contrast. A row of another arm gets the mean of all its models."""

    @classmethod
    def of(cls, models: Mapping[str, tuple[Sample, Stack]]) -> Self:
        rows = pd.DataFrame({"weight": [], "fold": [], "cluster": []}, pd.Index([], int))
        frames = []
        for sample, stack in models.values():
            index, weights = sample.frame.index, sample.unselected().w
            seen = index.isin(rows.index)
            if seen.any():
                weights = weights * rows["weight"][index[seen]].sum() / weights[seen].sum()
            units = np.arange(len(index)) if sample.cluster is None else sample.cluster
            fresh = units + (rows["cluster"].max() + 1 if len(rows) else 0)
            cluster = carried_over(rows["cluster"], sample, fresh)
            own = pd.DataFrame({"weight": weights, "fold": stack.folds, "cluster": cluster}, index)
            rows = pd.concat([rows, own[~seen]]) if len(rows) else own
            frames.append(sample.frame.loc[~seen, stack.features.like.columns])
        rows, frame = rows.sort_index(), _stacked(frames)
        views, effects = [], {}
        for contrast, (sample, stack) in models.items():
            view = np.empty((len(stack.views), len(rows)))
            places = rows.index.get_indexer(sample.frame.index)
            view[:, places] = stack.views
            for other, _ in models.values():
                if len(unseen := other.frame.index.difference(sample.frame.index)):
                    view[:, rows.index.get_indexer(unseen)] = stack.views_of(
                        other.frame.loc[unseen]
                    )
            effects[contrast] = view.mean(axis=0)
            effects[contrast][places] = stack.effects
            views.append(view)
        return cls(
            frame,
            rows["weight"].to_numpy(),
            rows["fold"].to_numpy(int),
            pd.factorize(rows["cluster"])[0],
            np.stack(views, axis=-1),
            pd.DataFrame(effects, rows.index),
        )

    def columns(self, frame: pd.DataFrame | None = None) -> Columns:
        """Its own columns, or those of other rows typed alike, as a rule reads them."""
        return one_hot(
            (self.frame if frame is None else frame)[self.frame.columns], drop_first=False
        )


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Their common columns. An arm may lack some levels of a category."""
    frame = pd.concat(frames, join="inner").sort_index()
    categories = frames[0].select_dtypes("category").columns.intersection(frame.columns)
    return frame.astype(dict.fromkeys(categories, "category"))
