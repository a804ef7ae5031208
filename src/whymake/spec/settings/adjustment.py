"""Options of the estimators that adjust through a model."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from whymake.spec.settings.base import Model
from whymake.spec.settings.learners import OutcomeModel, PropensityModel
from whymake.spec.settings.priors import Prior

MOST_STEPS = 500_000

FormulaText = Annotated[
    str | None,
    Field(
        description="Right-hand side of a formula, such as `age + I(age**2)`, over the adjustment "
        "set. Covariates that it leaves out enter linearly. Put odd names in backticks."
    ),
]


class Regression(Model):
    """Least squares with robust errors."""

    terms: FormulaText = None
    link: Literal["identity", "logit"] = "identity"
    """For a yes/no outcome, `logit` gives an averaged risk difference."""


class Bayes(Model):
    """Bayesian regression."""

    terms: FormulaText = None
    link: Literal["identity", "logit"] | None = None
    """Left out: `logit` for a yes/no outcome, otherwise `identity`."""
    draws: int = Field(1000, ge=100, le=100_000)
    """Draws kept from each chain."""
    tune: int = Field(1000, ge=100, le=100_000)
    """Warm-up steps of each chain."""
    chains: int = Field(4, ge=2, le=32)
    """Number of chains. Together they may take 500,000 steps, warm-up included."""
    priors: dict[str, Prior] = {}
    """By column name, `Intercept` or `sigma`. The rest get weak priors scaled to the data."""

    @model_validator(mode="after")
    def _can_finish(self, info: ValidationInfo) -> Self:
        steps = self.chains * (self.draws + self.tune)
        if steps > MOST_STEPS and not (info.context or {}).get("stored"):
            raise ValueError(
                f"`chains` times `draws` and `tune` make {steps:,} steps, and the limit is "
                f"{MOST_STEPS:,}. A few thousand draws are enough for an interval."
            )
        return self


class Ipw(Model):
    """Inverse probability weighting."""

    propensity: PropensityModel = "auto"
    """`auto` picks the model that predicts best out of sample, or `logistic` given `terms`."""
    terms: FormulaText = None


class Boosting(Model):
    """Gradient-boosted outcome model."""

    folds: int | None = Field(None, ge=2, le=20)
    """Folds of the cross-validation that tunes it. Left out: 5, or 2 on large tables."""
    leaves: tuple[Annotated[int, Field(ge=2, le=1024)], ...] = Field(
        (3, 8, 24), min_length=1, max_length=20
    )
    """Tree sizes to try. The number of trees is chosen by early stopping."""


class Aipw(Model):
    """Cross-fitted augmented inverse probability weighting."""

    propensity: PropensityModel = "auto"
    """`auto` stacks logistic, spline and boosted models."""
    outcome: OutcomeModel = "auto"
    """`auto` stacks linear, spline and boosted models."""
