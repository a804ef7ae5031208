"""The `question` block."""

from pydantic import Field

from whymake.spec.settings.base import Estimand, Level, Model, Names

Threshold = float | dict[str, float]


class Question(Model):
    """The effect to estimate."""

    treatment: str | None = None
    """Column of the treatment. Only a sharp discontinuity can do without."""
    outcome: Names = Field(min_length=1, max_length=500)
    """Column of the outcome, or a list of them."""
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
    """The effect that a decision hinges on, or a map from outcome to threshold."""


def threshold_for(threshold: Threshold, outcome: str) -> float:
    return threshold.get(outcome, 0.0) if isinstance(threshold, dict) else threshold
