"""Reading the treatment as arms or as a dose."""

from collections.abc import Sequence

import pandas as pd

from whymake.data.rows.kinds import as_number, has_stray_text, is_date, is_text, padding_note
from whymake.data.rows.selection import MOST_ARMS, SURELY_A_DOSE, RowSelection
from whymake.data.table.labels import as_category, find, fold, show
from whymake.spec.contrasts import INDICATOR, PER_UNIT, Contrast, Treatment
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.base import Level
from whymake.spec.settings.question import Question
from whymake.spec.words import count, value_of

FEW_VALUES = 6
"""A numeric treatment with no more values than this is read as arms."""

_OFF_AND_ON = (("0", "1"), ("false", "true"))


def read_treatment(selection: RowSelection, name: str, question: Question) -> tuple[Contrast, ...]:
    """Recode the selection's treatment column as a categorical of arms, or as a dose."""
    column, data = selection.frame[name], selection.data
    if is_date(column):
        raise StudyError(f"The treatment `{name}` holds dates. It must hold arms or doses.")
    declared = name in data.categorical
    # Arms such as placebo, 10 and 20 are not numbers with a stray word, if the word is named.
    worded = question.control is not None and not _is_number(str(question.control))
    stray = not (declared or worded) and has_stray_text(column, selection.table)
    if column.dtype.kind == "f" or name in data.numeric or (stray and column.nunique() > 2):
        remedy = " If these are arms, list the column in `data.categorical`."
        column = as_number(column, selection.table, remedy=remedy)
    values = column.nunique()
    if values < 2:
        found = f"`{show(column.dropna().iloc[0])}`" if values else "empty"
        rows = "row that passes `data.where`" if data.where else "row"
        raise StudyError(
            f"The treatment `{name}` is {found} in every {rows}, so there is nothing to compare."
        )
    if not is_text(column) and not declared and values > 2 and _is_dose(selection, name, values):
        selection.frame[name] = column = as_number(column, selection.table)
        return (_doses(column, question),)
    if values > MOST_ARMS:
        raise StudyError(
            f"The treatment `{name}` has {values:,} arms, and the limit is {MOST_ARMS}. Group "
            f"them, or choose some with `data.where`.{padding_note(column)}"
        )
    selection.frame[name] = arms = as_category(column)
    if note := "" if declared else padding_note(column):
        selection.notices.append(note.strip())
    coded = not is_text(column) or declared or bool(note)
    control, treated = _arms(selection, arms, question, coded)
    return tuple(Contrast(control, arm) for arm in treated)


def compared(contrasts: Sequence[Contrast]) -> list[Treatment]:
    return list(dict.fromkeys(arm for c in contrasts for arm in (c.control, c.treated)))


def remove_other_arms(selection: RowSelection, name: str, contrasts: Sequence[Contrast]) -> None:
    arms = selection.frame[name]
    if others := [arm for arm in arms.cat.categories if arm not in compared(contrasts)]:
        selection.remove({"in another arm": arms.isin(others)})
        selection.notices.append(f"Rows whose `{name}` is {listing(others)} were not compared.")


def read_indicator(selection: RowSelection, name: str, question: Question) -> None:
    """Recode a two-valued treatment as 0 and 1."""
    if selection.frame[name].nunique() > 2 and (
        question.control is None or question.treated is None
    ):
        raise StudyError(
            f"This design needs a treatment with two values, and `{name}` is "
            f"{tally(as_category(selection.frame[name]), selection)}. Recode it as 0 and 1."
        )
    contrast, *_ = read_treatment(selection, name, question)
    if contrast.dose:
        raise StudyError(f"This design needs a treatment with two values, and `{name}` is a dose.")
    remove_other_arms(selection, name, [contrast])
    arms = selection.frame[name]
    selection.frame[name] = (arms == contrast.treated).astype(float).mask(arms.isna())


def read_indicator_or_dose(selection: RowSelection, name: str, question: Question) -> Contrast:
    """More than two numbers are a dose, unless the question picks two arms out of a few."""
    column, data = selection.frame[name], selection.data
    values, named = column.nunique(), None not in (question.control, question.treated)
    worded = is_text(column) and not has_stray_text(column, selection.table)
    arms = worded or is_date(column) or name in data.categorical or (named and values <= FEW_VALUES)
    if values <= 2 or (arms and name not in data.numeric):
        read_indicator(selection, name, question)
        return INDICATOR
    if values <= FEW_VALUES and name not in data.numeric:
        selection.notices.append(
            f"The {values} values of `{name}` were read as a dose. To compare two of them as "
            "arms, name those in `question.control` and `question.treated`."
        )
    selection.frame[name] = column = as_number(column, selection.table)
    return _doses(column, question)


def _is_dose(selection: RowSelection, name: str, values: int) -> bool:
    if name in selection.data.numeric or values > SURELY_A_DOSE:
        return True
    dose = values > min(FEW_VALUES, len(selection.frame) / 2)
    read, other, key = ("a dose", "arms", "categorical") if dose else ("arms", "a dose", "numeric")
    selection.notices.append(
        f"The {values} values of `{name}` were read as {read}. To read them as {other}, list the "
        f"column in `data.{key}`."
    )
    return dose


def _arms(
    selection: RowSelection, arms: pd.Series, question: Question, coded: bool
) -> tuple[str, list[str]]:
    """The control arm and those to compare with it."""
    levels = list(arms.cat.categories)
    control, treated = (_named(key, question, arms, selection) for key in ("control", "treated"))
    numbered = coded and len(levels) > 2 and _is_number(levels[0])
    if control is None:
        if len(levels) == 2 and treated is not None:
            control = levels[levels[0] == treated]
        elif tuple(map(fold, levels)) in _OFF_AND_ON or (numbered and treated != levels[0]):
            control = levels[0]
        else:
            key = "treated" if len(levels) == 2 else "control"
            raise StudyError(
                f"The treatment `{arms.name}` is {tally(arms, selection)}. Name the {key} arm in "
                f"`question.{key}`."
            )
    if control == treated:
        raise StudyError(f"`question.control` and `question.treated` are both `{control}`.")
    return control, [arm for arm in levels if arm != control] if treated is None else [treated]


def within_reach(dose: float, low: float, high: float) -> bool:
    """A round number just past the doses given, such as 0 below 0.003, is no real extrapolation."""
    margin = 0.05 * (high - low)
    return low - margin <= dose <= high + margin


def _doses(column: pd.Series, question: Question) -> Contrast:
    given = [question.control, question.treated]
    if given == [None, None]:
        return PER_UNIT
    low, high = column.min(), column.max()
    span = f"`{column.name}` is a dose that runs from {value_of(low)} to {value_of(high)}."
    if not all(_is_number(str(dose)) for dose in given):
        raise StudyError(
            f"{span} Give a number for both `question.control` and `question.treated`, or leave "
            "both out for the effect per unit."
        )
    control, treated = (float(str(dose)) for dose in given)
    if control == treated:
        raise StudyError(f"`question.control` and `question.treated` are both `{show(control)}`.")
    for dose in (control, treated):
        if not within_reach(dose, low, high):
            raise StudyError(f"{span} The data say nothing of {show(dose)}: choose a dose within.")
    return Contrast(control, treated)


def _named(key: str, question: Question, arms: pd.Series, selection: RowSelection) -> str | None:
    level = getattr(question, key)
    label = None if level is None else find(level, list(arms.cat.categories))
    if level is not None and label is None:
        raise no_such(key, level, arms, selection)
    return label


def no_such(
    key: str, level: Level | None, labels: pd.Series, selection: RowSelection
) -> StudyError:
    hint = did_you_mean(str(level), labels.cat.categories)
    return StudyError(
        f"`question.{key}` is `{level}`, but `{labels.name}` is {tally(labels, selection)}.{hint}"
    )


def tally(labels: pd.Series, selection: RowSelection) -> str:
    """`a` (10 rows) or `b` (3 rows)."""
    sizes = {arm: selection.count(labels == arm) for arm in labels.cat.categories}
    shown = [f"`{arm}` ({count(n, 'row')})" for arm, n in sizes.items()]
    if len(shown) > 10:
        shown[9:] = [f"one of {len(shown) - 9} more"]
    return f"{', '.join(shown[:-1])} or {shown[-1]}"


def _is_number(text: str) -> bool:
    return pd.notna(pd.to_numeric(text, errors="coerce"))
