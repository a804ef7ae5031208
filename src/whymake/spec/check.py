"""How a check is declared, and what it yields. The checks themselves are in `checks`."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any, Literal

from whymake.spec.designs import Strategy
from whymake.spec.outcomes import DURATIONS, SCALARS, OutcomeKind
from whymake.spec.settings.checks import Checks

Status = Literal["pass", "warn", "fail", "not_evaluated"]
Stage = Literal["assignment", "design", "fit", "primary", "threshold"]
"""A check's function is given the whole `Experiment`, the `Task`, each `FittedEstimator`, that of
the primary estimator alone, or the `Decision`."""


@dataclass(frozen=True)
class CheckResult:
    """One row of checks.csv. The message gives the consequence and the remedy."""

    check: str
    status: Status
    message: str
    value: float = nan
    limit: float = nan


@dataclass(frozen=True)
class Subject:
    """What is known before anything is fitted, which decides whether a check applies."""

    sample: Any
    strategy: Strategy
    settings: Checks
    randomised: bool = False
    estimator: str = ""
    scale: str | None = None
    """The outcome's, if it is stated. Only the stages `primary` and `threshold` are told."""
    own: bool = False
    """The estimator is a function of the user's."""


@dataclass(frozen=True)
class Procedure:
    """How a check, or a table that it needs, is made under some strategies."""

    stage: Stage
    function: str
    """`module:function` under `whymake`. Left empty, the estimator gives the row itself."""
    strategies: tuple[Strategy, ...]
    estimators: tuple[str, ...] = ()
    """Left empty, it is for all of them."""
    when: Callable[[Subject], object] = lambda subject: True

    def covers(self, strategy: Strategy, estimator: str) -> bool:
        return strategy in self.strategies and (not self.estimators or estimator in self.estimators)

    def suits(self, subject: Subject) -> bool:
        return self.covers(subject.strategy, subject.estimator) and bool(self.when(subject))


CHECKS: dict[str, "Check"] = {}
"""Every check by name, in the order of declaration."""


class Check:
    """Declaring one is enough to have it run, recorded, tracked and listed in the report."""

    def __init__(
        self,
        name: str,
        title: str,
        passes: Literal["below", "above"] | None,
        *procedures: Procedure,
        gate: bool = False,
        outcomes: tuple[OutcomeKind, ...] = (*SCALARS, *DURATIONS),
    ) -> None:
        """`passes` is the side of its limit on which the value passes, if it has a limit.

        A `gate` can veto every estimator that it applies to. Any other check can veto only those
        that list it among their own `gates`.
        """
        self.name, self.title, self.passes = name, title, passes
        self.procedures, self.gate, self.outcomes = procedures, gate, outcomes
        assert CHECKS.setdefault(name, self) is self, f"two checks are called {name}"

    def __repr__(self) -> str:
        return f"<check {self.name}>"

    def applies(self, subject: Subject) -> bool:
        return any(procedure.suits(subject) for procedure in self.procedures)

    def functions(self, stage: Stage, subject: Subject) -> list[str]:
        if subject.sample.kind not in self.outcomes:
            return []
        due = (p for p in self.procedures if p.stage == stage and p.suits(subject))
        return [procedure.function for procedure in due if procedure.function]

    def result(
        self, status: Status, message: str, value: float = nan, limit: float = nan
    ) -> CheckResult:
        """A pass lies on the passing side of its limit, and a failure beyond it.

        A warning within the limit at which the check fails has other grounds, so it has no limit.
        """
        if status == "warn" and self.within(value, limit):
            limit = nan
        return CheckResult(self.name, status, message, value, limit)

    def within(self, value: float, limit: float) -> bool:
        """Whether the value is on the side of the limit that passes."""
        return value >= limit if self.passes == "above" else value <= limit
