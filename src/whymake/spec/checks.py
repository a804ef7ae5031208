"""Every check: what it is called, when it applies, and the functions that make it.

A failed gate is named in this order. Those at the end judge nothing, and only make tables.
The text below a check is its entry in the manual.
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
"""Looks in all columns for repeated units, duplicated rows, autocorrelation, and groups that adopt
together. A design effect over 1.5 (p < 0.001) fails, or 1.15 for duplicates, and otherwise one over
1.15 widens the interval. Under `data.time`, a shared trend fails too. It needs 6 units, and reads
up to 1,000 columns. Set `data.cluster` or `data.time`, or exempt a column in `checks.not_units`."""

# The design

LEAKAGE = Check(
    "leakage",
    "Leakage",
    "below",
    Procedure("design", "checks.leakage:leakage", GRAPHS, when=_adjusts),
    Procedure("design", "checks.leakage:in_panel", PANEL, when=_adjusts),
    gate=True,
)
"""Fails if covariates all but reproduce the outcome: R² over 0.9995, or 0.99 for a yes/no outcome,
which warns from 0.9, or fails if an experiment's arms differ in the column. A noisy copy of a
yes/no outcome cannot be told from an honest baseline, so find out when it was recorded."""
OVERLAP = Check(
    "overlap",
    "Overlap",
    "below",
    Procedure("design", "checks.overlap.check:overlap", BACKDOOR, when=_modelled),
    gate=True,
)
"""Searches rules of up to three conditions, and the propensity's ends, for holes where an arm's
rate is under 2%. Fails if those beyond chance hold `checks.hole_share` of the target population, or
the arms have almost no rows in common. A named dose fails with under 10 rows near it, or if that
share had almost no chance of it. A slope fails if covariates explain 98% of the dose's variance.
Small levels with one arm warn, and fail if that is beyond chance."""
GRAPH = Check(
    "graph",
    "Graph against the data",
    "below",
    Procedure(
        "design", "checks.confounding.graph:graph_check", GRAPHS, when=lambda s: not s.randomised
    ),
    gate=True,
)
"""Tests the implied independencies by the generalised covariance measure, on up to 20,000 rows. A
claim is contradicted by a partial correlation over 0.05 (p < 0.01, corrected) that trees cannot
explain away. Fails if the missing arrows would invalidate the analysis."""
ABSENT_ROWS = Check(
    "absent_rows",
    "Absent rows",
    "above",
    Procedure("primary", "checks.panel.omissions:absent_rows", PANEL, when=_may_hide_zeros),
    Procedure("design", "checks.series.past:absent_rows", SERIES, when=lambda s: s.sample.absent),
    gate=True,
)
"""Fails if gaps fall where the outcome is small, as unrecorded zeros would. Set `design.absent`."""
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
"""Widens the interval for the adoption dates that absent rows could hide."""
NO_CONTROLS = Check(
    "no_controls",
    "Periods without controls",
    "below",
    Procedure(
        "primary", "checks.panel.omissions:no_controls", PANEL, ("imputation_did",), _lacks_controls
    ),
    gate=True,
)
"""Fails if over a third of the treated rows have no untreated row in their period or unit."""
STRICT_EXOGENEITY = Check(
    "strict_exogeneity",
    "Timing of the treatment",
    "below",
    Procedure("primary", "checks.panel.dynamics:strict_exogeneity", PANEL, when=_comes_and_goes),
    gate=True,
)
"""Looks for movement just before a spell, or an effect of the next period's dose. Fails if that is
beyond chance (p < 0.001), outside the interval and over a tenth of the estimate. Weaker evidence
widens the interval."""
CARRYOVER = Check(
    "carryover",
    "Carry-over",
    None,
    Procedure("primary", "checks.panel.dynamics:carryover", PANEL, when=_may_linger),
    gate=True,
)
"""Widens the interval for an effect in the 8 or so periods after a spell, or of the last 4 doses,
and gives the net effect. An effect that lasts longer can fail."""
VARYING_EFFECTS = Check(
    "varying_effects",
    "Effects that vary",
    None,
    Procedure("primary", "checks.panel.slopes:varying_effects", PANEL, when=_one_slope),
    gate=True,
)
"""Lets a dose's slope vary between units, over time and along the dose. Widens the interval, or
fails where `imputation_did` can take over."""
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
"""Refits with units moving by percentages in place of amounts, or the reverse, and asks which the
untreated rows support (Tukey's test). Fails if the verdict hangs on a scale that they do not
favour. A smaller gap widens the interval."""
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
"""Tests for a steady drift before adoption (1%), or a gap in any period (0.5%). Fails if the
implied bias also exceeds the share `checks.panel.bias` of the estimate. A drift that is significant
at 2.5% extends the interval."""
PRE_FIT = _simple(
    "pre_fit", "Fit before treatment", "fit", "panel.synthetic:pre_fit", PANEL, *_SYNTHETIC
)
"""Fails if the synthetic control misses the past by `checks.panel.pre_fit` times what is typical of
donors, and the gap is not just noise."""
PLACEBO_TIME = _simple(
    "placebo_time", "Placebo in time", "fit", "panel.synthetic:placebo_time", PANEL, *_SYNTHETIC
)
"""Fails if an effect that matters appears in the last third of the periods before adoption (1.5%),
or a real drift there would change the verdict."""
FEW_TREATED = Check(
    "few_treated",
    "Number of treated units",
    None,
    Procedure("fit", "checks.panel.fits:few_treated", PANEL),
    gate=True,
)
"""Fails if no interval can be given."""
GROUP_SHOCKS = Check(
    "group_shocks",
    "Shocks to a whole group",
    None,
    Procedure("fit", "checks.panel.individuals:group_shocks", PANEL, when=_of_individuals),
    gate=True,
)
"""Warns if groups and periods are too few for the interval to allow fully for shocks to a whole
group. With one earlier period, it is named as not checked."""
COMPOSITION = Check(
    "composition",
    "Mix of individuals",
    None,
    Procedure("design", "checks.panel.individuals:composition", PANEL, when=_of_individuals),
)
"""Warns if the treatment seems to affect any of up to 40 unused columns."""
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
"""Fails on an effect beyond chance on `checks.negative_controls`. Under adjustment, one below 0.02
standard deviations only warns."""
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
"""Tests the arms' sizes against `checks.allocation`, in each block too. An undeclared split is set
against the usual ones, and fails only as a near miss of an equal split."""
CROSSOVER = Check(
    "crossover",
    "Units in two arms",
    "below",
    Procedure("assignment", "checks.arms.crossover:crossover", BACKDOOR, when=_experiment),
    gate=True,
)
"""Fails if units in two arms hold over 1% of the rows. It reads `data.cluster` and columns named
like an id."""
ATTRITION = Check(
    "attrition",
    "Attrition",
    "above",
    Procedure("assignment", "checks.arms.randomisation:attrition", BACKDOOR, when=_experiment),
    gate=True,
)
"""Fails if the arms lost different shares or kinds of rows (p < 0.001), enough to move the estimate
by half a standard error. Under `data.missing: impute` it only warns. It cannot see arms that lose
rows alike in all but their outcomes."""
FOLLOW_UP = Check(
    "follow_up", "Follow-up", "above", _survival("design", "follow_up:follow_up"), gate=True
)
"""Fails if an arm has under 10 rows at risk at the horizon, having lost over half to censoring."""
CENSORING_WEIGHTS = Check(
    "censoring_weights",
    "Censoring weights",
    "below",
    _survival("design", "follow_up:censoring_weights"),
    gate=True,
)
"""Fails if over 10% of the population has almost no chance of being followed to the horizon. Warns
from 2%."""
MANIPULATION = Check(
    "manipulation",
    "Manipulation",
    "above",
    Procedure("design", "checks.discontinuity.continuity:manipulation", CUTOFF),
    gate=True,
)
"""Fails if the score's density jumps by over 10% (p < 0.01), by both Cattaneo, Jansson and Ma's
test and the counts beside the cutoff. If it doubles, the counts are enough."""
COVARIATE_JUMPS = Check(
    "covariate_jumps",
    "Covariate jumps",
    "above",
    Procedure("design", "checks.discontinuity.continuity:covariate_jumps", CUTOFF),
    gate=True,
)
"""Fails if a covariate or negative control jumps by over 0.1 standard deviations (p < 0.01,
corrected)."""
DENOMINATOR = Check(
    "denominator",
    "Denominator",
    "above",
    Procedure(
        "design", "checks.divisors:denominator", BACKDOOR, when=lambda s: s.sample.kind == RATIO
    ),
    gate=True,
)
"""Fails if an arm's denominator is worth fewer than 5 equal rows or clusters, and under half of the
arm."""
HORIZON = Check(
    "horizon",
    "Length of the past",
    "below",
    Procedure("design", "checks.series.past:horizon", SERIES),
    gate=True,
)
"""Fails if the forecast is over twice as long as its past. Warns from half, or for a past under 24
periods or a year."""
PAST_OUTLIERS = _simple("past_outliers", "Outliers", "design", "series.past:outliers", SERIES)
"""Names earlier periods that were set aside."""
EARLY_EFFECT = Check(
    "early_effect",
    "Effect before the launch",
    "below",
    Procedure("primary", "checks.series.placebos:early_effect", SERIES),
    gate=True,
)
"""Fails if the periods just before the launch leave the forecast (p < 0.001), and that moves the
answer by its margin. Weaker evidence widens the interval."""
CONTROL_JUMPS = Check(
    "control_jumps",
    "Control series at the launch",
    "below",
    Procedure(
        "primary", "checks.series.controls:control_jumps", SERIES, when=lambda s: s.sample.controls
    ),
    gate=True,
)
"""Widens the interval to the answer without control series that jump at the launch (5%)."""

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
"""Fails unless a lift's baseline is two standard errors above zero, or four if the outcome can be
negative."""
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
"""Compares covariates, and their squares, quartiles and products, under the estimator's own
weights, or within an experiment's blocks. Fails on a standardised difference beyond both
`checks.balance_limit` and chance. It is not evaluated for a dose."""
EFFECTIVE_SAMPLE_SIZE = Check(
    "effective_sample_size",
    "Effective sample size",
    "above",
    Procedure("fit", "checks.arms.weights:effective_sample_size", BACKDOOR),
)
"""Kish's, in each arm. Fails under both `checks.effective_rows` and a quarter of the arm."""
LINEAR_MODEL = Check(
    "linear_model",
    "Linear model",
    "below",
    Procedure("design", "checks.models.linearity:flexible_estimate", BACKDOOR, when=_models),
    Procedure("threshold", "checks.models.linearity:linear_model", BACKDOOR, when=_models),
)
"""Fails if the gap to the doubly robust estimate exceeds 2.58 standard errors, and either changes
the verdict or exceeds a tenth of the effect. With under 20 rows to a column it only warns."""
CONVERGENCE = Check(
    "convergence", "Convergence", "below", Procedure("fit", "", BACKDOOR, ("bayes",))
)
"""Warns at an R-hat over 1.01, under 400 effective draws or any divergence. Fails at 1.05, 100 or
1%."""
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
"""Fails if an unadjusted difference is the answer in a confounded study, or if untreated units
would clearly move `pre_post`'s estimate."""
ROWS_LEFT_OUT = Check("rows_left_out", "Rows left out", "below")
"""Warns of target rows that strata or a caliper left out."""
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
"""Fails with under 5 of the rarer outcome on a side near the cutoff, or under 10 by a duration's
horizon."""
WEAK_INSTRUMENT = Check(
    "weak_instrument",
    "Instrument strength",
    "above",
    Procedure("fit", "", ("instrument",)),
    Procedure("fit", "checks.discontinuity.stability:uptake", CUTOFF, when=_fuzzy),
    gate=True,
)
"""Fails at an effective F under 10, and warns under 23.1."""
OVERIDENTIFICATION = Check(
    "overidentification",
    "Overidentification",
    "above",
    Procedure("fit", "", ("instrument",), when=_overidentified),
    gate=True,
)
"""Widens the interval if instruments disagree (Hansen's J), since valid ones may move different
people. Fails if one implies an effect too far off for that."""
MEDIATOR_OVERLAP = Check(
    "mediator_overlap", "Mediator overlap", "below", Procedure("fit", "", ("frontdoor",)), gate=True
)
"""Fails if the mediators and controls explain 95% of the treatment, and warns from 80%."""
ASSIGNMENT = Check(
    "assignment",
    "Assignment",
    "below",
    Procedure("design", "checks.discontinuity.continuity:assignment", CUTOFF, when=_fuzzy),
    gate=True,
)
"""Warns if any row breaks the rule. Fails if the treatment is less likely on the treated side."""
MASS_POINTS = Check(
    "mass_points",
    "Mass points",
    "above",
    Procedure("fit", "checks.discontinuity.stability:mass_points", CUTOFF),
)
"""Warns of under 15 distinct scores on a side, within the bandwidth."""
BANDWIDTH_SENSITIVITY = _simple(
    "bandwidth_sensitivity",
    "Bandwidth sensitivity",
    "fit",
    "discontinuity.stability:bandwidth_sensitivity",
    CUTOFF,
)
"""Warns if half to twice the bandwidth moves the estimate by 1.96 standard errors."""
PLACEBO_CUTOFFS = Check(  # The self-test gives its row.
    "placebo_cutoffs", "Placebo cutoffs", "below", Procedure("primary", "", CUTOFF)
)
"""Warns if the outcome jumps at other scores."""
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
"""Refits without heaps of rounded scores. Fails on a move over 3 standard errors (p < 0.001), and a
smaller one widens the interval."""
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
"""Fails if fixed effects differ from `staggered_did` (5%), and otherwise warns."""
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
"""Fails if gaps or changing weights set the estimate apart from `imputation_did` (1%)."""
COMMON_SUPPORT = Check(
    "common_support",
    "Common support",
    "below",
    Procedure(
        "fit", "checks.panel.support:common_support", PANEL, ("staggered_did",), when=_adjusts
    ),
    gate=True,
)
"""Warns if a fifth of the treated lie beyond every control in a covariate. Can fail from half."""
HAUSMAN = _simple("hausman", "Hausman test", "fit", "panel.fits:hausman", PANEL, "random_effects")
"""Fails if random and fixed effects differ (1%)."""
DONOR_RANGE = _simple(
    "donor_range", "Donor range", "fit", "panel.synthetic:donor_range", PANEL, *_SYNTHETIC
)
"""Fails if the treated lie outside the donors' range, by more than noise and enough to matter. For
`synthetic_did` it only warns."""
PLACEBO_SPACE = _simple(
    "placebo_space",
    "Placebos on untreated units",
    "fit",
    "panel.synthetic:placebo_space",
    PANEL,
    *_SYNTHETIC,
)
"""Warns unless the estimate stands out (5%) among 19 or more placebo units."""
LEAVE_ONE_DONOR_OUT = _simple(
    "leave_one_donor_out",
    "Leave one donor out",
    "fit",
    "panel.synthetic:leave_one_donor_out",
    PANEL,
    *_SYNTHETIC,
)
"""Warns if one of the 10 heaviest donors moves the estimate by its standard error and a tenth of
its size."""
LEAVE_ONE_PERIOD_OUT = _simple(
    "leave_one_period_out",
    "Leave one period out",
    "fit",
    "panel.synthetic:leave_one_period_out",
    PANEL,
    "synthetic_did",
)
"""Warns if the heaviest earlier period moves the estimate as much."""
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
"""Refits without subtotals, and without up to 15 rows or clusters that lie 3 times as far out as
all the rest. Fails if the estimate leaves the interval, or the verdict is clearly overturned. A
series fails on a treated value 10 times any other. If the values are right, set
`checks.outliers_are_real`."""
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
"""Tries the primary on [problems with a known answer](checks.md#the-self-test)."""

# The answer against the threshold

AGREEMENT = _simple(
    "agreement", "Agreement", "threshold", "models.agreement:agreement", BACKDOOR, when=_modelled
)
"""Warns of a gap beyond chance between the primary and another method: at `checks.alpha`, or at 5%
if it is over a quarter of the estimate."""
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
"""Warns if a hidden confounder as strong as the strongest measured one would carry the estimate
across the threshold."""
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
"""For a conclusive answer, warns under 1.25, measured from the risk ratio that the threshold stands
for."""
DEPENDENT_CENSORING = Check(
    "dependent_censoring",
    "Dependent censoring",
    "above",
    _survival("design", "sensitivity:shifts"),
    _survival("threshold", "sensitivity:dependent_censoring"),
)
"""Warns if the verdict would change were one arm's censored rows under 1.5 times as much at
risk."""
SPECIFICATION_CURVE = Check(
    "specification_curve",
    "Specification curve",
    "below",
    Procedure("design", "checks.models.specifications:specifications", BACKDOOR, when=_modelled),
    Procedure(
        "threshold", "checks.models.specifications:specification_curve", BACKDOOR, when=_modelled
    ),
)
"""Warns if other valid sets, estimators or trimming point the other way."""
CALIBRATION = Check(
    "calibration",
    "Calibration",
    "above",
    Procedure("threshold", "checks.models.calibration:calibration", BACKDOOR),
)
"""Warns if simulated coverage is clearly under 90%."""
TREND_SENSITIVITY = Check(
    "trend_sensitivity",
    "Trend sensitivity",
    "above",
    Procedure("threshold", "checks.panel.trends:trend_sensitivity", PANEL, when=_absorbing),
)
"""Finds the steady drift that would make the verdict inconclusive, and warns unless the earlier
periods rule it out."""
COHORTS = Check(
    "cohorts",
    "Agreement of cohorts",
    "below",
    Procedure("design", "checks.panel.cohorts:effects", PANEL, when=_staggered),
    Procedure("threshold", "checks.panel.cohorts:disagreement", PANEL, when=_staggered),
)
"""Warns if adoption cohorts differ beyond chance, and get different verdicts."""

# The split by a mediator. A failure vetoes the parts, and never the answer that they add up to.

SPLIT_OVERLAP = Check("split_overlap", "Overlap of the mediator", "below")
"""Vetoes the split by a mediator if 40% of its shift starts from values that treated rows almost
never have. Warns from 25%."""
SPLIT_ROWS = Check("split_rows", "Rows for the split", "above")
"""Vetoes the split if it cannot be fitted, if under 10 treated rows have the rarer outcome, or if
under 5 have a value of the mediator that matters among the controls."""
SPLIT_LEAKAGE = Check("split_leakage", "Leakage in the mediator", "below")
"""Vetoes the split if the mediators reproduce the outcome, as `leakage` judges that, or explain 99%
of what the covariates leave. Warns from 95%."""
SPLIT_CODES = Check("split_codes", "Codes in the mediator", "below")
"""Warns of values such as 9999, and vetoes the split if they could move it by a standard error."""
SPLIT_GROUPS = Check("split_groups", "Groups behind the mediator", "below")
"""Vetoes the split if the mediator's slope within blocks or clusters is not that between them
(0.5%), which moves the indirect part by a standard error."""
SPLIT_TOTAL = Check("split_total", "Total of the split", "below")
"""Vetoes the split if its own total and the answer differ beyond chance (0.5%)."""
SPLIT = (SPLIT_OVERLAP, SPLIT_ROWS, SPLIT_LEAKAGE, SPLIT_CODES, SPLIT_GROUPS, SPLIT_TOTAL)

# Scenarios and changes, whose own step makes their checks

SCENARIO_RANGE = Check("scenario_range", "Scenario within the data", "below")
"""Vetoes a scenario if over half of the changed rows leave what the data show. Warns from 1%."""
SCENARIO_FIT = Check("scenario_fit", "Fit under the scenario", "below")
"""Vetoes a scenario if the rows nearest to the changed ones show a mechanism to be off (p < 0.001),
by more than the interval's margin."""
CHANGE_OVERLAP = Check("change_overlap", "Overlap of the two sides", "below")
"""Vetoes a change if over half of one side's rows have causes that the other hardly has. Warns from
10%."""
CHANGE_FIT = Check("change_fit", "Fit on both sides", "below")
"""Vetoes a change if a mechanism misfits the rows that are like the other side's."""
CHANGE_GRAPH = Check("change_graph", "Missing arrows", "below")
"""Vetoes a change if a missing arrow, or two causes that are nearly one, would alter the split."""
CHANGE_BLANKS = Check("change_blanks", "Rows dropped for blanks", "below")
"""Vetoes a change if the rows dropped for a blank cause are unlike the rest, and are over half of
the rows or alter the change by over half. Warns from 10%."""
NOISE_INDEPENDENCE = Check("noise_independence", "Independent noise", "below")
"""Warns if a node's noise goes with one of its causes."""
COLLINEAR_PARENTS = Check("collinear_parents", "Collinear causes", "below")
"""Warns if causes move together too closely to split a change among paths."""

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
