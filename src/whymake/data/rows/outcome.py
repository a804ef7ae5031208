"""Reading the outcome as a number or as an event."""

import pandas as pd

from whymake.data.rows.arms import no_such, tally
from whymake.data.rows.kinds import as_number, is_text, more_values_than
from whymake.data.rows.selection import RowSelection
from whymake.data.table.labels import as_category, find, fold, show
from whymake.spec.errors import StudyError
from whymake.spec.settings.question import Question

_NO_AND_YES = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"))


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
        raise no_such("event", question.event, labels)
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
            f"The outcome `{name}` is {tally(labels)}. Name the event in `question.event`."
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
