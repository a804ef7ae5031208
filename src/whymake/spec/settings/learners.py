"""The `learners` block, and how a user names a model."""

from typing import Any, Literal

from pydantic import Field, model_validator

from whymake.spec.own_code import Code, is_code
from whymake.spec.settings.base import Model


class Learner(Model):
    """A scikit-learn estimator of your choice, or [of your own](own-code.md#a-learner)."""

    learner: Code
    """Its class, such as `sklearn.ensemble.RandomForestRegressor`, or a function in the study's
    folder that returns one."""
    params: dict[str, Any] = {}
    """Arguments for that class or function."""
    columns: Literal["encoded", "raw"] | None = None
    """`encoded` is standardised numbers and an indicator for each level, and `raw` the table's own
    columns. Left out: `encoded` for a class whose `params` name no column, or else `raw`."""

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone_will_do(cls, value: Any) -> Any:
        alone = is_code(value) or (isinstance(value, str) and "." in value)
        return {"learner": value} if alone else value


PropensityModel = Literal["auto", "logistic", "spline", "boosted"] | Learner
OutcomeModel = Literal["auto", "linear", "spline", "boosted"] | Learner


class Learners(Model):
    """Cross-fitting of the propensity and outcome models that estimators and checks share."""

    folds: int | None = Field(None, ge=2, le=20)
    """Left out: 5, or fewer on large tables."""
    repeats: int | None = Field(None, ge=1, le=100)
    """How many times to split afresh. Left out: 5 on small tables, down to 1 on large ones."""
