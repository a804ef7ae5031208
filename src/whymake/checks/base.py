"""What a check of an experiment's assignment, or of one estimator's fit, is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self

from whymake.data.assignment import Assignment
from whymake.data.layout import Layout
from whymake.data.sample import Sample
from whymake.data.table import Table
from whymake.estimators.base import Fit, S, Task
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.contrasts import Contrast
from whymake.spec.lazy import resolve
from whymake.spec.results import Estimate
from whymake.spec.settings.adjustment import Regression
from whymake.spec.settings.base import Model
from whymake.spec.settings.data import Data


@dataclass(frozen=True)
class Experiment:
    """What a check of the assignment is given, once for all outcomes."""

    assignment: Assignment
    assigned: Mapping[Contrast, Sample]
    """The rows of each contrast, as they were assigned."""
    analysed: Mapping[tuple[str, Contrast], Sample]
    """Those that are left for each outcome and contrast."""
    layout: Layout
    data: Data


@dataclass(frozen=True)
class FittedEstimator(Generic[S]):
    """One estimator's fit, under examination."""

    task: Task[S]
    estimator: str
    options: Model
    fit: Fit
    table: Table | None = None
    """The user's own, by which a check of the primary estimator can name a row."""
    earlier_outcomes: int = 0
    """How many of the study's outcomes come before this one."""
    unaltered: dict[int, Any] = field(default_factory=dict, init=False, compare=False)
    """Refits on so many of the real rows, which the refuters share."""

    def refittable(self) -> Self:
        """Itself or, if it is too slow to refit, the same model by least squares."""
        if ESTIMATORS[self.estimator].refutable:
            return self
        given = self.options.model_dump(include=set(Regression.model_fields), exclude_none=True)
        sample: Any = self.task.sample
        same = Regression(**{"link": sample.kind.link} | given)
        return replace(self, estimator="regression", options=same)

    def refit(self, sample: S, seed: int) -> Estimate:
        """Fit every model again on other data, keeping only the choices that tuning made."""
        task = replace(self.task, sample=sample, seed=seed, shared=None)
        return replace(self, options=self.fit.tuned or self.options).fit_to(task).estimate

    def fit_to(self, task: Task[S]) -> Fit:
        """The same method on another task, without its tables."""
        sample: Any = task.sample
        estimate = resolve(f"{ESTIMATORS[self.estimator].module_for(sample.kind)}:estimate")
        return estimate(replace(task, quick=True), self.options)
