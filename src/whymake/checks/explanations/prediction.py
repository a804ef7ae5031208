"""How well the models predict unseen rows, and from which variables. None of it is causal."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.levels import absorbed
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.crossfit import assign
from whymake.estimators.nuisance.learners import flexible_fit
from whymake.estimators.nuisance.levels import as_effects
from whymake.estimators.regression import normal_equations
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

_BINS = 20
_SHOWN, _ROWS, _SHUFFLED_ROWS = 12, 20_000, 3_000
_MEASURED, _SCREENING_ROWS = 48, 200


def held_out_fit(task: Task[Sample], checks: Checks) -> Findings:
    sample, shared = task.sample, task.shared
    if sample.dose or shared is None or not sample.covariates:
        return Findings()
    outcomes = shared.outcome.held_out
    factual = np.where(sample.t == 1, outcomes[1], outcomes[0])
    found = _scores(sample.y, factual, sample.w, sample.binary).tag(target="outcome")
    if task.randomised:
        return found
    return found + _scores(sample.t, shared.propensity.mean, sample.w, True).tag(
        target="propensity"
    )


def _scores(actual: np.ndarray, predicted: np.ndarray, w: np.ndarray, binary: bool) -> Findings:
    from sklearn import metrics

    def scored(metric: Callable[..., float]) -> float:
        return metric(actual, predicted, sample_weight=w)

    tables, varies = {"fit_bins": _bins(actual, predicted, w)}, np.ptp(actual) > 0
    if binary:
        # The cut is the overall rate: at a half, a rare event would never be predicted.
        cut = np.average(actual, weights=w)
        counts = np.bincount((2 * actual + (predicted > cut)).astype(int), w, 4)
        cells = {"actual": [0, 0, 1, 1], "predicted": [0, 1, 0, 1]}
        # The four cells, weighted by their counts, stand for the rows.
        precision, recall, f_score, _ = metrics.precision_recall_fscore_support(
            *cells.values(), sample_weight=counts, average="binary", zero_division=np.nan
        )
        scores = {
            "accuracy": metrics.accuracy_score(*cells.values(), sample_weight=counts),
            "precision": precision,
            "recall": recall,
            "f_score": f_score,
            "auc": scored(metrics.roc_auc_score) if varies else np.nan,
            "brier": scored(metrics.mean_squared_error),
        }
        tables["confusion"] = pd.DataFrame(cells).assign(rows=counts, cut=cut)
    else:
        scores = {
            "r2": scored(metrics.r2_score) if varies else np.nan,
            "rmse": scored(metrics.root_mean_squared_error),
            "mae": scored(metrics.mean_absolute_error),
        }
    fit = pd.DataFrame({"measure": list(scores), "value": list(scores.values())})
    return Findings.of(fit=fit, **tables)


def _bins(actual: np.ndarray, predicted: np.ndarray, w: np.ndarray) -> pd.DataFrame:
    """Actual against predicted, in groups of at least 20 rows with like predictions."""
    count = int(np.clip(len(w) // 40, 1, _BINS))
    group = np.empty(len(w), int)
    group[np.argsort(predicted, kind="stable")] = np.arange(len(w)) * count // len(w)
    sizes = np.bincount(group, w)
    fitted, seen, squares = (
        np.bincount(group, w * v) / sizes for v in (predicted, actual, actual**2)
    )
    spread = np.sqrt((squares - seen**2).clip(min=0))
    se = spread * np.sqrt(np.bincount(group, w**2)) / sizes
    return pd.DataFrame({"predicted": fitted, "actual": seen, "spread": spread, "se": se})


def importance(task: Task[Sample], checks: Checks) -> Findings:
    """Standardised coefficients, and how much worse predictions get when a column is shuffled."""
    whole, rng = task.sample, task.rng("importance")
    if task.shared is None or not whole.covariates or not np.ptp(whole.y):
        return Findings()
    whole = as_effects(whole)
    sample = whole.subsample(max(_ROWS, 5 * whole.width), rng)
    table = pd.DataFrame({"importance": _shuffled(sample, rng)})
    table["coefficient"] = _standardised(sample).drop(absorbed(task.sample), errors="ignore")
    table = table.nlargest(_SHOWN, "importance").rename_axis("variable").reset_index()
    return Findings.of(importance=table.assign(rows=len(sample)))


def _standardised(sample: Sample) -> pd.Series:
    """Of each variable that has a single column."""
    try:
        model = normal_equations(sample)
    except NotApplicable:
        return pd.Series(dtype=float)
    values = pd.Series(model.coefficients * model.spreads[:-1] / model.spreads[-1], model.owners)
    return values[~values.index.duplicated(keep=False)]


def _shuffled(sample: Sample, rng: np.random.Generator) -> pd.Series:
    """The drop in held-out R²."""
    names = (sample.treatment, *sample.covariates)
    held_out = assign(sample, 3, rng) == 0
    train, test = sample.take(~held_out), sample.take(held_out)
    test = test.subsample(_SHUFFLED_ROWS, rng)
    if sample.dose:  # The dose is one more covariate, and the arms are a coin's.
        train = replace(train, covariates=names, treatment="\0", dose=False)
        train = train.with_column("\0", np.arange(len(train)) % 2.0)
    encoder, predict = flexible_fit(train, rng)
    test = test.take(np.tile(np.arange(len(test)), -(-_SHUFFLED_ROWS // len(test))))
    x = test.frame[list(train.covariates)]
    z, t = encoder(x), test.t * (not sample.dose)

    def without(name: str, z: np.ndarray, t: np.ndarray) -> np.ndarray:
        order, own = rng.permutation(len(z)), encoder.owners == name
        kept = z[:, own]
        z[:, own] = kept[order]  # In place, since a copy for each of many columns is slow.
        found = predict(z, t[order] if name == sample.treatment else t)
        z[:, own] = kept
        return found

    def error(predicted: np.ndarray) -> float:
        return np.average((test.y - predicted) ** 2, weights=test.w)

    if len(names) > _MEASURED:  # A few rows show which columns the model hardly uses.
        few = np.linspace(0, len(z) - 1, _SCREENING_ROWS).astype(int)
        part, usual = (z[few], t[few]), predict(z[few], t[few])
        moved = pd.Series([np.var(without(name, *part) - usual) for name in names], names)
        names = tuple(moved.nlargest(_MEASURED).index)
    errors = pd.Series([error(without(name, z, t)) for name in names], names)
    return (errors - error(predict(z, t))) / np.cov(sample.y, aweights=sample.w, ddof=0)
