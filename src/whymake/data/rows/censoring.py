"""Noticing a censored time that is about to be taken for a plain number.

Length of stay goes with readmission, and so may any duration with any event. So the evidence has
to be the trace of follow-up that ran out, or names that leave no doubt.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from whymake.data.rows.duration import NO
from whymake.data.rows.kinds import is_text, more_values_than
from whymake.data.rows.selection import RowSelection
from whymake.data.table.labels import as_category, fold
from whymake.spec.errors import StudyError

_UNITS = "hours|days?|weeks?|months?|years?"
_SURVIVAL = re.compile(
    r"surv(?!e)|follow ?up|tenure|^([drp]|fu|[pdr]fs|life|event)? ?time$|\bto event$|^t$"
    r"|\b(tte|os|[pdre]fs)\b|^(months|years) (active|subscribed|employed)$"
)
"""Names of a time of follow-up, and of little else."""
_TIME = re.compile(rf"time\b|\btime|duration|followed|^({_UNITS})\b|\b({_UNITS})$|^(y|aval)$")
_COMPLETE = re.compile(
    r"stay|\blos\b|session|spent|page|wait|call|sleep|visit|deliver|respon|hospital\b|\bicu\b"
    r"|ventilat|gestation|overtime|work|sick|absen|^active"
)
"""Durations that are over by the time that they are recorded."""
_ENDED = re.compile(
    r"died|death|dead|deceased|churn|cancel|relaps|recur|progress|fail|default|attrit|exit|\bleft\b"
)
_STATE = re.compile(
    r"^(event|status)\b|\b(event|status|observed|alive|active|retained)$|stat$|^(d|e|delta)$"
)
"""Either of its values may stand for the event."""
_EVENT = re.compile(r"^((os|[pdre]fs) )?(event|status)$|^(d|e|delta|fustat)$")
_CENSORED = re.compile(r"censor|^cens$|\bcnsr\b")
_FEWEST_ROWS, _HEAP, _MOST_COLUMNS, _CHANCE = 50, 0.05, 200, 1e-4


def refuse_censored(selection: RowSelection, name: str) -> None:
    """Stop if this numeric outcome is a time of follow-up, as an unused yes/no column shows."""
    values, own = selection.frame[name], _words(name)
    if name in selection.data.numeric or not (_TIME.search(own) or _SURVIVAL.search(own)):
        return
    if is_text(values) or not more_values_than(values, 2) or values.min() < 0:
        return
    unused = [other for other in selection.table.columns if other not in selection.frame]
    if _COMPLETE.search(own):
        values = values.dropna()  # What never came about may be left blank.
        unused = [other for other in unused if _awaits(own, _words(other))]
    named = [other for other in unused if _names_an_event(own, _words(other))]
    # A `y` may be a bounded score, whose heap at the top is no end of follow-up.
    heaped = own != "y" and np.mean(values == values.max()) >= _HEAP
    flags = dict(_flags(selection, named + unused[:_MOST_COLUMNS] * int(heaped), values.index))
    found = [(other, _runs_out(values, flag, other in named)) for other, flag in flags.items()]
    for other, evidence in found + [(other, _by_name(own, other)) for other in flags]:
        if evidence:
            raise StudyError(
                f"`{name}` looks like a censored time to an event: {evidence}. Its mean would "
                "count a row that is still being followed as if it had ended. Define the outcome "
                f"as `outcomes: {{{name}: {{time: {name}, event: {other}, horizon: ...}}}}`. If "
                f"every `{name}` is complete, list it in `data.numeric`."
            )


def _flags(
    selection: RowSelection, names: list[str], rows: pd.Index
) -> Iterator[tuple[str, pd.Series]]:
    """Those of these columns that have two values or, as with a competing event, 0, 1 and 2."""
    for name in dict.fromkeys(names):
        try:
            flag = selection.table.load([name])[name].loc[rows]
        except StudyError:  # A column that the study does not need must not stop it.
            continue
        if not more_values_than(flag, 3):
            levels = {fold(level) for level in as_category(flag).cat.categories}
            if len(levels) == 2 or levels == {"0", "1", "2"}:
                yield name, flag


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def _names_an_event(time: str, flag: str) -> bool:
    return any(each.search(flag) for each in (_ENDED, _STATE, _CENSORED)) or _awaits(time, flag)


def _awaits(time: str, flag: str) -> bool:
    """As `days_to_readmission` does `readmitted`, but not `readmission_type`."""
    event = re.search(r"\b(?:to|until) (?:first )?(\w{5})", time)
    return bool(event and re.search(rf"{event[1]}\w*( (flag|event|status|observed|yn))?$", flag))


def _by_name(time: str, column: str) -> str:
    """Rows that drop out at a steady rate leave no trace in the numbers."""
    flag = _words(column)
    if _CENSORED.search(flag):
        return f"the unused column `{column}` marks censoring"
    event = _ENDED.search(flag) or _EVENT.search(flag)
    if _awaits(time, flag) or (event and _SURVIVAL.search(time)):
        return f"it is named as one, and the unused column `{column}` says which rows had the event"
    return ""


def _runs_out(values: pd.Series, flag: pd.Series, named: bool) -> str:
    """Where follow-up runs out, times end abruptly, and the longest are those without the event.

    A column that is not `named` as an event must all but mark the rows short of the longest time.
    """
    labels, known = as_category(flag), (values.notna() & flag.notna()).to_numpy()
    time, codes = values.to_numpy(float)[known], labels.cat.codes.to_numpy()[known]
    if len(time) < _FEWEST_ROWS or len(labels.cat.categories) > 2:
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
            # Events begin soon after follow-up does, which sets a time apart from a score.
            early = rare and np.quantile(time[codes == code], 0.05) <= median / 2
            if (early if named else rare) and bdtr(
                round(late * top.sum()), top.sum(), share
            ) < _CHANCE:
                return (
                    f"the unused column `{flag.name}` is `{level}` in {late:.0%} of the rows with "
                    f"the longest times, and in {share:.0%} of the rest, as happens when follow-up "
                    "runs out"
                )
    return ""
