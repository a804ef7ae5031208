"""How well the models predict rows that they have not seen."""

from collections.abc import Callable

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
