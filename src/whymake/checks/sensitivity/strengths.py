"""The scale of the bias, and how strong a confounder like each covariate would be."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.data.levels import absorbed
from whymake.data.sample import Sample
from whymake.data.screening import screened
from whymake.estimators.base import Task
from whymake.estimators.nuisance.levels import as_effects
from whymake.estimators.nuisance.models import bounded, outcome_model, propensity_model
from whymake.estimators.population.tilting import tilt
from whymake.estimators.regression import normal_equations
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.stats.normal_equations import NormalEquations, inverse

_BENCHMARKS, _BENCHMARK_ROWS, _STRONGEST = 6, 5_000, 0.99
_REFITTED = 100
"""The refits hold fixed this many of the covariates at most, besides the benchmarks."""
STRENGTHS = ["covariate", "treatment_share", "outcome_share"]


def of_regression(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    """The linear estimators have a bound of their own, with their own terms."""
    return _linear(fitted.task, getattr(fitted.options, "terms", None))


def of_estimand(task: Task[Sample], checks: Checks) -> Findings:
    """The bound of Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, which fits any estimator."""
    if task.sample.dose or task.shared is None:
        return _linear(task, None)
    noise, leverage = _moments(task, "auto")
    return _findings(task, "flexible", np.sqrt(noise * leverage), _refitted(task))


def _findings(task: Task[Sample], model: str, scale: float, strengths: pd.DataFrame) -> Findings:
    bound = pd.DataFrame([{"model": model, "scale": scale, "randomised": task.randomised}])
    return Findings.of(bias_scale=bound, strengths=strengths)


def _linear(task: Task[Sample], terms: str | None) -> Findings:
    """Cinelli and Hazlett's, from the classical standard error."""
    model = normal_equations(task.sample.unselected(), terms)
    scale = np.sqrt(model.classical_covariance[0, 0] * model.residual_dof) * abs(task.sample.step)
    if absorbed(task.sample) and not terms:  # Fitted on their own rows, levels explain too much.
        model = _by_owner(normal_equations(_with_level_effects(task.sample.unselected())))
    return _findings(task, "linear", scale, _partial(model))


def _partial(outcome: NormalEquations) -> pd.DataFrame:
    """Bounds on a confounder that is as strong as each covariate, and unrelated to them all."""
    if len(outcome.owners) == 1:
        return pd.DataFrame(columns=STRENGTHS)
    d = _partial_r2(outcome.of_first()).clip(upper=0.499)
    y = _partial_r2(outcome)[d.index]
    collided = d**2 / (1 - d) ** 2
    y = (1 + np.sqrt(collided)) ** 2 / (1 - collided) * y / (1 - y)
    return _table(d.index, d / (1 - d), y)


def _partial_r2(model: NormalEquations) -> pd.Series:
    """By covariate. A category is docked what its further columns would explain by chance."""
    coefficients, covariance, shares = model.coefficients, model.classical_covariance, {}
    owners = np.array(model.owners, object)
    for owner in dict.fromkeys(owners):
        at = np.flatnonzero(owners == owner)
        wald = coefficients[at] @ inverse(covariance[np.ix_(at, at)]) @ coefficients[at]
        shares[owner] = max(wald - len(at) + 1, 0) / (wald + model.residual_dof)
    return pd.Series(shares)


def _moments(task: Task[Sample], choice: str) -> tuple[float, float]:
    """The outcome's unexplained variance, and the mean square of the estimand's weights."""
    sample = task.sample
    outcomes = outcome_model(task, choice).held_out
    residuals = sample.y - np.where(sample.t == 1, outcomes[1], outcomes[0])
    e = bounded(task, propensity_model(task, choice).mean)
    height = tilt(e, task.estimand)[0]
    noise, squares, size = np.average(
        [residuals**2, height**2 / (e * (1 - e)), height], axis=1, weights=sample.w
    )
    return noise, squares / size**2


def _refitted(task: Task[Sample]) -> pd.DataFrame:
    """What each covariate adds to the two models, found by fitting them without it.

    A weak covariate's gain is lost in the noise of refitting, so its linear strength is a floor.
    """
    names = task.sample.covariates
    if task.randomised or not names:
        return pd.DataFrame(columns=STRENGTHS)
    sample = _with_level_effects(task.sample)
    sample = sample.subsample(max(_BENCHMARK_ROWS, 3 * sample.width), task.rng("benchmarks"))
    linear = pd.DataFrame(0.0, list(names[:_BENCHMARKS]), STRENGTHS[1:])
    with suppress(NotApplicable):
        linear = _partial(_by_owner(normal_equations(sample))).set_index("covariate")
    sample = screened(
        sample, _REFITTED, [c for c in sample.covariates if _owner(c) in linear.index]
    )

    def without(name: str | None) -> tuple[float, float]:
        fewer = replace(sample, covariates=tuple(c for c in sample.covariates if _owner(c) != name))
        return _moments(replace(task, sample=fewer, shared=None, quick=True), "spline")

    noise, leverage = without(None)
    short = np.array([without(name) for name in linear.index]).reshape(-1, 2)
    gains = np.array([leverage / short[:, 1] - 1, short[:, 0] / max(noise, 1e-300) - 1])
    return _table(linear.index, *np.maximum(gains, linear.to_numpy(float).T))


def _with_level_effects(sample: Sample) -> Sample:
    """Each absorbed category as two numbers: its effects on the outcome and on the treatment."""
    found, on_treatment = as_effects(sample), as_effects(sample.about(sample.treatment))
    for name in absorbed(sample):
        found = found.with_column(f"{name}\0", on_treatment.frame[name])
        found = replace(found, covariates=(*found.covariates, f"{name}\0"))
    return found


def _owner(column: str) -> str:
    return column.removesuffix("\0")


def _by_owner(model: NormalEquations) -> NormalEquations:
    return replace(model, owners=tuple(map(_owner, model.owners)))


def _table(names: pd.Index, d: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """The strongest first."""
    d, y = (np.clip(np.asarray(share, float), 0, _STRONGEST) for share in (d, y))
    order = np.argsort(-y * d / (1 - d), kind="stable")[:_BENCHMARKS]
    return pd.DataFrame(dict(zip(STRENGTHS, (list(names), d, y), strict=True))).iloc[order]
