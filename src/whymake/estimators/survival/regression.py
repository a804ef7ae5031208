"""Standardisation over cause-specific Cox models, with a baseline hazard for each arm.

So the arms' curves may cross, and only the covariates are taken to act proportionally.
"""

from dataclasses import replace

import numpy as np

from whymake.data.features import controls, standardise
from whymake.data.follow_up import COMPETING, EVENT
from whymake.data.sample import Sample
from whymake.estimators import regression
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Task
from whymake.estimators.population.scores import Logistic
from whymake.estimators.population.tilting import difference, target
from whymake.estimators.survival.curves import curves_of
from whymake.estimators.survival.hazards import Hazards, blocks
from whymake.estimators.survival.transformation import marginal_hazards, measure_column
from whymake.spec.errors import NotApplicable
from whymake.spec.settings.adjustment import Regression
from whymake.stats.cox import Cox, relative_hazard

validate = regression.validate
_EVENTS_PER_COLUMN = 2


def estimate(task: Task[Sample], options: Regression) -> Fit:
    sample = task.sample
    require_arms(sample, rows=2)
    x = standardise(controls(sample, options.terms).values)[:, 1:]
    hazards, slopes = _fitted(sample, x)
    population = target_population(task)
    size, own = len(hazards.grid.times), measure_column(sample)
    # Each column of the answer is a constant plus these weights times the curve of risks.
    shares = np.column_stack([np.eye(size), -hazards.grid.time_lost])
    constants = np.append(np.zeros(size), hazards.rows.horizon)
    if task.quick:
        shares, constants = shares[:, -2:], constants[-2:]
    arms = [_standardised(hazards, arm, x, slopes, population, shares) for arm in (0, 1)]
    means = constants + np.array([mean for mean, _ in arms])

    def column(at: int) -> tuple[np.ndarray, np.ndarray]:
        return means[:, at], np.column_stack([influence[:, at] for _, influence in arms])

    result, pair = difference(sample, *column(own), task.estimand)
    return Fit(
        replace(result, note="A Cox model with a baseline for each arm, standardised."),
        means=pair,
        contributions=column(own)[1] @ [-1, 1] / len(sample),
        curves=None if task.quick else curves_of(sample, hazards, map(column, range(size + 1))),
    )


def target_population(task: Task[Sample]) -> np.ndarray:
    """Each row's weight in the average. Only `ato` needs a propensity, which is logistic."""
    if task.estimand != "ato":
        return regression.population(task)
    return task.sample.w * target(task.sample.t, Logistic.of(task.sample, None).scores, "ato")


def _fitted(sample: Sample, x: np.ndarray) -> tuple[Hazards, dict[int, np.ndarray]]:
    """The hazards and, for each cause that has a model, its coefficients' influence values."""
    hazards = marginal_hazards(sample, sample.w)
    relative, slopes = hazards.relative.copy(), {}
    for cause in (EVENT, COMPETING):
        event = hazards.rows.ending == cause
        if x.shape[1] and event.sum() >= _EVENTS_PER_COLUMN * x.shape[1]:
            cox = Cox(event, sample.w, tuple(hazards.risk_sets[cause]))
            score = x @ cox.fit(x)
            relative[cause], slopes[cause] = relative_hazard(score), cox.influence(x, score)
        elif x.shape[1] and cause == EVENT:
            raise NotApplicable(
                f"The {event.sum():,} events by the horizon are too few for a Cox model of "
                f"{x.shape[1]:,} columns."
            )
    return replace(hazards, relative=relative), slopes


def _standardised(
    hazards: Hazards,
    arm: int,
    x: np.ndarray,
    slopes: dict[int, np.ndarray],
    population: np.ndarray,
    shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The population's mean of each weighted sum of risks in this arm, and influence values."""
    n, size = len(x), len(shares)
    population, causes = population / population.sum(), (EVENT, COMPETING)
    influence = np.empty((n, shares.shape[1]), order="F")
    # Derivatives of the mean curve by each interval's baseline hazard, and by each coefficient.
    by_step, by_slope = np.zeros((2, size, size)), np.zeros((2, x.shape[1], size))
    for rows in blocks(np.arange(n)):
        risk, free = hazards.predict(arm, rows)
        influence[rows] = risk @ shares
        for cause in causes if hazards.cumulative[COMPETING, arm].any() else causes[:1]:
            # More hazard in an interval brings or prevents events there, and removes later ones.
            weights = population[rows] * hazards.relative[cause, arm, rows]
            direct = risk + free * (cause == EVENT)
            by_step[cause] += (weights @ direct)[:, None] - weights @ risk
            cumulative = hazards.cumulative[cause, arm]
            moved = (direct * np.diff(cumulative, prepend=0)).cumsum(axis=1) - cumulative * risk
            by_slope[cause] += (x[rows].T * weights) @ moved
    means = population @ influence
    influence = n * population[:, None] * (influence - means)
    for cause in causes:
        steps = np.triu(by_step[cause]) @ shares
        own, drift = _of_baseline(hazards, cause, arm, x, steps)
        influence += own
        if cause in slopes:
            influence += slopes[cause] @ (by_slope[cause] @ shares - drift)
    return means, influence


def _of_baseline(
    hazards: Hazards, cause: int, arm: int, x: np.ndarray, derivatives: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Influence values that pass through one baseline, and how far each coefficient lowers it."""
    sets, risk = hazards.risk_sets[cause][arm], hazards.relative[cause, arm]
    at_risk, failing = sets.sums(risk)
    left = np.where(at_risk - failing > 1e-9 * at_risk, at_risk - failing, np.inf)
    derivatives = derivatives[np.searchsorted(hazards.grid.times, hazards.baseline(cause, arm)[0])]
    jumps = derivatives / left[:, None]
    accrued = np.vstack([np.zeros(jumps.shape[1]), jumps * (sets.events / at_risk)[:, None]])
    influence = -risk[:, None] * accrued.cumsum(axis=0)[sets.reached]
    influence[sets.failed] += jumps[sets.slot]
    lowered = sets.sums(risk, x)[0].T * sets.baseline(risk) / at_risk
    return len(x) * sets.weights[:, None] * influence, lowered @ derivatives
