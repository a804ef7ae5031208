"""Nearest-neighbour matching, with the bias correction and errors of Abadie and Imbens
(2006, 2011)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import logit

from whymake.data.features import controls, standardise
from whymake.data.sample import Sample
from whymake.estimators.arms import omitting, require_arms
from whymake.estimators.base import Fit, Means, Task
from whymake.estimators.population.scores import scores
from whymake.estimators.population.scores import validate as validate
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.strata import Matching
from whymake.spec.words import number
from whymake.stats.intervals import effective_dof, effective_size, wald
from whymake.stats.neighbours import nearest, nearest_unused
from whymake.stats.normal_equations import inverse, whitener

_MATCHED_ARMS = {"ate": (0, 1), "att": (1,), "atc": (0,)}
"""The arms whose rows need a match."""
_ROWS_PER_COEFFICIENT = 4
_NOISE_NEIGHBOURS = 2


@dataclass(frozen=True, eq=False)
class _MatchedArm:
    """One arm's rows in search of the outcome that they would have had in the other arm."""

    units: np.ndarray
    """Those that found a match, by position in the sample."""
    donors: np.ndarray
    imputed: np.ndarray
    uses: np.ndarray
    """How many matched units each donor stands in for."""
    extra_variance: np.ndarray
    """What each donor adds to the variance, beyond what the matched differences show."""
    corrected: bool


def estimate(task: Task[Sample], options: Matching) -> Fit:
    sample, arms = task.sample, _MATCHED_ARMS[task.estimand]
    require_arms(sample, rows=max(options.neighbours, 3))
    if not options.replace and len(arms) > 1:
        raise NotApplicable("Without replacement, it can estimate `att` or `atc`, but not `ate`.")
    x = standardise(controls(sample, options.terms).values)
    points, note, tuned = _points(task, options, x)
    sides = {arm: _side(task, options, x, points, arm) for arm in arms}

    outcomes = np.vstack(
        [np.roll([sample.y[s.units], s.imputed], arm, axis=0).T for arm, s in sides.items()]
    )
    n, weights, extra = len(outcomes), np.zeros(len(sample)), np.zeros(len(sample))
    if n < 3:
        control, treated = sample.arms
        raise NotApplicable(
            f"Only {n} of the {treated:,} treated and {control:,} control rows have a match."
        )
    for side in sides.values():
        weights[side.units] += 1
        weights[side.donors] += side.uses
        extra[side.donors] += side.extra_variance
    added = np.bincount(sample.t.astype(int), extra).clip(min=0)
    means = Means(outcomes.mean(axis=0), np.cov(outcomes.T) / n + np.diag(added) / n**2)

    differences = outcomes[:, 1] - outcomes[:, 0]
    parts = extra.clip(min=0)
    parts[np.concatenate([s.units for s in sides.values()])] += (
        differences - differences.mean()
    ) ** 2
    if options.bias_correction and not all(side.corrected for side in sides.values()):
        note = f"{note} Too few rows to correct for bias.".strip()
    result = wald(
        differences.mean(),
        np.sqrt(differences.var(ddof=1) / n + added.sum() / n**2),
        n=int((weights > 0).sum()),
        estimand=task.estimand,
        interval="Abadie–Imbens",
        dof=min(n - 1, effective_dof(np.sqrt(parts[weights > 0]), None)),
    )
    wanted = sum(sample.arms[arm] for arm in arms)
    within = f"within the caliper of {number(options.caliper)}" if options.caliper else "left"
    result, check = omitting(
        replace(result, note=note),
        wanted - n,
        wanted,
        reason=f"they have no match {within}",
        remedy="Widen the caliper." if options.replace else "Set `replace: true`.",
    )
    tables = Findings() if task.quick else Findings.of(matches=_counts(sample, sides))
    return Fit(result, check + tables, weights=weights, means=means, tuned=tuned)


def _points(
    task: Task[Sample], options: Matching, x: np.ndarray
) -> tuple[np.ndarray, str, Matching]:
    """Where each row lies, in standard deviations."""
    if x.shape[1] == 1:
        return x, "", options
    if options.distance == "mahalanobis":
        root = whitener(np.atleast_2d(np.cov(x[:, 1:].T)))
        return x[:, 1:] @ root, "Mahalanobis distance.", options
    found = scores(task, options)
    odds = logit(found.values)[:, None]
    spread = odds.std(ddof=1)
    points = odds / spread if spread > 1e-9 else x[:, :1]
    return points, found.note, options.model_copy(update={"propensity": found.model})


def _side(
    task: Task[Sample], options: Matching, x: np.ndarray, points: np.ndarray, arm: int
) -> _MatchedArm:
    sample = task.sample
    units, donors = np.flatnonzero(sample.t == arm), np.flatnonzero(sample.t != arm)
    k, reach = options.neighbours, options.caliper or np.inf
    if options.replace:
        matches = nearest(points[units], points[donors], k, reach)
    else:
        # Those farthest from the other arm choose first, as they have the fewest good matches.
        rng = task.rng("matching")
        away = points[units] @ (points[units].mean(axis=0) - points[donors].mean(axis=0))
        units = units[np.lexsort((rng.random(len(units)), -away.round(9)))]
        matches = nearest_unused(points[units], points[donors], k, reach, rng)
    matched, uses = matches.sizes > 0, matches.uses()
    slopes, loadings = np.zeros(x.shape[1]), uses
    fitted_on = _regression_weights(uses, x.shape[1]) if options.bias_correction else None
    if fitted_on is not None:
        weighted = x[donors].T * fitted_on
        smoother = inverse(weighted @ x[donors], rescale=False) @ weighted
        slopes = smoother @ sample.y[donors]
        loadings = uses + (x[units[matched]].sum(axis=0) - uses @ x[donors]) @ smoother
    residuals = sample.y[donors] - x[donors] @ slopes
    own = np.full(len(donors), task.estimand == "ate")  # The donor is itself a matched unit.
    if own.any() and options.caliper:
        own = nearest(points[donors], points[units], 1, reach).sizes > 0
    factor = loadings**2 + 2 * own * loadings - matches.uses(power=2)
    reused = factor != 0
    factor[reused] *= _noise(points[donors], residuals, reused)
    return _MatchedArm(
        units[matched],
        donors,
        (x[units] @ slopes + matches.mean(residuals))[matched],
        uses,
        factor,
        fitted_on is not None,
    )


def _regression_weights(uses: np.ndarray, coefficients: int) -> np.ndarray | None:
    """The matched donors if they are enough for a regression, and failing that all of them."""
    for weights in (uses, np.ones(len(uses))):
        if weights.any() and effective_size(weights) > _ROWS_PER_COEFFICIENT * coefficients:
            return weights
    return None


def _noise(points: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of these rows, the variance of its value and its nearest neighbours'."""
    if not rows.any():
        return np.empty(0)
    near = nearest(points[rows], points, _NOISE_NEIGHBOURS + 1)
    values = values - values.mean()
    return (near.mean(values**2) - near.mean(values) ** 2) * near.sizes / (near.sizes - 1)


def _counts(sample: Sample, sides: dict[int, _MatchedArm]) -> pd.DataFrame:
    rows = [
        {
            "treated": bool(arm),
            "rows": sample.arms[arm],
            "unmatched": sample.arms[arm] - len(side.units),
            "donors": len(side.donors),
            "donors_used": int((side.uses > 0).sum()),
            "most_uses": float(side.uses.max()),
        }
        for arm, side in sides.items()
    ]
    return pd.DataFrame(rows)
