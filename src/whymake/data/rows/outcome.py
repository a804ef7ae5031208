"""Reading the outcome: as a number or an event, capped, or made from several columns.

A kind that is made from several names a `reader(selection, name, definition, question)`. That
leaves each of its columns readable as a number, and returns the columns that the sample is to
carry: each part under `part_column`, and under the outcome's own name one number for each row,
which is blank wherever a part is.
"""

import numpy as np
import pandas as pd

from whymake.data.rows.arms import no_such, tally
from whymake.data.rows.kinds import as_number, is_text, more_values_than, refusal
from whymake.data.rows.selection import RowSelection
from whymake.data.table import Table
from whymake.data.table.labels import as_category, find, fold, show
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import part_column
from whymake.spec.settings.outcomes import Definition
from whymake.spec.settings.question import Question
from whymake.spec.words import count, number

_NO_AND_YES = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"))


def outcome_columns(table: Table, name: str, definition: Definition, treatment: str) -> list[str]:
    """Those that the outcome is read from."""
    for key, column in definition.parts.items():
        if column == treatment or column not in table.columns:
            fault = "the treatment" if column == treatment else "not a column"
            hint = "" if column == treatment else did_you_mean(column, table.columns)
            raise StudyError(f"`outcomes.{name}.{key}` names `{column}`, which is {fault}.{hint}")
    return definition.columns(name)


def read_defined(
    selection: RowSelection, name: str, definition: Definition, question: Question
) -> tuple[dict[str, pd.Series], str]:
    """The columns that a definition makes, if any, and a note of what its cap did.

    The selection still has every arm, so that a cap does not depend on which are compared.
    """
    if definition.kind:
        made = resolve(definition.kind.reader)(selection, name, definition, question)
    elif definition.cap:
        read_outcome(selection, name, question)
        made = {name: capped(selection, name, name, definition.cap)}
    else:
        return {}, ""
    if not definition.cap:
        return made, ""
    return made, definition.capped(name)


def read_ratio(
    selection: RowSelection, name: str, definition: Definition, question: Question
) -> dict[str, pd.Series]:
    """Each row's number is, for now, its linearised part in the ratio of all arms together."""
    if question.event is not None and len(question.outcome) == 1:
        raise StudyError(f"`question.event` is set, but `{name}` is a ratio. Remove it.")
    parts = ratio_parts(selection, name, definition)
    top, bottom = parts.values()
    both = top.notna() & bottom.notna()
    if stray := int(((bottom == 0) & (top.abs() > 0)).sum()):
        selection.notices.append(
            f"`{bottom.name}` is 0 in {count(stray, 'row')} whose `{top.name}` is not. They count "
            f"in `{name}`, which is a ratio of totals."
        )
    ratio = top[both].mean() / bottom[both].mean() if both.any() else np.nan
    made = {part_column(name, key): column for key, column in parts.items()}
    return made | {name: ratio + (top - ratio * bottom) / bottom[both].mean()}


def ratio_parts(selection: RowSelection, name: str, definition: Definition) -> dict[str, pd.Series]:
    """The numerator and the denominator, each capped if that is asked."""
    parts = {}
    for key, column in definition.parts.items():
        selection.frame[column] = _as_count(selection.frame[column], selection.table)
        parts[key] = capped(selection, name, column, definition.cap)
    top, bottom = parts["numerator"], parts["denominator"]
    if (negative := bottom.to_numpy() < 0).any():
        raise refusal(selection.table, bottom, negative, "but a denominator cannot be negative.")
    both = top.notna() & bottom.notna()
    if both.any() and not bottom[both].any():
        raise StudyError(f"`{bottom.name}` is 0 in every row, so `{name}` has no value.")
    return parts


def _as_count(column: pd.Series, table: Table) -> pd.Series:
    """Numbers, of which a yes is 1."""
    if is_text(column) and not more_values_than(column, 2):
        labels = as_category(column)
        if tuple(map(fold, levels := labels.cat.categories)) in _NO_AND_YES:
            return (labels == levels[1]).astype(float).mask(labels.isna())
    return as_number(column, table)


def capped(selection: RowSelection, outcome: str, name: str, quantile: float | None) -> pd.Series:
    """The column, with a notice of what the cap cut."""
    column = as_number(selection.frame[name], selection.table)
    if quantile is None or not column.count():
        return column
    values, counts = column.dropna(), selection.table.counts
    copies = np.ones(len(values)) if counts is None else counts[values.index]
    cap = _quantile(values.to_numpy(), copies, quantile)
    if cap == values.min() or (cap == 0 and values.max() > 0):
        flat = float(np.average(values <= cap, weights=copies))
        enough = 1 - 10 ** np.floor(np.log10(max(1 - flat, 1e-9) / 10))
        raise StudyError(
            f"`outcomes.{outcome}.cap` is {quantile:g}, but {flat:.2%} of `{name}` is "
            f"{number(cap)}{' or less' * bool(values.min() < cap)}, so the cap would erase every "
            f"larger value. Remove it, or raise it to {enough:.10g}, say."
        )
    cut = (values - cap).clip(lower=0)
    lost = f"{number(cut @ copies)} from its total"
    if values @ copies > 0:
        lost = f"{number(100 * (cut @ copies) / (values @ copies), 2)}% of its total"
    rows = int((cut > 0) @ copies)
    selection.notices.append(
        f"`{name}` is capped at {number(cap, 4)}, its {quantile:g} quantile over all arms. That "
        f"lowers {count(rows, 'row')} of {copies.sum():,.0f} and cuts {lost}. The answer for "
        f"`{outcome}` is the effect on the capped values, and leaves out any effect above the cap."
        if rows
        else f"No value of `{name}` lies above its {quantile:g} quantile, so the cap cuts nothing."
    )
    return column.clip(upper=cap)


def _quantile(values: np.ndarray, copies: np.ndarray, quantile: float) -> float:
    """NumPy's usual quantile, as if each value were repeated so many times."""
    order, place = np.argsort(values), quantile * (copies.sum() - 1)
    ranks = np.searchsorted(copies[order].cumsum(), [np.floor(place), np.ceil(place)], "right")
    low, high = values[order[ranks]]
    return float(low + (high - low) * (place % 1))


def read_outcome(selection: RowSelection, name: str, question: Question) -> None:
    """Recode a two-valued outcome so that 1 is the event. Any other must be numbers."""
    column = selection.frame[name]
    # With several outcomes, `event` is for those that have it.
    insisted = question.event is not None and len(question.outcome) == 1
    if more_values_than(column, 2):
        remedy = " An outcome must be a number, or have just two values."
        selection.frame[name] = as_number(column, selection.table, remedy=remedy)
        if insisted:
            raise StudyError(f"`question.event` is set, but `{name}` has more than two values.")
        return
    labels = as_category(column)
    levels = list(labels.cat.categories)
    if len(levels) == 1:
        raise constant_outcome(column)
    event = None if question.event is None else find(question.event, levels)
    if event is None and insisted and levels:
        raise no_such("event", question.event, labels, selection)
    if event is None and tuple(map(fold, levels)) in _NO_AND_YES:
        event = levels[1]
    if event is not None:
        selection.frame[name] = (labels == event).astype(float).mask(labels.isna())
        if event != "1":
            selection.notices.append(
                f"Effects are changes in the chance that `{name}` is `{event}`."
            )
    elif levels and is_text(column):
        raise StudyError(
            f"The outcome `{name}` is {tally(labels, selection)}. Name the event in "
            "`question.event`."
        )
    elif levels:
        selection.notices.append(
            f"The outcome `{name}` is always {' or '.join(levels)}, and was read as a number. "
            "To count one value as an event, set `question.event`."
        )


def constant_outcome(column: pd.Series) -> StudyError:
    return StudyError(
        f"The outcome `{column.name}` is `{show(column.dropna().iloc[0])}` in every row that is "
        "used, so there is no effect to estimate."
    )
