"""Parting the rows into strata: by named columns, or by the propensity."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.population import scores
from whymake.estimators.population.groups import Groups
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.strata import Stratification
from whymake.spec.words import number

_BANDS = 10
_FEWEST_IN_ARM = 3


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
