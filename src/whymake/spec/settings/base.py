"""What all settings models share."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

Estimand = Literal["ate", "att", "atc", "ato", "local"]
Level = bool | int | float | str


def as_list(value: Any) -> Any:
    """A pandas index or an array is a list too."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
"""One column name, or a list of them."""


def is_percentage(value: Any) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def _as_fraction(value: Any) -> Any:
    if not is_percentage(value):
        return value
    digits = "".join(value.split()).replace("−", "-")[:-1]
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", digits):
        raise ValueError("Write a percentage in digits, with a decimal point, as in `2.5%`.")
    return float(Decimal(digits) / 100)  # Exact, so that `0.7%` is the same number as 0.007.


Fraction = Annotated[float, BeforeValidator(_as_fraction, json_schema_input_type=float | str)]
"""A number, which may be written as a percentage."""


class Model(BaseModel):
    """A block of params.yaml. Each field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class NoOptions(Model):
    """This estimator takes no options."""
