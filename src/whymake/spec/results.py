"""What steps yield: rows of the result tables."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from whymake.spec.aims import Aim, Better, Role, Standing
from whymake.spec.contrasts import Contrast, Treatment
from whymake.spec.level import USUAL
from whymake.spec.outcomes import BINARY, KINDS, NUMBER, EffectScale, OutcomeKind

FORMAT = 1
POWER = 0.8
"""The chance with which the smallest detectable effect is found."""


Adjustment = Literal["valid", "none", "partial", "everything"]
Verdict = Literal["above", "below", "inconclusive", "unreliable"]


@dataclass(frozen=True)
class Estimate:
    """An effect, as a difference on the outcome's own scale, with its interval."""

    estimate: float
    se: float
    ci_low: float
    ci_high: float
    interval: str
    """How the interval was made, in a few words."""
    n: int
    estimand: str
    """What was really estimated, which need not be what was asked."""
    note: str = ""
    dof: float = inf
    """Degrees of freedom of the interval's t distribution."""


@dataclass(frozen=True)
class Answer:
    """The primary estimator's word on one outcome and contrast. None stands for no number."""

    outcome: str
    contrast: str
    """The label of `compared`."""
    control: Treatment
    treated: Treatment
    estimator: str
    estimand: str
    adjusted_for: list[str]
    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    threshold: float
    verdict: Verdict
    failed: list[str]
    """Gates that failed."""
    unchecked: list[str]
    """Gates that could not be evaluated."""
    binary: bool = False
    """The outcome is yes/no, so the effect is a difference in risk."""
    outcome_kind: str = ""
    """A name in `spec.outcomes`. Results that lack it have only `binary`."""
    level: float = USUAL
    """The interval's confidence level."""
    scale: EffectScale = "absolute"
    """If `relative`, the estimate, its interval and the threshold are fractions of `baseline`."""
    baseline: float | None = None
    """The same rows' mean outcome without the treatment, if the estimator gives it."""
    better: Better | None = None
    """Which way is good. None if that is not known, or the study judges no effect good or bad."""
    role: Role = "goal"
    total: float | None = None
    total_low: float | None = None
    total_high: float | None = None
    """The effect on the treated rows, summed over them in the outcome's units, and its interval."""
    net_total: float | None = None
    """That total, less the threshold for each such row."""

    @property
    def standing(self) -> Standing:
        """The verdict, read as good or bad."""
        if self.verdict == "unreliable" or self.better is None:
            return self.verdict
        return Aim(self.role, self.better).standing(*self.ends, self.threshold)

    @property
    def ends(self) -> tuple[float, float]:
        """Of its interval. A side with no number is endless."""
        low = -inf if self.ci_low is None else self.ci_low
        return low, inf if self.ci_high is None else self.ci_high

    @property
    def kind(self) -> OutcomeKind:
        return KINDS.get(self.outcome_kind, BINARY if self.binary else NUMBER)

    @property
    def compared(self) -> Contrast:
        return Contrast(self.control, self.treated)


def verdict(low: float, high: float, threshold: float, *, sound: bool) -> Verdict:
    if not sound:
        return "unreliable"
    if low > threshold:
        return "above"
    return "below" if high < threshold else "inconclusive"
