"""The rows of a regression discontinuity study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.rows import select_rows
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.outcomes import OutcomeKind, kind_of
from whymake.spec.settings.data import Data
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.settings.question import Question
from whymake.spec.words import count, number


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

    @cached_property
    def kind(self) -> OutcomeKind:
        return kind_of(self.y)

    def score(self, distance: np.ndarray) -> np.ndarray:
        """Distances on the score's own scale."""
        return self.design.cutoff + distance * (1 if self.design.treated_side == "above" else -1)

    def take(self, rows: np.ndarray) -> Self:
        """These rows, by position or mask."""
        return replace(
            self.about(self.y, rows),
            t=None if self.t is None else self.t[rows],
            covariates=None if self.covariates is None else self.covariates.iloc[rows],
        )

    def about(self, y: np.ndarray, rows: np.ndarray) -> Self:
        """A sharp design for another outcome, on these rows."""
        return replace(
            self,
            distance=self.distance[rows],
            eligible=self.eligible[rows],
            y=y[rows],
            w=self.w[rows],
            t=None,
            cluster=None if self.cluster is None else self.cluster[rows],
            covariates=None,
        )


def select_running(
    table: Table,
    data: Data,
    question: Question,
    design: DiscontinuityDesign,
    outcome: str,
    covariates: Sequence[str],
) -> tuple[Running, Findings]:
    treatment = question.treatment
    if len({design.running, outcome, treatment, *covariates}) < 3 + len(covariates):
        raise StudyError(
            "The score, the outcome, the treatment and each covariate must be different columns."
        )
    rows = select_rows(
        table,
        data,
        question=question,
        outcome=outcome,
        numbers=[design.running],
        extra=covariates,
        arm=treatment,
    )
    frame = rows.frame
    distance = frame[design.running].to_numpy(float) - design.cutoff
    distance *= 1 if design.treated_side == "above" else -1
    eligible = distance >= 0 if design.ties == "treated" else distance > 0
    if eligible.all() or not eligible.any():
        low, high = map(number, frame[design.running].agg(["min", "max"]))
        raise StudyError(
            f"`{design.running}` runs from {low} to {high}, so all rows are on one side of "
            f"{number(design.cutoff)}. Correct `design.cutoff`."
        )
    t = None if treatment is None else frame[treatment].to_numpy(float)
    if t is not None and (t != eligible).all():
        raise StudyError(
            f"`{treatment}` says that exactly the rows on the other side of the cutoff are "
            f"treated. Correct `design.treated_side`, which is `{design.treated_side}`."
        )
    running = Running(
        design,
        distance,
        eligible,
        frame[outcome].to_numpy(float),
        np.ones(len(frame)) if rows.weights is None else rows.weights / rows.weights.mean(),
        None if t is None or (t == eligible).all() else t,
        rows.cluster,
        frame[list(covariates)],
    )
    ties = int(np.sum(distance == 0))
    notice = f"{count(ties, 'row')} exactly at the cutoff count as {design.ties} (`design.ties`)."
    return running, rows.findings + (Findings.notice(notice) if ties else Findings())
