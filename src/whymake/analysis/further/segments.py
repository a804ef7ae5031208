"""The levels of `for_each`, each as the filter that a user would write for it."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from whymake.data.counts import expanded
from whymake.data.rows.kinds import is_date, more_values_than
from whymake.data.rows.selection import MOST_ARMS, UNKNOWN, RowSelection
from whymake.data.rows.where import quoted
from whymake.data.table import Table
from whymake.data.table.labels import as_category
from whymake.graph.read import read_graph
from whymake.spec.analyses import Segments
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.settings.study import MOST_ANALYSES, Settings

_ALPHA, _LEAST_CORRELATION = 1e-4, 0.01
"""Stricter than a gate, since this stops the study."""


def segments(table: Table, settings: Settings) -> Segments:
    """Among the rows that pass `data.where`. Blanks are a level too, so that no row is lost."""
    name, data = settings.for_each, settings.data
    if not (name and settings.question):
        return Segments()
    if name not in table.columns:
        hint = did_you_mean(name, table.columns)
        raise StudyError(f"`for_each` names `{name}`, which is not a column.{hint}")
    _refuse_effects(name, settings)
    units = list(filter(None, [data.cluster, getattr(settings.design, "unit", None)]))
    # With weights or time, the rows' own shares need not be those that were drawn.
    drawn = settings.randomised and not (data.weights or data.time)
    design = [str(settings.question.treatment), *settings.blocks] if drawn else []
    table = expanded(table, data, partly=settings.takes_counts)
    rows = RowSelection(table, data, [name, *units, *design], name)
    rows.keep_apart(name)
    column = rows.frame[name]
    if (count := column.nunique(dropna=False)) > MOST_ANALYSES:
        raise StudyError(
            f"`for_each` takes at most {MOST_ANALYSES} levels, and `{name}` has {count:,}. Group "
            "them in `data.query`, or see how the effect varies with `heterogeneity`."
        )
    if design:
        _refuse_imbalance(rows, name, *design)
    filters = _filters(column)
    if data.where:
        filters = {level: f"({data.where}) and {own}" for level, own in filters.items()}
    codes = pd.Series(pd.factorize(column)[0], column.index)
    nested = all(codes.groupby(rows.frame[u], observed=True).nunique().max() == 1 for u in units)
    return Segments(filters, independent=nested and not data.time)


def _filters(column: pd.Series) -> dict[str, str]:
    name = quoted(str(column.name), "`")
    filled = f"{name} is not blank and " * column.hasnans
    levels = list(as_category(column).cat.categories)
    values = levels
    if is_date(column) and any(":" in level for level in levels):
        # A bare date would stand for its whole day.
        values = [level if ":" in level else f"{level} 00:00:00" for level in levels]
    filters = {
        level: f"{filled}{name} == {quoted(value)}"
        for level, value in zip(levels, values, strict=True)
    }
    if column.hasnans:
        blank = UNKNOWN
        while blank in filters:
            blank = f"({blank})"
        filters[blank] = f"{name} is blank"
    return filters


def _refuse_effects(name: str, settings: Settings) -> None:
    treatment = settings.question and settings.question.treatment
    dag = read_graph(settings.graph) if settings.graph else None
    if dag and treatment in dag.graph and name in dag.descendants(str(treatment)):
        raise StudyError(
            f"`for_each` is `{name}`, which the treatment can affect, so the effect within each of "
            "its levels would be biased. Name a column that was fixed before the treatment."
        )


def _refuse_imbalance(rows: RowSelection, name: str, treatment: str, *blocks: str) -> None:
    """Randomisation makes the arms independent of whatever was fixed beforehand.

    This is a score test of each level against each arm, within blocks, with Bonferroni's bound.
    Its variance is the larger of the pooled and the cluster-robust one.
    """
    frame, counts = rows.frame[rows.frame[treatment].notna()], rows.table.counts
    if frame.empty:
        return

    def codes(*names: str) -> np.ndarray:
        groups = frame.groupby(list(names), observed=True, dropna=False, sort=False)
        return groups.ngroup().to_numpy()

    copies = np.ones(len(frame)) if counts is None else counts[frame.index]
    block = codes(*blocks) if blocks else np.zeros(len(frame), int)
    unit = codes(rows.data.cluster) if rows.data.cluster else np.arange(len(frame))
    sizes = np.bincount(block, copies)

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.bincount(block, copies * values) / sizes)[block]

    if more_values_than(frame[treatment], MOST_ARMS):
        arms = (
            [frame[treatment].rank(pct=True).to_numpy()]
            if frame[treatment].dtype.kind in "if"
            else []
        )
    else:
        arm = codes(treatment)
        arms = [1.0 * (arm == each) for each in range(arm.max() + 1)]
    level, bessel = codes(name), (sizes / (sizes - 1).clip(min=1))[block]
    for values in arms:
        t = values - mean(values)
        spread = copies * bessel * mean(t**2)
        for each in range(level.max() + 1):
            x = (level == each) - mean(1.0 * (level == each))
            robust = np.bincount(unit, np.sqrt(copies * bessel) * t * x)
            score, variance = abs(copies @ (t * x)), max(robust @ robust, spread @ x**2)
            if score <= _LEAST_CORRELATION * np.sqrt((copies @ t**2) * (copies @ x**2)):
                continue
            if 2 * ndtr(-score / np.sqrt(variance)) * len(arms) * (level.max() + 1) < _ALPHA:
                raise StudyError(
                    f"`for_each` is `{name}`, whose levels differ in `{treatment}` by more than "
                    "randomisation allows. If the treatment can affect it, the effect within each "
                    "level would be biased, so name a column that was fixed before the treatment. "
                    "If each level had a split of its own, list it in `blocks`. If whole groups "
                    "were assigned together, name them in `data.cluster`."
                )
