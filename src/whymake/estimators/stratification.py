"""Differences between the arms within strata, by named columns or by the propensity, averaged."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.arms import omitting, require_arms
from whymake.estimators.base import Fit, Task
from whymake.estimators.population import scores
from whymake.estimators.population.groups import Groups
from whymake.estimators.population.tilting import (
    augmented_means,
    balancing_weights,
    difference,
    target,
)
from whymake.spec.errors import NotApplicable, StudyError, did_you_mean, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.strata import Stratification
from whymake.spec.words import number
from whymake.stats.intervals import critical

_BANDS = 10
_FEWEST_IN_ARM = 3
_SHOWN = 64


@dataclass(frozen=True, eq=False)
class Strata:
    codes: np.ndarray
    """Each row's stratum, numbered from 0 with none empty."""
    label: Callable[[int], str]
    note: str
    tuned: Stratification | None = None


def validate(sample: Sample, options: Stratification) -> None:
    scores.validate(sample, options)
    for name in options.grouped:
        if name not in sample.covariates:
            raise StudyError(
                f"`{name}` is not in the adjustment set ({listing(sample.covariates) or 'empty'})."
                + did_you_mean(name, sample.covariates)
            )
        Groups.of(sample.frame[name], options.bands.get(name), _BANDS)


def by_columns(sample: Sample, options: Stratification) -> Strata:
    codes, parts = np.zeros(len(sample), np.intp), {}
    bands = int(np.clip((len(sample) / 20) ** (1 / len(options.grouped)), 2, _BANDS))
    for name in options.grouped:
        groups = Groups.of(sample.frame[name], options.bands.get(name), bands)
        parts[name] = groups.names, groups.codes(sample.frame[name])
        combined = codes * len(groups.names) + parts[name][1]
        _, first, codes = np.unique(combined, return_index=True, return_inverse=True)

    def label(stratum: int) -> str:
        return "; ".join(f"{k}: {names[own[first[stratum]]]}" for k, (names, own) in parts.items())

    return Strata(codes, label, f"Number of strata, by {listing(options.grouped)}: {len(first):,}.")


def by_score(task: Task[Sample], options: Stratification) -> Strata:
    found = scores.scores(task, options)
    if options.strata:
        edges = np.quantile(found.values, np.linspace(0, 1, options.strata + 1)[1:-1])
    else:
        order = np.argsort(found.values, kind="stable")
        least = max(np.sqrt(len(order)) / 2, 2 * _FEWEST_IN_ARM)
        edges = np.array(_halves(found.values[order], task.sample.t[order], least))
    _, codes = np.unique(np.searchsorted(edges, found.values), return_inverse=True)
    ranges = pd.Series(found.values).groupby(codes).agg(["min", "max"]).to_numpy()
    return Strata(
        codes,
        lambda stratum: "propensity " + " to ".join(dict.fromkeys(map(number, ranges[stratum]))),
        f"Number of strata, by propensity: {len(ranges):,}. {found.note}",
        options.model_copy(update={"propensity": found.model}),
    )


def _halves(score: np.ndarray, t: np.ndarray, least: float) -> list[float]:
    """The edges that come of halving sorted rows while each half keeps enough of both arms.

    The cut moves off the middle if that is what it takes, which isolates a one-sided tail.
    """
    treated, rows = np.cumsum(t)[:-1], np.arange(1, len(t))
    arms = [treated, rows - treated, t.sum() - treated, len(t) - t.sum() - rows + treated]
    allowed = (np.minimum.reduce(arms) >= _FEWEST_IN_ARM) & (score[1:] > score[:-1])
    cuts = rows[allowed & (np.minimum(rows, len(t) - rows) >= least)]
    if len(cuts) == 0:
        return []
    cut = cuts[np.abs(cuts - len(t) / 2).argmin()]
    below, above = _halves(score[:cut], t[:cut], least), _halves(score[cut:], t[cut:], least)
    return [*below, score[cut - 1], *above]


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
    restored = sample.with_column(sample.outcome, outcomes[arm, codes] + noise).about(
        sample.outcome
    )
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
