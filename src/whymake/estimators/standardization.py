"""The g-formula: predict each row's outcome under both conditions, and average the difference."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from whymake.data.features import Terms, standardise
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Task
from whymake.estimators.dose.effect import require_observed
from whymake.estimators.population.scores import Logistic
from whymake.estimators.population.tilting import difference, target, weighted_mean
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.settings.strata import Standardization
from whymake.spec.words import count
from whymake.stats.glm import logistic, logistic_influence
from whymake.stats.intervals import rebuilt
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent
from whymake.stats.splines import Spline

Design = Callable[[np.ndarray], np.ndarray]
"""From each row's treatment to the columns of the outcome model."""

_DOSE_KNOTS = 4


def validate(sample: Sample, options: Standardization) -> None:
    Terms.of(sample, options.terms, treatment=True)
    if options.link == "logit" and not sample.binary:
        raise StudyError(f"`link: logit` needs a yes/no outcome, and `{sample.outcome}` is not.")


def estimate(task: Task[Sample], options: Standardization) -> Fit:
    sample = task.sample
    require_arms(sample, rows=3)
    require_observed(sample)
    terms = Terms.of(sample, options.terms, treatment=True)
    pooled = sample.treatment in terms.variables
    design, note = _pooled(sample, terms) if pooled else _interacted(sample, terms)
    estimand, conditions, step = _question(task)
    population = sample.w * _share(task, None if pooled else options.terms)
    observed, altered = _estimable(sample, design, conditions, population)
    logit = options.link == "logit" or (options.link is None and sample.binary)
    predictions, influence, dof, weights = (_logistic if logit else _linear)(
        sample, observed, altered, population
    )
    means = np.zeros(2)
    for arm in (0, 1):
        means[arm], spread = weighted_mean(predictions[arm], population)
        influence[:, arm] += spread
    result, pair = difference(sample, means / step, influence / step, estimand)
    result = rebuilt(replace(result, dof=min(result.dof, dof), note=note))
    if sample.dose and not sample.doses:
        return Fit(result)
    table = pd.DataFrame({"treated": [False, True], "mean": means})
    table["se"] = np.sqrt(np.diag(pair.covariance))
    return Fit(result, Findings.of(standardised_means=table), weights=weights, means=pair)


def _question(task: Task[Sample]) -> tuple[str, list[np.ndarray], float]:
    """The estimand, each row's treatment under the two conditions, and what to divide by."""
    sample = task.sample
    if sample.dose and not sample.doses:
        nudge = 1e-5 * sample.t.std()
        return "average_slope", [sample.t, sample.t + nudge], nudge
    conditions = [np.full(len(sample), t) for t in sample.doses or (0.0, 1.0)]
    return "ate" if sample.dose else task.estimand, conditions, 1.0


def _share(task: Task[Sample], terms: str | None) -> np.ndarray:
    """Each row's share of the target population. Only `ato` depends on the propensity."""
    sample = task.sample
    if sample.dose:
        return np.ones(len(sample))
    propensity = Logistic.of(sample, terms).scores if task.estimand == "ato" else sample.t
    return target(sample.t, propensity, task.estimand)


def _pooled(sample: Sample, terms: Terms) -> tuple[Design, str]:
    def design(t: np.ndarray) -> np.ndarray:
        frame = sample.with_column(sample.treatment, t).frame
        return np.column_stack([t, terms.columns(frame).values])

    return design, "One model of all rows, as `terms` names the treatment."


def _interacted(sample: Sample, terms: Terms) -> tuple[Design, str]:
    """A model for each arm; for a dose, a spline whose slope varies with each column."""
    x = terms.columns(sample.frame).values
    x = x[:, independent(x)]
    x = x - x.mean(axis=0)
    if sample.dose:
        spline, centre = Spline.of(sample.t, _DOSE_KNOTS), sample.t.mean()
        return lambda t: np.hstack([spline(t)[:, 1:], x, (t - centre)[:, None] * x]), ""
    varied = x
    for arm in (1, 0):
        varied = varied[:, independent(varied[sample.t == arm])]
    require_arms(sample, rows=varied.shape[1] + 3)
    note = ""
    if lost := x.shape[1] - varied.shape[1]:
        note = f"The arms share the slope of {count(lost, 'term')} that one arm cannot estimate."
    return lambda t: np.column_stack([t, x, t[:, None] * varied]), note


def _estimable(
    sample: Sample, design: Design, conditions: list[np.ndarray], population: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The independent columns, as observed and under each condition."""
    observed, altered = design(sample.t), [design(t) for t in conditions]
    kept = independent(observed)
    if len(sample) <= len(kept) + 2:
        raise NotApplicable(f"{len(sample)} rows are too few for {len(kept) + 1} coefficients.")
    if len(kept) < observed.shape[1]:
        # Dropping a redundant column is harmless only if it stays redundant under both conditions.
        change = population @ (altered[1] - altered[0]) / population.sum()
        scale = np.where(np.ptp(observed, axis=0) > 0, observed.std(axis=0), 1.0)
        centred = (observed - observed.mean(axis=0)) / scale
        change /= scale
        follows = change[kept] @ np.linalg.lstsq(centred[:, kept], centred)[0]
        if not np.allclose(follows, change, atol=1e-5 * np.abs(change).max()):
            raise NotApplicable(
                f"In these {len(sample):,} rows, some term that holds `{sample.treatment}` is "
                "determined by the others, so the effect cannot be told apart from theirs."
            )
    return observed[:, kept], [each[:, kept] for each in altered]


_Model = tuple[list[np.ndarray], np.ndarray, float, np.ndarray | None]
"""Predictions under each condition, what fitting adds to their means' influence values, the
degrees of freedom, and the weight of each row's outcome."""


def _linear(
    sample: Sample, observed: np.ndarray, altered: list[np.ndarray], population: np.ndarray
) -> _Model:
    model = LeastSquares(observed, sample.y, sample.w, sample.cluster)
    centre, level = sample.w @ observed / len(sample), sample.w @ sample.y / len(sample)
    shifts = [population @ each / population.sum() - centre for each in altered]
    influence = np.column_stack([model.influence(shift) for shift in shifts])
    contrast = shifts[1] - shifts[0]
    return (
        [level + (each - centre) @ model.coefficients for each in altered],
        influence + (sample.w * model.residuals)[:, None],
        model.infer(contrast, "").dof,
        None if sample.dose else model.loadings(contrast) * (2 * sample.t - 1),
    )


def _logistic(
    sample: Sample, observed: np.ndarray, altered: list[np.ndarray], population: np.ndarray
) -> _Model:
    x = standardise(observed)
    coefficients = logistic(x, sample.y, sample.w)
    fitted = expit(x @ coefficients)
    arms = [slice(None)] if sample.dose else [sample.t == 0, sample.t == 1]
    if any(np.abs(sample.y - fitted)[arm].max() < 1e-3 for arm in arms):
        raise NotApplicable(
            f"A logistic model predicts an arm's outcomes perfectly in these {len(x):,} rows, "
            "which leaves no error to estimate. Set `link: identity`."
        )
    risks, influence = [], []
    for each in altered:
        z = np.insert((each - observed.mean(axis=0)) / observed.std(axis=0), 0, 1.0, axis=1)
        risks.append(risk := expit(z @ coefficients))
        gradient = (population * risk * (1 - risk)) @ z / population.sum()
        influence.append(logistic_influence(x, sample.y, sample.w, fitted, gradient))
    dof = len(x) - x.shape[1]
    return risks, np.column_stack(influence) * np.sqrt(len(x) / dof), dof, None
