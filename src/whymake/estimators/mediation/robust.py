"""Natural effects, cross-fitted and multiply robust (Tchetgen Tchetgen and Shpitser 2012).

The indirect effect is E[Y(1, M(1)) − Y(1, M(0))], and the direct effect is the rest. Bayes' rule
turns the ratio of the mediators' densities into one of propensities, and a nested regression takes
the place of an integral over them (Farbmacher et al. 2022), so they may be many and of any type.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logit

from whymake.data.features import Codes
from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Means, Noise, Task
from whymake.estimators.nuisance.balancing import Balancer, balanced_columns
from whymake.estimators.nuisance.models import bounded, fit_nuisances, outcome_model
from whymake.estimators.population.robust import Augmented
from whymake.estimators.population.tilting import arm_shares, balancing_weights, difference
from whymake.spec.errors import NotApplicable
from whymake.stats.intervals import covariance, rebuilt
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

_EDGE, _LEAST_CAP = 1e-4, 40


@dataclass(frozen=True, eq=False)
class Natural:
    """The total and the indirect effect in one sample, whose task has its shared fits."""

    task: Task[Sample]
    total: Augmented
    dof: float
    indirect: float
    influence: np.ndarray
    noise: Noise
    """The indirect effect's, from what the mediators leave of the treated rows' outcomes."""
    carried: np.ndarray
    """What the mediators add to each row's predicted outcome, beyond its arm and covariates."""
    ratio: np.ndarray
    """How much likelier each row's mediators are without the treatment than with it."""

    @classmethod
    def of(cls, task: Task[Sample]) -> Self:
        sample, shared, estimand = task.sample, task.shared, task.estimand
        propensity, balancer = bounded(task, shared.propensity.mean), Balancer.of_arms(task)
        total = Augmented.of(task, propensity, shared.outcome.mean, balancer)

        wider = replace(sample, covariates=(*sample.covariates, *sample.mediators))
        given = fit_nuisances(
            replace(task, sample=wider, shared=None, randomised=False), shared.learners
        )
        odds = [logit(each.propensity.mean.clip(_EDGE, 1 - _EDGE)) for each in (shared, given)]
        ratio = np.exp(odds[0] - odds[1])
        weights = sample.w * balancing_weights(sample.t, propensity, estimand)
        crossed = arm_shares(sample, weights * ratio.clip(max=largest_ratio(sample)))[1]

        # Learners shrink the mediators' slopes in both models, and the errors multiply. So the
        # residuals are regressed with no penalty, which balances those columns exactly.
        assert given.outcome
        left = sample.y - given.outcome.held_out[1]
        model = LeastSquares(_columns(wider), left, sample.w * sample.t, sample.cluster)
        loadings = sample.t * total.noise.loadings - crossed
        loadings += model.loadings((total.noise.loadings - loadings) @ model.x)
        residuals = sample.t * model.residuals

        predicted = sample.with_column(sample.outcome, sample.y - model.residuals)
        nested = replace(
            task, sample=predicted.about(sample.outcome), shared=replace(shared, outcome=None)
        )
        moved = Augmented.of(nested, propensity, outcome_model(nested).mean, balancer)
        influence = moved.influence @ [-1, 1] + len(sample) * model.inflated(loadings) * residuals
        dof = difference(sample, total.means, total.influence, estimand)[0].dof
        return cls(
            task,
            total,
            min(dof, balancer.dof) if balancer else dof,
            moved.means @ [-1, 1] + loadings @ residuals,
            influence,
            Noise(loadings, residuals),
            moved.noise.residuals,
            ratio,
        )

    def parts(self) -> dict[str, Fit]:
        total, influence = self.total.means @ [-1, 1], self.total.influence @ [-1, 1]
        loadings = self.total.noise.loadings - self.noise.loadings
        left = Noise(loadings, self.total.noise.residuals - self.carried)
        return {
            "total": self.fit(total, influence, self.total.noise),
            "direct": self.fit(total - self.indirect, influence - self.influence, left),
            "indirect": self.fit(self.indirect, self.influence, self.noise),
        }

    def fit(self, value: float, influence: np.ndarray, noise: Noise | None = None) -> Fit:
        """Any part of the effect, with the means that put it on a relative scale."""
        sample, values, both = self.task.sample, np.array([0, value]), np.outer(influence, [0, 1])
        found = difference(sample, values, both, self.task.estimand)[0]
        spread = covariance(self.total.influence[:, :1] + both, sample.cluster)[0]
        return Fit(
            rebuilt(replace(found, dof=min(found.dof, self.dof))),
            means=Means(self.total.means[0] + values, spread),
            noise=noise,
        )


def largest_ratio(sample: Sample) -> float:
    """Where the weights are cut off, which rises with the rows as a propensity's bound falls."""
    rows = 2 * sample.arms[1]
    return max(np.sqrt(rows) * np.log(rows) / 5, _LEAST_CAP)


def _columns(sample: Sample) -> np.ndarray:
    """Those that the treated rows can fit: the mediators', and the covariates' if there is room."""
    treated = sample.t == 1
    own = sample.frame[list(sample.mediators)]
    for x in (balanced_columns(sample), Codes.of(own).columns(own).values):
        kept = independent(x[treated])
        if 0 < len(kept) < treated.sum() / 2:
            return x[:, kept]
    raise NotApplicable("The treated rows are too few, or too alike, to show what a mediator does.")
