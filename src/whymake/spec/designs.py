"""The kinds of study, and the identification strategies that each offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from whymake.spec.settings.base import Model
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.settings.panel import PanelDesign

Strategy = Literal["backdoor", "instrument", "frontdoor", "panel", "cutoff"]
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
    needs_treatment: bool = True
    local: str = ""
    """Whom a local effect describes."""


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
            *("aipw", "matching", "standardization", "ipw", "boosting", "regression", "bayes"),
            *("stratification", "iv", "frontdoor", "naive"),
        ),
        ("methods", "checks"),
        local="among rows whose treatment the instrument changes",
    ),
    "panel": Design(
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
    ),
    "discontinuity": Design(
        DiscontinuityDesign,
        {
            "cutoff": "The answer assumes that nothing else changes at the cutoff, and it may not "
            "hold for rows far from it."
        },
        ("local_linear",),
        ("discontinuity", "methods"),
        needs_treatment=False,
        local="at the cutoff",
    ),
}
