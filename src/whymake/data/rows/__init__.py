"""Selecting the analysis rows, and counting those that are lost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.data.rows.arms import read_indicator, read_indicator_or_dose
from whymake.data.rows.indicators import BLANK, flag_of, indicated
from whymake.data.rows.kinds import (
    as_covariate,
    as_number,
    is_text,
    more_values_than,
    named_like_an_id,
    padding_note,
    refusal,
)
from whymake.data.rows.outcome import read_outcome
from whymake.data.rows.selection import RowSelection
from whymake.data.rows.width import crowded, refuse_copies, refuse_width
from whymake.data.table import Table
from whymake.spec.contrasts import INDICATOR, Contrast
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.settings.data import Data
from whymake.spec.settings.question import Question
from whymake.spec.words import count

FEW_CLUSTERS = 30


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame
    """Indexed by position in the source."""
    weights: np.ndarray | None
    cluster: np.ndarray | None
    """Integer codes."""
    selection: RowSelection
    """Where a design records the further rows that it leaves out."""
    contrast: Contrast = INDICATOR

    @property
    def findings(self) -> Findings:
        """The `attrition` table (arm, reason, removed, remaining), and notices."""
        return self.selection.findings()


def select_rows(
    table: Table,
    data: Data,
    *,
    numbers: Sequence[str] = (),
    covariates: Sequence[str] = (),
    labels: Sequence[str] = (),
    extra: Sequence[str] = (),
    arm: str | None = None,
    question: Question | None = None,
    outcome: str | None = None,
    note_unused: bool = True,
    flags: Sequence[str] = (),
    doses: bool = False,
) -> Rows:
    """Apply `data.where` and `data.missing`.

    `numbers` become floats, `covariates` floats or categoricals, and `labels` stay as read:
    numbers, dates or strings. `extra` columns are typed like covariates, but their blanks cost
    no rows. Attrition is counted by the column `arm`.

    Given a `question`, its two-valued treatment, if it has one, and its `outcome` become floats
    by `control`, `treated` and `event`. `flags` are the covariates or `extra` columns
    to which `missing: indicator` applies. With `doses`, the treatment may also be a dose.
    """
    if data.missing == "impute":
        raise StudyError(
            "`missing: impute` is for a `question` with a `graph` or `confounders`: imputation "
            "has no model of a `design` or of scenarios. Set `data.missing` to `drop`."
        )
    numbers = [*numbers, *filter(None, [question.treatment if question else None, outcome])]
    selection = RowSelection(table, data, [*numbers, *covariates, *labels, *extra], arm)
    for name in labels:
        selection.keep_apart(name)
    if note_unused:
        selection.note_unused(besides=question.outcome if question else ())
    contrast = INDICATOR
    if question and question.treatment and doses:
        contrast = read_indicator_or_dose(selection, question.treatment, question)
    elif question and question.treatment:
        read_indicator(selection, question.treatment, question)
    if question and outcome:
        read_outcome(selection, outcome, question)
    frame, weights, cluster = settle(
        selection, numbers, covariates, labels, extra, imputes=(), flags=flags
    )
    for name in labels:
        if is_text(frame[name]) and name not in (*covariates, *extra):
            frame[name] = frame[name].astype(object)
    return Rows(frame, weights, cluster, selection, contrast)


def settle(
    selection: RowSelection,
    numbers: Sequence[str],
    covariates: Sequence[str],
    labels: Sequence[str],
    extra: Sequence[str],
    imputes: Sequence[str],
    flags: Sequence[str],
    *,
    absorbs: bool = False,
) -> tuple[pd.DataFrame, np.ndarray | None, np.ndarray | None]:
    """Remove the rows that cannot be used, then give the typed frame, weights and clusters.

    The covariates and `extra` columns leave the selection, so that none is held in two forms.
    A design that `absorbs` large categories needs no column for their levels.
    """
    table, data = selection.table, selection.data
    needed = [*numbers, *covariates, *labels, *data.structural]
    flags = [name for name in flags if name not in (*numbers, *labels, *data.structural)]
    spared = {*{"impute": imputes, "indicator": flags}.get(data.missing, ())} - {*data.structural}
    needed = [name for name in needed if name not in spared or not selection.frame[name].count()]
    selection.remove_blanks(needed, imputable=bool(imputes), flags=flags)
    if data.missing == "impute":
        refuse_copies([selection.frame[name] for name in covariates], data.imputations)
    weights = _weights(selection, data.weights) if data.weights else None
    cluster = _clusters(selection, data.cluster) if data.cluster else None
    selection.time = table.as_typed(selection.frame[data.time]) if data.time else None
    columns = {name: selection.frame[name] for name in labels}
    columns |= {name: as_number(selection.frame[name], table) for name in numbers}
    for name in dict.fromkeys([*covariates, *extra]):
        if name not in numbers:
            columns[name] = column = as_covariate(selection.frame.pop(name), table)
            coded = named_like_an_id(name) and not is_text(column) and more_values_than(column, 2)
            if coded and name not in data.numeric:
                selection.notices.append(
                    f"`{name}` was read as a quantity. If its numbers are codes, list it in "
                    "`data.categorical`."
                )
            if name not in data.categorical and (note := padding_note(column)):
                selection.notices.append(note.strip())
    for name in dict.fromkeys(flags if data.missing == "indicator" else ()):
        columns |= _indicate(selection, columns[name])
    modelled = {name: columns[name] for name in (*covariates, *extra)}
    spare = crowded({name: each.dtype for name, each in modelled.items()}) if absorbs else ()
    refuse_width(modelled, len(selection.frame), spare)
    return pd.DataFrame(columns, selection.frame.index, copy=False), weights, cluster


def _indicate(selection: RowSelection, column: pd.Series) -> dict[str, pd.Series]:
    if not (blanks := selection.count(column.isna())):
        return {}
    flag = flag_of(str(column.name))
    if flag in selection.table.columns:
        raise StudyError(f"`missing: indicator` needs the name `{flag}`. Rename that column.")
    done = f"the level `{BLANK}`" if is_text(column) else f"0 and the flag `{flag}`"
    selection.notices.append(
        f"`{column.name}` is blank in {count(blanks, 'row')} ({blanks / selection.count():.1%}). "
        f"This is taken to mean “none”, so they get {done}. If the values exist but are unknown, "
        "this does not fully adjust for them."
    )
    return indicated(column)


def _weights(selection: RowSelection, name: str) -> np.ndarray:
    weights = as_number(selection.frame[name], selection.table)
    if (negative := weights.to_numpy() < 0).any():
        raise refusal(
            selection.table, weights, negative, "but a sampling weight cannot be negative."
        )
    selection.remove({"zero weight": weights == 0})
    return weights[weights > 0].to_numpy()


def _clusters(selection: RowSelection, name: str) -> np.ndarray:
    codes, labels = pd.factorize(selection.frame[name], sort=True)
    if len(labels) == 1:
        raise StudyError(
            f"All rows have the same `{name}`, and one cluster gives no standard error. "
            "Correct `data.cluster`."
        )
    if len(labels) < FEW_CLUSTERS:
        selection.notices.append(
            f"`{name}` has only {len(labels)} clusters. With fewer than {FEW_CLUSTERS}, intervals "
            "tend to be too narrow."
        )
    return codes
