"""The checks that an instrument and the front door have in common."""

from collections.abc import Mapping

from whymake.checks.assumptions import assuming
from whymake.checks.base import FittedEstimator, Suite
from whymake.checks.confounding.graph import graph_check
from whymake.checks.confounding.negative_control import judge_controls
from whymake.checks.refuters.check import REFUTERS
from whymake.data.describe import describe
from whymake.data.sample import Sample
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks


def negative_control(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    """The same method must find no effect on an outcome that cannot be affected."""
    return judge_controls(
        fitted.task, checks, lambda sample: fitted.refit(sample, fitted.task.seed)
    )


def route_suite(assumed: Mapping[str, str]) -> Suite:
    """The checks of a route that makes these assumptions. Its own come with its estimate."""
    return Suite(
        diagnostics={
            "data": lambda task, _: describe(task.sample),
            "graph": graph_check,
            "assumptions": assuming(assumed),
        },
        audits={"negative_control": negative_control, **REFUTERS},
    )
