"""The rows of an interrupted time series: one unit, before and after a launch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.rows import Rows, select_rows
from whymake.data.rows.indicators import with_flags
from whymake.data.rows.kinds import as_number, is_text
from whymake.data.rows.outcome import outcome_columns
from whymake.data.table import Table
from whymake.data.timeline import Timeline, read_timeline
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.outcomes import BINARY, NUMBER, OutcomeKind, kind_of
from whymake.spec.settings.data import Data
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.spec.settings.question import Question
from whymake.spec.settings.series import SeriesDesign
from whymake.spec.words import count

SHORTEST = 12
"""The fewest periods to learn from."""
LONGEST, FURTHEST = 1500, 5000
"""The most periods that are learnt from, and the most that are forecast."""
WILD = 10
_MOST_CONTROLS = 100


@dataclass(frozen=True, eq=False)
class Series:
    """One entry for each period, gaps included."""

    design: SeriesDesign
    outcome: str
    y: np.ndarray
    """NaN in a gap."""
    w: np.ndarray
    """Each period's weight in a mean: a ratio's denominator, or else 1. It is 0 in a gap."""
    treated: np.ndarray
    names: np.ndarray
    origin: int
    """The first period that is not learnt from."""
    calendar: Mapping[str, float] = field(default_factory=dict)
    controls: Mapping[str, np.ndarray] = field(default_factory=dict)
    negative_controls: Mapping[str, np.ndarray] = field(default_factory=dict)
    absent: int = 0
    """The number of periods that have no row, unless `design.absent` says what that means."""
    kind: OutcomeKind = NUMBER
    definition: Definition = PLAIN

    def __len__(self) -> int:
        return int(self.seen.sum())

    @property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @property
    def past(self) -> np.ndarray:
        return self.seen & (np.arange(len(self.y)) < self.origin)

    @property
    def horizon(self) -> int:
        """How many periods ahead the last treated one lies."""
        return int(np.flatnonzero(self.treated)[-1]) + 1 - self.origin

    @property
    def binary(self) -> bool:
        return self.kind == BINARY

    @property
    def wild(self) -> np.ndarray:
        """The period whose size is so far beyond every other that it must be an error, if any."""
        sizes = np.nan_to_num(abs(self.y))
        second, first = np.sort(sizes)[-2:]
        return (sizes == first) & (first > WILD * second)

    def part(self, name: str) -> np.ndarray:
        """A ratio's `numerator` or `denominator`, in the periods that are seen."""
        return (self.w * self.y if name == "numerator" else self.w)[self.seen]

    def about(self, y: np.ndarray) -> Self:
        """The same periods, for another outcome."""
        known = self.seen & ~np.isnan(y)
        y, treated = np.where(known, y, np.nan), self.treated & known
        return replace(self, y=y, w=1.0 * known, treated=treated, kind=NUMBER, definition=PLAIN)


def select_series(
    table: Table,
    data: Data,
    design: SeriesDesign,
    question: Question,
    outcome: str,
    definition: Definition,
    covariates: Sequence[str],
    negative_controls: Sequence[str],
) -> tuple[Series, Findings]:
    """One outcome's series, with the `attrition` table and notices."""
    treatment = str(question.treatment)
    columns = outcome_columns(table, outcome, definition, treatment)
    # Without its zeros, a count may have just two values, and is still a number.
    plain = not definition.parts and (design.absent != "zero" or question.event is not None)
    rows = select_rows(
        table,
        data,
        numbers=[] if plain else columns,
        covariates=covariates,
        labels=[design.time],
        extra=negative_controls,
        arm=treatment,
        question=question,
        outcome=outcome if plain else None,
        flags=covariates,
    )
    timeline = _timeline(table, data, design, rows)
    _one_row_each(rows, timeline, design)
    frame, notices = rows.frame.loc[rows.selection.frame.index], rows.selection.notices
    at = timeline.position.loc[frame.index].to_numpy()
    first, length = at.min(), np.ptp(at) + 1

    def spread(column: pd.Series) -> np.ndarray:
        values = np.full(length, np.nan)
        values[at - first] = column.to_numpy(float)
        return values

    names = timeline.names[first : first + length]
    y, w = (spread(column) for column in _outcome(frame, columns, notices))
    status, absent = spread(frame[treatment]), names == ""
    if design.absent == "zero" and absent.any():
        if covariates or definition.parts:
            raise StudyError(
                "`design.absent: zero` cannot fill in a control series or a denominator. Add the "
                f"{count(absent.sum(), 'absent period')} to the table."
            )
        y[absent], w[absent], status = 0.0, 1.0, pd.Series(status).ffill().to_numpy()
        notices.append(f"Counted as 0, by `design.absent`: {count(absent.sum(), 'period')}.")
    elif gaps := int(np.isnan(y).sum()):
        notices.append(f"Taken as unknown, for want of a value: {count(gaps, 'period')}.")
    treated = (status == 1) & ~np.isnan(y)
    origin = _origin(y, status, treated, names, treatment, design)
    if later := int(np.sum(status[treated.argmax() :] == 0)):
        notices.append(
            f"`{treatment}` is off again in {count(later, 'period')} after the launch. An effect "
            "may linger, so those are neither learnt from nor counted in the answer."
        )
    kept = slice(max(origin - LONGEST, 0), origin + FURTHEST)
    if kept.start:
        notices.append(f"Only the last {LONGEST:,} periods before the launch are learnt from.")
    series = Series(
        design,
        outcome,
        y[kept],
        np.nan_to_num(w[kept]),
        treated[kept],
        names[kept],
        origin - kept.start,
        timeline.calendar,
        {name: spread(x)[kept] for name, x in _terms(frame, with_flags(covariates, frame)).items()},
        {name: spread(as_number(frame[name], table))[kept] for name in negative_controls},
        0 if design.absent else int(absent[kept].sum()),
        definition.kind or kind_of(y),
        definition,
    )
    return _less_constants(series, notices), rows.findings


def _timeline(table: Table, data: Data, design: SeriesDesign, rows: Rows) -> Timeline:
    """From every row if they are as evenly spaced, so that one which is left out leaves a gap.

    Only a period that has no row at all is nameless. Where the filter picks one series out of
    several, only its rows count.
    """

    def read(frame: pd.DataFrame) -> Timeline:
        return read_timeline(table.as_typed(frame[design.time]), design, data.day_first)

    def listed(where: str | None) -> pd.DataFrame:
        lenient = data.model_copy(update={"where": where, "missing": "drop"})
        return select_rows(table, lenient, labels=[design.time]).frame

    if data.where or data.missing == "drop":
        with suppress(StudyError):
            whole = read(listed(None))
            if data.where and whole.position.duplicated().any():
                own = np.isin(range(len(whole.names)), whole.position[listed(data.where).index])
                whole = replace(whole, names=np.where(own, whole.names, ""))
            if np.median(np.diff(np.unique(whole.position[rows.frame.index]), prepend=-1)) == 1:
                return whole
    return read(rows.frame)


def _one_row_each(rows: Rows, timeline: Timeline, design: SeriesDesign) -> None:
    """Rows that only repeat another are counted once. Rows that disagree stop the run."""
    position = timeline.position.loc[rows.frame.index]
    copies = rows.frame.duplicated()
    if len(clashes := position[~copies][position[~copies].duplicated()].unique()):
        raise StudyError(
            f"A series has one row for each `{design.time}`, but rows differ within "
            f"{count(len(clashes), 'period')}, such as `{timeline.names[clashes[0]]}`. Add them up "
            f"with `data.query` (`select {design.time}, sum(…) … group by {design.time}`), or pick "
            "one series with `data.where`. If some units stay untreated, use `kind: panel`."
        )
    rows.selection.remove({"exact repeat of another row": copies})


def _outcome(
    frame: pd.DataFrame, columns: Sequence[str], notices: list[str]
) -> tuple[pd.Series, pd.Series]:
    """Each period's value and weight."""
    top, *others = (frame[name] for name in columns)
    if not others:
        return top, pd.Series(1.0, frame.index)
    if ((bottom := others[0]) < 0).any():
        raise StudyError(f"`{bottom.name}` has negative values, and a denominator cannot.")
    if stray := int(((bottom == 0) & (top != 0)).sum()):
        notices.append(
            f"Left out: {count(stray, 'period')} in which `{bottom.name}` is 0 and `{top.name}` "
            "is not. To count them, add the rows up over longer periods."
        )
    return top / bottom.mask(bottom == 0), bottom


def _origin(
    y: np.ndarray,
    status: np.ndarray,
    treated: np.ndarray,
    names: np.ndarray,
    treatment: str,
    design: SeriesDesign,
) -> int:
    if not treated.any():
        raise StudyError(f"`{treatment}` is never on in a period that has an outcome.")
    launch = int(np.argmax(status == 1))
    origin = max(launch - design.anticipation, 0)
    if (known := int(np.sum(~np.isnan(y[:origin])))) < SHORTEST:
        raise StudyError(
            f"The past is too short to forecast from: `{treatment}` is first on in "
            f"`{names[launch]}`, which leaves {count(known, 'period')} to learn from, and it takes "
            f"{SHORTEST}. Add earlier rows, use shorter periods, or add untreated units in a "
            "`panel` design."
        )
    if np.flatnonzero(treated)[-1] >= origin + FURTHEST:
        raise StudyError(
            f"The treatment spans over {FURTHEST:,} periods, which is too far to forecast. Add the "
            "rows up by day, week or month, or end them sooner with `data.where`."
        )
    return origin


def _terms(frame: pd.DataFrame, covariates: Sequence[str]) -> dict[str, pd.Series]:
    """A category becomes a flag for each level but its commonest."""
    terms: dict[str, pd.Series] = {}
    for name in covariates:
        if is_text(column := frame[name]):
            levels = column.value_counts().index[1:]
            terms |= {f"{name} = {level}": column == level for level in levels}
        else:
            terms[name] = column
    if len(terms) > _MOST_CONTROLS:
        raise StudyError(
            f"`covariates` make {len(terms):,} control series, and the limit is {_MOST_CONTROLS}. "
            "Keep those that follow the outcome best, or add some up."
        )
    return terms


def _less_constants(series: Series, notices: list[str]) -> Series:
    """Nothing can be learnt of what never moved before the launch."""
    if not np.ptp(series.y[series.past]):
        raise StudyError(
            f"`{series.outcome}` never varies before the launch, so nothing shows how it moves by "
            "chance. Ask about an outcome that has a past, such as a total that includes it."
        )
    controls = {}
    for name, x in series.controls.items():
        if np.ptp(x[series.past]):
            controls[name] = x
        elif np.ptp(x[series.past | series.treated]):
            raise StudyError(
                f"`{name}` changes only after the launch, so its effect cannot be told from the "
                "treatment's. Remove it from `covariates`, or leave out the periods that it marks."
            )
        else:
            notices.append(f"Left out, since it never varies: `{name}`.")
    return replace(series, controls=controls)
