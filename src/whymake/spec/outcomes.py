"""The kinds of outcome. One is decided when the column is read, and never worked out again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from whymake.spec.words import number

EffectScale = Literal["absolute", "relative"]
"""An effect is a difference, or that difference as a fraction of the untreated mean."""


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
    parts: tuple[str, ...] = ()
    """The settings under `outcomes` that name its columns, if it is made from several."""
    reader: str = ""
    """`module:function` that reads those, as `data.rows.outcome` describes."""
    transformation: str = ""
    """`module:function` that fits models to give each row of a sample its one number."""
    estimators: str = "estimators"
    """The package that has the modules of its estimators."""
    probability: bool = False
    """Its mean is a risk, so it has a risk ratio, and is shown as a percentage."""


NUMBER = OutcomeKind("number", "identity", "estimators.inference.widening:allow_for_skew")
BINARY = OutcomeKind(
    "binary",
    "logit",
    "estimators.inference.widening:allow_for_rarity",
    mean="rate",
    one="event",
    factor=100,
    unit="percentage points",
    probability=True,
)
RATIO = OutcomeKind(
    "ratio",
    "identity",
    NUMBER.widening,
    mean="ratio",
    parts=("numerator", "denominator"),
    reader="data.rows.outcome:read_ratio",
)
RESTRICTED_MEAN = OutcomeKind(
    "restricted_mean",
    "identity",
    "estimators.survival.curves:allow_for_few_events",
    mean="restricted mean time",
    parts=("time", "event", "competing"),
    reader="data.rows.duration:read_duration",
    transformation="estimators.survival.transformation:transformed",
    estimators="estimators.survival",
)
RISK = replace(
    RESTRICTED_MEAN,
    name="risk",
    mean="risk",
    one="event",
    factor=BINARY.factor,
    unit=BINARY.unit,
    probability=True,
)
DURATIONS = (RISK, RESTRICTED_MEAN)
"""A time to an event, by its measure. Each row's number is a pseudo-outcome with that mean."""
KINDS = {kind.name: kind for kind in (NUMBER, BINARY, RATIO, *DURATIONS)}
TOTALS = ("total", "total_low", "total_high", "net_total")
SCALARS = (NUMBER, BINARY, RATIO)
"""The kinds that are one number for each row, which is all that a method takes unless it says. A
ratio is one once it is linearised."""


def notation(kind: OutcomeKind, scale: EffectScale, units: str = "") -> tuple[int, str]:
    """The factor by which effects are shown, and what follows the figure."""
    if scale == "relative":
        return 100, "%"
    unit = kind.unit or units
    return kind.factor, unit and f" {unit}"


Written = Callable[[float], str]


def written(effect: float, scale: EffectScale = "absolute", kind: OutcomeKind = NUMBER) -> str:
    """An effect as the report's headline writes it."""
    factor, sign = notation(kind, scale)
    return number(factor * effect) + sign


def part_column(outcome: str, part: str) -> str:
    """Where a frame keeps one part of a defined outcome, whose own name may be that of a part."""
    return f"{outcome} ({part})"


def kind_of(values: Any) -> OutcomeKind:
    """That of one column of numbers, which may have blanks."""
    return NUMBER if ((abs(values) > 0) & (values != 1)).any() else BINARY
