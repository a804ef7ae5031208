"""What is wanted of an outcome, and whether an effect on it is good news. Quick to import."""

from dataclasses import dataclass
from typing import Literal

Better = Literal["higher", "lower"]
Role = Literal["goal", "guardrail", "secondary"]
Standing = Literal[
    "better",
    "cleared",
    "short",
    "worse",
    "breached",
    "above",
    "below",
    "inconclusive",
    "unreliable",
]
"""A verdict, read as good or bad. `above` and `below` remain where neither is known to be good."""


@dataclass(frozen=True)
class Aim:
    role: Role = "goal"
    better: Better | None = None
    assumed: bool = False
    """The settings do not state `better`."""

    def gain(self, effect: float) -> float:
        """The effect, signed so that more is better."""
        return -effect if self.better == "lower" else effect

    def standing(self, low: float, high: float, threshold: float) -> Standing:
        """That of a reliable interval.

        To have `cleared` the threshold is to be no worse than it allows, which is not to be
        `better`. To fall `short` of it is not to be `worse` than no effect.
        """
        if not (low > threshold or high < threshold):
            return "inconclusive"
        if self.better is None:
            return "above" if low > threshold else "below"
        worst, best = sorted([self.gain(low), self.gain(high)])
        passed = worst > self.gain(threshold)
        if self.role == "guardrail":
            return "cleared" if passed else "breached"
        if passed:
            return "better" if worst > 0 else "cleared"
        return "worse" if best < 0 else "short"
