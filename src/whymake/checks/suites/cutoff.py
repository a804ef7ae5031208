"""The checks of a regression discontinuity."""

from whymake.checks.assumptions import assuming
from whymake.checks.base import Suite
from whymake.checks.discontinuity import bins, continuity, stability

_ASSUMED = {
    "Rows cannot choose precisely which side of the cutoff they fall on.": "manipulation",
    "Rows just on either side of the cutoff are otherwise alike.": "covariate_jumps",
    "Without the treatment, the outcome would run smoothly through the cutoff.": "placebo_cutoffs",
    "Near the cutoff, the outcome is close to a straight line.": "bandwidth_sensitivity",
    "No other rule changes at the same cutoff.": "",
}

SUITE = Suite(
    diagnostics={
        "bins": bins.binned,
        "assignment": continuity.assignment,
        "manipulation": continuity.manipulation,
        "covariate_jumps": continuity.covariate_jumps,
        "assumptions": assuming(_ASSUMED),
    },
    audits={
        "weak_instrument": stability.uptake,
        "mass_points": stability.mass_points,
        "few_events": stability.few_events,
        "bandwidth_sensitivity": stability.bandwidth_sensitivity,
        "placebo_cutoffs": stability.placebo_cutoffs,
    },
)
