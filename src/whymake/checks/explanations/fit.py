"""How well the models predict rows that they have not seen."""

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

_BINS = 20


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
        # The cut is the overall rate: at a half, a rare event would never be predicted.
        counts = np.bincount((2 * actual + (predicted > mean)).astype(int), w, 4)
        right_no, false_yes, false_no, right_yes = counts
        scores = {
            "accuracy": (right_no + right_yes) / counts.sum(),
            "precision": _ratio(right_yes, right_yes + false_yes),
            "recall": _ratio(right_yes, right_yes + false_no),
            "f_score": _ratio(2 * right_yes, 2 * right_yes + false_yes + false_no),
            "auc": _auc(actual, predicted, w),
            "brier": squared,
        }
        cells = {"actual": [0, 0, 1, 1], "predicted": [0, 1, 0, 1], "rows": counts, "cut": mean}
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
