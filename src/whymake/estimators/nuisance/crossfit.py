"""Cross-fitting: folds that keep clusters whole, and each fold's predictions from the rest."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from math import isqrt

import numpy as np
import pandas as pd
import pyarrow as pa

from whymake.data.sample import Sample
from whymake.estimators.nuisance.encoding import Encoder
from whymake.spec.settings.learners import Learners
from whymake.stats.learners.racing import disappoints, survivors, with_dropped
from whymake.stats.learners.stacking import CrossFit, stack
from whymake.stats.learners.stages import BOTH_ARMS, Recipe, learn
from whymake.stats.learners.training import Bins, Training
from whymake.stats.subsampling import stratified_folds
from whymake.stats.threads import cores_for, spread
from whymake.stats.unstored import is_stored, unstored

_BLOCK = 100_000
_AMPLE_ROWS, _AMPLE_PER_COLUMN = 200_000, 1000

FoldJob = tuple[int, np.ndarray, Training]
"""A repetition, the rows to predict, and all the rows with their own draw for stopping."""
_NESTED = 0.1
_REPEATED_CELLS = 1_500_000
LARGE_CELLS = 200_000
"""From this size on, fits are dear enough, and one fold tells enough, to spare some of them."""
_RACED_FOLDS, _RACED_ROWS = 4, 400


def learnt_rows(rows: int, columns: int) -> int:
    """How many of so many rows the built-in models learn from. All the rows are predicted.

    Past a few hundred thousand, their error comes from their form, and hardly from noise.
    """
    return min(rows, max(isqrt(_AMPLE_ROWS * rows), _AMPLE_PER_COLUMN * columns))


def encoded(encoder: Encoder, x: pd.DataFrame) -> np.ndarray:
    """The built-in models' matrix. It is not held, if they will learn from only a part of it."""
    if len(x) <= 1.2 * learnt_rows(len(x), len(encoder.names)):
        return encoder(x)
    return unstored(lambda rows: encoder(x.iloc[rows]), len(x))


def training(sample: Sample, z: np.ndarray, y: np.ndarray, *, arms: bool = False) -> Training:
    """The sample's rows with this target. With `arms`, models of it also see the treatment."""
    binary = bool(((y == 0) | (y == 1)).all())
    t = sample.t if arms else None
    return Training(z, y, sample.w, binary, np.zeros(len(y), bool), Bins.of(z, t), t)


def cross_fit(
    sample: Sample,
    data: Training,
    candidates: Mapping[str, Recipe],
    splits: np.ndarray,
    rng: np.random.Generator,
) -> CrossFit:
    """Predict each fold from the others, and blend the candidates.

    On a large table an outcome's candidates race, over the first fold and then the first split.
    A treatment's do not, since methods that use one model of it choose among them.
    """
    names = list(candidates)
    shape = (len(names), len(splits), *([] if data.t is None else [2]), len(sample))
    predictions = np.zeros(shape)
    learnt = data
    at: np.ndarray | slice = np.s_[:]
    if not is_stored(data.z):
        learnt, at = data.thinned(learnt_rows(*data.z.shape))
    jobs, threads = fold_jobs(sample, data, splits, rng), cores_for(data.z.size)

    def run(jobs: list[FoldJob], *groups: list[int]) -> None:
        work = list(product(jobs, groups))
        workers = min(threads, len(work))
        spread(lambda each: fit(*each, threads // workers), work, workers)

    def fit(job: FoldJob, group: list[int], threads: int) -> None:
        repetition, test, rows = job
        own = replace(learnt, held_out=rows.held_out[at], threads=threads).take(~test[at])
        if learnt is not data and len(jobs) == 2:  # They share no rows, so neither need wait.
            own = replace(own, bins=Bins.of(own.z, own.t))
        predict = learn({names[i]: candidates[names[i]] for i in group}, own)
        del own
        for block in np.array_split(np.flatnonzero(test), 1 + len(test) // _BLOCK):
            predicted = predict(data.z[block], None if data.t is None else BOTH_ARMS)
            for index, values in zip(group, predicted.values(), strict=True):
                predictions[index, repetition][..., block] = values

    def blend(kept: list[int], repetitions: int) -> CrossFit:
        own = predictions[kept, :repetitions]
        return stack(data, [names[i] for i in kept], own, sample.cluster)

    everyone, first = list(range(len(names))), np.flatnonzero(jobs[0][1])
    large = data.z.size >= LARGE_CELLS and len(first) >= _RACED_ROWS and learnt is data
    if large and data.t is not None and len(names) > 1 and len(jobs) >= _RACED_FOLDS:
        starts = [recipe[:2] for recipe in candidates.values()]  # Only these share much work.
        run(jobs[:1], *([i for i in everyone if starts[i] == s] for s in dict.fromkeys(starts)))
        fold = data.take(first)
        heat = stack(fold, names, predictions[:, :1], sample.cluster, first)
        kept = survivors(fold, predictions[:, :1, ..., first], heat, len(sample))
        once = len(np.unique(splits[0]))
        run(jobs[1:once], kept)
        standing = blend(kept, 1)
        if disappoints(standing, heat):
            run(jobs[1:once], [i for i in everyone if i not in kept])
            standing, kept = blend(everyone, 1), everyone
        if len(splits) == 1:
            return with_dropped(standing, heat)
        kept = [kept[i] for i in survivors(data, predictions[kept, :1], standing, len(sample))]
        run(jobs[once:], kept)
        return with_dropped(blend(kept, len(splits)), with_dropped(standing, heat))
    run(jobs, everyone)
    if learnt is not data:  # Make room for the stack. Threads' heaps keep what they have freed.
        learnt = replace(learnt, z=learnt.z[:0].copy(), bins=data.bins)
        pa.system_memory_pool().release_unused()
    return stack(learnt, names, predictions, sample.cluster, at)


def fold_jobs(
    sample: Sample, data: Training, splits: np.ndarray, rng: np.random.Generator
) -> list[FoldJob]:
    """All randomness is drawn here, so that the folds can be fitted in any order."""
    return [
        (repetition, folds == fold, stopping(sample, data, rng))
        for repetition, folds in enumerate(splits)
        for fold in np.unique(folds)
    ]


def stopping(sample: Sample, data: Training, rng: np.random.Generator) -> Training:
    """Draw afresh the rows on which boosting decides when to stop."""
    return replace(data, held_out=assign(sample, 6 if len(sample) < 50_000 else 10, rng) == 0)


def assign(sample: Sample, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Both arms, and the events of a yes/no outcome, are spread evenly."""
    units = _units(sample)
    sizes = np.bincount(units)
    stratum = np.zeros(len(sizes), int)
    if not sample.dose:
        # 0 or 4 for a unit in one arm and 2 for one in both, counted from the first row's
        # arm, so that swapping the arms' names gives the same folds.
        other = np.bincount(units, sample.t != sample.t[0])
        stratum += 2 * (other > 0) + 2 * (other == sizes)
    if sample.binary:
        stratum += np.bincount(units, sample.y != sample.y[0]) > 0
    return stratified_folds(stratum, folds, rng)[units]


def splits(sample: Sample, learners: Learners, rng: np.random.Generator) -> np.ndarray:
    """A row of folds for each repetition. The smaller the table, the more of both."""
    n = len(sample)
    folds = learners.folds or (5 if n <= 50_000 else 3 if n <= 200_000 else 2)
    affordable = max(_REPEATED_CELLS // max(n * sample.width, 1), 1)
    repeats = learners.repeats or min(5 if n <= 2_000 else 3 if n <= 10_000 else 1, affordable)
    folds = min(folds, int(_units(sample).max()) + 1)
    return np.array([assign(sample, folds, rng) for _ in range(repeats)])


def _units(sample: Sample) -> np.ndarray:
    """The clusters, less those that must be split into rows for a model to learn their levels.

    Those hold the whole of a covariate's level, within which the treatment varies. A cluster
    that is treated as a whole is never split: a model would learn its noise, and hide it.
    """
    if sample.cluster is None:
        return sample.groups
    rows, nested = pd.DataFrame({"cluster": sample.groups, "t": sample.t}), np.zeros(len(sample))
    for _, column in sample.x.select_dtypes("category").items():
        spread = rows.groupby(column.cat.codes.to_numpy()).transform("nunique")
        nested += (spread["cluster"] == 1) & (spread["t"] > 1)
    if np.mean(nested > 0) <= _NESTED:
        return sample.groups
    return pd.factorize(np.where(nested > 0, -1 - np.arange(len(sample)), sample.groups))[0]
