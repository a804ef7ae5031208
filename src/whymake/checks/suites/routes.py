"""The checks that an instrument and the front door have in common."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.assumptions import assuming
from whymake.checks.base import Suite, Trial
from whymake.checks.confounding.graph import graph_check
from whymake.checks.confounding.negative_control import judge_controls
from whymake.checks.refuters.check import REFUTERS
from whymake.checks.tools.subsets import width
from whymake.data.describe import describe
from whymake.data.sample import Sample
from whymake.estimators.inference import critical
from whymake.estimators.nuisance.encoding import Encoder
from whymake.spec.errors import NotApplicable
from whymake.spec.results import Check, Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number

_ROWS_PER_COLUMN, _MOST_CELLS = 15, 100_000_000


def linear_controls(trial: Trial[Sample], checks: Checks) -> Findings:
    """The controls enter as straight lines. Letting them bend must not move the answer."""
    sample, own = trial.task.sample, trial.fit.estimate
    encoder = Encoder.learn(sample.x)
    z = encoder(sample.x)
    if len(encoder.knots) == 0 and len(encoder.numeric) < 2:
        return Findings()
    room = min(len(sample) // _ROWS_PER_COLUMN - width(sample), _MOST_CELLS // len(sample))
    if room < len(encoder.knots):
        raise NotApplicable("The table's size does not allow a curve in each control to be fitted.")
    extra = encoder.bends(z)[:, len(encoder.numeric) :]
    if extra.shape[1] + encoder.products(z[:1]).shape[1] <= room:
        extra = np.hstack([extra, encoder.products(z)])
    # No column of the user's can have such a name.
    names = [f"\0{i}" for i in range(extra.shape[1])]
    frame = sample.frame.join(pd.DataFrame(extra.astype(float), sample.frame.index, names))
    bent = replace(sample, frame=frame, covariates=(*sample.covariates, *names))
    other = trial.refit(bent, trial.task.seed)
    gap, limit = abs(other.estimate - own.estimate), critical() * max(own.se, other.se)
    facts = (
        f"With curves in the controls, the estimate is {number(other.estimate)} in place of "
        f"{number(own.estimate)}"
    )
    if gap <= limit + 1e-9 * abs(own.estimate):
        check = Check("linear_model", "pass", f"{facts}, which is within error.", gap, limit)
    else:
        message = (
            f"{facts}, so straight lines do not adjust for them. Add columns for their curves, "
            "such as a square, to the table and the graph."
        )
        check = Check("linear_model", "fail", message, gap, limit)
    return Findings.of(check)


def negative_control(trial: Trial[Sample], checks: Checks) -> Findings:
    """The same method must find no effect on an outcome that cannot be affected."""
    return judge_controls(trial.task, checks, lambda sample: trial.refit(sample, trial.task.seed))


def route_suite(assumed: Mapping[str, str]) -> Suite:
    """The checks of a route that makes these assumptions. Its own come with its estimate."""
    return Suite(
        diagnostics={
            "data": lambda task, _: describe(task.sample),
            "graph": graph_check,
            "assumptions": assuming(assumed),
        },
        audits={"linear_model": linear_controls, "negative_control": negative_control, **REFUTERS},
    )
