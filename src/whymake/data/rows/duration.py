"""Reading a time to an event, and noticing one that is about to be taken for a plain number."""

import re

import numpy as np
import pandas as pd
from scipy.special import bdtr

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

_NO, _YES = ("0", "false", "no", "n"), ("1", "true", "yes", "y")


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
    yes = [level for level in levels if fold(level) in _YES]
    if named is not None and len(levels) <= 2 and (found := find(named, levels)):
        yes = [found]
    elif question and named is not None and len(levels) <= 2 and len(question.outcome) == 1:
        raise no_such("event", named, labels, selection)
    elif any(fold(level) not in (*_NO, *_YES) for level in levels):
        remedy = "Make a 0/1 column for the event in `data.query`, and one for any `competing`."
        if question and len(levels) <= 2:
            remedy = "Say in `question.event` which value is the event, or recode it."
        raise StudyError(
            f"`{name}` is {tally(labels, selection)}, but an event column must be yes or no, such "
            f"as 1 and 0. {remedy}"
        )
    if question and re.search("(?i)censor", name) and named is None:
        selection.notices.append(
            f"A yes in `{name}` is taken for the event. If it means that the row was censored, "
            "set `question.event` to the value that means no."
        )
    selection.frame[name] = labels.isin(yes).astype(float).mask(labels.isna())
    return selection.frame[name]


# A time that is censored, but is not declared so

_TIME = re.compile(
    r"time|tenure|duration|surv|follow|^(days?|weeks?|months?|years?)\b|\b(days|weeks|months|years)$"
)
_COMPLETE = re.compile(r"stay|\blos\b|session|spent|page|wait|call|sleep|visit|deliver|respon")
_ENDED = re.compile(
    r"died|death|dead|deceased|churn|cancel|relaps|recur|progress|fail|default|attrit|exit|\bleft\b"
)
_EITHER = re.compile(r"^(event|status)\b|\b(event|status|observed|alive|active|retained)$|stat$")
_CENSORED = re.compile(r"censor|^cens$|\bcnsr\b")
_SURVIVAL = re.compile(r"surv|follow|^(fu ?|event ?)?time$|\b(time|days|weeks|months|years) to\b")
_FEWEST_ROWS, _TOP, _DEPLETED, _CHANCE = 50, 0.9, 0.5, 1e-4


def refuse_censored(selection: RowSelection, name: str) -> None:
    """Stop if this numeric outcome is a time of follow-up, as an unused yes/no column shows."""
    values, table = selection.frame[name], selection.table
    if name in selection.data.numeric or not _TIME.search(_words(name)) or is_text(values):
        return
    if values.min() < 0 or values.count() < _FEWEST_ROWS or not more_values_than(values, 2):
        return
    for other in table.columns:
        words = _words(other)
        named = any(pattern.search(words) for pattern in (_ENDED, _EITHER, _CENSORED))
        if other in selection.frame or not (named or _shares_a_stem(name, other)):
            continue
        try:
            flag = table.load([other])[other].loc[values.index]
        except StudyError:  # A column that the study does not need must not stop it.
            continue
        if flag.nunique() == 2 and (evidence := _evidence(values, flag, name, other)):
            raise StudyError(
                f"`{name}` looks like a censored time to an event: {evidence}. Its mean would "
                "count a row that is still being followed as if it had ended. Define the outcome "
                f"as `outcomes: {{{name}: {{time: {name}, event: {other}, horizon: ...}}}}`. If "
                f"every `{name}` is complete, list it in `data.numeric`."
            )


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def _shares_a_stem(time: str, flag: str) -> bool:
    """As `days_to_readmission` and `readmitted` do."""
    event = re.search(r"\b(?:to|until) (\w{5})", _words(time))
    return bool(event and event[1] in _words(flag))


def _evidence(values: pd.Series, flag: pd.Series, name: str, other: str) -> str:
    """Where follow-up runs out, times end abruptly, and the longest are those without the event.

    Rows that drop out at a steady rate leave no such trace, so plain names count as evidence too.
    """
    own, words = _words(name), _words(other)
    if _CENSORED.search(words) and not _COMPLETE.search(own):
        return f"the unused column `{other}` marks censoring"
    labels, known = as_category(flag), (values.notna() & flag.notna()).to_numpy()
    time, codes = values.to_numpy(float)[known], labels.cat.codes.to_numpy()[known]
    levels = list(map(fold, labels.cat.categories))
    if len(levels) == 2 and len(time) >= _FEWEST_ROWS and not _COMPLETE.search(own):
        median, high, highest = np.quantile(time, [0.5, _TOP, 0.99], method="lower")
        top = time >= high
        for code, level in enumerate(levels):
            if (level in _NO and not _EITHER.search(words)) or top.all():
                continue
            late, share = np.sum(codes[top] == code), np.mean(codes[~top] == code)
            rare = late < _DEPLETED * share * top.sum() and bdtr(late, top.sum(), share) < _CHANCE
            if rare and highest - high <= high - median:
                return (
                    f"the unused column `{other}` is `{labels.cat.categories[code]}` in "
                    f"{late / top.sum():.0%} of the rows with the longest times, and in "
                    f"{share:.0%} of the rest, as happens when follow-up runs out"
                )
    paired = _ENDED.search(words) or words in ("event", "status") or _shares_a_stem(name, other)
    if _SURVIVAL.search(own) and paired and not _COMPLETE.search(own):
        return f"it is named as one, and the unused column `{other}` says which rows had the event"
    return ""
