"""Every result table, with its columns and their types. Quick to import.

A column is written `name:type`, and holds floats if no type is given. Each table starts with the
tags that say what its rows are about. The steps put those on, so whatever makes a table leaves them
out. A check that only has rows in `checks` needs nothing here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal

from whymake.spec.results import Answer

TAGS = ("outcome", "contrast", "estimator", "adjustment")
"""Each narrows the one before. An empty tag means that the row bears on all."""
_TYPES = {"": float, "int": int, "str": str, "bool": bool}

Home = Literal["tables", "csv", "private"]


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, type]
    home: Home = "tables"
    """Parquet under `tables/`, or at the top of `results/`: as CSV or, for a table of individual
    rows, as Parquet that is never shown or logged."""
    interim: tuple[str, ...] = ()
    """Columns that pass between steps, and are not stored."""

    @cached_property
    def allowed(self) -> frozenset[str]:
        return frozenset([*TAGS, *self.columns, *self.interim])


def _columns(declared: str) -> dict[str, type]:
    pairs = (column.partition(":") for column in declared.split())
    return {name: _TYPES[kind] for name, _, kind in pairs}


def _group(tags: str, **tables: str) -> dict[str, Schema]:
    return {name: Schema(_columns(f"{tags} {own}")) for name, own in tables.items()}


def _in_each_arm(columns: str) -> str:
    return " ".join(f"{arm}_{each}" for arm in ("control", "treated") for each in columns.split())


_PER_OUTCOME = "outcome:str"
_PER_CONTRAST = f"{_PER_OUTCOME} contrast:str"
_PER_ESTIMATOR = f"{_PER_CONTRAST} estimator:str"
_PER_FIT = f"{_PER_ESTIMATOR} adjustment:str"

_CI = "ci_low ci_high"
_ESTIMATE = f"estimate se {_CI}"
_NODES = "node:str role:str adjusted:bool measured:bool group:str"
_EDGES = "source:str target:str kind:str"
_OBSERVED = "observed observed_low observed_high"
_CHECKS = f"{_PER_ESTIMATOR} check:str value limit status:str message:str"
_ESTIMATES = f"{_PER_FIT} estimand:str {_ESTIMATE} interval:str n:int status:str note:str"
_CELLS: dict[object, str] = {float: "", float | None: "", bool: "bool", int: "int"}
_ANSWER = " ".join(f"{each.name}:{_CELLS.get(each.type, 'str')}" for each in fields(Answer))

TABLES: Mapping[str, Schema] = {
    "estimates": Schema(_columns(f"{_ESTIMATES} family_low family_high"), "csv", interim=("dof",)),
    "checks": Schema(_columns(_CHECKS), "csv"),
    "scenarios": Schema(
        _columns(
            f"scenario:str kind:str variable:str observed predicted change {_CI} verdict:str "
            "failed:str total total_low total_high percent type:str rows rows_changed"
        ),
        "csv",
    ),
    "changes": Schema(
        _columns(f"change:str variable:str contribution {_CI} kind:str verdict:str failed:str"),
        "csv",
    ),
    "scorecard": Schema(
        _columns(f"{_PER_CONTRAST} role:str estimate low high standing:str detectable rows_needed"),
        "csv",
    ),
    **_group("contrast:str", decisions="decision:str reason:str"),
    **_group(_PER_ESTIMATOR, on_treated="estimate below above untreated exposure"),
    **_group(_PER_CONTRAST, totals="total total_low total_high untreated exposure"),
    "effects": Schema(_columns(f"row:int {_PER_CONTRAST} effect"), "private"),
    # Direct and indirect effects
    "mediation": Schema(
        _columns(f"{_PER_CONTRAST} mediator:str part:str estimate {_CI} verdict:str"), "csv"
    ),
    **_group(_PER_OUTCOME, mediation_basis="assumption:str"),
    **_group(
        _PER_CONTRAST,
        mediation_fits=f"method:str part:str {_ESTIMATE} n:int estimand:str",
        mediation_sensitivity="value to_interval covariate:str strength",
        mediation_shares=f"estimate {_CI}",
    ),
    "table1": Schema(
        _columns(
            f"{_PER_ESTIMATOR} control:str treated:str variable:str level:str values:str "
            f"{_in_each_arm('n:int missing:int mean sd')} smd "
            f"{_in_each_arm('effective_n weighted_mean weighted_sd')} weighted_smd"
        ),
        "csv",
    ),
    **_group(
        _PER_ESTIMATOR,
        analysed="control_rows treated_rows clusters folds repeats units treated_units periods "
        "cohorts absorbed",
    ),
    # Further analyses
    "analyses": Schema(
        _columns(
            f"analysis:str {_ANSWER} family_low family_high n:int status:str note:str "
            "segment:bool where:str"
        ),
        "csv",
    ),
    "analysis_estimates": Schema(_columns(f"analysis:str {_ESTIMATES}"), "csv"),
    "analysis_checks": Schema(_columns(f"analysis:str {_CHECKS}"), "csv"),
    **_group("analysis:str", analysis_notices=f"{_PER_CONTRAST} message:str"),
    **_group(_PER_CONTRAST, analysis_differences="estimand:str segments:int q p"),
    # The graph and the rows
    **_group(_PER_CONTRAST, notices="message:str"),
    **_group(
        _PER_OUTCOME,
        attrition="arm:str reason:str removed:int remaining:int",
        edges=_EDGES,
        identification="open_path:str instruments:str mediators:str",
        imputed="variable:str rows:int share",
        nodes=_NODES,
        paths="path:str open:bool blocked_by:str capped:bool",
        roles="variable:str role:str adjusted:bool reason:str",
    ),
    **_group(
        _PER_ESTIMATOR,
        assumptions="assumption:str check:str",
        data_crosstabs="variable:str role:str level:str arm:str n:int share",
        data_histogram="arm:str low high n:int share",
        data_notes="message:str",
        data_summary="variable:str role:str arm:str n:int mean sd q1 median q3 any_negative:bool",
        data_trends="variable:str role:str arm:str level:str x n:int mean se",
    ),
    # The estimators of an adjustment study
    **_group(
        _PER_FIT,
        coefficients="term:str estimate se terms:int",
        differences=_ESTIMATE,
        dose_response=f"dose mean {_CI} band_low band_high unadjusted",
        draws="parameter:str chain:int draw:int value",
        exceedance="threshold probability",
        first_stage="instrument:str on_treatment on_treatment_se on_outcome on_outcome_se "
        "instruments:int",
        iv_intervals=f"method:str {_CI}",
        matches="treated:bool rows:int unmatched:int donors:int donors_used:int most_uses",
        means="untreated treated untreated_variance covariance treated_variance",
        mediators=f"mediator:str estimate {_CI}",
        models="model:str loss weight measure:str binary:bool target:str",
        partial_dependence="variable:str value level:str untreated treated",
        posterior=f"parameter:str prior:str mean sd {_CI} r_hat ess_bulk ess_tail",
        predictive="kind:str x observed low median high",
        ratios=f"measure:str estimate {_CI} note:str untreated_mean treated_mean",
        sample_stats="chain:int draw:int diverging:bool energy n_steps:int step_size "
        "tree_depth:int acceptance_rate",
        sampler="draws:int tune:int chains:int divergences:int",
        splits="split:int estimate se balanced:bool recalibrated:bool",
        standardised_means="treated:bool mean se",
        strata=f"treated:int control:int propensity weight effect se stratum:str {_CI} strata:int",
        tuning="leaves:int loss measure:str chosen:bool rows:int uncorrected folds:int",
    ),
    # Its checks
    **_group(
        _PER_ESTIMATOR,
        balance="term:str kind:str before after variance_ratio_before variance_ratio_after "
        "ks_before ks_after chance columns:int",
        benchmarks="covariate:str treatment_share outcome_share equal_share adjusted times",
        bias_scale="model:str scale randomised:bool",
        calibration="repetitions:int truth bias bias_error rmse coverage width power",
        corrections=f"{_CI} reason:str",
        calibration_runs=f"repetition:int truth estimate {_CI}",
        confusion="target:str actual:int predicted:int rows cut",
        counterfactuals=f"group:str state:str mean {_CI}",
        dose_reach="dose unreached",
        e_values="value to_interval",
        fit="target:str measure:str value",
        influence=f"left_out:str units:int {_ESTIMATE}",
        fit_bins="target:str predicted actual spread se",
        flexible_estimate=f"{_ESTIMATE} firm:bool",
        flexible_lift=f"{_ESTIMATE} firm:bool",
        holes="hole:str lacks:str rows:int share real:bool",
        importance="variable:str importance coefficient rows:int",
        independencies="first:str second:str given:str correlation limit p_adjusted n:int "
        "status:str missing_edge:str",
        naive_gap="part:str covariate:str difference slope amount kind:str dose:bool",
        negative_controls=f"control:str estimate {_CI} standardised p_adjusted n:int",
        propensities="low high control treated",
        refuters="check:str expected observed gap limit spread refits:int rows:int p_effect",
        robustness="model:str scale estimate threshold value to_interval randomised:bool",
        specifications=f"set:int adjusted:str method:str trim {_ESTIMATE} n:int capped:bool",
        strengths="covariate:str treatment_share outcome_share",
        weights="arm:str units:int unweighted effective largest largest_five negative",
    ),
    # Time to an event
    **_group(
        _PER_FIT,
        survival_curves=f"treated:bool time risk {_CI}",
        survival_measures=f"measure:str {_ESTIMATE} untreated_mean treated_mean",
    ),
    **_group(
        _PER_ESTIMATOR,
        at_risk="treated:bool time rows:int",
        censoring_shifts="treated:bool factor shift",
        follow_up="treated:bool rows:int events:int competing:int censored:int at_horizon:int "
        "followed median_follow_up",
        hazard_ratios=f"adjusted:bool estimate {_CI} events:int",
        unadjusted_curves=f"treated:bool time risk {_CI}",
    ),
    # Panels
    **_group(
        _PER_FIT,
        averages=f"average:str {_ESTIMATE}",
        cohort_effects=f"cohort:str {_ESTIMATE}",
        donor_weights="donor:str weight donors:int",
        drift="bias",
        placebos="effect scaled misfit pattern",
        synthetic_path="period:str after:bool actual synthetic weight placebo_low placebo_high "
        "position:int gap",
    ),
    **_group(
        _PER_ESTIMATOR,
        adoption="position:int units:int names:str",
        backdated=f"estimate {_CI} limit",
        cohort_gaps=f"cohort:str {_ESTIMATE} dof",
        donors_left_out="donor:str estimate",
        event_study=f"time:int {_ESTIMATE} units:int",
        dose_bins="dose residual",
        leads_and_lags=f"part:str time:int {_ESTIMATE}",
        schedule="row:int position:int period:str treatment",
        schedule_counts="units:int treated:int rows:int spells:int mean",
        net_effect=f"estimate {_CI}",
        pre_trend=f"measure:str {_ESTIMATE} limit",
        scales=f"scale:str estimate {_CI} limit doubted:bool",
        trend_sensitivity="bias breakdown allowed",
        trends="first:int last:int position:int period:str mean units:int",
    ),
    # One series
    **_group(
        _PER_FIT,
        series_model="part:str name:str value",
        series_path="position:int period:str actual expected low high cumulative cumulative_low "
        "cumulative_high treated:bool outlier:bool",
    ),
    **_group(_PER_ESTIMATOR, placebo_dates=f"position:int period:str periods:int estimate {_CI}"),
    # Discontinuities
    **_group(
        _PER_FIT,
        cutoff_lines="side:str score fitted",
        cutoff_results=f"method:str {_ESTIMATE} answer:bool bandwidth bias_bandwidth "
        "control_rows:int treated_rows:int",
    ),
    **_group(
        _PER_ESTIMATOR,
        bandwidths=f"factor bandwidth estimate {_CI} se",
        covariate_jumps=f"covariate:str jump {_CI} p_value status:str",
        cutoff_bins="side:str score mean uptake rows:int fuzzy:bool",
        cutoff_sides="side:str rows:int low high mean",
        cutoff_density="side:str score width rows:int",
        placebo_cutoffs=f"cutoff estimate {_CI}",
    ),
    # Heterogeneity
    **_group(
        _PER_OUTCOME,
        policy_rule="rows:str arm:str share treated predicted",
        policy_values="policy:str arm:str share gain gain_low gain_high family_low lead lead_low "
        "lead_high value cost budget rows:int",
    ),
    **_group(
        _PER_CONTRAST,
        effect_learners="learner:str weight improvement spread",
        heterogeneity_gaps="part:str reason:str",
        segments=f"segment:str share baseline predicted {_OBSERVED} margin",
        subgroups=f"column:str level:str treated:int control:int {_ESTIMATE} note:str estimand:str",
        uplift="average average_low average_high qini qini_low qini_high rows:int spread one_sided",
        uplift_calibration=f"quantile:int predicted {_OBSERVED}",
        uplift_curve="share uplift uplift_low uplift_high gain gain_low gain_high",
        variation="column:str p p_adjusted varies:bool",
    ),
    # What moved a mean
    **_group(
        "change:str",
        change_means="variable:str label:str type:str before after",
        change_totals=f"variable:str type:str before after difference {_CI} rows_before:int "
        "rows_after:int resampled:str",
    ),
    # What-if scenarios, and their structural causal model
    **_group(
        "scenario:str",
        scenario_benefits=f"kind:str gain cost net {_CI} chance verdict:str",
        scenario_moves="variable:str observed predicted change percent type:str",
        scenario_outcomes="variable:str change ridge per_unit ridge_per_unit",
        scenario_paths=f"variable:str path:str start:str through:str change {_CI} per_unit",
        scenario_sweeps=f"kind:str variable:str value change {_CI} beyond:bool",
    ),
    **_group(
        "",
        mechanisms="variable:str type:str mechanism:str shape:str fit linear_fit chosen:bool",
        model="rows:int resampled:str",
        model_bins="variable:str bins:int low high levels:str",
        model_edges=f"{_EDGES} strength slope",
        model_nodes=_NODES,
        model_pairs="x:str y:str x_bin:int y_bin:int share",
    ),
}


def kept_as(home: Home) -> list[str]:
    """The names of the tables that are stored in this way."""
    return [name for name, schema in TABLES.items() if schema.home == home]
