"""The levels of `for_each`, each as the filter that a user would write for it."""

import pandas as pd

from whymake.data.rows.kinds import is_date
from whymake.data.rows.selection import UNKNOWN, RowSelection
from whymake.data.rows.where import quoted
from whymake.data.table import Table
from whymake.data.table.labels import as_category
from whymake.graph.read import read_graph
from whymake.spec.analyses import Segments
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.settings.study import MOST_ANALYSES, Settings


def segments(table: Table, settings: Settings) -> Segments:
    """Among the rows that pass `data.where`. Blanks are a level too, so that no row is lost."""
    name, data = settings.for_each, settings.data
    if not name:
        return Segments()
    if name not in table.columns:
        hint = did_you_mean(name, table.columns)
        raise StudyError(f"`for_each` names `{name}`, which is not a column.{hint}")
    _refuse_effects(name, settings)
    units = list(filter(None, [data.cluster, getattr(settings.design, "unit", None)]))
    rows = RowSelection(table, data, [name, *units], name)
    rows.keep_apart(name)
    column = rows.frame[name]
    if (count := column.nunique(dropna=False)) > MOST_ANALYSES:
        raise StudyError(
            f"`for_each` takes at most {MOST_ANALYSES} levels, and `{name}` has {count:,}. Group "
            "them in `data.query`, or see how the effect varies with `heterogeneity`."
        )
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
