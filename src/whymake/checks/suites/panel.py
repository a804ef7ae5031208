"""The checks of a study that follows units over time."""

from collections.abc import Callable

from whymake.checks.base import FittedEstimator, Suite
from whymake.checks.panel import audits, description, support, synthetic, trends
from whymake.data.panel import Panel
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

Audit = Callable[[FittedEstimator[Panel], Checks], Findings]
_REGRESSIONS = ("did", "fixed_effects", "random_effects")
_SYNTHETIC = ("synthetic_control", "synthetic_did")


def _of(audit: Audit, *estimators: str) -> Audit:
    """An audit that bears on these estimators alone."""
    return lambda fitted, checks: (
        audit(fitted, checks) if fitted.estimator in estimators else Findings()
    )


SUITE = Suite(
    diagnostics={
        "description": description.describe,
        "assumptions": description.assumptions,
        "pre_trends": trends.pre_trends,
    },
    audits={
        "few_treated": audits.few_treated,
        "pre_trends": _of(trends.regression_pre_trends, *_REGRESSIONS, "imputation_did"),
        "confounding": _of(audits.confounding, "pre_post"),
        "staggered_adoption": _of(audits.staggered_adoption, "fixed_effects", "random_effects"),
        "uneven_rows": _of(audits.uneven_rows, *_REGRESSIONS),
        "common_support": _of(support.common_support, "staggered_did"),
        "hausman": _of(audits.hausman, "random_effects"),
        "pre_fit": _of(synthetic.pre_fit, *_SYNTHETIC),
        "donor_range": _of(synthetic.donor_range, *_SYNTHETIC),
        "placebo_time": _of(synthetic.placebo_time, *_SYNTHETIC),
        "placebo_space": _of(synthetic.placebo_space, *_SYNTHETIC),
        "leave_one_donor_out": _of(synthetic.leave_one_donor_out, *_SYNTHETIC),
        "leave_one_period_out": _of(synthetic.leave_one_period_out, "synthetic_did"),
        "negative_control": audits.negative_control,
    },
    appraisals={"trend_sensitivity": trends.trend_sensitivity},
)
