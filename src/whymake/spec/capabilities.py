"""The one table of what each estimator can do, and which checks can veto its answer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from whymake.spec import checks
from whymake.spec.check import CHECKS, Check
from whymake.spec.designs import Strategy
from whymake.spec.outcomes import BINARY, DURATIONS, NUMBER, SCALARS, OutcomeKind
from whymake.spec.settings import adjustment, discontinuity, panel, strata
from whymake.spec.settings.base import Estimand, Model, NoOptions
from whymake.spec.settings.own_estimator import OwnEstimator


@dataclass(frozen=True)
class Method:
    """What one estimator needs and supports."""

    title: str
    summary: str
    """One sentence for the report and the settings reference."""
    module: str
    """The module under `whymake.estimators` whose `estimate(task, options)` implements it."""
    options: type[Model] = NoOptions
    strategy: Strategy = "backdoor"
    gates: tuple[Check, ...] = ()
    """Checks that make its answer `unreliable` when they fail, besides its strategy's gates."""
    outcomes: tuple[OutcomeKind, ...] = SCALARS
    estimands: tuple[Estimand, ...] = ("ate", "att", "atc", "ato")
    """The questions that it takes. Its row names what it really estimated."""
    default: bool = True
    doses: bool = False
    """Takes a continuous treatment."""
    weights: bool = True
    clusters: bool = True
    counts: bool = False
    """Takes an experiment's counted rows as they are. For any other, they are expanded."""
    shared: bool = False
    """Uses the design's shared fits."""
    cautionary: bool = False
    """Also fitted on `everything`, where the graph has a bad control."""
    singly_robust: bool = False
    """Rests on one model. As the primary, its interval allows for the doubly robust estimate."""
    plug_in: bool = False
    """Its ratio of totals is that of its own estimates of them. Other methods model the ratio as
    it is linearised at doubly robust estimates."""
    refutable: bool = True
    """Cheap enough to refit many times. If not, it also pools only the first few imputations."""
    augmented: bool = False
    """An outcome model plus its weighted residuals. An experiment's self-test can then keep the
    model, and need not refit it for each new assignment."""
    independent_placebos: float = 1.0
    """What each placebo date of a panel's self-test is worth, where they share noise."""
    for_durations: tuple[str, str] | None = None
    """Its title and summary for a time to an event."""

    def about(self, kind: OutcomeKind) -> Self:
        """As it is described to a reader of this kind of outcome."""
        if kind not in DURATIONS or not self.for_durations:
            return self
        return replace(self, title=self.for_durations[0], summary=self.for_durations[1])

    def module_for(self, kind: OutcomeKind) -> str:
        """The module under `whymake` that implements it for this kind of outcome."""
        return f"{kind.estimators}.{self.module}"

    @property
    def fallback(self) -> bool:
        """Run unasked only when no adjustment set exists."""
        return self.strategy in ("instrument", "frontdoor")


class _Methods(dict[str, Method]):
    """whymake's estimators. Any other name that the settings allow is a function of the user's.

    What such a function can take is read from its arguments, by `estimators.own`. So whatever only
    reads results needs just its name.
    """

    def __missing__(self, name: str) -> Method:
        summary = "A function of this study's own, which whymake tests but did not write."
        return Method(
            name,
            summary,
            "own",
            OwnEstimator,
            outcomes=(NUMBER, BINARY),
            default=False,
            doses=True,
            shared=True,
        )


def is_own_estimator(estimator: str) -> bool:
    return bool(estimator) and estimator not in ESTIMATORS


_WITH_DURATIONS = (*SCALARS, *DURATIONS)
_LINEAR = (checks.LINEAR_MODEL,)
_WEIGHTED = (checks.BALANCE, checks.EFFECTIVE_SAMPLE_SIZE)
_PARALLEL = (checks.PRE_TRENDS,)
_SYNTHETIC = (checks.PRE_FIT, checks.PLACEBO_TIME)

_BUILT_IN = {
    "naive": Method(
        "Difference in means",
        "Compares the arms as they are, adjusting for nothing.",
        "naive",
        gates=(checks.CONFOUNDING, checks.BALANCE),
        plug_in=True,
        outcomes=_WITH_DURATIONS,
        for_durations=(
            "Unadjusted curves",
            "Compares the arms' Kaplan–Meier or, with a competing event, Aalen–Johansen curves.",
        ),
        doses=True,
        counts=True,
    ),
    "lin": Method(
        "Regression adjustment (Lin)",
        "Compares the arms of an experiment, less the noise that each arm's regression on the "
        "covariates and blocks explains.",
        "lin",
        gates=(checks.BALANCE,),
        default=False,
        counts=True,
    ),
    "regression": Method(
        "Linear regression",
        "Fits the outcome on the treatment and the adjustment set by least squares.",
        "regression",
        adjustment.Regression,
        outcomes=_WITH_DURATIONS,
        for_durations=(
            "Standardised Cox model",
            "Predicts each row's curve in both arms from a Cox model, and averages over the rows.",
        ),
        gates=_LINEAR,
        singly_robust=True,
        doses=True,
        cautionary=True,
    ),
    "bayes": Method(
        "Bayesian regression",
        "Combines the same regression with stated priors, and samples the posterior.",
        "bayes",
        adjustment.Bayes,
        gates=(*_LINEAR, checks.CONVERGENCE),
        singly_robust=True,
        doses=True,
        weights=False,
        clusters=False,
        cautionary=True,
        refutable=False,
    ),
    "ipw": Method(
        "Inverse probability weighting",
        "Reweights the arms until they resemble the target population.",
        "ipw",
        adjustment.Ipw,
        outcomes=_WITH_DURATIONS,
        for_durations=(
            "Weighted curves",
            "Compares the arms' curves after reweighting them to resemble the target population.",
        ),
        gates=_WEIGHTED,
        plug_in=True,
        singly_robust=True,
        shared=True,
    ),
    "boosting": Method(
        "Gradient boosting",
        "Predicts each row's outcome with and without the treatment, using tuned boosted trees.",
        "boosting",
        adjustment.Boosting,
        augmented=True,
        shared=True,
        cautionary=True,
    ),
    "aipw": Method(
        "Doubly robust (AIPW)",
        "Combines an outcome model with weighting, and holds if either of the two is right.",
        "aipw",
        adjustment.Aipw,
        augmented=True,
        outcomes=_WITH_DURATIONS,
        for_durations=(
            "Doubly robust (AIPW)",
            "Combines models of the outcome with weights for the treatment and for censoring, and "
            "holds if either the models or the weights are right.",
        ),
        gates=_WEIGHTED,
        doses=True,
        shared=True,
    ),
    "standardization": Method(
        "Standardisation",
        "Fits each arm's outcome, and averages the predicted difference over the target rows.",
        "standardization",
        strata.Standardization,
        gates=_LINEAR,
        plug_in=True,
        singly_robust=True,
        default=False,
        doses=True,
    ),
    "stratification": Method(
        "Stratification",
        "Compares the arms within strata of similar rows, and averages over the strata.",
        "stratification",
        strata.Stratification,
        gates=_WEIGHTED,
        plug_in=True,
        singly_robust=True,
        default=False,
        shared=True,
    ),
    "matching": Method(
        "Matching",
        "Compares each row with its nearest neighbours in the other arm.",
        "matching",
        strata.Matching,
        gates=_WEIGHTED,
        plug_in=True,
        singly_robust=True,
        estimands=("ate", "att", "atc"),
        default=False,
        shared=True,
        weights=False,
        clusters=False,
    ),
    "iv": Method(
        "Instrumental variable",
        "Uses only the variation in treatment that an instrument causes (two-stage least squares).",
        "iv",
        strategy="instrument",
        estimands=("local", "ate", "att", "atc", "ato"),
        doses=True,
    ),
    "frontdoor": Method(
        "Front door",
        "Chains the treatment's effect on the mediators with their effect on the outcome.",
        "frontdoor",
        strategy="frontdoor",
        estimands=("ate", "att", "atc"),
        doses=True,
    ),
    "pre_post": Method(
        "Before and after",
        "Compares the treated units before and after adoption, with no control group.",
        "panel.pre_post",
        strategy="panel",
        gates=(*_PARALLEL, checks.CONFOUNDING),
        estimands=("att",),
        shared=True,
    ),
    "did": Method(
        "Difference in differences",
        "Subtracts the untreated units' change from the treated units' change.",
        "panel.did",
        strategy="panel",
        gates=_PARALLEL,
        estimands=("att",),
    ),
    "fixed_effects": Method(
        "Two-way fixed effects",
        "Regresses the outcome on the treatment, with a level for each unit and each period.",
        "panel.fixed_effects",
        doses=True,
        strategy="panel",
        gates=_PARALLEL,
        estimands=("att",),
        shared=True,
    ),
    "random_effects": Method(
        "Random effects",
        "Treats the units' levels as chance draws that are unrelated to the treatment.",
        "panel.random_effects",
        strategy="panel",
        gates=(*_PARALLEL, checks.HAUSMAN),
        estimands=("att",),
        weights=False,
        shared=True,
    ),
    "imputation_did": Method(
        "Imputed difference in differences",
        "Predicts each treated row from the untreated rows of its unit and its period, and "
        "averages the gaps (Borusyak, Jaravel and Spiess).",
        "panel.imputation_did",
        doses=True,
        strategy="panel",
        gates=_PARALLEL,
        estimands=("att",),
    ),
    "staggered_did": Method(
        "Staggered difference in differences",
        "Compares each adoption cohort with untreated units, and averages over cohorts and "
        "periods (Callaway and Sant'Anna).",
        "panel.staggered_did",
        # Measured from one base period, nested windows share its noise, so three are worth two.
        independent_placebos=2 / 3,
        strategy="panel",
        gates=_PARALLEL,
        estimands=("att",),
        shared=True,
    ),
    "synthetic_control": Method(
        "Synthetic control",
        "Compares the treated units with a blend of untreated ones that tracked them before.",
        "panel.synthetic_control",
        panel.Synthetic,
        strategy="panel",
        gates=(*_SYNTHETIC, checks.DONOR_RANGE),
        estimands=("att",),
        weights=False,
        clusters=False,
    ),
    "synthetic_did": Method(
        "Synthetic difference in differences",
        "A difference in differences that weights the units and periods most like the treated.",
        "panel.synthetic_did",
        panel.Synthetic,
        strategy="panel",
        gates=_SYNTHETIC,
        estimands=("att",),
        weights=False,
        clusters=False,
    ),
    "forecast": Method(
        "Forecast from the past",
        "Forecasts the series from its trend, its seasons and any control series before the "
        "launch, and averages the gaps to what happened (a Bayesian structural time series).",
        "series.forecast",
        strategy="series",
        estimands=("att",),
        weights=False,
        clusters=False,
        shared=True,
    ),
    "local_linear": Method(
        "Local linear regression",
        "Fits a line on each side of the cutoff, close to it, and measures the jump.",
        "discontinuity.local_linear",
        discontinuity.LocalLinear,
        strategy="cutoff",
        estimands=("local",),
    ),
}
ESTIMATORS: Mapping[str, Method] = _Methods(_BUILT_IN)


@cache
def gates_of(estimator: str) -> tuple[Check, ...]:
    """Every check that can veto this estimator's answer."""
    method = ESTIMATORS[estimator]
    return tuple(
        check
        for check in CHECKS.values()
        if check in method.gates
        or (check.gate and any(p.covers(method.strategy, estimator) for p in check.procedures))
    )
