"""One answer, with the tables that bear on it."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from whymake.report.reading import own_row
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.folder import Run
from whymake.spec.results import Answer
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.spec.settings.study import Settings


@dataclass(frozen=True)
class Subject:
    answer: Answer
    settings: Settings
    everyones: Findings
    """Those of its outcome and contrast, for every estimator."""

    @cached_property
    def findings(self) -> Findings:
        """The design's and the primary estimator's, less those of a cautionary fit."""
        own = self.everyones.where(estimator=self.answer.estimator)
        return own.where(adjustment=self.row["adjustment"])

    @cached_property
    def row(self) -> pd.Series:
        return own_row(self.everyones, self.answer.estimator)

    @property
    def strategy(self) -> str:
        return ESTIMATORS[self.answer.estimator].strategy

    @property
    def definition(self) -> Definition:
        return self.settings.outcomes.get(self.answer.outcome, PLAIN)

    @property
    def reliable(self) -> bool:
        return self.answer.verdict != "unreliable"

    def analysed(self, what: str) -> int:
        """A count in the table `analysed`, or 0 if it has none."""
        return int(sum(self.findings["analysed"].get(what, pd.Series()).dropna()))


def subjects(run: Run) -> list[Subject]:
    return [
        Subject(
            each, run.settings, run.findings.where(outcome=each.outcome, contrast=each.contrast)
        )
        for each in run.answers
    ]
