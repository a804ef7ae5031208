"""The `question` block."""

from typing import Any

from pydantic import Field, field_validator

from whymake.spec.level import USUAL
from whymake.spec.settings.base import Estimand, Fraction, Level, Model, Names

Threshold = Fraction | dict[str, Fraction]


class Question(Model):
    """The effect to estimate."""

    treatment: str | None = None
    """Column of the treatment. Only a sharp discontinuity can do without."""
    outcome: Names = Field(min_length=1, max_length=500)
    """Column of the outcome, or its name under `outcomes`; or a list of them."""
    control: Level | None = None
    """The reference level or dose."""
    treated: Level | None = None
    """The level or dose to compare with it. Left out, every other arm."""
    event: Level | None = None
    """Which value of a two-valued text outcome counts as the event."""
    estimand: Estimand | None = None
    """Whose effect: everyone's (`ate`), that of the treated (`att`), of the controls (`atc`) or
    of the rows that could go either way (`ato`). Left out: `ate`, `att` for a panel, and `local`
    for a cutoff or an instrument."""
    threshold: Threshold = 0.0
    """The effect that a decision hinges on, or a map from outcome to threshold. On a relative
    scale it is a fraction, or a percentage such as `2%`."""
    level: float = USUAL
    """The confidence level of every interval, as `0.9`, `90` or `90%`. Checks do not move with
    it."""
    mediator: Names = Field((), max_length=20)
    """A column that the treatment affects, or a list taken together. The effect is
    [split](mediation.md) into the part that passes through it and the rest."""

    @field_validator("level", mode="before")
    @classmethod
    def _as_a_fraction(cls, given: Any) -> float:
        try:
            level = float(str(given).strip().removesuffix("%").replace(",", "."))
        except ValueError:
            level = 0.0
        level = round(level / 100, 10) if level >= 1 or "%" in str(given) else level
        if not 0.5 <= level <= 0.9999:
            raise ValueError(
                "Give a confidence level from 50% to 99.99%, such as `0.9` or `90%`. "
                "A significance level of 0.05 is `0.95`."
            )
        return level


def threshold_for(threshold: Threshold, outcome: str) -> float:
    return threshold.get(outcome, 0.0) if isinstance(threshold, dict) else threshold
