"""The checks of an analysis by the front door. That of overlap comes with the estimate."""

from whymake.checks.suites.routes import route_suite

SUITE = route_suite(
    {
        "The treatment affects the outcome through the mediators alone.": "",
        "Nothing unmeasured acts on the mediators and on the treatment or outcome.": "",
        "The graph leaves out no arrow that matters.": "graph",
        "The mediators vary for reasons besides the treatment.": "mediator_overlap",
        "Splines and products capture the effects of any controls.": "",
    }
)
