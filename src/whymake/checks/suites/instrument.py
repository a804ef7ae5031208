"""The checks of an analysis by instrument. Those of its strength come with the estimate."""

from whymake.checks.suites.routes import route_suite

SUITE = route_suite(
    {
        "The instrument moves the treatment.": "weak_instrument",
        "The instrument affects the outcome through the treatment alone.": "overidentification",
        "Given the controls, the instrument is as good as random.": "",
        "The graph leaves out no arrow that matters.": "graph",
        "The instrument pushes no row the opposite way to the rest.": "",
        "Splines and products capture how the controls act on the instrument or outcome.": "",
    }
)
