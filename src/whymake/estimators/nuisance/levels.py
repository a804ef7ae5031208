"""What learners are told of categories with many levels.

They shrink small levels, and see no absorbed level at all, so the outcome's residuals are balanced
on every level afterwards. An experiment needs no such balance, and absorbs nothing here.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.features import standardise
from whymake.data.levels import absorbed, levels_of, without_levels
from whymake.data.outliers import LIKELY, tamed
from whymake.data.sample import Sample
from whymake.data.tails import Tails
from whymake.estimators.base import Task
from whymake.estimators.nuisance.crossfit import assign
from whymake.stats.normal_equations import solve

_MANY_LEVELS, _FEW_ROWS, _MOST_MEANS = 10, 50, 20
_PRIOR_ROWS = 4
"""A level's treated share is shrunk by so many rows. That of a lone row would be its own arm, and
its outcome in the other arm would be predicted from where no row lies."""
_FOLDS = 10
"""They are cheap, and a small level has few rows to spare."""


def absorbs(task: Task[Sample]) -> bool:
    return not task.randomised and bool(absorbed(task.sample))


def small_levels(sample: Sample) -> list[str]:
    """The categories that have many levels with few rows each."""
    counts = {name: column.nunique() for name, column in sample.x.select_dtypes("category").items()}
    return [name for name, k in counts.items() if k > _MANY_LEVELS and len(sample) < _FEW_ROWS * k]


def with_level_means(task: Task[Sample]) -> pd.DataFrame:
    """The covariates and, for a category with many small levels, each level's means.

    Learners must shrink such levels, which leaves some confounding. Holding the means of the
    treatment and the numbers fixed compares rows within a level (Mundlak 1978). The means take an
    absorbed category's place.
    """
    sample, means = task.sample, {}
    gone = absorbed(sample) if absorbs(task) else []
    for name in dict.fromkeys([*small_levels(sample), *gone]):
        numbers = sample.x.select_dtypes("number").iloc[:, :_MOST_MEANS]
        varying = [tamed(column.to_numpy(), LIKELY) for _, column in numbers.items()]
        codes = sample.x[name].cat.codes.to_numpy()
        sizes = np.bincount(codes, sample.w)[codes]
        for index, column in enumerate([sample.t, *varying]):
            mean = np.bincount(codes, sample.w * column)[codes] / sizes
            if index == 0 or not np.allclose(mean, column):
                means[f"\0{name} {index}"] = mean
        if not (sample.dose or task.randomised):
            rows, share = np.bincount(codes)[codes], np.average(sample.t, weights=sample.w)
            own = means[f"\0{name} 0"]
            means[f"\0{name} 0"] = share + (own - share) * rows / (rows + _PRIOR_ROWS)
    return sample.x.drop(columns=gone).assign(**means) if means else sample.x


def level_offset(task: Task[Sample], x: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """What absorbed levels add to `y` beyond `x` and the treatment, judged from other rows.

    Learners see more through less noise, so they are fitted to the rest. It is not added back to
    their predictions: it differs within a level, which the balance would not undo.
    """
    sample = task.sample
    if not absorbs(task):
        return np.zeros(len(sample))
    folds = assign(sample, _FOLDS, task.rng("levels"))
    return _held_out(sample, x.assign(**{"\0": sample.t}), y, folds).sum(axis=0)


def as_effects(sample: Sample, folds: np.ndarray | None = None) -> Sample:
    """With each absorbed category as a number: its level's effect on the outcome, out of fold."""
    if not (names := absorbed(sample)):
        return sample
    x = without_levels(sample).x
    if sample.outcome != sample.treatment:
        x = x.assign(**{"\0": sample.t})
    folds = assign(sample, _FOLDS, np.random.default_rng(0)) if folds is None else folds
    effects = dict(zip(names, _held_out(sample, x, sample.y, folds), strict=True))
    return replace(sample, frame=sample.frame.assign(**effects))


def _held_out(sample: Sample, x: pd.DataFrame, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    values = Tails.of(x).columns(x).values
    values = standardise(values[:, np.ptp(values, axis=0) > 0])
    return levels_of(sample).held_out(y - values @ solve(values, y, sample.w), folds)
