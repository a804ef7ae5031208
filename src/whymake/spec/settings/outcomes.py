"""The `outcomes` block."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from whymake.spec.aims import Better, Role
from whymake.spec.errors import listing
from whymake.spec.outcomes import RATIO, RESTRICTED_MEAN, RISK, EffectScale, OutcomeKind
from whymake.spec.settings.base import Fraction, Model


class Definition(Model):
    """What decides an outcome's numbers. A change to it refits the study."""

    scale: EffectScale | None = None
    """`relative` makes the estimate, its interval and the threshold fractions of the untreated
    mean: 0.02 is a lift of 2%. Otherwise they are in the outcome's own units. In a panel,
    `absolute` also states that untreated units would have moved by the same amount, which the
    `scale` check otherwise looks into."""
    numerator: str | None = None
    """With `denominator`, makes the outcome a ratio of two columns' totals, such as revenue per
    order. The outcome's own name then need not be a column."""
    denominator: str | None = None
    """The column to divide by, such as orders, or a rate's exposure. It may be 0 in some rows."""
    cap: Fraction | None = None
    """A quantile over all arms, such as 0.999, to which larger values are lowered (winsorising).
    Each column of a ratio is capped at its own."""
    time: str | None = None
    """With `event` and `horizon`, makes the outcome a time to an event. This column is how long
    each row was followed: until the event, or until it was last seen."""
    event: str | None = None
    """The yes/no column that says whether follow-up ended with the event."""
    horizon: float | None = Field(None, gt=0, allow_inf_nan=False)
    """The time, in the units of `time`, up to which the arms are compared."""
    competing: str | None = None
    """A yes/no column for another event, which ended follow-up and rules this one out."""
    measure: Literal["risk", "rmst"] = "risk"
    """The answer for a time to an event: the difference in `risk` by the horizon, or in `rmst`,
    the restricted mean time without the event."""

    @property
    def relative(self) -> bool:
        return self.scale == "relative"

    @property
    def kind(self) -> OutcomeKind | None:
        """That of an outcome made from several columns. For any other, its values decide."""
        if self.time:
            return RISK if self.measure == "risk" else RESTRICTED_MEAN
        return RATIO if self.numerator else None

    @property
    def parts(self) -> dict[str, str]:
        """The columns that it is made from, by the setting that names each."""
        keys = self.kind.parts if self.kind else ()
        return {key: getattr(self, key) for key in keys if getattr(self, key)}

    def capped(self, name: str) -> str:
        """The note on each estimate of an outcome that has a cap."""
        return f"This is the effect on `{name}` capped at the {self.cap:g} quantile."

    def columns(self, name: str) -> list[str]:
        """Those to read for the outcome of this name."""
        return list(self.parts.values()) or [name]

    @field_validator("cap")
    @classmethod
    def _upper_quantile(cls, value: float | None) -> float | None:
        if value is not None and not 0.5 < value < 1:
            raise ValueError(
                "It is a quantile between 0.5 and 1, such as 0.999 or 99.9%, and not an amount."
            )
        return value

    @model_validator(mode="after")
    def _whole_ratio(self) -> Self:
        if bool(self.numerator) != bool(self.denominator):
            raise ValueError("A ratio needs both a `numerator` and a `denominator`.")
        if self.numerator and self.numerator == self.denominator:
            raise ValueError("The `numerator` and the `denominator` must be different columns.")
        return self

    @model_validator(mode="after")
    def _whole_duration(self) -> Self:
        needed = ("time", "event", "horizon")
        lacking = [key for key in needed if not getattr(self, key)]
        if len(lacking) == len(needed) and not self.competing and self.measure == "risk":
            return self
        if lacking:
            raise ValueError(f"A time to an event needs {listing(needed)}. Add {listing(lacking)}.")
        if self.numerator or self.cap:
            raise ValueError(
                "A time to an event takes no `numerator` or `cap`. Its `horizon` caps it."
            )
        if len(set(self.parts.values())) < len(self.parts):
            raise ValueError(f"{listing(self.parts)} must be different columns.")
        return self


PLAIN = Definition()
"""One column as it stands, with effects in its own units."""


class Outcome(Definition):
    """How one of `question.outcome` is to be read."""

    better: Better | None = None
    """Which way is good: `higher` or `lower`. Left out, it is `higher` in an experiment, and in any
    study that gives some outcome a `better` or a `role`."""
    role: Role | None = None
    """A `goal` can ship a variant, by beating its threshold. A `guardrail` must be shown to be no
    worse than its threshold, which it has to have. A `secondary` outcome is only watched. Left
    out: `goal`."""

    @property
    def definition(self) -> Definition:
        """Less what bears only on checks and decisions."""
        given = {key: getattr(self, key) for key in Definition.model_fields}
        return Definition(**given | {"scale": "relative" if self.relative else None})
