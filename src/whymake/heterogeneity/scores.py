"""Each row's doubly robust score, by which every claim about who gains is judged."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.nuisance.models import bounded, outcome_model, propensity_model
from whymake.estimators.population.robust import Augmented
from whymake.estimators.population.tilting import weighted_mean
from whymake.heterogeneity.learners import robust_scores
from whymake.spec.results import Estimate
from whymake.stats.intervals import effective_dof, infer, rebuilt


@dataclass(frozen=True, eq=False)
class DoublyRobustScores:
    """From the shared cross-fitted models, so that its mean is the doubly robust `ate`."""

    sample: Sample
    values: np.ndarray
    propensity: np.ndarray

    @classmethod
    def of(cls, task: Task[Sample]) -> Self:
        sample = task.sample
        e = bounded(replace(task, estimand="ate"), propensity_model(task).mean)
        # Scaled so that each arm's weights add up to the number of rows.
        chance = np.where(sample.t == 1, e, 1 - e)
        chance *= np.bincount(sample.t.astype(int), sample.w / chance)[sample.t.astype(int)]
        chance /= len(sample)
        model = outcome_model(task)
        scores = robust_scores(sample.y, sample.t, chance, model.held_out)
        if balancer := Balancer.of_arms(task):
            # Only their level moves: slopes from all rows would tie each fold's scores to the rest.
            means = Augmented.of(replace(task, estimand="ate"), e, model.mean, balancer).means
            scores += means[1] - means[0] - np.average(scores, weights=sample.w)
        return cls(sample, scores, e)

    def mean(self, values: np.ndarray, rows: np.ndarray | float = 1.0) -> Estimate:
        """The mean of the values over these rows, or shares of rows."""
        return interval(*weighted_mean(values, self.sample.w * rows), self.sample.cluster)


def interval(value: float, influence: np.ndarray, cluster: np.ndarray | None) -> Estimate:
    """An estimate whose interval widens when a few rows dominate."""
    estimate = infer(value, influence, cluster, "ate")
    return rebuilt(replace(estimate, dof=min(estimate.dof, effective_dof(influence, cluster))))


def cells(estimate: Estimate, name: str) -> dict[str, float]:
    return {
        name: estimate.estimate,
        f"{name}_low": estimate.ci_low,
        f"{name}_high": estimate.ci_high,
    }


def places(
    priority: np.ndarray, weights: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The share of its fold that comes before each row, highest priority first.

    Ranks are within folds, because each fold has models of its own. Lots settle ties.
    """
    place, lots = np.empty(len(priority)), rng.random(len(priority))
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        rows = rows[np.lexsort((lots[rows], -priority[rows]))]
        place[rows] = (np.cumsum(weights[rows]) - weights[rows] / 2) / weights[rows].sum()
    return place
