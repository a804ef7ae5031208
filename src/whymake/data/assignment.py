"""An experiment's rows as they were assigned, before any were lost for want of an outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.rows import settle
from whymake.data.rows.arms import read_treatment
from whymake.data.rows.indicators import indicated, with_flags
from whymake.data.rows.selection import RowSelection
from whymake.data.sample import Sample
from whymake.data.table import Table
from whymake.spec.contrasts import Contrast
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.settings.study import Study


@dataclass(frozen=True, eq=False)
class Assignment:
    rows: Sample
    """Every arm. Its treatment column holds their names, and it has no outcome of its own."""
    labels: pd.Series | None
    """What each block is called, by its code."""
    observed: Mapping[str, pd.Index] = field(default_factory=dict)
    """For each outcome that may have lost rows, those that it kept."""

    @classmethod
    def read(cls, table: Table, study: Study) -> Self:
        """A covariate's blanks get a flag, since they too were there before the assignment."""
        assert study.question
        treatment = str(study.question.treatment)
        _check_blocks(table, study.blocks, treatment, study.question.outcome)
        blocks, covariates = study.blocks, study.covariates
        selection = RowSelection(table, study.data, [treatment, *blocks, *covariates], treatment)
        read_treatment(selection, treatment, study.question)
        for name in blocks:
            selection.keep_apart(name)
        labelled = [treatment, *blocks]
        frame, weights, cluster = settle(selection, (), (), labelled, covariates, (), ())
        codes = labels = None
        if blocks:
            codes = frame.groupby(list(blocks), observed=True).ngroup().to_numpy()
            labels = _named(frame[list(blocks)].iloc[np.unique(codes, return_index=True)[1]])
        for name in covariates:
            if frame[name].hasnans:
                frame = frame.assign(**indicated(frame[name]))
        counts = None if table.counts is None else table.counts[frame.index]
        weights = counts if weights is None else weights
        adjusted = with_flags([name for name in covariates if name not in blocks], frame)
        rows = Sample(frame, treatment, treatment, adjusted, weights, cluster)
        return cls(replace(rows, blocks=codes, counts=counts), labels)

    def observing(self, outcome: pd.Series) -> Self:
        """With a record of the rows that have this outcome."""
        kept = outcome.index[outcome.notna()]
        if kept.equals(self.rows.frame.index):
            return self
        return replace(self, observed={**self.observed, str(outcome.name): kept})

    def sample(self, contrast: Contrast) -> Sample:
        """The two arms of a contrast, as 0 and 1."""
        arms = self.rows.frame[self.rows.treatment]
        treated = self.rows.with_column(self.rows.treatment, 1.0 * (arms == contrast.treated))
        return treated.take(arms.isin([contrast.control, contrast.treated]).to_numpy())


def _named(firsts: pd.DataFrame) -> pd.Series:
    """From one row of each block."""
    first, *others = (firsts[name].astype(str).str.removesuffix(".0") for name in firsts)
    return (first.str.cat(others, sep=", ") if others else first).reset_index(drop=True)


def _check_blocks(
    table: Table, blocks: Sequence[str], treatment: str, outcomes: Sequence[str]
) -> None:
    for name in blocks:
        if name not in table.columns:
            hint = did_you_mean(name, table.columns)
            raise StudyError(f"`blocks` names `{name}`, which is not a column.{hint}")
        if name in (treatment, *outcomes):
            raise StudyError(
                f"`blocks` names `{name}`, which was not settled before the arms were drawn."
            )
