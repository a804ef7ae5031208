"""The `checks` block."""

from typing import Annotated

from pydantic import Field

from whymake.spec.settings.base import Level, Model, Names
from whymake.spec.settings.panel import PanelChecks


class Calibration(Model):
    """Simulated outcomes with a known effect, on the study's own covariates."""

    repetitions: int = Field(100, ge=1, le=10_000)
    """Number of simulated studies."""
    jobs: int = Field(4, ge=1, le=200)
    """Number of parallel jobs that share them. It changes no number."""
    effect: float | None = None
    """The effect to plant. Left out, the simulated effects are those fitted to the data."""


class Checks(Model):
    """Limits and repetitions of the checks."""

    alpha: float = Field(0.01, gt=0, le=0.5)
    """How often a gate of an adjustment study may fail by chance alone, over all that it tests."""
    hole_share: float = Field(0.05, gt=0, le=1)
    """`overlap` fails when rows with no counterpart make up this share of the target population."""
    balance_limit: float = Field(0.1, gt=0)
    """`balance` fails when a standardised difference exceeds both this and what chance gives."""
    effective_rows: float = Field(20, ge=1)
    """`effective_sample_size` fails when weighting leaves an arm worth fewer rows than this, and
    less than a quarter of what it had."""
    negative_controls: Names = Field((), max_length=500)
    """Outcomes that the treatment cannot affect, but that share its confounders."""
    allocation: dict[Level, Annotated[float, Field(gt=0)]] | None = Field(None, min_length=2)
    """The split that an experiment was meant to have, by arm, such as `{0: 0.9, 1: 0.1}`."""
    not_units: Names = ()
    """Columns that `dependence` is not to take for units or for time, such as results of the
    treatment."""
    outliers_are_real: bool = False
    """You have looked up the rows that `influence` names, and they are right. It then only
    warns."""
    self_test: bool = True
    """Try the primary estimator on problems made from this table. If not, that is said beside the
    answer."""
    repetitions: int | None = Field(None, ge=0, le=10_000)
    """Refits per refuter, or 0 for none. Left out, the estimator and the table's size decide."""
    rows: int | None = Field(None, ge=100)
    """The most rows that a refuter uses. Left out: 20,000, or 2,000 where models are learnt."""
    calibration: Calibration | None = None
    """Measure each estimator's bias, coverage and power on this study's covariates."""
    panel: PanelChecks = PanelChecks()
    """Limits of the checks on a panel."""
