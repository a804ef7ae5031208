"""An estimator of the user's own, in the `estimators` block."""

import re
from typing import Any, Self

from pydantic import ConfigDict, model_validator
from pydantic_core import PydanticKnownError

from whymake.spec.own_code import Code, is_code
from whymake.spec.settings.base import Model

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,59}")
"""An estimator's name is also that of a folder and of a run in MLflow."""


class OwnEstimator(Model):
    """An estimator of your own, under a name of your choice: see [Your own code](own-code.md)."""

    function: Code
    """Its module and name, such as `my_module.estimate`."""
    params: dict[str, Any] = {}
    """Further arguments for that function."""

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, value: Any) -> Any:
        """The function alone will do, and `params` may stand beside it as other options do."""
        if is_code(value) or (isinstance(value, str) and re.search("[.:]", value)):
            return {"function": value}
        if not (isinstance(value, dict) and "function" in value):
            raise PydanticKnownError("extra_forbidden")  # Most likely a misspelt estimator.
        own = {key: each for key, each in value.items() if key in cls.model_fields}
        loose = {key: each for key, each in value.items() if key not in own}
        if loose and isinstance(params := own.get("params", {}), dict):
            own["params"] = loose | params
        return own


class OwnEstimators(Model):
    """A block whose further keys each name one."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, OwnEstimator]

    @model_validator(mode="after")
    def _names_are_plain(self) -> Self:
        taken = set(type(self).model_fields)
        for name in self.model_extra or ():
            if not NAME.fullmatch(name):
                raise ValueError(
                    f"`{name}` cannot name an estimator. Use a letter, and then up to 59 letters, "
                    "digits, `_` or `-`."
                )
            if name.lower() in taken:
                raise ValueError(f"`{name}` differs from another estimator only in its capitals.")
            taken.add(name.lower())
        return self
