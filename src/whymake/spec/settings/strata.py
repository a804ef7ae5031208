"""Options of the estimators that standardise, stratify or match."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from whymake.spec.settings.adjustment import FormulaText
from whymake.spec.settings.base import Model, Names
from whymake.spec.settings.learners import Learner

PropensityChoice = Literal["auto", "logistic", "spline", "boosted", "forest"] | Learner


class Grouping(Model):
    """Columns that sort rows into groups."""

    by: Names = ()
    """Columns to group by. A number with more than ten values is cut into bands of equal size."""
    bands: dict[str, int | tuple[float, ...]] = {}
    """Numeric columns to group by, each with a number of bands or their edges, such as
    `{age: [30, 40, 50]}`. A band includes its upper edge."""

    @property
    def grouped(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.by, *self.bands]))

    @field_validator("bands")
    @classmethod
    def _cut_something(cls, bands: dict[str, Any]) -> dict[str, Any]:
        for name, cut in bands.items():
            if isinstance(cut, tuple) and not (cut and all(a < b for a, b in pairwise(cut))):
                raise ValueError(f"The edges of `{name}` must rise, as in `[30, 40, 50]`.")
            if not 2 <= (cut if isinstance(cut, int) else len(cut) + 1) <= 1000:
                raise ValueError(f"`{name}` needs from 2 to 1,000 bands, by number or by edges.")
        return bands


class Scored(Model):
    """Options of a propensity score."""

    propensity: PropensityChoice = "auto"
    """`auto` picks the model that predicts best out of sample, or `logistic` given `terms`.
    `forest` is a random forest."""
    terms: FormulaText = None

    @model_validator(mode="after")
    def _terms_are_logistic(self) -> Self:
        if self.terms and self.propensity not in ("auto", "logistic"):
            raise ValueError("`terms` describe a logistic model. Set `propensity: logistic`.")
        return self


class Standardization(Model):
    """The g-formula."""

    terms: Annotated[
        str | None,
        Field(
            description="Right-hand side of a formula, such as `age + I(age**2)`, fitted in each "
            "arm. If it names the treatment, it is fitted once, to all rows. Covariates that it "
            "leaves out enter linearly."
        ),
    ] = None
    link: Literal["identity", "logit"] | None = None
    """Left out: `logit` for a yes/no outcome, otherwise `identity`."""


class Stratification(Scored, Grouping):
    """Differences within strata: of the columns in `by` and `bands`, or else of the propensity."""

    strata: int | None = Field(None, ge=2, le=1000)
    """Number of propensity strata of equal size. Left out, strata are halved for as long as each
    half holds enough of both arms."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.grouped and (self.strata or self.terms or self.propensity != "auto"):
            raise ValueError(
                "Stratify on columns (`by`, `bands`) or on the propensity (`strata`, `propensity`, "
                "`terms`), not on both."
            )
        return self


class Matching(Scored):
    """Nearest-neighbour matching."""

    distance: Literal["propensity", "mahalanobis"] = "propensity"
    """What makes two rows near: the log odds of treatment, or all the covariates."""
    neighbours: int = Field(1, ge=1, le=100)
    """How many to match to each row. Any that tie with the last are used too."""
    caliper: float | None = Field(None, gt=0)
    """The widest match allowed, in standard deviations. Rows with none are left out."""
    replace: bool = True
    """Whether a row may serve as a match more than once. `false` needs `att` or `atc`."""
    bias_correction: bool = True
    """Adjust each match by regression for the differences that remain."""

    @model_validator(mode="after")
    def _one_distance(self) -> Self:
        if self.distance == "mahalanobis" and self.propensity != "auto":
            raise ValueError("`distance: mahalanobis` uses no `propensity`. Drop one of the two.")
        return self
