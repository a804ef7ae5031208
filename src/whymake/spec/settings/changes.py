"""The `changes` block."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from whymake.spec.settings.base import Level, Model


def _as_level(value: Any) -> Any:
    """From Python, it may be a date or one of NumPy's scalars."""
    if isinstance(value, date):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | tuple | dict):
        raise ValueError("Give one value. To pool several, mark them in a column of the table.")
    return value.item() if hasattr(value, "item") else value


Side = Annotated[Level, BeforeValidator(_as_level)]


class ObservedChange(Model):
    """A difference in a mean between two periods or groups, to split among the graph's nodes."""

    model_config = ConfigDict(serialize_by_alias=True)

    of: str
    """The node whose mean changed. A level of a category is written `plan = gold`."""
    by: str
    """The column that tells the periods or groups apart. It is not a node of the graph."""
    from_: Side = Field(alias="from")
    """Its value in the first of them. Among dates, `2024-11` is the whole month."""
    to: Side
    """Its value in the second."""

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if str(self.from_) == str(self.to):
            raise ValueError(f"`from` and `to` are both `{self.to}`. Name two values of `by`.")
        return self
