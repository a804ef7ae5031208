"""The effect within each subgroup, and a test that the subgroups differ."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import fdtrc

from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Noise, Task
from whymake.estimators.inference.linearisation import linear, linearised, parts
from whymake.estimators.inference.pooling import pool
from whymake.estimators.inference.ratios import on_scale
from whymake.estimators.inference.widening import widened
from whymake.estimators.nuisance.balancing import Balancer
from whymake.estimators.nuisance.models import bounded, outcome_model, propensity_model
from whymake.estimators.population.groups import Groups
from whymake.estimators.population.robust import Augmented
from whymake.estimators.population.tilting import difference
from whymake.spec.errors import NotApplicable
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import RATIO
from whymake.spec.results import Estimate
from whymake.stats.normal_equations import inverse

_BANDS, _MOST_LEVELS = 4, 30
_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 4
_OTHER = "(all others)"


def subgroups(
    tasks: Sequence[Task[Sample]], column: str, cut: int | tuple[float, ...] | None
) -> tuple[pd.DataFrame, float]:
    """A row for each subgroup, pooled over the imputations, and a p-value for no difference."""
    tasks = [_knowing(task, column) for task in tasks]
    first = tasks[0].sample
    names, codes_of = levels_of(first.frame[column], cut)
    codes = [codes_of(task.sample.frame[column]) for task in tasks]
    fits = [
        (bounded(t, propensity_model(t).mean), _predictions(t), Balancer.of_arms(t)) for t in tasks
    ]
    rows, estimates, influence = [], {}, np.zeros(len(first))
    for code, name in enumerate(names):
        control, treated = first.take(codes[0] == code).arms
        row = {"column": column, "level": name, "treated": treated, "control": control, "note": ""}
        try:
            each = [_within(t, c == code, *f) for t, c, f in zip(tasks, codes, fits, strict=True)]
        except NotApplicable as reason:
            rows.append(row | {"note": str(reason)})
            continue
        influence[codes[0] == code] = each[0][1]
        estimates[code] = found = pool([Fit(estimate) for estimate, _ in each]).estimate
        rows.append(row | {k: getattr(found, k) for k in ("estimate", "se", "ci_low", "ci_high")})
    columns = ["column", "level", "treated", "control", "estimate", "se", "ci_low", "ci_high"]
    table = pd.DataFrame(rows).reindex(columns=[*columns, "note"])
    if len(estimates) < 2:
        return table, np.nan
    sums = csr_array((influence, (first.groups, codes[0])))[:, list(estimates)]
    return table, _equality(list(estimates.values()), sums)


def _knowing(task: Task[Sample], column: str) -> Task[Sample]:
    """Pseudo-outcomes hold only within the groups that their models could tell apart."""
    sample = task.sample
    if not sample.kind.transformation or column in sample.covariates:
        return task
    transform = resolve(sample.kind.transformation)
    return replace(task, sample=transform(sample, task.rng("transformation"), [column]))


def levels_of(
    column: pd.Series, cut: int | tuple[float, ...] | None
) -> tuple[list[str], Callable[[pd.Series], np.ndarray]]:
    """The names of the commonest levels or bands, and what gives each row its place among them."""
    groups = Groups.of(column, cut, _BANDS)
    counts = np.bincount(groups.codes(column), minlength=len(groups.names))
    present = int(np.count_nonzero(counts))
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(present, _MOST_LEVELS)])
    recode = np.full(len(counts), len(shown))
    recode[shown] = np.arange(len(shown))
    names = [groups.names[i] for i in shown] + [_OTHER] * (present > len(shown))
    return names, lambda values: recode[groups.codes(values)]


def _predictions(task: Task[Sample]) -> np.ndarray:
    """For each arm. A ratio has them for each part, since each subgroup linearises it afresh."""
    if task.sample.kind != RATIO:
        return outcome_model(task).mean
    task = replace(task, shared=task.shared and task.shared.for_another_outcome())
    return np.array([outcome_model(replace(task, sample=each)).mean for each in parts(task.sample)])


def _within(
    task: Task[Sample],
    rows: np.ndarray,
    propensity: np.ndarray,
    outcomes: np.ndarray,
    balancer: Balancer | None,
) -> tuple[Estimate, np.ndarray]:
    """The effect among these rows, and their influence values."""
    own = task.sample.take(rows)
    require_arms(own, _FEWEST_ROWS, _FEWEST_CLUSTERS)
    if np.ptp(own.y) == 0:
        raise NotApplicable("Every row has the same outcome, so there is no error to estimate.")
    if balancer:  # Its slopes come from all the rows, so the others stay, with no weight.
        sample, kept = replace(task.sample, weights=task.sample.w * rows), rows
    else:
        sample, kept = own, np.ones(len(own), bool)
        propensity, outcomes = propensity[rows], outcomes[..., rows]

    def augmented(sample: Sample, outcomes: np.ndarray) -> Augmented:
        return Augmented.of(replace(task, sample=sample), propensity, outcomes, balancer)

    if sample.kind == RATIO:
        if np.bincount(own.t.astype(int), own.part("denominator") > 0).min() < _FEWEST_ROWS:
            raise NotApplicable(f"It needs {_FEWEST_ROWS} rows with a denominator in each arm.")
        totals = np.array([each.means for each in map(augmented, parts(sample), outcomes)])
        sample, outcomes = linearised(sample, totals), linear(totals[..., None], *outcomes)
    found = augmented(sample, outcomes)
    estimate, means = difference(sample, found.means, found.influence, task.estimand)
    if not estimate.se:
        raise NotApplicable("The arm decides the outcome, so there is no error to estimate.")
    noise = Noise(found.noise.loadings[kept], found.noise.residuals[kept])
    estimate = on_scale(widened(Fit(estimate, means=means, noise=noise), own), own)
    if not own.definition.relative:
        return estimate, found.influence[kept] @ [-1, 1]
    if np.isinf(estimate.ci_high):
        raise NotApplicable("The untreated mean is not clearly above zero, so there is no lift.")
    return estimate, found.influence[kept] @ [-1 - estimate.estimate, 1]


def _equality(estimates: list[Estimate], sums: csr_array) -> float:
    """Welch's (1951) test, allowing for clusters that reach into several subgroups."""
    values, se, dof = (
        np.array([getattr(e, k) for e in estimates]) for k in ("estimate", "se", "dof")
    )
    products = (sums.T @ sums).toarray()
    scale = se / np.sqrt(np.diag(products))
    k = len(values)
    contrasts = np.eye(k)[1:] - np.eye(k)[0]
    spread = contrasts @ (products * np.outer(scale, scale)) @ contrasts.T
    mean_square = contrasts @ values @ inverse(spread) @ contrasts @ values / (k - 1)
    units = sums.shape[0]
    if units <= k:
        return np.nan
    hotelling = fdtrc(k - 1, units - k + 1, mean_square * (units - k + 1) / (units - 1))
    return float(max(welch(mean_square, se, dof), hotelling))


def welch(mean_square: float, se: np.ndarray, dof: np.ndarray) -> float:
    """The p-value of this spread between estimates, whose errors are themselves estimated."""
    k, shares = len(se), se**-2 / np.sum(se**-2)
    doubt = max(np.sum((1 - shares) ** 2 / dof) / (k**2 - 1), 1e-12)
    return float(fdtrc(k - 1, 1 / (3 * doubt), mean_square / (1 + 2 * (k - 2) * doubt)))
