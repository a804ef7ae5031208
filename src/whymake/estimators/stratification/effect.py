"""Differences between the arms within strata, averaged over the strata."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Task
from whymake.estimators.population.omission import omitting
from whymake.estimators.population.tilting import (
    augmented_means,
    balancing_weights,
    difference,
    target,
)
from whymake.estimators.stratification.strata import Strata, by_columns, by_score
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.strata import Stratification
from whymake.stats.intervals import critical

_SHOWN = 64


def estimate(task: Task[Sample], options: Stratification) -> Fit:
    sample, estimand = task.sample, task.estimand
    require_arms(sample, rows=2)
    strata = by_columns(sample, options) if options.grouped else by_score(task, options)
    cell = 2 * strata.codes + sample.t.astype(int)
    mixed = _totals(cell, np.ones(len(sample))).min(axis=0) > 0
    kept = mixed[strata.codes]
    rest = sample.take(kept)
    if min(rest.arms) < 2:
        control, treated = sample.arms
        raise NotApplicable(
            f"Only {mixed.sum():,} of {len(mixed):,} strata hold both arms, which is too few rows "
            f"to compare. There are {treated:,} treated and {control:,} control rows."
        )
    require_arms(rest, rows=2)
    fit, table = _compare(rest, np.cumsum(mixed)[strata.codes[kept]] - 1, estimand)
    # A stratum of one arm has no overlap weight, and that is no loss to `ato`.
    wanted = (target(sample.t, sample.t, estimand) > 0) | (kept & (estimand == "ato"))
    discarded = f"{(~mixed).sum():,} of {len(mixed):,} strata hold one arm only"
    result, check = omitting(
        replace(fit.estimate, note=strata.note),
        int((wanted & ~kept).sum()),
        int(wanted.sum()),
        reason=discarded,
        remedy="Use fewer or wider strata.",
    )
    if not mixed.all() and discarded not in result.note:
        result = replace(result, note=f"{result.note} {discarded}, and carry no weight.")
    weights = np.zeros(len(sample))
    weights[kept] = fit.weights
    omitted = options.grouped and set(sample.covariates) - set(options.grouped)
    partial = omitted and not task.randomised
    if partial:
        names = listing(name for name in sample.covariates if name not in options.grouped)
        result = replace(result, note=f"{result.note} Not adjusted for {names}.")
    table = table.set_axis(np.flatnonzero(mixed))
    return Fit(
        result,
        check + Findings.of(strata=_table(sample, strata, cell, table)),
        "partial" if partial else "valid",
        weights,
        fit.means,
        strata.tuned,
    )


def _totals(cell: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums by arm, then by stratum."""
    return np.bincount(cell, values, minlength=cell.max() // 2 * 2 + 2).reshape(-1, 2).T


def _compare(sample: Sample, codes: np.ndarray, estimand: str) -> tuple[Fit, pd.DataFrame]:
    """The doubly robust formula, with each stratum's own share treated and mean outcomes."""
    arm = sample.t.astype(int)
    cell = 2 * codes + arm
    sizes = _totals(cell, sample.w)
    outcomes = _totals(cell, sample.w * sample.y) / sizes
    propensity = (sizes[1] / sizes.sum(axis=0))[codes]
    means, _ = augmented_means(sample, propensity, outcomes[:, codes], estimand)

    pair = np.unique(cell * len(sample) + sample.groups, return_inverse=True)
    pair_cell = pair[0] // len(sample)
    units = _totals(pair_cell, np.ones(len(pair_cell)))
    noise = _noise(sample, sample.y - outcomes[arm, codes], units[arm, codes], codes)
    restored = sample.with_column(sample.outcome, outcomes[arm, codes] + noise)
    _, influence = augmented_means(restored, propensity, outcomes[:, codes], estimand)
    result, both = difference(sample, means, influence, estimand)
    weights = sample.w * balancing_weights(sample.t, propensity, estimand)

    variances = _totals(pair_cell, np.bincount(pair[1], sample.w * noise) ** 2) / sizes**2
    with np.errstate(invalid="ignore"):
        dof = variances.sum(axis=0) ** 2 / (variances**2 / np.maximum(units - 1, 1)).sum(axis=0)
    table = pd.DataFrame(
        {
            "weight": _totals(cell, weights)[1] / weights[arm == 1].sum(),
            "effect": outcomes[1] - outcomes[0],
            "se": np.sqrt(variances.sum(axis=0)),
            "dof": np.nan_to_num(dof, nan=1.0),
        }
    )
    interval = f"{result.interval}, strata taken as given"
    return Fit(replace(result, interval=interval), weights=weights, means=both), table


def _noise(
    sample: Sample, residuals: np.ndarray, units: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Residuals at the noise's own size. A cell of one unit has none, and borrows its arm's."""
    noise = residuals * np.sqrt(units / np.maximum(units - 1, 1))
    for arm in (sample.t == 0, sample.t == 1):
        known = arm & (units > 1)
        size = np.sqrt(np.mean(noise[known] ** 2)) if known.any() else sample.y[arm].std(ddof=1)
        alone = arm & (units == 1)
        signs = np.unique(codes[alone], return_inverse=True)[1] % 2 * 2 - 1
        noise[alone] = size * signs
    return noise


def _table(sample: Sample, strata: Strata, cell: np.ndarray, effects: pd.DataFrame) -> pd.DataFrame:
    """Every stratum or, of too many, the largest or an even spread of propensities."""
    control, treated = _totals(cell, np.ones(len(sample))).astype(int)
    sizes = _totals(cell, sample.w)
    table = pd.DataFrame(
        {"treated": treated, "control": control, "propensity": sizes[1] / sizes.sum(axis=0)}
    ).join(effects)
    spread = np.linspace(0, len(table) - 1, _SHOWN).round().astype(int)
    largest = np.argsort(-(control + treated), kind="stable")[:_SHOWN]
    table = table.iloc[np.unique(spread if strata.tuned else largest)]
    margin = table["se"] * table.pop("dof").fillna(1).map(critical)
    return table.assign(
        stratum=[strata.label(stratum) for stratum in table.index],
        weight=table["weight"].fillna(0.0),
        ci_low=table["effect"] - margin,
        ci_high=table["effect"] + margin,
        strata=len(control),
    )
