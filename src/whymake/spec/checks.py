"""Every check: what it is called, when it applies, and the functions that make it.

A failed gate is named in this order. Those at the end judge nothing, and only make tables.
"""

from collections.abc import Callable
from typing import get_args

from whymake.spec.check import CHECKS, Check, Procedure, Stage, Subject
from whymake.spec.designs import Strategy
from whymake.spec.outcomes import BINARY, DURATIONS, NUMBER, RATIO, RESTRICTED_MEAN

__all__ = ["CHECKS"]

BACKDOOR: tuple[Strategy, ...] = ("backdoor",)
ROUTES: tuple[Strategy, ...] = ("instrument", "frontdoor")
PANEL: tuple[Strategy, ...] = ("panel",)
CUTOFF: tuple[Strategy, ...] = ("cutoff",)
SERIES: tuple[Strategy, ...] = ("series",)
GRAPHS = BACKDOOR + ROUTES
_REGRESSIONS = ("did", "fixed_effects", "random_effects")
_SYNTHETIC = ("synthetic_control", "synthetic_did")
_CONTROLLED = (*_REGRESSIONS, "imputation_did", "staggered_did", *_SYNTHETIC)


def _adjusts(subject: Subject) -> bool:
    return bool(subject.sample.covariates)


def _experiment(subject: Subject) -> bool:
    """Arms that were drawn at random. A dose still needs models, and their checks."""
    return subject.randomised and not subject.sample.dose


def _modelled(subject: Subject) -> bool:
    return not _experiment(subject)


def _models(subject: Subject) -> bool:
    return _modelled(subject) and (_adjusts(subject) or subject.sample.dose)


def _weighs(subject: Subject) -> bool:
    return _modelled(subject) and _adjusts(subject) and subject.estimator != "naive"


def _refuted(subject: Subject) -> bool:
    return _modelled(subject) or bool(subject.settings.repetitions)


def _duration(subject: Subject) -> bool:
    return subject.sample.kind in DURATIONS


def _observed(subject: Subject) -> bool:
    """Each row's outcome is what was seen, and no pseudo-outcome."""
    return not _duration(subject)


def _predicted(subject: Subject) -> bool:
    return _modelled(subject) and _observed(subject)


def _models_times(subject: Subject) -> bool:
    """The estimator reads a duration's times, so simulated pseudo-outcomes would not reach it."""
    adjusted = _adjusts(subject) and not subject.randomised
    return _duration(subject) and adjusted and subject.estimator in ("naive", "regression")


def _has_controls(subject: Subject) -> bool:
    return bool(subject.settings.negative_controls)


def _fuzzy(subject: Subject) -> bool:
    return subject.sample.t is not None


def _absorbing(subject: Subject) -> bool:
    return subject.sample.absorbing


def _comes_and_goes(subject: Subject) -> bool:
    return not _absorbing(subject)


def _may_linger(subject: Subject) -> bool:
    ends = subject.sample.ends or subject.sample.carryover
    return _comes_and_goes(subject) and bool(ends or subject.estimator == "fixed_effects")


def _one_slope(subject: Subject) -> bool:
    named = subject.sample.doses is not None
    return _comes_and_goes(subject) and (named or subject.estimator == "fixed_effects")


def _lacks_controls(subject: Subject) -> bool:
    off = subject.sample.seen & ~subject.sample.d
    return _comes_and_goes(subject) and not (off.any(axis=0).all() and off.any(axis=1).all())


def _staggered(subject: Subject) -> bool:
    return _absorbing(subject) and len(subject.sample.starts) > 1


def _scale_is_open(subject: Subject) -> bool:
    return subject.scale is None and subject.sample.amount and not subject.sample.dose


def _relative(subject: Subject) -> bool:
    return subject.sample.definition.relative


def _of_individuals(subject: Subject) -> bool:
    return subject.sample.sampling is not None


def _may_hide_zeros(subject: Subject) -> bool:
    panel = subject.sample.observed
    gaps = panel.omitted.absent is not None and not panel.definition.parts
    return gaps and not (panel.y <= 0).any()


def _overidentified(subject: Subject) -> bool:
    first, *others = (subject.sample.frame[name] for name in subject.sample.instruments)
    return bool(others) or (first.dtype == "category" and first.nunique() > 2)


def _simple(
    name: str,
    title: str,
    stage: Stage,
    function: str,
    on: tuple[Strategy, ...],
    *only: str,
    when: Callable[[Subject], object] = lambda subject: True,
) -> Check:
    """A check with one function, which passes below its limit."""
    return Check(name, title, "below", Procedure(stage, f"checks.{function}", on, only, when))


def _survival(stage: Stage, function: str) -> Procedure:
    return Procedure(stage, f"checks.survival.{function}", BACKDOOR, when=_duration)


# Rows that are not independent mislead every other check, so this one is named first.

DEPENDENCE = Check(
    "dependence",
    "Undeclared dependence",
    "below",
    Procedure("primary", "checks.dependence.check:dependence", GRAPHS),
    Procedure("primary", "checks.dependence.check:of_cutoff", CUTOFF),
    Procedure("primary", "checks.dependence.check:of_panel", PANEL, when=lambda s: s.sample.labels),
    gate=True,
)

# The design

LEAKAGE = Check(
    "leakage",
    "Leakage",
    "below",
    Procedure("design", "checks.leakage:leakage", GRAPHS, when=_adjusts),
    Procedure("design", "checks.leakage:in_panel", PANEL, when=_adjusts),
    gate=True,
)
OVERLAP = Check(
    "overlap",
    "Overlap",
    "below",
    Procedure("design", "checks.overlap.check:overlap", BACKDOOR, when=_modelled),
    gate=True,
)
GRAPH = Check(
    "graph",
    "Graph against the data",
    "below",
    Procedure(
        "design", "checks.confounding.graph:graph_check", GRAPHS, when=lambda s: not s.randomised
    ),
    gate=True,
)
ABSENT_ROWS = Check(
    "absent_rows",
    "Absent rows",
    "above",
    Procedure("primary", "checks.panel.omissions:absent_rows", PANEL, when=_may_hide_zeros),
    Procedure("design", "checks.series.past:absent_rows", SERIES, when=lambda s: s.sample.absent),
    gate=True,
)
ADOPTION_DATES = Check(
    "adoption_dates",
    "Dates of adoption",
    None,
    Procedure(
        "primary",
        "checks.panel.omissions:adoption_dates",
        PANEL,
        when=lambda s: s.sample.omitted.dates is not None,
    ),
    gate=True,
)
NO_CONTROLS = Check(
    "no_controls",
    "Periods without controls",
    "below",
    Procedure(
        "primary", "checks.panel.omissions:no_controls", PANEL, ("imputation_did",), _lacks_controls
    ),
    gate=True,
)
STRICT_EXOGENEITY = Check(
    "strict_exogeneity",
    "Timing of the treatment",
    "below",
    Procedure("primary", "checks.panel.dynamics:strict_exogeneity", PANEL, when=_comes_and_goes),
    gate=True,
)
CARRYOVER = Check(
    "carryover",
    "Carry-over",
    None,
    Procedure("primary", "checks.panel.dynamics:carryover", PANEL, when=_may_linger),
    gate=True,
)
VARYING_EFFECTS = Check(
    "varying_effects",
    "Effects that vary",
    None,
    Procedure("primary", "checks.panel.slopes:varying_effects", PANEL, when=_one_slope),
    gate=True,
)
SCALE = Check(
    "scale",
    "Amounts or percentages",
    "below",
    Procedure("primary", "checks.panel.scale:in_proportions", PANEL, _CONTROLLED, _scale_is_open),
    Procedure(
        "primary",
        "checks.panel.scale:in_amounts",
        PANEL,
        _CONTROLLED,
        lambda s: _relative(s) and not s.sample.dose,
    ),
    Procedure("threshold", "checks.panel.scale:scale", PANEL, _CONTROLLED, _scale_is_open),
    gate=True,
)
PRE_TRENDS = Check(
    "pre_trends",
    "Trends before treatment",
    "below",
    Procedure("design", "checks.panel.trends:pre_trends", PANEL, when=_absorbing),
    Procedure(
        "fit",
        "checks.panel.trends:regression_pre_trends",
        PANEL,
        (*_REGRESSIONS, "imputation_did"),
        when=lambda s: _absorbing(s) and _adjusts(s),
    ),
    Procedure(
        "primary",
        "checks.panel.trends:allow_for_drift",
        PANEL,
        (*_REGRESSIONS, "imputation_did", "staggered_did"),
        _absorbing,
    ),
)
PRE_FIT = _simple(
    "pre_fit", "Fit before treatment", "fit", "panel.synthetic:pre_fit", PANEL, *_SYNTHETIC
)
PLACEBO_TIME = _simple(
    "placebo_time", "Placebo in time", "fit", "panel.synthetic:placebo_time", PANEL, *_SYNTHETIC
)
FEW_TREATED = Check(
    "few_treated",
    "Number of treated units",
    None,
    Procedure("fit", "checks.panel.fits:few_treated", PANEL),
    gate=True,
)
GROUP_SHOCKS = Check(
    "group_shocks",
    "Shocks to a whole group",
    None,
    Procedure("fit", "checks.panel.individuals:group_shocks", PANEL, when=_of_individuals),
    gate=True,
)
COMPOSITION = Check(
    "composition",
    "Mix of individuals",
    None,
    Procedure("design", "checks.panel.individuals:composition", PANEL, when=_of_individuals),
)
NEGATIVE_CONTROL = Check(
    "negative_control",
    "Negative control",
    "below",
    Procedure(
        "design", "checks.confounding.negative_control:judge_controls", BACKDOOR, when=_has_controls
    ),
    Procedure("fit", "checks.confounding.negative_control:of_route", ROUTES, when=_has_controls),
    Procedure("fit", "checks.panel.fits:negative_control", PANEL, when=_has_controls),
    Procedure("fit", "checks.series.controls:negative_control", SERIES, when=_has_controls),
    gate=True,
)
ALLOCATION = Check(
    "allocation",
    "Allocation",
    "above",
    Procedure(
        "design",
        "checks.arms.allocation:allocation",
        BACKDOOR,
        when=lambda s: s.settings.allocation and _modelled(s),
    ),
    Procedure("assignment", "checks.arms.allocation:of_experiment", BACKDOOR, when=_experiment),
    gate=True,
)
CROSSOVER = Check(
    "crossover",
    "Units in two arms",
    "below",
    Procedure("assignment", "checks.arms.crossover:crossover", BACKDOOR, when=_experiment),
    gate=True,
)
ATTRITION = Check(
    "attrition",
    "Attrition",
    "above",
    Procedure("assignment", "checks.arms.randomisation:attrition", BACKDOOR, when=_experiment),
    gate=True,
)
FOLLOW_UP = Check(
    "follow_up", "Follow-up", "above", _survival("design", "follow_up:follow_up"), gate=True
)
CENSORING_WEIGHTS = Check(
    "censoring_weights",
    "Censoring weights",
    "below",
    _survival("design", "follow_up:censoring_weights"),
    gate=True,
)
MANIPULATION = Check(
    "manipulation",
    "Manipulation",
    "above",
    Procedure("design", "checks.discontinuity.continuity:manipulation", CUTOFF),
    gate=True,
)
COVARIATE_JUMPS = Check(
    "covariate_jumps",
    "Covariate jumps",
    "above",
    Procedure("design", "checks.discontinuity.continuity:covariate_jumps", CUTOFF),
    gate=True,
)
DENOMINATOR = Check(
    "denominator",
    "Denominator",
    "above",
    Procedure(
        "design", "checks.divisors:denominator", BACKDOOR, when=lambda s: s.sample.kind == RATIO
    ),
    gate=True,
)
HORIZON = Check(
    "horizon",
    "Length of the past",
    "below",
    Procedure("design", "checks.series.past:horizon", SERIES),
    gate=True,
)
PAST_OUTLIERS = _simple("past_outliers", "Outliers", "design", "series.past:outliers", SERIES)
EARLY_EFFECT = Check(
    "early_effect",
    "Effect before the launch",
    "below",
    Procedure("primary", "checks.series.placebos:early_effect", SERIES),
    gate=True,
)
CONTROL_JUMPS = Check(
    "control_jumps",
    "Control series at the launch",
    "below",
    Procedure(
        "primary", "checks.series.controls:control_jumps", SERIES, when=lambda s: s.sample.controls
    ),
    gate=True,
)

# One estimator's fit

BASELINE = Check(
    "baseline",
    "Baseline above zero",
    "above",
    Procedure(
        "fit",
        "checks.divisors:baseline",
        BACKDOOR + SERIES + PANEL,
        when=_relative,
    ),
    gate=True,
)
BALANCE = Check(
    "balance",
    "Balance",
    "below",
    Procedure("fit", "checks.arms.balance:balance", BACKDOOR, when=_weighs),
    Procedure(
        "assignment",
        "checks.arms.randomisation:balance",
        BACKDOOR,
        when=lambda s: _experiment(s) and (_adjusts(s) or s.sample.blocks is not None),
    ),
)
EFFECTIVE_SAMPLE_SIZE = Check(
    "effective_sample_size",
    "Effective sample size",
    "above",
    Procedure("fit", "checks.arms.weights:effective_sample_size", BACKDOOR),
)
LINEAR_MODEL = Check(
    "linear_model",
    "Linear model",
    "below",
    Procedure("design", "checks.models.linearity:flexible_estimate", BACKDOOR, when=_models),
    Procedure("threshold", "checks.models.linearity:linear_model", BACKDOOR, when=_models),
)
CONVERGENCE = Check(
    "convergence", "Convergence", "below", Procedure("fit", "", BACKDOOR, ("bayes",))
)
CONFOUNDING = Check(
    "confounding",
    "Confounding",
    "below",
    Procedure(
        "threshold",
        "checks.models.agreement:confounding",
        BACKDOOR,
        ("naive",),
        when=lambda s: _adjusts(s) and not s.randomised,
    ),
    Procedure("fit", "checks.panel.fits:confounding", PANEL, ("pre_post",)),
)
ROWS_LEFT_OUT = Check("rows_left_out", "Rows left out", "below")
FEW_EVENTS = Check(
    "few_events",
    "Few events",
    "above",
    Procedure(
        "fit",
        "checks.discontinuity.stability:few_events",
        CUTOFF,
        when=lambda s: s.sample.kind == BINARY,
    ),
    _survival("design", "follow_up:few_events"),
    gate=True,
)
WEAK_INSTRUMENT = Check(
    "weak_instrument",
    "Instrument strength",
    "above",
    Procedure("fit", "", ("instrument",)),
    Procedure("fit", "checks.discontinuity.stability:uptake", CUTOFF, when=_fuzzy),
    gate=True,
)
OVERIDENTIFICATION = Check(
    "overidentification",
    "Overidentification",
    "above",
    Procedure("fit", "", ("instrument",), when=_overidentified),
    gate=True,
)
MEDIATOR_OVERLAP = Check(
    "mediator_overlap", "Mediator overlap", "below", Procedure("fit", "", ("frontdoor",)), gate=True
)
ASSIGNMENT = Check(
    "assignment",
    "Assignment",
    "below",
    Procedure("design", "checks.discontinuity.continuity:assignment", CUTOFF, when=_fuzzy),
    gate=True,
)
MASS_POINTS = Check(
    "mass_points",
    "Mass points",
    "above",
    Procedure("fit", "checks.discontinuity.stability:mass_points", CUTOFF),
)
BANDWIDTH_SENSITIVITY = _simple(
    "bandwidth_sensitivity",
    "Bandwidth sensitivity",
    "fit",
    "discontinuity.stability:bandwidth_sensitivity",
    CUTOFF,
)
PLACEBO_CUTOFFS = Check(  # The self-test gives its row.
    "placebo_cutoffs", "Placebo cutoffs", "below", Procedure("primary", "", CUTOFF)
)
HEAPING = Check(
    "heaping",
    "Heaping",
    "below",
    Procedure(
        "fit",
        "checks.discontinuity.heaping:heaping",
        CUTOFF,
        when=lambda s: s.sample.heaped is not None,
    ),
    gate=True,
)
STAGGERED_ADOPTION = Check(
    "staggered_adoption",
    "Staggered adoption",
    "below",
    Procedure(
        "fit",
        "checks.panel.fits:staggered_adoption",
        PANEL,
        ("fixed_effects", "random_effects"),
        when=_staggered,
    ),
    gate=True,
)
UNEVEN_ROWS = Check(
    "uneven_rows",
    "Uneven rows",
    "below",
    Procedure(
        "fit",
        "checks.panel.fits:uneven_rows",
        PANEL,
        _REGRESSIONS,
        when=lambda s: _absorbing(s) and not (s.sample.even or _staggered(s)),
    ),
    gate=True,
)
COMMON_SUPPORT = Check(
    "common_support",
    "Common support",
    "below",
    Procedure(
        "fit", "checks.panel.support:common_support", PANEL, ("staggered_did",), when=_adjusts
    ),
    gate=True,
)
HAUSMAN = _simple("hausman", "Hausman test", "fit", "panel.fits:hausman", PANEL, "random_effects")
DONOR_RANGE = _simple(
    "donor_range", "Donor range", "fit", "panel.synthetic:donor_range", PANEL, *_SYNTHETIC
)
PLACEBO_SPACE = _simple(
    "placebo_space",
    "Placebos on untreated units",
    "fit",
    "panel.synthetic:placebo_space",
    PANEL,
    *_SYNTHETIC,
)
LEAVE_ONE_DONOR_OUT = _simple(
    "leave_one_donor_out",
    "Leave one donor out",
    "fit",
    "panel.synthetic:leave_one_donor_out",
    PANEL,
    *_SYNTHETIC,
)
LEAVE_ONE_PERIOD_OUT = _simple(
    "leave_one_period_out",
    "Leave one period out",
    "fit",
    "panel.synthetic:leave_one_period_out",
    PANEL,
    "synthetic_did",
)
PLACEBO_TREATMENT, PERMUTED_OUTCOME, RANDOM_COMMON_CAUSE, DATA_SUBSET = (
    _simple(
        name,
        name.replace("_", " ").capitalize(),
        "fit",
        f"refuters.check:{name}",
        GRAPHS,
        when=(lambda s: _refuted(s) and _observed(s)) if name == "permuted_outcome" else _refuted,
    )
    for name in ("placebo_treatment", "permuted_outcome", "random_common_cause", "data_subset")
)

# The primary estimator's fit

INFLUENCE = Check(
    "influence",
    "Influence",
    "below",
    Procedure("primary", "checks.influence:of_rows", GRAPHS, when=_observed),
    Procedure("primary", "checks.influence:at_cutoff", CUTOFF),
    Procedure("primary", "checks.influence:in_panel", PANEL),
    Procedure("design", "checks.series.past:influence", SERIES),
    Procedure("threshold", "checks.influence:influence", GRAPHS + CUTOFF + PANEL, when=_observed),
    gate=True,
)
SELF_TEST = Check(
    "self_test",
    "Self-test",
    "below",
    Procedure(
        "primary",
        "checks.self_test.adjustment:self_test",
        BACKDOOR,
        when=lambda s: not (s.own or _models_times(s)),
    ),
    Procedure("primary", "checks.self_test.durations:self_test", BACKDOOR, when=_models_times),
    Procedure("fit", "checks.self_test.own:self_test", BACKDOOR, when=lambda s: s.own),
    Procedure("primary", "checks.self_test.routes:self_test", ROUTES),
    Procedure("primary", "checks.self_test.cutoff:self_test", CUTOFF),
    Procedure("primary", "checks.self_test.panel:self_test", PANEL),
    Procedure("primary", "checks.series.placebos:self_test", SERIES),
    gate=True,
)

# The answer against the threshold

AGREEMENT = _simple(
    "agreement", "Agreement", "threshold", "models.agreement:agreement", BACKDOOR, when=_modelled
)
ROBUSTNESS_VALUE = Check(
    "robustness_value",
    "Robustness value",
    "above",
    Procedure("design", "checks.sensitivity.strengths:of_estimand", BACKDOOR, when=_modelled),
    Procedure(
        "fit",
        "checks.sensitivity.strengths:of_regression",
        BACKDOOR,
        ("regression", "bayes"),
        _modelled,
    ),
    Procedure("threshold", "checks.sensitivity.bounds:robustness_value", BACKDOOR, when=_modelled),
)
E_VALUE = Check(
    "e_value",
    "E-value",
    "above",
    Procedure(
        "threshold",
        "checks.sensitivity.bounds:e_value",
        BACKDOOR,
        when=lambda s: _modelled(s) and s.sample.kind.probability,
    ),
    Procedure(
        "threshold",
        "checks.survival.sensitivity:e_value",
        BACKDOOR,
        when=lambda s: _modelled(s) and s.sample.kind == RESTRICTED_MEAN,
    ),
    outcomes=(BINARY, *DURATIONS),
)
DEPENDENT_CENSORING = Check(
    "dependent_censoring",
    "Dependent censoring",
    "above",
    _survival("design", "sensitivity:shifts"),
    _survival("threshold", "sensitivity:dependent_censoring"),
)
SPECIFICATION_CURVE = Check(
    "specification_curve",
    "Specification curve",
    "below",
    Procedure("design", "checks.models.specifications:specifications", BACKDOOR, when=_modelled),
    Procedure(
        "threshold", "checks.models.specifications:specification_curve", BACKDOOR, when=_modelled
    ),
)
CALIBRATION = Check(
    "calibration",
    "Calibration",
    "above",
    Procedure("threshold", "checks.models.calibration:calibration", BACKDOOR),
)
TREND_SENSITIVITY = Check(
    "trend_sensitivity",
    "Trend sensitivity",
    "above",
    Procedure("threshold", "checks.panel.trends:trend_sensitivity", PANEL, when=_absorbing),
)
COHORTS = Check(
    "cohorts",
    "Agreement of cohorts",
    "below",
    Procedure("design", "checks.panel.cohorts:effects", PANEL, when=_staggered),
    Procedure("threshold", "checks.panel.cohorts:disagreement", PANEL, when=_staggered),
)

# Scenarios and changes, whose own step makes their checks

SCENARIO_RANGE = Check("scenario_range", "Scenario within the data", "below")
SCENARIO_FIT = Check("scenario_fit", "Fit under the scenario", "below")
CHANGE_OVERLAP = Check("change_overlap", "Overlap of the two sides", "below")
CHANGE_FIT = Check("change_fit", "Fit on both sides", "below")
CHANGE_GRAPH = Check("change_graph", "Missing arrows", "below")
NOISE_INDEPENDENCE = Check("noise_independence", "Independent noise", "below")
COLLINEAR_PARENTS = Check("collinear_parents", "Collinear causes", "below")

# Tables that help to read the answer

Check(
    "data",
    "Data",
    None,
    Procedure(
        "design",
        "checks.explanations.rows:describe",
        GRAPHS,
        when=lambda s: s.sample.counts is None,
    ),
)
Check(
    "table1",
    "Table 1",
    None,
    Procedure("assignment", "checks.explanations.table1:of_experiment", BACKDOOR, when=_experiment),
    Procedure("primary", "checks.explanations.table1:of_rows", GRAPHS),
    Procedure("primary", "checks.explanations.table1:of_panel", PANEL),
    Procedure("primary", "checks.explanations.table1:at_cutoff", CUTOFF),
    Procedure("primary", "checks.explanations.table1:of_series", SERIES),
)
Check("hazard_ratio", "Hazard ratio", None, _survival("design", "hazard_ratio:hazard_ratios"))
_simple(
    "description", "Description", "design", "panel.description:describe", PANEL, when=_absorbing
)
_simple("schedule", "Schedule", "design", "panel.description:schedule", PANEL, when=_comes_and_goes)
_simple("bins", "Bins", "design", "discontinuity.bins:binned", CUTOFF)
Check(
    "naive_gap",
    "Naive gap",
    "below",
    Procedure("design", "checks.explanations.effect:naive_gap", BACKDOOR, when=_modelled),
    outcomes=(NUMBER, BINARY),  # A ratio is linearised for one population alone.
)
_simple(
    "held_out_fit",
    "Held-out fit",
    "design",
    "explanations.prediction:held_out_fit",
    BACKDOOR,
    when=_predicted,
)
_simple(
    "importance",
    "Importance",
    "design",
    "explanations.prediction:importance",
    BACKDOOR,
    when=_predicted,
)
_simple("exceedance", "Exceedance", "threshold", "explanations.effect:exceedance", BACKDOOR)
Check(
    "counterfactuals",
    "Counterfactuals",
    "below",
    Procedure("design", "checks.explanations.effect:counterfactuals", BACKDOOR),
    outcomes=(NUMBER, BINARY),
)
Check(
    "assumptions",
    "Assumptions",
    None,
    *(Procedure("design", f"checks.assumptions:{s}", (s,)) for s in get_args(Strategy)),
)
