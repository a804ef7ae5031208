"""From influence values to standard errors and intervals, for every estimator."""

from dataclasses import replace
from math import inf

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from whymake.spec.errors import NotApplicable
from whymake.spec.level import USUAL, confidence_level
from whymake.spec.results import Estimate


def critical(dof: float = inf, level: float | None = None) -> float:
    """The half-width of an interval, in standard errors. Left out, `level` is the study's."""
    level = confidence_level() if level is None else level
    return float(stdtrit(min(dof, 1e12), (1 + level) / 2))


def usual_margin(result: Estimate) -> float:
    """The half-width that its interval has at the usual level, which is what checks go by."""
    half = (result.ci_high - result.ci_low) / 2
    return half * (critical(result.dof, USUAL) / critical(result.dof))


def wald(
    value: float, se: float, *, n: int, estimand: str, interval: str, dof: float = inf
) -> Estimate:
    value, se = float(value), float(se)
    margin = critical(dof) * se
    return Estimate(value, se, value - margin, value + margin, interval, n, estimand, dof=dof)


def rebuilt(estimate: Estimate) -> Estimate:
    """The same estimate, with the interval that its error and degrees of freedom now give."""
    margin = critical(estimate.dof) * estimate.se
    return replace(estimate, ci_low=estimate.estimate - margin, ci_high=estimate.estimate + margin)


def bonferroni(
    low: ArrayLike,
    high: ArrayLike,
    family: int,
    dof: ArrayLike = inf,
    level: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Intervals at this level, stretched so that a family of so many hold together.

    Stretching keeps whatever an interval was widened for. A missing `dof` counts as infinite.
    """
    low, high = np.asarray(low, float), np.asarray(high, float)
    dof, tail = np.fmin(np.asarray(dof, float), 1e9), (1 - (level or confidence_level())) / 2
    with np.errstate(invalid="ignore"):
        margin = (stdtrit(dof, tail / family) / stdtrit(dof, tail) - 1) * (high - low) / 2
    margin = np.where(np.isfinite(margin), margin, 0.0)
    return low - margin, high + margin


def fieller(values: np.ndarray, covariance: np.ndarray, dof: float) -> tuple[float, float]:
    """Fieller's interval for the second value over the first: every ratio that a t test would not
    reject. It is unbounded unless the first is clearly not zero."""
    (a, b), (_, c) = np.outer(values, values) - critical(dof) ** 2 * covariance
    if a <= 0:
        return -inf, inf
    root = np.sqrt(max(b**2 - a * c, 0.0))
    return (b - root) / a, (b + root) / a


def unit_sums(influence: np.ndarray, cluster: np.ndarray | None) -> np.ndarray:
    """Add up the rows of each independent unit. `influence` has one or two dimensions."""
    if cluster is None:
        return influence
    _, codes = np.unique(cluster, return_inverse=True)
    if influence.ndim == 1:
        return np.bincount(codes, influence)
    return np.column_stack([np.bincount(codes, column) for column in influence.T])


def effective_size(
    weights: np.ndarray, cluster: np.ndarray | None = None, counts: np.ndarray | None = None
) -> float:
    """Kish's (1965): the number of equally weighted independent units that would be as precise.

    A row with `counts` shares its weight among so many.
    """
    sums = unit_sums(weights, cluster)
    return float(sums.sum() ** 2 / (sums @ (sums if counts is None else sums / counts)))


def covariance(influence: np.ndarray, cluster: np.ndarray | None) -> tuple[np.ndarray, float]:
    """The variance, or covariance matrix, of estimates, and its degrees of freedom.

    Influence values are scaled so that their mean over the rows is an estimate's error.
    """
    sums = unit_sums(influence, cluster) / len(influence)
    units = len(sums)
    if units < 2:
        raise NotApplicable("All rows are in one cluster, so there is no error to estimate.")
    return sums.T @ sums * units / (units - 1), units - 1


def infer(
    value: float, influence: np.ndarray, cluster: np.ndarray | None, estimand: str
) -> Estimate:
    """An estimate from one influence value per row, nuisance terms included."""
    variance, dof = covariance(influence, cluster)
    interval = "influence function" + ("" if cluster is None else ", clustered")
    se = float(np.sqrt(variance))
    return wald(value, se, n=len(influence), estimand=estimand, interval=interval, dof=dof)


def effective_dof(influence: np.ndarray, cluster: np.ndarray | None) -> float:
    """How many units the variance really rests on (Satterthwaite): all, if they are normal."""
    squares = unit_sums(influence, cluster) ** 2
    if not squares.any():
        return inf
    squares /= squares.mean()
    spread = np.var(squares)
    return float(2 * len(squares) / spread) if spread else inf


def intraclass_correlation(residuals: np.ndarray, groups: np.ndarray) -> float:
    """The correlation between the residuals of two rows in one cluster, from 0 to 1."""
    sizes, total = np.bincount(groups), residuals @ residuals
    pairs = sizes @ (sizes - 1)
    if not (pairs and total):
        return 0.0
    shared = np.sum(np.bincount(groups, residuals) ** 2) - total
    return float(np.clip(shared / pairs / (total / len(groups)), 0, 1))
