"""What a check is given, and how checks are grouped."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from whymake.estimators.base import Fit, S, Task
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.results import Estimate
from whymake.spec.settings.base import Model
from whymake.spec.settings.checks import Checks


@dataclass(frozen=True)
class FittedEstimator(Generic[S]):
    """One estimator's fit, under examination."""

    task: Task[S]
    estimator: str
    options: Model
    fit: Fit
    unaltered: dict[int, Any] = field(default_factory=dict, init=False, compare=False)
    """Refits on so many of the real rows, which the refuters share."""

    def refit(self, sample: S, seed: int) -> Estimate:
        """Fit every model again on other data, keeping only the choices that tuning made."""
        estimate = resolve(f"estimators.{ESTIMATORS[self.estimator].module}:estimate")
        task = replace(self.task, sample=sample, seed=seed, shared=None, quick=True)
        return estimate(task, self.fit.tuned or self.options).estimate


@dataclass(frozen=True)
class Decision:
    """All that was found on one outcome and contrast, and what hinges on it."""

    findings: Findings
    primary: str
    threshold: float
    binary: bool
    """The outcome is yes/no."""


@dataclass(frozen=True)
class Suite:
    """The checks of one identification strategy, by name.

    Each returns its rows and tables, or empty findings if it has no bearing. One that raises
    `NotApplicable`, or breaks, is recorded under its name as not evaluated.
    """

    diagnostics: Mapping[str, Callable[[Task[Any], Checks], Findings]] = field(default_factory=dict)
    """Of the data and the design. They bear on every estimator."""
    audits: Mapping[str, Callable[[FittedEstimator[Any], Checks], Findings]] = field(
        default_factory=dict
    )
    """Of one estimator's fit."""
    appraisals: Mapping[str, Callable[[Decision, Checks], Findings]] = field(default_factory=dict)
    """Of stored tables against the threshold. They fit nothing, and tag their own estimator."""
