"""Aggregates that show a reader the rows of one comparison. Sampling weights are not applied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from whymake.data.rows.kinds import is_text, more_values_than
from whymake.data.sample import Sample
from whymake.data.table.labels import show
from whymake.estimators.base import Task, for_all_outcomes
from whymake.estimators.inference.linearisation import linear
from whymake.spec.findings import Findings
from whymake.spec.outcomes import DURATIONS, RATIO, part_column
from whymake.spec.settings.checks import Checks

MOST_SUMMARISED = 40
MOST_PLOTTED = 12
MOST_LEVELS = 12
"""Beyond this many values, numbers are binned and the rarest labels are pooled."""
SMALLEST_CELL = 5
"""A mean of fewer rows would give away their outcomes."""

Arms = dict[str, np.ndarray]
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Profile:
    """What a column shows without the outcome."""

    summary: list[Row]
    crosstab: list[Row]
    bins: np.ndarray
    levels: list[str]

    @classmethod
    def of(cls, column: pd.Series, arms: Arms, plotted: bool) -> Self:
        discrete = is_text(column) or not more_values_than(column, MOST_LEVELS)
        bins, levels = _bins(column) if discrete or plotted else (np.zeros(0), [])
        summary = [] if is_text(column) else list(_summary(column.to_numpy(), arms))
        crosstab = list(_crosstab(bins, levels, arms)) if discrete else []
        return cls(summary, crosstab, bins.astype(np.int8), levels)


def describe(task: Task[Sample], checks: Checks) -> Findings:
    """The tables `data_summary`, `data_histogram`, `data_trends`, `data_crosstabs`, `data_notes`.

    Arms are `control` and `treated`, or the `lower` and `higher` halves of a dose.
    """
    sample = task.sample
    arms, notes = _arms(sample)
    outcomes, shown = [sample.outcome], np.ones(len(sample), bool)
    top, bottom = sample.y, np.ones(len(sample))
    if sample.kind == RATIO:
        outcomes = [part_column(sample.outcome, part) for part in RATIO.parts]
        top, bottom = map(sample.part, RATIO.parts)
        shown = bottom > 0
        notes.append(
            f"`{sample.outcome}` is the total of `{sample.definition.numerator}` over that of "
            f"`{sample.definition.denominator}`. Its histogram is of each row's own ratio, where "
            "there is one. Models of it are fitted to each row's linearised value."
        )
    elif sample.kind in DURATIONS:  # Pseudo-outcomes have its mean, but not its spread.
        outcomes = []
    roles = dict.fromkeys(outcomes, "outcome")
    roles |= {sample.treatment: "treatment"} if sample.dose else {}
    roles |= dict.fromkeys(sample.instruments, "instrument")
    roles |= dict.fromkeys(sample.mediators, "mediator")
    roles |= dict.fromkeys(sample.covariates[:MOST_SUMMARISED], "covariate")
    for most, place in ((MOST_SUMMARISED, "summarised"), (MOST_PLOTTED, "plotted")):
        if len(sample.covariates) > most:
            notes.append(
                f"Only the first {most} of {len(sample.covariates)} covariates are {place}."
            )
    if sample.weights is not None:
        notes.append("These figures describe the rows as they are, without the sampling weights.")
    summary, trends, crosstabs = [], [], []
    plots = {*sample.covariates[:MOST_PLOTTED], sample.treatment}

    def profiles(names: Sequence[str]) -> dict[str, _Profile]:
        return {name: _Profile.of(sample.frame[name], arms, name in plots) for name in names}

    known = for_all_outcomes(task, lambda _: profiles(sample.covariates[:MOST_SUMMARISED]), "rows")
    known = known | profiles([name for name in roles if name not in known])
    for name, role in roles.items():
        column, labels, own = sample.frame[name], {"variable": name, "role": role}, known[name]
        if is_text(column) and len(column.cat.categories) > MOST_LEVELS:
            notes.append(f"The rarest of the {column.nunique():,} labels of `{name}` are pooled.")
        summary += [labels | row for row in own.summary]
        crosstabs += [labels | row for row in own.crosstab]
        if name in plots:
            bins, levels = own.bins.astype(np.intp), own.levels
            x = bins if is_text(column) else column.to_numpy()
            groups = {"all": np.ones(len(sample), bool)} if role == "treatment" else arms
            trends += [labels | row for row in _trend(x, top, bottom, bins, levels, groups)]
    among = {arm: rows[shown] for arm, rows in arms.items()}
    return Findings.of(
        data_summary=pd.DataFrame(summary),
        data_histogram=pd.DataFrame(
            _histogram(top[shown] / bottom[shown], among) if outcomes else ()
        ),
        data_trends=pd.DataFrame(trends),
        data_crosstabs=pd.DataFrame(crosstabs),
        data_notes=pd.DataFrame({"message": notes}),
    )


def _arms(sample: Sample) -> tuple[Arms, list[str]]:
    if not sample.dose:
        return {"control": sample.t == 0, "treated": sample.t == 1}, []
    split = np.median(sample.t)
    if split == sample.t.max():
        split = sample.t[sample.t < split].max()
    note = f"The lower doses are those with `{sample.treatment}` up to {split:.4g}."
    return {"lower": sample.t <= split, "higher": sample.t > split}, [note]


def _bins(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's bin, and the bins' labels, which are empty if they are ranges of a number."""
    if is_text(column):
        codes, labels = column.cat.codes.to_numpy(), list(map(str, column.cat.categories))
        if len(labels) <= MOST_LEVELS:
            return codes, labels
        sizes = np.bincount(codes, minlength=len(labels))
        common = np.sort(np.argsort(-sizes, kind="stable")[: MOST_LEVELS - 1])
        recode = np.full(len(labels), len(common))
        recode[common] = np.arange(len(common))
        return recode[codes], [*(labels[i] for i in common), "(other)"]
    values = column.to_numpy()
    if not more_values_than(column, MOST_LEVELS):
        distinct = np.sort(pd.unique(values))
        return np.searchsorted(distinct, values), [show(float(value)) for value in distinct]
    shares = np.linspace(0, 1, int(np.clip(len(values) // 40, 2, 15)) + 1)[1:-1]
    edges = _quantiles(values, shares)
    passed = ((values > edge).view(np.int8) for edge in edges)
    return sum(passed, np.zeros(len(values), np.int8)), [""] * (len(edges) + 1)


def _quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """NumPy sorts faster than it selects."""
    return np.quantile(np.sort(values), shares, overwrite_input=True)


def _summary(values: np.ndarray, arms: Arms) -> Iterator[Row]:
    """The extremes are left out, since each is one row's value."""
    for arm, rows in {**arms, "all": np.ones(len(values), bool)}.items():
        part = values[rows]
        quartiles = _quantiles(part, np.array([0.25, 0.5, 0.75]))
        yield {
            "arm": arm,
            "n": len(part),
            "mean": part.mean(),
            "sd": part.std(ddof=1) if len(part) > 1 else np.nan,
            **dict(zip(("q1", "median", "q3"), quartiles, strict=True)),
            "any_negative": bool((part < 0).any()),
        }


def _crosstab(bins: np.ndarray, levels: list[str], arms: Arms) -> Iterator[Row]:
    for arm, rows in arms.items():
        sizes = np.bincount(bins[rows], minlength=len(levels))
        for level, n in zip(levels, sizes, strict=True):
            yield {"level": level, "arm": arm, "n": n, "share": n / sizes.sum()}


def _trend(
    x: np.ndarray, y: np.ndarray, per: np.ndarray, bins: np.ndarray, levels: list[str], arms: Arms
) -> Iterator[Row]:
    """The total of `y` over that of `per`, in each bin."""
    for arm, rows in arms.items():
        rows = np.flatnonzero(rows & (np.bincount(bins, per * rows)[bins] > 0))
        at, top, bottom = bins[rows], y[rows], per[rows]
        sizes, filled = np.bincount(at), np.bincount(at, bottom > 0)
        means = np.array([np.bincount(at, each) for each in (x[rows], top, bottom)])
        means = means / sizes.clip(min=1)
        ratios = means[1] / np.where(sizes, means[2], 1)
        squares = np.bincount(at, (linear(means[1:, at], top, bottom) - ratios[at]) ** 2)
        for i in np.flatnonzero(filled >= SMALLEST_CELL):
            se = np.sqrt(squares[i] / (sizes[i] - 1) / sizes[i])
            cell = {"x": means[0, i], "n": int(filled[i]), "mean": ratios[i], "se": se}
            yield {"arm": arm, "level": levels[i], **cell}


def _histogram(y: np.ndarray, arms: Arms) -> Iterator[Row]:
    """The edges are round numbers, so that they give away no row's value."""
    low, high, whole = y.min(), y.max(), not (y % 1).any()
    rough = (high - low) / np.clip(np.sqrt(len(y)), 5, 40) or 1
    unit = 10 ** np.floor(np.log10(rough))
    width = unit * np.ceil(rough / unit)
    # Whole numbers get bins of whole width, or some would catch more of them than others.
    width, shift = (np.ceil(width), 0.5) if whole else (width, 0)
    edges = width * np.arange(low // width, high // width + 2) - shift
    for arm, rows in arms.items():
        sizes = np.histogram(y[rows].clip(edges[0], edges[-1]), edges)[0]
        for start, end, n in zip(edges, edges[1:], sizes, strict=False):
            yield {"arm": arm, "low": start, "high": end, "n": n, "share": n / sizes.sum()}
