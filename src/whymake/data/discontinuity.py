"""The rows of a regression discontinuity study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.rows import Rows, select_rows
from whymake.data.rows.indicators import with_flags
from whymake.data.rows.where import date_readings
from whymake.data.scores import heaps, is_series, levelled
from whymake.data.series import independent_units
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.outcomes import OutcomeKind, kind_of
from whymake.spec.settings.data import Data
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.settings.question import Question
from whymake.spec.words import count, value_of

_RECURRING = 3
_IN_TIME = (
    "A cutoff in time measures only the jump on that date, and does not model seasons. For the "
    "effect of a launch over all the periods since, use a `series` design."
)


@dataclass(frozen=True, eq=False)
class Running:
    """Rows on the two sides of a cutoff."""

    design: DiscontinuityDesign
    distance: np.ndarray
    """From the cutoff, positive toward the treated side."""
    eligible: np.ndarray
    """The row is on the treated side."""
    y: np.ndarray
    w: np.ndarray
    t: np.ndarray | None = None
    """The treatment received, if some rows do not follow the rule."""
    cluster: np.ndarray | None = None
    covariates: pd.DataFrame | None = None
    """Columns that should not jump at the cutoff. They may have blanks."""
    heaped: np.ndarray | None = None
    """The row lies on a heap of the score, if there are any."""
    series: bool = False
    """The score may be time, so that neighbours may have correlated errors."""
    timed: bool = False
    """It is known to be: it holds dates, or `data.time` names it."""
    levelled: "Running | None" = None
    """The rows with each heap cut down to its neighbours' count, if their density is to be tested
    in place of these."""

    @cached_property
    def kind(self) -> OutcomeKind:
        return kind_of(self.y)

    def score(self, distance: np.ndarray) -> np.ndarray:
        """Distances on the score's own scale."""
        return self.design.origin + distance * (1 if self.design.treated_side == "above" else -1)

    def take(self, rows: np.ndarray) -> Self:
        """These rows, by position or mask."""
        names = ("distance", "eligible", "y", "w", "t", "cluster", "heaped")
        parts = {name: own[rows] for name in names if (own := getattr(self, name)) is not None}
        covariates = None if self.covariates is None else self.covariates.iloc[rows]
        return replace(self, covariates=covariates, levelled=None, **parts)

    def about(self, y: np.ndarray, rows: np.ndarray) -> Self:
        """A sharp design for another outcome, on these rows."""
        return replace(self, y=y, t=None, covariates=None).take(rows)

    @property
    def off_heaps(self) -> np.ndarray:
        return np.ones(len(self.y), bool) if self.heaped is None else ~self.heaped


def select_running(
    table: Table,
    data: Data,
    question: Question,
    design: DiscontinuityDesign,
    outcome: str,
    covariates: Sequence[str],
    flags: Sequence[str] = (),
) -> tuple[Running, Findings]:
    treatment = question.treatment
    if len({design.running, outcome, treatment, *covariates}) < 3 + len(covariates):
        raise StudyError(
            "The score, the outcome, the treatment and each covariate must be different columns."
        )
    dated = isinstance(design.cutoff, str)
    if not dated and date_readings(table.load([design.running]).iloc[:, 0], data.day_first):
        raise StudyError(
            f"`{design.running}` holds dates. Set `design.cutoff` to a date, such as 2024-03-01."
        )
    rows = select_rows(
        table,
        data,
        question=question,
        outcome=outcome,
        numbers=[] if dated else [design.running],
        labels=[design.running] if dated else [],
        extra=covariates,
        arm=treatment,
        flags=flags,
    )
    score = rows.frame[design.running]
    scores = _days(score, design, data) if dated else score.to_numpy(float)
    frame, distance = rows.frame, scores - design.origin
    distance *= 1 if design.treated_side == "above" else -1
    eligible = distance >= 0 if design.ties == "treated" else distance > 0
    if eligible.all() or not eligible.any():
        ends = [*frame[design.running].iloc[[scores.argmin(), scores.argmax()]], design.cutoff]
        low, high, cutoff = ends if dated else (value_of(float(end)) for end in ends)
        raise StudyError(
            f"`{design.running}` runs from {low} to {high}, so all rows are on one side of "
            f"{cutoff}. Correct `design.cutoff`."
        )
    t = None if treatment is None else frame[treatment].to_numpy(float)
    if t is not None and (t != eligible).all():
        raise StudyError(
            f"`{treatment}` says that exactly the rows on the other side of the cutoff are "
            f"treated. Correct `design.treated_side`, which is `{design.treated_side}`."
        )
    timed = data.time == design.running
    running = Running(
        design,
        distance,
        eligible,
        frame[outcome].to_numpy(float),
        np.ones(len(frame)) if rows.weights is None else rows.weights / rows.weights.mean(),
        None if t is None or (t == eligible).all() else t,
        rows.cluster if timed else independent_units(rows.selection, rows.cluster)[0],
        frame[list(with_flags(covariates, frame))],
        series=dated or timed or is_series(scores),
        timed=dated or timed,
    )
    if not dated and (heaped := heaps(scores, rows.cluster)).any():
        running = _with_heaps(running, scores, heaped, rows)
    ties = int(np.sum(running.distance == 0))
    notice = f"{count(ties, 'row')} exactly at the cutoff count as {design.ties} (`design.ties`)."
    notices = [notice] * bool(ties) + [_IN_TIME] * running.timed
    return running, rows.findings + Findings.notice(*notices)


def _with_heaps(running: Running, scores: np.ndarray, heaped: np.ndarray, rows: Rows) -> Running:
    """Heaps that recur come from rounding. A lone one may be bunching at the cutoff."""
    design, even = running.design, running.take(levelled(scores, heaped))
    if design.heaps == "keep":
        recur = len(np.unique(scores[heaped])) >= _RECURRING
        return replace(running, heaped=heaped, levelled=even if recur else None)
    if len(np.unique(running.eligible[~heaped])) < 2:
        raise StudyError("One side of the cutoff has only heaps. Set `design.heaps: keep`.")
    rows.selection.remove({f"on a heap of {design.running}": heaped})
    return replace(running.take(~heaped), levelled=even)


def _days(column: pd.Series, design: DiscontinuityDesign, data: Data) -> np.ndarray:
    """From a cutoff that is a date."""
    text = column.dtype == object
    found = date_readings(column.astype("category") if text else column, data.day_first)
    if not found:
        raise StudyError(
            f"`design.cutoff` is a date, but `{design.running}` does not hold dates throughout. "
            "Correct one of them."
        )
    if len(found) > 1:
        raise StudyError(
            f"The dates in `{design.running}` can be read in two ways. Set `data.day_first` to "
            "true (31/01/2024) or false (01/31/2024)."
        )
    cutoff = pd.Timestamp(design.cutoff).tz_localize(None)
    return ((found[0].dt.tz_localize(None) - cutoff) / pd.Timedelta(days=1)).to_numpy(float)
