"""Settings of a panel study."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from whymake.spec.settings.base import Model, Names

Time = Annotated[
    str,
    Field(description="Column that names the period: numbers, dates, or labels such as `2024 Q1`."),
]
Periods = Annotated[
    Names, Field(description="The periods from first to last, for labels whose order is not plain.")
]
Anticipation = Annotated[
    int,
    Field(
        ge=0,
        description="Number of periods before adoption, or before each spell, in which units may "
        "already respond. Those rows are left out.",
    ),
]
Carryover = Annotated[
    int | None,
    Field(
        ge=0,
        description="Number of periods for which an effect lingers. So many rows after each spell "
        "of treatment are left out, and so many earlier doses are held fixed. Left out, the "
        "`carryover` check widens the interval for what it finds.",
    ),
]
Controls = Annotated[
    Literal["never_treated", "not_yet_treated"],
    Field(
        description="Whom `staggered_did` and the event study compare with. Where every unit is "
        "treated in the end, it is always those not yet treated."
    ),
]


class _OverTime(Model):
    @model_validator(mode="after")
    def _columns_differ(self: Any) -> Any:
        if self.unit == self.time:
            raise ValueError(f"`{self.time}` cannot be both the `time` and what is followed.")
        if len(set(self.periods)) < len(self.periods):
            raise ValueError("`periods` lists a period twice.")
        return self


class PanelDesign(_OverTime):
    """Units followed over time. The treatment is 1 in the periods when a unit is treated, or is
    a dose."""

    kind: Literal["panel"]
    unit: str
    """Column that names the unit."""
    time: Time
    periods: Periods = ()
    anticipation: Anticipation = 0
    carryover: Carryover = None
    comparison: Controls = "never_treated"
    absent: Literal["zero", "missing"] | None = None
    """What it means that a unit has no row in a period: an outcome of 0, as in a table added up
    from sales or events, or one that is not known. Left out, it is not known, and the
    `absent_rows` check fails if the gaps look like zeros."""


class CrossSectionsDesign(_OverTime):
    """Groups followed over time, with other individuals in each period. The treatment is 1 for
    everyone in a group in the periods when it is treated."""

    kind: Literal["cross_sections"]
    group: str
    """Column that names the group, such as a state."""
    time: Time
    periods: Periods = ()
    anticipation: Anticipation = 0
    carryover: Carryover = None
    comparison: Controls = "never_treated"
    absent: ClassVar[str] = "missing"

    @property
    def unit(self) -> str:
        return self.group


Followed = PanelDesign | CrossSectionsDesign
"""The designs that come down to a panel."""


class Synthetic(Model):
    """Options of synthetic control and synthetic difference in differences."""

    placebos: int = Field(200, ge=40, le=10_000)
    """Most placebo fits behind an interval. Where more are possible, these are drawn at random."""


class PanelChecks(Model):
    """Limits of the checks on a panel."""

    bias: float = Field(0.1, ge=0)
    """A violation that chance cannot explain fails its gate if the bias that it implies exceeds
    this share of the estimate. A smaller one only warns."""
    pre_fit: float = Field(3.0, gt=1)
    """A synthetic unit's error before adoption may be this many times what is typical of the
    untreated units."""
