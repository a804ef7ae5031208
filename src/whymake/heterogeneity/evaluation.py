"""Judging per-row effects against outcomes that their models never saw."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from whymake.heterogeneity.learners import precision
from whymake.heterogeneity.scores import DoublyRobustScores, cells, places
from whymake.spec.findings import Findings

_SHARES = np.linspace(0.05, 1, 20)
_REMOTE = 0.07
"""An arm is out of a row's reach below this share of the average row's chance of it."""
_CROSS_FIT_INFLATION = np.sqrt(2)
"""Each fold helps to predict the others and is predicted by them, so when there is nothing to
find, a chance pattern counts twice and the variance of the test is up to double."""


def evaluate(
    scores: DoublyRobustScores, effects: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> Findings:
    place = places(effects, scores.sample.w, folds, rng)
    area = scores.mean((scores.values - _average(scores)) * (0.5 - place))
    summary = {
        **cells(scores.mean(scores.values), "average"),
        **cells(area, "qini"),
        "rows": len(effects),
        "spread": effects.std(),
        "one_sided": _one_sided(scores),
    }
    return Findings.of(
        uplift=pd.DataFrame([summary]),
        uplift_curve=_curves(scores, place),
        uplift_calibration=_calibration(scores, effects, place),
    )


def ranking_test(scores: DoublyRobustScores, effects: np.ndarray, folds: np.ndarray) -> float:
    """The p-value of scores rising with the predicted effects, against one effect for all."""
    weights = scores.sample.w * precision(scores.propensity)
    predicted = (
        effects - (np.bincount(folds, weights * effects) / np.bincount(folds, weights))[folds]
    )
    if np.abs(predicted).max() <= 1e-9 * np.abs(scores.values).max():
        return 1.0
    observed = scores.values - np.average(scores.values, weights=weights)
    agreement = scores.mean(predicted * observed, precision(scores.propensity))
    if not agreement.se:
        return 1.0
    statistic = agreement.estimate / (agreement.se * _CROSS_FIT_INFLATION)
    return float(stdtr(min(agreement.dof, 1e12), -statistic))


def _average(scores: DoublyRobustScores) -> float:
    return np.average(scores.values, weights=scores.sample.w)


def _one_sided(scores: DoublyRobustScores) -> float:
    """The share of rows so sure of their arm that their scores are the outcome model's guess."""
    e, w = scores.propensity, scores.sample.w
    usual = np.average(e, weights=w)
    return np.average(np.minimum(e / usual, (1 - e) / (1 - usual)) < _REMOTE, weights=w)


def _curves(scores: DoublyRobustScores, place: np.ndarray) -> pd.DataFrame:
    """The effect among the first rows, and what treating only them gains per row of the table."""
    uplift = [cells(scores.mean(scores.values, place < s), "uplift") for s in _SHARES]
    table = pd.DataFrame(uplift)
    gains = table.mul(_SHARES, axis=0).rename(columns=lambda name: name.replace("uplift", "gain"))
    return pd.concat([pd.DataFrame({"share": _SHARES}), table, gains], axis=1)


def _calibration(
    scores: DoublyRobustScores, effects: np.ndarray, place: np.ndarray
) -> pd.DataFrame:
    count = 10 if len(effects) >= 5000 else 5
    groups = ((1 - place) * count).astype(int)
    return pd.DataFrame(
        {
            "quantile": group + 1,
            "predicted": np.average(effects, weights=scores.sample.w * (groups == group)),
            **cells(scores.mean(scores.values, groups == group), "observed"),
        }
        for group in np.unique(groups)
    )
