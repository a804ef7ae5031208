"""The checks of an analysis that adjusts for measured confounders."""

from whymake.checks.arms.allocation import allocation
from whymake.checks.arms.balance import balance
from whymake.checks.arms.weights import effective_sample_size
from whymake.checks.assumptions import assumptions
from whymake.checks.base import Suite
from whymake.checks.confounding.graph import graph_check
from whymake.checks.confounding.negative_control import negative_control
from whymake.checks.confounding.unadjusted import confounding
from whymake.checks.explanations.counterfactual import counterfactuals
from whymake.checks.explanations.exceedance import exceedance
from whymake.checks.explanations.fit import held_out_fit
from whymake.checks.explanations.gap import naive_gap
from whymake.checks.explanations.importance import importance
from whymake.checks.models.agreement import agreement
from whymake.checks.models.calibration import calibration
from whymake.checks.models.linearity import flexible_estimate, linear_model
from whymake.checks.models.specifications import specification_curve, specifications
from whymake.checks.overlap.check import overlap
from whymake.checks.refuters.check import REFUTERS
from whymake.checks.sensitivity import strengths
from whymake.checks.sensitivity.appraisal import e_value, robustness_value
from whymake.data.describe import describe

SUITE = Suite(
    diagnostics={
        "data": lambda task, _: describe(task.sample),
        "assumptions": assumptions,
        "allocation": allocation,
        "overlap": overlap,
        "graph": graph_check,
        "negative_control": negative_control,
        "robustness_value": strengths.of_estimand,
        "linear_model": flexible_estimate,
        "specification_curve": specifications,
        "naive_gap": naive_gap,
        "counterfactuals": counterfactuals,
        "held_out_fit": held_out_fit,
        "importance": importance,
    },
    audits={
        "balance": balance,
        "effective_sample_size": effective_sample_size,
        "robustness_value": strengths.of_regression,
        **REFUTERS,
    },
    appraisals={
        "confounding": confounding,
        "linear_model": linear_model,
        "agreement": agreement,
        "robustness_value": robustness_value,
        "e_value": e_value,
        "specification_curve": specification_curve,
        "calibration": calibration,
        "exceedance": exceedance,
    },
)
