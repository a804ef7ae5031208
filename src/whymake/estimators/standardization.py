"""The g-formula: predict each row's outcome under both conditions, and average the difference.

causallib fits the outcome model and predicts under each treatment. It cannot shift each row's own
dose, as a slope needs, and refits do without it for speed, so those call the model themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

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

Design = Callable[[np.ndarray, pd.DataFrame], np.ndarray]
"""From each row's treatment and covariates to the columns of the outcome model."""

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
    x, design, note = _pooled(sample, terms) if pooled else _interacted(sample, terms)
    estimand, conditions, step = _question(task)
    population = sample.w * _share(task, None if pooled else options.terms)
    observed, *altered = (design(t, x) for t in (sample.t, *conditions))
    kept = _estimable(sample, observed, altered, population)
    observed, altered = observed[:, kept], [each[:, kept] for each in altered]
    logit = (options.link or sample.kind.link) == "logit"
    model = _Logit(sample) if logit else _Linear(sample)
    if task.quick or estimand == "average_slope":
        model.fit(observed, sample.y, sample.w)
        predictions = list(map(model.predict, altered))
    else:
        predictions = _potential_outcomes(sample, x, _Regressor(design, kept, model))
    influence, dof, weights = model.inference(altered, population)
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


def _potential_outcomes(sample: Sample, x: pd.DataFrame, learner: "_Regressor") -> list[np.ndarray]:
    from causallib import estimation

    t, levels = pd.Series(sample.t, x.index, name=sample.treatment), sample.doses or (0.0, 1.0)
    g_formula = estimation.Standardization(learner).fit(x, t, sample.y, sample.w)
    outcomes = g_formula.estimate_individual_outcome(x, t, levels)
    return [outcomes[level].to_numpy() for level in levels]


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


def _pooled(sample: Sample, terms: Terms) -> tuple[pd.DataFrame, Design, str]:
    def design(t: np.ndarray, x: pd.DataFrame) -> np.ndarray:
        frame = x.copy(deep=False)
        frame[sample.treatment] = t
        return np.column_stack([t, terms.columns(frame).values])

    return sample.x, design, "One model of all rows, as `terms` names the treatment."


def _interacted(sample: Sample, terms: Terms) -> tuple[pd.DataFrame, Design, str]:
    """A model for each arm; for a dose, a spline whose slope varies with each column."""
    values = terms.columns(sample.frame).values
    values = values[:, independent(values)]
    values -= values.mean(axis=0)
    frame = pd.DataFrame(values, columns=map(str, range(values.shape[1])), copy=False)
    if sample.dose:
        spline, centre = Spline.of(sample.t, _DOSE_KNOTS), sample.t.mean()

        def curved(t: np.ndarray, x: pd.DataFrame) -> np.ndarray:
            return np.hstack([spline(t)[:, 1:], x, (t - centre)[:, None] * x.to_numpy(float)])

        return frame, curved, ""
    varied = np.arange(values.shape[1])
    for arm in (1, 0):
        varied = varied[independent(values[sample.t == arm][:, varied])]
    require_arms(sample, rows=len(varied) + 3)
    note = ""
    if lost := values.shape[1] - len(varied):
        note = f"The arms share the slope of {count(lost, 'term')} that one arm cannot estimate."

    def design(t: np.ndarray, x: pd.DataFrame) -> np.ndarray:
        return np.column_stack([t, x, t[:, None] * x.to_numpy(float)[:, varied]])

    return frame, design, note


def _estimable(
    sample: Sample, observed: np.ndarray, altered: list[np.ndarray], population: np.ndarray
) -> np.ndarray:
    """The independent columns, if they determine the effect."""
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
    return kept


_Inference = tuple[np.ndarray, float, np.ndarray | None]
"""What fitting adds to the influence values of the two means, the degrees of freedom, and the
weight of each row's outcome."""


class _Linear:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.model = LeastSquares(x, y, weights, self.sample.cluster)
        self.centre, self.level = weights @ x / len(x), weights @ y / len(x)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.level + (x - self.centre) @ self.model.coefficients

    def inference(self, altered: list[np.ndarray], population: np.ndarray) -> _Inference:
        sample, model = self.sample, self.model
        shifts = [population @ each / population.sum() - self.centre for each in altered]
        influence = np.column_stack([model.influence(shift) for shift in shifts])
        contrast = shifts[1] - shifts[0]
        return (
            influence + (sample.w * model.residuals)[:, None],
            model.infer(contrast, "").dof,
            None if sample.dose else model.loadings(contrast) * (2 * sample.t - 1),
        )


class _Logit:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.centre, self.scale, self.x = x.mean(axis=0), x.std(axis=0), standardise(x)
        self.coefficients = logistic(self.x, y, weights)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return expit(self._standardised(x) @ self.coefficients)

    def inference(self, altered: list[np.ndarray], population: np.ndarray) -> _Inference:
        sample, x = self.sample, self.x
        fitted = expit(x @ self.coefficients)
        arms = [slice(None)] if sample.dose else [sample.t == 0, sample.t == 1]
        if any(np.abs(sample.y - fitted)[arm].max() < 1e-3 for arm in arms):
            raise NotApplicable(
                f"A logistic model predicts an arm's outcomes perfectly in these {len(x):,} rows, "
                "which leaves no error to estimate. Set `link: identity`."
            )
        gradients = []
        for z in map(self._standardised, altered):
            risk = expit(z @ self.coefficients)
            gradients.append((population * risk * (1 - risk)) @ z / population.sum())
        influence = logistic_influence(x, sample.y, sample.w, fitted, np.array(gradients))
        dof = len(x) - x.shape[1]
        return influence.T * np.sqrt(len(x) / dof), dof, None

    def _standardised(self, x: np.ndarray) -> np.ndarray:
        return np.insert((x - self.centre) / self.scale, 0, 1.0, axis=1)


@dataclass(frozen=True)
class _Regressor:
    """An outcome model as a scikit-learn regressor, of a frame that starts with the treatment."""

    design: Design
    kept: np.ndarray
    model: _Linear | _Logit

    def fit(self, rows: pd.DataFrame, y: np.ndarray, sample_weight: np.ndarray) -> None:
        self.model.fit(self._columns(rows), y, sample_weight)

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self._columns(rows))

    def _columns(self, rows: pd.DataFrame) -> np.ndarray:
        return self.design(rows.iloc[:, 0].to_numpy(float), rows.iloc[:, 1:])[:, self.kept]
