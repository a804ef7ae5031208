"""The cross-fitted outcome at every dose."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.crossfit import FoldJob, fold_jobs, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.learners import learning
from whymake.estimators.nuisance.levels import level_offset, with_level_means
from whymake.spec.seeds import derive
from whymake.spec.settings.learners import Learner
from whymake.stats.learners.stacking import CrossFit, stack
from whymake.stats.learners.stages import FittedCandidates, learn
from whymake.stats.threads import cores_for, spread

_AVERAGED_ROWS = 50_000
_LEVELS = (0, 0.01, 0.025, *np.linspace(0.05, 0.95, 13), 0.975, 0.99, 1)


@dataclass(frozen=True, eq=False)
class ResponseSurface:
    """Predicted outcomes: straight lines between each row's predictions at the `nodes`."""

    nodes: np.ndarray
    factual: np.ndarray
    """At each row's own dose."""
    rows: np.ndarray
    """The rows that stand for the population: all of them, or a draw from a large table."""
    heights: np.ndarray
    """By node, then by one of those rows."""

    def at(self, doses: np.ndarray) -> np.ndarray:
        """By dose, then by one of the `rows`."""
        shares = [np.interp(doses, self.nodes, unit) for unit in np.eye(len(self.nodes))]
        return np.column_stack(shares) @ self.heights


def fit_surface(
    task: Task[Sample], choice: str | Learner, folds: np.ndarray
) -> tuple[ResponseSurface, CrossFit]:
    sample, rng = task.sample, task.rng("surface")
    columns = pd.concat([sample.frame[sample.treatment], with_level_means(task)], axis=1)
    encoder = Encoder.learn(columns, dose=sample.treatment)
    seed = derive(task.seed, "surface")
    encoded, candidates = learning(
        encoder, columns, encoder(columns), choice, arms=False, seed=seed, dose=sample.treatment
    )
    data = training(sample, encoded, sample.y).less(level_offset(task, columns, sample.y))
    nodes = np.union1d(np.quantile(sample.t, _LEVELS, method="nearest"), sample.doses or [])
    upper = np.searchsorted(nodes, sample.t).clip(1, len(nodes) - 1)
    along = (sample.t - nodes[upper - 1]) / (nodes[upper] - nodes[upper - 1])
    rows = np.sort(rng.permutation(len(sample))[:_AVERAGED_ROWS])

    def predict(model: FittedCandidates, which: np.ndarray, dose: np.ndarray | float) -> np.ndarray:
        z = data.z[which]
        z[:, 0] = (dose - encoder.centre[0]) / encoder.scale[0]
        return np.array(list(model(z, None).values()))

    def held_out(job: FoldJob) -> tuple[np.ndarray, np.ndarray]:
        """One fold's predictions by candidate: at its rows' own doses, and at each node."""
        _, test, stopped = job
        at = partial(predict, learn(candidates, replace(stopped, threads=1).take(~test)))
        low, high = (at(test, nodes[upper[test] - step]) for step in (1, 0))
        grid = np.stack([at(rows[test[rows]], node) for node in nodes], axis=1)
        return low + along[test] * (high - low), grid

    jobs = fold_jobs(sample, data, folds, rng)
    found = spread(held_out, jobs, cores_for(data.z.size))
    factual = np.empty((len(candidates), len(folds), len(sample)))
    heights = np.zeros((len(candidates), len(nodes), len(rows)))
    for (repetition, test, _), (own, grid) in zip(jobs, found, strict=True):
        factual[:, repetition, test] = own
        heights[..., test[rows]] += grid / len(folds)
    fit = stack(data, list(candidates), factual, sample.cluster)
    blended = np.tensordot(fit.table["weight"].to_numpy(), heights, axes=1)
    return ResponseSurface(nodes, fit.mean, rows, blended), fit
