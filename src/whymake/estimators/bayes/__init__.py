"""Bayesian regression through bambi."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from whymake.data.features import Terms, controls
from whymake.data.rows.width import MOST_COLUMNS
from whymake.data.sample import Sample
from whymake.estimators import regression
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Means, Task
from whymake.estimators.bayes.diagnostics import diagnose, draws_table, named
from whymake.estimators.bayes.model import INTERCEPT, SIGMA, Draws, Regressors, sample_model
from whymake.estimators.bayes.predictive import predictive_checks
from whymake.spec.errors import NotApplicable, StudyError, did_you_mean
from whymake.spec.findings import Findings
from whymake.spec.level import tails
from whymake.spec.results import Estimate
from whymake.spec.settings.adjustment import Bayes

_AVERAGED_ROWS = 2000
_BATCH = 1000
"""Draws that are averaged over those rows at a time."""
MOST_KEPT = 50_000_000


def validate(sample: Sample, options: Bayes) -> None:
    regression.validate(sample, options)
    if (draws := options.chains * options.draws) * MOST_COLUMNS > MOST_KEPT:
        columns = Terms.of(sample, options.terms).columns(sample.frame.iloc[:1]).values.shape[1]
        if draws * columns > MOST_KEPT:
            raise StudyError(
                f"`bayes` would keep {draws:,} draws of {columns:,} coefficients, and the limit is "
                f"{MOST_KEPT:,} values. Lower `draws` or `chains`."
            )
    terms = controls(sample, options.terms).owners if options.terms else ()
    known = [INTERCEPT, SIGMA, *terms, *sample.frame.columns.drop(sample.outcome)]
    for name, prior in options.priors.items():
        if name not in known:
            hint = did_you_mean(name, known)
            raise StudyError(f"`priors` names `{name}`, which is not in the model.{hint}")
        if name == SIGMA and not prior.positive:
            raise StudyError("The prior of `sigma` must be positive, such as `HalfNormal`.")


def estimate(task: Task[Sample], options: Bayes) -> Fit:
    sample = task.sample
    require_arms(sample, rows=2)
    if np.ptp(sample.y) == 0:
        raise NotApplicable(f"`{sample.outcome}` has one value in all {len(sample):,} rows.")
    logit = (options.link or sample.kind.link) == "logit"
    regressors = Regressors.of(regression.regressors(sample, options.terms))
    rng = task.rng("bayes")
    prior, posterior, statistics, note = sample_model(regressors, sample, options, logit, rng)
    if logit:
        effect = _risk_difference(task, regressors, posterior)
        note = f"{regression.LOGIT_NOTE} {note}".strip()
    else:
        effect = sample.step * posterior.coefficients[..., 1]
    low, high = np.quantile(effect, tails())
    result = Estimate(
        float(effect.mean()),
        float(effect.std(ddof=1)),
        float(low),
        float(high),
        interval="posterior, equal-tailed",
        n=len(sample),
        estimand=regression.ESTIMAND,
        note=note,
    )
    chains = named(effect, posterior, regressors)
    findings = Findings.of(draws=draws_table(chains), sample_stats=statistics)
    if not task.quick:
        predictive = predictive_checks(sample, regressors, prior, posterior, task.rng("predictive"))
        findings += diagnose(chains, posterior.priors, int(statistics["diverging"].sum()), options)
        findings += Findings.of(predictive=predictive)
    wanted = sample.definition.relative and not sample.dose
    means = _means(task, regressors, posterior, effect, logit) if wanted else None
    return Fit(result, findings, means=means, posterior=True)


def _means(
    task: Task[Sample], regressors: Regressors, posterior: Draws, effect: np.ndarray, logit: bool
) -> Means:
    """Their posterior spread, plus that of having sampled these rows."""
    sample, weights = task.sample, regression.population(task)

    def untreated(coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        score = coefficients @ regressors.centred[rows].T - coefficients[..., 1:2] * sample.t[rows]
        return expit(score) if logit else score

    base = _averaged(task, posterior, untreated).ravel()
    typical = untreated(posterior.coefficients.mean(axis=(0, 1)), np.flatnonzero(weights))
    draws = np.array([base, base + effect.ravel()])
    return Means(draws.mean(axis=1), np.cov(draws) + typical.var() / len(typical))


def _risk_difference(task: Task[Sample], regressors: Regressors, posterior: Draws) -> np.ndarray:
    low, high = (t - task.sample.t for t in regression.settings_of(task.sample))

    def difference(coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        score, slope = coefficients @ regressors.centred[rows].T, coefficients[..., 1:2]
        return expit(score + slope * high[rows]) - expit(score + slope * low[rows])

    return _averaged(task, posterior, difference)


def _averaged(
    task: Task[Sample], posterior: Draws, value: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Each draw's mean, over the target rows, of a function of coefficients and rows.

    On a large table the draws use some of the rows, and are then centred on all of them.
    """

    def average(coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.mean(value(coefficients, rows), -1)

    everyone = np.flatnonzero(regression.population(task))
    some = task.rng("rows").permutation(everyone)[:_AVERAGED_ROWS]
    centre = posterior.coefficients.mean(axis=(0, 1))
    cuts = range(_BATCH, posterior.coefficients.shape[1], _BATCH)
    batches = (np.split(chain, cuts) for chain in posterior.coefficients)
    draws = np.array([np.concatenate([average(each, some) for each in own]) for own in batches])
    return draws + average(centre, everyone) - average(centre, some)
