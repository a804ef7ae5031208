"""What an estimator is given, and what it gives back.

An estimator is a module with `estimate(task, options) -> Fit`, which raises `NotApplicable` when
it cannot answer. It may also have `validate(sample, options)`, which fits nothing and raises
`StudyError` for options that do not suit the data, and `refitter(task, options)`, which gives a
`Refitter` that is quicker than `estimate`, or None.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from whymake.data.layout import Layout
from whymake.data.sample import Sample
from whymake.graph.dag import Dag
from whymake.spec.findings import Findings
from whymake.spec.results import Adjustment, Estimate
from whymake.spec.seeds import derive
from whymake.spec.settings.base import Estimand, Model

S = TypeVar("S")
T = TypeVar("T")
Refitter = Callable[[Sample], tuple[float, float]]
"""The estimate and standard error on a copy of the task's sample with some of its rows, another
treatment or outcome, or further covariates after its own."""


@dataclass(frozen=True)
class Task(Generic[S]):
    """One question about one sample, whose type the design decides."""

    sample: S
    estimand: Estimand = "ate"
    seed: int = 0
    shared: Any = None
    """The design's shared fits on this very sample. Without them, an estimator fits its own."""
    quick: bool = False
    """Only the estimate is wanted, as in a refit: skip tables and repeated splits."""
    dag: Dag | None = None
    randomised: bool = False
    arms: tuple[str, str] = ("0", "1")
    """The names of the control and the treated arm."""
    other_arms: bool = False
    """The table has arms besides these two, so the sample is selected on the treatment."""
    layout: Layout = field(default_factory=Layout)
    memo: dict[Hashable, Any] | None = None
    """Where a study of several outcomes keeps what does not depend on the outcome."""

    def rng(self, *labels: object) -> np.random.Generator:
        return np.random.default_rng(derive(self.seed, *labels))


def for_all_outcomes(task: Task[Sample], make: Callable[[Task[Sample]], T], *key: Hashable) -> T:
    """What `make` gives when it cannot see the outcome, made once for outcomes on the same rows.

    `key` is all that it depends on besides the sample, the seed and the study.
    """
    task = replace(task, sample=task.sample.about(task.sample.treatment))
    if task.memo is None:
        return make(task)
    if (full := (*key, task.seed, task.sample.fingerprint)) not in task.memo:
        task.memo[full] = make(task)
    return task.memo[full]


@dataclass(frozen=True)
class Means:
    """Mean outcomes of the target population without and with the treatment."""

    values: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class Curves:
    """The course of a time to an event, up to the horizon."""

    times: np.ndarray
    means: list[Means]
    """The risks by each time, and then the restricted mean times."""


@dataclass(frozen=True)
class Noise:
    """The outcomes' part in an estimate's error: the sum of each loading times its residual."""

    loadings: np.ndarray
    residuals: np.ndarray


@dataclass(frozen=True)
class Fit:
    estimate: Estimate
    findings: Findings = field(default_factory=Findings)
    """The method's own tables and checks."""
    adjustment: Adjustment = "valid"
    weights: np.ndarray | None = None
    """Each row's weight within its arm, sampling weight included, if the method weights rows."""
    means: Means | None = None
    """Lets the lift and the risk ratio be worked out."""
    tuned: Model | None = None
    """Options that fix what tuning chose, so that a refit need not search again."""
    posterior: bool = False
    """The interval is Bayesian, so it allows for small counts already."""
    noise: Noise | None = None
    """Lets the interval allow for a skewed outcome. Left out, it is that of two weighted means."""
    contributions: np.ndarray | None = None
    """Each row's contribution to the estimate's error. Left out, the noise gives them."""
    curves: Curves | None = None
    """Of a time to an event. They become tables once the imputations are pooled."""
