"""Settings of a regression discontinuity study."""

from contextlib import suppress
from datetime import datetime
from math import isfinite
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from whymake.spec.settings.base import Model


def _number_or_date(value: Any) -> float | str:
    with suppress(TypeError, ValueError):
        if isfinite(number := float(value)):
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(str(value)).isoformat(" ").removesuffix(" 00:00:00")
    raise ValueError("`cutoff` must be a number, or a date such as 2024-03-01.")


class DiscontinuityDesign(Model):
    """Treatment decided, or made likelier, by which side of a cutoff a score falls on."""

    kind: Literal["discontinuity"]
    running: str
    """Column of the score. Dates count in days from the cutoff."""
    cutoff: Annotated[float | str, BeforeValidator(_number_or_date)]
    """The score at which treatment changes: a number, or a date such as `2024-03-01`."""
    treated_side: Literal["above", "below"] = "above"
    """The side that is treated."""
    ties: Literal["treated", "control"] = "treated"
    """The side of a row whose score equals the cutoff."""
    heaps: Literal["keep", "drop"] = "keep"
    """Whether to leave out the scores that hold far more rows than their neighbours, as rounded
    ones do. The answer is then for the other rows."""

    @property
    def origin(self) -> float:
        """The cutoff on the scale of the score's numbers."""
        return 0.0 if isinstance(self.cutoff, str) else self.cutoff


class LocalLinear(Model):
    """Local linear regression on each side of the cutoff."""

    bandwidth: float | None = Field(None, gt=0)
    """How far from the cutoff to look. Left out: the one with the least mean squared error."""
    bias_bandwidth: float | None = Field(None, gt=0)
    """The same for the bias correction. Left out: chosen too, or equal to a given `bandwidth`."""
