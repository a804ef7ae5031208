"""Settings of a study of one series."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from whymake.spec.settings.base import Model, Names


def _one_will_do(given: Any) -> Any:
    return [given] if isinstance(given, int | float | str) else given


Lengths = Annotated[
    tuple[Annotated[float, Field(ge=2, allow_inf_nan=False)], ...],
    Field(max_length=4),
    BeforeValidator(_one_will_do),
]


class SeriesDesign(Model):
    """One row for each period, and no untreated unit. The treatment is 1 after the launch."""

    kind: Literal["series"]
    time: str
    """Column that names the period: numbers, dates, or labels such as `2024 Q1`."""
    periods: Names = ()
    """The periods from first to last, for labels whose order is not plain."""
    seasons: Lengths | None = None
    """The length of each season in periods, such as `[7, 365.25]`, or `[]` for none. Left out,
    they are found from the dates and the data."""
    anticipation: int = Field(0, ge=0)
    """Number of periods before the launch in which the outcome may already respond. The forecast
    starts before them."""
    absent: Literal["zero", "missing"] | None = None
    """What it means that a period has no row: an outcome of 0, or one that is not known. Left out,
    it is not known, and the `absent_rows` check fails if the gaps look like zeros."""
    unaffected: Names = ()
    """Control series that the treatment cannot have moved, even if they jump at the launch."""
