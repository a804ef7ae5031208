"""Noticing a censored time that is about to be taken for a plain number.

Length of stay goes with readmission, and so may any duration with any event. So the evidence has
to be the trace of follow-up that ran out, or names that leave no doubt.
"""

import re

import numpy as np
import pandas as pd
from scipy.special import bdtr

from whymake.data.rows.duration import NO
from whymake.data.rows.kinds import is_text, more_values_than
from whymake.data.rows.selection import RowSelection
from whymake.data.table.labels import as_category, fold
from whymake.spec.errors import StudyError

_UNITS = "days?|weeks?|months?|years?"
_TIME = re.compile(rf"time|tenure|duration|surv|follow|^({_UNITS})\b|\b({_UNITS})$")
_COMPLETE = re.compile(r"stay|\blos\b|session|spent|page|wait|call|sleep|visit|deliver|respon")
"""Durations that are over by the time that they are recorded."""
_SURVIVAL = re.compile(r"surv|follow|^(fu ?|event ?)?time$|\bto event$")
_ENDED = re.compile(
    r"died|death|dead|deceased|churn|cancel|relaps|recur|progress|fail|default|attrit|exit|\bleft\b"
)
_STATE = re.compile(r"^(event|status)\b|\b(event|status|observed|alive|active|retained)$|stat$")
"""Either of its values may stand for the event."""
_CENSORED = re.compile(r"censor|^cens$|\bcnsr\b")
_FEWEST_ROWS, _HEAP, _MOST_COLUMNS, _CHANCE = 50, 0.05, 200, 1e-4


def refuse_censored(selection: RowSelection, name: str) -> None:
    """Stop if this numeric outcome is a time of follow-up, as an unused yes/no column shows."""
    values, own = selection.frame[name], _words(name)
    if name in selection.data.numeric or not _TIME.search(own) or _COMPLETE.search(own):
        return
    few = values.count() < _FEWEST_ROWS or not more_values_than(values, 2)
    if is_text(values) or few or values.min() < 0:
        return
    unused = [other for other in selection.table.columns if other not in selection.frame]
    named = [other for other in unused if _names_an_event(own, _words(other))]
    heaped = np.mean(values == values.max()) >= _HEAP
    for other in dict.fromkeys(named + unused[:_MOST_COLUMNS] * int(heaped)):
        try:
            flag = selection.table.load([other])[other].loc[values.index]
        except StudyError:  # A column that the study does not need must not stop it.
            continue
        if flag.nunique() != 2:
            continue
        if evidence := _runs_out(values, flag, other in named) or _by_name(own, other):
            raise StudyError(
                f"`{name}` looks like a censored time to an event: {evidence}. Its mean would "
                "count a row that is still being followed as if it had ended. Define the outcome "
                f"as `outcomes: {{{name}: {{time: {name}, event: {other}, horizon: ...}}}}`. If "
                f"every `{name}` is complete, list it in `data.numeric`."
            )


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def _names_an_event(time: str, flag: str) -> bool:
    return any(each.search(flag) for each in (_ENDED, _STATE, _CENSORED)) or _awaits(time, flag)


def _awaits(time: str, flag: str) -> bool:
    """As `days_to_readmission` does `readmitted`."""
    event = re.search(r"\b(?:to|until) (\w{5})", time)
    return bool(event and event[1] in flag)


def _by_name(time: str, column: str) -> str:
    """Rows that drop out at a steady rate leave no trace in the numbers."""
    flag = _words(column)
    if _CENSORED.search(flag):
        return f"the unused column `{column}` marks censoring"
    event = _ENDED.search(flag) or flag in ("event", "status")
    if _awaits(time, flag) or (event and _SURVIVAL.search(time)):
        return f"it is named as one, and the unused column `{column}` says which rows had the event"
    return ""


def _runs_out(values: pd.Series, flag: pd.Series, named: bool) -> str:
    """Where follow-up runs out, times end abruptly, and the longest are those without the event.

    A column that is not `named` as an event must all but mark the rows short of the longest time.
    """
    labels, known = as_category(flag), (values.notna() & flag.notna()).to_numpy()
    time, codes = values.to_numpy(float)[known], labels.cat.codes.to_numpy()[known]
    if len(time) < _FEWEST_ROWS:
        return ""
    median, high, higher, highest = np.quantile(time, [0.5, 0.9, 0.97, 0.99], method="lower")
    if highest - high > high - median:
        return ""
    either = _STATE.search(_words(str(flag.name)))
    for code, level in enumerate(labels.cat.categories):
        for cut in (high, higher) if named else (time.max(),):
            if (top := time >= cut).all() or (fold(level) in NO and not either):
                continue
            late, share = np.mean(codes[top] == code), np.mean(codes[~top] == code)
            rare = late < share / 2 if named else late < 0.05 and share > 0.5
            if rare and bdtr(round(late * top.sum()), top.sum(), share) < _CHANCE:
                return (
                    f"the unused column `{flag.name}` is `{level}` in {late:.0%} of the rows with "
                    f"the longest times, and in {share:.0%} of the rest, as happens when follow-up "
                    "runs out"
                )
    return ""
