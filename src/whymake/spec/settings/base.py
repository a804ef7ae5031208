"""What all settings models share."""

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
