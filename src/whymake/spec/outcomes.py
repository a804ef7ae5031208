"""The kinds of outcome. One is decided when the column is read, and never worked out again."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class OutcomeKind:
    name: str
    link: Literal["identity", "logit"]
    """The scale on which models of it add their terms."""
    widening: str
    """`module:function` that widens a fit's interval where the normal approximation fails."""
    mean: str = "mean"
    """What its average is called."""
    one: str = "unit"
    """What one more of it is called."""
    factor: int = 1
    unit: str = ""
    """Effects are shown times `factor`, in this unit. Left empty, in the outcome's own."""


NUMBER = OutcomeKind("number", "identity", "estimators.inference.widening:allow_for_skew")
BINARY = OutcomeKind(
    "binary",
    "logit",
    "estimators.inference.widening:allow_for_rarity",
    mean="rate",
    one="event",
    factor=100,
    unit="percentage points",
)
KINDS = {kind.name: kind for kind in (NUMBER, BINARY)}
SCALARS = (NUMBER, BINARY)
"""The kinds that are one number for each row, which is all that a method takes unless it says."""


def kind_of(values: Any) -> OutcomeKind:
    """That of one column of numbers, which may have blanks."""
    return NUMBER if ((abs(values) > 0) & (values != 1)).any() else BINARY
