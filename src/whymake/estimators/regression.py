"""The treatment's coefficient in a regression on the adjustment set."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from whymake.data.features import Columns, Terms, controls, standardise
from whymake.data.levels import absorbed, levels_of, without_levels
from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Means, Noise, Refitter, Task
from whymake.estimators.population.tilting import difference, weighted_mean
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.settings.adjustment import Bayes, Regression
from whymake.stats.absorption import Levels
from whymake.stats.glm import logistic, logistic_influence
from whymake.stats.intervals import covariance
from whymake.stats.least_squares import LeastSquares, Span
from whymake.stats.normal_equations import NormalEquations, full_rank, independent, solve
from whymake.stats.products import centred_gram
from whymake.stats.unstored import TALL, unstored

ESTIMAND = "constant_effect"
LOGIT_NOTE = "A constant effect on the log odds, averaged into a risk difference."
SHOWN_TERMS = 30


def validate(sample: Sample, options: Regression | Bayes) -> None:
    Terms.of(sample, options.terms)
    if options.link == "logit" and not sample.binary:
        raise StudyError(f"`link: logit` needs a yes/no outcome, and `{sample.outcome}` is not.")


def estimate(task: Task[Sample], options: Regression) -> Fit:
    task = replace(task, sample=task.sample.unselected())
    sample = task.sample
    require_arms(sample, rows=2)
    if options.link == "logit":
        return _logit(task, regressors(sample, options.terms))
    levels = Levels((), sample.w) if options.terms else levels_of(sample)
    columns = _within(sample, levels) if levels.codes else regressors(sample, options.terms)
    model = levels.regression(columns.values, sample.y, sample.cluster)
    contrast = sample.step * np.eye(1, len(columns.names))[0]
    noise = Noise(model.loadings(contrast), model.residuals)
    return Fit(
        model.infer(contrast, ESTIMAND),
        Findings() if task.quick else Findings.of(coefficients=_coefficients(model, columns)),
        weights=None if sample.dose else noise.loadings * (2 * sample.t - 1),
        means=None if sample.dose else _means(task, model, contrast),
        noise=noise,
    )


def refitter(task: Task[Sample], options: Regression) -> Refitter | None:
    """The covariates are decomposed once for all the copies that keep every row."""
    whole = task.sample
    if options.link == "logit" or whole.cluster is not None or absorbed(whole):
        return None

    def span_of(sample: Sample) -> Span:
        own = replace(sample.unselected(), covariates=whole.covariates)
        return Span.of(controls(own, options.terms).values, own.w)

    known = span_of(whole)

    def refit(sample: Sample) -> tuple[float, float]:
        require_arms(sample, rows=2)
        span = known if len(sample) == len(whole) else span_of(sample)
        added = (
            sample.frame[name].to_numpy() for name in sample.covariates[len(whole.covariates) :]
        )
        slope, error = span.last_slope([*added, sample.t], sample.y)
        return sample.step * slope, abs(sample.step) * error

    return refit


def regressors(sample: Sample, terms: str | None) -> Columns:
    """The treatment, then the controls."""
    treatment = Columns(sample.t[:, None], (sample.treatment,), (sample.treatment,))
    formula = Terms.of(sample, terms)

    def of(rows: Any) -> Columns:
        own = replace(treatment, values=treatment.values[rows])
        return own + formula.columns(sample.frame.iloc[rows])

    if len(sample) > TALL:
        columns = replace(of(slice(1)), values=unstored(lambda rows: of(rows).values, len(sample)))
    else:
        columns = of(slice(None))
    if len(independent(columns.values)) == len(columns.names):
        return columns
    columns = treatment + controls(sample, terms)
    return _identified(sample, columns)


def _within(sample: Sample, levels: Levels) -> Columns:
    """What the absorbed levels leave of the treatment and of the other controls."""
    held = controls(without_levels(sample))
    held = replace(held, values=levels.left(held.values))
    treatment = Columns(levels.left(sample.t)[:, None], (sample.treatment,), (sample.treatment,))
    return _identified(sample, treatment + held.keep(independent(held.values)))


def _identified(sample: Sample, columns: Columns) -> Columns:
    if len(independent(columns.values)) < len(columns.names):
        raise NotApplicable(
            f"The covariates determine `{sample.treatment}` exactly in these {len(sample):,} "
            "rows, so its effect cannot be told apart from theirs."
        )
    return columns


def normal_equations(sample: Sample, terms: str | None = None) -> NormalEquations:
    """The same regression, treatment first, from cross-products alone: the table is not copied."""
    if absorbed(sample) and not terms:
        return _with_fitted_levels(sample)
    formula = Terms.of(sample, terms)

    def columns(rows: slice) -> np.ndarray:
        held = formula.columns(sample.frame.iloc[rows]).values
        return np.vstack([sample.t[rows], held.T, sample.y[rows]])

    products = centred_gram(columns, len(sample), sample.w)
    kept = [0, *(1 + full_rank(products[1:-1, 1:-1]))]
    if len(sample) - len(kept) < 3:
        raise NotApplicable(f"{len(sample):,} rows are too few for this many covariates.")
    if len(full_rank(products[np.ix_(kept, kept)])) < len(kept):
        raise NotApplicable(f"The covariates determine `{sample.treatment}` exactly.")
    owners, at = (sample.treatment, *formula.columns(sample.frame.iloc[:1]).owners), [*kept, -1]
    return NormalEquations(products[np.ix_(at, at)], tuple(owners[i] for i in kept), len(sample))


def _with_fitted_levels(sample: Sample) -> NormalEquations:
    """An absorbed category is its fitted effects on the outcome and on the treatment.

    Those two columns leave the same residuals, and the same slopes, as one for each level would.
    """
    levels, plain = levels_of(sample), without_levels(sample)
    left, raw = _within(sample, levels), controls(plain)
    x = np.column_stack([sample.t, raw.values[:, [raw.names.index(n) for n in left.names[1:]]]])
    effects, owners = {}, {}
    for first, target in enumerate((sample.y, sample.t)):
        slopes = solve(left.values[:, first:], target, sample.w)
        parts = levels.effects(target - x[:, first:] @ slopes)
        for name, part in zip(absorbed(sample), parts, strict=True):
            effects[f"\0{first}{name}"], owners[f"\0{first}{name}"] = part, name
    kept = tuple(dict.fromkeys(left.owners[1:]))
    frame = sample.frame.assign(**effects)
    model = normal_equations(replace(sample, frame=frame, covariates=(*kept, *effects)))
    rows = len(sample) - levels.rank + sum(name in owners for name in model.owners)
    return replace(model, owners=tuple(owners.get(n, n) for n in model.owners), rows=rows)


def population(task: Task[Sample]) -> np.ndarray:
    """The weight of each row in an average that needs no propensity."""
    sample = task.sample
    if sample.dose or task.estimand not in ("att", "atc"):
        return sample.w
    return sample.w * (sample.t == (task.estimand == "att"))


def settings_of(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each row's treatment under the control and under the treated condition."""
    if sample.dose and not sample.doses:
        return sample.t - 0.5, sample.t + 0.5
    low, high = sample.doses or (0.0, 1.0)
    return np.full(len(sample), low), np.full(len(sample), high)


def _means(task: Task[Sample], model: LeastSquares, contrast: np.ndarray) -> Means:
    sample, weights = task.sample, population(task)
    effect, influence = model.coefficients[0], model.influence(contrast)
    untreated, base = weighted_mean(sample.y - effect * sample.t, weights)
    base -= np.average(sample.t, weights=weights) * influence
    variance, _ = covariance(np.column_stack([base, base + influence]), sample.cluster)
    return Means(np.array([untreated, untreated + effect]), variance)


def _coefficients(model: LeastSquares, columns: Columns) -> pd.DataFrame:
    shown = columns.names[:SHOWN_TERMS]
    table = pd.DataFrame(
        {
            "term": shown,
            "estimate": model.coefficients[:SHOWN_TERMS],
            "se": model.corrected_errors[:SHOWN_TERMS],
        }
    )
    return table.assign(terms=len(columns.names))


def _logit(task: Task[Sample], columns: Columns) -> Fit:
    sample, weights = task.sample, population(task)
    x = standardise(columns.values)
    coefficients = logistic(x, sample.y, sample.w)
    fitted = expit(x @ coefficients)
    means, influence = np.zeros(2), np.zeros((len(sample), 2))
    for arm, t in enumerate(settings_of(sample)):
        altered = x.copy()
        altered[:, 1] = (t - sample.t.mean()) / sample.t.std()
        risk = expit(altered @ coefficients)
        means[arm], influence[:, arm] = weighted_mean(risk, weights)
        gradient = (weights * risk * (1 - risk)) @ altered / weights.sum()
        influence[:, arm] += logistic_influence(x, sample.y, sample.w, fitted, gradient)
    result, pair = difference(sample, means, influence, ESTIMAND)
    return Fit(replace(result, note=LOGIT_NOTE), means=pair)
