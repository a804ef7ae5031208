"""How well the models predict rows that they have not seen, and from what. None of it is causal."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.tools.subsets import stand_in, thinned, width
from whymake.checks.tools.surfaces import flexible_fit, linear_fit
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.folds import assign
from whymake.spec.errors import NotApplicable
from whymake.spec.results import Findings
from whymake.spec.settings.checks import Checks

_BINS, _SHOWN, _ROWS, _SHUFFLED_ROWS = 20, 12, 20_000, 3_000


def held_out_fit(task: Task[Sample], checks: Checks) -> Findings:
    sample, shared = task.sample, task.shared
    if sample.dose or shared is None or not sample.covariates:
        return Findings()
    outcomes = shared.outcome.mean
    factual = np.where(sample.t == 1, outcomes[1], outcomes[0])
    found = _scores(sample.y, factual, sample.w, sample.binary).tag(target="outcome")
    if task.randomised:
        return found
    return found + _scores(sample.t, shared.propensity.mean, sample.w, True).tag(
        target="propensity"
    )


def _scores(actual: np.ndarray, predicted: np.ndarray, w: np.ndarray, binary: bool) -> Findings:
    mean, errors = np.average(actual, weights=w), actual - predicted
    squared = np.average(errors**2, weights=w)
    r2 = 1 - _ratio(squared, np.average((actual - mean) ** 2, weights=w))
    tables = {"fit_bins": _bins(actual, predicted, w)}
    if binary:
        # At a half, a rare event would never be predicted.
        cut = 0.5 if 0.2 <= mean <= 0.8 else mean
        counts = np.bincount((2 * actual + (predicted > cut)).astype(int), w, 4)
        right_no, false_yes, false_no, right_yes = counts
        scores = {
            "accuracy": (right_no + right_yes) / counts.sum(),
            "precision": _ratio(right_yes, right_yes + false_yes),
            "recall": _ratio(right_yes, right_yes + false_no),
            "f_score": _ratio(2 * right_yes, 2 * right_yes + false_yes + false_no),
            "auc": _auc(actual, predicted, w),
            "brier": squared,
        }
        cells = {"actual": [0, 0, 1, 1], "predicted": [0, 1, 0, 1], "rows": counts, "cut": cut}
        tables["confusion"] = pd.DataFrame(cells)
    else:
        scores = {"r2": r2, "rmse": np.sqrt(squared), "mae": np.average(abs(errors), weights=w)}
    fit = pd.DataFrame({"measure": list(scores), "value": list(scores.values())})
    return Findings.of(fit=fit, **tables)


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan


def _auc(actual: np.ndarray, predicted: np.ndarray, w: np.ndarray) -> float:
    codes = np.unique(predicted, return_inverse=True)[1]
    yes, no = np.bincount(codes, w * actual), np.bincount(codes, w * (1 - actual))
    return _ratio(yes @ (no.cumsum() - no / 2), yes.sum() * no.sum())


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
    sample = stand_in(whole, thinned(whole, max(_ROWS, 5 * width(whole)), rng))
    table = pd.DataFrame({"importance": _shuffled(sample, rng)})
    table["coefficient"] = _standardised(sample)
    table = table.nlargest(_SHOWN, "importance").rename_axis("variable").reset_index()
    return Findings.of(importance=table.assign(rows=len(sample)))


def _standardised(sample: Sample) -> pd.Series:
    """Of each variable that has a single column."""
    try:
        model, columns = linear_fit(sample)
    except NotApplicable:
        return pd.Series(dtype=float)
    both = np.column_stack([columns.values, sample.y])
    centred = both - np.average(both, axis=0, weights=sample.w)
    *spreads, scale = np.sqrt(np.average(centred**2, axis=0, weights=sample.w))
    values = pd.Series(model.coefficients * spreads / scale, columns.owners)
    return values[~values.index.duplicated(keep=False)]


def _shuffled(sample: Sample, rng: np.random.Generator) -> pd.Series:
    """The drop in held-out R²."""
    names = [sample.treatment, *sample.covariates]
    held_out = assign(sample, 3, rng) == 0
    train, test = sample.take(~held_out), sample.take(held_out)
    test = stand_in(test, thinned(test, _SHUFFLED_ROWS, rng))
    if sample.dose:  # The dose is one more covariate, and the arms are a coin's.
        train = replace(train, covariates=tuple(names), treatment="\0", dose=False)
        train = train.with_column("\0", np.arange(len(train)) % 2.0)
    predict = flexible_fit(train, rng)
    copies = -(-_SHUFFLED_ROWS // len(test))
    rows = np.tile(np.arange(len(test)), copies)
    frame, y, w = test.frame[names].iloc[rows], test.y[rows], test.w[rows]

    def error(frame: pd.DataFrame) -> float:
        t = np.zeros(len(y)) if sample.dose else frame[sample.treatment].to_numpy(float)
        return np.average((y - predict(frame[list(train.covariates)], t)) ** 2, weights=w)

    def shuffled(name: str) -> pd.DataFrame:
        altered = frame.copy(deep=False)
        altered[name] = frame[name].array[rng.permutation(len(frame))]
        return altered

    errors = pd.Series([error(shuffled(name)) for name in names], names)
    return (errors - error(frame)) / np.cov(sample.y, aweights=sample.w, ddof=0)
