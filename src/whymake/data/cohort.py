"""The rows of one outcome across all arms, and the contrasts to draw from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.redundancy import is_constant, prune, refuse_separation
from whymake.data.rows import settle
from whymake.data.rows.arms import compared, read_treatment, remove_other_arms
from whymake.data.rows.censoring import refuse_censored
from whymake.data.rows.indicators import with_flags
from whymake.data.rows.outcome import constant_outcome, outcome_columns, read_defined, read_outcome
from whymake.data.rows.selection import RowSelection
from whymake.data.sample import Sample
from whymake.data.series import independent_units
from whymake.data.table import Table
from whymake.data.table.labels import as_category
from whymake.spec.contrasts import Contrast
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.outcomes import OutcomeKind, kind_of
from whymake.spec.settings.data import Data
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.spec.settings.question import Question
from whymake.spec.words import count


@dataclass(frozen=True, eq=False)
class Cohort:
    """The treatment column is a categorical of arm names, or a float dose.

    Under `missing: impute`, the covariates and the outcome may still have blanks.
    """

    frame: pd.DataFrame
    treatment: str
    outcome: str
    covariates: tuple[str, ...]
    contrasts: tuple[Contrast, ...]
    weights: np.ndarray | None
    cluster: np.ndarray | None
    findings: Findings
    kind: OutcomeKind
    other_arms: bool = False
    """The table has more arms than the two of a contrast."""
    period: np.ndarray | None = None
    """Each row's period, if the clusters are blocks of a series."""
    definition: Definition = PLAIN
    note: str = ""
    """What was done to the outcome that changes the estimand."""

    def sharing(self, other: "Cohort") -> Self:
        """With the other's very columns where they are equal, so that they are held once."""
        columns = {
            name: other.frame[name] if _same(column, other.frame.get(name)) else column
            for name, column in self.frame.items()
        }
        return replace(self, frame=pd.DataFrame(columns, self.frame.index, copy=False))

    def members(self, contrast: Contrast) -> np.ndarray:
        """Which rows are in one of the contrast's arms."""
        if contrast.dose:
            return np.ones(len(self.frame), bool)
        return self.frame[self.treatment].isin([contrast.control, contrast.treated]).to_numpy()

    def sample(self, contrast: Contrast) -> Sample:
        """The contrast's rows that have an outcome."""
        sample = Sample(
            self.frame,
            self.treatment,
            self.outcome,
            self.covariates,
            self.weights,
            self.cluster,
            dose=contrast.dose,
            declared=self.kind,
            doses=contrast.doses,
            period=self.period,
            definition=self.definition,
        )
        if not contrast.dose:
            treated = self.frame[self.treatment] == contrast.treated
            sample = sample.with_column(self.treatment, treated.astype(float))
        kept = self.members(contrast) & ~np.isnan(sample.y)
        return sample if kept.all() else sample.take(kept)


def _same(column: pd.Series, other: pd.Series | None) -> bool:
    return other is not None and column.dtype.kind == "f" and column.equals(other)


def select_cohort(
    table: Table,
    data: Data,
    question: Question,
    outcome: str,
    covariates: Sequence[str],
    extra: Sequence[str] = (),
    *,
    every_arm: bool = False,
    spared: Sequence[str] = (),
    flags: Sequence[str] | None = None,
    definition: Definition = PLAIN,
    randomised: bool = False,
) -> Cohort:
    """Read, type and validate the rows for one outcome. Blanks in `extra` columns cost no rows.

    With `every_arm`, the rows of arms that no contrast needs stay, as part of the population.
    `spared` covariates, such as instruments, are not adjusted for, so they may repeat the others.
    `missing: indicator` applies to `flags`, or else to every covariate.
    """
    treatment = question.treatment
    assert treatment is not None
    roles = {"treatment": treatment, "outcome": outcome, "numerator": definition.numerator}
    for role, name in roles.items():
        if name in covariates:
            raise StudyError(f"`{name}` is the {role}, so it cannot also be adjusted for.")
    covariates = list(dict.fromkeys(covariates))
    extra = [name for name in extra if name not in (treatment, outcome)]
    sources = outcome_columns(table, outcome, definition, treatment)
    selection = RowSelection(table, data, [treatment, *sources, *covariates, *extra], treatment)
    selection.note_unused(besides=question.outcome)
    contrasts = read_treatment(selection, treatment, question)
    dose = contrasts[0].dose
    other_arms = not dose and len(selection.frame[treatment].cat.categories) > 2
    made, note = read_defined(selection, outcome, definition, question)
    if other_arms and not every_arm:
        remove_other_arms(selection, treatment, contrasts)
    if not made:
        read_outcome(selection, outcome, question)
    if not definition.kind:
        refuse_censored(selection, outcome)
    elif definition.time and (own := [name for name in sources if name in covariates]):
        raise StudyError(f"`{own[0]}` is part of the outcome, so it cannot also be adjusted for.")
    frame, weights, cluster = settle(
        selection,
        sources,
        covariates,
        [treatment],
        extra,
        imputes=[*sources, *covariates],
        flags=covariates if flags is None else flags,
        absorbs=not (randomised or spared or definition.time),
    )
    for name, column in made.items():
        frame[name] = selection.frame[name] = column
    covariates, spared = with_flags(covariates, frame), with_flags(spared, frame)
    cluster, period = independent_units(selection, cluster)
    if is_constant(frame[outcome]):
        raise constant_outcome(frame[outcome])
    if not dose:
        _validate_arms(selection, frame[treatment], frame[outcome], contrasts, cluster, period)
        frame[treatment] = as_category(frame[treatment])
    elif is_constant(frame[treatment]):
        raise StudyError(f"All rows that are left have the same `{treatment}`.")
    adjustable = [name for name in covariates if name not in spared]
    adjusted, notices = prune(frame, adjustable, treatment, outcome)
    for contrast in () if dose else contrasts:
        arms = [
            (frame[treatment] == arm).to_numpy() for arm in (contrast.control, contrast.treated)
        ]
        for name in adjusted:
            refuse_separation(frame[name], arms[0], arms[1], f"`{treatment}` ({contrast.label})")
    # These rows stay in the frame, but are in no sample.
    if other_arms and every_arm:
        remove_other_arms(selection, treatment, contrasts)
    selection.remove({f"no value for {outcome}": selection.frame[outcome].isna()})
    kept = tuple(name for name in covariates if name in adjusted or name in spared)
    findings = selection.findings(by_arm=not dose) + Findings.notice(*notices)
    kind = definition.kind or kind_of(frame[outcome].to_numpy())
    return Cohort(
        frame,
        treatment,
        outcome,
        kept,
        contrasts,
        weights,
        cluster,
        findings,
        kind,
        other_arms,
        period,
        definition,
        note,
    )


def _validate_arms(
    selection: RowSelection,
    arms: pd.Series,
    outcome: pd.Series,
    contrasts: Sequence[Contrast],
    cluster: np.ndarray | None,
    period: np.ndarray | None,
) -> None:
    """Each arm needs two independent units with an outcome, or it has no variance."""
    for arm in compared(contrasts):
        rows = ((arms == arm) & outcome.notna()).to_numpy()
        if rows.sum() < 2:
            where = f" ({selection.table.reader.place(arms.index[rows][0])})" if rows.any() else ""
            raise StudyError(
                f"`{arms.name}` is `{arm}` in {count(rows.sum(), 'usable row')} of {len(rows):,}"
                f"{where}, and an arm needs at least 2. If it is a slip, correct it; or choose "
                "arms with `question.control` and `question.treated`."
            )
        clusters = np.inf if cluster is None else np.count_nonzero(np.bincount(cluster[rows]))
        if clusters == 1 and period is not None:
            raise StudyError(
                f"All rows whose `{arms.name}` is `{arm}` lie in one short stretch of "
                f"`{selection.data.time}`, so the treatment cannot be told from whatever else "
                "happened then. It takes a longer stretch, or several."
            )
        if clusters == 1:
            raise StudyError(
                f"All rows whose `{arms.name}` is `{arm}` share one `{selection.data.cluster}`, so "
                "the treatment cannot be told from that cluster. It takes several in each arm."
            )
        if clusters < 10 and period is None:
            selection.notices.append(
                f"The arm `{arm}` has only {clusters} clusters, so intervals may be too narrow."
            )
