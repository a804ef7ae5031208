"""The one thing that differs between adjustment, panel and discontinuity studies."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from whymake.data.assignment import Assignment
from whymake.data.layout import Layout
from whymake.data.rows.where import filter_columns
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.graph.dag import Dag
from whymake.spec.capabilities import is_own_estimator
from whymake.spec.check import Subject
from whymake.spec.contrasts import Contrast
from whymake.spec.designs import Strategy
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import EffectScale, OutcomeKind
from whymake.spec.seeds import derive
from whymake.spec.settings.base import Estimand
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.spec.settings.question import Question
from whymake.spec.settings.study import Study


@dataclass(frozen=True)
class Request:
    """What a design is asked to prepare."""

    study: Study
    question: Question
    fallbacks: Sequence[Strategy] = ()
    """Strategies asked for by name, even if an adjustment set exists."""
    subgroups: Sequence[str] = ()
    negative_controls: Sequence[str] = ()
    outcomes: Mapping[str, Definition] = field(default_factory=dict)

    def definition(self, outcome: str) -> Definition:
        return self.outcomes.get(outcome, PLAIN)


@dataclass(frozen=True)
class Comparison:
    """One outcome and one contrast, ready for estimation."""

    outcome: str
    contrast: Contrast
    estimand: Estimand
    samples: Mapping[Strategy, tuple[Any, ...]]
    """For each strategy that holds, the best first: its sample, or one per imputation."""
    adjusted_for: Mapping[Strategy, tuple[str, ...]]
    ranking: tuple[str, ...]
    """The estimators that may be primary, the most robust first."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Why a strategy, or an estimator, does not apply."""
    everything: tuple[str, ...] | None = None
    """The covariates of the cautionary fit."""
    weighted: bool = False
    clustered: bool = False
    other_arms: bool = False
    trimmed: bool = False
    """Rows with extreme propensities were left out, so the population is another."""
    note: str = ""
    """Added to the note of each estimate."""
    scale: EffectScale = "absolute"
    exposure: float | None = None
    """The number of treated rows, each counted by its weight and a ratio's denominator. None if
    no rows are simply the treated, as with a dose or at a cutoff."""

    @property
    def kind(self) -> OutcomeKind:
        return next(iter(self.samples.values()))[0].kind

    def candidates(self, chosen: Collection[str]) -> list[str]:
        """Those that may be primary, the most robust first. The user's own rank nowhere."""
        return [name for name in self.ranking if name in chosen] or list(chosen)

    @property
    def labels(self) -> dict[str, str]:
        return {"outcome": self.outcome, "contrast": self.contrast.label}


@dataclass(frozen=True)
class Prepared:
    study: Study
    comparisons: tuple[Comparison, ...] = ()
    findings: Findings = field(default_factory=Findings)
    dag: Dag | None = None
    layout: Layout = field(default_factory=Layout)
    assignment: Assignment | None = None
    """The rows as they were assigned, in an experiment with arms."""
    memo: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)
    """What tasks have worked out for all outcomes. It only saves time."""

    @property
    def design(self) -> "DesignModule":
        return design_of(self.study)

    def subject(
        self,
        comparison: Comparison,
        strategy: Strategy,
        checks: Checks,
        estimator: str = "",
        scales: Mapping[str, str] | None = None,
    ) -> Subject:
        sample = comparison.samples[strategy][0]
        scale = (scales or {}).get(comparison.outcome)
        own = is_own_estimator(estimator)
        return Subject(sample, strategy, checks, self.study.randomised, estimator, scale, own=own)

    def tasks(
        self, comparison: Comparison, strategy: Strategy, shared: "Shared | None" = None
    ) -> Iterator[Task[Any]]:
        """The comparison's task under this strategy, once per imputation."""
        several = self.study.question is not None and len(self.study.question.outcome) > 1
        for index, sample in enumerate(comparison.samples[strategy]):
            key = (comparison.outcome, comparison.contrast.label, strategy, index)
            yield Task(
                sample,
                comparison.estimand,
                # No name enters the seed, so that renaming a column changes no number.
                derive(self.study.seed, index),
                shared=(shared or {}).get(key),
                dag=self.dag,
                randomised=self.study.randomised,
                arms=comparison.contrast.names,
                other_arms=comparison.other_arms,
                layout=self.layout,
                memo=self.memo if several else None,
            )


Shared = Mapping[tuple[str, str, Strategy, int], Any]
"""Shared fits by outcome, contrast, strategy and imputation."""


class DesignModule(Protocol):
    """The work of a design that `spec.designs` declares."""

    def prepare(self, table: Table, request: Request, *, fit: bool) -> Prepared:
        """Identify the effect and select the rows, or raise `StudyError`.

        Without `fit`, leave out whatever needs a model, such as imputation.
        """

    def share(self, task: Task[Any], strategy: Strategy, learners: Learners) -> Any:
        """The fits that this task's estimators and checks have in common, or None."""


def refuse_affected(table: Table, request: Request, affected: Sequence[str]) -> None:
    """Stop a study over time that leans on the treatment, or on one of its outcomes."""
    study = request.study
    for key, names in {
        "covariates": study.covariates,
        "data.where": filter_columns(table, study.data.where),
        "checks.negative_controls": request.negative_controls,
    }.items():
        if bad := [name for name in affected if name in names]:
            raise StudyError(
                f"`{key}` uses {listing(bad)}. Only columns that the treatment cannot affect "
                "belong there; any other would bias the answer."
            )


def design_of(study: Study) -> DesignModule:
    return resolve(f"analysis.designs.{study.kind}")
