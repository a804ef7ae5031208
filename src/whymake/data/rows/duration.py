"""Reading a time to an event: each row's follow-up, and how it ended."""

import re

import numpy as np
import pandas as pd

from whymake.data.follow_up import CENSORED, COMPETING, EVENT
from whymake.data.rows.arms import no_such, tally
from whymake.data.rows.kinds import as_number, holds_dates, is_text, more_values_than, refusal
from whymake.data.rows.selection import RowSelection
from whymake.data.table.labels import as_category, find, fold
from whymake.spec.errors import StudyError
from whymake.spec.outcomes import part_column
from whymake.spec.settings.outcomes import Definition
from whymake.spec.settings.question import Question
from whymake.spec.words import number
from whymake.stats.cox import Cox

NO, YES = ("0", "false", "no", "n"), ("1", "true", "yes", "y")
_OPPOSITE = re.compile(r"(?i)^(is|was|still)?[\W_]?(censored|cnsr|alive|survived)$")
_AMBIGUOUS = re.compile("(?i)censor|cnsr|alive|active$|retained")
"""Names under which a yes is the event in some tables, and its absence in others."""


def read_duration(
    selection: RowSelection, name: str, definition: Definition, question: Question
) -> dict[str, pd.Series]:
    """Each row's number is, for now, its martingale residual, which is what imputation needs."""
    assert definition.time and definition.event and definition.horizon
    if not is_text(selection.frame[str(question.treatment)]):
        raise StudyError(
            f"`{question.treatment}` is a dose, and a time to an event needs a treatment with "
            "arms. List it in `data.categorical`, or cut it into bands in `data.query`."
        )
    time = _times(selection, name, definition.time, definition.horizon)
    event = _happened(selection, definition.event, question)
    ending = pd.Series(np.where(event == 1, EVENT, CENSORED), time.index).mask(event.isna())
    if definition.competing:
        competing = _happened(selection, definition.competing)
        if (both := ((event == 1) & (competing == 1)).to_numpy()).any():
            raise refusal(
                selection.table,
                competing,
                both,
                f"where `{definition.event}` is yes too. Mark only the one that came first.",
            )
        ending = ending.mask(competing == 1, COMPETING).mask(competing.isna() | event.isna())
    known = (time.notna() & ending.notna()).to_numpy()
    happened = (ending == EVENT).to_numpy() & known
    if known.any() and not (happened & (time <= definition.horizon)).any():
        raise StudyError(
            f"No row has the event `{definition.event}` by the horizon of "
            f"{definition.horizon:g}, so there is no effect to estimate. Check how the event is "
            f"coded, and that `outcomes.{name}.horizon` is in the units of `{definition.time}`."
        )
    cox = Cox.of(time.fillna(0).to_numpy(), happened, 1.0 * known)
    residuals = pd.Series(happened - cox.expected(np.zeros(len(time))), time.index)
    parts = {part_column(name, "time"): time, part_column(name, "ending"): ending.astype(float)}
    return parts | {name: residuals.where(known)}


def _times(selection: RowSelection, name: str, column: str, horizon: float) -> pd.Series:
    if holds_dates(selection.frame[column]):
        raise StudyError(
            f"`outcomes.{name}.time` names `{column}`, which holds dates. It must be the time "
            "since the start of follow-up: subtract the starting date in `data.query`."
        )
    time = selection.frame[column] = as_number(selection.frame[column], selection.table)
    if (negative := time.to_numpy() < 0).any():
        remedy = "but a time of follow-up cannot be negative. Correct it, or leave the row out."
        raise refusal(selection.table, time, negative, remedy)
    if horizon > time.max():
        raise StudyError(
            f"`outcomes.{name}.horizon` is {horizon:g}, past all follow-up: the longest "
            f"`{column}` is {number(time.max(), 6)}. Choose a horizon, in the same units, that a "
            "good many rows of each arm reach."
        )
    return time


def _happened(selection: RowSelection, name: str, question: Question | None = None) -> pd.Series:
    """A yes/no column as 1 and 0. Given the `question`, its `event` may say which value is yes."""
    column, named = selection.frame[name], question.event if question else None
    if more_values_than(column, 20):
        raise StudyError(f"`{name}` has many values, but an event column must be yes or no.")
    labels = as_category(column)
    levels = list(labels.cat.categories)
    yes = [level for level in levels if fold(level) in YES]
    if named is not None and len(levels) <= 2 and (found := find(named, levels)):
        yes = [found]
    elif question and named is not None and len(levels) <= 2 and len(question.outcome) == 1:
        raise no_such("event", named, labels, selection)
    elif any(fold(level) not in (*NO, *YES) for level in levels):
        remedy = "Make a 0/1 column for the event in `data.query`, and one for any `competing`."
        if question and len(levels) <= 2:
            remedy = "Say in `question.event` which value is the event, or recode it."
        raise StudyError(
            f"`{name}` is {tally(labels, selection)}, but an event column must be yes or no, such "
            f"as 1 and 0. {remedy}"
        )
    if question and named is None and _OPPOSITE.search(name):
        raise StudyError(
            f"By its name, a yes in `{name}` means that the row did not have the event. Say which "
            "value is the event, as in `question.event: 0`, or recode it in `data.query`."
        )
    if question and named is None and _AMBIGUOUS.search(name):
        selection.notices.append(
            f"A yes in `{name}` is taken for the event. If it means that the row was censored, "
            "set `question.event` to the value that means no."
        )
    selection.frame[name] = labels.isin(yes).astype(float).mask(labels.isna())
    return selection.frame[name]
