"""The kinds of study, and the identification strategies that each offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from whymake.spec.settings.base import Model
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.settings.outcomes import Definition
from whymake.spec.settings.panel import CrossSectionsDesign, PanelDesign
from whymake.spec.settings.series import SeriesDesign

Strategy = Literal["backdoor", "instrument", "frontdoor", "panel", "cutoff", "series"]
"""The argument by which a number is causal. Each estimator and check names its own."""


@dataclass(frozen=True)
class Design:
    """Its preparation and shared fits are in the module of its name, under `analysis.designs`."""

    settings: type[Model] | None
    """The model of `design` in params.yaml."""
    strategies: Mapping[Strategy, str]
    """For each, what the answer assumes and no check can settle."""
    ranking: tuple[str, ...]
    """From most to least robust: the order in which the primary estimator is chosen."""
    chapters: tuple[str, ...]
    """The report's notebooks between those on the study and on the record."""
    treatment: str = ""
    """What the treatment is called, if the question need not name a column for it."""
    named_arms: bool = True
    """The arms are values of that column, and so worth a mention."""
    average: Callable[[Any], str] = lambda settings: "on average"
    """What an effect is the average over."""
    period: Callable[[Any], str] = lambda design: _period(design.time).strip("`")
    """What one period is called, in a design that has them."""
    local: str = ""
    """Whom a local effect describes."""
    treated: str = ""
    """What the treated rows are called, if they are not units."""
    outcome_settings: tuple[str, ...] = ()
    """The fields of an outcome's `Definition` that it honours. Any other stops the study."""


def _period(time: str) -> str:
    # A time column such as `post` or `date` cannot stand in the sentence.
    named = time.lower() in ("hour", "day", "week", "month", "quarter", "year")
    return f"`{time}`" if named else "period"


def _unit_and_period(design: PanelDesign) -> str:
    return f"for the average `{design.unit}` and {_period(design.time)}"


_PANEL = Design(
    PanelDesign,
    {
        "panel": "The answer assumes that, untreated, the treated units would have moved like "
        "their comparison. Anything else that hit them alone at the same time is counted as "
        "the effect."
    },
    (
        *("imputation_did", "staggered_did", "fixed_effects", "did", "synthetic_did"),
        *("synthetic_control", "random_effects", "pre_post"),
    ),
    ("panel", "methods"),
    average=_unit_and_period,
    outcome_settings=("scale", "numerator", "denominator", "cap"),
)
DESIGNS = {
    "adjustment": Design(
        None,
        {
            "backdoor": "The answer assumes that nothing left out affects both the treatment and "
            "the outcome. The data cannot confirm that.",
            "instrument": "The answer assumes that the instrument is as good as random, and "
            "affects the outcome only through the treatment. The data cannot confirm that.",
            "frontdoor": "The answer assumes that the whole effect passes through the mediators, "
            "and that no hidden cause acts on them. The data cannot confirm that.",
        },
        (
            *("lin", "aipw", "matching", "standardization", "ipw", "boosting", "regression"),
            *("bayes", "stratification", "iv", "frontdoor", "naive"),
        ),
        ("methods", "checks"),
        local="among rows whose treatment the instrument changes",
        outcome_settings=tuple(Definition.model_fields),
    ),
    "panel": _PANEL,
    "cross_sections": replace(
        _PANEL, settings=CrossSectionsDesign, average=lambda settings: "for the average individual"
    ),
    "series": Design(
        SeriesDesign,
        {
            "series": "The answer assumes that, untreated, the series would have carried on as it "
            "did before. Anything else that changed at the same time is counted as the effect."
        },
        ("forecast",),
        ("series", "methods"),
        average=lambda design: f"in the average {_period(design.time)}",
        treated="over the treated periods",
        outcome_settings=("scale", "numerator", "denominator"),
    ),
    "discontinuity": Design(
        DiscontinuityDesign,
        {
            "cutoff": "The answer assumes that nothing else changes at the cutoff, and it may not "
            "hold for rows far from it."
        },
        ("local_linear",),
        ("discontinuity", "methods"),
        treatment="crossing the cutoff",
        named_arms=False,
        local="at the cutoff",
    ),
}
