"""Per-row effects from a stack of learners, none of which has seen the row.

One set of learners is fitted for each pair of folds, on the rows outside both. The sets that lack
fold k predict every other fold without having seen it either, which chooses the stack's weights,
and their average then predicts fold k. So no outcome of fold k reaches its effects by any path.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.features import Columns, one_hot
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Task
from whymake.estimators.nuisance.crossfit import assign, stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.models import bounded, propensity_model
from whymake.heterogeneity.learners import CONSTANT, fit_learners, precision, robust_scores
from whymake.stats.learners.stacking import blend
from whymake.stats.learners.training import Training
from whymake.stats.threads import cores_for, spread

_FEWEST_ROWS, _FEWEST_CLUSTERS = 50, 10

_Model = Callable[[np.ndarray], np.ndarray]
"""As `fit_learners` gives: a row of effects for each learner, then the two outcomes."""


@dataclass(frozen=True, eq=False)
class Features:
    """The columns that effects depend on, as learners take them.

    A blank number becomes the median and a flag. A blank category is none of its levels.
    """

    like: pd.DataFrame
    """The columns and their types, with no rows."""
    medians: pd.Series
    flagged: tuple[str, ...]
    encoder: Encoder

    @classmethod
    def learn(cls, x: pd.DataFrame) -> Self:
        numbers = x.select_dtypes("number")
        medians = numbers.median().fillna(0.0)
        flagged = tuple(numbers.columns[numbers.isna().any()])
        return cls(x.iloc[:0], medians, flagged, Encoder.learn(x.fillna(medians)))

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        x = frame[self.like.columns]
        z = self.encoder(x.fillna(self.medians))
        return np.hstack([z, x[list(self.flagged)].isna()]) if self.flagged else z

    def plain(self, frame: pd.DataFrame) -> Columns:
        """The columns in their own units, with blank numbers left blank."""
        return one_hot(frame[self.like.columns], drop_first=False)


@dataclass(frozen=True, eq=False)
class Stack:
    features: Features
    folds: np.ndarray
    models: Mapping[tuple[int, int], _Model]
    """By the pair of folds that they have not seen."""
    weights: np.ndarray
    """By fold, then by learner."""
    views: np.ndarray
    """By fold, then by row: effects from models that saw neither that fold nor that row."""
    baselines: np.ndarray
    """Each row's predicted outcome without the treatment."""
    table: pd.DataFrame
    """Each learner's `weight`, and how far its held-out loss is below that of one effect."""

    @property
    def effects(self) -> np.ndarray:
        return self.views[self.folds, np.arange(len(self.folds))]

    def predict(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The effects and baselines of other rows, averaged over all the models."""
        z, total = self.features(frame), np.zeros((2, len(frame)))
        for pair, model in self.models.items():
            predicted = model(z)
            total += self.weights[list(pair)].mean(axis=0) @ predicted[:-2], predicted[-2]
        return total[0] / len(self.models), total[1] / len(self.models)

    def views_of(self, frame: pd.DataFrame) -> np.ndarray:
        """As `views`, for rows that no model has seen."""
        z, views = self.features(frame), np.zeros((len(self.weights), len(frame)))
        for pair, model in self.models.items():
            views[list(pair)] += self.weights[list(pair)] @ model(z)[:-2]
        return views / (len(views) - 1)

    @classmethod
    def fit(
        cls,
        task: Task[Sample],
        columns: Sequence[str],
        learners: Sequence[str],
        known: pd.Series | None = None,
    ) -> Self:
        """`known` has the folds that another contrast gave its rows, which they keep."""
        sample, rng = task.sample, task.rng("stack")
        require_arms(sample, _FEWEST_ROWS, _FEWEST_CLUSTERS)
        features = Features.learn(sample.frame[list(columns)])
        data = training(sample, features(sample.frame), sample.y, arms=True)
        e = bounded(replace(task, estimand="ate"), propensity_model(task).mean)
        chance = np.where(sample.t == 1, e, 1 - e)
        names = [CONSTANT, *dict.fromkeys(learners)]
        count = 5 if len(sample) <= 20_000 else 4 if len(sample) <= 100_000 else 3
        count = count if known is None else int(known.max()) + 1
        folds = assign(sample, count, rng)
        folds = folds if known is None else carried_over(known, sample, folds)
        jobs = {pair: stopping(sample, data, rng) for pair in combinations(range(count), 2)}

        def without(pair: tuple[int, int]) -> _Model:
            rows = ~np.isin(folds, pair)
            require_arms(sample.take(rows), rows=10, clusters=1)
            return fit_learners(replace(jobs[pair], threads=1).take(rows), chance[rows], names)

        models = dict(zip(jobs, spread(without, list(jobs), cores_for(data.z.size)), strict=True))

        def judge(predicted: np.ndarray) -> Training:
            scores = robust_scores(sample.y, sample.t, chance, predicted[-2:])
            return replace(data, y=scores, weights=sample.w * precision(chance), binary=False)

        seen = _predictions(models, data.z, folds, len(names) + 2)
        weights = np.array([_weights(judge(v), v[:-2], folds != k) for k, v in enumerate(seen)])
        views = np.einsum("fl,fln->fn", weights, seen[:, :-2])
        own = seen[folds, :, np.arange(len(sample))].T
        effects = np.vstack([own[:-2], views[folds, np.arange(len(sample))]])
        table = _table(judge(own), effects, names, weights)
        return cls(features, folds, models, weights, views, own[-2], table)


def carried_over(known: pd.Series, sample: Sample, fresh: np.ndarray) -> np.ndarray:
    """For each row, the code that it or its cluster is known by, or else its fresh one."""
    codes = known.reindex(sample.frame.index)
    if sample.cluster is not None:
        codes = codes.fillna(codes.groupby(sample.cluster).transform("first"))
    return np.where(codes.isna(), fresh, codes).astype(int)


def _predictions(
    models: Mapping[tuple[int, int], _Model], z: np.ndarray, folds: np.ndarray, outputs: int
) -> np.ndarray:
    """By fold, then by output, then by row: from models that saw neither that fold nor that row."""
    seen = np.zeros((folds.max() + 1, outputs, len(z)))
    for pair, model in models.items():
        for own, other in (pair, pair[::-1]):
            predicted = model(z[folds == own])
            seen[other][:, folds == own] = predicted
            seen[own][:, folds == own] += predicted / (len(seen) - 1)
    return seen


def _weights(judged: Training, effects: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The blend with the least loss on these rows. A lone learner is used as it is."""
    if len(effects) == 2:
        return np.array([0.0, 1.0])
    return blend(judged.take(rows), effects[:, None, rows])


def _table(
    judged: Training, effects: np.ndarray, names: list[str], weights: np.ndarray
) -> pd.DataFrame:
    losses = np.average((effects - judged.y) ** 2, axis=1, weights=judged.weights)
    return pd.DataFrame(
        {
            "learner": [*names, "stack"],
            "weight": [*weights.mean(axis=0), 1.0],
            "improvement": losses[0] - losses,
            "spread": effects.std(axis=1),
        }
    )
