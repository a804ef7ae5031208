"""The `heterogeneity` block."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, field_validator

from whymake.spec.settings.base import Level, Names, as_list
from whymake.spec.settings.strata import Grouping

MetaLearner = Literal["s", "t", "class_transformation", "x", "dr"]
Cost = Annotated[float, Field(ge=0)]


class Heterogeneity(Grouping):
    """Effects by subgroup and by row, and whom to treat."""

    features: Names = ()
    """Further pre-treatment columns that per-row effects may depend on, besides the adjustment
    set and the columns in `by` and `bands`."""
    learners: Annotated[tuple[MetaLearner, ...], BeforeValidator(as_list)] = Field(
        get_args(MetaLearner), min_length=1, max_length=len(get_args(MetaLearner))
    )
    """The models of per-row effects. Several are stacked, together with one effect for all."""
    cost: Cost | dict[Level, Cost] | None = None
    """What it costs to treat one row, or a map from arm to cost. Turns targeting on."""
    budget: float | None = Field(None, gt=0, le=1)
    """The largest share of the rows that can be treated, such as `0.2`. Turns targeting on."""
    value: float | dict[str, float] = 1.0
    """What one unit of the outcome is worth, in the units of `cost`: negative if less is better.
    A map from outcome to worth targets those outcomes only."""
    depth: int = Field(2, ge=1, le=4)
    """The most conditions in one line of the targeting rule."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads. None may be a descendant of the treatment."""
        return tuple(dict.fromkeys([*self.grouped, *self.features]))

    @property
    def targets(self) -> bool:
        return self.cost is not None or self.budget is not None

    def worth(self, outcome: str) -> float:
        """That of one unit of it, or 0 if `value` leaves it out."""
        return self.value.get(outcome, 0.0) if isinstance(self.value, dict) else self.value

    @field_validator("value")
    @classmethod
    def _is_worth_something(cls, value: Any) -> Any:
        if 0 in (value.values() if isinstance(value, dict) else [value]):
            raise ValueError("It cannot be 0. Use 1 if more is better, and -1 if less is.")
        return value
