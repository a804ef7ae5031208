"""The mean outcome as it was, and as it would have been."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.population.robust import doubly_robust
from whymake.estimators.population.tilting import weighted_mean
from whymake.spec.findings import Findings
from whymake.spec.settings.base import Estimand
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical, infer

_GROUPS: dict[Estimand, str] = {"ate": "all", "att": "treated", "atc": "control"}


def counterfactuals(task: Task[Sample], checks: Checks) -> Findings:
    """For everyone and for each arm, by the doubly robust estimator."""
    sample, shared = task.sample, task.shared
    if sample.dose or shared is None:
        return Findings()
    rows = []
    for estimand, group in _GROUPS.items():
        members = np.ones(len(sample)) if group == "all" else sample.t == (group == "treated")
        seen = infer(*weighted_mean(sample.y, sample.w * members), sample.cluster, estimand)
        rows.append((group, "observed", seen.estimate, seen.ci_low, seen.ci_high))
        predictions = shared.propensity.predictions, shared.outcome.predictions
        fit = doubly_robust(replace(task, estimand=estimand), *predictions)
        assert fit.means
        margins = critical(fit.estimate.dof) * np.sqrt(np.diag(fit.means.covariance))
        for state, mean, margin in zip(
            ("control", "treated"), fit.means.values, margins, strict=True
        ):
            if state != group:
                rows.append((group, state, mean, mean - margin, mean + margin))
    table = pd.DataFrame(rows, columns=["group", "state", "mean", "ci_low", "ci_high"])
    return Findings.of(counterfactuals=table)
