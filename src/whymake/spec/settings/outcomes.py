"""The `outcomes` block."""

from typing import Any, Literal

from pydantic import field_validator

from whymake.spec.settings.base import Model


class Outcome(Model):
    """How one of `question.outcome` is to be read."""

    scale: Literal["absolute"] | None = None
    """`absolute` states that, untreated, a panel's units would have moved by the same amount and
    not by the same percentage. Left out, the `scale` check looks into it. Effects are in the
    outcome's own units either way."""

    @field_validator("scale", mode="before")
    @classmethod
    def _only_absolute(cls, value: Any) -> Any:
        if value == "relative":
            raise ValueError(
                "`relative` is not available. For an effect in proportion, add a column with the "
                "outcome's logarithm, and make that `question.outcome`."
            )
        return value
