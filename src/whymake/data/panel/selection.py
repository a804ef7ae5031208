"""From a table with a row for each unit and period to a `Panel`, counting all that is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.constants import golden
from scipy.special import softmax

from whymake.data.layout import Column, Layout
from whymake.data.panel import Omissions, Panel, spells
from whymake.data.panel.outcome import defined
from whymake.data.panel.periods import label, order_periods
from whymake.data.panel.zeros import with_zeros, zero_cells
from whymake.data.rows import Rows, select_rows
from whymake.data.rows.indicators import with_flags
from whymake.data.rows.kinds import as_floats, as_number, is_text
from whymake.data.rows.outcome import constant_outcome, outcome_columns
from whymake.data.table import Table
from whymake.spec.contrasts import Contrast
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.data import Data
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.spec.settings.panel import Followed
from whymake.spec.settings.question import Question
from whymake.spec.words import count

MOST_PERIODS = 20_000
SPARSEST = 20
"""The most unit-periods that a large panel may span for each row that it has."""
SMALL, SMALL_WITH_ZEROS = 10**6, 10**7
"""Up to so many unit-periods, a panel may be as sparse as it likes."""


@dataclass(frozen=True)
class Adoption:
    """One entry for each unit. The number of periods stands for never."""

    start: np.ndarray
    stop: np.ndarray
    """The first period in which it is untreated again."""
    always: np.ndarray
    """It is already treated when first seen."""
    switched: np.ndarray
    """It adopts, and is later untreated again."""
    unsure: np.ndarray
    """It adopted during a gap in its rows."""
    dates: np.ndarray
    """The first and the last of the dates of adoption that its rows allow."""

    @classmethod
    def of(cls, status: np.ndarray, zeros: np.ndarray | None = None) -> Self:
        """From units by periods of 1, 0, or NaN where there is no row.

        A unit that adopts during a gap joins the last cohort known to have adopted in that gap, so
        that a missing row does not turn a common date into a staggered one.

        Where absent rows are `zeros`, a gap may also open a unit's rows or hide a whole cohort's
        date. Such units are spread over the cohorts, or their past would always end in zeros.
        """
        length = status.shape[1]
        time = np.arange(length)
        first = np.where(status == 1, time, length).min(axis=1)
        later = time > first[:, None]
        stop = np.where((status == 0) & later, time, length).min(axis=1)
        last = np.where((status == 0) & ~later, time, -1).max(axis=1)
        adopts = (first < length) & (last >= 0)
        unsure = adopts & (first - last > 1)
        known = np.append(-1, np.unique(first[adopts & ~unsure]))
        if zeros is not None:
            for date in np.unique(first[unsure]):
                if last[unsure & (first == date)].max() >= known[known <= date].max():
                    known = np.union1d(known, [date])
        nearest = known[np.searchsorted(known, first, side="right") - 1]
        if zeros is not None:
            unsure |= (first < length) & (last < 0) & (nearest > 0) & zeros[:, 0]
            adopts |= unsure
        start = latest = np.where(unsure & (nearest > last), nearest, first)
        if zeros is not None and unsure.any():
            sides = ((time < last[:, None]) & adopts[:, None], later)
            untreated, treated = ((zeros[side].sum() + 1) / (side.sum() + 2) for side in sides)
            start = latest.copy()
            start[unsure] = _spread(known, last[unsure], latest[unsure], untreated / treated)
        earliest = np.append(known, length)[np.searchsorted(known, last, side="right")]
        dates = np.array([np.minimum(earliest, latest), latest])
        always, switched = (first < length) & ~adopts, adopts & (stop < length)
        return cls(start, stop, always, switched, unsure, dates)


def _spread(dates: np.ndarray, last: np.ndarray, latest: np.ndarray, odds: float) -> np.ndarray:
    """For each unit, one of the dates after `last` and up to `latest`, as often as it is likely.
    Each period makes a date `odds` times as likely, since one more zero is then untreated."""
    possible = (dates > last[:, None]) & (dates <= latest[:, None])
    chances = softmax(np.where(possible, dates * np.log(odds), -np.inf), axis=1)
    evenly = (np.arange(len(last)) * golden + 0.5) % 1
    return dates[(chances.cumsum(axis=1) > evenly[:, None]).argmax(axis=1)]


class PanelIndex:
    """Where each row of the table falls among the units and periods, and the treatment there.

    Rows that lack only an outcome or a covariate still tell when a unit adopted.
    """

    def __init__(self, table: Table, data: Data, design: Followed, question: Question) -> None:
        lenient = data.model_copy(update={"missing": "drop", "weights": None, "cluster": None})
        keys = [design.unit, design.time]
        rows = select_rows(table, lenient, labels=keys, question=question, doses=True)
        frame, self.contrast = rows.frame, rows.contrast
        unit, units = pd.factorize(frame[design.unit], sort=True)
        time, self.periods = order_periods(table.as_typed(frame[design.time]), design.periods)
        if len(self.periods) > MOST_PERIODS:
            raise StudyError(
                f"`{design.time}` has {len(self.periods):,} periods, and the limit is "
                f"{MOST_PERIODS:,}. Add the rows up by day, week or month."
            )
        self.units = label(units)
        self.shape = (len(self.units), len(self.periods))
        small = SMALL_WITH_ZEROS if design.absent == "zero" else SMALL
        if np.prod(self.shape) > max(SPARSEST * len(frame), small):
            raise StudyError(
                f"{count(len(frame), 'row')} are spread over {count(self.shape[0], 'unit')} and "
                f"{count(self.shape[1], 'period')}, so units hardly share a period. Round "
                f"`{design.time}` to days, weeks or months, with one row per unit in each."
            )
        self.cells = pd.Series(unit * self.shape[1] + time, frame.index)
        self.status = frame[question.treatment]
        others = Layout.read(table, data, frame, but=[*frame, *question.outcome])
        self.labels = _of_units(others.at(frame.index.to_numpy()), unit)
        self.absent = np.isnan(self.spread(self.status))
        """Where the table has no row. One that is left out, or has blanks, is not absent."""
        if self.absent.any() and design.absent != "missing":
            listed = _keys_of(table, lenient, keys)
            times = pd.Series(time, frame[design.time]).groupby(level=0).first()
            at = pd.Index(units).get_indexer(listed[design.unit])
            columns = times.index.get_indexer(listed[design.time])
            inside = (at >= 0) & (columns >= 0)
            self.absent[at[inside], times.to_numpy()[columns[inside]]] = False

    def spread(self, values: pd.Series) -> np.ndarray:
        """A column as a matrix of units by periods, with categories as their codes."""
        matrix = np.full(self.shape, np.nan)
        matrix.flat[self.cells.loc[values.index].to_numpy()] = as_floats(values)
        return matrix


def _of_units(columns: Mapping[str, Column], unit: np.ndarray) -> dict[str, np.ndarray]:
    """Each unit's code in the columns that keep one value within nearly every unit."""
    row = np.empty(unit.max() + 1, int)
    row[unit] = np.arange(len(unit))
    own = {name: column.codes[row] for name, column in columns.items()}
    return {n: codes for n, codes in own.items() if np.mean(codes[unit] == columns[n].codes) > 0.98}


def _assigned_by(codes: np.ndarray, panel: Panel) -> bool:
    """Whether units share these codes, and nearly all are treated with the others of their code."""
    if not panel.absorbing:
        return spells.shared_within(codes, np.where(panel.seen, panel.x, np.nan))
    start = panel.start
    groups = pd.Series(start).groupby(codes)
    shared = np.flatnonzero(groups.transform("size") > 1)
    return len(shared) > 0 and np.mean((groups.transform("median") == start).iloc[shared]) > 0.95


def _keys_of(table: Table, data: Data, keys: Sequence[str]) -> pd.DataFrame:
    """The unit and period of every row. If those repeat, as with a row for each product, the
    filter picks one panel out of several, and only its rows count."""
    every = select_rows(table, data.model_copy(update={"where": None}), labels=keys).frame
    several = data.where and every.duplicated().any()
    return select_rows(table, data, labels=keys).frame if several else every


def select_panel(
    table: Table,
    data: Data,
    design: Followed,
    question: Question,
    layout: PanelIndex,
    outcome: str,
    covariates: Sequence[str] = (),
    negative_controls: Sequence[str] = (),
    definition: Definition = PLAIN,
) -> tuple[Panel, Findings]:
    """One outcome's panel, with the `attrition` table and notices."""
    rows = panel_rows(
        table, data, design, question, outcome, covariates, negative_controls, definition
    )
    frame, covariates = rows.frame, with_flags(covariates, rows.frame)
    repeats = _repeats(rows, layout, design, [str(question.treatment), outcome, *covariates])
    rows.selection.remove({"exact repeat of another row": repeats})
    coded = [name for name in covariates if is_text(frame[name])]
    weights = None if rows.weights is None else layout.spread(pd.Series(rows.weights, frame.index))
    cluster = whole_units(rows, layout)
    if cluster and len(cluster.split):
        raise StudyError(
            f"Each `{design.unit}` must lie in one `{data.cluster}`, unlike "
            f"{listing(layout.units[cluster.split], 3)}. Errors are clustered by unit anyway, so "
            "set `data.cluster` only for groups of whole units."
        )
    panel = Panel(
        layout.spread(frame[outcome]),
        np.zeros(layout.shape[0], int),
        layout.units,
        layout.periods,
        numbers={name: layout.spread(frame[name]) for name in covariates if name not in coded},
        categories={name: layout.spread(frame[name]) for name in coded},
        levels={name: list(frame[name].cat.categories) for name in coded},
        weights=weights,
        cluster=cluster and cluster.codes,
        negative_controls={
            name: layout.spread(as_number(frame[name], table)) for name in negative_controls
        },
        outcome=outcome,
        definition=definition,
    )
    panel, findings = follow(panel, rows, layout, design, question, outcome)
    once = f"Counted once: {count(int(repeats.sum()), 'row')} that only repeated another."
    return panel, Findings.notice(*[once] * bool(repeats.any())) + findings


def panel_rows(
    table: Table,
    data: Data,
    design: Followed,
    question: Question,
    outcome: str,
    covariates: Sequence[str],
    negative_controls: Sequence[str],
    definition: Definition,
) -> Rows:
    # Without its zeros, a count may have just one value or two, and is still a number.
    counted = design.absent == "zero" and question.event is None
    parts = outcome_columns(table, outcome, definition, str(question.treatment))
    plain = not (counted or definition.parts)
    rows = select_rows(
        table,
        data,
        numbers=[] if plain else parts,
        covariates=covariates,
        labels=[design.unit, design.time],
        extra=negative_controls,
        arm=question.treatment,
        question=question,
        outcome=outcome if plain else None,
        flags=covariates,
        doses=True,
    )
    return defined(rows, outcome, definition)


def follow(
    panel: Panel, rows: Rows, layout: PanelIndex, design: Followed, question: Question, outcome: str
) -> tuple[Panel, Findings]:
    """Say when each unit is treated, and leave out the cells that cannot be used."""
    status, treatment = layout.spread(layout.status), str(question.treatment)
    zeros, notices = zero_cells(layout.absent) if design.absent == "zero" else (None, Findings())
    listed = panel = replace(panel, labels=layout.labels)
    if zeros is not None and not panel.definition.parts:  # With no exposure, there is no rate.
        panel = with_zeros(panel, zeros, rows.selection.data.weights)
    if np.nanmin(panel.y) == np.nanmax(panel.y):
        raise constant_outcome(rows.frame[outcome])
    adoption = None if layout.contrast.dose else Adoption.of(status, zeros)
    if adoption and not _switches(adoption, status, design):
        whole, losses, counts = _adopted(panel, adoption, design)
    else:
        if zeros is not None and (filled := zeros & panel.seen).any():
            status = spells.in_absent_rows(status, filled, treatment)
        whole, losses, counts = _switched(panel, status, layout.contrast, design)
    if panel.definition.relative:
        idle = ~whole.ever & ~(panel.y > 0).any(axis=1)
        losses["control that is never above 0, so has no percentage change"] = idle[:, None]
    panel = whole
    for cells in losses.values():
        panel = panel.only(~cells)
    if adoption:
        _need_both_arms(panel, adoption, treatment)
    else:
        _need_own_changes(panel, treatment)
    at = layout.cells.loc[rows.selection.frame.index]
    lost = {why: np.broadcast_to(cells, layout.shape).ravel()[at] for why, cells in losses.items()}
    rows.selection.remove(lost)
    added = int((panel.seen & ~listed.seen).sum())
    dates = adoption.dates if adoption and panel.absorbing else None
    panel = _used(panel, design, layout.absent, dates, whole.only(losses.get(_LINGERING, False)))
    if panel.count(np.arange(len(panel.y))) == len(panel.y):
        panel = replace(panel, cluster=None)
    return panel, rows.findings + _notices(panel, counts, added) + notices


Scheduled = tuple[Panel, dict[str, Any], dict[str, np.ndarray]]
"""A panel with its treatment, the cells to leave out by reason, and notices with their units."""
_ALWAYS, _SOON = "unit already treated when first seen", "in the periods of anticipation"
_LINGERING = "in the periods of carry-over"


def _switches(adoption: Adoption, status: np.ndarray, design: Followed) -> bool:
    stated = design.carryover is not None and (adoption.stop < status.shape[1]).any()
    return bool(stated or spells.needs_later_rows(status, adoption.stop))


def _adopted(panel: Panel, adoption: Adoption, design: Followed) -> Scheduled:
    panel = replace(panel, start=adoption.start, not_yet=design.comparison == "not_yet_treated")
    time = np.arange(panel.length)
    losses = {
        _ALWAYS: adoption.always[:, None],
        "after the treatment switched off": time >= adoption.stop[:, None],
        _SOON: ~panel.d & (spells.until(panel.d) <= design.anticipation),
    }
    units = {
        "Left out, for want of a period before adoption: {} already treated when first seen.": (
            adoption.always
        ),
        "The treatment ends for good in {}. Their later rows are left out, since an effect may "
        "linger. To use them, and see what lingers, set `design.carryover`.": adoption.switched,
        "Adoption fell in a gap in the rows of {}. Each is dated with other units known to "
        "adopt in that gap, or else when first seen treated.": adoption.unsure,
    }
    return panel, losses, units


def _switched(panel: Panel, status: np.ndarray, contrast: Contrast, design: Followed) -> Scheduled:
    on, t = (spells.where_on(status), status) if contrast.dose else (status == 1, None)
    panel = replace(panel, not_yet=True, doses=contrast.doses, carryover=design.carryover or 0)
    panel = panel.given(on, t)
    if on is None:
        if design.anticipation:
            raise StudyError(
                "`design.anticipation` leaves out the periods before a treatment starts, and this "
                "dose is hardly ever 0. Remove it, and add the coming doses to `covariates`."
            )
        return panel, {}, {}
    always = on.any(axis=1) & ~(status == 0).any(axis=1) & (t is None)
    losses = {
        "unit treated in all its rows": always[:, None],
        _LINGERING: ~on & (spells.since(on) <= panel.carryover),
        _SOON: ~on & (spells.until(on) <= design.anticipation),
    }
    units = {
        "The treatment switches off in {}. The answer is the average over all treated periods, "
        "each against what the untreated rows predict.": (
            (status == 0) & np.isfinite(spells.since(on))
        ).any(axis=1)
        & (t is None),
        "Left out, for want of an untreated period: {}.": always,
    }
    return panel, losses, units


def _used(
    panel: Panel, design: Followed, absent: np.ndarray, dates: np.ndarray | None, lingering: Panel
) -> Panel:
    """The units and periods that have rows left, with what the checks must know of the rest."""
    units, periods = panel.seen.any(axis=1), panel.seen.any(axis=0)
    kept, cells = panel.take(units, periods), np.ix_(units, periods)
    if dates is not None:
        dates = np.searchsorted(np.flatnonzero(periods), dates[:, units])
    omitted = Omissions(
        absent[cells] if design.absent is None and absent[cells].any() else None,
        dates if dates is not None and design.absent == "zero" and np.less(*dates).any() else None,
        lingering.y[cells] if lingering.seen[cells].any() else None,
    )
    labels = {name: codes for name, codes in kept.labels.items() if _assigned_by(codes, kept)}
    return replace(kept, omitted=omitted, labels=labels)


def _repeats(rows: Rows, layout: PanelIndex, design: Followed, columns: Sequence[str]) -> pd.Series:
    """Marks the rows that only repeat another. Rows that disagree stop the run."""
    cells = layout.cells.loc[rows.frame.index]
    shared = cells.duplicated(keep=False).to_numpy()
    values = rows.frame[list(columns)].set_axis(range(len(columns)), axis=1)
    distinct = values.assign(w=rows.weights, cell=cells)[shared].drop_duplicates()["cell"]
    if len(clashes := distinct[distinct.duplicated()].unique()):
        unit, period = divmod(clashes[0], layout.shape[1])
        raise StudyError(
            f"A panel has one row for each `{design.unit}` and `{design.time}`, but "
            f"{count(len(clashes), 'pair')} of them came with rows that differ, such as "
            f"`{layout.units[unit]}` in `{layout.periods[period]}`. Add such rows up or average "
            "them first, or give units that share a name their own."
        )
    return cells.duplicated()


class UnitClusters(NamedTuple):
    codes: np.ndarray
    """Each unit's cluster."""
    split: np.ndarray
    """The units whose rows lie in several."""


def whole_units(rows: Rows, layout: PanelIndex) -> UnitClusters | None:
    if rows.cluster is None:
        return None
    unit = layout.cells.loc[rows.frame.index].to_numpy() // layout.shape[1]
    cluster = np.zeros(layout.shape[0], int)
    cluster[unit] = rows.cluster
    return UnitClusters(pd.factorize(cluster)[0], np.unique(unit[cluster[unit] != rows.cluster]))


def _need_both_arms(panel: Panel, adoption: Adoption, treatment: str) -> None:
    treated, untreated = panel.seen & panel.d, panel.seen & ~panel.d
    if not treated.any():
        cause = "is on from the first row of every unit that has it" * bool(adoption.always.any())
        raise StudyError(
            f"No unit is seen both before and after adoption: `{treatment}` "
            f"{cause or 'is never on in the rows that are left'}. In a panel, the treatment is 1 "
            "only in the periods when the unit is treated, and 0 before."
        )
    if not (treated.any(axis=0) & untreated.any(axis=0)).any():
        if panel.on is not None:
            raise StudyError(
                f"Whenever `{treatment}` is on, no unit is left untreated, so it cannot be told "
                "apart from time. Add units that go without it in some of those periods"
                + ", or lower `design.carryover`." * bool(panel.carryover)
                + "." * (not panel.carryover)
            )
        date = panel.periods[treated.any(axis=0).argmax()]
        raise StudyError(
            f"All units adopt on one date, `{date}`, so the treatment cannot be told apart from "
            "time: anything else that changed then would look the same. Add units that stay "
            "untreated, or that adopt later. If there are none, add the rows up by period, and "
            "forecast that total from its past with a `series` design."
        )


def _need_own_changes(panel: Panel, treatment: str) -> None:
    if not panel.varies(panel.x, "unit"):
        raise StudyError(
            f"The dose `{treatment}` never changes within a unit, so it cannot be told apart from "
            "whatever else sets the units apart. If it began on some date, make it 0 until then."
        )
    if not panel.varies(panel.x, "period"):
        raise StudyError(
            f"All units have the same `{treatment}` in each period, so it cannot be told apart "
            "from time. Add units whose dose changes at other times, or by other amounts."
        )


def _notices(panel: Panel, units: Mapping[str, np.ndarray], zeros: int) -> Findings:
    counted = {
        "Counted as 0, by `design.absent`: {} with no row. Units and periods that have no row at "
        "all are not added.": (zeros, "unit-period"),
        **{text: (which.sum(), "unit") for text, which in units.items()},
        "The rows that are used leave a gap in {}.": (panel.y.size - len(panel), "unit-period"),
    }
    return Findings.notice(
        *(text.format(count(int(n), noun)) for text, (n, noun) in counted.items() if n)
    )
